"""A network's outputs as a distribution: a softmax over the choices, and a mixture of logistics for the body.

Outputs are shaped (units, rows): first the choices' logits, then the mixture's logits, centres and log scales.
"""

from typing import NamedTuple

import numpy as np

from tabtwin.arrays import Floats, choice_at
from tabtwin.methods.chain.encoding import Outcomes

LARGEST_EXPONENT = 30.0  # keeps exponentials clear of overflow, and of slow subnormal numbers
LOWEST_LOG_SCALE = -7.0
HIGHEST_LOG_SCALE = 2.0


class NormalMixture(NamedTuple):
    """Each is shaped (components, rows)."""

    weights: Floats
    centres: Floats
    inverse_scales: Floats

    @classmethod
    def of(cls, outputs: Floats) -> "NormalMixture":
        size = len(outputs) // 3
        log_scales = np.minimum(np.maximum(outputs[2 * size :], LOWEST_LOG_SCALE), HIGHEST_LOG_SCALE)
        return cls(softmax(outputs[:size]), outputs[size : 2 * size], np.exp(-log_scales))


def softmax(logits: Floats) -> Floats:
    chances = logits - logits.max(axis=0)
    np.exp(np.maximum(chances, -LARGEST_EXPONENT, out=chances), out=chances)
    chances /= chances.sum(axis=0)
    return np.asarray(chances)


def sigmoid(values: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.minimum(np.maximum(values, -LARGEST_EXPONENT), LARGEST_EXPONENT))))


def mixture_at(outputs: Floats, ranks: Floats) -> Floats:
    """The scores at these ranks, which run through each row's components in turn."""
    size = len(outputs) // 3
    weights = softmax(outputs[:size])
    component = choice_at(weights, ranks.clip(1e-9, 1))
    rows = np.arange(outputs.shape[1])
    above = (weights * (np.arange(size)[:, None] <= component)).sum(axis=0) - ranks
    above = np.clip(above / weights[component, rows], 1e-6, 1 - 1e-6)
    scales = np.exp(np.clip(outputs[2 * size + component, rows], LOWEST_LOG_SCALE, HIGHEST_LOG_SCALE))
    return np.asarray(outputs[size + component, rows] + scales * np.log(1 / above - 1))


def overwrite_with_gradient(outputs: Floats, choices: int, outcomes: Outcomes) -> Floats:
    """Return each row's likelihood, and overwrite `outputs` with the gradient of its negative logarithm."""
    of_choice = _choice_gradient(outputs[:choices], outcomes)
    if len(outputs) == choices:
        return of_choice
    of_interval = overwrite_with_interval_gradient(outputs[choices:], outcomes)
    if choices == 1:
        return of_interval
    in_body = outcomes.choice == choices - 1
    outputs[choices:] *= in_body
    return np.where(in_body, of_choice * of_interval, of_choice)


def _choice_gradient(logits: Floats, outcomes: Outcomes) -> Floats:
    if len(logits) == 1:
        logits[0] = 0
        return np.ones(logits.shape[1], logits.dtype)
    logits[:] = softmax(logits)
    taken = outcomes.choice, np.arange(logits.shape[1])
    likelihood: Floats = logits[taken]
    logits[taken] -= 1
    return likelihood


def overwrite_with_interval_gradient(outputs: Floats, outcomes: Outcomes) -> Floats:
    size = len(outputs) // 3
    weights, centres, inverse_scales = NormalMixture.of(outputs)
    low = (outcomes.low - centres) * inverse_scales
    span = outcomes.width * inverse_scales
    high = low + span
    span = np.minimum(span, 2 * LARGEST_EXPONENT)
    # sigmoid(high) - sigmoid(low), as a product that keeps its precision for a narrow interval.
    below_high = sigmoid(high)
    above_low = sigmoid(-low)
    growth = np.expm1(span)
    responsibilities = weights * below_high * above_low * (growth / (growth + 1))
    likelihood = responsibilities.sum(axis=0) + 1e-30
    responsibilities /= likelihood
    np.subtract(weights, responsibilities, out=outputs[:size])
    np.multiply(responsibilities * inverse_scales, above_low - below_high, out=outputs[size : 2 * size])
    by_log_scale = responsibilities * (high * (1 - below_high) - low * (1 - above_low) + span / growth)
    # At its lower limit, a scale may only grow.
    outputs[2 * size :] = by_log_scale * ((outputs[2 * size :] > LOWEST_LOG_SCALE) | (by_log_scale < 0))
    return np.asarray(likelihood)
