"""Texts as numbers: the places of their tokens in a vocabulary."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabtwin.arrays import Bools, Ints
from tabtwin.prose.tokens import END, START


@dataclass(frozen=True)
class Sentences:
    words: pl.Series  # the vocabulary
    codes: Ints  # of every token, text after text
    rows: Ints  # its text

    def code_of(self, word: str) -> int:
        code = self.words.index_of(word)
        return -1 if code is None else code

    def are(self, of_words: pl.Series) -> Bools:
        return np.asarray(of_words.to_numpy()[self.codes], bool)

    def starting(self, letter: str) -> Bools:
        return self.are(self.words.str.starts_with(letter))

    def only(self, kept: Bools) -> "Sentences":
        return Sentences(self.words, self.codes[kept], self.rows[kept])

    @functools.cached_property
    def is_first(self) -> Bools:
        return np.asarray(np.diff(self.rows, prepend=-1) != 0)

    @functools.cached_property
    def previous(self) -> Ints:
        return np.where(self.is_first, self.code_of(START), np.roll(self.codes, 1))

    @functools.cached_property
    def following(self) -> Ints:
        return np.where(np.roll(self.is_first, -1), self.code_of(END), np.roll(self.codes, -1))

    def sums_before(self, values: NDArray[Any]) -> NDArray[Any]:
        """Within each text."""
        sums = np.cumsum(values) - values
        return np.asarray(sums - sums[self.is_first][np.cumsum(self.is_first) - 1])
