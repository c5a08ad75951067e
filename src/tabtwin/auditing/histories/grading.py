"""The thresholds of the checks of histories. docs/report.md lists them."""

from dataclasses import dataclass, field

from tabtwin.auditing.fidelity.grading import NOISE_MARGIN, detector_level, grade_columns, grade_rules
from tabtwin.auditing.fidelity.marginals import ColumnComparison
from tabtwin.auditing.fidelity.violations import Violations
from tabtwin.auditing.histories.likeness import Persistence
from tabtwin.auditing.histories.measuring import HistoryResults
from tabtwin.auditing.levels import Graded, Level, Thresholds, level_if, worst
from tabtwin.auditing.privacy.grading import FEWEST_HELD_OUT_CAUGHT, copy_level, membership_level

PERSISTENCE = Thresholds(warn=0.08, fail=0.20)
FEW_LINKED = 0.05  # of the real rows; with fewer, a twin of single rows loses little


@dataclass(frozen=True, kw_only=True)
class HistoryFidelityGrades:
    unlinked: Level = "pass"
    counts: list[Graded[ColumnComparison]] = field(default_factory=list)  # of rows, and of the time between them
    persistence: list[Graded[Persistence]] = field(default_factory=list)
    rules: list[Graded[Violations]] = field(default_factory=list)
    people: Level = "pass"
    steps: Level = "pass"


@dataclass(frozen=True, kw_only=True)
class HistoryPrivacyGrades:
    whole: Level = "pass"
    runs: Level = "pass"
    held_out: Level = "pass"
    membership: Level = "pass"


def grade_history_fidelity(results: HistoryResults | None) -> HistoryFidelityGrades:
    if results is None or results.checks is None:
        return HistoryFidelityGrades(unlinked=level_if(results and results.real_share > FEW_LINKED, "warn"))
    likeness = results.checks.likeness
    return HistoryFidelityGrades(
        counts=grade_columns([one for one in (likeness.lengths, likeness.gaps) if one]),
        persistence=[Graded(one, _persistence_level(one)) for one in likeness.persistence],
        rules=grade_rules(likeness.rules),
        people=detector_level(likeness.people),
        steps=detector_level(likeness.steps),
    )


def _persistence_level(one: Persistence) -> Level:
    """Rows of strangers agree by about 0, so losing most of a clear agreement fails even if it was modest."""
    sure = abs(one.real - one.twin) - NOISE_MARGIN * one.error
    is_gone = sure > 0 and one.real > PERSISTENCE.fail and one.twin < one.real / 4
    return worst(PERSISTENCE.level(sure), level_if(is_gone, "fail"))


def grade_history_privacy(results: HistoryResults | None, audits: int) -> HistoryPrivacyGrades:
    if results is None or results.checks is None:
        return HistoryPrivacyGrades()
    copies = results.checks.copies
    whole = copies.whole
    by_chance = 3 * copies.held_out_by_chance + 0.02
    membership = membership_level(results.checks.membership.everyone, 0, audits)
    return HistoryPrivacyGrades(
        whole=copy_level(whole, audits),
        runs=copy_level(copies.runs, audits),
        held_out=level_if(whole.control >= FEWEST_HELD_OUT_CAUGHT and whole.control_rate > by_chance, "fail"),
        membership=level_if(membership != "inconclusive", membership),  # the attack on rows reports a lack of power
    )
