"""A database's table as plain data. Its expressions are in the SQL of its `system`."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

from tabtwin.tables.names import outer_name

System = Literal["sqlite", "postgres", "mysql", "duckdb"]
Family = Literal[
    "integer", "decimal", "float", "boolean", "text", "enum", "uuid", "date", "datetime", "time", "interval",
    "json", "array", "range", "binary", "other",
]  # fmt: skip
Enforced = Literal["always", "for new rows", "never"]
NUMBERS = ("integer", "decimal", "float")
TIMES = ("date", "datetime", "time")


@dataclass(frozen=True, kw_only=True)
class SqlType:
    family: Family
    native: str = ""  # as its system spells it
    length: int | None = None  # in characters
    precision: int | None = None
    scale: int = 0
    bits: int = 64
    unsigned: bool = False
    zoned: bool = False
    labels: list[str] = field(default_factory=list)
    name: list[str] = field(default_factory=list)  # of an enum, after its schema unless that is the default
    largest_unit: Literal["second", "day", "month"] = "second"  # that its intervals are counted in
    item: "SqlType | None" = None  # of an array, or of a range's bounds
    fields: int = 0  # of a composite type

    @property
    def limits(self) -> tuple[float, float] | None:
        if self.family == "integer":
            return (0, 2**self.bits - 1) if self.unsigned else (-(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1)
        if self.family == "decimal" and self.precision:
            step = 10.0 ** max(-self.scale, self.precision - self.scale - 15)  # a float has about 15 digits
            highest = round(10.0 ** (self.precision - self.scale) - step, max(self.scale, 0))
            return 0 if self.unsigned else -highest, highest
        return None


@dataclass(frozen=True, kw_only=True)
class ColumnDefinition:
    name: str
    type: SqlType
    nullable: bool = True
    default: str | None = None
    generated: str | None = None
    numbering: Literal["serial", "by default", "always"] | None = None  # the last two are identities
    sequence: str = ""  # the name of the one that numbers it, which other columns may share
    domain: list[str] = field(default_factory=list)  # its name, as an enum's
    collation: str = ""
    unread: bool = False  # a harmless value stands in for each real one
    hash_scheme: str = ""  # of the passwords in such a column
    storage_classes: str = ""  # of a copied SQLite column that mixes them, a letter for each row


@dataclass(frozen=True, kw_only=True)
class ForeignKey:
    columns: list[str]
    to: str
    at: list[str]
    on_delete: str = ""
    on_update: str = ""
    deferrable: Literal["", "immediate", "deferred"] = ""
    enforced: Enforced = "always"


@dataclass(frozen=True, kw_only=True)
class Index:
    name: str = ""  # none for a unique constraint
    columns: list[str]  # all that it reads, in its order if it has no expressions
    expressions: list[str] = field(default_factory=list)
    unique: bool = True
    where: str | None = None
    nulls_distinct: bool = True
    # Of an exclusion constraint: the column, or the SQL, of the range that may not overlap where the rest is equal.
    without_overlaps: str = ""

    @property
    def is_plain_unique(self) -> bool:
        return self.unique and not (self.expressions or self.where or self.without_overlaps)


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str = ""
    sql: str
    columns: list[str]
    origin: Literal["table", "domain", "partitions"] = "table"
    enforced: Enforced = "always"


@dataclass(frozen=True, kw_only=True)
class Clause:
    """A piece of a table's definition in its system's own words, from which that system makes the table again.

    Its SQL has slots for the {table}, for its own {name}, for the {other} table, and for the object that it is {on}.
    """

    kind: Literal[
        "type", "null", "default", "formula", "numbering", "collation", "primary key", "unique constraint", "index",
        "check", "foreign key", "exclusion", "partitioning", "inheritance", "option", "comment", "object",
        "uncarried",
    ]  # fmt: skip
    # Within CREATE TABLE, or a statement before it, after it, once the rows are in, or once all keys are.
    place: Literal["column", "table", "options", "before", "after", "filled", "last"]
    sql: str  # none for what is uncarried, whose name says what it is
    columns: list[str] = field(default_factory=list)  # all that it reads; in a column's line, that one first
    name: str = ""
    schema: str = ""  # of an object or a partition
    other: str = ""
    at: list[str] = field(default_factory=list)  # the other table's columns
    on: str = ""  # the full name of an object or a partition that an earlier clause makes

    @property
    def title(self) -> str:
        """For a note. It holds no literal."""
        if self.kind == "uncarried":
            return self.name
        if self.kind == "option":
            words = re.sub(r"^ALTER TABLE \S+ (ALTER COLUMN \".*\" )?|\s*[('].*", "", self.sql) or "an option"
            return " of ".join([words, *self.columns[:1]])
        if self.kind == "object" or not self.columns:
            return " ".join(filter(None, ["the", self.kind, self.name or self.on]))
        columns = self.columns[:1] if self.place == "column" else self.columns
        return f"the {'nullability' if self.kind == 'null' else self.kind} of {', '.join(columns)}"


@dataclass(frozen=True, kw_only=True)
class Partitioning:
    """As models of release 0.1 hold it. Later ones have clauses."""

    by: str
    bounds: dict[str, str]  # for each partition


@dataclass(frozen=True, kw_only=True)
class TableDefinition:
    system: System
    schema: str = ""  # none: the default one
    default_schema: str = ""
    table: str
    columns: list[ColumnDefinition]
    primary_key: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)  # none for a view, a query or a file
    partitioning: Partitioning | None = None
    is_public: bool = False  # its literals may leave
    is_copied: bool = False  # its rows are the real ones, so a target may not change them
    spared: str = ""  # the condition on a target's rows that outlast a refresh
    fingerprints: list[str] = field(default_factory=list)  # of its database, which must never become a target

    @property
    def name(self) -> str:
        return full_name(self.schema, self.table)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> ColumnDefinition | None:
        return next((column for column in self.columns if column.name == outer_name(name)), None)

    @property
    def unique(self) -> list[Index]:
        """With the key."""
        return [Index(columns=self.primary_key)] * bool(self.primary_key) + [
            index for index in self.indexes if index.unique
        ]

    @property
    def telling(self) -> set[str]:
        """The columns that tell rows apart, or point at one."""
        return {name for index in self.unique for name in index.columns} | self.linked

    @property
    def linked(self) -> set[str]:
        return {name for link in self.foreign_keys for name in link.columns}

    def requires(self, names: Collection[str]) -> bool:
        """Whether any of these columns may not be empty."""
        return any(not column.nullable for column in map(self.column, names) if column)

    def is_unique(self, name: str) -> bool:
        """Whether no value of this column may repeat, at least in the rows of a partial index."""
        return any(_indexed(index) == [outer_name(name)] for index in self.unique)

    def keeping(self, names: Collection[str]) -> "TableDefinition":
        kept = set(map(outer_name, names))
        is_whole = kept >= set(self.names)
        return replace(
            self,
            columns=[column for column in self.columns if column.name in kept],
            primary_key=self.primary_key if kept >= set(self.primary_key) else [],
            foreign_keys=[link for link in self.foreign_keys if kept >= set(link.columns)],
            indexes=[index for index in self.indexes if kept >= set(index.columns)],
            checks=[check for check in self.checks if kept >= set(check.columns)],
            clauses=[clause for clause in self.clauses if kept >= set(clause.columns)],
            partitioning=self.partitioning if is_whole else None,
        )


def _indexed(index: Index) -> list[str]:
    """Without the columns that only its condition reads."""
    if not index.expressions:
        return index.columns
    return [name for name in index.columns if any(name.lower() in sql.lower() for sql in index.expressions)]


def full_name(schema: str, table: str) -> str:
    return f"{schema}.{table}" if schema else table
