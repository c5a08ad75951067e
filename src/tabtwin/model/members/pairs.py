"""Which member of a household a row may point at, and how likely each is: a conditional logit on a few tables."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, positions
from tabtwin.columns.column import Values
from tabtwin.schema.sequences import Sequences

FURTHEST = 8  # rows apart, that are told from further ones
TIES = 3


@dataclass(frozen=True)
class Pairs:
    """Some rows, each with every other member of its household, row by row."""

    rows: Ints
    others: Ints

    @classmethod
    def of(cls, rows: Ints, households: Sequences) -> "Pairs":
        own = households.owners[rows]
        each = Sequences(households.lengths[own])
        others = households.starts[own][each.owners] + each.positions
        return cls(rows[each.owners], others).only(rows[each.owners] != others)

    def only(self, kept: Bools) -> "Pairs":
        return Pairs(self.rows[kept], self.others[kept])

    @property
    def distances(self) -> Ints:
        return np.asarray(np.clip(self.others - self.rows, -FURTHEST, FURTHEST) + FURTHEST)

    def ties(self, earlier: Ints, partners: Ints) -> Ints:
        """1 where the other member is the partner of the one whom the row points at already, as a mother is of the
        father. 2 where that one has another partner or none, and 0 where there is no such one."""
        first = earlier[self.rows]
        is_tied = (partners[first] == self.others) | (partners[self.others] == first)
        return np.where(first < 0, 0, np.where(is_tied, 1, 2))


@dataclass(frozen=True, kw_only=True)
class PairTable:
    """A column in both rows: its two labels, or the difference of its numbers."""

    column: str
    labels: Floats  # none for a number
    edges: Floats  # of the differences' bins
    logits: Floats

    @property
    def size(self) -> int:
        return (len(self.labels) + 1) ** 2 if len(self.labels) else len(self.edges) + 2

    def cells(self, values: Values, pairs: Pairs) -> Ints:
        own = values[self.column]
        if len(self.labels):
            codes = positions(own, self.labels) + 1
            return np.asarray(codes[pairs.rows] * (len(self.labels) + 1) + codes[pairs.others])
        differences = own[pairs.others] - own[pairs.rows]
        return np.where(np.isnan(differences), len(self.edges) + 1, np.searchsorted(self.edges, differences))
