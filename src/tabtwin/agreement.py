"""Which rows agree on which columns. The search for people and the audit both start here."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabtwin.arrays import Bools, Floats, Ints

Keys = NDArray[np.uint64]
MISSING = 0
WEIGHT_STEPS = 8  # match weights are summed as small integers, in eighths of a nat


@dataclass(frozen=True)
class CodedColumn:
    """A column as codes from 1, and 0 for missing. Quantities are coded in order, and labels from the commonest."""

    name: str
    codes: Ints
    ordered: bool

    @classmethod
    def of(cls, values: pl.Series) -> "CodedColumn":
        ordered = values.dtype.is_numeric() or values.dtype.is_temporal()
        codes = (values.rank("dense") if ordered else _text_ranks(values)).fill_null(MISSING).cast(pl.Int32).to_numpy()
        if not ordered:
            counts = np.bincount(codes, minlength=1)[1:]
            places = np.argsort(np.argsort(-counts, kind="stable"))
            codes = np.append(MISSING, places + 1).astype(np.int32)[codes]
        return cls(values.name, codes, ordered)

    def take(self, rows: Ints | slice) -> "CodedColumn":
        return CodedColumn(self.name, self.codes[rows], self.ordered)

    @functools.cached_property
    def counts(self) -> Ints:
        """The rows of each code."""
        return np.bincount(self.codes, minlength=1)

    @property
    def distinct(self) -> int:
        return int(np.count_nonzero(self.counts[1:]))

    @functools.cached_property
    def information(self) -> float:
        """Minus the log of the chance that two random rows agree. Two empty cells agree."""
        shares = self.counts / max(len(self.codes), 1)
        return float(-np.log(max(float(shares @ shares), 1e-300)))

    @functools.cached_property
    def match_weights(self) -> Floats:
        """For each code, the evidence in nats that two rows which share it are related."""
        weights = np.log(len(self.codes) / np.maximum(self.counts, 1))
        weights[MISSING] = 0
        return np.asarray(weights)


def _text_ranks(values: pl.Series) -> pl.Series:
    texts = values.cast(pl.String)
    distinct = texts.unique().drop_nulls()
    if not 0 < 2 * len(distinct) < len(texts):
        return folded_texts(texts).rank("dense")
    return texts.replace_strict(distinct, folded_texts(distinct).rank("dense"), default=None)  # folds each text once


def folded_texts(values: pl.Series) -> pl.Series:
    """The values as text, without letter case or outer spaces. An empty text is missing."""
    return values.cast(pl.String).str.strip_chars().str.to_lowercase().replace("", None)


def joint_keys(columns: Sequence[CodedColumn]) -> Ints:
    """One 64-bit number for each row, shared by the rows that agree on all these columns."""
    keys = np.zeros(len(columns[0].codes), np.uint64)
    for position, column in enumerate(columns):
        keys += column.codes.astype(np.uint64) * key_step(position)
    return keys


@functools.cache
def key_step(position: int) -> np.uint64:
    """What a joint key gains when the code of the column at this position rises by one."""
    return np.uint64(np.random.default_rng(position).integers(2**63, dtype=np.uint64)) * np.uint64(2) + np.uint64(1)


def row_keys(columns: Iterable[Floats]) -> Keys:
    """A 64-bit hash of each row's values. Among ten million rows, two meet by chance once in 300,000 tables."""
    keys = np.zeros(1, np.uint64)
    for position, values in enumerate(columns):
        keys = keys ^ np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)  # adding 0.0 turns -0.0 into it
        # A product carries only upwards, and a float's low bits are often zero.
        keys ^= keys >> np.uint64(32)
        keys *= key_step(position)
        keys ^= keys >> np.uint64(29)
    return keys


def joint_groups(columns: Sequence[CodedColumn]) -> Ints:
    """Numbers from 0, shared by the rows that agree on all these columns."""
    return np.unique(joint_keys(columns), return_inverse=True)[1]


@dataclass(frozen=True)
class Matches:
    """For each query row, how its best match agrees with it."""

    weights: Floats  # in nats, summed over the columns that agree
    agrees: Bools  # shaped (queries, columns)

    def shared_columns(self, strongest: int) -> list[int]:
        """The positions of the columns on which nearly all of the strongest matches agree."""
        chosen = np.argsort(-self.weights, kind="stable")[: max(strongest, 1)]
        return [int(position) for position in np.flatnonzero(self.agrees[chosen].mean(axis=0) >= 0.8)]


def best_matches(columns: Sequence[CodedColumn], queries: Ints, candidates: slice) -> Matches:
    """Match each query row to the other row that shares its rarest values, as in Fellegi and Sunter's linkage."""
    first, last, _ = candidates.indices(len(columns[0].codes))
    found = np.empty(len(queries), np.int64)
    weights = np.empty(len(queries))
    # Narrow types make the comparisons several times faster.
    codes = [column.codes.astype(np.min_scalar_type(len(column.counts))) for column in columns]
    steps = [np.rint(WEIGHT_STEPS * column.match_weights).astype(np.uint8) for column in columns]
    total_type = np.min_scalar_type(sum(int(step.max()) for step in steps))
    for position, row in enumerate(queries):
        scores = np.zeros(last - first, total_type)
        for own, step in zip(codes, steps, strict=True):
            if step[own[row]]:
                scores += (own[candidates] == own[row]).view(np.uint8) * step[own[row]]
        if first <= row < last:
            scores[row - first] = 0
        found[position] = first + scores.argmax()
        weights[position] = scores.max() / WEIGHT_STEPS
    agrees = np.column_stack([own[queries] == own[found] for own in codes])
    return Matches(weights, agrees)
