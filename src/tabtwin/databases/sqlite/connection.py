"""A connection to a SQLite file."""

import functools
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tabtwin.constraints.dialects import SQLITE
from tabtwin.databases.connection import HASH_RANGE, LOCK_SECONDS, Catalog, FileConnection, cursor_batches
from tabtwin.databases.loading import Plan
from tabtwin.databases.sqlite.catalog import read_catalog
from tabtwin.databases.sqlite.loading import SqliteLoader
from tabtwin.paths import check_readable
from tabtwin.tables.definitions import NUMBERS, ColumnDefinition, SqlType

OLDEST = (3, 37)  # that lists its tables by kind
EXACT_INTEGERS = 2**53
DTYPES = {int: pl.Int64, float: pl.Float64, str: pl.String, bytes: pl.Binary}


class Sqlite(FileConnection):
    dialect = SQLITE
    errors = (sqlite3.Error,)

    def open(self) -> None:
        if sqlite3.sqlite_version_info < OLDEST:
            raise sqlite3.NotSupportedError(
                f"it takes SQLite 3.37 or later, and this Python has {sqlite3.sqlite_version}"
            )
        self._as_series = _series
        if not self.writing:
            check_readable(self.path)
        self.connect(self.path if self.path.exists() else None)  # a new file appears only once it is complete

    def connect(self, path: Path | None) -> None:
        uri = f"{path.resolve().as_uri()}?mode={'rwc' if self.writing else 'ro'}" if path else ":memory:"
        self.driver = sqlite3.connect(uri, LOCK_SECONDS, isolation_level=None, uri=True)
        self.cleanup.callback(self.driver.close)
        self.driver.create_function("tabtwin_hash", -1, _hash, deterministic=True)
        self.rows(f"PRAGMA query_only = {not self.writing}")
        self.rows("PRAGMA secure_delete = ON")  # replaced rows may be real ones
        self.rows("PRAGMA foreign_keys = OFF")  # or a cascade would reach other tables
        self.rows("BEGIN IMMEDIATE" if self.writing else "BEGIN")
        self.rows("SELECT count(*) FROM sqlite_master")  # the snapshot starts with the first read

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.driver.execute(sql, values).fetchall()

    def catalog(self) -> Catalog:
        return read_catalog(self)

    def explanation(self, error: Exception) -> str:
        return str(error).partition(" with text ")[0]  # what follows is a real cell

    def described(self, query: str) -> list[ColumnDefinition]:
        cursor = self.driver.execute(f"SELECT * FROM {query} LIMIT 0")
        return [ColumnDefinition(name=name, type=SqlType(family="text")) for name, *_ in cursor.description]

    def selected(self, column: ColumnDefinition, cell: str) -> str:
        if not column.storage_classes:
            return cell
        text = f"CASE typeof({cell}) WHEN 'blob' THEN lower(hex({cell})) WHEN 'real' THEN quote({cell}) ELSE {cell} END"
        return f"substr(typeof({cell}), 1, 1) || {text}"

    def hashed(self, names: Sequence[str]) -> str:
        return f"tabtwin_hash({self.dialect.names(names[:100])})"

    def batches(self, query: str, columns: Sequence[ColumnDefinition], size: int) -> Iterator[list[pl.Series]]:
        yield from cursor_batches(self.driver.execute(query), len(columns), size, self._as_series)

    def for_copying(self, column: ColumnDefinition, rows: str) -> ColumnDefinition:
        cell = self.dialect.name(column.name)
        is_float = f"typeof({cell}) = 'integer' AND {cell} BETWEEN -{EXACT_INTEGERS} AND {EXACT_INTEGERS}"
        kinds = f"count(DISTINCT typeof({cell})), count(DISTINCT iif({is_float}, 'real', typeof({cell})))"
        is_infinite = f"max(typeof({cell}) = 'real' AND {cell} IN (9e999, -9e999))"
        [(*counts, has_infinity)] = self.rows(f"SELECT {kinds}, {is_infinite} FROM {rows} WHERE {cell} NOT NULL")
        # A column of numbers turns 3.0 into 3 again by itself.
        is_mixed = counts[column.type.family in NUMBERS] > 1 or bool(has_infinity)
        return replace(column, storage_classes="?" * is_mixed)

    def without_bytes(self, cell: str) -> str:
        return f"iif(typeof({cell}) = 'blob', x'00', {cell})"

    def isolate_cells(self) -> None:
        self.driver.text_factory = functools.partial(str, encoding="utf-8", errors="replace")
        self._as_series = _texts

    def is_refusal(self, error: Exception) -> bool:
        return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_ERROR

    def has_name(self, schema: str, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", name))

    def loader(self, plan: Plan) -> SqliteLoader:
        return SqliteLoader(self, plan)


def _hash(*values: object) -> int:
    return zlib.crc32(repr(values).encode()) * 2_654_435_761 % (2 * HASH_RANGE) // 2


def _series(cells: Sequence[Any]) -> pl.Series:
    """A column may hold several types. Numbers of both kinds are floats if those hold them. Any other mix is text."""
    types = set(map(type, cells)) - {type(None)}
    if len(types) < 2:
        return pl.Series(cells, dtype=DTYPES[types.pop()] if types else pl.Null)
    if types == {int, float} and all(abs(cell) <= EXACT_INTEGERS for cell in cells if isinstance(cell, int)):
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    return _texts(cells)


def _texts(cells: Sequence[Any]) -> pl.Series:
    """Each by itself, whatever the others are."""
    return pl.Series([cell if cell is None or type(cell) is str else _text(cell) for cell in cells], dtype=pl.String)


def _text(cell: bytes | float) -> str:
    return cell.hex() if isinstance(cell, bytes) else repr(cell).removesuffix(".0")


CONNECTION = Sqlite
