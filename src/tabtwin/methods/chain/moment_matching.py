"""Undoing shrinkage. Training shrinks weak effects towards none, which an analyst would read as smaller effects.

So each variable is regressed once more on its parents, with no penalty and with its networks as the offset. Its
residuals are then orthogonal to those terms, and a regression on the twin finds the real coefficients.
"""

from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.methods.chain.body_moments import match_body
from tabtwin.methods.chain.choice_moments import match_choices
from tabtwin.methods.chain.conditional import Conditional
from tabtwin.methods.chain.encoding import Encoding
from tabtwin.methods.chain.order_moments import match_order
from tabtwin.methods.chain.terms import MomentLimits, Terms, is_class
from tabtwin.methods.chain.training import TrainingRows


@dataclass(frozen=True, kw_only=True)
class Moments:
    """One variable's real rows, as matching needs them."""

    data: TrainingRows
    values: Floats  # for the body, on the scale whose mean is matched
    parents: list[Encoding]
    people: Floats  # each row's share of its person
    limits: MomentLimits

    def matched(self, conditional: Conditional, encoding: Encoding, rng: Rng) -> Conditional:
        data = self.data
        terms = Terms.of(data.inputs, self.parents, self.people, self.limits)
        outputs = conditional.outputs(data.inputs, data.choices, rng)
        corrections = []
        logits = outputs[: data.choices]
        if tilt := match_order(logits, data.outcomes.choice, encoding, terms):
            tilt.apply(outputs, data.choices, data.inputs)
            corrections.append(tilt)
        corrections += match_choices(logits, data.outcomes.choice, is_class(encoding), terms)
        if encoding.body and encoding.marginal.bins:
            rows = np.flatnonzero(data.outcomes.choice == data.choices - 1)
            mixture = outputs[data.choices :].take(rows, axis=1)
            corrections += match_body(mixture, data.outcomes[rows], self.values[rows], terms.on_rows(rows), rng)
        return replace(conditional, corrections=corrections)
