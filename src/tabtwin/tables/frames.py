"""Tables from and to the frames that library users hold."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from tabtwin.errors import TabtwinError
from tabtwin.notations.dates import DateSpelling
from tabtwin.notations.dtypes import FLOAT_DIGITS, Dtype, is_overlong, outgrows_floats, widened
from tabtwin.notations.spelling import Spelling, parse_as, parse_columns
from tabtwin.tables import pandas_boundary
from tabtwin.tables.names import inner_name, outer_name
from tabtwin.tables.splitting import joined
from tabtwin.tables.table import ColumnLayout, Layout, Table, check_names


def from_frame(frame: object, *, parse: bool = True) -> Table:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        return from_columns(frame.get_columns(), parse=parse)
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(frame, pandas.DataFrame):
        raise TabtwinError(f"Expected a pandas or Polars frame or a file's path, not {type(frame).__name__}.")
    converted = pandas_boundary.read_columns(frame, objects_as_text=not parse)
    table = from_columns([values for values, _, _ in converted], parse=parse)
    columns = [
        replace(column, pandas=origin, dtype=replace(column.dtype, categories=categories))
        for column, (_, origin, categories) in zip(table.layout.columns, converted, strict=True)
    ]
    return replace(table, layout=Layout(columns, "pandas"))


def from_columns(
    columns: Sequence[pl.Series],
    *,
    source: str = "the table",
    na: Sequence[str] = (),
    parse: bool = True,
    as_they_are: Collection[str] = (),
) -> Table:
    """Numbers and dates that a frame holds as text are read as such, and go back as the same text."""
    columns = [column.alias(inner_name(column.name)) for column in columns]
    check_names([column.name for column in columns], source)
    dtypes = [Dtype.of(column) for column in columns]
    if not parse:
        plain = {
            one.name: one.cast(pl.Int64, strict=False) if _is_whole(one.dtype) else widened(one) for one in columns
        }
        return Table(pl.DataFrame(plain), Layout([*map(ColumnLayout, plain, dtypes)]), source)
    wide = [column.cast(pl.String) if outgrows_floats(column) else widened(column) for column in columns]
    texts = [column for column, dtype in zip(wide, dtypes, strict=True) if dtype.name == "String"]
    texts = [column for column in texts if column.name not in as_they_are and not is_overlong(column).any()]
    parsed = {values.name: (values, spelling) for values, spelling in parse_columns(texts, na=na)}
    typed = []
    layouts = []
    for column, dtype in zip(wide, dtypes, strict=True):
        values, spelling = parsed.get(column.name, (column, None))
        if spelling == Spelling() or column.name in as_they_are:
            values = column  # in a frame, the empty string is a value like any other
        elif spelling is None and _holds_dates(values):
            values, spelling = parse_as(values.cast(pl.String), DateSpelling("%Y%m%d"))
        elif na and values.dtype.is_numeric() and spelling is None:
            values = _without_codes(values, na)
            spelling = None
        typed.append(values)
        layouts.append(ColumnLayout(column.name, dtype, spelling))
    return Table(pl.DataFrame({values.name: values for values in typed}), Layout(layouts), source)


def _is_whole(dtype: pl.DataType) -> bool:
    """As floats, long keys would merge."""
    return dtype.is_integer() or (isinstance(dtype, pl.Decimal) and not dtype.scale and dtype.precision > FLOAT_DIGITS)


def with_origins(table: Table, origin: Layout) -> Table:
    """A table typed from unparsed rows, with the dtypes and the library that those rows first had."""
    columns = [replace(origin[column.name], spelling=column.spelling) for column in table.layout.columns]
    return replace(table, layout=replace(origin, columns=columns))


def _holds_dates(values: pl.Series) -> bool:
    """Whether every value is a whole number like 20190304."""
    if values.dtype != pl.Int64 or not values.count() or not values.is_between(19000101, 20991231).all():
        return False
    return DateSpelling("%Y%m%d").parse(values.cast(pl.String)).count() == values.count()


def _without_codes(values: pl.Series, na: Sequence[str]) -> pl.Series:
    codes = pl.Series(list(na)).cast(pl.Float64, strict=False).drop_nulls().to_list()
    return values.set(values.cast(pl.Float64).is_in(codes).fill_null(False), None)


def to_polars(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    frame, layout = joined(frame, layout)
    restored = {column.name: column.restore(frame[column.name]) for column in layout.columns}
    return pl.DataFrame({outer_name(name): one for name, one in restored.items()})


def to_frame(frame: pl.DataFrame, layout: Layout) -> Any:
    """Typed rows as the frame type and dtypes that went in."""
    frame, layout = joined(frame, layout)
    restored = to_polars(frame, layout)
    return pandas_boundary.write_frame(restored, layout) if layout.library == "pandas" else restored


def concatenated(batches: list[dict[str, pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    """Of each table, in the order in which they first come."""
    names = dict.fromkeys(name for batch in batches for name in batch)
    return {name: pl.concat(batch[name] for batch in batches if name in batch) for name in names}
