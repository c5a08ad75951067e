"""The sums that a private regression is estimated from.

A row is a few fields. A number is scaled to [-1, 1]. A label is a code, and stands for a block of indicators
of which exactly one is 1. Sums are over z = [1, the fields' coordinates], with the target last.

Every number is rounded to whole units before it is summed. The sums are then exact, so they do not depend on the
order or the parts of the rows, and one row moves them by its own terms and by no rounding error of the others.
"""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.dp.discovery import noisy_row_count
from tabtwin.dp.ledger import Ledger
from tabtwin.dp.privtree import BoxedRows, Boxes, grow_tree, leaf_counts
from tabtwin.tables.partitioned import Partitioned

MOST_CELLS = 12_000  # released at once, which bounds the time that the noise takes
MOST_BINS = 600
UNITS = 2**16  # to 1; sums of products then fit in 64 bits for two billion rows
BATCH_ROWS = 50_000  # few enough for a sum of products to be exact in a float
# Shares of the budget in `release_bins`. The target's sums, whose noise goes straight into the slopes, get the rest.
ROW_COUNT_SHARE = 0.005
PARTITION_SHARE = 0.045
BIN_COUNTS_SHARE = 0.15
FEATURE_SUMS_SHARE = 0.3


@dataclass(frozen=True)
class FieldLayout:
    """`levels` is 0 for a number, and a label's count of levels. The last field is the target, a number."""

    levels: list[int]
    binary: list[bool]  # numbers that are only ever -1 or 1

    @property
    def blocks(self) -> list[slice]:
        """Each field's coordinates in z."""
        ends = np.cumsum([1, *(max(count, 1) for count in self.levels)]).tolist()
        return [slice(start, end) for start, end in itertools.pairwise(ends)]

    @property
    def width(self) -> int:
        return int(self.blocks[-1].stop)

    def coordinates(self, rows: Floats) -> Floats:
        """z, shaped (width, rows), from rows shaped (fields, rows)."""
        parts = [
            row == np.arange(count)[:, None] if count else row[None]
            for row, count in zip(rows, self.levels, strict=True)
        ]
        return np.vstack([np.ones((1, rows.shape[1])), *parts])


@dataclass(frozen=True)
class GramRelease:
    gram: Floats  # the noisy sum of z z'
    sigma: float  # on each entry above the diagonal


@dataclass(frozen=True)
class BinRelease:
    """Shaped (bins, width). Noisy sums are centre x noisy count + independent noise of deviation `sigmas`."""

    boxes: Boxes
    sums: Floats  # the first column is the count
    centres: Floats
    sigmas: Floats
    count_sigma: float


def _clamped(fields: FieldLayout, rows: Floats) -> Floats:
    """The sensitivities below rest on this, so it is done here and not trusted to the caller."""
    levels = np.array(fields.levels)[:, None]
    return np.asarray(np.clip(np.nan_to_num(rows), np.where(levels > 0, 0, -1), np.where(levels > 0, levels - 1, 1)))


def _in_units(numbers: Floats) -> Floats:
    return np.asarray(np.rint(np.clip(numbers, -1, 1) * UNITS))


def release_gram(ledger: Ledger, fields: FieldLayout, rows: Floats) -> GramRelease:
    """Release the upper triangle of the sum of z z', with each number's square as 2 z² - 1.

    With f fields, at most f + 1 coordinates of a row's z are not 0, and none exceeds 1 in size. So at most
    (f + 1)(f + 2) / 2 of the released entries move, each by at most 1.
    """
    products = np.zeros((fields.width, fields.width), np.int64)
    for start in range(0, rows.shape[1], BATCH_ROWS):
        z = _in_units(fields.coordinates(_clamped(fields, rows[:, start : start + BATCH_ROWS])))
        products += (z @ z.T).astype(np.int64)
    gram = products / UNITS**2
    squares = [block.start for block, count in zip(fields.blocks, fields.levels, strict=True) if not count]
    gram[squares, squares] = 2 * gram[squares, squares] - gram[0, 0]
    upper = np.triu_indices(fields.width)
    share = ledger.left
    sensitivity = math.sqrt((len(fields.levels) + 1) * (len(fields.levels) + 2) / 2)
    noisy = np.zeros_like(gram)
    noisy[upper] = ledger.gaussian("second moments, with the count and the sums", share, gram[upper], sensitivity)
    noisy[squares, squares] = (noisy[squares, squares] + noisy[0, 0]) / 2
    return GramRelease(noisy + np.triu(noisy, 1).T, ledger.sigma(share, sensitivity))


def release_bins(ledger: Ledger, fields: FieldLayout, rows: Partitioned[Floats], rng: Rng) -> BinRelease:
    """Partition the features by PrivTree, and release each bin's count and its sums about the bin's centre.

    A row is in one bin, and moves its count by 1. Less the centre and over the half-width, it moves a number's
    sum by at most 1; it moves one of a label's indicators by 1; and a field that is fixed within the bin is not
    released at all. With a fields that vary in the bin, dividing by the root of a gives an L2 sensitivity of 1.
    """
    budget = ledger.left
    levels = np.array(fields.levels[:-1])
    binary = np.array(fields.binary[:-1], bool)
    whole = (levels > 0) | binary
    domain = Boxes(np.where(whole, 0.0, -1.0)[None], np.where(levels > 0, levels - 1.0, 1.0)[None])
    most = max(min(MOST_BINS, MOST_CELLS // fields.width), 8)
    points = rows.then(functools.partial(_as_points, fields))
    threshold = max(2.5 * noisy_row_count(ledger, ROW_COUNT_SHARE * budget, int(leaf_counts(points, 1)[0])) / most, 0)
    boxes, points = grow_tree(
        ledger,
        step="partition",
        share=PARTITION_SHARE * budget,
        points=points,
        domain=domain,
        whole=whole * 1.0,
        rng=rng,
        threshold=threshold,
        most_boxes=most,
    )
    boxes = Boxes(*(np.where(binary, 2 * ends - 1, ends) for ends in (boxes.low, boxes.high)))
    centres, half_widths = _centres_and_half_widths(fields, boxes)
    roots = _roots_of_varying(fields, boxes)
    counts = leaf_counts(points, len(centres))
    units = functools.reduce(np.add, points.map(functools.partial(_centred_sums, fields, centres, half_widths)))
    scaled = units / UNITS / roots
    scales = half_widths * roots
    noisy_counts = ledger.gaussian(
        "bin counts, for the intercept and the centring", BIN_COUNTS_SHARE * budget, counts, 1.0
    )
    features = (scales > 0) & (np.arange(fields.width) < fields.width - 1)
    scaled[features] = ledger.gaussian("centred feature sums", FEATURE_SUMS_SHARE * budget, scaled[features], 1.0)
    last = ledger.left
    scaled[:, -1] = ledger.gaussian("centred target sums", last, scaled[:, -1], 1.0)
    sigmas = scales * np.where(features, ledger.sigma(FEATURE_SUMS_SHARE * budget), ledger.sigma(last))
    return BinRelease(
        boxes,
        centres * noisy_counts[:, None] + scales * scaled,
        centres,
        sigmas,
        ledger.sigma(BIN_COUNTS_SHARE * budget),
    )


def _as_points(fields: FieldLayout, rows: Floats) -> BoxedRows:
    """A two-valued field becomes 0 or 1, so that one cut fixes it."""
    rows = _clamped(fields, rows)
    rows[fields.binary] = rows[fields.binary] > 0
    return BoxedRows.at_root(rows)


def _centred_sums(fields: FieldLayout, centres: Floats, half_widths: Floats, points: BoxedRows) -> Ints:
    """Each row is centred, scaled and clipped on its own. A narrow bin would magnify the rounding of a plain sum."""
    bins = points.leaf
    sums = np.zeros(centres.shape, np.int64)
    for row, count, block, is_binary in zip(
        points.coordinates, fields.levels, fields.blocks, fields.binary, strict=True
    ):
        if count:
            cells = np.bincount(bins * count + row.astype(np.int64), minlength=len(sums) * count)
            sums[:, block] = UNITS * cells.reshape(-1, count)
            continue
        offsets = (2 * row - 1 if is_binary else row) - centres[:, block.start][bins]
        offsets /= np.maximum(half_widths[:, block.start], 1e-300)[bins]
        sums[:, block.start] = np.bincount(bins, _in_units(offsets), len(sums))
    return np.where(half_widths > 0, sums, 0)


def _centres_and_half_widths(fields: FieldLayout, boxes: Boxes) -> tuple[Floats, Floats]:
    centres, halves = np.zeros((2, len(boxes.low), fields.width))
    for low, high, count, block in zip(boxes.low.T, boxes.high.T, fields.levels, fields.blocks, strict=False):
        if count:
            inside = (np.arange(count) >= low[:, None]) & (np.arange(count) <= high[:, None])
            centres[:, block] = inside & (low == high)[:, None]
            halves[:, block] = inside & (low < high)[:, None]
        else:
            centres[:, block.start] = (low + high) / 2
            halves[:, block.start] = (high - low) / 2
    centres[:, 0] = 1
    halves[:, -1] = 1
    return centres, halves


def _roots_of_varying(fields: FieldLayout, boxes: Boxes) -> Floats:
    """For each bin's feature sums, the root of how many features vary in it; 1 for the target's sum."""
    roots = np.ones((len(boxes.low), fields.width))
    roots[:, :-1] = np.sqrt(np.maximum((boxes.high > boxes.low).sum(axis=1), 1))[:, None]
    return roots


def private_means(ledger: Ledger, step: str, share: float, rows: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of each number in [-1, 1], leaving out its missing values.

    For each of d numbers a row adds at most 1 to a count, to a sum and to a sum of 2 z² - 1: L2 sensitivity √(3d).
    """
    counts = (~np.isnan(rows)).sum(axis=1)
    z = _in_units(np.nan_to_num(rows)).astype(np.int64)
    statistic = np.array([counts, z.sum(axis=1) / UNITS, 2 * (np.square(z).sum(axis=1) / UNITS**2) - counts], float)
    sensitivity = math.sqrt(3 * len(rows))
    counts, sums, squares = ledger.gaussian(step, share, statistic, sensitivity)
    counts = np.maximum(counts, 2 * ledger.sigma(share, sensitivity))
    means = np.clip(sums / counts, -1, 1)
    least = np.minimum(ledger.sigma(share, sensitivity) / counts, 0.25)
    return means, np.sqrt(np.clip((squares / counts + 1) / 2 - means**2, least, 1))
