"""The findings on keys, links and shared tables. Those that passed are left out later."""

from collections.abc import Iterator

from tabtwin.auditing.related.grading import LinkGrades, TableGrades
from tabtwin.auditing.related.links import LinkComparison
from tabtwin.auditing.related.measuring import TableResults
from tabtwin.errors import listing
from tabtwin.report.findings.finding import Finding

WILL_NOT_LOAD = "The twin will not load where the real tables do. Make it with tabtwin, or repair those rows."
REFIT_TABLES = "Do not hand this twin out. Refit with a higher --set min_count, or drop that table's telling columns."
JOINS = "Queries that join these tables may mislead. Check the foreign keys with `tabtwin schema`."


def link_findings(link: LinkComparison, grades: LinkGrades) -> Iterator[Finding]:
    yield Finding(grades.orphans, f"{link.orphans:,} row(s) lead nowhere.", WILL_NOT_LOAD)
    yield Finding(grades.empty, f"It is empty in {link.empty[1]:.0%} of the rows, against {link.empty[0]:.0%}.", JOINS)
    if link.counts:
        yield Finding(grades.counts, f"The numbers of rows that a parent has are {link.counts.value:.0%} off.", JOINS)
    if found := link.dependence:
        kept = f"{max(found.twin / found.real, 0):.0%}"
        yield Finding(
            grades.dependence, f"Only {kept} of the dependence across it is kept, least of {found.pair}.", JOINS
        )


def table_findings(table: TableResults, grades: TableGrades) -> Iterator[Finding]:
    yield Finding(grades.keys, f"{table.repeated_keys:,} row(s) repeat a key.", WILL_NOT_LOAD)
    yield Finding(grades.size, "The twin has no rows.", JOINS)
    for text, level in grades.rules.items():
        yield Finding(level, f"{table.broken_rules[text]:,} row(s) break the rule: {text}.", JOINS)


def reuse_findings(table: TableResults, grades: TableGrades) -> Iterator[Finding]:
    if reuse := table.reuse:
        parts = [f"{reuse.rows:,} whole row(s)"] * bool(reuse.rows)
        parts += [f"the {name} of {count:,}" for name, count in reuse.values.items()]
        yield Finding(
            grades.reuse,
            f"Of its {reuse.of:,} real rows, the twin repeats {listing(parts, 4)}.",
            "Do not hand this twin out, unless that table is public. If it is, say so with --public.",
        )
