"""The systems' names for types, read into one form and written from it."""

import re
from dataclasses import replace

import polars as pl

from tabtwin.constraints.dialects import DIALECTS, SqlDialect
from tabtwin.constraints.tokens import Sql
from tabtwin.notations.dtypes import Dtype
from tabtwin.tables.definitions import Family, SqlType, System

BITS = {"tinyint": 8, "smallint": 16, "year": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64}
FAMILIES: dict[Family, str] = {
    "decimal": "decimal numeric number money hugeint uhugeint",
    "float": "real float double",
    "boolean": "boolean bool",
    "text": "char character varchar nchar nvarchar bpchar text tinytext mediumtext longtext clob citext set",
    "enum": "enum",
    "uuid": "uuid",
    "date": "date",
    "datetime": "datetime timestamp timestamptz timestamp_s timestamp_ms timestamp_ns",
    "time": "time",
    "interval": "interval",
    "json": "json jsonb",
    "binary": "bytea blob tinyblob mediumblob longblob binary varbinary",
}
BY_WORD = {word: family for family, words in FAMILIES.items() for word in words.split()}
MOST_DIGITS = 38
AFFINITIES: dict[Family, str] = {"text": "char|clob|text", "binary": "blob", "float": "real|floa|doub"}


def type_named(native: str, system: System) -> SqlType:
    dialect = DIALECTS[system]
    name = native.lower().strip()
    if item := re.fullmatch(r"(?s)(.+)\[\d*\]", native):
        return SqlType(family="array", native=native, item=type_named(item[1], system))
    word = next(iter(re.findall(r"\w+", name)), "")
    sizes = [int(size) for size in re.findall(r"-?\d+", name.partition("(")[2])]
    family = dialect.own_types.get(word) or BY_WORD.get(word, "other")
    own = SqlType(
        family=family, native=native, unsigned=family != "enum" and name.removesuffix(" zerofill").endswith(" unsigned")
    )
    if not dialect.has_typed_columns and ("int" in name or family in ("other", "enum")):
        affinity: Family = next((one for one, pattern in AFFINITIES.items() if re.search(pattern, name)), "text")
        return replace(own, family="integer" if "int" in name else affinity, unsigned=False)
    if word.removeprefix("u") in BITS:
        bits = BITS[word.removeprefix("u")]
        return replace(own, family="integer", bits=bits, unsigned=own.unsigned or word.startswith("u"))
    if word in ("enum", "set"):
        return replace(own, labels=[token.value for token in Sql.of(native, system) if token.kind == "string"])
    if family == "integer":  # a row of bits
        return replace(own, family="boolean") if sizes == [1] else replace(own, bits=(sizes or [64])[0], unsigned=True)
    if family == "text":
        return replace(own, length=sizes[0] if sizes else 255 if word == "tinytext" else None)
    if family == "decimal":
        sizes = sizes or {"money": [19, 2], "hugeint": [MOST_DIGITS], "uhugeint": [MOST_DIGITS]}.get(word, [])
        return replace(own, precision=sizes[0] if sizes else None, scale=sum(sizes[1:]))
    if family in ("time", "datetime") and ("with time zone" in name or word == "timestamptz"):
        return replace(own, family="other") if family == "time" else replace(own, zoned=True)
    return own


def type_of(dtype: Dtype) -> SqlType:
    """For a column that came from no database."""
    own = dtype.polars
    if dtype.is_integer:
        return SqlType(family="integer", unsigned=own == pl.UInt64)
    if own.is_decimal():
        return SqlType(family="decimal", precision=dtype.precision, scale=dtype.scale)
    if own.is_nested():
        item = dtype.inner.get("item")
        return SqlType(family="array", item=type_of(item)) if item and not item.is_nested else SqlType(family="json")
    families: dict[str, Family] = {"Boolean": "boolean", "Date": "date", "Time": "time", "Binary": "binary"}
    families |= {"Datetime": "datetime", "Duration": "interval"}
    return SqlType(family="float" if own.is_float() else families.get(dtype.name, "text"), zoned=bool(dtype.zone))


def name_in(own: SqlType, dialect: SqlDialect, *, widest_index: int = 0) -> str:
    """The nearest type that holds every value. `widest_index` counts the columns that it is indexed with."""
    names = dialect.type_names
    if own.family == "integer":
        bits = own.bits + own.unsigned
        sized = "smallint" if bits <= 16 else "integer" if bits <= 32 else "bigint"
        return dialect.unsigned_64 if bits > 64 else names.get("integer", sized)
    if own.family == "decimal" and own.precision and 0 <= own.scale <= own.precision:
        if own.precision <= dialect.exact_digits:
            return f"NUMERIC({own.precision},{own.scale})"
        return names["text"] if own.scale or own.precision > 18 else f"NUMERIC({own.precision},0)"
    if own.family == "datetime" and own.zoned and dialect.zoned_datetime:
        return dialect.zoned_datetime
    if own.family in ("json", "array") and dialect.rounds_json and own.precision:
        return names["text"]
    if own.family == "array":
        is_rounded = own.item and own.item.family == "decimal" and own.precision and not own.item.precision
        is_plain = dialect.has_arrays and own.item and own.item.family not in ("json", "binary") and not is_rounded
        return f"{name_in(own.item, dialect)}[]" if own.item and is_plain else names["json"]
    if own.family == "enum" and own.labels and dialect.has_inline_enums:
        return f"ENUM({', '.join(map(dialect.literal, own.labels))})"
    if own.length and own.length <= dialect.longest_varchar:
        return f"VARCHAR({own.length})"
    if (
        dialect.longest_indexed
        and widest_index
        and names.get(own.family, names["text"]) in (names["text"], names["binary"])
    ):
        return f"{'varbinary' if own.family == 'binary' else 'varchar'}({dialect.longest_indexed // widest_index})"
    return names.get(own.family, names["text"])
