"""A connection to a DuckDB file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow  # noqa: F401 (so that its lack gives the message about the extra)

from tabtwin.constraints.dialects import DUCKDB
from tabtwin.databases.connection import HASH_RANGE, Catalog, FileConnection
from tabtwin.databases.duckdb.catalog import read_catalog
from tabtwin.databases.duckdb.loading import OLD, DuckdbLoader
from tabtwin.databases.loading import Plan
from tabtwin.databases.type_names import type_named
from tabtwin.losses import lose
from tabtwin.paths import check_readable
from tabtwin.tables.definitions import ColumnDefinition

SELECTED = {"array": "to_json({})::VARCHAR", "json": "to_json({})::VARCHAR", "interval": "epoch({})"}
AS_THEY_ARE = ("integer", "float", "boolean", "binary")
REFUSALS = (duckdb.ProgrammingError, duckdb.NotSupportedError, duckdb.DataError, duckdb.DependencyException)


class Duckdb(FileConnection):
    dialect = DUCKDB
    errors = (duckdb.Error,)

    def open(self) -> None:
        # A view or a query must not reach another file or the network. A writer runs none before it has its draft.
        settings: dict[str, Any] = {"enable_external_access": self.writing, "autoinstall_known_extensions": False}
        if not self.writing:
            check_readable(self.path)
        location = ":memory:" if self.writing else str(self.path.resolve())
        self.driver = duckdb.connect(location, read_only=not self.writing, config=settings)
        self.cleanup.callback(self.driver.close)
        self.rows("SET TimeZone = 'UTC'")
        self.rows("SET enable_progress_bar = false")
        if not self.writing:
            self.rows("BEGIN")
        elif self.path.exists():
            self.attach(self.path, OLD)

    def attach(self, path: Path, alias: str, options: str = "") -> None:
        """Under an alias, since a schema may have the file's own name."""
        self.rows(f"ATTACH {self.dialect.literal(str(path.resolve()))} AS {alias} (TYPE duckdb{options})")
        self.rows(f"USE {alias}")

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.driver.execute(_one(sql), values).fetchall()

    def catalog(self) -> Catalog:
        return read_catalog(self)

    def explanation(self, error: Exception) -> str:
        return str(error).partition("\n")[0]

    def qualified(self, schema: str, name: str) -> str:
        if self.writing or not schema:
            return super().qualified(schema, name)
        [(database,)] = self.rows("SELECT current_database()")
        return f"{self.dialect.name(database)}.{super().qualified(schema, name)}"

    def described(self, query: str) -> list[ColumnDefinition]:
        rows = self.rows(f"DESCRIBE SELECT * FROM {query}")
        return [ColumnDefinition(name=name, type=type_named(native, "duckdb")) for name, native, *_ in rows]

    def selected(self, column: ColumnDefinition, cell: str) -> str:
        family = "text" if column.type.native == "JSON" else column.type.family
        return SELECTED.get(family, "{}" if family in AS_THEY_ARE else "{}::VARCHAR").format(cell)

    def hashed(self, names: Sequence[str]) -> str:
        return f"(hash({self.dialect.names(names)}) % {HASH_RANGE})"

    def batches(self, query: str, columns: Sequence[ColumnDefinition], size: int) -> Iterator[list[pl.Series]]:
        reader = self.driver.sql(_one(query)).to_arrow_reader(size)
        for batch in reader:
            yield [pl.Series(array) for array in batch.columns]
        yield [pl.Series(array) for array in reader.schema.empty_table().columns]

    def for_copying(self, column: ColumnDefinition, rows: str) -> ColumnDefinition:
        """A nested value is read as JSON, unless that would change it."""
        own = column.type
        if "VARIANT" in own.native:
            lose("values", f"The variants of column {column.name!r} are copied as their texts.", columns=[column.name])
        if own.family not in ("array", "json") or own.native == "JSON":
            return column
        cell = self.dialect.name(column.name)
        text = self.selected(column, cell)
        differs = f"TRY_CAST({text}::JSON AS {own.native}) IS DISTINCT FROM {cell}"
        is_no_json = rf"regexp_matches({text}, '[\[:,]-?(NaN|Infinity)[],}}]')"
        is_changed = self.rows(f"SELECT 1 FROM {rows} WHERE {differs} OR {is_no_json} LIMIT 1")
        return replace(column, type=replace(own, family="other")) if is_changed else column

    def is_refusal(self, error: Exception) -> bool:
        return isinstance(error, REFUSALS)

    def has_object(self, schema: str, name: str) -> bool:
        return self._has("SELECT database_name, schema_name, sequence_name FROM duckdb_sequences()", schema, name)

    def has_name(self, schema: str, name: str) -> bool:
        return self._has("SELECT database_name, schema_name, index_name FROM duckdb_indexes()", schema, name)

    def _has(self, listed: str, schema: str, name: str) -> bool:
        is_own = "d = current_database() AND s = ? AND lower(n) = lower(?)"
        return bool(self.rows(f"FROM ({listed}) AS t(d, s, n) WHERE {is_own}", schema or "main", name))

    def loader(self, plan: Plan) -> DuckdbLoader:
        return DuckdbLoader(self, plan)


def _one(sql: str) -> str:
    if len(duckdb.extract_statements(sql)) != 1:
        raise duckdb.InvalidInputException("a query is one statement")
    return sql


CONNECTION = Duckdb
