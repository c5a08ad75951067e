"""Writing rows as an Excel workbook."""

import datetime
import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from tabtwin.errors import TabtwinError, warn
from tabtwin.notations.numbers import NumberSpelling
from tabtwin.tables.table import ColumnLayout, Layout

MAX_SHEET_ROWS = 1_048_576
MAX_CELL_LENGTH = 32_767
EXACT_DIGITS = 15  # Excel rounds longer whole numbers
FIRST_DAY = datetime.date(1900, 1, 1)  # a time of day is stored as a moment before it
DATE_FORMATS: dict[type, str] = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def write_workbook(stream: BinaryIO, batches: Iterable[pl.DataFrame], layout: Layout, path: Path) -> None:
    write_sheets(stream, [(layout, batches)])


def write_sheets(stream: BinaryIO, sheets: Iterable[tuple[Layout, Iterable[pl.DataFrame]]]) -> None:
    import xlsxwriter

    buffer = io.BytesIO()  # XlsxWriter leaves its zip half open when the disk refuses a write
    # Text that looks like a formula, a link or a number stays text.
    book = xlsxwriter.Workbook(buffer, {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False})
    book.set_properties({"created": datetime.datetime(2000, 1, 1)})  # the same rows give the same bytes
    for layout, batches in sheets:
        _write_sheet(book, batches, layout)
    book.close()
    stream.write(buffer.getbuffer())


def _write_sheet(book: Any, batches: Iterable[pl.DataFrame], layout: Layout) -> None:
    sheet = book.add_worksheet(layout.sheet)
    formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in DATE_FORMATS.items()}
    header = layout.header
    top = len(header)
    for position, column in enumerate(layout.columns):
        sheet.set_column(position, position, 20 if column.dtype.name == "Datetime" else max(12, len(column.name) + 2))
        for row, titles in enumerate(header):
            if titles[position]:
                sheet.write_string(row, position, titles[position])
    kept = []
    for batch in batches:
        kept.append(batch)
        if top + sum(map(len, kept)) > MAX_SHEET_ROWS:
            raise TabtwinError(f"A sheet holds at most {MAX_SHEET_ROWS:,} rows. Write .csv or .parquet instead.")
    for position, column in enumerate(layout.columns if kept else ()):
        for row, value in enumerate(_cell_values(pl.concat(batch[column.name] for batch in kept), column), top):
            if isinstance(value, str):
                sheet.write_string(row, position, value)
            elif isinstance(value, float):
                sheet.write_number(row, position, _AllDigits(value))
            elif value is not None:
                sheet.write(row, position, value, formats.get(type(value)))


class _AllDigits(float):
    """XlsxWriter prints 16 digits, and a float may need 17."""

    def __format__(self, _: str) -> str:
        return repr(self).upper().removesuffix(".0")


def _cell_values(values: pl.Series, column: ColumnLayout) -> list[Any]:
    """The values, as text wherever a sheet could not hold them exactly."""
    texts = column.spell(values)
    if (texts.str.len_chars() > MAX_CELL_LENGTH).any():
        raise TabtwinError(f"Column {column.name!r} has text too long for a sheet. Write .csv or .parquet instead.")
    if column.mostly:
        plain = replace(column.mostly, limits=()) if isinstance(column.mostly, NumberSpelling) else column.mostly
        values = plain.parse(texts)
    elif column.dtype.is_text:
        return texts.to_list()
    if (values.dtype == pl.String and column.dtype.polars.is_numeric()) or not _is_held(values):
        warn(f"A sheet cannot hold the values of {column.name!r} exactly, so they are written as text.")
        return texts.to_list()
    values = column.without_codes(values)
    if values.dtype.is_float():
        values = values.set(~values.is_finite().fill_null(True), None)
    return [text if value is None else value for value, text in zip(values, texts, strict=True)]


def _is_held(values: pl.Series) -> bool:
    if values.dtype.is_integer():
        return bool((values.cast(pl.Float64).abs() < 10**EXACT_DIGITS).all())
    if values.dtype in (pl.Date, pl.Datetime):
        is_inside = values.dt.year().is_between(FIRST_DAY.year + 1, datetime.MAXYEAR).all()
        if not is_inside or getattr(values.dtype, "time_zone", None):
            return False
    if values.dtype == pl.Duration:
        return values.equals(values.dt.cast_time_unit("ms").cast(values.dtype))
    return values.dtype not in (pl.Datetime, pl.Time) or (values.dt.nanosecond() % 10**6 == 0).all()
