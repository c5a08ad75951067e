"""The one entry point to the real rows under a budget. All that comes out is public or noisy, but the owner's view."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Floats
from tabtwin.dataset.declared_families import LONE, PEOPLE, FamilyPlan
from tabtwin.dataset.key_texts import first_rows, key_texts, written_keys
from tabtwin.dataset.source import Source
from tabtwin.dp.capping import Frames, Kept, kept_rows, lots_of, one_each, people_keys
from tabtwin.dp.curator import Curator, PrivateTable
from tabtwin.dp.families import FamilyRows, count_of
from tabtwin.dp.family_queries import FamilyQueries
from tabtwin.dp.guarantee import Guarantee, Protected
from tabtwin.dp.owner import OwnersView
from tabtwin.dp.people_source import PeopleSource, open_lone, open_related
from tabtwin.dp.rows import DomainRows
from tabtwin.dp.shared_keys import check_keys
from tabtwin.dp.source import RowSource
from tabtwin.dp.spending import Allowance, Spending
from tabtwin.errors import listing
from tabtwin.losses import LONE_TABLE
from tabtwin.rules.kinds import derived
from tabtwin.schema.spec import ColumnSchema, Link, Schema
from tabtwin.tables.table import Layout, Table
from tabtwin.tables.table_set import TableSet


def lookup_column(link: Link) -> str:
    """The column that holds which row of a public table a row points at."""
    return derived("link", ", ".join([*link.columns, link.to]))


def rows_in_public(public: Table, at: Sequence[str], other: Table, columns: Sequence[str]) -> Floats:
    """The row of a public table that each row of another points at, or NaN."""
    return _rows_with(public, at, written_keys(other, columns))


def _rows_with(public: Table, at: Sequence[str], keys: pl.Series) -> Floats:
    own = written_keys(public, at)
    rows = first_rows(own, 1)
    if not len(rows):
        return np.full(len(keys), np.nan)
    found = keys.replace_strict(own.gather(rows), rows, default=None, return_dtype=pl.Float64)
    return np.asarray(found.cast(pl.Float64).to_numpy())


def secret_coins(count: int, chance: float) -> Bools:
    """From the system's entropy, which no seed reaches."""
    return np.random.default_rng().random(count) < chance


class PrivateDataset:
    """Tables of which only the metadata can be seen. Where each row is a person, none is held in memory."""

    def __init__(self, source: PeopleSource, frames: Frames, is_chosen: Bools | None = None) -> None:
        self._source = source
        self._frames = frames
        self._is_chosen = is_chosen

    @classmethod
    def open(
        cls, given: Source, *, domain_from_data: bool, only: Sequence[object] | None = None, keeps_codes: bool = True
    ) -> "PrivateDataset":
        """`only` names the columns of a lone table that are needed, if not all."""
        if given.is_lone:
            source = open_lone(given, domain_from_data=domain_from_data, only=only, keeps_codes=keeps_codes)
            return cls(source, source.frames() if source.plan.person else {})
        source = open_related(given, domain_from_data=domain_from_data)
        frames = source.frames()
        check_keys(source.plan, source.sources, frames)
        return cls(source, frames)

    @functools.cached_property
    def _kept(self) -> dict[str, Kept]:
        return kept_rows(self.plan, self._frames, self._is_chosen)

    @functools.cached_property
    def _keys(self) -> pl.Series:
        return people_keys(self.plan, self._frames).gather(self._kept[self.plan.root].rows)

    @property
    def plan(self) -> FamilyPlan:
        return self._source.plan

    @property
    def public(self) -> TableSet:
        return self._source.public

    @property
    def headers(self) -> dict[str, Table]:
        """The private tables with no rows."""
        return {name: source.header for name, source in self._source.sources.items()}

    @property
    def layouts(self) -> dict[str, Layout]:
        """Of the tables that the twin will have."""
        tables = self.public.tables | self.headers
        return {self._title(name) or LONE_TABLE: table.layout for name, table in tables.items()}

    @property
    def suffixes(self) -> dict[str, str]:
        return self.public.suffixes

    @property
    def people_table(self) -> str:
        name = self.plan.children(PEOPLE)[0] if self.plan.root == PEOPLE else self.plan.root
        return self._title(name) or LONE_TABLE

    @property
    def schemas(self) -> dict[str, Schema]:
        """Every column has a kind."""
        return {name: source.schema for name, source in self._source.sources.items()}

    def split(self, holdout_share: float) -> tuple["PrivateDataset", OwnersView]:
        """Each person tosses their own secret coin, so neighbouring datasets give neighbouring training rows."""
        if self.plan.person:
            is_held = secret_coins(len(self._keys), holdout_share)
            held = self._keys.filter(pl.Series(is_held, dtype=pl.Boolean))
            return PrivateDataset(self._source, self._frames, ~is_held), OwnersView(self._source, held)
        source = self._source.sources[LONE]
        whole = source.with_dropped_columns()
        is_held = secret_coins(whole.frame.height, holdout_share)
        train = source.with_rows(whole.frame[np.flatnonzero(~is_held)][list(source.schema.columns)])
        owner = OwnersView(self._source, pl.Series(np.flatnonzero(is_held)), whole)
        return PrivateDataset(replace(self._source, sources={LONE: train}), {}), owner

    def one_row_each(self, *, without: Sequence[str] = (), filled: Sequence[str] = ()) -> PrivateTable:
        """Of a lone table. A row in which the `filled` columns are all filled is taken before any other."""
        if not self.plan.person:
            return PrivateTable(self._source.sources[LONE])
        source = self._one_row_each(LONE, filled)
        names = [name for name in source.schema.columns if name not in without]
        schema = replace(source.schema, columns={name: source.schema.columns[name] for name in names})
        header = source.header.with_rows(source.header.frame[names])
        return PrivateTable(replace(source, header=header, schema=schema), self._protected(most=1))

    def _one_row_each(self, name: str, filled: Sequence[str] = ()) -> RowSource:
        kept = self._kept[name]
        frame = self._frames[name][kept.rows]
        is_filled = np.all([frame[column].is_not_null().to_numpy() for column in filled], axis=0) if filled else None
        return self._source.sources[name].with_rows(frame[one_each(kept.people, lots_of(self._keys), is_filled)])

    def _title(self, name: str) -> str:
        return "" if self.plan.is_lone else name

    def _protected(self, most: int | None = None) -> Protected:
        plan = self.plan
        ownership = [
            f"A row of {name} is protected as that of "
            + (f"the person whom its {listing(branch.owner.columns)} leads to" if branch.owner else "its own person")
            + ", and of no other whom it points at."
            for name, branch in plan.branches.items()
            if branch.unread
        ]
        return Protected(
            name=plan.person,
            max_rows={
                self._title(name): most or one.max_rows for name, one in plan.branches.items() if not one.is_single
            },
            public_tables=list(self.public.tables),
            ownership=ownership,
        )

    def curator(self, terms: Allowance) -> "PeopleCurator":
        """Start spending: whatever the schema leaves out of the domains is found here, from one row of each person."""
        sources = {}
        for name in self._source.sources:
            source = self._one_row_each(name)
            linked = {
                column: ColumnSchema("identifier", format=own.format if own.kind == "identifier" else None)
                for column, own in source.schema.columns.items()
                if column in self.plan.branches[name].linked
            }
            sources[name] = replace(source, schema=replace(source.schema, columns=source.schema.columns | linked))
        links = {
            f"{name}.{column}": link.to
            for name, branch in self.plan.branches.items()
            for link in branch.lookups
            for column in link.columns
        }
        titled = {self._title(name): one for name, one in sources.items()}
        spending = Spending(titled, terms, self._protected(), lookups=links)
        tables = {
            name: DomainRows(
                source.with_rows(self._frames[name][self._kept[name].rows]),
                spending.domains[self._title(name)],
                is_stretched=True,
            )
            for name, source in sources.items()
        }
        families = {name: self._rows(name, kept, tables.get(name)) for name, kept in self._kept.items()}
        queries = FamilyQueries(families, lots_of(self._keys), spending.ledger)
        return PeopleCurator({name: Curator(rows, spending) for name, rows in tables.items()}, queries, spending)

    def _rows(self, name: str, kept: Kept, rows: DomainRows | None) -> FamilyRows:
        branch = self.plan.branches[name]
        values = rows.collect() if rows else {}
        for link in branch.lookups:
            keys = key_texts(self._frames[name], link.columns).gather(kept.rows)
            values[lookup_column(link)] = _rows_with(self.public.tables[link.to], link.at, keys)
        for child in self.plan.children(name):
            values[count_of(child)] = np.bincount(self._kept[child].owners, minlength=len(kept.rows)) + 0.0
        return FamilyRows.of(branch.owner.to if branch.owner else None, kept.owners, kept.people, values)


class PeopleCurator:
    """Each private table's domains and layout, and the one way to ask about their rows."""

    def __init__(self, tables: dict[str, Curator], queries: FamilyQueries, spending: Spending) -> None:
        self.domains = {name: table.domains for name, table in tables.items()}
        self.layouts = {name: table.layout for name, table in tables.items()}
        self.queries = queries
        self._spending = spending

    def guarantee(self) -> Guarantee:
        return self._spending.guarantee()
