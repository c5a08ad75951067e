"""A table's definition as clauses of a target's system, with a name for all that the target is not told."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from tabtwin.constraints.dialects import SqlDialect
from tabtwin.constraints.expressions import rewritten
from tabtwin.constraints.tokens import Sql
from tabtwin.databases.type_names import name_in, type_named
from tabtwin.tables.definitions import (
    Clause,
    ColumnDefinition,
    ForeignKey,
    Index,
    SqlType,
    TableDefinition,
)

ACTIONS = ("CASCADE", "SET NULL", "SET DEFAULT", "RESTRICT")
KEYS = ("primary key", "unique constraint", "index", "foreign key")
NEVER_TRANSLATED = ("collation", "exclusion", "partitioning", "inheritance", "option", "comment", "uncarried")
# The words of a key or an index that say nothing which a translation could lose.
PLAIN_WORDS = """
ACTION ADD ALTER ASC BTREE CONSTRAINT CREATE DELETE FOREIGN INDEX KEY NO ON PRIMARY REFERENCES TABLE UNIQUE UPDATE
USING"""


def translated(
    definition: TableDefinition, dialect: SqlDialect, parents: Mapping[str, TableDefinition]
) -> tuple[TableDefinition, list[str]]:
    """The definition with clauses that `dialect` reads, and what is lost. `parents` are the target's own tables."""
    if definition.clauses and definition.system == dialect.system:
        return definition, []
    translator = Translator(definition, dialect, parents)
    clauses = list(translator.clauses())
    types = {one.columns[0]: one.sql for one in clauses if one.kind == "type"}
    columns = [
        replace(one, type=_as_named(one.type, types[one.name], definition, dialect)) for one in definition.columns
    ]
    lost = list(translator.lost)
    if definition.clauses:
        lost += [
            f"the type of {old.name}"
            for old, new in zip(definition.columns, columns, strict=True)
            if _is_weaker(new.type, old.type)
        ]
        lost += _unsaid(definition, clauses, dialect)
    is_flat = not dialect.has_schemas
    place = {"schema": "" if is_flat else definition.schema, "table": definition.name if is_flat else definition.table}
    return replace(definition, system=dialect.system, columns=columns, clauses=clauses, **place), lost  # type: ignore[arg-type]


def nearest_type(definition: TableDefinition, column: ColumnDefinition, dialect: SqlDialect) -> str:
    sets = [
        definition.primary_key,
        *(one.columns for one in definition.indexes),
        *(one.columns for one in definition.foreign_keys),
    ]
    return name_in(column.type, dialect, widest_index=max((len(one) for one in sets if column.name in one), default=0))


def _as_named(own: SqlType, native: str, definition: TableDefinition, dialect: SqlDialect) -> SqlType:
    if definition.system == dialect.system and own.native:
        return own
    return replace(type_named(native, dialect.system), largest_unit=own.largest_unit)


def _is_weaker(new: SqlType, old: SqlType) -> bool:
    """Whether the target's type means less than the source's did. An enum is kept by a check."""
    family = new.family if old.family != "enum" else "enum"
    return (
        (family, new.zoned) != (old.family, old.zoned)
        or old.unsigned > new.unsigned
        or bool(old.length and not new.length)
    )


def _unsaid(definition: TableDefinition, clauses: list[Clause], dialect: SqlDialect) -> Iterator[str]:
    """The source's clauses that have no translation, and the keywords of its keys that the translation lacks."""
    said = {token.word for clause in clauses for token in Sql.of(clause.sql, dialect.system)}
    said |= {*PLAIN_WORDS.split(), *map(str.upper, definition.names)}
    for clause in definition.clauses:
        if clause.kind in NEVER_TRANSLATED or (clause.kind == "object" and clause.sql.startswith("CREATE DOMAIN")):
            yield clause.title
        elif clause.kind in KEYS and not clause.on:
            sql = Sql.of(clause.sql, definition.system)
            sql = sql[: sql.find("WHERE")]
            known = said | {clause.name.upper(), *map(str.upper, clause.at)}
            words = [one.word for place, one in enumerate(sql) if one.kind == "word" and sql.word(place - 1) != "::"]
            if unsaid := [word for word in words if word not in known]:
                yield f"{' '.join(dict.fromkeys(unsaid))} in {clause.title}"


class Translator:
    """Writes clauses from a definition's other fields, which say what every system understands."""

    def __init__(
        self, definition: TableDefinition, dialect: SqlDialect, parents: Mapping[str, TableDefinition]
    ) -> None:
        self._definition = definition
        self._dialect = dialect
        self._parents = parents
        self._is_same = definition.system == dialect.system
        self.lost: list[str] = []

    def clauses(self) -> Iterator[Clause]:
        definition = self._definition
        dialect = self._dialect
        for column in definition.columns:
            yield from self._column(column)
        if definition.primary_key:
            yield self._constraint(
                "primary key", f"PRIMARY KEY ({dialect.names(definition.primary_key)})", definition.primary_key
            )
        for index in definition.indexes:
            yield from self._index(index)
        for check in definition.checks:
            title = f"the check of {', '.join(check.columns)}"
            if check.enforced != "always":
                self.lost.append(f"{title}, which is not enforced")
            elif check.origin != "partitions" and (sql := self._expression(check.sql, title)):
                name = "{name}" if dialect.check_names_are_global else dialect.name(check.name)
                sql = f"CONSTRAINT {name} " * bool(check.name) + f"CHECK ({sql})"
                yield Clause(kind="check", place="table", sql=sql, columns=check.columns, name=check.name)
        for link in definition.foreign_keys:
            if link.enforced == "always":
                yield self._link(link)
            else:
                self.lost.append(f"the foreign key of {', '.join(link.columns)}, which is not enforced")
        if dialect.default_options:
            yield Clause(kind="option", place="options", sql=dialect.default_options)
        if definition.partitioning and self._is_same:
            yield Clause(kind="partitioning", place="options", sql=f"PARTITION BY {definition.partitioning.by}")
            for name, bound in definition.partitioning.bounds.items():
                sql = f"CREATE TABLE {{name}} PARTITION OF {{table}} {bound}"
                yield Clause(kind="partitioning", place="after", sql=sql, name=name, schema=definition.schema)

    def _expression(self, sql: str | None, title: str) -> str | None:
        result = sql and rewritten(sql, self._definition.system, self._dialect.system, self._definition.names)
        if result is None:
            self.lost.append(title)
        return result

    def _column(self, column: ColumnDefinition) -> Iterator[Clause]:
        dialect = self._dialect
        own = column.type

        def clause(kind: Any, sql: str) -> Clause:
            return Clause(kind=kind, place="column", sql=sql, columns=[column.name])

        labelled = own.item or own
        if self._is_same and labelled.name:
            sql = f"CREATE TYPE {{name}} AS ENUM ({', '.join(map(dialect.literal, labelled.labels))})"
            yield Clause(
                kind="object", place="before", sql=sql, name=labelled.name[-1], schema="".join(labelled.name[:-1])
            )
        native, collation = self._type(column)
        yield clause("type", native)
        if collation:
            yield clause("collation", f"COLLATE {dialect.name(collation)}")
        # Another system may round or compare otherwise, so a copy keeps its values in place of the formula.
        wanted = None if self._definition.is_copied else column.generated
        formula = column.generated and self._expression(wanted, f"the formula of {column.name}")
        if formula:
            yield clause("formula", dialect.formula.format(formula))
        elif not column.nullable:
            yield clause("null", "NOT NULL")
        if column.numbering and own.family == "integer" and dialect.numbering:
            sequence = re.sub(r"\W", "_", column.sequence or f"{self._definition.name}_{column.name}_seq").lower()
            if "{sequence}" in dialect.numbering:
                yield Clause(kind="object", place="before", sql="CREATE SEQUENCE {name}", name=sequence)
            yield clause("numbering", dialect.numbering.format(sequence=dialect.literal(sequence)))
        elif column.default and (default := self._expression(column.default, f"the default of {column.name}")):
            yield clause("default", f"DEFAULT ({default})")
        if own.family == "enum" and own.labels and native == dialect.type_names["text"]:
            yield clause(
                "check", f"CHECK ({dialect.name(column.name)} IN ({', '.join(map(dialect.literal, own.labels))}))"
            )

    def _type(self, column: ColumnDefinition) -> tuple[str, str]:
        """With its collation. A foreign key takes those of a parent that the target has already."""
        for link in self._definition.foreign_keys:
            if column.name in link.columns and link.to in self._parents:
                theirs = self._parents[link.to].column(link.at[link.columns.index(column.name)])
                if theirs:
                    return theirs.type.native, theirs.collation
        if self._is_same and column.type.native:
            return column.type.native, column.collation
        return nearest_type(self._definition, column, self._dialect), ""

    def _constraint(self, kind: Any, sql: str, columns: list[str]) -> Clause:
        if not self._dialect.adds_keys_last:
            return Clause(kind=kind, place="table", sql=sql, columns=columns)
        place: Any = "last" if kind == "foreign key" else "filled"
        return Clause(kind=kind, place=place, sql=f"ALTER TABLE {{table}} ADD {sql}", columns=columns)

    def _index(self, index: Index) -> Iterator[Clause]:
        dialect = self._dialect
        title = f"the index of {', '.join(index.columns)}"
        if index.is_plain_unique:  # a foreign key may need it from the start
            yield self._constraint("unique constraint", f"UNIQUE ({dialect.names(index.columns)})", index.columns)
            return
        parts = [self._expression(sql, title) for sql in index.expressions]
        where = index.where and self._expression(index.where, title)
        if all(parts) and bool(where) == bool(index.where) and not index.without_overlaps:
            listed = ", ".join(f"({part})" for part in parts) or dialect.names(index.columns)
            sql = f"CREATE {'UNIQUE ' * index.unique}INDEX {{name}} ON {{table}} ({listed})" + f" WHERE {where}" * bool(
                where
            )
            name = index.name or f"{self._definition.table}_index"
            # MySQL would commit the rows before a later statement.
            place: Any = "filled" if dialect.adds_keys_last else "after"
            yield Clause(kind="index", place=place, sql=sql, columns=index.columns, name=name)

    def _link(self, link: ForeignKey) -> Clause:
        dialect = self._dialect
        words = [f"FOREIGN KEY ({dialect.names(link.columns)}) REFERENCES {{other}} ({dialect.names(link.at)})"]
        for event, action in (("DELETE", link.on_delete), ("UPDATE", link.on_update)):
            if action in ACTIONS and dialect.has_referential_actions:
                words.append(f"ON {event} {action}")
        if link.deferrable and dialect.has_deferrable_links:
            words.append(f"DEFERRABLE INITIALLY {link.deferrable.upper()}")
        return replace(self._constraint("foreign key", " ".join(words), link.columns), other=link.to, at=link.at)
