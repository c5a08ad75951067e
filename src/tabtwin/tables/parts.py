"""A table in parts, for work that must see every row of a table that may not fit in memory. Text stays text in them."""

import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar, runtime_checkable

from tabtwin.errors import TabtwinWarning
from tabtwin.tables.frames import from_frame
from tabtwin.tables.splitting import split_like
from tabtwin.tables.table import Composite, Table

Result = TypeVar("Result")
PART_CELLS = 3_000_000


@runtime_checkable
class Parts(Protocol):
    @property
    def header(self) -> Table:
        """The table with no rows."""
        ...

    @property
    def untyped(self) -> Collection[str]:
        """The columns that have no type of their own: all of a CSV file's, and those in the names of folders."""
        ...

    def map(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        """The result for each part, in order. There is at least one part."""
        ...


@runtime_checkable
class NarrowableParts(Parts, Protocol):
    """Parts whose source can leave columns and rows out before it sends them."""

    def with_columns(self, names: Collection[str]) -> Parts: ...

    def with_share(self, key: Sequence[str], share: float) -> Parts:
        """The rows that have one of about this share of the key's values."""
        ...


@dataclass(frozen=True)
class Whole:
    """A single part."""

    table: Table
    untyped: Collection[str] = ()

    @property
    def header(self) -> Table:
        return replace(self.table, frame=self.table.frame.clear())

    def map(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        yield work(self.table)


@dataclass(frozen=True)
class SplitParts:
    """Parts whose composite cells are split into columns of text."""

    whole: Parts
    composites: list[Composite]

    @property
    def header(self) -> Table:
        return split_like(self.whole.header, self.composites)

    @property
    def untyped(self) -> Collection[str]:
        parts = {part for composite in self.composites for part in composite.parts.values()}
        return [name for name in self.header.frame.columns if name in parts or name in self.whole.untyped]

    def map(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        composites = self.composites  # a worker must not be sent `self`
        return self.whole.map(lambda part: work(split_like(part, composites)))


def unparsed(frame: object, source: str = "the table") -> Table:
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
        return replace(from_frame(frame, parse=False), source=source)


def part_rows(width: int) -> int:
    return max(PART_CELLS // max(width, 1), 1)
