"""The time of a history, as a first time and gaps. It rises by construction, and stays on the real grid."""

from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Bools, Floats, Range, Rng, positions
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Column, Values
from tabtwin.columns.grid import DAY, MONTH, Grid, find_grid
from tabtwin.columns.marginal import Marginal
from tabtwin.columns.tally import Tally
from tabtwin.linked.entropy import code_length
from tabtwin.linked.names import CLOCK, GAP, PACE, ROOM, ROWS_LEFT, SLACK, WAIT
from tabtwin.linked.stage import Variables
from tabtwin.rules.across import number_column, previous
from tabtwin.schema.sequences import Sequences

MOST_POINTS = 40_000
LEAST_ON_POINTS = 0.99  # of the rows
FEWEST_FOR_WEEKDAYS = 100  # distinct days, among which no weekday is lacking by chance
LEAST_SAVED_BY_CLOCK = 0.1  # in nats


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """A gap counts `points` if there are any, days if the time of day is drawn apart, and else the column's units."""

    column: str
    grid: Grid
    points: Floats | None = None  # all the times that there are, in order: a survey's waves, or working days
    is_label: bool = False
    by_day: bool = False
    end: float = np.inf
    least_gap: float = 0.0
    caps: list[str] = field(default_factory=list)  # known columns that the time never passes
    floors: list[str] = field(default_factory=list)  # and those that it is never before

    @property
    def unit(self) -> float:
        """A short gap."""
        return 1.0 if self.points is not None or self.by_day else self.least_gap or self.grid.width or 1e-6

    def place(self, times: Floats) -> Floats:
        """On the scale of the gaps."""
        if self.points is None:
            return times // DAY if self.by_day else times
        if self.is_label:
            return np.maximum(positions(times, self.points), 0).astype(float)
        nearest = np.searchsorted(self.points[:-1] / 2 + self.points[1:] / 2, times)
        return np.where(np.isnan(times), np.nan, nearest)

    def snap(self, times: Floats) -> Floats:
        return times if self.points is None else self.points[np.nan_to_num(self.place(times)).astype(int)]

    def gaps(self, before: Floats, times: Floats) -> Floats:
        gaps = self.place(times) - self.place(before)
        return Grid(self.grid.decimals).snap(gaps)

    def room(self, times: Floats, known: Values) -> Floats:
        """What is left after these times."""
        end = np.fmin.reduce([np.full(len(times), self.end), *(self.place(known[name]) for name in self.caps)])
        return np.asarray(end - self.place(times))

    def outlook(self, known: Values) -> Values:
        room = np.maximum(self.room(known[previous(self.column)], known), 0)
        if ROWS_LEFT not in known:
            return {ROOM: room}
        slack = np.maximum(Grid(self.grid.decimals).snap(room - self.least_gap * known[ROWS_LEFT]), 0)
        return {ROOM: room, SLACK: slack, PACE: slack / np.maximum(known[ROWS_LEFT], 1)}

    def allowed(self, known: Values) -> Range:
        """The gaps that leave room for the rows to come, or else for this one."""
        before = self.place(known[previous(self.column)])
        floors = [self.place(known[name]) - before for name in self.floors]
        low = np.fmax.reduce([np.full(len(before), self.least_gap), *floors])
        return Range(low, np.maximum(known[SLACK] + self.least_gap, low))

    def variables(self, real: Values, rng: Rng) -> Variables:
        before = real[previous(self.column)]
        times = real[self.column]
        gaps = np.maximum(self.gaps(before, times), self.least_gap)
        drawn = {GAP: gaps}
        if self.by_day:
            drawn[CLOCK] = _where_it_applies(Grid(self.grid.decimals).snap(times % DAY), gaps > 0, rng)
            drawn[WAIT] = _where_it_applies(Grid(self.grid.decimals).snap(times - before), gaps == 0, rng)
        return [(number_column(name, find_grid(values)), values) for name, values in drawn.items()]

    def decode(self, values: Values) -> Floats:
        before = values[previous(self.column)]
        gaps = np.clip(values[GAP], *self.allowed(values))
        if self.points is not None:
            return self.points.take((self.place(before) + np.rint(gaps)).astype(int), mode="clip")
        if not self.by_day:
            return self.grid.snap(before + gaps)
        on_a_later_day = (self.place(before) + gaps) * DAY + values[CLOCK]
        return self.grid.snap(np.where(gaps > 0, on_a_later_day, before + values[WAIT]))


def _where_it_applies(values: Floats, applies: Bools, rng: Rng) -> Floats:
    """The other rows borrow values, so that one variable alone says which of the two applies."""
    return np.where(applies, values, rng.choice(values[applies], len(values)) if applies.any() else 0.0)


def fit_timeline(column: Column, times: Floats, marginal: Marginal, sequences: Sequences, least: int) -> Timeline:
    """Of a column that is a quantity."""
    assert column.grid
    assert marginal.cells
    points = _points(column, Tally.of(times, sequences.owners), marginal.cells.span, least)
    timeline = Timeline(column=column.name, grid=column.grid, points=points)
    if points is None and _has_daily_rhythm(column, sequences.previous(times)[sequences.later], times[sequences.later]):
        timeline = Timeline(column=column.name, grid=column.grid, by_day=True)
    return with_limits(timeline, times, sequences, marginal.cells.span[1], least)


def with_limits(timeline: Timeline, times: Floats, sequences: Sequences, last: float, least: int) -> Timeline:
    later = sequences.later
    gaps = Tally.of(timeline.gaps(times[later - 1], times[later]), sequences.owners[later])
    shortest = float(gaps.lowest[min(least, len(gaps.lowest)) - 1])
    if timeline.points is None and not timeline.by_day and (gaps.people[gaps.values == shortest] < least).all():
        shortest = min(shortest, timeline.grid.width or shortest / 1_000)  # the gap itself is too rare to pass on
    return replace(timeline, end=float(timeline.place(np.array([last]))[0]), least_gap=shortest)


def _points(column: Column, tally: Tally, span: tuple[float, float], least: int) -> Floats | None:
    assert column.grid
    grid = column.grid
    low, high = span
    common = tally.values[(tally.people >= least) & (tally.values >= low) & (tally.values <= high)]
    is_listed = tally.rows[np.isin(tally.values, common)].sum() >= LEAST_ON_POINTS * tally.rows.sum()
    if is_listed and 1 < len(common) <= MOST_POINTS and (len(common) - 0.5) * grid.width < high - low:
        return common
    if grid.calendar:
        return np.unique(grid.snap(np.arange(low, high + MONTH / 2, grid.width)))
    if not (isinstance(column.codec, TimeCodec) and grid.width == DAY) or high - low > MOST_POINTS * DAY:
        return None
    weekdays = np.unique(tally.values // DAY % 7)
    days = np.arange(low, high + DAY / 2, DAY)
    is_lacking = len(weekdays) < 7 and len(tally.values) >= FEWEST_FOR_WEEKDAYS
    return days[np.isin(days // DAY % 7, weekdays)] if is_lacking else None


def _has_daily_rhythm(column: Column, before: Floats, times: Floats) -> bool:
    """Whether the time of day says more about a row than its gap does."""
    assert column.grid
    if not (isinstance(column.codec, TimeCodec) and column.codec.has_days) or column.grid.width >= DAY:
        return False
    days = times // DAY - before // DAY
    rows = days > 0
    if rows.mean() < 0.05:
        return False
    width = column.grid.width or 1e-6
    apart = code_length(days[rows], 1) + code_length(times[rows] % DAY, width)
    return apart < code_length((times - before)[rows], width) - LEAST_SAVED_BY_CLOCK
