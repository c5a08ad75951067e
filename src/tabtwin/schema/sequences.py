"""Rows that stand owner by owner, each owner's in their order: a person's visits, or an invoice's lines."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Sequences:
    lengths: Ints  # of each owner's rows; at least 1

    @classmethod
    def of(cls, owners: Ints) -> "Sequences":
        """Each owner's rows must stand together."""
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        return cls(np.diff(starts, append=len(owners)))

    @functools.cached_property
    def starts(self) -> Ints:
        return np.asarray(np.cumsum(self.lengths) - self.lengths)

    @functools.cached_property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @functools.cached_property
    def positions(self) -> Ints:
        """How many of its owner's rows are before each row."""
        return np.asarray(np.arange(len(self.owners)) - self.starts[self.owners])

    @property
    def is_last(self) -> Bools:
        return np.asarray(self.positions == self.lengths[self.owners] - 1)

    @functools.cached_property
    def later(self) -> Ints:
        """The rows that follow another."""
        return np.flatnonzero(self.positions)

    def previous(self, values: Floats) -> Floats:
        """The value in the row before; NaN in a first row."""
        return np.where(self.positions > 0, np.roll(values, 1), np.nan)

    def latest(self, values: Floats) -> Floats:
        """The last filled value up to and with each row."""
        rows = np.where(np.isnan(values) & (self.positions > 0), 0, np.arange(len(values)))
        return np.asarray(values[np.maximum.accumulate(rows)])

    def before_with(self, labels: Floats) -> Ints:
        """For each row, its owner's last earlier one with the same label, or -1."""
        labels = np.nan_to_num(labels, nan=-1)
        order = np.lexsort((labels, self.owners))
        is_same = (np.diff(self.owners[order]) == 0) & (np.diff(labels[order]) == 0)
        before = np.full(len(order), -1)
        before[order[1:][is_same]] = order[:-1][is_same]
        return before

    def totals(self, values: Floats | Bools) -> Floats:
        """The sum for each owner."""
        return np.bincount(self.owners, values, len(self.lengths)).astype(float)

    def holders(self, is_held: Bools) -> int:
        """How many owners have such a row."""
        return int(np.count_nonzero(self.totals(is_held)))

    def by_position(self) -> Iterator[tuple[Ints, Ints]]:
        """The owners that have a first row, and those rows; then the same for second rows, and so on."""
        owners: Ints = np.arange(len(self.lengths))
        position = 0
        while len(owners):
            yield owners, self.starts[owners] + position
            position += 1
            owners = owners[self.lengths[owners] > position]

    def some_later(self, most: int, rng: np.random.Generator) -> Ints:
        """Up to `most` later rows of each owner, in random order."""
        rows = rng.permutation(self.later)
        by_owner = rows[np.argsort(self.owners[rows], kind="stable")]
        kept = by_owner[Sequences.of(self.owners[by_owner]).positions < most]
        return rng.permutation(kept)
