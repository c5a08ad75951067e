"""Who has each text, and so whether enough of them share a word or a run for it to be learned."""

from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Bools, Ints
from tabtwin.schema.spec import FEWEST_PEOPLE, PEOPLE_AMONG_MANY


@dataclass(frozen=True)
class TextHolders:
    people: Ints  # of each text, from 0
    others: list[Ints] = field(default_factory=list)  # such as its doctor or its author; -1 for none
    least: int = PEOPLE_AMONG_MANY

    def take(self, rows: Ints) -> "TextHolders":
        """Of some of the texts, or of each of their tokens."""
        return replace(self, people=self.people[rows], others=[own[rows] for own in self.others])

    def shared(self, keys: Ints) -> tuple[Ints, Ints, Bools]:
        """For one key of each holder: the distinct keys, which of those each is, and which are shared."""
        distinct, at = np.unique(keys, return_inverse=True)
        is_shared = _counts(at, self.people, len(distinct)) >= self.least
        for groups in self.others:
            named = groups >= 0
            needed = min(FEWEST_PEOPLE, len(np.unique(groups[named])))
            is_free = _counts(at[~named], self.people[~named], len(distinct)) >= self.least
            is_shared &= is_free | (_counts(at[named], groups[named], len(distinct)) >= needed)
        return distinct, at, is_shared

    def shared_keys(self, keys: Ints) -> Ints:
        distinct, _, is_shared = self.shared(keys)
        return distinct[is_shared]


def _counts(at: Ints, groups: Ints, size: int) -> Ints:
    pairs = np.sort(groups.astype(np.int64) * size + at)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % max(size, 1), minlength=size)


def found_at(known: Ints, keys: Ints) -> Ints:
    """Where each key stands among the sorted `known` ones, or -1."""
    if not len(known):
        return np.full(len(keys), -1)
    at = np.searchsorted(known, keys).clip(max=len(known) - 1)
    return np.where(known[at] == keys, at, -1)
