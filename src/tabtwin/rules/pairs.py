"""The pairs that two columns make: a title with its departments, a debit with an amount below 0."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.codecs import LabelCodec, NumberCodec
from tabtwin.columns.column import Column, ValuesView
from tabtwin.columns.marginal import Marginal

BLANK, CODE, NEGATIVE, ZERO, POSITIVE = range(5)
FILLING_DRAWS = 4_000


def classes_of(column: Column, values: Floats, cuts: Floats | None = None) -> Ints:
    """A label is its own class. Of any other value only its band or its sign counts, and whether it is there."""
    if isinstance(column.codec, LabelCodec):
        return np.nan_to_num(values, nan=-1).astype(np.int64) + 1
    signs = np.sign(np.nan_to_num(values)).astype(np.int64) if isinstance(column.codec, NumberCodec) else 1
    if cuts is not None and len(cuts):
        signs = np.where(signs, 1 + np.searchsorted(cuts, values), 0)
    return np.select([np.isnan(values), np.isnan(column.quantities(values))], [BLANK, CODE], ZERO + signs)


@dataclass(frozen=True, kw_only=True)
class Pairs:
    """`column` and `source` make only their usual pairs, but in a share of the rows. No row breaks that by itself."""

    form: Literal["pairs"] = "pairs"
    text: str
    column: str
    source: str
    keys: Floats  # for each pair, the source's class; ascending
    results: Floats  # and the column's
    weights: Floats
    unusual: float = 0.0  # the share of the rows
    cuts: Floats = field(default_factory=lambda: np.zeros(0))  # between the bands of a number

    @property
    def inputs(self) -> list[str]:
        return [self.source]

    def broken(self, values: ValuesView, columns: dict[str, Column]) -> Bools:
        return np.zeros(len(values[self.column]), bool)

    def is_unusual(self, keys: Ints, results: Ints) -> Bools:
        """A key that is in no pair goes with any class."""
        size = max(results.max(initial=0), self.results.max(initial=0)) + 1
        return np.isin(keys, self.keys) & ~np.isin(keys * size + results, self.keys * size + self.results)

    def partners(self, keys: Ints, rng: Rng) -> Ints:
        """A usual class for each of these listed keys."""
        ends = np.append(0, np.cumsum(self.weights))
        first, last = (np.searchsorted(self.keys, keys, side) for side in ("left", "right"))
        places = np.searchsorted(ends, rng.uniform(ends[first], ends[last]), "right") - 1
        return np.asarray(self.results[places.clip(first, last - 1)].astype(np.int64))

    def values_in(self, classes: Ints, column: Column, marginal: Marginal, rng: Rng) -> Floats:
        """NaN for a class that the marginal hardly has."""
        if isinstance(column.codec, LabelCodec):
            return np.where(classes == BLANK, np.nan, classes - 1.0)
        drawn = marginal.draw(FILLING_DRAWS, rng)
        own = classes_of(column, drawn, self.cuts)
        values = np.full(len(classes), np.nan)
        for wanted in np.intersect1d(classes, own):
            values[classes == wanted] = rng.choice(drawn[own == wanted], np.count_nonzero(classes == wanted))
        return values
