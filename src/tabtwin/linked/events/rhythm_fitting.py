"""What is usual of the times of events: their gaps, their periods, and how surely each label keeps its period."""

import itertools
from dataclasses import replace

import numpy as np
from scipy.special import logit

from tabtwin.agreement import row_keys
from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.columns.fitting import ColumnSettings, quantity_marginal
from tabtwin.columns.grid import DAY, find_grid
from tabtwin.columns.observed import Observed
from tabtwin.linked.events.gap_network import GapBins
from tabtwin.linked.events.labels import EventLabels
from tabtwin.linked.events.months import day_of_month
from tabtwin.linked.events.trail import MONTHLY, Rhythm, Trail
from tabtwin.linked.timeline import Timeline
from tabtwin.schema.sequences import Sequences

ARRIVAL_STEPS = 128
FEWEST_FOR_A_PERIOD = 10  # people
MONTH_LAGS = (28, 29, 30, 31)  # in days
CLEAR = 4.0  # standard errors
WALKED_ROWS = 20_000
WALKED_POSITIONS = 200
PRIOR_DUES = 2.0  # that a class borrows from all the others


def fit_bins(
    times: Observed[Floats], sequences: Sequences, timeline: Timeline, settings: ColumnSettings
) -> GapBins | None:
    later = sequences.later
    rows = later[times.values[later] != times.values[later - 1]]
    if not len(rows):
        return None
    gaps = np.maximum(timeline.gaps(times.values[rows - 1], times.values[rows]), timeline.least_gap)
    marginal = quantity_marginal(times.take(rows).with_values(gaps), find_grid(gaps), settings, np.zeros(0))
    assert marginal.bins
    start = timeline.start - timeline.unit / 2
    step = timeline.unit * np.ceil((timeline.end - start) / timeline.unit / ARRIVAL_STEPS)
    counts = np.bincount(
        ((timeline.place(times.values[rows]).clip(start, timeline.end) - start) / step).astype(np.int64)
    )
    logs = np.log(np.maximum(counts, 3 * settings.min_count) / len(rows) * len(counts))
    return GapBins(
        gaps=marginal.bins,
        cuts=GapBins.cuts_of(marginal, timeline),
        start=start,
        step=float(step),
        arrivals=logs.round(1).astype(np.float32),
    )


def fit_rhythm(
    labels: EventLabels, drawn: Ints, times: Observed[Floats], sequences: Sequences, timeline: Timeline, bins: GapBins
) -> Rhythm:
    """`drawn` has each row's label."""
    owners = sequences.owners
    before = sequences.before_with(drawn + 0.0)
    waits = timeline.gaps(times.values[before], times.values)
    rows = np.flatnonzero((before >= 0) & (waits > 0))
    waits = waits[rows]
    is_monthly = _monthly_repeats(owners, drawn, times.values // DAY, rows) if timeline.counts_days else None
    options = [waits] if is_monthly is None else [waits, np.where(is_monthly, MONTHLY, waits)]
    rhythm = replace(
        Rhythm.none(labels.class_count),
        scale=max(float(bins.gaps.quantile(np.array([0.2]))[0]), timeline.unit),
        periods=_periods(options, labels.classes[drawn[rows]], times.person_numbers[rows], labels.class_count),
        is_monthly=is_monthly is not None,
    )
    met, missed, early_or_late = _dues_kept(
        Trail(labels, rhythm, timeline, sequences.lengths), labels, drawn, times.values, sequences, timeline
    )
    return replace(
        rhythm,
        pressures=-np.log1p(-_shrunk(met, missed)).round(1),
        punctuality=logit(_shrunk(met, early_or_late)).round(1),
    )


def _monthly_repeats(owners: Ints, labels: Ints, days: Floats, rows: Ints) -> Bools | None:
    """Which of the rows had their label a month before to the day. None where two days off is as common."""
    events = row_keys([owners + 0.0, labels + 0.0, days])
    had = [np.isin(row_keys([owners[rows] + 0.0, labels[rows] + 0.0, days[rows] - lag]), events) for lag in MONTH_LAGS]
    is_a_month = [day_of_month(days[rows] - lag) == day_of_month(days[rows]) for lag in MONTH_LAGS]
    is_monthly, is_off = (np.logical_and(had, np.roll(is_a_month, shift, axis=0)).any(axis=0) for shift in (0, 2))
    is_clear = is_monthly.sum() - is_off.sum() > CLEAR * np.sqrt(is_monthly.sum() + is_off.sum())
    return np.asarray(is_monthly) if is_clear else None


def _periods(options: list[Floats], classes: Ints, people: Ints, count: int) -> Floats:
    """For each class, the wait that most of its repeats have, if there is one. The waits are given in several ways."""
    periods = np.full(count, np.nan)
    for code in np.flatnonzero(np.bincount(classes) >= FEWEST_FOR_A_PERIOD):
        own = np.flatnonzero(classes == code)
        most = len(own) / 2
        for waits in options:
            values, counts = np.unique(waits[own], return_counts=True)
            holders = np.unique(people[own][waits[own] == values[counts.argmax()]])
            if counts.max() > most and len(holders) >= min(FEWEST_FOR_A_PERIOD, people.max() + 1):
                periods[code], most = values[counts.argmax()], counts.max()
    return periods


def _dues_kept(
    trail: Trail, labels: EventLabels, drawn: Ints, times: Floats, sequences: Sequences, timeline: Timeline
) -> Floats:
    """Shaped (3, classes, 2): how often a label came when due, failed to, and came at another time."""
    counts = np.zeros((3, labels.class_count, 2))
    is_walked = np.cumsum(np.minimum(sequences.lengths, WALKED_POSITIONS)) <= WALKED_ROWS
    for position, (owners, rows) in enumerate(itertools.islice(sequences.by_position(), WALKED_POSITIONS)):
        owners, rows = owners[is_walked[owners]], rows[is_walked[owners]]
        is_tied = (times[rows] == times[rows - 1]) & (position > 0)
        recalled = trail.recall(owners, np.ones(len(owners)), np.zeros(len(owners)), None)
        outcomes = recalled.timeliness(drawn[rows], timeline.gaps(times[rows - 1], times[rows]), timeline.unit)
        for own, holds in zip(counts, outcomes, strict=True):
            np.add.at(own, (labels.classes[recalled.labels[holds]], recalled.is_sure[holds] + 0), 1)
        trail.add(owners, drawn[rows], times[rows], is_tied)
    return counts


def _shrunk(hits: Floats, misses: Floats) -> Floats:
    """Each class's share of hits, drawn towards that of all classes."""
    overall = (hits.sum(axis=0) + 0.02) / ((hits + misses).sum(axis=0) + 1)
    return np.asarray((hits + PRIOR_DUES * overall) / (hits + misses + PRIOR_DUES)).clip(1e-3, 1 - 1e-3)
