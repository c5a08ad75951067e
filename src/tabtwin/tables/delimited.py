"""Reading CSV and other delimited text."""

import csv
import gzip
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tabtwin.errors import TabtwinError
from tabtwin.tables import header
from tabtwin.tables.dtypes import Dtype
from tabtwin.tables.names import inner_name
from tabtwin.tables.number_spelling import NumberSpelling
from tabtwin.tables.spelling import Spelling, parse_columns
from tabtwin.tables.table import ColumnLayout, Dialect, Layout, ReadOptions, Table, check_names

SEPARATORS = "\t;|,"  # on a tie the comma loses, as it also serves as a decimal mark
HEAD_LINES = 200
CHUNK_CELLS = 500_000
BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class Scan:
    """What the top of a delimited file says, and the records below it, still to be read."""

    names: list[str]
    quoted: list[bool]
    dialect: Dialect
    notes: tuple[str, ...]
    skipped_lines: int
    records: Iterator[list[str]]

    def chunks(self) -> Iterator[pl.DataFrame]:
        width = len(self.names)
        while len((columns := transposed(itertools.islice(self.records, 6 * CHUNK_CELLS // width), width))[0]):
            yield pl.DataFrame({str(position): column for position, column in enumerate(columns)})


def read_delimited(path: Path, options: ReadOptions) -> Table:
    with opened(path, options) as lines:
        top = scan(lines, path, options)
        return typed(top, transposed(top.records, len(top.names)), path, options)


def typed(top: Scan, columns: list[pl.Series], path: Path, options: ReadOptions) -> Table:
    # A column with neither a name nor a value is only a spreadsheet's leftover.
    named = [top.dialect.header and bool(name.strip()) for name in top.names]
    kept = [at for at, column in enumerate(columns) if named[at] or (column.str.strip_chars() != "").any()]
    check_names([top.names[at] for at in kept], str(path))
    texts = [columns[at].alias(top.names[at]) for at in kept]
    parsed = parse_columns(texts, na=options.na, decimal=options.decimal, separator=top.dialect.separator)
    layouts = [
        ColumnLayout(values.name, frame_dtype(values, spelling), spelling, top.quoted[at])
        for (values, spelling), at in zip(parsed, kept, strict=True)
    ]
    dialect = replace(top.dialect, empty_last_columns=len(columns) - 1 - max(kept, default=0))
    frame = pl.DataFrame({values.name: values for values, _ in parsed})
    return Table(frame, Layout(layouts, dialect=dialect), str(path), top.notes)


def frame_dtype(values: pl.Series, spelling: Spelling) -> Dtype:
    """A file's zero-padded numbers reach library users as text, which keeps their zeros."""
    padded = isinstance(spelling.form, NumberSpelling) and spelling.form.width > 0
    return Dtype("String") if padded else Dtype.of(values)


@contextmanager
def opened(path: Path, options: ReadOptions, errors: str = "strict", newline: str = "") -> Iterator[Iterator[str]]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=options.encoding, errors=errors, newline=newline) as lines:
            yield lines
    except UnicodeError as error:
        raise TabtwinError(
            f"{path} is not {options.encoding} text. Name its encoding, for example --encoding cp1252 or utf-16."
        ) from error
    except LookupError as error:
        raise TabtwinError(f"There is no encoding {options.encoding!r}. Try utf-8, cp1252 or utf-16.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise TabtwinError(f"{path} could not be read: {error}. Check that the file is whole.") from error


def scan(lines: Iterator[str], path: Path, options: ReadOptions) -> Scan:
    head = list(itertools.islice(lines, HEAD_LINES))
    marked = bool(head) and head[0].startswith(BYTE_ORDER_MARK)
    head = [line.removeprefix(BYTE_ORDER_MARK) for line in head]
    if any("\0" in line for line in head):
        raise TabtwinError(f"{path} is not {options.encoding} text. If it is text at all, try --encoding utf-16.")
    separator = _likeliest_separator(head) if options.sep is None else named_separator(options.sep)
    padded = _is_padded(head, separator)
    rows = _head_rows(head, separator, padded=padded)
    if not any(map(header.filled, rows)):
        raise TabtwinError(f"{path} is empty. Give a table with a header and rows.")
    start = header.first_table_row(rows)
    named = header.has_header(rows[start:]) if options.header is None else options.header
    width = max(len(rows[start]), header.usual_width(rows)) if _ends_empty(rows[start + 1 :]) else len(rows[start])
    check_names(range(width), str(path))
    names = [*rows[start], *[""] * width][:width] if named else header.numbered_names(width)
    first_line = next(line for line in head[start:] if line.strip())
    dialect = Dialect(
        separator,
        " " * padded,
        first_line[len(first_line.rstrip("\r\n")) :] or "\n",
        options.encoding,
        byte_order_mark=marked,
        header=named,
        quoted_header=named and first_line.startswith('"') and first_line.rstrip().endswith('"'),
    )
    quoted = _quoted_columns(head[start + named :], separator, width)
    notes = header.describe_start(rows[:start], guessed_no_header=options.header is None and not named)
    records = _records(itertools.chain(head, lines), separator, padded, start + named, width, path)
    return Scan([*map(inner_name, names)], quoted, dialect, notes, start + named, records)


def _head_rows(head: Sequence[str], separator: str, *, padded: bool = False) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(head, delimiter=separator, skipinitialspace=padded or separator == " "))
    except csv.Error:  # the full read meets the same fault, and names its line
        return rows or [["?"]]
    return rows


def named_separator(given: str) -> str:
    separator = {"\\t": "\t", "tab": "\t", "space": " "}.get(given, given)
    if len(separator) != 1 or separator in '"\r\n':
        raise TabtwinError(f"--sep takes one character, or the word tab, not {given!r}.")
    return separator


def _likeliest_separator(head: Sequence[str]) -> str:
    def regularity(separator: str, least_width: int = 2) -> float:
        rows = [row for row in _head_rows(head, separator) if header.filled(row)]
        width = header.usual_width(rows)
        return sum(len(row) == width for row in rows) / len(rows) if width >= least_width else 0

    best = max(SEPARATORS, key=regularity)
    return best if regularity(best) or regularity(" ", least_width=3) < 1 else " "


def _is_padded(head: Sequence[str], separator: str) -> bool:
    cells = [cell for row in _head_rows(head[len(head) // 2 :], separator) for cell in row[1:] if cell]
    return separator != " " and bool(cells) and all(cell.startswith(" ") for cell in cells)


def _ends_empty(rows: Sequence[header.Row]) -> bool:
    return all(not row[-1].strip() for row in rows if row)


def _quoted_columns(lines: Sequence[str], separator: str, width: int) -> list[bool]:
    """Which columns are in quotes even where nothing in the cell calls for them."""
    rows = [cells for line in lines if len(cells := line.rstrip("\r\n").split(separator)) == width]
    needless = re.compile(r' ?"[^"]*"')
    return [any(needless.fullmatch(row[at]) and len(row[at]) > 2 for row in rows) for at in range(width)]


def _records(
    lines: Iterable[str], separator: str, padded: bool, skip: int, width: int, path: Path
) -> Iterator[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded or separator == " ", strict=True)
    try:
        for row in itertools.islice(reader, skip, None):
            if not (row and row[0].strip()) and not header.filled(row) and not (width == 1 and row):
                continue
            if len(row) < width or (len(row) > width and header.filled(row[width:])):
                raise TabtwinError(
                    f"Line {reader.line_num} of {path} has {len(row)} cells where the table has {width} columns. "
                    f"Mend or remove that line, or name the separator with --sep (it was read as {separator!r})."
                )
            yield row if len(row) == width else row[:width]
    except csv.Error as error:
        fault = (
            f"a cell longer than {csv.field_size_limit():,} characters, which is the limit"
            if "limit" in str(error)
            else error
        )
        raise TabtwinError(
            f"{path} could not be read at line {reader.line_num}: {fault}. "
            "Look there for a quotation mark that is not closed."
        ) from error


def transposed(records: Iterator[list[str]], width: int) -> list[pl.Series]:
    columns = [pl.Series(dtype=pl.String) for _ in range(width)]
    while chunk := list(itertools.islice(records, max(1, CHUNK_CELLS // width))):
        for column, cells in zip(columns, zip(*chunk, strict=True), strict=True):
            column.append(pl.Series(cells, dtype=pl.String))
    return [column.rechunk() for column in columns]
