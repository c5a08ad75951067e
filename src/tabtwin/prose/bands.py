"""The vocabulary in bands by frequency, so that the many rare words cost time only when one is written.

A token is first one of the first band, or the **gate** of another band. It is then chosen within that.
"""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.prose.holders import TextHolders, found_at

ENDS = (0, 1 / 12, 1 / 3, 1)  # as shares of the vocabulary


@dataclass(frozen=True, kw_only=True)
class Band:
    number: int
    start: int  # of its tokens
    end: int
    gates: Ints  # of the first band: where each other one starts
    successors: Ints = field(default_factory=lambda: np.zeros(0, np.int32))  # the shared outcomes after each context
    firsts: Ints = field(
        default_factory=lambda: np.zeros(0, np.int64)
    )  # among those, for each context and then for none

    def __post_init__(self) -> None:
        if ((self.successors < 0) | (self.successors >= self.width)).any():  # a sparse array checks no bounds
            raise IndexError("a successor lies outside its band")

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def width(self) -> int:
        """Its outcomes."""
        return self.size + len(self.gates)

    def key(self, name: str) -> str:
        """Of its own weights."""
        return f"{name}_{self.number}"

    def outcomes(self, codes: Ints) -> tuple[Ints, Ints]:
        """Which of these tokens take a choice in this band, and that choice."""
        if self.number:
            at = np.flatnonzero((codes >= self.start) & (codes < self.end))
            return at, codes[at] - self.start
        gates = self.end - 1 + np.searchsorted(self.gates, codes, side="right")
        return np.arange(len(codes)), np.where(codes < self.end, codes, gates)

    def codes(self, outcomes: Ints) -> Ints:
        """A gate gives minus the number of its band."""
        return np.where(outcomes < self.size, self.start + outcomes, self.size - 1 - outcomes)

    def terms_after(self, contexts: Ints) -> tuple[Ints, Ints]:
        """The successors of rows with these contexts, and where each row's start."""
        own = contexts.ravel() % (len(self.firsts) - 1)
        counts = self.firsts[own + 1] - self.firsts[own]
        ends = np.cumsum(counts)
        terms = np.repeat(self.firsts[own] - ends + counts, counts)
        terms += np.arange(len(terms))
        return terms, np.append(0, ends)[:: contexts.shape[1]]

    def terms_of(self, contexts: Ints, outcomes: Ints) -> Ints:
        """Which successor each outcome is after its context, or -1."""
        known = np.repeat(np.arange(len(self.firsts) - 1), np.diff(self.firsts)) * self.width + self.successors
        return found_at(known, contexts * self.width + outcomes)

    def term_totals(self, values: Floats, terms: Ints, starts: Ints) -> Floats:
        """For each successor, the sum of the values that it applies to. They are shaped (rows, outcomes)."""
        cells = np.repeat(np.arange(len(values)) * self.width, np.diff(starts)) + self.successors[terms]
        return np.bincount(terms, values.ravel()[cells], len(self.successors)).astype(np.float32)


def fit_bands(size: int, codes: Ints, contexts: Ints, count: int, holders: TextHolders) -> list[Band]:
    """For a vocabulary with so many tokens that may be written, and a `count` of contexts."""
    ends = np.unique(np.ceil(np.array(ENDS) * size).astype(np.int64))
    bands = []
    for number, (start, end) in enumerate(itertools.pairwise(ends.tolist())):
        band = Band(number=number, start=start, end=end, gates=ends[:0] if number else ends[1:-1])
        at, outcomes = band.outcomes(codes)
        rows, length = np.nonzero((contexts[at] >= 0) & (codes[at, None] < size))
        keys = holders.take(at[rows]).shared_keys(contexts[at[rows], length] * band.width + outcomes[rows])
        firsts = np.searchsorted(keys // band.width, np.arange(count + 2))
        bands.append(replace(band, successors=(keys % band.width).astype(np.int32), firsts=firsts))
    return bands
