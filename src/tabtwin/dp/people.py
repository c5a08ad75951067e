"""The door to people's rows under a budget. What comes out of it is public or noisy, but for the owner's view."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Floats
from tabtwin.dp import curator
from tabtwin.dp.capping import Frames, Kept, kept_rows, lots_of, one_each, people_keys
from tabtwin.dp.curator import Curator, PrivateTable
from tabtwin.dp.families import Rows, count_of
from tabtwin.dp.family_queries import FamilyQueries
from tabtwin.dp.guarantee import Guarantee, Protected
from tabtwin.dp.owner import OwnersPeople
from tabtwin.dp.people_source import PeopleSource, open_history, open_related
from tabtwin.dp.rows import DomainRows
from tabtwin.dp.shared_keys import check_keys
from tabtwin.dp.source import RowSource
from tabtwin.dp.spending import Spending, Terms
from tabtwin.errors import listing
from tabtwin.rules.kinds import derived
from tabtwin.schema.related.declared_families import HISTORY, FamilyPlan
from tabtwin.schema.related.key_texts import first_rows, key_texts
from tabtwin.schema.spec import ColumnSchema, Link, Schema
from tabtwin.tables.sets.table_set import TableSet
from tabtwin.tables.table import ReadOptions, Table


def lookup_column(link: Link) -> str:
    """The column that holds which row of a public table a row points at."""
    return derived("link", ", ".join([*link.columns, link.to]))


def rows_in_public(public: Table, at: Sequence[str], other: Table, columns: Sequence[str]) -> Floats:
    """The row of a public table that each row of another points at, or NaN."""
    return _rows_with(public, at, _public_keys(other, columns))


def _public_keys(table: Table, names: Sequence[str]) -> pl.Series:
    """A private file's keys are read as text, so a public file's are taken as they were written."""
    if not table.layout.from_text:
        return key_texts(table.frame, names)
    cells = {name: table.layout[name].spell(table.frame[name]).set(table.frame[name].is_null(), None) for name in names}
    return key_texts(pl.DataFrame(cells), names)


def _rows_with(public: Table, at: Sequence[str], keys: pl.Series) -> Floats:
    own = _public_keys(public, at)
    rows = first_rows(own, 1)
    if not len(rows):
        return np.full(len(keys), np.nan)
    found = keys.replace_strict(own.gather(rows), rows, default=None, return_dtype=pl.Float64)
    return np.asarray(found.cast(pl.Float64).to_numpy())


class PrivatePeople:
    """One table of histories, or several tables, of which only the outline can be seen."""

    def __init__(self, source: PeopleSource, frames: Frames, is_chosen: Bools | None = None) -> None:
        self._source = source
        self._frames = frames
        self._kept = kept_rows(source.plan, frames, is_chosen)
        self._keys = people_keys(source.plan, frames).gather(self._kept[source.plan.root].rows)

    @classmethod
    def of_history(
        cls,
        data: object,
        declared: Schema,
        options: ReadOptions,
        *,
        domain_from_data: bool,
        only: Sequence[object] | None = None,
        keeps_codes: bool = True,
    ) -> "PrivatePeople":
        """`only` names the columns that are needed, if not all."""
        source = open_history(
            data, declared, options, domain_from_data=domain_from_data, only=only, keeps_codes=keeps_codes
        )
        return cls(source, source.frames())

    @classmethod
    def of_related(
        cls, data: object, declared: Schema, options: ReadOptions, *, domain_from_data: bool
    ) -> "PrivatePeople":
        source = open_related(data, declared, options, domain_from_data=domain_from_data)
        frames = source.frames()
        check_keys(source.plan, source.sources, frames)
        return cls(source, frames)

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
    def schemas(self) -> dict[str, Schema]:
        """Every column has a kind."""
        return {name: source.schema for name, source in self._source.sources.items()}

    def split(self, holdout_share: float) -> tuple["PrivatePeople", OwnersPeople]:
        """Each person tosses their own secret coin, so neighbouring tables give neighbouring training rows."""
        is_held = curator.secret_coins(len(self._keys), holdout_share)
        train = PrivatePeople(self._source, self._frames, ~is_held)
        return train, OwnersPeople(self._source, self._keys.filter(pl.Series(is_held, dtype=pl.Boolean)))

    def one_row_each(self, *, without: Sequence[str] = (), filled: Sequence[str] = ()) -> PrivateTable:
        """Of a table of histories. A row in which the `filled` columns are all filled is taken before any other."""
        source = self._one_row_each(HISTORY, filled)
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
        return "" if self.plan.is_history else name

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

    def curator(self, terms: Terms) -> "PeopleCurator":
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
                source.with_rows(self._frames[name][self._kept[name].rows]), spending.domains[self._title(name)]
            )
            for name, source in sources.items()
        }
        families = {name: self._rows(name, kept, tables.get(name)) for name, kept in self._kept.items()}
        queries = FamilyQueries(families, lots_of(self._keys), spending.ledger)
        return PeopleCurator({name: Curator(rows, spending) for name, rows in tables.items()}, queries, spending)

    def _rows(self, name: str, kept: Kept, rows: DomainRows | None) -> Rows:
        branch = self.plan.branches[name]
        values = rows.collect() if rows else {}
        for link in branch.lookups:
            keys = key_texts(self._frames[name], link.columns).gather(kept.rows)
            values[lookup_column(link)] = _rows_with(self.public.tables[link.to], link.at, keys)
        for child in self.plan.children(name):
            values[count_of(child)] = np.bincount(self._kept[child].owners, minlength=len(kept.rows)) + 0.0
        return Rows.of(branch.owner.to if branch.owner else None, kept.owners, kept.people, values)


class PeopleCurator:
    """Each private table's domains and layout, and the one way to ask about their rows."""

    def __init__(self, tables: dict[str, Curator], queries: FamilyQueries, spending: Spending) -> None:
        self.domains = {name: table.domains for name, table in tables.items()}
        self.layouts = {name: table.layout for name, table in tables.items()}
        self.queries = queries
        self._spending = spending

    def guarantee(self) -> Guarantee:
        return self._spending.guarantee()
