"""A database as a target: which tables are made and which filled, what is refused, and in which order they load."""

import contextlib
import graphlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from tabtwin.arguments import argument
from tabtwin.drafts import Draft
from tabtwin.errors import TabtwinError, listing
from tabtwin.files import check_outputs
from tabtwin.tables.constraints.definitions import ColumnDefinition, TableDefinition
from tabtwin.tables.databases.cells import for_target
from tabtwin.tables.databases.choosing import QUERY, matching_name
from tabtwin.tables.databases.connection import Connection, Load, connected
from tabtwin.tables.databases.creating import translated
from tabtwin.tables.databases.type_names import type_of
from tabtwin.tables.names import outer_name
from tabtwin.tables.output import Output
from tabtwin.tables.table import Layout


def _definition(name: str, layout: Layout) -> TableDefinition:
    """A table that came from no database has no SQL, so its system says nothing."""
    own = layout.definition or TableDefinition(system="duckdb", table=name, columns=[])
    columns = [ColumnDefinition(name=outer_name(one.name), type=type_of(one.dtype)) for one in layout.columns]
    return replace(own, columns=own.columns or columns).keeping(layout.whole_names())


@dataclass(frozen=True)
class Target:
    connection: Connection
    output: Output
    tables: dict[str, TableDefinition]

    def existing(self, name: str) -> TableDefinition | None:
        return self.tables.get(matching_name(name, self.tables) or "")

    def name_for(self, layout: Layout) -> str:
        """Of a lone table. With no name of its own, it goes to the one table that has its columns."""
        own = layout.definition.name if layout.definition else QUERY
        if own != QUERY or self.output.table:
            return self.output.table or own
        names = {outer_name(name).lower() for name in layout.whole_names()}
        fitting = [name for name, one in self.tables.items() if names <= set(map(str.lower, one.names))]
        default = self.output.default_table or self.output.path.stem
        return fitting[0] if len(fitting) == 1 and not self.existing(default) else default

    def refuse_source(self, fingerprints: Iterable[str]) -> None:
        if not set(fingerprints).isdisjoint(self.connection.fingerprints()):
            raise TabtwinError(f"{self.output} is the database that the real rows came from. Name another target.")

    def emptied(self, names: Iterable[str]) -> list[TableDefinition]:
        """Those of these tables that exist, if any has rows, with the empty ones that point at them."""
        own = {one.name: one for one in map(self.existing, names) if one}
        filled = [name for name, one in own.items() if self.connection.has_rows(one)]
        if not filled:
            return []
        if not self.output.replace:
            raise TabtwinError(
                f"{self.output} has rows already, in {listing(filled, 4)}. "
                f"To delete them, give {argument('replace', True)}."
            )
        while more := [
            one for one in self.tables.values() if one.name not in own and any(link.to in own for link in one.links)
        ]:
            if kept := [one.name for one in more if self.connection.has_rows(one)]:
                raise TabtwinError(
                    f"In {self.output}, rows of {listing(kept, 4)} point at tables that would be replaced. "
                    "Empty those too, or include them in the twin."
                )
            own |= {one.name: one for one in more}
        return [own[name] for group in load_order(own) for name in group]


@contextlib.contextmanager
def _opened(output: Output) -> Iterator[Target]:
    assert output.address
    check_outputs([output.file])
    with connected(output.address, writing=True) as connection:
        yield Target(connection, output, connection.catalog().tables)


def check_target(
    output: Output, layouts: Mapping[str, Layout | None], fingerprints: Collection[str] = ()
) -> dict[str, TableDefinition]:
    """Refuse, before any work is done, what will be refused. Returns the definitions that the target has already."""
    with _opened(output) as target:
        names = {key: key or (target.name_for(layout) if layout else "") for key, layout in layouts.items()}
        target.refuse_source([*fingerprints, *_fingerprints(layouts.values())])
        target.emptied(names.values())
        return {key: found for key, name in names.items() if (found := target.existing(name))}


def _fingerprints(layouts: Iterable[Layout | None]) -> list[str]:
    return [mark for layout in layouts if layout and layout.definition for mark in layout.definition.fingerprints]


def claimed(output: Output) -> contextlib.AbstractContextManager[None]:
    """Keep other runs from a server's database. A file is claimed as any other file is."""
    return contextlib.nullcontext()


@dataclass(frozen=True)
class _Tables:
    output: Output
    tables: Mapping[str, tuple[Layout, Iterable[pl.DataFrame]]]

    def publish(self) -> None:
        _write_tables(self.output, self.tables)


@contextlib.contextmanager
def drafted_tables(output: Output, tables: Mapping[str, tuple[Layout, Iterable[pl.DataFrame]]]) -> Iterator[Draft]:
    """The cells are whole. A lone table may have "" for its name, and is then given one."""
    yield _Tables(output, {name: (layout, list(batches)) for name, (layout, batches) in tables.items()})


def _write_tables(output: Output, tables: Mapping[str, tuple[Layout, Iterable[pl.DataFrame]]]) -> None:
    layouts = {key: layout for key, (layout, _) in tables.items()}
    with _opened(output) as target:
        target.refuse_source(_fingerprints(layouts.values()))
        names = {key: key or target.name_for(layout) for key, layout in layouts.items()}
        emptied = target.emptied(names.values())
        loads = {}
        for key, (layout, batches) in tables.items():
            existing = target.existing(names[key])
            definition = existing or translated(_new(target, names[key], layout, layouts), target.connection)
            loads[definition.name] = _load(definition, layout, batches, is_new=existing is None)
        if len(loads) < len(layouts):
            raise TabtwinError(f"Two tables would go to one of {output}, since their names differ only in letter case.")
        order = load_order({name: load.definition for name, load in loads.items()})
        target.connection.load([[loads[name] for name in group] for group in order], emptied)


def _new(target: Target, name: str, layout: Layout, layouts: Mapping[str, Layout]) -> TableDefinition:
    """Without the columns that were dropped, and the links to what is not written."""
    own = _definition(name, layout)
    parents = {own.name: (name, layout)} | {key: (key, one) for key, one in layouts.items() if key}
    links = []
    for link in (link for link in own.links if link.to in parents):
        title, parent = parents[link.to]
        existing = target.existing(title)
        if set(link.at) <= set(existing.names if existing else map(outer_name, parent.whole_names())):
            links.append(replace(link, to=existing.name if existing else title))
    return replace(own if own.name == name else replace(own, schema="", table=name, partitioning=None), links=links)


def _load(definition: TableDefinition, layout: Layout, batches: Iterable[pl.DataFrame], *, is_new: bool) -> Load:
    pairs = []
    for own in layout.columns:
        column = definition.column(matching_name(outer_name(own.name), definition.names) or "")
        if column is None:
            raise TabtwinError(
                f"The target's table {definition.name!r} has no column {own.name!r}. Add it, or drop it in a schema."
            )
        if column.generated is None:
            pairs.append((own, column))

    def converted() -> Iterator[pl.DataFrame]:
        for batch in batches:
            yield pl.DataFrame(
                [for_target(batch[own.name], own, column, definition.system).alias(own.name) for own, column in pairs]
            )

    return Load(definition=definition, is_new=is_new, columns=[column for _, column in pairs], batches=converted())


def load_order(tables: Mapping[str, TableDefinition]) -> list[list[str]]:
    """Parents first. The tables of a cycle are one group."""
    groups = {name: (name,) for name in tables}
    while True:
        graph = {
            group: {groups[link.to] for name in group for link in tables[name].links if link.to in tables} - {group}
            for group in groups.values()
        }
        try:
            return [
                list(group)
                for group in graphlib.TopologicalSorter({one: sorted(to) for one, to in graph.items()}).static_order()
            ]
        except graphlib.CycleError as error:
            merged = tuple(name for group in error.args[1][1:] for name in group)
            groups |= dict.fromkeys(merged, merged)
