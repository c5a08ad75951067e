"""Reading and writing Excel workbooks."""

import datetime
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, listing, unknown
from tabtwin.tables import header
from tabtwin.tables.frames import from_columns
from tabtwin.tables.known_header import TITLE_LINES, find_header, fitted_rows, titled, titles_of
from tabtwin.tables.names import inner_name, outer_name
from tabtwin.tables.parts import Parts, Whole
from tabtwin.tables.protocol import FileFormat, Reader
from tabtwin.tables.spelling import frame_dtype
from tabtwin.tables.table import ColumnLayout, Dialect, Layout, ReadOptions, Table, with_some_rows
from tabtwin.tables.text.blocks import cells_of

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_SHEET_ROWS = 1_048_576
MAX_CELL_LENGTH = 32_767
EXACT_DIGITS = 15  # Excel rounds longer whole numbers
FIRST_DAY = datetime.date(1900, 1, 1)  # a time of day is stored as a moment before it
DATE_FORMATS: dict[object, str] = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}


@dataclass(frozen=True)
class WorkbookReader(Reader):
    path: Path
    options: ReadOptions

    def read(self) -> Table:
        with _opened(self.path) as book:
            return with_some_rows(_read_sheet(book, self.path, self.options))

    def isolated_parts(self, names: Sequence[str]) -> Parts:
        with _opened(self.path) as book:
            sheet = _sheet_name(book.sheet_names, self.options.sheet)
            rows = _rows_from_column_a(book, sheet)
        has_header = self.options.header is not False
        start = find_header([rows[:TITLE_LINES]], names, self.path)[1] if has_header else 0
        titles = titles_of(rows[start] if has_header else None, names, self.path)
        cells = cells_of(fitted_rows(rows[start + has_header :], len(titles)), len(titles))
        table = titled(cells, titles, Layout([], sheet=sheet, dialect=Dialect(header=has_header)), self.path)
        return Whole(table, table.frame.columns)


def _rows_from_column_a(book: Any, sheet: str) -> list[list[str]]:
    cells = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
    # The library leaves out empty columns at the left, so one cell there would move every row.
    margin = [""] * min((column.absolute_index for column in cells.available_columns()), default=0)
    return [margin + [cell or "" for cell in row] for row in cells.to_polars().rows()]


def _top_rows(book: Any, sheet: str) -> list[list[str]]:
    cells = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=header.HEAD_LINES, dtypes="string").to_polars()
    return [[cell or "" for cell in row] for row in cells.rows()]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import fastexcel

    try:
        yield fastexcel.read_excel(path)
    except fastexcel.FastExcelError as error:
        raise TabtwinError(f"{path} could not be read as a workbook. Check that the file is whole.") from error


def _read_sheet(book: Any, path: Path, options: ReadOptions) -> Table:
    sheet = _sheet_name(book.sheet_names, options.sheet)
    rows = _top_rows(book, sheet)
    if not any(map(header.filled, rows)):
        raise TabtwinError(f"Sheet {sheet!r} of {path} is empty. Name another with {argument('sheet')}.")
    start = header.first_table_row(rows)
    named = header.has_header(rows[start:]) if options.header is None else options.header
    body = book.load_sheet(sheet, header_row=None, skip_rows=start + named, schema_sample_rows=None).to_polars()
    body = body.filter(pl.any_horizontal(pl.all().is_not_null()))
    names = rows[start] if named else header.numbered_names(body.width)
    columns = [
        _narrowed(column).alias(inner_name(name))
        for column, name in zip(body.get_columns(), names, strict=True)
        if (named and name.strip()) or column.count()
    ]
    table = from_columns(columns, source=str(path), na=options.na)
    layouts = [
        replace(column, dtype=frame_dtype(table.frame[column.name], column.spelling)) if column.spelling else column
        for column in table.layout.columns
    ]
    notes = header.describe_start(rows[:start], guessed_no_header=options.header is None and not named)
    if options.sheet is None and len(book.sheet_names) > 1:
        notes += (f"Read sheet {sheet!r}; {argument('sheet')} chooses among {listing(book.sheet_names)}.",)
    return replace(table, layout=Layout(layouts, dialect=Dialect(header=named), sheet=sheet), notes=notes)


def _sheet_name(names: list[str], wanted: str | int | None) -> str:
    if wanted is None:
        return names[0]
    if str(wanted) in names:
        return str(wanted)
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise unknown("sheet", wanted, names)


def _narrowed(values: pl.Series) -> pl.Series:
    """A sheet stores whole numbers as floats, and days and clock times as moments."""
    if values.dtype.is_float() and ((values == values.round()) & (values.abs() < 10**EXACT_DIGITS)).all():
        return values.cast(pl.Int64)
    if values.dtype == pl.Datetime:
        if (values.dt.date() <= FIRST_DAY).all():
            return values.dt.time()
        if (values.dt.time() == datetime.time()).all():
            return values.dt.date()
    return values


def _write(stream: BinaryIO, batches: Iterable[pl.DataFrame], layout: Layout, path: Path) -> None:
    import xlsxwriter

    buffer = io.BytesIO()  # XlsxWriter leaves its zip half open when the disk refuses a write
    # Text that looks like a formula, a link or a number stays text.
    book = xlsxwriter.Workbook(buffer, {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False})
    book.set_properties({"created": datetime.datetime(2000, 1, 1)})  # the same rows give the same bytes
    sheet = book.add_worksheet(layout.sheet)
    formats = {dtype: book.add_format({"num_format": pattern}) for dtype, pattern in DATE_FORMATS.items()}
    top = int(layout.dialect.header)
    for position, column in enumerate(layout.columns):
        sheet.set_column(position, position, 20 if column.dtype.name == "Datetime" else max(12, len(column.name) + 2))
        if layout.dialect.header:
            sheet.write_string(0, position, outer_name(column.name))
    for batch in batches:
        if top + batch.height > MAX_SHEET_ROWS:
            raise TabtwinError(f"A sheet holds at most {MAX_SHEET_ROWS:,} rows. Write .csv or .parquet instead.")
        for position, column in enumerate(layout.columns):
            values = _cell_values(batch[column.name], column)
            blank = column.spelling.missing if column.spelling else ""
            for row, value in enumerate(values, top):
                if isinstance(value, str) or (value is None and blank):
                    sheet.write_string(row, position, blank if value is None else value)
                elif value is not None:
                    sheet.write(row, position, value, formats.get(values.dtype.base_type()))
        top += batch.height
    book.close()
    stream.write(buffer.getbuffer())


def _cell_values(values: pl.Series, column: ColumnLayout) -> pl.Series:
    """The values, as text wherever a sheet could not hold them exactly."""
    too_long = values.dtype.is_integer() and (values.abs() >= 10**EXACT_DIGITS).any()
    too_early = values.dtype in (pl.Date, pl.Datetime) and (values.dt.year() <= FIRST_DAY.year).any()
    if not (column.dtype.is_text or too_long or too_early or getattr(values.dtype, "time_zone", None)):
        return values
    texts = column.spell(values)
    if (texts.str.len_chars() > MAX_CELL_LENGTH).any():
        raise TabtwinError(f"Column {column.name!r} has text too long for a sheet. Write .csv or .parquet instead.")
    return texts


WORKBOOK = FileFormat(
    reads=lambda path: path.suffix.lower() in SUFFIXES, open=WorkbookReader, write_suffixes=[".xlsx"], write=_write
)
