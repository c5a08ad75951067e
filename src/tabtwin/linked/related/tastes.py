"""Links to the rows of a public table as the labels of events, so that people come back to the same ones."""

from collections.abc import Iterable

import numpy as np

from tabtwin.agreement import row_keys
from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.observed import Observed
from tabtwin.columns.tally import Tally
from tabtwin.linked.related.assignment import any_of_group, repeats_earlier
from tabtwin.linked.related.rows_fitting import FEWEST_SEQUENCES

FEWEST_OF_A_KIND = 4  # rows, on average


def kinds_of(labels: Iterable[Floats], count: int) -> Ints:
    """For each of a table's rows, its group by the finest of these columns that has any, such as a product's type."""
    groupings = [np.unique(column, return_inverse=True)[1] for column in labels]
    groupings = [one for one in groupings if len(one) and FEWEST_OF_A_KIND * one.max() < count]
    return max(groupings, key=np.max, default=np.zeros(count, np.int64))


def without_rare_rows(places: Observed[Floats], kinds: Ints, least: int, rng: Rng) -> Floats:
    """A row that few people choose gives way to any of its kind, or of all if its kind is rare too.

    A person who chose the same row again gets the same stand-in again.
    """
    chosen = np.nan_to_num(places.values, nan=-1).astype(np.int64)
    own_kinds = np.append(kinds, -1)[chosen]

    def is_rare(codes: Ints) -> Bools:
        tally = Tally.of(places.with_values(codes + 0.0))
        return np.isin(codes, tally.values[tally.people < least]) & (chosen >= 0)

    of_kind = any_of_group(own_kinds, kinds, rng)
    stand_ins = np.where(is_rare(own_kinds), rng.integers(max(len(kinds), 1), size=len(chosen)), of_kind)
    _, first, pairs = np.unique(
        row_keys([places.person_numbers + 0.0, places.values]), return_index=True, return_inverse=True
    )
    return np.where(is_rare(chosen), stand_ins[first][pairs], places.values)


def _holders(owners: Ints, is_held: Bools) -> int:
    return len(np.unique(owners[is_held]))


def varies(owners: Ints, parents: Floats) -> bool:
    """Whether enough owners choose several parents."""
    return _holders(owners, (np.diff(owners, prepend=-1) == 0) & (parents != np.roll(parents, 1))) >= FEWEST_SEQUENCES


def comes_back(owners: Ints, parents: Floats) -> bool:
    """Whether enough owners choose a parent again, after another."""
    is_return = repeats_earlier([owners + 0.0, parents]) & (parents != np.roll(parents, 1)) & ~np.isnan(parents)
    return _holders(owners, is_return) >= FEWEST_SEQUENCES
