"""The tables of MySQL or MariaDB, from information_schema."""

import itertools
import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

from tabtwin.tables.constraints.definitions import ColumnDefinition, ForeignKey, Index, TableDefinition
from tabtwin.tables.constraints.expressions import check_of, index_of
from tabtwin.tables.databases.connection import Catalog, Connection
from tabtwin.tables.databases.statements import Statement
from tabtwin.tables.databases.type_names import type_named

DRAFT_PREFIX = "_tabtwin_draft_"
TABLES = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = database() ORDER BY 1"
COLUMNS = """
SELECT table_name, column_name, column_type, is_nullable, column_default, extra, generation_expression, collation_name
FROM information_schema.columns WHERE table_schema = database() ORDER BY ordinal_position"""
INDEXES = """
SELECT table_name, index_name, non_unique, column_name, sub_part FROM information_schema.statistics
WHERE table_schema = database() AND index_type IN ('BTREE', 'HASH') ORDER BY index_name, seq_in_index"""
LINKS = """
SELECT table_name, constraint_name, column_name, referenced_table_name, referenced_column_name
FROM information_schema.key_column_usage WHERE table_schema = database() AND referenced_table_schema = database()
ORDER BY constraint_name, ordinal_position"""


def read_catalog(source: Connection) -> Catalog:
    kinds = {name: kind for name, kind in source.rows(TABLES) if not name.startswith(DRAFT_PREFIX)}
    columns, indexes, links = (_by_table(source.rows(sql)) for sql in (COLUMNS, INDEXES, LINKS))
    is_maria = "mariadb" in source.rows("SELECT version()")[0][0].lower()
    tables = {}
    for name in (name for name, kind in kinds.items() if kind in ("BASE TABLE", "SYSTEM VERSIONED")):
        # A role that may only read is shown checks and actions here, and not in information_schema.
        statement = source.rows(f"SHOW CREATE TABLE {source.name(name)}")[0][1]
        table = TableDefinition(
            system="mysql",
            table=name,
            columns=[_column(source, row, is_maria=is_maria) for row in columns[name]],
            links=[
                _link(source, list(rows), statement) for _, rows in itertools.groupby(links[name], lambda row: row[0])
            ],
        )
        tables[name] = _with_checks(_with_indexes(source, table, indexes[name]), statement)
    views = [TableDefinition(system="mysql", table=name, columns=[]) for name, kind in kinds.items() if "VIEW" in kind]
    return Catalog(tables, {view.name: view for view in views})


def _by_table(rows: list[Any]) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for name, *rest in rows:
        grouped[name].append([cell.decode() if isinstance(cell, bytes) else cell for cell in rest])
    return grouped


def _column(source: Connection, row: list[Any], *, is_maria: bool) -> ColumnDefinition:
    name, native, nullable, default, extra, formula, collation = row
    is_bare = not is_maria and default is not None and "DEFAULT_GENERATED" not in extra and not native.startswith("bit")
    return ColumnDefinition(
        name=name,
        type=type_named(native, "mysql"),
        nullable=nullable == "YES",
        default=source.literal(default) if is_bare else None if default == "NULL" else default,
        generated=formula or None,
        numbering="serial" if "auto_increment" in extra else None,
        collation=collation or "",
    )


def _link(source: Connection, rows: list[Any], statement: str) -> ForeignKey:
    titles, columns, to, at = zip(*rows, strict=True)
    line = statement.partition(f"CONSTRAINT {source.name(titles[0])} FOREIGN")[2].partition("\n")[0]
    actions = dict(re.findall("ON (DELETE|UPDATE) (CASCADE|RESTRICT|SET NULL)", line))
    on_delete, on_update = (actions.get(event, "") for event in ("DELETE", "UPDATE"))
    return ForeignKey(columns=list(columns), to=to[0], at=list(at), on_delete=on_delete, on_update=on_update)


def _with_indexes(source: Connection, table: TableDefinition, rows: list[Any]) -> TableDefinition:
    key: list[str] = []
    indexes: list[Index] = []
    for name, group in itertools.groupby(rows, lambda row: row[0]):
        _, repeats, columns, lengths = zip(*group, strict=True)
        if name == "PRIMARY":
            key = list(columns)
        elif all(columns) and not (any(lengths) and int(repeats[0])):
            parts = [source.name(column) for column in columns]
            indexes.append(index_of(name, parts, None, unique=not int(repeats[0]), system="mysql", names=table.names))
    return replace(table, key=key, indexes=indexes)


def _with_checks(table: TableDefinition, sql: str) -> TableDefinition:
    """MariaDB's JSON is text with a check."""
    statement = Statement(sql, "mysql")
    places = [place for place in statement.outermost(statement.bracketed(0)) if statement.word(place) == "CHECK"]
    checks = [check_of("", statement.text(statement.bracketed(place)), "mysql", table.names) for place in places]
    of_json = [check for check in checks if re.fullmatch(r"json_valid\(`([^`]|``)+`\)", check.sql)]
    names = {name for check in of_json for name in check.columns}
    columns = [
        replace(one, type=type_named("json", "mysql"), collation="") if one.name in names else one
        for one in table.columns
    ]
    return replace(table, columns=columns, checks=[check for check in checks if check not in of_json])
