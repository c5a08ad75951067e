"""Drawing rows from the fitted mixture."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Range, Rng, even_ranks, positions
from tabtwin.columns.marginal import Marginal
from tabtwin.methods.marginals.target import TargetModel
from tabtwin.methods.protocol import Context, Draw


@dataclass(frozen=True)
class ProductMixture:
    """For each variable: each bin's chance in each component, and the bin of each of its levels and cells."""

    chances: list[Floats]
    bins: list[Ints]
    target_model: TargetModel | None = None

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, context: Context) -> Draw:
        points = rng.permutation(even_ranks(len(marginals) + 1, rows, rng), axis=1)
        components = ((1 - points[0]) * self.chances[0].shape[1]).astype(np.int64)
        values = np.empty((len(marginals), rows))
        weights = np.ones(rows)
        drawn = np.zeros(values.shape, np.int64)
        last = self.target_model
        for at in sorted(range(len(marginals)), key=lambda at: last is not None and at == last.target):
            chances = last.chances(drawn) if last and at == last.target else self.chances[at][:, components]
            binned = _Binned(marginals[at], self.bins[at], chances.astype(float))
            if at in context:
                values[at], drawn[at], weight = binned.draw_within(context[at], rng)
                weights *= weight
            else:
                values[at], drawn[at] = binned.at(points[1 + at], rng)
        return Draw(values, weights)

    def describe(self) -> list[str]:
        return [f"Holds a mixture of {self.chances[0].shape[1]} simple distributions, fitted to those counts."]


class _Binned:
    """One variable, with each row's own chances for its bins. Within a bin, its marginal decides."""

    def __init__(self, marginal: Marginal, bins: Ints, chances: Floats) -> None:
        self.marginal = marginal
        self.bins = bins
        self.chances = chances
        self.shares = marginal.all_shares
        self.totals = np.bincount(bins, self.shares, len(chances))

    def at(self, ranks: Floats, rng: Rng) -> tuple[Floats, Ints]:
        tops = np.cumsum(self.chances, axis=0)
        rows = np.arange(len(ranks))
        drawn = np.minimum((tops <= ranks * tops[-1]).sum(axis=0), len(tops) - 1)
        below_top = np.clip((tops[drawn, rows] - ranks * tops[-1]) / self.chances[drawn, rows], 1e-9, 1 - 1e-9)
        # Laid end to end by bin, the levels and cells give each bin one interval; a point in it names one of them.
        order = np.argsort(self.bins, kind="stable")
        point = np.cumsum(self.totals)[drawn] - below_top * self.totals[drawn]
        outcome = order[np.minimum(np.searchsorted(np.cumsum(self.shares[order]), point, "right"), len(order) - 1)]
        within = rng.uniform(1e-4, 1 - 1e-4, len(ranks)) * self.shares[outcome]
        return self.marginal.at(np.cumsum(self.shares)[outcome] - within), drawn

    def draw_within(self, wanted: Range, rng: Rng) -> tuple[Floats, Ints, Floats]:
        values, chance = self.marginal.draw_within(wanted, rng)
        outcome = positions(values, self.marginal.levels)
        if self.marginal.bins:
            cell = np.maximum(np.searchsorted(self.marginal.bins.low, values, "right") - 1, 0)
            outcome = np.where(outcome >= 0, outcome, len(self.marginal.levels) + cell)
        drawn = self.bins[outcome]
        return values, drawn, chance * self.chances[drawn, np.arange(len(drawn))] / self.totals[drawn]
