"""Train on synthetic, test on real, beside train on real."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.auditing.estimates import LESS_NOISE, Figures, Layer, Level, estimate, from_replicates, not_computed
from tabtwin.auditing.fidelity.coverage import lacking
from tabtwin.auditing.trio import Rows, Trio
from tabtwin.auditing.utility import learners
from tabtwin.auditing.utility.coefficients import compare_coefficients
from tabtwin.auditing.utility.lift import Scores
from tabtwin.auditing.utility.scoring import Scorer
from tabtwin.auditing.utility.tasks import Task
from tabtwin.errors import listing
from tabtwin.threads import parallel_map

MOST_ROWS = 50_000
MOST_CELLS = 2_000_000
MOST_TEST_ROWS = 30_000
LEAST_ROWS = 20
CONCLUSIVE_ROWS = 50
HEADLINES = ("trtr", "tstr", "ratio", "lift_share")
ADVICE = "Fit with --target {}, on more rows or fewer columns. The chain method keeps the most."
BUDGET_ADVICE = "Fit with --target {}. " + LESS_NOISE


class Experiment:
    """One task, with its rows and its scorer."""

    def __init__(self, task: Task, metric: Any, rng: Rng) -> None:
        trio = task.trio
        self.task = task
        self.rng = rng
        self.most = min(MOST_ROWS, max(MOST_CELLS // len(trio.names) // 1_000 * 1_000, 5_000))
        self.train, self.twin = (
            trio.sampled(task.answered(rows), self.most, "Model training", rng) for rows in (trio.train, trio.synthetic)
        )
        answered = task.answered(trio.holdout, learnable=False)
        if len(answered) < len(trio.holdout):
            trio.note(
                f"{len(trio.holdout) - len(answered):,} holdout row(s) have no {task.target}, and were not scored."
            )
        self.test = trio.sampled(answered, MOST_TEST_ROWS, "Model testing", rng)
        self.obstacle = None
        if not task.features:
            self.obstacle = "there is no other column to predict from"
        elif min(len(self.train), len(self.test)) < LEAST_ROWS:
            self.obstacle = f"it needs {LEAST_ROWS} training and holdout rows that have {task.target}"
        else:
            self.scorer = Scorer(task, self.test, metric, rng)
            if np.ptp(self.scorer.goal) == 0 or (task.classes is not None and not self.scorer.classes):
                self.obstacle = f"{task.target} hardly varies in the holdout"

    def predictions(self, jobs: Sequence[tuple[Any, list[Rows]]]) -> list[Floats]:
        with learners.quiet():
            return parallel_map(lambda job: learners.predict(self.task, *job, self.test), jobs)

    def compared(self, real: Floats, twin: Floats) -> Scores:
        plain = learners.trivial(self.task, self.train, len(self.test))
        trtr, tstr, trivial = (self.scorer.scores(predictions) for predictions in (real, twin, plain))
        return Scores(trtr, tstr, trivial, custom=self.scorer.metric is not None)


def audit_utility(
    trio: Trio, layer: Layer, targets: list[str], named: bool, estimator: Any, metric: Any, draws: list[Rows], rng: Rng
) -> None:
    """`named` says that the user chose the target; otherwise `targets` stand in for one."""
    learner = learners.chosen_learner(estimator)
    layer.figures |= {
        "target": targets[0] if named else None,
        "model": learner if isinstance(learner, str) else type(learner).__name__,
    }
    if not named and targets:
        trio.note(
            f"No target was named, so {listing(targets)} were predicted in turn; the utility figures are their means."
        )
    tasks = []
    scored = []
    levels = []
    reason = "there is no column to predict"
    for target in targets:
        experiment = Experiment(Task.of(trio, target), metric if named else None, rng)
        _check_classes(experiment.task, layer)
        if experiment.obstacle:
            reason = experiment.obstacle
            continue
        figures, scores, level = _run(experiment, learner, layer, draws, thorough=named)
        tasks.append(figures)
        scored.append(scores)
        levels.append(level)
    layer.figures["tasks"] = tasks
    if not tasks:
        layer.figures |= dict.fromkeys(HEADLINES, not_computed(reason))
        layer.report(
            "inconclusive",
            f"Utility was not measured: {reason}.",
            "Name a column to predict with --target, and audit with more rows.",
        )
        return
    useful = [scores for scores in scored if scores.learnable] or scored
    layer.figures |= tasks.pop() if named else Scores.mean(useful).summary()
    layer.figures.setdefault("metric", " and ".join(dict.fromkeys(task["metric"] for task in tasks)))
    if all(level == "inconclusive" for level in levels):
        learnable = any(scores.learnable for scores in scored)
        text = (
            "The holdout is too small to compare the models."
            if learnable
            else f"Even real rows do not predict {listing(targets)}, so the twin cannot be judged by it."
        )
        layer.report("inconclusive", text, "Audit with a larger holdout, or name another --target.")


def _check_classes(task: Task, layer: Layer) -> None:
    trio = task.trio
    column = task.trio.columns[task.target]
    if task.classes is None:
        return
    real = trio.train.values[task.target]
    twin = trio.synthetic.values[task.target]
    levels, codes = np.unique(np.append(real, column.grid.snap(twin) if column.grid else twin), return_inverse=True)
    counts = [np.bincount(part, minlength=len(levels)) for part in np.split(codes, [len(real)])]
    expected = counts[0] * trio.effective(trio.synthetic) / len(real)
    gone = (lacking(trio, *counts) | ((counts[1] == 0) & (np.minimum(expected, counts[0]) >= 9))) & ~np.isnan(levels)
    if gone.any():
        names = listing([f"{task.target} = {trio.label(task.target, level)}" for level in levels[gone]], 4)
        layer.report(
            "fail",
            f"The twin has few or no rows of the class {names}.",
            f"Sample with --balance {task.target}, or refit with --target {task.target}.",
        )


def _run(
    experiment: Experiment, learner: Any, layer: Layer, draws: list[Rows], *, thorough: bool
) -> tuple[Figures, Scores, Level]:
    task = experiment.task
    train = experiment.train
    twin = experiment.twin
    # A smaller twin is judged against as few real rows.
    matched = (
        [(learner, [train.at_most(len(twin), experiment.rng)])] if LEAST_ROWS <= len(twin) < 0.8 * len(train) else []
    )
    real, synthetic, *smaller = experiment.predictions([(learner, [train]), (learner, [twin]), *matched])
    scores = experiment.compared(real, synthetic)
    figures = scores.summary() | {
        "target": task.target,
        "task": task.kind,
        "metric": experiment.scorer.name,
        "test_rows": len(experiment.test),
    }
    fair = experiment.scorer.scores(smaller[0]) if smaller else scores.trtr
    if smaller:
        figures["trtr_at_twin_size"] = from_replicates(fair)
    level = replace(scores, trtr=fair).level()
    if level == "pass" and len(experiment.test) < CONCLUSIVE_ROWS:
        level = "inconclusive"
    if level in ("warn", "fail"):
        kept = max((scores.tstr[0] - scores.trivial[0]) / (fair[0] - scores.trivial[0]), 0)
        text = f"Trained on the twin, a model for {task.target} keeps {kept:.0%} of what it gains from real rows"
        layer.report(
            level,
            f"{text} ({experiment.scorer.name} {scores.tstr[0]:.2f} against {fair[0]:.2f}).",
            ADVICE.format(task.target),
            under_budget=BUDGET_ADVICE.format(task.target),
        )
    figures["classes"] = _by_class(
        experiment, smaller[0] if smaller else real, synthetic, layer, judged=level == "pass"
    )
    if thorough:
        figures |= _further(experiment, learner, figures, scores, draws)
    return figures, scores, level


def _by_class(experiment: Experiment, real: Floats, twin: Floats, layer: Layer, *, judged: bool) -> list[Figures]:
    task = experiment.task
    scorer = experiment.scorer
    entries = []
    shares = [learners.trivial(task, rows, 1)[0] for rows in (experiment.train, experiment.twin)]
    for code in range(task.class_count == 2, task.class_count):
        entry = {"class": task.class_name(code), "real_share": shares[0][code], "synthetic_share": shares[1][code]}
        if code not in scorer.classes:
            entries.append(
                entry | dict.fromkeys(("trtr", "tstr"), not_computed("too few holdout rows have this class"))
            )
            continue
        trtr = scorer.class_auc(real, code)
        tstr = scorer.class_auc(twin, code)
        entries.append(entry | {"trtr": from_replicates(trtr), "tstr": from_replicates(tstr)})
        if (
            judged
            and (scorer.goal == code).sum() >= 20
            and trtr[0] > 0.7
            and Scores(trtr, tstr, 0 * trtr + 0.5).level() == "fail"
        ):
            text = f"{task.target} = {entry['class']} is recognised worse (AUC {tstr[0]:.2f} against {trtr[0]:.2f})."
            layer.report("warn", text, ADVICE.format(task.target), under_budget=BUDGET_ADVICE.format(task.target))
    return entries


def _further(experiment: Experiment, learner: Any, figures: Figures, scores: Scores, draws: list[Rows]) -> Figures:
    task = experiment.task
    train = experiment.train
    twin = experiment.twin
    scorer = experiment.scorer
    others = [name for name in learners.NAMES if name != learner]
    again = [task.answered(rows).at_most(experiment.most, experiment.rng) for rows in draws]
    jobs = [
        (learner, [train, twin]),
        *((learner, [rows]) for rows in again),
        *((name, [rows]) for name in others for rows in (train, twin)),
    ]
    merged, *rest = experiment.predictions(jobs)
    models = {learner if isinstance(learner, str) else type(learner).__name__: {key: figures[key] for key in HEADLINES}}
    for at, name in enumerate(others):
        compared = experiment.compared(*rest[len(again) + 2 * at :][:2]).summary()
        models[name] = {key: compared[key] for key in HEADLINES}
    repeats = np.array([scores.tstr[0], *(scorer.scores(one)[0] for one in rest[: len(again)])])
    both = scorer.scores(merged)
    return {
        "models": models,
        "draws": estimate(repeats.mean(), repeats.min(), repeats.max(), count=len(repeats))
        if again
        else not_computed("no model was at hand to draw from"),
        "augmented": from_replicates(both, baseline=float(scores.trtr[0])),
        "augmentation_gain": from_replicates(both - scores.trtr, baseline=0.0),
        "reverse": _reverse(experiment, learner, float(scores.trtr[0])),
        "coefficients": compare_coefficients(task, train, twin, task.answered(experiment.test)),
    }


def _reverse(experiment: Experiment, learner: Any, baseline: float) -> Figures:
    """Train on real rows, and score on synthetic ones."""
    task = experiment.task
    asked = experiment.twin.at_most(10_000, experiment.rng)
    scorer = Scorer(task, asked, experiment.scorer.metric, experiment.rng) if len(asked) >= LEAST_ROWS else None
    if scorer is None or np.ptp(scorer.goal) == 0 or (task.classes is not None and not scorer.classes):
        return not_computed(f"{task.target} hardly varies in the twin")
    with learners.quiet():
        return from_replicates(
            scorer.scores(learners.predict(task, learner, [experiment.train], asked)), baseline=baseline
        )
