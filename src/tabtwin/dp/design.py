"""The features of a variable and of what it may depend on, and the sum over people of their products.

The features of a row depend only on the rows of the same person, and on settings that are public or paid for.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tabtwin.arrays import Floats, Ints, positions, same
from tabtwin.dp.families import ROWS_LEFT, Families, FamilyVariable, Signal
from tabtwin.schema.sequences import Sequences

PAST_WEIGHT = 2.0  # a column's own past matters most, so it gets more of the precision
TAIL = 1.0  # the score at which a tail begins
CELLS_AT_ONCE = 100_000
UNITS = 2.0**20  # each person's part is cut to whole numbers of these, so that sums are exact


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureEncoding:
    """A quantity's normal score and perhaps its tails, and an indicator for each of some values."""

    levels: Floats  # the values that are no quantity
    marks: Floats
    knots: Floats
    scores: Floats  # at the knots; none for a label
    has_tails: bool = False
    centre: Floats = field(default_factory=lambda: np.zeros(1))
    scale: Floats = field(default_factory=lambda: np.ones(1))

    def of(self, values: Floats) -> Floats:
        """Shaped (rows, features)."""
        features = []
        if len(self.knots):
            is_quantity = (positions(values, self.levels) < 0) & ~np.isnan(values)
            score = np.where(is_quantity, np.interp(values, self.knots, self.scores), 0)
            features += (
                [score, np.maximum(score - TAIL, 0), np.maximum(-score - TAIL, 0)] if self.has_tails else [score]
            )
        features += [same(values, mark) for mark in self.marks]
        return np.asarray((np.reshape(features, (len(features), len(values))).T - self.centre) * self.scale)


@dataclass(frozen=True, kw_only=True)
class RowBatch:
    """Rows that can be drawn together, with what is known of their past."""

    at: Ints
    offsets: Floats
    latest: Floats  # the last filled value of the column
    last: Floats  # the variable in the row before
    past: Floats  # the features of that, and their means over all earlier rows, shrunk towards zero


def batches(variable: FamilyVariable, outcome: FeatureEncoding, families: Families) -> Iterator[RowBatch]:
    """A batch's values are read only once the next is asked for, so that they can be drawn in between."""
    rows = families[variable.table]
    anchors = variable.anchors(families)
    if variable.rows != "later":
        at = variable.selected(families)
        unknown = np.full(len(at), np.nan)
        offsets = variable.offsets(anchors[at], unknown)
        yield RowBatch(at=at, offsets=offsets, latest=unknown, last=unknown, past=np.zeros((len(at), 0)))
        return
    count = len(rows.sequences.lengths)
    latest = np.full(count, np.nan)
    last = np.full(count, np.nan)
    width = outcome.of(np.zeros(0)).shape[1]
    encoded = np.zeros((count, width))
    totals = np.zeros((count, width))
    seen = 0
    for position, (owners, at) in enumerate(rows.sequences.by_position()):
        offsets = variable.offsets(anchors[at], latest[owners])
        if position:
            past = np.hstack([encoded[owners], totals[owners] / (seen + 1)])
            yield RowBatch(at=at, offsets=offsets, latest=latest[owners], last=last[owners], past=past)
        values = rows.values[variable.column][at]
        latest[owners] = np.where(np.isnan(values), latest[owners], values)
        if position or not variable.is_step:
            last[owners] = variable.domain.snapped(values - offsets)
            encoded[owners] = outcome.of(last[owners])
            totals[owners] += encoded[owners]
            seen += 1


@dataclass(frozen=True, kw_only=True, eq=False)
class PrivateDesign:
    variable: FamilyVariable
    outcome: FeatureEncoding
    given: list[tuple[Signal, FeatureEncoding]] = field(default_factory=list)
    # For a step: the encodings of where it starts, and of the room that each row still has below `end`.
    room: tuple[FeatureEncoding, FeatureEncoding] | None = None
    end: float = 0.0

    def given_features(self, families: Families) -> Floats:
        """For every row of the table."""
        table = self.variable.table
        parts = [encoding.of(signal.of(families, table)) for signal, encoding in self.given]
        return np.hstack([np.zeros((len(families[table].owners), 0)), *parts], dtype=np.float32)

    def room_of(self, batch: RowBatch, families: Families) -> tuple[Floats, Floats]:
        return batch.offsets, (self.end - batch.offsets) / (
            families[self.variable.table].values[ROWS_LEFT][batch.at] + 1
        )

    def features(self, batch: RowBatch, given: Floats, families: Families) -> Floats:
        room = (
            [one.of(own) for one, own in zip(self.room, self.room_of(batch, families), strict=True)]
            if self.room
            else []
        )
        return np.hstack([PAST_WEIGHT * batch.past, *room, given[batch.at]], dtype=np.float32)

    def matrices(self, families: Families) -> tuple[Floats, Floats, Ints]:
        """The outcome's features, the others and the person, for each of the variable's rows."""
        at = self.variable.selected(families)
        given = self.given_features(families)
        features = np.zeros((len(at), self.width), np.float32)
        for batch in batches(self.variable, self.outcome, families):
            features[np.searchsorted(at, batch.at)] = self.features(batch, given, families)
        return self.outcome.of(self.variable.of(families)[at]), features, families[self.variable.table].people[at]

    @property
    def width(self) -> int:
        encodings = [
            *[self.outcome] * 2 * (self.variable.rows == "later"),
            *(self.room or ()),
            *(one for _, one in self.given),
        ]
        return sum(one.of(np.zeros(0)).shape[1] for one in encodings)


def _person_sums(left: Floats, right: Floats, people: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Some people at a time, and each one's sum of products over the root of their number of rows.

    So everyone's norm is about the same, and a long history, which tells more, counts for more.
    """
    sequences = Sequences.of(people)
    for length in np.unique(sequences.lengths):
        alike = np.flatnonzero(sequences.lengths == length)
        size = max(CELLS_AT_ONCE // (max(left.shape[1], length) * right.shape[1]), 1)
        for chosen in np.split(alike, range(size, len(alike), size)):
            at = sequences.starts[chosen, None] + np.arange(length)
            sums = left[at].transpose(0, 2, 1) @ right[at].astype(float)
            yield chosen, sums.reshape(len(chosen), -1) / np.sqrt(length)


def person_norms(left: Floats, right: Floats, people: Ints) -> Floats:
    norms = np.zeros(len(np.unique(people)))
    for chosen, sums in _person_sums(left, right, people):
        norms[chosen] = np.linalg.norm(sums, axis=1)
    return norms


def clipped_sum(left: Floats, right: Floats, people: Ints, bound: float) -> Floats:
    """Each person's matrix of products is shrunk to a norm of at most `bound`, so that is the sensitivity."""
    total = np.zeros(left.shape[1] * right.shape[1])
    for _, sums in _person_sums(left, right, people):
        factors = UNITS / np.maximum(np.linalg.norm(sums, axis=1), bound)
        total += np.trunc(sums * factors[:, None]).sum(axis=0)
    return total.reshape(left.shape[1], -1) * (bound / UNITS)


def row_weights(people: Ints) -> Floats:
    """Each person's add up to at most 1."""
    return np.asarray(np.floor(UNITS / np.bincount(people)[people]) / UNITS)
