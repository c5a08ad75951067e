"""Would a regression on the twin lead to the same conclusions?"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from tabtwin.arrays import Floats
from tabtwin.auditing.estimates import UNBOUNDED, Figure, NotComputed, Z, around
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.utility.tasks import Task

MOST_TERMS = 25
ROWS_A_TERM = 15
LEAST_DEVIATION = 0.15  # of a term: an indicator of about 2% of the rows
RIDGE = 0.1  # keeps a separable or collinear fit finite
NEWTON_STEPS = 12
LARGEST_STEP = 3


@dataclass(frozen=True)
class RegressionTerm:
    name: str
    real: Figure
    twin: Figure


@dataclass(frozen=True, kw_only=True)
class Coefficients:
    overlap: Figure  # of the intervals, on average
    terms: list[RegressionTerm] = field(default_factory=list)
    clear_effects: int = 0
    same_sign: int = 0


class _Fit(NamedTuple):
    slopes: Floats
    errors: Floats

    def figure(self, term: int) -> Figure:
        return around(self.slopes[term], self.errors[term], UNBOUNDED)


def compare_coefficients(task: Task, train: AuditRows, twin: AuditRows, holdout: AuditRows) -> Coefficients:
    """For a class, a logistic regression of "is not the commonest class"."""
    is_logistic = task.classes is not None
    centre = task.goal(train).mean()
    scale = task.goal(train).std() or 1

    def response(rows: AuditRows) -> Floats:
        goal = task.goal(rows)
        return np.asarray(goal != 0 if is_logistic else (goal - centre) / scale, float)

    design = task.dense.matrix(train)
    usable = np.flatnonzero(design.std(axis=0) > LEAST_DEVIATION)
    count = min(MOST_TERMS, len(usable), min(len(train), len(twin), len(holdout)) // ROWS_A_TERM)
    if not count or any(np.ptp(response(rows)) == 0 for rows in (train, twin, holdout)):
        return Coefficients(overlap=NotComputed("there are too few rows, features or classes for a regression"))
    centred = response(train) - response(train).mean()
    relevance = np.abs(centred @ design[:, usable]) / design[:, usable].std(axis=0)
    kept = usable[np.argsort(-relevance, kind="stable")[:count]]
    real, synthetic, fresh = (
        _regress(task.dense.matrix(rows)[:, kept], response(rows), is_logistic=is_logistic)
        for rows in (train, twin, holdout)
    )
    overlaps = interval_overlap(real, synthetic)
    is_clear = np.abs(real.slopes) > Z * real.errors
    return Coefficients(
        overlap=around(
            overlaps.mean(), overlaps.std() / count**0.5, baseline=float(interval_overlap(real, fresh).mean())
        ),
        terms=[
            RegressionTerm(task.dense.titles[column], real.figure(term), synthetic.figure(term))
            for term, column in enumerate(kept)
        ],
        clear_effects=int(is_clear.sum()),
        same_sign=int((np.sign(real.slopes) == np.sign(synthetic.slopes))[is_clear].sum()),
    )


def _regress(design: Floats, response: Floats, *, is_logistic: bool) -> _Fit:
    """By Newton's method, of which least squares needs one step."""
    design = np.column_stack([np.ones(len(response)), design]).astype(float)
    penalty = RIDGE * np.eye(design.shape[1])
    weights = np.zeros(design.shape[1])
    for _ in range(NEWTON_STEPS if is_logistic else 1):
        fitted = expit(design @ weights) if is_logistic else design @ weights
        curvature = (design.T * (fitted * (1 - fitted) if is_logistic else 1)) @ design + penalty
        step = np.linalg.solve(curvature, design.T @ (response - fitted) - penalty @ weights)
        weights += step / max(np.abs(step).max() / LARGEST_STEP, 1) if is_logistic else step
        if np.abs(step).max() < 1e-8:
            break
    variance = 1 if is_logistic else np.var(response - design @ weights) + 1e-12
    return _Fit(weights[1:], np.sqrt(variance * np.diag(np.linalg.inv(curvature)))[1:])


def interval_overlap(first: tuple[Any, Any], second: tuple[Any, Any]) -> Floats:
    """Karr's measure: the shared part of two intervals, as the mean share of each. Each is a value and its error."""
    values, errors = np.stack([first, second], axis=1)
    shared = (values + Z * errors).min(axis=0) - (values - Z * errors).max(axis=0)
    return np.asarray(np.maximum(shared, 0) * (1 / errors).sum(axis=0) / (4 * Z))
