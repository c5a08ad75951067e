"""One variable as a network's inputs, and as its outcome: a point mass, or an interval of ranks."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tabtwin.arrays import Bools, Floats, Ints, positions
from tabtwin.columns.cells import Cells
from tabtwin.columns.marginal import Marginal

MOST_MASSES = 256  # rarer labels share the rank scale
FAR = 6.0  # the normal score of the ends of the rank scale


def normal_score(ranks: Floats) -> Floats:
    return np.asarray(np.clip(ndtri(np.clip(ranks, 0, 1)), -FAR, FAR))


@dataclass(frozen=True)
class Outcomes:
    choice: Ints  # the point mass, or one past the last for a free value
    low: Floats  # a free value's interval, in normal scores
    width: Floats

    def __getitem__(self, rows: slice | Ints) -> "Outcomes":
        return Outcomes(self.choice[rows], self.low[rows], self.width[rows])


@dataclass(frozen=True)
class Coding:
    marginal: Marginal
    bumps: int = 0

    @functools.cached_property
    def _parts(self) -> tuple[Floats, Floats, Cells | None]:
        marginal, cells = self.marginal, self.marginal.cells
        if cells is None:
            if len(marginal.levels) <= MOST_MASSES:
                return marginal.levels, marginal.shares, None
            common = np.isnan(marginal.levels)
            common[np.argsort(-marginal.shares, kind="stable")[: MOST_MASSES - 1]] = True
            rare = marginal.levels[~common]
            return marginal.levels[common], marginal.shares[common], Cells.of_values(rare, marginal.shares[~common])
        free = np.ones(len(cells.low), bool)
        free[marginal.spikes] = False
        masses = np.append(marginal.levels, cells.low[~free])
        shares = np.append(marginal.shares, cells.share[~free] * marginal.cell_share)
        return masses, shares, cells.only(free) if free.any() else None

    @property
    def masses(self) -> Floats:
        return self._parts[0]

    @property
    def body(self) -> Cells | None:
        """The distribution of the values that are no point mass."""
        return self._parts[2]

    @property
    def shares(self) -> Floats:
        """Of each choice: the point masses, then the body."""
        shares = self._parts[1]
        return np.append(shares, max(1 - shares.sum(), 1e-9)) if self.body else shares

    @property
    def ranged(self) -> Bools:
        """Which masses a range can include: a code for missing is in none."""
        return (np.arange(len(self.masses)) >= len(self.marginal.levels)) | (self.marginal.cells is None)

    @functools.cached_property
    def _curves(self) -> int:
        """Inputs that follow a quantity's size."""
        cells = self.marginal.cells
        if cells is None:
            return 0
        return 3 + self.bumps if self.body else int(len(cells.low) > 2)

    @property
    def width(self) -> int:
        return len(self.masses) + self._curves

    @functools.cached_property
    def _scales(self) -> tuple[float, float, float, float, float]:
        assert self.marginal.cells
        sample = self.marginal.cells.quantile(np.linspace(0.005, 0.995, 199))
        sizes = np.abs(sample[sample != 0])
        unit = float(np.quantile(sizes, 0.05)) / 2 if len(sizes) else 1.0
        logs = np.arcsinh(sample / unit)
        mean, spread = self.marginal.cells.moments()
        return mean, spread or 1.0, unit, float(logs.mean()), float(logs.std()) or 1.0

    def choices(self, values: Floats) -> Ints:
        at = positions(values, self.masses)
        return np.where(at < 0, len(self.shares) - 1, at)

    def outcomes(self, values: Floats) -> Outcomes:
        low = high = np.zeros(len(values))
        if self.body:
            plain = np.nan_to_num(values)
            start, end = self.body.ranks(plain, plain)
            # A value past the pulled-in ends still needs an interval with some chance in it.
            least = 0.5 / max(len(values), 1000)
            low, high = normal_score(np.minimum(start, 1 - least)), normal_score(np.maximum(end, least))
        return Outcomes(self.choices(values), low.astype(np.float32), np.maximum(high - low, 1e-4).astype(np.float32))

    def write_inputs(self, values: Floats, choices: Ints, out: Floats) -> None:
        """Fill `out`, shaped (width, rows) and zero so far."""
        count, cells = len(self.masses), self.marginal.cells
        massed = np.flatnonzero(choices < count)
        out[choices[massed], massed] = 1
        if not cells or not self._curves:
            return
        known = choices >= len(self.marginal.levels)
        plain = np.where(known, values, cells.low[0])
        ranks = cells.middle_rank(plain)
        out[count] = np.clip(ndtri(ranks), -4, 4)
        if self.body:
            mean, spread, unit, log_mean, log_spread = self._scales
            out[count + 1] = np.clip((plain - mean) / spread, -4, 4)
            out[count + 2] = np.clip((np.arcsinh(plain / unit) - log_mean) / log_spread, -4, 4)
            centres = np.arange(self.bumps, dtype=np.float32)[:, None]
            np.maximum(1 - np.abs(ranks.astype(np.float32) * (self.bumps - 1) - centres), 0, out=out[count + 3 :])
        if not known.all():
            out[count:] *= known
