"""DuckDB's tables, from its own table functions."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from tabtwin.tables.constraints.definitions import ColumnDefinition, ForeignKey, Index, TableDefinition, full_name
from tabtwin.tables.constraints.expressions import check_of
from tabtwin.tables.databases.connection import Catalog, Connection
from tabtwin.tables.databases.statements import index_from
from tabtwin.tables.databases.type_names import type_named

CONSTRAINT = "constraint_type, constraint_column_names, expression, referenced_table, referenced_column_names"


def read_catalog(source: Connection) -> Catalog:
    def listed(function: str, columns: str, name: str = "table_name") -> dict[tuple[str, str], list[Any]]:
        grouped = defaultdict(list)
        own = "database_name = current_database()"
        for schema, table, *rest in source.rows(f"SELECT schema_name, {name}, {columns} FROM {function}() WHERE {own}"):
            grouped["" if schema == "main" else schema, table].append(rest)
        return grouped

    columns = listed("duckdb_columns", "column_name, data_type, is_nullable, column_default, is_generated")
    constraints = listed("duckdb_constraints", CONSTRAINT)
    indexes = listed("duckdb_indexes", "index_name, sql")
    tables = {}
    for own in listed("duckdb_tables", "1"):
        table = TableDefinition(
            system="duckdb", schema=own[0], table=own[1], columns=[_column(*row) for row in columns[own]]
        )
        table = replace(table, indexes=[index_from(name, sql, "duckdb", table.names) for name, sql in indexes[own]])
        tables[table.name] = _with_constraints(table, constraints[own])
    others = [own for own, rows in listed("duckdb_views", "internal", "view_name").items() if not rows[0][0]]
    views = [TableDefinition(system="duckdb", schema=schema, table=name, columns=[]) for schema, name in others]
    return Catalog(tables, {view.name: view for view in views})


def _column(name: str, native: str, nullable: bool, default: str | None, is_generated: bool) -> ColumnDefinition:
    column = ColumnDefinition(name=name, type=type_named(native, "duckdb"), nullable=nullable)
    if is_generated:
        return replace(column, generated=default)
    return (
        replace(column, numbering="serial")
        if (default or "").startswith("nextval(")
        else replace(column, default=default)
    )


def _with_constraints(table: TableDefinition, rows: list[Any]) -> TableDefinition:
    for kind, columns, sql, to, at in rows:
        if kind == "PRIMARY KEY":
            table = replace(table, key=columns)
        elif kind == "UNIQUE":
            table = replace(table, indexes=[*table.indexes, Index(columns=columns)])
        elif kind == "CHECK":
            table = replace(table, checks=[*table.checks, check_of("", sql, "duckdb", table.names)])
        elif kind == "FOREIGN KEY":
            link = ForeignKey(columns=columns, to=full_name(table.schema, to), at=at)
            table = replace(table, links=[*table.links, link])
    return table
