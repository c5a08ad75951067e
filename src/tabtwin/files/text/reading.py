"""The reader of delimited text."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import polars as pl

from tabtwin.files.header import HEAD_LINES, declared_header_rows, filled, own_titles
from tabtwin.files.known_header import TITLE_LINES, KnownColumns, find_header, known_columns, titled
from tabtwin.files.text.blocks import BYTE_ORDER_MARK, cells_of, in_parts
from tabtwin.files.text.isolated import isolated_cells, split_lines
from tabtwin.files.text.scanning import Scan, named_separator, opened, scan
from tabtwin.files.text.writing import SUFFIXES, write_text_table
from tabtwin.notations.formulas import unescaped_cells, unescaped_row
from tabtwin.notations.spelling import frame_dtype, parse_columns
from tabtwin.tables.names import outer_name
from tabtwin.tables.parts import Parts, Whole, part_rows
from tabtwin.tables.protocol import FileFormat, Reader
from tabtwin.tables.sampling import as_sample, sample_rows
from tabtwin.tables.table import ColumnLayout, Dialect, Layout, ReadOptions, Table, check_names, with_some_rows

Result = TypeVar("Result")
READ_ONCE_BYTES = 200 * 10**6
USUAL_COMPRESSION = 8


@dataclass(frozen=True)
class TextReader(Reader):
    path: Path
    options: ReadOptions
    one_line_each: bool = False  # in isolated parts, a row of several lines is refused

    def read(self) -> Table:
        with opened(self.path, self.options) as stream:
            scanned = scan(stream, self.path, self.options)
            return with_some_rows(self._typed(scanned, pl.concat(scanned.cells)))

    def read_bounded(self) -> tuple[Table, Parts | None]:
        if not self._is_large():
            return super().read_bounded()
        with opened(self.path, self.options) as stream:
            scanned = scan(stream, self.path, self.options)
            cells, total = sample_rows(in_parts(scanned.cells, part_rows(len(scanned.names))), len(scanned.names))
        table = self._typed(scanned, cells)
        outline = table.with_rows(table.frame.clear().cast(pl.String))
        return as_sample(table, table.frame, total), ScannedParts(self.path, self.options, outline)

    def isolated_parts(self, names: Sequence[str]) -> Parts:
        height = declared_header_rows(self.options) or 1
        height *= self.options.header is not False
        with opened(self.path, self.options, errors="replace") as stream:
            head = [line.removeprefix(BYTE_ORDER_MARK) for line in itertools.islice(stream, TITLE_LINES)]
            separators = [named_separator(self.options.sep)] if self.options.sep else list(",;\t|")
            readings = [[unescaped_row(next(split_lines([line], one), [])) for line in head] for one in separators]
            reading, start = find_header(readings, names, self.path, height) if height else (0, 0)
            header_lines = head[start : start + height]
            if height > 1:
                header_lines = _lines_of_records(itertools.chain(head[start:], stream), height)
        rows = [unescaped_row(row) for row in split_lines(header_lines, separators[reading])]
        newline = "\r" if height and head[start].endswith("\r") else "\n"
        parts = IsolatedParts(
            path=self.path,
            options=self.options,
            dialect=Dialect(separators[reading], encoding=self.options.encoding, header=bool(height)),
            skipped_lines=sum(line.endswith(newline) for line in [*head[:start], *header_lines]),
            columns=known_columns(rows, names, self.path),
            newline=newline,
            one_line_each=self.one_line_each,
        )
        if self._is_large():
            return parts
        return Whole(replace(parts.header, frame=pl.concat(parts.map(lambda part: part.frame))), parts.untyped)

    def _is_large(self) -> bool:
        compression = USUAL_COMPRESSION if self.path.suffix.lower() == ".gz" else 1
        return self.path.stat().st_size * compression > READ_ONCE_BYTES

    def _typed(self, scanned: Scan, cells: pl.DataFrame) -> Table:
        # A column with neither a name nor a value is only a spreadsheet's leftover.
        titles = scanned.top.titles(cells.width)
        kept = [
            position
            for position, column in enumerate(cells)
            if filled(titles[position]) or (column.str.strip_chars() != "").any()
        ]
        check_names([scanned.names[position] for position in kept], str(self.path))
        texts = [cells.to_series(position).alias(scanned.names[position]) for position in kept]
        parsed = parse_columns(
            texts, na=self.options.na, decimal=self.options.decimal, separator=scanned.dialect.separator
        )
        layouts = [
            ColumnLayout(
                values.name,
                frame_dtype(values, spelling),
                spelling,
                quoted=scanned.quoted[position],
                titles=own_titles(outer_name(values.name), titles[position]),
            )
            for (values, spelling), position in zip(parsed, kept, strict=True)
        ]
        dialect = replace(scanned.dialect, empty_last_columns=cells.width - 1 - max(kept, default=0))
        frame = pl.DataFrame({values.name: values for values, _ in parsed})
        layout = Layout(layouts, dialect=dialect, from_text=True)
        return Table(frame, layout, str(self.path), scanned.top.notes(layouts), reading=self.options)


def _lines_of_records(lines: Iterator[str], count: int) -> list[str]:
    """A question in a header of several rows may have line breaks of its own."""
    taken: list[str] = []
    is_open = False
    while count and len(taken) < HEAD_LINES and (line := next(lines, None)) is not None:
        taken.append(line)
        is_open ^= line.count('"') % 2 == 1
        count -= not is_open
    return taken


@dataclass(frozen=True)
class ScannedParts:
    """A file whose layout was worked out from its rows, as it is without a budget."""

    path: Path
    options: ReadOptions
    header: Table

    @property
    def untyped(self) -> Collection[str]:
        return self.header.frame.columns

    def map(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        with opened(self.path, self.options) as stream:
            scanned = scan(stream, self.path, self.options)
            for cells in in_parts(scanned.cells, part_rows(len(scanned.names))):
                frame = pl.DataFrame({name: cells.to_series(scanned.names.index(name)) for name in self.untyped})
                yield work(self.header.with_rows(frame))


@dataclass(frozen=True, kw_only=True)
class IsolatedParts:
    """A file whose layout follows from its header alone."""

    path: Path
    options: ReadOptions
    dialect: Dialect
    skipped_lines: int
    columns: KnownColumns
    newline: str  # the header's own; any other line break is part of a cell
    one_line_each: bool

    @property
    def untyped(self) -> Collection[str]:
        return self.header.frame.columns

    @property
    def header(self) -> Table:
        return self._table(cells_of([], len(self.columns)))

    def map(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        width = len(self.columns)
        with opened(self.path, self.options, errors="replace", newline=self.newline) as stream:
            for _ in range(self.skipped_lines):
                stream.readline()
            frames = isolated_cells(
                stream,
                self.dialect.separator,
                width,
                newline=self.newline,
                path=self.path,
                one_line_each=self.one_line_each,
            )
            for cells in in_parts(frames, part_rows(width)):
                yield work(self._table(unescaped_cells(cells)))

    def _table(self, cells: pl.DataFrame) -> Table:
        return titled(cells, self.columns, Layout([], dialect=self.dialect, from_text=True), self.path)


TEXT = FileFormat(reads=lambda path: True, open=TextReader, write_suffixes=SUFFIXES, write=write_text_table)
