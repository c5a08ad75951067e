"""Some columns never repeat together, as a shop and a month, though by chance they often would."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabtwin.agreement import row_keys
from tabtwin.arrays import Floats
from tabtwin.columns.column import Column, ValuesView
from tabtwin.rules.discovery import EVIDENCE
from tabtwin.rules.kinds import Columns, Unique
from tabtwin.schema.spec import INVENTED

SEARCHED_COLUMNS = {1: 400, 2: 40, 3: 16, 4: 10}  # for each size of a set; keys tend to stand first
LEAST_REPEATS = 0.02  # the share of the rows that would repeat by chance, for the rule to matter
PROBE_PAIRS = 10  # equal pairs that a probe would have by chance
MOST_RULES = 3


@dataclass(frozen=True)
class _Part:
    name: str
    rows: int
    distinct: int
    agreement: float  # the chance that two rows are equal in it

    @classmethod
    def of(cls, column: Column, values: Floats) -> "_Part":
        levels, counts = np.unique(values, return_counts=True)
        rows = len(values)
        agreement = float(counts @ (counts - 1.0)) / max(rows * (rows - 1), 1)
        if not agreement and column.grid and rows > 1:  # no two are equal, so it is judged by how they fill their grid
            agreement = float(column.grid.width / np.median(np.diff(levels))) / rows
        return cls(column.name, rows, len(levels), agreement)


def find_unique(values: ValuesView, columns: Columns) -> Iterator[Unique]:
    """The smallest sets. A key is never empty, so a column with a missing value is in none."""
    names = [name for name, column in columns.items() if column.kind not in INVENTED][: SEARCHED_COLUMNS[1]]
    parts = [_Part.of(columns[name], own) for name in names if not np.isnan(own := values[name]).any()]
    parts = [part for part in parts if part.distinct > 1]
    found: list[set[str]] = []
    for size, searched in SEARCHED_COLUMNS.items():
        for chosen in itertools.combinations(parts[:searched], size):
            members = {part.name for part in chosen}
            if len(found) < MOST_RULES and not any(one <= members for one in found) and _is_key(chosen, values):
                found.append(members)
                combinations = math.prod(float(part.distinct) for part in chosen)
                yield Unique.of([part.name for part in chosen], combinations)


def _is_key(parts: tuple[_Part, ...], values: ValuesView) -> bool:
    rows = parts[0].rows
    if math.prod(part.distinct for part in parts) < rows or (len(parts) > 1 and any(p.distinct == rows for p in parts)):
        return False
    pairs = rows * (rows - 1) / 2 * math.prod(part.agreement for part in parts)
    if pairs < max(EVIDENCE, LEAST_REPEATS * rows):
        return False
    probe = np.random.default_rng(0).choice(rows, int(rows * (PROBE_PAIRS / pairs) ** 0.5), replace=False)
    return not any(_repeats([values[part.name][taken] for part in parts]) for taken in (probe, slice(None)))


def _repeats(columns: list[Floats]) -> bool:
    return bool((np.diff(np.sort(row_keys(columns))) == 0).any())
