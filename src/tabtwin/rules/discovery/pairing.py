"""A value of one column goes with only a few of another's, and hardly any row has a pair of its own."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.columns.codecs import NumberCodec
from tabtwin.columns.column import Column, ValuesView
from tabtwin.columns.observed import Observed
from tabtwin.columns.suppression import is_suppressed
from tabtwin.rules.discovery import EVIDENCE, MOSTLY
from tabtwin.rules.discovery.constants import roundest
from tabtwin.rules.kinds import Columns, pairs_of
from tabtwin.rules.pairs import Pairs, classes_of
from tabtwin.schema.profiles import FEW_VALUES, MANY_VALUES

MOST_COLUMNS = 120
MOST_OF_CHANCE = 0.2  # a key's share of unusual pairs, beside that of unrelated columns
LEAST_GAIN = 0.02  # of the rows
BANDS = 10
ROWS_A_BAND = 30


@dataclass(frozen=True)
class _Classes:
    name: str
    levels: Ints
    codes: Ints
    is_shown: Bools

    @classmethod
    def of(cls, column: Column, values: Floats, cuts: Floats | None = None) -> "_Classes":
        levels, codes = np.unique(classes_of(column, values, cuts), return_inverse=True)
        return cls(column.name, levels, codes, ~is_suppressed(column, values))

    @property
    def count(self) -> int:
        return len(self.levels)


@dataclass(frozen=True)
class _Table:
    """The pairs that occur."""

    keys: Ints
    results: Ints
    rows: Ints
    holders: Ints

    @classmethod
    def of(cls, source: _Classes, own: _Classes, people: Ints | None = None) -> "_Table":
        is_shown = source.is_shown & own.is_shown
        joint = (source.codes * own.count + own.codes)[is_shown]
        size = source.count * own.count
        cells, rows = _counted(joint, size)
        holders = rows if people is None else _counted(np.unique(people[is_shown] * size + joint) % size, size)[1]
        return cls(cells // own.count, cells % own.count, rows, holders)

    def gains(self, least: int) -> Floats:
        """For each key, the people whom chance would give an unusual pair, less the fresh ones who would have one.

        It is 0 for a key that may go with anything, as far as its few people show.
        """
        is_usual = self.holders >= least
        sizes = np.bincount(self.keys, self.holders)
        shares = np.bincount(self.results, self.holders) / max(self.holders.sum(), 1)
        by_chance = np.bincount(self.keys, shares[self.results] * is_usual).clip(1e-9, 1)
        fresh = np.bincount(self.keys, self.holders * (self.holders <= least))  # nobody is evidence for their own pair
        evidence = (sizes - fresh - np.bincount(self.keys, self.holders > least)) * -np.log(by_chance)
        is_closed = fresh <= sizes * np.minimum(MOST_OF_CHANCE * (1 - by_chance), 1 - MOSTLY)
        return np.where(is_closed & (evidence > EVIDENCE / 3), sizes * (1 - by_chance) - fresh, 0)


def _counted(cells: Ints, size: int) -> tuple[Ints, Ints]:
    if size > 4 * len(cells):
        return np.unique(cells, return_counts=True)
    counts = np.bincount(cells)
    return np.flatnonzero(counts), counts[counts > 0]


def find_pairs(values: ValuesView, columns: Columns, least: int, given: Collection[str]) -> Iterator[list[Pairs]]:
    """Those that rule out most come first. The coarser column gives way, since its shares then hardly move."""
    coded = [one for name, column in columns.items() if (one := _Classes.of(column, values[name])).count > 1]
    coded = sorted(coded, key=lambda one: one.name in given)[:MOST_COLUMNS]
    ranked = (
        sorted(two, key=lambda one: one.count) for two in itertools.combinations(coded, 2) if two[0].name not in given
    )
    pairs = [(coarse, fine) for coarse, fine in ranked if not _is_banded(columns[coarse.name], fine)]
    many = [one for one in coded if one.count > FEW_VALUES]
    numbers = [one for name, one in columns.items() if name not in given and many and _is_banded(one, many[0])]
    for column in numbers[:MOST_COLUMNS]:
        banded = _Classes.of(column, values[column.name], _cuts(column, values[column.name]))
        pairs += [(banded, fine) for fine in many]
    found = []
    for coarse, fine in pairs:
        if not (fine.is_shown & coarse.is_shown).any():
            continue
        gain = _Table.of(fine, coarse).gains(least).sum()
        if gain > max(LEAST_GAIN * len(fine.codes), EVIDENCE):
            options = [pairs_of(coarse.name, fine.name), pairs_of(fine.name, coarse.name)]
            found.append((gain, options[: 1 + (fine.count <= FEW_VALUES)]))
    return (options for _, options in sorted(found, key=lambda one: -one[0]))


def _is_banded(column: Column, source: _Classes) -> bool:
    """A generator learns the range of each of a few labels by itself."""
    return isinstance(column.codec, NumberCodec) and source.count > FEW_VALUES


def _cuts(column: Column, values: Floats) -> Floats:
    """Round numbers that are near some quantiles."""
    own = column.quantities(values)
    own = own[~np.isnan(own) & (own != 0)]
    if len(own) < ROWS_A_BAND * BANDS:
        return np.zeros(0)
    ranks = np.arange(1, BANDS) / BANDS
    near = np.quantile(own, [ranks - 0.2 / BANDS, ranks + 0.2 / BANDS])
    return np.unique([0, *(roundest(low, high) for low, high in near.T)])


def with_pairs(rule: Pairs, real: Observed[ValuesView], columns: Columns, least: int) -> Pairs:
    """Those that enough people have. Among many labels, nearly all the others are impossible, and none is kept."""
    source = _Classes.of(columns[rule.source], real.values[rule.source])
    column, values = columns[rule.column], real.values[rule.column]
    rule = replace(rule, cuts=_cuts(column, values)) if _is_banded(column, source) else rule
    own = _Classes.of(column, values, rule.cuts)
    if not (source.is_shown & own.is_shown).any():
        return rule
    table = _Table.of(source, own, real.person_numbers)
    is_listed = table.gains(least)[table.keys] > 0
    if 2 * table.holders[is_listed].sum() > table.holders.sum():  # as most keys are so, the small ones are too
        is_listed |= np.bincount(table.keys)[table.keys] == 1
    usual = is_listed & (table.holders >= least)
    return replace(
        rule,
        keys=source.levels[table.keys[usual]] + 0.0,
        results=own.levels[table.results[usual]] + 0.0,
        weights=table.rows[usual] + 0.0,
        unusual=float(f"{table.rows[is_listed & ~usual].sum() / real.rows:.1g}") * (own.count <= MANY_VALUES),
    )
