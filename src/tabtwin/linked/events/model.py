"""Drawing the label and the gap of a row."""

from dataclasses import dataclass, field

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Range, Rng, positions
from tabtwin.columns.column import Values
from tabtwin.linked.context import take
from tabtwin.linked.events.bars import BARRED, Bars, calendar_places
from tabtwin.linked.events.effects import Effects
from tabtwin.linked.events.gap_network import GapBins, GapChances, Timing
from tabtwin.linked.events.inputs import Input, input_matrix
from tabtwin.linked.events.label_network import Chances, Open, Situation
from tabtwin.linked.events.labels import EventLabels
from tabtwin.linked.events.plans import Plans
from tabtwin.linked.events.trail import Recalled, Rhythm
from tabtwin.linked.features import Feature
from tabtwin.linked.names import EVENT, GAP, IS_TIED, NOW, PACE, POSITION, ROOM, ROWS_LEFT
from tabtwin.linked.timeline import Timeline
from tabtwin.methods.trunk import Weights
from tabtwin.rules.occurrences import Occurrence

TRIES_FOR_A_NEW_LABEL = 3
HARDLY_EVER = 5.0  # minus the logarithm of a chance


@dataclass(frozen=True, kw_only=True)
class Events:
    labels: EventLabels
    is_given: bool = False  # the labels are those of a link that is chosen already
    rhythm: Rhythm
    bars: Bars
    plans: Plans | None = None  # None unless labels are drawn
    rules: list[Occurrence] = field(default_factory=list)
    final: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # the classes that no row follows
    has_ties: bool = False
    bins: GapBins | None = None  # None with no time, or where all rows of an owner have the same
    features: list[Feature] = field(default_factory=list)  # among the inputs
    inputs: list[Input] = field(default_factory=list)
    label_weights: Weights | None = None  # None where there is nothing to choose
    gap_weights: Weights | None = None
    effects: Effects | None = None

    @property
    def drawn_columns(self) -> list[str]:
        return [] if self.is_given else self.labels.columns

    def draw(
        self, known: Values, recalled: Recalled, classes: Bools | None, timeline: Timeline | None, rng: Rng
    ) -> Values:
        """`classes` are those that the rules allow. A first row has no `timeline`, since its time is known."""
        count = len(known[ROWS_LEFT])
        inputs = input_matrix(self.inputs, known | {one.name: one.of(known) for one in self.features}, count)
        allowed = timeline.allowed(known) if timeline else None
        labels = np.zeros(count, np.int64) if self.drawn_columns else self.labels.encode(known, count)
        is_tied = np.zeros(count, bool)
        if self.label_weights:
            seen = Situation.of(inputs, recalled, self.labels, self.open(known, recalled, classes, allowed))
            offsets = self.effects.of_labels(inputs) if self.effects and self.drawn_columns else None
            drawn, slots, is_tied = Chances.of(self.label_weights, seen, offsets).draw(seen, rng)
            labels = self._labels(drawn, slots, recalled, rng) if self.drawn_columns else labels
        values = {EVENT: labels + 0.0, IS_TIED: is_tied + 0.0} | ({} if self.is_given else self.labels.decode(labels))
        if timeline and allowed:
            values[GAP] = np.zeros(count)
            if self.bins and len(rows := np.flatnonzero(~is_tied)):
                seen_gaps = self.timing(inputs, recalled, labels, known, timeline, rows)
                values[GAP][rows] = self._gaps(seen_gaps, inputs[rows], labels[rows], rng)
        return values

    def are_odd(self, values: Values, recalled: Recalled, timeline: Timeline) -> Bools:
        """A label may have been drawn for which no time is right: it is not its day, or another's would pass."""
        labels = values[EVENT].astype(np.int64)
        own = self.labels.classes[recalled.labels], recalled.is_sure + 0
        _, is_missed, is_off = recalled.timeliness(labels, values[GAP], timeline.unit)
        is_odd = (is_missed & (self.rhythm.pressures[own] > HARDLY_EVER)) | (
            is_off & (self.rhythm.punctuality[own] > HARDLY_EVER)
        )
        places = calendar_places(timeline.at(timeline.place(values[NOW]) + values[GAP]), timeline)
        return (recalled.runs.totals(is_odd) > 0) | self.bars.are_untimely(self.labels.classes[labels], places)

    def open(self, known: Values, recalled: Recalled, classes: Bools | None, allowed: Range | None) -> Open:
        before = np.append(self.labels.classes, -1)[recalled.last_labels[:, 0]]
        weights, times = self.bars.weights(before, recalled.visit_rows, known[ROWS_LEFT] == 1, self.labels.class_count)
        owed = recalled.owed
        weights[:, : owed.shape[1]] *= np.where(recalled.planned, 1, BARRED)
        is_pressed = owed.sum(axis=1) >= known[ROWS_LEFT]
        weights[is_pressed] *= np.where(
            np.pad(owed[is_pressed], ((0, 0), (0, weights.shape[1] - owed.shape[1]))), 1, BARRED
        )
        can_tie = (known[POSITION] > 0) & (allowed.low <= 0) & self.has_ties if allowed else np.zeros(len(before), bool)
        has_room = allowed.high >= self.bins.ends.low[0] if allowed and self.bins else False
        times *= np.column_stack([has_room | ~can_tie, can_tie])
        labels = self.labels.encode(known, len(before)) if self.is_given else None
        return Open(weights if classes is None else weights * classes, times, labels)

    def timing(
        self, inputs: Floats, recalled: Recalled, labels: Ints, known: Values, timeline: Timeline, rows: Ints
    ) -> Timing:
        """Of some of the `rows`. Their gaps lead to where their labels occur, if the other limits leave that open."""
        assert self.bins
        low, high = timeline.allowed(known).take(rows)
        own = take({name: known[name] for name in (NOW, PACE, ROOM, ROWS_LEFT)}, rows)
        columns = self.labels.decode(labels[rows])
        for spans in (spans for spans in timeline.spans if spans.column in columns):
            at = positions(columns[spans.column], spans.codes)
            start, end = (timeline.gaps(own[NOW], ends[at]) for ends in (spans.low, spans.high))
            is_open = (at >= 0) & (start <= high) & (end >= low)
            low, high = np.where(is_open, np.maximum(low, start), low), np.where(is_open, np.minimum(high, end), high)
        some = recalled if len(rows) == len(labels) else recalled.only(rows)
        return Timing.of(
            inputs[rows],
            some,
            labels[rows],
            own,
            Range(low, high),
            labels=self.labels,
            rhythm=self.rhythm,
            bins=self.bins,
            timeline=timeline,
        )

    def _gaps(self, seen: Timing, inputs: Floats, labels: Ints, rng: Rng) -> Floats:
        assert self.bins
        if self.gap_weights is None:
            return np.full(len(labels), self.bins.middles[0])
        slopes = self.effects.of_gaps(inputs, self.labels.classes[labels]) if self.effects else None
        return GapChances.of(self.gap_weights, seen, self.bins, slopes).draw(seen, self.bins, rng)

    def _labels(self, classes: Ints, slots: Ints, recalled: Recalled, rng: Rng) -> Ints:
        labels = np.append(recalled.labels, 0)[slots]
        rows = np.flatnonzero(slots < 0)
        for _ in range(TRIES_FOR_A_NEW_LABEL):
            labels[rows] = self.labels.draw_within(classes[rows], rng)
            if self.labels.is_alone[labels[rows]].all():
                break
            rows = rows[recalled.slots_of(labels)[rows] >= 0]
        return labels
