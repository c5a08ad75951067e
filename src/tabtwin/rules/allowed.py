"""A set of a column's values, as used by rules and by requests for rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, positions
from tabtwin.columns.column import Column


@dataclass(frozen=True)
class Allowed:
    """Closed ranges. One whose ends are equal is a single value; NaN stands for missing."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, values: Iterable[float]) -> "Allowed":
        distinct = np.unique(np.array(list(values), float))
        return cls(distinct, distinct)

    @classmethod
    def between(cls, low: float, high: float) -> "Allowed":
        return cls(np.array([low], float), np.array([high], float))

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(np.append(self.low, other.low), np.append(self.high, other.high))

    def holds(self, values: Floats, column: Column) -> Bools:
        ranged = self.low < self.high
        found = positions(values, np.unique(self.low[~ranged])) >= 0
        quantities = column.quantities(values)
        for low, high in zip(self.low[ranged], self.high[ranged], strict=True):
            found |= (quantities >= low) & (quantities <= high)
        return found
