"""The tables of MySQL or MariaDB, from information_schema and their CREATE statements."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tabtwin.constraints.dialects import MYSQL
from tabtwin.constraints.tokens import Sql
from tabtwin.databases.connection import Catalog, Connection
from tabtwin.databases.creating import is_allowed
from tabtwin.databases.statements import uncarried, with_parents, with_statement
from tabtwin.databases.type_names import type_named
from tabtwin.tables.definitions import Check, Clause, ColumnDefinition, SqlType, TableDefinition

DRAFT_PREFIX = "_tabtwin_draft_"
TABLES = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = database() ORDER BY 1"
COLUMNS = """
SELECT table_name, column_name, column_type, is_nullable, collation_name
FROM information_schema.columns WHERE table_schema = database() ORDER BY ordinal_position"""
TRIGGERS = "SELECT event_object_table, trigger_name FROM information_schema.triggers WHERE trigger_schema = database()"
SEQUENCE = "increment, minimum_value, maximum_value, start_value, cycle_option"
USUAL_SEQUENCE = ["1", "1", str(2**63 - 2), "1", "0"]
SHAPES = "geometry|(multi)?(point|linestring|polygon)|geom(etry)?collection"
VERSIONED = re.compile(r"(?s)'(?:[^'\\]|\\.)*'|`[^`]*`|/\*M?!\d*(?P<sql>(?:'(?:[^'\\]|\\.)*'|.)*?)\*/")
PREFIXES = ("DEFAULT", "DATA", "INDEX")  # of a table's option


def read_catalog(source: Connection) -> Catalog:
    def listed(sql: str) -> list[list[Any]]:
        return [[cell and cell.decode(errors="replace") for cell in row] for row in source.rows(sql)]

    kinds = {name: kind for name, kind in listed(TABLES) if not name.startswith(DRAFT_PREFIX)}
    columns, triggers = (_by_table(listed(sql)) for sql in (COLUMNS, TRIGGERS))
    sequences = {
        name: listed(f"SELECT {SEQUENCE} FROM {MYSQL.name(name)}")[0]
        for name, kind in kinds.items()
        if kind == "SEQUENCE"
    }
    tables = {}
    for name in (name for name, kind in kinds.items() if kind in ("BASE TABLE", "SYSTEM VERSIONED")):
        # A role that may only read is shown checks and actions here, and not in information_schema.
        table = _table(name, columns[name], listed(f"SHOW CREATE TABLE {MYSQL.name(name)}")[0][1])
        clauses = [own for clause in table.clauses for own in _with_own_sequences(clause, sequences)]
        tables[name] = replace(
            table, clauses=[*clauses, *(uncarried(f"the trigger {one}") for (one,) in triggers[name])]
        )
    views = [TableDefinition(system="mysql", table=name, columns=[]) for name, kind in kinds.items() if "VIEW" in kind]
    return Catalog(with_parents(tables), {view.name: ("view", view) for view in views})


def _by_table(rows: list[Any]) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for name, *rest in rows:
        grouped[name].append(rest)
    return grouped


def own_type(native: str, srid: str = "") -> SqlType:
    """A shape's type is named as PostGIS names it, since PostgreSQL's own point is another thing."""
    return type_named(f"geometry({native},{srid or 0})" if re.fullmatch(SHAPES, native) else native, "mysql")


def _table(name: str, rows: list[Any], text: str) -> TableDefinition:
    statement = Sql.of(VERSIONED.sub(lambda found: found[0] if found["sql"] is None else found["sql"], text), "mysql")
    items = statement.inside().items()
    srids = {item.value(0): item.value(place + 1) for item in items if (place := item.find("SRID"))}
    columns = [
        ColumnDefinition(
            name=own, type=own_type(native, srids.get(own, "")), nullable=nullable == "YES", collation=collation or ""
        )
        for own, native, nullable, collation in rows
    ]
    options = list(_options(statement[statement.bracket().stop + 1 :]))
    table = with_statement(TableDefinition(system="mysql", table=name, columns=columns), statement, options)
    # The options of a table that lies elsewhere may hold a password.
    clauses = [
        one if one.kind != "option" or is_allowed(one, "mysql") else replace(one, sql="") for one in table.clauses
    ]
    partitioned = [check for option in options if option.word(0) == "PARTITION" for check in _partitions(option, table)]
    return _without_garbled(_with_json(replace(table, clauses=clauses, checks=[*table.checks, *partitioned])))


def _without_garbled(table: TableDefinition) -> TableDefinition:
    """The catalog shows a ? for a character of four bytes in a label or a default, so no such text can be trusted."""
    for clause in table.clauses:
        texts = [token.value for token in Sql.of(clause.sql, "mysql") if token.kind == "string"]
        column = table.column(clause.columns[0]) if clause.kind in ("type", "default") else None
        if column and (not column.collation or "mb4" in column.collation) and re.search("[?\ufffd]", "".join(texts)):
            plain = (
                replace(column, default=None) if clause.kind == "default" else replace(column, type=own_type("text"))
            )
            table = replace(
                table,
                columns=[plain if one is column else one for one in table.columns],
                clauses=[uncarried(clause.title) if one is clause else one for one in table.clauses],
            )
    return table


def _options(tail: Sql) -> Iterator[Sql]:
    """Without AUTO_INCREMENT, which counts the real rows."""
    end = tail.find("PARTITION")
    head = tail[:end]
    named = [place - 1 - (head.word(place - 2) in PREFIXES) for place in head.outermost() if head.word(place) == "="]
    bare = [place for place in head.outermost() if head.word(place) in ("WITH", "TABLESPACE")]
    yield from (option for option in head.cut([*named, *bare]) if option.word(0) != "AUTO_INCREMENT")
    if end is not None:
        yield tail[end:]


def _partitions(option: Sql, table: TableDefinition) -> Iterator[Check]:
    """What a row must meet to have a partition, where one value decides that."""
    key = option.inside()
    if option.word(2) not in ("RANGE", "LIST") or len(key.items()) > 1:
        return
    last = max(place for place in option.outermost() if option.word(place) == "(")
    bounds = [item[item.find("VALUES", "DEFAULT") :] for item in option.inside(last).items()]
    if any(token.word in ("MAXVALUE", "DEFAULT") for bound in bounds for token in bound[:5]):
        return
    values = [str(bound.inside()) for bound in bounds]
    sql = f"({key}) < {values[-1]}" if option.word(2) == "RANGE" else f"({key}) IN ({', '.join(values)})"
    yield Check(sql=sql, columns=key.columns(table.names), origin="partitions")


def _with_json(table: TableDefinition) -> TableDefinition:
    """MariaDB's JSON is text with a check."""
    of_json = [check for check in table.checks if re.fullmatch(r"json_valid\(`([^`]|``)+`\)", check.sql)]
    names = {name for check in of_json for name in check.columns}
    columns = [
        replace(one, type=type_named("json", "mysql"), collation="") if one.name in names else one
        for one in table.columns
    ]
    return replace(table, columns=columns, checks=[check for check in table.checks if check not in of_json])


def _with_own_sequences(clause: Clause, sequences: dict[str, list[str]]) -> Iterator[Clause]:
    """MariaDB names a sequence with its database, and a twin must never draw from the source's."""
    sql = Sql.of(clause.sql, "mysql")
    for place in reversed([place for place in range(len(sql)) if sql.word(place) in ("NEXTVAL", "LASTVAL")]):
        name = sql.inside(place).tokens[-1].value if sql.word(place + 1) == "(" else ""
        sql = sql.replacing(sql.bracket(place), MYSQL.name(name)) if name else sql
        yield from [Clause(kind="object", place="before", sql="CREATE SEQUENCE {name}", name=name)] * bool(name)
        if sequences.get(name, USUAL_SEQUENCE) != USUAL_SEQUENCE:
            step, least, most, start, cycles = sequences[name]
            options = f"INCREMENT BY {step} MINVALUE {least} MAXVALUE {most} START WITH {start} RESTART WITH {start}"
            text = f"ALTER SEQUENCE {{on}} {options}" + " CYCLE" * int(cycles)
            yield Clause(kind="numbering", place="before", sql=text, on=name)
    yield replace(clause, sql=str(sql))
