"""The matrix of inputs that the networks read, filled in variable by variable."""

import itertools

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.methods.chain.coding import Coding

TREND_ROWS = 6_000
RIDGES = (0.1, 1, 10, 100, 1e3, 1e4)
WORTH_A_TREND = 0.8  # the residual's deviation, as a share of the score's


class Inputs:
    """A row of ones, then each variable's inputs in the chain's order.

    A quantity's last input is its surprise: its score less its trend in the earlier inputs. Among collinear
    columns that small difference, such as rooms for each household, is what later columns depend on.
    """

    def __init__(self, codings: list[Coding], rows: int) -> None:
        ends = list(itertools.accumulate((coding.width for coding in codings), initial=1))
        self.blocks = [slice(start, end) for start, end in itertools.pairwise(ends)]
        self.codings = codings
        self.matrix = np.zeros((ends[-1], rows), np.float32)
        self.matrix[0] = 1

    def seen_by(self, position: int, parents: Ints) -> Floats:
        if len(parents) == position:
            return self.matrix[: self.blocks[position].start]
        return np.concatenate([self.matrix[:1], *(self.matrix[self.blocks[parent]] for parent in parents)])

    def write(self, position: int, values: Floats, choices: Ints) -> None:
        self.codings[position].write_inputs(values, choices, self.matrix[self.blocks[position]])

    def _score(self, position: int) -> Floats:
        return np.asarray(self.matrix[self.blocks[position].start + len(self.codings[position].masses)])

    def write_surprise(self, position: int, seen: Floats, trend: Floats | None, choices: Ints) -> None:
        """`trend` has a weight for each input seen, then one for the score."""
        if trend is not None:
            surprise = np.clip(trend[-1] * self._score(position) - trend[:-1] @ seen, -4, 4)
            self.matrix[self.blocks[position].stop - 1] = surprise * (choices == len(self.codings[position].masses))

    def fit_trend(self, position: int, seen: Floats, choices: Ints) -> Floats | None:
        """Ridge regression, with the penalty chosen by generalised cross-validation."""
        coding = self.codings[position]
        rows = np.flatnonzero(choices == len(coding.masses))[:TREND_ROWS]
        if not (coding.body and coding.marginal.cells) or len(rows) < 50:
            return None
        design = seen[:, rows]
        score = self._score(position)[rows].astype(float)
        roots, vectors = np.linalg.eigh((design @ design.T).astype(float))
        roots = np.maximum(roots, 0)
        along = vectors.T @ (design @ score)

        def error(ridge: float) -> float:
            weights = along / (roots + ridge)
            freedom = (roots / (roots + ridge)).sum()
            squares = max(score @ score - 2 * weights @ along + weights**2 @ roots, 1e-4 * len(rows))
            return float((squares / len(rows)) ** 0.5 / max(1 - freedom / len(rows), 0.01))

        ridge = min(RIDGES, key=error)
        if error(ridge) > WORTH_A_TREND * score.std():
            return None
        return np.asarray((np.append(vectors @ (along / (roots + ridge)), 1) / error(ridge)).astype(np.float32))
