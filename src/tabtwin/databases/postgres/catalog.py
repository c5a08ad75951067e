"""PostgreSQL's tables, from pg_catalog. A partitioned table is one table, with its partitions' constraints."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from tabtwin.constraints.dialects import POSTGRES
from tabtwin.constraints.tokens import Sql
from tabtwin.databases.connection import Catalog, Connection
from tabtwin.databases.postgres.types import COLLATE, SCHEMA, Objects, Types, grouped
from tabtwin.databases.statements import by_name, comment, index_of, uncarried
from tabtwin.tables.definitions import Check, Clause, ForeignKey, Index, TableDefinition

RELATIONS = f"""
SELECT c.oid, {SCHEMA}, c.relname, c.relkind::text, c.relispartition,
  ARRAY(SELECT inhparent::bigint FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno),
  pg_get_partkeydef(c.oid), pg_get_expr(c.relpartbound, c.oid), pg_get_partition_constraintdef(c.oid),
  array_to_string(reloptions, ', '), relpersistence = 'u', relreplident::text, obj_description(c.oid, 'pg_class'),
  ARRAY(SELECT 'the trigger ' || tgname FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
        UNION SELECT 'the policy ' || polname FROM pg_policy WHERE polrelid = c.oid
        UNION SELECT 'the rule ' || rulename FROM pg_rewrite WHERE ev_class = c.oid
        UNION SELECT 'the statistics ' || stxname FROM pg_statistic_ext WHERE stxrelid = c.oid
        UNION SELECT 'row-level security' WHERE relrowsecurity OR relforcerowsecurity
        UNION SELECT 'the tablespace' WHERE reltablespace <> 0
        UNION SELECT 'the index of its replica identity' WHERE relreplident = 'i'
        UNION SELECT 'the access method' FROM pg_am WHERE pg_am.oid = relam AND amname <> 'heap'
        UNION SELECT 'the order to cluster by' FROM pg_index WHERE indrelid = c.oid AND indisclustered
        UNION SELECT 'the options of ' || attname FROM pg_attribute WHERE attrelid = c.oid AND attoptions IS NOT NULL
        UNION SELECT 'the comment on ' || conname FROM pg_constraint k
          WHERE conrelid = c.oid AND obj_description(k.oid, 'pg_constraint') IS NOT NULL
        ORDER BY 1)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)' AND NOT EXISTS (
  SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY 2, 3"""
COLUMNS = f"""
SELECT attrelid, attnum, attname, atttypid, format_type(atttypid, atttypmod), attnotnull, pg_get_expr(adbin, adrelid),
  attidentity::text, attgenerated::text, {COLLATE.format("attcollation", "typcollation")},
  nullif(attstorage, typstorage)::text, to_jsonb(a) ->> 'attcompression', nullif(attstattarget, -1),
  col_description(attrelid, attnum), has_column_privilege(attrelid, attnum, 'SELECT')
FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE attrelid = ANY(%s) AND attnum > 0 AND NOT attisdropped ORDER BY 1, 2"""
CONSTRAINTS = """
SELECT conrelid, conname, contype::text, conkey, confrelid, confkey, confdeltype::text, confupdtype::text,
  condeferrable, condeferred, convalidated, pg_get_expr(conbin, conrelid), pg_get_constraintdef(oid), conislocal,
  ARRAY(SELECT oprname::text FROM unnest(conexclop) WITH ORDINALITY u(o, place) JOIN pg_operator p ON p.oid = o
        ORDER BY place),
  ARRAY(SELECT pg_get_indexdef(conindid, place, false) FROM generate_series(1, cardinality(conexclop)) place),
  (SELECT pg_get_expr(indpred, indrelid) FROM pg_index WHERE indexrelid = conindid),
  (SELECT array_to_string(reloptions, ', ') FROM pg_class WHERE oid = conindid AND contype IN ('p', 'u'))
FROM pg_constraint WHERE conrelid = ANY(%s) AND conparentid = 0 ORDER BY conname"""
INDEXES = """
SELECT indrelid, c.relname, indisunique, amname = 'btree', pg_get_expr(indpred, indrelid), pg_get_indexdef(indexrelid),
  ARRAY(SELECT pg_get_indexdef(indexrelid, place, false) FROM generate_series(1, indnkeyatts) place)
FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = c.relam
WHERE indrelid = ANY(%s) AND (indisvalid OR relkind = 'I') AND NOT c.relispartition AND NOT EXISTS (
  SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype IN ('p', 'u', 'x')) ORDER BY 2"""
OTHERS = {"v": "view", "m": "materialized view", "f": "foreign table"}
KINDS: dict[str, Any] = {
    "p": "primary key",
    "u": "unique constraint",
    "x": "exclusion",
    "c": "check",
    "f": "foreign key",
    "n": "null",
}
ACTIONS = {"c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT", "r": "RESTRICT"}
IDENTITIES: dict[str, Any] = {"a": "always", "d": "by default"}
REPLICA_IDENTITIES = {"f": ["REPLICA IDENTITY FULL"], "n": ["REPLICA IDENTITY NOTHING"]}
STORAGES = {"p": "PLAIN", "e": "EXTERNAL", "m": "MAIN", "x": "EXTENDED"}
COMPRESSIONS = {"p": "pglz", "l": "lz4"}


@dataclass(frozen=True)
class CatalogRelation:
    schema: str
    table: str
    kind: str
    is_partition: bool
    parents: list[int]
    partitioned_by: str | None
    bound: str | None
    condition: str | None  # that the rows of a partition meet
    options: str | None
    is_unlogged: bool
    replica_identity: str
    comment: str | None
    uncarried: list[str]

    @property
    def bare(self) -> TableDefinition:
        return TableDefinition(system="postgres", schema=self.schema, table=self.table, columns=[])


@dataclass(frozen=True)
class Constraint:
    name: str
    kind: str
    columns: list[int] | None
    parent: int
    at: list[int]
    on_delete: str
    on_update: str
    is_deferrable: bool
    is_deferred: bool
    is_validated: bool
    expression: str
    text: str
    is_local: bool
    operators: list[str]
    parts: list[str]
    where: str | None
    options: str | None  # of its index

    @property
    def enforced(self) -> Any:
        return "never" if self.text.endswith("NOT ENFORCED") else "always" if self.is_validated else "for new rows"


class CatalogReader:
    def __init__(self, source: Connection) -> None:
        self._relations = {oid: CatalogRelation(*rest) for oid, *rest in source.rows(RELATIONS)}
        self._types = Types(source)
        self._objects = Objects(source, self._types, self._relations)
        self._columns, constraints, self._indexes = (
            grouped(source.rows(sql, list(self._relations))) for sql in (COLUMNS, CONSTRAINTS, INDEXES)
        )
        self._constraints = {oid: [Constraint(*row) for row in constraints[oid]] for oid in self._relations}
        self._partitions = grouped([(one.parents[0], oid) for oid, one in self._relations.items() if one.is_partition])

    def catalog(self) -> Catalog:
        roots = {oid: one for oid, one in self._relations.items() if not one.is_partition}
        tables = by_name(self._table(oid) for oid, one in roots.items() if one.kind not in OTHERS)
        others = {one.bare.name: (OTHERS[one.kind], one.bare) for one in roots.values() if one.kind in OTHERS}
        denied = [(one.bare.name, row[1]) for oid, one in roots.items() for row in self._columns[oid] if not row[-1]]
        return Catalog(tables, others, denied)

    def _root(self, oid: int) -> CatalogRelation:
        relation = self._relations[oid]
        return self._root(relation.parents[0]) if relation.is_partition else relation

    def _with_partitions(self, oid: int) -> list[int]:
        return [oid, *(part for (child,) in self._partitions[oid] for part in self._with_partitions(child))]

    def _named(self, oid: int, numbers: list[int] | None) -> list[str]:
        names = {number: name for number, name, *_ in self._columns[oid]}
        return [names[number] for number in numbers or () if number in names]

    def _table(self, oid: int) -> TableDefinition:
        parts = self._with_partitions(oid)
        table = replace(self._relations[oid].bare, clauses=list(self._objects.clauses(parts)))
        for row in self._columns[oid]:
            table = self._with_column(table, oid, row)
        table = replace(table, clauses=[*table.clauses, *self._options(table, parts)])
        for part in parts:
            on = self._relations[part].bare.name * (part != oid)
            for constraint in self._constraints[part]:
                is_covered = (constraint.kind == "n" and constraint.is_validated) or (on and not constraint.is_local)
                if constraint.kind in KINDS and not is_covered:
                    table = self._with_constraint(table, part, constraint, on)
            for row in self._indexes[part]:
                table = _with_index(table, row, on)
        leaves = [one for one in map(self._relations.__getitem__, parts[1:]) if not one.partitioned_by]
        sql = " OR ".join(f"({leaf.condition or 'true'})" for leaf in leaves)
        checks = [Check(sql=sql, columns=_reads(sql, table), origin="partitions")] * bool(leaves)
        indexes = {repr(replace(index, name="")): index for index in table.indexes}
        return replace(table, checks=[*table.checks, *checks], indexes=list(indexes.values()))

    def _with_column(self, table: TableDefinition, oid: int, row: list[Any]) -> TableDefinition:
        number, name, type_oid, native, not_null, default, identity, generated, collation, *rest = row
        storage, compression, statistics, remark, _ = rest
        column, checks = self._types.column(name, type_oid, native)
        named = next((one for one in self._constraints[oid] if one.kind == "n" and one.columns == [number]), None)
        not_null = not_null and (named is None or named.is_validated)
        words: dict[Any, str] = {"type": native, "collation": f"COLLATE {collation}" * bool(collation)}
        if generated:
            column = replace(column, generated=default)
            words["formula"] = f"GENERATED ALWAYS AS ({default}) {'STORED' if generated == 's' else 'VIRTUAL'}"
        elif identity:
            column = replace(column, numbering=IDENTITIES[identity])
            words["numbering"] = f"GENERATED {IDENTITIES[identity].upper()} AS IDENTITY (SEQUENCE NAME {{name}})"
        elif default:
            counts = default.startswith("nextval(")
            sequence = Sql.of(default, "postgres").value(2) * counts
            column = (
                replace(column, numbering="serial", sequence=sequence) if counts else replace(column, default=default)
            )
            words["default"] = f"DEFAULT {default}"
        words["null"] = (f"CONSTRAINT {POSTGRES.name(named.name)} NOT NULL" if named else "NOT NULL") * not_null
        names = [own for _, own, *_ in self._columns[oid]]
        reads = Sql.of(default, "postgres").columns(names) if generated else []
        clauses = [
            Clause(kind=kind, place="column", sql=sql, columns=[name, *reads * (kind == "formula")])
            for kind, sql in words.items()
            if sql
        ]
        counter = self._objects.identities.get((oid, name), "")
        clauses = [replace(one, name=counter) if one.kind == "numbering" else one for one in clauses]
        settings = {
            "STORAGE": STORAGES.get(storage),
            "COMPRESSION": COMPRESSIONS.get(compression),
            "STATISTICS": statistics,
        }
        for word, value in settings.items():
            sql = f"ALTER TABLE {{table}} ALTER COLUMN {POSTGRES.name(name)} SET {word} {value}"
            clauses += [Clause(kind="option", place="after", sql=sql, columns=[name])] * (value is not None)
        column = replace(column, nullable=column.nullable and not not_null, collation=(collation or "").strip('"'))
        return replace(
            table,
            columns=[*table.columns, column],
            checks=[*table.checks, *checks],
            clauses=[*table.clauses, *clauses, *comment(POSTGRES, name, remark)],
        )

    def _options(self, table: TableDefinition, parts: list[int]) -> Iterator[Clause]:
        own = self._relations[parts[0]]
        keys = _reads(" ".join(self._relations[oid].partitioned_by or "" for oid in parts), table)
        if own.partitioned_by:
            yield Clause(kind="partitioning", place="options", sql=f"PARTITION BY {own.partitioned_by}", columns=keys)
        for part in map(self._relations.__getitem__, parts[1:]):
            on = self._relations[part.parents[0]].bare.name * (part.parents[0] != parts[0])
            sql = f"CREATE TABLE {{name}} PARTITION OF {'{on}' if on else '{table}'} {part.bound}"
            sql += f" PARTITION BY {part.partitioned_by}" * bool(part.partitioned_by)
            yield Clause(
                kind="partitioning", place="after", sql=sql, columns=keys, name=part.table, schema=part.schema, on=on
            )
        if own.options:
            yield Clause(kind="option", place="options", sql=f"WITH ({own.options})")
        for oid in parts:
            yield from self._settings(oid, parts[0])
        for parent in (self._relations[oid].bare.name for oid in own.parents if oid in self._relations):
            yield Clause(kind="inheritance", place="last", sql="ALTER TABLE {table} INHERIT {other}", other=parent)
        yield from comment(POSTGRES, "", own.comment)

    def _settings(self, oid: int, root: int) -> Iterator[Clause]:
        """Of a table, or of one of its partitions, with what that says of its columns beyond its parent."""
        own = self._relations[oid]
        on = own.bare.name * (oid != root)
        start = f"ALTER TABLE {'{on}' if on else '{table}'}"
        settings = ["SET UNLOGGED"] * own.is_unlogged + REPLICA_IDENTITIES.get(own.replica_identity, [])
        for words in settings + [f"SET ({own.options})"] * bool(on and own.options):
            yield Clause(kind="option", place="after", sql=f"{start} {words}", on=on)
        yield from map(uncarried, own.uncarried + [f"the comment on {on}"] * bool(on and own.comment))
        inherited = {row[1]: row[4:6] for row in self._columns[own.parents[0]]} if on else {}
        for _, name, _, _, not_null, default, *_ in self._columns[oid] if on else ():
            changes: dict[Any, str] = {"null": "SET NOT NULL"} if not_null > inherited[name][0] else {}
            if default != inherited[name][1]:
                changes["default"] = f"SET DEFAULT {default}" if default else "DROP DEFAULT"
            for kind, words in changes.items():
                sql = f"{start} ALTER COLUMN {POSTGRES.name(name)} {words}"
                yield Clause(kind=kind, place="after", sql=sql, columns=[name], on=on)

    def _with_constraint(self, table: TableDefinition, oid: int, own: Constraint, on: str) -> TableDefinition:
        text = Sql.of(own.text, "postgres")
        columns = self._named(oid, own.columns)
        clause = Clause(kind=KINDS[own.kind], place="filled", sql="", columns=columns, on=on)
        name = POSTGRES.name(own.name)
        if own.kind == "f":
            if own.parent not in self._relations:
                return table
            text = text.replacing(text.qualified_name((text.find("REFERENCES") or 0) + 1), "{other}")
            clause = replace(
                clause, place="last", other=self._root(own.parent).bare.name, at=self._named(own.parent, own.at)
            )
            if self._relations[own.parent].is_partition:
                narrowed = uncarried(f"the one partition that {own.name} points at")
                table = replace(table, clauses=[*table.clauses, narrowed])
            table = _with_link(table, clause, own) if "PERIOD " not in own.text else table
        elif own.kind == "c" and not on:
            check = Check(name=own.name, sql=own.expression, columns=columns, enforced=own.enforced)
            table = replace(table, checks=[*table.checks, check])
        elif own.kind in "pux":
            name = "{name}"
            end = text.find("DEFERRABLE") or len(text)
            text = text.replacing(slice(end, end), f"WITH ({own.options})") if own.options else text
            clause = replace(clause, name=own.name, columns=list(dict.fromkeys([*columns, *text.columns(table.names)])))
            table = _with_key(table, columns, own)
        sql = f"ALTER TABLE {'{on}' if on else '{table}'} ADD CONSTRAINT {name} {text}"
        return replace(table, clauses=[*table.clauses, replace(clause, sql=sql)])


def _reads(sql: str, table: TableDefinition) -> list[str]:
    return Sql.of(sql, "postgres").columns(table.names)


def _with_link(table: TableDefinition, clause: Clause, own: Constraint) -> TableDefinition:
    link = ForeignKey(
        columns=clause.columns,
        to=clause.other,
        at=clause.at,
        on_delete=ACTIONS.get(own.on_delete, ""),
        on_update=ACTIONS.get(own.on_update, ""),
        deferrable="deferred" if own.is_deferred else "immediate" if own.is_deferrable else "",
        enforced=own.enforced,
    )
    is_known = any((one.columns, one.to) == (link.columns, link.to) for one in table.foreign_keys)
    return table if is_known else replace(table, foreign_keys=[*table.foreign_keys, link])


def _with_key(table: TableDefinition, columns: list[str], own: Constraint) -> TableDefinition:
    """An exclusion is understood if it keeps one range from overlapping where other values are equal."""
    if own.operators:
        parts = [Sql.of(part, "postgres") for part in own.parts]
        where = Sql.of(own.where, "postgres") if own.where else None
        index = index_of("", parts, where, unique=True, names=table.names)
        ranges = [part for part, sign in zip(parts, own.operators, strict=True) if sign != "="]
        if ranges:
            column = table.column(ranges[0].value(0)) if len(ranges[0]) == 1 else None
            made_by = column.type.native if column else ranges[0].value(0)
            is_range = made_by.endswith("range") or (column and column.type.family == "range")
            if len(ranges) > 1 or "&&" not in own.operators or not is_range:
                return table
            index = replace(index, without_overlaps=column.name if column else str(ranges[0]))
    elif own.kind == "p" and not table.primary_key:
        return replace(table, primary_key=columns)
    else:
        index = Index(columns=columns, nulls_distinct="NULLS NOT DISTINCT" not in own.text)
    return table if index == Index(columns=table.primary_key) else replace(table, indexes=[*table.indexes, index])


def _with_index(table: TableDefinition, row: list[Any], on: str) -> TableDefinition:
    name, unique, is_btree, where, text, parts = row
    statement = Sql.of(text, "postgres")
    rest = statement[statement.find("USING") :]
    sql = f"CREATE {'UNIQUE ' * unique}INDEX {{name}} ON {'{on}' if on else '{table}'} {rest}"
    clause = Clause(kind="index", place="filled", sql=sql, columns=rest.columns(table.names), name=name, on=on)
    condition = Sql.of(where, "postgres") if where else None
    index = index_of(name, [Sql.of(part, "postgres") for part in parts], condition, unique=unique, names=table.names)
    indexes = [replace(index, nulls_distinct=rest.find("DISTINCT") is None)] * (is_btree and (unique or not on))
    return replace(table, clauses=[*table.clauses, clause], indexes=[*table.indexes, *indexes])
