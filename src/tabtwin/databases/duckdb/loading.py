"""Filling a DuckDB file, by way of a draft beside it.

A file keeps deleted rows in its free blocks. So where rows are replaced, the draft is a fresh file with all the rest.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tabtwin.constraints.tokens import Sql
from tabtwin.databases.loading import Load, Loader, load_order
from tabtwin.drafts import drafted_file
from tabtwin.paths import database_bytes
from tabtwin.tables.definitions import ForeignKey, TableDefinition

if TYPE_CHECKING:
    from tabtwin.databases.duckdb.connection import Duckdb  # noqa: F401

OLD = "tabtwin_old"
NEW = "tabtwin_new"
COPIED_BYTES = 2**24  # at once
MOST_SKIPPED = 10**9  # numbers of a sequence, which can only be drawn one by one


class DuckdbLoader(Loader["Duckdb"]):
    def draft(self) -> None:
        target = self.target
        options = ""
        if target.path.exists():  # it stays open, and so locked
            target.rows("CHECKPOINT")
            [(version,)] = target.rows(
                "SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = ?", OLD
            )
            options = f", STORAGE_VERSION {target.dialect.literal(re.split('[ +]', version)[0])}"
        self._file = self.discard.enter_context(drafted_file(target.path))
        self.discard.callback(target.driver.close)
        if target.path.exists() and not self.plan.cleared:
            with database_bytes(target.path) as read, self._file.path.open("wb") as copy:
                copy.writelines(read(COPIED_BYTES, at) for at in range(0, target.path.stat().st_size, COPIED_BYTES))
        target.attach(self._file.path, NEW, options * bool(self.plan.cleared))
        target.rows("SET enable_external_access = false")
        if self.plan.cleared:
            self._copy_the_rest()
        for load in self.plan.loads:
            self._fill(load)
            self._advance_sequences(load)
        target.rows("CHECKPOINT")

    def commit(self) -> None:
        self.target.rows("USE memory")
        self.target.rows(f"DETACH {NEW}")
        if not self._file.target.exists():  # DuckDB would replay what a deleted database of this name left
            Path(f"{self._file.target}.wal").unlink(missing_ok=True)
        self.target.driver.close()
        self._file.publish()

    def _copy_the_rest(self) -> None:
        target = self.target
        target.rows(f"COPY FROM DATABASE {OLD} TO {NEW} (SCHEMA)")
        tables = self.plan.catalog.tables
        for definition in (tables[name] for group in load_order(tables) for name in group):
            if definition not in self.plan.replaced:
                names = target.dialect.names(one.name for one in definition.columns if one.generated is None)
                old = target.qualified(definition.schema or "main", definition.table)
                target.rows(f"CREATE OR REPLACE TEMP TABLE tabtwin_waiting AS SELECT {names} FROM {OLD}.{old}")
                self._insert_from_the_roots(definition, names)
                target.rows(f"INSERT INTO {target.table(definition)} ({names}) FROM tabtwin_waiting")
        for (sql,) in target.rows("SELECT sql FROM duckdb_triggers() WHERE database_name = ?", OLD):
            target.rows(Sql.of(sql, "duckdb").mapped(lambda _, token: NEW if token.value == OLD else token.text))

    def _fill(self, load: Load) -> None:
        target = self.target
        planned = load.definition
        if load.is_new:
            load.definition = self.creator.create(planned)
        table = target.table(load.definition)
        columns = load.columns
        names = target.dialect.names(column.name for column in columns)
        cells = ", ".join(
            f"#{place}::JSON" if column.type.family in ("json", "array") else f"#{place}"
            for place, column in enumerate(columns, 1)
        )
        is_tree = bool(_own_links(load.definition))
        target.rows(f"CREATE OR REPLACE TEMP TABLE tabtwin_waiting AS SELECT {names} FROM {table} LIMIT 0")
        for frame in load.frames():
            numbered = frame.rename(dict(zip(frame.columns, map(str, range(frame.width)), strict=True)))
            target.driver.register("tabtwin_batch", numbered.to_arrow())
            target.rows(
                f"INSERT INTO {'tabtwin_waiting' if is_tree else table} ({names}) SELECT {cells} FROM tabtwin_batch"
            )
        if not self._insert_from_the_roots(load.definition, names) and load.is_new:
            self._undeclare_own_links(load, planned, names)
        target.rows(f"INSERT INTO {table} ({names}) FROM tabtwin_waiting")
        if load.is_new:
            self.creator.run(load.definition, "filled")

    def _insert_from_the_roots(self, definition: TableDefinition, names: str) -> bool:
        """Move each waiting row in once its parent is. Returns whether none is left."""
        target = self.target
        table = target.table(definition)
        ready = " AND ".join(
            f"({' OR '.join(f'c.{target.dialect.name(own)} IS NULL' for own in link.columns)} "
            f"OR EXISTS (FROM {table} p WHERE {target.matches(link, 'c', 'p')}))"
            for link in _own_links(definition)
        )
        while ready:
            target.rows(f"CREATE OR REPLACE TEMP TABLE tabtwin_ready AS FROM tabtwin_waiting c WHERE {ready}")
            target.rows(f"DELETE FROM tabtwin_waiting c WHERE {ready}")
            if not target.rows(f"INSERT INTO {table} ({names}) FROM tabtwin_ready")[0][0]:
                break
        return not target.rows("FROM tabtwin_waiting LIMIT 1")

    def _undeclare_own_links(self, load: Load, planned: TableDefinition, names: str) -> None:
        """DuckDB takes no row that points at itself, nor a ring of them."""
        target = self.target
        table = target.table(planned)
        target.rows(f"INSERT INTO tabtwin_waiting SELECT {names} FROM {table}")
        target.rows(f"DROP TABLE {table}")
        own = [clause for clause in planned.clauses if clause.other == planned.name]
        self.creator.lost[planned.name] += [clause.title for clause in own]
        load.definition = self.creator.create(
            replace(planned, clauses=[one for one in planned.clauses if one not in own])
        )

    def _advance_sequences(self, load: Load) -> None:
        target = self.target
        defaults = target.rows(
            "SELECT column_name, column_default FROM duckdb_columns() "
            "WHERE database_name = current_database() AND schema_name = ? AND table_name = ?",
            load.definition.schema or "main",
            load.definition.table,
        )
        for name, default in defaults:
            if re.fullmatch(r"nextval\('([^']|'')*'\)", default or "") and name in load.highest:
                [(skipped,)] = target.rows(f"SELECT ? - {default}", load.highest[name])
                if 0 < skipped <= MOST_SKIPPED:
                    target.rows(f"SELECT max({default}) FROM range({skipped})")


def _own_links(definition: TableDefinition) -> list[ForeignKey]:
    return [link for link in definition.foreign_keys if link.to == definition.name]
