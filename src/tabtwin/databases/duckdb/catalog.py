"""DuckDB's tables, from its own table functions and its CREATE statements."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tabtwin.constraints.dialects import DUCKDB
from tabtwin.constraints.tokens import Sql
from tabtwin.databases.connection import Catalog, Connection, RefusedError
from tabtwin.databases.statements import by_name, comment, uncarried, with_index, with_parents, with_statement
from tabtwin.databases.type_names import type_named
from tabtwin.tables.definitions import Clause, ColumnDefinition, TableDefinition, full_name

LARGEST = 2**63 - 1
NESTED = """
SELECT parent_schema || '.' || schema_name FROM duckdb_schemas()
WHERE database_name = current_database() AND parent_schema NOTNULL"""


def read_catalog(source: Connection) -> Catalog:
    def listed(function: str, columns: str, name: str = "table_name") -> dict[tuple[str, str], list[Any]]:
        grouped = defaultdict(list)
        own = "database_name = current_database()"
        for schema, table, *rest in source.rows(f"SELECT schema_name, {name}, {columns} FROM {function}() WHERE {own}"):
            grouped["" if schema == "main" else schema, table].append(rest)
        return grouped

    for (nested,) in source.rows(NESTED):  # the catalog gives its tables as those of a schema at the top
        raise RefusedError(f"its schema {nested} is nested, which is not supported. Move what it holds, and drop it")
    columns = listed("duckdb_columns", "column_name, data_type, is_nullable, comment")
    indexes = listed("duckdb_indexes", "index_name, sql")
    triggers = listed("duckdb_triggers", "trigger_name")
    sequences = listed("duckdb_sequences", "increment_by, min_value, max_value, cycle", "sequence_name")
    tables = []
    for own, [(sql, remark)] in listed("duckdb_tables", "sql, comment").items():
        declared = [
            ColumnDefinition(name=name, type=type_named(native, "duckdb"), nullable=nullable)
            for name, native, nullable, _ in columns[own]
        ]
        table = TableDefinition(system="duckdb", schema=own[0], table=own[1], columns=declared)
        table = with_statement(table, Sql.of(sql, "duckdb"), [])
        for name, statement in indexes[own]:
            table = with_index(table, name, Sql.of(statement.rstrip("; "), "duckdb"))
        comments = {"": remark} | {row[0]: row[3] for row in columns[own]}
        more = [*_sequences(table, sequences), *(one for pair in comments.items() for one in comment(DUCKDB, *pair))]
        more += [uncarried(f"the trigger {name}") for (name,) in triggers[own]]
        tables.append(replace(table, clauses=[*table.clauses, *more]))
    others = [own for own, rows in listed("duckdb_views", "internal", "view_name").items() if not rows[0][0]]
    views = [TableDefinition(system="duckdb", schema=schema, table=name, columns=[]) for schema, name in others]
    return Catalog(with_parents(by_name(tables)), {view.name: ("view", view) for view in views})


def _sequences(table: TableDefinition, sequences: dict[tuple[str, str], list[Any]]) -> Iterator[Clause]:
    """With no start, since DuckDB gives the next number for that."""
    defaults = [Sql.of(clause.sql, "duckdb") for clause in table.clauses if clause.kind == "default"]
    named = [sql.value(place + 2) for sql in defaults for place in range(len(sql)) if sql.word(place) == "NEXTVAL"]
    used = {name.replace('"', "").lower().removeprefix("main.") for name in named}
    for (schema, name), [(step, least, most, cycles)] in sequences.items():
        if full_name(schema, name).lower() in used or (schema == table.schema and name.lower() in used):
            options = f" INCREMENT BY {step}" * (step != 1) + f" MINVALUE {least}" * (least != 1)
            options += f" MAXVALUE {most}" * (most != LARGEST) + " CYCLE" * cycles
            yield Clause(
                kind="object", place="before", sql=f"CREATE SEQUENCE {{name}}{options}", name=name, schema=schema
            )
