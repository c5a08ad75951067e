"""PostgreSQL's tables, from pg_catalog. A partitioned table is one table, with the links of all its partitions."""

from collections import defaultdict
from dataclasses import replace
from typing import Any, Literal

from sqlglot import exp

from tabtwin.tables.constraints.definitions import (
    Check,
    ColumnDefinition,
    ForeignKey,
    Index,
    Partitioning,
    SqlType,
    TableDefinition,
)
from tabtwin.tables.constraints.expressions import check_of, index_of, renamed
from tabtwin.tables.databases.connection import Catalog, Connection
from tabtwin.tables.databases.type_names import type_named

SCHEMA = "CASE WHEN n.nspname = current_schema() THEN '' ELSE n.nspname END"
RELATIONS = f"""
SELECT c.oid, {SCHEMA}, c.relname, c.relkind, (SELECT min(inhparent) FROM pg_inherits WHERE inhrelid = c.oid),
       pg_get_partkeydef(c.oid), pg_get_expr(c.relpartbound, c.oid), pg_get_partition_constraintdef(c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)' AND NOT EXISTS (
  SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY 2, 3"""
COLUMNS = """
SELECT attrelid, attnum, attname, atttypid, format_type(atttypid, atttypmod), attnotnull,
       pg_get_expr(adbin, adrelid), attidentity::text, attgenerated::text
FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE attrelid = ANY(%s) AND attnum > 0 AND NOT attisdropped ORDER BY 1, 2"""
TYPES = f"""
SELECT t.oid, {SCHEMA}, typname, typtype, typelem, typbasetype, format_type(typbasetype, typtypmod), typnotnull,
       ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
       ARRAY(SELECT pg_get_expr(conbin, 0) FROM pg_constraint WHERE contypid = t.oid AND contype = 'c' ORDER BY conname)
FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE typtype IN ('d', 'e') OR typcategory = 'A'"""
CONSTRAINTS = """
SELECT conrelid, conname, contype, conkey, confrelid, confkey, confdeltype, confupdtype, condeferrable, condeferred,
       pg_get_expr(conbin, conrelid)
FROM pg_constraint WHERE conrelid = ANY(%s) AND conparentid = 0 AND conislocal ORDER BY conname"""
INDEXES = """
SELECT indrelid, c.relname, indisunique, pg_get_expr(indpred, indrelid),
       ARRAY(SELECT pg_get_indexdef(indexrelid, place, false) FROM generate_series(1, indnkeyatts) place)
FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = c.relam
WHERE indrelid = ANY(%s) AND amname = 'btree' AND NOT c.relispartition AND NOT EXISTS (
  SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype IN ('p', 'u', 'x')) ORDER BY 2"""
ACTIONS = {"c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT", "r": "RESTRICT"}
IDENTITIES: dict[str, Literal["always", "by default"]] = {"a": "always", "d": "by default"}


class Types:
    def __init__(self, source: Connection) -> None:
        self._rows = {oid: rest for oid, *rest in source.rows(TYPES)}

    def column(self, name: str, oid: int, native: str) -> tuple[ColumnDefinition, list[Check]]:
        """With the checks of its domain, and of those below that."""
        if oid not in self._rows:
            return ColumnDefinition(name=name, type=type_named(native, "postgres")), []
        schema, title, kind, item, base, base_native, not_null, labels, checks = self._rows[oid]
        title = [schema, title] if schema else [title]
        if kind == "e":
            return ColumnDefinition(
                name=name, type=SqlType(family="enum", native=native, labels=labels, name=title)
            ), []
        if kind != "d":
            inner = self.column(name, item, native.removesuffix("[]"))[0].type
            return ColumnDefinition(name=name, type=SqlType(family="array", native=f"{inner.native}[]", item=inner)), []
        column, inherited = self.column(name, base, base_native)
        texts = [renamed(sql, "postgres", "value", exp.column(name, quoted=True)) for sql in checks]
        own = [Check(sql=sql, columns=[name], origin="domain") for sql in texts]
        return replace(column, domain=title, nullable=column.nullable and not not_null), inherited + own


class CatalogReader:
    def __init__(self, source: Connection) -> None:
        self._types = Types(source)
        self._relations = {oid: rest for oid, *rest in source.rows(RELATIONS)}
        self._columns, self._constraints, self._indexes = (
            _by_table(source.rows(sql, list(self._relations))) for sql in (COLUMNS, CONSTRAINTS, INDEXES)
        )

    def catalog(self) -> Catalog:
        tables = {}
        views = {}
        for oid, (_, _, kind, *_) in self._relations.items():
            if self._root(oid) == oid and kind in "rp":
                tables[self._bare(oid).name] = self._table(oid)
            elif self._root(oid) == oid:
                views[self._bare(oid).name] = self._bare(oid)
        return Catalog(tables, views)

    def with_heirs(self) -> set[str]:
        """The tables that others inherit from and add to, and whose rows therefore include those others'."""
        parents = [self._relations[oid][3] for oid in self._relations if self._root(oid) == oid]
        return {self._bare(parent).name for parent in parents if parent in self._relations}

    def _root(self, oid: int) -> int:
        parent = self._relations[oid][3]
        is_part = parent in self._relations and len(self._columns[parent]) == len(self._columns[oid])
        return self._root(parent) if is_part else oid

    def _bare(self, oid: int) -> TableDefinition:
        schema, table, *_ = self._relations[oid]
        return TableDefinition(system="postgres", schema=schema, table=table, columns=[])

    def _named(self, oid: int, numbers: list[int]) -> list[str]:
        names = {number: name for number, name, *_ in self._columns[oid]}
        return [names[number] for number in numbers]

    def _table(self, oid: int) -> TableDefinition:
        columns = []
        checks = []
        for _, name, type_oid, native, not_null, default, identity, generated in self._columns[oid]:
            column, of_domain = self._types.column(name, type_oid, native)
            column = replace(column, nullable=column.nullable and not not_null)
            if generated:
                column = replace(column, generated=default)
            elif identity or (default or "").startswith("nextval("):
                column = replace(column, numbering=IDENTITIES.get(identity, "serial"))
            else:
                column = replace(column, default=default)
            columns.append(column)
            checks += of_domain
        parts = [one for one in self._relations if one != oid and self._root(one) == oid]
        table = replace(self._bare(oid), columns=columns, checks=checks)
        for one in [oid, *parts]:
            table = self._with_constraints(table, one, is_part=one != oid)
        return self._partitioned(table, oid, parts) if self._relations[oid][4] and parts else table

    def _with_constraints(self, table: TableDefinition, oid: int, *, is_part: bool) -> TableDefinition:
        key = table.key
        links = {(*link.columns, link.to): link for link in table.links}
        indexes = list(table.indexes)
        checks = list(table.checks)
        for name, kind, own, parent, theirs, on_delete, on_update, defers, is_deferred, sql in self._constraints[oid]:
            if kind == "f" and parent in self._relations:
                link = ForeignKey(
                    columns=self._named(oid, own),
                    to=self._bare(self._root(parent)).name,
                    at=self._named(parent, theirs),
                    on_delete=ACTIONS.get(on_delete, ""),
                    on_update=ACTIONS.get(on_update, ""),
                    deferrable="deferred" if is_deferred else "immediate" if defers else "",
                )
                links.setdefault((*link.columns, link.to), link)
            elif kind == "p" and not key:
                key = self._named(oid, own)
            elif kind in "pu" and self._named(oid, own) != key:
                indexes.append(Index(columns=self._named(oid, own)))
            elif kind == "c" and not is_part:
                checks.append(check_of(name, sql, "postgres", table.names))
        for name, unique, where, parts in self._indexes[oid]:
            if unique or not is_part:
                indexes.append(index_of(name, parts, where, unique=unique, system="postgres", names=table.names))
        distinct = {repr(replace(index, name="")): index for index in indexes}
        return replace(table, key=key, links=list(links.values()), indexes=list(distinct.values()), checks=checks)

    def _partitioned(self, table: TableDefinition, oid: int, parts: list[int]) -> TableDefinition:
        leaves = [self._relations[one] for one in parts if not self._relations[one][4]]
        check = check_of("", " OR ".join(f"({leaf[6] or 'true'})" for leaf in leaves), "postgres", table.names)
        by = self._relations[oid][4]
        # Only so can the partitions be made again: one level of them, with no key of their own.
        has_own_keys = any(row[1] in "pu" for one in parts for row in self._constraints[one])
        has_own_keys |= any(row[1] for one in parts for row in self._indexes[one])
        bounds = {leaf[1]: leaf[5] for leaf in leaves}
        partitioning = None if has_own_keys or len(bounds) < len(parts) else Partitioning(by=by, bounds=bounds)
        return replace(table, checks=[*table.checks, replace(check, origin="partitions")], partitioning=partitioning)


def _by_table(rows: list[Any]) -> dict[int, list[Any]]:
    grouped = defaultdict(list)
    for oid, *rest in rows:
        grouped[oid].append(rest)
    return grouped
