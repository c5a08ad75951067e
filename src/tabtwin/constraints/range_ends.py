"""A range column's cells as structs with typed ends, on which constraints can be computed, and back."""

import polars as pl

from tabtwin.notations.composite.ranges import EMPTY, LOWER, PATTERNS, PLACE, SHAPE, UPPER, UTC, cells_of, ends_of
from tabtwin.tables.definitions import NUMBERS, TIMES, SqlType

TIME_DTYPES: dict[str, pl.Date | pl.Datetime | pl.Time] = {
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "time": pl.Time(),
}


def end_type(own: SqlType) -> SqlType | None:
    """The type of a range's ends, if they are quantities."""
    return own.item if own.family == "range" and own.item and own.item.family in (*NUMBERS, *TIMES) else None


def end_pattern(item: SqlType) -> str | None:
    """How an end that is a time is written."""
    return PATTERNS[item.family] + UTC * item.zoned if item.family in TIMES else None


def end_dtype(item: SqlType) -> pl.DataType:
    return TIME_DTYPES.get(item.family, pl.Int64() if item.family == "integer" else pl.Float64())


def as_structs(cells: pl.Series, item: SqlType) -> pl.Series:
    parts = ends_of(cells.cast(pl.String))
    ends = pl.col(LOWER, UPPER)
    pattern = end_pattern(item)
    typed = ends.str.strptime(TIME_DTYPES[item.family], pattern, strict=False) if pattern else ends
    typed = typed.cast(end_dtype(item), strict=False)
    structs = parts.with_columns(typed).select(pl.when(cells.is_not_null()).then(pl.struct(LOWER, UPPER, SHAPE)))
    return structs.to_series().alias(cells.name)


def range_between(lower: pl.Expr, upper: pl.Expr, bounds: str) -> pl.Expr:
    """The struct of what a function such as tsrange makes of two values."""
    marks = [pl.when(end.is_null()).then(pl.lit("")).otherwise(pl.lit(PLACE)) for end in (lower, upper)]
    shape = pl.concat_str(pl.lit(bounds[:1]), marks[0], pl.lit(","), marks[1], pl.lit(bounds[1:]))
    shape = pl.when((lower == upper) & (bounds != "[]")).then(pl.lit(EMPTY)).otherwise(shape)
    return pl.struct(lower.alias(LOWER), upper.alias(UPPER), shape.alias(SHAPE))


def as_cells(parts: pl.DataFrame, item: SqlType) -> pl.Series:
    """From the structs' fields."""
    ends = pl.col(LOWER, UPPER)
    pattern = end_pattern(item)
    return cells_of(parts.with_columns(ends.dt.to_string(pattern) if pattern else ends.cast(pl.String)))
