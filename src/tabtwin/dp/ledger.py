"""The budget's ledger. Noise is added nowhere else, so nothing is released without being paid for.

Costs are shares of mu squared, which add up under composition, also when each step depends on earlier results.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.dp.budget import Budget, pure_epsilon
from tabtwin.dp.noise import Noise
from tabtwin.errors import listing
from tabtwin.wording import aligned_rows

MARGIN = 1 + 1e-6  # on every noise scale, for rounding in the statistics and in the samplers


@dataclass(frozen=True)
class Entry:
    step: str
    mechanism: str
    mu: float
    delta: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Guarantee:
    budget: Budget
    ledger: list[Entry]
    domain_from_data: bool
    private: bool
    exempt: list[str] = field(default_factory=list)  # if only some columns' domains were read from the rows, those

    @property
    def is_full(self) -> bool:
        """Whether nothing that left depends on the rows except through real noise."""
        return self.private and not self.domain_from_data

    @property
    def sentence(self) -> str:
        if not self.private:
            return "NOT PRIVATE: the noise was seeded. This result is for tests and experiments only."
        budget = self.budget
        text = (
            f"Differentially private for each row, with epsilon = {budget.epsilon:.4g} and delta = {budget.delta:.3g}"
        )
        text += "." if budget.threshold_delta else f" (mu = {budget.mu:.4g})."
        if self.domain_from_data:
            which = f" of {listing(self.exempt)}" if self.exempt else ""
            text += (
                f" The guarantee excludes the domain{which}, which was read from the rows: column kinds, bounds,"
                " categories, decimals and spelling. Rare labels and exact extremes can show, so check before release."
            )
        return text + " It protects one row: a person with several rows is protected less."

    def to_dict(self) -> dict[str, Any]:
        budget = self.budget
        return {
            "mu": budget.mu,
            "epsilon": budget.epsilon,
            "delta": budget.delta,
            "ledger": [vars(entry).copy() for entry in self.ledger],
            "domain_from_data": self.domain_from_data,
            "exempt_columns": self.exempt,
            "private": self.private,
            "guarantee": self.sentence,
        }

    def lines(self) -> list[str]:
        return [self.sentence, *aligned_rows(self.steps(), 2)]

    def steps(self) -> list[list[str]]:
        """The ledger as a table with a header, with steps of one kind joined."""
        kinds: dict[str, list[Entry]] = {}
        for entry in self.ledger:
            kinds.setdefault(entry.step.split(":")[0], []).append(entry)
        rows = [["Step", "Mechanism", "Times", "mu", "Share of mu^2"]]
        for name, entries in [*kinds.items(), ("total", self.ledger)]:
            mu = math.hypot(*(entry.mu for entry in entries))
            delta = sum(entry.delta for entry in entries)
            mechanism = ("" if entries is self.ledger else entries[0].mechanism) + f" (delta {delta:.2g})" * (delta > 0)
            rows.append([name, mechanism.strip(), str(len(entries)), f"{mu:.4f}", f"{(mu / self.budget.mu) ** 2:.1%}"])
        return rows


class Ledger:
    def __init__(self, budget: Budget, noise: Noise) -> None:
        self.budget = budget
        self._noise = noise
        self.entries: list[Entry] = []

    @property
    def left(self) -> float:
        """The share of mu squared that is not yet spent."""
        return 1 - math.fsum((entry.mu / self.budget.mu) ** 2 for entry in self.entries)

    def _spend(self, step: str, mechanism: str, share: float, delta: float = 0.0) -> float:
        spent_delta = math.fsum(entry.delta for entry in self.entries) + delta
        if not 0 < share <= self.left + 1e-12 or spent_delta > self.budget.threshold_delta * (1 + 1e-12):
            raise AssertionError(f"The step {step!r} would overspend the privacy budget.")
        self.entries.append(Entry(step, mechanism, self.budget.mu * math.sqrt(share), delta))
        return self.entries[-1].mu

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

    def guarantee(self, exempt: list[str], *, of_all: bool) -> Guarantee:
        return Guarantee(
            budget=self.budget,
            ledger=list(self.entries),
            domain_from_data=bool(exempt),
            private=self._noise.private,
            exempt=[] if of_all else exempt,
        )
