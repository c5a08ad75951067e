"""PostgreSQL's own types, and the other objects that a table needs before it can be made."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from tabtwin.constraints.dialects import POSTGRES
from tabtwin.constraints.tokens import Sql
from tabtwin.databases.connection import Connection
from tabtwin.databases.type_names import type_named
from tabtwin.tables.definitions import Check, Clause, ColumnDefinition, SqlType, full_name

FIRST_OID = 16_384  # of what a user made
SCHEMA = "CASE WHEN n.nspname = current_schema() THEN '' ELSE n.nspname::text END"
COLLATE = """(SELECT CASE WHEN pg_collation_is_visible(l.oid) THEN '' ELSE collnamespace::regnamespace || '.' END
  || quote_ident(collname) FROM pg_collation l WHERE l.oid = {} AND l.oid <> {})"""
TYPES = f"""
SELECT t.oid, {SCHEMA}, typname, typtype, typelem, typbasetype, typnotnull, pg_get_expr(typdefaultbin, 0),
  coalesce(format_type(rngsubtype, NULL), format_type(typbasetype, typtypmod)),
  {COLLATE.format("t.typcollation", "(SELECT typcollation FROM pg_type WHERE oid = t.typbasetype)")},
  CASE typtype
    WHEN 'e' THEN ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
    ELSE ARRAY(SELECT quote_ident(attname) || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
               WHERE attrelid = typrelid AND NOT attisdropped ORDER BY attnum) END
FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace LEFT JOIN pg_range ON rngtypid = t.oid
WHERE typtype IN ('d', 'e', 'r') OR typcategory = 'A' OR typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c')"""
DOMAIN_CHECKS = """
SELECT contypid, conname, pg_get_expr(conbin, 0), convalidated FROM pg_constraint
WHERE contypid <> 0 AND contype = 'c' ORDER BY conname"""
DEPENDENCIES = f"""
SELECT objid, refobjid, deptype::text FROM pg_depend
WHERE objid >= {FIRST_OID} AND refobjid >= {FIRST_OID} ORDER BY 1, 2"""
EXTENSIONS = f"SELECT e.oid, {SCHEMA}, extname FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace"
COLLATIONS = f"""
SELECT c.oid, {SCHEMA}, collname, to_jsonb(c) FROM pg_collation c JOIN pg_namespace n ON n.oid = collnamespace
WHERE c.oid >= {FIRST_OID}"""
SEQUENCES = f"""
SELECT c.oid, {SCHEMA}, relname, format_type(seqtypid, NULL), refobjid, attname, deptype = 'i',
  seqincrement, seqmin, seqmax, seqstart, seqcache, seqcycle
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = c.oid AND deptype IN ('a', 'i')
LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid"""
PROVIDERS = {"i": "icu", "c": "libc", "b": "builtin"}
LARGEST = {"smallint": 2**15 - 1, "integer": 2**31 - 1, "bigint": 2**63 - 1}


class Types:
    def __init__(self, source: Connection) -> None:
        self._money_places = source.money_places
        self.rows = {oid: rest for oid, *rest in source.rows(TYPES)}
        self.checks = grouped(source.rows(DOMAIN_CHECKS))

    def column(self, name: str, oid: int, native: str) -> tuple[ColumnDefinition, list[Check]]:
        """With the checks of its domain, and of those below that."""
        plain = ColumnDefinition(name=name, type=type_named(native, "postgres"))
        if native == "money":
            plain = replace(plain, type=replace(plain.type, scale=max(self._money_places, plain.type.scale)))
        if oid not in self.rows:
            return plain, []
        schema, title, kind, item, base, not_null, default, base_native, _, labels = self.rows[oid]
        title = [schema, title] if schema else [title]
        if kind == "d":
            column, inherited = self.column(name, base, base_native)
            checks = [
                Check(
                    sql=_about(sql, name),
                    columns=[name],
                    origin="domain",
                    enforced="always" if holds else "for new rows",
                )
                for _, sql, holds in self.checks[oid]
            ]
            nullable = column.nullable and not not_null
            return replace(column, domain=title, nullable=nullable, default=default), inherited + checks
        if kind == "e":
            own = SqlType(family="enum", native=native, labels=labels, name=title)
        elif kind == "r":
            own = SqlType(family="range", native=native, item=type_named(base_native, "postgres"))
        elif kind == "b" and native.endswith("[]"):
            inner = self.column(name, item, native.removesuffix("[]"))[0].type
            own = SqlType(family="array", native=f"{inner.native}[]", item=inner)
        else:
            own = SqlType(family="other", native=native, fields=len(labels))
        return replace(plain, type=own), []

    def clauses(self, oid: int) -> Iterator[Clause]:
        schema, name, kind, _, _, not_null, default, base, collation, parts = self.rows[oid]
        bodies = {
            "e": f"TYPE {{name}} AS ENUM ({', '.join(map(POSTGRES.literal, parts))})",
            "c": f"TYPE {{name}} AS ({', '.join(parts)})",
            "r": f"TYPE {{name}} AS RANGE (subtype = {base})",
            "d": f"DOMAIN {{name}} AS {base}" + f" COLLATE {collation}" * bool(collation) + " NOT NULL" * not_null,
        }
        if kind in bodies:
            yield _object(schema, name, f"CREATE {bodies[kind]}")
        on = full_name(schema, name)
        if default:
            yield Clause(kind="default", place="before", sql=f"ALTER DOMAIN {{on}} SET DEFAULT {default}", on=on)
        for title, sql, holds in self.checks[oid]:
            text = f"ALTER DOMAIN {{on}} ADD CONSTRAINT {POSTGRES.name(title)} CHECK ({sql})" + " NOT VALID" * (
                not holds
            )
            yield Clause(kind="check", place="before" if holds else "last", sql=text, on=on)


def _about(sql: str, column: str) -> str:
    """A domain's check as that of a column."""
    return Sql.of(sql, "postgres").mapped(
        lambda _, token: POSTGRES.name(column) if token.word == "VALUE" else token.text
    )


def _object(schema: str, name: str, sql: str) -> Clause:
    return Clause(kind="object", place="before", sql=sql, name=name, schema=schema)


class Objects:
    """Finds what a table needs by the server's own record of what depends on what."""

    def __init__(self, source: Connection, types: Types, relations: Collection[int]) -> None:
        self._types = types
        self._relations = relations
        self._extensions, self._collations, self._sequences = (
            {oid: rest for oid, *rest in source.rows(sql)} for sql in (EXTENSIONS, COLLATIONS, SEQUENCES)
        )
        self.identities = {(row[3], row[4]): row[1] for row in self._sequences.values() if row[5]}
        self._needs = defaultdict(list)
        self._members = {}
        for own, other, kind in source.rows(DEPENDENCIES):
            if kind == "e":
                self._members[own] = other
            if kind in "ni":
                self._needs[own].append(other)
            if kind in "ai":  # a part, such as a default, an index or a domain's check
                self._needs[other].append(own)

    def clauses(self, tables: list[int]) -> Iterator[Clause]:
        """For a table and its partitions. Each object comes after those that it needs."""
        seen = set()

        def visit(oid: int) -> Iterator[Clause]:
            oid = self._members.get(oid, oid)
            if oid in seen or (oid in self._relations and oid not in tables):
                return
            seen.add(oid)
            for other in self._needs[oid]:
                yield from visit(other)
            yield from self._own_clauses(oid, tables[0])

        for oid in tables:
            yield from visit(oid)

    def _own_clauses(self, oid: int, table: int) -> Iterator[Clause]:
        if oid in self._extensions:
            schema, name = self._extensions[oid]
            placed = f" SCHEMA {POSTGRES.name(schema)}" * bool(schema)
            yield _object(schema, name, f"CREATE EXTENSION {POSTGRES.name(name)}{placed}")
        elif oid in self._collations:
            schema, name, own = self._collations[oid]
            locale = own.get("colllocale") or own.get("colliculocale") or own["collcollate"]
            settings = f"provider = {PROVIDERS[own['collprovider']]}, locale = {POSTGRES.literal(locale)}"
            settings += f", rules = {POSTGRES.literal(rules)}" if (rules := own.get("collicurules")) else ""
            yield _object(
                schema, name, f"CREATE COLLATION {{name}} ({settings}, deterministic = {own['collisdeterministic']})"
            )
        elif oid in self._sequences:
            yield from self._sequence(oid, table)
        elif oid in self._types.rows:
            yield from self._types.clauses(oid)

    def _sequence(self, oid: int, table: int) -> Iterator[Clause]:
        """Its numbers are a clause apart, since they are literals."""
        schema, name, native, owner, column, is_identity, step, least, most, start, cache, cycles = self._sequences[oid]
        usual = [1, 1, LARGEST[native], 1, 1]
        settings = zip(
            ["INCREMENT BY", "MINVALUE", "MAXVALUE", "START WITH", "CACHE"],
            [step, least, most, start, cache],
            usual,
            strict=True,
        )
        options = [f"{word} {value}" for word, value, default in settings if value != default] + ["CYCLE"] * cycles
        if is_identity and options:
            sql = f"ALTER TABLE {{table}} ALTER COLUMN {POSTGRES.name(column)} SET {' SET '.join(options)} RESTART"
            yield from [Clause(kind="numbering", place="after", sql=sql, columns=[column])] * (owner == table)
        if is_identity:
            return
        on = full_name(schema, name)
        yield _object(schema, name, f"CREATE SEQUENCE {{name}} AS {native}")
        if options:
            yield Clause(
                kind="numbering", place="before", sql=f"ALTER SEQUENCE {{on}} {' '.join(options)} RESTART", on=on
            )
        if owner == table:
            sql = f"ALTER SEQUENCE {{on}} OWNED BY {{table}}.{POSTGRES.name(column)}"
            yield Clause(kind="numbering", place="after", sql=sql, columns=[column], on=on)


def grouped(rows: list[Any]) -> dict[int, list[Any]]:
    """By their first cell."""
    groups = defaultdict(list)
    for oid, *rest in rows:
        groups[oid].append(rest)
    return groups
