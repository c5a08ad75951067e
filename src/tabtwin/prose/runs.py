"""The runs of tokens that enough people share. The network is shown no other."""

import functools
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.prose.holders import TextHolders, found_at
from tabtwin.prose.sentences import Sentences
from tabtwin.prose.tokens import RARE

LONGEST_RUN = 4
PASSAGE = 6  # tokens
MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Runs:
    """A single token is numbered as in the vocabulary. A longer run is a shorter one and a token, and follows those."""

    size: int  # of the vocabulary
    keys: Ints

    @classmethod
    def fitted(cls, sentences: Sentences, holders: TextHolders) -> tuple["Runs", Ints]:
        """With the run of each length that leads up to each token, or -1. `holders` are the tokens'."""
        size = len(sentences.words)
        before = np.full((len(sentences.codes), LONGEST_RUN), -1)
        before[:, 0] = sentences.previous
        keys = np.zeros(0, np.int64)
        for length in range(1, LONGEST_RUN):
            at = np.flatnonzero((before[:-1, length - 1] >= 0) & ~sentences.is_first[1:])
            distinct, which, is_shared = holders.take(at).shared(before[at, length - 1] * size + sentences.codes[at])
            before[at + 1, length] = np.where(is_shared, size + len(keys) + np.cumsum(is_shared) - 1, -1)[which]
            keys = np.append(keys, distinct[is_shared])
        return cls(size, keys), before

    @property
    def count(self) -> int:
        return self.size + len(self.keys)

    def after(self, before: Ints, codes: Ints) -> Ints:
        """The runs that end in these tokens, from those that led up to them."""
        at = found_at(self.keys, (before[:, :-1] * self.size + codes[:, None]).ravel()).reshape(-1, LONGEST_RUN - 1)
        return np.column_stack([codes, np.where(at >= 0, self.size + at, -1)])

    @functools.cached_property
    def first_tokens(self) -> Ints:
        """Of each run, and then the `size` for none. They give a text backwards, as far as it is shared."""
        firsts = np.append(np.arange(self.size), self.keys // self.size)
        for _ in range(LONGEST_RUN):
            firsts = np.where(firsts < self.size, firsts, firsts[firsts])
        return np.append(firsts, self.size)


def token_weights(sentences: Sentences, before: Ints, holders: TextHolders) -> Floats:
    """For the network: a passage that few people have counts once, however often they repeat it."""
    _, at, is_shared = holders.shared(_passages(sentences))
    repeats = _most_repeats(sentences, np.where(is_shared, 1, np.bincount(at))[at])
    is_common = np.roll(before[:, 2], -1) >= 0  # the three tokens that end here
    return _inverse(sentences, np.where(is_common, 1, repeats))


def count_weights(sentences: Sentences, holders: TextHolders) -> Floats:
    """For the shares of words: a rare passage counts once for each person."""
    _, at, is_shared = holders.shared(_passages(sentences))
    _, own, counts = np.unique(
        at * (holders.people.max() + 1) + holders.people, return_inverse=True, return_counts=True
    )
    return _inverse(sentences, _most_repeats(sentences, np.where(is_shared[at], 1, counts[own])))


def _passages(sentences: Sentences) -> Ints:
    """A hash of the one that ends in each token."""
    keys = np.zeros(len(sentences.codes), np.uint64)
    for back in range(PASSAGE):
        is_within = np.roll(sentences.rows, back) == sentences.rows
        keys = keys * MIXER + ((np.roll(sentences.codes, back) + 1) * is_within).astype(np.uint64)
    return keys


def _most_repeats(sentences: Sentences, repeats: Ints) -> Ints:
    """Among the passages that each token is in."""
    most = repeats.copy()
    for ahead in range(1, PASSAGE):
        np.maximum(most, np.roll(repeats, -ahead) * (np.roll(sentences.rows, -ahead) == sentences.rows), out=most)
    return most


def _inverse(sentences: Sentences, repeats: Ints) -> Floats:
    """A rare word is not learned at all."""
    return np.asarray((sentences.codes != sentences.code_of(RARE)) / repeats, np.float32)
