"""How much of a real model's lift over a trivial one the twin's model keeps."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.auditing.estimates import SURE, Figures, Level, from_replicates, not_computed

WARN = 0.9
FAIL = 0.7
UNSURE_BELOW = 0.4


@dataclass(frozen=True)
class Scores:
    """Each is a score followed by its bootstrap replicates."""

    trtr: Floats
    tstr: Floats
    trivial: Floats
    custom: bool = False  # the user's metric may be a loss

    @classmethod
    def mean(cls, parts: list["Scores"]) -> "Scores":
        return cls(*np.mean([[part.trtr, part.tstr, part.trivial] for part in parts], axis=0))

    @property
    def learnable(self) -> bool:
        gain = self.trtr - self.trivial
        return bool((abs(gain[0]) if self.custom else gain[0]) > 2 * np.nanstd(gain[1:]))

    def summary(self) -> Figures:
        is_loss = self.custom and abs(self.trivial[0]) > abs(self.trtr[0]) and self.trivial[0] * self.trtr[0] > 0
        with np.errstate(all="ignore"):
            ratio = self.trtr / self.tstr if is_loss else self.tstr / self.trtr
            lift = (self.tstr - self.trivial) / (self.trtr - self.trivial)
        useless = not_computed("the model trained on real rows does no better than a trivial one")
        return {
            "trtr": from_replicates(self.trtr),
            "tstr": from_replicates(self.tstr),
            "trivial": from_replicates(self.trivial),
            "ratio": from_replicates(ratio, baseline=1.0, better="higher") if self.trtr[0] > 0 or is_loss else useless,
            "lift_share": from_replicates(lift, baseline=1.0, better="higher") if self.learnable else useless,
        }

    def _shortfall(self, share: float) -> float:
        """By how many standard errors the twin's lift falls short of this share of the real one."""
        gain = self.trtr - self.trivial
        gap = np.sign(gain[0]) * (share * gain - (self.tstr - self.trivial))
        return float(gap[0] / (np.nanstd(gap[1:]) + 1e-12))

    def level(self) -> Level:
        if not self.learnable:
            return "inconclusive"
        if self._shortfall(FAIL) > 2:
            return "fail"
        if self._shortfall(WARN) > 0 and self._shortfall(1) > SURE:
            return "warn"
        return "pass" if self._shortfall(UNSURE_BELOW) < -1 else "inconclusive"
