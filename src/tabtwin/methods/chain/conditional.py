"""One variable's distribution given the earlier ones: its networks, and the calibration that restores its marginal."""

import itertools
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from tabtwin.arrays import GOLDEN_RATIO, Floats, Ints, Range, Rng, choice_at, pick
from tabtwin.columns.marginal import allowed_ranks, within
from tabtwin.methods.chain import head
from tabtwin.methods.chain.correction import Correction
from tabtwin.methods.chain.encoding import LARGEST_SCORE, Encoding, EncodingParameters, normal_score
from tabtwin.methods.chain.network import Network
from tabtwin.methods.copies import Copy

KNOTS = np.linspace(-3.2, 3.2, 49)  # the normal scores at which a calibration is stored
CALIBRATION_ROUNDS = 6
TILE_ROWS = 1_400  # few enough for a network's layers to stay in the cache


class ConditionalDraw(NamedTuple):
    values: Floats
    choices: Ints
    weights: Floats | float = 1.0  # the chance of each row's range


@dataclass(frozen=True, kw_only=True)
class Conditional:
    variable: int
    encoding: EncodingParameters
    parents: Ints  # the positions in the chain of the earlier variables that the networks see
    residual_weights: Floats | None  # see `Inputs`
    networks: list[Network] = field(default_factory=list)  # none for a variable of the context
    copies: list[Copy] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)
    calibration: Floats = field(default_factory=KNOTS.copy)  # the mixture's scores that stand for KNOTS

    def draw(self, inputs: Floats, encoding: Encoding, ranks: Floats, rng: Rng) -> ConditionalDraw:
        """At these ranks of each row's distribution, which runs through the choices and then the body's components."""
        chances, mixture_outputs = self._distribution(inputs, encoding, rng)
        choices = choice_at(chances, ranks)
        scores: Floats = np.zeros(len(choices))
        if encoding.body:
            scores = head.mixture_at(mixture_outputs, 1 - (1 - ranks) / chances[-1])
        return ConditionalDraw(self._values(encoding, choices, scores), choices)

    def draw_within(self, inputs: Floats, encoding: Encoding, wanted: Range, rng: Rng) -> ConditionalDraw:
        """From the distribution cut down to each row's own range."""
        chances, scores = self._cut_distribution(inputs, encoding, wanted, rng)
        choices = pick(chances, rng)
        values = np.where(wanted.low == wanted.high, wanted.low, self._values(encoding, choices, scores))
        return ConditionalDraw(values, choices, chances.sum(axis=0))

    def calibrated(self, inputs: Floats, encoding: Encoding, rng: Rng) -> "Conditional":
        """Shift the logits and remap the scores, so that over these inputs the variable has its marginal."""
        chances, mixture_outputs = self._distribution(inputs, encoding, rng)
        factors = _proportional_fit(chances, encoding.shares.astype(np.float32))
        shifted = replace(self, networks=[network.shifted(np.log(factors)) for network in self.networks])
        if not encoding.body:
            return shifted
        # Three draws a row on average, with each row taken by its chance of being in the body.
        in_body = (factors[-1] * chances[-1] / (factors @ chances)).astype(float)
        count = 3 * len(in_body)
        rows = np.searchsorted(np.cumsum(in_body) / in_body.sum(), (np.arange(count) + 0.5) / count)
        weights, centres, _ = head.NormalMixture.of(mixture_outputs)
        rows = rows[np.argsort((weights * centres).sum(axis=0)[rows], kind="stable")]  # so like rows get unlike ranks
        ranks = (rng.random() + np.arange(count) * GOLDEN_RATIO) % 1
        quantiles = np.quantile(head.mixture_at(mixture_outputs[:, rows], ranks), ndtr(KNOTS))
        return replace(shifted, calibration=quantiles + 1e-9 * KNOTS)  # strictly rising, so that it can be inverted

    def outputs(self, inputs: Floats, choices: int, rng: Rng) -> Floats:
        """Each network serves a run of the rows, which draws from the ensemble at the cost of one member."""
        count = len(self.networks)
        rows = inputs.shape[1]
        cuts = ((np.arange(count + 1) * rows + rng.integers(count)) // count).tolist()
        members = [self.networks[member] for member in rng.permutation(count)]
        outputs = np.empty((members[0].shape.outputs, rows), np.float32)
        for network, (start, end) in zip(members, itertools.pairwise(cuts), strict=True):
            for first in range(start, end, TILE_ROWS):
                tile = slice(first, min(first + TILE_ROWS, end))
                outputs[:, tile] = network.forward(inputs[:, tile]).outputs
        for correction in self.corrections:
            correction.apply(outputs, choices, inputs)
        return outputs

    def _distribution(self, inputs: Floats, encoding: Encoding, rng: Rng) -> tuple[Floats, Floats]:
        """The choices' chances, and the mixture's outputs."""
        choices = len(encoding.shares)
        outputs = self.outputs(inputs, choices, rng)
        return head.softmax(outputs[:choices]), outputs[choices:]

    def _cut_distribution(self, inputs: Floats, encoding: Encoding, wanted: Range, rng: Rng) -> tuple[Floats, Floats]:
        """The chances of the choices that are in range, and a score in range."""
        chances, mixture_outputs = self._distribution(inputs, encoding, rng)
        chances = chances.astype(float)
        chances[: len(encoding.masses)] *= within(encoding.masses, wanted, ranged=encoding.ranged)
        scores: Floats = np.zeros(len(wanted.low))
        if encoding.body:
            ranks = allowed_ranks(encoding.body, encoding.masses, wanted)
            scores, body_chance = self._scores_within(head.NormalMixture.of(mixture_outputs.astype(float)), ranks, rng)
            chances[-1] *= body_chance
        return chances, scores

    def _values(self, encoding: Encoding, choices: Ints, scores: Floats) -> Floats:
        values = np.append(encoding.masses, np.nan)[choices]
        if encoding.body:
            in_body = choices == len(encoding.masses)
            values[in_body] = encoding.body.quantile(ndtr(_mapped(scores[in_body], self.calibration, KNOTS)))
        return values

    def _scores_within(self, mixture: head.NormalMixture, ranks: Range, rng: Rng) -> tuple[Floats, Floats]:
        """A score from each row's mixture within its interval of ranks, and the chance of that interval."""

        def cdf(rank: Floats) -> Floats:
            score = _mapped(normal_score(rank), KNOTS, self.calibration)
            return head.sigmoid((score - mixture.centres) * mixture.inverse_scales)

        start = cdf(ranks.low)
        spans = cdf(ranks.high) - start
        weights = mixture.weights * spans
        rows = np.arange(len(ranks.low))
        chosen = pick(weights, rng), rows
        uniform = start[chosen] + rng.random(len(rows)) * spans[chosen]
        scores = mixture.centres[chosen] + np.log(uniform / (1 - uniform)) / mixture.inverse_scales[chosen]
        return scores, weights.sum(axis=0)


def _proportional_fit(chances: Floats, shares: Floats) -> Floats:
    """A factor for each choice that gives it its share over the rows, by iterative proportional fitting."""
    factors: Floats = np.ones(len(chances), np.float32)
    for _ in range(CALIBRATION_ROUNDS):
        achieved = chances @ (1 / (factors @ chances)) / chances.shape[1]
        factors = np.clip(shares / achieved, 1e-2, 1e2)
    return factors


def _mapped(scores: Floats, source: Floats, goal: Floats) -> Floats:
    """Along the knots, and on with slope 1 past them. The ends of the rank scale stay far out."""
    mapped = np.interp(scores, source, goal) + scores - np.clip(scores, source[0], source[-1])
    return np.where(np.abs(scores) == LARGEST_SCORE, 1e3 * scores, mapped)
