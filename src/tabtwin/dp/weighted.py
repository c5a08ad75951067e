"""Noisy totals of a survey's weight, in each stratum."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Values
from tabtwin.dp.design import UNITS
from tabtwin.dp.ledger import Ledger
from tabtwin.dp.rows import DomainRows
from tabtwin.errors import TabtwinError

MOST_STRATA = 2_000


class WeightedTotals(NamedTuple):
    strata: Floats  # the codes of each, shaped (strata, columns); NaN is a blank
    totals: Floats
    sigma: float


def weighted_totals(
    rows: DomainRows, ledger: Ledger, weight: str, strata: Sequence[str], share: float
) -> WeightedTotals:
    """A row is in one stratum, and its weight is clamped between 0 and the upper bound. That is the sensitivity.

    Weights are cut to whole numbers of a small unit, so that the sums are exact.
    """
    column = rows.domains[weight].column
    assert column.bounds
    bound = max(column.bounds[1], 1e-9)
    codecs = [rows.domains[name].column.codec for name in strata]
    sizes = [len(codec.labels) + 1 for codec in codecs if isinstance(codec, LabelCodec)]
    if math.prod(sizes) > MOST_STRATA:
        raise TabtwinError(f"Under a budget, the labels of the strata may make at most {MOST_STRATA:,} combinations.")

    def summed(values: Values) -> Floats:
        units = np.floor(np.nan_to_num(column.quantities(values[weight])).clip(0, bound) / bound * UNITS)
        cells = np.zeros(len(units), np.int64)
        for name, size in zip(strata, sizes, strict=True):
            cells = cells * size + np.nan_to_num(values[name], nan=size - 1).astype(np.int64)
        return np.bincount(cells, units, math.prod(sizes)).astype(float)

    exact = sum(rows.map(summed), np.zeros(math.prod(sizes))) * (bound / UNITS)
    codes = list(itertools.product(*([*range(size - 1), np.nan] for size in sizes)))
    noisy = ledger.gaussian(f"weighted totals: {weight}", share, exact, bound)
    return WeightedTotals(np.array(codes, float), noisy, ledger.sigma(share, bound))
