"""A database as a target: which tables are made and which filled, and what is refused."""

import contextlib
import time
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import polars as pl

from tabtwin.arguments import argument
from tabtwin.databases.choosing import QUERY, chosen_relations, matching_name
from tabtwin.databases.connection import LOCK_SECONDS, Connection, connected
from tabtwin.databases.creating import with_shared_enums
from tabtwin.databases.loading import Load, Plan, load_order
from tabtwin.databases.sparing import giving_way, reserving, spared_rows
from tabtwin.databases.translating import translated
from tabtwin.databases.type_names import type_of
from tabtwin.drafts import Draft
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.paths import check_outputs
from tabtwin.tables.address import Address
from tabtwin.tables.definitions import ColumnDefinition, System, TableDefinition, full_name
from tabtwin.tables.frameworks import records_migrations
from tabtwin.tables.names import outer_name
from tabtwin.tables.output import Output
from tabtwin.tables.table import Layout, ReadOptions, Table

RELEASE_SECONDS = 0.5  # for a server to notice that a run has ended


class Target:
    """`layouts` are the twin's tables, as far as they are known. A lone table may have "" for its key."""

    def __init__(self, connection: Connection, output: Output, layouts: Mapping[str, Layout | None]) -> None:
        self.connection = connection
        self.output = output
        self._sources = [layout.definition for layout in layouts.values() if layout and layout.definition]
        connection.take_schema(self._sources)
        self.catalog = connection.catalog()
        self.names = {key: self._local(key or (self._name_for(one) if one else "")) for key, one in layouts.items()}
        self._definitions = {key: one.definition for key, one in layouts.items() if one and one.definition}
        # The target's own migrations made its tables, and only its own record says which.
        self.records = [key for key, name in self.names.items() if len(layouts) > 1 and self._is_own_record(name)]
        self.names = {key: name for key, name in self.names.items() if key not in self.records}

    def _is_own_record(self, name: str) -> bool:
        table = self.existing(name)
        return bool(self.output.synthetic and table and records_migrations(table) and self.connection.has_rows(table))

    def spared(self) -> dict[str, Table]:
        tables = {name: one for name in self.names.values() if (one := self.existing(name))}
        own = {self.names[key]: one for key, one in self._definitions.items() if self.names.get(key) in tables}
        conditions = {name: one.spared for name, one in own.items() if one.spared}
        public = [name for name, one in own.items() if one.is_copied]
        return spared_rows(self.connection, tables, conditions, public) if conditions else {}

    def existing(self, name: str) -> TableDefinition | None:
        return self.catalog.tables.get(name)

    def _matching(self, name: str, names: Collection[str]) -> str | None:
        """In another letter case too, unless the name is from a system that tells those apart as the target does."""
        system = self.connection.dialect.system
        is_exact = not self.connection.names_ignore_case and any(one.system == system for one in self._sources)
        return (name if name in names else None) if is_exact else matching_name(name, names)

    def _local(self, name: str) -> str:
        """A table's name as the target's catalog has it."""
        default = self.connection.default_schema
        is_in_default = any(one.name == name and one.schema == default != "" for one in self._sources)
        name = name.removeprefix(f"{default}.") if is_in_default else name
        return self._matching(name, self.catalog.tables) or name

    def _name_for(self, layout: Layout) -> str:
        """Of a lone table. With no name of its own, it goes to the one table that has its columns, if empty."""
        own = layout.definition.name if layout.definition else QUERY
        if own != QUERY or self.output.table:
            return self.output.table or own
        names = {outer_name(name).lower() for name in layout.whole_names()}
        fitting = [name for name, one in self.catalog.tables.items() if names <= set(map(str.lower, one.names))]
        default = self.output.default_table or self.output.path.stem
        if len(fitting) != 1 or matching_name(default, self.catalog.tables):
            return default
        if self.connection.shows_rows(self.catalog.tables[fitting[0]]):
            raise TabtwinError(
                f"In {self.output}, {fitting[0]!r} has the twin's columns and has rows, which go only if it is named. "
                f"Name it, or a new table, with {argument('table')}; for a query, when you sample from its model."
            )
        return fitting[0]

    def checked(self) -> tuple[list[TableDefinition], list[TableDefinition]]:
        """Refuse what must not be written. Returns the tables to replace, and the empty others that point at them."""
        output = self.output
        sources = {mark for one in self._sources for mark in one.fingerprints}
        marks = self.connection.target_marks()
        if not sources.isdisjoint(marks.certain):
            raise TabtwinError(f"{output} is the database that the real rows came from. Name another target.")
        for name in self.names.values():
            if taken := self._matching(name, self.catalog.others):
                kind = self.catalog.others[taken][0]
                raise TabtwinError(f"{output} has a {kind} {taken!r}, so it cannot take the table. Rename one of them.")
        if self.connection.address.schema and (outside := self._in_other_schemas()):
            raise TabtwinError(
                f"The address names one schema of {output}, and {listing(outside, 4)} would lie outside it. "
                "Leave the schema out of that address, or read only one."
            )
        own = {one.name: one for one in map(self.existing, self.names.values()) if one}
        self.connection.check_tables(own.values(), [])
        filled = [name for name, one in own.items() if self.connection.shows_rows(one)]
        if filled and not (sources - output.ruled_out).isdisjoint(marks.possible):
            raise TabtwinError(
                f"{output} may be the database that the real rows came from, moved, failed over or reached by a view. "
                f"If it is a copy, empty {listing(filled, 4)} there yourself."
            )
        if filled and not output.replace:
            raise TabtwinError(
                f"{output} has rows already, in {listing(filled, 4)}. To delete them, give {argument('replace', True)}."
            )
        replaced = [own[name] for group in load_order(own) for name in group if name in filled]
        self.connection.check_tables([], replaced)
        return replaced, self._pointing(set(filled))

    def _in_other_schemas(self) -> list[str]:
        placed = [*self._sources, *self.catalog.tables.values()]
        return sorted({one.name for one in placed if one.schema and one.name in self.names.values()})

    def _pointing(self, names: set[str]) -> list[TableDefinition]:
        pointing: list[TableDefinition] = []
        tables = self.catalog.tables.values()
        while more := [
            one for one in tables if one.name not in names and any(link.to in names for link in one.foreign_keys)
        ]:
            if kept := [one.name for one in more if self.connection.has_rows(one)]:
                raise TabtwinError(
                    f"In {self.output}, rows of {listing(kept, 4)} point at tables that would be replaced. "
                    "Empty those too, or include them in the twin."
                )
            names = names | {one.name for one in more}
            pointing += more
        return pointing


def new_definition(
    key: str, layouts: Mapping[str, Layout], names: Mapping[str, str], system: System
) -> TableDefinition:
    """In the source's terms, under the target's names, and without the columns that were dropped."""
    name = names[key]
    layout = layouts[key]
    # A table that came from no database has no SQL, so its system says nothing.
    own = layout.definition or TableDefinition(system=system, table=name, columns=[])
    columns = [ColumnDefinition(name=outer_name(one.name), type=type_of(one.dtype)) for one in layout.columns]
    own = replace(own, columns=own.columns or columns).keeping(layout.whole_names())
    written = {one: names[one] for one in layouts} | {own.name: name}
    # A foreign key to a table that is not written gets a name that no table has.
    links = [replace(link, to=written.get(link.to, "\0")) for link in own.foreign_keys]
    clauses = [replace(one, other=one.other and written.get(one.other, "\0")) for one in own.clauses]
    schema = own.schema if name == own.name else ""
    table = name.removeprefix(full_name(schema, ""))
    return replace(own, schema=schema, table=table, foreign_keys=links, clauses=clauses)


def _claim(connection: Connection, purpose: str, seconds: float) -> None:
    end = time.monotonic() + seconds
    while not connection.claim(purpose):
        if time.monotonic() > end:
            raise TabtwinError(f"Another run of tabtwin is writing to {connection.address}. Wait for it to end.")
        time.sleep(0.02)


@contextlib.contextmanager
def claimed(output: Output) -> Iterator[None]:
    """Keep other runs from a server's database. A file is claimed as any other file is."""
    with contextlib.ExitStack() as stack:
        if output.address and output.address.path is None:
            _claim(stack.enter_context(connected(output.address, writing=True)), "run", RELEASE_SECONDS)
        yield


@contextlib.contextmanager
def _opened(output: Output, layouts: Mapping[str, Layout | None]) -> Iterator[Target]:
    assert output.address
    check_outputs([output.file])
    with connected(output.address, writing=True) as connection:
        # A long fit may outlast the connection that holds the run's claim, and a killed run its last statement.
        _claim(connection, "write", LOCK_SECONDS)
        yield Target(connection, output, layouts)


def apart_from(address: Address, options: ReadOptions, output: Output) -> Output:
    """Check a target against the database that is about to be read. Returns it with what that source rules out."""
    with connected(address) as source, warnings.catch_warnings(action="ignore"):  # reading gives the notes
        relations = chosen_relations(source, options)
        output = replace(output, ruled_out=frozenset(source.marks_ruled_out()))
    layouts = {name: Layout([], definition=one.definition) for name, one in relations.items()}
    with _opened(output, layouts) as target:
        target.names.pop(QUERY, None)  # its table is not known yet
        target.checked()
    return output


def check_target(output: Output, layouts: Mapping[str, Layout | None]) -> dict[str, TableDefinition]:
    """Refuse, before any work is done, what will be refused. Returns the target's own tables, as new rows find them."""
    with _opened(output, layouts) as target:
        target.checked()
        found = {key: one for key, name in target.names.items() if (one := target.existing(name))}
        spared = target.spared()
    found = {key: reserving(one, spared[one.name].frame) if one.name in spared else one for key, one in found.items()}
    return {key: replace(one, checks=[c for c in one.checks if c.enforced != "never"]) for key, one in found.items()}


@contextlib.contextmanager
def drafted_tables(output: Output, tables: Mapping[str, tuple[Layout, Iterable[pl.DataFrame]]]) -> Iterator[Draft]:
    """The cells are whole. A lone table may have "" for its name, and is then given one."""
    layouts = {key: layout for key, (layout, _) in tables.items()}
    with _opened(output, layouts) as target:
        replaced, pointing = target.checked()
        layouts = {key: layouts[key] for key in target.names}
        if target.records:
            warn(f"{output} keeps its own record of migrations: {listing(target.records)}.")
        spared = target.spared()
        if len(set(target.names.values())) < len(layouts):
            raise TabtwinError(f"Two tables would go to one of {output}, since their names differ only in letter case.")
        new = {
            key: new_definition(key, layouts, target.names, target.connection.dialect.system)
            for key in layouts
            if not target.existing(target.names[key])
        }
        lost = {}
        loads = {}
        new = with_shared_enums(new)
        for key, name in target.names.items():
            layout, batches = tables[key]
            if key in new:
                definition, lost[name] = translated(new[key], target.connection.dialect, target.catalog.tables)
            else:
                definition = target.catalog.tables[name]
            is_copy = not output.synthetic or bool(layout.definition and layout.definition.is_copied)
            batches = giving_way(batches, definition, spared[name].frame) if name in spared and is_copy else batches
            loads[name] = Load(
                definition=definition, is_new=key in new, is_copy=is_copy, layout=layout, batches=batches
            )
        order = load_order({name: load.definition for name, load in loads.items()})
        kept = {
            name: Load(
                definition=loads[name].definition, is_new=False, is_copy=True, layout=one.layout, batches=[one.frame]
            )
            for name, one in spared.items()
        }
        groups = [[own[name] for name in group for own in (loads, kept) if name in own] for group in order]
        is_old_file = output.file and output.file.exists()  # its free space may hold tables that were dropped by hand
        cleared = [load.definition for load in loads.values() if output.replace and (is_old_file or not load.is_new)]
        loader = target.connection.loader(
            Plan(groups=groups, replaced=replaced, cleared=cleared, pointing=pointing, catalog=target.catalog)
        )
        loader.creator.lost.update(lost)
        with loader.discard:
            loader.draft()
            yield loader
