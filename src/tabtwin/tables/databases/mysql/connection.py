"""A connection to a MySQL or MariaDB server.

A rollback does not undo CREATE TABLE there. So new tables are filled under other names, and renamed in one step.
"""

import configparser
import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import pymysql
from pymysql.constants import FIELD_TYPE

from tabtwin.errors import TabtwinError, listing, unknown, warn
from tabtwin.tables.constraints.definitions import ColumnDefinition, TableDefinition
from tabtwin.tables.databases.cells import as_iso
from tabtwin.tables.databases.connection import (
    CONNECT_SECONDS,
    HASH_RANGE,
    LOCK_SECONDS,
    Catalog,
    Connection,
    Load,
    cursor_batches,
)
from tabtwin.tables.databases.creating import create_indexes, create_table, key_clauses, link_clause
from tabtwin.tables.databases.mysql.catalog import DRAFT_PREFIX, TABLES, read_catalog
from tabtwin.tables.databases.type_names import type_named

SETTINGS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "ssl_verify_cert", "ssl_verify_identity")
ENCODERS: Any = pymysql.converters.encoders  # with no decoder, so every cell comes as text
OPTION_FILE = "~/.my.cnf"
NO_SERVER = (2002, 2003)
NO_RIGHT = (1044, 1142, 1143)
RESULT_TYPES = {
    **dict.fromkeys(
        (FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG, FIELD_TYPE.LONGLONG), "bigint"
    ),
    **dict.fromkeys((FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE), "double"),
    **dict.fromkeys((FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP), "datetime(6)"),
    FIELD_TYPE.YEAR: "smallint",
    FIELD_TYPE.BIT: "bit(64)",
    FIELD_TYPE.NEWDECIMAL: "decimal",
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.TIME: "time(6)",
    FIELD_TYPE.JSON: "json",
}


class Mysql(Connection):
    system = "mysql"
    errors = (pymysql.MySQLError,)
    quote = "`"

    def open(self) -> None:
        address = self.address
        if not address.database:
            raise TabtwinError(f"{address} names no database. End the address in its name.")
        for name in address.settings.keys() - {*SETTINGS, "charset"}:
            raise unknown("setting of a MySQL address", name, SETTINGS)
        settings: dict[str, Any] = {name: value for name, value in address.settings.items() if name in SETTINGS}
        login = _login_from_file()
        self._driver = pymysql.connect(
            host=address.host.strip("[]") or "localhost",
            port=address.port or 3306,
            user=address.user or login.get("user"),
            password=(address.password or login.get("password") or os.environ.get("MYSQL_PWD", "")).encode(),
            database=address.database,
            charset="utf8mb4",
            conv=ENCODERS,
            connect_timeout=CONNECT_SECONDS,
            **settings,
        )
        self.cleanup.callback(self._close)
        self.rows("SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'")
        self.rows(f"SET lock_wait_timeout = {LOCK_SECONDS}, net_write_timeout = 3600")
        self.rows("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        if not self.writing:
            self.rows("SET SESSION TRANSACTION READ ONLY")
            self.rows("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        elif self.rows("SELECT get_lock(concat('tabtwin ', md5(database())), %s)", LOCK_SECONDS)[0][0] != "1":
            raise TabtwinError(f"Another tabtwin is writing to {address}. Wait for it.")

    def _close(self) -> None:
        with contextlib.suppress(pymysql.MySQLError):
            self._driver.close()

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self._driver.cursor() as cursor:
            cursor.execute(sql, values or None)
            return list(cursor.fetchall())

    def literal(self, text: str) -> str:
        return super().literal(text.replace("\\", "\\\\"))

    def catalog(self) -> Catalog:
        return read_catalog(self)

    def described(self, query: str) -> list[ColumnDefinition]:
        with self._driver.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {query} LIMIT 0")
            fields = [field[:2] for field in cursor.description]
        natives = [RESULT_TYPES.get(code, "longtext") for _, code in fields]
        return [
            ColumnDefinition(name=name, type=replace(type_named(native, "mysql"), native=""))
            for (name, _), native in zip(fields, natives, strict=True)
        ]

    def identities(self) -> list[object]:
        return self.rows("SELECT @@hostname, @@port, @@datadir, lower(database())")

    def explanation(self, error: Exception) -> str:
        code = next(iter(error.args), None)
        if code in NO_SERVER:
            return "no server answers there. Check the host and the port"
        text = str(error.args[-1]) if error.args else "the connection was lost"
        return f"{text}. Grant that right, or name a user that has it" if code in NO_RIGHT else text

    def selected(self, column: ColumnDefinition) -> str:
        own = column.type
        name = self.name(column.name)
        if own.family == "binary":
            return f"hex({name})"
        if own.family == "other" and not own.native.startswith("inet"):
            return f"st_astext({name})"
        return f"{name} + 0" if own.family in ("boolean", "integer") else name

    def hashed(self, names: Sequence[str]) -> str:
        return f"(conv(left(md5(concat_ws(',', {self.names(names)})), 8), 16, 10) MOD {HASH_RANGE})"

    def batches(self, query: str, columns: Sequence[ColumnDefinition], size: int) -> Iterator[list[pl.Series]]:
        with self._driver.cursor(pymysql.cursors.SSCursor) as cursor:
            cursor.execute(query)
            yield from cursor_batches(cursor, len(columns), size, _texts)

    def load(self, groups: list[list[Load]], emptied: list[TableDefinition]) -> None:
        loads = [load for group in groups for load in group]
        self._warn_of_engines([load.definition.table for load in loads])
        drafts = {
            load.definition.name: replace(load.definition, table=f"{DRAFT_PREFIX}{place}")
            for place, load in enumerate(loads)
            if load.is_new
        }
        tables = self.catalog().tables | drafts
        self.rows("SET foreign_key_checks = 0")  # MySQL defers none, so they are checked once all rows are in
        self._drop_drafts()
        try:
            for draft in drafts.values():
                self._create(draft, tables)
            self.rows("START TRANSACTION")
            for definition in emptied:
                self.rows(f"DELETE FROM {self.table(definition)}")
            for load in loads:
                self._insert(tables[load.definition.name], load)
            for load in loads:
                self.check_links(tables[load.definition.name], tables, load.definition.name)
            self.rows("COMMIT")
            if drafts:
                self.rows(
                    "RENAME TABLE "
                    + ", ".join(f"{self.table(one)} TO {self.name(name)}" for name, one in drafts.items())
                )
        finally:
            with contextlib.suppress(pymysql.MySQLError):
                self.rows("ROLLBACK")
                self._drop_drafts()

    def _warn_of_engines(self, names: list[str]) -> None:
        rows = self.rows(
            "SELECT table_name FROM information_schema.tables JOIN information_schema.engines USING (engine) "
            "WHERE table_schema = database() AND transactions = 'NO'"
        )
        if plain := [name for (name,) in rows if name in names]:
            warn(f"The engine of {listing(plain)} has no transactions, so a failure would leave rows there.")

    def _drop_drafts(self) -> None:
        """Also those of a run that was killed."""
        for name, _ in self.rows(TABLES):
            if name.startswith(DRAFT_PREFIX):
                self.rows(f"DROP TABLE {self.name(name)}")

    def _create(self, draft: TableDefinition, tables: dict[str, TableDefinition]) -> None:
        def numbering(column: ColumnDefinition) -> str:
            return "AUTO_INCREMENT" if draft.key[:1] == [column.name] and column.type.family == "integer" else ""

        links = [link_clause(self, link, tables[link.to]) for link in draft.links]
        # By default, values that differ only in case or accents would count as one.
        self.rows(create_table(self, draft, numbering, *key_clauses(self, draft), *links) + " COLLATE utf8mb4_bin")
        for statement in create_indexes(self, draft, set()):
            self.rows(statement)

    def _insert(self, table: TableDefinition, load: Load) -> None:
        start = f"INSERT INTO {self.table(table)} ({self.names(column.name for column in load.columns)}) VALUES "
        is_shape = [one.type.family == "other" and not one.type.native.startswith("inet") for one in load.columns]
        row = "(" + ", ".join("st_geomfromtext(%s)" if own else "%s" for own in is_shape) + ")"
        with self._driver.cursor() as cursor:
            for frame in load.frames():
                size = max(int(frame.height * 2**20 // max(frame.estimated_size(), 1)), 1)
                rows = pl.DataFrame(map(as_iso, frame)).iter_rows()
                while some := list(itertools.islice(rows, size)):
                    cursor.execute(start + ", ".join(cursor.mogrify(row, values) for values in some))


def _login_from_file() -> dict[str, str]:
    """Only the login: a host in that file is not one that the user named here."""
    options = configparser.RawConfigParser(allow_no_value=True, strict=False)
    with contextlib.suppress(configparser.Error):  # it may start with an !include
        options.read(Path(OPTION_FILE).expanduser())
    return {
        name: (options.get("client", name) or "").strip("'\"")
        for name in ("user", "password")
        if options.has_option("client", name)
    }


def _texts(cells: Sequence[Any]) -> pl.Series:
    return pl.Series([cell.hex() if isinstance(cell, bytes) else cell for cell in cells], dtype=pl.String)


CONNECTION = Mysql
