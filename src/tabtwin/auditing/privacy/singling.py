"""Whether the twin repeats what only one real person has, more for training people than for held-out ones.

A mark is anything that can be matched exactly, such as a combination of values or a run of words, as a number.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom, poisson

from tabtwin.arrays import Bools, Ints
from tabtwin.auditing.estimates import Figures, Level, share

FAIL_CHANCE = 1e-3
WARN_CHANCE = 5e-3  # over all the searches of one kind
FEWEST_CAUGHT = 10
HOLDOUT_SEEN = "so the generator saw the holdout too, or other rows of its people"


@dataclass(frozen=True)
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
    def has_holdout(self) -> bool:
        """Whether the twin repeats even the held-out people far beyond chance, which leaves no control group."""
        chance = max(self.natural_rate, self.twin_repeats)
        far_beyond = min(5 * chance + 0.05, 0.5 + chance / 2)
        is_sure = self.control >= FEWEST_CAUGHT and self._chance_of(self.control, self.outsiders, 1.0) < 1e-6
        return self.control_marks > far_beyond and (is_sure or (self.control >= FEWEST_CAUGHT and self.marks_each > 2))

    def _chance_of(self, hits: int, people: int, allowance: float) -> float:
        return float(poisson.sf(hits - 1, allowance * people * self.marks_each * self.natural_rate + 1))

    def level(self, searches: int) -> Level:
        if self.has_holdout:
            return "fail"
        if self.rate <= 1.5 * self.control_rate:
            return "pass"
        everyone = self.members + self.outsiders
        chance = hypergeom.sf(self.caught - 1, everyone, self.caught + self.control, self.members)
        if self.rate > 5 * self.control_rate:
            # A small holdout is a weak control, so also ask how often real people share a mark.
            chance = min(chance, self._chance_of(self.caught, self.members, 3.0))
        excess = self.rate - self.control_rate
        if chance * searches < FAIL_CHANCE and (self.rate > 4 * self.control_rate or excess > 0.25):
            return "fail"
        # Values that enough people share are passed on by design, which alone can double a small rate.
        is_large = excess > max(0.02, 2 * self.control_rate) or excess > max(0.05, self.control_rate)
        return "warn" if chance * searches < WARN_CHANCE and is_large else "pass"

    def figure(self) -> Figures:
        return share(self.caught, self.members, baseline=self.control_rate, better="lower")

    def comparison(self) -> str:
        if self.has_holdout:
            return f"{self.caught:,} training and {self.control:,} held-out people, {HOLDOUT_SEEN}"
        return f"{self.caught:,} training people ({self.rate:.1%}, against {self.control_rate:.1%} of held-out ones)"


def singled_out(marks: Ints, owners: Ints, is_member: Bools, twin_marks: Ints) -> Singled:
    """`marks` and `owners` go together, and may repeat. Each person's marks stand together."""
    order = np.argsort(marks, kind="stable")
    marks = marks[order]
    owners = owners[order]
    starts = np.flatnonzero(np.append(True, marks[1:] != marks[:-1]))[: len(marks)]
    lowest = np.minimum.reduceat(owners, starts)
    highest = np.maximum.reduceat(owners, starts)
    is_own = lowest == highest
    sizes = np.diff(starts, append=len(marks))
    by_third = (owners != np.repeat(lowest, sizes)) & (owners != np.repeat(highest, sizes))
    pairs = int((~is_own & ~np.logical_or.reduceat(by_third, starts)).sum())
    own_marks = marks[starts][is_own]
    holders = lowest[is_own]
    twin = np.sort(twin_marks)
    hit = twin[np.searchsorted(twin, own_marks) % len(twin)] == own_marks if len(twin) else own_marks != own_marks
    has_mark = np.bincount(holders, minlength=len(is_member)) > 0
    is_caught = np.bincount(holders[hit], minlength=len(is_member)) > 0
    # By Good and Turing, a mark that was seen once is expected 2 N2 / N1 times in another sample of that size.
    # Twin rows are drawn one by one, so they count as people against the real people's marks.
    real_draws = max(int(np.count_nonzero((marks[1:] != marks[:-1]) | (owners[1:] != owners[:-1]))) + 1, 1)
    expected = (2 * pairs + 2) / max(len(own_marks), 1) * len(twin) / real_draws
    outside = ~is_member[holders]
    return Singled(
        members=int((has_mark & is_member).sum()),
        caught=int((is_caught & is_member).sum()),
        outsiders=int((has_mark & ~is_member).sum()),
        control=int((is_caught & ~is_member).sum()),
        repeated=own_marks[hit],
        natural_rate=1 - math.exp(-expected),
        control_marks=float(hit[outside].mean()) if outside.any() else 0.0,
        marks_each=len(own_marks) / max(int(has_mark.sum()), 1),
    )
