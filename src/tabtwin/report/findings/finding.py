"""One thing that an audit found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tabtwin.auditing.levels import Level
from tabtwin.report.data.figures import Data
from tabtwin.report.findings.advice import Advice, Making, Paste


@dataclass(frozen=True)
class Finding:
    check: str  # findings of one check on several tables are merged
    level: Level
    text: str
    advice: Sequence[Advice] = ()  # the first that applies is given
    columns: Sequence[str] = ()


def nothing_to_compare(level: Level) -> Finding:
    return Finding("power", level, "Every column is an identifier or a text, so there is nothing to compare.")


def not_passed(findings: Iterable[Finding], making: Making) -> list[Data]:
    return [_data(one, making) for one in findings if one.level != "pass"]


def _data(finding: Finding, making: Making) -> Data:
    paste = next(filter(None, (advice(making) for advice in finding.advice)), None)
    return {
        "level": finding.level,
        "check": finding.check,
        "table": making.table,
        "columns": list(finding.columns),
        "text": finding.text,
        "advice": paste.text if paste else "",
        "flags": (paste or Paste()).flags,
        "schema": (paste or Paste()).schema,
    }
