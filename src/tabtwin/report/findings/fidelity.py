"""The findings on fidelity. Those that passed are left out later."""

from collections.abc import Iterator

from tabtwin.auditing.estimates import Estimate
from tabtwin.auditing.fidelity.coverage import LackingRegion
from tabtwin.auditing.fidelity.detector import Detection
from tabtwin.auditing.fidelity.grading import FidelityGrades
from tabtwin.auditing.fidelity.pairs import PairComparison
from tabtwin.auditing.fidelity.results import Fidelity
from tabtwin.auditing.fidelity.violations import Violations
from tabtwin.auditing.levels import Graded, worst
from tabtwin.errors import listing
from tabtwin.report.findings import advice
from tabtwin.report.findings.advice import CLOSER
from tabtwin.report.findings.finding import Finding, nothing_to_compare

MISSED_CELLS = {
    "unreadable": "cannot be read as the schema's kind or format, and count as missing",
    "unlisted": "have a label that the schema does not list under values, and count as missing",
    "out of bounds": "lie outside the schema's bounds, and were clamped",
}


def fidelity_findings(results: Fidelity | None, absent: list[str], grades: FidelityGrades) -> Iterator[Finding]:
    for one in grades.misses:
        miss = one.result
        text = f"{miss.cells / miss.filled:.0%} of the real cells of {miss.column} {MISSED_CELLS[miss.cause]}."
        yield Finding("domain", one.level, text)
    yield nothing_to_compare(grades.nothing_to_compare)
    if results is None:
        return
    yield _columns(grades)
    text = f"The twin lacks the column(s) {listing(absent, 4)}."
    yield Finding("absent", grades.absent_columns, text, [advice.kind(absent, "drop", "If that is meant")], absent)
    if results.pairs:
        yield _pairs(results.pairs, grades)
    yield broken_rules(grades.rules, "rules that the real rows keep")
    if patterns := results.missing_patterns:
        text = f"Cells are missing in other combinations than the real ones ({patterns.twin.value:.0%} of rows differ)."
        yield Finding("missing patterns", grades.missing_patterns, text, CLOSER)
    yield from _coverage(results, grades)
    yield from _detection(results.detection, grades)


def described(region: LackingRegion) -> str:
    return ", ".join(
        f"{trait.column} = {trait.value}" if trait.relation == "=" else f"{trait.relation} {trait.column}"
        for trait in region.traits
    )


def _columns(grades: FidelityGrades) -> Finding:
    flagged = [one.result for one in grades.columns if one.level != "pass"]
    names = [f"{one.name} ({one.collapsed or f'{one.twin.value:.0%} off'})" for one in flagged]
    text = f"Columns whose distribution differs from the real one: {listing(names, 4)}."
    level = worst(*(one.level for one in grades.columns))
    return Finding("marginals", level, text, CLOSER, [one.name for one in flagged])


def _pairs(pairs: PairComparison, grades: FidelityGrades) -> Finding:
    flagged = [one.result for one in grades.pairs if one.level != "pass"]
    if not flagged:  # the loss shows only over several pairs together
        flagged = [
            one.result for one in grades.pairs[:3] if one.result.difference >= grades.pairs[0].result.difference / 2
        ]
    names = [f"{pairs.names[one.first]} ~ {pairs.names[one.second]} ({one.difference:.0%} off)" for one in flagged]
    text = f"Relations that are broken in the twin: {listing(names[:3])}{' and more' if len(names) > 3 else ''}."
    return Finding("pairs", worst(grades.dependence, *(one.level for one in grades.pairs)), text, CLOSER)


def broken_rules(rules: list[Graded[Violations]], which: str) -> Finding:
    broken = [one.result for one in rules if one.level != "pass"]
    names = [f"{one.rule.text} ({one.twin.count:,} rows)" for one in broken]
    return Finding(
        "rules",
        worst(*(one.level for one in rules)),
        f"The twin breaks {which}: {listing(names, 2)}.",
        [advice.keep([one.rule.text for one in broken if not one.holdout.count])],
    )


def _coverage(results: Fidelity, grades: FidelityGrades) -> Iterator[Finding]:
    lacking = results.classes.lacking
    names = [f"{one.column} = {one.value} ({one.real:.1%} of real rows)" for one in lacking]
    text = f"Classes that the twin all but lacks: {listing(names, 4)}."
    yield Finding("classes", grades.lacking_classes, text, CLOSER, list(dict.fromkeys(one.column for one in lacking)))
    invented = results.classes.invented
    names = [f"{name} ({share:.0%} of rows)" for name, share in invented.items()]
    text = f"Values that no real row has: {listing(names, 4)}."
    yield Finding("invented", grades.invented_classes, text, CLOSER, list(invented))
    if regions := results.lacking_regions:
        total = sum(region.real for region in regions)
        text = f"The twin all but lacks {total:.0%} of the real kinds of row, such as: {described(regions[0])}."
        yield Finding("regions", grades.lacking_regions, text, CLOSER)
    if isinstance(results.far_rows, Estimate):
        text = f"{results.far_rows.value:.0%} of the twin's rows lie far from every real row; of real rows, 1% do."
        yield Finding("far rows", grades.far_rows, text, CLOSER)


def _detection(detection: Detection, grades: FidelityGrades) -> Iterator[Finding]:
    text = f"There are too few held-out rows ({detection.rows:,}) or people to test the twin's likeness."
    yield Finding("power", grades.detector_power, text)
    yield Finding("detector", grades.detector, detected(detection, "rows"), CLOSER)


def detected(detection: Detection, what: str) -> str:
    value = f"{detection.auc.value:.2f}" if isinstance(detection.auc, Estimate) else "unknown"
    by_what = f", mostly by {listing(list(detection.giveaways)[:3])}" if detection.giveaways else ""
    return f"A classifier tells synthetic {what} from real ones (AUC {value}){by_what}."
