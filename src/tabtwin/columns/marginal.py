"""One variable's distribution: unordered levels, and bins of quantities."""

from dataclasses import dataclass, field

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Range, Rng, pick, positions
from tabtwin.columns.bins import Bins


@dataclass(frozen=True)
class Marginal:
    levels: Floats  # category codes, missing-value codes and NaN
    shares: Floats  # of all rows; the bins have the rest
    bins: Bins | None = None
    spikes: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # the bins that are point masses

    @property
    def bin_share(self) -> float:
        return max(1 - float(self.shares.sum()), 1e-12) if self.bins else 0.0

    @property
    def all_shares(self) -> Floats:
        """Of each level, then of each bin."""
        return np.append(self.shares, self.bins.share * self.bin_share) if self.bins else self.shares

    @property
    def outcomes(self) -> Floats | None:
        """Every value that can be drawn, if they can be listed."""
        if self.bins is None:
            return self.levels
        return np.concatenate([self.levels, self.bins.low]) if self.bins.single.all() else None

    @property
    def is_constant(self) -> bool:
        return self.outcomes is not None and len(self.outcomes) == 1

    @property
    def missing_share(self) -> float:
        return float(self.shares[np.isnan(self.levels)].sum())

    def is_quantity(self, values: Floats) -> Bools:
        return (positions(values, self.levels) < 0) & ~np.isnan(values) & (self.bins is not None)

    def draw(self, count: int, rng: Rng) -> Floats:
        return self.at(rng.random(count))

    def at(self, ranks: Floats) -> Floats:
        """The values at these ranks in [0, 1], counting through the levels and then the bins."""
        at = np.searchsorted(np.cumsum(self.shares), ranks, "right")
        if self.bins is None:
            return self.levels[np.minimum(at, len(self.levels) - 1)]
        quantities = self.bins.quantile((ranks - self.shares.sum()) / self.bin_share)
        return np.where(at < len(self.levels), np.append(self.levels, np.nan)[at], quantities)

    def ranks(self, values: Floats, rng: Rng) -> Floats:
        """The inverse of `at`. Equal values get ranks that are spread at random over their share."""
        level = positions(values, self.levels)
        start = np.append(np.cumsum(self.shares) - self.shares, 0)[level]
        width = np.append(self.shares, 0)[level]
        if self.bins:
            low, high = self.bins.ranks(np.nan_to_num(values), np.nan_to_num(values))
            start = np.where(level < 0, self.shares.sum() + low * self.bin_share, start)
            width = np.where(level < 0, (high - low) * self.bin_share, width)
        return np.asarray(start + rng.random(len(values)) * width)

    def draw_within(self, wanted: Range, rng: Rng) -> tuple[Floats, Floats]:
        """A value from each row's range, and the chance of that range."""
        rows = len(wanted.low)
        chances = self.shares[:, None] * within(self.levels, wanted, ranged=self.bins is None)
        quantities = np.full(rows, np.nan)
        if self.bins:
            start, end = allowed_ranks(self.bins, self.levels, wanted)
            chances = np.vstack([chances, self.bin_share * (end - start)])
            quantities = self.bins.quantile(start + rng.random(rows) * (end - start))
        level = pick(chances, rng)
        values = np.where(level < len(self.levels), np.append(self.levels, np.nan)[level], quantities)
        return values, chances.sum(axis=0)

    def draw_except(self, value: float, count: int, rng: Rng) -> Floats:
        kept = positions(self.levels, np.array([value])) < 0
        bins = self.bins
        bin_share = self.bin_share
        if bins:
            others = ~(bins.single & (bins.low == value))
            bin_share *= bins.share[others].sum()
            bins = bins.only(others) if others.any() else None
        total = self.shares[kept].sum() + bin_share
        if total <= 0:
            return np.full(count, value)
        return Marginal(self.levels[kept], self.shares[kept] / total, bins).draw(count, rng)


def within(levels: Floats, wanted: Range, *, ranged: Bools | bool = True) -> Bools:
    """Which levels each row's range allows, as (levels, rows). A code for missing is in no range but its own."""
    low, high = wanted
    column = levels[:, None]
    inside = (column >= low) & (column <= high) & (np.reshape(ranged, (-1, 1)) | (low == high))
    return np.asarray(inside | (np.isnan(column) & np.isnan(low)))


def allowed_ranks(bins: Bins, levels: Floats, wanted: Range) -> Range:
    """Each row's interval of ranks; it is empty where the row asks for missing or for one of the levels."""
    low, high = wanted
    start, end = bins.ranks(np.nan_to_num(low), np.nan_to_num(high))
    closed = np.isnan(low) | ((low == high) & (positions(low, levels) >= 0))
    return Range(start, np.where(closed, start, np.maximum(start, end)))
