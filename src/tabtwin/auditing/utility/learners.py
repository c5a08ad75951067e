"""The models that are trained once on real rows and once on synthetic ones, with the same settings."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from tabtwin.arguments import argument
from tabtwin.arrays import Floats
from tabtwin.auditing.features import boosted, tree_matrix
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.utility.tasks import Task
from tabtwin.errors import TabtwinError, unknown

BOOSTED = "boosted trees"
FOREST = "random forest"
LINEAR = "linear"
NAMES = (BOOSTED, FOREST, LINEAR)
SHORT_NAMES = {"boosted": BOOSTED, "forest": FOREST, "linear": LINEAR}
FOREST_TREES = 60
FOREST_ROWS = 5_000  # for each tree
MULTICLASS_ROUNDS = 60  # each grows a tree for every class
Predictor = Callable[[AuditRows], Floats]  # its result is shaped (rows, classes), or (rows, 1) for a number


def chosen_learner(estimator: Any) -> Any:
    """One of NAMES, or the user's own estimator."""
    if estimator is None:
        return BOOSTED
    if isinstance(estimator, str):
        if estimator not in (*SHORT_NAMES, *NAMES):
            raise unknown("model", estimator, SHORT_NAMES)
        return SHORT_NAMES.get(estimator, estimator)
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise TabtwinError(
            f"{argument('estimator')} takes a scikit-learn estimator, or one of: boosted, forest, linear."
        )
    return estimator


def name_of(learner: Any) -> str:
    return learner if isinstance(learner, str) else type(learner).__name__


def trivial(task: Task, source: AuditRows, count: int) -> Floats:
    """Always the mean, or the classes' shares."""
    goal = task.goal(source)
    if task.classes is None:
        return np.full((count, 1), goal.mean() if len(goal) else 0.0)
    return np.tile(np.bincount(goal.astype(int), minlength=task.class_count) / max(len(goal), 1), (count, 1))


def fit(task: Task, learner: Any, sources: list[AuditRows]) -> Predictor:
    goal = np.concatenate([task.goal(rows) for rows in sources])
    present = np.unique(goal)
    matrix: Callable[[AuditRows], Floats] = functools.partial(tree_matrix, task.tables, names=task.features)
    if learner not in (BOOSTED, FOREST):
        matrix = task.dense.matrix
    features = np.concatenate([matrix(rows) for rows in sources])
    if len(present) < 2 or not features.shape[1]:
        return lambda rows: trivial(task, sources[0], len(rows))
    if task.classes is None:
        centre, scale = (goal.mean(), goal.std()) if isinstance(learner, str) else (0, 1)
        regression = _fitted(task, learner, features, (goal - centre) / scale, classes=0)
        return lambda rows: np.asarray(centre + scale * regression(matrix(rows))).reshape(-1, 1)
    classifier = _fitted(task, learner, features, np.searchsorted(present, goal), classes=len(present))

    def chances(rows: AuditRows) -> Floats:
        result = np.zeros((len(rows), task.class_count))
        result[:, present.astype(int)] = classifier(matrix(rows))
        return result

    return chances


def _fitted(task: Task, learner: Any, features: Floats, goal: Any, *, classes: int) -> Callable[[Floats], Any]:
    """`classes` is 0 for a number."""
    if learner != BOOSTED:
        model = _estimator(learner, classes, len(goal)).fit(features, goal)
        return functools.partial(_chances, model, classes) if classes else model.predict
    settings: dict[str, Any] = {"objective": "binary" if classes else "regression"}
    if classes > 2:  # without the penalty, a very rare class would blow the scores up
        settings = {
            "objective": "multiclass",
            "num_class": classes,
            "lambda_l2": 1.0,
            "num_iterations": MULTICLASS_ROUNDS,
        }
    trees = boosted(task.tables, task.features, features, goal, **settings)

    def predict(asked: Floats) -> Any:
        scores = trees.predict(asked, num_threads=1)
        return np.column_stack([1 - scores, scores]) if classes == 2 else scores

    return predict


def _chances(model: Any, classes: int, asked: Floats) -> Any:
    """From whatever the estimator offers. Only their order matters to an AUC."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(asked)
    if not hasattr(model, "decision_function"):
        return np.eye(classes)[np.rint(model.predict(asked)).astype(int).clip(0, classes - 1)]
    margins = 0.5 + np.arctan(model.decision_function(asked)) / np.pi
    return np.column_stack([1 - margins, margins]) if classes == 2 else margins / margins.sum(axis=1, keepdims=True)


def _estimator(learner: Any, classes: int, rows: int) -> Any:
    from sklearn import base, ensemble, linear_model

    if learner == FOREST:
        forest = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
        return forest(
            FOREST_TREES,
            min_samples_leaf=3,
            max_features="sqrt" if classes else 0.33,
            max_samples=min(rows, FOREST_ROWS),
            random_state=0,
        )
    if learner == LINEAR:
        return linear_model.LogisticRegression(max_iter=200, tol=1e-3) if classes else linear_model.Ridge()
    return base.clone(learner, safe=False)


def quiet() -> warnings.catch_warnings:
    """A model that stops short of convergence does so on both sides alike."""
    from sklearn.exceptions import ConvergenceWarning

    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
