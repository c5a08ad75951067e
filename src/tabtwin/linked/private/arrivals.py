"""Where the steps of an order lead. Steps that are each right can still thin the rows out over the calendar."""

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.dp.discrete import DiscreteDomain

MOST_PERIODS = 24
RATE = 25.0


def period_starts(domain: DiscreteDomain) -> Ints:
    return np.unique(np.arange(MOST_PERIODS) * domain.points // MOST_PERIODS)


class Arrivals:
    """A tilt for each period, which is added to the logit of a step that ends in it."""

    def __init__(self, domain: DiscreteDomain, counts: Floats, sigma: float) -> None:
        self._edges = domain.values_at(period_starts(domain))[1:]
        people = max(counts.sum(), sigma * len(counts))
        self._shares = (counts + (people - counts.sum()) / len(counts)) / people
        self._slack = sigma * len(counts) ** 0.5 / people / 4  # half of the noise in the middle
        self._tilts = np.zeros(len(counts))

    def _periods(self, times: Floats) -> Ints:
        return np.searchsorted(self._edges, times, "right")

    def tilts(self, times: Floats) -> Floats:
        return self._tilts[self._periods(times)]

    def match(self, times: Floats, weights: Floats) -> None:
        """Where too many rows lie before an edge, every step across it gains."""
        drawn = np.bincount(self._periods(times), weights, len(self._tilts)) / weights.sum()
        early = np.cumsum(drawn - self._shares)[:-1]
        early = np.sign(early) * np.maximum(np.abs(early) - self._slack, 0)
        self._tilts += np.append(0, np.cumsum(early)) * RATE / len(self._tilts)
