"""Opening a table under a budget."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import polars as pl

from tabtwin.columns.column import Column, Values
from tabtwin.dp.budget import Budget
from tabtwin.dp.conforming import conform
from tabtwin.dp.domain import Domain, budget_for, domains_from_data, public_domains
from tabtwin.dp.ledger import Guarantee, Ledger
from tabtwin.dp.noise import Noise, SecureNoise
from tabtwin.schema.resolve import check_declared_names, resolve
from tabtwin.schema.spec import ColumnSchema, Schema
from tabtwin.tables.parts import Parts, Whole, open_parts
from tabtwin.tables.retyping import parsed_like
from tabtwin.tables.sampling import read_bounded
from tabtwin.tables.table import ReadOptions, Table

Result = TypeVar("Result")


@dataclass(frozen=True)
class PrivateTable:
    """Rows in parts, with a layout and a schema that owe nothing to them, unless `from_data`."""

    table: Table  # has no rows, unless `from_data`: then it has those that the domain is read from
    schema: Schema
    from_data: bool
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
        # A draft that still has its marks was read from the rows.
        if from_data or any(one.from_data and one.kind != "drop" for one in declared.columns.values()):
            sample, rest = read_bounded(data, options)
            table, schema = resolve(sample, _narrowed(sample, declared, only))
            if rest is None:
                return cls(table, schema, True, Whole(table), lambda part: part.frame)
            types = table.with_rows(table.frame.clear())
            return cls(table, schema, True, rest, lambda part: parsed_like(part, types, options.na))
        parts = open_parts(data, options, list(declared.columns))
        declared = _narrowed(parts.header, declared, only)
        options, typed = options if isinstance(data, str | os.PathLike) else ReadOptions(), parts.has_types
        table, schema = conform(parts.header, declared, options, typed=typed)
        return cls(table, schema, False, parts, lambda part: conform(part, declared, options, typed=typed)[0].frame)

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        typed = self.typed
        return self.parts.map(lambda part: work(typed(part)))

    def in_memory(self, frame: pl.DataFrame | None = None) -> "PrivateTable":
        """The same table with its rows read once, or with these rows in their place."""
        frame = pl.concat(self.map(lambda part: part)) if frame is None else frame
        return replace(self, parts=Whole(self.table.with_rows(frame)), typed=lambda part: part.frame)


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
        frame, schema = source.table.frame, source.schema
        ledger = Ledger(budget if source.from_data else budget_for(budget, frame, schema), noise or SecureNoise())
        return cls(
            ledger,
            domains_from_data(frame, schema) if source.from_data else public_domains(frame, schema, ledger, source.map),
            source,
        )

    @property
    def columns(self) -> dict[str, Column]:
        return {name: domain.column for name, domain in self.domains.items()}

    def map(self, work: Callable[[Values], Result]) -> Iterator[Result]:
        domains = self.domains
        return self.source.map(
            lambda frame: work({name: domain.encode(frame[name]) for name, domain in domains.items()})
        )

    def all_values(self) -> Values:
        parts = list(self.map(lambda values: values))
        return (
            parts[0]
            if len(parts) == 1
            else {name: np.concatenate([part[name] for part in parts]) for name in self.domains}
        )

    def guarantee(self) -> Guarantee:
        return self.ledger.guarantee(domain_from_data=self.source.from_data)
