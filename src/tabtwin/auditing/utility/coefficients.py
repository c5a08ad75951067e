"""Would a regression on the twin lead to the same conclusions?"""

import numpy as np
from scipy.special import expit

from tabtwin.arrays import Floats
from tabtwin.auditing.estimates import Figures, Z, around, not_computed
from tabtwin.auditing.features import dense_matrix
from tabtwin.auditing.trio import Rows
from tabtwin.auditing.utility.tasks import Task

MOST_TERMS = 25
ROWS_A_TERM = 15
RIDGE = 0.1  # keeps a separable or collinear fit finite


def _regress(design: Floats, goal: Floats, *, logistic: bool) -> tuple[Floats, Floats]:
    """The slopes and their standard errors."""
    design = np.column_stack([np.ones(len(goal)), design]).astype(float)
    penalty = RIDGE * np.eye(design.shape[1])
    weights = np.zeros(design.shape[1])
    for _ in range(12 if logistic else 1):
        fitted = expit(design @ weights) if logistic else design @ weights
        curvature = (design.T * (fitted * (1 - fitted) if logistic else 1)) @ design + penalty
        step = np.linalg.solve(curvature, design.T @ (goal - fitted) - penalty @ weights)
        weights += step / max(np.abs(step).max() / 3, 1) if logistic else step
    noise = 1 if logistic else np.var(goal - design @ weights) + 1e-12
    return weights[1:], np.sqrt(noise * np.diag(np.linalg.inv(curvature)))[1:]


def compare_coefficients(task: Task, train: Rows, twin: Rows, holdout: Rows) -> Figures:
    """For a class, a logistic regression of "is not the commonest class"."""
    designs = [dense_matrix(task.trio, rows, task.features) for rows in (train, twin, holdout)]
    goals = [task.goal(rows) for rows in (train, twin, holdout)]
    scale = goals[0].mean(), goals[0].std() or 1
    goals = [(goal - scale[0]) / scale[1] if task.classes is None else (goal != 0).astype(float) for goal in goals]
    real, titles = designs[0]
    usable = np.flatnonzero(real.std(axis=0) > 0.15)
    count = min(MOST_TERMS, len(usable), min(map(len, goals)) // ROWS_A_TERM)
    if not count or any(np.ptp(goal) == 0 for goal in goals):
        return {"overlap": not_computed("there are too few rows, features or classes for a regression"), "terms": []}
    relevance = np.abs((goals[0] - goals[0].mean()) @ real[:, usable]) / real[:, usable].std(axis=0)
    kept = usable[np.argsort(-relevance, kind="stable")[:count]]
    fits = [
        _regress(design[:, kept], goal, logistic=task.classes is not None)
        for (design, _), goal in zip(designs, goals, strict=True)
    ]
    (slopes, errors), (twin_slopes, twin_errors) = fits[:2]
    overlaps = [_overlap(slopes, errors, *fit) for fit in fits[1:]]
    clear = np.abs(slopes) > Z * errors
    terms = [
        {
            "term": titles[column],
            "real": around(slopes[at], errors[at], (-np.inf, np.inf)),
            "synthetic": around(twin_slopes[at], twin_errors[at], (-np.inf, np.inf)),
        }
        for at, column in enumerate(kept)
    ]
    return {
        "overlap": around(
            overlaps[0].mean(), overlaps[0].std() / count**0.5, baseline=float(overlaps[1].mean()), better="higher"
        ),
        "clear_effects": int(clear.sum()),
        "same_sign": int((np.sign(slopes) == np.sign(twin_slopes))[clear].sum()),
        "terms": terms,
    }


def _overlap(slopes: Floats, errors: Floats, others: Floats, other_errors: Floats) -> Floats:
    """Karr's measure: the shared part of two intervals, as the mean share of each."""
    shared = np.minimum(slopes + Z * errors, others + Z * other_errors) - np.maximum(
        slopes - Z * errors, others - Z * other_errors
    )
    return np.asarray(np.maximum(shared, 0) * (1 / errors + 1 / other_errors) / (4 * Z))
