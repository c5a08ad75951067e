"""One link of the chain: a variable's networks, and the corrections that restore its marginal."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from tabtwin.arrays import Floats, Ints, Rng, pick
from tabtwin.columns.marginal import allowed_ranks, within
from tabtwin.methods.chain import head
from tabtwin.methods.chain.coding import FAR, Coding, normal_score
from tabtwin.methods.chain.network import Network

KNOTS = np.linspace(-3.2, 3.2, 49)  # normal scores at which the calibration map is stored
SHIFT_ROUNDS = 6
TILE_ROWS = 1_400  # few enough for a network's layers to stay in the cache


@dataclass(frozen=True)
class Link:
    variable: int
    parents: Ints  # the earlier variables that the networks see
    trend: Floats | None  # a linear prediction of the variable's score from those inputs; see `Inputs`
    networks: list[Network]
    raw_knots: Floats  # the mixture's scores that stand for KNOTS

    def _distribution(self, inputs: Floats, coding: Coding, rng: Rng) -> tuple[Floats, Floats]:
        """Each network serves a share of the rows, which draws from their mixture at the cost of one."""
        cuts = (
            (np.arange(len(self.networks) + 1) * inputs.shape[1] + rng.integers(len(self.networks)))
            // len(self.networks)
        ).tolist()
        members = (self.networks[at] for at in rng.permutation(len(self.networks)))
        outputs = np.empty((len(self.networks[0].exit), inputs.shape[1]), np.float32)
        choices = len(coding.shares)
        for network, (start, end) in zip(members, itertools.pairwise(cuts), strict=True):
            for first in range(start, end, TILE_ROWS):
                tile = slice(first, min(first + TILE_ROWS, end))
                outputs[:, tile] = network.outputs(inputs[:, tile])
        return head.softmax(outputs[:choices]), outputs[choices:]

    def _value(self, coding: Coding, choices: Ints, raw: Floats) -> Floats:
        values = np.append(coding.masses, np.nan)[choices]
        if coding.body:
            values[choices == len(coding.masses)] = coding.body.quantile(ndtr(_mapped(raw, self.raw_knots, KNOTS)))
        return values

    def draw(self, inputs: Floats, coding: Coding, rng: Rng) -> tuple[Floats, Ints]:
        """Each row's value, and which choice it is."""
        chances, mixed = self._distribution(inputs, coding, rng)
        choices = pick(chances, rng)
        raw = _draw_mixture(mixed, rng)[choices == len(coding.masses)] if coding.body else np.zeros(0)
        return self._value(coding, choices, raw), choices

    def draw_within(
        self, inputs: Floats, coding: Coding, low: Floats, high: Floats, rng: Rng
    ) -> tuple[Floats, Ints, Floats]:
        """The same, from each row's own range, and the chance of that range."""
        chances, mixed = self._distribution(inputs, coding, rng)
        chances = chances.astype(float)
        chances[: len(coding.masses)] *= within(coding.masses, low, high, ranged=coding.ranged)
        raw = np.zeros(len(low))
        if coding.body:
            weights, centres, sharpness = head.mixture(mixed.astype(float))
            start, end = (
                head.sigmoid((_mapped(normal_score(ranks), KNOTS, self.raw_knots) - centres) * sharpness)
                for ranks in allowed_ranks(coding.body, coding.masses, low, high)
            )
            weights *= end - start
            chances[-1] *= weights.sum(axis=0)
            chosen = pick(weights, rng), np.arange(len(low))
            inside = start[chosen] + rng.random(len(low)) * (end - start)[chosen]
            raw = centres[chosen] + np.log(inside / (1 - inside)) / sharpness[chosen]
        choices = pick(chances, rng)
        values = self._value(coding, choices, raw[choices == len(coding.masses)])
        return np.where(low == high, low, values), choices, chances.sum(axis=0)

    def calibrated(self, inputs: Floats, coding: Coding, rng: Rng) -> "Link":
        """Shift the logits and bend the scores, so that on these drawn inputs the variable has its marginal."""
        chances, mixed = self._distribution(inputs, coding, rng)
        factors = np.ones(len(chances), np.float32)
        shares = coding.shares.astype(np.float32)
        for _ in range(SHIFT_ROUNDS):
            factors = np.clip(shares / (chances @ (1 / (factors @ chances)) / inputs.shape[1]), 1e-2, 1e2)
        link = replace(self, networks=[network.shifted(np.log(factors)) for network in self.networks])
        if not coding.body:
            return link
        free = (factors[-1] * chances[-1] / (factors @ chances)).astype(float)
        rows = np.searchsorted(np.cumsum(free) / free.sum(), (np.arange(3 * len(free)) + 0.5) / (3 * len(free)))
        knots = np.quantile(_draw_mixture(mixed[:, rows], rng), ndtr(KNOTS))
        return replace(link, raw_knots=knots + 1e-9 * KNOTS)


def _draw_mixture(outputs: Floats, rng: Rng) -> Floats:
    size = len(outputs) // 3
    component = pick(head.softmax(outputs[:size]), rng)
    rows = np.arange(outputs.shape[1])
    scales = np.exp(np.clip(outputs[2 * size + component, rows], *head.LOG_SCALES))
    return np.asarray(outputs[size + component, rows] + scales * rng.logistic(size=len(rows)))


def _mapped(scores: Floats, source: Floats, goal: Floats) -> Floats:
    """Along the knots, and on with slope 1 past them."""
    mapped = np.interp(scores, source, goal) + scores - np.clip(scores, source[0], source[-1])
    return np.where(np.abs(scores) == FAR, 1e3 * scores, mapped)
