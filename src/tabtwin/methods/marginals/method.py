"""Spending the budget: bins, one-way counts, then rounds that each choose and measure one joint count."""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.dp.counting import Clique, CountQueries, View
from tabtwin.dp.ledger import Ledger
from tabtwin.methods.marginals.binning import Binned, OneWay, denoised, measure_one_ways, needs_tree
from tabtwin.methods.marginals.generator import ProductMixture
from tabtwin.methods.marginals.mixture import Measurement, MixtureFit
from tabtwin.methods.marginals.public_start import start_from_public
from tabtwin.methods.marginals.spikes import Spikes, are_worth_seeking
from tabtwin.methods.marginals.target import Interaction, TargetModel
from tabtwin.methods.marginals.zeros import chances_of_none
from tabtwin.methods.noise_warning import warn_of_noise
from tabtwin.methods.protocol import PrivateFit, PrivateMethod, PrivateTraining

# The shares and weights were tuned by hand. After a change, check TSTR and pairs with benchmarks/run.py.
CHOICE_SHARE = 0.12  # of each round
TARGET_WEIGHT = 2.5  # on the error of a count that has the target, in the choice
TARGET_SHRINKAGE = 0.2  # so that its relations are shrunk less than others
KEPT_NOISE = 0.2  # deviations for each cell
ROUNDS = 0.75  # times the root of the rows for each deviation of noise
MOST_ROUNDS = 170
MOST_CANDIDATES = 1_500
MOST_TRIPLE_CELLS = 600
COMPONENTS = 3.0  # for each row that a deviation of noise stands for
FEWEST_COMPONENTS = 256
MOST_COMPONENTS = 4_096
MOST_PARAMETERS = 1_200_000
SPIKE_SHARE = 0.02  # for each variable with a tree
MOST_SPIKE_SHARE = 0.06  # in all
SURE = 0.2  # one over the most that a count weighs for being surely none
STEPS_A_ROUND = 15
STEPS_IN_ROUNDS = 1_200
LAST_STEPS = 300
NOISY_BELOW = 15  # rows for each deviation of a one-way count's noise


@dataclass(frozen=True, kw_only=True)
class MarginalsSettings:
    rounds: int = 0  # 0: as many as the budget and the table's size allow
    components: int = 0  # 0: by the budget too
    triples: bool = True


def fit_marginals(data: PrivateTraining, settings: MarginalsSettings, rng: Rng) -> PrivateFit:
    queries = data.queries.counts()
    ledger = queries.ledger
    target = data.target
    data.progress("Binning the columns privately")
    one_ways = measure_one_ways(queries, rng)
    rows = _estimated_rows(one_ways)
    warn_of_noise(rows, float(np.median([one.sigma for one in one_ways])) * NOISY_BELOW)
    spikes = _spikes(queries, one_ways, data.public, rows)
    fixed, rounds = _plan(len(one_ways), target, rows, ledger, settings.rounds)
    sigma = ledger.sigma(ledger.left / (rounds + len(fixed))) if rounds else 0.0
    binned = [Binned.of(domain, one, rows, sigma) for domain, one in zip(queries.domains, one_ways, strict=True)]
    queries.views += _views(binned)
    memberships = [(view.variable, binned[view.variable].membership(view.groups)) for view in queries.views]
    shares: list[Floats] = [matrix @ binned[variable].shares for variable, matrix in memberships]
    components = int(np.clip(settings.components or _components(binned, rows, sigma), 2, MOST_COMPONENTS))
    mixture = MixtureFit(
        shares=[one.shares for one in binned],
        views=memberships,
        shrinkage=[TARGET_SHRINKAGE if variable == target else 1.0 for variable in range(len(binned))],
        components=components,
        rng=rng,
    )
    if len(data.public) > 1:
        data.progress("Learning the public table")
        bins = {variable: binned[variable].bins_of(places) for variable, places in data.public.items()}
        start_from_public(mixture, bins, shares[: len(binned)], components, rng)
    measurements = [_in_bins(variable, one_ways[variable], own, rows) for variable, own in enumerate(binned)]
    for number, clique in enumerate(fixed):
        measurements.append(_measure(queries, clique, shares, rows, ledger.left / (rounds + len(fixed) - number)))
    candidates = _pairs(queries.views, target, rng)
    for number in range(rounds):
        data.progress(f"Measuring joint counts ({number + 1} of {rounds})")
        if settings.triples and number == rounds // 2:
            candidates += _triples(queries.views, measurements, target, rng)
        chosen = _worst(queries, mixture, candidates, target=target, rows=rows, share=ledger.left / (rounds - number))
        measuring = 1 - CHOICE_SHARE
        share = ledger.left * measuring / (measuring + rounds - number - 1)
        measurements.append(_measure(queries, chosen, shares, rows, share))
        mixture.fit(measurements, min(STEPS_A_ROUND, STEPS_IN_ROUNDS // rounds))
    mixture.fit(measurements, LAST_STEPS, settle=True)
    chances = mixture.chances()
    fitted = [one.marginal(chances[at].mean(axis=1, dtype=float), spikes[at]) for at, one in enumerate(binned)]
    terms = _terms(queries.views, memberships, measurements, target)
    target_model = TargetModel.fitted(target, terms, chances, rng) if terms and target is not None else None
    generator = ProductMixture(chances, [bins for _, bins in fitted], target_model)
    return PrivateFit(generator, [marginal for marginal, _ in fitted], rows)


def _estimated_rows(one_ways: list[OneWay]) -> float:
    """Each histogram's total estimates the rows. They are averaged by their precision."""
    precisions = np.array([1 / (len(one.counts) * one.sigma**2) for one in one_ways])
    return max(float(precisions @ [one.counts.sum() for one in one_ways] / precisions.sum()), 1.0)


def _spikes(queries: CountQueries, one_ways: list[OneWay], public: Mapping[int, Ints], rows: float) -> list[Spikes]:
    """Of each variable whose cells are ranges. A public table gives them for nothing."""
    ranged = [at for at, domain in enumerate(queries.domains) if needs_tree(domain)]
    spikes = {at: Spikes.of_public(public[at]) for at in ranged if at in public}
    sought = [at for at in ranged if at not in public]
    share = queries.ledger.left * min(SPIKE_SHARE, MOST_SPIKE_SHARE / max(len(sought), 1))
    if len(one_ways) > 1 and are_worth_seeking(rows, sigma := queries.ledger.sigma(share)):
        for at in sought:
            domain, one = queries.domains[at], one_ways[at]
            histogram = functools.partial(queries.histogram, at, share=share)
            spikes[at] = Spikes.measured(
                domain, one.starts, denoised(domain, one.counts, one.sigma, rows), histogram, sigma
            )
    return [spikes.get(at, Spikes()) for at in range(len(one_ways))]


def _components(binned: list[Binned], rows: float, sigma: float) -> float:
    """Too few would have noise of their own in every count that is not measured."""
    wanted = min(COMPONENTS * rows / sigma if sigma else 0, rows / 6)
    return max(min(wanted, MOST_PARAMETERS / sum(len(one.shares) for one in binned)), FEWEST_COMPONENTS)


def _views(binned: list[Binned]) -> list[View]:
    """Each variable's bins, at the variable's own position; then the coarser groupings of those that have one."""
    views = [View(variable, one.starts, one.groups) for variable, one in enumerate(binned)]
    for variable, one in enumerate(binned):
        if (groups := one.coarser()) is not None:
            views.append(View(variable, one.starts, groups))
    return views


def _in_bins(variable: int, one_way: OneWay, binned: Binned, rows: float) -> Measurement:
    shares = np.bincount(binned.groups, one_way.counts) / rows
    precision = (rows / one_way.sigma) ** 2 / np.bincount(binned.groups)
    return Measurement((variable,), shares, precision)


def _plan(variables: int, target: int | None, rows: float, ledger: Ledger, asked: int) -> tuple[list[Clique], int]:
    """The pairs to measure in any case, and the rounds. A budget with room to spare pairs the target with all."""
    if variables < 2:
        return [], 0
    affordable = max(round(ROUNDS * math.sqrt(rows / ledger.sigma(ledger.left))), 2)
    rounds = min(asked or min(affordable, 8 * variables, math.comb(variables, 2) + 2), MOST_ROUNDS)
    spare = target is not None and affordable >= rounds + variables
    return [(target, other) for other in range(variables) if spare and target is not None and other != target], rounds


def _has(views: list[View], clique: Clique, variable: int | None) -> bool:
    return any(views[view].variable == variable for view in clique)


def _terms(
    views: list[View], matrices: list[tuple[int, Floats]], measurements: list[Measurement], target: int | None
) -> list[Interaction]:
    """What the target was measured with."""
    with_target = [one.views for one in measurements if _has(views, one.views, target)]
    partners = dict.fromkeys(tuple(view for view in clique if views[view].variable != target) for clique in with_target)
    return [
        Interaction([views[view].variable for view in rest], [matrices[view][1].argmax(axis=0) for view in rest])
        for rest in partners
        if rest
    ]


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
    queries: CountQueries,
    mixture: MixtureFit,
    candidates: list[Clique],
    *,
    target: int | None,
    rows: float,
    share: float,
) -> Clique:
    expected = [rows * one for one in mixture.marginals(candidates)]
    weights = np.array([TARGET_WEIGHT if _has(queries.views, one, target) else 1.0 for one in candidates])
    # A count is worth measuring by how far its error exceeds the noise that the fit would keep from measuring it.
    allowances = (
        KEPT_NOISE * queries.ledger.sigma((1 - CHOICE_SHARE) * share) * np.array([one.size for one in expected])
    )
    return candidates[
        queries.worst(candidates, expected=expected, allowances=allowances, weights=weights, share=CHOICE_SHARE * share)
    ]


def _measure(queries: CountQueries, clique: Clique, shares: list[Floats], rows: float, share: float) -> Measurement:
    counts = queries.marginal(clique, share)
    sigma = queries.ledger.sigma(share)
    filled = 1 - chances_of_none(counts, sigma, [shares[view] for view in clique], rows)
    return Measurement(clique, filled * counts / rows, np.array((rows / sigma) ** 2), 1 / np.maximum(filled, SURE))


MARGINALS = PrivateMethod(
    fit=fit_marginals, generator=ProductMixture, settings=MarginalsSettings, uses_context=True, starts_from_public=True
)
