"""A connection to a MySQL or MariaDB server."""

import contextlib
import functools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
import pymysql
from pymysql.constants import FIELD_TYPE

from tabtwin.constraints.dialects import LOCAL_ENGINES, MYSQL
from tabtwin.databases.connection import (
    CONNECT_SECONDS,
    HASH_RANGE,
    LOCK_SECONDS,
    Catalog,
    Connection,
    Marks,
    RefusedError,
    cursor_batches,
)
from tabtwin.databases.loading import Plan
from tabtwin.databases.mysql.catalog import own_type, read_catalog
from tabtwin.databases.mysql.identity import MysqlIdentity
from tabtwin.databases.mysql.loading import MysqlLoader, is_versioned
from tabtwin.databases.mysql.login import driver_arguments
from tabtwin.losses import lose
from tabtwin.tables.definitions import ColumnDefinition, TableDefinition

ENCODERS: Any = pymysql.converters.encoders  # with no decoder, so every cell comes as text
# Each is set where the server has it, since a server's own value could hide rows or change what a statement means.
SETTINGS = {
    "time_zone": "'+00:00'",
    "sql_mode": "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION'",
    "lock_wait_timeout": str(LOCK_SECONDS),
    **dict.fromkeys(("net_write_timeout", "net_read_timeout", "wait_timeout"), "86400"),
    **dict.fromkeys(("sql_quote_show_create", "unique_checks", "check_constraint_checks"), "1"),
    **dict.fromkeys(("sql_safe_updates", "sql_auto_is_null", "max_execution_time", "max_statement_time"), "0"),
    **dict.fromkeys(("idle_transaction_timeout", "idle_write_transaction_timeout", "completion_type"), "0"),
    **dict.fromkeys(("idle_readonly_transaction_timeout", "information_schema_stats_expiry"), "0"),
}
# Setting these takes a right that a user may lack.
WISHES = {
    "sql_generate_invisible_primary_key": "0",
    "explicit_defaults_for_timestamp": "1",
    "system_versioning_asof": "DEFAULT",
    "system_versioning_alter_history": "KEEP",  # or a versioned table cannot be rebuilt
}
NO_SERVER = (2002, 2003)
PAST_PACKET = 1301
NO_RIGHT = (1044, 1142, 1143)
NO_REFUSALS = (1021, 1053, 1114, 1205, 1213, 1290, 1317, 1927)  # a full disk, a lock, or an end from outside
UNSAFE_FUNCTIONS = {"benchmark", "get_lock", "load_file", "setval", "sleep"}
OUTSIDE_LINKS = """
SELECT DISTINCT table_schema, table_name, referenced_table_name FROM information_schema.key_column_usage
WHERE referenced_table_schema = database() AND table_schema <> database()"""
TRIGGERS = """
SELECT event_object_table, trigger_name FROM information_schema.triggers
WHERE trigger_schema = database() AND locate(%s, event_manipulation)"""
RESULT_TYPES = {
    **dict.fromkeys((FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG), "bigint"),
    **dict.fromkeys((FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE), "double"),
    **dict.fromkeys((FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP), "datetime(6)"),
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.YEAR: "smallint",
    FIELD_TYPE.BIT: "bit(64)",
    FIELD_TYPE.NEWDECIMAL: "decimal",
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.TIME: "time(6)",
    FIELD_TYPE.JSON: "json",
    FIELD_TYPE.GEOMETRY: "geometry",
}


class Mysql(Connection):
    dialect = MYSQL
    errors = (pymysql.MySQLError,)

    def open(self) -> None:
        self.driver = pymysql.connect(
            **driver_arguments(self.address), charset="utf8mb4", conv=ENCODERS, connect_timeout=CONNECT_SECONDS
        )
        self.cleanup.callback(self._close)
        self.rows(f"SET sql_select_limit = {2**64 - 1}, sql_big_selects = 1")
        self.variables: dict[str, str] = dict(self.rows("SHOW GLOBAL VARIABLES"))
        self.is_mariadb = "mariadb" in self.variables["version"].lower()
        self.names_ignore_case = self.variables["lower_case_table_names"] != "0"
        # Under any other, values that differ only in case, accents or trailing spaces would count as one.
        exact = "utf8mb4_nopad_bin" if self.is_mariadb else "utf8mb4_0900_bin"
        self.dialect = replace(MYSQL, default_options=f"COLLATE = {exact}")
        self.rows("SET " + ", ".join(f"{name} = {value}" for name, value in SETTINGS.items() if name in self.variables))
        for name in WISHES.keys() & self.variables.keys():
            self.attempt(f"SET {name} = {WISHES[name]}")
        self.rows("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        if not self.writing:
            self.rows("SET SESSION TRANSACTION READ ONLY")
            self.rows("START TRANSACTION WITH CONSISTENT SNAPSHOT")

    def _close(self) -> None:
        with contextlib.suppress(pymysql.MySQLError):
            self.driver.close()

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self.driver.cursor() as cursor:
            cursor.execute(sql, values or None)
            return list(cursor.fetchall())

    def catalog(self) -> Catalog:
        self.driver.use_unicode = False  # a binary default is no text
        try:
            return read_catalog(self)
        finally:
            self.driver.use_unicode = True

    def explanation(self, error: Exception) -> str:
        code = next(iter(error.args), None)
        text = str(error.args[-1]) if error.args and code else "the connection was lost"
        if tls := re.search(r"\[SSL[^]]*\] (.*?)( \(_ssl|$)", text):
            return f"its TLS certificate or settings were not accepted: {tls[1]}"
        if code in NO_SERVER:
            return "no server answers there. Check the host and the port"
        return f"{text}. Grant that right, or name a user that has it" if code in NO_RIGHT else text

    def described(self, query: str) -> list[ColumnDefinition]:
        with self.driver.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {query} LIMIT 0")
            natives = {name: RESULT_TYPES.get(code, "") for name, code, *_ in cursor.description}
            names = [name for name, *_ in cursor.description]
        # Bytes and texts share their codes. Of no rows, a maximum is one null that has the column's character set.
        for name in (name for name, native in natives.items() if not native):
            [(characters,)] = self.rows(f"SELECT charset(max({MYSQL.name(name)})) FROM {query} WHERE false")
            natives[name] = "longblob" if characters == "binary" else "longtext"
        return [ColumnDefinition(name=name, type=own_type(natives[name])) for name in names]

    def selected(self, column: ColumnDefinition, cell: str) -> str:
        own = column.type
        if own.family == "binary":
            return f"hex({cell})"
        if own.native.startswith("geometry"):
            return f"concat(if(st_srid({cell}), concat('SRID=', st_srid({cell}), ';'), ''), st_astext({cell}))"
        if own.family == "float":  # the server prints six digits of a single one
            return f"{cell} + 0e0"
        return f"{cell} + 0" if own.family in ("boolean", "integer") else cell

    def hashed(self, names: Sequence[str]) -> str:
        return f"(conv(left(md5(concat_ws(',', {self.dialect.names(names)})), 8), 16, 10) MOD {HASH_RANGE})"

    def batches(self, query: str, columns: Sequence[ColumnDefinition], size: int) -> Iterator[list[pl.Series]]:
        with self.driver.cursor(pymysql.cursors.SSCursor) as cursor:
            cursor.execute(query)
            for batch in cursor_batches(cursor, len(columns), size, _texts):
                pairs = zip(batch, columns, strict=True)
                yield [_as_single(values) if one.type.native.startswith("float") else values for values, one in pairs]
        if any(int(row[1]) == PAST_PACKET for row in self.rows("SHOW WARNINGS")):  # MariaDB gives such a cell as NULL
            raise RefusedError("a cell is too long to be sent. Raise the server's max_allowed_packet")

    def for_copying(self, column: ColumnDefinition, rows: str) -> ColumnDefinition:
        """MySQL's JSON can hold decimals and dates, which its text cannot."""
        cell = MYSQL.name(column.name)
        is_changed = f"cast(cast({cell} AS char) AS json) <> {cell}"
        if (
            column.type.family == "json"
            and not self.is_mariadb
            and self.rows(f"SELECT 1 FROM {rows} WHERE {is_changed} LIMIT 1")
        ):
            lose(
                "values",
                f"Column {column.name!r} has decimals or times inside JSON, which are copied as floats and texts.",
                columns=[column.name],
            )
        return column

    @functools.cached_property
    def _identity(self) -> MysqlIdentity:
        return MysqlIdentity(self)

    def source_marks(self, queries: Sequence[str]) -> list[str]:
        return self._identity.of_source(queries)

    def marks_ruled_out(self) -> list[str]:
        return self._identity.ruled_out()

    def target_marks(self) -> Marks:
        return self._identity.of_target()

    def claim(self, purpose: str) -> bool:
        name = "concat('tabtwin ', %s, ' ', md5(lower(database())))"
        return bool(self.rows(f"SELECT get_lock({name}, 0)", purpose)[0][0] == "1")

    def engines(self) -> dict[str, tuple[str, bool]]:
        """Each table's, and whether it has transactions."""
        listed = "information_schema.tables JOIN information_schema.engines USING (engine)"
        rows = self.rows(f"SELECT table_name, engine, transactions FROM {listed} WHERE table_schema = database()")
        return {name: (engine, has == "YES") for name, engine, has in rows}

    def triggers(self, event: str) -> dict[str, str]:
        """The name of one, for each table that has any."""
        return dict(self.rows(TRIGGERS, event))

    def sees_all_of(self, database: str) -> bool:
        """Only a user with rights on a whole database is told that it lacks a table."""
        try:
            self.rows(f"SELECT 1 FROM {self.qualified(database, '_tabtwin_none')}")
        except pymysql.MySQLError as error:
            return error.args[0] not in NO_RIGHT
        return True

    def sees_triggers(self) -> bool:
        """MySQL shows a table's triggers only to a user who may change them."""
        grants = (re.match(r"GRANT (.*) ON (?:\*|`(.*)`)\.\* TO", line) for (line,) in self.rows("SHOW GRANTS"))
        patterns = [found[2] or "%" for found in grants if found and re.search("ALL PRIVILEGES|TRIGGER", found[1])]
        return self.is_mariadb or any(self.rows("SELECT 1 FROM dual WHERE database() LIKE %s", one) for one in patterns)

    def shows_rows(self, definition: TableDefinition) -> bool:
        history = " FOR SYSTEM_TIME ALL" * is_versioned(definition)
        return bool(self.rows(f"SELECT 1 FROM {self.table(definition)}{history} LIMIT 1"))

    def check_tables(self, filled: Collection[TableDefinition], emptied: Collection[TableDefinition]) -> None:
        engines = self.engines() if filled else {}
        for name in (one.name for one in filled):
            if not re.fullmatch(LOCAL_ENGINES, engine := engines.get(name, ("unknown",))[0]):
                raise RefusedError(f"the rows of {name!r} may lie elsewhere, since its engine is {engine}")
        if not emptied:
            return
        if not self.sees_all_of(self.address.database):
            raise RefusedError(
                "tables that this user cannot see may point at those to be replaced. "
                f"Grant it SELECT on {self.address.database}.*"
            )
        if not self.sees_triggers() and not all(has for _, has in self.engines().values()):
            raise RefusedError("a trigger that this user cannot see may pass the deleted rows on. Grant it TRIGGER")
        inserting, deleting, engines = self.triggers("INSERT"), self.triggers("DELETE"), self.engines()
        for name in (one.name for one in emptied if one.name in inserting):
            if name in deleting or not engines[name][1]:  # it is tried out in a copy, which has no triggers
                raise RefusedError(
                    f"{name!r} can only be emptied for good, and its trigger {inserting[name]} might then refuse the "
                    "twin. Empty the table yourself, or drop that trigger"
                )
        for database, name, parent in self.rows(OUTSIDE_LINKS):
            is_replaced = any(one.name == parent for one in emptied)
            if is_replaced and self.rows(f"SELECT 1 FROM {self.qualified(database, name)} LIMIT 1"):
                raise RefusedError(f"rows of {database}.{name} point at {parent!r}, which would be replaced")

    def is_refusal(self, error: Exception) -> bool:
        code = next(iter(error.args), 0)
        return isinstance(code, int) and code > 0 and not 2000 <= code < 3000 and code not in NO_REFUSALS

    def has_object(self, schema: str, name: str) -> bool:
        return bool(
            self.rows(
                "SELECT 1 FROM information_schema.tables WHERE table_schema = database() AND table_name = %s", name
            )
        )

    def has_name(self, schema: str, name: str) -> bool:
        kinds = "'FOREIGN KEY'" if self.is_mariadb else "'FOREIGN KEY', 'CHECK'"
        own = f"constraint_schema = database() AND constraint_name = %s AND constraint_type IN ({kinds})"
        return bool(self.rows(f"SELECT 1 FROM information_schema.table_constraints WHERE {own}", name))

    def unsafe_functions(self, names: set[str]) -> set[str]:
        return names & UNSAFE_FUNCTIONS

    def loader(self, plan: Plan) -> MysqlLoader:
        return MysqlLoader(self, plan)


def _as_single(texts: pl.Series) -> pl.Series:
    """With the fewest digits that give the same 32 bits, but for the largest, which those would round up."""
    numbers = texts.cast(pl.Float64)
    return numbers.cast(pl.Float32).cast(pl.String).zip_with((numbers.abs() < 1e38).fill_null(True), texts)


def _texts(cells: Sequence[Any]) -> pl.Series:
    return pl.Series([cell.hex() if isinstance(cell, bytes) else cell for cell in cells], dtype=pl.String)


CONNECTION = Mysql
