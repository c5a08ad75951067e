"""One row of each person, under a budget. What comes out of it is public or noisy."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, Values
from tabtwin.columns.difference import Difference
from tabtwin.columns.suppression import passable_categories, passable_metadata
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.dp.domain import Domain
from tabtwin.dp.guarantee import Guarantee, Protected
from tabtwin.dp.queries import VariableQueries
from tabtwin.dp.regression_queries import Missing, RegressionQueries
from tabtwin.dp.rows import DomainRows, domain_values
from tabtwin.dp.source import RowSource
from tabtwin.dp.spending import Allowance, Spending
from tabtwin.dp.weighted import WeightedTotals, weighted_totals
from tabtwin.schema.spec import Schema
from tabtwin.tables.retyping import aligned
from tabtwin.tables.splitting import split_like
from tabtwin.tables.table import ColumnLayout, Layout, Table


class PrivateTable:
    """A table of which only the metadata can be seen."""

    def __init__(self, source: RowSource, person: Protected | None = None) -> None:
        """If a `person` is protected, each has at most one row here."""
        self._source = source
        self._person = person

    @property
    def header(self) -> Table:
        """The table with no rows."""
        return self._source.header

    @property
    def schema(self) -> Schema:
        """Every column has a kind."""
        return self._source.schema

    def in_memory(self, schema: Schema) -> "PrivateTable":
        """The same rows, read once, under a schema of some of the columns."""
        frame = pl.concat(self._source.map(lambda part: part))
        return PrivateTable(replace(self._source.with_rows(frame), schema=schema), self._person)

    def curator(self, terms: Allowance) -> "Curator":
        """Start spending: whatever the schema leaves out of the domain is found here, and paid for."""
        spending = Spending({"": self._source}, terms, self._person)
        return Curator(DomainRows(self._source, spending.domains[""]), spending)


class Curator:
    """Holds the rows in their domains, and answers queries through one ledger."""

    def __init__(self, rows: DomainRows, spending: Spending) -> None:
        self._rows = rows
        self._spending = spending
        self._ledger = spending.ledger

    @property
    def domains(self) -> dict[str, Domain]:
        return self._rows.domains

    @property
    def columns(self) -> dict[str, Column]:
        return {name: domain.column for name, domain in self.domains.items()}

    @property
    def layout(self) -> Layout:
        """The table's layout, in which a categorical dtype lists only the labels of the domain."""
        layout = self._rows.source.header.layout
        # A whole cell's own categories and labels are no part's domain.
        composites = [replace(one, whole=one.whole.without_labels()) for one in layout.composites]
        return replace(layout, columns=list(map(self._with_domain_labels, layout.columns)), composites=composites)

    def variable_queries(self, domains: list[DiscreteDomain], differences: Sequence[Difference]) -> VariableQueries:
        """A variable is the column of its domain's name, or that column's difference if one is given."""
        return VariableQueries(replace(self._rows, differences=differences, is_stretched=True), self._ledger, domains)

    def public_values(self, public: Table, differences: Sequence[Difference]) -> Values:
        """A public table's rows as the private ones are read, for the columns that it has. Nothing is spent."""
        header = self._rows.source.header
        public = split_like(public, header.layout.composites)
        names = [name for name in self.domains if name in public.frame]
        words = {name: list(map(str, self._rows.source.schema.columns[name].missing)) for name in names}
        frame = aligned(public, header.with_rows(header.frame[names]), words, in_part=True)
        whole = [one for one in differences if {own.name for own in [one.column, *one.lower]} <= set(names)]
        values = domain_values({name: self.domains[name] for name in names}, whole, frame, is_stretched=True)
        lacking = {one.column.name for one in differences if one not in whole}
        lacking |= {
            name for name, one in self.columns.items() if one.label_bounds and one.label_bounds.source not in names
        }
        return {name: own for name, own in values.items() if name not in lacking}

    def weighted_totals(self, weight: str, strata: Sequence[str], share: float) -> WeightedTotals:
        return weighted_totals(self._rows, self._ledger, weight, strata, share)

    def regression_queries(self, missing: Missing) -> RegressionQueries:
        return RegressionQueries(self._rows, self._ledger, missing)

    def guarantee(self) -> Guarantee:
        return self._spending.guarantee()

    def _with_domain_labels(self, layout: ColumnLayout) -> ColumnLayout:
        column = self.domains[layout.name].column
        categories = layout.dtype.categories
        if categories:  # only an exempt column still has its own
            categories = passable_categories(categories, column, self._rows.source.exempt[layout.name])
        elif layout.dtype.name == "Enum" and isinstance(column.codec, LabelCodec):
            categories = layout.spell(column.codec.series).to_list()
        metadata = layout.metadata
        if metadata and metadata.value_labels:
            metadata = passable_metadata(metadata, column, self._rows.source.exempt[layout.name])
        return replace(layout, dtype=replace(layout.dtype, categories=categories), metadata=metadata)
