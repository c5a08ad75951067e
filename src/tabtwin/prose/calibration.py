"""Giving written texts the real lengths and shares of words: in all, after each word, and for the telling labels.

A network that is fitted to predict shrinks every effect, and its small errors add up as it reads its own words.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.prose.bands import Band
from tabtwin.prose.network import Chances
from tabtwin.prose.sentences import Sentences
from tabtwin.prose.tokens import END
from tabtwin.prose.writer import AT_ONCE, Writer

STEPS = (0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.25)  # the share of the gap that each round closes
SHARPENING = 1.1  # fewer words then stand where they make no sense, and the rounds restore their shares
ROUND_TOKENS = 300_000
MOST_PASSES = 4  # of few texts, in one round
MOST_TEXTS = 3 * AT_ONCE
PSEUDO_COUNT = 3.0
PAIR_PSEUDO_COUNT = 4.0


@dataclass(frozen=True, kw_only=True)
class RealCounts:
    rows: csr_array  # what each text is given
    outcomes: list[csr_array]  # for each band, shaped (texts, outcomes)
    pairs: list[Floats]  # for each band's successors
    tokens: Floats  # how often each is followed by another
    end_rates: Floats

    @classmethod
    def of(cls, real: Sentences, weights: Floats, rows: csr_array, writer: Writer) -> "RealCounts":
        previous = real.previous
        outcomes, pairs = [], []
        for band in writer.bands:
            at, own = band.outcomes(real.codes)
            outcomes.append(csr_array((weights[at], (real.rows[at], own)), (rows.shape[0], band.width)))
            terms = band.terms_of(previous[at], own)
            pairs.append(np.bincount(terms + 1, weights[at], len(band.successors) + 1)[1:].astype(float))
        tokens = np.bincount(previous, weights, len(real.words)).astype(float)
        return cls(rows=rows, outcomes=outcomes, pairs=pairs, tokens=tokens, end_rates=writer.lengths.end_rates(real))


class DrawnCounts:
    """The same, as sums of chances. Those have far less noise than the choices."""

    def __init__(self, writer: Writer, rows: csr_array, rng: Rng) -> None:
        self.rows = rows
        self.outcomes = [np.zeros((rows.shape[0], band.width), np.float32) for band in writer.bands]
        self.pairs = [np.zeros(len(band.successors)) for band in writer.bands]
        codes, texts = [], []
        for start in range(0, rows.shape[0], AT_ONCE):
            some = writer.written(rows[start : start + AT_ONCE], rng, functools.partial(self._add, start))
            codes.append(some.codes)
            texts.append(start + some.rows)
        written = Sentences(writer.words, np.concatenate(codes), np.concatenate(texts))
        self.tokens = np.bincount(written.previous, minlength=len(writer.words))
        self.end_rates = writer.lengths.end_rates(written)

    def _add(self, start: int, band: Band, texts: Ints, chances: Chances) -> None:
        shares = chances.values / chances.values.sum(axis=1, keepdims=True)
        self.outcomes[band.number][start + texts] += shares
        self.pairs[band.number] += band.term_totals(shares, chances.terms, chances.starts)


def calibrated(writer: Writer, real: RealCounts, rng: Rng) -> Writer:
    labels = writer.telling.labels
    terms: dict[str, Floats] = {
        band.key("labels"): np.zeros((len(labels), band.width), np.float32) for band in writer.bands
    }
    terms["ends"] = np.zeros(len(real.end_rates), np.float32)
    writer = replace(writer, weights={name: own.copy() for name, own in writer.weights.items()} | terms)
    for band in writer.bands:
        for name in ("outcomes", "runs"):
            writer.weights[band.key(name)] *= SHARPENING
    count = real.rows.shape[0]
    each = min(int(count * min(ROUND_TOKENS / real.tokens.sum(), MOST_PASSES)) + 1, MOST_TEXTS)
    for number, step in enumerate(STEPS):
        drawn = DrawnCounts(writer, real.rows[np.arange(number * each, (number + 1) * each) % count], rng)
        for band in writer.bands:
            _match_pairs(writer, band, real, drawn, _match_words(writer, band, real, drawn, step), step)
        writer.weights["ends"] += step * np.log(real.end_rates / drawn.end_rates).clip(-1, 1)
    return writer


def _log_ratio(real: Floats, drawn: Floats, pseudo_count: float) -> Floats:
    return np.asarray(np.log((real + pseudo_count) / (drawn + pseudo_count)), np.float32)


def _match_words(writer: Writer, band: Band, real: RealCounts, drawn: DrawnCounts, step: float) -> Floats:
    """By raking. Returns by how much each outcome was too rare. The end of a text is matched apart."""
    wanted, found = real.outcomes[band.number], drawn.outcomes[band.number]
    is_word = band.codes(np.arange(band.width)) != writer.vocabulary.index(END)

    def change(wanted: Floats, found: Floats) -> Floats:
        scale = (wanted @ is_word) / (found @ is_word).clip(1e-9)
        return np.asarray(_log_ratio(wanted, found * scale[..., None], PSEUDO_COUNT) * is_word)

    by_word = change(wanted.sum(axis=0), found.sum(axis=0))
    writer.weights[band.key("bias")] += step * by_word
    found *= np.exp(by_word)
    for labels in writer.telling.columns:
        of_drawn = drawn.rows[:, labels]
        by_label = change((real.rows[:, labels].T @ wanted).toarray(), of_drawn.T @ found)
        by_label[of_drawn.sum(axis=0) == 0] = 0
        writer.weights[band.key("labels")][np.isin(writer.telling.labels, labels)] += step * by_label
        found *= np.exp(of_drawn @ by_label)
    return by_word


def _match_pairs(
    writer: Writer, band: Band, real: RealCounts, drawn: DrawnCounts, by_word: Floats, step: float
) -> None:
    firsts = band.firsts[: len(writer.words) + 1]
    pairs = slice(firsts[-1])
    outcomes = band.successors[pairs]
    found = drawn.pairs[band.number][pairs] * np.exp(by_word[outcomes])
    found *= np.repeat(real.tokens / drawn.tokens.clip(1), np.diff(firsts))
    is_matched = (band.codes(outcomes) != writer.vocabulary.index(END)) & (found > 0)
    change = _log_ratio(real.pairs[band.number][pairs], found, PAIR_PSEUDO_COUNT)
    writer.weights[band.key("runs")][pairs] += step * change * is_matched
