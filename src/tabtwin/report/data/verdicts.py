"""One audit from its parts, with the verdicts for its purpose."""

from collections.abc import Sequence

from tabtwin.public_types import Purpose
from tabtwin.report.data.audit import verdict_of
from tabtwin.report.data.figures import Data
from tabtwin.report.findings.merging import merged, ranked

COHORT = "The cohort"
# Beside the facts, what decides whether an application runs.
FOR_TESTING = ("keys", "orphans", "empty", "absent", "rules", "rules across", "domain")
OF_MEANING = ("fact: words", "fact: together")  # on which no application relies
# Checks whose finding adds nothing to one from the raw cells about the same columns.
REPEATING = (
    *FOR_TESTING,
    "counts",
    "marginals",
    "classes",
    "invented",
    "labels",
    "sets",
    "texts",
    "text detector",
    "text lengths",
)


def with_cohort(audit: Data, cohort: Data, sql: str) -> Data:
    """Utility is then the cohort's. Its privacy is that of the tables from which it is made."""
    own = {
        layer: [one | {"place": COHORT, "schema": ""} for one in found] for layer, found in cohort["findings"].items()
    }
    for finding in (one for found in own.values() for one in found if "--method" not in one["flags"]):
        finding |= {"advice": "", "flags": ""}  # no schema and no flag names its columns
    findings = audit["findings"] | {"utility": own["utility"]}
    findings["fidelity"] = findings["fidelity"] + [one for one in own["fidelity"] if one["check"] != "power"]
    summary = {key: cohort[key] for key in ("verdict", "rows", "columns", "fidelity")}
    return (
        audit
        | {key: cohort[key] for key in ("utility", "analyses")}
        | {"findings": findings, "cohort": {"sql": sql} | summary}
    )


def with_cells(audit: Data, cells: Data, of_cells: dict[str, list[Data]]) -> Data:
    findings = {}
    for layer, found in of_cells.items():
        known = [one for one in audit["findings"][layer] if one["check"] == "identifiers"]
        own = [one for one in found if not (one["check"] == "tokens" and _is_covered(one, known))]
        others = audit["findings"][layer]
        findings[layer] = own + [one for one in others if not (one["check"] in REPEATING and _is_covered(one, own))]
        for name, table in audit.get("tables", {}).items():
            if layer in table["findings"]:
                table["findings"][layer] = ranked(
                    [one for one in own if one["table"] == name] + table["findings"][layer]
                )
                table["verdict"] = verdict_of(table["findings"])
    return audit | cells | {"findings": findings}


def _is_covered(finding: Data, others: Sequence[Data]) -> bool:
    """Whether others of its level, or worse, name all its columns."""
    same = [one for one in others if one["table"] == finding["table"] and ranked([one, finding])[0] is one]
    named = {name for one in same for name in one["columns"]}
    return bool(finding["columns"]) and named >= set(finding["columns"])


def _is_for_testing(check: str) -> bool:
    return check in FOR_TESTING or (check.startswith("fact") and check not in OF_MEANING)


def judged(audit: Data, purpose: Purpose) -> Data:
    findings = dict(audit["findings"])
    if purpose == "testing":
        findings["fidelity"] = [one for one in findings["fidelity"] if _is_for_testing(one["check"])]
    findings = {layer: merged(own) for layer, own in findings.items()}
    return audit | {"verdict": verdict_of(findings), "findings": findings, "purpose": purpose}
