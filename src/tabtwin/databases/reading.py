"""A database as the source of one table, which may be too large to hold."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import polars as pl

from tabtwin.arguments import argument
from tabtwin.constraints.dialects import DIALECTS
from tabtwin.databases.cells import as_lists, typed
from tabtwin.databases.choosing import Relation, chosen_relations
from tabtwin.databases.connection import HASH_RANGE, Connection, connected
from tabtwin.databases.fetching import fetched_table, raw_batches, row_count, title_of, whole_columns
from tabtwin.databases.preparing import prepared
from tabtwin.errors import TabtwinError, listing
from tabtwin.tables.address import Address
from tabtwin.tables.definitions import TIMES, ColumnDefinition
from tabtwin.tables.frames import from_columns
from tabtwin.tables.names import inner_name, outer_name
from tabtwin.tables.parts import NarrowableParts, Parts
from tabtwin.tables.protocol import Reader
from tabtwin.tables.sampling import as_sample, row_limit, sample_rows
from tabtwin.tables.table import ReadOptions, Table, with_some_rows

Result = TypeVar("Result")
SPARE_ROWS = 3  # times as many as a fit uses are fetched, so that rare categories are among them


def some_rows(source: Connection, names: Sequence[str], share: float) -> str:
    """The condition that holds for this share of the values of these columns."""
    return f"{source.hashed(names)} < {round(share * HASH_RANGE)}"


def hashed_columns(relation: Relation) -> list[str]:
    definition = relation.definition
    return (
        definition.primary_key
        or [column.name for column in definition.columns if not column.unread]
        or definition.names
    )


@dataclass(frozen=True)
class DatabaseReader(Reader):
    address: Address
    options: ReadOptions

    def _relation(self, source: Connection, *, asks_rows: bool = True) -> Relation:
        relations = chosen_relations(source, self.options)
        if len(relations) > 1:
            raise TabtwinError(
                f"That takes one table, and {self.address} has {listing(relations)}. Name one with {argument('table')}."
            )
        [relation] = prepared(source, relations, dict.fromkeys(relations, "modelled"), asks_rows=asks_rows).values()
        return relation

    def _table(self, source: Connection, relation: Relation, where: str | None = None) -> Table:
        return with_some_rows(fetched_table(source, relation, where, self.options.na))

    def read(self) -> Table:
        with connected(self.address) as source:
            return self._table(source, self._relation(source))

    def read_bounded(self) -> tuple[Table, Parts | None]:
        with connected(self.address) as source:
            relation = self._relation(source)
            total = row_count(source, relation)
            share = SPARE_ROWS * row_limit(len(relation.definition.columns)) / max(total, 1)
            if share >= 1:
                return self._table(source, relation), None
            table = self._table(source, relation, some_rows(source, hashed_columns(relation), share))
        sample = as_sample(table, sample_rows([table.frame], table.frame.width)[0], total)
        return sample, DatabaseParts(
            self.address, replace(relation, definition=table.layout.definition or relation.definition), table.source
        )

    def isolated_parts(self, names: Sequence[str]) -> Parts:
        with connected(self.address) as source:
            relation = self._relation(source, asks_rows=False)
            return DatabaseParts(self.address, relation, title_of(source, relation))


@dataclass(frozen=True)
class DatabaseParts(NarrowableParts):
    """Each pass is a snapshot of its own. The types are the declared ones, so no row has a say in them."""

    address: Address
    relation: Relation
    source: str
    chosen: tuple[list[str], float] | None = None  # the columns that choose the rows, and the share

    @property
    def untyped(self) -> Collection[str]:
        return [inner_name(one.name) for one in self.relation.definition.columns if self._is_untyped(one)]

    def _is_untyped(self, column: ColumnDefinition) -> bool:
        own = column.type
        is_loose = not DIALECTS[self.address.system].has_typed_columns
        return is_loose and (own.family in TIMES or not own.native) and not column.unread

    @property
    def header(self) -> Table:
        return self._part([pl.Series(inner_name(name), dtype=pl.String) for name in self.relation.definition.names])

    def _part(self, batch: list[pl.Series]) -> Table:
        columns = []
        for values, column in zip(batch, self.relation.definition.columns, strict=True):
            columns.append(values if self._is_untyped(column) else typed(values, column.type))
        table = from_columns(columns, source=self.source, parse=False)
        return replace(table, layout=replace(table.layout, definition=self.relation.definition))

    def map(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        with connected(self.address) as source:
            yield from map(work, self.read_from(source))

    def read_from(self, source: Connection) -> Iterator[Table]:
        source.isolate_cells()
        where = self.chosen and some_rows(source, *self.chosen)
        return map(self._part, raw_batches(source, self.relation, where))

    def with_columns(self, names: Collection[str]) -> Parts:
        return replace(self, relation=replace(self.relation, definition=self.relation.definition.keeping(names)))

    def with_share(self, key: Sequence[str], share: float) -> Parts:
        return replace(self, chosen=(list(map(outer_name, key)), share))


def stored_frames(address: Address, options: ReadOptions) -> dict[str, pl.DataFrame]:
    """The real values, in the nearest types of Polars."""
    frames = {}
    with connected(address) as source:
        for name, relation in chosen_relations(source, options).items():
            declared = zip(whole_columns(source, relation, None), relation.definition.columns, strict=True)
            frames[name] = pl.DataFrame({column.name: _as_meant(values, column) for (values, _), column in declared})
    return frames


def _as_meant(values: pl.Series, column: ColumnDefinition) -> pl.Series:
    if column.type.family in TIMES and values.dtype == pl.String:
        return from_columns([values]).frame.to_series()
    return as_lists(values, column.type) if values.dtype == pl.String else values
