"""What a model is given, as coarse columns that take few inputs and hold nothing rare."""

from dataclasses import replace

import numpy as np

from tabtwin.arrays import Floats, Ints, positions
from tabtwin.columns.column import Column, Values
from tabtwin.columns.fitting import ColumnSettings, label_marginal, quantity_marginal
from tabtwin.columns.grid import find_grid
from tabtwin.columns.marginal import Marginal
from tabtwin.columns.observed import Observed
from tabtwin.rules.across import label_column, number_column

MOST_LABELS = 40
OTHER = -2.0  # the code of all the rarer labels
LEAST_SPIKE = 0.04  # of the rows
FITTED_ROWS = 10_000


def take(values: Values, rows: Ints) -> Values:
    return {name: column[rows] for name, column in values.items()}


class ContextColumns:
    """Fits the marginal of each given column once, for all the models of the same rows."""

    def __init__(self, known: Observed[Values], labels: set[str], settings: ColumnSettings, *, codes: Values) -> None:
        """`codes` are the numbers that mean missing, for the columns that have any."""
        self._codes = codes
        self._known = known
        self._labels = labels
        self._settings = replace(settings, marginal="adaptive")
        self._marginals: dict[str, Marginal] = {}

    def column(self, name: str) -> Column:
        return label_column(name, 0) if name in self._labels else number_column(name)

    def marginal(self, name: str) -> Marginal:
        if name not in self._marginals:
            self._marginals[name] = (
                _common_labels(self._known.column(name)) if name in self._labels else self._coarse(name)
            )
        return self._marginals[name]

    def _coarse(self, name: str) -> Marginal:
        some = self._known.column(name).take(slice(None, None, self._known.rows // FITTED_ROWS + 1))
        marginal = quantity_marginal(some, find_grid(some.values), self._settings, self._codes.get(name, np.zeros(0)))
        if marginal.bins is None:
            return marginal
        return replace(marginal, spikes=marginal.spikes[marginal.bins.share[marginal.spikes] >= LEAST_SPIKE])


def _common_labels(observed: Observed[Floats]) -> Marginal:
    codes = observed.values
    levels, counts = np.unique(codes, return_counts=True)
    common = levels[np.argsort(-counts, kind="stable")[:MOST_LABELS]]
    return label_marginal(observed.with_values(np.where(positions(codes, common) < 0, OTHER, codes)))


def within_marginal(values: Floats, marginal: Marginal) -> Floats:
    """Each value, or one that the marginal has in its place. A twin's history may go where no real one did."""
    if marginal.bins is None:
        is_level = positions(values, marginal.levels) >= 0
        stand_in = OTHER if OTHER in marginal.levels else marginal.levels[marginal.shares.argmax()]
        return np.where(is_level, values, stand_in)
    bins = marginal.bins
    quantities = np.where(np.isnan(values), bins.low[len(bins.low) // 2], values)
    if len(marginal.spikes) == len(bins.low):
        quantities = bins.low[np.searchsorted(bins.low[:-1] / 2 + bins.low[1:] / 2, quantities)]
    quantities = np.minimum(np.maximum(quantities, bins.low[0]), bins.high[-1])
    return np.where(positions(values, marginal.levels) >= 0, values, quantities) if len(marginal.levels) else quantities
