"""The three variants: KMSI with ordered codes and signed measures, KMSI as published, and SI."""

import textwrap
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr

from tabtwin.arrays import Floats, Rng, positions
from tabtwin.association import association_matrix
from tabtwin.columns.marginal import Marginal
from tabtwin.methods import latent
from tabtwin.methods.kmsi.factors import principal_axes, unique_loadings
from tabtwin.methods.kmsi.iteration import Search, iterate
from tabtwin.methods.protocol import Context, Draw

RETUNED_ROWS = range(30, 50_001)  # a batch of such a size gets a loop of its own, as in the papers
Variant = Literal["signed", "published", "si"]


@dataclass(frozen=True, kw_only=True)
class Kmsi:
    variant: Variant
    axes: list[latent.Axis]
    target: Floats  # the association matrix to match
    factors: int
    trials: int
    multiplier: float
    step_rows: int  # 0: a batch is drawn in one piece
    search: Search

    @property
    def whole_batch(self) -> bool:
        return self.variant != "signed"

    def columns(self, marginals: list[Marginal], values: Floats) -> Floats:
        """Each axis as a column: a level's place in the axis's order, or the quantity."""
        columns = []
        for axis in self.axes:
            marginal = marginals[axis.variable]
            own = values[axis.variable]
            if axis.order is None:
                columns.append(np.where(marginal.is_quantity(own), own, np.nan))
            else:
                columns.append(np.argsort(axis.order)[positions(own, marginal.levels)])
        return np.array(columns, float)

    def measure(self, columns: Floats) -> Floats:
        if self.variant == "si":
            known = ~np.isnan(columns)
            means = np.nansum(columns, axis=1) / np.maximum(known.sum(axis=1), 1)
            return latent.correlation(np.where(known, columns, means[:, None]))
        return association_matrix(
            list(columns), [self.variant == "published" and axis.order is not None for axis in self.axes]
        )

    def tuned(self, marginals: list[Marginal], batch: "ScoreBatch") -> Search:
        return iterate(
            self.target,
            lambda matrix: self.measure(self.columns(marginals, batch.rows(matrix))),
            self.trials,
            self.multiplier,
        )

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, context: Context) -> Draw:
        if not self.whole_batch:
            loadings = principal_axes(self.search.best, self.factors)
            matrix = latent.nearest_correlation(loadings @ loadings.T + np.diag(unique_loadings(loadings) ** 2))
            ranks, weights = latent.draw_ranks(self.axes, marginals, matrix, rows=rows, rng=rng, context=context)
            return Draw(latent.values_at(self.axes, marginals, ranks), weights)
        step = self.step_rows or rows
        pieces = []
        for start in range(0, rows, step):
            batch = ScoreBatch(self, marginals, min(step, rows - start), rng)
            retuned = batch.size in RETUNED_ROWS and rows <= RETUNED_ROWS[-1] and not context
            pieces.append(batch.rows((self.tuned(marginals, batch) if retuned else self.search).best))
        return Draw.unweighted(np.hstack(pieces))

    def describe(self) -> list[str]:
        history = " ".join(f"{value:.4f}" for value in self.search.history)
        lines = [f"Holds the target and intermediate matrices. Factors: {self.factors} of {len(self.axes)}."]
        lines += textwrap.wrap(f"RMSR by iteration: {history}", 108)
        if self.whole_batch:
            lines.append("It matches ranks over a whole batch, so it does not stream.")
        return lines


class ScoreBatch:
    """Scores and values that are drawn once, and then combined under each trial matrix."""

    def __init__(self, model: Kmsi, marginals: list[Marginal], size: int, rng: Rng) -> None:
        self.model = model
        self.marginals = marginals
        self.size = size
        self.shared = rng.standard_normal((model.factors, size))
        self.unique = rng.standard_normal((len(model.axes), size))
        self.sorted_ranks = np.sort(rng.random(self.unique.shape), axis=1)

    def rows(self, matrix: Floats) -> Floats:
        loadings = principal_axes(matrix, self.model.factors)
        if self.model.factors == len(matrix):  # any rotation serves, and this one moves smoothly with the matrix
            left, _, right = np.linalg.svd(loadings)
            loadings = loadings @ right.T @ left.T
        scores = loadings @ self.shared + unique_loadings(loadings)[:, None] * self.unique
        ranks = ndtr(scores)
        if self.model.whole_batch:
            np.put_along_axis(ranks, np.argsort(scores, axis=1), self.sorted_ranks, axis=1)
        return latent.values_at(self.model.axes, self.marginals, ranks)
