"""Ranking several twins of one table by their audits."""

from dataclasses import dataclass

from tabtwin.auditing.estimates import Estimate
from tabtwin.auditing.grading import AuditGrades
from tabtwin.auditing.levels import SEVERITY
from tabtwin.auditing.measuring import AuditResults


@dataclass(frozen=True, kw_only=True)
class Candidate:
    name: str
    method: str
    epsilon: float | None
    seconds: float
    results: AuditResults
    grades: AuditGrades


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    """By privacy first, then utility, the smaller budget if it serves, fidelity, and at last the figures."""

    def rank(candidate: Candidate) -> tuple[float, ...]:
        severity = {layer: SEVERITY.index(level) for layer, level in candidate.grades.verdict.items()}
        budget = candidate.epsilon if candidate.epsilon and severity["utility"] == 0 else 0
        return severity["privacy"], severity["utility"], budget, severity["fidelity"], -_quality(candidate.results)

    return sorted(candidates, key=rank)


def recommended(candidates: list[Candidate]) -> Candidate | None:
    """The first that does not fail on privacy."""
    return next((one for one in candidates if one.grades.verdict["privacy"] != "fail"), None)


def _quality(results: AuditResults) -> float:
    lift = results.utility.overall.lift_share if results.utility.tasks else None
    detection = results.fidelity.detection.auc if results.fidelity else None
    kept = min(lift.value, 1) if isinstance(lift, Estimate) else 0
    return kept - (detection.value if isinstance(detection, Estimate) else 0.5)
