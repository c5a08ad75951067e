"""The scores of a model from real rows, one from the twin, and a trivial one."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.auditing.estimates import Figure, NotComputed, from_replicates

USELESS = NotComputed("the model trained on real rows does no better than a trivial one")


@dataclass(frozen=True)
class Scores:
    """Each is a score followed by its bootstrap replicates."""

    trtr: Floats
    tstr: Floats
    trivial: Floats
    is_custom: bool = False  # the user's metric may be a loss

    @classmethod
    def mean(cls, parts: list["Scores"]) -> "Scores":
        return cls(*np.mean([[part.trtr, part.tstr, part.trivial] for part in parts], axis=0))

    @property
    def is_learnable(self) -> bool:
        """Whether real rows predict the target at all."""
        lift = self.trtr - self.trivial
        return bool((abs(lift[0]) if self.is_custom else lift[0]) > 2 * np.nanstd(lift[1:]))

    @property
    def ratio(self) -> Figure:
        is_loss = self.is_custom and abs(self.trivial[0]) > abs(self.trtr[0]) and self.trivial[0] * self.trtr[0] > 0
        if not (is_loss or self.trtr[0] > 0):
            return USELESS
        with np.errstate(all="ignore"):
            return from_replicates(self.trtr / self.tstr if is_loss else self.tstr / self.trtr, baseline=1.0)

    @property
    def lift_share(self) -> Figure:
        if not self.is_learnable:
            return USELESS
        with np.errstate(all="ignore"):
            return from_replicates((self.tstr - self.trivial) / (self.trtr - self.trivial), baseline=1.0)

    def shortfall(self, share: float) -> float:
        """By how many standard errors the twin's lift falls short of this share of the real one."""
        lift = self.trtr - self.trivial
        short = np.sign(lift[0]) * (share * lift - (self.tstr - self.trivial))
        return float(short[0] / (np.nanstd(short[1:]) + 1e-12))
