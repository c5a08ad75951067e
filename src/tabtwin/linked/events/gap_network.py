"""The chances of the gap before an event, given its label: a softmax over bins, and over the time when it is due.

A bin starts from its share of the real gaps. The state of the network weighs what the calendar says of the bin, and how
the bin compares with the owner's pace, the label's period and the time that is left.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from tabtwin.arrays import Bools, Floats, Ints, Range, Rng
from tabtwin.columns.bins import Bins
from tabtwin.columns.column import Values
from tabtwin.columns.grid import DAY
from tabtwin.columns.marginal import Marginal
from tabtwin.linked.events.label_network import past_tokens, pick_columns
from tabtwin.linked.events.labels import EventLabels
from tabtwin.linked.events.months import LAST_DAY, day_of_month
from tabtwin.linked.events.trail import Recalled, Rhythm
from tabtwin.linked.names import NOW, PACE, ROOM, ROWS_LEFT
from tabtwin.linked.timeline import Timeline
from tabtwin.methods.trunk import WIDTH, Trunk, Weights, token_matrix, trunk_weights

NEAR_DAYS = 36  # that are a bin each
CUT_RANKS = np.array([0.004, 0.012, *np.linspace(0.03, 0.97, 28), 0.988, 0.996])
MOST_SPIKES = 16
SMOOTH_TERMS = 10
WEEKDAYS = 7
CALENDAR_TERMS = 1 + WEEKDAYS + LAST_DAY  # the first is for a bin of several days
GAP_PRECISIONS = {"inputs": 30.0, "tokens": 15.0, "second": 10.0, "outputs": 40.0, "output_bias": 0.3}
IMPOSSIBLE = -60.0


@dataclass(frozen=True, kw_only=True)
class GapBins:
    gaps: Bins  # those that are no tie
    cuts: Floats  # ranks, from 0 to 1
    start: float  # of the time, on the scale of the gaps
    step: float
    arrivals: Floats  # for each `step` from the `start`, the logarithm of how many events it has over the usual

    @staticmethod
    def cuts_of(marginal: Marginal, timeline: Timeline) -> Floats:
        gaps = marginal.bins
        assert gaps
        spikes = marginal.spikes[np.argsort(-gaps.share[marginal.spikes], kind="stable")[:MOST_SPIKES]]
        alone = np.append(gaps.low[spikes], timeline.day * np.arange(NEAR_DAYS * timeline.counts_days))
        starts = np.append(gaps.quantile(CUT_RANKS), alone)
        margin = gaps.grid.width / 1_000  # so that neighbours' cuts meet
        cuts = np.concatenate([[0, 1], gaps.ranks(starts - margin, starts)[0], gaps.ranks(alone, alone + margin)[1]])
        cuts = np.unique(cuts.clip(0, 1))
        return np.append(cuts[:-1][np.diff(cuts) > 1e-7], 1)

    @functools.cached_property
    def ends(self) -> Range:
        return Range(self.gaps.quantile(self.cuts[:-1] + 1e-8), self.gaps.quantile(self.cuts[1:] - 1e-8))

    @functools.cached_property
    def middles(self) -> Floats:
        return self.gaps.quantile(self.cuts[:-1] / 2 + self.cuts[1:] / 2)

    @functools.cached_property
    def scores(self) -> Floats:
        return np.asarray(ndtri(self.cuts[:-1] / 2 + self.cuts[1:] / 2))

    @functools.cached_property
    def shapes(self) -> Floats:
        """Shaped (terms, bins and the due time): a slope, smooth bumps, and each bin by itself."""
        bumps = np.exp(-np.square(self.scores - np.linspace(-2.2, 2.2, SMOOTH_TERMS)[:, None]) / 0.3)
        smooth = np.pad(np.vstack([self.scores, bumps]), ((0, 0), (0, 1)))
        alone = np.diag(np.append(np.where(self.ends.low == self.ends.high, 0.7, 0.3), 2))
        return np.vstack([smooth, alone]).astype(np.float32)

    def bins_of(self, gaps: Floats) -> Ints:
        return np.searchsorted(self.cuts[1:-1], self.gaps.middle_rank(gaps))


@dataclass(frozen=True, kw_only=True)
class Timing:
    """Some rows whose labels are known, as the network takes them. The last bin is the due time."""

    inputs: Floats
    tokens: csr_array
    log_shares: Floats  # shaped (rows, bins)
    features: Floats  # shaped (rows, features, bins)
    days: Ints | None  # shaped (2, rows, bins): each bin's terms of the calendar
    due: Floats  # the gap
    allowed: Range

    @classmethod
    def of(
        cls,
        inputs: Floats,
        recalled: Recalled,
        chosen: Ints,
        known: Values,
        allowed: Range,
        *,
        labels: EventLabels,
        rhythm: Rhythm,
        bins: GapBins,
        timeline: Timeline,
    ) -> "Timing":
        count = len(chosen)
        slots = recalled.slots_of(chosen)
        own = np.zeros((count, recalled.features.shape[1] + 1), np.float32)
        timing = np.full((count, 3), np.nan)
        own[slots < 0, -1] = 1
        own[slots >= 0, :-1] = recalled.features[slots[slots >= 0]]
        timing[slots >= 0] = recalled.timing[slots[slots >= 0]]
        since, period, due = timing.T
        is_due = (due >= np.maximum(allowed.low, bins.ends.low[0])) & (due <= allowed.high)
        due = np.where(is_due, bins.gaps.grid.snap(due), np.nan)
        low, high = bins.gaps.ranks(*allowed)
        shares = np.diff(bins.cuts.clip(low[:, None], high[:, None]), axis=1)
        shares[(bins.ends.low == due[:, None]) & (bins.ends.low == bins.ends.high)] = 0
        odds = np.exp(rhythm.punctuality[labels.classes[chosen], np.append(recalled.is_sure, False)[slots] + 0])
        shares = np.column_stack([shares, odds * is_due * (high - low + 1e-3)]).astype(np.float32)
        passed = _pressure_passed(
            recalled, slots, due, rhythm.pressures[labels.classes[recalled.labels], recalled.is_sure + 0], bins
        )
        gaps = np.column_stack([np.minimum(bins.middles, allowed.high[:, None]), np.where(is_due, due, 0)])
        arrivals = timeline.place(known[NOW])[:, None] + gaps
        unit = np.float32(max(bins.ends.low[0], timeline.unit))
        gaps = gaps.astype(np.float32)
        logs = np.log(gaps + unit)
        room = known[ROOM].astype(np.float32)[:, None] + unit
        left = np.log((1 - gaps / room).clip(1e-4))
        features = [
            (left * (known[ROWS_LEFT][:, None] - 1).astype(np.float32)).clip(-8) / 2,
            left / 2,
            np.abs(logs - _logs(known[PACE] + unit)) / 2,
            np.abs(logs - _logs(recalled.last_gaps + unit)) / 2,
            np.abs(np.log(gaps + since.astype(np.float32)[:, None] + unit) - _logs(period + unit)),
            passed / 3,
            bins.arrivals.take(((arrivals - bins.start) / bins.step).astype(np.int64), mode="clip"),
        ]
        stacked = np.stack(features, axis=1, dtype=np.float32)
        stacked[np.isnan(stacked)] = 0
        days = None
        if timeline.counts_days:
            dates = timeline.at(arrivals) // DAY
            terms = np.stack([1 + dates.astype(np.int64) % WEEKDAYS, WEEKDAYS + day_of_month(dates)])
            days = terms * np.append(bins.ends.low == bins.ends.high, True) + CALENDAR_TERMS * np.arange(count)[:, None]
        had, _, owed, last, _ = past_tokens(recalled, labels)
        tokens = [(np.arange(count), labels.classes[chosen], np.full(count, 2.0)), had, owed, last]
        return cls(
            inputs=np.hstack([inputs, recalled.pooled, own]),
            tokens=token_matrix(tokens, count, labels.class_count),
            log_shares=np.where(shares > 1e-9, np.log(shares + np.float32(1e-12)) - passed, np.float32(IMPOSSIBLE)),
            features=stacked,
            days=days,
            due=due,
            allowed=allowed,
        )


def _pressure_passed(recalled: Recalled, chosen: Ints, due: Floats, pressures: Floats, bins: GapBins) -> Floats:
    """For each bin, of the other labels that would fail to come when they are due."""
    until = recalled.timing[:, 2]
    slots = np.flatnonzero((until >= 0) & (np.arange(len(until)) != chosen[recalled.runs.rows]))
    rows, until, pressures = recalled.runs.rows[slots], until[slots], pressures[slots]
    width = len(bins.middles) + 1
    places = rows * width + np.searchsorted(bins.middles, until, "right")
    passed = np.bincount(places, pressures, len(due) * width).reshape(-1, width).cumsum(axis=1)
    passed[:, -1] = np.bincount(rows, pressures * (until < due[rows]), len(due))
    return passed.clip(0, 12).astype(np.float32)


def _logs(values: Floats) -> Floats:
    return np.log(values).astype(np.float32)[:, None]


class GapChances(NamedTuple):
    trunk: Trunk
    chances: Floats  # shaped (rows, bins)

    @classmethod
    def of(cls, weights: Weights, seen: Timing, bins: GapBins, slopes: Floats | None = None) -> "GapChances":
        """`slopes` tilt each row towards longer gaps."""
        trunk = Trunk.of(weights, seen.inputs, seen.tokens)
        outputs = trunk.state @ weights["outputs"]
        outputs += weights["output_bias"]
        shapes, features = len(bins.shapes), seen.features.shape[1]
        if slopes is not None:
            outputs[:, 0] += slopes
        logits = outputs[:, :shapes] @ bins.shapes + seen.log_shares
        logits += (outputs[:, None, shapes : shapes + features] @ seen.features)[:, 0]
        if seen.days is not None:
            logits += outputs[:, -CALENDAR_TERMS:].ravel().take(seen.days).sum(axis=0)
        logits -= logits.max(axis=1, keepdims=True)
        chances = np.exp(np.maximum(logits, -30, out=logits), out=logits)
        chances *= seen.log_shares > IMPOSSIBLE
        chances /= chances.sum(axis=1, keepdims=True) + 1e-30
        return cls(trunk, chances)

    def draw(self, seen: Timing, bins: GapBins, rng: Rng) -> Floats:
        chosen = pick_columns(self.chances, rng)
        is_due = chosen == len(bins.middles)
        at = chosen - is_due
        low, high = (np.clip(cuts[at], *bins.gaps.ranks(*seen.allowed)) for cuts in (bins.cuts, bins.cuts[1:]))
        gaps = bins.gaps.quantile(low + rng.random(len(at)) * (high - low))
        return np.clip(np.where(is_due, seen.due, gaps), *seen.allowed)


@dataclass(frozen=True, kw_only=True)
class GapBatch:
    seen: Timing
    bins: GapBins
    taken: Ints
    weights: Floats  # zero for a real gap that the twin cannot have

    @classmethod
    def of(cls, seen: Timing, bins: GapBins, gaps: Floats, weights: Floats) -> "GapBatch":
        taken = np.where(gaps == seen.due, len(bins.middles), bins.bins_of(gaps))
        is_possible: Bools = seen.log_shares[np.arange(len(taken)), taken] > IMPOSSIBLE
        return cls(seen=seen, bins=bins, taken=taken, weights=weights * is_possible)


def gap_weights(batch: GapBatch, rng: Rng) -> Weights:
    seen = batch.seen
    outputs = len(batch.bins.shapes) + seen.features.shape[1] + CALENDAR_TERMS * (seen.days is not None)
    return trunk_weights(seen.inputs.shape[1], seen.tokens.shape[1], rng) | {
        "outputs": np.zeros((WIDTH, outputs)),
        "output_bias": np.zeros(outputs),
    }


def gap_loss(weights: Weights, batch: GapBatch, gradient: Weights | None) -> float:
    seen = batch.seen
    trunk, chances = GapChances.of(weights, seen, batch.bins)
    taken = np.arange(len(chances)), batch.taken
    loss = float(-batch.weights @ np.log(chances[taken] + 1e-30))
    if gradient is None:
        return loss
    chances[taken] -= 1
    chances *= batch.weights[:, None]
    parts = [chances @ batch.bins.shapes.T, (seen.features @ chances[:, :, None])[:, :, 0]]
    if seen.days is not None:
        sums = sum(np.bincount(own.ravel(), chances.ravel(), len(chances) * CALENDAR_TERMS) for own in seen.days)
        parts.append(np.reshape(sums, (len(chances), CALENDAR_TERMS)))
    by_outputs = np.hstack(parts, dtype=np.float32)
    gradient["outputs"][:] = trunk.state.T @ by_outputs
    gradient["output_bias"][:] = by_outputs.sum(axis=0)
    trunk.backward(weights, by_outputs @ weights["outputs"].T, gradient)
    return loss
