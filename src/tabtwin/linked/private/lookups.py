"""What the public tables say of the rows that point at them."""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, build_columns, encode
from tabtwin.dp.dataset import PrivateDataset, rows_in_public
from tabtwin.schema.resolve import resolve
from tabtwin.schema.spec import Person, Schema

MOST_LABELS = 12


@dataclass(frozen=True, kw_only=True)
class PublicRows:
    size: int
    columns: list[tuple[Column, Floats]]  # those that may bear on a private row, with NaN for any missing value
    links: list[tuple[str, Floats]]  # to each public table, itself included, the row that each row leads to


def public_rows(people: PrivateDataset, name: str) -> PublicRows:
    tables = people.public.tables
    table = tables[name]
    schema = people.plan.schemas[name]
    links = [(link.to, rows_in_public(tables[link.to], link.at, table, link.columns)) for link in schema.links or []]
    structural = {*(schema.key or []), *(column for link in schema.links or [] for column in link.columns)}
    own = table.frame.select(pl.selectors.by_name([one for one in table.frame.columns if one not in structural]))
    columns = []
    if own.width and own.height:
        with warnings.catch_warnings(action="ignore"):  # it is copied as it is, whatever its cells are
            typed, kinds = resolve(table.with_rows(own), Schema(person=Person()), quiet=True)
        built = {name: one for name, one in build_columns(typed.frame, kinds).items() if _is_usable(one)}
        columns = [(built[name], built[name].quantities(values)) for name, values in encode(typed.frame, built).items()]
    size = table.frame.height
    return PublicRows(size=size, columns=columns, links=[(name, np.arange(size) + 0.0), *links])


def _is_usable(column: Column) -> bool:
    return column.grid is not None or (isinstance(column.codec, LabelCodec) and len(column.codec.labels) <= MOST_LABELS)


@dataclass(frozen=True)
class Groups:
    """A public table's rows by the row of another that they lead to, as assessments are by their course."""

    members: Ints  # group by group
    sizes: Floats

    @classmethod
    def of(cls, groups: Floats, count: int, order: Floats | None) -> "Groups":
        rows = np.flatnonzero(~np.isnan(groups))
        keys = np.zeros(len(groups)) if order is None else order
        return cls(
            rows[np.lexsort((keys[rows], groups[rows]))], np.bincount(groups[rows].astype(int), minlength=count) + 0.0
        )

    @property
    def starts(self) -> Floats:
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    def places(self, rows: int) -> Floats:
        """Of each row within its group."""
        places = np.full(rows, np.nan)
        places[self.members] = np.arange(len(self.members)) - np.repeat(self.starts, self.sizes.astype(int))
        return places

    def rows_at(self, groups: Floats, places: Floats) -> Floats:
        """NaN where there is none."""
        at = np.nan_to_num(groups, nan=-1).astype(int)
        is_within = places < np.append(self.sizes, 0)[at]
        positions = np.where(is_within, np.append(self.starts, 0)[at] + places, -1).astype(int)
        return np.asarray(np.append(self.members, np.nan)[positions])
