"""Gaussian differential privacy (Dong, Roth and Su, 2022), and its exact relation to (epsilon, delta)."""

import math
import numbers
from dataclasses import dataclass

from scipy.special import log_ndtr

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError

DEFAULT_DELTA = 1e-9
LIMITS = {"epsilon": (1e-6, 1e6), "mu": (1e-6, 1e3), "delta": (1e-100, 0.5)}


def delta_for(mu: float, epsilon: float) -> float:
    """The smallest delta at which mu-GDP gives (epsilon, delta)-DP."""
    first = log_ndtr(-epsilon / mu + mu / 2)
    second = epsilon + log_ndtr(-epsilon / mu - mu / 2)
    return -math.exp(first) * math.expm1(min(second - first, 0))


def mu_for(epsilon: float, delta: float) -> float:
    from scipy.optimize import brentq  # slow to import, and only a budget needs it

    return math.exp(brentq(lambda log_mu: delta_for(math.exp(log_mu), epsilon) - delta, -25, 12, xtol=1e-14))


def epsilon_for(mu: float, delta: float) -> float:
    if delta_for(mu, 0) <= delta:
        return 0.0
    from scipy.optimize import brentq

    return float(brentq(lambda epsilon: delta_for(mu, epsilon) - delta, 0, mu * (mu + 50), xtol=1e-14))


def pure_epsilon(mu: float) -> float:
    """The largest epsilon at which a pure epsilon-DP step is mu-GDP: mu = -2 Phi^-1(1 / (1 + e^epsilon))."""
    return float(log_ndtr(mu / 2) - log_ndtr(-mu / 2))


@dataclass(frozen=True)
class Budget:
    mu: float
    epsilon: float
    delta: float
    threshold_delta: float = 0.0  # the part of delta kept for releasing undeclared categories
    given_as_mu: bool = False

    @classmethod
    def requested(cls, epsilon: object, delta: object, mu: object) -> "Budget | None":
        if epsilon is None and mu is None:
            if delta is not None:
                raise TabtwinError(f"{argument('delta')} needs {argument('epsilon')} beside it.")
            return None
        if epsilon is not None and mu is not None:
            raise TabtwinError(f"Give the budget as {argument('epsilon')} or as {argument('mu')}, not both.")
        chance = DEFAULT_DELTA if delta is None else _checked("delta", delta)
        if mu is not None:
            return cls(_checked("mu", mu), epsilon_for(_checked("mu", mu), chance), chance, given_as_mu=True)
        return cls(mu_for(_checked("epsilon", epsilon), chance), _checked("epsilon", epsilon), chance)

    def with_thresholds(self, most: float = 1.0) -> "Budget":
        """The same (epsilon, delta), with half of delta set aside, or `most` if that is less."""
        aside = min(self.delta / 2, most)
        return Budget(mu_for(self.epsilon, self.delta - aside), self.epsilon, self.delta, aside)


def check_cap(max_rows: int | None, budget: Budget | None) -> None:
    """With no budget a cap would do nothing, and look as if it protected."""
    if max_rows is not None and budget is None:
        raise TabtwinError(
            f"{argument('max_rows')} needs a privacy budget. Give {argument('epsilon')} or {argument('mu')}."
        )


def _checked(name: str, value: object) -> float:
    low, high = LIMITS[name]
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not low <= float(value) <= high:
        raise TabtwinError(f"{argument(name)} must be a number above 0, from {low:g} to {high:g}, not {value!r}.")
    return float(value)
