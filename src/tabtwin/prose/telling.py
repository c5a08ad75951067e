"""The labels of a row that tell most about its text. Each has terms of its own for words, and for pairs of words."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tabtwin.arrays import Ints
from tabtwin.prose.given import Given
from tabtwin.prose.runs import Runs
from tabtwin.prose.sentences import Sentences

MOST_COLUMNS = 6
MOST_PAIRED = 4  # columns
MOST_LABELS = 60  # of a column
FEWEST_TEXTS = 40  # with a label
COMPARED_WORDS = 1 / 3  # of the vocabulary
TELLING = 1.1  # times the spread of counts that chance gives


@dataclass(frozen=True)
class Telling:
    columns: list[Ints]  # the features that are each one's common labels

    @classmethod
    def fitted(cls, sentences: Sentences, given: Given, rows: csr_array) -> "Telling":
        """The columns whose words differ most beyond chance."""
        sizes = rows.sum(axis=0)
        columns = []
        for start, end in itertools.pairwise(np.cumsum([0, *(feature.size for feature in given.features)])):
            commonest = start + np.sort(np.argsort(-sizes[start:end], kind="stable")[:MOST_LABELS])
            columns.append(commonest[sizes[commonest] >= FEWEST_TEXTS])
        words = csr_array((np.ones(len(sentences.rows)), (sentences.rows, sentences.codes)))
        words = words[:, : int(COMPARED_WORDS * len(sentences.words)) + 1] > 0
        excesses = []
        for labels in columns:
            counts = (rows[:, labels].T @ words).toarray()
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
            spread = (np.square(counts - expected) / expected.clip(1e-9)).sum()
            excesses.append(spread - TELLING * counts[1:].size if len(labels) > 1 else 0)
        return cls([columns[at] for at in np.argsort(excesses)[::-1][:MOST_COLUMNS] if excesses[at] > 0])

    @functools.cached_property
    def labels(self) -> Ints:
        return np.concatenate([np.zeros(0, np.int64), *self.columns])

    def paired(self, rows: csr_array) -> Ints:
        """For each row and each of the first columns, which of the `labels` it has, or -1."""
        numbers = [rows[:, own] @ (1 + np.flatnonzero(np.isin(self.labels, own))) for own in self.columns[:MOST_PAIRED]]
        return np.reshape(numbers, (len(numbers), rows.shape[0])).T.astype(np.int64) - 1

    def context_count(self, runs: Runs) -> int:
        return runs.count + runs.size * sum(map(len, self.columns[:MOST_PAIRED]))


def contexts_of(before: Ints, paired: Ints, runs: Runs) -> Ints:
    """The runs that lead up to some tokens, and then each label with the last token. Those follow the runs."""
    return np.hstack([before, np.where(paired < 0, -1, runs.count + paired * runs.size + before[:, :1])])
