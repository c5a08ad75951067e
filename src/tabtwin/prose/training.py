"""Fitting the writer of tokens to real ones."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.methods.trunk import trained
from tabtwin.prose.bands import Band, fit_bands
from tabtwin.prose.calibration import RealCounts, calibrated
from tabtwin.prose.given import Given
from tabtwin.prose.holders import TextHolders
from tabtwin.prose.lengths import Lengths
from tabtwin.prose.network import SHOWN, Batch, loss, starting_weights
from tabtwin.prose.runs import Runs, count_weights, token_weights
from tabtwin.prose.sentences import Sentences
from tabtwin.prose.telling import Telling, contexts_of
from tabtwin.prose.writer import Writer

BATCH_TOKENS = 1_500
FEWEST_BATCHES = 60
EPOCHS = 2.5
FEWEST_STEPS = 400
MOST_STEPS = 1_600
LEARNING_RATE = 0.025
GAP_PRICE = 2.0  # against a gain in the held-out loss
HELD_OUT = 0.1  # of the people
MOST_HELD_OUT = 8  # batches
# Of normal priors. Weaker ones read a little better, and show more of whose texts were learned from.
PRECISIONS = {"words": 30.0, "topics": 100.0, "row": 10.0, "inputs": 400.0, "second": 400.0}
FULL_PRIOR_TOKENS = 800_000
BAND_PRECISIONS = {"outcomes": 50.0, "runs": 2.0, "used": 3.0}


def fit_writer(
    sentences: Sentences, *, given: Given, rows: csr_array, lengths: Lengths, holders: TextHolders, rng: Rng
) -> Writer:
    """`rows` has what each text is `given`. The texts are in a random order."""
    holders = holders.take(sentences.rows)
    runs, before = Runs.fitted(sentences, holders)
    telling = Telling.fitted(sentences, given, rows)
    contexts = contexts_of(before, telling.paired(rows)[sentences.rows], runs)
    bands = fit_bands(len(sentences.words) - 2, sentences.codes, contexts, telling.context_count(runs), holders)
    real = RealTokens(
        sentences=sentences,
        bands=bands,
        contexts=contexts,
        shown=runs.first_tokens[before[:, :SHOWN]],
        places=lengths.real_places(sentences),
        weights=token_weights(sentences, before, holders),
        rows=rows,
    )
    size = min(BATCH_TOKENS, len(before) // FEWEST_BATCHES + 1)
    is_held = rng.random(holders.people.max() + 1)[holders.people] < min(HELD_OUT, MOST_HELD_OUT * size / len(before))
    batches = real.batches(np.flatnonzero(~is_held), size)
    weights = trained(
        starting_weights(bands, sentences.codes, rows.shape[1], lengths.size, rng),
        loss=loss,
        batches=batches,
        held_out=_criterion(real.batches(np.flatnonzero(is_held), size), batches),
        precisions=_precisions(bands, len(before)),
        steps=int(np.clip(EPOCHS * len(batches), FEWEST_STEPS, MOST_STEPS)),
        rate=LEARNING_RATE,
        rng=rng,
    )
    writer = Writer(
        vocabulary=sentences.words.to_list(),
        given=given,
        lengths=lengths,
        runs=runs,
        bands=bands,
        weights=weights,
        telling=telling,
    )
    return calibrated(writer, RealCounts.of(sentences, count_weights(sentences, holders), rows, writer), rng)


def _criterion(held_out: list[Batch], learned: list[Batch]) -> list[Batch]:
    """The held-out loss, plus a price on its gap over that of learned texts, by which an attack would tell those."""
    parts = [(held_out, 1 + GAP_PRICE), (learned[: len(held_out)], -GAP_PRICE)]
    return [
        replace(batch, weights=batch.weights * np.float32(factor / sum(one.weights.sum() for one in batches)))
        for batches, factor in parts
        for batch in batches
    ]


def _precisions(bands: list[Band], tokens: int) -> dict[str, float]:
    """On few tokens, the full priors would pull every layer to zero."""
    own = PRECISIONS | {band.key(name): own for band in bands for name, own in BAND_PRECISIONS.items()}
    return {name: precision * min(tokens / FULL_PRIOR_TOKENS, 1) for name, precision in own.items()}


@dataclass(frozen=True, kw_only=True)
class RealTokens:
    sentences: Sentences
    bands: list[Band]
    contexts: Ints
    shown: Ints
    places: Ints
    weights: Floats
    rows: csr_array

    def batches(self, tokens: Ints, size: int) -> list[Batch]:
        """Of whole texts, with about so many tokens each."""
        starts = np.flatnonzero(self.sentences.is_first[tokens])
        return [self._batch(at) for at in np.split(tokens, starts[1:][np.diff(starts // size) > 0]) if len(at)]

    def _batch(self, at: Ints) -> Batch:
        texts, numbers = np.unique(self.sentences.rows[at], return_inverse=True)
        return Batch(
            bands=self.bands,
            codes=self.sentences.codes[at],
            texts=numbers,
            contexts=self.contexts[at],
            shown=self.shown[at],
            places=self.places[at],
            weights=self.weights[at],
            rows=self.rows[texts],
        )
