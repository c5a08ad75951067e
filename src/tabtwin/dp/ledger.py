"""The budget's ledger. Noise is added nowhere else, so nothing is released without being paid for.

Costs are shares of mu squared, which add up under composition, also when each step depends on earlier results.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.dp.budget import Budget, pure_epsilon
from tabtwin.dp.guarantee import Entry
from tabtwin.dp.noise import Noise

MARGIN = 1 + 1e-6  # on every noise scale, for rounding in the statistics and in the samplers


class Ledger:
    """Where these texts say row, read person under a person's budget. `reserve` is called before the first noise."""

    def __init__(self, budget: Budget, noise: Noise, reserve: Callable[[], None] = lambda: None) -> None:
        self._reserve = reserve
        self.budget = budget
        self._noise = noise
        self.entries: list[Entry] = []
        # The entries' totals, as fractions so that no rounding piles up.
        self._spent_share = Fraction()
        self._spent_delta = Fraction()

    @property
    def left(self) -> float:
        """The share of mu squared that is not yet spent."""
        return 1 - float(self._spent_share)

    def _spend(self, step: str, mechanism: str, share: float, delta: float = 0.0) -> float:
        spent_delta = float(self._spent_delta) + delta
        if not 0 < share <= self.left + 1e-12 or spent_delta > self.budget.threshold_delta * (1 + 1e-12):
            raise AssertionError(f"The step {step!r} would overspend the privacy budget.")
        if not self.entries:
            self._reserve()
        entry = Entry(step, mechanism, self.budget.mu * math.sqrt(share), delta)
        self.entries.append(entry)
        self._spent_share += Fraction((entry.mu / self.budget.mu) ** 2)
        self._spent_delta += Fraction(entry.delta)
        return entry.mu

    def sigma(self, share: float, sensitivity: float = 1.0) -> float:
        """The noise that `gaussian` would add."""
        return MARGIN * sensitivity / (self.budget.mu * math.sqrt(share))

    def gaussian(self, step: str, share: float, statistic: Floats, sensitivity: float, delta: float = 0.0) -> Floats:
        """Release a statistic that one row moves by at most `sensitivity`, in the L2 norm."""
        self._spend(step, "Gaussian", share, delta)
        sigma = self.sigma(share, sensitivity)
        if not statistic.size:
            return statistic
        return sigma * self._noise.gaussian(np.ravel(statistic) / sigma).reshape(statistic.shape)

    def select(self, step: str, share: float, scores: Floats, sensitivity: float) -> int:
        """Pick a high score, where one row moves each by at most `sensitivity`.

        Reporting only the winner under exponential noise of scale 2 x sensitivity / epsilon is epsilon-DP.
        """
        epsilon = pure_epsilon(self._spend(step, "noisy maximum", share))
        return self._noise.argmax(scores * epsilon / (2 * MARGIN * sensitivity))

    def tree_noise(self, step: str, share: float) -> tuple[float, Callable[[Floats], Floats]]:
        """The Laplace scale that makes a binary PrivTree cost this share, and a source of that noise."""
        scale = 3 * MARGIN / pure_epsilon(self._spend(step, "PrivTree", share))
        return scale, lambda scores: scale * self._noise.laplace(scores / scale)
