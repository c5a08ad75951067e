"""A moment as week, weekday and time of day, so that weekly and daily rhythms reach the twin."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.bins import Bins
from tabtwin.columns.grid import DAY, Grid

WEEK = 7 * DAY
Part = Literal["period", "weekday", "time_of_day"]


@dataclass(frozen=True)
class Calendar:
    """Splits a moment into its whole period and one or two finer parts. All are in seconds, but the weekday."""

    period: float  # a week or a day
    has_time_of_day: bool
    low: float
    high: float
    grid: Grid

    @classmethod
    def for_bins(cls, bins: Bins) -> "Calendar | None":
        low, high = bins.span
        step = bins.grid.width
        start, end = bins.quantile(np.array([0.1, 0.9]))
        has_clock = step < DAY and end - start >= 3 * DAY
        weekly = step <= DAY and end - start >= 10 * WEEK
        # A moment that many rows share, such as 9999-12-31, must come back exactly.
        if not (has_clock or weekly) or (bins.single & (bins.share > 0.05)).any():
            return None
        return cls(WEEK if weekly else DAY, has_clock, low, high, bins.grid)

    def start_of(self, moments: Floats) -> Floats:
        return np.asarray(np.floor(moments / self.period) * self.period)

    def split(self, moments: Floats, spare: Floats) -> dict[Part, Floats]:
        """`spare` lends its weekdays and times to rows with no moment, so that one part says what is missing."""
        parts: dict[Part, Floats] = {"period": self.start_of(moments)}
        filled = np.where(np.isnan(moments), spare, moments)
        if self.period == WEEK:
            parts["weekday"] = filled % WEEK // DAY
        if self.has_time_of_day:
            parts["time_of_day"] = Grid(self.grid.decimals).snap(filled % DAY)
        return parts

    def join(self, parts: dict[Part, Floats]) -> Floats:
        moments = parts["period"] + DAY * parts.get("weekday", 0.0) + parts.get("time_of_day", self.low % DAY)
        # The first and the last period are only partly in range.
        moments += self.period * ((moments < self.low).astype(float) - (moments > self.high))
        return self.grid.snap(np.clip(moments, self.low, self.high))
