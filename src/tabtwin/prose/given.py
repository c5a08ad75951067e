"""How a row reaches the network: as a label for each column, and the words of its texts that are written first."""

import itertools
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack

from tabtwin.arrays import Floats, Ints, positions
from tabtwin.prose.beside import Beside
from tabtwin.prose.holders import TextHolders
from tabtwin.prose.network import one_hot
from tabtwin.prose.tokens import Tokens
from tabtwin.schema.spec import LABELS

MOST_LABELS = 300
FEW_VALUES = 12  # of a quantity, for each to be a label
BINS = 8
ROWS_FOR_A_BIN = 100


@dataclass(frozen=True)
class Feature:
    """A column as labels: its shared `levels`, and then the other values in the bins between some `edges`."""

    column: str
    levels: Floats
    edges: Floats

    @classmethod
    def fitted(cls, beside: Beside, name: str, holders: TextHolders) -> "Feature":
        values = beside.values(name)
        distinct, at, counts = np.unique(values, return_inverse=True, return_counts=True)
        is_level = holders.shared(at)[2]
        column = beside.columns[name]
        if column.kind in LABELS or len(distinct) <= FEW_VALUES:
            commonest = np.argsort(-counts, kind="stable")[:MOST_LABELS]
            return cls(name, distinct[commonest[is_level[commonest]]], np.zeros(0))
        is_level &= np.isnan(column.quantities(distinct)) | (counts > len(values) / BINS)
        rest = np.sort(column.quantities(values[~is_level[at]]))
        rest = rest[~np.isnan(rest)]
        parts = np.array_split(rest, np.clip(len(rest) // ROWS_FOR_A_BIN, 1, BINS))
        # A mean of many values, where a quantile would be somebody's own.
        edges = [
            np.append(low[-holders.least :], high[: holders.least]).mean() for low, high in itertools.pairwise(parts)
        ]
        return cls(name, distinct[is_level], np.unique(edges))

    @property
    def size(self) -> int:
        return len(self.levels) + len(self.edges) + 1

    def of(self, beside: Beside) -> Ints:
        values = beside.values(self.column)
        at = positions(values, self.levels)
        return np.where(at >= 0, at, len(self.levels) + np.searchsorted(self.edges, values))


@dataclass(frozen=True, kw_only=True)
class Given:
    features: list[Feature]
    texts: list[str]

    def of(self, beside: Beside, words: pl.Series, rows: int) -> csr_array:
        parts = [one_hot(feature.of(beside)[:, None], feature.size) for feature in self.features]
        for name in self.texts:
            tokens = Tokens.of(beside.frame[name])
            codes = tokens.folded.replace_strict(words, range(len(words)), default=-1).to_numpy()[tokens.codes]
            own, codes = tokens.rows[codes >= 0], codes[codes >= 0]
            scales = (np.bincount(own)[own] ** -0.5).astype(np.float32)
            parts.append(csr_array((scales, (own, codes.astype(np.int64))), (rows, len(words))))
        return csr_array(hstack([*parts, one_hot(np.zeros((rows, 1), np.int64), 1)], format="csr"))
