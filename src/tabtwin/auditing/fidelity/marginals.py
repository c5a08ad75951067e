"""Each column on its own."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import ks_2samp

from tabtwin.arrays import Floats, Ints, same
from tabtwin.auditing.features import ColumnBins
from tabtwin.auditing.fidelity.histograms import Histogram, histogram
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables
from tabtwin.schema.spec import Kind

KS_MEAN = 0.87  # of the Kolmogorov distribution
KS_DEVIATION = 0.26
HALF_NORMAL_MEAN = 0.4  # half the mean of a standard normal's size
HALF_NORMAL_DEVIATION = 0.43  # half its deviation, with room for the cells' correlation
LABEL_BINS = 25
LEAST_OTHER_SHARE = 0.02  # of real rows that differ from a twin's only value, for it to count as collapsed
FEWEST_OTHER_ROWS = 12  # that the twin should have had


@dataclass(frozen=True)
class Distance:
    value: float
    by_chance: float  # the mean that sampling alone gives it
    deviation: float  # and its standard deviation


@dataclass(frozen=True, kw_only=True)
class ColumnComparison:
    name: str
    kind: Kind
    is_label: bool  # then the distance is total variation, and else Kolmogorov-Smirnov's
    twin: Distance  # from the training rows
    holdout: Distance
    real_missing: float
    twin_missing: float
    collapsed: Literal["empty", "constant"] | None
    histogram: Histogram


def compare_column(tables: AuditTables, name: str) -> ColumnComparison:
    return ColumnComparison(
        name=name,
        kind=tables.columns[name].kind,
        is_label=tables.is_label(name),
        twin=_distance(tables, name, tables.synthetic),
        holdout=_distance(tables, name, tables.holdout),
        real_missing=float(np.isnan(tables.train.values[name]).mean()),
        twin_missing=float(np.isnan(tables.synthetic.values[name]).mean()),
        collapsed=_collapse(tables, name),
        histogram=histogram(tables, name),
    )


def ks_distance(first: Floats, second: Floats) -> float:
    """With missing values above all others."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about the p-value, which is not used
        result = ks_2samp(np.nan_to_num(first, nan=np.inf), np.nan_to_num(second, nan=np.inf), method="asymp")
    return float(result.statistic)


def total_variation(real: Ints, other: Ints, size: int, error_scale: float) -> Distance:
    """Between two columns of codes."""
    ours = np.bincount(real, minlength=size) / len(real)
    theirs = np.bincount(other, minlength=size) / len(other)
    errors = np.sqrt(ours * (1 - ours)) * error_scale
    return Distance(
        value=float(np.abs(ours - theirs).sum() / 2),
        by_chance=float(errors.sum() * HALF_NORMAL_MEAN),
        deviation=float(np.linalg.norm(errors) * HALF_NORMAL_DEVIATION),
    )


def _distance(tables: AuditTables, name: str, rows: AuditRows) -> Distance:
    scale = tables.error_scale(rows)
    if tables.is_label(name):
        bins = ColumnBins(tables, name, LABEL_BINS)
        return total_variation(bins.codes(tables.train), bins.codes(rows), bins.size, scale)
    return Distance(ks_distance(tables.train.values[name], rows.values[name]), KS_MEAN * scale, KS_DEVIATION * scale)


def _collapse(tables: AuditTables, name: str) -> Literal["empty", "constant"] | None:
    values = tables.synthetic.values[name]
    if not same(values, values[0]).all():
        return None
    others = 1 - same(tables.train.values[name], values[0]).mean()
    if others < LEAST_OTHER_SHARE or others * tables.effective(tables.synthetic) < FEWEST_OTHER_ROWS:
        return None
    return "empty" if np.isnan(values[0]) else "constant"
