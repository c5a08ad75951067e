"""Fitting the links, and drawing rows along them."""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.marginal import Marginal
from tabtwin.methods.chain.coding import Coding
from tabtwin.methods.chain.link import KNOTS, Link
from tabtwin.methods.chain.ordering import MOST_INPUTS, chain_order, choose_parents
from tabtwin.methods.chain.training import Recipe, train
from tabtwin.methods.protocol import Given, Training
from tabtwin.threads import parallel_map

PILOT_ROWS = 12_000
RECIPE = Recipe()


@dataclass(frozen=True, kw_only=True)
class ChainSettings:
    effort: Literal["fast", "normal", "best"] = "normal"


class Inputs:
    """The inputs of every variable in the chain's order, below a row of ones."""

    def __init__(self, codings: list[Coding], rows: int) -> None:
        ends = list(itertools.accumulate((coding.width for coding in codings), initial=1))
        self.blocks = [slice(start, end) for start, end in itertools.pairwise(ends)]
        self.codings = codings
        self.matrix = np.zeros((ends[-1], rows), np.float32)
        self.matrix[0] = 1

    def write(self, position: int, values: Floats, choices: Ints) -> None:
        self.codings[position].write_inputs(values, choices, self.matrix[self.blocks[position]])

    def seen_by(self, position: int, parents: Ints) -> Floats:
        if len(parents) == position:
            return self.matrix[: self.blocks[position].start]
        return np.concatenate([self.matrix[:1], *(self.matrix[self.blocks[parent]] for parent in parents)])


@dataclass(frozen=True)
class Chain:
    links: list[Link]
    bumps: int

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, given: Given) -> tuple[Floats, Floats]:
        inputs = Inputs([Coding(marginals[link.variable], self.bumps) for link in self.links], rows)
        values, weights = np.empty((len(marginals), rows)), np.ones(rows)
        for position, (link, coding) in enumerate(zip(self.links, inputs.codings, strict=True)):
            seen = inputs.seen_by(position, link.parents)
            if link.variable in given:
                values[link.variable], choices, chance = link.draw_within(seen, coding, *given[link.variable], rng)
                weights *= chance
            else:
                values[link.variable], choices = link.draw(seen, coding, rng)
            if link is not self.links[-1]:
                inputs.write(position, values[link.variable], choices)
        return values, weights

    def describe(self) -> list[str]:
        weights = sum(part.size for link in self.links for part in vars(link.network).values())
        return [f"Holds {len(self.links)} small networks ({weights:,} weights) trained on the real rows."]


def fit_chain(data: Training, settings: ChainSettings, rng: Rng) -> Chain:
    recipe = RECIPE
    codings = [Coding(marginal, recipe.bumps) for marginal in data.marginals]
    order = chain_order(codings, data.target)
    rows, held = _shuffled(data.groups, rng)
    values = data.values[np.ix_(order, rows)]
    inputs = Inputs([codings[variable] for variable in order], len(rows))
    for position, coding in enumerate(inputs.codings):
        inputs.write(position, values[position], coding.choices(values[position]))
    parents = choose_parents(inputs.matrix, inputs.blocks, MOST_INPUTS)
    streams, done = rng.spawn(len(order)), itertools.count(1)

    def fit_link(position: int) -> Link:
        coding, seen = inputs.codings[position], inputs.seen_by(position, parents[position])
        network = train(seen, coding.outcomes(values[position]), coding, held, recipe, streams[position])
        data.progress(f"Learning the columns ({next(done)} of {len(order)})")
        return Link(order[position], parents[position], network, KNOTS)

    links = parallel_map(fit_link, reversed(range(len(order))))[::-1]  # the slowest first
    return Chain(_calibrated(links, inputs.codings, rng), recipe.bumps)


def _shuffled(groups: Ints, rng: Rng) -> tuple[Ints, int]:
    """The rows in random order, and how many at the front are held out. No group is on both sides."""
    wanted = max(int(min(0.15 * len(groups), 100 + 0.05 * len(groups), 2_000)), 1)
    order = rng.permutation(len(groups))
    lots = rng.permutation(groups.max() + 1)[groups[order]]
    held = lots <= np.sort(lots)[wanted - 1]
    if held.mean() > 0.3:  # a few records make up the table, so repeating them tells nothing
        held = np.arange(len(groups)) < wanted
    return np.concatenate([order[held], order[~held]]), int(held.sum())


def _calibrated(links: list[Link], codings: list[Coding], rng: Rng) -> list[Link]:
    inputs, tuned = Inputs(codings, PILOT_ROWS), []
    for position, (link, coding) in enumerate(zip(links, codings, strict=True)):
        seen = inputs.seen_by(position, link.parents)
        tuned.append(link.calibrated(seen, coding, rng))
        inputs.write(position, *tuned[-1].draw(seen, coding, rng))
    return tuned
