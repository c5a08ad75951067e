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
LEAST_SAVED = 0.1  # in nats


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
        nearest = np.searchsorted(self.points[:-1] / 2 + self.points[1:] / 2, times - self._clock(times))
        return np.where(np.isnan(times), np.nan, nearest)

    def snap(self, times: Floats) -> Floats:
        return times if self.points is None else self._at(np.nan_to_num(self.place(times))) + self._clock(times)

    def _at(self, places: Floats) -> Floats:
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
        times = self._at(self.place(before) + gaps)
        return self.grid.snap(
            np.where(gaps > 0, times + values[CLOCK], before + values[WAIT]) if self.by_day else times
        )


def _where_it_applies(values: Floats, applies: Bools, rng: Rng) -> Floats:
    """The other rows borrow values, so that one variable alone says which of the two applies."""
    return np.where(applies, values, rng.choice(values[applies], len(values)) if applies.any() else 0.0)


def fit_timeline(column: Column, times: Floats, marginal: Marginal, sequences: Sequences, least: int) -> Timeline:
    """Of a column that is a quantity."""
    assert column.grid
    assert marginal.cells
    before = times[sequences.later - 1]
    after = times[sequences.later]
    plain = Timeline(column=column.name, grid=column.grid)
    low, high = marginal.cells.span
    timeline = replace(plain, points=_points(column, Tally.of(times, sequences.owners), (low, high), least))
    if timeline.points is None and _has_daily_rhythm(column, before, after):
        days = _working_days(times // DAY * DAY, low // DAY * DAY, high // DAY * DAY)
        timeline = replace(plain, by_day=True, points=days)
    elif timeline.points is not None and not column.grid.calendar:
        # Times may be few only because the gaps are, and then it is the gaps that must be kept.
        by_points = code_length(timeline.gaps(before, after), 1)
        if code_length(plain.gaps(before, after), plain.unit) < by_points - LEAST_SAVED:
            timeline = plain
    return with_limits(timeline, times, sequences, high, least)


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
    is_days = isinstance(column.codec, TimeCodec) and grid.width == DAY
    return _working_days(tally.values, low, high) if is_days else None


def _working_days(real: Floats, low: float, high: float) -> Floats | None:
    """If the real days lack some weekday."""
    weekdays = np.unique(real // DAY % 7)
    if len(weekdays) == 7 or len(np.unique(real)) < FEWEST_FOR_WEEKDAYS or high - low > MOST_POINTS * DAY:
        return None
    days = np.arange(low, high + DAY / 2, DAY)
    return days[np.isin(days // DAY % 7, weekdays)]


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
    return apart < code_length((times - before)[rows], width) - LEAST_SAVED
