"""Finding the cells of a noisy table that are empty, as most are where one column nearly fixes another.

Noise alone would leave a few rows in each, and together those make many impossible rows. So the table's own cells say
how its counts are spread about those of independent columns, and how many are none at all (empirical Bayes).
"""

import functools

import numpy as np

from tabtwin.arrays import Floats

RATIOS = np.append(0, 2.0 ** np.arange(-2, 9, 0.5))  # of a count to that of independent columns
ROUNDS = 60
PRIOR_CELLS = 2.0  # that are taken to be about as under independence


def chances_of_none(counts: Floats, sigma: float, shares: list[Floats], rows: float) -> Floats:
    """For each cell. `shares` are those of each side's groups."""
    expected = rows * functools.reduce(np.multiply.outer, shares).reshape(-1, 1) * RATIOS
    variances = sigma**2 + np.square(0.2 * expected)  # each ratio stands for those about it
    logs = -(np.square(counts.reshape(-1, 1) - expected) / variances + np.log(variances)) / 2
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    usual = np.exp(-np.square(np.log2(RATIOS + 1e-9)) / 2)
    weights = usual + 0.1
    for _ in range(ROUNDS):
        chances = likelihoods * weights
        chances /= chances.sum(axis=1, keepdims=True)
        weights = chances.sum(axis=0) + PRIOR_CELLS * usual / usual.sum() + 1e-9
    return np.asarray(chances[:, 0].reshape(counts.shape))
