"""One thing that an audit found."""

from dataclasses import dataclass

from tabtwin.auditing.levels import Level

LESS_NOISE = "Drop columns that nobody needs, narrow the bounds or join rare labels in the schema, or raise ε."


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str
    advice: str
    budget_advice: str | None = None  # in place of advice that does not fit a private twin


def nothing_to_compare(level: Level) -> Finding:
    return Finding(level, "Every column is an identifier or a text.", "Set the columns' kinds in a schema.")
