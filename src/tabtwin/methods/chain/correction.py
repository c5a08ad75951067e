"""A correction of a network's outputs, which undoes the shrinkage of its effects.

Its inputs are terms: products of two of the network's inputs. The first input is 1, so a term may be one input alone.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.methods.chain import head

LOGISTIC_VARIANCE = np.pi**2 / 3  # at a scale of 1


@dataclass(frozen=True, kw_only=True)
class Correction:
    of: Literal["choices", "mean", "scale"]
    terms: Ints  # shaped (2, terms)
    weights: Floats  # shaped (choices, terms), or (1, terms) for the body

    def apply(self, outputs: Floats, choices: int, inputs: Floats) -> None:
        """In place."""
        amounts = self._amounts(inputs)
        if self.of == "choices":
            outputs[:choices] += amounts
        elif self.of == "mean":
            tilt(outputs[choices:], amounts[0])
        else:
            rescale(outputs[choices:], amounts[0])

    def _amounts(self, inputs: Floats) -> Floats:
        # One product over all the inputs is faster than gathering those that are terms.
        is_single = self.terms[0] == 0
        linear = np.zeros((len(self.weights), len(inputs)), np.float32)
        linear[:, self.terms[1, is_single]] = self.weights[:, is_single]
        amounts = linear @ inputs
        if not is_single.all():
            amounts += self.weights[:, ~is_single] @ term_values(self.terms[:, ~is_single], inputs)
        return np.asarray(amounts)


def term_values(terms: Ints, inputs: Floats) -> Floats:
    values = inputs[terms[1]]
    products = np.flatnonzero(terms[0])
    values[products] *= inputs[terms[0, products]]
    return np.asarray(values)


def tilt(mixture: Floats, slopes: Floats) -> None:
    """Multiply each row's density by exp(slope x score), with the components taken as normal.

    Of all ways to move the mean this changes the distribution least. Unlike a shift, it leaves sharp peaks in place.
    """
    logits, centres, log_scales = np.split(mixture, 3)
    variances = np.exp(2 * np.clip(log_scales, head.LOWEST_LOG_SCALE, 0)) * np.float32(LOGISTIC_VARIANCE)
    shifts = slopes * np.minimum(variances, 1)  # a wide component of next to no weight must not take over
    logits += slopes * (centres + shifts / 2)
    centres += shifts


def rescale(mixture: Floats, log_factors: Floats) -> None:
    """Stretch each row's distribution about its mean."""
    logits, centres, log_scales = np.split(mixture, 3)
    means = (head.softmax(logits) * centres).sum(axis=0)
    centres += np.expm1(log_factors) * (centres - means)
    log_scales += log_factors
