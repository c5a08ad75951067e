"""The four verdicts, and results that have one."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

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
