"""A small correction of each step. In a long history, a network's slight bias adds up to a drift."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.bins import Bins

LAST_POSITIONS = np.array([1, 3, 7, 15, 31])  # of each span of rows but the last
TAIL = 1e-4


@dataclass(frozen=True)
class DriftCorrection:
    """For each span of positions, a normal score becomes `shift` + `scale` * score."""

    shift: Floats
    scale: Floats

    def applied(self, quantities: Floats, positions: Floats, bins: Bins, rng: Rng) -> Floats:
        spans = np.searchsorted(LAST_POSITIONS, positions).clip(0, len(self.shift) - 1)
        return from_scores(self.shift[spans] + self.scale[spans] * to_scores(quantities, bins, rng), bins)


def to_scores(quantities: Floats, bins: Bins, rng: Rng) -> Floats:
    """At random within each value's interval, so that a shift of less than a step of the grid still tells."""
    filled = np.nan_to_num(quantities)
    start, end = bins.ranks(filled, filled)
    scores = ndtri((start + rng.random(len(start)) * (end - start)).clip(TAIL, 1 - TAIL))
    return np.where(np.isnan(quantities), np.nan, scores)


def from_scores(scores: Floats, bins: Bins) -> Floats:
    return np.where(np.isnan(scores), np.nan, bins.quantile(ndtr(np.nan_to_num(scores))))
