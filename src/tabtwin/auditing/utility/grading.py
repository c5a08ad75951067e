"""The thresholds of utility. docs/report.md lists them."""

import math
from dataclasses import dataclass

from scipy.special import ndtri

from tabtwin.auditing.estimates import SURE, Z
from tabtwin.auditing.levels import Graded, Level, level_if
from tabtwin.auditing.utility.analyses import AnalysisResult, TermPair
from tabtwin.auditing.utility.effects import Effects
from tabtwin.auditing.utility.lift import Scores
from tabtwin.auditing.utility.shares import ShareGap
from tabtwin.auditing.utility.tstr import ClassScores, TaskResult, Utility

# Shares of the real model's lift over a trivial one.
WARN_BELOW = 0.9
FAIL_BELOW = 0.7
UNSURE_BELOW = 0.4
CONCLUSIVE_ROWS = 50
FEWEST_CLASS_ROWS = 20
LEARNED_CLASS_AUC = 0.7
EFFECTS_WARN_BELOW = 0.85
EFFECTS_SURE = 2.33  # standard errors, on one side: p = 0.01, for each of two comparisons
GAP_KEPT = 0.5
GAP_CHANCE = 0.02  # that a fresh sample loses so much of any clear gap
TERM_CHANCE = 0.05  # that a faithful twin has any term of an analysis so far off


@dataclass(frozen=True, kw_only=True)
class UtilityGrades:
    lost_classes: Level
    tasks: list[Graded[TaskResult]]  # those that could be judged
    classes: list[Graded[tuple[TaskResult, ClassScores]]]
    power: Level
    effects: list[Graded[Effects]]  # the worst first
    analyses: list[Graded[AnalysisResult]]


def grade_utility(results: Utility) -> UtilityGrades:
    tasks = [Graded(task, _task_level(task)) for task in results.tasks]
    judged = [one for one in tasks if one.level != "inconclusive"]
    passed = [one.result for one in judged if one.level == "pass"]
    effects = [Graded(one, _effects_level(one)) for one in results.effects]
    return UtilityGrades(
        lost_classes=level_if(results.lost_classes, "fail"),
        tasks=judged,
        classes=[Graded((task, one), _class_level(one)) for task in passed for one in task.classes],
        power=level_if(not judged, "inconclusive"),
        effects=sorted(effects, key=lambda one: (one.level == "pass", -one.result.shortfall)),
        analyses=[Graded(one, analysis_level(one)) for one in results.analyses],
    )


def _effects_level(effects: Effects) -> Level:
    return level_if(effects.kept < EFFECTS_WARN_BELOW and effects.shortfall > EFFECTS_SURE, "warn")


def share_level(gap: ShareGap, gaps: int) -> Level:
    return level_if(gap.kept < GAP_KEPT and gap.shortfall > -ndtri(GAP_CHANCE / gaps), "warn")


def analysis_level(analysis: AnalysisResult) -> Level:
    if analysis.real_failure:
        return "inconclusive"
    pairs = analysis.effects.values()
    limit = ndtri(1 - TERM_CHANCE / 2 / max(len(pairs), 1))
    far = [pair for pair in pairs if pair.distance > limit and (pair.twin or pair.is_clear)]
    if analysis.twin_failure or any(_is_reversed(pair) for pair in far):
        return "fail"
    return level_if(far, "warn")


def _is_reversed(pair: TermPair) -> bool:
    """Whether both tables show an effect, in opposite directions."""
    twin = pair.twin
    return pair.is_clear and twin is not None and twin.value * math.copysign(1, pair.real.value) < -Z * twin.error


def _task_level(task: TaskResult) -> Level:
    level = _lift_level(task.fair_scores)
    return "inconclusive" if level == "pass" and task.test_rows < CONCLUSIVE_ROWS else level


def _class_level(one: ClassScores) -> Level:
    """A good mean can hide one class that the twin's model no longer finds."""
    if one.auc is None or one.test_rows < FEWEST_CLASS_ROWS or one.auc.trtr[0] <= LEARNED_CLASS_AUC:
        return "pass"
    return level_if(_lift_level(one.auc) == "fail", "warn")


def _lift_level(scores: Scores) -> Level:
    if not scores.is_learnable:
        return "inconclusive"
    if scores.shortfall(FAIL_BELOW) > 2:
        return "fail"
    if scores.shortfall(WARN_BELOW) > 0 and scores.shortfall(1) > SURE:
        return "warn"
    return "pass" if scores.shortfall(UNSURE_BELOW) < -1 else "inconclusive"
