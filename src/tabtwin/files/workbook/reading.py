"""The reader of workbooks."""

import datetime
import logging
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, listing, unknown
from tabtwin.files import header
from tabtwin.files.known_header import TITLE_LINES, find_header, known_columns, titled
from tabtwin.files.workbook.package import check_extent, with_known_errors
from tabtwin.files.workbook.writing import EXACT_DIGITS, FIRST_DAY, MAX_SHEET_ROWS, write_workbook
from tabtwin.losses import lose
from tabtwin.notations.spelling import frame_dtype
from tabtwin.tables.frames import from_columns
from tabtwin.tables.names import outer_name
from tabtwin.tables.parts import Parts, Whole
from tabtwin.tables.protocol import FileFormat, Reader
from tabtwin.tables.table import Dialect, Layout, ReadOptions, Table, with_some_rows

XML_SUFFIXES = (".xlsx", ".xlsm")
SUFFIXES = (*XML_SUFFIXES, ".xlsb", ".xls", ".ods")
ABOUT = re.compile(r"(?i).*(read ?me|about|contents|cover|code ?book|dictionary|metadata|instructions).*|notes?|info")
FEWEST_ROWS = 5  # of two or more cells, in a sheet that holds a table
ROUNDED_NUMBER = r"^-?\d+(\.\d{1,9})?$"

# The library logs each empty column, which Python would print for want of a handler.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class Book:
    """A workbook's sheets, each checked before it is loaded."""

    def __init__(self, path: Path) -> None:
        import fastexcel

        self.path = path
        self._book = fastexcel.read_excel(path)
        self._checked: set[str] = set()
        self.names: list[str] = self._book.sheet_names

    def load(self, sheet: str, **settings: Any) -> Any:
        import fastexcel

        is_xml = self.path.suffix.lower() in XML_SUFFIXES
        if is_xml and sheet not in self._checked:
            check_extent(self.path, sheet)
            self._checked.add(sheet)
        try:
            return self._book.load_sheet(sheet, header_row=None, **settings)
        except fastexcel.CalamineError as error:
            if not is_xml or "cell error" not in str(error):
                raise
        self._book = fastexcel.read_excel(with_known_errors(self.path))
        return self._book.load_sheet(sheet, header_row=None, **settings)

    def top_rows(self, sheet: str) -> list[list[str]]:
        cells = self.load(sheet, skip_rows=0, n_rows=header.HEAD_LINES, dtypes="string").to_polars()
        return [[cell or "" for cell in row] for row in cells.rows()]

    def named(self, wanted: str | int) -> str:
        if str(wanted) in self.names:
            return str(wanted)
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(self.names):
            return self.names[int(wanted) - 1]
        raise unknown("sheet", wanted, self.names)


@contextmanager
def _opened(path: Path) -> Iterator[Book]:
    import fastexcel

    try:
        yield Book(path)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise TabtwinError(f"{path} could not be read as a workbook. Check that the file is whole.") from error


def table_sheets(path: Path) -> list[str]:
    """The sheets that have any cell, but for those that describe the others."""
    with _opened(path) as book:
        return [sheet for sheet in book.names if not ABOUT.fullmatch(sheet) and book.top_rows(sheet)]


@dataclass(frozen=True)
class WorkbookReader(Reader):
    path: Path
    options: ReadOptions

    def read(self) -> Table:
        with _opened(self.path) as book:
            if self.options.sheet is None:
                sheet, rows = _first_table(book)
            else:
                sheet = book.named(self.options.sheet)
                rows = book.top_rows(sheet)
            return with_some_rows(_read_sheet(book, sheet, rows, self.options))

    def isolated_parts(self, names: Sequence[str]) -> Parts:
        with _opened(self.path) as book:
            sheet = book.names[0] if self.options.sheet is None else book.named(self.options.sheet)
            cells = _cells_from_column_a(book, sheet)
        height = (header.declared_header_rows(self.options) or 1) * (self.options.header is not False)
        top = [list(row) for row in cells.head(TITLE_LINES).rows()]
        start = find_header([top], names, self.path, height)[1] if height else 0
        columns = known_columns([list(row) for row in cells.slice(start, height).rows()], names, self.path)
        lacking = [pl.lit("").alias(f"empty {place}") for place in range(cells.width, len(columns))]
        body = cells.slice(start + height).filter(pl.any_horizontal(pl.all() != "", False)).with_columns(lacking)
        layout = Layout([], sheet=sheet, dialect=Dialect(header=bool(height)))
        table = titled(body[:, : len(columns)], columns, layout, self.path)
        return Whole(table, table.frame.columns)


def _first_table(book: Book) -> tuple[str, list[list[str]]]:
    """The first sheet, unless that is a cover page and a later one holds a table; and its top rows."""
    first = book.top_rows(book.names[0])
    for sheet in book.names:
        rows = first if sheet == book.names[0] else book.top_rows(sheet)
        widths = [header.filled(row) for row in rows]
        is_list = sum(map(bool, widths)) >= header.HEAD_LINES / 4
        if not ABOUT.fullmatch(sheet) and (is_list or sum(width > 1 for width in widths) >= FEWEST_ROWS):
            return sheet, rows
    return book.names[0], first


def _cells_from_column_a(book: Book, sheet: str) -> pl.DataFrame:
    cells = book.load(sheet, skip_rows=0, dtypes="string")
    # The library leaves out empty columns at the left, so one cell there would move every row.
    margin = min((column.absolute_index for column in cells.available_columns()), default=0)
    texts = _with_all_decimals(cells.to_polars(), book.load(sheet, skip_rows=0, dtypes="float").to_polars())
    empty = [pl.repeat("", texts.height, eager=True).alias(f"margin {place}") for place in range(margin)]
    return pl.DataFrame([*empty, *texts.get_columns()]).fill_null("")


def _with_all_decimals(cells: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """As text, the library rounds numbers to nine decimals."""
    exact = []
    for texts in cells.select(pl.selectors.string()):
        own = numbers[texts.name]
        is_rounded = texts.str.contains(ROUNDED_NUMBER) & (texts.cast(pl.Float64, strict=False) != own)
        exact.append(own.cast(pl.String).zip_with(is_rounded.fill_null(False), texts))
    return cells.with_columns(exact)


def _read_sheet(book: Book, sheet: str, rows: list[list[str]], options: ReadOptions) -> Table:
    if not any(map(header.filled, rows)):
        raise TabtwinError(f"Sheet {sheet!r} of {book.path} is empty. Name another with {argument('sheet')}.")
    top = header.find_top(rows, options)
    body = book.load(sheet, skip_rows=top.height, schema_sample_rows=None).to_polars()
    if any(texts.str.contains(r"^-?(\d+\.\d{7,9}|0)$").any() for texts in body.select(pl.selectors.string())):
        body = _with_all_decimals(body, book.load(sheet, skip_rows=top.height, dtypes="float").to_polars())
    body = body.filter(pl.any_horizontal(pl.all().is_not_null()))
    titles = top.titles(body.width)
    kept = [place for place, column in enumerate(body) if header.filled(titles[place]) or column.count()]
    names = header.column_names(titles)
    columns = [_narrowed(body.to_series(place).alias(names[place])) for place in kept]
    table = from_columns(columns, source=str(book.path), na=options.na)
    layouts = []
    for column, place in zip(table.layout.columns, kept, strict=True):
        dtype = frame_dtype(table.frame[column.name], column.spelling) if column.spelling else column.dtype
        layouts.append(replace(column, dtype=dtype, titles=header.own_titles(outer_name(column.name), titles[place])))
    notes = top.notes(layouts)
    if options.sheet is None and len(book.names) > 1:
        notes += (f"Read sheet {sheet!r}; {argument('sheet')} chooses among {listing(book.names)}.",)
    layout = Layout(layouts, dialect=Dialect(header=bool(top.header)), sheet=sheet)
    return replace(table, layout=layout, notes=notes, reading=options)


def _narrowed(values: pl.Series) -> pl.Series:
    """A sheet stores whole numbers as floats, and days and clock times as moments."""
    if values.dtype.is_float() and ((values == values.round()) & (values.abs() < 10**EXACT_DIGITS)).all():
        return values.cast(pl.Int64)
    if values.dtype == pl.String and values.str.ends_with(" 00:00:00").any():  # days, with a text among them
        has_clock = values.str.contains(r"^\d{4}-\d\d-\d\d \d\d:") & ~values.str.ends_with(" 00:00:00")
        return values if has_clock.any() else values.str.strip_suffix(" 00:00:00")
    if values.dtype != pl.Datetime:
        return values
    is_late = (values.dt.year() > datetime.MAXYEAR).fill_null(False)
    if is_late.any():
        lose(
            "values",
            f"Column {values.name!r} has {is_late.sum():,} date(s) past the year 9999. They count as missing.",
            columns=[values.name],
        )
        values = values.set(is_late, None)
    if (values.dt.date() <= FIRST_DAY).all():
        return values.dt.time()
    return values.dt.date() if (values.dt.time() == datetime.time()).all() else values


def _is_workbook(path: Path) -> bool:
    """Some programs give tab-separated text the name .xls, so that a spreadsheet opens it."""
    if path.suffix.lower() != ".xls" or path.is_dir():
        return path.suffix.lower() in SUFFIXES
    with path.open("rb") as file:
        start = file.read(1_000)
    return b"\t" not in start or b"\0\0" in start or start.lstrip().startswith(b"<")


WORKBOOK = FileFormat(
    reads=_is_workbook,
    open=WorkbookReader,
    write_suffixes=[".xlsx"],
    write=write_workbook,
    most_rows=MAX_SHEET_ROWS,
)
