"""Facts about what next to never goes together: in two columns of a row, or in one column of two members of a group.

They hold whatever the reason, be it a bound on a ratio, a price list or the age of a child.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Ints, positions
from tabtwin.auditing.facts.cells import TRAIN, TWIN, Cells
from tabtwin.auditing.facts.fact import FACTS, Fact
from tabtwin.auditing.facts.groups import NEARLY_ALL, Groups
from tabtwin.auditing.facts.relations import are_across
from tabtwin.auditing.facts.sheet import FEWEST_CASES, TELLING, Sheet

BINS = 12
MOST_LABELS = 200
MOST_COLUMNS = 40
MOST_ROLES = 4
MOST_STATED = 8
MOST_ROWS = 60_000  # of all sides
SELDOM = 0.1  # of the rows that chance would give a combination


@dataclass(frozen=True)
class _Pair:
    about: tuple[Cells, ...]
    claim: str
    rows: Ints
    first: Ints  # the bin at each of the rows, or -1
    second: Ints


def combination_facts(sheet: Sheet, columns: Sequence[Cells], groups: Sequence[Groups]) -> list[Fact]:
    usable = [cells for cells in columns if cells.distinct > 1 and not sheet.may_be_invented(cells)]
    bins = {cells: _bins(sheet, cells) for cells in usable[:MOST_COLUMNS]}
    within = _within_rows(bins, spread_rows(sheet))
    pairs = itertools.chain(within, *(_between_members(sheet, bins, own) for own in groups))
    return clearly_broken([_tested(sheet, pair) for pair in pairs])


def spread_rows(sheet: Sheet) -> Ints:
    return np.arange(0, len(sheet.sides), len(sheet.sides) // MOST_ROWS + 1)


def clearly_broken(tried: list[list[Fact]]) -> list[Fact]:
    """There is such a fact for any two columns, so only the worst are listed, and chance allows for all."""
    facts = [replace(fact, chance=fact.chance * len(tried)) for own in tried for fact in own]
    return sorted((fact for fact in facts if fact.level(1) != "pass"), key=lambda fact: -fact.excess)[:MOST_STATED]


def _bins(sheet: Sheet, cells: Cells) -> Ints:
    """-1 for a blank or a rare label."""
    if cells.is_quantity:
        numbers = cells.numbers.astype(np.float32)  # a file may round a number that another spells out
        real = numbers[cells.real][~np.isnan(numbers[cells.real])]
        edges = np.unique(real if cells.distinct <= 2 * BINS else np.sort(real)[:: len(real) // BINS + 1])
        return np.where(np.isnan(numbers), -1, np.searchsorted(edges[1:], numbers, "right"))
    return positions(cells.codes + 0.0, sheet.common_codes(cells, MOST_LABELS) + 0.0)


def _within_rows(bins: dict[Cells, Ints], rows: Ints) -> Iterator[_Pair]:
    at_rows = {cells: own[rows] for cells, own in bins.items()}
    for first, second in filter(are_across, itertools.combinations(bins, 2)):
        claim = f"{first.name} and {second.name} make a usual pair"
        yield _Pair((first, second), claim, rows, at_rows[first], at_rows[second])


def _between_members(sheet: Sheet, bins: dict[Cells, Ints], groups: Groups) -> Iterator[_Pair]:
    """Where one row of each group has a certain role, as its head, the other roles are set beside that row."""
    own = [cells for cells in bins if not cells.origin and cells not in (groups.key, *sheet.fixed[groups.key])]
    for role in (cells for cells in own if cells.is_discrete and cells.distinct <= 2 * BINS):
        codes = sheet.common_codes(role, MOST_ROLES, holders=FEWEST_CASES)
        for head in codes:
            is_head = role.codes == head
            if np.mean(groups.sums(is_head)[groups.sides == TRAIN] == 1) < NEARLY_ALL:
                continue
            heads = np.full(len(groups.first), -1)
            heads[groups.numbers[is_head[groups.rows]]] = groups.rows[is_head[groups.rows]]
            of_head = f"the row of its {groups.key.name} with {role.name} = {role.label(head)}"
            for code in codes[codes != head]:
                is_case = (role.codes[groups.rows] == code) & (heads[groups.numbers] >= 0)
                rows, beside = groups.rows[is_case], heads[groups.numbers[is_case]]
                where = f"Where {role.name} = {role.label(code)}"
                for cells in own:
                    claim = f"{where}, {cells.name} makes a usual pair with that of {of_head}"
                    yield _Pair((cells, role, groups.key), claim, rows, bins[cells][rows], bins[cells][beside])
            break


def _tested(sheet: Sheet, pair: _Pair) -> list[Fact]:
    """A real row is judged by the others, and so shows how often a fresh one would be out of place."""
    known = (pair.first >= 0) & (pair.second >= 0)
    rows, first, second = pair.rows[known], pair.first[known], pair.second[known]
    is_real, is_twin = sheet.sides[rows] == TRAIN, sheet.sides[rows] == TWIN
    if min(is_real.sum(), is_twin.sum()) < FEWEST_CASES:
        return []
    shape = (first.max() + 1, second.max() + 1)
    places = first * shape[1] + second
    counts = np.bincount(places[is_real], minlength=shape[0] * shape[1]).reshape(shape)
    least = SELDOM * np.outer(counts.sum(axis=1), counts.sum(axis=0)).ravel()[places] / is_real.sum()
    others = counts.ravel()[places] - is_real
    if np.mean((others < least)[is_twin]) <= FACTS.warn + np.mean((others < least)[is_real]):
        return []
    for key in (key for key in sheet.keys if key not in pair.about[:2]):
        in_key = is_real & (key.groups[rows] >= 0)
        marks = (key.groups[rows] * counts.size + places)[in_key]
        _, alike, sizes = np.unique(marks, return_inverse=True, return_counts=True)
        others[in_key] = np.minimum(others[in_key], counts.ravel()[places[in_key]] - sizes[alike])
    return sheet.fact("together", pair.about, pair.claim, rows, others >= least, least=1 - TELLING)
