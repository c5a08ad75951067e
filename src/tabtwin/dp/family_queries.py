"""What may be asked about people with many rows. Every answer is noisy, and is paid for in the ledger.

Each is a sum over people, in which a person's part depends on their own rows alone and has a bounded norm. That bound
does not grow with the cap: a person's rows share one weight, or their sum is clipped.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng, same
from tabtwin.dp.capping import one_each
from tabtwin.dp.counting import tree_starts
from tabtwin.dp.design import PrivateDesign, clipped_sum, row_weights
from tabtwin.dp.families import Families, FamilyRows, FamilyVariable, Signal, of_people
from tabtwin.dp.ledger import Ledger

MOST_BITS = 4.0  # that one row may gain or lose by an anchor


class Changes(NamedTuple):
    """Among the people with a later row: how many ever change, and how their steps divide."""

    ever: float
    up: float
    down: float
    same: float
    other: float  # to or from a missing value

    @property
    def people(self) -> float:
        return self.up + self.down + self.same + self.other


class FamilyQueries:
    def __init__(self, families: Families, lots: Floats, ledger: Ledger) -> None:
        self._families = families
        self._lots = lots
        self.ledger = ledger
        self.kept = 1.0  # the share of the people that is still measured

    def people(self, share: float) -> float:
        return float(self.ledger.gaussian("count of people", share, np.array([float(len(self._lots))]), 1.0)[0])

    def keep_share(self, share: float) -> None:
        """Go on with about this share of the people, each by their own lot."""
        is_chosen = self._lots < share
        self._families = of_people(self._families, is_chosen)
        self._lots = self._lots[is_chosen] / share
        self.kept *= share

    def derive(self, table: str, column: str, source: Signal | FamilyVariable) -> None:
        """Add a column. Nothing is released."""
        values = source.of(self._families, table) if isinstance(source, Signal) else source.of(self._families)
        self._families[table].values[column] = values

    def sort(self, table: str, column: str) -> None:
        """Put each owner's rows in the order of a column, in a table with no children. Nothing is released."""
        rows = self._families[table]
        order = np.lexsort((rows.values[column], rows.owners))
        values = {name: own[order] for name, own in rows.values.items()}
        self._families = {**self._families, table: FamilyRows.of(rows.above, rows.owners, rows.people, values)}

    def _selected(self, variable: FamilyVariable) -> tuple[Floats, Ints]:
        at = variable.selected(self._families)
        return variable.of(self._families)[at], self._families[variable.table].people[at]

    def _means(self, step: str, share: float, features: Sequence[Floats], people: Ints, bound: float) -> Floats:
        roots = np.sqrt(np.bincount(people)[people])
        total = clipped_sum(1 / roots[:, None], np.column_stack(features), people, bound)
        return self.ledger.gaussian(step, share, total[0], bound)

    def tree_starts(self, variable: FamilyVariable, share: float, rng: Rng) -> Ints:
        """The tree sees one row of each person."""
        values, people = self._selected(variable)
        places, counts = np.unique(variable.domain.places(values[one_each(people, self._lots)]), return_counts=True)
        return tree_starts(self.ledger, variable.domain, places, counts + 0.0, share=share, rng=rng)

    def histogram(self, variable: FamilyVariable, starts: Ints, share: float) -> Floats:
        """A person's weights add up to at most 1, and so does their norm."""
        values, people = self._selected(variable)
        cells = np.searchsorted(starts, variable.domain.places(values), "right") - 1
        counts = np.bincount(cells, row_weights(people), len(starts)).astype(float)
        return self.ledger.gaussian(f"one-way counts: {variable.domain.name}", share, counts, 1.0)

    def changes(self, variable: FamilyVariable, share: float) -> Changes:
        """A person adds at most 1 to `ever`, and 1 in all to the others."""
        rows = self._families[variable.table]
        values = variable.of(self._families)
        later = rows.sequences.later
        now = values[later]
        before = values[later - 1]
        people = rows.people[later]
        is_same = same(now, before)
        ever = np.bincount(people, ~is_same)[people] > 0
        kinds = [ever, now > before, now < before, is_same, np.isnan(now) != np.isnan(before)]
        step = f"changes from row to row: {variable.domain.name}"
        return Changes(*self._means(step, share, [one + 0.0 for one in kinds], people, 2**0.5).tolist())

    def agreement(self, table: str, first: Signal, second: Signal, share: float) -> Floats:
        """The people for whom two paths of links end at the same row, and those for whom they do not."""
        left, right = (signal.of(self._families, table) for signal in (first, second))
        kinds = [left == right, (left < right) | (left > right)]
        return self._means(
            f"agreement of links: {table}", share, [one + 0.0 for one in kinds], self._families[table].people, 1.0
        )

    def gains(self, variable: FamilyVariable, centre: float, others: Sequence[FamilyVariable], share: float) -> Floats:
        """The people, and then the bits that they save if a column is told by each of the `others`."""
        values, people = self._selected(variable)
        unit = max(variable.domain.step, (variable.domain.end - variable.domain.origin) / 4096)
        bits = np.log2(1 + np.abs(values - centre) / unit)
        saved = [np.nan_to_num(bits - np.log2(1 + np.abs(self._selected(other)[0]) / unit)) for other in others]
        features = [np.ones(len(people)), *(np.clip(one / MOST_BITS, -1, 1) for one in saved)]
        sums = self._means(
            f"choice of an anchor: {variable.domain.name}", share, features, people, len(features) ** 0.5
        )
        return np.append(sums[0], sums[1:] * MOST_BITS)

    def moments(self, design: PrivateDesign, bound: float, share: float) -> Floats:
        total = clipped_sum(*design.matrices(self._families), bound)
        return self.ledger.gaussian(f"joint moments: {design.variable.domain.name}", share, total, bound)
