"""Scores on the real test rows, each with the same bootstrap replicates, so that ratios get paired intervals."""

import inspect
from typing import Any

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.utility.tasks import Task
from tabtwin.errors import TabtwinError

REPLICATES = 200
CUSTOM_REPLICATES = 60
LEAST_CLASS_ROWS = 5


class Scorer:
    """The first of each array of scores is for the test rows as they are."""

    def __init__(self, task: Task, test: AuditRows, metric: Any, rng: Rng) -> None:
        self.task = task
        self.goal = task.goal(test)
        self.metric = metric
        people = np.unique(test.people, return_inverse=True)[1]
        self.weights = rng.poisson(1, (people.max() + 1, 1 + REPLICATES)).astype(np.float32)[people]
        self.weights[:, 0] = 1
        sizes = [int((self.goal == code).sum()) for code in range(task.class_count)]
        self.classes = [
            code for code, size in enumerate(sizes) if LEAST_CLASS_ROWS <= size <= len(test) - LEAST_CLASS_ROWS
        ]

    @property
    def can_score(self) -> bool:
        """Whether the target varies enough among these rows."""
        return bool(np.ptp(self.goal) > 0 and (self.task.classes is None or self.classes))

    @property
    def name(self) -> str:
        if self.metric is not None:
            return str(getattr(self.metric, "__name__", self.metric))
        return "R²" if self.task.classes is None else "ROC AUC" if self.task.class_count <= 2 else "macro ROC AUC"

    def scores(self, predictions: Floats) -> Floats:
        if self.metric is not None:
            return self._custom(predictions)
        if self.task.classes is not None:
            codes = self.classes[-1:] if self.task.class_count == 2 else self.classes
            return np.asarray(np.mean([self.class_auc(predictions, code) for code in codes], axis=0))
        scale = self.goal.std() or 1.0
        goal = (self.goal - self.goal.mean()) / scale
        errors = (self.goal - predictions[:, 0]) / scale
        spread = np.square(goal) @ self.weights - np.square(goal @ self.weights) / np.maximum(
            self.weights.sum(axis=0), 1
        )
        return np.asarray(1 - np.square(errors) @ self.weights / np.maximum(spread, 1e-12))

    def class_auc(self, predictions: Floats, code: int) -> Floats:
        inside = self.goal == code
        others = np.flatnonzero(~inside)
        others = others[np.argsort(predictions[others, code], kind="stable")]
        below = np.vstack([np.zeros(1 + REPLICATES, np.float32), np.cumsum(self.weights[others], axis=0)])
        ends = (
            np.searchsorted(predictions[others, code], predictions[inside, code], side) for side in ("left", "right")
        )
        wins = (self.weights[inside] * sum(below[end] for end in ends)).sum(axis=0, dtype=float) / 2
        pairs = self.weights[inside].sum(axis=0, dtype=float) * below[-1]
        return np.where(pairs > 0, wins / np.maximum(pairs, 1), 0.5)

    def _custom(self, predictions: Floats) -> Floats:
        from sklearn import metrics
        from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

        classes = np.arange(self.task.class_count)

        class Replay(ClassifierMixin if len(classes) else RegressorMixin, BaseEstimator):  # type: ignore[misc]
            """Hands a scikit-learn scorer the predictions that were already made."""

            classes_ = classes

            def predict(self, rows: Any) -> Any:
                return predictions[rows].argmax(axis=1) if len(classes) else predictions[rows, 0]

            def predict_proba(self, rows: Any) -> Any:
                return predictions[rows]

        goal = self.goal.astype(int) if len(classes) else self.goal
        try:
            plain = callable(self.metric) and "estimator" not in inspect.signature(self.metric).parameters
            by_chance = plain and self.metric.__name__ in (
                "roc_auc_score",
                "average_precision_score",
                "log_loss",
                "brier_score_loss",
            )
            method = "predict_proba" if by_chance else "predict"
            scorer = (
                metrics.make_scorer(self.metric, response_method=method) if plain else metrics.get_scorer(self.metric)
            )
            resamples = (
                np.repeat(np.arange(len(goal)), counts.astype(int))
                for counts in self.weights.T[: 1 + CUSTOM_REPLICATES]
            )
            return np.array([scorer(Replay(), rows, goal[rows]) for rows in resamples])
        except (ValueError, TypeError, AttributeError) as error:
            raise TabtwinError(f"The metric {self.name} cannot score a {self.task.kind} task: {error}") from error
