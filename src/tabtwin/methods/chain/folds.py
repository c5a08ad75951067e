"""Shuffling the training rows into folds, each of which can validate a network."""

import itertools

import numpy as np

from tabtwin.arrays import Ints, Rng

MOST_FOLD_ROWS = 1_500  # enough to rank checkpoints; more would only cost time


def shuffled_folds(groups: Ints, most_rows: int, rng: Rng) -> tuple[Ints, list[slice]]:
    """At most `most_rows` rows in random order, and the runs of them that are folds.

    No group spans two folds, unless one has more than half a fold's rows.
    """
    rows = rng.permutation(len(groups))[:most_rows]
    fold_rows = max(int(min(0.15 * len(rows), 150 + 0.05 * len(rows), MOST_FOLD_ROWS)), 1)
    renumbered = rng.permutation(groups.max() + 1)[groups[rows]]
    _, group_of_row, group_rows = np.unique(renumbered, return_inverse=True, return_counts=True)
    folds = ((np.cumsum(group_rows) - group_rows) // fold_rows)[group_of_row]
    if group_rows.max() > fold_rows / 2:  # a few records make up the table, so repeating them tells nothing
        folds = np.arange(len(rows)) // fold_rows
    # Rows of one group that are side by side would share a batch, so each fold stays shuffled within.
    rows = rows[np.argsort(folds, kind="stable")]
    ends = np.cumsum(np.bincount(folds)).tolist()
    return rows, [slice(start, end) for start, end in itertools.pairwise([0, *ends[:-1]])]  # the last is short
