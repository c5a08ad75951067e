"""Mode collapse: classes and regions that the twin lacks, and ones that it invents."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.stats import binom

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.auditing.closeness import Closeness
from tabtwin.auditing.embedding import RowEmbedding
from tabtwin.auditing.estimates import Figure, NotComputed, wilson
from tabtwin.auditing.features import common_levels
from tabtwin.auditing.neighbours import nearest_among_all
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import SHOWN_FROM, AuditTables, Capped

UNLIKELY = 1e-4
THIN = 0.25  # of the expected rows
MOST_CLASSES = 10  # of a quantity, for its values to count as classes
MOST_LISTED = 20  # lacking classes of one column
MOST_ROWS = 10_000
CLUSTERED_ROWS = 3_000
ROWS_A_REGION = 25
MOST_REGIONS = 40
FEWEST_RECORDS = 100


@dataclass(frozen=True)
class LackingClass:
    column: str
    value: str
    real: float  # shares of the rows
    twin: float


@dataclass(frozen=True)
class Classes:
    lacking: list[LackingClass]  # the largest first
    invented: dict[str, float]  # by column, the share of twin rows whose value no real row has


@dataclass(frozen=True)
class Trait:
    column: str
    relation: Literal["=", "high", "low"]
    value: str = ""


@dataclass(frozen=True)
class LackingRegion:
    traits: list[Trait]  # what sets it apart the most
    real: float
    twin: float


def is_lacking(tables: AuditTables, real: Floats | Ints, synthetic: Floats | Ints) -> Bools:
    """Which groups, given their counts in each table, have far fewer synthetic rows than chance explains."""
    twin_rows = len(tables.synthetic)
    train_rows = len(tables.train)
    successes = np.floor(synthetic / tables.design_effect)
    trials = np.floor((real + synthetic) / tables.design_effect)
    chance = binom.cdf(successes, trials, twin_rows / (twin_rows + train_rows))
    return np.asarray((chance < UNLIKELY) & (synthetic / twin_rows < THIN * real / train_rows))


def class_counts(tables: AuditTables, name: str) -> tuple[Floats, Ints, Ints]:
    """A column's values, and the rows of each in the training table and in the twin."""
    grid = tables.columns[name].grid
    twin = tables.synthetic.values[name]
    tallies = [
        np.unique(own, return_counts=True) for own in (tables.train.values[name], grid.snap(twin) if grid else twin)
    ]
    levels = np.union1d(tallies[0][0], tallies[1][0])
    counts = np.zeros((2, len(levels)), np.int64)
    for side, (values, rows) in enumerate(tallies):
        counts[side, np.searchsorted(levels, values)] = rows
    return levels, counts[0], counts[1]


def compare_classes(tables: AuditTables) -> Classes:
    lacking = []
    invented = {}
    for name in tables.names:
        if not tables.is_label(name) and len(common_levels(tables.train.values[name], MOST_CLASSES + 1)) > MOST_CLASSES:
            continue
        levels, real, twin = class_counts(tables, name)
        for level in np.flatnonzero(is_lacking(tables, real, twin) & (real >= SHOWN_FROM))[:MOST_LISTED]:
            value = tables.shown(name, levels[level])
            lacking.append(LackingClass(name, value, real[level] / real.sum(), twin[level] / twin.sum()))
        unseen = float(twin[real == 0].sum() / twin.sum())
        # Good and Turing's chance of a new label, where one person's rows may all have it.
        usual = float(real[real <= tables.design_effect].sum() / real.sum())
        if unseen > 0.01 + 2 * usual + 10 / tables.effective(tables.synthetic):
            invented[name] = unseen
    return Classes(sorted(lacking, key=lambda one: -one.real), invented)


def share_of_far_rows(closeness: Closeness) -> Figure:
    """Twin rows that are farther from any real row than 99% of real rows are from another."""
    if len(closeness.real_distances) < FEWEST_RECORDS:
        return NotComputed(f"it needs {FEWEST_RECORDS} distinct real rows")
    limit = np.quantile(closeness.real_distances[:, 0], 0.99) * 1.001
    is_far = closeness.synthetic_distances[:, 0] > limit
    return wilson(int(is_far.sum()), len(is_far), baseline=float((closeness.real_distances[:, 0] > limit).mean()))


def find_lacking_regions(tables: AuditTables, embedding: RowEmbedding, rng: Rng) -> list[LackingRegion]:
    # Regions are drawn on the holdout and counted on the training rows, so that none fits those by chance.
    clustered = embedding.points(tables.holdout.at_most(CLUSTERED_ROWS, rng)).coordinates
    count = min(MOST_REGIONS, len(clustered) // ROWS_A_REGION)
    if count < 2 or not embedding.width:
        return []
    distinct = np.unique(clustered, axis=0)
    with warnings.catch_warnings(action="ignore"):  # a region may end up empty
        centres = kmeans2(clustered, np.random.default_rng(0).permutation(distinct)[:count], 15, minit="matrix")[0]
    train = tables.sampled(tables.train, MOST_ROWS, Capped.REGIONS, rng)
    twin = tables.sampled(tables.synthetic, MOST_ROWS, Capped.REGIONS, rng)
    train_regions, twin_regions = (
        nearest_among_all(embedding.points(rows).coordinates, centres)[1][:, 0] for rows in (train, twin)
    )
    real_shares = np.bincount(train_regions, minlength=count) / len(train)
    twin_shares = np.bincount(twin_regions, minlength=count) / len(twin)
    sampled = min(len(train) / len(tables.train), len(twin) / len(tables.synthetic))
    is_thin = is_lacking(
        tables, real_shares * len(tables.train) * sampled, twin_shares * len(tables.synthetic) * sampled
    )
    return [
        LackingRegion(
            _traits(tables, embedding, train, train_regions == region), real_shares[region], twin_shares[region]
        )
        for region in np.argsort(-real_shares, kind="stable")
        if is_thin[region]
    ]


def _traits(tables: AuditTables, embedding: RowEmbedding, rows: AuditRows, is_inside: Bools) -> list[Trait]:
    points = embedding.points(rows).coordinates
    shift = points[is_inside].mean(axis=0) - points.mean(axis=0)

    def distinctness(name: str) -> float:
        span = embedding.spans[name]
        return float(np.square(shift[span]).sum() / (points[:, span].var(axis=0).sum() + 0.01))

    traits = []
    for name in sorted(embedding.spans, key=distinctness, reverse=True)[:3]:
        values = rows.values[name][is_inside]
        if tables.is_label(name) or np.isnan(values).mean() > 0.5:
            traits.append(Trait(name, "=", tables.shown(name, common_levels(values, 1)[0])))
        else:
            traits.append(Trait(name, "high" if shift[embedding.spans[name]].sum() > 0 else "low"))
    return traits
