"""How alike people are within their clusters, and the swaps that make them so."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tabtwin.arrays import Floats, Ints, Rng

ROUNDS = 120
MOST_SWAPPED = 0.25  # of the pairs, in a round
STRIDE = 0.3  # of what is lacking, that a round tries to close


def group_means(scores: Floats, groups: Ints) -> Floats:
    sums = sparse.csr_array((np.ones(len(groups), scores.dtype), (groups, np.arange(len(groups))))) @ scores
    return np.asarray(sums / np.bincount(groups).clip(1)[:, None].astype(scores.dtype))


@dataclass(frozen=True)
class Nesting:
    """People in clusters within cells, as in a nested analysis of variance."""

    clusters: Ints
    cells: Ints

    def _terms(self, scores: Floats) -> tuple[float, float, Floats]:
        """The degrees of freedom between clusters, their effective size, and the covariance within cells."""
        sizes = np.bincount(self.clusters)
        cell_count = len(np.unique(self.cells))
        freedom = max(len(sizes) - cell_count, 1)
        size = (len(scores) - (sizes[self.clusters] / np.bincount(self.cells)[self.cells]).sum()) / freedom
        return freedom, size, scores.T @ scores / max(len(scores) - cell_count, 1)

    def between(self, scores: Floats) -> Floats:
        freedom, size, total = self._terms(scores)
        means = group_means(scores, self.clusters)
        squares = (means.T * np.bincount(self.clusters)) @ means / freedom
        return np.asarray((squares - total) / max(size - 1, 1) * (size > 1), float)

    def with_likeness(self, scores: Floats, between: Floats, rng: Rng) -> Ints:
        """Swap people within cells, down the slope of the distance from the wanted mean squares."""
        freedom, size, total = self._terms(scores)
        wanted = total + max(size - 1, 0) * between
        clusters = self.clusters.copy()
        sizes = np.bincount(clusters)
        for _ in range(ROUNDS if size > 1 else 0):
            means = group_means(scores, clusters)
            lacking = (wanted - (means.T * sizes) @ means / freedom).astype(np.float32)
            order = np.argsort(self.cells + rng.random(len(clusters)))
            pairs = order[: len(order) // 2 * 2].reshape(-1, 2)
            pairs = pairs[(np.diff(self.cells[pairs]) == 0).ravel() & (np.diff(clusters[pairs]) != 0).ravel()]
            first, second = clusters[pairs].T
            steps = scores[pairs[:, 1]] - scores[pairs[:, 0]]
            moves = 2 * (means[first] - means[second]) + steps * (1 / sizes[first] + 1 / sizes[second])[:, None]
            gains = np.einsum("ij,ij->i", steps @ lacking, moves) / freedom
            taken = rng.permutation(np.flatnonzero(gains > np.quantile(np.append(gains, 0), 1 - MOST_SWAPPED).clip(0)))
            taken = pairs[taken[np.cumsum(gains[taken]) <= STRIDE * np.square(lacking).sum()]]
            clusters[taken] = clusters[taken[:, ::-1]]
        return clusters
