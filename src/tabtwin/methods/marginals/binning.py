"""Each variable's fine cells, and their grouping into the few bins that joint counts are taken over."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.bins import Bins
from tabtwin.columns.marginal import Marginal
from tabtwin.dp.counting import CountQueries
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.methods.marginals.spikes import Spikes

# Tuned by hand, together with the constants of `method`.
ALL_POINTS_UP_TO = 128
CLEAR = 3.0  # noise deviations
LEAST_A_BIN = 2.5  # noise deviations
BINS = 0.8  # times the root of the rows for each deviation of noise
MOST_BINS = 32
MOST_RANGES = 20  # of a long scale, where finer bins add noise and little else
STANDS_OUT = 2.0  # noise deviations
FEWEST_SMOOTHED = 16  # cells
TREE_SHARE = 0.025  # for each variable that needs a tree
MOST_TREE_SHARE = 0.15  # in all
ONE_WAY_SHARE = 0.16


@dataclass(frozen=True)
class OneWay:
    starts: Ints
    counts: Floats
    sigma: float


def measure_one_ways(queries: CountQueries, rng: Rng) -> list[OneWay]:
    domains = queries.domains
    ledger = queries.ledger
    tree_share = ledger.left * min(TREE_SHARE, MOST_TREE_SHARE / max(sum(map(needs_tree, domains)), 1))
    starts = [
        fine_starts(domain, functools.partial(queries.tree_starts, at, tree_share, rng))
        for at, domain in enumerate(domains)
    ]
    # The total L1 error is least when a histogram's share goes with its size to the power 2/3.
    sizes = np.array([min(len(one), 100) for one in starts]) ** (2 / 3)
    shares = sizes / sizes.sum() * ledger.left * (ONE_WAY_SHARE if len(domains) > 1 else 1)
    return [
        OneWay(one, queries.histogram(at, one, shares[at]), ledger.sigma(shares[at])) for at, one in enumerate(starts)
    ]


def needs_tree(domain: DiscreteDomain) -> bool:
    return domain.points > ALL_POINTS_UP_TO


def fine_starts(domain: DiscreteDomain, tree_starts: Callable[[], Ints]) -> Ints:
    """A cell for each level, and for each point if they are few. The usual spikes, both ends and zero, get one."""
    first = len(domain.levels)
    if not needs_tree(domain):
        return np.arange(first + domain.points)
    zero = round(-domain.origin / domain.step)
    usual = first + np.clip([1, domain.points - 1, zero, zero + 1], 0, domain.points - 1)
    return np.unique(np.concatenate([np.arange(first), tree_starts(), usual]))


def _smoothed(domain: DiscreteDomain, one_way: OneWay) -> Floats:
    """Each cell of a quantity is moved towards what its neighbours suggest, unless it clearly stands out."""
    first = len(domain.levels)
    counts = one_way.counts[first:]
    if len(counts) < FEWEST_SMOOTHED:
        return one_way.counts
    widths = domain.widths(one_way.starts)[first:]
    medians = ndimage.median_filter(counts / widths, 5, mode="nearest")
    usual = widths * ndimage.uniform_filter1d(medians, 3, mode="nearest")
    apart = counts - usual
    kept = np.maximum(1 - (STANDS_OUT * one_way.sigma) ** 2 / np.maximum(apart**2, 1e-30), 0)
    return np.append(one_way.counts[:first], usual + kept * apart)


def _shrunk(total: float, deviation: float) -> float:
    return total * (1 - (1.2 * deviation / total) ** 2) if total > 1.2 * deviation else 0.0


def denoised(domain: DiscreteDomain, counts: Floats, sigma: float, rows: float) -> Floats:
    """Counts with the noise taken out of the cells that it swamps, by pooling them."""
    first = len(domain.levels)
    weights = np.where(counts > CLEAR * sigma, counts, 0)
    run: list[int] = []
    for cell in [*range(first, len(counts)), None]:
        if cell is not None and not weights[cell]:
            run.append(cell)
        total = float(counts[run].sum())
        deviation = sigma * len(run) ** 0.5
        if run and (cell is None or cell != run[-1] or total > CLEAR * deviation):
            weights[run] = _shrunk(total, deviation) / len(run)
            run = []
    # A quantity's other levels are codes for missing, which a schema may list though no row has them.
    doubtful = np.where(np.isnan(domain.levels), domain.doubtful_missing, domain.points > 0)
    weights[:first][doubtful & (counts[:first] < (CLEAR + 1.5) * sigma)] = 0
    weak = np.flatnonzero((weights[:first] == 0) & ~doubtful)
    if len(weak):
        # What the clear cells leave of the rows is a second estimate of the weak ones' total.
        clear = len(counts) - len(weak) + 1
        total = (counts[weak].sum() * clear + (rows - weights.sum()) * len(weak)) / (clear + len(weak))
        spread = np.maximum(counts[weak], 0) + 0.3 * sigma
        weights[weak] = max(total, 0.05 * sigma) * spread / spread.sum()
    if not weights.any():
        weights[first:] = 1
    return weights if weights.any() else np.ones(len(counts))


def grouped(domain: DiscreteDomain, starts: Ints, weights: Floats, most: int, least: float) -> Ints:
    """At most about `most` bins, each of about `least` rows or more. Bins of quantities are runs of cells."""
    first = len(domain.levels)
    groups = np.zeros(len(weights), np.int64)
    ranked = np.argsort(-weights[:first], kind="stable")
    own = max(min(int((weights[:first] >= least).sum()), most * 3 // 2), min(first, 1))
    groups[ranked] = np.minimum(np.arange(first), own)
    cells = weights[first:]
    single = domain.widths(starts)[first:] == 1
    spike = single & (cells > max(least, 1.5 * cells.sum() / most))
    size = max(least, cells[~spike].sum() / max(most - spike.sum(), 2))
    group = int(groups.max()) + 1 if first else 0
    filled = 0.0
    for at, weight in enumerate(cells):
        coming = cells[at:][: np.argmax(np.append(spike[at:], True))].sum()
        boundary = (spike[at] or spike[at - 1]) and min(filled, weight + coming) > least / 4
        if at and (boundary or (filled + weight / 2 > size and coming > size / 2)):
            group = group + 1
            filled = 0.0
        groups[first + at] = group
        filled = filled + weight
    # A bin with no weight could not be drawn from, so it joins the heaviest.
    totals = np.bincount(groups, weights)
    return np.unique(np.where(totals[groups] > 0, groups, totals.argmax()), return_inverse=True)[1]


@dataclass(frozen=True)
class Binned:
    """A variable's fine cells, with their denoised rows and their bins."""

    domain: DiscreteDomain
    starts: Ints
    weights: Floats
    groups: Ints
    most: int

    @classmethod
    def of(cls, domain: DiscreteDomain, one_way: OneWay, rows: float, sigma: float) -> "Binned":
        """`sigma` is the noise that joint counts will get."""
        weights = denoised(domain, _smoothed(domain, one_way), one_way.sigma, rows)
        most = int(
            np.clip(BINS * (rows / max(sigma, 1e-9)) ** 0.5, 3, MOST_RANGES if needs_tree(domain) else MOST_BINS)
        )
        return cls(
            domain, one_way.starts, weights, grouped(domain, one_way.starts, weights, most, LEAST_A_BIN * sigma), most
        )

    @property
    def shares(self) -> Floats:
        return np.asarray(np.bincount(self.groups, self.weights) / self.weights.sum())

    def bins_of(self, places: Ints) -> Ints:
        return np.asarray(self.groups[np.searchsorted(self.starts, places, "right") - 1])

    def coarser(self) -> Ints | None:
        """The cells in fewer bins, whose counts stand clearer of the noise."""
        first = len(self.domain.levels)
        shares = self.shares
        size = max(self.most // 3, 2)
        quantities = np.unique(self.groups[first:][self.weights[first:] > 0])
        merged = np.minimum(np.argsort(np.argsort(-shares, kind="stable")), size)
        if len(quantities):
            middles = (np.cumsum(shares[quantities]) - shares[quantities] / 2) / shares[quantities].sum()
            merged[quantities] = size + 1 + np.floor(middles * size * 0.999)
        merged = np.unique(merged, return_inverse=True)[1]
        return merged[self.groups] if 1 < merged.max() + 1 <= 0.65 * len(shares) else None

    def membership(self, groups: Ints) -> Floats:
        """A 0/1 matrix from the bins to these groups of them."""
        matrix = np.zeros((groups.max() + 1, self.groups.max() + 1))
        matrix[groups, self.groups] = 1
        return matrix

    def marginal(self, shares: Floats, spikes: Spikes) -> tuple[Marginal, Ints]:
        """The marginal with these fitted shares for the bins, and the bin of each of its levels and cells."""
        domain = self.domain
        starts, weights, coarse = spikes.cut(domain, self.starts, self.weights)
        groups = self.groups[coarse]
        weights = weights / np.bincount(groups, weights)[groups] * shares[groups]
        first = len(domain.levels)
        kept = weights > 0
        cells = None
        if kept[first:].any():
            points = starts[first:] - first
            ends = np.append(points[1:], domain.points) - 1
            # Without a grid to round to, a value like 0.30000000000000004 would show.
            low, high = (
                domain.grid.snap(_tidied(domain.origin + at * domain.step, domain.step)) for at in (points, ends)
            )
            half = (ends > points) * domain.step / 2
            limit = domain.grid.width / 2
            low = np.maximum(low - half, low[0] - limit)
            high = np.minimum(high + half, high[-1] + limit)
            cells = Bins(low, high, weights[first:], domain.grid).only(kept[first:])
        return (
            Marginal(domain.levels[kept[:first]], weights[:first][kept[:first]] / weights.sum(), cells),
            groups[kept],
        )


def _tidied(values: Floats, step: float) -> Floats:
    decimals = 6 - int(np.floor(np.log10(step)))
    return values if decimals > 300 else np.round(values, max(decimals, 0))
