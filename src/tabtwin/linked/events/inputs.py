"""What else is known of a row, as a network's inputs."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.columns.column import Values
from tabtwin.columns.marginal import Marginal

RANKS = np.array([0.005, 0.02, 0.06, *np.linspace(0.12, 0.88, 9), 0.94, 0.98, 0.995])


@dataclass(frozen=True, kw_only=True)
class Input:
    """An indicator for each level. A quantity also gets its normal score, and that score's size."""

    name: str
    levels: Floats
    knots: Floats
    scores: Floats  # of the knots

    @classmethod
    def of(cls, name: str, marginal: Marginal) -> "Input":
        bins = marginal.bins
        if bins is None:
            return cls(name=name, levels=marginal.levels, knots=np.zeros(0), scores=np.zeros(0))
        knots = np.unique(bins.quantile(RANKS))
        scores = ndtri(bins.middle_rank(knots).clip(RANKS[0], RANKS[-1]))
        return cls(name=name, levels=marginal.levels, knots=knots, scores=scores)

    @property
    def width(self) -> int:
        return len(self.levels) + 2 * bool(len(self.knots))


def input_matrix(inputs: list[Input], known: Values, rows: int) -> Floats:
    """Shaped (rows, inputs)."""
    matrix = np.zeros((sum(one.width for one in inputs), rows), np.float32)
    start = 0
    for one in inputs:
        values = known[one.name]
        end = start + len(one.levels)
        if len(one.levels):
            matrix[start:end] = (values == one.levels[:, None]) | (np.isnan(values) & np.isnan(one.levels)[:, None])
        if len(one.knots):
            matrix[end] = np.interp(values, one.knots, one.scores)
            matrix[end + 1] = np.abs(matrix[end]) - 0.8
            if len(one.levels):
                matrix[end : end + 2] *= ~matrix[start:end].any(axis=0)
        start += one.width
    matrix[np.isnan(matrix)] = 0
    return matrix.T


def plain_inputs(inputs: list[Input], names: Collection[str]) -> tuple[Ints, Bools]:
    """Where the indicators and the scores of these columns stand, and which of them are indicators."""
    places: list[int] = []
    indicators: list[int] = []
    start = 0
    for one in inputs:
        if one.name in names:
            places += range(start, start + len(one.levels) + bool(len(one.knots)))
            indicators += range(start, start + len(one.levels))
        start += one.width
    return np.array(places, np.int64), np.isin(places, indicators)
