"""Drawing rows from the fitted mixture."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng, pick, positions
from tabtwin.columns.marginal import Marginal
from tabtwin.methods.protocol import Given


@dataclass(frozen=True)
class ProductMixture:
    """For each variable: each bin's chance in each component, and the bin of each of its levels and cells."""

    chances: list[Floats]
    bins: list[Ints]
    measured: list[str]

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, given: Given) -> tuple[Floats, Floats]:
        count = self.chances[0].shape[1]
        components = rng.permutation(
            (rng.integers(count) + np.arange(rows)) % count if rows >= count else rng.choice(count, rows, replace=False)
        )
        values, weights = np.empty((len(marginals), rows)), np.ones(rows)
        for variable, (marginal, chances, bins) in enumerate(zip(marginals, self.chances, self.bins, strict=True)):
            shares = np.append(marginal.shares, marginal.cells.share * marginal.cell_share if marginal.cells else [])
            totals = np.bincount(bins, shares, len(chances))
            if variable in given:
                values[variable], chance = marginal.draw_within(*given[variable], rng)
                drawn = bins[_outcomes(marginal, values[variable])]
                weights *= chance * chances[drawn, components] / totals[drawn]
                continue
            drawn, order = pick(chances[:, components], rng), np.argsort(bins, kind="stable")
            # Laid end to end by bin, the outcomes give each bin one interval; a point in it names an outcome.
            ends = np.cumsum(shares[order])
            point = (np.cumsum(totals) - totals)[drawn] + rng.random(rows) * totals[drawn]
            outcome = order[np.minimum(np.searchsorted(ends, point, "right"), len(order) - 1)]
            values[variable] = marginal.at(
                (np.cumsum(shares) - shares)[outcome] + rng.uniform(1e-4, 1 - 1e-4, rows) * shares[outcome]
            )
        return values, weights

    def describe(self) -> list[str]:
        return [
            f"Holds a mixture of {self.chances[0].shape[1]} simple distributions, fitted to {len(self.measured)} noisy joint counts."
        ]


def _outcomes(marginal: Marginal, values: Floats) -> Ints:
    level = positions(values, marginal.levels)
    if marginal.cells is None:
        return level
    return np.where(
        level >= 0,
        level,
        len(marginal.levels) + np.maximum(np.searchsorted(marginal.cells.low, values, "right") - 1, 0),
    )
