"""Some rows of one of an audit's tables, as cells and as numbers."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.schema.people import places_within


@dataclass(frozen=True)
class CompactValues(Mapping[str, Floats]):
    """Encoded columns, each kept in 32 bits if that loses nothing, and given out in 64."""

    stored: dict[str, Floats]

    @staticmethod
    def narrowed(values: Floats) -> Floats:
        single = values.astype(np.float32)
        return single if np.array_equal(single, values, equal_nan=True) else values

    def take(self, rows: Ints | slice) -> "CompactValues":
        return CompactValues({name: column[rows] for name, column in self.stored.items()})

    def __getitem__(self, name: str) -> Floats:
        return self.stored[name].astype(float, copy=False)

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)


@dataclass(frozen=True)
class AuditRows:
    frame: pl.DataFrame  # also has the columns that the schema drops
    values: CompactValues
    people: Ints  # a number for each row's person

    def __len__(self) -> int:
        return self.frame.height

    @functools.cached_property
    def people_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.people)))

    def take(self, rows: Ints | slice) -> "AuditRows":
        return AuditRows(self.frame[rows], self.values.take(rows), self.people[rows])

    def beside(self, other: "AuditRows") -> "AuditRows":
        """These rows, whose people get even numbers, and the other's, whose people get odd ones."""
        values = {name: np.append(own, other.values.stored[name]) for name, own in self.values.stored.items()}
        people = np.append(2 * self.people, 2 * other.people + 1)
        return AuditRows(pl.concat([self.frame, other.frame]), CompactValues(values), people)

    def at_most(self, count: int, rng: Rng) -> "AuditRows":
        return self if len(self) <= count else self.take(np.sort(rng.choice(len(self), count, replace=False)))

    def halves(self, rng: Rng) -> list["AuditRows"]:
        """Split at random, with each person's rows on one side."""
        people = np.unique(self.people, return_inverse=True)[1]
        sides = rng.permutation(people.max() + 1)[people] % 2
        return [self.take(np.flatnonzero(sides == side)) for side in (0, 1)]

    def whole_people(self, most: int, rows_each: int, rng: Rng) -> "AuditRows":
        """At most `most` random people, each with up to `rows_each` of their rows."""
        is_chosen = np.isin(self.people, rng.permutation(np.flatnonzero(np.bincount(self.people)))[:most])
        return self.take(np.flatnonzero(is_chosen & (places_within(self.people, rng) < rows_each)))

    def one_each(self) -> "AuditRows":
        if self.people_count == len(self):
            return self
        return self.take(np.sort(np.unique(self.people, return_index=True)[1]))
