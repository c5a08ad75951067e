"""The level of a quantity under each of the commonest labels. It is drawn with the plan, and the rows keep to it.

So a patient's urea goes with their creatinine and their outcome, though in long form they share one column.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tabtwin.arrays import Bools, Floats, Rng
from tabtwin.linked.events.evidence import CLEAR_PAIR, CLEAR_TRAIT, evidence, length_controls

FEWEST_HOLDERS = 20
# Of the normal priors, in people.
CLEAR_PRECISION = 1.0
UNCLEAR_PRECISION = 150.0


@dataclass(frozen=True, kw_only=True)
class Levels:
    """For each class, a linear regression of the level's normal score on the causes and on the levels before it."""

    weights: list[Floats]  # none for a class that too few have
    noise: Floats  # the residuals' deviations
    spreads: Floats  # of the real levels, by which a normal score becomes an input

    def draw(self, causes: Floats, flags: Bools, rng: Rng) -> Floats:
        """Shaped (owners, classes)."""
        scores = np.zeros(flags.shape)
        for code, weights in enumerate(self.weights):
            if len(weights):
                means = _design(causes, scores[:, :code]) @ weights
                scores[:, code] = flags[:, code] * (means + self.noise[code] * rng.normal(size=len(means)))
        return np.asarray(scores * self.spreads)

    @classmethod
    def fitted(cls, causes: Floats, means: Floats, lengths: Floats, rng: Rng) -> tuple["Levels", Floats]:
        """From each owner's mean score under each class, or NaN. Also returns those as inputs."""
        scores = np.zeros(means.shape)
        weights: list[Floats] = []
        noise, spreads = np.zeros((2, means.shape[1]))
        for code, own in enumerate(means.T):
            rows = np.flatnonzero(~np.isnan(own))
            if len(rows) < FEWEST_HOLDERS or not np.ptp(own[rows]):
                weights.append(np.zeros(0))
                continue
            rows = rows[np.lexsort((rng.random(len(rows)), own[rows]))]
            scores[rows, code] = ndtri((np.arange(len(rows)) + 0.5) / len(rows))
            design = _design(causes[rows], scores[rows, :code])
            needed = np.where(np.arange(design.shape[1]) < causes.shape[1], CLEAR_TRAIT, CLEAR_PAIR)
            slopes, noise[code] = _ridge(design, scores[rows, code], needed, lengths[rows])
            weights.append(slopes.round(3))
            spreads[code] = round(float(own[rows].std()), 2)
        return cls(weights=weights, noise=noise.round(3), spreads=spreads), scores * spreads


def _design(causes: Floats, earlier: Floats) -> Floats:
    """Owners who have few labels each share few pairs of them, so the mean of their levels so far is a term too."""
    means = earlier.sum(axis=1) / np.maximum(np.count_nonzero(earlier, axis=1), 1)
    return np.column_stack([causes, means, earlier])


def _ridge(design: Floats, scores: Floats, needed: Floats, lengths: Floats) -> tuple[Floats, float]:
    """The first cause is the constant, and the second the number of rows."""
    is_clear = evidence(design, scores[:, None], length_controls(lengths))[:, 0] > needed
    is_clear[:2] = True
    precisions = np.where(is_clear, CLEAR_PRECISION, UNCLEAR_PRECISION)
    slopes = np.linalg.solve(design.T @ design + np.diag(precisions), design.T @ scores)
    return slopes, float(np.sqrt(max(1 - (design @ slopes).var(), 0.01)))
