"""The systems' names for types, read into one form and written from it."""

import re
from dataclasses import replace

import polars as pl

from tabtwin.tables.constraints.definitions import Family, SqlType, System
from tabtwin.tables.dtypes import Dtype

BITS = {"tinyint": 8, "smallint": 16, "year": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64}
FAMILIES: dict[Family, str] = {
    "decimal": "decimal numeric number money hugeint uhugeint",
    "float": "real float double",
    "boolean": "boolean bool",
    "text": "char character varchar nchar nvarchar bpchar text tinytext mediumtext longtext clob citext name set",
    "enum": "enum",
    "uuid": "uuid",
    "date": "date",
    "datetime": "datetime timestamp timestamptz timestamp_s timestamp_ms timestamp_ns",
    "time": "time",
    "interval": "interval",
    "json": "json jsonb struct map",
    "binary": "bytea blob tinyblob mediumblob longblob binary varbinary",
}
BY_WORD = {word: family for family, words in FAMILIES.items() for word in words.split()}
MOST_DIGITS = 38
WRITTEN: dict[Family, tuple[str, str, str, str]] = {  # in SQLite, PostgreSQL, MySQL and DuckDB
    "float": ("REAL", "double precision", "double", "DOUBLE"),
    "decimal": ("NUMERIC", "numeric", "decimal(65,30)", "DOUBLE"),
    "boolean": ("BOOLEAN", "boolean", "boolean", "BOOLEAN"),
    "text": ("TEXT", "text", "longtext", "VARCHAR"),
    "uuid": ("TEXT", "uuid", "char(36)", "UUID"),
    "date": ("DATE", "date", "date", "DATE"),
    "datetime": ("DATETIME", "timestamp", "datetime(6)", "TIMESTAMP"),
    "time": ("TIME", "time", "time(6)", "TIME"),
    "interval": ("REAL", "interval", "double", "INTERVAL"),
    "json": ("JSON", "jsonb", "json", "JSON"),
    "array": ("JSON", "jsonb", "json", "JSON"),
    "binary": ("BLOB", "bytea", "longblob", "BLOB"),
}
SYSTEMS = ("sqlite", "postgres", "mysql", "duckdb")
LONGEST_VARCHAR = 1_000  # MySQL limits the declared size of a whole row
INDEXED_LENGTH = 190


def type_named(native: str, system: System) -> SqlType:
    name = native.lower().strip()
    if item := re.fullmatch(r"(?s)(.+)\[\d*\]", native):
        return SqlType(family="array", native=native, item=type_named(item[1], system))
    word = next(iter(re.findall(r"\w+", name)), "")
    sizes = [int(size) for size in re.findall(r"-?\d+", name.partition("(")[2])]
    family = BY_WORD.get(word, "other")
    own = SqlType(family=family, native=native, unsigned="unsigned" in name)
    if system == "sqlite" and ("int" in name or family == "other"):
        return replace(own, family="integer" if "int" in name else "text", unsigned=False)
    if word.removeprefix("u") in BITS:
        bits = BITS[word.removeprefix("u")]
        return replace(own, family="integer", bits=bits, unsigned=own.unsigned or word.startswith("u"))
    if word in ("enum", "set"):
        labels = [label.replace("''", "'") for label in re.findall(r"'((?:[^']|'')*)'", native)]
        return replace(own, labels=[label.replace("\\\\", "\\") if system == "mysql" else label for label in labels])
    if family == "text":
        return replace(own, length=sizes[0] if sizes else 255 if word == "tinytext" else None)
    if family == "decimal":
        sizes = sizes or {"money": [19, 2], "hugeint": [MOST_DIGITS], "uhugeint": [MOST_DIGITS]}.get(word, [])
        return replace(own, precision=sizes[0] if sizes else None, scale=sum(sizes[1:]))
    if family in ("time", "datetime") and ("with time zone" in name or word == "timestamptz"):
        return replace(own, family="other") if family == "time" else replace(own, zoned=True)
    if system == "mysql" and word == "bit":
        return replace(own, family="boolean") if sizes == [1] else replace(own, family="integer", unsigned=True)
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


def name_in(own: SqlType, system: System, *, indexed: bool = False) -> str:
    """The nearest type of another system. An enum is text here."""
    is_strict = system in ("postgres", "duckdb")
    if own.family == "integer":
        if own.unsigned and own.bits == 64 and system != "sqlite":
            return {"postgres": "numeric(20,0)", "mysql": "bigint unsigned", "duckdb": "UBIGINT"}[system]
        bits = own.bits + own.unsigned
        return "INTEGER" if system == "sqlite" else "smallint" if bits <= 16 else "integer" if bits <= 32 else "bigint"
    if own.family == "decimal" and own.precision and 0 <= own.scale <= own.precision <= MOST_DIGITS:
        # SQLite would keep 15 digits of a number.
        return (
            "TEXT"
            if system == "sqlite" and own.precision > 15 and own.scale
            else f"NUMERIC({own.precision},{own.scale})"
        )
    if own.family == "datetime" and own.zoned and is_strict:
        return "timestamptz"
    if own.family == "array" and is_strict and own.item and own.item.family not in ("json", "binary"):
        return f"{name_in(own.item, system)}[]"
    if own.length and (own.length <= LONGEST_VARCHAR or system != "mysql"):
        return f"VARCHAR({own.length})"
    if system == "mysql" and indexed and own.family in ("text", "enum", "other", "binary"):
        return f"{'varbinary' if own.family == 'binary' else 'varchar'}({INDEXED_LENGTH})"
    return WRITTEN.get(own.family, WRITTEN["text"])[SYSTEMS.index(system)]
