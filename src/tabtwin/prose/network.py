"""The chances of the next token.

The trunk sees the last tokens as far as they are a shared run, the text's words so far in no order, how long the text
is, and the row. Each **context**, which is a shared run or a label with the last token, then adds a term to the
tokens that many people have after it. So does having used a token before.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.methods.trunk import Trunk, Weights, trunk_weights
from tabtwin.prose.bands import Band

EMBEDDING = 40
WIDTH = 96
SHOWN = 3  # of the last tokens
RECENT = 10  # tokens, each with a term for coming again so soon
LARGEST_LOGIT = 60.0


class Past(NamedTuple):
    """What one band's choice knows of some tokens' texts."""

    state: Floats
    contexts: Ints  # that lead up to each
    is_used: Bools  # for each token of the band
    recent: Ints  # the last tokens, or -1


class Chances(NamedTuple):
    """Of one band's outcomes, shaped (rows, outcomes). They do not add up to 1."""

    values: Floats
    terms: Ints  # of runs, row after row
    starts: Ints
    repeats: tuple[Ints, Ints]  # the cells of recent tokens, and how far back those are

    @classmethod
    def of(cls, weights: Weights, band: Band, past: Past, bias: Floats) -> "Chances":
        terms, starts = band.terms_after(past.contexts)
        logits = past.state @ weights[band.key("outcomes")]
        logits += bias
        logits[:, : band.size] += past.is_used * (weights[band.key("used")] + weights[band.key("repeats")][-1])
        logits += csr_array((weights[band.key("runs")][terms], band.successors[terms], starts), logits.shape).toarray()
        rows, back = np.nonzero((past.recent >= band.start) & (past.recent < band.end))
        cells = rows * band.width + past.recent[rows, back] - band.start
        np.add.at(logits.ravel(), cells, weights[band.key("repeats")][back])
        logits -= logits.max(axis=1, keepdims=True)
        np.maximum(logits, -LARGEST_LOGIT, out=logits)  # subnormal numbers are slow
        return cls(np.exp(logits, out=logits), terms, starts, (cells, back))


def one_hot(codes: Ints, size: int) -> csr_array:
    """Each row of `codes` has the places of its ones."""
    rows, each = codes.shape
    return csr_array((np.ones(rows * each, np.float32), codes.ravel(), np.arange(rows + 1) * each), (rows, size))


def trunk_of(weights: Weights, shown: Ints, topics: Floats, of_rows: Floats, places: Ints) -> Trunk:
    inputs = np.hstack([weights["words"][shown].reshape(len(shown), -1), topics, of_rows])
    return Trunk.of(weights, inputs, one_hot(places, len(weights["tokens"])))


def topic_scale(lengths: Ints) -> Floats:
    """For the sum of the embeddings of so many tokens."""
    return np.asarray((lengths[:, None] + 4).astype(np.float32) ** -0.5)


def starting_weights(bands: list[Band], codes: Ints, features: int, places: int, rng: Rng) -> Weights:
    tokens = bands[-1].end + 3  # with a rare word, the start, and a token that is not shown
    weights = trunk_weights((SHOWN + 2) * EMBEDDING, places, rng, WIDTH) | {
        "words": rng.normal(0, 0.1, (tokens, EMBEDDING)),
        "topics": rng.normal(0, 0.01, (tokens, EMBEDDING)),
        "row": rng.normal(0, 0.01, (features, EMBEDDING)),
    }
    for band in bands:
        counts = np.bincount(band.outcomes(codes)[1], minlength=band.width) + 0.1
        weights |= {
            band.key("outcomes"): rng.normal(0, 0.02, (WIDTH, band.width)),
            band.key("bias"): np.log(counts / counts.mean()),
            band.key("used"): np.zeros(band.size),
            band.key("repeats"): np.zeros(RECENT + 1),
            band.key("runs"): np.zeros(len(band.successors)),
        }
    return weights


@dataclass(frozen=True, kw_only=True)
class Batch:
    """The tokens of some whole texts."""

    bands: list[Band]
    codes: Ints
    texts: Ints  # from 0
    contexts: Ints  # that lead up to each
    shown: Ints
    places: Ints
    weights: Floats
    rows: csr_array  # the features of each text

    @functools.cached_property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.texts, prepend=-1))


def loss(weights: Weights, batch: Batch, gradient: Weights | None) -> float:
    order = np.arange(len(batch.codes), dtype=np.int32)
    firsts = batch.starts[batch.texts]
    own_topics = weights["topics"][batch.codes]
    topics = np.cumsum(own_topics, axis=0) - own_topics
    scale = topic_scale(order - firsts)
    of_rows = (batch.rows @ weights["row"])[batch.texts]
    trunk = trunk_of(weights, batch.shown, (topics - topics[firsts]) * scale, of_rows, batch.places)
    earlier = order[:, None] - 1 - np.arange(RECENT)
    recent = np.where(earlier >= firsts[:, None], batch.codes[earlier.clip(0)], -1)
    first_use = np.full((len(batch.starts), len(weights["words"])), len(order), np.int32)
    np.minimum.at(first_use, (batch.texts, batch.codes), order)
    by_state = np.zeros_like(trunk.state)
    total = 0.0
    for band in batch.bands:
        at, outcomes = band.outcomes(batch.codes)
        is_used = first_use[batch.texts[at], band.start : band.end] < order[at, None]
        past = Past(trunk.state[at], batch.contexts[at], is_used, recent[at])
        chances = Chances.of(weights, band, past, weights[band.key("bias")])
        by_logits = chances.values
        sums = by_logits.sum(axis=1)
        rows = np.arange(len(at))
        total -= float(batch.weights[at] @ np.log(by_logits[rows, outcomes] / sums))
        if gradient is not None:
            by_logits *= (batch.weights[at] / sums)[:, None]
            by_logits[rows, outcomes] -= batch.weights[at]
            _band_gradient(band, past, chances, gradient)
            by_state[at] += by_logits @ weights[band.key("outcomes")].T
    if gradient is not None:
        _embedding_gradient(batch, trunk.backward(weights, by_state, gradient) @ weights["inputs"].T, scale, gradient)
    return total


def _band_gradient(band: Band, past: Past, chances: Chances, gradient: Weights) -> None:
    """The chances' values are the gradient by the logits."""
    by_logits = chances.values
    np.matmul(past.state.T, by_logits, out=gradient[band.key("outcomes")])
    by_logits.sum(axis=0, out=gradient[band.key("bias")])
    by_used = (by_logits[:, : band.size] * past.is_used).sum(axis=0, out=gradient[band.key("used")])
    cells, back = chances.repeats
    gradient[band.key("repeats")][:] = np.append(np.bincount(back, by_logits.ravel()[cells], RECENT), by_used.sum())
    gradient[band.key("runs")][:] = band.term_totals(by_logits, chances.terms, chances.starts)


def _embedding_gradient(batch: Batch, by_inputs: Floats, scale: Floats, gradient: Weights) -> None:
    size, width = gradient["words"].shape
    by_words, by_topics, by_rows = np.split(by_inputs, [-2 * width, -width], axis=1)
    gradient["words"][:] = one_hot(batch.shown.reshape(-1, 1), size).T @ by_words.reshape(-1, width)
    running = np.cumsum(by_topics * scale, axis=0)
    lasts = np.append(batch.starts[1:], len(running)) - 1
    gradient["topics"][:] = one_hot(batch.codes[:, None], size).T @ (running[lasts[batch.texts]] - running)
    gradient["row"][:] = batch.rows.T @ np.add.reduceat(by_rows, batch.starts)
