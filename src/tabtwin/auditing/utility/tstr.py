"""Train on synthetic, test on real (TSTR), beside train on real (TRTR)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.auditing.estimates import Figure, NotComputed, estimate, from_replicates
from tabtwin.auditing.fidelity.coverage import class_counts, is_lacking
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables, Capped
from tabtwin.auditing.utility import learners
from tabtwin.auditing.utility.analyses import AnalysisResult, run_analysis
from tabtwin.auditing.utility.coefficients import Coefficients, compare_coefficients
from tabtwin.auditing.utility.effects import Effects, compare_effects
from tabtwin.auditing.utility.learners import Predictor
from tabtwin.auditing.utility.lift import Scores
from tabtwin.auditing.utility.scoring import Scorer
from tabtwin.auditing.utility.tasks import Task
from tabtwin.public_types import Analysis
from tabtwin.threads import parallel_map

MOST_ROWS = 50_000
MOST_CELLS = 2_000_000
MOST_TEST_ROWS = 30_000
MOST_REVERSE_ROWS = 10_000
MOST_SIDE_ROWS = 10_000  # for stand-in targets, and for the models that get no verdict
FEWEST_ROWS = 20
SMALLER = 0.8  # a twin with under this share of the training rows is judged against as few real rows
SURELY_EXPECTED = 9  # rows of a class; a twin then has none about once in 8,000 times


@dataclass(frozen=True, kw_only=True)
class UtilityOptions:
    target: str | None = None
    estimator: Any = None
    metric: Any = None
    analyses: Sequence[Analysis] = ()


@dataclass(frozen=True, kw_only=True)
class ClassScores:
    name: str
    real_share: float
    twin_share: float
    test_rows: int
    auc: Scores | None  # None where the holdout has too few rows of it


@dataclass(frozen=True, kw_only=True)
class FurtherTests:
    """These are run only for a target that the user named."""

    models: dict[str, Scores]
    draws: Figure
    augmented: Figure  # real and synthetic rows together
    augmentation_gain: Figure
    reverse: Figure  # trained on real rows, and scored on synthetic ones
    coefficients: Coefficients


@dataclass(frozen=True, kw_only=True)
class TaskResult:
    target: str
    kind: str
    metric: str
    test_rows: int
    scores: Scores
    trtr_at_twin_size: Floats | None
    classes: list[ClassScores]
    further: FurtherTests | None

    @property
    def fair_scores(self) -> Scores:
        return self.scores if self.trtr_at_twin_size is None else replace(self.scores, trtr=self.trtr_at_twin_size)


@dataclass(frozen=True, kw_only=True)
class Utility:
    target: str | None  # as the user named it
    targets: list[str]  # that one, or those that stand in for it
    model: str
    tasks: list[TaskResult]
    obstacle: str  # why there is no task, if there is none
    lost_classes: dict[str, list[str]]  # by target, those of which the twin has few or no rows
    unscored: dict[str, int]  # by target, the holdout rows that lack it
    effects: list[Effects]
    analyses: list[AnalysisResult]

    @property
    def overall(self) -> Scores:
        """The one task's scores, or the mean over those that real rows can predict."""
        scores = [task.scores for task in self.tasks]
        if self.target is not None:
            return scores[0]
        return Scores.mean([one for one in scores if one.is_learnable] or scores)


def measure_utility(
    tables: AuditTables, targets: list[str], options: UtilityOptions, draws: list[AuditRows], rng: Rng
) -> Utility:
    learner = learners.chosen_learner(options.estimator)
    is_named = options.target is not None
    results = []
    obstacle = "there is no column to predict"
    lost_classes = {}
    unscored = {}
    for target in targets:
        task = Task.of(tables, target)
        experiment = Experiment(
            task, options.metric if is_named else None, MOST_ROWS if is_named else MOST_SIDE_ROWS, rng
        )
        if lost := _lost_classes(task):
            lost_classes[target] = lost
        if experiment.unscored:
            unscored[target] = experiment.unscored
        if experiment.obstacle:
            obstacle = experiment.obstacle
            continue
        with learners.quiet():
            results.append(experiment.run(learner, draws if is_named else None))
    return Utility(
        target=options.target,
        targets=targets,
        model=learners.name_of(learner),
        tasks=results,
        obstacle=obstacle,
        lost_classes=lost_classes,
        unscored=unscored,
        effects=compare_effects(tables, draws, rng),
        analyses=[run_analysis(analysis, tables, rng) for analysis in options.analyses],
    )


def _lost_classes(task: Task) -> list[str]:
    if task.classes is None:
        return []
    tables = task.tables
    levels, real, twin = class_counts(tables, task.target)
    expected = real * tables.effective(tables.synthetic) / len(tables.train)
    is_gone = (twin == 0) & (np.minimum(expected, real) >= SURELY_EXPECTED)
    is_lost = (is_lacking(tables, real, twin) | is_gone) & ~np.isnan(levels)
    return [tables.shown(task.target, level) for level in levels[is_lost]]


class Experiment:
    """One task, with its rows and its scorer."""

    def __init__(self, task: Task, metric: Any, most_rows: int, rng: Rng) -> None:
        tables = task.tables
        self._task = task
        self._rng = rng
        self._most_rows = min(most_rows, max(MOST_CELLS // len(tables.names) // 1_000 * 1_000, 5_000))
        self._train = tables.sampled(task.answered(tables.train), self._most_rows, Capped.TRAINING, rng)
        self._twin = tables.sampled(task.answered(tables.synthetic), self._most_rows, Capped.TRAINING, rng)
        answered = task.answered(tables.holdout, learnable=False)
        self._test = tables.sampled(answered, min(MOST_TEST_ROWS, most_rows), Capped.TESTING, rng)
        self.unscored = len(tables.holdout) - len(answered)
        self.obstacle = None
        if not task.features:
            self.obstacle = "there is no other column to predict from"
        elif min(len(self._train), len(self._test)) < FEWEST_ROWS:
            self.obstacle = f"it needs {FEWEST_ROWS} training and holdout rows that have {task.target}"
        else:
            self._scorer = Scorer(task, self._test, metric, rng)
            if not self._scorer.can_score:
                self.obstacle = f"{task.target} hardly varies in the holdout"

    def run(self, learner: Any, draws: list[AuditRows] | None) -> TaskResult:
        """With `draws`, even none, the further tests are run too."""
        sources = [[self._train], [self._twin]]
        if FEWEST_ROWS <= len(self._twin) < SMALLER * len(self._train):
            sources.append([self._train.at_most(len(self._twin), self._rng)])
        models, (real, twin, *smaller) = self._fit_and_predict([(learner, rows) for rows in sources])
        trivial = self._scorer.scores(learners.trivial(self._task, self._train, len(self._test)))
        scores = Scores(self._scorer.scores(real), self._scorer.scores(twin), trivial, self._scorer.metric is not None)
        return TaskResult(
            target=self._task.target,
            kind=self._task.kind,
            metric=self._scorer.name,
            test_rows=len(self._test),
            scores=scores,
            trtr_at_twin_size=self._scorer.scores(smaller[0]) if smaller else None,
            classes=self._by_class(smaller[0] if smaller else real, twin),
            further=None if draws is None else self._further(learner, models[0], scores, draws),
        )

    def _fit_and_predict(self, jobs: Sequence[tuple[Any, list[AuditRows]]]) -> tuple[list[Predictor], list[Floats]]:
        def run(job: tuple[Any, list[AuditRows]]) -> tuple[Predictor, Floats]:
            model = learners.fit(self._task, *job)
            return model, model(self._test)

        results = parallel_map(run, jobs)
        return [model for model, _ in results], [predictions for _, predictions in results]

    def _by_class(self, real: Floats, twin: Floats) -> list[ClassScores]:
        task = self._task
        scorer = self._scorer
        classes = []
        for code in range(task.class_count == 2, task.class_count):  # of two, the first only mirrors the second
            auc = None
            if code in scorer.classes:
                trtr = scorer.class_auc(real, code)
                auc = Scores(trtr, scorer.class_auc(twin, code), np.full_like(trtr, 0.5))
            classes.append(
                ClassScores(
                    name=task.class_name(code),
                    real_share=learners.trivial(task, self._train, 1)[0, code],
                    twin_share=learners.trivial(task, self._twin, 1)[0, code],
                    test_rows=int((scorer.goal == code).sum()),
                    auc=auc,
                )
            )
        return classes

    def _further(self, learner: Any, real_model: Predictor, scores: Scores, draws: list[AuditRows]) -> FurtherTests:
        others = [name for name in learners.NAMES if name != learner]
        jobs = [(learner, [self._train, self._twin])]
        jobs += [(learner, [self._task.answered(rows).at_most(self._most_rows, self._rng)]) for rows in draws]
        sides = [rows.at_most(MOST_SIDE_ROWS, self._rng) for rows in (self._train, self._twin)]
        jobs += [(name, [rows]) for name in others for rows in sides]
        results = map(self._scorer.scores, self._fit_and_predict(jobs)[1])
        augmented = next(results)
        repeats = np.array([scores.tstr[0], *(next(results)[0] for _ in draws)])
        models = {name: replace(scores, trtr=next(results), tstr=next(results)) for name in others}
        over_draws = estimate(repeats.mean(), repeats.min(), repeats.max(), count=len(repeats))
        return FurtherTests(
            models={learners.name_of(learner): scores} | models,
            draws=over_draws if draws else NotComputed("no model was at hand to draw from"),
            augmented=from_replicates(augmented, baseline=float(scores.trtr[0])),
            augmentation_gain=from_replicates(augmented - scores.trtr, baseline=0.0),
            reverse=self._reverse(real_model, float(scores.trtr[0])),
            coefficients=compare_coefficients(self._task, self._train, self._twin, self._task.answered(self._test)),
        )

    def _reverse(self, real_model: Predictor, baseline: float) -> Figure:
        asked = self._twin.at_most(MOST_REVERSE_ROWS, self._rng)
        scorer = Scorer(self._task, asked, self._scorer.metric, self._rng) if len(asked) >= FEWEST_ROWS else None
        if scorer is None or not scorer.can_score:
            return NotComputed(f"{self._task.target} hardly varies in the twin")
        return from_replicates(scorer.scores(real_model(asked)), baseline=baseline)
