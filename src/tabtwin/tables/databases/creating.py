"""A table's definition in a target's own terms, and the statements that create it there."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from tabtwin.errors import listing, warn
from tabtwin.tables.constraints.definitions import (
    Check,
    ColumnDefinition,
    ForeignKey,
    Index,
    SqlType,
    System,
    TableDefinition,
)
from tabtwin.tables.constraints.expressions import rewritten, rewritten_type
from tabtwin.tables.databases.connection import Connection
from tabtwin.tables.databases.type_names import name_in, type_named

ACTIONS = ("CASCADE", "SET NULL", "SET DEFAULT", "RESTRICT")
PLAIN_TYPE = r"[A-Za-z_][\w ]*(\(-?\d+(, ?-?\d+)?\))?[A-Za-z ]*(\[\d*\])*|"


def translated(definition: TableDefinition, target: Connection) -> TableDefinition:
    """Every piece of SQL in the result was written here."""
    lost: list[str] = []

    def sql(text: str | None, what: str, names: Collection[str] = definition.names) -> str | None:
        result = text and rewritten(text, definition.system, target.system, list(names))
        if text and not result:
            lost.append(what)
        return result

    indexed = definition.telling | {name for index in definition.indexes for name in index.columns}
    columns = [
        replace(
            _column(column, definition.system, target, indexed=column.name in indexed),
            default=sql(column.default, f"the default of {column.name}", ()),
            generated=sql(column.generated, f"the formula of {column.name}"),
        )
        for column in definition.columns
    ]
    is_same = definition.system == target.system
    checks = [
        replace(check, sql=text, origin=check.origin if is_same else "table")
        for check in definition.checks
        if check.origin != "partitions" and (text := sql(check.sql, f"the check {check.sql[:60]}"))
    ]
    indexes = []
    for index in definition.indexes:
        texts = [*index.expressions, *filter(None, [index.where])]
        own = [rewritten(text, definition.system, target.system, definition.names) or "" for text in texts]
        if all(own) and _can_index(index, target.system):
            indexes.append(replace(index, expressions=own[: len(index.expressions)], where=index.where and own[-1]))
        elif index.unique:
            lost.append(f"the unique index {index.name}")
    if lost:
        warn(f"The new table {definition.name!r} lacks what could not be carried over: {listing(lost, 4)}.")
    has_schemas = target.system in ("postgres", "duckdb")
    return replace(
        definition,
        system=target.system,
        schema=definition.schema if has_schemas else "",
        table=definition.table if has_schemas else definition.name,
        columns=columns,
        checks=checks,
        indexes=indexes,
        partitioning=definition.partitioning if is_same else None,
    )


def _can_index(index: Index, system: System) -> bool:
    return not ((index.where and system in ("mysql", "duckdb")) or (index.expressions and system == "mysql"))


def _column(column: ColumnDefinition, source: System, target: Connection, *, indexed: bool) -> ColumnDefinition:
    own = column.type
    labelled = own.item or own
    system = target.system
    if source == system == "postgres" and labelled.name:
        native = type_name(target, labelled.name) + "[]" * (own.item is not None)
        return replace(column, type=replace(own, native=native))
    if own.labels and (system in ("mysql", "duckdb") if own.family == "enum" else source == system == "mysql"):
        native = f"{'ENUM' if own.family == 'enum' else 'SET'}({', '.join(map(target.literal, own.labels))})"
        return replace(
            column, type=replace(own, native=native), domain=[], collation=column.collation * (source == system)
        )
    if source == system and (own.native or system == "sqlite"):
        safe = own.native if re.fullmatch(PLAIN_TYPE, own.native) else rewritten_type(own.native, system)
        if safe is not None and target.has_type(safe):
            return replace(column, type=replace(own, native=safe))
        warn(f"The target has no type {own.native[:40]}, so column {column.name!r} gets a plainer one.")
    nearest = type_named(name_in(own, system, indexed=indexed), system)
    kept = replace(nearest, family="enum", labels=own.labels) if own.family == "enum" else nearest
    return replace(column, type=kept, domain=[], collation="")


def type_name(target: Connection, name: list[str]) -> str:
    return target.qualified("".join(name[:-1]), name[-1])


def create_table(
    target: Connection, definition: TableDefinition, numbering: Callable[[ColumnDefinition], str], *clauses: str
) -> str:
    """`numbering` gives the words that make a column count by itself."""
    columns = [
        _column_line(target, column, numbering(column) if column.numbering else "") for column in definition.columns
    ]
    checks = [_check_line(target, check) for check in definition.checks if check.origin == "table"]
    return f"CREATE TABLE {target.table(definition)} (\n  " + ",\n  ".join([*columns, *clauses, *checks]) + "\n)"


def _column_line(target: Connection, column: ColumnDefinition, numbering: str) -> str:
    name = target.name(column.name)
    own = column.type
    words = [name, type_name(target, column.domain) if column.domain else own.native]
    if column.collation:
        words.append(f"COLLATE {target.name(column.collation)}")
    if column.generated:
        words.append(f"GENERATED ALWAYS AS ({column.generated}) {'VIRTUAL' if target.system == 'duckdb' else 'STORED'}")
    elif not column.nullable:
        words.append("NOT NULL")
    if numbering or column.default:
        words.append(numbering or f"DEFAULT ({column.default})")
    if _is_text_enum(own):
        words.append(f"CHECK ({name} IN ({', '.join(map(target.literal, own.labels))}))")
    return " ".join(filter(None, words))


def _is_text_enum(own: SqlType) -> bool:
    return own.family == "enum" and not own.name and not own.native.startswith("ENUM(")


def _check_line(target: Connection, check: Check) -> str:
    is_named = check.name and target.system != "mysql"  # there a name is taken in the whole database
    return f"{f'CONSTRAINT {target.name(check.name)} ' if is_named else ''}CHECK ({check.sql})"


def key_clauses(target: Connection, definition: TableDefinition) -> list[str]:
    key = [f"PRIMARY KEY ({target.names(definition.key)})"] if definition.key else []
    return key + [
        f"UNIQUE ({target.names(index.columns)})" for index in definition.indexes if _is_constraint(index, target)
    ]


def _is_constraint(index: Index, target: Connection) -> bool:
    """Only PostgreSQL lets a link that is declared with its table point at an index that comes later."""
    return index.is_plain_unique and not (index.name and target.system == "postgres")


def link_clause(target: Connection, link: ForeignKey, parent: TableDefinition) -> str:
    words = [f"FOREIGN KEY ({target.names(link.columns)}) REFERENCES {target.table(parent)} ({target.names(link.at)})"]
    for event, action in (("DELETE", link.on_delete), ("UPDATE", link.on_update)):
        if action in ACTIONS and target.system != "duckdb":
            words.append(f"ON {event} {action}")
    if link.deferrable and target.system in ("postgres", "sqlite"):
        words.append(f"DEFERRABLE INITIALLY {'DEFERRED' if link.deferrable == 'deferred' else 'IMMEDIATE'}")
    return " ".join(words)


def create_indexes(target: Connection, definition: TableDefinition, taken: set[str]) -> Iterator[str]:
    """`taken` has the names of the target's indexes and tables so far, in lower case."""
    for index in definition.indexes:
        if _is_constraint(index, target):
            continue
        name = index.name or f"{definition.table}_index"
        while name.lower() in taken:
            name = f"{name[:50]}_{len(taken)}"
        taken.add(name.lower())
        parts = ", ".join(f"({sql})" for sql in index.expressions) or target.names(index.columns)
        where = f" WHERE {index.where}" if index.where else ""
        kind = "UNIQUE INDEX" if index.unique else "INDEX"
        yield f"CREATE {kind} {target.name(name)} ON {target.table(definition)} ({parts}){where}"
