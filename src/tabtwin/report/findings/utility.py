"""The findings on utility. Those that passed are left out later."""

from collections.abc import Iterator

from tabtwin.auditing.levels import Level
from tabtwin.auditing.utility.grading import UtilityGrades
from tabtwin.auditing.utility.tstr import Utility
from tabtwin.errors import listing
from tabtwin.report.findings.finding import LESS_NOISE, Finding


def utility_findings(results: Utility, grades: UtilityGrades) -> Iterator[Finding]:
    for target, classes in results.lost_classes.items():
        yield Finding(
            grades.lost_classes,
            f"The twin has few or no rows of the class {listing([f'{target} = {name}' for name in classes], 4)}.",
            f"Sample with --balance {target}, or refit with --target {target}.",
        )
    for one in grades.tasks:
        task = one.result
        trtr = task.fair_scores.trtr[0]
        tstr = task.scores.tstr[0]
        trivial = task.scores.trivial[0]
        text = (
            f"Trained on the twin, a model for {task.target} keeps {max((tstr - trivial) / (trtr - trivial), 0):.0%} "
            f"of what it gains from real rows ({task.metric} {tstr:.2f} against {trtr:.2f})."
        )
        yield _loss(one.level, text, task.target)
    for graded in grades.classes:
        task, own = graded.result
        if auc := own.auc:
            text = f"{task.target} = {own.name} is recognised worse (AUC {auc.tstr[0]:.2f} against {auc.trtr[0]:.2f})."
            yield _loss(graded.level, text, task.target)
    yield _power(results, grades.power)


def _loss(level: Level, text: str, target: str) -> Finding:
    return Finding(
        level,
        text,
        f"Fit with --target {target}, on more rows or fewer columns. The chain method keeps the most.",
        f"Fit with --target {target}. {LESS_NOISE}",
    )


def _power(results: Utility, level: Level) -> Finding:
    if not results.tasks:
        text = f"Utility was not measured: {results.obstacle}."
        return Finding(level, text, "Name a column to predict with --target, and audit with more rows.")
    text = f"Even real rows do not predict {listing(results.targets)}, so the twin cannot be judged by it."
    if any(task.scores.is_learnable for task in results.tasks):
        text = "The holdout is too small to compare the models."
    return Finding(level, text, "Audit with a larger holdout, or name another --target.")
