"""A connection to a PostgreSQL server. Rows travel as CSV, by COPY."""

import functools
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl
import psycopg

from tabtwin.tables.constraints.definitions import ColumnDefinition, TableDefinition
from tabtwin.tables.databases.cells import array_literals, dtype_of
from tabtwin.tables.databases.connection import CONNECT_SECONDS, HASH_RANGE, LOCK_SECONDS, Catalog, Connection, Load
from tabtwin.tables.databases.postgres.catalog import CatalogReader, Types
from tabtwin.tables.databases.postgres.loading import Loader

SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "standard_conforming_strings": "on",
    "synchronize_seqscans": "off",
    "idle_in_transaction_session_timeout": "0",
    "statement_timeout": "0",
    "lock_timeout": f"{LOCK_SECONDS}s",
}
SELECTED = {"array": "to_json({})", "binary": "encode({}, 'hex')", "interval": "extract(epoch FROM {})"}
RECEIVED_BYTES = 2**22
SENT_ROWS = 50_000


class Postgres(Connection):
    system = "postgres"
    errors = (psycopg.Error,)

    def open(self) -> None:
        address = self.address
        named = {"user": address.user, "password": address.password, "host": address.host.strip("[]")}
        named |= {"port": str(address.port or ""), "dbname": address.database}
        given = {"connect_timeout": str(CONNECT_SECONDS), "application_name": "tabtwin"} | address.settings
        given |= {key: value for key, value in named.items() if value} | {"client_encoding": "UTF8"}
        self._driver = psycopg.connect(psycopg.conninfo.make_conninfo("", **given), autocommit=True)
        self.cleanup.callback(self._driver.close)
        self.rows("BEGIN" if self.writing else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        self.rows(
            "SELECT set_config(a, b, true) FROM unnest(%s::text[], %s::text[]) s(a, b)",
            list(SETTINGS),
            list(SETTINGS.values()),
        )
        if address.schema:
            if self.writing:
                self.create_schema(address.schema)
            self.rows(
                "SELECT set_config('search_path', %s || ', ' || current_setting('search_path'), true)",
                self.name(address.schema),
            )
        [(self._schema,)] = self.rows("SELECT current_schema()")
        if address.schema and self._schema != address.schema:
            raise psycopg.OperationalError(f"it has no schema {address.schema} that this role may use")

    def rows(self, sql: str, *values: object) -> list[Any]:
        # Binary results need the protocol that takes one statement only.
        cursor = self._driver.execute(sql.encode(), values or None, binary=True, prepare=False)
        return cursor.fetchall() if cursor.description else []

    def create_schema(self, name: str) -> None:
        if not self.rows("SELECT 1 FROM pg_namespace WHERE nspname = %s", name):
            self.rows(f"CREATE SCHEMA {self.name(name)}")

    def qualified(self, schema: str, name: str) -> str:
        return super().qualified(schema or self._schema, name)

    def source(self, definition: TableDefinition) -> str:
        return "ONLY " * (definition.name in self._with_heirs) + self.table(definition)

    @functools.cached_property
    def _with_heirs(self) -> set[str]:
        return CatalogReader(self).with_heirs()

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

    def identities(self) -> list[object]:
        """A replica has its primary's identifier and timeline. A restored copy has another timeline."""
        database = "(SELECT oid FROM pg_database WHERE datname = current_database())"
        found = self.rows(f"SELECT pg_postmaster_start_time()::text, {database}")
        rights = "SELECT bool_and(has_function_privilege(f, 'EXECUTE')) FROM unnest(%s::text[]) f"
        if self.rows(rights, ["pg_control_system()", "pg_control_checkpoint()"])[0][0]:
            found += self.rows(
                f"SELECT system_identifier, timeline_id, {database} FROM pg_control_system(), pg_control_checkpoint()"
            )
        return found

    def has_type(self, native: str) -> bool:
        return bool(self.rows("SELECT to_regtype(%s) IS NOT NULL", native)[0][0])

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
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            return f"{text}. Grant that right, or name a role that has it"
        return text.removeprefix("FATAL:")

    def selected(self, column: ColumnDefinition) -> str:
        pattern = "{}::numeric" if column.type.native == "money" else SELECTED.get(column.type.family, "{}")
        if column.type.native.startswith("character("):
            pattern = "{}::text"  # without its padding
        return pattern.format(self.name(column.name))

    def hashed(self, names: Sequence[str]) -> str:
        value = self.name(names[0]) if len(names) == 1 else f"ROW({self.names(names)})"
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
        yield pl.concat(frames).get_columns()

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
        statement = f"COPY {table} ({self.names(column.name for column in columns)}) FROM STDIN (FORMAT csv)"
        with self._driver.cursor().copy(statement.encode()) as copy:
            for frame in frames:
                for part in frame.iter_slices(SENT_ROWS):
                    buffer = io.BytesIO()
                    cells = pl.DataFrame(
                        [_spelled(values, column) for values, column in zip(part, columns, strict=True)]
                    )
                    cells.write_csv(buffer, include_header=False, quote_style="non_numeric")
                    copy.write(buffer.getbuffer())

    def load(self, groups: list[list[Load]], emptied: list[TableDefinition]) -> None:
        Loader(self).load(groups, emptied)


def _spelled(values: pl.Series, column: ColumnDefinition) -> pl.Series:
    if values.dtype == pl.Binary:
        return ("\\x" + values.bin.encode("hex")).alias(values.name)
    if values.dtype == pl.Duration:
        return values.dt.total_microseconds().cast(pl.String) + " microseconds"
    return array_literals(values) if column.type.family == "array" and values.dtype == pl.String else values


CONNECTION = Postgres
