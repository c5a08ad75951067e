"""A moment as week, weekday and time of day, so that weekly and daily rhythms reach the twin."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.cells import Cells
from tabtwin.columns.column import Values
from tabtwin.columns.grid import DAY, Grid

WEEK = 7 * DAY


@dataclass(frozen=True)
class Calendar:
    """Stands in for the variable `name` with two or three: its whole periods, and the finer parts."""

    name: str
    period: float  # a week or a day
    has_clock: bool
    low: float
    high: float
    grid: Grid

    @classmethod
    def for_cells(cls, name: str, cells: Cells) -> "Calendar | None":
        low, high = cells.span
        step, start, end = cells.grid.width, *cells.quantile(np.array([0.1, 0.9]))
        has_clock = step < DAY and end - start >= 3 * DAY
        weekly = step <= DAY and end - start >= 10 * WEEK
        # A moment that many rows share, such as 9999-12-31, must come back exactly.
        if not (has_clock or weekly) or (cells.single & (cells.share > 0.05)).any():
            return None
        return cls(name, WEEK if weekly else DAY, has_clock, low, high, cells.grid)

    @property
    def periods(self) -> str:
        return f"{self.name}\0periods"

    @property
    def weekday(self) -> str:
        return f"{self.name}\0weekday"

    @property
    def clock(self) -> str:
        return f"{self.name}\0clock"

    def start_of(self, moments: Floats) -> Floats:
        return np.asarray(np.floor(moments / self.period) * self.period)

    def split(self, moments: Floats, spare: Floats) -> Values:
        """`spare` lends its weekdays and times to rows with no moment, so that one variable says what is missing."""
        parts = {self.periods: self.start_of(moments)}
        filled = np.where(np.isnan(moments), spare, moments)
        if self.period == WEEK:
            parts[self.weekday] = filled % WEEK // DAY
        if self.has_clock:
            parts[self.clock] = Grid(self.grid.decimals).snap(filled % DAY)
        return parts

    def join(self, parts: Values) -> Floats:
        moments = parts[self.periods] + DAY * parts.get(self.weekday, 0.0) + parts.get(self.clock, self.low % DAY)
        # The first and the last period are only partly in range.
        moments += self.period * ((moments < self.low).astype(float) - (moments > self.high))
        return self.grid.snap(np.clip(moments, self.low, self.high))
