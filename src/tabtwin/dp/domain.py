"""The public domain of each column, and the rows forced into it.

Each row is mapped on its own, by rules that no row has a say in, so neighbouring tables stay neighbours.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabtwin.arguments import argument
from tabtwin.arrays import Floats, positions
from tabtwin.columns.codecs import LabelCodec, NumberCodec, TimeCodec
from tabtwin.columns.column import Column, PresenceCodec, build_columns, declared_labels, quantity_codec, with_bounds
from tabtwin.columns.filler import fit_text
from tabtwin.columns.grid import DAY, Grid
from tabtwin.columns.invented import public_identifier
from tabtwin.dp.budget import Budget
from tabtwin.dp.discovery import Numbers, private_bounds, thresholded_labels
from tabtwin.dp.ledger import Ledger
from tabtwin.errors import TabtwinError, listing
from tabtwin.losses import lose
from tabtwin.notations.dtypes import Dtype
from tabtwin.schema.spec import INVENTED, LABELS, QUANTITIES, ColumnSchema, Schema

DISCOVERY_SHARE = 0.04  # of the budget, for each column whose bounds or categories are not declared
MOST_FOR_DISCOVERY = 0.4
DIGITS = 5  # that a number with no declared decimals gets, within its range
OverParts = Callable[[Callable[[pl.DataFrame], Any]], Iterable[Any]]


@dataclass(frozen=True)
class Domain:
    """A column whose `bounds` or labels are all public or paid for."""

    column: Column
    nullable: bool | None  # None: not declared

    def encode(self, values: pl.Series) -> Floats:
        """Numbers are clamped. A label that is not listed is missing."""
        column = self.column
        coded = self.column.codec.encode(values)
        if column.bounds is None:
            return np.where(coded < 0, np.nan, coded)
        return np.where(positions(coded, column.codes) >= 0, coded, np.clip(coded, *column.bounds))


def needs_labels(column: ColumnSchema, dtype: pl.DataType) -> bool:
    return column.kind in LABELS and not column.values and dtype != pl.Boolean


@dataclass(frozen=True, kw_only=True)
class Undeclared:
    """The columns whose domain must be found privately."""

    labels: list[str]
    bounds: list[str]

    @classmethod
    def of(cls, tables: Sequence[tuple[pl.DataFrame, Schema]]) -> "Undeclared":
        columns = [(frame[name], column) for frame, schema in tables for name, column in schema.columns.items()]
        return cls(
            labels=[values.name for values, column in columns if needs_labels(column, values.dtype)],
            bounds=[values.name for values, column in columns if column.kind in QUANTITIES and not column.bounds],
        )

    @property
    def share(self) -> float:
        """Of the budget, for each."""
        return min(DISCOVERY_SHARE, MOST_FOR_DISCOVERY / max(len(self.labels + self.bounds), 1))

    def check(self, budget: Budget) -> None:
        """Undeclared categories cost a delta of their own."""
        if self.labels and budget.given_as_mu:
            raise TabtwinError(
                f"Under {argument('mu')}, categories must be declared, and {listing(map(repr, self.labels))} has none. "
                f"List them in the schema, as values = [...], or give the budget as {argument('epsilon')}."
            )


def domains_from_data(frame: pl.DataFrame, schema: Schema) -> dict[str, Domain]:
    """The domain as the rows have it, at no cost and with no protection."""
    domains = {}
    for name, column in build_columns(frame, schema).items():
        declared = schema.columns[name]
        values = frame[name]
        if column.kind in INVENTED:
            column = _invented(name, declared, Dtype.of(values))
        elif isinstance(column.codec, LabelCodec):  # sorted, since an order by frequency would tell more
            labels = (
                declared_labels(name, declared, column.codec.dtype) if declared.values else column.codec.series.sort()
            )
            column = replace(column, codec=replace(column.codec, labels=labels.to_physical().to_list()))
        elif column.bounds is None:
            known = column.quantities(column.codec.encode(values))
            known = known[~np.isnan(known)]
            column = replace(column, bounds=(float(known.min()), float(known.max())) if len(known) else (0.0, 0.0))
        empty = bool(np.isnan(column.codec.encode(values)).any())
        domains[name] = Domain(column, empty if declared.may_be_missing is None else declared.may_be_missing)
    return domains


def public_domains(
    frame: pl.DataFrame, schema: Schema, ledger: Ledger, over_parts: OverParts, undeclared: Undeclared
) -> dict[str, Domain]:
    """The domain as the schema declares it. What it leaves out is found privately, and paid for."""
    share = undeclared.share
    domains = {}
    for name, declared in schema.columns.items():
        dtype = Dtype.of(frame[name])
        kind = declared.kind or "category"
        if kind in INVENTED:
            column = _invented(name, declared, dtype)
        elif kind in LABELS:
            if needs_labels(declared, frame[name].dtype):
                tallies = over_parts(functools.partial(_tally, name))
                delta = ledger.budget.threshold_delta / len(undeclared.labels)
                labels = thresholded_labels(ledger, name, share, delta, tallies)
            else:
                labels = declared_labels(name, declared, dtype) if declared.values else pl.Series([False, True])
            if labels.is_empty():
                lose(
                    "columns",
                    f"No category of {name!r} is common enough to release, so it is empty. Declare its values.",
                    columns=[name],
                )
            column = Column(name, kind, declared.reason, LabelCodec(dtype, labels.to_physical().to_list()))
        else:
            column = with_bounds(Column(name, kind, declared.reason, quantity_codec(dtype, declared)), declared)
            if column.bounds is None:
                column = replace(column, bounds=private_bounds(ledger, name, share, _numbers(column, over_parts)))
            column = _with_default_grid(column, declared)
        domains[name] = Domain(column, declared.may_be_missing)
    return domains


def _tally(name: str, part: pl.DataFrame) -> pl.DataFrame:
    return part[name].drop_nulls().alias("label").value_counts()


def _numbers(column: Column, over_parts: OverParts) -> Numbers:
    return lambda work: over_parts(lambda part: work(column.quantities(column.codec.encode(part[column.name]))))


def _invented(name: str, declared: ColumnSchema, dtype: Dtype) -> Column:
    is_text = declared.kind == "text" and dtype.name == "String"
    maker = fit_text(name, pl.Series(dtype=pl.String)) if is_text else public_identifier(declared.format, dtype)
    return Column(name, declared.kind or "identifier", declared.reason, PresenceCodec(maker))


def _with_default_grid(column: Column, declared: ColumnSchema) -> Column:
    codec = column.codec
    assert column.bounds
    assert isinstance(codec, NumberCodec | TimeCodec)
    if isinstance(codec, TimeCodec):
        whole_days = codec.has_days and declared.bounds and not codec.dtype.zone and ":" not in str(declared.bounds)
        in_days = codec.dtype.name == "Date" or (whole_days and not declared.format)
        grid = Grid(0, int(DAY) if in_days else 1 if "%S" in (declared.format or "%S") else 60)
    elif codec.integer or column.kind == "integer":
        grid = Grid(0)
    elif declared.decimals is None:
        decimals = DIGITS - 1 - math.floor(math.log10(column.bounds[1] - column.bounds[0] or 1))
        grid = Grid(max(decimals, 0) if decimals <= 15 else None)
    else:
        grid = codec.grid
    return replace(column, codec=replace(codec, grid=grid))
