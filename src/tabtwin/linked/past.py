"""What a history has shown so far. Fitting and sampling both walk through it, so they see the same context."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import ndtri

from tabtwin.arrays import Bools, Floats, Ints, Rng, same
from tabtwin.columns.column import Values
from tabtwin.columns.grid import DAY, MONTH
from tabtwin.linked.codings import scale_ranks
from tabtwin.linked.context import take
from tabtwin.linked.events.memory import LabelMemory
from tabtwin.linked.events.model import Events
from tabtwin.linked.events.months import LAST_DAY, day_of_month
from tabtwin.linked.events.ruling import Ruling
from tabtwin.linked.events.trail import Recalled, Trail
from tabtwin.linked.names import (
    ELAPSED,
    EVENT,
    GAP,
    NOW,
    PHASE,
    PLAN,
    POSITION,
    ROOM,
    ROWS_LEFT,
    SINCE_HAD,
    TIMES_HAD,
    WHO,
    earlier,
    first,
    last_step,
    latest,
)
from tabtwin.linked.timeline import Timeline
from tabtwin.model.variables import VariableMap
from tabtwin.rules.across import previous
from tabtwin.rules.kinds import derived

LARGEST_SCORE = 3.5
SMALL_MOVE = 0.2  # in scores
Statistic = Literal["level", "moves", "stays", "empty", "trend"]


@dataclass(frozen=True)
class Summary:
    """The mean of something over a person's rows so far. For `trend`, only the last row counts."""

    statistic: Statistic
    column: str

    @property
    def name(self) -> str:
        return derived(self.statistic, self.column)


@dataclass(frozen=True, kw_only=True)
class Memory:
    """What is remembered of a history."""

    columns: list[str]  # those that change
    given: list[str] = field(default_factory=list)  # columns that are known of each row before it is drawn
    summaries: list[Summary] = field(default_factory=list)
    # Columns with a past for each label of another, as lab results.
    series: dict[str, str] = field(default_factory=dict)
    by_label: list[str] = field(default_factory=list)  # of those, the ones whose latest value is that of their label
    typical: dict[str, Floats] = field(default_factory=dict)  # for some columns, each event label's mean score

    @property
    def scored(self) -> set[str]:
        """The columns whose last score is remembered."""
        summarised = {one.column for one in self.summaries if one.statistic in ("level", "moves", "trend")}
        return summarised | self.series.keys()


def score(name: str) -> str:
    return derived("score", name)


class Past:
    """Of many owners at once. Each method takes some of their numbers."""

    def __init__(
        self,
        memory: Memory,
        table: VariableMap,
        timeline: Timeline | None,
        events: Events | None,
        *,
        given: Values,
        lengths: Ints,
        rng: Rng,
    ) -> None:
        """`lengths` are the most rows that each owner will have."""
        count = len(lengths)
        self._memory = memory
        self._table = table
        self._given = list(given)
        self._timeline = timeline
        self._events = events
        self._trail = events and Trail(events.labels, events.rhythm, timeline, lengths)
        self.levels: Values = {}  # that are planned, by owner and class
        self._ruling = None
        if events and (events.rules or len(events.final)):
            self._ruling = Ruling(events.rules, events.labels, events.final, count)
        self._series = {label: LabelMemory(lengths, self._label_count(label)) for label in memory.series.values()}
        is_monthly = events and events.rhythm.is_monthly and EVENT in self._series
        self._by_day = LabelMemory(lengths, self._label_count(EVENT) * LAST_DAY) if is_monthly else None
        self._scored = memory.scored
        names = [name(column) for column in memory.columns for name in (previous, latest, earlier, last_step, first)]
        names += [
            previous(GAP),
            *map(previous, memory.given),
            *map(score, self._scored),
            *(summary.name for summary in memory.summaries),
        ]
        self._state = given | {name: np.full(count, np.nan) for name in names}
        self._state |= {POSITION: np.zeros(count), PHASE: rng.random(count)}
        self._counts = {summary.name: np.zeros(count) for summary in memory.summaries}

    @property
    def labels(self) -> list[str]:
        """The columns whose labels each have a past of their own."""
        return list(self._series)

    def _label_count(self, label: str) -> int:
        if label == EVENT and self._events:
            return len(self._events.labels.shares)
        return len(self._table.columns[label].codec.labels) + 1  # type: ignore[union-attr]

    def known(self, owners: Ints, lengths: Ints | None = None, given: Values | None = None) -> Values:
        """`given` is what is known of each owner's next row."""
        known = take(self._state, owners) | (given or {}) | {WHO: owners + 0.0}
        if lengths is not None:
            known[ROWS_LEFT] = lengths[owners] - known[POSITION]
        for summary in self._memory.summaries:
            known[summary.name] = np.nan_to_num(known[summary.name])
        known |= {previous(name): known[name] for name in self._given}
        if timeline := self._timeline:
            known[ELAPSED] = timeline.gaps(known[first(timeline.column)], known[previous(timeline.column)])
            known[NOW] = np.where(known[POSITION], known[previous(timeline.column)], known.get(timeline.column, np.nan))
            known |= timeline.outlook(known)
        return known

    def recall(self, known: Values) -> tuple[Recalled, Bools | None]:
        """The events so far, and the classes that the rules allow next."""
        assert self._trail
        owners = known[WHO].astype(np.int64)
        recalled = self._trail.recall(owners, known[ROWS_LEFT], known.get(ROOM, known[ROWS_LEFT]), known.get(PLAN))
        return recalled, self._ruling.allowed(owners, known[ROWS_LEFT]) if self._ruling else None

    def plan(self, first: Values, lengths: Ints, rng: Rng) -> None:
        """Note the owners' plans. Given rows come with none, and get one that suits them."""
        if self._events and self._events.plans and self._trail:
            had, spent = self._trail.had(np.arange(len(lengths))), self._state[POSITION]
            plans = first if PLAN in first else self._events.plans.draw(first, lengths + 0.0, rng, had, spent)
            self._state[PLAN] = plans[PLAN]
            self.levels = self._events.plans.levels_in(plans)

    def of_label(self, label: str, row: Values) -> Values:
        """What the owners' earlier rows with the same label had. One that was a month ago to the day says most."""
        names = [name for name, own in self._memory.series.items() if own == label]
        keys = [TIMES_HAD, NOW, *(key for name in names for key in series_names(name))]
        keys += [key for name in names if name in self._memory.by_label for key in last_values(name)]
        time = row[self._timeline.column] if self._timeline else 0
        recalled: Values = {}
        for _, codes, memory in self._memories(label, row):
            slots = memory.slots(row[WHO].astype(np.int64), codes)
            found = {key: memory[key][slots] for key in keys}
            is_recent = time - found[NOW] < 1.5 * MONTH
            recalled = {key: np.where(is_recent, found[key], recalled[key]) for key in keys} if recalled else found
        since = time - recalled.pop(NOW)
        return recalled | {TIMES_HAD: np.nan_to_num(recalled[TIMES_HAD]), SINCE_HAD: since}

    def _memories(self, label: str, row: Values) -> Iterator[tuple[str, Ints, LabelMemory]]:
        codes = np.nan_to_num(row[label] + 1).astype(np.int64)
        yield label, codes, self._series[label]
        if label == EVENT and self._by_day and self._timeline:
            yield label, codes * LAST_DAY + day_of_month(row[self._timeline.column] // DAY), self._by_day

    def add(self, owners: Ints, row: Values) -> None:
        state = self._state
        before = take(state, owners)
        if self._events:
            row = row | {EVENT: self._events.labels.encode(row, len(owners)) + 0.0}
            self._add_event(owners, row, before)
        scores = self.scores(row, before)
        for summary, seen in self.observations(row, before, scores):
            self._add_to_mean(summary, owners[~np.isnan(seen)], seen[~np.isnan(seen)])
        for label, codes, memory in (one for name in self._series for one in self._memories(name, row)):
            slots = memory.opened(owners, codes, before[POSITION])
            memory[TIMES_HAD][slots] = np.nan_to_num(memory[TIMES_HAD][slots]) + 1
            memory[NOW][slots] = row[self._timeline.column] if self._timeline else 0
            for name in (name for name, own in self._memory.series.items() if own == label):
                self._add_to_series(memory, slots, name, row[name], scores[name])
        for name, own in scores.items():
            state[score(name)][owners] = np.where(np.isnan(own), before[score(name)], own)
        if timeline := self._timeline:
            state[previous(GAP)][owners] = timeline.gaps(before[previous(timeline.column)], row[timeline.column])
        for name in self._memory.columns:
            filled = self._table.columns[name].quantities(row[name])
            state[previous(name)][owners] = row[name]
            state[first(name)][owners] = np.where(before[POSITION] == 0, filled, before[first(name)])
            _add_value(state, owners, name, filled)
        for name in self._memory.given:
            state[previous(name)][owners] = row[name]
        state[POSITION][owners] += 1

    def _add_event(self, owners: Ints, row: Values, before: Values) -> None:
        assert self._events
        assert self._trail
        labels = row[EVENT].astype(np.int64)
        time = self._timeline and self._timeline.column
        is_tied = row[time] == before[previous(time)] if time else np.zeros(len(owners), bool)
        self._trail.add(owners, labels, row[time] if time else None, is_tied)
        if self._ruling:
            self._ruling.add(owners, self._events.labels.classes[labels])

    def _add_to_series(self, memory: LabelMemory, slots: Ints, name: str, values: Floats, scores: Floats) -> None:
        if name in self._memory.by_label:
            _add_value(memory, slots, name, self._table.columns[name].quantities(values))
        slots, scores = slots[~np.isnan(scores)], scores[~np.isnan(scores)]
        final, level = series_names(name)
        counts = memory[name][slots] = np.nan_to_num(memory[name][slots]) + 1
        mean = np.nan_to_num(memory[level][slots])
        memory[final][slots] = scores
        memory[level][slots] = mean + (scores - mean) / counts

    def scores(self, row: Values, before: Values) -> Values:
        """Each quantity's normal score, a label's first code or not, and the logarithm of the gap."""
        scores = {}
        for name in self._scored:
            if name == GAP:
                assert self._timeline
                gaps = self._timeline.gaps(before[previous(self._timeline.column)], row[self._timeline.column])
                scores[name] = np.log1p(np.maximum(gaps, 0) / self._timeline.unit)
            elif self._table.columns[name].grid:
                scores[name] = normal_scores(name, row, self._table)
            else:
                scores[name] = np.sign(row[name])
        return scores

    def observations(self, row: Values, before: Values, scores: Values) -> Iterator[tuple[Summary, Floats]]:
        """What this row adds to each summary; NaN for nothing."""
        for summary in self._memory.summaries:
            name = summary.column
            if summary.statistic == "level":
                yield summary, scores[name]
            elif summary.statistic == "empty":
                yield summary, np.isnan(self._table.columns[name].quantities(row[name])).astype(float)
            elif summary.statistic == "stays":
                yield (
                    summary,
                    np.where(np.isnan(row[name] + before[latest(name)]), np.nan, _signed_stay(row, before, name)),
                )
            else:
                steps = scores[name] - before[score(name)]
                yield summary, steps if summary.statistic == "trend" else np.log1p(np.abs(steps) / SMALL_MOVE)

    def _add_to_mean(self, summary: Summary, owners: Ints, seen: Floats) -> None:
        counts = self._counts[summary.name]
        counts[owners] = 1 if summary.statistic == "trend" else counts[owners] + 1
        mean = np.nan_to_num(self._state[summary.name][owners])
        self._state[summary.name][owners] = mean + (seen - mean) / counts[owners]


def normal_scores(name: str, rows: Values, table: VariableMap) -> Floats:
    """Of a quantity, on its label's scale if it has one."""
    return np.asarray(ndtri(np.mean(scale_ranks(name, rows, table), axis=0)).clip(-LARGEST_SCORE, LARGEST_SCORE))


def last_values(name: str) -> tuple[str, str, str]:
    return latest(name), earlier(name), last_step(name)


def _add_value(kept: Values | LabelMemory, at: Ints, name: str, filled: Floats) -> None:
    last, before, step = (kept[key] for key in last_values(name))
    at, filled = at[~np.isnan(filled)], filled[~np.isnan(filled)]
    steps = filled - last[at]
    before[at] = np.where(np.abs(steps) > 0, last[at], before[at])
    step[at] = steps
    last[at] = filled


def _signed_stay(row: Values, before: Values, name: str) -> Floats:
    """1 or -1, so that 0 stands for no evidence."""
    return np.where(same(row[name], before[latest(name)]), 1.0, -1.0)


def series_names(name: str) -> tuple[str, str]:
    """The last score and the mean score, among the rows with this row's label."""
    return derived("series_score", name), derived("series_level", name)
