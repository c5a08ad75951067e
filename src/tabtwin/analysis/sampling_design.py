"""Standard errors that allow for a survey's design, by Taylor linearisation.

Clusters are taken as drawn with replacement within their strata. One that is alone in its stratum is set against the
mean of all.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from tabtwin.arrays import Floats, Ints
from tabtwin.errors import TabtwinError
from tabtwin.schema.spec import Design


@dataclass(frozen=True)
class SamplingDesign:
    weights: Floats  # of each row
    clusters: Ints  # of each row, from 0
    strata: Ints  # of each cluster

    @classmethod
    def of(cls, frame: pl.DataFrame, design: Design, people: Ints) -> "SamplingDesign":
        """With no cluster, each person is one. A missing weight counts as 0."""
        if lacking := [name for name in design.columns if name not in frame]:
            raise TabtwinError(f"It lacks {lacking[0]!r}, which is part of the design.")
        weights = np.ones(frame.height)
        for name in design.weight:
            weights = frame[name].cast(pl.Float64, strict=False).fill_nan(None).fill_null(0).to_numpy().clip(0)
        strata = _numbered([frame[name] for name in design.strata], frame.height)
        named = [frame[name] for name in design.cluster] or [pl.Series(people)]
        clusters = _numbered([pl.Series(strata), *named], frame.height)
        return cls(weights, clusters, strata[np.unique(clusters, return_index=True)[1]])

    @property
    def freedom(self) -> int:
        return max(len(self.strata) - len(np.unique(self.strata)), 1)

    def errors(self, influences: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """Of estimates to whose error these rows add their `influences`, shaped (rows, estimates), weight included.

        The other rows add nothing, but their clusters count, as they must in a subpopulation.
        """
        sums = _sums(influences, self.clusters[rows], len(self.strata))
        counts = np.bincount(self.strata)[self.strata, None]
        centres = np.where(
            counts > 1, _sums(sums, self.strata, self.strata.max() + 1)[self.strata] / counts, sums.mean(axis=0)
        )
        return np.asarray(np.sqrt((np.square(sums - centres) * counts / np.maximum(counts - 1, 1)).sum(axis=0)))

    def mean(self, values: Floats) -> tuple[float, float, float]:
        """Of the filled values: the weighted mean, its standard error, and its design effect."""
        weights = np.where(np.isnan(values), 0, self.weights)
        count = np.count_nonzero(weights)
        if count < 2:
            return np.nan, np.nan, np.nan
        mean = weights @ np.nan_to_num(values) / weights.sum()
        apart = np.nan_to_num(values - mean)
        error = float(self.errors((weights * apart / weights.sum())[:, None])[0])
        simple = weights @ apart**2 / weights.sum() / (count - 1)
        return float(mean), error, error**2 / simple if simple > 0 else np.nan

    def total(self, values: Floats) -> tuple[float, float]:
        own = self.weights * np.nan_to_num(values)
        return float(own.sum()), float(self.errors(own[:, None])[0])


def _numbered(columns: list[pl.Series], rows: int) -> Ints:
    if not columns:
        return np.zeros(rows, np.int64)
    frame = pl.DataFrame({str(place): cells for place, cells in enumerate(columns)})
    return np.asarray(frame.to_struct().rank("dense").to_numpy().astype(np.int64) - 1)


def _sums(values: Floats, groups: Ints, count: int) -> Floats:
    return np.asarray(
        sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (count, len(groups))) @ values
    )
