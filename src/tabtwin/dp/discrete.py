"""A variable's public domain as a finite list of places, which is what counts are taken over."""

import math
from dataclasses import dataclass, field

import numpy as np

from tabtwin.arrays import Floats, Ints, positions
from tabtwin.columns.grid import Grid

MOST_POINTS = 2**22


@dataclass(frozen=True, kw_only=True)
class DiscreteDomain:
    """Unordered levels, then evenly spaced points within the bounds."""

    name: str
    levels: Floats
    grid: Grid = field(default_factory=Grid)
    origin: float = 0.0
    step: float = 1.0
    points: int = 0
    doubtful_missing: bool = False  # nobody said whether it can be empty

    @classmethod
    def of_quantity(
        cls, name: str, *, levels: Floats, grid: Grid, bounds: tuple[float, float], doubtful_missing: bool
    ) -> "DiscreteDomain":
        low, high = bounds
        least_step = (high - low) / MOST_POINTS
        step = grid.width or 10.0 ** math.floor(math.log10(least_step or 1))
        step *= 10.0 ** max(math.ceil(math.log10(least_step / step or 1)), 0)
        anchor = float(grid.snap(np.array([low if grid.calendar or grid.offset else 0.0]))[0])
        origin = anchor + math.ceil((low - anchor) / step - 1e-6) * step
        slack = 0.5 if grid.calendar else 1e-6  # months differ in length
        return cls(
            name=name,
            levels=levels,
            grid=grid,
            origin=min(origin, high),
            step=step,
            points=max(math.floor((high - origin) / step + slack) + 1, 1),
            doubtful_missing=doubtful_missing,
        )

    @property
    def is_constant(self) -> bool:
        return len(self.levels) == 1 and not self.points

    @property
    def size(self) -> int:
        """How many places it has."""
        return len(self.levels) + self.points

    def widths(self, starts: Ints) -> Ints:
        """In places, of the cells that begin at these."""
        return np.diff(starts, append=self.size)

    def places(self, values: Floats) -> Ints:
        """A level's position or, past the levels, a point's.

        A value with no place, such as a missing one where none may be, gets a fixed one.
        """
        level = positions(values, self.levels)
        if not self.points:
            return np.maximum(level, 0)
        nearest = np.clip(np.rint((values - self.origin) / self.step), 0, self.points - 1)
        point = np.nan_to_num(nearest, nan=self.points // 2).astype(np.int64)
        return np.where(level >= 0, level, len(self.levels) + point)

    @property
    def end(self) -> float:
        """The last point."""
        return self.origin + (self.points - 1) * self.step

    def values_at(self, places: Ints) -> Floats:
        points = self.grid.snap(self.origin + (places - len(self.levels)) * self.step)
        return np.where(
            places < len(self.levels), np.append(self.levels, 0)[np.minimum(places, len(self.levels))], points
        )

    def snapped(self, values: Floats) -> Floats:
        return self.values_at(self.places(values))
