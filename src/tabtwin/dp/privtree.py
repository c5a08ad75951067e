"""PrivTree (Zhang, Xiao and Xie, 2016): halve a box wherever the rows are dense.

A box is split when max(count - depth x shift, threshold - shift) plus Laplace noise exceeds the threshold, with
shift = scale x ln 2. One row adds 1 to the counts on a single path, and their Theorem 3.1 bounds the loss along it
by 3 / scale, whatever the depth. Only the boxes are released, never a score.

Where a box is cut, and whether it can be, depends only on the box and on earlier decisions. Boxes are open at
the bottom, so a row on an edge is in exactly one.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.dp.ledger import Ledger
from tabtwin.tables.partitioned import Partitioned

MAX_DEPTH = 64


@dataclass(frozen=True)
class Boxes:
    """Shaped (boxes, dimensions). On a whole-numbered dimension both ends are included."""

    low: Floats
    high: Floats


@dataclass(frozen=True)
class BoxedRows:
    """Some of the rows, and the box that each is in so far. These must stay inside `dp`."""

    coordinates: Floats  # shaped (dimensions, rows); any past the domain's own are only carried along
    leaf: Ints
    weights: Floats | None = None  # the rows at each point, if not one

    @classmethod
    def at_root(cls, coordinates: Floats, weights: Floats | None = None) -> "BoxedRows":
        return cls(coordinates, np.zeros(coordinates.shape[1], np.int64), weights)

    def counts(self, boxes: int) -> Floats:
        return np.bincount(self.leaf, self.weights, boxes).astype(float)

    def moved(self, sides: Ints, cuts: Floats, uppers: Ints) -> "BoxedRows":
        """For each box: the side that was cut, where, and the box that its upper half has become."""
        along = self.coordinates[sides[self.leaf], np.arange(len(self.leaf))]
        return replace(self, leaf=np.where(along > cuts[self.leaf], uppers[self.leaf], self.leaf))


def leaf_counts(points: Partitioned[BoxedRows], boxes: int) -> Floats:
    return functools.reduce(np.add, points.map(functools.partial(BoxedRows.counts, boxes=boxes)))


def grow_tree(
    ledger: Ledger,
    *,
    step: str,
    share: float,
    points: Partitioned[BoxedRows],
    domain: Boxes,
    whole: Floats,
    rng: Rng,
    threshold: float,
    most_boxes: int,
) -> tuple[Boxes, Partitioned[BoxedRows]]:
    """The leaves, and the points in them. `whole` is 1 for dimensions of whole numbers and 0 for the others."""
    scale, noisy = ledger.tree_noise(step, share)
    shift = scale * math.log(2)
    low = domain.low.copy()
    high = domain.high.copy()
    extent = np.maximum(high[0] - low[0] + whole, 1e-300)
    open_boxes = np.zeros(1, np.int64)
    for depth in range(MAX_DEPTH):
        open_boxes = open_boxes[(high[open_boxes] > low[open_boxes]).any(axis=1)]
        if not len(open_boxes) or len(low) >= most_boxes:
            break
        counts = leaf_counts(points, len(low))[open_boxes]
        scores = noisy(np.maximum(counts - depth * shift, threshold - shift))
        split = rng.permutation(open_boxes[scores > threshold])[: most_boxes - len(low)]
        widths = (high[split] - low[split] + whole) / extent * (high[split] > low[split])
        # Among equally wide sides the choice is random, so that no dimension is always cut last.
        side = np.argmax(widths * rng.uniform(1, 1.2, widths.shape), axis=1)
        middle = low[split, side] / 2 + high[split, side] / 2
        cut = np.where(whole[side] > 0, np.floor(middle), middle)
        uppers = len(low) + np.arange(len(split))
        sides = np.zeros(len(low), np.int64)
        cuts = np.full(len(low), np.inf)
        moves = np.arange(len(low))
        sides[split] = side
        cuts[split] = cut
        moves[split] = uppers
        low = np.vstack([low, low[split]])
        high = np.vstack([high, high[split]])
        high[split, side] = cut
        low[uppers, side] = cut + whole[side]
        points = points.then(functools.partial(BoxedRows.moved, sides=sides, cuts=cuts, uppers=moves))
        open_boxes = np.concatenate([split, uppers])
    return Boxes(low, high), points
