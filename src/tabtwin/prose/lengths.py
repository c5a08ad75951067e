"""How the network knows where in a text it is, and so when to end it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.prose.holders import TextHolders
from tabtwin.prose.sentences import Sentences
from tabtwin.prose.tokens import END, Tokens

BINS = 24
CLAUSE_ENDS = np.array([1, 2, 3, 5, 8, 12, 18, 26])  # in tokens since the last full stop
ROOM = 1.2  # times the longest text, since a token's letters are only a mean


def full_stops(words: pl.Series) -> Bools:
    return words.str.contains(r"^[.!?\r\n\u3002\uff01\uff1f]").to_numpy()


@dataclass(frozen=True, kw_only=True)
class Lengths:
    letters: Floats  # that each token of the vocabulary takes, on average
    edges: Floats  # in letters
    shortest: float  # that many people reach, by the tokens' letters
    longest: int  # likewise, in real letters

    @classmethod
    def fitted(cls, texts: pl.Series, tokens: Tokens, sentences: Sentences, holders: TextHolders) -> "Lengths":
        own = tokens.spellings.str.len_chars().to_numpy()[tokens.codes] + tokens.spaces
        size = len(sentences.words)
        letters = (np.bincount(sentences.codes, own, size) + 1) / (np.bincount(sentences.codes, minlength=size) + 1)
        totals = np.bincount(sentences.rows, letters.round(1)[sentences.codes], len(texts))
        longest = np.zeros(holders.people.max() + 1, np.int64)
        np.maximum.at(longest, holders.people, texts.str.len_chars().to_numpy())
        return cls(
            letters=letters.round(1),
            edges=np.unique([0.5, *np.quantile(totals, np.arange(1, BINS) / BINS).round()]),
            shortest=float(np.floor(np.sort(totals)[holders.least - 1])),
            longest=int(np.sort(longest)[-holders.least]),
        )

    @property
    def size(self) -> int:
        return len(self.edges) + len(CLAUSE_ENDS) + 2

    def places(self, letters: Floats, clause: Ints) -> Ints:
        """After so many letters of a text, and so many tokens of its sentence."""
        within = len(self.edges) + 1 + np.searchsorted(CLAUSE_ENDS, clause, side="right")
        return np.column_stack([np.searchsorted(self.edges, letters), within])

    def real_places(self, sentences: Sentences) -> Ints:
        order = np.arange(len(sentences.codes))
        is_new = sentences.is_first | np.roll(full_stops(sentences.words)[sentences.codes], 1)
        letters = sentences.sums_before(self.letters[sentences.codes])
        return self.places(letters, order - np.maximum.accumulate(order * is_new))

    def end_rates(self, sentences: Sentences) -> Floats:
        """In each bin, the texts that end for each letter that is written."""
        bins = self.real_places(sentences)[:, 0]
        ends = np.bincount(bins, sentences.codes == sentences.code_of(END), len(self.edges) + 1)
        return np.asarray((ends + 1) / (np.bincount(bins, self.letters[sentences.codes], len(ends)) + 1))

    def has_room(self, letters: Floats) -> Bools:
        return letters < ROOM * self.longest + 2

    def cut(self, texts: pl.Series) -> pl.Series:
        """At a space, if one is near."""
        short = texts.str.slice(0, self.longest + 1).str.replace(r"\s+\S{0,20}$", "").str.slice(0, self.longest)
        return short.zip_with(texts.str.len_chars() > self.longest, texts)
