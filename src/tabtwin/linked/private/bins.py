"""A variable's noisy distribution, in a few bins that are drawn first and in finer cells within them."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.dp.design import FeatureEncoding
from tabtwin.dp.discrete import DiscreteDomain

MOST_LEVELS = 24  # that have a bin of their own
FINEST_SHARE = 0.01  # of the rows, whose relations are measured however little the noise is
NARROWEST_BIN = 0.18  # in normal scores, at that share
WIDEST_BIN = 0.3
LARGEST_SCORE = 3.0
KNOTS = 64
STEEPEST = 6.0  # the log of the ratio of the densities at a cell's two ends
LEAST_SPIKE = 0.15  # of the rows
SPIKE = 1.5  # times the least share that the noise lets through, if that is less
TAILS_BELOW = 0.05  # the least share that the noise lets through
LEAST_SPREAD = 0.35  # that an indicator is scaled by, so that a rare one does not take all the sensitivity


@dataclass(frozen=True, kw_only=True, eq=False)
class NoisyBins:
    domain: DiscreteDomain
    starts: Ints  # of the cells, in places
    weights: Floats  # of the cells
    of_cells: Ints

    @classmethod
    def of(cls, domain: DiscreteDomain, starts: Ints, counts: Floats, least: float) -> "NoisyBins":
        """`least` is the smallest share of the rows whose relations stand clear of the noise."""
        width = min(NARROWEST_BIN * least / FINEST_SHARE, WIDEST_BIN)
        weights = counts / counts.sum()
        first = len(domain.levels)
        ranks = np.argsort(np.argsort(-weights[:first], kind="stable"))
        cells = weights[first:]
        scores = ndtri((np.cumsum(cells) - cells / 2) / max(cells.sum(), 1e-300)).clip(-LARGEST_SCORE, LARGEST_SCORE)
        numbers = np.append(np.minimum(ranks, MOST_LEVELS), 2 * MOST_LEVELS + np.floor(np.nan_to_num(scores) / width))
        used = np.unique(numbers[weights > 0])
        of_cells = np.minimum(np.searchsorted(used, numbers), len(used) - 1)
        return cls(domain=domain, starts=starts, weights=weights, of_cells=of_cells)

    @functools.cached_property
    def shares(self) -> Floats:
        return np.bincount(self.of_cells, self.weights).astype(float)

    @functools.cached_property
    def sizes(self) -> Ints:
        return self.domain.widths(self.starts)

    @functools.cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """Of each bin's quantities; NaN for a bin of levels."""
        cells = np.flatnonzero((self.weights > 0) & (self.starts >= len(self.domain.levels)))
        low, high = np.full((2, len(self.shares)), np.nan)
        np.fmin.at(low, self.of_cells[cells], self.domain.values_at(self.starts[cells]))
        np.fmax.at(high, self.of_cells[cells], self.domain.values_at((self.starts + self.sizes - 1)[cells]))
        return low, high

    def containing(self, values: Floats) -> Ints:
        return np.asarray(self.of_cells[np.searchsorted(self.starts, self.domain.places(values), "right") - 1])

    def draw(self, bins: Ints, rng: Rng) -> Floats:
        order = np.argsort(self.of_cells, kind="stable")
        order = order[self.weights[order] > 0]
        shares = self.shares
        ranks = (np.cumsum(shares) - shares)[bins] + shares[bins] * rng.uniform(1e-9, 1 - 1e-9, len(bins))
        cells = order[np.minimum(np.searchsorted(np.cumsum(self.weights[order]), ranks), len(order) - 1)]
        slopes = self._slopes()[cells]
        within = np.log1p(rng.random(len(bins)) * np.expm1(slopes)) / slopes
        return self.domain.values_at(self.starts[cells] + (within * self.sizes[cells]).astype(np.int64))

    def _slopes(self) -> Floats:
        """A wide cell's density follows its neighbours', or a long tail would be drawn far too heavy."""
        slopes = np.zeros(len(self.starts))
        wide = np.flatnonzero((self.sizes > 1) & (self.weights > 0))
        if len(wide) > 1:
            middles = self.starts[wide] + self.sizes[wide] / 2
            slopes[wide] = np.gradient(np.log(self.weights[wide] / self.sizes[wide]), middles) * self.sizes[wide]
        return np.where(np.abs(slopes) < 1e-6, 1e-6, slopes.clip(-STEEPEST, STEEPEST))


def encoding_for(values: Floats, levels: Floats | None, least: float, weight: float = 1.0) -> FeatureEncoding:
    """From simulated values. With no `levels` they are labels. Only a share above `least` is worth an indicator."""
    distinct, counts = np.unique(values, return_counts=True)
    shares = counts / max(len(values), 1)
    is_level = np.full(len(distinct), True) if levels is None else np.isnan(distinct) | np.isin(distinct, levels)
    knots = distinct[~is_level]
    ranks = (np.cumsum(shares[~is_level]) - shares[~is_level] / 2) / max(shares[~is_level].sum(), 1e-300)
    scores = ndtri(ranks).clip(-LARGEST_SCORE, LARGEST_SCORE)
    kept = np.unique(
        np.searchsorted(scores, np.linspace(-LARGEST_SCORE, LARGEST_SCORE, KNOTS)).clip(max=len(knots) - 1)
    )
    kept = kept if len(knots) > 1 else kept[:0]
    has_spikes = least < TAILS_BELOW and len(knots) > 2
    has_tails = least < TAILS_BELOW and len(knots) > 5
    is_marked = np.where(is_level, shares > least, (shares > min(SPIKE * least, LEAST_SPIKE)) & has_spikes)
    if is_level.all() and len(distinct):
        # One label is what the others are set against. If none but it is common, it stands against them all.
        is_marked[shares.argmax()] = is_marked.sum() == 1 and shares.max() < 1 - least
    plain = FeatureEncoding(
        levels=distinct[is_level],
        marks=distinct[is_marked],
        knots=knots[kept],
        scores=scores[kept],
        has_tails=has_tails,
    )
    features = plain.of(values) if len(values) else plain.of(np.zeros(1))
    scale = weight / np.maximum(features.std(axis=0), LEAST_SPREAD)
    return replace(plain, centre=features.mean(axis=0), scale=scale)
