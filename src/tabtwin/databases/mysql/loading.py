"""Filling a MySQL or MariaDB database.

A rollback does not undo CREATE TABLE there, so the publication is one of two steps that are each atomic. If all
tables are new, they are filled under other names and renamed. Otherwise the new ones stand empty until the COMMIT.

A table with no transactions, or with a trigger that could pass deleted rows on, cannot take part. Its rows are tried
out in a copy, and it is truncated and filled from that afterwards.
"""

import contextlib
import itertools
import re
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl
import pymysql

from tabtwin.databases.cells import as_iso
from tabtwin.databases.connection import UNCHANGED, RefusedError
from tabtwin.databases.loading import IN_DOUBT, Load, Loader, load_order
from tabtwin.databases.mysql.catalog import DRAFT_PREFIX, TABLES
from tabtwin.errors import listing
from tabtwin.tables.definitions import ColumnDefinition, TableDefinition

if TYPE_CHECKING:
    from tabtwin.databases.mysql.connection import Mysql  # noqa: F401

HISTOGRAMS = (
    "SELECT column_name FROM information_schema.column_statistics WHERE schema_name = database() AND table_name = %s"
)
WRITES = "SHOW SESSION STATUS WHERE variable_name IN ('Handler_write', 'Handler_update', 'Handler_delete')"
SENT_BYTES = 2**20


class MysqlLoader(Loader["Mysql"]):
    def draft(self) -> None:
        target = self.target
        loads = self.plan.loads
        engines = target.engines()
        triggered = target.triggers("DELETE").keys() & {one.name for one in self.plan.replaced}
        old = list(dict.fromkeys(load.definition.name for load in loads if not load.is_new))
        self._late = [name for name in old if name in triggered or not engines[name][1]]
        self._renamed = [] if len(self._late) < len(old) else [load.definition.name for load in loads if load.is_new]
        self._created: list[str] = []  # under their own names
        self._is_committing = False
        for name in (
            load.definition.name for load in loads if load.is_new and target.has_object("", load.definition.name)
        ):
            raise RefusedError(f"it has a sequence {name!r}, so it cannot take the table. Rename one of them")
        self._unchanged = UNCHANGED
        places = self.creator.places
        names = enumerate([*self._late, *self._renamed])
        drafts = {name: replace(places[name], table=f"{DRAFT_PREFIX}{number}") for number, name in names}
        target.rows("SET foreign_key_checks = 0")  # MySQL defers none, so they are checked once all rows are in
        self._drop([])
        self.discard.callback(self._undo)
        places |= {name: drafts[name] for name in self._renamed}
        self._create(loads)
        places |= drafts  # only now, since a foreign key must not name a copy
        for name in self._late:
            target.rows(f"CREATE TABLE {target.table(places[name])} LIKE {target.dialect.name(name)}")
            target.rows(f"TRUNCATE TABLE {target.table(places[name])}")  # that right is needed later
        logs = [name for name, (_, has) in engines.items() if not has and name in self.plan.catalog.tables]
        if logs and any(clause.kind == "uncarried" for name in old for clause in self.plan.tables[name].clauses):
            self._unchanged += f", but for what its triggers may have written to {listing(logs, 4)}"
            target.state = f"{target.state}{self._unchanged.removeprefix(UNCHANGED)}"
        target.rows("START TRANSACTION")
        self._empty()
        for load in loads:
            self._insert(places[load.definition.name], load)
        for load in loads:
            name = load.definition.name
            target.check_links(replace(load.definition, table=places[name].table), places, name)

    def _create(self, loads: list[Load]) -> None:
        for load in (load for load in loads if load.is_new):
            if load.definition.name not in self._renamed:
                self._created.append(load.definition.name)
                self.target.state = f"keeps its rows, but may have the new, empty tables {listing(self._created)}"
            load.definition = self.creator.create(load.definition)
            if self.creator.made and not self._created:
                self.target.state = f"keeps its rows, but may have the new sequences {listing(self.creator.made)}"

    def _undo(self) -> None:
        target = self.target
        with contextlib.suppress(pymysql.MySQLError):
            target.rows("ROLLBACK")
            self._drop([] if self._is_committing else [*self._created, *self.creator.made])
            target.state = target.state if self._is_committing else self._unchanged

    def _drop(self, names: list[str]) -> None:
        """These tables and all drafts, also those of a run that was killed."""
        for name, _ in self.target.rows(TABLES):
            if name.startswith(DRAFT_PREFIX) or name in names:
                self.target.rows(f"DROP TABLE {self.target.dialect.name(name)}")

    def _empty(self) -> None:
        target = self.target
        engines = target.engines()
        replaced = {one.name: one for one in self.plan.replaced if engines[one.name][1]}
        sees_triggers = not replaced or target.sees_triggers()
        is_in_doubt = bool(replaced) and not target.sees_all_of("_tabtwin_none")
        if is_in_doubt and replaced.keys() & set(self._late) and not all(has for _, has in engines.values()):
            raise RefusedError(
                "a trial would let a delete trigger write past a rollback. Name a user with SELECT on *.*"
            )
        for group in reversed(load_order(replaced)):
            for name in group if is_in_doubt else ():
                self._try_out(replaced[name], [replaced[other] for other in group if other != name])
            for name in (name for name in group if name not in self._late):
                counts = [self._writes(), self._writes()]  # asking may itself count
                target.rows(f"DELETE FROM {target.table(replaced[name])}")
                deleted = int(target.rows("SELECT row_count()")[0][0])
                if not sees_triggers and self._writes() - counts[1] > counts[1] - counts[0] + deleted:
                    raise RefusedError(f"a trigger on {name!r} would change other tables. Grant this user TRIGGER")

    def _writes(self) -> int:
        return sum(int(count) for _, count in self.target.rows(WRITES))

    def _try_out(self, definition: TableDefinition, cycle: list[TableDefinition]) -> None:
        """Let the server say whether rows of a database that this user cannot see point at the table."""
        target = self.target
        table = target.table(definition)
        target.rows("SAVEPOINT trial")
        for other in cycle:
            target.rows(f"DELETE FROM {target.table(other)}")
        target.rows("SET foreign_key_checks = 1")
        while target.rows(f"DELETE IGNORE FROM {table}") or int(target.rows("SELECT row_count()")[0][0]) > 0:
            pass  # a tree goes from its leaves up
        target.rows("SET foreign_key_checks = 0")
        is_held = [
            f"EXISTS (SELECT 1 FROM {target.table(child)} c WHERE {target.matches(link, 'c', 'p')})"
            for child in self.plan.catalog.tables.values()
            for link in child.foreign_keys
            if link.to == definition.name
        ]
        if target.rows(f"SELECT 1 FROM {table} p WHERE NOT ({' OR '.join(is_held) or 'false'}) LIMIT 1"):
            raise RefusedError(f"rows of another database point at {definition.name!r}, which would be replaced")
        target.rows("ROLLBACK TO trial")

    def _insert(self, table: TableDefinition, load: Load) -> None:
        target = self.target
        columns = load.columns
        start = f"INSERT INTO {target.table(table)} ({target.dialect.names(column.name for column in columns)}) VALUES "
        row = "(" + ", ".join("st_geomfromtext(%s, %s)" if _is_shape(one) else "%s" for one in columns) + ")"
        with target.driver.cursor() as cursor:
            for frame in load.frames():
                size = max(int(frame.height * SENT_BYTES // max(frame.estimated_size(), 1)), 1)
                cells = itertools.chain.from_iterable(map(_cells, frame, columns))
                rows = pl.DataFrame({str(place): values for place, values in enumerate(cells)}).iter_rows()
                while some := list(itertools.islice(rows, size)):
                    cursor.execute(start + ", ".join(cursor.mogrify(row, values) for values in some))

    def commit(self) -> None:
        target = self.target
        places = self.creator.places
        loads = {load.definition.name: load for load in self.plan.loads}
        self._is_committing = True
        others = f", and {listing(self._late)} what they held" * bool(self._late)
        if len(self._late) + len(self._renamed) < len(loads):
            empty = f", with the new, empty tables {listing(self._created)}" * bool(self._created)
            target.state = IN_DOUBT + empty + others
        target.rows("COMMIT")
        if self._renamed:
            target.state = IN_DOUBT + others
            pairs = (f"{target.table(places[name])} TO {target.dialect.name(name)}" for name in self._renamed)
            target.rows(f"RENAME TABLE {', '.join(pairs)}")
        for place, name in enumerate(self._late):
            target.state = (
                f"holds the twin but for {listing(self._late[place:])}, of which {name} may have lost its rows"
            )
            table = target.dialect.name(name)
            names = target.dialect.names(column.name for column in loads[name].columns)
            target.rows(f"TRUNCATE TABLE {table}")
            target.rows(f"INSERT INTO {table} ({names}) SELECT {names} FROM {target.table(places[name])}")
            target.rows("COMMIT")
        for load in loads.values():
            for column in (one for one in load.columns if one.sequence and one.name in load.highest):
                sequence = target.dialect.name(column.sequence.rpartition(".")[2])
                target.attempt(f"SELECT setval({sequence}, {load.highest[column.name]})")

    def tidy(self) -> list[str]:
        """A table that is rebuilt has no freed pages."""
        target = self.target
        places = []
        for definition in self.plan.cleared:
            table = target.table(definition)
            if is_versioned(definition) and not target.attempt(f"DELETE HISTORY FROM {table}"):
                places.append(f"the history of {definition.name}")
            target.rows("COMMIT")
            if any(row[2].lower() == "error" for row in target.rows(f"OPTIMIZE TABLE {table}")):
                places.append(f"the free space of {definition.name}")
            elif (
                "TABLESPACE" in target.rows(f"SHOW CREATE TABLE {table}")[0][1]
                or target.variables.get("innodb_file_per_table") == "OFF"
            ):
                places.append(f"the shared tablespace of {definition.name}")
            if target.is_mariadb:
                target.rows(f"ANALYZE TABLE {table} PERSISTENT FOR ALL")
            elif names := [name for (name,) in target.rows(HISTOGRAMS, definition.name)]:
                target.rows(f"ANALYZE TABLE {table} DROP HISTOGRAM ON {target.dialect.names(names)}")
        logs = "binary, undo and redo" if target.variables["log_bin"] == "ON" else "undo and redo"
        statistics = "the file of mysql.column_stats" if target.is_mariadb else "mysql.ibd"
        return [f"its {logs} logs", "backups", "its doublewrite file", statistics, *places]


def is_versioned(definition: TableDefinition) -> bool:
    return any(clause.sql == "WITH SYSTEM VERSIONING" for clause in definition.clauses)


def _is_shape(column: ColumnDefinition) -> bool:
    return column.type.native.startswith("geometry")


def _cells(values: pl.Series, column: ColumnDefinition) -> list[pl.Series]:
    """A shape is its text and its reference system, which is the column's unless the cell names one."""
    if not _is_shape(column):
        return [as_iso(values)]
    texts = values.cast(pl.String)
    usual = int(next(iter(re.findall(r"\d+", column.type.native)), 0))
    return [texts.str.replace(r"^SRID=\d+;", ""), texts.str.extract(r"^SRID=(\d+);").cast(pl.Int64).fill_null(usual)]
