"""Single values that many rows have, such as a list price, within the cells of a noisy histogram."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.dp.discrete import DiscreteDomain

MOST_POINTS = 8_192  # that are counted, since noise is drawn for each
CLEAR = 3.7  # noise deviations
RAREST = 0.01  # of the rows; where the noise would hide a spike of that size, none is sought
FEWEST_PUBLIC_ROWS = 3


def are_worth_seeking(rows: float, sigma: float) -> bool:
    return CLEAR * sigma < RAREST * rows


@dataclass(frozen=True)
class Spikes:
    places: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    shares: Floats = field(default_factory=lambda: np.zeros(0))  # of all rows

    @classmethod
    def measured(
        cls, domain: DiscreteDomain, starts: Ints, rows: Floats, histogram: Callable[[Ints], Floats], sigma: float
    ) -> "Spikes":
        """Count each point of the densest cells. `rows` are the cells' denoised counts."""
        widths = domain.widths(starts)
        wide = np.flatnonzero((widths > 1) & (widths <= MOST_POINTS) & (rows > 0))
        wide = wide[np.argsort(-rows[wide] / widths[wide], kind="stable")]
        wide = wide[np.cumsum(widths[wide]) <= MOST_POINTS]
        finer = np.unique(np.concatenate([starts, *(starts[cell] + np.arange(widths[cell]) for cell in wide)]))
        counts = histogram(finer)
        cells = np.searchsorted(starts, finer, "right") - 1
        is_spike = np.isin(cells, wide) & (counts > CLEAR * sigma)
        return cls(finer[is_spike], counts[is_spike] / rows.sum())

    @classmethod
    def of_public(cls, places: Ints) -> "Spikes":
        distinct, counts = np.unique(places, return_counts=True)
        is_common = counts >= FEWEST_PUBLIC_ROWS
        return cls(distinct[is_common], counts[is_common] / len(places))

    def cut(self, domain: DiscreteDomain, starts: Ints, weights: Floats) -> tuple[Ints, Floats, Ints]:
        """Finer cells in which each spike has its own, their weights, and the cell that each lies in."""
        finer = np.unique(np.concatenate([starts, self.places, self.places + 1]))
        finer = finer[finer < domain.size]
        cells = np.searchsorted(starts, finer, "right") - 1
        spiked = np.zeros(len(finer))
        spiked[np.searchsorted(finer, self.places)] = self.shares * weights.sum()
        room = domain.widths(finer) * (spiked == 0)
        rest = np.maximum(weights - np.bincount(cells, spiked), 0) / np.maximum(np.bincount(cells, room), 1)
        own = spiked + room * rest[cells]
        return finer, own * (weights / np.maximum(np.bincount(cells, own), 1e-300))[cells], cells
