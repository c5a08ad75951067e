"""Private histograms and marginals of variables with a public domain.

Exact counts are summed over the table's parts and then noised once, so the parts change nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.dp.ledger import Ledger
from tabtwin.dp.privtree import BoxedRows, Boxes, grow_tree
from tabtwin.dp.rows import DomainRows
from tabtwin.tables.partitioned import InMemory

MOST_LEAVES = 256
DEEPER = 4.0  # noise deviations; PrivTree is private at any threshold, and empty cells are pooled later
Clique = tuple[int, ...]


@dataclass(frozen=True)
class View:
    """A variable in a few groups. Its levels and grid points are numbered, and those numbers are its places.

    Cell k runs from the place `starts[k]` up to the next start, and is in `groups[k]`.
    """

    variable: int
    starts: Ints
    groups: Ints

    @property
    def size(self) -> int:
        return int(self.groups.max()) + 1


class CountQueries:
    """Noisy counts of variables. A method adds the `views` that it wants joint counts over."""

    def __init__(self, rows: DomainRows, ledger: Ledger, domains: list[DiscreteDomain]) -> None:
        def places(values: Values) -> list[Ints]:
            return [domain.places(values[domain.name]) for domain in domains]

        self.ledger = ledger
        self.domains = domains
        self.views: list[View] = []
        self._rows = rows
        self._places = places
        self._counts: dict[Clique, Floats] = {}
        # For each variable, the places that have rows, and how many.
        self._tallies: list[tuple[Ints, Floats]] = [(np.zeros(0, np.int64), np.zeros(0)) for _ in domains]
        for part in rows.map(lambda values: [np.unique(column, return_counts=True) for column in places(values)]):
            self._tallies = [_joined(old, new) for old, new in zip(self._tallies, part, strict=True)]

    def tree_starts(self, variable: int, share: float, rng: Rng) -> Ints:
        return tree_starts(self.ledger, self.domains[variable], *self._tallies[variable], share=share, rng=rng)

    def histogram(self, variable: int, starts: Ints, share: float) -> Floats:
        """One row moves one count by 1."""
        places, counts = self._tallies[variable]
        cells = np.bincount(np.searchsorted(starts, places, "right") - 1, counts, len(starts))
        return self.ledger.gaussian(f"one-way counts: {self.domains[variable].name}", share, cells.astype(float), 1.0)

    def _exact(self, cliques: Sequence[Clique]) -> list[Floats]:
        """Cliques name views. Those not yet counted are counted in one pass."""
        new = [one for one in cliques if one not in self._counts]
        views = list(self.views)
        places = self._places

        def count(values: Values) -> list[Floats]:
            columns = places(values)
            codes = [
                view.groups.astype(np.int32)[np.searchsorted(view.starts, columns[view.variable], "right") - 1]
                for view in views
            ]
            return [_table([codes[view] for view in one], [views[view].size for view in one]) for one in new]

        for part in self._rows.map(count) if new else ():
            for clique, counts in zip(new, part, strict=True):
                self._counts[clique] = self._counts.get(clique, 0) + counts
        return [self._counts[clique] for clique in cliques]

    def marginal(self, clique: Clique, share: float) -> Floats:
        """One row moves one count by 1."""
        names = " x ".join(self.domains[self.views[view].variable].name for view in clique)
        return self.ledger.gaussian(f"joint counts: {names}", share, self._exact([clique])[0], 1.0)

    def worst(
        self,
        cliques: Sequence[Clique],
        *,
        expected: Sequence[Floats],
        allowances: Floats,
        weights: Floats,
        share: float,
    ) -> int:
        """Pick a clique whose counts are far from the expected ones.

        `expected`, `allowances` and `weights` come from earlier releases. One row moves one count by 1, so an L1
        distance by at most 1, and a score by at most the largest weight.
        """
        errors = np.array(
            [np.abs(exact - counts).sum() for exact, counts in zip(self._exact(cliques), expected, strict=True)]
        )
        return self.ledger.select(
            "choice of joint counts", share, weights * (errors - allowances), float(weights.max())
        )


def tree_starts(
    ledger: Ledger, domain: DiscreteDomain, places: Ints, counts: Floats, *, share: float, rng: Rng
) -> Ints:
    """Where PrivTree cuts a variable's points. A spike keeps being halved until it has a cell of its own."""
    first = len(domain.levels)
    is_point = places >= first
    boxes, _ = grow_tree(
        ledger,
        step=f"bins: {domain.name}",
        share=share,
        points=InMemory([BoxedRows.at_root(places[None, is_point].astype(float), counts[is_point])]),
        domain=Boxes(np.full((1, 1), float(first)), np.full((1, 1), first + domain.points - 1.0)),
        whole=np.ones(1),
        rng=rng,
        threshold=-DEEPER * ledger.sigma(share),
        most_boxes=MOST_LEAVES,
    )
    return np.sort(boxes.low[:, 0]).astype(np.int64)


def _joined(first: tuple[Ints, Floats], second: tuple[Ints, Ints]) -> tuple[Ints, Floats]:
    places, at = np.unique(np.append(first[0], second[0]), return_inverse=True)
    return places, np.bincount(at, np.append(first[1], second[1]), len(places)).astype(float)


def _table(codes: list[Ints], shape: list[int]) -> Floats:
    cells = codes[0]
    for more, size in zip(codes[1:], shape[1:], strict=True):
        cells = cells * np.int32(size) + more
    return np.bincount(cells, minlength=math.prod(shape)).reshape(shape).astype(float)
