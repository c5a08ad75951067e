"""A network's outputs as a distribution: a softmax over choices, and a mixture of logistics for free values.

Outputs are shaped (units, rows): first the choices' logits, then the mixture's logits, centres and log scales.
"""

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.methods.chain.coding import Outcomes

REACH = 30.0  # keeps exponentials clear of overflow, and of slow subnormal numbers
LOG_SCALES = (-7.0, 2.0)


def softmax(logits: Floats) -> Floats:
    chances = logits - logits.max(axis=0)
    np.exp(np.maximum(chances, -REACH, out=chances), out=chances)
    chances /= chances.sum(axis=0)
    return np.asarray(chances)


def mixture(outputs: Floats) -> tuple[Floats, Floats, Floats]:
    """Weights, centres and inverse scales."""
    size = len(outputs) // 3
    log_scales = np.minimum(np.maximum(outputs[2 * size :], LOG_SCALES[0]), LOG_SCALES[1])
    return softmax(outputs[:size]), outputs[size : 2 * size], np.exp(-log_scales)


def sigmoid(values: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.minimum(np.maximum(values, -REACH), REACH))))


def to_gradient(outputs: Floats, choices: int, outcomes: Outcomes) -> Floats:
    """Return each row's likelihood, and overwrite `outputs` with the gradient of its negative logarithm."""
    likelihood: Floats = np.ones(outputs.shape[1], outputs.dtype)
    if choices > 1:
        chances = outputs[:choices] = softmax(outputs[:choices])
        taken = outcomes.choice, np.arange(outputs.shape[1])
        likelihood = chances[taken]
        outputs[taken] -= 1
    else:
        outputs[0] = 0
    if len(outputs) == choices:
        return likelihood
    part = outputs[choices:]
    size = (len(outputs) - choices) // 3
    weights, centres, sharpness = mixture(part)
    low = (outcomes.low - centres) * sharpness
    span = np.minimum(outcomes.width * sharpness, 2 * REACH)
    high = low + outcomes.width * sharpness
    # sigmoid(high) - sigmoid(low), as a product that keeps its precision for a narrow interval.
    below_high = sigmoid(high)
    above_low = sigmoid(-low)
    grown = np.expm1(span)
    shares = weights * below_high * above_low * (grown / (grown + 1))
    mass = shares.sum(axis=0) + 1e-30
    shares /= mass
    np.subtract(weights, shares, out=part[:size])
    np.multiply(shares * sharpness, above_low - below_high, out=part[size : 2 * size])
    stretch = shares * (high * (1 - below_high) - low * (1 - above_low) + span / grown)
    # At a limit, a scale may only move back inside.
    part[2 * size :] = stretch * ((part[2 * size :] > LOG_SCALES[0]) | (stretch < 0))
    if choices == 1:
        return np.asarray(mass)
    free = outcomes.choice == choices - 1
    part *= free
    return np.where(free, likelihood * mass, likelihood)
