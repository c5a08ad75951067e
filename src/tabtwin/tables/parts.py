"""A table in parts, for work that must see every row of a table that may not fit in memory.

The parts are unparsed: text stays text. In those from `open_parts`, only the header shapes them, one row changes one
row, and no cell can raise an error or a warning, which is what reading under a privacy budget needs.
"""

import itertools
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeVar, runtime_checkable

import polars as pl

from tabtwin.errors import TabtwinError, TabtwinWarning, listing
from tabtwin.tables import delimited, header, statistical
from tabtwin.tables.dtypes import Dtype
from tabtwin.tables.frames import from_columns, from_frame
from tabtwin.tables.isolated_rows import isolated_rows, split_lines
from tabtwin.tables.names import inner_name
from tabtwin.tables.reading import FileKind, file_kind, folder_columns, scan_parquet, unreadable_parquet
from tabtwin.tables.table import ColumnLayout, Dialect, Layout, ReadOptions, Table, check_names
from tabtwin.tables.workbook import sheet_texts

Result = TypeVar("Result")
TITLE_LINES = 20
PART_CELLS = 3_000_000
READ_ONCE_BYTES = 200 * 10**6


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


@dataclass(frozen=True)
class Whole:
    table: Table
    untyped: Collection[str] = ()

    @property
    def header(self) -> Table:
        return replace(self.table, frame=self.table.frame.clear())

    def map(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        yield work(self.table)


def unparsed(frame: object, source: str = "the table") -> Table:
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
        return replace(from_frame(frame, parse=False), source=source)


@dataclass(frozen=True)
class ParquetParts:
    path: Path

    @property
    def untyped(self) -> Collection[str]:
        return folder_columns(self.path)

    @property
    def header(self) -> Table:
        return self.read(0, 0)

    def read(self, start: int, rows: int) -> Table:
        try:
            return unparsed(scan_parquet(self.path, as_text=self.untyped).slice(start, rows).collect(), str(self.path))
        except (pl.exceptions.PolarsError, OSError) as error:
            raise unreadable_parquet(self.path) from error

    def slices(self) -> list[tuple[int, int]]:
        size = max(PART_CELLS // max(self.header.frame.width, 1), 1)
        return [
            (start, size) for start in range(0, max(scan_parquet(self.path).select(pl.len()).collect().item(), 1), size)
        ]

    def map(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        return (work(self.read(*part)) for part in self.slices())


@dataclass(frozen=True)
class TextParts:
    path: Path
    options: ReadOptions
    dialect: Dialect
    skipped_lines: int
    titles: list[str | None]  # None for a column that is left out
    newline: str = "\n"  # the header's own; any other line break is part of a cell

    @property
    def untyped(self) -> Collection[str]:
        return self.header.frame.columns

    @property
    def header(self) -> Table:
        return _of_rows([], self.titles, Layout([], dialect=self.dialect), self.path)

    def map(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        with delimited.opened(self.path, self.options, errors="replace", newline=self.newline) as lines:
            unmarked = (line.removeprefix(delimited.BYTE_ORDER_MARK) for line in lines)
            rows = isolated_rows(
                itertools.islice(unmarked, self.skipped_lines, None), self.dialect.separator, self.path
            )
            while True:
                first = list(itertools.islice(rows, 1))
                part = itertools.chain(first, itertools.islice(rows, PART_CELLS // len(self.titles)))
                yield work(_of_rows(part, self.titles, Layout([], dialect=self.dialect), self.path))
                if not first:
                    return


@dataclass(frozen=True)
class ScannedParts:
    """A text file whose layout was worked out from its rows, as it is without a budget."""

    path: Path
    options: ReadOptions
    header: Table

    @property
    def untyped(self) -> Collection[str]:
        return self.header.frame.columns

    def map(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        with delimited.opened(self.path, self.options) as lines:
            top = delimited.scan(lines, self.path, self.options)
            for chunk in top.chunks():
                frame = pl.DataFrame({name: chunk.to_series(top.names.index(name)) for name in self.untyped})
                yield work(self.header.with_rows(frame))


def open_parts(data: object, options: ReadOptions, names: Sequence[str]) -> Parts:
    """`names` are columns that the table is known to have, by which its header is found."""
    if isinstance(data, Parts):
        return data
    if not isinstance(data, str | os.PathLike):
        return Whole(unparsed(data))
    path = Path(data)
    kind = file_kind(path, options)
    if kind is FileKind.PARQUET:
        return ParquetParts(path)
    if kind is FileKind.STATISTICAL:
        return Whole(from_columns(statistical.read_columns(path, options, quiet=True), source=str(path), parse=False))
    named = options.header is not False
    if kind is FileKind.WORKBOOK:
        sheet, rows = sheet_texts(path, options)
        start = _header_row([rows[:TITLE_LINES]], names, path)[1] if named else 0
        layout = Layout([], sheet=sheet, dialect=Dialect(header=named))
        table = _of_rows(rows[start + named :], _titles(rows[start] if named else None, names, path), layout, path)
        return Whole(table, table.frame.columns)
    with delimited.opened(path, options, errors="replace") as lines:
        head = [line.removeprefix(delimited.BYTE_ORDER_MARK) for line in itertools.islice(lines, TITLE_LINES)]
    separators = [delimited.named_separator(options.sep)] if options.sep else list(",;\t|")
    readings = [[next(split_lines([line], separator), []) for line in head] for separator in separators]
    which, start = _header_row(readings, names, path) if named else (0, 0)
    dialect = Dialect(separators[which], encoding=options.encoding, header=named)
    titles = _titles(readings[which][start] if named else None, names, path)
    newline = "\r" if named and head[start].endswith("\r") else "\n"
    skipped = sum(line.endswith(newline) for line in head[: start + named])
    parts = TextParts(path, options, dialect, skipped, titles, newline)
    if is_large(path):
        return parts
    return Whole(replace(parts.header, frame=pl.concat(parts.map(lambda part: part.frame))), parts.untyped)


def is_large(path: Path) -> bool:
    return path.stat().st_size * (8 if path.suffix.lower() == ".gz" else 1) > READ_ONCE_BYTES


def _header_row(readings: list[list[list[str]]], names: Sequence[str], path: Path) -> tuple[int, int]:
    """Which reading, and which of its rows, first has the known names."""
    for position in range(len(readings[0])):
        found = [len(set(names) & set(rows[position])) if names else len(rows[position]) for rows in readings]
        if max(found) > len(names) / 2:
            return found.index(max(found)), position
    raise TabtwinError(
        f"No line at the top of {path} has the schema's columns ({listing(names, 4)}). Under a privacy budget "
        "the layout is not guessed from the rows: check the schema, and give --sep, --encoding or --no-header."
    )


def _titles(row: list[str] | None, names: Sequence[str], path: Path) -> list[str | None]:
    if row is None:
        numbers = [
            int(name[7:]) for name in names if name.startswith("column_") and name[7:].isdecimal() and len(name) < 12
        ]
        if not numbers:
            raise TabtwinError("With --no-header, the schema must name the columns column_1, column_2 and so on.")
        row = header.numbered_names(max(numbers))
    titles = [
        inner_name(title) if title.strip() or (not at and title in names) else None for at, title in enumerate(row)
    ]
    check_names([title for title in titles if title is not None], str(path))
    return titles


def _of_rows(rows: Iterable[list[str]], titles: list[str | None], layout: Layout, path: Path) -> Table:
    width = len(titles)
    padding = [""] * len(titles)
    fitted = (row if len(row) == width else (row + padding)[:width] for row in rows if any(row))
    columns = zip(titles, delimited.transposed(fitted, width), strict=True)
    frame = pl.DataFrame({title: values for title, values in columns if title is not None})
    return Table(
        frame, replace(layout, columns=[ColumnLayout(name, Dtype("String")) for name in frame.columns]), str(path)
    )
