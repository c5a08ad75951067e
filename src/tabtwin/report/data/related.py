"""The audit of several tables as plain data."""

import dataclasses
from collections.abc import Sequence

from tabtwin.auditing.grading import grade_audit
from tabtwin.auditing.levels import SEVERITY, Graded, Level, worst
from tabtwin.auditing.measuring import AuditResults
from tabtwin.auditing.related.grading import grade_link, grade_table
from tabtwin.auditing.related.links import LinkComparison
from tabtwin.auditing.related.measuring import RelatedResults, TableResults
from tabtwin.auditing.utility.grading import analysis_level
from tabtwin.dp.guarantee import Guarantee
from tabtwin.report.data.audit import audit_data, not_passed
from tabtwin.report.data.effects import analysis_data
from tabtwin.report.data.fidelity import NO_DATA_COLUMN
from tabtwin.report.data.figures import Data, figure_data, rounded
from tabtwin.report.findings.finding import Finding
from tabtwin.report.findings.privacy import REFIT
from tabtwin.report.findings.related import REFIT_TABLES, link_findings, reuse_findings, table_findings
from tabtwin.report.findings.utility import analysis_finding

PEOPLE = "Whole people"
NOTHING_KNOWN = Finding(
    "inconclusive", "Nothing is known of a person but a key.", "Check the person and the foreign keys."
)


def related_data(
    results: RelatedResults, guarantee: Guarantee | None, *, notes: Sequence[str], generator: Sequence[str]
) -> Data:
    structure = results.structure
    tables = {
        name: _table(one, name, results) for name, one in results.tables.items() if not structure.nodes[name].hidden
    }
    links = [_link(one, results) for one in results.links]
    people = _audit(results.people)
    for_utility = tables[results.target_table]["audit"] if results.target_table else people
    nothing = not_passed([NOTHING_KNOWN])
    analyses = [Graded(one, analysis_level(one)) for one in results.analyses]
    of_analyses = not_passed(
        (analysis_finding(one.result, one.level) for one in analyses if one.level != "pass"), has_budget=bool(guarantee)
    )
    findings = {"utility": of_analyses + (for_utility["findings"]["utility"] if for_utility else nothing)}
    for layer in ("fidelity", "privacy"):
        parts = [(name, table["findings"][layer]) for name, table in tables.items()]
        parts += [(link["link"], link["findings"]) for link in links if layer == "fidelity"]
        parts.append((PEOPLE, people["findings"][layer] if people else nothing))
        named = [_named(finding, name) for name, own in parts for finding in own]
        findings[layer] = sorted(named, key=lambda finding: -SEVERITY.index(finding["level"]))
    unknown = figure_data(NO_DATA_COLUMN)
    real, twin, holdout = results.tables[structure.person].rows
    data = {
        "verdict": {layer: _worst(findings[layer]) for layer in ("fidelity", "utility", "privacy")},
        "findings": findings,
        "person": structure.person,
        "rows": {"train": real, "holdout": holdout, "synthetic": twin},
        "fidelity": people["fidelity"] if people else {"detection_auc": unknown},
        "utility": for_utility["utility"] if for_utility else dict.fromkeys(("tstr", "ratio", "lift_share"), unknown),
        "privacy": people["privacy"] if people else {"membership_auc": unknown},
        "analyses": rounded([analysis_data(one) for one in analyses]),
        "notes": list(notes),
        "people": people and {key: people[key] for key in ("verdict", "columns", "notes")},
        "tables": tables,
        "links": links,
    }
    if guarantee:
        data["guarantee"] = guarantee.to_dict() | {"steps": guarantee.steps()}
    return data | {"generator": list(generator)} if generator else data


def _named(finding: Data, name: str) -> Data:
    advice = finding["advice"].replace(REFIT, REFIT_TABLES)
    return finding | {"text": f"{name}: {finding['text']}", "advice": advice}


def _audit(results: AuditResults | None) -> Data | None:
    return audit_data(results, grade_audit(results)) if results else None


def _worst(findings: list[Data]) -> Level:
    return worst(*(finding["level"] for finding in findings))


def _table(table: TableResults, name: str, results: RelatedResults) -> Data:
    grades = grade_table(table)
    audit = _audit(table.audit)
    findings = {
        "fidelity": not_passed(table_findings(table, grades)),
        "privacy": not_passed(reuse_findings(table, grades)),
    }
    if audit:
        findings = {layer: own + audit["findings"][layer] for layer, own in findings.items()}
    return {
        "rows": dict(zip(("train", "synthetic", "holdout"), table.rows, strict=True)),
        "public": results.structure.nodes[name].public,
        "shared": table.reuse is not None,
        "repeated_keys": table.repeated_keys,
        "rules": table.broken_rules,
        "verdict": {layer: _worst(own) for layer, own in findings.items()},
        "findings": findings,
        "audit": audit,
    }


def _link(link: LinkComparison, results: RelatedResults) -> Data:
    findings = not_passed(link_findings(link, grade_link(link, results.tables[link.edge.table].rows[1])))
    data: Data = rounded(
        {
            "link": link.edge.name,
            "table": link.edge.table,
            "to": link.edge.link.to,
            "orphans": link.orphans,
            "empty": {"real": link.empty[0], "synthetic": link.empty[1]},
            "counts": link.counts and dataclasses.asdict(link.counts),
            "dependence": link.dependence and dataclasses.asdict(link.dependence),
            "verdict": _worst(findings),
            "findings": findings,
        }
    )
    return data
