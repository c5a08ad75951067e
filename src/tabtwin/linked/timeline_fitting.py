"""Finding the times that a table has, and what limits its gaps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Column
from tabtwin.columns.grid import DAY, MONTH, Grid
from tabtwin.columns.marginal import Marginal
from tabtwin.columns.observed import Observed
from tabtwin.columns.tally import Tally
from tabtwin.linked.entropy import code_length, spread
from tabtwin.linked.timeline import Spans, Timeline
from tabtwin.model.variables import Variable, VariableMap
from tabtwin.rules.across import previous
from tabtwin.rules.discovery.across import Histories
from tabtwin.rules.formulas import Name
from tabtwin.rules.kinds import Bound, Cap, Order, RowRule
from tabtwin.schema.order import sort_keys
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import LABELS
from tabtwin.tables.table import Table

MOST_POINTS = 40_000
LEAST_ON_POINTS = 0.99  # of the rows
FEWEST_FOR_WEEKDAYS = 100  # distinct days, among which no weekday is lacking by chance
MOST_SPANS = 30  # of one column
PEOPLE_FOR_A_SPAN = 50
NARROW = 0.25  # of all the time
LEAST_SAVED = 0.1  # in nats


def timeline_of(real: Histories, table: VariableMap, rules: list[RowRule], least: int, rows: Table) -> Timeline | None:
    """`rows` are needed only to sort a time that is a label."""
    if real.time is None or not len(real.sequences.later):
        return None
    column = table.columns[real.time]
    times = real.values[real.time]
    if column.grid:
        timeline = _of_quantity(column, times, table.marginals[Variable(real.time)], real.sequences, least)
        return replace(
            _with_ruled_limits(timeline, real, rules),
            spans=list(_spans(real, times, least)),
            horizon=_horizon(real, table, column),
        )
    keys = sort_keys(rows, real.time)
    codes = np.unique(times)
    points = codes[np.argsort([np.median(keys[times == code]) for code in codes])]
    timeline = Timeline(column=real.time, grid=Grid(0), points=points, is_label=True)
    return _with_limits(timeline, times, real.sequences, (points[0], points[-1]), least)


def _horizon(real: Histories, table: VariableMap, time: Column) -> tuple[str, float] | None:
    """What tells the end of a history far better than its start does, as a discharge does for a patient's readings."""
    times = real.values[time.name]
    last, first = times[real.sequences.is_last], times[real.sequences.starts]
    known = [
        one for name, one in table.columns.items() if name not in real.changing and type(one.codec) is type(time.codec)
    ]
    misses = {one.name: last - one.quantities(real.values[one.name][real.sequences.is_last]) for one in known}
    best = min(misses, key=lambda name: spread(misses[name]), default=None)
    if (
        best is None
        or len(last) < PEOPLE_FOR_A_SPAN
        or spread(misses[best]) >= NARROW * min(spread(last), spread(last - first))
    ):
        return None
    return best, float(f"{np.nanquantile(misses[best], 0.8):.1g}")


def _spans(real: Histories, times: Floats, least: int) -> Iterator[Spans]:
    """The ends are round, and several people reach them."""
    unit = 10 ** np.floor(np.log10(np.ptp(times) / 1_000))
    for name in real.named(*LABELS):
        codes, counts = np.unique(real.values[name], return_counts=True)
        found = []
        for code in codes[np.argsort(-counts, kind="stable")[:MOST_SPANS]]:
            rows = real.values[name] == code
            own = Tally.of(Observed.of(times[rows], real.sequences.owners[rows])) if rows.any() else None
            if own and len(own.lowest) >= max(PEOPLE_FOR_A_SPAN, 4 * least):
                low, high = np.floor(own.lowest[least - 1] / unit) * unit, np.ceil(own.highest[-least] / unit) * unit
                found += [(code, low, high)] * bool(high - low < NARROW * np.ptp(times))
        if found:
            own_codes, lows, highs = np.array(found).T
            yield Spans(column=name, codes=own_codes, low=lows, high=highs)


def _with_ruled_limits(timeline: Timeline, real: Histories, rules: list[RowRule]) -> Timeline:
    """An order or a limit between the time and something that is known before it narrows the gaps."""
    orders = [rule.order if isinstance(rule, Cap) else rule for rule in rules if isinstance(rule, Order | Cap)]
    unknown = {*real.changing, previous(timeline.column)}
    caps = [rule.column for rule in orders if rule.lower == timeline.column and rule.column not in unknown]
    floors = [rule.lower for rule in orders if rule.column == timeline.column and rule.lower not in unknown]
    reaches = {}
    for rule in rules:
        if isinstance(rule, Bound) and rule.upper and rule.column == timeline.column:
            match rule.terms:
                case [Name(start), float(days), "add_days"] if start not in unknown:
                    reaches[start] = days
    return replace(timeline, caps=caps, floors=floors, reaches=reaches)


def _of_quantity(column: Column, times: Floats, marginal: Marginal, sequences: Sequences, least: int) -> Timeline:
    assert column.grid
    assert marginal.bins
    before = times[sequences.later - 1]
    after = times[sequences.later]
    plain = Timeline(column=column.name, grid=column.grid)
    low, high = marginal.bins.span
    timeline = replace(
        plain, points=_points(column, Tally.of(Observed.of(times, sequences.owners)), (low, high), least)
    )
    if timeline.points is None and _has_daily_rhythm(column, before, after):
        days = _working_days(times // DAY * DAY, low // DAY * DAY, high // DAY * DAY)
        timeline = replace(plain, by_day=True, points=days)
    elif timeline.points is not None and not column.grid.calendar:
        # Times may be few only because the gaps are, and then it is the gaps that must be kept.
        by_points = code_length(timeline.gaps(before, after), 1)
        if code_length(plain.gaps(before, after), plain.unit) < by_points - LEAST_SAVED:
            timeline = plain
    has_days = isinstance(column.codec, TimeCodec) and column.codec.has_days
    is_daily = column.grid.width == DAY and (timeline.points is None or np.median(np.diff(timeline.points)) == DAY)
    timeline = replace(timeline, counts_days=bool(has_days and (timeline.by_day or is_daily)))
    return _with_limits(timeline, times, sequences, (low, high), least)


def _with_limits(
    timeline: Timeline, times: Floats, sequences: Sequences, span: tuple[float, float], least: int
) -> Timeline:
    later = sequences.later
    gaps = Tally.of(Observed.of(timeline.gaps(times[later - 1], times[later]), sequences.owners[later]))
    shortest = float(gaps.lowest[min(least, len(gaps.lowest)) - 1])
    if timeline.points is None and not timeline.by_day and (gaps.people[gaps.values == shortest] < least).all():
        shortest = min(shortest, timeline.grid.width or shortest / 1_000)  # the gap itself is too rare to pass on
    start, end = timeline.place(np.array(span)).tolist()
    return replace(timeline, start=start, end=end, least_gap=shortest)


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
