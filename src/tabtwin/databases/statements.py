"""A table's definition from the text of its CREATE statements, as SQLite, MySQL and DuckDB give them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tabtwin.constraints.dialects import DIALECTS, SqlDialect
from tabtwin.constraints.tokens import Sql
from tabtwin.databases.connection import RefusedError
from tabtwin.tables.definitions import (
    Check,
    Clause,
    ColumnDefinition,
    ForeignKey,
    Index,
    TableDefinition,
    full_name,
)

OF_TABLE: dict[str, Any] = {
    "PRIMARY": "primary key",
    "UNIQUE": "unique constraint",
    "CHECK": "check",
    "FOREIGN": "foreign key",
}
OF_COLUMN: dict[str, Any] = OF_TABLE | {
    "REFERENCES": "foreign key",
    "DEFAULT": "default",
    "COMMENT": "comment",
    "AUTO_INCREMENT": "numbering",
    **dict.fromkeys(("NOT", "NULL"), "null"),
    **dict.fromkeys(("COLLATE", "CHARACTER"), "collation"),
    **dict.fromkeys(("GENERATED", "AS"), "formula"),
    **dict.fromkeys(("ON", "INVISIBLE", "SRID", "USING", "WITH", "WITHOUT"), "option"),
}
NEEDS_NEXT = {"NOT": "NULL", "CHARACTER": "SET", "ON": "UPDATE", "WITH": "SYSTEM", "WITHOUT": "SYSTEM"}
CONTINUED = ("NOT", "SET", "DEFAULT", "ALWAYS", "CONSTRAINT", "REFERENCES", "COLLATE")  # no clause starts after these
ROW_NUMBERS = ("rowid", "oid", "_rowid_")
SQL_WORDS = ("NULL", "TRUE", "FALSE", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP")


def with_statement(table: TableDefinition, statement: Sql, options: Sequence[Sql]) -> TableDefinition:
    """`table` has its columns, with their types and whether they may be null. The rest comes from the statement."""
    waiting = set(table.names)
    for item in statement.inside().items():
        if item.value(0) not in waiting:
            for piece in item.cut(_starts(item, OF_TABLE)):
                table = _with_clause(table, piece, None)
            continue
        name = item.value(0)
        waiting.remove(name)
        starts = list(_starts(item[1:], OF_COLUMN))
        pieces = item[1:].cut(starts)
        own_type = "" if starts[:1] == [0] or not pieces else str(pieces.pop(0))
        table = _adding(table, Clause(kind="type", place="column", sql=own_type, columns=[name]))
        for piece in pieces:
            table = _with_clause(table, piece, name)
    for option in options:
        is_partitioning = option.word(0) == "PARTITION"
        columns = option.inside().columns(table.names) if is_partitioning else []
        kind: Any = "partitioning" if is_partitioning else "comment" if option.word(0) == "COMMENT" else "option"
        table = _adding(table, Clause(kind=kind, place="options", sql=str(option), columns=columns))
    return table


def _starts(item: Sql, kinds: Mapping[str, object]) -> Iterator[int]:
    is_in_link = False
    for place in item.outermost():
        word = item.word(place)
        is_known = word in kinds and NEEDS_NEXT.get(word, item.word(place + 1)) == item.word(place + 1)
        is_within = item.word(place - 1) in CONTINUED or (word == "ON" and is_in_link)
        if word == "CONSTRAINT" or (is_known and not is_within):
            is_in_link = word == "REFERENCES"
            yield from [place] * (item.word(place - 2) != "CONSTRAINT")


def _adding(table: TableDefinition, clause: Clause) -> TableDefinition:
    return replace(table, clauses=[*table.clauses, clause])


def _with_clause(table: TableDefinition, piece: Sql, column: str | None) -> TableDefinition:
    is_named = piece.word(0) == "CONSTRAINT"
    name = piece.value(1) if is_named else ""
    body = piece[2 * is_named :]
    kind = (OF_COLUMN if column else OF_TABLE).get(body.word(0), "index" if body.find("KEY") is not None else "option")
    if kind in ("default", "check", "formula"):
        body = _with_texts(body, table.names, start=1 if kind == "default" else body.bracket().start)
    own = [column] * bool(column)
    reads = body.inside().columns(table.names) if kind in ("check", "formula") or not column else []
    if kind == "default" and body.word(1) == "(":
        reads = body[1:].columns(table.names)
    clause = Clause(
        kind=kind,
        place="column" if column else "table",
        sql=str(body),
        columns=list(dict.fromkeys([*filter(None, own), *reads])),
        name=name,
    )
    if kind == "foreign key":
        table, clause = _with_link(table, clause, body)
    elif kind == "check":
        enforced: Any = "never" if body.find("ENFORCED") else "always"
        check = Check(name=name, sql=str(body.inside()), columns=reads, enforced=enforced)
        table = replace(table, checks=[*table.checks, check])
    elif kind in ("primary key", "unique constraint", "index"):
        table = _with_key(table, clause, body)
    elif column:
        columns = [_with_attribute(one, kind, body) if one.name == column else one for one in table.columns]
        table = replace(table, columns=columns)
    if is_named:
        is_global = DIALECTS[table.system].check_names_are_global
        clause = replace(clause, sql=f"CONSTRAINT {'{name}' if is_global else piece[1:2]} {clause.sql}")
    return _adding(table, clause)


def _with_texts(sql: Sql, names: list[str], start: int) -> Sql:
    """With proper quotes round each text, where SQLite takes a name that is no column's for one."""
    dialect = DIALECTS[sql.system]
    for place in range(start, len(sql)) if dialect.reads_unknown_names_as_text else ():
        token = sql.tokens[place]
        is_bare_default = (
            place == 1 and len(sql) == 2 and token.kind in ("word", "name") and token.word not in SQL_WORDS
        )
        is_collation = sql.word(place - 1) == "COLLATE" or sql.word(place + 1) in (".", "(")
        if is_bare_default or (
            token.kind == "name" and not is_collation and not sql.column_at(place, [*names, *ROW_NUMBERS])
        ):
            sql = sql.replacing(slice(place, place + 1), dialect.literal(token.value))
    return sql


def _with_attribute(column: ColumnDefinition, kind: str, body: Sql) -> ColumnDefinition:
    if kind == "default" and body.word(1) != "NULL":
        value = body[1:].unwrapped()
        if value.word(0) == "NEXTVAL" and value.bracket().stop == len(value) - 1:
            sequence = ".".join(token.value for token in value.inside() if token.word != ".")
            return replace(column, numbering="serial", sequence=sequence)
        return replace(column, default=str(value))
    if kind == "formula" and body.find("(") is not None:
        return replace(column, generated=str(body.inside()))
    if kind == "formula":  # the start or the end of a versioned row
        return replace(column, generated="NULL")
    if body.word(0) == "COLLATE":
        return replace(column, collation=body.value(1))
    return replace(column, numbering="serial") if kind == "numbering" else column


def _with_key(table: TableDefinition, clause: Clause, body: Sql) -> TableDefinition:
    if body.word(0) in ("FULLTEXT", "SPATIAL", "VECTOR"):
        return table
    unique = clause.kind != "index"
    if clause.place == "column":
        index = Index(columns=clause.columns)
    else:
        name = body.value(body.bracket().start - 2) if body.word(body.bracket().start - 2) == "" else ""
        index = index_of(name, body.inside().items(), None, unique=unique, names=table.names)
    if clause.kind == "primary key":
        table = replace(table, primary_key=index.columns)
    return (
        table
        if clause.kind == "primary key" and index.is_plain_unique
        else replace(table, indexes=[*table.indexes, index])
    )


def _with_link(table: TableDefinition, clause: Clause, body: Sql) -> tuple[TableDefinition, Clause]:
    parent = body.qualified_name((body.find("REFERENCES") or 0) + 1)
    *schema, to = [token.value for token in body[parent] if token.word != "."]
    at = [item.value(0) for item in body.inside(parent.stop).items()] if body.word(parent.stop) == "(" else []
    words = " ".join(token.word for token in body[parent.stop :])
    on_delete, on_update = (
        next((one for one in ("CASCADE", "SET NULL", "SET DEFAULT", "RESTRICT") if f"ON {event} {one}" in words), "")
        for event in ("DELETE", "UPDATE")
    )
    defers = "DEFERRABLE" in words and "NOT DEFERRABLE" not in words
    link = ForeignKey(
        columns=clause.columns,
        to=full_name("".join(schema[-1:]) or table.schema, to),
        at=at,
        on_delete=on_delete,
        on_update=on_update,
        deferrable=("deferred" if "DEFERRED" in words else "immediate") if defers else "",
    )
    clause = replace(clause, sql=str(body.replacing(parent, "{other}")), other=link.to, at=at)
    return replace(table, foreign_keys=[*table.foreign_keys, link]), clause


def index_of(name: str, parts: Sequence[Sql], where: Sql | None, *, unique: bool, names: list[str]) -> Index:
    parts = [part[: part.find("ASC", "DESC", "COLLATE")].unwrapped() for part in parts]
    texts = []
    for part in parts:
        has_length = len(part) == 4 and part.tokens[0].kind == "name" and part.tokens[2].kind == "number"
        texts.append(
            f"LEFT({part[:1]}, {part.value(2)})" if has_length and unique else str(part[:1] if has_length else part)
        )
    is_plain = where is None and all(len(Sql.of(text, parts[0].system)) == 1 for text in texts)
    # SQLite takes a name in single quotes too.
    reads = [[part.value(0)] if len(part) == 1 and part.value(0) in names else part.columns(names) for part in parts]
    columns = [name for own in [*reads, where.columns(names) if where else []] for name in own]
    return Index(
        name=name,
        columns=list(dict.fromkeys(columns)),
        expressions=[] if is_plain else texts,
        unique=unique,
        where=str(where) if where else None,
    )


def with_index(table: TableDefinition, name: str, statement: Sql) -> TableDefinition:
    """With what a CREATE INDEX says."""
    on = statement.find("ON") or 0
    rest = statement[statement.qualified_name(on + 1).stop :]
    rest = _with_texts(rest, table.names, start=0)
    where = rest.find("WHERE")
    unique = statement.word(1) == "UNIQUE"
    condition = None if where is None else rest[where + 1 :]
    index = index_of(name, rest.inside().items(), condition, unique=unique, names=table.names)
    sql = f"CREATE {'UNIQUE ' * unique}INDEX {{name}} ON {{table}} {rest}"
    clause = Clause(kind="index", place="filled", sql=sql, columns=index.columns, name=name)
    return replace(_adding(table, clause), indexes=[*table.indexes, index])


def with_parents(tables: Mapping[str, TableDefinition]) -> dict[str, TableDefinition]:
    """With each foreign key's parent as it names itself. A statement may use another letter case, or no columns."""
    by_lower = {name.lower(): one for name, one in tables.items()}

    def settled(to: str, at: list[str]) -> tuple[str, list[str]]:
        parent = tables.get(to) or by_lower.get(to.lower())
        if parent is None:
            return to, at
        known = {name.lower(): name for name in parent.names}
        return parent.name, [known[name.lower()] for name in at if name.lower() in known] if at else parent.primary_key

    result = {}
    for name, table in tables.items():
        links = [replace(link, to=to, at=at) for link in table.foreign_keys for to, at in [settled(link.to, link.at)]]
        clauses = [replace(one, other=to, at=at) for one in table.clauses for to, at in [settled(one.other, one.at)]]
        # SQLite accepts a foreign key to what does not exist.
        result[name] = replace(
            table, foreign_keys=[one for one in links if len(one.at) == len(one.columns)], clauses=clauses
        )
    return result


def uncarried(title: str) -> Clause:
    """For what a new table never gets, so that a note names it."""
    return Clause(kind="uncarried", place="after", sql="", name=title)


def by_name(tables: Iterable[TableDefinition]) -> dict[str, TableDefinition]:
    named: dict[str, TableDefinition] = {}
    for table in tables:
        if named.setdefault(table.name, table) is not table:
            raise RefusedError(f"two tables are called {table.name}, one of them by its schema. Rename one")
    return named


def comment(dialect: SqlDialect, column: str, text: str | None) -> list[Clause]:
    """The statement for a comment, if there is one. With no column it is the table's."""
    what = f"COLUMN {{table}}.{dialect.name(column)}" if column else "TABLE {table}"
    sql = f"COMMENT ON {what} IS {dialect.literal(text or '')}"
    return [Clause(kind="comment", place="after", sql=sql, columns=[column] * bool(column))] * bool(text)
