"""Corrections that give clear effects their full size, since a network shrinks them all."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Effects:
    """On how soon and how often a label comes. The causes are a constant and some of the inputs."""

    inputs: Ints
    new: Floats  # shaped (causes, classes): what is added to the logit of a new label
    again: Floats  # and to that of a repeat
    gaps: Floats  # shaped (causes, classes and one for the rest): the tilt towards longer gaps

    def causes(self, inputs: Floats) -> Floats:
        return np.hstack([np.ones((len(inputs), 1), np.float32), inputs[:, self.inputs]])

    def of_labels(self, inputs: Floats) -> tuple[Floats, Floats]:
        causes = self.causes(inputs)
        return causes @ self.new, causes @ self.again

    def of_gaps(self, inputs: Floats, classes: Ints) -> Floats:
        weights = self.gaps.T[np.minimum(classes, self.gaps.shape[1] - 1)]
        return np.asarray((self.causes(inputs) * weights).sum(axis=1))
