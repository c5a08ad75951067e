"""Where the steps of an order lead. Steps that are each right can still thin the rows out over the calendar."""

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.linked.private.lookups import Groups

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

    def tilts(self, rows: Ints, times: Floats) -> Floats:
        return self._tilts[self._periods(times)]

    def match(self, rows: Ints, times: Floats, weights: Floats) -> None:
        """Where too many rows lie before an edge, every step across it gains."""
        drawn = np.bincount(self._periods(times), weights, len(self._tilts)) / weights.sum()
        early = np.cumsum(drawn - self._shares)[:-1]
        early = np.sign(early) * np.maximum(np.abs(early) - self._slack, 0)
        self._tilts += np.append(0, np.cumsum(early)) * RATE / len(self._tilts)


class Uses:
    """A tilt for each row of a public table, which is added to the logit of a step that ends at it."""

    def __init__(self, groups: Groups, of_rows: Floats, counts: Floats, sigma: float) -> None:
        """`of_rows` is the group of each simulated row, and `counts` are those of the public rows."""
        self._groups = groups
        self._of_rows = of_rows
        self._counts = counts
        self._sigma = sigma
        self._tilts = np.zeros(len(counts) + 1)  # the last is for a place past its group's end

    def _public_rows(self, rows: Ints, places: Floats) -> Ints:
        groups = self._of_rows[rows].reshape(-1, *[1] * (places.ndim - 1))
        return np.nan_to_num(self._groups.rows_at(groups, np.nan_to_num(places).round().clip(0)), nan=-1).astype(int)

    def tilts(self, rows: Ints, places: Floats) -> Floats:
        return self._tilts[self._public_rows(rows, places)]

    def match(self, rows: Ints, places: Floats, weights: Floats) -> None:
        drawn = np.bincount(self._public_rows(rows, places) + 1, weights, len(self._tilts))[1:]
        drawn *= max(self._counts.sum(), self._sigma) / weights.sum()
        wanted = np.clip(drawn, self._counts - self._sigma, self._counts + self._sigma).clip(0)
        self._tilts[:-1] += np.log((wanted + self._sigma) / (drawn + self._sigma))
