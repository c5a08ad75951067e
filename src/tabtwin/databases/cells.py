"""Cells as a driver gives them, in Polars' types; and a frame's cells as a target's column takes them."""

import json
import re

import polars as pl

from tabtwin.constraints.dialects import SqlDialect
from tabtwin.databases.type_names import MOST_DIGITS
from tabtwin.notations.composite.json_text import encoded, loaded
from tabtwin.tables.definitions import NUMBERS, TIMES, ColumnDefinition, SqlType
from tabtwin.tables.table import ColumnLayout

INFINITE = {"infinity": "9999-12-31 00:00:00", "-infinity": "0001-01-01 00:00:00"}
MOMENT = "%Y-%m-%d %H:%M:%S%.f"
DAY = 86_400 * 10**6
# In microseconds, as PostgreSQL and DuckDB count them in an epoch.
UNITS = {"years": DAY * 1461 // 4, "months": 30 * DAY, "days": DAY}
NUMBER = r"-?\d+(\.\d*)?([eE][-+]?\d+)?"
LOST_PARTS = {"date": r"\d[ T][0:.]*[1-9]", "time": r"^\d{4}-"}  # of a moment
SECOND_PLACES = {"timestamp_s": 0, "timestamp_ms": 3, "timestamp_ns": 9}
TRUTHS = {"t": True, "f": False, "true": True, "false": False, "1": True, "0": False}


def dtype_of(own: SqlType) -> pl.DataType:
    """It depends on no row. Arrays and JSON are text."""
    if own.family == "integer":
        bits = next(size for size in (8, 16, 32, 64) if size >= own.bits)
        return pl.UInt64() if own.unsigned and bits == 64 else getattr(pl, f"Int{bits * (1 + own.unsigned)}")()
    if own.family == "decimal" and own.precision and 0 <= own.scale <= own.precision <= MOST_DIGITS:
        return pl.Decimal(own.precision, own.scale)
    dtypes = {"boolean": pl.Boolean(), "date": pl.Date(), "time": pl.Time(), "binary": pl.Binary()}
    dtypes |= {"datetime": pl.Datetime("us", "UTC" if own.zoned else None), "interval": pl.Duration("us")}
    return pl.Float64() if own.family in NUMBERS else dtypes.get(own.family, pl.String())


def typed(values: pl.Series, own: SqlType) -> pl.Series:
    """What does not fit is missing. As text, bytes are hexadecimal, a moment is in UTC and an interval is seconds."""
    dtype = dtype_of(own)
    if values.dtype == dtype:
        return values
    if own.family == "interval":
        return (values.cast(pl.Float64, strict=False) * 1e6).round().cast(pl.Int64, strict=False).cast(dtype)
    if values.dtype != pl.String:
        return values.cast(dtype, strict=False)
    match own.family:
        case "boolean":
            return values.replace_strict(TRUTHS, default=None, return_dtype=dtype)
        case "binary":
            return values.str.decode("hex", strict=False)
        case "time":
            return values.str.to_time("%H:%M:%S%.f", strict=False)
        case "date" | "datetime":
            return _moments(values, dtype)
    return values.cast(dtype, strict=False)


def _moments(texts: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Date:
        moments = texts.str.to_date("%Y-%m-%d", strict=False)
    else:
        # Polars reads a pattern of fixed length several times faster.
        pattern = MOMENT if texts.str.contains(".", literal=True).any() else MOMENT.removesuffix("%.f")
        moments = texts.str.strip_suffix("+00").str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        moments = moments.cast(dtype)
    if moments.null_count() == texts.null_count():
        return moments
    ends = texts.replace_strict(INFINITE, default=None, return_dtype=pl.String)
    return moments.fill_null(ends.str.to_datetime(MOMENT, time_unit="us").cast(dtype))


def with_all_digits(values: pl.Series) -> pl.Series | None:
    """The texts of numbers with no declared scale as decimals, if one scale holds them all."""
    if values.dtype != pl.String:
        return None
    scale = values.str.extract(r"\.(\d*?)0*$").str.len_bytes().fill_null(0).to_numpy().max(initial=0)
    exact = values.cast(pl.Decimal(MOST_DIGITS, min(int(scale), MOST_DIGITS)), strict=False)
    return exact if exact.null_count() == values.null_count() and scale < MOST_DIGITS else None


def exactly(values: pl.Series, own: SqlType) -> pl.Series | None:
    """As `typed`, or None if a value would change."""
    result = with_all_digits(values) if has_no_scale(own) else typed(values, own)
    if result is None or result.null_count() > values.null_count():
        return None
    if own.family in TIMES and values.dtype == pl.String and values.str.contains(r"infinity|\.\d{7}").any():
        return None
    return None if own.family == "float" and not result.is_finite().all() else result


def has_no_scale(own: SqlType) -> bool:
    return own.family == "decimal" and dtype_of(own) == pl.Float64


def as_lists(values: pl.Series, own: SqlType) -> pl.Series:
    """An array's JSON as lists, where they hold it exactly."""
    if own.item is None or own.item.family not in ("text", "enum", "uuid", "integer", "float", "boolean"):
        return values
    if values.str.starts_with("[[").any():
        return values
    try:
        return values.str.json_decode(pl.List(dtype_of(own.item)))
    except pl.exceptions.PolarsError:
        return values


def for_target(values: pl.Series, layout: ColumnLayout, column: ColumnDefinition, dialect: SqlDialect) -> pl.Series:
    """`values` are tabtwin's own. A text column gets them as they were spelled, and any other as what they mean."""
    family = column.type.family
    is_meant = (family in TIMES and values.dtype.is_temporal() and dialect.has_typed_columns) or (
        family in (*NUMBERS, "boolean") and layout.dtype.is_text and values.dtype != pl.String
    )
    if layout.dtype.is_nested:
        return values.cast(pl.String)
    values = layout.without_codes(values) if is_meant else layout.restore(values)
    dtype = values.dtype
    if dtype.is_nested():
        return encoded(values)
    if dtype == pl.Binary and family != "binary" and dialect.has_typed_columns:
        return values.bin.encode("hex")
    if column.type.labels and dtype.is_numeric():  # MySQL takes a number for a label's position
        return values.cast(pl.String)
    if dtype == pl.Boolean and family in NUMBERS:
        return values.cast(pl.Int8)
    if dtype.is_float() and family == "integer" and (values == values.round()).all():
        return values.cast(pl.Int64, strict=False)
    if dtype == pl.Duration:
        micros = values.dt.total_microseconds()
        return _as_interval(micros, column.type) if family == "interval" and dialect.has_typed_columns else micros / 1e6
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        values = values.dt.convert_time_zone("UTC")
        return values if column.type.zoned or not dialect.has_typed_columns else values.dt.replace_time_zone(None)
    return values.cast(pl.String) if isinstance(dtype, pl.Categorical | pl.Enum) or dtype == pl.Null else values


def is_changed_by(own: SqlType, values: pl.Series, dialect: SqlDialect) -> bool:
    """Whether a column of this type would round or cut one of these cells, as databases do with no error."""
    if own.item and own.item.family in NUMBERS:
        own, values = own.item, values.cast(pl.String).str.extract_all(NUMBER).explode(empty_as_null=False)
    native, is_typed = own.native.lower(), dialect.has_typed_columns
    if _is_cut(own, values, is_typed=is_typed):
        return True
    if not (own.family in (*NUMBERS, *TIMES) if is_typed else native and not re.search("char|clob|text|blob", native)):
        return False
    texts = as_iso(values).cast(pl.String) if values.dtype != pl.Binary else pl.Series(dtype=pl.String)
    if own.family == "float" or not is_typed:  # SQLite makes a float of any number that is no integer of 64 bits
        is_whole = texts.cast(pl.Int64, strict=False).is_not_null() & (own.family != "float")
        texts = texts.filter(texts.str.contains(f"^{NUMBER}$") & ~is_whole)
        held = texts.cast(pl.Float32 if is_typed and native.startswith(("real", "float")) else pl.Float64)
        # A float is given by its shortest digits, or by those of a wider one.
        return bool(((_digits(texts) != _digits(held)) & (_digits(texts) != _digits(held.cast(pl.Float64)))).any())
    if own.family in LOST_PARTS and texts.str.contains(LOST_PARTS[own.family]).any():
        return True
    most = own.scale
    if own.family in TIMES:
        most = int(next(iter(re.findall(r"\((\d)\)", native)), SECOND_PLACES.get(native, dialect.second_places)))
    places = texts.str.extract(r"\.(\d*?)0*(\D|$)").str.len_bytes().fill_null(0)
    places -= texts.str.extract(r"\d[eE]([-+]?\d+)").cast(pl.Int64, strict=False).fill_null(0)
    return bool(own.family != "decimal" or own.precision) and bool((places > max(most, 0)).any())


def _is_cut(own: SqlType, texts: pl.Series, *, is_typed: bool) -> bool:
    if own.family == "interval":
        return bool(re.search(r"(?i)(year|month|day|hour|minute|\))$", own.native))  # it has fewer fields than all
    if texts.dtype != pl.String:
        return False
    if own.family in NUMBERS:
        return texts.str.contains(r"^[-+]?0\d").any()
    return is_typed and own.length is not None and (texts.str.len_chars() > own.length).any()  # spaces are cut


def _digits(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.String).str.replace_all(r"[eE].*|\D", "").str.strip_chars("0")


def _as_interval(micros: pl.Series, own: SqlType) -> pl.Series:
    """In the units that the real ones have, since a month or a day is no fixed number of seconds."""
    rest = pl.lit(micros).abs()
    sign = pl.when(pl.lit(micros) < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    parts = []
    for unit in list(UNITS)[{"month": 0, "day": 2, "second": 3}[own.largest_unit] :]:
        parts.append(pl.format(f"{{}}{{}} {unit}", sign, rest // UNITS[unit]))
        rest %= UNITS[unit]
    hour = DAY // 24
    clock = (rest % hour * 1_000).cast(pl.Time).dt.to_string("%M:%S%.f")
    return pl.select(pl.concat_str(*parts, pl.format("{}{}:{}", sign, rest // hour, clock), separator=" ")).to_series()


def as_iso(values: pl.Series) -> pl.Series:
    """For a driver that takes Python's values one by one, and so is faster with text."""
    dtype = values.dtype
    if isinstance(dtype, pl.Datetime):
        return values.dt.to_string(MOMENT + "%:z" * bool(dtype.time_zone))
    if dtype == pl.Time:
        return values.dt.to_string("%H:%M:%S%.f")
    return values.cast(pl.String) if dtype == pl.Date or dtype.is_decimal() else values


def array_literals(values: pl.Series) -> pl.Series:
    """From JSON to PostgreSQL's own spelling. What is no JSON list is left for the server to judge."""
    texts = values.drop_nulls().unique()
    lists = map(_with_digits, texts)
    literals = [_literal(one) if isinstance(one, list) else text for one, text in zip(lists, texts, strict=True)]
    return values.replace(texts, pl.Series(literals, dtype=pl.String))


def _with_digits(text: str) -> object:
    """A number stays text, since a float would cut it."""
    return (
        json.loads(text, parse_float=str) if text.startswith("[") and "{" not in text and loaded(text) else loaded(text)
    )


def _literal(value: object) -> str:
    if isinstance(value, list):
        return "{" + ",".join(map(_literal, value)) + "}"
    if value is None:
        return "NULL"
    text = value if isinstance(value, str) else json.dumps(value)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
