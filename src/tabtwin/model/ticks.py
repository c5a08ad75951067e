"""Gives a tick-all answer one option where the draw gave it none, if every real answer has one."""

import numpy as np

from tabtwin.arrays import Rng
from tabtwin.columns.column import Values
from tabtwin.model.variables import VariableMap
from tabtwin.notations.composite.options import Options
from tabtwin.tables.table import Layout


def with_a_tick(values: Values, layout: Layout, variables: VariableMap, known: Values, rng: Rng) -> Values:
    """Where every real answer has an option, one that was drawn with none gets one, by the options' shares."""
    for composite in layout.composites:
        if not (isinstance(composite.structure, Options) and composite.structure.at_least_one):
            continue
        columns = [variables.columns[name] for name in composite.parts.values()]
        if not all(column.is_flag for column in columns) or any(column.name in known for column in columns):
            continue
        ticks = np.array([column.numbers(values[column.name]) for column in columns])
        rows = np.flatnonzero((ticks == 0).all(axis=0))
        shares = np.nan_to_num(ticks[:, ticks.sum(axis=0) == 1]).sum(axis=1) + 1e-9  # as an answer's only option
        ticks[rng.choice(len(columns), len(rows), p=shares / shares.sum()), rows] = 1
        values = values | {column.name: column.numbers(own) for column, own in zip(columns, ticks, strict=True)}
    return values
