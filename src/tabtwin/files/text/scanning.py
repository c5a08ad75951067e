"""Working out a delimited file's layout from its top, and reading the cells below."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import polars as pl

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError
from tabtwin.files import header
from tabtwin.files.text.blocks import BYTE_ORDER_MARK, blocks, cells_of, regular_cells
from tabtwin.notations.formulas import unescaped_cells, unescaped_row
from tabtwin.tables.names import inner_name
from tabtwin.tables.table import Dialect, ReadOptions, check_names

SEPARATORS = "\t;|,"  # on a tie the comma loses, as it also serves as a decimal mark
EXPORT = "Export one table from it as CSV or Parquet"
GZIP = b"\x1f\x8b"
OTHER_FILES = {
    b"SQLite format 3": ("a SQLite database", EXPORT),
    b".{8}DUCK[\0-\x7f]\0": ("a DuckDB database", EXPORT),
    b".{4}Standard (Jet|ACE) DB": ("an Access database", EXPORT),
    b"PGDMP|--\r?\n-- PostgreSQL|-- (MySQL|MariaDB) dump|(PRAGMA|BEGIN TRANSACTION;|CREATE TABLE)\\s": (
        "a database's dump",
        EXPORT,
    ),
    b"PAR1\x15": ("a Parquet file", "End its name in .parquet"),
    b"PK\x03\x04": ("a zip archive or a workbook", "Unpack it, or end its name in .xlsx"),
    b"\xd0\xcf\x11\xe0": ("an Office file", "If it is a workbook, end its name in .xls"),
    b"\\$FL[23]@": ("an SPSS file", "End its name in .sav"),
    b"<stata_dta>": ("a Stata file", "End its name in .dta"),
    b"%PDF-": ("a PDF document", "Save its table as CSV"),
    b"(?i)\\s*<(!doctype html|html|\\?xml)": ("a web page or XML", "Save its table as CSV"),
    b'\\s*(\\[\\s*)?\\{\\s*"': ("JSON", "Save its records as CSV or Parquet"),
    GZIP: ("compressed with gzip", "End its name in .gz"),
}


@dataclass(frozen=True, kw_only=True)
class Scan:
    """What the top of a delimited file says, and the cells below it, still to be read."""

    names: list[str]
    top: header.Top
    quoted: list[bool]
    dialect: Dialect
    cells: Iterator[pl.DataFrame]  # at least one


@contextmanager
def opened(path: Path, options: ReadOptions, errors: str = "strict", newline: str = "") -> Iterator[TextIO]:
    _check_is_text(path)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=options.encoding, errors=errors, newline=newline) as stream:
            yield stream
    except UnicodeError as error:
        raise TabtwinError(
            f"{path} is not {options.encoding} text. "
            f"Name its encoding, for example {argument('encoding', 'cp1252')} or utf-16."
        ) from error
    except LookupError as error:
        raise TabtwinError(f"There is no encoding {options.encoding!r}. Try utf-8, cp1252 or utf-16.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise TabtwinError(f"{path} could not be read: {error}. Check that the file is whole.") from error


def _check_is_text(path: Path) -> None:
    if not path.is_file():  # a pipe can be read only once
        return
    with path.open("rb") as stream:
        start = stream.read(64)
    for signature, (what, advice) in OTHER_FILES.items():
        if re.match(signature, start, re.DOTALL) and not (signature == GZIP and path.suffix.lower() == ".gz"):
            raise TabtwinError(f"{path} is {what}, and no table as text. {advice}.")


def scan(stream: TextIO, path: Path, options: ReadOptions) -> Scan:
    head = list(itertools.islice(stream, header.HEAD_LINES))
    marked = bool(head) and head[0].startswith(BYTE_ORDER_MARK)
    head = [line.removeprefix(BYTE_ORDER_MARK) for line in head]
    if any("\0" in line for line in head):
        raise TabtwinError(
            f"{path} is not {options.encoding} text. If it is text at all, try {argument('encoding', 'utf-16')}."
        )
    separator = _likeliest_separator(head) if options.sep is None else named_separator(options.sep)
    padded = _is_padded(head, separator)
    rows = [unescaped_row(row) for row in _head_rows(head, separator, padded=padded)]
    if not any(map(header.filled, rows)):
        raise TabtwinError(f"{path} is empty. Give a table with a header and rows.")
    top = header.find_top(rows, options)
    start = len(top.skipped)
    named = bool(top.header)
    width = max(len(rows[start]), header.usual_width(rows)) if _ends_empty(rows[start + 1 :]) else len(rows[start])
    check_names(range(width), str(path))
    first_line = next(line for line in head[start:] if line.strip())
    dialect = Dialect(
        separator,
        padding=" " if padded else "",
        newline=first_line[len(first_line.rstrip("\r\n")) :] or "\n",
        encoding=options.encoding,
        byte_order_mark=marked,
        header=named,
        quoted_header=named and first_line.startswith('"') and first_line.rstrip().endswith('"'),
    )
    return Scan(
        names=[inner_name(name) for name in header.column_names(top.titles(width))],
        top=top,
        quoted=_quoted_columns(head[top.height :], separator, width),
        dialect=dialect,
        cells=map(unescaped_cells, _Body(stream, dialect, width, path).cells(head, top.height)),
    )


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
        raise TabtwinError(f"{argument('sep')} takes one character, or the word tab, not {given!r}.")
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


class _Body:
    """The records of a file, which must all be as wide as the table. Empty rows are left out."""

    def __init__(self, stream: TextIO, dialect: Dialect, width: int, path: Path) -> None:
        self._stream = stream
        self._separator = dialect.separator
        self._skip_spaces = bool(dialect.padding) or dialect.separator == " "
        self._width = width
        self._path = path
        self._lines_read = 0

    def cells(self, head: list[str], skipped_records: int) -> Iterator[pl.DataFrame]:
        """`head` are the lines that were taken from the stream already."""
        yield cells_of(self._records(head, skipped_records), self._width)
        for block in blocks(self._stream):
            cells = regular_cells(block, self._separator, self._width, skip_spaces=self._skip_spaces)
            if cells is None:
                yield cells_of(self._records(list(io.StringIO(block, newline="")), 0), self._width)
                continue
            self._lines_read += block.count("\n") if '"' in block else cells.height
            may_have_empty_rows = self._width > 1 and (cells.to_series().str.strip_chars() == "").any()
            yield cells.filter(pl.any_horizontal(pl.all().str.strip_chars() != "")) if may_have_empty_rows else cells

    def _records(self, lines: list[str], skipped: int) -> Iterator[list[str]]:
        """Those that start in these lines. The last may go on in the stream."""
        reader = csv.reader(
            itertools.chain(lines, self._stream),
            delimiter=self._separator,
            skipinitialspace=self._skip_spaces,
            strict=True,
        )
        try:
            for position, row in enumerate(reader):
                is_empty = not (row and (self._width == 1 or row[0].strip() or header.filled(row)))
                if position >= skipped and not is_empty:
                    yield self._checked(row, self._lines_read + reader.line_num)
                if reader.line_num >= len(lines) and position + 1 >= skipped:
                    break
        except csv.Error as error:
            too_long = f"a cell longer than {csv.field_size_limit():,} characters, which is the limit"
            raise TabtwinError(
                f"{self._path} could not be read at line {self._lines_read + reader.line_num}: "
                f"{too_long if 'limit' in str(error) else error}. Look there for a quotation mark that is not closed."
            ) from error
        self._lines_read += reader.line_num

    def _checked(self, row: list[str], line: int) -> list[str]:
        if len(row) == self._width:
            return row
        if len(row) < self._width or header.filled(row[self._width :]):
            raise TabtwinError(
                f"Line {line} of {self._path} has {len(row)} cells where the table has {self._width} columns. "
                "Correct or "
                f"remove that line, or name the separator with {argument('sep')} (it was read as {self._separator!r})."
            )
        return row[: self._width]
