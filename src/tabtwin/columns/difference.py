"""A column that follows others closely, as its distance above them: a discharge as the nights since admission."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.column import Column, Values
from tabtwin.columns.grid import Grid


def floor_of(lower: list[Column], by_day: frozenset[str], values: Values) -> Floats:
    """The largest of these columns in each row; NaN where none is filled. Those in `by_day` count as their dates."""
    floors = [(one.days if one.name in by_day else one.quantities)(values[one.name]) for one in lower]
    return np.asarray(np.fmax.reduce(floors))


@dataclass(frozen=True)
class Difference:
    column: Column
    lower: list[Column]  # those that it never falls below
    strict: bool
    by_day: frozenset[str]

    def of(self, values: Values) -> Floats:
        """NaN where the column is missing, and infinite where it has no floor."""
        own = values[self.column.name]
        floor = floor_of(self.lower, self.by_day, values)
        difference = Grid(self._decimals).snap(np.maximum(own - floor, 0))
        return np.where(np.isnan(floor) & ~np.isnan(own), np.inf, difference)

    @property
    def _decimals(self) -> int | None:
        decimals = [(column.grid or Grid()).decimals for column in [self.column, *self.lower]]
        return None if None in decimals else max(count or 0 for count in decimals)
