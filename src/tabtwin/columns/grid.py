"""The values that a column can take: whole cents, multiples of five, firsts of the month."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabtwin.arrays import Floats, Ints

DAY = 86_400.0
MONTH = 30.436875 * DAY
MINUTE = 60
MOST_SLIPS = 0.005  # of the times
MAX_DECIMALS = 15
EXACT_SCALED = 2.0**48  # past this, scaling by a power of ten says nothing about decimals


@dataclass(frozen=True)
class Grid:
    """Multiples of `step` past `offset`, both counted in the last decimal, or in months for a calendar grid."""

    decimals: int | None = None  # None: full precision
    step: int = 1
    offset: int = 0
    calendar: Literal["", "first", "last"] = ""  # that day of the month, for seconds since 1970

    @property
    def width(self) -> float:
        if self.calendar:
            return self.step * MONTH
        return 0.0 if self.decimals is None else self.step / 10.0**self.decimals

    def snap(self, values: Floats) -> Floats:
        if self.calendar:
            shift = DAY * (self.calendar == "last")
            months = self._nearest(np.nan_to_num(values + shift) / MONTH).astype("int64").astype("datetime64[M]")
            return np.where(np.isnan(values), np.nan, months.astype("datetime64[s]").astype(float) - shift)
        if self.decimals is None:
            return values
        scale = 10.0**self.decimals
        return self._nearest(values * scale) / scale + 0.0

    def _nearest(self, units: Floats) -> Floats:
        return np.asarray(np.rint((units - self.offset) / self.step) * self.step + self.offset)


def find_grid(values: Floats, *, dates: bool = False) -> Grid:
    distinct = np.unique(values[np.isfinite(values)])
    if dates and len(distinct) > 2:
        for calendar in ("first", "last"):
            if np.array_equal(Grid(calendar=calendar).snap(distinct), distinct):
                return Grid(0, *_spacing(np.rint(distinct / MONTH).astype(np.int64)), calendar)
    largest = np.abs(distinct).max(initial=0)
    for decimals in range(MAX_DECIMALS + 1):
        if largest * 10.0**decimals > (2.0**53 if dates or not decimals else EXACT_SCALED):
            break
        scaled = distinct * 10.0**decimals
        # Sums of decimals carry binary noise, as in 0.1 + 0.2.
        if (np.abs(scaled - np.rint(scaled)) <= 4e-16 * np.abs(scaled)).all():
            units = np.rint(scaled).astype(np.int64)
            return Grid(decimals, *_spacing(units)) if len(units) > 4 else _plain_grid(decimals, units, dates=dates)
    return Grid()


def of_clock(grid: Grid, seconds: Floats) -> Grid:
    """Whole minutes, where only a few times have seconds. Else the twin's whole minutes would all be real ones."""
    filled = seconds[np.isfinite(seconds)]
    is_minutes = grid.width < MINUTE and np.count_nonzero(filled % MINUTE) < MOST_SLIPS * len(filled)
    return Grid(0, MINUTE) if is_minutes else grid


def _plain_grid(decimals: int, units: Ints, *, dates: bool) -> Grid:
    """A few values share a step by chance, so only whole days are believed."""
    return Grid(0, int(DAY)) if dates and not decimals and not (units % int(DAY)).any() else Grid(decimals)


def _spacing(units: Ints) -> tuple[int, int]:
    step = max(int(np.gcd.reduce(units - units[0])), 1)
    return step, int(units[0] % step)
