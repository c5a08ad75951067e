"""Filling a PostgreSQL database in one transaction, with its constraints and triggers on."""

from typing import TYPE_CHECKING

from tabtwin.databases.connection import RefusedError
from tabtwin.databases.loading import Load, Loader
from tabtwin.errors import listing, warn

if TYPE_CHECKING:
    from tabtwin.databases.postgres.connection import Postgres  # noqa: F401

SEQUENCES = """
WITH own AS (
  SELECT refobjid AS sequence, adrelid AS relation, adnum AS number
  FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
  WHERE refclassid = 'pg_class'::regclass
  UNION SELECT objid, refobjid, refobjsubid FROM pg_depend
  WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND deptype IN ('a', 'i'))
SELECT sequence::regclass::text, attname, has_sequence_privilege(seqrelid, 'UPDATE'), seqmin, seqmax,
       CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE')
         THEN coalesce(pg_sequence_last_value(seqrelid), seqstart - 1) END
FROM own JOIN pg_sequence ON seqrelid = sequence JOIN pg_attribute ON attrelid = relation AND attnum = number
WHERE relation = %s::regclass AND seqincrement > 0"""
PARTS = """
SELECT oid FROM unnest(%s::text[]::regclass[]) t,
  LATERAL (SELECT t UNION SELECT relid FROM pg_partition_tree(t)) p(oid)"""
TRUNCATE_TRIGGERS = f"""
SELECT tgrelid::regclass::text, quote_ident(tgname), tgenabled = 'A' FROM pg_trigger
WHERE tgrelid IN ({PARTS}) AND tgtype & 32 > 0 AND tgenabled IN ('O', 'A')"""
WITH_ANCESTORS = f"""
WITH RECURSIVE up(oid) AS (
  SELECT oid::oid FROM ({PARTS}) own UNION SELECT inhparent FROM up JOIN pg_inherits ON inhrelid = oid)
SELECT oid::regclass::text FROM up"""
MATERIALIZED = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'm' AND relispopulated"
DERIVED_VIEWS = f"""
WITH RECURSIVE derived(oid, depth) AS (
  SELECT unnest(%s::text[]::regclass[])::oid, 0
  UNION SELECT ev_class, depth + 1 FROM derived JOIN pg_depend ON refobjid = derived.oid
  JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid
  WHERE ev_class <> derived.oid AND ev_type = '1' AND depth < 100)
{MATERIALIZED} AND oid IN (SELECT oid FROM derived)
ORDER BY (SELECT max(depth) FROM derived WHERE oid = pg_class.oid)"""
CLEARING = """
DELETE FROM pg_statistic WHERE starelid = {0} OR starelid IN (SELECT indexrelid FROM pg_index WHERE indrelid = {0})"""
# ANALYZE passes over a table that is another's, and over whatever has no rows or asks for no statistics.
NOT_ANALYSED = """
SELECT c.oid::regclass::text, EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = c.oid)
FROM pg_class c WHERE c.oid = ANY(%s::text[]::regclass[]) AND (
  NOT pg_has_role(relowner, 'USAGE')
  OR NOT EXISTS (SELECT FROM pg_class part WHERE part.relkind <> 'p' AND part.reltuples > 0
                 AND part.oid IN (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)))
  OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indexprs IS NOT NULL AND indpred IS NOT NULL)
  OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
             AND attstattarget = 0))"""


class PostgresLoader(Loader["Postgres"]):
    def draft(self) -> None:
        target = self.target
        new = [load for load in self.plan.loads if load.is_new]
        if self.plan.replaced:
            self._empty()
        for load in new:
            load.definition = self.creator.create(load.definition)
        if self.creator.reuses_objects:
            self._check_reused_types(new)
        target.rows("SET CONSTRAINTS ALL DEFERRED")
        for group in self.plan.groups:
            if sum(not load.is_new for load in group) > 1:
                self._fill_together(group)
                continue
            for load in group:
                target.copy(target.table(load.definition), load.columns, load.frames())
        target.rows("SET CONSTRAINTS ALL IMMEDIATE")
        for place in ("filled", "last"):
            for load in new:
                self.creator.run(load.definition, place)
        self._unremoved = self._forget() if self.plan.cleared else []

    def commit(self) -> None:
        self._advance_sequences(self.plan.loads)
        self.commit_transaction()

    def tidy(self) -> list[str]:
        untruncated = [f"the free space of {one.name}" for one in self.plan.cleared if one not in self.plan.replaced]
        return [
            "its write-ahead log",
            "backups",
            "the files of pg_statistic and pg_statistic_ext_data",
            *self._unremoved,
            *untruncated,
        ]

    def _empty(self) -> None:
        """TRUNCATE leaves no dead rows. It must name the tables that point at these too, which have none."""
        target = self.target
        tables = [*self.plan.replaced, *self.plan.pointing]
        names = ", ".join(map(target.own_rows, tables))
        target.rows(f"LOCK TABLE {names}")
        if filled := [one.name for one in self.plan.pointing if target.has_rows(one)]:
            raise RefusedError(f"{listing(filled, 4)} got rows meanwhile that point at tables to be replaced")
        triggers = target.rows(TRUNCATE_TRIGGERS, list(map(target.table, tables)))  # one might pass the rows on
        for table, name, _ in triggers:
            target.rows(f"ALTER TABLE {table} DISABLE TRIGGER {name}")
        target.rows(f"TRUNCATE {names}")
        for table, name, is_always in triggers:
            target.rows(f"ALTER TABLE {table} ENABLE {'ALWAYS ' * is_always}TRIGGER {name}")

    def _forget(self) -> list[str]:
        """Materialized views and the planner's statistics hold values of the replaced rows."""
        target = self.target
        tables = [name for (name,) in target.rows(WITH_ANCESTORS, list(map(target.table, self.plan.cleared)))]
        views = [name for (name,) in target.rows(DERIVED_VIEWS, tables)]
        target.use_settings(of_server=True)  # a view's values may depend on the time zone or the locale
        refreshed = [name for name in views if target.attempt(f"REFRESH MATERIALIZED VIEW {name}")]
        target.use_settings()
        target.rows(f"ANALYZE {', '.join(tables + refreshed)}")
        doubtful = target.rows(NOT_ANALYSED, tables + refreshed)
        cleared = [
            name for name, _ in doubtful if target.attempt(CLEARING.format(f"{target.dialect.literal(name)}::regclass"))
        ]
        if cleared:
            target.rows(f"ANALYZE {', '.join(cleared)}")
        places = [f"the statistics of {name}" for name, has_more in doubtful if has_more or name not in cleared]
        # What a function reads, the server does not record.
        places += [f"the materialized view {name}" for (name,) in target.rows(MATERIALIZED) if name not in refreshed]
        return places + ["its large objects"] * bool(target.rows("SELECT 1 FROM pg_largeobject_metadata LIMIT 1"))

    def _check_reused_types(self, new: list[Load]) -> None:
        """A type of the target is taken by its name, and must hold what the source's did."""
        created = self.target.catalog().tables
        for load in new:
            for column in load.definition.columns:
                own = created[load.definition.name].column(column.name)
                wanted, found = (one.type.item or one.type for one in (column, own or column))
                is_same = bool(wanted.name) or wanted.native == found.native
                if (column.domain or wanted.name) and not (is_same and set(wanted.labels) <= set(found.labels)):
                    name = ".".join(wanted.name or column.domain)
                    raise RefusedError(f"its type {name} differs from the one that {column.name} needs. Drop it")

    def _fill_together(self, group: list[Load]) -> None:
        """Links are checked when a statement ends. So one that fills a whole cycle needs no link to be deferrable."""
        target = self.target
        inserts = []
        for place, load in enumerate(group):
            names = target.dialect.names(column.name for column in load.columns)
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
        target = self.target
        wanted: dict[tuple[str, bool], int] = {}
        for load in loads:
            for sequence, name, may_set, least, most, last in target.rows(SEQUENCES, target.table(load.definition)):
                highest = load.highest.get(name)
                if highest is not None and highest >= least and (last is None or highest > last):
                    wanted[sequence, may_set] = min(max(wanted.get((sequence, may_set), highest), highest), most)
        left = []
        for (sequence, may_set), value in wanted.items():
            if may_set:
                # One that was set and not yet used tells its place only by being used.
                target.rows("SELECT setval(s, greatest(%s, nextval(s))) FROM CAST(%s AS regclass) s", value, sequence)
            else:
                left.append(f"SELECT setval({target.dialect.literal(sequence)}, {value});")
        if left:
            warn(
                f"This role may not set sequences, so new rows may repeat a key. Have their owner run: {' '.join(left)}"
            )
