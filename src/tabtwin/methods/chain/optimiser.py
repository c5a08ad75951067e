"""Adam (Kingma and Ba, 2015) on one flat vector of weights."""

import math

import numpy as np

from tabtwin.arrays import Floats

BETA_1 = 0.9
BETA_2 = 0.99  # below the usual 0.999, since a whole training has only about a thousand steps


class Adam:
    """The moments are kept as decayed sums. Their scaling and bias correction go into the step size."""

    def __init__(self, weights: Floats, epsilon: float) -> None:
        self.weights = weights
        self.gradient = np.zeros_like(weights)  # written by the caller before each step, which overwrites it
        self._epsilon = epsilon
        self._first_moment = np.zeros_like(weights)
        self._second_moment = np.zeros_like(weights)
        self._steps = 0

    def step(self, learning_rate: float) -> None:
        """In place throughout: at this size, allocating costs as much as computing."""
        self._steps += 1
        buffer = self.gradient
        self._first_moment *= BETA_1
        self._first_moment += buffer
        buffer *= buffer
        self._second_moment *= BETA_2
        self._second_moment += buffer
        np.sqrt(self._second_moment, out=buffer)
        buffer += self._epsilon
        np.divide(self._first_moment, buffer, out=buffer)
        second_correction = math.sqrt((1 - BETA_2**self._steps) / (1 - BETA_2))
        buffer *= learning_rate * (1 - BETA_1) / (1 - BETA_1**self._steps) * second_correction
        self.weights -= buffer
