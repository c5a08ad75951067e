"""Quantities with a distribution of their own for each public row, as the day of submission has for each assessment."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tabtwin.arrays import Floats, Ints
from tabtwin.columns.bins import Bins
from tabtwin.columns.column import Values
from tabtwin.columns.fitting import ColumnSettings, quantity_marginal
from tabtwin.columns.observed import Observed
from tabtwin.columns.scales import FEWEST_PEOPLE, Scales
from tabtwin.linked.entropy import code_length
from tabtwin.rules.kinds import DERIVED, Columns

LEAST_SAVED = 0.15  # in nats a row
FEWEST_VALUES = 10  # with fewer, a network learns each one's share
LEAST_GAIN = 0.02  # in nats a row
MOST_POINTS = 2_000
DETAIL_WIDTH = 3.0  # in steps of the grid
TINY = 1e-6


def public_scales(
    columns: Columns, real: Observed[Values], labels: Values, settings: ColumnSettings
) -> dict[str, Scales]:
    """Each of `labels` says which row of a public table a row points at."""
    found = {}
    for name, column in columns.items():
        if not (labels and column.grid and column.grid.width) or name.startswith(DERIVED):
            continue
        quantities = column.quantities(real.values[name])
        if len(np.unique(quantities)) < FEWEST_VALUES:
            continue
        saved = {source: _saved(quantities, own, column.grid.width) for source, own in labels.items()}
        source = max(saved, key=saved.__getitem__)
        if saved[source] > LEAST_SAVED:
            scales = Scales.fitted(real.with_values(quantities), source, labels[source], settings)
            overall = quantity_marginal(real.with_values(quantities), column.grid, settings, np.zeros(0)).bins
            assert overall
            groups = [quantities[(labels[source] == key) & ~np.isnan(quantities)] for key in scales.keys]
            found[name] = replace(scales, bins=_with_shared_detail(scales.bins, overall, groups))
    return {name: scales for name, scales in found.items() if scales.bins}


def _with_shared_detail(scales: list[Bins], overall: Bins, groups: list[Floats]) -> list[Bins]:
    """Give each label the fine pattern of the whole column, such as of weeks, where that fits its rows better."""
    low, high = overall.span
    if not scales or high - low > MOST_POINTS * overall.grid.width:
        return scales
    points = np.unique(overall.grid.snap(np.arange(low, high + overall.grid.width / 2, overall.grid.width)))
    shares = _shares(overall, points)
    detail = (shares + TINY) / (gaussian_filter1d(shares, DETAIL_WIDTH) + TINY)
    detailed = []
    gain = 0.0
    for bins, values in zip(scales, groups, strict=True):
        plain = _shares(bins, points)
        weights = np.where(np.isin(points, bins.low[bins.single]), plain, plain * detail)
        if not weights.any():
            return scales
        weights /= weights.sum()
        at = np.searchsorted(points, values).clip(0, len(points) - 1)
        gain += np.log((weights[at] + TINY) / (plain[at] + TINY)).sum()
        detailed.append(Bins.of_values(points[weights > 0], len(values) * weights[weights > 0], overall.grid))
    return detailed if gain > LEAST_GAIN * sum(map(len, groups)) else scales


def _shares(bins: Bins, points: Floats) -> Floats:
    start, end = bins.ranks(points, points)
    return np.asarray(end - start)


def _saved(quantities: Floats, labels: Floats, width: float) -> float:
    """Against groups of the same sizes that are dealt at random, since a small group always looks narrower."""
    rows = np.flatnonzero(~np.isnan(quantities + labels))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(labels[rows])) + 1

    def length(order: Ints) -> float:
        groups = [group for group in np.split(quantities[order], starts) if len(group) >= FEWEST_PEOPLE]
        return sum(len(group) * code_length(group, width) for group in groups) / max(len(rows), 1)

    return length(np.random.default_rng(0).permutation(rows)) - length(rows)
