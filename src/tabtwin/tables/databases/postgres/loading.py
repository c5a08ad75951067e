"""Filling a PostgreSQL database in one transaction, with its constraints and triggers on."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlglot import exp

from tabtwin.errors import warn
from tabtwin.tables.constraints.definitions import ColumnDefinition, Partitioning, TableDefinition
from tabtwin.tables.constraints.expressions import renamed
from tabtwin.tables.databases.connection import Load
from tabtwin.tables.databases.creating import create_indexes, create_table, key_clauses, link_clause, type_name

if TYPE_CHECKING:
    from tabtwin.tables.databases.postgres.connection import Postgres

SEQUENCES = """
WITH own AS (
  SELECT refobjid AS sequence, adrelid AS relation, adnum AS number
  FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
  WHERE refclassid = 'pg_class'::regclass
  UNION SELECT objid, refobjid, refobjsubid FROM pg_depend
  WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND deptype IN ('a', 'i'))
SELECT sequence::regclass::text, attname, has_sequence_privilege(seqrelid, 'UPDATE'), seqmin, seqmax,
       CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE') THEN pg_sequence_last_value(seqrelid) END
FROM own JOIN pg_sequence ON seqrelid = sequence JOIN pg_attribute ON attrelid = relation AND attnum = number
WHERE relation = %s::regclass AND seqincrement > 0"""
CONSTANT = r"('([^']|'')*'|-?[\d.]+|[A-Za-z]+( \d+)?)"
CONSTANTS = rf"\({CONSTANT}(, {CONSTANT})*\)"
BOUND = rf"DEFAULT|FOR VALUES (FROM {CONSTANTS} TO|IN|WITH) {CONSTANTS}"
NAME = r'(\w+|"([^"]|"")+")'
PARTITION_KEY = rf"(RANGE|LIST|HASH) \({NAME}(, {NAME})*\)"
SERIALS = {"smallint": "smallserial", "integer": "serial", "bigint": "bigserial"}


class Loader:
    def __init__(self, target: "Postgres") -> None:
        self._target = target

    def load(self, groups: list[list[Load]], emptied: list[TableDefinition]) -> None:
        target = self._target
        loads = [load for group in groups for load in group]
        tables = target.catalog().tables | {load.definition.name: load.definition for load in loads}
        new = [load.definition for load in loads if load.is_new]
        if emptied:
            target.rows(f"TRUNCATE {', '.join(map(target.source, emptied))}")
        for definition in new:
            self._create(definition)
        target.rows("SET CONSTRAINTS ALL DEFERRED")
        for group in groups:
            if sum(not load.is_new for load in group) > 1:
                self._fill_together(group)
                continue
            for load in group:
                target.copy(target.table(load.definition), load.columns, load.frames())
        target.rows("SET CONSTRAINTS ALL IMMEDIATE")
        # Keys and links are faster to build over the rows than to keep up row by row.
        for definition in new:
            for clause in key_clauses(target, definition):
                target.rows(f"ALTER TABLE {target.table(definition)} ADD {clause}")
            taken = {name for (name,) in target.rows("SELECT lower(relname) FROM pg_class")}
            for statement in create_indexes(target, definition, taken):
                target.rows(statement)
        for definition in new:
            for link in definition.links:
                target.rows(f"ALTER TABLE {target.table(definition)} ADD {link_clause(target, link, tables[link.to])}")
        self._advance_sequences(loads)
        target.rows("COMMIT")

    def _create(self, definition: TableDefinition) -> None:
        target = self._target
        if definition.schema:
            target.create_schema(definition.schema)
        for column in definition.columns:
            self._create_types(column, definition)
        columns = [_as_serial(column) for column in definition.columns]
        statement = create_table(target, replace(definition, columns=columns), _numbering)
        partitioning = definition.partitioning
        if partitioning is None or not _is_plain(partitioning):
            target.rows(statement)
            return
        target.rows(f"{statement} PARTITION BY {partitioning.by}")
        for name, bound in partitioning.bounds.items():
            partition = target.qualified(definition.schema, name)
            target.rows(f"CREATE TABLE {partition} PARTITION OF {target.table(definition)} {bound}")

    def _create_types(self, column: ColumnDefinition, definition: TableDefinition) -> None:
        target = self._target
        labelled = column.type.item or column.type
        checks = [one.sql for one in definition.checks if one.origin == "domain" and one.columns == [column.name]]
        clauses = " ".join(f"CHECK ({renamed(sql, 'postgres', column.name, exp.var('VALUE'))})" for sql in checks)
        for kind, name, body in (
            ("TYPE", labelled.name, f"ENUM ({', '.join(map(target.literal, labelled.labels))})"),
            ("DOMAIN", column.domain, f"{column.type.native} {clauses}"),
        ):
            if name and not target.has_type(type_name(target, name)):
                for schema in name[:-1]:
                    target.create_schema(schema)
                target.rows(f"CREATE {kind} {type_name(target, name)} AS {body}")

    def _fill_together(self, group: list[Load]) -> None:
        """Links are checked when a statement ends. So one that fills a whole cycle needs no link to be deferrable."""
        target = self._target
        inserts = []
        for place, load in enumerate(group):
            names = target.names(column.name for column in load.columns)
            table = target.table(load.definition)
            staged = f"pg_temp.tabtwin_{place}"
            target.rows(f"CREATE TABLE {staged} AS SELECT {names} FROM {table} WITH NO DATA")
            target.copy(staged, load.columns, load.frames())
            inserts.append(f"tabtwin_{place} AS (INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE TABLE {staged})")
        target.rows(f"WITH {', '.join(inserts)} SELECT 1")
        for place in range(len(group)):
            target.rows(f"DROP TABLE pg_temp.tabtwin_{place}")

    def _advance_sequences(self, loads: list[Load]) -> None:
        """This comes last, since a rollback does not undo it. No sequence goes back."""
        target = self._target
        wanted: dict[tuple[str, bool], int] = {}
        for load in loads:
            for sequence, name, may_set, least, most, last in target.rows(SEQUENCES, target.table(load.definition)):
                highest = load.highest.get(name)
                if highest is not None and highest >= least and (last is None or highest > last):
                    wanted[sequence, may_set] = min(max(wanted.get((sequence, may_set), highest), highest), most)
        left = []
        for (sequence, may_set), value in wanted.items():
            if may_set:
                target.rows("SELECT setval(%s::regclass, %s)", sequence, value)
            else:
                left.append(f"SELECT setval({target.literal(sequence)}, {value});")
        if left:
            warn(
                f"This role may not set sequences, so new rows may repeat a key. Have their owner run: {' '.join(left)}"
            )


def _is_plain(partitioning: Partitioning) -> bool:
    are_constant = all(re.fullmatch(BOUND, bound) for bound in partitioning.bounds.values())
    return are_constant and re.fullmatch(PARTITION_KEY, partitioning.by) is not None


def _as_serial(column: ColumnDefinition) -> ColumnDefinition:
    serial = SERIALS.get(column.type.native.lower())
    if column.numbering == "serial" and serial:
        return replace(column, type=replace(column.type, native=serial), numbering=None, domain=[])
    return column if serial and not column.domain else replace(column, numbering=None)


def _numbering(column: ColumnDefinition) -> str:
    return f"GENERATED {'ALWAYS' if column.numbering == 'always' else 'BY DEFAULT'} AS IDENTITY"
