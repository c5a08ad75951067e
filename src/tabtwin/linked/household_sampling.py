"""Drawing households in which every pointer finds a member who fits.

To draw the others again until they fit would favour small families, which fit most easily. So each gets, from many new
ones of its size that fit, the one whose members' roles are most like its own.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from tabtwin.arrays import Bools, Floats, Ints, Rng, positions
from tabtwin.columns.column import Values
from tabtwin.linked.context import take
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.names import ROWS_LEFT
from tabtwin.linked.sequence_protocol import SequenceRows
from tabtwin.model.members.model import Members
from tabtwin.schema.sequences import Sequences

CANDIDATES = 8  # for each household, in a round
ROUNDS = 3
MATCHED_AT_ONCE = 500


def fitting_households(
    generator: TableGenerator, members: Members, first: Values, lengths: Ints, rng: Rng
) -> SequenceRows:
    """One for each first row, of its length."""
    drawn = generator.completed(first, lengths, rng, {})
    for _ in range(ROUNDS):
        unfit = np.flatnonzero(_are_unfit(members, drawn, len(lengths), rng))
        if not len(unfit):
            break
        sources = np.repeat(unfit, CANDIDATES)
        others = _like(generator, take(first, sources), lengths[sources], rng)
        is_fit = ~_are_unfit(members, others, len(sources), rng) & np.isin(np.arange(len(sources)), others.owners)
        wanted, offered = _roles(members, drawn, len(lengths)), _roles(members, others, len(sources))
        takers = np.full(len(sources), -1)
        for length in np.unique(lengths[unfit]):
            alike = unfit[lengths[unfit] == length]
            for some in np.array_split(alike, len(alike) // MATCHED_AT_ONCE + 1):
                free = np.flatnonzero(np.isin(sources, some) & is_fit)
                rows, columns = linear_sum_assignment(cdist(wanted[some], offered[free], "cityblock"))
                takers[free[columns]] = some[rows]
        taken = SequenceRows(others.values, takers[others.owners]).only(np.flatnonzero(takers[others.owners] >= 0))
        drawn = SequenceRows.merged([drawn.only(np.flatnonzero(~np.isin(drawn.owners, takers))), taken])
    return drawn


def _like(generator: TableGenerator, first: Values, lengths: Ints, rng: Rng) -> SequenceRows:
    """With the same traits. Most have a new head too, since some heads fit no family."""
    traits = {name: first[name] for name in generator.traits}
    new, weights = generator.first_rows({ROWS_LEFT: lengths + 0.0}, rng, {}, traits)
    is_new = (weights > 0) & (np.arange(len(lengths)) % 4 > 0)
    return generator.completed(
        {name: np.where(is_new, new[name], own) for name, own in first.items()}, lengths, rng, {}
    )


def _are_unfit(members: Members, rows: SequenceRows, count: int, rng: Rng) -> Bools:
    return np.bincount(rows.owners, members.are_unfit(rows.values, Sequences.of(rows.owners), rng), count) > 0


def _roles(members: Members, rows: SequenceRows, count: int) -> Floats:
    """How many members of each household have each label that bears most on a pointer."""
    tables = [next((one for one in pointer.tables if len(one.labels)), None) for pointer in members.pointers]
    labels = {table.column: table.labels for table in tables if table}
    counts = [
        np.bincount(rows.owners, positions(rows.values[name], own) == place, count)
        for name, own in labels.items()
        for place in range(len(own))
    ]
    return np.column_stack([np.zeros(count), *counts])
