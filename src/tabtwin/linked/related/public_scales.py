"""Quantities with a distribution of their own for each public row, as the day of submission has for each assessment."""

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.columns.column import Values
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.columns.scales import FEWEST_PEOPLE, Scales
from tabtwin.linked.entropy import code_length
from tabtwin.rules.kinds import DERIVED, Columns

LEAST_SAVED = 0.15  # in nats a row
FEWEST_VALUES = 10  # with fewer, a network learns each one's share


def public_scales(
    columns: Columns, values: Values, labels: Values, people: Ints, settings: ColumnSettings
) -> dict[str, Scales]:
    """Each of `labels` says which row of a public table a row points at."""
    found = {}
    for name, column in columns.items():
        if not (labels and column.grid and column.grid.width) or name.startswith(DERIVED):
            continue
        quantities = column.quantities(values[name])
        if len(np.unique(quantities)) < FEWEST_VALUES:
            continue
        saved = {source: _saved(quantities, own, column.grid.width) for source, own in labels.items()}
        source = max(saved, key=saved.__getitem__)
        if saved[source] > LEAST_SAVED:
            found[name] = Scales.fitted(quantities, source, labels[source], settings=settings, people=people)
    return {name: scales for name, scales in found.items() if scales.cells}


def _saved(quantities: Floats, labels: Floats, width: float) -> float:
    """Against groups of the same sizes that are dealt at random, since a small group always looks narrower."""
    rows = np.flatnonzero(~np.isnan(quantities + labels))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(labels[rows])) + 1

    def length(order: Ints) -> float:
        groups = [group for group in np.split(quantities[order], starts) if len(group) >= FEWEST_PEOPLE]
        return sum(len(group) * code_length(group, width) for group in groups) / max(len(rows), 1)

    return length(np.random.default_rng(0).permutation(rows)) - length(rows)
