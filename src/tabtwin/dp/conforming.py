"""Reading cells by the schema alone. What does not fit is missing, silently: no row can cause a message."""

import re
from collections.abc import Collection
from dataclasses import replace

import polars as pl

from tabtwin.arguments import argument
from tabtwin.columns.codecs import typed_labels
from tabtwin.errors import TabtwinError, listing
from tabtwin.notations.dates import DateSpelling
from tabtwin.notations.dtypes import Dtype, is_overlong
from tabtwin.notations.number_format import number_format
from tabtwin.notations.numbers import NumberSpelling
from tabtwin.notations.search import bounds_of
from tabtwin.notations.spelling import BooleanSpelling, Notation, Spelling, parsed
from tabtwin.schema.resolve import check_settings
from tabtwin.schema.spec import INVENTED, LABELS, ColumnSchema, Kind, Schema, implied_kind
from tabtwin.tables.retyping import checked_pattern
from tabtwin.tables.table import ColumnLayout, ReadOptions, Table, check_cells

ISO_PATTERNS = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d")
TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "1", "1.0"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "0", "0.0"), False
)


def conform(table: Table, declared: Schema, options: ReadOptions, untyped: Collection[str]) -> tuple[Table, Schema]:
    """`table` is unparsed. A column's type stands in for a kind that the schema leaves out, unless it is `untyped`."""
    columns = {}
    series = []
    layouts = []
    for layout in table.layout.columns:
        values = table.frame[layout.name]
        column = declared.columns.get(layout.name, ColumnSchema())
        if column.kind == "drop":
            continue
        check_cells(replace(table, frame=table.frame.clear()), [layout.name])
        values = values.set(is_overlong(values), None) if values.dtype == pl.String else values
        if layout.metadata:
            values = layout.metadata.without_codes(values, kept=[*column.missing, *(column.values or ())])
        typed = layout.name not in untyped
        # In a typed table, an untyped column comes from the names of folders, which are labels.
        default = _kind_of(values) if len(untyped) < len(table.layout.columns) else None
        columns[layout.name] = column = replace(column, kind=implied_kind(column) or default)
        if layout.pandas and not layout.pandas.categorical and re.fullmatch(r"u?int\d+|bool", layout.pandas.dtype):
            columns[layout.name] = column = replace(column, nullable=False)
        if column.kind is not None:
            check_settings(layout.name, column)
            values, spelling = _typed(values, column, options)
            series.append(_without_signed_zero(values))
            layouts.append(_layout(layout, values, spelling, typed=typed))
    if unknown := [repr(name) for name, column in columns.items() if column.kind is None]:
        raise TabtwinError(
            "Under a privacy budget nothing is guessed from the rows, "
            f"and the schema gives no kind for {listing(unknown)}. Draft one with `tabtwin schema`, "
            f"or use {argument('domain_from_data', True)}."
        )
    frame = pl.DataFrame({values.name: values for values in series})
    kept = replace(table.layout, columns=layouts).keeping(frame.columns)
    return Table(frame, kept, table.source), replace(declared, columns=columns)


def _without_signed_zero(values: pl.Series) -> pl.Series:
    """-0.0 equals 0.0, so whichever came first would stand for both as a label."""
    return values.set((values == 0).fill_null(False), 0.0) if values.dtype.is_float() else values


def _kind_of(values: pl.Series) -> Kind:
    if values.dtype.is_numeric():
        return "integer" if values.dtype.is_integer() else "number"
    return "datetime" if values.dtype.is_temporal() else "boolean" if values.dtype == pl.Boolean else "category"


def _typed(values: pl.Series, column: ColumnSchema, options: ReadOptions) -> tuple[pl.Series, Spelling | None]:
    native = values.dtype.is_temporal() if column.kind == "datetime" else values.dtype.is_numeric()
    words = [code for code in column.missing if isinstance(code, str)]
    if values.dtype != pl.String and (native or column.kind in (*LABELS, *INVENTED)):
        if values.dtype.is_temporal() and words:
            values = values.set(values.is_in(typed_labels(words, Dtype.of(values)).implode()).fill_null(False), None)
        return values, None
    texts = values.cast(pl.String).str.strip_chars()
    missing = next(iter([*words, *options.na]), "")
    texts = texts.set(texts.is_in(["", *words, *options.na]).fill_null(False), None)
    examples = {type(value) for value in column.values or []}
    if column.kind == "datetime":
        return _dates(texts, column, missing)
    if examples == {bool} or (column.kind == "boolean" and not examples):
        return texts.str.to_lowercase().replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean), Spelling(
            BooleanSpelling(), missing
        )
    if column.kind in ("number", "integer") or (examples and examples <= {int, float}):
        integer = column.kind == "integer" or examples == {int}
        decimals = 0 if integer else column.decimals or 0
        notation: Notation = NumberSpelling(integer, decimals, mark=options.decimal or ".")
        if column.format:
            notation = number_format(values.name, column.format, options.decimal)
            notation = replace(notation, integer=integer) if isinstance(notation, NumberSpelling) else notation
        numbers = _numbers(texts, notation, integer=integer)
        codes = pl.Series(list(options.na), dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()
        return numbers.set(numbers.cast(pl.Float64).is_in(codes).fill_null(False), None), Spelling(notation, missing)
    if column.values:  # a listed label may itself have spaces about it
        texts = values.zip_with(values.is_in([str(value) for value in column.values]).fill_null(False), texts)
    return texts, Spelling(None, missing)


def _numbers(texts: pl.Series, notation: Notation, *, integer: bool) -> pl.Series:
    """A censored value counts as its bound."""
    loose = replace(notation, integer=False) if isinstance(notation, NumberSpelling) else notation
    numbers = parsed(texts, loose).cast(pl.Float64)
    if numbers.null_count() > texts.null_count():
        numbers = numbers.fill_null(parsed(bounds_of(texts), loose).cast(pl.Float64))
    numbers = numbers.fill_nan(None)
    if not integer:
        return numbers
    rounded = numbers.round().cast(pl.Int64, strict=False)
    return notation.parse(texts).fill_null(rounded) if isinstance(notation, NumberSpelling) else rounded


def _dates(texts: pl.Series, column: ColumnSchema, missing: str) -> tuple[pl.Series, Spelling]:
    ends = " ".join(map(str, column.bounds or ("", "")))
    usual = "%Y-%m-%d" if ":" not in ends else "%Y-%m-%d %H:%M:%S" if "-" in ends else "%H:%M:%S"
    notation = checked_pattern(texts.name, column.format) if column.format else DateSpelling(usual)
    values = notation.parse(texts)
    for pattern in ISO_PATTERNS:
        values = values.fill_null(DateSpelling(pattern).parse(texts).cast(pl.Datetime("us")).cast(notation.dtype))
    return values, Spelling(notation, missing)


def _layout(layout: ColumnLayout, values: pl.Series, spelling: Spelling | None, *, typed: bool) -> ColumnLayout:
    """A frame keeps its dtypes, but not a list of categories or labels that its rows may have made."""
    keeps = typed and (spelling is None or layout.dtype.is_text)
    dtype = replace(layout.dtype, categories=[])
    pandas = layout.pandas and (layout.pandas if keeps else replace(layout.pandas, dtype="object", categorical=False))
    if keeps and layout.pandas and layout.pandas.dtype == "object":
        keeps = False
    metadata = layout.metadata and layout.metadata.labelling(())
    dtype = dtype if keeps else Dtype.of(values)
    return ColumnLayout(layout.name, dtype, spelling, pandas=pandas, titles=layout.titles, metadata=metadata)
