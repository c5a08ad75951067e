"""Keeping a model from remembering who has a label that few people have, in a column of many such.

Rare labels that fix the same coarse columns, or mostly go with the same labels, are pooled with their neighbours in
spelling. Within a pool they are dealt out again, so a model can learn what goes with the pool, and nothing more.
"""

import numpy as np

from tabtwin.agreement import row_keys
from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.association import midranks
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, Values
from tabtwin.columns.observed import Observed
from tabtwin.schema.profiles import MANY_VALUES
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import FEWEST_PEOPLE

FEW_PEOPLE = 20
POOL_PEOPLE = 200
MOST_NOISE = 0.1  # of a quantity's variance


def with_pooled_labels(columns: dict[str, Column], real: Observed[Values], rng: Rng) -> Values:
    """The fine columns that a label fixes, or nearly fixes, go with it."""
    values = dict(real.values)
    labels = {name: one.codec for name, one in columns.items() if isinstance(one.codec, LabelCodec)}
    done: set[str] = set()
    for name in sorted(labels, key=lambda name: -len(labels[name].labels)):
        if name in done or len(labels[name].labels) <= MANY_VALUES:
            continue
        codes = np.nan_to_num(values[name], nan=-1).astype(np.int64) + 1
        _, first, holdings = np.unique(row_keys([real.person_numbers + 0.0, codes + 0.0]), True, True)
        holders = np.bincount(codes[first])
        rare = 1 + np.flatnonzero((holders[1:] > 0) & (holders[1:] < FEW_PEOPLE))
        if len(rare) <= MANY_VALUES:
            continue
        example = np.zeros(len(holders), np.int64)
        example[codes] = np.arange(len(codes))
        fixed = [other for other, own in values.items() if np.array_equal(own[example][codes], own, equal_nan=True)]
        coarse = [other for other in fixed if len(np.unique(values[other])) <= MANY_VALUES]
        moved = [other for other in fixed if other not in coarse]
        near = [other for other in values if other not in (*fixed, *labels) and _goes_with(codes, values[other])]
        usual = {other: values[other][example] for other in moved if other != name}
        usual |= {other: _middles(codes, _ranks(values[other])) for other in near}
        homes = [values[other][example[rare]] for other in coarse]
        partners = (_commonest(codes, values[other], rare) for other in labels if other not in fixed)
        strata = row_keys(
            [(holders[rare] < FEWEST_PEOPLE) + 0.0, *homes, *(own for own in partners if own is not None)]
        )
        spelling = labels[name].series.rank("ordinal").to_numpy()[rare - 1]
        order = np.lexsort([spelling, *(own[rare] for own in usual.values()), strata])
        pools = _pools(np.unique(strata[order], return_inverse=True)[1], holders[rare[order]])
        dealt = _dealt(codes[first], rare[order], pools, holders, rng)[holdings]
        values |= {other: values[other][example[dealt]] for other in moved}
        for other in near:
            shifted = _ranks(values[other]) + np.nan_to_num(usual[other][dealt] - usual[other][codes])
            rows = np.flatnonzero(np.isin(codes, rare))
            values[other] = values[other].copy()
            values[other][rows[np.argsort(shifted[rows], kind="stable")]] = np.sort(values[other][rows])
        done.update(moved)
    return values


def _ranks(numbers: Floats) -> Floats:
    """A quantity moves along these, so that it keeps its distribution."""
    return np.where(np.isnan(numbers), np.nan, midranks(np.unique(numbers, return_inverse=True)[1]))


def _goes_with(codes: Ints, numbers: Floats) -> bool:
    """Whether a quantity is the label's own but for a little noise, as a product's price is."""
    is_filled = ~np.isnan(numbers) & (codes > 0)
    _, groups, sizes = np.unique(codes[is_filled], return_inverse=True, return_counts=True)
    own = midranks(np.unique(numbers[is_filled], return_inverse=True)[1]) if len(sizes) else np.zeros(0)
    freedom = len(own) - len(sizes)
    if freedom < FEW_PEOPLE:
        return False
    left = own - (np.bincount(groups, own) / sizes)[groups]
    return bool(left @ left / freedom < MOST_NOISE * own.var())


def _commonest(codes: Ints, labels: Floats, rare: Ints) -> Floats | None:
    """Each rare label's usual label of another column, if its rows mostly agree on that, as chance would not."""
    others = np.unique(labels, return_inverse=True)[1]
    size = others.max() + 1
    is_rare = np.isin(codes, rare)
    cells, counts = np.unique((codes * size + others)[is_rare], return_counts=True)
    sizes = np.bincount(codes)[rare]
    agreement = counts @ (counts - 1) / max(int(sizes @ (sizes - 1)), 1)
    chance = np.square(np.bincount(others[is_rare]) / is_rare.sum()).sum()
    if 2 * (agreement - chance) <= 1 - chance:
        return None
    usual = np.zeros(codes.max() + 1)
    cells = cells[np.argsort(counts, kind="stable")]
    usual[cells // size] = cells % size
    return usual[rare]


def _middles(codes: Ints, numbers: Floats) -> Floats:
    """Of each label's filled cells."""
    sizes = np.bincount(codes)
    places = np.cumsum(sizes) - sizes + np.bincount(codes, ~np.isnan(numbers)).astype(np.int64) // 2
    return np.asarray(numbers[np.lexsort([numbers, codes])][places.clip(max=len(codes) - 1)])


def _pools(strata: Ints, holders: Ints) -> Ints:
    """Runs of labels, within each stratum."""
    runs = Sequences.of(strata)
    before = np.cumsum(holders) - holders
    before -= before[runs.starts][runs.owners]
    totals = runs.totals(holders + 0.0).astype(np.int64)[runs.owners]
    places = before * np.maximum(totals // POOL_PEOPLE, 1) // totals
    return np.asarray(np.cumsum((np.diff(places, prepend=0) != 0) | (runs.positions == 0)) - 1)


def _dealt(held: Ints, rare: Ints, own_pools: Ints, holders: Ints, rng: Rng) -> Ints:
    """A new label for each holding."""
    pools = np.full(len(holders), -1)
    pools[rare] = own_pools
    dealt = held.copy()
    for pool in range(pools.max() + 1):
        members = np.flatnonzero(pools[held] == pool)
        is_own = pools[rare] == pool
        shares = _shrunk(holders[rare[is_own]] + 0.0)
        edges = np.cumsum(shares) / shares.sum()
        places = (rng.permutation(len(members)) + rng.random()) / len(members)
        dealt[members] = rare[is_own][np.searchsorted(edges[:-1], places)]
    return dealt


def _shrunk(counts: Floats) -> Floats:
    """Without the part of their spread that is only the luck of who was in the table."""
    kept = max(1 - counts.mean() / max(counts.var(), 1e-9), 0)
    return np.asarray(counts.mean() + kept * (counts - counts.mean()))
