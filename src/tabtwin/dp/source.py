"""Opening a table under a budget."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import polars as pl

from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, Values
from tabtwin.columns.suppression import passable_categories
from tabtwin.dp.budget import Budget
from tabtwin.dp.conforming import conform
from tabtwin.dp.domain import Domain, budget_for, domains_from_data, public_domains
from tabtwin.dp.ledger import Guarantee, Ledger
from tabtwin.dp.noise import Noise, SecureNoise
from tabtwin.errors import TabtwinError, listing
from tabtwin.schema.resolve import check_declared_names, resolve
from tabtwin.schema.spec import ColumnSchema, Person, Schema
from tabtwin.tables.cluster import held
from tabtwin.tables.held import Held
from tabtwin.tables.parts import Parts, Whole, open_parts
from tabtwin.tables.retyping import parsed_like
from tabtwin.tables.sampling import read_bounded, sampled_columns
from tabtwin.tables.table import ColumnLayout, Layout, ReadOptions, Table

Result = TypeVar("Result")


@dataclass(frozen=True)
class PrivateTable:
    """Rows in parts, with a layout and a schema that owe nothing to them, but for the `exempt` columns."""

    table: Table  # has no rows
    schema: Schema
    exempt: pl.DataFrame  # the columns whose domain is read from the rows, with the rows that it is read from
    parts: Parts
    typed: Callable[[Table], pl.DataFrame]

    @classmethod
    def open(
        cls,
        data: object,
        declared: Schema,
        options: ReadOptions,
        *,
        from_data: bool,
        only: Sequence[object] | None = None,
    ) -> "PrivateTable":
        """With `from_data` every column is exempt; otherwise those that a draft still marks as read from the rows."""
        if declared.person and declared.person.columns:
            raise TabtwinError(
                f"A privacy budget protects one row, and not yet the person that {listing(declared.person.columns)} "
                "names. Keep one row of each person and declare none, or go without a budget."
            )
        if from_data:
            return cls._all_exempt(data, declared, options, only)
        try:
            parts = open_parts(data, options, list(declared.columns))
        except TabtwinError:
            # A whole draft may rest on a layout that was guessed from the rows, such as that there is no header.
            if not declared.columns or _unmarked(declared.columns, declared):
                raise
            source = cls._all_exempt(data, declared, options, only)
            if _unmarked(source.schema.columns, declared):
                raise
            return source
        check_declared_names(parts.header.frame.columns, declared)
        narrowed = _narrowed(parts.header, declared, only)
        if all(column.kind == "drop" for column in _entries(parts.header.frame.columns, narrowed).values()):
            raise TabtwinError(
                f"No column of {parts.header.source} is left to work on. Keep at least one in the schema."
            )
        if not _unmarked(parts.header.frame.columns, narrowed):
            return cls._all_exempt(data, declared, options, only)
        return cls._by_schema(parts, narrowed, options if isinstance(data, str | os.PathLike) else ReadOptions())

    @classmethod
    def _all_exempt(
        cls, data: object, declared: Schema, options: ReadOptions, only: Sequence[object] | None
    ) -> "PrivateTable":
        sample, rest = read_bounded(data, options)
        table, schema = resolve(sample, _narrowed(sample, declared, only))
        names = list(schema.columns)
        exempt = table.frame[names]
        types = table.with_rows(exempt.clear())
        schema = replace(schema, person=declared.person)
        if rest is None:
            return cls(types, schema, exempt, Whole(table), lambda part: part.frame[names])
        return cls(types, schema, exempt, rest, lambda part: parsed_like(part, types, options.na))

    @classmethod
    def _by_schema(cls, parts: Parts, declared: Schema, options: ReadOptions) -> "PrivateTable":
        header = parts.header
        untyped = parts.untyped
        public = _unmarked(header.frame.columns, declared)
        marked = [name for name, column in declared.columns.items() if column.from_data and column.kind != "drop"]
        names = [name for name in header.frame.columns if name in public or name in marked]
        strict = replace(declared, columns=declared.columns | dict.fromkeys(marked, ColumnSchema("drop")))
        table, schema = conform(header, strict, options, untyped)
        if not marked:
            return cls(
                table, schema, pl.DataFrame(), parts, lambda part: conform(part, strict, options, untyped)[0].frame
            )
        drafts = Schema({name: declared.columns[name] for name in marked}, person=Person())
        sample, drafts = resolve(sampled_columns(parts, marked, options)[0], drafts)
        types = sample.with_rows(sample.frame.clear())

        def typed(part: Table) -> pl.DataFrame:
            return conform(part, strict, options, untyped)[0].frame.hstack(parsed_like(part, types, options.na))[names]

        layouts = [(sample if name in marked else table).layout[name] for name in names]
        columns = {name: (drafts if name in marked else schema).columns[name] for name in names}
        table = Table(typed(header), replace(table.layout, columns=layouts), table.source)
        return cls(table, replace(schema, columns=columns), sample.frame, parts, typed)

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        typed = self.typed
        return self.parts.map(lambda part: work(typed(part)))

    def for_the_owner(self) -> Table:
        """Every row, with the dropped columns too: a dropped key still shows the audit that people repeat."""
        typed = self.typed
        header = self.parts.header
        dropped = [column for column in header.layout.columns if column.name not in self.schema.columns]
        names = [column.name for column in dropped]
        frame = pl.concat(self.parts.map(lambda part: typed(part).hstack([part.frame[name] for name in names])))
        layout = replace(self.table.layout, columns=[*self.table.layout.columns, *dropped])
        return Table(frame, layout, self.table.source)

    def in_memory(self, frame: pl.DataFrame | None = None) -> "PrivateTable":
        """The same table with its rows read once, or with these rows in their place."""
        frame = pl.concat(self.map(lambda part: part)) if frame is None else frame
        return replace(self, parts=Whole(self.table.with_rows(frame)), typed=lambda part: part.frame)


def _entries(names: Collection[str], declared: Schema) -> dict[str, ColumnSchema]:
    return {name: declared.columns.get(name, ColumnSchema()) for name in names}


def _unmarked(names: Collection[str], declared: Schema) -> list[str]:
    """The columns that are kept, and that have the full guarantee."""
    return [
        name for name, column in _entries(names, declared).items() if column.kind != "drop" and not column.from_data
    ]


def _narrowed(table: Table, declared: Schema, only: Sequence[object] | None) -> Schema:
    if only is None:
        return declared
    check_declared_names(table.frame.columns, declared)
    names = [table.layout.name_of(label) for label in only]
    dropped = {name: ColumnSchema("drop") for name in table.frame.columns if name not in names}
    return replace(declared, columns=declared.columns | dropped)


@dataclass(frozen=True)
class Vault:
    """The rows in their domain, and the ledger that every look at them goes through."""

    ledger: Ledger
    domains: dict[str, Domain]
    source: PrivateTable

    @classmethod
    def open(cls, source: PrivateTable, budget: Budget, noise: Noise | None) -> "Vault":
        frame = source.table.frame
        schema = source.schema
        exempt = {name: column for name, column in schema.columns.items() if name in source.exempt}
        public = Schema({name: column for name, column in schema.columns.items() if name not in exempt})
        ledger = Ledger(budget_for(budget, frame, public), noise or SecureNoise())
        domains = domains_from_data(source.exempt, Schema(exempt)) | public_domains(frame, public, ledger, source.map)
        return cls(ledger, {name: domains[name] for name in schema.columns}, source)

    @property
    def columns(self) -> dict[str, Column]:
        return {name: domain.column for name, domain in self.domains.items()}

    @property
    def layout(self) -> Layout:
        """The table's layout, in which a categorical dtype lists only the labels of the domain."""
        layout = self.source.table.layout
        return replace(layout, columns=[self._with_domain_labels(column) for column in layout.columns])

    def _with_domain_labels(self, layout: ColumnLayout) -> ColumnLayout:
        column = self.domains[layout.name].column
        categories = layout.dtype.categories
        if categories:  # only an exempt column still has its own
            categories = passable_categories(categories, column, self.source.exempt[layout.name])
        elif layout.dtype.name == "Enum" and isinstance(column.codec, LabelCodec):
            categories = layout.spell(column.codec.series).to_list()
        return replace(layout, dtype=replace(layout.dtype, categories=categories))

    def _on_values(self, work: Callable[[Values], Result]) -> Callable[[Table], Result]:
        domains = self.domains
        typed = self.source.typed

        def on_part(part: Table) -> Result:
            frame = typed(part)
            return work({name: domain.encode(frame[name]) for name, domain in domains.items()})

        return on_part

    def map(self, work: Callable[[Values], Result]) -> Iterator[Result]:
        return self.source.parts.map(self._on_values(work))

    def hold(self, work: Callable[[Values], Result]) -> Held[Result]:
        return held(self.source.parts, self._on_values(work))

    def all_values(self) -> Values:
        parts = list(self.map(lambda values: values))
        return (
            parts[0]
            if len(parts) == 1
            else {name: np.concatenate([part[name] for part in parts]) for name in self.domains}
        )

    def guarantee(self) -> Guarantee:
        exempt = [name for name in self.domains if name in self.source.exempt]
        return self.ledger.guarantee(exempt, of_all=len(exempt) == len(self.domains))
