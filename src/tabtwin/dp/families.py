"""People's rows in several tables as numbers, and what can be read off them. Real and simulated ones are alike.

Whatever is computed here for a row depends only on the rows of the same person.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.columns.column import Values
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.rules.kinds import derived
from tabtwin.schema.sequences import Sequences

POSITION = derived("position", "")
ROWS_LEFT = derived("rows left", "")


def count_of(table: str) -> str:
    """The column of an owner that counts its rows of this table."""
    return derived("rows", table)


@dataclass(frozen=True)
class FamilyRows:
    """Of one table, person by person, and within those owner by owner."""

    above: str | None  # the owners' table
    owners: Ints
    people: Ints
    values: Values

    @classmethod
    def of(cls, above: str | None, owners: Ints, people: Ints, values: Values) -> "FamilyRows":
        sequences = Sequences.of(owners)
        left = sequences.lengths[sequences.owners] - sequences.positions - 1
        return cls(above, owners, people, values | {POSITION: sequences.positions + 0.0, ROWS_LEFT: left + 0.0})

    @functools.cached_property
    def sequences(self) -> Sequences:
        return Sequences.of(self.owners)


Families = Mapping[str, FamilyRows]  # owners first


def of_people(families: Families, is_chosen: Bools) -> dict[str, FamilyRows]:
    chosen = {}
    numbers = {}
    for name, rows in families.items():
        kept = is_chosen[rows.people]
        numbers[name] = np.cumsum(kept) - 1
        owners = numbers[rows.above or name][rows.owners[kept]]
        people = (np.cumsum(is_chosen) - 1)[rows.people[kept]]
        chosen[name] = FamilyRows(
            rows.above, owners, people, {column: own[kept] for column, own in rows.values.items()}
        )
    return chosen


@dataclass(frozen=True, eq=False)
class Signal:
    """A column as a row sees it: its own, an ancestor's, or that of the first row of an ancestor's other child."""

    table: str
    column: str
    looked_up: Floats | None = None  # the column is a row of a public table, whose rows have these values
    among: Floats | None = None  # the column is told by its place among these rising values

    def of(self, families: Families, table: str) -> Floats:
        """For each row of `table`."""
        at = np.arange(len(families[table].owners))
        source = families[self.table]
        values = source.values[self.column]
        if self.looked_up is not None:
            values = np.append(self.looked_up, np.nan)[np.nan_to_num(values, nan=-1).astype(np.int64)]
        if self.among is not None:
            values = np.searchsorted(self.among[:-1], values) + 0.0
        name: str | None = table
        while name and name not in (self.table, source.above):
            at = families[name].owners[at].astype(np.intp)
            name = families[name].above
        assert name
        if name == self.table:
            return values[at]
        of_owners = np.full(len(families[name].owners), np.nan)
        of_owners[source.owners[source.sequences.starts]] = values[source.sequences.starts]
        return of_owners[at]


@dataclass(frozen=True, kw_only=True, eq=False)
class FamilyVariable:
    """A column in some of a table's rows, less an offset."""

    table: str
    column: str
    domain: DiscreteDomain  # of what is left
    rows: Literal["all", "first", "later"] = "all"
    anchor: Signal | None = None  # is part of the offset
    is_step: bool = False  # so is the last filled value
    fill: float = 0.0  # the offset, where it is missing

    def within(self, rows: Literal["all", "first", "later"]) -> "FamilyVariable":
        return replace(self, rows=rows)

    def selected(self, families: Families) -> Ints:
        positions = families[self.table].sequences.positions
        return np.flatnonzero({"all": positions >= 0, "first": positions == 0, "later": positions > 0}[self.rows])

    def anchors(self, families: Families) -> Floats:
        return self.anchor.of(families, self.table) if self.anchor else np.zeros(len(families[self.table].owners))

    def offsets(self, anchors: Floats, latest: Floats) -> Floats:
        return np.nan_to_num(anchors + latest if self.is_step else anchors, nan=self.fill)

    def of(self, families: Families) -> Floats:
        """For every row of the table, selected or not. A first row has no step."""
        rows = families[self.table]
        values = rows.values[self.column]
        latest = rows.sequences.previous(rows.sequences.latest(values)) if self.is_step else values
        own = self.domain.snapped(values - self.offsets(self.anchors(families), latest))
        return np.where(rows.sequences.positions > 0, own, np.nan) if self.is_step else own
