"""What real histories never do, though chance would have them do it often. A softmax would leave it a little chance."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, positions
from tabtwin.columns.grid import DAY
from tabtwin.linked.events.months import LAST_DAY, day_of_month
from tabtwin.linked.timeline import Timeline
from tabtwin.schema.sequences import Sequences

MOST_CLASSES = 64
LARGEST_VISIT = 64  # rows
PLACES = LAST_DAY + 1
LEAST_EXPECTED = 8.0  # people
RAREST = 0.05  # of those, that may have done it
BARRED = np.float32(1e-6)  # a weight that still leaves something to draw where all is barred


@dataclass(frozen=True, kw_only=True)
class Bars:
    """The last of the classes stands for all the rarer ones. What a class follows has one more, for a first row."""

    after: Bools  # shaped (the class before, classes)
    at_end: Bools  # shaped (2, classes): before the last row, and in it
    times_after: Bools  # shaped (the class before, 2): a later time, and a tied one
    times_at: Bools  # shaped (the rows of the visit so far, 2)
    calendar: list[Bools]  # shaped (classes, places), for each of `calendar_places`

    @classmethod
    def of(
        cls,
        classes: Ints,
        is_tied: Bools,
        places: list[Ints],
        sequences: Sequences,
        people: Ints,
        least: int,
        count: int,
    ) -> "Bars":
        """For rows with these classes, of which there are `count`."""
        count = min(count, MOST_CLASSES + 1)
        classes = np.minimum(classes, count - 1)
        before = np.where(sequences.positions, np.roll(classes, 1), count)
        later = sequences.later
        sizes = np.minimum(Sequences.of(np.cumsum(~is_tied)).positions[later - 1] + 1, LARGEST_VISIT)
        return cls(
            after=_never(before, classes, people, (count + 1, count), least),
            at_end=_never(sequences.is_last + 0, classes, people, (2, count), least),
            times_after=_never(before[later], is_tied[later] + 0, people[later], (count + 1, 2), least),
            times_at=_never(sizes, is_tied[later] + 0, people[later], (LARGEST_VISIT + 1, 2), least),
            calendar=[_never(classes, own, people, (count, PLACES), least) for own in places],
        )

    def weights(self, before: Ints, sizes: Floats, is_last: Bools, classes: int) -> tuple[Floats, Floats]:
        """Of each class, and of the two times. `before` is -1 in a first row."""
        common = self.after.shape[1] - 1
        before = np.minimum(before, common)
        of_classes = np.where(self.after[before] | self.at_end[is_last + 0], BARRED, np.float32(1))
        is_barred = self.times_after[before] | self.times_at[np.minimum(sizes, LARGEST_VISIT).astype(np.int64)]
        of_all = np.pad(of_classes, ((0, 0), (0, classes - common - 1)), "edge") if classes > common + 1 else of_classes
        return of_all, np.where(is_barred, BARRED, np.float32(1))

    def are_untimely(self, classes: Ints, places: list[Ints]) -> Bools:
        classes = np.minimum(classes, self.after.shape[1] - 1)
        is_untimely = np.zeros(len(classes), bool)
        for bars, own in zip(self.calendar, places, strict=True):
            is_untimely |= bars[classes, own]
        return is_untimely


@dataclass(frozen=True)
class BarredMoves:
    """The changes of a state that are never made, as a ticket never goes from new to closed."""

    codes: Floats
    is_barred: Bools  # shaped (the code before, the code after)

    @classmethod
    def of(cls, before: Floats, after: Floats, people: Ints, least: int) -> "BarredMoves | None":
        rows = np.flatnonzero(np.abs(after - before) > 0)
        codes = np.union1d(before[rows], after[rows])
        if not 2 <= len(codes) <= MOST_CLASSES:
            return None
        starts, ends = (np.searchsorted(codes, own[rows]) for own in (before, after))
        is_barred = _never(starts, ends, people[rows], (len(codes), len(codes)), least) & ~np.eye(
            len(codes), dtype=bool
        )
        return cls(codes, is_barred) if is_barred.any() else None

    def are_barred(self, before: Floats, after: Floats) -> Bools:
        return np.asarray(np.pad(self.is_barred, (0, 1))[positions(before, self.codes), positions(after, self.codes)])


def calendar_places(times: Floats, timeline: Timeline) -> list[Ints]:
    """The day of the month and of the week."""
    days = times // DAY
    return [day_of_month(days), days.astype(np.int64) % 7] if timeline.counts_days else []


def _never(contexts: Ints, outcomes: Ints, people: Ints, shape: tuple[int, int], least: int) -> Bools:
    def holders(places: Ints, size: int) -> Ints:
        return np.bincount(np.unique(people.astype(np.int64) * size + places) % size, minlength=size)

    seen = holders(contexts * shape[1] + outcomes, shape[0] * shape[1]).reshape(shape)
    shares = np.bincount(outcomes, minlength=shape[1]) / len(outcomes)
    expected = np.outer(holders(contexts, shape[0]), shares)
    return np.asarray((expected >= LEAST_EXPECTED) & (seen < least) & (seen <= RAREST * expected))
