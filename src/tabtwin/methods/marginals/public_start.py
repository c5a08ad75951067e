"""Starting from a public table of like data, which costs no budget. The noisy counts then only have to correct it."""

import math

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.methods.marginals.mixture import Measurement, MixtureFit

MOST_PAIRS = 300
STEPS = 150
RAKING_ROUNDS = 5
LARGEST_FACTOR = 3.0  # in each round; a bin that few public rows have must not hang on those


def start_from_public(
    mixture: MixtureFit, bins: dict[int, Ints], shares: list[Floats], components: int, rng: Rng
) -> None:
    """`bins` are the public rows', for the variables that it has. `shares` are the private rows' noisy ones."""
    weights = _raked(bins, shares)
    pairs = [(first, second) for first in bins for second in bins if first < second]
    tables = {pair: _table(pair, bins, shares, weights) for pair in pairs}
    strongest = sorted(pairs, key=lambda pair: -_dependence(tables[pair]))[:MOST_PAIRS]
    # As if each cell had the sampling noise of a cell with a thousandth of the rows.
    precision = np.array(1_000 / (weights @ weights))
    measurements = [Measurement((variable,), own, precision) for variable, own in enumerate(shares)]
    measurements += [Measurement(pair, tables[pair], precision) for pair in strongest]
    seeds = rng.choice(len(weights), components, p=weights)
    mixture.start_from({variable: own[seeds] for variable, own in bins.items()}, measurements, STEPS)


def _raked(bins: dict[int, Ints], shares: list[Floats]) -> Floats:
    """Weights under which the public rows have about the private shares."""
    weights = np.ones(len(next(iter(bins.values()))))
    for _ in range(RAKING_ROUNDS):
        for variable, own in bins.items():
            drawn = np.bincount(own, weights, len(shares[variable])) / weights.sum()
            weights *= np.clip(shares[variable] / (drawn + 1e-12), 1 / LARGEST_FACTOR, LARGEST_FACTOR)[own]
        weights = np.minimum(weights / weights.mean(), LARGEST_FACTOR**2)
    return np.asarray(weights / weights.sum())


def _table(pair: tuple[int, int], bins: dict[int, Ints], shares: list[Floats], weights: Floats) -> Floats:
    """What the weights leave unmatched of the shares is added as if it were independent."""
    first, second = (shares[variable] for variable in pair)
    shape = len(first), len(second)
    table = np.bincount(bins[pair[0]] * shape[1] + bins[pair[1]], weights, math.prod(shape)).reshape(shape)
    return np.asarray(table + np.outer(first, second) - np.outer(table.sum(axis=1), table.sum(axis=0)))


def _dependence(table: Floats) -> float:
    return float(np.abs(table - np.outer(table.sum(axis=1), table.sum(axis=0))).sum())
