"""SQLite's tables, from its pragmas and its CREATE statements."""

from collections import defaultdict
from dataclasses import replace

from tabtwin.constraints.tokens import Sql
from tabtwin.databases.connection import Catalog, Connection
from tabtwin.databases.statements import uncarried, with_index, with_parents, with_statement
from tabtwin.databases.type_names import type_named
from tabtwin.tables.definitions import ColumnDefinition, TableDefinition

OTHERS = {"view": "view", "virtual": "virtual table"}


def read_catalog(source: Connection) -> Catalog:
    kinds = dict(source.rows("SELECT name, type FROM pragma_table_list WHERE schema = 'main'"))
    statements = defaultdict(list)
    for kind, name, table, sql in source.rows("SELECT type, name, tbl_name, sql FROM sqlite_master WHERE sql NOT NULL"):
        statements[table.lower()].append((kind, name, Sql.of(sql, "sqlite")))
    names = [name for own in statements.values() for kind, name, _ in own if kind in ("table", "view")]
    names = [name for name in names if not name.startswith("sqlite_")]
    # SQLite takes a table for part of a search index by its name alone.
    indexed = {content_of(sql) for own in statements.values() for _, name, sql in own if kinds.get(name) == "virtual"}
    kinds |= {name: "table" for name in names if kinds[name] == "shadow" and name.lower() in indexed}
    tables = {name: _table(source, name, statements[name.lower()]) for name in names if kinds[name] == "table"}
    others = {
        name: (OTHERS[kinds[name]], TableDefinition(system="sqlite", table=name, columns=[]))
        for name in names
        if kinds[name] in OTHERS
    }
    return Catalog(with_parents(tables), others)


def content_of(statement: Sql) -> str:
    """The table whose texts a search index holds, in lower case, if they are not its own."""
    return next(
        (
            item.value(2).lower()
            for item in statement.inside().items()
            if item.word(0) == "CONTENT" and item.word(1) == "="
        ),
        "",
    )


def _table(source: Connection, name: str, statements: list[tuple[str, str, Sql]]) -> TableDefinition:
    rows = source.rows('SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?)', name)
    is_lone_key = sum(bool(row[3]) for row in rows) == 1
    columns = []
    for own, native, not_null, in_key in rows:
        counts = bool(in_key) and is_lone_key and native.upper() == "INTEGER"
        own_type = type_named(str(Sql.of(native, "sqlite")), "sqlite")  # it may have a comment inside
        columns.append(
            ColumnDefinition(
                name=own, type=own_type, nullable=not (not_null or counts), numbering="serial" if counts else None
            )
        )
    table = TableDefinition(system="sqlite", table=name, columns=columns)
    for kind, title, sql in sorted(statements, key=lambda row: row[0] != "table"):
        if kind == "table":
            table = with_statement(table, sql, sql[sql.bracket().stop + 1 :].items())
        elif kind == "index":
            table = with_index(table, title, sql)
        else:
            table = replace(table, clauses=[*table.clauses, uncarried(f"the trigger {title}")])
    return table
