"""The columns that spell out a tree: depths, counts of children, nested sets and paths."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from tabtwin.applications.drawn import Cells, Drawn
from tabtwin.arrays import Ints, Rng
from tabtwin.dataset.along_links import child_counts, owner_numbers
from tabtwin.dataset.forests import depths_of, roots_of
from tabtwin.dataset.matching import NONE
from tabtwin.dataset.numberings import places_among_siblings

PIECE = "{}"


@dataclass(frozen=True, kw_only=True)
class Number:
    form: Literal["number"] = "number"
    column: str
    part: Literal["depth", "children", "tree", "left", "right"]
    first: int = 0
    in_each_tree: bool = False  # a nested set starts afresh


@dataclass(frozen=True, kw_only=True)
class Steps:
    """Each row adds its place among its siblings to its parent's path, as in 00010004."""

    form: Literal["steps"] = "steps"
    column: str
    width: int
    base: int


@dataclass(frozen=True, kw_only=True)
class Trail:
    """Each row adds a `source` cell to its parent's path, as in /1/4/ or /home/blog/."""

    form: Literal["trail"] = "trail"
    column: str
    source: str
    is_parents: bool  # the cell is the parent's, and not the row's own
    templates: list[str | None]  # of what is added at a root, at its children, and below


TreeColumn = Number | Steps | Trail


@dataclass(frozen=True, kw_only=True)
class Shape:
    """Of a forest that no foreign key states."""

    roots: float  # their share of the rows, but for the first of each group
    deepest: int
    within: list[str] = field(default_factory=list)  # a link that a row shares with its parent
    parents: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of a lookup, whose rows keep their places

    def drawn(self, groups: Ints, rng: Rng) -> Ints:
        """Each row hangs from an earlier one of its group."""
        if len(self.parents) == len(groups):
            return self.parents
        owners = owner_numbers(groups)
        rows = np.argsort(owners, kind="stable")
        places = places_among_siblings(owners)
        earlier = np.searchsorted(owners[rows], owners) + (rng.random(len(rows)) * places).astype(np.int64)
        parents = np.where((places == 0) | (rng.random(len(rows)) < self.roots), NONE, rows[earlier])
        while (is_deep := depths_of(parents) > self.deepest).any():
            parents = np.where(is_deep, parents[parents], parents)
        return parents


@dataclass(frozen=True, kw_only=True)
class Tree:
    form: Literal["tree"] = "tree"
    parts: list[TreeColumn]
    edge: str = ""  # the foreign key to the parent
    shape: Shape | None = None  # where there is none

    @property
    def columns(self) -> list[str]:
        return [part.column for part in self.parts]

    @property
    def text(self) -> str:
        return f"{', '.join(self.columns)} spell out a tree"

    def filled(self, table: str, drawn: Drawn) -> Cells:
        if self.shape:
            groups = drawn.follow(table, self.shape.within) if self.shape.within else np.zeros(drawn.sizes[table], int)
            parents = self.shape.drawn(groups, drawn.rng)
        else:
            parents = without_loops(drawn.parents[self.edge])
        forest = Forest(parents, drawn.before.get(table, 0))
        filled = {}
        for part in self.parts:
            cells = forest.spelled(part, drawn.cells(table, part.source) if isinstance(part, Trail) else None)
            filled[part.column] = cells.cast(drawn.cells(table, part.column).dtype, strict=False).alias(part.column)
        return filled


def without_loops(parents: Ints) -> Ints:
    return np.where(depths_of(parents) == 0, NONE, parents)


@dataclass(frozen=True)
class Forest:
    parents: Ints
    before: int = 0  # rows of other trees, whose numbers are taken
    order: Ints | None = None  # of siblings; by default that of the rows

    @property
    def levels(self) -> list[Ints]:
        depths = depths_of(self.parents)
        rows = np.lexsort((np.arange(len(depths)) if self.order is None else self.order, depths))
        return np.split(rows, np.flatnonzero(np.diff(depths[rows])) + 1)

    def spelled(self, part: TreeColumn, source: pl.Series | None = None) -> pl.Series:
        if isinstance(part, Number):
            return pl.Series(part.first + self._numbers(part))
        if isinstance(part, Steps):
            places = np.where(self.parents < 0, self._tree_numbers, places_among_siblings(self.parents))
            return self._joined([np.base_repr(place + 1, part.base).zfill(part.width) for place in places])
        assert source is not None
        texts = source.cast(pl.String).gather(self.parents.clip(0) if part.is_parents else np.arange(len(source)))
        templates = [part.templates[min(depth, len(part.templates) - 1)] for depth in depths_of(self.parents)]
        return self._joined(
            [one and one.replace(PIECE, text or "") for one, text in zip(templates, texts, strict=True)]
        )

    def _joined(self, pieces: list[str | None]) -> pl.Series:
        for row in (row for level in self.levels[1:] for row in level):
            pieces[row] = (pieces[self.parents[row]] or "") + (pieces[row] or "")
        return pl.Series(pieces, dtype=pl.String)

    @property
    def _tree_numbers(self) -> Ints:
        return np.asarray(self.before + np.unique(roots_of(self.parents), return_inverse=True)[1])

    def _numbers(self, part: Number) -> Ints:
        match part.part:
            case "depth":
                return depths_of(self.parents)
            case "children":
                return child_counts(self.parents, len(self.parents))
            case "tree":
                return self._tree_numbers
        widths = 2 * self.sizes
        lefts = self._lefts(widths, in_each_tree=part.in_each_tree)
        return lefts if part.part == "left" else lefts + widths - 1

    @property
    def sizes(self) -> Ints:
        """Of each row's branch, with itself."""
        sizes = np.ones(len(self.parents), np.int64)
        for level in reversed(self.levels[1:]):
            np.add.at(sizes, self.parents[level], sizes[level])
        return sizes

    def _lefts(self, widths: Ints, *, in_each_tree: bool) -> Ints:
        lefts = np.zeros(len(widths), np.int64)
        taken: dict[int, int] = defaultdict(int)  # within each parent
        for row in (row for level in self.levels for row in level):
            parent = self.parents[row]
            if parent >= 0 or not in_each_tree:
                lefts[row] = taken[parent] + (lefts[parent] + 1 if parent >= 0 else 2 * self.before)
                taken[parent] += widths[row]
        return lefts
