"""A distribution of quantities as sorted bins, each a single value or a range of even density."""

import functools
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.columns.grid import Grid


@dataclass(frozen=True)
class Bins:
    low: Floats
    high: Floats  # equal to `low` for a single value
    weight: Floats
    grid: Grid

    @classmethod
    def of_values(cls, values: Floats, weight: Floats, grid: Grid | None = None) -> "Bins":
        return cls(values, values, weight, grid or Grid())

    @functools.cached_property
    def share(self) -> Floats:
        return np.asarray(self.weight / self.weight.sum())

    @functools.cached_property
    def _before(self) -> Floats:
        return np.asarray(np.cumsum(self.share) - self.share)

    @property
    def single(self) -> Bools:
        return np.asarray(self.low == self.high)

    @functools.cached_property
    def span(self) -> tuple[float, float]:
        low, high = self.quantile(np.array([0.0, 1.0]))
        return float(low), float(high)

    def only(self, kept: Bools | Ints) -> "Bins":
        return Bins(self.low[kept], self.high[kept], self.weight[kept], self.grid)

    def around(self, masses: Floats, weights: Floats) -> "Bins":
        """These bins with point masses among them. Each bin keeps its weight, on the values that are left to it."""
        half = self.grid.width / 2
        edges = np.unique(np.concatenate([self.low, self.high, masses - half, masses + half]))
        middles = edges[:-1] / 2 + edges[1:] / 2
        owner = np.maximum(np.searchsorted(self.low, middles, "right") - 1, 0)
        is_inside = (middles > self.low[owner]) & (middles < self.high[owner])
        is_taken = np.searchsorted(masses - half, middles) > np.searchsorted(masses + half, middles)
        kept = is_inside & ~is_taken & (np.diff(edges) > 1e-3 * half)  # the last rules out slivers from rounding
        owner = owner[kept]
        widths = np.diff(edges)[kept]
        shares = widths / np.bincount(owner, widths, len(self.low))[owner]
        low = np.concatenate([edges[:-1][kept], masses])
        high = np.concatenate([edges[1:][kept], masses])
        weight = np.concatenate([shares * self.weight[owner], weights])
        return Bins(low, high, weight, self.grid).only(np.lexsort((high, low)))

    def ranks(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The interval of ranks in [0, 1] that gives values from `low` to `high`, both included."""
        half = self.grid.width * 0.499
        points, cdf = self._curve
        just_below = np.nextafter(low - half, np.finfo(float).min)
        return np.interp(just_below, points, cdf), np.interp(high + half, points, cdf)

    def middle_rank(self, values: Floats) -> Floats:
        start, end = self.ranks(values, values)
        return (start + end) / 2

    @functools.cached_property
    def _curve(self) -> tuple[Floats, Floats]:
        """The corners of the distribution function. At a single value it jumps, and has its upper end."""
        ends = np.column_stack([self._before, np.minimum(self._before + self.share, 1)])
        return np.maximum.accumulate(np.column_stack([self.low, self.high]).ravel()), np.maximum.accumulate(
            ends.ravel()
        )

    def quantile(self, ranks: Floats) -> Floats:
        at = np.maximum(np.searchsorted(self._before, ranks, "right") - 1, 0)
        # Staying off a bin's edges keeps rounding from spilling into its neighbour.
        fraction = np.clip((ranks - self._before[at]) / self.share[at], 1e-7, 1 - 1e-7)
        low = self.low[at]
        high = self.high[at]
        return np.where(low == high, low, self.grid.snap(low + fraction * (high - low)))

    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation."""
        scale = max(np.abs(self.low).max(), np.abs(self.high).max(), 1e-300)  # squares of 1e200 would overflow
        middle = (self.low / scale + self.high / scale) / 2
        width = (self.high - self.low) / scale
        mean = self.share @ middle
        return float(mean * scale), float(np.sqrt(self.share @ ((middle - mean) ** 2 + width**2 / 12)) * scale)

    def entropy(self) -> float:
        """Differential entropy, with a single value as wide as the grid."""
        finest = self.grid.width or 1e-6 * (self.high[-1] - self.low[0]) or 1e-12
        return float(self.share @ np.log(np.maximum(self.high - self.low, finest) / self.share))


def bins_from_curve(points: Floats, cdf: Floats, singles: Floats, weights: Floats, grid: Grid) -> Bins:
    """Join a piecewise-linear CDF, counted in rows, with single values that have rows of their own."""
    edges = np.unique(np.concatenate([points, singles]))
    spread = np.diff(np.interp(edges, points, cdf))
    low = np.concatenate([edges[:-1], singles])
    high = np.concatenate([edges[1:], singles])
    order = np.lexsort((high, low))
    bins = Bins(low[order], high[order], np.concatenate([spread, weights])[order], grid)
    return bins.only(bins.weight > 1e-12 * bins.weight.sum())
