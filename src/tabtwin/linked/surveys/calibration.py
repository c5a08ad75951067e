"""Raking: the least change of the weights, in entropy, that gives them some totals (Deville and Särndal, 1992)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from tabtwin.arrays import Floats, Ints
from tabtwin.linked.surveys.rows import Place, SurveyRows, cell_numbers

STEPS = 30
EXACT = 1e-3  # the slack of a total that must be met, in mean weights
OWN_ERROR = 0.1  # of a twin's own total, as a share of it


@dataclass(frozen=True, kw_only=True)
class Margin:
    """The weighted totals of some combinations of labels. With no columns, it is that of all rows."""

    columns: list[Place]
    cells: Floats  # shaped (combinations, columns)
    totals: Floats
    slack: float = EXACT  # by how many mean weights a total may be missed, to spare a factor of e
    sigma: float = 0.0  # of a budget's noise


@dataclass(frozen=True, kw_only=True)
class Weighting:
    weight: Place
    margins: list[Margin]  # with none, the weights are only scaled to the sample's size
    shared_by: Literal["row", "person", "cluster"] = "row"
    is_given: bool = False  # the totals are the user's, whatever part of the rows was fitted
    spread: float = 1.0  # nearly the greatest weight over the mean one

    @property
    def total(self) -> float | None:
        return float(self.margins[0].totals.sum()) if self.margins else None

    def calibrated(self, rows: SurveyRows, groups: Ints, share: float) -> Floats:
        """Weights that have this share of the totals. The rows of a group get one factor."""
        weights = rows.weights(self.weight)
        if not weights.any():
            return weights
        weights *= share * self.margins[0].totals.sum() / weights.sum()
        indicators = sparse.hstack([_indicators(rows, self.weight.table, margin) for margin in self.margins]).tocsr()
        totals = share * np.concatenate([margin.totals for margin in self.margins])
        slacks = [
            one.slack * weights.mean() + share * (one.sigma / OWN_ERROR) ** 2 / one.totals for one in self.margins
        ]
        is_met = indicators.T @ weights > 0  # a total with no row cannot be
        return raked(weights, indicators[:, is_met], totals[is_met], np.concatenate(slacks)[is_met], groups)


def _indicators(rows: SurveyRows, table: str, margin: Margin) -> sparse.csr_array:
    cells = cell_numbers(rows.matrix(margin.columns, table), margin.cells)
    inside = np.flatnonzero(cells >= 0)
    return sparse.csr_array((np.ones(len(inside)), (inside, cells[inside])), (len(cells), len(margin.cells)))


def raked(weights: Floats, indicators: sparse.csr_array, totals: Floats, slacks: Floats, groups: Ints) -> Floats:
    """Newton's method on the dual. Each total is missed by its slack times its multiplier."""
    members = sparse.csr_array((weights, (groups, np.arange(len(groups)))))
    own = members.sum(axis=1)
    shares = sparse.diags_array(1 / np.maximum(own, 1e-300)) @ members @ indicators
    multipliers = np.zeros(len(totals))
    for _ in range(STEPS):
        moved = own * np.exp(shares @ multipliers)
        curvature = shares.T @ sparse.diags_array(moved) @ shares + sparse.diags_array(slacks)
        step = np.atleast_1d(spsolve(curvature.tocsc(), totals - shares.T @ moved - slacks * multipliers))
        size = float(np.abs(shares @ step).max())
        multipliers += step / max(size, 1)
        if size < 1e-6:
            break
    return np.asarray(weights * np.exp(shares @ multipliers)[groups])
