"""Filling a SQLite file: a new one as a draft beside it, and one that exists in one transaction."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from tabtwin.constraints.tokens import Sql
from tabtwin.databases.cells import as_iso
from tabtwin.databases.connection import RefusedError
from tabtwin.databases.loading import Load, Loader
from tabtwin.databases.sqlite.catalog import content_of
from tabtwin.drafts import FileDraft, drafted_file
from tabtwin.errors import listing
from tabtwin.tables.definitions import ColumnDefinition, TableDefinition

if TYPE_CHECKING:
    from tabtwin.databases.sqlite.connection import Sqlite  # noqa: F401

JOURNALS = ("-wal", "-shm", "-journal")
BY_CLASS: dict[str, Callable[[str], object]] = {"i": int, "r": float, "b": bytes.fromhex}
WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
LARGEST_INTEGER = 2**63 - 1


class SqliteLoader(Loader["Sqlite"]):
    _file: FileDraft | None = None

    def draft(self) -> None:
        """Foreign keys are checked once, at the end, so neither a cycle nor a cascade gets in the way."""
        target = self.target
        if not target.path.exists():
            self._file = self.discard.enter_context(drafted_file(target.path))
            target.connect(self._file.path)
            self.discard.callback(target.driver.close)
        for definition in self.plan.replaced:
            self._empty(definition)
        new = [load for load in self.plan.loads if load.is_new]
        for load in new:
            load.definition = self.creator.create(load.definition)
        for load in self.plan.loads:
            self._insert(load)
        for load in new:
            self.creator.run(load.definition, "filled")
        for load in self.plan.loads:
            target.check_links(load.definition, self.plan.tables)
        if self.plan.cleared:
            self._forget()

    def commit(self) -> None:
        self.target.rows("COMMIT")
        if self._file:
            self.target.driver.close()
            # SQLite would take what a deleted database of this name left for the new one's own changes.
            for suffix in () if self._file.target.exists() else JOURNALS:
                Path(f"{self._file.target}{suffix}").unlink(missing_ok=True)
            self._file.publish()

    def tidy(self) -> list[str]:
        target = self.target
        # Earlier changes left copies in free pages and in the gaps of used ones. But VACUUM closes gaps in rowids.
        numbered = [one for one in self.plan.catalog.tables.values() if not (one.primary_key or one.indexes)]
        gapped = [
            one.name
            for one in numbered
            if target.rows(f"SELECT max(_rowid_) <> count(*) FROM {target.table(one)}")[0][0]
        ]
        if not gapped:
            target.rows("VACUUM")
        [(is_busy, *_)] = target.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        places = [f"its free space, since VACUUM would renumber the rows of {listing(gapped, 4)}"] * bool(gapped)
        return places + ["its write-ahead log and its file, until other programs close it"] * bool(is_busy)

    def _empty(self, definition: TableDefinition) -> None:
        """A trigger may keep up a search index that the table's inserts fill. No other fires."""
        target = self.target
        delete = f"DELETE FROM {target.table(definition)}"
        written = self._written_by_triggers(delete)
        filled = self._written_by_triggers(f"INSERT INTO {target.table(definition)} DEFAULT VALUES").values()
        indexes = set[str]().union(*filled) - self.plan.catalog.tables.keys()
        listed = target.rows("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' ORDER BY rowid")
        triggers = {name: sql for name, sql in listed if name in written and not set() < written[name] <= indexes}
        for name in triggers:
            target.rows(f"DROP TRIGGER {target.dialect.name(name)}")
        target.rows(delete)
        if target.has_rows(definition):
            raise RefusedError(f"a trigger keeps rows of {definition.name!r} from being deleted")
        for sql in triggers.values():
            target.rows(sql)

    def _written_by_triggers(self, statement: str) -> dict[str, set[str]]:
        """The tables that each trigger of a statement would change."""
        written: dict[str, set[str]] = {}

        def note(action: int, table: str | None, column: object, database: object, trigger: str | None) -> int:
            if trigger:
                written.setdefault(trigger, set()).update([table] if table and action in WRITES else [])
            return sqlite3.SQLITE_OK

        self.target.driver.set_authorizer(note)
        self.target.rows(f"EXPLAIN {statement}")
        self.target.driver.set_authorizer(None)
        return written

    def _insert(self, load: Load) -> None:
        target = self.target
        columns = load.columns
        names = target.dialect.names(column.name for column in columns)
        marks = ", ".join("?" * len(columns))
        insert = f"INSERT OR ABORT INTO {target.table(load.definition)} ({names}) VALUES ({marks})"
        classes = [iter(column.storage_classes) for column in columns]
        for frame in load.frames():
            for part in frame.iter_slices():
                target.driver.executemany(insert, zip(*map(_cells, part, columns, classes), strict=True))

    def _forget(self) -> None:
        """Remove the replaced values from search indexes and statistics."""
        target = self.target
        replaced = {one.name.lower() for one in self.plan.cleared}
        for name, sql in target.rows("SELECT name, sql FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%'"):
            if not re.search(r"(?i)\bUSING\W+fts\d", sql):
                continue
            table = target.dialect.name(name)
            # An index keeps the words of deleted rows until it is merged.
            for command in ["rebuild"] * (content_of(Sql.of(sql, "sqlite")) in replaced) + ["optimize"]:
                target.attempt(f"INSERT INTO {table} ({table}) VALUES ('{command}')")
        if target.has_name("", "sqlite_stat4"):
            for definition in self.plan.cleared:
                target.rows("DELETE FROM sqlite_stat4 WHERE tbl = ?", definition.table)


def _cells(values: pl.Series, column: ColumnDefinition, classes: Iterator[str]) -> Iterable[Any]:
    cells = as_iso(values).to_list()
    if column.storage_classes:
        return [
            cell if cell is None else BY_CLASS.get(letter, str)(cell)
            for cell, letter in zip(cells, classes, strict=False)
        ]
    if values.dtype in (pl.UInt64, pl.Int128):
        return [str(cell) if cell and abs(cell) > LARGEST_INTEGER else cell for cell in cells]
    return cells
