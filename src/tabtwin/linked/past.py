"""What a history has shown so far. Fitting and sampling both walk through it, so they see the same context."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import ndtri

from tabtwin.arrays import Floats, Ints, Rng, same
from tabtwin.columns.column import Values
from tabtwin.linked.codings import scale_ranks
from tabtwin.linked.context import take
from tabtwin.linked.names import ELAPSED, GAP, PHASE, POSITION, ROWS_LEFT, earlier, first, last_step, latest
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

    @property
    def scored(self) -> set[str]:
        """The columns whose last score is remembered."""
        summarised = {one.column for one in self.summaries if one.statistic in ("level", "moves", "trend")}
        return summarised | self.series.keys()


def score(name: str) -> str:
    return derived("score", name)


def by_label(name: str) -> str:
    """A row of known values, one for each label of a series."""
    return derived("by_label", name)


class Past:
    """Of many owners at once. Each method takes some of their numbers."""

    def __init__(
        self, memory: Memory, table: VariableMap, timeline: Timeline | None, *, given: Values, count: int, rng: Rng
    ) -> None:
        self._memory = memory
        self._table = table
        self._given = list(given)
        self._timeline = timeline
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
        for name, label in memory.series.items():
            shape = (count, len(table.columns[label].codec.labels) + 1)  # type: ignore[union-attr]
            self._state |= {by_label(one): np.full(shape, np.nan) for one in series_names(name)}
            self._counts[by_label(name)] = np.zeros(shape)

    def known(self, owners: Ints, lengths: Ints | None = None, given: Values | None = None) -> Values:
        """`given` is what is known of each owner's next row."""
        known = take(self._state, owners) | (given or {})
        if lengths is not None:
            known[ROWS_LEFT] = lengths[owners] - known[POSITION]
        for summary in self._memory.summaries:
            known[summary.name] = np.nan_to_num(known[summary.name])
        known |= {previous(name): known[name] for name in self._given}
        if timeline := self._timeline:
            known[ELAPSED] = timeline.gaps(known[first(timeline.column)], known[previous(timeline.column)])
            known |= timeline.outlook(known)
        return known

    def add(self, owners: Ints, row: Values) -> None:
        state = self._state
        before = take(state, owners)
        scores = self.scores(row, before)
        for summary, seen in self.observations(row, before, scores):
            self._add_to_mean(summary.name, summary.name, (owners,), seen, restart=summary.statistic == "trend")
        for name, label in self._memory.series.items():
            bins = (owners, np.nan_to_num(row[label], nan=-1).astype(int))
            final, level = (by_label(one) for one in series_names(name))
            state[final][bins] = np.where(np.isnan(scores[name]), state[final][bins], scores[name])
            self._add_to_mean(level, by_label(name), bins, scores[name])
        for name, own in scores.items():
            state[score(name)][owners] = np.where(np.isnan(own), before[score(name)], own)
        if timeline := self._timeline:
            state[previous(GAP)][owners] = timeline.gaps(before[previous(timeline.column)], row[timeline.column])
        for name in self._memory.columns:
            filled = self._table.columns[name].quantities(row[name])
            last = before[latest(name)]
            state[previous(name)][owners] = row[name]
            state[latest(name)][owners] = np.where(np.isnan(filled), last, filled)
            state[earlier(name)][owners] = np.where(np.abs(filled - last) > 0, last, before[earlier(name)])
            state[last_step(name)][owners] = np.where(np.isnan(filled), before[last_step(name)], filled - last)
            state[first(name)][owners] = np.where(before[POSITION] == 0, filled, before[first(name)])
        for name in self._memory.given:
            state[previous(name)][owners] = row[name]
        state[POSITION][owners] += 1

    def scores(self, row: Values, before: Values) -> Values:
        """Each quantity's normal score, a label's first code or not, and the logarithm of the gap."""
        scores = {}
        for name in self._scored:
            if name == GAP:
                assert self._timeline
                gaps = self._timeline.gaps(before[previous(self._timeline.column)], row[self._timeline.column])
                scores[name] = np.log1p(np.maximum(gaps, 0) / self._timeline.unit)
            elif self._table.columns[name].grid:
                ranks = np.mean(scale_ranks(name, row, self._table), axis=0)
                scores[name] = ndtri(ranks).clip(-LARGEST_SCORE, LARGEST_SCORE)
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

    def _add_to_mean(
        self, name: str, counted: str, at: tuple[Ints, ...], seen: Floats, *, restart: bool = False
    ) -> None:
        at = tuple(index[~np.isnan(seen)] for index in at)
        counts = self._counts[counted]
        counts[at] = 1 if restart else counts[at] + 1
        mean = np.nan_to_num(self._state[name][at])
        self._state[name][at] = mean + (seen[~np.isnan(seen)] - mean) / counts[at]


def _signed_stay(row: Values, before: Values, name: str) -> Floats:
    """1 or -1, so that 0 stands for no evidence."""
    return np.where(same(row[name], before[latest(name)]), 1.0, -1.0)


def series_names(name: str) -> tuple[str, str]:
    """The last score and the mean score, among the rows with this row's label."""
    return derived("series_score", name), derived("series_level", name)
