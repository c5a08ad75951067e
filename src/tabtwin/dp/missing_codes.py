"""Giving each declared missing code a place in its column's public domain, by the schema and the column's type alone.

| The code | Its place |
|---|---|
| A number, among numbers | A level of its own |
| One of the same type as the listed `values` | One more label |
| The first of any others | It is how a missing value is written |
| The rest | The labels of the column `NAME (code)` |
"""

from dataclasses import replace

import polars as pl

from tabtwin.columns.codecs import typed_labels
from tabtwin.errors import TabtwinError
from tabtwin.notations.composite.codes import CODE_SUFFIX
from tabtwin.notations.dtypes import Dtype, Scalar
from tabtwin.schema.spec import INVENTED, LABELS, ColumnSchema, Schema, implied_kind
from tabtwin.tables.table import Table


def with_placed_codes(header: Table, declared: Schema, *, keeps_codes: bool) -> Schema:
    """Unless it `keeps_codes` apart, as a twin must and a regression must not, no label or column is added."""
    columns = dict(declared.columns)
    for name, column in declared.columns.items():
        if not column.missing or column.from_data or column.split or column.kind == "drop":
            continue
        # A part of a cell is text.
        cells = header.frame.get_column(name, default=pl.Series(dtype=pl.String))
        column = replace(column, missing=_as_stored(column, cells))
        if keeps_codes:
            column = _with_codes_as_labels(column, cells)
            others = [code for code in column.missing if isinstance(code, str)][1:]
            if others and cells.dtype == pl.String and column.kind not in INVENTED:
                columns.setdefault(name + CODE_SUFFIX, ColumnSchema("category", values=[*others], nullable=True))
        columns[name] = column
    return replace(declared, columns=columns)


def _as_stored(column: ColumnSchema, cells: pl.Series) -> list[Scalar]:
    """The codes as the column's cells have them, so that -9 and "-9" are one. A type may rule a code out."""
    if cells.dtype.is_numeric() and implied_kind(column) != "datetime":
        numbers = typed_labels(column.missing, Dtype.of(cells)).drop_nulls()
        return list(numbers if numbers.dtype.is_integer() else numbers.cast(pl.Float64))
    if cells.dtype == pl.Boolean:
        return []
    if cells.dtype.is_temporal():
        return [code for code in column.missing if isinstance(code, str) and _is_time(code, Dtype.of(cells))]
    is_text = implied_kind(column) == "datetime" or column.kind in INVENTED or _lists_texts(column)
    return list(map(str, column.missing)) if is_text else column.missing


def _is_time(code: str, dtype: Dtype) -> bool:
    try:
        typed_labels([code], dtype)
    except TabtwinError:
        return False
    return True


def _with_codes_as_labels(column: ColumnSchema, cells: pl.Series) -> ColumnSchema:
    if implied_kind(column) not in LABELS or not column.values or isinstance(column.values[0], bool):
        return column
    labels = [
        code for code in column.missing if cells.dtype != pl.String or isinstance(code, str) == _lists_texts(column)
    ]
    return replace(
        column,
        values=list(dict.fromkeys([*column.values, *labels])),
        missing=[code for code in column.missing if code not in labels],
    )


def _lists_texts(column: ColumnSchema) -> bool:
    return any(isinstance(value, str) for value in column.values or ())
