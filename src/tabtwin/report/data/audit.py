"""A whole audit as plain data."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

from tabtwin.auditing.grading import AuditGrades
from tabtwin.auditing.levels import SEVERITY
from tabtwin.auditing.measuring import AuditResults
from tabtwin.report.data.effects import analysis_data, effects_data
from tabtwin.report.data.fidelity import fidelity_data
from tabtwin.report.data.figures import Data, rounded
from tabtwin.report.data.histories import histories_data
from tabtwin.report.data.privacy import privacy_data
from tabtwin.report.data.utility import utility_data
from tabtwin.report.findings.fidelity import fidelity_findings
from tabtwin.report.findings.finding import Finding
from tabtwin.report.findings.histories import history_fidelity_findings, history_privacy_findings
from tabtwin.report.findings.notes import audit_notes
from tabtwin.report.findings.privacy import privacy_findings
from tabtwin.report.findings.utility import utility_findings


def audit_data(
    results: AuditResults, grades: AuditGrades, *, notes: Sequence[str] = (), generator: Sequence[str] = ()
) -> Data:
    """Whoever made the twin may add `notes`, and lines about its `generator`."""
    fidelity = fidelity_data(results.fidelity, grades.fidelity)
    fidelity["uncompared"] = results.uncompared
    if results.guarantee:
        fidelity = {"domain_misses": [dataclasses.asdict(miss) for miss in results.misses]} | fidelity
    data: Data = rounded(
        {
            "verdict": grades.verdict,
            "findings": findings_data(results, grades),
            "rows": rows_data(results),
            "columns": results.kinds,
            "fidelity": fidelity,
            "utility": utility_data(results.utility) | {"effects": effects_data(grades.utility.effects)},
            "analyses": [analysis_data(one) for one in grades.utility.analyses],
            "privacy": privacy_data(results.privacy, grades.privacy),
            "notes": [*audit_notes(results), *notes],
        }
    )
    if results.histories:
        data["histories"] = rounded(histories_data(results.histories, grades.history_fidelity))
    if results.guarantee:
        data["guarantee"] = results.guarantee.to_dict() | {"steps": results.guarantee.steps()}
    if generator:
        data["generator"] = list(generator)
    return data


def rows_data(results: AuditResults) -> Data:
    return {"train": results.train_rows, "holdout": results.holdout_rows, "synthetic": results.synthetic_rows}


def not_passed(findings: Iterable[Finding], *, has_budget: bool = False) -> list[Data]:
    return [
        {"level": one.level, "text": one.text, "advice": (has_budget and one.budget_advice) or one.advice}
        for one in findings
        if one.level != "pass"
    ]


def findings_data(results: AuditResults, grades: AuditGrades) -> Data:
    def listed(*findings: Iterable[Finding]) -> list[Data]:
        worst_first = sorted(itertools.chain(*findings), key=lambda one: -SEVERITY.index(one.level))
        return not_passed(worst_first, has_budget=bool(results.guarantee))

    return {
        "fidelity": listed(
            fidelity_findings(results.fidelity, results.absent, results.uncompared, grades.fidelity),
            history_fidelity_findings(results.histories, grades.history_fidelity),
        ),
        "utility": listed(utility_findings(results.utility, grades.utility)),
        "privacy": listed(
            privacy_findings(results.privacy, grades.privacy),
            history_privacy_findings(results.histories, grades.history_privacy),
        ),
    }
