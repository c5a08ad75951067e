"""The loop that seeks the intermediate matrix whose rows come closest to the target matrix."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.association import rmsr

MOST_ITERATIONS = 60
LEAST_GAIN = 0.005  # of the best RMSR; a smaller one is a miss, or the loop would creep on for ever


@dataclass(frozen=True)
class Search:
    best: Floats
    history: list[float]


def iterate(target: Floats, achieved: Callable[[Floats], Floats], trials: int, multiplier: float) -> Search:
    """`achieved` gives the matrix of the rows that an intermediate matrix generates."""
    trial = best = residual = target
    lowest = np.inf
    misses = 0
    history = list[float]()
    while misses < max(trials, 1) and len(history) < MOST_ITERATIONS:
        result = achieved(trial)
        history.append(rmsr(target, result))
        if history[-1] < lowest * (1 - LEAST_GAIN):
            best = trial
            residual = target - result
            lowest = history[-1]
            misses = 0
        else:
            misses += 1
        trial = np.clip(best + multiplier * 0.5**misses * residual, -1, 1)
    return Search(best, history)
