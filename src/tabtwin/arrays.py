"""Array types, and the few array helpers that every layer needs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Rng = np.random.Generator

LARGEST_NUMBER = 1e300  # leaves room for sums and differences below the largest float


GOLDEN_RATIO = 0.618_033_988_749_895
FEWEST_EVEN_ROWS = 32


class Range(NamedTuple):
    """For each row, the lowest and the highest value, both included. NaN stands for missing."""

    low: Floats
    high: Floats

    @classmethod
    def exactly(cls, values: Floats) -> "Range":
        return cls(values, values)

    def take(self, rows: Ints) -> "Range":
        return Range(self.low[rows], self.high[rows])


def same(values: Floats, other: Floats | float) -> Bools:
    """Equality under which missing (NaN) equals missing."""
    equal: Bools = (values == other) | (np.isnan(values) & np.isnan(other))
    return equal


def row_groups(values: NDArray[Any]) -> Ints:
    """Number the rows of a matrix so that equal rows, and only they, share a number."""
    if values.shape[1] == 0:
        return np.zeros(len(values), np.int64)
    plain = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values + 0.0))
    packed = plain.view(np.dtype((np.void, plain.strides[0])))
    return np.unique(packed.ravel(), return_inverse=True)[1]


def positions(values: Floats, levels: Floats) -> Ints:
    """Where each value stands among the distinct `levels`, or -1. NaN is a value like any other."""
    if not len(levels):
        return np.full(len(values), -1)
    order = np.argsort(levels)
    at = order[np.minimum(np.searchsorted(levels[order], values), len(levels) - 1)]
    return np.where(same(values, levels[at]), at, -1)


def pick(chances: Floats, rng: Rng) -> Ints:
    """One choice for each column of unnormalised chances, shaped (choices, rows)."""
    return choice_at(chances, np.asarray(1 - rng.random(chances.shape[1], np.float32)))


def choice_at(chances: Floats, ranks: Floats) -> Ints:
    """The choice in which each column's rank, in (0, 1], falls."""
    thresholds = ranks * chances.sum(axis=0) * (1 - 1e-6)
    running = np.zeros(chances.shape[1], chances.dtype)
    chosen = np.zeros(chances.shape[1], np.int32)
    for row in chances[:-1]:  # much faster than a cumulative sum down the rows
        running += row
        chosen += running < thresholds
    return chosen


def even_ranks(dimensions: int, rows: int, rng: Rng) -> Floats:
    """Uniform numbers in (0, 1), shaped (dimensions, rows), of which every run of rows is spread evenly.

    Sobol points fill each small table of the dimensions more evenly than independent draws, with far less noise.
    """
    if rows < FEWEST_EVEN_ROWS:
        return 1 - rng.random((dimensions, rows))
    from scipy.stats import qmc  # slow to import

    points = qmc.Sobol(dimensions, rng=rng).random_base2((rows - 1).bit_length())
    return np.asarray(points[:rows].T + 2.0**-31)
