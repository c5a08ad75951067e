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
from tabtwin.report.findings.finding import LESS_NOISE, Finding, nothing_to_compare

RARE_ROWS = "Use the chain method; ask for more rows of a rare class with --where or --balance."
MISSED_CELLS = {
    "unreadable": (
        "cannot be read as its kind, and count as missing",
        "Correct its kind or format, or give --decimal.",
    ),
    "unlisted": (
        "have a label that the schema does not list, and count as missing",
        "List its public labels under values, spelled as the table spells them.",
    ),
    "out of bounds": ("lie outside its bounds, and were clamped", "Widen its bounds, and check their unit."),
}


def fidelity_findings(
    results: Fidelity | None, absent: list[str], uncompared: list[str], grades: FidelityGrades
) -> Iterator[Finding]:
    for one in grades.misses:
        miss = one.result
        fate, advice = MISSED_CELLS[miss.cause]
        yield Finding(one.level, f"{miss.cells / miss.filled:.0%} of the real cells of {miss.column} {fate}.", advice)
    yield nothing_to_compare(grades.nothing_to_compare)
    if results is None:
        return
    yield Finding(
        grades.uncompared_columns,
        f"Taken for free text or identifiers, and so not compared: {listing(uncompared, 4)}. "
        "In a twin by tabtwin, that is filler.",
        'If their values matter, give them another kind in a schema. If not, declare kind = "text" or "identifier".',
    )
    yield _columns(grades)
    yield Finding(
        grades.absent_columns,
        f"The twin lacks the column(s) {listing(absent, 4)}.",
        "If that is meant, drop them in the schema.",
    )
    if results.pairs:
        yield _pairs(results.pairs, grades)
    yield broken_rules(grades.rules, "rules that the real rows keep")
    if patterns := results.missing_patterns:
        yield Finding(
            grades.missing_patterns,
            "Cells are missing in other combinations than in the real rows "
            f"({patterns.twin.value:.0%} of rows differ).",
            "Use the chain method, or declare the skip rules in the schema.",
            "Declare the skip rules in the schema, and nullable = false where no cell is empty.",
        )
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
    return Finding(
        worst(*(one.level for one in grades.columns)),
        f"Columns whose distribution differs from the real one: {listing(names, 4)}.",
        "Check those columns' kinds with `tabtwin schema`, or use the chain method.",
        "Check those columns' bounds, labels and decimals in the schema, or raise ε.",
    )


def _pairs(pairs: PairComparison, grades: FidelityGrades) -> Finding:
    flagged = [one.result for one in grades.pairs if one.level != "pass"]
    if not flagged:  # the loss shows only over several pairs together
        flagged = [
            one.result for one in grades.pairs[:3] if one.result.difference >= grades.pairs[0].result.difference / 2
        ]
    names = [f"{pairs.names[pair.first]} ~ {pairs.names[pair.second]}" for pair in flagged]
    return Finding(
        worst(grades.dependence, *(one.level for one in grades.pairs)),
        f"Relations that are broken in the twin: {listing(names[:3])}{' and more' if len(names) > 3 else ''}.",
        "Check whether your work needs these pairs. Of the methods, chain keeps relations best.",
        f"Declare any rule that links them. {LESS_NOISE}",
    )


def broken_rules(rules: list[Graded[Violations]], which: str) -> Finding:
    names = [f"{one.result.rule.text} ({one.result.twin.count:,} rows)" for one in rules if one.level != "pass"]
    return Finding(
        worst(*(one.level for one in rules)),
        f"The twin breaks {which}: {listing(names, 2)}.",
        "Make the twin with tabtwin, with rule discovery on, or drop those rows.",
        "No rule is read from the rows under a budget. Declare the public ones under [rules].",
    )


def _coverage(results: Fidelity, grades: FidelityGrades) -> Iterator[Finding]:
    lacking = [f"{one.column} = {one.value}" for one in results.classes.lacking]
    yield Finding(
        grades.lacking_classes,
        f"Classes that the twin all but lacks: {listing(lacking, 4)}.",
        RARE_ROWS,
        "List those classes in the schema. Noise hides a class with few rows; a higher ε shows more.",
    )
    invented = [f"{name} ({share:.0%} of rows)" for name, share in results.classes.invented.items()]
    yield Finding(
        grades.invented_classes,
        f"Values that no real row has: {listing(invented, 4)}.",
        "Check how the twin spells those columns.",
    )
    if regions := results.lacking_regions:
        total = sum(region.real for region in regions)
        text = f"The twin all but lacks {total:.0%} of the real kinds of row, such as: {described(regions[0])}."
        yield Finding(grades.lacking_regions, text, RARE_ROWS, LESS_NOISE)
    if isinstance(results.far_rows, Estimate):
        yield Finding(
            grades.far_rows,
            f"{results.far_rows.value:.0%} of the twin's rows lie far from every real row; of real rows, 1% do.",
            "Such rows join values that do not go together. Of the methods, chain keeps relations best.",
            LESS_NOISE,
        )


def _detection(detection: Detection, grades: FidelityGrades) -> Iterator[Finding]:
    if not isinstance(detection.auc, Estimate):
        text = f"There are too few rows ({detection.rows}) or people to test the twin's likeness."
        yield Finding(grades.detector_power, text, "Audit with more rows.")
        return
    yield Finding(
        grades.detector_power, "There are too few people to test the twin's likeness.", "Audit with more people."
    )
    yield Finding(
        grades.detector,
        detected(detection, "rows"),
        "Declare any rule that links those columns. The chain method is the closest.",
        f"Declare any rule that links those columns, and their decimals. {LESS_NOISE}",
    )


def detected(detection: Detection, what: str) -> str:
    value = f"{detection.auc.value:.2f}" if isinstance(detection.auc, Estimate) else "unknown"
    by_what = f", mostly by {listing(list(detection.giveaways)[:3])}" if detection.giveaways else ""
    return f"A classifier tells synthetic {what} from real ones (AUC {value}){by_what}."
