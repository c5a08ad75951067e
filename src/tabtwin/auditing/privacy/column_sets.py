"""Sets of columns that single people out, such as a day of birth with a postcode, and that the twin repeats."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.agreement import CodedColumn, best_matches, joint_keys
from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.auditing.privacy.identifiers import crowding
from tabtwin.auditing.privacy.regularity import regular_share
from tabtwin.auditing.privacy.singling import Singled, singled_out
from tabtwin.auditing.tables import AuditTables, Capped

MOST_ROWS = 60_000  # of the real table, and of the twin
MOST_MATCHED_CELLS = 400_000_000
MOST_QUERIES = 600
SORTED_ROWS = 2_500_000  # over all the sets that are tried
Positions = tuple[int, ...]


@dataclass(frozen=True)
class RepeatedSet:
    searched: list[str]  # the most telling first
    columns: list[str]  # those, with the others that were copied along with them
    is_whole_row: bool
    singled: Singled


@dataclass(frozen=True)
class ColumnSets:
    tried: int
    suspects: list[RepeatedSet]


@dataclass(frozen=True)
class CodedCells:
    """Each column's real rows, then its synthetic ones."""

    columns: list[CodedColumn]
    quantities: dict[str, Floats]  # the real rows' values, in the columns that have a scale
    owners: Ints  # of the real rows
    is_member: Bools  # of each owner

    @property
    def real(self) -> slice:
        return slice(len(self.owners))

    @property
    def twin(self) -> slice:
        return slice(len(self.owners), None)

    def names(self, positions: Sequence[int]) -> list[str]:
        return [self.columns[position].name for position in positions]

    def keys(self, positions: Positions) -> Ints:
        return joint_keys([self.columns[position] for position in positions])


def search_column_sets(tables: AuditTables, rng: Rng) -> ColumnSets:
    cells = _cells(tables, rng)
    if not cells.columns:
        return ColumnSets(0, [])
    results = {positions: _singled(cells, positions) for positions in _proposals(cells, rng)}
    suspects = [positions for positions, singled in results.items() if _is_suspect(singled, len(results))]
    sets = []
    explained: set[int] = set()
    for positions in sorted(suspects, key=lambda positions: results[positions].clearness, reverse=True):
        whole = list(positions)
        if explained.isdisjoint(positions):  # finding companions is slow, and one copied set has many parts
            whole = _with_companions(cells, positions, results[positions])
            explained.update(whole)
        names = cells.names(whole)
        is_whole_row = len(names) > 1 and set(names) >= set(tables.names)
        searched = cells.names(sorted(positions, key=lambda position: -cells.columns[position].information))
        sets.append(RepeatedSet(searched, names, is_whole_row, _on_schedule(cells, positions, results[positions])))
    return ColumnSets(len(results), sets)


def _singled(cells: CodedCells, positions: Positions) -> Singled:
    keys = cells.keys(positions)
    counts = np.unique(keys[cells.twin], return_counts=True)[1]
    singled = singled_out(keys[cells.real], cells.owners, cells.is_member, keys[cells.twin])
    return replace(singled, twin_repeats=float(counts[counts > 1].sum() / counts.sum()))


def _on_schedule(cells: CodedCells, positions: Positions, singled: Singled) -> Singled:
    """With the chance of meeting a mark raised, where the real marks follow a schedule."""
    columns = [cells.columns[position] for position in positions]
    quantities = [cells.quantities[one.name] for one in columns if one.name in cells.quantities]
    labels = [one.codes[cells.real] for one in columns if one.name not in cells.quantities]
    tries = max(len(columns[0].codes[cells.twin]) / len(cells.owners), 1)
    chance = min(tries * regular_share(quantities, labels, cells.owners), 1)
    return replace(singled, natural_rate=max(singled.natural_rate, chance))


def _is_suspect(singled: Singled, searches: int) -> bool:
    """Far looser than any grade, so that what is left out cannot matter."""
    by_chance = max(singled.natural_rate, singled.twin_repeats)
    has_holdout = singled.control_marks > min(2 * by_chance + 0.02, 0.5)
    return has_holdout or (singled.rate > 1.25 * singled.control_rate and singled.p_value * searches < 0.05)


def _cells(tables: AuditTables, rng: Rng) -> CodedCells:
    # Whole people, in an order that does not tell the training rows from the holdout.
    order_of_person = rng.permutation(len(tables.is_member))[tables.real.people]
    rows = np.argsort(order_of_person, kind="stable")[:MOST_ROWS]
    if len(rows) < len(order_of_person):
        tables.caps[Capped.COLUMN_SETS] = MOST_ROWS
    twin = tables.synthetic.at_most(MOST_ROWS, rng).frame
    columns = []
    for name in twin.columns:
        real = tables.real.frame[name].gather(rows)
        # Another tool's counter meets the training keys by chance; the check of identifiers allows for that.
        if name not in tables.names and real.count() and crowding(real) * len(twin) > 1:
            continue
        both = pl.concat([real.to_frame(), twin[name].to_frame()], how="vertical_relaxed").to_series()
        column = CodedColumn.of(both)
        if np.count_nonzero(column.counts) > 1:
            columns.append(column)
    people, owners = np.unique(tables.real.people[rows], return_inverse=True)
    quantities = {name: tables.real.values[name][rows] for name in tables.names if not tables.is_label(name)}
    return CodedCells(columns, quantities, owners, tables.is_member[people])


def _proposals(cells: CodedCells, rng: Rng) -> list[Positions]:
    """The sets to try. The choice does not know who is held out, so it cannot favour the training people."""
    rows = len(cells.columns[0].codes)
    most = int(np.clip(SORTED_ROWS // rows, 30, 300))
    needed = math.log(len(np.unique(cells.owners)))
    real = [column.take(cells.real) for column in cells.columns]
    telling = sorted(range(len(real)), key=lambda position: -real[position].information)
    singles = [(position,) for position in telling if real[position].distinct >= 20][: 3 * most]
    small = [
        tuple(sorted(positions))
        for size, among in ((2, 25), (3, 10))
        for positions in itertools.combinations(telling[:among], size)
        if sum(real[position].information for position in positions) > needed - 1
    ]
    small.sort(key=lambda positions: (len(positions), max(map(telling.index, positions))))
    everything = tuple(range(len(real)))
    return list(dict.fromkeys([everything, *singles, *_from_matches(cells, needed, most // 2, rng), *small[:most]]))


def _from_matches(cells: CodedCells, needed: float, most: int, rng: Rng) -> list[Positions]:
    """What twin rows most often share with their best match among the real rows."""
    real_rows = len(cells.owners)
    twin_rows = len(cells.columns[0].codes) - len(cells.owners)
    count = min(twin_rows, MOST_QUERIES, max(MOST_MATCHED_CELLS // (real_rows * len(cells.columns)), 50))
    matches = best_matches(cells.columns, real_rows + rng.choice(twin_rows, count, replace=False), cells.real)
    information = np.array([column.information for column in cells.columns])
    order = np.argsort(-information, kind="stable")
    patterns: Counter[Positions] = Counter()
    for agrees in matches.agrees[:, order]:
        shared = order[agrees]
        enough = np.searchsorted(np.cumsum(information[shared]), needed + 2) + 1
        patterns[tuple(sorted(shared[:enough].tolist()))] += 1
    usual = [tuple(matches.shared_columns(round(share * count))) for share in (1, 0.3, 0.1, 0.03)]
    return [positions for positions in [*usual, *(pattern for pattern, _ in patterns.most_common(most))] if positions]


def _with_companions(cells: CodedCells, positions: Positions, singled: Singled) -> list[int]:
    """The set, with the other columns that were copied along with it."""
    keys = cells.keys(positions)
    repeats = np.flatnonzero(np.isin(keys[cells.twin], singled.repeated))[:300] + len(cells.owners)
    originals = np.flatnonzero(np.isin(keys[cells.real], keys[repeats]))
    whole = []
    for position, column in enumerate(cells.columns):
        with_it = cells.keys((*positions, position))
        agreement = np.isin(with_it[repeats], with_it[originals]).mean()
        chance = 1 - (1 - math.exp(-column.information)) ** (len(originals) / len(repeats))
        if position in positions or agreement >= 0.99 or agreement - chance > 0.6 * (1 - chance) > 0.1:
            whole.append(position)
    return whole
