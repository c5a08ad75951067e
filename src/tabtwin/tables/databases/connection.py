"""What each system's connection must do, and the way to one."""

import abc
import contextlib
import hashlib
import importlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from tabtwin.errors import TabtwinError, listing
from tabtwin.tables.constraints.definitions import ColumnDefinition, ForeignKey, System, TableDefinition
from tabtwin.tables.databases.address import Address

HASH_RANGE = 2**31
CONNECT_SECONDS = 10
LOCK_SECONDS = 30
TITLES = {"sqlite": "SQLite", "postgres": "PostgreSQL", "mysql": "MySQL", "duckdb": "DuckDB"}
LONGEST_MESSAGE = 300
FETCHED_CELLS = 500_000  # each is a Python object for a moment


@dataclass(frozen=True)
class Catalog:
    tables: dict[str, TableDefinition]
    views: dict[str, TableDefinition]  # and what else is no plain table; with no columns


@dataclass(frozen=True, kw_only=True)
class Load:
    """One table of a target, and its rows."""

    definition: TableDefinition  # in the target's terms
    is_new: bool
    columns: list[ColumnDefinition]  # those that are written
    batches: Iterable[pl.DataFrame]
    highest: dict[str, int] = field(default_factory=dict)  # so far, in each column that counts by itself

    def frames(self) -> Iterator[pl.DataFrame]:
        for frame in self.batches:
            for values, column in zip(frame, self.columns, strict=True):
                top = values.cast(pl.Int64, strict=False).max() if column.numbering else None
                if isinstance(top, int):
                    self.highest[column.name] = max(top, self.highest.get(column.name, top))
            yield frame


class Connection(abc.ABC):
    """In one transaction from start to end. Unless it is `writing`, that is a read-only snapshot."""

    system: ClassVar[System]
    errors: ClassVar[tuple[type[Exception], ...]]  # the driver's
    quote: ClassVar[str] = '"'

    def __init__(self, address: Address, *, writing: bool) -> None:
        self.address = address
        self.writing = writing
        self.cleanup = contextlib.ExitStack()  # closes it, which undoes what was not committed

    @abc.abstractmethod
    def open(self) -> None: ...

    @abc.abstractmethod
    def rows(self, sql: str, *values: object) -> list[Any]:
        """Run one statement."""

    @abc.abstractmethod
    def catalog(self) -> Catalog: ...

    @abc.abstractmethod
    def described(self, query: str) -> list[ColumnDefinition]: ...

    @abc.abstractmethod
    def identities(self) -> list[object]:
        """Two connections that share one of these are to the same database, however they came there."""

    @abc.abstractmethod
    def selected(self, column: ColumnDefinition) -> str:
        """The SQL that reads a column in a form that `cells.typed` takes."""

    @abc.abstractmethod
    def hashed(self, names: Sequence[str]) -> str:
        """The SQL of a number below HASH_RANGE that depends on these columns alone."""

    @abc.abstractmethod
    def batches(self, query: str, columns: Sequence[ColumnDefinition], size: int) -> Iterator[list[pl.Series]]:
        """At least one batch, of about `size` rows."""

    @abc.abstractmethod
    def load(self, groups: list[list[Load]], emptied: list[TableDefinition]) -> None:
        """Empty, create, fill and commit. Parents come first, and the tables of a cycle are one group."""

    def explanation(self, error: Exception) -> str:
        return str(error)

    def has_type(self, native: str) -> bool:
        return True

    def replace_bad_text(self) -> None:  # noqa: B027 (only SQLite stores any)
        """From now on, bytes that are no text get a replacement character, and cause no error."""

    def name(self, name: str) -> str:
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def names(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.name, names))

    def qualified(self, schema: str, name: str) -> str:
        return ".".join(map(self.name, filter(None, [schema, name])))

    def table(self, definition: TableDefinition) -> str:
        return self.qualified(definition.schema, definition.table)

    def source(self, definition: TableDefinition) -> str:
        """What follows FROM."""
        return self.table(definition)

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def has_rows(self, definition: TableDefinition) -> bool:
        return bool(self.rows(f"SELECT 1 FROM {self.source(definition)} LIMIT 1"))

    def matches(self, link: ForeignKey, child: str, parent: str) -> str:
        """The condition that joins the tables of these two aliases."""
        pairs = zip(link.columns, link.at, strict=True)
        return " AND ".join(f"{child}.{self.name(own)} = {parent}.{self.name(at)}" for own, at in pairs)

    def check_links(self, table: TableDefinition, tables: Mapping[str, TableDefinition], title: str = "") -> None:
        """For the systems that cannot put off their own check until all rows are in."""
        for link in (link for link in table.links if link.to in tables):
            matches = self.matches(link, "c", "p")
            joined = f"{self.table(table)} c LEFT JOIN {self.table(tables[link.to])} p ON {matches}"
            is_orphan = " AND ".join(
                f"c.{self.name(own)} IS NOT NULL AND p.{self.name(at)} IS NULL"
                for own, at in zip(link.columns, link.at, strict=True)
            )
            if self.rows(f"SELECT 1 FROM {joined} WHERE {is_orphan} LIMIT 1"):
                raise TabtwinError(
                    f"{self.address} could not be written, and is as it was: {title or table.name!r} would have a "
                    f"{listing(link.columns)} that no row of {link.to!r} has."
                )

    def fingerprints(self) -> list[str]:
        return [hashlib.sha256(repr(one).encode()).hexdigest()[:32] for one in self.identities()]


class FileConnection(Connection):
    """To a database that is one file."""

    @property
    def _path(self) -> Path:
        assert self.address.path
        return self.address.path

    def identities(self) -> list[object]:
        return [str(self._path.resolve())]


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
        kind = importlib.import_module(f"tabtwin.tables.databases.{system}.connection").CONNECTION
    except ImportError:
        raise TabtwinError(
            f'{TITLES[system]} needs its driver. Install the extra for it: pip install "tabtwin[{system}]"'
        ) from None
    connection: Connection = kind(address, writing=writing)
    is_open = False
    try:
        connection.open()
        is_open = True
        yield connection
    except kind.errors as error:
        text = " ".join(connection.explanation(error).split())[:LONGEST_MESSAGE].rstrip(".")
        text = text.replace(address.password, "***") if len(address.password) > 3 else text
        if not is_open:
            raise TabtwinError(f"{address} could not be opened: {text}.") from None
        doing = "written, and is as it was" if writing else "read"
        raise TabtwinError(f"{address} could not be {doing}: {text}.") from None
    finally:
        connection.cleanup.close()
