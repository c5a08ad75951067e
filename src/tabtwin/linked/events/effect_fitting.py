"""Choosing the effects that are clear among people, and fitting their corrections with no shrinkage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.linked.events.effects import Effects
from tabtwin.linked.events.evidence import CLEAR_TRAIT, evidence, length_controls
from tabtwin.linked.events.gap_network import GapBatch, GapChances
from tabtwin.linked.events.label_network import Chances, LabelBatch
from tabtwin.methods.trunk import Weights

MOST_CLASSES = 64
MOST_TRAITS = 120  # inputs
ROUNDS = 15
LARGEST_STEP = 0.7
PRECISION = 0.15  # of a prior that only keeps a correction finite


@dataclass(frozen=True, kw_only=True)
class RealEvents:
    """The rows to learn from, each with its sequence."""

    sequences: Ints
    inputs: Floats
    classes: Ints
    progress: Floats  # how far through its sequence each row is
    gap_scores: Floats  # NaN where the row has no gap of its own
    traits: Ints  # the inputs that describe the owner, or another table's row
    is_indicator: Bools  # of those


def clear_effects(real: RealEvents, class_count: int, least: int) -> Effects:
    """With 1 for each effect that people show clearly, beyond what their numbers of rows explain."""
    count = min(class_count, MOST_CLASSES)
    sizes = np.bincount(real.sequences)
    places = real.sequences * (count + 1) + np.minimum(real.classes, count)

    def by_class(weights: Floats | None) -> Floats:
        return np.bincount(places, weights, len(sizes) * (count + 1)).reshape(len(sizes), -1).astype(float)

    def deviations(values: Floats) -> Floats:
        """Of each sequence's mean for each class from the usual one, or 0 where it has none."""
        filled = by_class(~np.isnan(values) + 0.0)
        means = by_class(np.nan_to_num(values)) / filled.clip(1)
        return np.asarray((means - means.sum(axis=0) / np.count_nonzero(filled, axis=0).clip(1)) * (filled > 0))

    rows = by_class(None)
    traits = np.array([np.bincount(real.sequences, own) / sizes for own in real.inputs.T[real.traits]])
    traits = traits.reshape(-1, len(sizes)).T
    is_shared = np.where(real.is_indicator, traits > 0, 1).T @ (rows > 0) >= least
    is_common = np.count_nonzero(rows, axis=0) >= least
    outcomes = [deviations(real.progress), deviations(np.log(rows.ravel()[places])), deviations(real.gap_scores)]
    controls = length_controls(sizes)
    soon, often, gaps = ((evidence(traits, own, controls) > CLEAR_TRAIT) & is_shared for own in outcomes)
    used = np.flatnonzero(np.hstack([soon, often, gaps]).any(axis=1))[:MOST_TRAITS]
    new, again, tilts = (np.vstack([is_common, own[used]]).astype(np.float32) for own in (soon, often | soon, gaps))
    return Effects(inputs=real.traits[used], new=new[:, :count], again=again[:, :count], gaps=tilts)


def label_corrections(clear: Effects, weights: Weights, batches: Sequence[LabelBatch]) -> tuple[Floats, Floats]:
    """Those under which the real rows are likeliest. Then each clear cause has as many of its outcome as it should."""
    count = clear.new.shape[1]
    causes = np.vstack([clear.causes(batch.seen.inputs) for batch in batches])
    chances = np.vstack([_by_outcome(Chances.of(weights, batch.seen), batch, count) for batch in batches])
    outcomes = np.concatenate(
        [np.where(batch.classes < count, batch.classes + count * (batch.slots >= 0), -1) for batch in batches]
    )
    is_free = np.hstack([clear.new, clear.again])
    row_weights = np.concatenate([batch.weights for batch in batches])
    weighted = causes * row_weights[:, None]
    observed = weighted.T @ (outcomes[:, None] == np.arange(2 * count))
    rest = (1 - chances.sum(axis=1)).clip(0)
    corrections = np.zeros_like(is_free)
    for _ in range(ROUNDS):
        tilted = chances * np.exp((causes @ corrections).clip(-20, 20))
        tilted /= (tilted.sum(axis=1) + rest)[:, None]
        slopes = observed - weighted.T @ tilted - PRECISION * corrections
        spread = tilted * (1 - tilted)
        for outcome in np.flatnonzero(is_free.any(axis=0)):
            free = np.flatnonzero(is_free[:, outcome])
            some = slice(None, None, len(causes) // 6_000 + 1)
            own = causes[some][:, free]
            curvature = (weighted[some][:, free].T * spread[some, outcome]) @ own * (some.step or 1)
            step = np.linalg.solve(curvature + (1 + PRECISION) * np.eye(len(free)), slopes[free, outcome])
            corrections[free, outcome] += 0.6 * step / max(np.abs(step).max() / LARGEST_STEP, 1)
    return corrections[:, :count], corrections[:, count:]


def _by_outcome(chances: Chances, batch: LabelBatch, count: int) -> Floats:
    """For the first classes, the chance of a new label, and then that of a repeat."""
    seen = batch.seen
    new = chances.new[:, :count] * (chances.times[:, :1] + chances.times[:, 1:] * chances.tied[:count])
    common = np.flatnonzero(seen.classes < count)
    places = seen.rows[common] * count + seen.classes[common]
    again = np.bincount(places, chances.slots[common].sum(axis=1), new.size).reshape(new.shape)
    return np.asarray(np.hstack([new, again]) / chances.totals.sum(axis=1, keepdims=True), np.float32)


def gap_corrections(clear: Effects, weights: Weights, batches: Sequence[GapBatch], classes: Ints) -> Floats:
    """`classes` are those of the batches' rows."""
    bins = batches[0].bins
    traits = np.vstack([clear.causes(batch.seen.inputs) for batch in batches])
    chances = np.vstack([GapChances.of(weights, batch.seen, bins).chances for batch in batches])
    row_weights = np.concatenate([batch.weights for batch in batches])
    scores = bins.shapes[0]
    observed = scores[np.concatenate([batch.taken for batch in batches])]
    corrections = np.zeros(clear.gaps.shape, np.float32)
    for code in np.flatnonzero(clear.gaps.any(axis=0)):
        rows = np.flatnonzero((np.minimum(classes, clear.gaps.shape[1] - 1) == code) & (row_weights > 0))
        free = np.flatnonzero(clear.gaps[:, code])
        causes = traits[rows][:, free]
        for _ in range(ROUNDS // 3):
            tilted = chances[rows] * np.exp(np.outer(causes @ corrections[free, code], scores).clip(-20, 20))
            tilted /= tilted.sum(axis=1, keepdims=True)
            means = tilted @ scores
            slopes = causes.T @ (row_weights[rows] * (observed[rows] - means)) - PRECISION * corrections[free, code]
            curvature = (causes.T * (row_weights[rows] * (tilted @ scores**2 - means**2))) @ causes
            step = np.linalg.solve(curvature + (1 + PRECISION) * np.eye(len(free)), slopes)
            corrections[free, code] += step / max(np.abs(step).max() / LARGEST_STEP, 1)
    return corrections
