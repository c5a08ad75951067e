"""What is to go into a database, and the steps by which each system drafts and publishes it."""

import abc
import contextlib
import graphlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import polars as pl

from tabtwin.arguments import argument
from tabtwin.constraints.dialects import DIALECTS
from tabtwin.databases.cells import for_target, is_changed_by
from tabtwin.databases.choosing import matching_name
from tabtwin.databases.connection import Catalog, Connection, RefusedError
from tabtwin.databases.creating import Creator
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.tables.definitions import ColumnDefinition, TableDefinition
from tabtwin.tables.frameworks import records_migrations
from tabtwin.tables.names import outer_name
from tabtwin.tables.table import ColumnLayout, Layout

Target = TypeVar("Target", bound=Connection)
IN_DOUBT = "holds either the whole twin or what it held before"


@dataclass(kw_only=True)
class Load:
    """One table of a target, and its rows."""

    definition: TableDefinition  # in the target's terms
    is_new: bool
    is_copy: bool  # of given rows, whose values must not change
    layout: Layout
    batches: Iterable[pl.DataFrame]
    highest: dict[str, int] = field(default_factory=dict)  # so far, in each column that counts by itself

    @property
    def columns(self) -> list[ColumnDefinition]:
        """Those that are written."""
        return [column for _, column in self._pairs()]

    def _pairs(self) -> Iterator[tuple[ColumnLayout, ColumnDefinition]]:
        definition = self.definition
        source = self.layout.definition
        for own in self.layout.columns:
            column = definition.column(matching_name(outer_name(own.name), definition.names) or "")
            if column is None:
                raise TabtwinError(
                    f"The target's table {definition.name!r} has no column {own.name!r}. "
                    "Add it, or drop it in a schema."
                )
            read = source and source.column(own.name)
            if source and read:
                column = _taking(column, read, is_same=source.system == definition.system)
            if column.generated is None:
                yield own, column

    def frames(self) -> Iterator[pl.DataFrame]:
        pairs = list(self._pairs())
        dialect = DIALECTS[self.definition.system]
        for batch in self.batches:
            cells = [for_target(batch[own.name], own, column, dialect).alias(own.name) for own, column in pairs]
            for values, (_, column) in zip(cells, pairs, strict=True):
                if self.is_copy and not (self.is_new or column.storage_classes):
                    self._check_fit(values, self.definition.column(column.name) or column)
                top = values.cast(pl.Int64, strict=False).max() if column.numbering else None
                if isinstance(top, int):
                    self.highest[column.name] = max(top, self.highest.get(column.name, top))
            yield pl.DataFrame(cells)

    def _check_fit(self, values: pl.Series, column: ColumnDefinition) -> None:
        table, source, own = self.definition, self.layout.definition, column.type
        read = source.column(values.name) if source else None
        dialect = DIALECTS[table.system]
        if source and read and source.system == table.system and read.type.native == own.native:
            return
        has_long_numbers = read and read.type.family in ("json", "array") and read.type.precision
        if (has_long_numbers and own.family == "json" and dialect.rounds_json) or is_changed_by(own, values, dialect):
            raise RefusedError(f"a copied value of {table.name}.{column.name} does not fit {own.native}. Widen it")


def _taking(column: ColumnDefinition, read: ColumnDefinition, *, is_same: bool) -> ColumnDefinition:
    """A target's column, with what must be known of how its cells were read."""
    family = "other" if is_same and read.type.family == "other" else column.type.family
    own = replace(column.type, family=family, largest_unit=read.type.largest_unit)
    return replace(column, type=own, storage_classes=read.storage_classes * is_same)


@dataclass(frozen=True, kw_only=True)
class Plan:
    groups: list[list[Load]]  # parents come first, and the tables of a cycle are one group
    replaced: list[TableDefinition]  # the twin's tables that have rows, in that order
    cleared: list[
        TableDefinition
    ]  # with those that were emptied or dropped by hand, of whose rows traces may be left too
    pointing: list[TableDefinition]  # other tables that point at the replaced ones, and have no rows
    catalog: Catalog

    @property
    def loads(self) -> list[Load]:
        return [load for group in self.groups for load in group]

    @property
    def tables(self) -> dict[str, TableDefinition]:
        return self.catalog.tables | {load.definition.name: load.definition for load in self.loads}


class Loader(abc.ABC, Generic[Target]):
    """A draft of some tables in a database."""

    def __init__(self, target: Target, plan: Plan) -> None:
        self.target = target
        self.plan = plan
        self.creator = Creator(target, plan.tables)
        self.discard = contextlib.ExitStack()  # undoes what closing the connection does not

    @abc.abstractmethod
    def draft(self) -> None:
        """Empty, create and fill the tables, so that nobody else sees it."""

    @abc.abstractmethod
    def commit(self) -> None: ...

    def tidy(self) -> list[str]:
        """Remove what is left of the replaced rows. Returns the places that may still hold some."""
        return []

    def publish(self) -> None:
        target = self.target
        kept = self._with_other_rows() if self.plan.cleared else []
        self.commit()
        target.state = None
        self.creator.note_losses()
        if not self.plan.cleared:
            return
        try:
            places = self.tidy()
        except target.errors as error:
            places = [f"its free space and its logs, which could not be cleared ({target.explanation(error)})"]
        if places:
            warn(f"{target.address} may still hold replaced values, in {listing(places)}.")
        if kept:
            warn(f"{argument('replace', True)} took only the twin's tables. These keep their rows: {listing(kept)}.")

    def commit_transaction(self) -> None:
        self.target.state = IN_DOUBT  # an answer may be lost on its way
        self.target.rows("COMMIT")

    def _with_other_rows(self) -> list[str]:
        target = self.target
        catalog = self.plan.catalog
        own = {load.definition.name for load in self.plan.loads}
        holders = catalog.tables | {
            name: one for name, (kind, one) in catalog.others.items() if kind == "virtual table"
        }
        return [
            name
            for name, one in holders.items()
            if name not in own
            and not records_migrations(one)
            and (not target.attempt(f"SELECT 1 FROM {target.own_rows(one)} LIMIT 1") or target.has_rows(one))
        ]


def load_order(tables: Mapping[str, TableDefinition]) -> list[list[str]]:
    """Parents first. The tables of a cycle are one group."""
    groups = {name: (name,) for name in tables}
    while True:
        graph = {
            group: {groups[link.to] for name in group for link in tables[name].foreign_keys if link.to in tables}
            - {group}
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
