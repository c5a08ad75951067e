"""The findings on utility. Those that passed are left out later."""

from collections.abc import Iterator

from tabtwin.auditing.levels import Level
from tabtwin.auditing.utility.analyses import AnalysisResult
from tabtwin.auditing.utility.effects import Effects
from tabtwin.auditing.utility.grading import UtilityGrades
from tabtwin.auditing.utility.tstr import Utility
from tabtwin.errors import listing
from tabtwin.report.findings import advice
from tabtwin.report.findings.advice import CLOSER
from tabtwin.report.findings.finding import Finding


def utility_findings(results: Utility, grades: UtilityGrades) -> Iterator[Finding]:
    for target, classes in results.lost_classes.items():
        yield Finding(
            "lost class",
            grades.lost_classes,
            f"The twin has few or no rows of the class {listing([f'{target} = {name}' for name in classes], 4)}.",
            [*CLOSER, advice.for_single_rows(advice.flag("balance", target))],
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
        yield Finding("tstr", one.level, text, CLOSER)
    for graded in grades.classes:
        task, own = graded.result
        if auc := own.auc:
            text = f"{task.target} = {own.name} is recognised worse (AUC {auc.tstr[0]:.2f} against {auc.trtr[0]:.2f})."
            yield Finding("class", graded.level, text, CLOSER)
    yield _power(results, grades.power)
    yield from (_shrunk(one.result, one.level) for one in grades.effects[:1])
    yield from (analysis_finding(one.result, one.level) for one in grades.analyses if one.level != "pass")


def _shrunk(effects: Effects, level: Level) -> Finding:
    text = (
        f"Regressions on the twin find effects at {max(effects.kept, 0):.0%} of their real size, on average; "
        f"fresh real rows would keep {min(effects.baseline, 1):.0%}."
    )
    for one in effects.most_shrunk[:1]:
        slope = "adjusted slope" if effects.adjusted else "slope"
        text += f" The {slope} of {one.outcome} on {one.term} is {one.twin:.2f}, against {one.real:.2f}."
    return Finding("effects", level, text, CLOSER)


def analysis_finding(analysis: AnalysisResult, level: Level) -> Finding:
    if analysis.real_failure:
        return Finding("analysis", level, analysis.real_failure)
    if analysis.twin_failure:
        text = f"The analysis {analysis.title!r} fails on the twin. {analysis.twin_failure}"
    else:
        by_distance = sorted(analysis.effects.items(), key=lambda item: -item[1].distance)
        terms = [
            f"{name} ({f'{pair.twin.value:.3g}' if pair.twin else 'no estimate'} against {pair.real.value:.3g})"
            for name, pair in by_distance
            if not pair.agrees
        ]
        text = f"The analysis {analysis.title!r} comes out otherwise on the twin: {listing(terms, 3)}."
    return Finding("analysis", level, text, CLOSER)


def _power(results: Utility, level: Level) -> Finding:
    if not results.tasks:
        return Finding("power", level, f"Utility was not measured: {results.obstacle}.")
    if any(task.scores.is_learnable for task in results.tasks):
        return Finding("power", level, "The holdout is too small, or the signal too weak, to compare the models.")
    text = f"Even real rows do not predict {listing(results.targets)}, so the twin cannot be judged by it."
    return Finding("no signal", level, text)
