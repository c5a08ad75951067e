"""Choices by counts, given the closest of some keys that enough people share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.prose.holders import TextHolders, found_at

UNDECIDED = -1


@dataclass(frozen=True)
class Counted:
    """The outcomes that are shared under each key. What their shares leave goes to the next key."""

    keys: Ints
    ends: Floats  # of each outcome: its key's place, plus the running share under that key
    outcomes: Ints


@dataclass(frozen=True)
class Backoff:
    levels: list[Counted]

    @classmethod
    def fitted(cls, keys: Sequence[Ints], outcomes: Ints, holders: TextHolders, *, is_total: bool = True) -> "Backoff":
        """The closest key comes first. An outcome that is `UNDECIDED` is only counted.

        Each key is fitted to what the closer ones leave, since a new case is like those.
        If it `is_total`, the last is then fitted to all, so that next to nothing stays undecided.
        """
        levels = []
        rows = np.arange(len(outcomes))
        for own in keys:
            level, is_counted = _counted(own[rows], outcomes[rows], holders.take(rows))
            levels.append(level)
            rows = rows[~is_counted]
        return cls([*levels, _counted(keys[-1], outcomes, holders)[0]] if is_total else levels)

    def drawn(self, keys: Sequence[Ints], rng: Rng) -> Ints:
        chosen = np.full(len(keys[0]), UNDECIDED)
        for level, own in zip(self.levels, [*keys, keys[-1]], strict=False):
            rows = np.flatnonzero(chosen == UNDECIDED)
            places = found_at(level.keys, own[rows])
            rows, places = rows[places >= 0], places[places >= 0]
            at = np.searchsorted(level.ends, places + rng.random(len(rows)), side="right")
            is_met = np.append(level.ends, np.inf)[at] <= places + 1
            chosen[rows[is_met]] = level.outcomes[at[is_met]]
        return chosen


def _counted(keys: Ints, outcomes: Ints, holders: TextHolders) -> tuple[Counted, Bools]:
    """With which cases it has counted."""
    distinct, at, totals = np.unique(keys, return_inverse=True, return_counts=True)
    size = int(outcomes.max(initial=0)) + 2
    cells, of_cells, is_shared = holders.shared(at * size + outcomes + 1)
    is_shared &= cells % size > 0
    kept, places = np.unique(cells[is_shared] // size, return_inverse=True)
    counts = np.bincount(of_cells, minlength=len(cells))[is_shared]
    before = np.cumsum(counts) - counts
    running = before + counts - before[np.searchsorted(places, places)]
    return Counted(distinct[kept], places + running / totals[kept][places], cells[is_shared] % size - 1), is_shared[
        of_cells
    ]
