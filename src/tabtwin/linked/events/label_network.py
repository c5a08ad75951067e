"""The chances of the next label, and of its coming at the time of the row before.

Each class has a logit. A label that the owner has had gets a further term, from a layer that sees its own past, and so
learns "never again" and "again soon" alike. One softmax spans the new labels and those, both later and tied.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.linked.events.labels import EventLabels
from tabtwin.linked.events.trail import Recalled
from tabtwin.methods.trunk import WIDTH, Trunk, Weights, token_matrix, trunk_weights

SLOT_WIDTH = 24
# Of the normal priors. Likelihood on held-out people changes little when they are halved or doubled.
LABEL_PRECISIONS = {
    "inputs": 30.0,
    "tokens": 15.0,
    "second": 10.0,
    "classes": 25.0,
    "heads": 5.0,
    "slot_classes": 5.0,
    "tied_bias": 2.0,
    "features": 0.5,
    "slots": 0.5,
}
LARGEST_LOGIT = 25.0  # keeps sums of exponentials within single precision


class Open(NamedTuple):
    """How the rules and the time weigh what may come in each row. Zero bars it."""

    classes: Floats  # shaped (rows, classes)
    times: Floats  # shaped (rows, 2): a later one, and a tied one
    labels: Ints | None = None  # if they are given


@dataclass(frozen=True, kw_only=True)
class Situation:
    """Some rows, as the network takes them."""

    inputs: Floats
    tokens: csr_array
    features: Floats  # of the slots
    rows: Ints  # of the slots
    classes: Ints  # of the slots
    log_shares: Floats  # of the slots' labels, in their classes
    owed: Floats  # shaped (rows, the commonest classes)
    is_new: Floats  # shaped (rows, classes): the weight of a new label of the class
    times: Floats  # shaped (rows, 2): the weights of a later time and of a tied one; 0 if it is barred
    slot_times: Floats  # the same for the slots

    @classmethod
    def of(cls, inputs: Floats, recalled: Recalled, labels: EventLabels, allowed: Open) -> "Situation":
        rows = recalled.runs.rows
        classes = labels.classes[recalled.labels]
        is_new = allowed.classes.copy()
        times = allowed.times.copy()
        times[:, 0] *= recalled.later_odds
        slot_times = times[rows] * recalled.odds * allowed.classes[rows, classes, None]
        is_alone = labels.is_alone[recalled.labels]
        if allowed.labels is not None:
            is_alone = recalled.labels == allowed.labels[rows]
            is_new *= np.arange(labels.class_count) == labels.classes[allowed.labels, None]
            slot_times *= is_alone[:, None]
        is_new[rows[is_alone], classes[is_alone]] = 0
        return cls(
            inputs=np.hstack([inputs, recalled.pooled]),
            tokens=token_matrix(past_tokens(recalled, labels), len(inputs), labels.class_count),
            features=np.ascontiguousarray(recalled.features),
            rows=rows,
            classes=classes,
            log_shares=labels.log_shares_of_class[recalled.labels],
            owed=recalled.owed.astype(np.float32),
            is_new=is_new,
            times=times,
            slot_times=slot_times,
        )


def past_tokens(recalled: Recalled, labels: EventLabels) -> list[tuple[Ints, Ints, Floats]]:
    """The classes of all labels so far, of those at this time, of those still owed, and of the last two."""
    runs = recalled.runs
    classes = labels.classes[recalled.labels]
    now = runs.rows[recalled.is_now]
    owing, owed = np.nonzero(recalled.owed)
    parts = [
        (runs.rows, classes, runs.sizes[runs.rows] ** -0.5),
        (now, classes[recalled.is_now], np.bincount(now, minlength=len(runs.sizes))[now] ** -0.5),
        (owing, owed, np.bincount(owing)[owing] ** -0.5),
    ]
    for last in recalled.last_labels.T:
        rows = np.flatnonzero(last >= 0)
        parts.append((rows, labels.classes[last[rows]], np.ones(len(rows))))
    return parts


class Chances(NamedTuple):
    """Not normalised. A new label's is `new` times `times`, and if it is tied also times its class's `tied`."""

    trunk: Trunk
    hidden: Floats  # of the slots
    new: Floats  # shaped (rows, classes)
    tied: Floats  # of each class
    times: Floats  # shaped (rows, 2)
    slots: Floats  # shaped (slots, 2)
    totals: Floats  # shaped (rows, 3): of the new labels that are later, of those that are tied, and of the slots

    @classmethod
    def of(cls, weights: Weights, seen: Situation, offsets: tuple[Floats, Floats] | None = None) -> "Chances":
        """`offsets` are added to the logits of the first classes: as new labels, and as repeats."""
        trunk = Trunk.of(weights, seen.inputs, seen.tokens)
        logits = trunk.state @ weights["classes"]
        logits += weights["class_bias"]
        heads = trunk.state @ weights["heads"]
        hidden = seen.features @ weights["features"]
        hidden += heads[:, 2:].take(seen.rows, axis=0)
        hidden += weights["slot_classes"].take(seen.classes, axis=0)
        np.maximum(hidden, 0, out=hidden)
        slots = hidden @ weights["slots"] + seen.features @ weights["slot_skip"]
        slots += (logits[seen.rows, seen.classes] + seen.log_shares)[:, None]
        slots[:, 1] += heads[seen.rows, 0] + weights["tied_bias"][seen.classes]
        logits[:, : seen.owed.shape[1]] += seen.owed * (heads[:, 1:2] + weights["owed_bias"])
        if offsets:
            count = offsets[0].shape[1]
            logits[:, :count] += offsets[0]
            common = np.flatnonzero(seen.classes < count)
            slots[common] += offsets[1][seen.rows[common], seen.classes[common], None]
        new = _exponentials(logits) * seen.is_new
        tied = _exponentials(weights["tied_bias"].copy())
        times = seen.times.copy()
        times[:, 1] *= _exponentials(heads[:, 0].copy())
        slots = _exponentials(slots) * seen.slot_times
        of_slots = np.bincount(seen.rows, slots[:, 0] + slots[:, 1], len(new))
        totals = np.column_stack([(new @ np.column_stack([np.ones_like(tied), tied])) * times, of_slots])
        return cls(trunk, hidden, new, tied, times, slots, totals)

    def draw(self, seen: Situation, rng: Rng) -> tuple[Ints, Ints, Bools]:
        """Each row's class, its slot or -1, and whether it is tied."""
        ends = np.cumsum(self.totals, axis=1)
        part = (ends[:, :2] < (rng.uniform(1e-9, 1, len(ends)) * ends[:, 2])[:, None]).sum(axis=1)
        is_tied = part == 1
        classes, slots = np.zeros(len(part), np.int64), np.full(len(part), -1)
        new, old = np.flatnonzero(part < 2), np.flatnonzero(part == 2)
        classes[new] = pick_columns(self.new[new] * np.where(is_tied[new, None], self.tied, np.float32(1)), rng)
        is_counted = (part == 2)[seen.rows, None]
        running = np.cumsum(is_counted * self.slots / (self.totals[seen.rows, 2:] + 1e-300))
        at = np.searchsorted(running, np.arange(len(old)) + rng.uniform(1e-5, 1 - 1e-5, len(old)))
        slots[old], is_tied[old] = at // 2, at % 2
        classes[old] = seen.classes[slots[old]]
        return classes, slots, is_tied


def pick_columns(chances: Floats, rng: Rng) -> Ints:
    running = np.cumsum(chances, axis=1)
    thresholds = running[:, -1] * rng.uniform(1e-7, 1 - 1e-6, len(running)).astype(running.dtype)
    return np.asarray((running[:, :-1] < thresholds[:, None]).sum(axis=1))


def _exponentials(logits: Floats) -> Floats:
    return np.exp(np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT, out=logits), out=logits)


@dataclass(frozen=True, kw_only=True)
class LabelBatch:
    """Real rows, and what each had."""

    seen: Situation
    classes: Ints
    slots: Ints  # -1 for a new label
    is_tied: Bools
    weights: Floats
    slot_sums: csr_array  # adds up the slots by row, and then by class

    @classmethod
    def of(cls, seen: Situation, classes: Ints, slots: Ints, is_tied: Bools, weights: Floats) -> "LabelBatch":
        """What happened was possible, whatever a declared rule says."""
        rows, times = np.arange(len(classes)), is_tied.astype(np.int64)
        new = rows[slots < 0], classes[slots < 0]
        seen.is_new[new] += seen.is_new[new] == 0
        for odds, taken in ((seen.times, (rows, times)), (seen.slot_times, (slots[slots >= 0], times[slots >= 0]))):
            odds[taken] += odds[taken] == 0
        count = len(seen.rows)
        places = np.concatenate([seen.rows, len(rows) + seen.classes]), np.tile(np.arange(count), 2)
        sums = csr_array((np.ones(2 * count, np.float32), places), shape=(len(rows) + seen.is_new.shape[1], count))
        return cls(seen=seen, classes=classes, slots=slots, is_tied=is_tied, weights=weights, slot_sums=sums)


def label_weights(batch: LabelBatch, labels: EventLabels, rng: Rng) -> Weights:
    seen = batch.seen
    classes, features = labels.class_count, seen.features.shape[1]
    return trunk_weights(seen.inputs.shape[1], seen.tokens.shape[1], rng) | {
        "classes": np.zeros((WIDTH, classes)),
        "class_bias": np.log(labels.class_shares),
        "tied_bias": np.zeros(classes),
        "owed_bias": np.log(labels.class_shares[0] / labels.class_shares[: seen.owed.shape[1]]),
        "heads": rng.normal(0, 0.02, (WIDTH, 2 + SLOT_WIDTH)),
        "features": rng.normal(0, 0.4, (features, SLOT_WIDTH)),
        "slot_classes": np.zeros((classes, SLOT_WIDTH)),
        "slots": rng.normal(0, 0.1, (SLOT_WIDTH, 2)),
        "slot_skip": np.zeros((features, 2)),
    }


def label_loss(weights: Weights, batch: LabelBatch, gradient: Weights | None) -> float:
    seen = batch.seen
    chances = Chances.of(weights, seen)
    count = len(batch.classes)
    new, old = np.flatnonzero(batch.slots < 0), np.flatnonzero(batch.slots >= 0)
    times = batch.is_tied.astype(np.int64)
    taken = np.empty(count)
    taken[new] = chances.new[new, batch.classes[new]] * chances.times[new, times[new]]
    taken[new] *= np.where(batch.is_tied[new], chances.tied[batch.classes[new]], 1)
    taken[old] = chances.slots[batch.slots[old], times[old]]
    totals = chances.totals.sum(axis=1)
    loss = float(batch.weights @ np.log(totals / taken))
    if gradient is None:
        return loss
    scales = (batch.weights / totals).astype(np.float32)
    by_time = chances.times * scales[:, None]
    by_slots = chances.slots * scales[seen.rows, None]
    by_slots[batch.slots[old], times[old]] -= batch.weights[old]
    tied_new = batch.weights[new] * batch.is_tied[new]
    by_tied = batch.slot_sums @ by_slots[:, 1]
    by_tied[:count] += chances.totals[:, 1] * scales
    by_tied[new] -= tied_new
    by_tied[count:] += (by_time[:, 1] @ chances.new) * chances.tied
    gradient["tied_bias"][:] = by_tied[count:] - np.bincount(batch.classes[new], tied_new, len(chances.tied))
    by_logits = chances.new * (by_time @ np.stack([np.ones_like(chances.tied), chances.tied]))
    by_logits[new, batch.classes[new]] -= batch.weights[new]
    by_owed = by_logits[:, : seen.owed.shape[1]] * seen.owed
    gradient["owed_bias"][:] = by_owed.sum(axis=0)
    np.add.at(by_logits.reshape(-1), seen.rows * len(chances.tied) + seen.classes, by_slots[:, 0] + by_slots[:, 1])
    by_hidden = by_slots @ weights["slots"].T
    by_hidden *= chances.hidden > 0
    summed = batch.slot_sums @ by_hidden
    by_heads = np.column_stack([by_tied[:count], by_owed.sum(axis=1), summed[:count]])
    state = chances.trunk.state
    gradient["slots"][:] = chances.hidden.T @ by_slots
    gradient["slot_skip"][:] = seen.features.T @ by_slots
    gradient["features"][:] = seen.features.T @ by_hidden
    gradient["slot_classes"][:] = summed[count:]
    gradient["heads"][:] = state.T @ by_heads
    gradient["classes"][:] = state.T @ by_logits
    gradient["class_bias"][:] = by_logits.sum(axis=0)
    chances.trunk.backward(weights, by_logits @ weights["classes"].T + by_heads @ weights["heads"].T, gradient)
    return loss
