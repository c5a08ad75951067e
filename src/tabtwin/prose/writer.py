"""Writing tokens for drawn rows: many texts side by side, a token at a time."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.prose.bands import Band
from tabtwin.prose.given import Given
from tabtwin.prose.lengths import Lengths, full_stops
from tabtwin.prose.network import RECENT, SHOWN, Chances, Past, topic_scale, trunk_of
from tabtwin.prose.runs import LONGEST_RUN, Runs
from tabtwin.prose.sentences import Sentences
from tabtwin.prose.telling import Telling, contexts_of
from tabtwin.prose.tokens import END, START

Observer = Callable[[Band, Ints, Chances], None]  # of the texts that choose in a band, and their chances
AT_ONCE = 2_100  # texts; part of what a seed means


@dataclass(frozen=True, kw_only=True)
class Writer:
    vocabulary: list[str]  # the commonest first, and then a rare word and the start
    given: Given
    lengths: Lengths
    runs: Runs
    bands: list[Band]
    weights: dict[str, Floats]
    telling: Telling

    def __post_init__(self) -> None:
        if len(self.weights["tokens"]) != self.lengths.size:  # a sparse product checks no bounds
            raise IndexError("the lengths do not fit the network")

    @functools.cached_property
    def words(self) -> pl.Series:
        return pl.Series(self.vocabulary)

    def written(self, rows: csr_array, rng: Rng, observe: Observer | None = None) -> Sentences:
        """Each text has its end too, unless it grew too long."""
        count = rows.shape[0]
        weights = self.weights
        end = self.vocabulary.index(END)
        is_stop = full_stops(self.words)
        of_rows = rows @ weights["row"]
        biases = [
            rows[:, self.telling.labels] @ weights[one.key("labels")] + weights[one.key("bias")] for one in self.bands
        ]
        paired = self.telling.paired(rows)
        is_used = np.zeros((count, len(self.words)), bool)
        texts = np.arange(count)
        topics = np.zeros_like(of_rows)
        recent = np.full((count, RECENT), -1)
        before = np.full((count, LONGEST_RUN), -1)
        before[:, 0] = self.vocabulary.index(START)
        letters = np.zeros(count)
        clause = np.zeros(count, np.int64)
        steps: list[tuple[Ints, Ints]] = []
        while len(texts):
            shown = self.runs.first_tokens[before[:, :SHOWN]]
            scaled = topics * topic_scale(np.array([len(steps)]))
            places = self.lengths.places(letters, clause)
            state = trunk_of(weights, shown, scaled, of_rows[texts], places).state
            contexts = contexts_of(before, paired[texts], self.runs)
            codes = np.zeros(len(texts), np.int64)
            for band, bias in zip(self.bands, biases, strict=True):
                at = np.flatnonzero(codes == -band.number)
                past = Past(state[at], contexts[at], is_used[texts[at], band.start : band.end], recent[at])
                chances = Chances.of(weights, band, past, bias[texts[at]])
                if band.start <= end < band.end:
                    is_allowed = letters[at] >= self.lengths.shortest
                    chances.values[:, end - band.start] *= is_allowed * np.exp(weights["ends"][places[at, 0]])
                if observe:
                    observe(band, texts[at], chances)
                codes[at] = band.codes(_picked(chances.values, rng))
            steps.append((texts, codes))
            is_used[texts, codes] = True
            letters += self.lengths.letters[codes]
            going = np.flatnonzero((codes != end) & self.lengths.has_room(letters))
            texts, codes, letters = texts[going], codes[going], letters[going]
            topics = topics[going] + weights["topics"][codes]
            recent = np.column_stack([codes, recent[going, :-1]])
            clause = (clause[going] + 1) * ~is_stop[codes]
            before = self.runs.after(before[going], codes)
        texts, codes = np.hstack(steps)
        order = np.argsort(texts, kind="stable")
        return Sentences(self.words, codes[order], texts[order])


def _picked(chances: Floats, rng: Rng) -> Ints:
    running = np.cumsum(chances, axis=1, out=chances)
    return np.asarray((running >= running[:, -1:] * (1 - rng.random((len(running), 1), np.float32))).argmax(axis=1))
