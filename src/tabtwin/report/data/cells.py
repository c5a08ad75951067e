"""The checks on the raw cells as plain data, with their findings."""

import dataclasses
from dataclasses import replace

from tabtwin.auditing.facts.mining import causes, graded
from tabtwin.auditing.of_cells import CellResults
from tabtwin.auditing.privacy.grading import own_values_level, token_level
from tabtwin.auditing.utility.grading import share_level
from tabtwin.report.data.figures import Data, rounded
from tabtwin.report.findings.advice import Making
from tabtwin.report.findings.cells import fact_finding, own_values_finding, share_finding, token_finding
from tabtwin.report.findings.finding import Finding, not_passed
from tabtwin.tables.names import outer_name

SHOWN_GAPS = 12


def cells_data(results: CellResults, making: Making, *, is_lone: bool) -> tuple[Data, dict[str, list[Data]]]:
    def found(table: str, finding: Finding) -> list[Data]:
        return not_passed([finding], making if is_lone else replace(making, table=table))

    facts = graded(results.facts)
    findings: dict[str, list[Data]] = {"fidelity": [], "utility": [], "privacy": []}
    for cause in causes(facts):
        findings["fidelity"] += found(cause.first.result.table, fact_finding(cause))
        if findings["fidelity"][-1]["flags"].startswith("--person"):  # there can be only one
            making = replace(making, person=cause.first.result.columns)
    holders = [(own, own_values_level(own, len(results.own_values))) for own in results.own_values]
    for own, level in holders:
        findings["privacy"] += found(own.table, own_values_finding(own, level, is_shared=own.table in results.shared))
    for tokens in results.tokens:
        findings["privacy"] += found(tokens.table, token_finding(tokens, token_level(tokens)))
    gaps = [(gap, share_level(gap, len(results.shares))) for gap in results.shares]
    gaps.sort(key=lambda one: (one[1] == "pass", -one[0].shortfall))
    lost = [(gap, level) for gap, level in gaps if level != "pass"]
    for gap, level in lost[:1]:
        findings["utility"] += found(gap.table, share_finding(gap, level, len({one.label for one, _ in lost}) - 1))
    data = {
        "facts": [
            {
                "table": one.result.table,
                "columns": list(map(outer_name, one.result.columns)),
                "text": one.result.text,
                "holds": one.level == "pass",
                "level": one.level,
                "kind": one.result.kind,
                "real": one.result.real,
                "twin": one.result.twin,
            }
            for one in facts
        ],
        "holders": [
            {key: getattr(own, key) for key in ("table", "key", "columns", "holders", "found", "by_chance")}
            | {"level": level}
            for own, level in holders
            if own.found > own.by_chance * own.holders
        ],
        "tokens": [dataclasses.asdict(one) | {"level": token_level(one)} for one in results.tokens],
        "shares": [
            {"table": gap.table, "label": gap.label, "trait": gap.trait, "level": level}
            | {"real": list(gap.real), "twin": list(gap.twin)}
            for gap, level in gaps[:SHOWN_GAPS]
        ],
    }
    return rounded(data), findings
