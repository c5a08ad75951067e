"""The models that are trained once on real rows and once on synthetic ones, with the same settings."""

import warnings
from typing import Any

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.auditing.features import boosted, dense_matrix, tree_matrix
from tabtwin.auditing.trio import Rows
from tabtwin.auditing.utility.tasks import Task
from tabtwin.errors import TabtwinError, unknown

BOOSTED = "boosted trees"
FOREST = "random forest"
LINEAR = "linear"
SHORT_NAMES = {"boosted": BOOSTED, "forest": FOREST, "linear": LINEAR}
FOREST_ROWS = 5_000  # for each tree


def chosen_learner(estimator: Any) -> Any:
    """One of NAMES, or the user's own estimator."""
    if estimator is None:
        return BOOSTED
    if isinstance(estimator, str):
        if estimator not in (*SHORT_NAMES, *NAMES):
            raise unknown("model", estimator, SHORT_NAMES)
        return SHORT_NAMES.get(estimator, estimator)
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise TabtwinError("`estimator` takes a scikit-learn estimator, or one of: boosted, forest, linear.")
    return estimator


def trivial(task: Task, source: Rows, count: int) -> Floats:
    """Always the mean, or the classes' shares. Predictions are shaped (rows, classes), or (rows, 1) for a number."""
    goal = task.goal(source)
    if task.classes is None:
        return np.full((count, 1), goal.mean() if len(goal) else 0.0)
    return np.tile(np.bincount(goal.astype(int), minlength=task.class_count) / max(len(goal), 1), (count, 1))


def predict(task: Task, learner: Any, sources: list[Rows], test: Rows) -> Floats:
    trio = task.trio
    names = task.features
    goal = np.concatenate([task.goal(rows) for rows in sources])
    present = np.unique(goal)
    if len(present) < 2:
        return trivial(task, sources[0], len(test))

    def matrix(rows: Rows) -> Floats:
        return tree_matrix(trio, rows, names) if learner in (BOOSTED, FOREST) else dense_matrix(trio, rows, names)[0]

    seen = np.concatenate([matrix(rows) for rows in sources])
    asked = matrix(test)
    if not seen.shape[1]:
        return trivial(task, sources[0], len(test))
    if task.classes is None:
        centre, scale = (goal.mean(), goal.std()) if isinstance(learner, str) else (0, 1)
        scaled = _fitted_predictions(task, learner, seen, (goal - centre) / scale, asked, 0)
        return np.asarray(centre + scale * scaled).reshape(-1, 1)
    chances = np.zeros((len(test), task.class_count))
    chances[:, present.astype(int)] = _fitted_predictions(
        task, learner, seen, np.searchsorted(present, goal), asked, len(present)
    )
    return chances


def _fitted_predictions(task: Task, learner: Any, seen: Floats, goal: Any, asked: Floats, classes: int) -> Any:
    if learner == BOOSTED:
        objective: dict[str, Any] = {"objective": "binary" if classes else "regression"}
        if classes > 2:  # a very rare class would otherwise blow the scores up
            objective = {"objective": "multiclass", "num_class": classes, "lambda_l2": 1.0, "trees": 60}
        scores = boosted(task.trio, task.features, seen, goal, **objective).predict(asked, num_threads=1)
        return np.column_stack([1 - scores, scores]) if classes == 2 else scores
    model = _estimator(learner, classes, len(goal)).fit(seen, goal)
    if not classes:
        return model.predict(asked)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(asked)
    if not hasattr(model, "decision_function"):
        return np.eye(classes)[np.rint(model.predict(asked)).astype(int).clip(0, classes - 1)]
    margins = 0.5 + np.arctan(model.decision_function(asked)) / np.pi
    return np.column_stack([1 - margins, margins]) if classes == 2 else margins / margins.sum(axis=1, keepdims=True)


def _estimator(learner: Any, classes: int, rows: int) -> Any:
    from sklearn import base, ensemble, linear_model

    if learner == FOREST:
        kind = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
        features = "sqrt" if classes else 0.33
        return kind(60, min_samples_leaf=3, max_features=features, max_samples=min(rows, FOREST_ROWS), random_state=0)
    if learner == LINEAR:
        return linear_model.LogisticRegression(max_iter=200, tol=1e-3) if classes else linear_model.Ridge()
    return base.clone(learner, safe=False)


def quiet() -> warnings.catch_warnings:
    """A model that stops short of convergence does so on both sides alike."""
    from sklearn.exceptions import ConvergenceWarning

    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
