"""Drawing rows along the chain."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Rng
from tabtwin.columns.marginal import Marginal
from tabtwin.methods.chain.conditional import Conditional, ConditionalDraw
from tabtwin.methods.chain.encoding import Encoding
from tabtwin.methods.chain.inputs import Inputs
from tabtwin.methods.copies import copied_values
from tabtwin.methods.protocol import Context, Draw


@dataclass(frozen=True)
class Chain:
    conditionals: list[Conditional]  # in the order in which they are drawn

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, context: Context) -> Draw:
        encodings = [Encoding(marginals[one.variable], one.encoding) for one in self.conditionals]
        inputs = Inputs(encodings, rows)
        values = np.empty((len(marginals), rows))
        weights = np.ones(rows)
        for position, (conditional, encoding) in enumerate(zip(self.conditionals, encodings, strict=True)):
            predictors = inputs.of_parents(position, conditional.parents)
            if not conditional.networks:
                given = context[conditional.variable].low
                drawn = ConditionalDraw(given, encoding.choices(given))
            elif conditional.variable in context:
                drawn = conditional.draw_within(predictors, encoding, context[conditional.variable], rng)
            else:
                drawn = conditional.draw(predictors, encoding, rng)
            values[conditional.variable] = drawn.values
            weights *= drawn.weights
            if conditional is not self.conditionals[-1]:
                copied = copied_values(drawn.values, conditional.copies, values)
                inputs.write(position, drawn.values, drawn.choices, copied)
                inputs.write_residual(position, predictors, conditional.residual_weights, drawn.choices)
        if context:
            return Draw(values, weights)
        return Draw.unweighted(values[:, rng.permutation(rows)])  # each network served a run of rows

    def describe(self) -> list[str]:
        networks = [network for conditional in self.conditionals for network in conditional.networks]
        weights = sum(network.shape.weight_count for network in networks)
        return [f"Holds {len(networks)} small networks ({weights:,} weights) trained on the real rows."]
