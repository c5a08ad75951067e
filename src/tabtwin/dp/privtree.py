"""PrivTree (Zhang, Xiao and Xie, 2016): halve a box wherever the rows are dense.

A box is split when max(count - depth x shift, threshold - shift) plus Laplace noise exceeds the threshold, with
shift = scale x ln 2. One row adds 1 to the counts on a single path, and their Theorem 3.1 bounds the loss along it
by 3 / scale, whatever the depth. Only the boxes are released, never a score.

Where a box is cut, and whether it can be, depends only on the box and on earlier decisions. Boxes are open at
the bottom, so a row on an edge is in exactly one.
"""

import math
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.dp.ledger import Ledger

MAX_DEPTH = 64


@dataclass(frozen=True)
class Boxes:
    """Shaped (boxes, dimensions). On a whole-numbered dimension both ends are included."""

    low: Floats
    high: Floats


def grow_tree(
    ledger: Ledger,
    step: str,
    share: float,
    points: Floats,
    domain: Boxes,
    whole: Floats,
    rng: Rng,
    threshold: float,
    most_boxes: int,
    weights: Floats | None = None,
) -> tuple[Boxes, Ints]:
    """The leaves, and each row's leaf, which must stay inside `dp`.

    `points` is (dimensions, rows); `weights` counts the rows at each, if not one.
    `whole` is 1 for dimensions of whole numbers and 0 for the others.
    """
    scale, noisy = ledger.tree_noise(step, share)
    shift = scale * math.log(2)
    low, high = domain.low.copy(), domain.high.copy()
    extent = np.maximum(high[0] - low[0] + whole, 1e-300)
    leaf, open_boxes = np.zeros(points.shape[1], np.int64), np.zeros(1, np.int64)
    for depth in range(MAX_DEPTH):
        open_boxes = open_boxes[(high[open_boxes] > low[open_boxes]).any(axis=1)]
        if not len(open_boxes) or len(low) >= most_boxes:
            break
        counts = np.bincount(leaf, weights, len(low))[open_boxes]
        scores = noisy(np.maximum(counts - depth * shift, threshold - shift))
        split = rng.permutation(open_boxes[scores > threshold])[: most_boxes - len(low)]
        widths = (high[split] - low[split] + whole) / extent * (high[split] > low[split])
        # Among equally wide sides the choice is random, so that no dimension is always cut last.
        side = np.argmax(widths * rng.uniform(1, 1.2, widths.shape), axis=1)
        middle = low[split, side] / 2 + high[split, side] / 2
        cut = np.where(whole[side] > 0, np.floor(middle), middle)
        uppers = len(low) + np.arange(len(split))
        sides, cuts, moves = np.zeros(len(low), np.int64), np.full(len(low), np.inf), np.arange(len(low))
        sides[split], cuts[split], moves[split] = side, cut, uppers
        low, high = np.vstack([low, low[split]]), np.vstack([high, high[split]])
        high[split, side], low[uppers, side] = cut, cut + whole[side]
        leaf = np.where(points[sides[leaf], np.arange(len(leaf))] > cuts[leaf], moves[leaf], leaf)
        open_boxes = np.concatenate([split, uppers])
    return Boxes(low, high), leaf
