"""Facts about how far two numbers are apart: in one row, or in two rows of a group."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints
from tabtwin.auditing.facts.cells import TRAIN, TWIN, Cells
from tabtwin.auditing.facts.combinations import BINS, MOST_COLUMNS, clearly_broken, spread_rows
from tabtwin.auditing.facts.fact import FACTS, Fact
from tabtwin.auditing.facts.groups import NEARLY_ALL
from tabtwin.auditing.facts.relations import are_across
from tabtwin.auditing.facts.sheet import FEWEST_CASES, Sheet

SLACK = 0.01  # of a difference's or a ratio's deviation
MOST_STEADY = 15  # columns
SCREENED_ROWS = 300
SPREAD_SLACK = 1.5
NEAR_BY_CHANCE = 0.25  # of the pairs of rows, at most


def distance_facts(sheet: Sheet, columns: Sequence[Cells]) -> Iterator[Fact]:
    quantities = [one for one in columns if one.is_quantity and one.distinct > BINS and not sheet.may_be_invented(one)]
    quantities = quantities[:MOST_COLUMNS]
    rows = spread_rows(sheet)
    numbers = {cells: cells.numbers[rows] for cells in quantities}
    tried = []
    for pair in filter(are_across, itertools.combinations(quantities, 2)):
        first, second = pair
        times = sum(cells.values.dtype.is_temporal() for cells in pair)
        if times != 1:
            tried.append(_usual(sheet, pair, "less", rows, numbers[first] - numbers[second]))
        if not times:
            tried.append(_usual(sheet, pair, "over", rows, numbers[first] / numbers[second]))
    yield from clearly_broken(tried)
    measures = [one for one in columns if one.is_quantity and not (one.origin or sheet.may_be_invented(one))]
    for key in sheet.keys:
        pairs = sheet.pairs(key.groups)
        own = [cells for cells in measures if cells.distinct > 2 and cells not in (key, *sheet.fixed[key])]
        for cells in own[:MOST_COLUMNS]:
            yield from _spread(sheet, key, cells, *pairs) if cells.distinct > BINS else ()
        for cells in _steady_differences(sheet, own[:MOST_STEADY], *pairs):
            yield from _spread(sheet, key, cells, *pairs)


def _steady_differences(sheet: Sheet, columns: list[Cells], first: Ints, second: Ints) -> Iterator[Cells]:
    """Of columns that move in step within a group, as the year and the age do."""
    real = np.flatnonzero(sheet.sides[first] == TRAIN)
    real = real[:: len(real) // SCREENED_ROWS + 1]
    steps = {cells: cells.numbers[first[real]] - cells.numbers[second[real]] for cells in columns}
    for one, other in itertools.combinations(columns, 2):
        moves = min(np.nanstd(steps[one]), np.nanstd(steps[other]))
        if np.nanstd(steps[one] - steps[other]) < NEAR_BY_CHANCE * moves:
            values = pl.Series(one.numbers - other.numbers, nan_to_null=True)
            yield Cells(f"{one.name} less {other.name}", values, sheet.sides, sources=(one.name, other.name))


def _usual(sheet: Sheet, pair: tuple[Cells, Cells], word: str, rows: Ints, values: Floats) -> list[Fact]:
    """Within its real range, as an age at hiring is; or among a few real values, as a price for each seat is."""
    is_known = np.isfinite(values)
    rows, values = rows[is_known], values[is_known]
    sides = sheet.sides[rows]
    real = values[sides != TWIN]
    if min((sides == TRAIN).sum(), (sides == TWIN).sum()) < FEWEST_CASES:
        return []
    slack = SLACK * real.std() + 1e-9
    words, holds = "is within the real range", (values >= real.min() - slack) & (values <= real.max() + slack)
    screened = real[:: len(real) // SCREENED_ROWS + 1].astype(np.float32)
    if len(few := np.unique(screened)) <= min(BINS, len(screened) / FEWEST_CASES):
        words, holds = "has one of a few real values", np.abs(values[:, None] - few).min(axis=1) <= slack
    if holds[sides == TWIN].mean() > 1 - FACTS.warn:
        return []
    return sheet.fact("together", pair, f"{pair[0].name} {word} {pair[1].name} {words}", rows, holds, least=NEARLY_ALL)


def _spread(sheet: Sheet, key: Cells, cells: Cells, first: Ints, second: Ints) -> list[Fact]:
    """As the matches of one tournament lie within weeks."""
    gaps = np.abs(cells.numbers[first] - cells.numbers[second])
    first, gaps = first[~np.isnan(gaps)], gaps[~np.isnan(gaps)]
    real = gaps[sheet.sides[first] == TRAIN]
    if len(real) < FEWEST_CASES:
        return []
    most = SPREAD_SLACK * np.quantile(real, (1 + NEARLY_ALL) / 2) + 1e-9
    by_chance = np.abs(np.diff(cells.numbers[sheet.sample]))
    if np.mean(by_chance[~np.isnan(by_chance)] <= most) > NEAR_BY_CHANCE:
        return []
    within = f"{round(float(f'{most:.2g}'), 6):g}{' days' * cells.values.dtype.is_temporal()}"
    claim = f"Rows with the same {key.name} have {cells.name} within {within} of each other"
    return sheet.fact("together", [key, cells], claim, first, gaps <= most, least=NEARLY_ALL, cases="cases")
