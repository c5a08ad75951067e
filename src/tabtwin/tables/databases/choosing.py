"""Which of a database's tables are read, and which of their columns are not."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, listing, unknown, warn
from tabtwin.tables.constraints.definitions import ColumnDefinition, TableDefinition
from tabtwin.tables.constraints.stand_ins import is_opaque, is_secret
from tabtwin.tables.databases.connection import Connection
from tabtwin.tables.table import ReadOptions, check_names

# A table is modelled for a twin, copied into one as public, or wanted by the user as it is stored.
Purpose = Literal["modelled", "copied", "stored"]
QUERY = "query"
MIGRATION_TABLES = re.compile(
    "(?i)(_prisma|_sqlx|django|knex|schema)_migrations(_lock)?|__efmigrationshistory|alembic_version|sequelizemeta"
    "|ar_internal_metadata|databasechangelog(lock)?|doctrine_migration_versions|flyway_schema_history|goose_db_version"
)


@dataclass(frozen=True)
class Relation:
    definition: TableDefinition
    sql: str  # what follows FROM


def matching_name(name: str, names: Collection[str]) -> str | None:
    """As SQL does, it takes a name in another letter case, unless that leaves a doubt."""
    near = [one for one in names if one.lower() == name.lower()]
    return name if name in names else near[0] if len(near) == 1 else None


def chosen_relations(source: Connection, options: ReadOptions, named: Collection[str] = ()) -> dict[str, Relation]:
    """A `named` table is read even if it looks like a record of migrations."""
    if options.query is not None and options.tables:
        raise TabtwinError(f"Give {argument('table')} or {argument('query')}, not both.")
    if options.query is not None:
        # The line break ends a comment.
        return {QUERY: _described(source, QUERY, f"({options.query.strip().rstrip(';')}\n) AS q")}
    catalog = source.catalog()
    marks = source.fingerprints()
    tables = {
        name: Relation(replace(one, fingerprints=marks), source.source(one))
        for name, one in catalog.tables.items()
        if one.columns and not (source.address.schema and one.schema)
    }
    if options.tables:
        names = [_found(name, [*tables, *catalog.views]) for name in options.tables]
        return {name: tables.get(name) or _described(source, name, source.table(catalog.views[name])) for name in names}
    if views := [name for name, one in catalog.views.items() if not (source.address.schema and one.schema)]:
        warn(f"Views are left out, since they hold no rows of their own: {listing(views, 6)}.")
    kept = {
        name: one
        for name, one in tables.items()
        if not MIGRATION_TABLES.fullmatch(one.definition.table) or name in named
    }
    if len(kept) < len(tables):
        warn(f"Left out as a record of migrations: {listing(tables.keys() - kept.keys())}. To copy it, make it public.")
    if not kept:
        raise TabtwinError(f"{source.address} has no table that can be read.")
    return kept


def _found(name: str, names: list[str]) -> str:
    in_a_schema = [one for one in names if one.endswith(f".{name}")]
    found = matching_name(name, names) or (in_a_schema[0] if len(in_a_schema) == 1 else None)
    if found is None:
        raise unknown("table", name, names)
    return found


def _described(source: Connection, name: str, sql: str) -> Relation:
    columns = source.described(sql)
    check_names([column.name for column in columns], f"The {name}")
    definition = TableDefinition(system=source.system, table=name, columns=columns, fingerprints=source.fingerprints())
    return Relation(definition, sql)


def with_stand_ins(relation: Relation, purpose: Purpose) -> Relation:
    """A value that tells rows apart is read all the same, so that the invented ones can avoid it."""
    definition = relation.definition
    telling = definition.telling

    def read_as(column: ColumnDefinition) -> ColumnDefinition:
        if purpose == "copied" and column.type.family == "interval":  # as text, since a month is no number of seconds
            return replace(column, type=replace(column.type, family="other"))
        is_hidden = is_secret(column) if purpose == "copied" else is_secret(column) or is_opaque(column.type)
        if purpose == "stored" or not is_hidden or (column.name in telling and purpose == "modelled"):
            return column
        return replace(column, unread=True)

    return replace(relation, definition=replace(definition, columns=list(map(read_as, definition.columns))))


def note_unread(definitions: Iterable[TableDefinition]) -> None:
    if names := [f"{one.name}.{column.name}" for one in definitions for column in one.columns if column.unread]:
        warn(f"Not read, and so neither modelled nor audited: {listing(names)}. Each gets one harmless value.")
