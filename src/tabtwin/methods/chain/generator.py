"""Fitting the links, and drawing rows along them."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.marginal import Marginal
from tabtwin.methods.chain.coding import Coding, Detail
from tabtwin.methods.chain.inputs import Inputs
from tabtwin.methods.chain.link import KNOTS, Link
from tabtwin.methods.chain.network import Network
from tabtwin.methods.chain.ordering import chain_order, choose_parents
from tabtwin.methods.chain.prior import with_prior_rows
from tabtwin.methods.chain.training import Recipe, marginal_network, train_several
from tabtwin.methods.protocol import Given, Training
from tabtwin.processes import share_out
from tabtwin.threads import worker_count

PILOT_ROWS = 12_000
INPUT_CELLS = 1.2e8  # the inputs of all training rows, at four bytes each
WORTH_A_HELPER = 6_000  # steps over all links, from which another process repays its start
TARGET_HIDDEN = 64
USUAL_STEPS = 900  # for 10,000 rows


@dataclass(frozen=True)
class Effort:
    steps: float  # as a multiple of the usual
    networks: int
    target_networks: int


EFFORTS = {"fast": Effort(0.35, 1, 1), "normal": Effort(1, 3, 4), "best": Effort(2, 6, 8)}


@dataclass(frozen=True, kw_only=True)
class ChainSettings:
    effort: Literal["fast", "normal", "best"] = "normal"


@dataclass(frozen=True)
class Chain:
    links: list[Link]
    details: list[Detail]  # for each link

    def codings(self, marginals: list[Marginal]) -> list[Coding]:
        return [Coding(marginals[link.variable], detail) for link, detail in zip(self.links, self.details, strict=True)]

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, given: Given) -> tuple[Floats, Floats]:
        inputs = Inputs(self.codings(marginals), rows)
        values = np.empty((len(marginals), rows))
        weights = np.ones(rows)
        for position, (link, coding) in enumerate(zip(self.links, inputs.codings, strict=True)):
            seen = inputs.seen_by(position, link.parents)
            if link.variable in given:
                values[link.variable], choices, chance = link.draw_within(seen, coding, *given[link.variable], rng)
                weights *= chance
            else:
                values[link.variable], choices = link.draw(seen, coding, rng)
            if link is not self.links[-1]:
                inputs.write(position, values[link.variable], choices)
                inputs.write_surprise(position, seen, link.trend, choices)
        order = rng.permutation(rows) if not given else np.arange(rows)  # each network served a run of rows
        return values[:, order], weights[order]

    def describe(self) -> list[str]:
        networks = [network for link in self.links for network in link.networks]
        weights = sum(part.size for network in networks for part in vars(network).values())
        return [f"Holds {len(networks)} small networks ({weights:,} weights) trained on the real rows."]


def fit_chain(data: Training, settings: ChainSettings, rng: Rng) -> Chain:
    effort = EFFORTS[settings.effort]
    codings = [Coding.fitted(marginal, data.rows) for marginal in data.marginals]
    order = chain_order(codings, data.target)
    codings = [codings[variable] for variable in order]
    values, folds = _arranged(data, order, codings, rng)
    inputs, links = _inputs(codings, order, values)
    lessons = [(inputs, values, folds)] * len(order)
    if more := with_prior_rows(data, rng):
        own_values, own_folds = _arranged(more, order, codings, rng)
        own_inputs = _inputs_along(links, codings, own_values)
        links[-1] = replace(links[-1], parents=choose_parents(own_inputs.matrix, own_inputs.blocks)[-1])
        lessons[-1] = own_inputs, own_values, own_folds
    rows = values.shape[1]
    # More rows bear more steps; a wide table gets fewer for each column.
    steps = USUAL_STEPS * effort.steps * np.clip((rows / 10_000) ** 0.4, 0.3, 3) * min((30 / len(order)) ** 0.5, 1)
    recipe = Recipe(round(steps))
    streams = rng.spawn(len(order))
    count = len(order)

    def job(from_end: int) -> Callable[[], list[Network]]:
        """The last links are the slowest, so they go first."""
        position = count - 1 - from_end
        coding = codings[position]
        is_target = order[position] == data.target
        if not position:
            return functools.partial(list, [marginal_network(coding, 1)])
        inputs, values, folds = lessons[position]
        held = list(itertools.islice(itertools.cycle(folds), effort.target_networks if is_target else effort.networks))
        own = replace(recipe, hidden=TARGET_HIDDEN, worth_another=-np.inf) if is_target else recipe
        seen = inputs.seen_by(position, links[position].parents)
        outcomes = coding.outcomes(values[position])
        return functools.partial(train_several, seen, outcomes, coding, held, own, streams[position])

    helpers = worker_count() - 1 if steps * count >= WORTH_A_HELPER else 0
    networks = share_out(job, count, helpers, lambda done: data.progress(f"Learning the columns ({done} of {count})"))
    trained = [replace(link, networks=own) for link, own in zip(links, reversed(networks), strict=True)]
    return Chain(_calibrated(trained, codings, rng), [coding.detail for coding in codings])


def _inputs(codings: list[Coding], order: list[int], values: Floats) -> tuple[Inputs, list[Link]]:
    """The real rows as inputs, and the links with all but their networks."""
    inputs = Inputs(codings, values.shape[1])
    choices = [coding.choices(own) for coding, own in zip(codings, values, strict=True)]
    for position, own in enumerate(values):
        inputs.write(position, own, choices[position])
    links = []
    for position, parents in enumerate(choose_parents(inputs.matrix, inputs.blocks)):
        seen = inputs.seen_by(position, parents)
        trend = inputs.fit_trend(position, seen, choices[position]) if position < len(order) - 1 else None
        inputs.write_surprise(position, seen, trend, choices[position])
        links.append(Link(order[position], parents, trend, [], KNOTS))
    return inputs, links


def _inputs_along(links: list[Link], codings: list[Coding], values: Floats) -> Inputs:
    """Other rows as inputs, for links whose parents and trends are settled."""
    inputs = Inputs(codings, values.shape[1])
    for position, (link, coding) in enumerate(zip(links, codings, strict=True)):
        choices = coding.choices(values[position])
        inputs.write(position, values[position], choices)
        inputs.write_surprise(position, inputs.seen_by(position, link.parents), link.trend, choices)
    return inputs


def _arranged(data: Training, order: list[int], codings: list[Coding], rng: Rng) -> tuple[Floats, list[slice]]:
    """The variables in the chain's order with their rows shuffled, and the runs to hold out."""
    rows, folds = _shuffled(data.groups, int(INPUT_CELLS / sum(coding.width for coding in codings)), rng)
    return data.values[order][:, rows], folds


def _shuffled(groups: Ints, most: int, rng: Rng) -> tuple[Ints, list[slice]]:
    """At most `most` rows in random order, and runs of them to hold out. No group is partly in a run."""
    order = rng.permutation(len(groups))[:most]
    size = max(int(min(0.15 * len(order), 150 + 0.05 * len(order), 1_500)), 1)
    _, members, sizes = np.unique(
        rng.permutation(groups.max() + 1)[groups[order]], return_inverse=True, return_counts=True
    )
    folds = ((np.cumsum(sizes) - sizes) // size)[members]
    if sizes.max() > size / 2:  # a few records make up the table, so repeating them tells nothing
        folds = np.arange(len(order)) // size
    # Rows of one group that are side by side would share a batch, so each run stays shuffled within.
    ends = np.cumsum(np.bincount(folds)).tolist()
    return order[np.argsort(folds, kind="stable")], [slice(a, b) for a, b in itertools.pairwise([0, *ends[:-1]])]


def _calibrated(links: list[Link], codings: list[Coding], rng: Rng) -> list[Link]:
    inputs = Inputs(codings, min(PILOT_ROWS, max(int(INPUT_CELLS / 4 / sum(one.width for one in codings)), 2_000)))
    tuned = []
    for position, (link, coding) in enumerate(zip(links, codings, strict=True)):
        seen = inputs.seen_by(position, link.parents)
        tuned.append(link.calibrated(seen, coding, rng))
        values, choices = tuned[-1].draw(seen, coding, rng)
        inputs.write(position, values, choices)
        inputs.write_surprise(position, seen, link.trend, choices)
    return tuned
