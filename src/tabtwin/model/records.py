"""Telling a record that was entered twice from two that are equal by chance."""

import numpy as np

from tabtwin.arrays import Floats, Ints, row_groups

FINEST_VARIABLES = 3


def repeated_records(values: Floats) -> Ints:
    """A number for each row, which equal rows share unless chance explains them. `values` is (variables, rows).

    Where rows are equal by chance, others are equal to them in all variables but one. To hold such rows out together
    would validate a model only on values that it never saw, and no dependence would ever pass.
    """
    records = row_groups(values.T)
    _, first, records = np.unique(records, return_index=True, return_inverse=True)
    if len(first) == len(records):
        return records
    distinct = values[:, first]
    has_neighbour = np.full(len(first), len(values) == 1)
    finest = np.argsort([-len(np.unique(row)) for row in distinct], kind="stable")[:FINEST_VARIABLES]
    for variable in finest if len(values) > 1 else ():
        others = row_groups(np.delete(distinct, variable, axis=0).T)
        has_neighbour |= np.bincount(others)[others] > 1
    return np.where(has_neighbour[records], len(first) + np.arange(len(records)), records)
