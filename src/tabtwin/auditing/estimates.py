"""Figures with their 95% intervals."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from tabtwin.arrays import Floats

Z = 1.96
SURE = 2.8  # standard errors that a finding needs: p = 0.005, since an audit makes many comparisons
UNBOUNDED = (-np.inf, np.inf)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    baseline: float | None = None  # what fresh real rows score
    count: int | None = None


@dataclass(frozen=True)
class NotComputed:
    reason: str


Figure = Estimate | NotComputed


def sure_among(tests: int) -> float:
    """The standard errors that a finding needs, where the worst of so many tests counts."""
    return float(-ndtri(ndtr(-SURE) / tests))


def estimate(
    value: float, low: float, high: float, *, baseline: float | None = None, count: int | None = None
) -> Figure:
    if not all(map(math.isfinite, (value, low, high))):
        return NotComputed("the rows give it no finite value")
    return Estimate(float(value), float(min(low, value)), float(max(high, value)), baseline, count)


def around(
    value: float, error: float, limits: tuple[float, float] = (0, 1), *, baseline: float | None = None
) -> Figure:
    return estimate(value, max(value - Z * error, limits[0]), min(value + Z * error, limits[1]), baseline=baseline)


def from_replicates(values: Floats, *, baseline: float | None = None) -> Figure:
    """The first value is the figure itself; the others are its bootstrap replicates."""
    finite = values[1:][np.isfinite(values[1:])]
    low, high = np.quantile(finite, [0.025, 0.975]) if len(finite) else (math.nan, math.nan)
    return estimate(values[0], low, high, baseline=baseline)


def wilson(count: float, total: float, *, baseline: float | None = None) -> Estimate:
    """A share of a total above zero, with Wilson's interval."""
    centre = (count + Z**2 / 2) / (total + Z**2)
    half = Z * math.sqrt(count * (total - count) / total + Z**2 / 4) / (total + Z**2)
    value = float(count / total)
    return Estimate(
        value, min(max(centre - half, 0.0), value), max(min(centre + half, 1.0), value), baseline, int(count)
    )


def share(count: float, total: float, *, baseline: float | None = None) -> Figure:
    return wilson(count, total, baseline=baseline) if total > 0 else NotComputed("there are no rows to count")


def auc(positives: Floats, negatives: Floats) -> tuple[float, float]:
    """The area under the ROC curve, and DeLong's standard error."""
    ranks = rankdata(np.concatenate([positives, negatives]))
    beaten = (ranks[: len(positives)] - rankdata(positives)) / len(negatives)
    beating = (ranks[len(positives) :] - rankdata(negatives)) / len(positives)
    variance = beaten.var() / len(positives) + beating.var() / len(negatives)
    return float(beaten.mean()), math.sqrt(variance + 0.25 / (len(positives) * len(negatives)))
