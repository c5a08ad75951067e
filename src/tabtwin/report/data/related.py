"""The audit of several tables as plain data."""

import dataclasses
from dataclasses import replace

from tabtwin.auditing.levels import Graded, Level, worst
from tabtwin.auditing.related.grading import grade_link, grade_table
from tabtwin.auditing.related.links import LinkComparison
from tabtwin.auditing.related.measuring import RelatedResults, TableResults
from tabtwin.auditing.utility.grading import analysis_level
from tabtwin.report.data.audit import audit_data, verdict_of
from tabtwin.report.data.effects import analysis_data
from tabtwin.report.data.fidelity import NO_DATA_COLUMN
from tabtwin.report.data.figures import Data, figure_data, rounded
from tabtwin.report.findings.advice import Making
from tabtwin.report.findings.finding import Finding, not_passed
from tabtwin.report.findings.related import link_findings, reuse_findings, table_findings
from tabtwin.report.findings.utility import analysis_finding

PEOPLE = "Whole people"
NOTHING_KNOWN = Finding("power", "inconclusive", "Nothing is known of a person but a key.")


def related_data(results: RelatedResults, making: Making) -> Data:
    structure = results.structure
    tables = {
        name: _table(one, results, replace(making, table=name))
        for name, one in results.tables.items()
        if not structure.nodes[name].hidden
    }
    links = [_link(one, results, replace(making, table=one.edge.table)) for one in results.links]
    making = replace(making, table=structure.people_table)
    people = results.people and audit_data(results.people, making)
    for_utility = tables[results.target_table]["audit"] if results.target_table else people
    nothing = not_passed([NOTHING_KNOWN], making)
    analyses = [Graded(one, analysis_level(one)) for one in results.analyses]
    utility = not_passed((analysis_finding(one.result, one.level) for one in analyses if one.level != "pass"), making)
    utility += for_utility["findings"]["utility"] if for_utility else nothing
    findings = {"fidelity": [], "utility": [one | {"place": None} for one in utility], "privacy": []}
    for layer in ("fidelity", "privacy"):
        of_people = people["findings"][layer] if people else nothing
        # The people are judged with all their rows, so one table's having few of them leaves nothing open.
        has_power = all(one["check"] != "power" for one in of_people)
        own = [one for table in tables.values() for one in table["findings"][layer]]
        findings[layer] = [one for one in own if not (has_power and one["check"] == "power")]
        findings[layer] += [
            one | {"place": link["link"]} for link in links for one in link["findings"] if layer == "fidelity"
        ]
        findings[layer] += [_of_whole_people(one) for one in of_people]
    unknown = figure_data(NO_DATA_COLUMN)
    real, twin, holdout = results.tables[structure.person].rows
    return {
        "verdict": verdict_of(findings),
        "findings": findings,
        "person": structure.person,
        "rows": {"train": real, "holdout": holdout, "synthetic": twin},
        "fidelity": people["fidelity"] if people else {"detection_auc": unknown},
        "utility": for_utility["utility"] if for_utility else dict.fromkeys(("tstr", "ratio", "lift_share"), unknown),
        "privacy": people["privacy"] if people else {"membership_auc": unknown},
        "analyses": rounded([analysis_data(one) for one in analyses]),
        "notes": [],
        "people": people and {key: people[key] for key in ("verdict", "columns", "notes")},
        "tables": tables,
        "links": links,
    }


def _of_whole_people(finding: Data) -> Data:
    """Its columns are summaries, which no schema names."""
    return finding | {"place": PEOPLE} | ({"advice": "", "schema": ""} if finding["schema"] else {})


def _worst(findings: list[Data]) -> Level:
    return worst(*(finding["level"] for finding in findings))


def _table(table: TableResults, results: RelatedResults, making: Making) -> Data:
    assert making.table is not None
    node = results.structure.nodes[making.table]
    grades = grade_table(table)
    audit = table.audit and audit_data(table.audit, making)
    findings = {
        "fidelity": not_passed(table_findings(table, grades, node.primary_key), making),
        "privacy": not_passed(reuse_findings(table, grades), making),
    }
    if audit:
        findings = {layer: own + audit["findings"][layer] for layer, own in findings.items()}
    return {
        "rows": dict(zip(("train", "synthetic", "holdout"), table.rows, strict=True)),
        "public": node.public,
        "shared": table.reuse is not None,
        "repeated_keys": table.repeated_keys,
        "rules": table.broken_rules,
        "verdict": verdict_of(findings),
        "findings": findings,
        "audit": audit,
    }


def _link(link: LinkComparison, results: RelatedResults, making: Making) -> Data:
    findings = not_passed(link_findings(link, grade_link(link, results.tables[link.edge.table].rows[1])), making)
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
