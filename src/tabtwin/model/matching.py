"""Rejection sampling that many rows share: a freely drawn row goes to any row that wants its values."""

import numpy as np
from scipy.special import ndtri

from tabtwin.agreement import CodedColumn, joint_keys
from tabtwin.arrays import Floats, Ints, Rng, positions
from tabtwin.columns.marginal import Marginal
from tabtwin.model.table_model import TableModel
from tabtwin.threads import parallel_map

COMMON_SHARE = 0.005  # a value with more of the rows must be met exactly
STRATUM_WIDTH = 0.1  # in normal scores, for rarer quantities; it blurs 0.1% of their variance
LARGEST_SCORE = 3.5
FEWEST_DRAWS = 1_024


def matched_draws(model: TableModel, wanted: dict[int, Floats], cost: int, rng: Rng) -> tuple[Ints, Floats]:
    """The rows that found a draw with their `wanted` variables, and those draws. None is used twice.

    It stops when a match takes more free draws than `cost`, for which the caller can serve a row by other means.
    """
    marginals = model.variables.generator_marginals
    keys = _keys(marginals, wanted)
    pending = np.arange(len(keys))
    rows = [pending[:0]]
    draws: list[Floats] = [np.zeros((len(marginals), 0))]

    def free_draws(stream: Rng) -> Floats:
        return model.generate(half, stream, {}).values

    half = max(len(keys), FEWEST_DRAWS) // 2
    while len(pending) * cost > 4 * half:
        pool = np.hstack(parallel_map(free_draws, rng.spawn(2)))
        served, partners = _pairs(keys[pending], _keys(marginals, {position: pool[position] for position in wanted}))
        rows.append(pending[served])
        draws.append(pool[:, partners])
        pending = np.delete(pending, served)
        if len(served) * cost < 4 * half:  # the next pool would serve about half as many
            break
        half = max(len(keys) // 2, FEWEST_DRAWS) // 2
    return np.concatenate(rows), np.hstack(draws)


def _keys(marginals: list[Marginal], values: dict[int, Floats]) -> Ints:
    strata = [_strata(marginals[position], own) for position, own in values.items()]
    return joint_keys([CodedColumn("", codes, ordered=False) for codes in strata])


def _strata(marginal: Marginal, values: Floats) -> Ints:
    """A number for each value, shared by those that may stand for each other."""
    levels = positions(values, marginal.levels) + 1
    if marginal.bins is None:
        return levels
    numbers = np.nan_to_num(values)
    start, end = marginal.bins.ranks(numbers, numbers)
    middle = (start + end) / 2
    by_score = (np.clip(ndtri(middle), -LARGEST_SCORE, LARGEST_SCORE) + LARGEST_SCORE) // STRATUM_WIDTH
    by_value = middle // (COMMON_SHARE / 2)  # no two common values have ranks as close as that
    stratum = np.where(end - start < COMMON_SHARE, 2 * by_score, 2 * by_value + 1).astype(np.int64)
    return np.where(marginal.is_quantity(values), len(marginal.levels) + 1 + stratum, levels)


def _pairs(wanted: Ints, offered: Ints) -> tuple[Ints, Ints]:
    """Positions in each, such that the k-th row that wants a key gets the k-th that offers it."""
    by_wanted = np.argsort(wanted, kind="stable")
    by_offered = np.argsort(offered, kind="stable")
    wanted = wanted[by_wanted]
    offered = offered[by_offered]
    place_in_queue = np.arange(len(wanted)) - np.searchsorted(wanted, wanted)
    partners = np.searchsorted(offered, wanted) + place_in_queue
    is_served = partners < np.searchsorted(offered, wanted, "right")
    return by_wanted[is_served], by_offered[partners[is_served]]
