"""The thresholds of the checks on several tables. docs/report.md lists them."""

from dataclasses import dataclass

from tabtwin.auditing.estimates import SURE
from tabtwin.auditing.fidelity.grading import DEPENDENCE_LOST, MARGINALS, NOISE_MARGIN, RULES
from tabtwin.auditing.levels import Level, level_if
from tabtwin.auditing.related.links import LinkComparison
from tabtwin.auditing.related.measuring import TableResults

REUSED = 0.2  # of a table's rows


@dataclass(frozen=True, kw_only=True)
class LinkGrades:
    orphans: Level
    empty: Level
    counts: Level
    dependence: Level


@dataclass(frozen=True, kw_only=True)
class TableGrades:
    keys: Level
    rules: dict[str, Level]
    reuse: Level


def grade_link(link: LinkComparison, rows: int) -> LinkGrades:
    counts = link.counts
    found = link.dependence
    is_lost = found is not None and found.real - found.twin > SURE * found.error
    return LinkGrades(
        orphans=level_if(link.orphans, "warn" if link.real_orphans else "fail"),
        empty=MARGINALS.level(abs(link.empty[0] - link.empty[1]) - NOISE_MARGIN / (2 * max(rows, 1)) ** 0.5)
        if rows
        else "pass",
        counts=MARGINALS.level(counts.value - counts.by_chance - NOISE_MARGIN * counts.deviation) if counts else "pass",
        dependence=DEPENDENCE_LOST.level(1 - found.twin / found.real) if found and is_lost else "pass",
    )


def grade_table(table: TableResults) -> TableGrades:
    twin = table.rows[1]
    reuse = table.reuse
    most = max([reuse.rows, *reuse.values.values()]) if reuse else 0
    return TableGrades(
        keys=level_if(table.repeated_keys, "fail"),
        rules={text: RULES.level(count / max(twin, 1)) for text, count in table.broken_rules.items()},
        reuse="fail"
        if reuse and most > max(REUSED * reuse.of, 1)
        else level_if(reuse and most > REUSED / 10 * reuse.of, "warn"),
    )
