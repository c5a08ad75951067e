"""SQLite's tables, from its pragmas and its CREATE statements."""

import itertools
from dataclasses import replace

from tabtwin.tables.constraints.definitions import ColumnDefinition, ForeignKey, Index, TableDefinition
from tabtwin.tables.constraints.expressions import check_of
from tabtwin.tables.databases.connection import Catalog, Connection
from tabtwin.tables.databases.statements import Statement, index_from
from tabtwin.tables.databases.type_names import type_named

COLLATIONS = ("NOCASE", "RTRIM")  # any other is the application's own


def read_catalog(source: Connection) -> Catalog:
    statements = dict(source.rows("SELECT name, sql FROM sqlite_master WHERE type != 'trigger'"))
    listed = source.rows("SELECT name, type FROM pragma_table_list WHERE schema = 'main'")
    kinds = {name: kind for name, kind in listed if not name.startswith("sqlite_")}
    tables = {name: _table(source, name, statements) for name in statements if kinds.get(name) == "table"}
    others = [name for name in statements if kinds.get(name) in ("view", "virtual")]
    views = {name: TableDefinition(system="sqlite", table=name, columns=[]) for name in others}
    return Catalog({name: replace(one, links=_links(source, one, tables)) for name, one in tables.items()}, views)


def _table(source: Connection, name: str, statements: dict[str, str]) -> TableDefinition:
    rows = source.rows('SELECT name, type, "notnull", dflt_value, pk FROM pragma_table_xinfo(?)', name)
    key = [row[0] for row in sorted(rows, key=lambda row: row[4]) if row[4]]
    names = [row[0] for row in rows]
    statement = Statement(statements[name], "sqlite")
    items = statement.items(statement.bracketed(0))
    columns = []
    for (own, native, not_null, default, _), item in zip(rows, items, strict=False):
        words = {statement.word(place): place for place in statement.outermost(item[1:])}
        collation = statement.name(words["COLLATE"] + 1).upper() if "COLLATE" in words else ""
        counts = key == [own] and native.upper() == "INTEGER"
        columns.append(
            ColumnDefinition(
                name=own,
                type=type_named(native, "sqlite"),
                nullable=not (not_null or counts),
                default=default,
                generated=statement.text(statement.bracketed(words["AS"])) if "AS" in words else None,
                numbering=("by default" if "AUTOINCREMENT" in words else "serial") if counts else None,
                collation=collation if collation in COLLATIONS else "",
            )
        )
    checks = []
    for place in statement.outermost(statement.bracketed(0)):
        if statement.word(place) == "CHECK":
            title = statement.name(place - 1) if statement.word(place - 2) == "CONSTRAINT" else ""
            checks.append(check_of(title, statement.text(statement.bracketed(place)), "sqlite", names))
    indexes = []
    for index, origin in reversed(source.rows("SELECT name, origin FROM pragma_index_list(?)", name)):
        if origin == "c":
            indexes.append(index_from(index, statements[index], "sqlite", names))
        elif origin == "u":
            indexes.append(
                Index(columns=[row[0] for row in source.rows("SELECT name FROM pragma_index_info(?)", index)])
            )
    return TableDefinition(system="sqlite", table=name, columns=columns, key=key, indexes=indexes, checks=checks)


def _links(source: Connection, table: TableDefinition, tables: dict[str, TableDefinition]) -> list[ForeignKey]:
    """Names ignore letter case, and SQLite accepts a link to what does not exist."""
    by_lower = {name.lower(): one for name, one in tables.items()}
    rows = source.rows(
        'SELECT id, "table", "from", "to", on_update, on_delete FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq',
        table.table,
    )
    [(sql,)] = source.rows("SELECT sql FROM sqlite_master WHERE type = 'table' AND name = ?", table.table)
    links = []
    for _, group in itertools.groupby(rows, lambda row: row[0]):
        _, to, columns, at, on_update, on_delete = zip(*group, strict=True)
        if parent := by_lower.get(to[0].lower()):
            known = {name.lower(): name for name in parent.names}
            targets = [known[name.lower()] for name in at if name and name.lower() in known] if at[0] else parent.key
            link = ForeignKey(
                columns=list(columns), to=parent.name, at=targets, on_delete=on_delete[0], on_update=on_update[0]
            )
            if len(targets) == len(columns):
                links.append(replace(link, deferrable="deferred" if "INITIALLY DEFERRED" in sql.upper() else ""))
    return links
