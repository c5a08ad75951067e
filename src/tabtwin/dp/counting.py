"""Private histograms and marginals of variables with a public domain.

Exact counts are summed over the table's parts and then noised once, so the parts change nothing.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng, positions
from tabtwin.columns.column import Values
from tabtwin.columns.grid import Grid
from tabtwin.dp.privtree import Boxes, Points, grow_tree
from tabtwin.dp.source import Vault
from tabtwin.tables.held import InMemory

MOST_LEAVES = 256
MOST_POINTS = 2**22
Clique = tuple[int, ...]


@dataclass(frozen=True)
class Ruler:
    """A variable's public domain: unordered levels, then evenly spaced points within its bounds."""

    name: str
    levels: Floats
    grid: Grid = Grid()  # noqa: RUF009 (it is frozen)
    origin: float = 0.0
    step: float = 1.0
    points: int = 0
    doubtful_missing: bool = False  # nobody said whether it can be empty

    @classmethod
    def within(
        cls, name: str, levels: Floats, grid: Grid, low: float, high: float, *, doubtful_missing: bool
    ) -> "Ruler":
        least = (high - low) / MOST_POINTS
        step = grid.width or 10.0 ** math.floor(math.log10(least or 1))
        step *= 10.0 ** max(math.ceil(math.log10(least / step or 1)), 0)
        anchor = float(grid.snap(np.array([low if grid.calendar or grid.offset else 0.0]))[0])
        origin = anchor + math.ceil((low - anchor) / step - 1e-6) * step
        points = max(math.floor((high - origin) / step + (0.5 if grid.calendar else 1e-6)) + 1, 1)
        return cls(name, levels, grid, min(origin, high), step, points, doubtful_missing)

    def places(self, values: Floats) -> Ints:
        """A level's position, or past the levels a point's. A value with no place, such as a gap where none
        may be, gets a fixed one."""
        level = positions(values, self.levels)
        if not self.points:
            return np.maximum(level, 0)
        points = np.nan_to_num(
            np.clip(np.rint((values - self.origin) / self.step), 0, self.points - 1), nan=self.points // 2
        )
        return np.where(level >= 0, level, len(self.levels) + points.astype(np.int64))


@dataclass(frozen=True)
class View:
    """A variable's places in a few groups: cell k runs from `starts[k]` up to the next start, and is in `groups[k]`."""

    variable: int
    starts: Ints
    groups: Ints

    @property
    def size(self) -> int:
        return int(self.groups.max()) + 1


class Counter:
    """Stands between the rows and a method that may see only noisy counts of them."""

    def __init__(self, vault: Vault, rulers: list[Ruler], variables: Callable[[Values], Values]) -> None:
        def places(values: Values) -> list[Ints]:
            made = variables(values)
            return [ruler.places(made[ruler.name]) for ruler in rulers]

        self.ledger = vault.ledger
        self.rulers = rulers
        self.views = list[View]()
        self._vault = vault
        self._places = places
        self._counts: dict[Clique, Floats] = {}
        self._tallies: list[tuple[Ints, Floats]] = [(np.zeros(0, np.int64), np.zeros(0)) for _ in rulers]
        for part in vault.map(lambda values: [np.unique(column, return_counts=True) for column in places(values)]):
            self._tallies = [_joined(old, new) for old, new in zip(self._tallies, part, strict=True)]

    def tree_starts(self, variable: int, share: float, rng: Rng) -> Ints:
        """Where PrivTree cuts the variable's points. A spike keeps being halved until it has a cell of its own."""
        ruler = self.rulers[variable]
        (places, counts) = self._tallies[variable]
        first = len(ruler.levels)
        domain = Boxes(np.full((1, 1), float(first)), np.full((1, 1), first + ruler.points - 1.0))
        points = InMemory([Points.at_root(places[None, places >= first].astype(float), counts[places >= first])])
        step = f"bins: {ruler.name}"
        boxes, _ = grow_tree(
            self.ledger, step, share, points, domain, whole=np.ones(1), rng=rng, threshold=0, most_boxes=MOST_LEAVES
        )
        return np.sort(boxes.low[:, 0]).astype(np.int64)

    def histogram(self, variable: int, starts: Ints, share: float) -> Floats:
        """One row moves one count by 1."""
        places, counts = self._tallies[variable]
        cells = np.bincount(np.searchsorted(starts, places, "right") - 1, counts, len(starts))
        return self.ledger.gaussian(f"one-way counts: {self.rulers[variable].name}", share, cells.astype(float), 1.0)

    def _exact(self, cliques: Sequence[Clique]) -> list[Floats]:
        """Cliques name views. Those not yet counted are counted in one pass."""
        new = [one for one in cliques if one not in self._counts]
        views = list(self.views)
        places = self._places

        def count(values: Values) -> list[Floats]:
            columns = places(values)
            codes = [
                view.groups.astype(np.int16)[np.searchsorted(view.starts, columns[view.variable], "right") - 1]
                for view in views
            ]
            return [_table([codes[view] for view in one], [views[view].size for view in one]) for one in new]

        for part in self._vault.map(count) if new else ():
            for clique, counts in zip(new, part, strict=True):
                self._counts[clique] = self._counts.get(clique, 0) + counts
        return [self._counts[clique] for clique in cliques]

    def marginal(self, clique: Clique, share: float) -> Floats:
        """One row moves one count by 1."""
        names = " x ".join(self.rulers[self.views[view].variable].name for view in clique)
        return self.ledger.gaussian(f"joint counts: {names}", share, self._exact([clique])[0], 1.0)

    def worst(
        self, cliques: Sequence[Clique], expected: Sequence[Floats], allowances: Floats, weights: Floats, share: float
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


def _joined(first: tuple[Ints, Floats], second: tuple[Ints, Ints]) -> tuple[Ints, Floats]:
    places, at = np.unique(np.append(first[0], second[0]), return_inverse=True)
    return places, np.bincount(at, np.append(first[1], second[1]), len(places)).astype(float)


def _table(codes: list[Ints], shape: list[int]) -> Floats:
    cells = codes[0]
    for more, size in zip(codes[1:], shape[1:], strict=True):
        cells = cells * np.int16(size) + more
    return np.bincount(cells, minlength=math.prod(shape)).reshape(shape).astype(float)
