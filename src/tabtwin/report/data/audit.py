"""A whole audit as plain data."""

import dataclasses
from collections.abc import Iterator

from tabtwin.auditing.grading import AuditGrades, grade_audit
from tabtwin.auditing.levels import Level, worst
from tabtwin.auditing.measuring import AuditResults
from tabtwin.errors import listing
from tabtwin.report.data.effects import analysis_data, effects_data
from tabtwin.report.data.fidelity import fidelity_data
from tabtwin.report.data.figures import Data, rounded
from tabtwin.report.data.histories import histories_data
from tabtwin.report.data.privacy import privacy_data
from tabtwin.report.data.utility import utility_data
from tabtwin.report.findings.advice import Making
from tabtwin.report.findings.fidelity import fidelity_findings
from tabtwin.report.findings.finding import Finding, not_passed
from tabtwin.report.findings.histories import history_fidelity_findings, history_privacy_findings
from tabtwin.report.findings.merging import ranked
from tabtwin.report.findings.notes import audit_notes
from tabtwin.report.findings.privacy import HOLDOUT_SEEN, OF_MARKS, privacy_findings
from tabtwin.report.findings.utility import utility_findings


def audit_data(results: AuditResults, making: Making) -> Data:
    grades = grade_audit(results)
    findings = _findings(results, grades, making)
    fidelity = fidelity_data(results.fidelity, grades.fidelity)
    fidelity["uncompared"] = results.uncompared
    if results.guarantee:
        fidelity = {"domain_misses": [dataclasses.asdict(miss) for miss in results.misses]} | fidelity
    data: Data = rounded(
        {
            "verdict": verdict_of(findings),
            "findings": findings,
            "rows": rows_data(results),
            "columns": results.kinds,
            "fidelity": fidelity,
            "utility": utility_data(results.utility) | {"effects": effects_data(grades.utility.effects)},
            "analyses": [analysis_data(one) for one in grades.utility.analyses],
            "privacy": privacy_data(results.privacy, grades.privacy),
            "notes": audit_notes(results),
        }
    )
    if results.histories:
        data["histories"] = rounded(histories_data(results.histories, grades.history_fidelity))
    return data


def rows_data(results: AuditResults) -> Data:
    return {"train": results.train_rows, "holdout": results.holdout_rows, "synthetic": results.synthetic_rows}


def verdict_of(findings: dict[str, list[Data]]) -> dict[str, Level]:
    return {layer: worst(*(finding["level"] for finding in own)) for layer, own in findings.items()}


def _findings(results: AuditResults, grades: AuditGrades, making: Making) -> dict[str, list[Data]]:
    privacy = list(privacy_findings(results.privacy, grades.privacy))
    layers = {
        "fidelity": [
            *fidelity_findings(results.fidelity, results.absent, grades.fidelity),
            *history_fidelity_findings(results.histories, grades.history_fidelity),
        ],
        "utility": list(utility_findings(results.utility, grades.utility)),
        "privacy": [
            *privacy,
            *history_privacy_findings(results.histories, grades.history_privacy),
            *_under_other_reading(results, grades, worst(*(one.level for one in privacy))),
        ],
    }
    return {layer: ranked(not_passed(findings, making)) for layer, findings in layers.items()}


def _under_other_reading(results: AuditResults, grades: AuditGrades, level: Level) -> Iterator[Finding]:
    """Its fails, unless that is the first reading's `level` too."""
    if not (results.other_reading and grades.other_reading):
        return
    named = results.other_reading.people.person.columns
    reading = f"If {listing(named)} names people" if named else "If each row is a person"
    for one in privacy_findings(results.other_reading, grades.other_reading):
        if one.check in OF_MARKS and one.level == "fail" != level and HOLDOUT_SEEN not in one.text:
            yield dataclasses.replace(one, text=f"{reading}: {one.text}")
