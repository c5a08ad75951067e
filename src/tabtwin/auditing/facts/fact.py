"""A fact, and how badly a twin breaks it."""

from dataclasses import dataclass
from typing import Literal

from tabtwin.auditing.levels import Level, Thresholds

# Causes come before what follows from them.
FactKind = Literal[
    "size", "look", "values", "blanks", "range", "foreign key", "group sizes", "unique", "check", "children", "count",
    "fixed within", "numbering", "sequence", "formula", "equal", "fixes", "implies", "order", "together",
    "label", "lookup", "words",
]  # fmt: skip
FACTS = Thresholds(warn=0.02, fail=0.25)
KEYS = Thresholds(warn=0.005, fail=0.05)
# These are about the values within a row, which a twin may keep nearly, and so they only warn.
AMONG_VALUES = ("formula", "equal", "fixes", "implies", "order", "together", "lookup", "words")
FALSE_ALARM = 0.003  # the chance that a fresh sample breaks any fact of one kind


@dataclass(frozen=True, kw_only=True)
class Fact:
    kind: FactKind
    table: str
    columns: tuple[str, ...]
    text: str  # with both figures
    real: float
    twin: float | None  # None where the twin has no case of it
    excess: float = 0.0  # the share of the cases by which the twin does worse
    chance: float = 1.0  # that a fresh sample does so
    is_key: bool = False  # an application cannot run without it
    is_declared: bool = False  # so no exception is allowed
    rule: str = ""  # as a schema declares it, if one can

    def level(self, facts: int) -> Level:
        """Among so many `facts` of its kind."""
        if self.is_declared and self.real == 1:
            return "fail" if self.excess > 0 else "pass"
        if self.chance * facts > FALSE_ALARM:
            return "pass"
        level = (KEYS if self.is_key else FACTS).level(self.excess)
        return "warn" if level == "fail" and self.kind in AMONG_VALUES else level


def percent(share: float) -> str:
    """Never rounded to all or to none."""
    if share in (0, 1):
        return "all" if share else "none"
    return f"{share:.0%}" if 0.01 < share < 0.99 else f"{min(max(share, 0.001), 0.999):.1%}"


def both_figures(claim: str, real: float, twin: float | None, cases: str) -> str:
    of_real = f"all real {cases}" if real == 1 else f"{percent(real)} of the real {cases}"
    of_twin = "the twin has no such case" if twin is None else f"in {percent(twin)} of the twin's"
    return f"{claim} in {of_real}, and {of_twin}."
