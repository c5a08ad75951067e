"""The four verdicts, and results that have one."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

Level = Literal["pass", "inconclusive", "warn", "fail"]
SEVERITY: tuple[Level, ...] = ("pass", "inconclusive", "warn", "fail")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Graded(Generic[Result]):
    result: Result
    level: Level


@dataclass(frozen=True)
class Thresholds:
    warn: float
    fail: float

    def level(self, excess: float) -> Level:
        return "fail" if excess > self.fail else "warn" if excess > self.warn else "pass"


def level_if(is_found: object, level: Level) -> Level:
    return level if is_found else "pass"


def worst(*levels: Level) -> Level:
    return max(levels, key=SEVERITY.index, default="pass")


def verdict_of(*grades: Any) -> Level:
    """The worst level anywhere in dataclasses of grades, so that no check can be left out of a verdict."""
    return worst(*_levels(list(grades)))


def _levels(grade: Any) -> Iterator[Level]:
    if isinstance(grade, Graded):
        yield grade.level
    elif isinstance(grade, list):
        for item in grade:
            yield from _levels(item)
    elif dataclasses.is_dataclass(grade):
        for field in dataclasses.fields(grade):
            yield from _levels(getattr(grade, field.name))
    else:
        yield SEVERITY[SEVERITY.index(grade)]
