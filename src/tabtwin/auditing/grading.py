"""From an audit's results to its verdicts. Each layer's thresholds are in its own `grading`."""

from dataclasses import dataclass

from tabtwin.auditing.fidelity.grading import FidelityGrades, grade_fidelity
from tabtwin.auditing.histories.grading import (
    HistoryFidelityGrades,
    HistoryPrivacyGrades,
    grade_history_fidelity,
    grade_history_privacy,
)
from tabtwin.auditing.levels import Level, verdict_of
from tabtwin.auditing.measuring import AuditResults
from tabtwin.auditing.privacy.grading import PrivacyGrades, grade_privacy
from tabtwin.auditing.utility.grading import UtilityGrades, grade_utility


@dataclass(frozen=True, kw_only=True)
class AuditGrades:
    fidelity: FidelityGrades
    utility: UtilityGrades
    privacy: PrivacyGrades
    history_fidelity: HistoryFidelityGrades
    history_privacy: HistoryPrivacyGrades

    @property
    def verdict(self) -> dict[str, Level]:
        return {
            "fidelity": verdict_of(self.fidelity, self.history_fidelity),
            "utility": verdict_of(self.utility),
            "privacy": verdict_of(self.privacy, self.history_privacy),
        }


def grade_audit(results: AuditResults) -> AuditGrades:
    return AuditGrades(
        fidelity=grade_fidelity(results.fidelity, results.absent, results.uncompared, results.misses),
        utility=grade_utility(results.utility),
        privacy=grade_privacy(results.privacy, has_budget=bool(results.guarantee and not results.guarantee.person)),
        history_fidelity=grade_history_fidelity(results.histories),
        history_privacy=grade_history_privacy(results.histories),
    )
