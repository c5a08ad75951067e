"""What each system's connection must do, and the way to one."""

import abc
import contextlib
import importlib
import socket
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from tabtwin.constraints.dialects import DIALECTS, SqlDialect
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.fingerprints import fingerprint, of_file
from tabtwin.tables.address import Address
from tabtwin.tables.definitions import ColumnDefinition, ForeignKey, TableDefinition

if TYPE_CHECKING:
    from tabtwin.databases.loading import Loader, Plan

HASH_RANGE = 2**31
CONNECT_SECONDS = 10
LOCK_SECONDS = 30
LONGEST_MESSAGE = 300
FETCHED_CELLS = 500_000  # each is a Python object for a moment
UNCHANGED = "is as it was"


class RefusedError(Exception):
    """tabtwin's own reason to stop. It is reported as a driver's error is, with what became of the target."""


@dataclass(frozen=True)
class Catalog:
    tables: dict[str, TableDefinition]
    others: dict[str, tuple[str, TableDefinition]]  # such as views: what each is called, and its place
    denied: Collection[tuple[str, str]] = ()  # the tables and columns that this role may not read


@dataclass(frozen=True)
class Marks:
    """A target's fingerprints. It is a source that has one of the `certain`, and may be one that has a `possible`."""

    certain: Collection[str]
    possible: Collection[str] = field(default_factory=list)


class Connection(abc.ABC):
    """In one transaction from start to end. Unless it is `writing`, that is a read-only snapshot."""

    dialect: SqlDialect
    money_places = 2  # the decimals of its currency
    errors: ClassVar[tuple[type[Exception], ...]]  # the driver's

    def __init__(self, address: Address, *, writing: bool) -> None:
        self.address = address
        self.writing = writing
        self.cleanup = contextlib.ExitStack()  # closes it, which undoes what was not committed
        self.default_schema = ""
        self.names_ignore_case = True  # those of tables
        self.state: str | None = UNCHANGED  # what is true of a target if the work ends now; None once it is published

    @abc.abstractmethod
    def open(self) -> None: ...

    @abc.abstractmethod
    def rows(self, sql: str, *values: object) -> list[Any]:
        """Run one statement."""

    @abc.abstractmethod
    def catalog(self) -> Catalog: ...

    def explanation(self, error: Exception) -> str:
        return str(error)

    def qualified(self, schema: str, name: str) -> str:
        return ".".join(map(self.dialect.name, filter(None, [schema, name])))

    def table(self, definition: TableDefinition) -> str:
        return self.qualified(definition.schema, definition.table)

    def own_rows(self, definition: TableDefinition) -> str:
        """What follows FROM, without the rows of tables that inherit from it."""
        return self.table(definition)

    def has_rows(self, definition: TableDefinition) -> bool:
        return bool(self.rows(f"SELECT 1 FROM {self.own_rows(definition)} LIMIT 1"))

    def shows_rows(self, definition: TableDefinition) -> bool:
        """With those of its heirs and its history, which a reader would find beside a twin's."""
        return bool(self.rows(f"SELECT 1 FROM {self.table(definition)} LIMIT 1"))

    def matches(self, link: ForeignKey, child: str, parent: str) -> str:
        """The condition that joins the tables of these two aliases. SQLite takes the collation of the left side."""
        pairs = zip(map(self.dialect.name, link.columns), map(self.dialect.name, link.at), strict=True)
        return " AND ".join(f"{parent}.{at} = {child}.{own}" for own, at in pairs)

    def address_mark(self) -> str:
        """The fingerprint of where it was reached, which outlasts a change of the server behind that."""
        address = self.address
        is_local = address.host in ("", "localhost", "::1") or address.host.startswith(("127.", "/"))
        host = socket.gethostname() if is_local else address.host.lower()
        return fingerprint(address.system, host, address.port, address.database, address.settings.get("service"))

    # As a source

    @abc.abstractmethod
    def described(self, query: str) -> list[ColumnDefinition]: ...

    @abc.abstractmethod
    def selected(self, column: ColumnDefinition, cell: str) -> str:
        """The SQL that reads a cell in a form that `cells.typed` takes."""

    @abc.abstractmethod
    def hashed(self, names: Sequence[str]) -> str:
        """The SQL of a number below HASH_RANGE that depends on these columns alone."""

    @abc.abstractmethod
    def batches(self, query: str, columns: Sequence[ColumnDefinition], size: int) -> Iterator[list[pl.Series]]:
        """At least one batch, of about `size` rows."""

    def for_copying(self, column: ColumnDefinition, rows: str) -> ColumnDefinition:
        """The column as it must be read for these rows' cells to come back equal."""
        return column

    def without_bytes(self, cell: str) -> str:
        """The SQL of a cell with one harmless value for any bytes, where a column of any type may hold some."""
        return cell

    def isolate_cells(self) -> None:  # noqa: B027 (only in SQLite has each cell a type of its own)
        """From now on no cell causes an error, or has a say in how another is read."""

    @abc.abstractmethod
    def source_marks(self, queries: Sequence[str]) -> list[str]:
        """Its fingerprints, with those of the databases that these views and queries reach."""

    def marks_ruled_out(self) -> list[str]:
        """Those of its fingerprints that another server can only have as a copy, while this one takes writes."""
        return []

    # As a target

    @abc.abstractmethod
    def target_marks(self) -> Marks: ...

    def claim(self, purpose: str) -> bool:
        """Take a lock until the connection ends, unless another run has it. A file is claimed as any file is."""
        return True

    def take_schema(self, tables: Collection[TableDefinition]) -> None:  # noqa: B027
        """Make the schema that these tables came from the default one, if it has them."""

    def check_tables(self, filled: Collection[TableDefinition], emptied: Collection[TableDefinition]) -> None:  # noqa: B027
        """Refuse tables whose filling or emptying would reach others."""

    def attempt(self, sql: str) -> bool:
        """Run a statement that the database may refuse."""
        try:
            self.rows(sql)
        except self.errors as error:
            if not self.is_refusal(error):
                raise
            return False
        return True

    @abc.abstractmethod
    def is_refusal(self, error: Exception) -> bool:
        """Whether it is about a statement, and not about the rows or the connection."""

    def create_schema(self, name: str) -> None:
        self.rows(f"CREATE SCHEMA IF NOT EXISTS {self.dialect.name(name)}")

    def has_object(self, schema: str, name: str) -> bool:
        """Whether it has a type, a sequence or the like of this name."""
        return False

    @abc.abstractmethod
    def has_name(self, schema: str, name: str) -> bool:
        """Whether a new index, constraint or partition cannot have this name."""

    def unsafe_functions(self, names: set[str]) -> set[str]:
        return set()

    @abc.abstractmethod
    def loader(self, plan: "Plan") -> "Loader[Any]": ...

    def check_links(self, table: TableDefinition, tables: Mapping[str, TableDefinition], title: str = "") -> None:
        """For the systems that cannot put off their own check until all rows are in."""
        for link in (link for link in table.foreign_keys if link.to in tables and link.enforced != "never"):
            is_filled = " AND ".join(f"c.{self.dialect.name(own)} IS NOT NULL" for own in link.columns)
            parent = f"SELECT 1 FROM {self.table(tables[link.to])} p WHERE {self.matches(link, 'c', 'p')}"
            if self.rows(f"SELECT 1 FROM {self.table(table)} c WHERE {is_filled} AND NOT EXISTS ({parent}) LIMIT 1"):
                raise RefusedError(
                    f"{title or table.name!r} would have a {listing(link.columns)} that no row of {link.to!r} has"
                )


class FileConnection(Connection):
    """To a database that is one file."""

    @property
    def path(self) -> Path:
        assert self.address.path
        return self.address.path

    def source_marks(self, queries: Sequence[str]) -> list[str]:
        return of_file(self.path)

    def target_marks(self) -> Marks:
        return Marks(of_file(self.path))


def cursor_batches(
    cursor: Any, width: int, size: int, as_series: Callable[[Sequence[Any]], pl.Series]
) -> Iterator[list[pl.Series]]:
    """As `Connection.batches`, for a driver that gives rows of Python's values."""
    size = max(min(size, FETCHED_CELLS // width), 1)
    while True:
        rows = cursor.fetchmany(size)
        yield [as_series(cells) for cells in zip(*rows, strict=True)] or [as_series(()) for _ in range(width)]
        if len(rows) < size:
            return


@contextlib.contextmanager
def connected(address: Address, *, writing: bool = False) -> Iterator[Connection]:
    """A driver's error leaves as one plain line."""
    system = address.system
    try:
        kind = importlib.import_module(f"tabtwin.databases.{system}.connection").CONNECTION
    except ImportError:
        raise TabtwinError(
            f'{DIALECTS[system].title} needs its driver. Install the extra for it: pip install "tabtwin[{system}]"'
        ) from None
    connection: Connection = kind(address, writing=writing)
    is_open = False
    try:
        connection.open()
        is_open = True
        yield connection
    except (*kind.errors, RefusedError) as error:
        text = str(error) if isinstance(error, RefusedError) else connection.explanation(error)[:LONGEST_MESSAGE]
        text = " ".join(text.split()).rstrip(".")
        text = text.replace(address.password, "***") if len(address.password) > 3 else text
        doing = "opened" if not is_open else f"written, and {connection.state}" if writing else "read"
        raise TabtwinError(f"{address} could not be {doing}: {text}.") from None
    except BaseException:
        if connection.state not in (UNCHANGED, None):
            warn(f"{address} {connection.state}.")
        raise
    finally:
        connection.cleanup.close()
