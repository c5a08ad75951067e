"""What each owner remembers of each label that it has had. It forgets the oldest, so a row's cost has a bound."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints

MOST_REMEMBERED = 100  # labels of one owner


@dataclass(frozen=True)
class Runs:
    """Runs of places, one for each of some rows."""

    places: Ints
    rows: Ints  # of each place
    sizes: Ints  # of each run

    @classmethod
    def of(cls, starts: Ints, sizes: Ints) -> "Runs":
        rows = np.repeat(np.arange(len(sizes)), sizes)
        return cls(np.arange(len(rows)) + (starts - np.cumsum(sizes) + sizes)[rows], rows, sizes)

    def totals(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.rows, values, len(self.sizes)).astype(float)

    def lowest(self, values: Floats) -> Floats:
        """Infinite for an empty run."""
        lowest = np.minimum.reduceat(np.append(values, np.inf), np.cumsum(self.sizes) - self.sizes)
        return np.where(self.sizes > 0, lowest, np.inf)


class LabelMemory:
    """Each owner has a run of slots, one for a label. The last slot of all stays empty, and stands for none."""

    def __init__(self, lengths: Ints, labels: int) -> None:
        self._room = np.minimum(lengths, min(labels, MOST_REMEMBERED))
        self._starts = np.cumsum(self._room) - self._room
        self._size = int(self._room.sum()) + 1
        self.used = np.zeros(len(lengths), np.int64)
        self.labels = np.full(self._size, -1)
        self.last_rows = np.zeros(self._size)
        self._kept: dict[str, Floats] = {}

    def __getitem__(self, name: str) -> Floats:
        """Something that is kept for each slot. It is NaN until it is set."""
        if name not in self._kept:
            self._kept[name] = np.full(self._size, np.nan)
        return self._kept[name]

    def runs(self, owners: Ints) -> Runs:
        return Runs.of(self._starts[owners], self.used[owners])

    def slots(self, owners: Ints, labels: Ints) -> Ints:
        """-1 for a label that is not remembered."""
        runs = self.runs(owners)
        found = np.flatnonzero(self.labels[runs.places] == labels[runs.rows])
        slots = np.full(len(owners), -1)
        slots[runs.rows[found]] = runs.places[found]
        return slots

    def opened(self, owners: Ints, labels: Ints, positions: Floats) -> Ints:
        """The slots of labels that these owners have now, in rows at these positions."""
        slots = self.slots(owners, labels)
        new = np.flatnonzero(slots < 0)
        is_full = self.used[owners[new]] == self._room[owners[new]]
        growing, full = owners[new[~is_full]], owners[new[is_full]]
        slots[new[~is_full]] = self._starts[growing] + self.used[growing]
        self.used[growing] += 1
        if len(full):
            runs = self.runs(full)
            ages = self.last_rows[runs.places]
            slots[new[is_full]] = runs.places[ages == runs.lowest(ages)[runs.rows]]
            for kept in self._kept.values():
                kept[slots[new[is_full]]] = np.nan
        self.labels[slots] = labels
        self.last_rows[slots] = positions
        return slots
