"""A connection to a DuckDB file.

DuckDB cannot delete parents and their children in one transaction. So a copy of the file is filled, and renamed.
"""

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow  # noqa: F401 (so that its lack gives the message about the extra)

from tabtwin.errors import listing, warn
from tabtwin.files import check_readable, drafted
from tabtwin.tables.constraints.definitions import ColumnDefinition, TableDefinition
from tabtwin.tables.databases.connection import HASH_RANGE, Catalog, FileConnection, Load
from tabtwin.tables.databases.creating import create_indexes, create_table, key_clauses, link_clause
from tabtwin.tables.databases.duckdb.catalog import read_catalog
from tabtwin.tables.databases.type_names import type_named

# A view or a query must not reach another file or the network.
SETTINGS: dict[str, Any] = dict.fromkeys(("enable_external_access", "autoinstall_known_extensions"), False)
SELECTED = {"array": "to_json({})::VARCHAR", "json": "to_json({})::VARCHAR", "interval": "epoch({})"}
AS_THEY_ARE = ("integer", "float", "boolean", "binary")
MOST_SKIPPED = 10**9  # numbers of a sequence, which can only be drawn one by one


class Duckdb(FileConnection):
    system = "duckdb"
    errors = (duckdb.Error,)

    def open(self) -> None:
        if not self.writing:
            check_readable(self._path)
        self._connect(str(self._path.resolve()) if self._path.exists() else ":memory:")
        if not self.writing:
            self.rows("BEGIN")

    def _connect(self, location: str) -> None:
        self._driver = duckdb.connect(location, read_only=not self.writing, config=SETTINGS)
        self.cleanup.callback(self._driver.close)
        self.rows("SET TimeZone = 'UTC'")
        self.rows("SET enable_progress_bar = false")

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self._driver.execute(_one(sql), values).fetchall()

    def catalog(self) -> Catalog:
        return read_catalog(self)

    def described(self, query: str) -> list[ColumnDefinition]:
        rows = self.rows(f"DESCRIBE SELECT * FROM {query}")
        return [ColumnDefinition(name=name, type=type_named(native, "duckdb")) for name, native, *_ in rows]

    def explanation(self, error: Exception) -> str:
        return str(error).partition("\n")[0]

    def selected(self, column: ColumnDefinition) -> str:
        family = column.type.family
        return SELECTED.get(family, "{}" if family in AS_THEY_ARE else "{}::VARCHAR").format(self.name(column.name))

    def hashed(self, names: Sequence[str]) -> str:
        return f"(hash({self.names(names)}) % {HASH_RANGE})"

    def batches(self, query: str, columns: Sequence[ColumnDefinition], size: int) -> Iterator[list[pl.Series]]:
        reader = self._driver.sql(_one(query)).to_arrow_reader(size)
        for batch in reader:
            yield [pl.Series(array) for array in batch.columns]
        yield [pl.Series(array) for array in reader.schema.empty_table().columns]

    def load(self, groups: list[list[Load]], emptied: list[TableDefinition]) -> None:
        loads = [load for group in groups for load in group]
        with drafted(self._path) as draft:
            if self._path.exists():  # it stays open, and so locked
                self.rows("CHECKPOINT")
                shutil.copy(self._path, draft)
            try:
                self._connect(str(draft.resolve()))
                self._fill(loads, emptied)
                self.rows("CHECKPOINT")
            finally:
                self._driver.close()
                Path(f"{draft}.wal").unlink(missing_ok=True)

    def _fill(self, loads: list[Load], emptied: list[TableDefinition]) -> None:
        tables = self.catalog().tables
        taken = {name.lower() for (name,) in self.rows("SELECT index_name FROM duckdb_indexes()")}
        for definition in reversed(emptied):
            self._empty(definition)
        for load in loads:
            definition = load.definition
            if load.is_new:
                definition = self._possible(definition, tables)
                tables[definition.name] = definition
                self._create(definition, tables, taken)
            self._insert(definition, load)
            self._advance_sequences(definition, load)

    def _possible(self, definition: TableDefinition, tables: dict[str, TableDefinition]) -> TableDefinition:
        """DuckDB cannot add a link later, and so has no cycle. Nor has it links across schemas."""
        known = tables | {definition.name: definition}
        links = [link for link in definition.links if link.to in known and known[link.to].schema == definition.schema]
        if lost := [link.to for link in definition.links if link not in links]:
            warn(f"DuckDB cannot declare the link from {definition.name!r} to {listing(lost)}. The rows keep it.")
        return replace(definition, links=links)

    def _create(self, definition: TableDefinition, tables: dict[str, TableDefinition], taken: set[str]) -> None:
        def numbering(column: ColumnDefinition) -> str:
            name = re.sub(r"\W", "_", f"{definition.name}_{column.name}_seq").lower()
            self.rows(f"CREATE SEQUENCE IF NOT EXISTS {self.name(name)}")
            return f"DEFAULT nextval({self.literal(name)})"

        if definition.schema:
            self.rows(f"CREATE SCHEMA IF NOT EXISTS {self.name(definition.schema)}")
        links = [link_clause(self, link, tables[link.to]) for link in definition.links]
        self.rows(create_table(self, definition, numbering, *key_clauses(self, definition), *links))
        for statement in create_indexes(self, definition, taken):
            self.rows(statement)

    def _empty(self, definition: TableDefinition) -> None:
        """A tree goes from its leaves up."""
        table = self.table(definition)
        links = [link for link in definition.links if link.to == definition.name]
        leaves = [f"NOT EXISTS (FROM {table} c WHERE {self.matches(link, 'c', 'p')})" for link in links]
        while leaves and self.rows(f"DELETE FROM {table} p WHERE {' AND '.join(leaves)}")[0][0]:
            pass
        self.rows(f"DELETE FROM {table}")

    def _insert(self, definition: TableDefinition, load: Load) -> None:
        """A tree goes in from its roots down."""
        table = self.table(definition)
        names = self.names(column.name for column in load.columns)
        links = [link for link in definition.links if link.to == definition.name]
        cells = ", ".join(
            f"#{place}::JSON" if column.type.family in ("json", "array") else f"#{place}"
            for place, column in enumerate(load.columns, 1)
        )
        if links:
            self.rows(f"CREATE OR REPLACE TEMP TABLE tabtwin_waiting AS SELECT {names} FROM {table} LIMIT 0")
        for frame in load.frames():
            self._driver.register(
                "tabtwin_batch",
                frame.rename(dict(zip(frame.columns, map(str, range(frame.width)), strict=True))).to_arrow(),
            )
            self.rows(
                f"INSERT INTO {'tabtwin_waiting' if links else table} ({names}) SELECT {cells} FROM tabtwin_batch"
            )
        if not links:
            return
        ready = " AND ".join(
            f"({' OR '.join(f'c.{self.name(own)} IS NULL' for own in link.columns)} "
            f"OR EXISTS (FROM {table} p WHERE {self.matches(link, 'c', 'p')}))"
            for link in links
        )
        while True:
            self.rows(
                f"CREATE OR REPLACE TEMP TABLE tabtwin_ready AS SELECT rowid AS r FROM tabtwin_waiting c WHERE {ready}"
            )
            self.rows(f"INSERT INTO {table} ({names}) FROM tabtwin_waiting WHERE rowid IN (FROM tabtwin_ready)")
            if not self.rows("DELETE FROM tabtwin_waiting WHERE rowid IN (FROM tabtwin_ready)")[0][0]:
                break
        self.rows(f"INSERT INTO {table} ({names}) FROM tabtwin_waiting")

    def _advance_sequences(self, definition: TableDefinition, load: Load) -> None:
        defaults = self.rows(
            "SELECT column_name, column_default FROM duckdb_columns() WHERE schema_name = ? AND table_name = ?",
            definition.schema or "main",
            definition.table,
        )
        for name, default in defaults:
            if re.fullmatch(r"nextval\('([^']|'')*'\)", default or "") and name in load.highest:
                [(skipped,)] = self.rows(f"SELECT ? - {default}", load.highest[name])
                if 0 < skipped <= MOST_SKIPPED:
                    self.rows(f"SELECT max({default}) FROM range({skipped})")


def _one(sql: str) -> str:
    if len(duckdb.extract_statements(sql)) != 1:
        raise duckdb.InvalidInputException("a query is one statement")
    return sql


CONNECTION = Duckdb
