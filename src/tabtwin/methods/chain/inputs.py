"""The matrix of inputs that the networks read, filled in variable by variable."""

import itertools

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.methods.chain.encoding import LARGEST_INPUT, Encoding

FEWEST_REGRESSION_ROWS = 50
MOST_REGRESSION_ROWS = 6_000
LEAST_CORRELATION = 0.85  # of a value with its score; a lognormal with a deviation of 1 has about that
WIDEST_GAP = 0.2  # in standard deviations
RIDGES = (0.1, 1, 10, 100, 1e3, 1e4)
LARGEST_USEFUL_RESIDUAL = 0.8  # as a share of the score's deviation; a larger one would only repeat the score


class Inputs:
    """A row of ones, then a block for each variable in the chain's order. The matrix is shaped (inputs, rows).

    A quantity's last input is its residual from a linear regression on the earlier inputs. Among collinear columns
    that small difference, such as rooms for each household, is what later columns depend on.
    """

    def __init__(self, encodings: list[Encoding], rows: int) -> None:
        ends = list(itertools.accumulate((encoding.width for encoding in encodings), initial=1))
        self.blocks = [slice(start, end) for start, end in itertools.pairwise(ends)]
        self.encodings = encodings
        self.matrix = np.zeros((ends[-1], rows), np.float32)
        self.matrix[0] = 1

    def of_parents(self, position: int, parents: Ints) -> Floats:
        if len(parents) == position:  # all the earlier ones, which needs no copy
            return self.matrix[: self.blocks[position].start]
        return np.concatenate([self.matrix[:1], *(self.matrix[self.blocks[parent]] for parent in parents)])

    def write(self, position: int, values: Floats, choices: Ints, copied: Floats | None = None) -> None:
        """Where a value is a code for a copy, the inputs show both the code and what was `copied`."""
        encoding = self.encodings[position]
        block = self.matrix[self.blocks[position]]
        if copied is None:
            encoding.write_inputs(values, choices, block)
            return
        encoding.write_inputs(copied, encoding.choices(copied), block)
        on_mass = np.flatnonzero(choices < len(encoding.masses))
        block[choices[on_mass], on_mass] = 1

    def write_residual(self, position: int, predictors: Floats, weights: Floats | None, choices: Ints) -> None:
        """`weights` has one for each predictor, then one for the score."""
        if weights is None:
            return
        residual = weights[-1] * self._score(position) - weights[:-1] @ predictors
        in_body = choices == len(self.encodings[position].masses)
        self.matrix[self.blocks[position].stop - 1] = np.clip(residual, -LARGEST_INPUT, LARGEST_INPUT) * in_body

    def fit_residual(self, position: int, predictors: Floats, choices: Ints) -> Floats | None:
        """Weights that give a standardised residual; None where the predictors explain too little."""
        encoding = self.encodings[position]
        rows = np.flatnonzero(choices == len(encoding.masses))[:MOST_REGRESSION_ROWS]
        if not (encoding.body and encoding.marginal.bins) or len(rows) < FEWEST_REGRESSION_ROWS:
            return None
        score = self._score(position)[rows].astype(float)
        slopes, deviation = ridge_regression(predictors[:, rows], score)
        if deviation > LARGEST_USEFUL_RESIDUAL * score.std():
            return None
        return np.asarray((np.append(slopes, 1) / deviation).astype(np.float32))

    def matched_scale(self, position: int, *, has_mixed_units: bool) -> Floats:
        """A body's standardised values. Its scores, if a long tail, a gap or one of its units would rule the mean."""
        encoding = self.encodings[position]
        bins = encoding.marginal.bins
        if not (encoding.body and bins):
            return np.zeros(0)
        score = self._score(position)
        value = self.matrix[self.blocks[position].start + len(encoding.masses) + 1]
        correlation = value @ score / (np.linalg.norm(value) * np.linalg.norm(score) + 1e-30)
        is_central = np.abs(np.cumsum(bins.share)[:-1] - 0.5) < 0.48
        widest_gap = (bins.low[1:] - bins.high[:-1] - bins.grid.width)[is_central].max(initial=0)
        is_smooth = correlation > LEAST_CORRELATION and widest_gap < WIDEST_GAP * encoding.parameters.deviation
        return value if is_smooth and not has_mixed_units else score

    def _score(self, position: int) -> Floats:
        return np.asarray(self.matrix[self.blocks[position].start + len(self.encodings[position].masses)])


def ridge_regression(design: Floats, response: Floats) -> tuple[Floats, float]:
    """The slopes and the residuals' deviation, with the penalty chosen by generalised cross-validation."""
    rows = len(response)
    eigenvalues, eigenvectors = np.linalg.eigh((design @ design.T).astype(float))
    eigenvalues = np.maximum(eigenvalues, 0)
    projected = eigenvectors.T @ (design @ response)

    def deviation(ridge: float) -> float:
        slopes = projected / (eigenvalues + ridge)
        degrees_of_freedom = (eigenvalues / (eigenvalues + ridge)).sum()
        squares = max(response @ response - 2 * slopes @ projected + slopes**2 @ eigenvalues, 1e-4 * rows)
        return float((squares / rows) ** 0.5 / max(1 - degrees_of_freedom / rows, 0.01))

    ridge = min(RIDGES, key=deviation)
    return eigenvectors @ (projected / (eigenvalues + ridge)), deviation(ridge)
