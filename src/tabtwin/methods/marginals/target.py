"""The target given the other variables, with no more structure than its measured counts call for.

A mixture that fits the measured counts also invents interactions that nobody measured. A logistic model on the
measured cliques alone is the distribution of most entropy with the same counts.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, special

from tabtwin.arrays import Floats, Ints, Rng, pick

SIMULATED_ROWS = 40_000
RIDGE = 1.0
ITERATIONS = 80


@dataclass(frozen=True)
class Interaction:
    """Some variables, each with a map from its bins to coarser groups."""

    variables: list[int]
    groups: list[Ints]

    @property
    def size(self) -> int:
        return math.prod(int(group.max()) + 1 for group in self.groups)

    def cells(self, bins: Ints) -> Ints:
        cells = np.zeros(bins.shape[1], np.int64)
        for variable, group in zip(self.variables, self.groups, strict=True):
            cells = cells * (group.max() + 1) + group[bins[variable]]
        return cells


@dataclass(frozen=True)
class TargetModel:
    target: int
    terms: list[Interaction]
    logits: Floats  # (the cells of every term, the target's bins)

    @classmethod
    def fitted(cls, target: int, terms: list[Interaction], chances: list[Floats], rng: Rng) -> "TargetModel":
        """Learned from rows of the mixture, so it reads nothing new."""
        components = np.arange(SIMULATED_ROWS) % chances[0].shape[1]
        terms = [Interaction([], []), *terms]
        design = _one_hot(terms, np.array([pick(own[:, components], rng) for own in chances]))
        wanted = chances[target][:, components].T
        # Steps are scaled by each cell's rows, so that rare cells converge as fast as common ones.
        scale = 1 / np.sqrt(np.asarray(design.sum(axis=0)).reshape(-1, 1) + 10 * RIDGE)

        def loss(flat: Floats) -> tuple[float, Floats]:
            weights = flat.reshape(len(scale), -1) * scale
            logs = special.log_softmax(design @ weights, axis=1)
            gradient = design.T @ (np.exp(logs) - wanted) + RIDGE * weights
            return float(RIDGE * np.square(weights).sum() / 2 - (wanted * logs).sum()), (gradient * scale).ravel()

        start = np.zeros(len(scale) * wanted.shape[1])
        found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}).x
        return cls(target, terms, (found.reshape(len(scale), -1) * scale).astype(np.float32))

    def chances(self, bins: Ints) -> Floats:
        """Shaped (the target's bins, rows)."""
        return np.asarray(special.softmax(_one_hot(self.terms, bins) @ self.logits, axis=1).T)


def _one_hot(terms: list[Interaction], bins: Ints) -> sparse.csr_array:
    starts = np.cumsum([0, *(term.size for term in terms)])
    cells = np.column_stack([start + term.cells(bins) for start, term in zip(starts, terms, strict=False)])
    if cells.size and not 0 <= cells.min() <= cells.max() < starts[-1]:  # a sparse product checks no bounds
        raise IndexError("a cell lies outside its term")
    pointers = np.arange(len(cells) + 1) * len(terms)
    return sparse.csr_array((np.ones(cells.size), cells.ravel(), pointers), (len(cells), starts[-1]))
