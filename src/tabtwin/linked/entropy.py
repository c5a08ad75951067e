"""How much there is to learn about some values, by which one way to draw a column is chosen over another."""

import numpy as np

from tabtwin.arrays import Bools, Floats

NEIGHBOURS = 12  # on each side


def code_length(values: Floats, width: float) -> float:
    """The entropy in nats, for values on a grid of this width. Each is judged by the others, so luck gains nothing."""
    if len(values) < 2:
        return 0.0
    ordered = np.sort(values)
    padded = np.pad(ordered, NEIGHBOURS, "edge")
    low = padded[: len(values)]
    high = padded[2 * NEIGHBOURS :]
    near = np.searchsorted(ordered, high, "right") - np.searchsorted(ordered, low) - 1
    equal = np.searchsorted(ordered, ordered, "right") - np.searchsorted(ordered, ordered) - 1
    by_neighbours = np.minimum(near, 2 * NEIGHBOURS) * width / (high - low + width)
    return float(-np.log(np.maximum(by_neighbours, np.where(equal > 1, equal, 0)) / (len(values) - 1)).mean())


def flag_length(flags: Bools) -> float:
    shares = np.array([flags.mean(), 1 - flags.mean()])
    return float(-shares @ np.log(np.maximum(shares, 1e-300)))


def spread(values: Floats) -> float:
    """The mean distance from the median. It is infinite where most are empty."""
    filled = values[~np.isnan(values)]
    return float(np.abs(filled - np.median(filled)).mean()) if 2 * len(filled) > len(values) else np.inf
