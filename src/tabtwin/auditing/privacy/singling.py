"""Whether the twin repeats what only one real person has, more for training people than for held-out ones.

A mark is anything that can be matched exactly, such as a combination of values or a run of words, as a number.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom, poisson

from tabtwin.arrays import Bools, Ints


@dataclass(frozen=True, kw_only=True)
class Singled:
    """Counts of the people with a mark of their own, and of those whose mark is in the twin."""

    members: int
    caught: int
    outsiders: int
    control: int
    repeated: Ints  # the marks of one person that the twin has
    natural_rate: float  # the chance that a fresh real sample would have one given such mark
    control_marks: float  # the share of the outsiders' own marks that the twin has
    marks_each: float
    twin_repeats: float = 0.0  # the share of the twin's marks that it has twice; high on a full grid, such as hours

    @property
    def rate(self) -> float:
        return self.caught / max(self.members, 1)

    @property
    def control_rate(self) -> float:
        return self.control / max(self.outsiders, 1)

    @property
    def clearness(self) -> float:
        """A set that was copied hits the most training people and next to no others; a part of it hits both."""
        return self.rate - 4 * self.control_rate

    @functools.cached_property
    def p_value(self) -> float:
        """Of so many training people being caught, if the twin cannot tell them from others."""
        if self.rate <= self.control_rate:
            return 1.0
        everyone = self.members + self.outsiders
        chance = float(hypergeom.sf(self.caught - 1, everyone, self.caught + self.control, self.members))
        if self.rate > 5 * self.control_rate:
            # A small holdout is a weak control, so also ask how often real people share a mark, with room for error.
            chance = min(chance, self._chance_of(self.caught, 3 * self.members))
        return chance

    @property
    def control_p_value(self) -> float:
        """Of so many held-out people being caught by a fresh real sample."""
        return self._chance_of(self.control, self.outsiders)

    def _chance_of(self, hits: int, people: int) -> float:
        return float(poisson.sf(hits - 1, people * self.marks_each * self.natural_rate + 1))


def singled_out(marks: Ints, owners: Ints, is_member: Bools, twin_marks: Ints) -> Singled:
    """`marks` and `owners` go together, and may repeat."""
    order = np.argsort(marks)
    marks = marks[order]
    owners = owners[order]
    starts = np.flatnonzero(np.append(True, marks[1:] != marks[:-1]))[: len(marks)]
    lowest = np.minimum.reduceat(owners, starts)
    highest = np.maximum.reduceat(owners, starts)
    is_own = lowest == highest
    own_marks = marks[starts][is_own]
    holders = lowest[is_own]
    is_repeated = _is_in(own_marks, np.sort(twin_marks))
    has_mark = np.bincount(holders, minlength=len(is_member)) > 0
    is_caught = np.bincount(holders[is_repeated], minlength=len(is_member)) > 0
    # By Good and Turing, a mark that was seen once is expected 2 N2 / N1 times in another sample of that size.
    # Twin rows are drawn one by one, so they count as people against the real people's marks.
    sizes = np.diff(starts, append=len(marks))
    by_a_third = (owners != np.repeat(lowest, sizes)) & (owners != np.repeat(highest, sizes))
    held_by_two = int((~is_own & ~np.logical_or.reduceat(by_a_third, starts)).sum())
    real_draws = max(_distinct_pairs(marks, owners), 1)
    expected = (2 * held_by_two + 2) / max(len(own_marks), 1) * len(twin_marks) / real_draws
    of_outsider = ~is_member[holders]
    return Singled(
        members=int((has_mark & is_member).sum()),
        caught=int((is_caught & is_member).sum()),
        outsiders=int((has_mark & ~is_member).sum()),
        control=int((is_caught & ~is_member).sum()),
        repeated=own_marks[is_repeated],
        natural_rate=1 - math.exp(-expected),
        control_marks=float(is_repeated[of_outsider].mean()) if of_outsider.any() else 0.0,
        marks_each=len(own_marks) / max(int(has_mark.sum()), 1),
    )


def _is_in(marks: Ints, ordered: Ints) -> Bools:
    if not len(ordered):
        return np.zeros(len(marks), bool)
    return np.asarray(ordered[np.searchsorted(ordered, marks) % len(ordered)] == marks)


def _distinct_pairs(marks: Ints, owners: Ints) -> int:
    keys = np.sort(marks.astype(np.uint64) * np.uint64(2**32 + 15) + owners.astype(np.uint64))
    return int(np.count_nonzero(keys[1:] != keys[:-1])) + 1
