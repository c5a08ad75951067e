"""The time of a history, as a first time and gaps. It rises by construction, and stays on the real grid."""

import functools
from dataclasses import dataclass, field

import numpy as np

from tabtwin.arrays import Bools, Floats, Range, Rng, positions
from tabtwin.columns.column import Values
from tabtwin.columns.grid import DAY, Grid, find_grid
from tabtwin.linked.names import CLOCK, GAP, IS_TIED, PACE, ROOM, ROWS_LEFT, SLACK, WAIT
from tabtwin.linked.stage import Variables
from tabtwin.rules.across import number_column, previous


@dataclass(frozen=True, kw_only=True)
class Spans:
    """When the labels of a column occur, where that is a small part of the time, as with births and admissions."""

    column: str
    codes: Floats
    low: Floats
    high: Floats

    def are_left(self, times: Floats, values: Values) -> Bools:
        at = positions(values[self.column], self.codes)
        return np.asarray((at >= 0) & ((times < self.low[at]) | (times > self.high[at])))


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """A gap counts `points` if there are any, days if the time of day is drawn apart, and else the column's units."""

    column: str
    grid: Grid
    points: Floats | None = None  # all the times that there are, in order: a survey's waves, or working days
    is_label: bool = False
    by_day: bool = False
    counts_days: bool = False  # the gaps are days of the calendar
    start: float = 0.0
    end: float = np.inf
    least_gap: float = 0.0
    caps: list[str] = field(default_factory=list)  # known columns that the time never passes
    floors: list[str] = field(default_factory=list)  # and those that it is never before
    reaches: dict[str, float] = field(default_factory=dict)  # known dates, and how many days it may pass each by
    horizon: tuple[str, float] | None = None  # a known column near which histories end, and by how much they pass it
    spans: list[Spans] = field(default_factory=list)

    @property
    def unit(self) -> float:
        """A short gap."""
        return 1.0 if self.points is not None or self.by_day else self.least_gap or self.grid.width or 1e-6

    @property
    def day(self) -> float:
        """On the scale of the gaps, if they count days."""
        return 1.0 if self.points is not None or self.by_day else DAY

    def place(self, times: Floats) -> Floats:
        """On the scale of the gaps."""
        if self.points is None:
            return times // DAY if self.by_day else times
        if self.is_label:
            return np.maximum(positions(times, self.points), 0).astype(float)
        nearest = np.searchsorted(self._middles, times - self._clock(times))
        return np.where(np.isnan(times), np.nan, nearest)

    @functools.cached_property
    def _middles(self) -> Floats:
        assert self.points is not None
        return self.points[:-1] / 2 + self.points[1:] / 2

    def snap(self, times: Floats) -> Floats:
        return times if self.points is None else self.at(np.nan_to_num(self.place(times))) + self._clock(times)

    def at(self, places: Floats) -> Floats:
        if self.points is None:
            return places * DAY if self.by_day else places
        return self.points.take(np.rint(places).astype(int), mode="clip")

    def _clock(self, times: Floats) -> Floats | float:
        return times % DAY if self.by_day else 0.0

    def gaps(self, before: Floats, times: Floats) -> Floats:
        gaps = self.place(times) - self.place(before)
        return Grid(self.grid.decimals).snap(gaps)

    def room(self, times: Floats, known: Values) -> Floats:
        """What is left after these times."""
        caps = [known[name] for name in self.caps] + [known[name] + DAY * days for name, days in self.reaches.items()]
        end = np.fmin.reduce([np.full(len(times), self.end), *map(self.place, caps)])
        return np.asarray(end - self.place(times))

    def outlook(self, known: Values) -> Values:
        room = np.maximum(self.room(known[previous(self.column)], known), 0)
        expected = room
        if self.horizon:
            ends = self.place(known[self.horizon[0]] + self.horizon[1])
            expected = np.fmin(room, np.maximum(ends - self.place(known[previous(self.column)]), 0))
        if ROWS_LEFT not in known:
            return {ROOM: expected}
        slack, spare = (
            np.maximum(Grid(self.grid.decimals).snap(own - self.least_gap * known[ROWS_LEFT]), 0)
            for own in (room, expected)
        )
        return {ROOM: expected, SLACK: slack, PACE: spare / np.maximum(known[ROWS_LEFT], 1)}

    def allowed(self, known: Values) -> Range:
        """The gaps that leave room for the rows to come, or else for this one."""
        before = self.place(known[previous(self.column)])
        floors = [self.place(known[name]) - before for name in self.floors]
        low = np.fmax.reduce([np.full(len(before), self.least_gap), *floors])
        return Range(low, np.maximum(known[SLACK] + self.least_gap, low))

    def variables(self, real: Values, rng: Rng) -> Variables:
        """What is left to draw once the gap is known: the time of a new day, or the wait within the same."""
        if not self.by_day:
            return []
        times = real[self.column]
        waits = Grid(self.grid.decimals).snap(times - real[previous(self.column)])
        drawn = {
            CLOCK: _where_it_applies(Grid(self.grid.decimals).snap(times % DAY), real[GAP] > 0, rng),
            WAIT: _where_it_applies(waits, (real[GAP] == 0) & (waits > 0), rng),
        }
        return [(number_column(name, find_grid(values)), values) for name, values in drawn.items()]

    def decode(self, values: Values) -> Floats:
        before = values[previous(self.column)]
        gaps = np.clip(values[GAP], *self.allowed(values))
        times = self.at(self.place(before) + gaps)
        if self.by_day:
            times = np.where(gaps > 0, times + values[CLOCK], before + values[WAIT])
        return np.where(values.get(IS_TIED, 0), before, self.grid.snap(times))


def _where_it_applies(values: Floats, applies: Bools, rng: Rng) -> Floats:
    """The other rows borrow values, so that one variable alone says which of the two applies."""
    return np.where(applies, values, rng.choice(values[applies], len(values)) if applies.any() else 0.0)
