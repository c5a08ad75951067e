"""A connection to a SQLite file."""

import functools
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from tabtwin.files import check_readable, drafted
from tabtwin.tables.constraints.definitions import ColumnDefinition, SqlType, TableDefinition
from tabtwin.tables.databases.cells import as_iso
from tabtwin.tables.databases.connection import HASH_RANGE, LOCK_SECONDS, Catalog, FileConnection, Load, cursor_batches
from tabtwin.tables.databases.creating import create_indexes, create_table, key_clauses, link_clause
from tabtwin.tables.databases.sqlite.catalog import read_catalog

EXACT_INTEGERS = 2**53
DTYPES = {int: pl.Int64, float: pl.Float64, str: pl.String, bytes: pl.Binary}


class Sqlite(FileConnection):
    system = "sqlite"
    errors = (sqlite3.Error,)

    def open(self) -> None:
        if not self.writing:
            check_readable(self._path)
        if self.writing and not self._path.exists():
            self._connect(":memory:")  # the file appears only once it is complete
        else:
            self._connect(f"{self._path.resolve().as_uri()}?mode={'rw' if self.writing else 'ro'}")

    def _connect(self, uri: str) -> None:
        self._driver = sqlite3.connect(uri, LOCK_SECONDS, isolation_level=None, uri=True)
        self.cleanup.callback(self._driver.close)
        self._driver.create_function("tabtwin_hash", -1, _hash, deterministic=True)
        self.rows(f"PRAGMA query_only = {not self.writing}")
        self.rows("PRAGMA secure_delete = ON")  # replaced rows may be real ones
        self.rows("BEGIN IMMEDIATE" if self.writing else "BEGIN")
        self.rows("SELECT count(*) FROM sqlite_master")  # the snapshot starts with the first read

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self._driver.execute(sql, values).fetchall()

    def replace_bad_text(self) -> None:
        self._driver.text_factory = functools.partial(str, encoding="utf-8", errors="replace")

    def catalog(self) -> Catalog:
        return read_catalog(self)

    def described(self, query: str) -> list[ColumnDefinition]:
        cursor = self._driver.execute(f"SELECT * FROM {query} LIMIT 0")
        return [ColumnDefinition(name=name, type=SqlType(family="text")) for name, *_ in cursor.description]

    def selected(self, column: ColumnDefinition) -> str:
        return self.name(column.name)

    def hashed(self, names: Sequence[str]) -> str:
        return f"tabtwin_hash({self.names(names[:100])})"

    def batches(self, query: str, columns: Sequence[ColumnDefinition], size: int) -> Iterator[list[pl.Series]]:
        yield from cursor_batches(self._driver.execute(query), len(columns), size, _series)

    def load(self, groups: list[list[Load]], emptied: list[TableDefinition]) -> None:
        loads = [load for group in groups for load in group]
        if self._path.exists():
            self._fill(loads, emptied)
            return
        with drafted(self._path) as draft:
            try:
                self._connect(draft.resolve().as_uri())
                self._fill(loads, emptied)
            finally:
                self._driver.close()

    def _fill(self, loads: list[Load], emptied: list[TableDefinition]) -> None:
        """Links are checked once, at the end, so neither a cycle nor a cascade gets in the way."""
        tables = self.catalog().tables | {load.definition.name: load.definition for load in loads}
        taken = {name.lower() for (name,) in self.rows("SELECT name FROM sqlite_master")} | set(map(str.lower, tables))
        for definition in emptied:
            self.rows(f"DELETE FROM {self.table(definition)}")
        for load in loads:
            if load.is_new:
                self._create(load.definition, tables)
            names = self.names(column.name for column in load.columns)
            marks = ", ".join("?" * len(load.columns))
            insert = f"INSERT OR ABORT INTO {self.table(load.definition)} ({names}) VALUES ({marks})"
            for frame in load.frames():
                self._driver.executemany(insert, pl.DataFrame(map(as_iso, frame)).iter_rows())
            for statement in create_indexes(self, load.definition, taken) if load.is_new else ():
                self.rows(statement)
        for load in loads:
            self.check_links(load.definition, tables)
        self.rows("COMMIT")

    def _create(self, definition: TableDefinition, tables: dict[str, TableDefinition]) -> None:
        def numbering(column: ColumnDefinition) -> str:
            is_rowid = definition.key == [column.name] and column.type.native.upper() == "INTEGER"
            return "PRIMARY KEY AUTOINCREMENT" if is_rowid and column.numbering == "by default" else ""

        has_key = any(map(numbering, definition.columns))
        links = [link_clause(self, link, tables[link.to]) for link in definition.links]
        self.rows(create_table(self, definition, numbering, *key_clauses(self, definition)[has_key:], *links))


def _hash(*values: object) -> int:
    return zlib.crc32(repr(values).encode()) * 2_654_435_761 % (2 * HASH_RANGE) // 2


def _series(cells: Sequence[Any]) -> pl.Series:
    """A column may hold several types. Numbers of both kinds are floats if those hold them. Any other mix is text."""
    types = set(map(type, cells)) - {type(None)}
    if len(types) < 2:
        return pl.Series(cells, dtype=DTYPES[types.pop()] if types else pl.Null)
    if types == {int, float} and all(abs(cell) <= EXACT_INTEGERS for cell in cells if isinstance(cell, int)):
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    floats = pl.Series([cell if isinstance(cell, float) else None for cell in cells], dtype=pl.Float64)
    others = [None if cell is None or isinstance(cell, float) else cell for cell in cells]
    texts = [cell.hex() if isinstance(cell, bytes) else cell if cell is None else str(cell) for cell in others]
    return pl.Series(texts, dtype=pl.String).fill_null(floats.cast(pl.String))


CONNECTION = Sqlite
