"""A connection to a PostgreSQL server. Rows travel as CSV, by COPY."""

import functools
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
import psycopg

from tabtwin.constraints.dialects import POSTGRES
from tabtwin.databases.cells import array_literals, dtype_of
from tabtwin.databases.connection import (
    CONNECT_SECONDS,
    HASH_RANGE,
    LOCK_SECONDS,
    Catalog,
    Connection,
    Marks,
    RefusedError,
)
from tabtwin.databases.loading import Plan
from tabtwin.databases.postgres.catalog import CatalogReader
from tabtwin.databases.postgres.identity import PostgresIdentity
from tabtwin.databases.postgres.loading import PostgresLoader
from tabtwin.databases.postgres.types import Types
from tabtwin.tables.definitions import ColumnDefinition, TableDefinition

SETTINGS = {
    "TimeZone": "GMT",  # UTC, by the one name that needs no file of zones
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "standard_conforming_strings": "on",
    "synchronize_seqscans": "off",
    "idle_in_transaction_session_timeout": "0",
    "statement_timeout": "0",
    "transaction_timeout": "0",
    "row_security": "off",  # an error, where a policy would hide rows
    "lc_monetary": "C",
    "array_nulls": "on",
    "xmloption": "content",
    "quote_all_identifiers": "off",
    "exit_on_error": "off",
    "lock_timeout": f"{LOCK_SECONDS}s",
}
SET = """
SELECT set_config(a, b, true) FROM unnest(%s::text[], %s::text[]) s(a, b)
WHERE current_setting(a, true) <> coalesce(b, '')"""
# A snapshot does not outlast TRUNCATE or ALTER TABLE, which are held off only once a table has been read. The
# catalog's rows are those of the snapshot, and its functions tell what is true now.
REWRITTEN = """
SELECT latest.identity FROM pg_locks LEFT JOIN pg_class c ON c.oid = relation,
  pg_identify_object('pg_class'::regclass, relation, 0) latest
WHERE pid = pg_backend_pid() AND latest.type IN ('table', 'materialized view') AND latest.schema <> 'pg_catalog' AND (
  (quote_ident(relname), nullif(relfilenode, 0)) IS DISTINCT FROM (latest.name, pg_relation_filenode(relation))
  OR relkind = 'p' AND EXISTS (SELECT inhrelid FROM pg_inherits WHERE inhparent = relation
                               EXCEPT SELECT relid FROM pg_partition_tree(relation)))"""
OBJECTS = """
SELECT 1 FROM (
  SELECT typnamespace, typname FROM pg_type UNION ALL SELECT relnamespace, relname FROM pg_class
  UNION ALL SELECT collnamespace, collname FROM pg_collation UNION ALL SELECT NULL, extname FROM pg_extension
) o(schema, name) LEFT JOIN pg_namespace n ON n.oid = schema WHERE name = %s AND (nspname = %s OR schema IS NULL)"""
UNSAFE = """
SELECT lower(proname) FROM pg_proc WHERE lower(proname) = ANY(%s)
AND (provolatile = 'v' OR proname ~ '^pg_|_to_xml|^current_setting$')
AND proname !~ '^(clock_timestamp|gen_random_(uuid|bytes)|nextval|random|timeofday|uuid_generate_v[14]|uuidv[47])$'"""
FOREIGN_PARTS = """
SELECT relname FROM pg_partition_tree(%s::regclass) JOIN pg_class c ON c.oid = relid WHERE relkind = 'f'"""
# Money is stored as a count of the smallest coin, which our own locale takes for a hundredth.
MONEY_PLACES = "SELECT scale(0::money::numeric)"
CHOSEN_PATH = "SELECT 1 FROM pg_settings WHERE name = 'search_path' AND source IN ('client', 'user', 'database user')"
SELECTED = {"array": "to_json({})", "binary": "encode({}, 'hex')", "interval": "extract(epoch FROM {})"}
RECEIVED_BYTES = 2**22
SENT_ROWS = 50_000


class Postgres(Connection):
    dialect = POSTGRES
    errors = (psycopg.Error,)

    def open(self) -> None:
        address = self.address
        self.names_ignore_case = False
        named = {"user": address.user, "password": address.password, "host": address.host}
        named |= {"port": address.port, "dbname": address.database}
        given = {"connect_timeout": str(CONNECT_SECONDS), "application_name": "tabtwin"} | address.settings
        given |= {key: value for key, value in named.items() if value} | {"client_encoding": "UTF8"}
        if "options" in given:  # a short timeout would strike before it is lifted
            given["options"] = re.sub(r"(-c\s*|--)(transaction|statement)[_-]timeout=\S*", "", given["options"])
        self._driver = psycopg.connect(psycopg.conninfo.make_conninfo("", **given), autocommit=True)
        self.cleanup.callback(self._driver.close)
        self.rows("BEGIN ISOLATION LEVEL " + ("read committed" if self.writing else "repeatable read READ ONLY"))
        self.money_places = self.rows(MONEY_PLACES)[0][0]
        self.use_settings()
        self._set_schema(address.schema)
        if address.schema and self.default_schema != address.schema and not self.writing:
            raise psycopg.OperationalError(f"it has no schema {address.schema} that this role may use")

    def use_settings(self, *, of_server: bool = False) -> None:
        """Ours, or again those that the session began with. The ones that decide whether the work ends stay ours."""
        values = [None if of_server and not re.search("timeout|error", name) else one for name, one in SETTINGS.items()]
        self.rows(SET, list(SETTINGS), values)

    def _set_schema(self, name: str) -> None:
        if name:
            path = "%s || ', ' || current_setting('search_path')"
            self.rows(f"SELECT set_config('search_path', {path}, true)", self.dialect.name(name))
        self.default_schema = self.rows("SELECT current_schema()")[0][0] or ""

    def rows(self, sql: str, *values: object) -> list[Any]:
        # Binary results need the protocol that takes one statement only.
        cursor = self._driver.execute(sql.encode(), values or None, binary=True, prepare=False)
        return cursor.fetchall() if cursor.description else []

    def qualified(self, schema: str, name: str) -> str:
        return super().qualified(schema or self.default_schema, name)

    def own_rows(self, definition: TableDefinition) -> str:
        is_partitioned = any(clause.kind == "partitioning" for clause in definition.clauses)
        return "ONLY " * (not is_partitioned) + self.table(definition)

    def catalog(self) -> Catalog:
        return CatalogReader(self).catalog()

    def described(self, query: str) -> list[ColumnDefinition]:
        result = self._driver.execute(f"SELECT * FROM {query} LIMIT 0".encode(), binary=True).pgresult
        assert result is not None
        types = Types(self)
        columns = []
        for place in range(result.nfields):
            [(native,)] = self.rows("SELECT format_type(%s::oid, %s::int)", result.ftype(place), result.fmod(place))
            columns.append(types.column((result.fname(place) or b"").decode(), result.ftype(place), native)[0])
        return columns

    @functools.cached_property
    def _identity(self) -> PostgresIdentity:
        return PostgresIdentity(self)

    def source_marks(self, queries: Sequence[str]) -> list[str]:
        return self._identity.of_source(queries)

    def marks_ruled_out(self) -> list[str]:
        return self._identity.ruled_out()

    def target_marks(self) -> Marks:
        return self._identity.of_target()

    def explanation(self, error: Exception) -> str:
        assert isinstance(error, psycopg.Error)
        # The first line alone: the others may show a row.
        text = error.diag.message_primary or str(error).partition("\n")[0].rpartition("failed: ")[2]
        if (
            "connection refused" in text.lower()
            or "No such file" in text
            or isinstance(error, psycopg.errors.ConnectionTimeout)
        ):
            return "no server answers there. Check the host and the port"
        if "row-level security" in text:
            return f"{text}, which may hide rows. Name a role that has BYPASSRLS"
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            return f"{text}. Grant that right, or name a role that has it"
        return text.removeprefix("FATAL:")

    def selected(self, column: ColumnDefinition, cell: str) -> str:
        pattern = SELECTED.get(column.type.family, "{}")
        if column.type.native == "money":
            pattern = f"round({{}}::numeric * 1e{2 - self.money_places}, {self.money_places})"
        if column.type.native.startswith("character("):
            pattern = "{}::text"  # without its padding
        return pattern.format(cell)

    def hashed(self, names: Sequence[str]) -> str:
        value = self.dialect.name(names[0]) if len(names) == 1 else f"ROW({self.dialect.names(names)})"
        return f"(hashtext({value}::text) & {HASH_RANGE - 1})"

    def batches(self, query: str, columns: Sequence[ColumnDefinition], size: int) -> Iterator[list[pl.Series]]:
        dtypes = [dtype_of(column.type) if column.type.family == "integer" else pl.String() for column in columns]
        schema = {str(place): dtype for place, dtype in enumerate(dtypes)}
        frames = [pl.DataFrame(schema=schema)]
        for chunk in self._received(f"COPY ({query}) TO STDOUT (FORMAT csv)"):
            # A header, so that a first row is never taken for a blank line or a byte order mark.
            frames.append(pl.read_csv(",".join(schema).encode() + b"\n" + chunk, schema=schema))
            if sum(frame.height for frame in frames) >= size:
                yield pl.concat(frames).get_columns()
                del frames[1:]
        for (name,) in self.rows(REWRITTEN):
            raise RefusedError(f"another session truncated or rewrote {name} after the read began. Run it again")
        yield pl.concat(frames).get_columns()

    def for_copying(self, column: ColumnDefinition, rows: str) -> ColumnDefinition:
        """An array is read as JSON, unless that would lose its items' spelling or its lower bounds."""
        own = column.type
        if own.item is None or own.family != "array":
            return column
        is_shifted = f"array_dims({self.dialect.name(column.name)}) !~ '^(\\[1:\\d+\\])+$'"
        is_own = own.item.family in ("json", "other", "array") or self.rows(
            f"SELECT 1 FROM {rows} WHERE {is_shifted} LIMIT 1"
        )
        return replace(column, type=replace(own, family="other")) if is_own else column

    def _received(self, statement: str) -> Iterator[bytearray]:
        """Straight from libpq: the server sends a message for each row, and the driver's own loop is slow at that."""
        libpq = self._driver.pgconn
        result = libpq.exec_(statement.encode())
        if result.status == psycopg.pq.ExecStatus.COPY_OUT:
            receive = libpq.get_copy_data
            chunk = bytearray()
            while (message := receive(0))[0] >= 0:
                chunk += message[1]
                if len(chunk) > RECEIVED_BYTES:
                    yield chunk
                    chunk = bytearray()
            yield chunk
            result, *_ = iter(libpq.get_result, None)
        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)

    def copy(self, table: str, columns: Sequence[ColumnDefinition], frames: Iterable[pl.DataFrame]) -> None:
        """One statement, so that a row may come before the one in its table that it points at."""
        statement = f"COPY {table} ({self.dialect.names(column.name for column in columns)}) FROM STDIN (FORMAT csv)"
        with self._driver.cursor().copy(statement.encode()) as copy:
            for frame in frames:
                for part in frame.iter_slices(SENT_ROWS):
                    buffer = io.BytesIO()
                    cells = pl.DataFrame(
                        [self._sent(values, column) for values, column in zip(part, columns, strict=True)]
                    )
                    cells.write_csv(buffer, include_header=False, quote_style="non_numeric")
                    copy.write(buffer.getbuffer())

    def _sent(self, values: pl.Series, column: ColumnDefinition) -> pl.Series:
        if column.type.native == "money" and self.money_places != 2:
            amounts: pl.Series = values.cast(pl.String).cast(pl.Decimal(38, 6)) * 10**self.money_places / 100
            return amounts.cast(pl.String)
        return _spelled(values, column)

    def claim(self, purpose: str) -> bool:
        """Of the whole database, since a twin may reach into any schema."""
        return bool(self.rows("SELECT pg_try_advisory_xact_lock(hashtext('tabtwin'), hashtext(%s))", purpose)[0][0])

    def take_schema(self, tables: Collection[TableDefinition]) -> None:
        if self.address.schema:
            self.create_schema(self.address.schema)
            self._set_schema(self.address.schema)
            if self.default_schema != self.address.schema:
                raise RefusedError(f"this role may not use the schema {self.address.schema}")
            return
        if self.rows(CHOSEN_PATH):
            return
        own = [one for one in tables if one.default_schema not in ("", self.default_schema) and not one.schema]
        if any(self.has_name(one.default_schema, one.table) for one in own):
            self._set_schema(own[0].default_schema)

    def check_tables(self, filled: Collection[TableDefinition], emptied: Collection[TableDefinition]) -> None:
        for definition in filled:
            for (name,) in self.rows(FOREIGN_PARTS, self.table(definition)):
                raise RefusedError(f"the partition {name!r} is a foreign table, whose rows lie elsewhere. Detach it")

    def attempt(self, sql: str) -> bool:
        self.rows("SAVEPOINT attempt")
        is_done = super().attempt(sql)
        if not is_done:
            self.rows("ROLLBACK TO attempt")
        self.rows("RELEASE attempt")
        return is_done

    def is_refusal(self, error: Exception) -> bool:
        # Of SQLSTATE's classes: not supported, a bad constant, a lacking schema, syntax or rights, a wrong state.
        return isinstance(error, psycopg.Error) and (error.sqlstate or "").startswith(
            ("0A", "22", "3F", "42", "5500", "58P01")
        )

    def create_schema(self, name: str) -> None:
        if not self.rows("SELECT 1 FROM pg_namespace WHERE nspname = %s", name):
            super().create_schema(name)

    def has_object(self, schema: str, name: str) -> bool:
        return bool(self.rows(OBJECTS, name, schema or self.default_schema))

    def has_name(self, schema: str, name: str) -> bool:
        listed = (
            "SELECT 1 FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relname = %s AND nspname = %s"
        )
        return bool(self.rows(listed, name, schema or self.default_schema))

    def unsafe_functions(self, names: set[str]) -> set[str]:
        return {name for (name,) in self.rows(UNSAFE, list(names))}

    def loader(self, plan: Plan) -> PostgresLoader:
        return PostgresLoader(self, plan)


def _spelled(values: pl.Series, column: ColumnDefinition) -> pl.Series:
    if values.dtype == pl.Binary:
        return ("\\x" + values.bin.encode("hex")).alias(values.name)
    return array_literals(values) if column.type.family == "array" and values.dtype == pl.String else values


CONNECTION = Postgres
