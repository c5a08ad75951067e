"""The findings on keys, foreign keys and shared tables. Those that passed are left out later."""

from collections.abc import Iterator

from tabtwin.auditing.related.grading import LinkGrades, TableGrades
from tabtwin.auditing.related.links import LinkComparison
from tabtwin.auditing.related.measuring import TableResults
from tabtwin.errors import listing
from tabtwin.report.findings import advice
from tabtwin.report.findings.finding import Finding


def link_findings(link: LinkComparison, grades: LinkGrades) -> Iterator[Finding]:
    columns = link.edge.link.columns
    yield Finding("orphans", grades.orphans, f"{link.orphans:,} row(s) lead nowhere.", (), columns)
    text = f"It is empty in {link.empty[1]:.0%} of the rows, against {link.empty[0]:.0%}."
    yield Finding("empty", grades.empty, text, advice.CLOSER, columns)
    if link.counts:
        text = f"The numbers of rows that a parent has are {link.counts.value:.0%} off."
        yield Finding("counts", grades.counts, text, advice.CLOSER, columns)
    if found := link.dependence:
        text = f"Only {max(found.twin / found.real, 0):.0%} of the dependence across it is kept, least of {found.pair}."
        yield Finding("dependence", grades.dependence, text, advice.CLOSER)


def table_findings(table: TableResults, grades: TableGrades, key: list[str]) -> Iterator[Finding]:
    yield Finding("keys", grades.keys, f"{table.repeated_keys:,} row(s) repeat a key.", (), key)
    for text, level in grades.rules.items():
        yield Finding("rules across", level, f"{table.broken_rules[text]:,} row(s) break the rule: {text}.")


def reuse_findings(table: TableResults, grades: TableGrades) -> Iterator[Finding]:
    if reuse := table.reuse:
        parts = [f"{reuse.rows:,} whole row(s)"] * bool(reuse.rows)
        parts += [f"the {name} of {count:,}" for name, count in reuse.values.items()]
        text = f"Of its {reuse.of:,} real rows, the twin repeats {listing(parts, 4)}."
        yield Finding("reuse", grades.reuse, text, [advice.public], list(reuse.values))
