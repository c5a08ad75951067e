"""Real or drawn rows of a survey, each beside the rows above it."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints, row_groups, same
from tabtwin.dataset.matching import parent_rows
from tabtwin.dataset.structure import Structure
from tabtwin.model.table_model import TableModel
from tabtwin.tables.table import Layout, Table

SLIPS = 0.01


class Place(NamedTuple):
    table: str
    column: str


@dataclass(frozen=True, kw_only=True, eq=False)
class SurveyRows:
    frames: Mapping[str, pl.DataFrame]
    layouts: Mapping[str, Layout]
    models: Mapping[str, TableModel]  # of the tables with columns of their own
    structure: Structure

    @functools.cached_property
    def _parents(self) -> dict[str, tuple[str, Ints]]:
        parents = {}
        for name, frame in self.frames.items():
            owner = self.structure.nodes[name].owner
            link = owner and owner.link
            if link and link.to in self.frames and set(link.columns) <= set(frame.columns):
                own, theirs = (Table(self.frames[one], self.layouts[one]) for one in (name, link.to))
                parents[name] = link.to, parent_rows(own, link.columns, theirs, link.at).clip(-1)
        return parents

    def lineage(self, table: str) -> dict[str, Ints]:
        """The table and those above it, with the row of each that its rows lead to, or -1."""
        found: dict[str, Ints] = {table: np.arange(self.frames[table].height)}
        while table in self._parents:
            above, rows = self._parents[table]
            found[above] = np.append(rows, -1)[found[table]]
            table = above
        return found

    def values(self, place: Place, table: str) -> Floats:
        """Encoded, for each row of a table at or below it."""
        own = self.models[place.table].columns[place.column].codec.encode(self.frames[place.table][place.column])
        return np.asarray(np.append(own, np.nan)[self.lineage(table)[place.table]])

    def matrix(self, places: Sequence[Place], table: str) -> Floats:
        """Shaped (rows, places)."""
        rows = self.frames[table].height
        return np.reshape([self.values(place, table) for place in places], (len(places), rows)).T

    def weights(self, place: Place) -> Floats:
        column = self.models[place.table].columns[place.column]
        return np.nan_to_num(column.quantities(self.values(place, place.table))).clip(0)

    def places(self, table: str) -> list[Place]:
        """The columns that the table's rows have, in themselves and above."""
        return [
            Place(name, column)
            for name in self.lineage(table)
            for column in (self.models[name].columns if name in self.models else ())
            if column in self.frames[name]
        ]

    def people(self, table: str) -> Ints:
        """From 0, for each row. A household is one."""
        *_, (top, rows) = self.lineage(table).items()
        owner = self.structure.nodes[top].owner
        person = self.models[top].person if self.structure.is_lone else None
        key = owner.link.columns if owner else person.columns if person else []
        numbers = np.arange(self.frames[top].height)
        if key and set(key) <= set(self.frames[top].columns):
            cells = self.frames[top].select(pl.selectors.by_name(key))
            ranks = cells.to_struct().rank("dense").to_numpy().astype(np.int64)
            numbers = np.where(cells[:, 0].is_null().to_numpy(), len(ranks) + 1 + numbers, ranks)
        own = np.where(rows < 0, -1 - np.arange(len(rows)), np.append(numbers, 0)[rows])
        return np.unique(own, return_inverse=True)[1]


def cell_numbers(values: Floats, cells: Floats) -> Ints:
    """For each row of a matrix, which of the `cells` it equals, or -1."""
    groups = row_groups(np.vstack([cells, values]))
    places = np.full(groups.max(initial=0) + 1, -1)
    places[groups[: len(cells)]] = np.arange(len(cells))
    return np.asarray(places[groups[len(cells) :]])


def is_fixed_within(values: Floats, groups: Ints) -> bool:
    """Whether nearly all groups of several rows have one value."""
    first = np.unique(groups, return_index=True)[1]
    differs = np.bincount(groups, ~same(values, values[first][groups]))
    is_several = np.bincount(groups) > 1
    return bool(is_several.any() and np.mean(differs[is_several] > 0) <= SLIPS)
