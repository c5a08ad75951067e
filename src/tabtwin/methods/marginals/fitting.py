"""Spending the budget: bins, one-way counts, then rounds that each choose and measure one joint count."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.marginal import Marginal
from tabtwin.dp.counting import Clique, Counter, View
from tabtwin.errors import warn
from tabtwin.methods.marginals.binning import Binning, denoised, fine_starts, grouped, needs_tree
from tabtwin.methods.marginals.generator import ProductMixture
from tabtwin.methods.marginals.mixture import Measurement, Mixture
from tabtwin.methods.protocol import Progress

TREE_SHARE, MOST_TREE_SHARE = 0.025, 0.15  # for each variable that needs one, and in all
ONE_WAY_SHARE = 0.2
CHOICE_SHARE = 0.1
TARGET_WEIGHT = 2.0
ROUNDS = 0.55
BINS = 0.65
LEAST = 4
MOST_BINS = 32
MOST_ROUNDS = 100
MOST_CANDIDATES = 1_500
MOST_TRIPLE_CELLS = 600
STEPS_A_ROUND, LAST_STEPS = 15, 200
NOISY_BELOW = 15  # rows for each deviation of a one-way count's noise


@dataclass(frozen=True, kw_only=True)
class MarginalsSettings:
    rounds: int = 0  # 0: as many as the budget and the table's size allow
    components: int = 512
    triples: bool = True


@dataclass(frozen=True)
class _OneWay:
    starts: Ints
    counts: Floats
    sigma: float


def fit_marginals(
    counter: Counter, target: int | None, settings: MarginalsSettings, rng: Rng, progress: Progress
) -> tuple[ProductMixture, list[Marginal], float]:
    """The generator, its marginals and a noisy count of the rows. Only `counter` has seen the rows."""
    rulers, ledger = counter.rulers, counter.ledger
    progress("Binning the columns privately")
    one_ways = _one_ways(counter, rng)
    precisions = np.array([1 / (len(one.counts) * one.sigma**2) for one in one_ways])
    rows = max(float(precisions @ [one.counts.sum() for one in one_ways] / precisions.sum()), 1.0)
    warn_of_noise(rows, float(np.median([one.sigma for one in one_ways])) * NOISY_BELOW)
    weights = [denoised(ruler, one.counts, one.sigma, rows) for ruler, one in zip(rulers, one_ways, strict=True)]
    rounds = 0
    if len(rulers) > 1:
        affordable = max(round(ROUNDS * math.sqrt(rows / ledger.sigma(ledger.left))), 2)
        rounds = min(settings.rounds or min(affordable, 5 * len(rulers), math.comb(len(rulers), 2) + 2), MOST_ROUNDS)
    sigma = ledger.sigma(ledger.left / rounds) if rounds else 0.0
    most = int(np.clip(BINS * math.sqrt(rows / max(sigma, 1e-9)), 3, MOST_BINS))
    groups = [
        grouped(ruler, one.starts, weight, most, LEAST * sigma)
        for ruler, one, weight in zip(rulers, one_ways, weights, strict=True)
    ]
    counter.views += [View(at, one.starts, group) for at, (one, group) in enumerate(zip(one_ways, groups, strict=True))]
    counter.views += [
        coarse for at, view in enumerate(list(counter.views)) if (coarse := _coarser(counter, view, weights[at], most))
    ]
    matrices = [(view.variable, _membership(view.groups, groups[view.variable])) for view in counter.views]
    shares = [np.bincount(group, weight) / weight.sum() for group, weight in zip(groups, weights, strict=True)]
    mixture = Mixture(shares, matrices, int(np.clip(settings.components, 2, 4096)), rng)
    measurements = [
        Measurement((at,), np.bincount(group, one.counts) / rows, (rows / one.sigma) ** 2 / np.bincount(group))
        for at, (one, group) in enumerate(zip(one_ways, groups, strict=True))
    ]
    candidates = _pairs(counter.views, target, rng)
    for number in range(rounds):
        progress(f"Measuring joint counts ({number + 1} of {rounds})")
        if settings.triples and number == rounds // 2:
            candidates += _triples(counter.views, measurements, target, rng)
        measurements.append(
            _measure_worst(
                counter, mixture, candidates, target, rows, ledger.left / (rounds - number), last=number == rounds - 1
            )
        )
        mixture.fit(measurements, STEPS_A_ROUND)
    mixture.fit(measurements, LAST_STEPS, settle=True)
    chances = mixture.chances()
    binnings = [
        Binning.of(ruler, one.starts, weight, group, chance.mean(axis=1, dtype=float))
        for ruler, one, weight, group, chance in zip(rulers, one_ways, weights, groups, chances, strict=True)
    ]
    names = [
        " x ".join(rulers[counter.views[view].variable].name for view in one.views)
        for one in measurements[len(rulers) :]
    ]
    return ProductMixture(chances, [one.bins for one in binnings], names), [one.marginal for one in binnings], rows


def warn_of_noise(rows: float, needed: float) -> None:
    if rows < needed:
        warn(
            f"Noise will dominate: this budget and these columns need about {needed:,.0f} rows, and a noisy count "
            f"gives {rows:,.0f}. Use a larger budget, more rows or fewer columns."
        )


def _one_ways(counter: Counter, rng: Rng) -> list[_OneWay]:
    rulers, ledger = counter.rulers, counter.ledger
    tree_share = ledger.left * min(TREE_SHARE, MOST_TREE_SHARE / max(sum(map(needs_tree, rulers)), 1))
    starts = [fine_starts(counter, at, tree_share, rng) for at in range(len(rulers))]
    # The total L1 error is least when a histogram's share goes with its size to the power 2/3.
    sizes = np.array([min(len(one), 100) for one in starts]) ** (2 / 3)
    shares = sizes / sizes.sum() * ledger.left * (ONE_WAY_SHARE if len(rulers) > 1 else 1)
    return [
        _OneWay(one, counter.histogram(at, one, shares[at]), ledger.sigma(shares[at])) for at, one in enumerate(starts)
    ]


def _coarser(counter: Counter, view: View, weights: Floats, most: int) -> View | None:
    """The same variable in fewer bins, whose counts stand clearer of the noise."""
    ruler, totals = counter.rulers[view.variable], np.bincount(view.groups, weights)
    quantities = np.unique(view.groups[len(ruler.levels) :][weights[len(ruler.levels) :] > 0])
    size = max(most // 3, 2)
    merged = np.minimum(np.argsort(np.argsort(-totals, kind="stable")), size)
    if len(quantities):
        middles = (np.cumsum(totals[quantities]) - totals[quantities] / 2) / totals[quantities].sum()
        merged[quantities] = size + 1 + np.floor(middles * size * 0.999)
    merged = np.unique(merged, return_inverse=True)[1]
    return View(view.variable, view.starts, merged[view.groups]) if 1 < merged.max() + 1 <= 0.65 * view.size else None


def _membership(coarse: Ints, fine: Ints) -> Floats:
    matrix = np.zeros((coarse.max() + 1, fine.max() + 1))
    matrix[coarse, fine] = 1
    return matrix


def _limited(cliques: list[Clique], views: list[View], target: int | None, most: int, rng: Rng) -> list[Clique]:
    """A random few, those with the target first."""
    shuffled = [cliques[at] for at in rng.permutation(len(cliques))]
    return sorted(shuffled, key=lambda clique: all(views[view].variable != target for view in clique))[:most]


def _pairs(views: list[View], target: int | None, rng: Rng) -> list[Clique]:
    pairs: list[Clique] = [
        pair
        for pair in itertools.combinations(range(len(views)), 2)
        if views[pair[0]].variable != views[pair[1]].variable
    ]
    varied = [pair for pair in pairs if views[pair[0]].size > 1 and views[pair[1]].size > 1]
    return _limited(varied or pairs, views, target, MOST_CANDIDATES, rng)


def _triples(views: list[View], measurements: list[Measurement], target: int | None, rng: Rng) -> list[Clique]:
    """Three variables of which two pairs were worth measuring, each in its coarsest view."""
    coarsest = {view.variable: at for at, view in enumerate(views)}
    linked = {frozenset(views[view].variable for view in one.views) for one in measurements if len(one.views) == 2}
    joined = {tuple(sorted(coarsest[one] for one in a | b)) for a, b in itertools.combinations(linked, 2) if a & b}
    small = [triple for triple in sorted(joined) if math.prod(views[view].size for view in triple) <= MOST_TRIPLE_CELLS]
    return _limited(small, views, target, MOST_CANDIDATES // 5, rng)


def _measure_worst(
    counter: Counter,
    mixture: Mixture,
    candidates: list[Clique],
    target: int | None,
    rows: float,
    share: float,
    *,
    last: bool,
) -> Measurement:
    ledger = counter.ledger
    expected = [rows * one for one in mixture.marginals(candidates)]
    weights = np.array(
        [TARGET_WEIGHT if any(counter.views[view].variable == target for view in one) else 1 for one in candidates]
    )
    # A count is worth measuring by how far its error exceeds the noise that measuring would bring.
    allowances = (
        ALLOW
        * math.sqrt(2 / math.pi)
        * ledger.sigma((1 - CHOICE_SHARE) * share)
        * np.array([one.size for one in expected])
    )
    chosen = candidates[counter.worst(candidates, expected, allowances, weights * 1.0, CHOICE_SHARE * share)]
    share = ledger.left if last else (1 - CHOICE_SHARE) * share
    return Measurement(chosen, counter.marginal(chosen, share) / rows, np.array((rows / ledger.sigma(share)) ** 2))


ALLOW = 1.0
