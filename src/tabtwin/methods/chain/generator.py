"""Drawing rows along the chain."""

import functools
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Rng, even_ranks
from tabtwin.columns.marginal import Marginal
from tabtwin.methods.chain.conditional import Conditional
from tabtwin.methods.chain.encoding import Encoding
from tabtwin.methods.chain.given_inputs import GivenInputs
from tabtwin.methods.chain.inputs import Inputs
from tabtwin.methods.copies import copied_values
from tabtwin.methods.protocol import Context, Draw


@dataclass(frozen=True)
class Chain:
    conditionals: list[Conditional]  # in the order in which they are drawn

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, context: Context) -> Draw:
        encodings, given = self._encoders(marginals)
        inputs = Inputs(encodings, rows)
        values = np.empty((len(marginals), rows))
        weights = np.ones(rows)
        ranks = None if context else even_ranks(len(encodings), rows, rng)
        known = [conditional.variable for conditional in self.conditionals if not conditional.networks]
        for variable in known:
            values[variable] = context[variable].low
        given.write(values[known], inputs.matrix)
        for position in range(len(known), len(encodings)):
            conditional, encoding = self.conditionals[position], encodings[position]
            predictors = inputs.of_parents(position, conditional.parents)
            if conditional.variable in context:
                drawn = conditional.draw_within(predictors, encoding, context[conditional.variable], rng)
            else:
                own = 1 - rng.random(rows) if ranks is None else ranks[position]
                drawn = conditional.draw(predictors, encoding, own, rng)
            values[conditional.variable] = drawn.values
            weights *= drawn.weights
            if conditional is not self.conditionals[-1]:
                copied = copied_values(drawn.values, conditional.copies, values)
                inputs.write(position, drawn.values, drawn.choices, copied)
                inputs.write_residual(position, predictors, conditional.residual_weights, drawn.choices)
        if context:
            return Draw(values, weights)
        return Draw.unweighted(values[:, rng.permutation(rows)])  # each network served a run of rows

    def _encoders(self, marginals: list[Marginal]) -> tuple[list[Encoding], GivenInputs]:
        """Those of the last draw, if it had the same marginals. A history takes a draw for each of its rows."""
        key = tuple(map(id, marginals))  # the encodings that are kept hold on to them
        if (kept := self._kept.get(key)) is None:
            encodings = [Encoding(marginals[one.variable], one.encoding) for one in self.conditionals]
            kept = encodings, GivenInputs(encodings[: sum(not one.networks for one in self.conditionals)])
            self._kept.clear()
            self._kept[key] = kept
        return kept

    @functools.cached_property
    def _kept(self) -> dict[tuple[int, ...], tuple[list[Encoding], GivenInputs]]:
        return {}

    def describe(self) -> list[str]:
        networks = [network for conditional in self.conditionals for network in conditional.networks]
        weights = sum(network.shape.weight_count for network in networks)
        return [f"Holds {len(networks)} small networks ({weights:,} weights) trained on the real rows."]
