"""Creating tables from their clauses. The target is the judge of each, and what it refuses is named.

A model may come from anyone. So a clause is sent only if it stays in its place, has a shape that its dialect allows,
and calls no function that could change or reveal anything.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from tabtwin.constraints.dialects import DIALECTS, LOCAL_ENGINES, SqlDialect
from tabtwin.constraints.tokens import Sql, Token
from tabtwin.databases.translating import nearest_type
from tabtwin.databases.type_names import type_named
from tabtwin.errors import listing
from tabtwin.losses import lose
from tabtwin.tables.definitions import Clause, System, TableDefinition, full_name

WITHIN = ("column", "table", "options")
ELSEWHERE = ("SELECT", "DIRECTORY", "CONNECTION")  # they lead to other rows, files or servers


def is_allowed(clause: Clause, system: System) -> bool:
    dialect = DIALECTS[system]
    sql = Sql.of(clause.sql, system)
    for place, token in enumerate(sql):
        is_engine = token.word == "ENGINE" and clause.place == "options"
        is_keyword = token.word in ELSEWHERE and not sql.column_at(place, clause.columns)
        if (
            is_keyword
            or token.word == "SELECT"
            or (is_engine and not re.fullmatch(LOCAL_ENGINES, sql.value(place + 2)))
        ):
            return False
    if clause.place in ("column", "table"):
        return sql.is_closed() and sql.find(",") is None and (clause.kind == "type" or len(sql) > 0)
    shapes = dialect.options if clause.place == "options" else dialect.statements
    return sql.is_closed() and re.match(shapes, sql.outline(), re.IGNORECASE) is not None


class Place(Protocol):
    """Where tables are created: a connection, or a dump."""

    dialect: SqlDialect

    def rows(self, sql: str, *values: object) -> list[Any]: ...
    def attempt(self, sql: str) -> bool: ...
    def qualified(self, schema: str, name: str) -> str: ...
    def table(self, definition: TableDefinition) -> str: ...
    def create_schema(self, name: str) -> None: ...
    def has_object(self, schema: str, name: str) -> bool: ...
    def has_name(self, schema: str, name: str) -> bool: ...
    def unsafe_functions(self, names: set[str]) -> set[str]: ...


class Creator:
    """`places` has the tables that clauses may name, each as it is called in the target."""

    def __init__(self, target: Place, places: Mapping[str, TableDefinition]) -> None:
        self._target = target
        self.places = dict(places)
        self.made: dict[str, str] = {}  # the objects and partitions of this run, with their SQL names
        self.reuses_objects = False
        self.lost: dict[str, list[str]] = defaultdict(list)  # by table

    def create(self, definition: TableDefinition) -> TableDefinition:
        """Make the table, but for the clauses that wait for its rows. Returns its definition as it was made."""
        if definition.schema:
            self._target.create_schema(definition.schema)
        self.run(definition, "before")
        usable = self._usable(definition, [one for one in definition.clauses if one.place in WITHIN])
        if not self._target.attempt(self._statement(definition, usable)):
            kept = self._accepted(definition, usable)
            self.lost[definition.name] += [one.title for one in usable if one not in kept]
            usable = kept
            self._target.rows(self._statement(definition, usable))
        self.run(definition, "after")
        return self._as_created(definition, usable)

    def run(self, definition: TableDefinition, place: str) -> None:
        """Send the statements of one place."""
        target = self._target
        for clause in self._usable(definition, [one for one in definition.clauses if one.place == place]):
            if clause.on and clause.on not in self.made:
                continue
            is_made = clause.kind in ("object", "partitioning") and bool(clause.name)
            if is_made and clause.schema:
                target.create_schema(clause.schema)
            if clause.kind == "object" and clause.name and target.has_object(clause.schema, clause.name):
                self.reuses_objects |= full_name(clause.schema, clause.name) not in self.made
                continue
            name = self._name(definition, clause)
            if not target.attempt(self._text(definition, clause, name)):
                self.lost[definition.name].append(clause.title)
            elif is_made:
                self.made[full_name(clause.schema, clause.name)] = name

    def note_losses(self) -> None:
        tables = defaultdict(list)
        for name, titles in self.lost.items():
            for title in dict.fromkeys(titles):
                tables[title].append(name)
        if tables:
            texts = [f"{title} ({listing(names, 3)})" for title, names in tables.items()]
            lose(
                "definitions",
                f"The new tables lack what could not be carried over: {'; '.join(texts)}.",
                table=listing([name for name, titles in self.lost.items() if titles], 3),
            )

    def _usable(self, definition: TableDefinition, clauses: Sequence[Clause]) -> list[Clause]:
        target = self._target
        system = target.dialect.system
        calls = [Sql.of(clause.sql, system).calls() for clause in clauses]
        unsafe = target.unsafe_functions(set().union(*calls)) if any(calls) else set()
        usable = []
        for clause, own in zip(clauses, calls, strict=True):
            other = self.places.get(clause.other)
            has_other = not clause.other or (other is not None and set(clause.at) <= set(other.names))
            if has_other and own.isdisjoint(unsafe) and is_allowed(clause, system):
                usable.append(clause)
            else:
                self.lost[definition.name].append(clause.title)
        return usable

    def _name(self, definition: TableDefinition, clause: Clause) -> str:
        """An object keeps its name, since other clauses use it. Anything else gets another if that one is taken."""
        target = self._target
        name = clause.name
        number = 1
        while (
            "{name}" in clause.sql
            and clause.kind != "object"
            and target.has_name(clause.schema or definition.schema, name)
        ):
            number += 1
            name = f"{clause.name[:50]}_{number}"
        return (
            target.qualified(clause.schema, name)
            if clause.kind in ("object", "partitioning")
            else target.dialect.name(name)
        )

    def _text(self, definition: TableDefinition, clause: Clause, name: str = "") -> str:
        target = self._target

        def filled(place: int, token: Token) -> str:
            match token.text if token.kind == "slot" else "":
                case "{table}":
                    return target.table(self.places[definition.name])
                case "{other}" if clause.other:
                    return target.table(self.places[clause.other])
                case "{name}":
                    return name or self._name(definition, clause)
                case "{on}" if clause.on:
                    return self.made[clause.on]
            return token.text

        return Sql.of(clause.sql, target.dialect.system).mapped(filled)

    def _statement(self, definition: TableDefinition, clauses: Sequence[Clause]) -> str:
        dialect = self._target.dialect
        texts = defaultdict(list)
        for clause in sorted(clauses, key=lambda one: one.kind != "type"):
            texts[clause.place, *clause.columns[: clause.place == "column"]].append(self._text(definition, clause))
        typed = {clause.columns[0] for clause in clauses if clause.kind == "type" and clause.columns}
        lines = []
        for column in definition.columns:
            nearest = [] if column.name in typed else [nearest_type(definition, column, dialect)]
            lines.append(" ".join(filter(None, [dialect.name(column.name), *nearest, *texts["column", column.name]])))
        table = self._target.table(self.places[definition.name])
        body = ",\n  ".join([*lines, *texts["table",]])
        return f"CREATE TABLE {table} (\n  {body}\n) {dialect.option_separator.join(texts['options',])}".rstrip()

    def _accepted(self, definition: TableDefinition, clauses: list[Clause]) -> list[Clause]:
        """The clauses with which the table can be made, found by halving. One may need a later one, so twice over."""
        target = self._target
        drop = f"DROP TABLE {target.table(self.places[definition.name])}"
        target.rows(self._statement(definition, []))  # a fault that no clause causes ends the work here
        target.rows(drop)
        kept: list[Clause] = []

        def add(some: list[Clause]) -> None:
            if some and target.attempt(self._statement(definition, [one for one in clauses if one in kept + some])):
                target.rows(drop)
                kept.extend(some)
            elif len(some) > 1:
                add(some[: len(some) // 2])
                add(some[len(some) // 2 :])

        for _ in range(2):
            add(sorted((one for one in clauses if one not in kept), key=lambda one: one.kind != "type"))
        return [one for one in clauses if one in kept]

    def _as_created(self, definition: TableDefinition, clauses: Iterable[Clause]) -> TableDefinition:
        dialect = self._target.dialect
        held = {(clause.kind, *clause.columns[:1]) for clause in clauses}
        columns = []
        for column in definition.columns:
            if ("type", column.name) not in held:
                column = replace(column, type=type_named(nearest_type(definition, column, dialect), dialect.system))
            columns.append(column if ("formula", column.name) in held else replace(column, generated=None))
        declared = [(one.columns, one.other) for one in definition.clauses if one in clauses or one.place not in WITHIN]
        links = [link for link in definition.foreign_keys if (link.columns, link.to) in declared]
        return replace(definition, columns=columns, foreign_keys=links)


def with_shared_enums(definitions: Mapping[str, TableDefinition]) -> dict[str, TableDefinition]:
    """Each table keeps its own labels of an enum type, and the type that they share gets them all."""
    labels: dict[tuple[str, str], list[str]] = defaultdict(list)

    def is_enum(clause: Clause) -> bool:
        return clause.sql.startswith("CREATE TYPE {name} AS ENUM")

    for definition in definitions.values():
        for clause in filter(is_enum, definition.clauses):
            merged = labels[clause.schema, clause.name]
            place = 0
            for token in (one for one in Sql.of(clause.sql, definition.system) if one.kind == "string"):
                if token.text not in merged:
                    merged.insert(place, token.text)
                place = merged.index(token.text) + 1

    def shared(clause: Clause) -> Clause:
        listed = ", ".join(labels[clause.schema, clause.name])
        return replace(clause, sql=f"CREATE TYPE {{name}} AS ENUM ({listed})") if is_enum(clause) else clause

    return {name: replace(one, clauses=list(map(shared, one.clauses))) for name, one in definitions.items()}
