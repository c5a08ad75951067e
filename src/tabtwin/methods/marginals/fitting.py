"""Spending the budget: bins, one-way counts, then rounds that each choose and measure one joint count."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.marginal import Marginal
from tabtwin.dp.counting import Clique, Counter, View
from tabtwin.dp.ledger import Ledger
from tabtwin.errors import warn
from tabtwin.methods.marginals.binning import Binned, measure_one_ways
from tabtwin.methods.marginals.conditional import Conditional, Term
from tabtwin.methods.marginals.generator import ProductMixture
from tabtwin.methods.marginals.mixture import Measurement, Mixture
from tabtwin.methods.protocol import Progress

CHOICE_SHARE = 0.12  # of each round
TARGET_WEIGHT = 2.5  # on the error of a count that has the target, in the choice
TARGET_STIFFNESS = 0.1  # so that its relations are shrunk less than others
KEPT_NOISE = 0.2  # deviations for each cell
ROUNDS = 0.75  # times the root of the rows for each deviation of noise
MOST_ROUNDS = 100
MOST_CANDIDATES = 1_500
MOST_TRIPLE_CELLS = 600
STEPS_A_ROUND = 15
LAST_STEPS = 200
NOISY_BELOW = 15  # rows for each deviation of a one-way count's noise


@dataclass(frozen=True, kw_only=True)
class MarginalsSettings:
    rounds: int = 0  # 0: as many as the budget and the table's size allow
    components: int = 512
    triples: bool = True


def fit_marginals(
    counter: Counter, target: int | None, settings: MarginalsSettings, rng: Rng, progress: Progress
) -> tuple[ProductMixture, list[Marginal], float]:
    """The generator, its marginals and a noisy count of the rows. Only `counter` has seen the rows."""
    rulers = counter.rulers
    ledger = counter.ledger
    progress("Binning the columns privately")
    one_ways = measure_one_ways(counter, rng)
    precisions = np.array([1 / (len(one.counts) * one.sigma**2) for one in one_ways])
    rows = max(float(precisions @ [one.counts.sum() for one in one_ways] / precisions.sum()), 1.0)
    warn_of_noise(rows, float(np.median([one.sigma for one in one_ways])) * NOISY_BELOW)
    fixed, rounds = _plan(len(rulers), target, rows, ledger, settings.rounds)
    sigma = ledger.sigma(ledger.left / (rounds + len(fixed))) if rounds else 0.0
    binned = [Binned.of(ruler, one, rows, sigma) for ruler, one in zip(rulers, one_ways, strict=True)]
    counter.views += [View(at, one.starts, one.groups) for at, one in enumerate(binned)]
    counter.views += [
        View(at, one.starts, groups) for at, one in enumerate(binned) if (groups := one.coarser()) is not None
    ]
    matrices = [(view.variable, binned[view.variable].membership(view.groups)) for view in counter.views]
    stiffness = [TARGET_STIFFNESS if at == target else 1.0 for at in range(len(rulers))]
    mixture = Mixture(
        [one.shares for one in binned], matrices, stiffness, int(np.clip(settings.components, 2, 4096)), rng
    )
    measurements = [
        Measurement(
            (at,), np.bincount(own.groups, one.counts) / rows, (rows / one.sigma) ** 2 / np.bincount(own.groups)
        )
        for at, (one, own) in enumerate(zip(one_ways, binned, strict=True))
    ]
    for number, clique in enumerate(fixed):
        measurements.append(_measure(counter, clique, rows, ledger.left / (rounds + len(fixed) - number)))
    candidates = _pairs(counter.views, target, rng)
    for number in range(rounds):
        progress(f"Measuring joint counts ({number + 1} of {rounds})")
        if settings.triples and number == rounds // 2:
            candidates += _triples(counter.views, measurements, target, rng)
        chosen = _worst(counter, mixture, candidates, target, rows, ledger.left / (rounds - number))
        part = 1 - CHOICE_SHARE
        measurements.append(_measure(counter, chosen, rows, ledger.left * part / (part + rounds - number - 1)))
        mixture.fit(measurements, STEPS_A_ROUND)
    mixture.fit(measurements, LAST_STEPS, settle=True)
    chances = mixture.chances()
    marginals, bins = zip(
        *(one.marginal(own.mean(axis=1, dtype=float)) for one, own in zip(binned, chances, strict=True)), strict=True
    )
    terms = _terms(counter.views, matrices, measurements, target)
    conditional = Conditional.fitted(target, terms, chances, rng) if terms and target is not None else None
    return ProductMixture(chances, list(bins), conditional), list(marginals), rows


def _plan(variables: int, target: int | None, rows: float, ledger: Ledger, asked: int) -> tuple[list[Clique], int]:
    """The pairs to measure in any case, and the rounds. A budget with room to spare pairs the target with all."""
    if variables < 2:
        return [], 0
    affordable = max(round(ROUNDS * math.sqrt(rows / ledger.sigma(ledger.left))), 2)
    rounds = min(asked or min(affordable, 5 * variables, math.comb(variables, 2) + 2), MOST_ROUNDS)
    spare = target is not None and affordable >= rounds + variables
    return [(target, other) for other in range(variables) if spare and target is not None and other != target], rounds


def _has(views: list[View], clique: Clique, variable: int | None) -> bool:
    return any(views[view].variable == variable for view in clique)


def _terms(
    views: list[View], matrices: list[tuple[int, Floats]], measurements: list[Measurement], target: int | None
) -> list[Term]:
    """What the target was measured with."""
    with_target = [one.views for one in measurements if _has(views, one.views, target)]
    partners = dict.fromkeys(tuple(view for view in clique if views[view].variable != target) for clique in with_target)
    return [
        Term([views[view].variable for view in rest], [matrices[view][1].argmax(axis=0) for view in rest])
        for rest in partners
        if rest
    ]


def warn_of_noise(rows: float, needed: float) -> None:
    if rows < needed:
        warn(
            f"Noise will dominate: this budget and these columns need about {needed:,.0f} rows, and a noisy count "
            f"gives {rows:,.0f}. Use a larger budget, more rows or fewer columns."
        )


def _limited(cliques: list[Clique], views: list[View], target: int | None, most: int, rng: Rng) -> list[Clique]:
    """A random few, those with the target first."""
    shuffled = [cliques[at] for at in rng.permutation(len(cliques))]
    return sorted(shuffled, key=lambda clique: not _has(views, clique, target))[:most]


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


def _worst(
    counter: Counter, mixture: Mixture, candidates: list[Clique], target: int | None, rows: float, share: float
) -> Clique:
    expected = [rows * one for one in mixture.marginals(candidates)]
    weights = np.array([TARGET_WEIGHT if _has(counter.views, one, target) else 1.0 for one in candidates])
    # A count is worth measuring by how far its error exceeds the noise that the fit would keep from measuring it.
    allowances = (
        KEPT_NOISE * counter.ledger.sigma((1 - CHOICE_SHARE) * share) * np.array([one.size for one in expected])
    )
    return candidates[counter.worst(candidates, expected, allowances, weights, CHOICE_SHARE * share)]


def _measure(counter: Counter, clique: Clique, rows: float, share: float) -> Measurement:
    return Measurement(
        clique, counter.marginal(clique, share) / rows, np.array((rows / counter.ledger.sigma(share)) ** 2)
    )
