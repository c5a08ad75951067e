"""Fitting the networks of events to real rows, with what was known before each."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.columns.observed import Observed
from tabtwin.linked.context import take
from tabtwin.linked.events.effect_fitting import RealEvents, clear_effects, gap_corrections, label_corrections
from tabtwin.linked.events.gap_network import GAP_PRECISIONS, GapBatch, gap_loss, gap_weights
from tabtwin.linked.events.inputs import input_matrix, plain_inputs
from tabtwin.linked.events.label_network import LABEL_PRECISIONS, LabelBatch, Situation, label_loss, label_weights
from tabtwin.linked.events.model import Events
from tabtwin.linked.events.trail import Recalled
from tabtwin.linked.names import EVENT, GAP, IS_TIED, POSITION, ROWS_LEFT, WHO
from tabtwin.linked.timeline import Timeline
from tabtwin.methods.trunk import Batch, Loss, Weights, trained

BATCH_ROWS = 256
HELD_OUT = 0.12  # of the people
USUAL_STEPS = 900  # for 10,000 rows
LONG_DISCOUNT = 0.3  # a row weighs its person's number of rows to minus this power, since a person's rows are alike
MOST_GAP_ROWS = 40_000


@dataclass(frozen=True, kw_only=True)
class EventFitter:
    events: Events  # still without its networks
    known: Observed[Values]  # shuffled rows, with their own labels, ties and gaps
    places: Ints  # of those rows, in the next two
    recalled: Recalled
    classes: Bools | None  # that the rules allowed
    timeline: Timeline | None
    traits: Sequence[str]
    effort: float
    least: int

    def fit(self, rng: Rng) -> Events:
        events = self.events
        people = self._people
        is_held_out = (rng.permutation(people.max() + 1) < HELD_OUT * people.max())[people]
        clear = clear_effects(self._real(), events.labels.class_count, self.least)
        effects = replace(clear, new=0 * clear.new, again=0 * clear.again, gaps=0 * clear.gaps)
        if events.has_ties or (events.drawn_columns and len(events.labels.shares) > 1):
            learned, held_out = _batches(np.arange(self.known.rows), is_held_out)
            batches = [self._label_batch(rows) for rows in [*learned, *held_out]]
            start = label_weights(batches[0], events.labels, rng)
            weights = self._trained(start, label_loss, batches, len(learned), LABEL_PRECISIONS, rng)
            events = replace(events, label_weights=weights)
            if events.drawn_columns:
                new, again = label_corrections(clear, weights, batches)
                effects = replace(effects, new=new, again=again)
        if events.bins and len(events.bins.middles) > 1 and self._has_gap.any():
            learned, held_out = _batches(np.flatnonzero(self._has_gap)[:MOST_GAP_ROWS], is_held_out)
            timings = [self._gap_batch(rows) for rows in [*learned, *held_out]]
            weights = self._trained(gap_weights(timings[0], rng), gap_loss, timings, len(learned), GAP_PRECISIONS, rng)
            events = replace(events, gap_weights=weights)
            classes = events.labels.classes[self._labels[np.concatenate([*learned, *held_out])]]
            effects = replace(effects, gaps=gap_corrections(clear, weights, timings, classes))
        return replace(events, effects=effects)

    @functools.cached_property
    def _inputs(self) -> Floats:
        return input_matrix(self.events.inputs, self.known.values, self.known.rows)

    @functools.cached_property
    def _labels(self) -> Ints:
        return self.known.values[EVENT].astype(np.int64)

    @functools.cached_property
    def _people(self) -> Ints:
        return np.unique(self.known.person_numbers, return_inverse=True)[1]

    @functools.cached_property
    def _weights(self) -> Floats:
        weights = np.bincount(self._people)[self._people] ** -LONG_DISCOUNT
        return np.asarray(weights / weights.mean(), np.float32)

    @functools.cached_property
    def _has_gap(self) -> Bools:
        return np.asarray((self.known.values[IS_TIED] == 0) & (self.known.values[POSITION] > 0))

    def _real(self) -> RealEvents:
        events = self.events
        traits, is_indicator = plain_inputs(events.inputs, self.traits)
        known = self.known.values
        scores = np.full(self.known.rows, np.nan)
        if events.bins:
            scores[self._has_gap] = events.bins.scores[events.bins.bins_of(self.known.values[GAP][self._has_gap])]
        return RealEvents(
            sequences=np.unique(self.known.values[WHO], return_inverse=True)[1],
            inputs=self._inputs,
            classes=events.labels.classes[self._labels],
            gap_scores=scores,
            progress=(known[POSITION] + 0.5) / (known[POSITION] + known[ROWS_LEFT]),
            traits=traits,
            is_indicator=is_indicator,
        )

    def _trained(
        self,
        start: Weights,
        loss: Loss[Batch],
        batches: list[Batch],
        learned: int,
        precisions: dict[str, float],
        rng: Rng,
    ) -> Weights:
        """The batches past the `learned` ones validate."""
        steps = round(USUAL_STEPS * self.effort * np.clip((learned * BATCH_ROWS / 10_000) ** 0.4, 0.2, 3))
        return trained(
            start,
            loss=loss,
            batches=batches[:learned],
            held_out=batches[learned:],
            precisions=precisions,
            steps=steps,
            rng=rng,
        )

    def _label_batch(self, rows: Ints) -> LabelBatch:
        events = self.events
        known = take(self.known.values, rows)
        recalled = self.recalled.only(self.places[rows])
        labels = self._labels[rows]
        classes = None if self.classes is None else self.classes[self.places[rows]]
        allowed = events.open(known, recalled, classes, self.timeline.allowed(known) if self.timeline else None)
        seen = Situation.of(self._inputs[rows], recalled, events.labels, allowed)
        slots = recalled.slots_of(labels)
        return LabelBatch.of(seen, events.labels.classes[labels], slots, known[IS_TIED] > 0, self._weights[rows])

    def _gap_batch(self, rows: Ints) -> GapBatch:
        assert self.timeline
        assert self.events.bins
        known = take(self.known.values, rows)
        recalled = self.recalled.only(self.places[rows])
        every = np.arange(len(rows))
        seen = self.events.timing(self._inputs[rows], recalled, self._labels[rows], known, self.timeline, every)
        return GapBatch.of(seen, self.events.bins, known[GAP], self._weights[rows])


def _batches(rows: Ints, is_held_out: Bools) -> tuple[list[Ints], list[Ints]]:
    """Those to learn from, and those to validate on."""
    is_held = is_held_out[rows] & ~is_held_out[rows].all()
    learned, held = (np.array_split(own, len(own) // BATCH_ROWS + 1) for own in (rows[~is_held], rows[is_held]))
    return learned, held if is_held.any() else []
