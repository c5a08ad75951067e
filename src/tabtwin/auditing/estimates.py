"""Figures with intervals, findings, and the verdict that they add up to."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy.stats import rankdata

from tabtwin.arrays import Floats

Z = 1.96  # intervals are 95%
SURE = 2.8  # standard errors that a finding needs; an audit makes many comparisons
Level = Literal["pass", "inconclusive", "warn", "fail"]
SEVERITY: tuple[Level, ...] = ("pass", "inconclusive", "warn", "fail")
Figures = dict[str, Any]
LESS_NOISE = "Drop columns that nobody needs, narrow the bounds or join rare labels in the schema, or raise ε."


def estimate(value: float, low: float, high: float, **extra: object) -> Figures:
    if not all(map(math.isfinite, (value, low, high))):
        return not_computed("the rows give it no finite value")
    return {"value": float(value), "low": float(min(low, value)), "high": float(max(high, value)), **extra}


def not_computed(reason: str) -> Figures:
    return {"value": None, "reason": reason}


def around(value: float, error: float, limits: tuple[float, float] = (0, 1), **extra: object) -> Figures:
    return estimate(value, max(value - Z * error, limits[0]), min(value + Z * error, limits[1]), **extra)


def from_replicates(values: Floats, **extra: object) -> Figures:
    """The first value is the figure itself; the others are its bootstrap replicates."""
    finite = values[1:][np.isfinite(values[1:])]
    low, high = np.quantile(finite, [0.025, 0.975]) if len(finite) else (math.nan, math.nan)
    return estimate(values[0], low, high, **extra)


def share(count: float, total: float, **extra: object) -> Figures:
    """With Wilson's interval."""
    if total <= 0:
        return not_computed("there are no rows to count")
    centre = (count + Z**2 / 2) / (total + Z**2)
    half = Z * math.sqrt(count * (total - count) / total + Z**2 / 4) / (total + Z**2)
    return estimate(count / total, max(centre - half, 0), min(centre + half, 1), count=int(count), **extra)


def auc(positives: Floats, negatives: Floats) -> tuple[float, float]:
    """The area under the ROC curve, and DeLong's standard error."""
    ranks = rankdata(np.concatenate([positives, negatives]))
    beaten = (ranks[: len(positives)] - rankdata(positives)) / len(negatives)
    beating = (ranks[len(positives) :] - rankdata(negatives)) / len(positives)
    variance = beaten.var() / len(positives) + beating.var() / len(negatives)
    return float(beaten.mean()), math.sqrt(variance + 0.25 / (len(positives) * len(negatives)))


@dataclass
class Layer:
    """One of the audit's three layers: its figures, and what they led to."""

    figures: Figures = field(default_factory=dict)
    findings: list[dict[str, str]] = field(default_factory=list)
    is_private: bool = False  # whether the twin was made under a budget

    def report(self, level: Level, text: str, advice: str, *, under_budget: str | None = None) -> None:
        """`under_budget` takes the place of advice that does not fit a private twin."""
        if self.is_private and under_budget:
            advice = under_budget
        if level != "pass":
            self.findings.append({"level": level, "text": text, "advice": advice})
            self.findings.sort(key=lambda finding: -SEVERITY.index(finding["level"]))

    @property
    def verdict(self) -> str:
        return self.findings[0]["level"] if self.findings else "pass"


def graded(excess: float, warn_above: float, fail_above: float) -> Level:
    return "fail" if excess > fail_above else "warn" if excess > warn_above else "pass"


def worst(*levels: Level) -> Level:
    return max(levels, key=SEVERITY.index, default="pass")
