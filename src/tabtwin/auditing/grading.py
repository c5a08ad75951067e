"""From an audit's results to its verdicts. Each layer's thresholds are in its own `grading`."""

from dataclasses import dataclass

from tabtwin.auditing.fidelity.grading import FidelityGrades, grade_fidelity
from tabtwin.auditing.histories.grading import (
    HistoryFidelityGrades,
    HistoryPrivacyGrades,
    grade_history_fidelity,
    grade_history_privacy,
)
from tabtwin.auditing.measuring import AuditResults
from tabtwin.auditing.privacy.grading import PrivacyGrades, grade_other_reading, grade_privacy
from tabtwin.auditing.utility.grading import UtilityGrades, grade_utility


@dataclass(frozen=True, kw_only=True)
class AuditGrades:
    fidelity: FidelityGrades
    utility: UtilityGrades
    privacy: PrivacyGrades
    history_fidelity: HistoryFidelityGrades
    history_privacy: HistoryPrivacyGrades
    other_reading: PrivacyGrades | None


def grade_audit(results: AuditResults) -> AuditGrades:
    has_budget = bool(results.guarantee and not results.guarantee.person)
    return AuditGrades(
        fidelity=grade_fidelity(results.fidelity, results.absent, results.misses),
        utility=grade_utility(results.utility),
        privacy=grade_privacy(results.privacy, has_budget=has_budget, audits=results.audits),
        history_fidelity=grade_history_fidelity(results.histories),
        history_privacy=grade_history_privacy(results.histories, results.audits),
        other_reading=grade_other_reading(results.other_reading, results.audits) if results.other_reading else None,
    )
