"""One variable as a network's inputs, and as its outcome: a point mass, or an interval of ranks."""

import functools
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from tabtwin.arrays import Bools, Floats, Ints, positions
from tabtwin.columns.cells import Cells
from tabtwin.columns.marginal import Marginal

MOST_MASSES = 256  # rarer labels share the rank scale
BUMPS = 9
ROUGH_BUMPS = 40
COMPONENTS = 10
ROUGH_COMPONENTS = 16
ROUGHNESS_BINS = 32
ROUGH_FROM = 4.0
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
class Detail:
    """How a quantity is spread over inputs: triangular bumps along its ranks, and two standardised scales."""

    bumps: int = 0
    components: int = 0
    mean: float = 0.0
    spread: float = 1.0
    unit: float = 1.0  # the logarithmic scale is linear below this size
    log_mean: float = 0.0
    log_spread: float = 1.0


def _roughness(cells: Cells, rows: int) -> float:
    """How far the log density goes up and down beyond one peak and sampling noise, as it does along a coordinate."""
    widths = np.diff(cells.quantile(np.linspace(0.005, 0.995, ROUGHNESS_BINS + 1)))
    if np.median(widths) < 3 * cells.grid.width or not widths.all():
        return 0.0
    heights = -np.log(widths)
    beyond_peak = np.abs(np.diff(heights)).sum() - 2 * heights.max() + heights[0] + heights[-1]
    return float(beyond_peak - ROUGHNESS_BINS * (ROUGHNESS_BINS / rows) ** 0.5)


@dataclass(frozen=True)
class Coding:
    marginal: Marginal
    detail: Detail = field(default_factory=Detail)

    @classmethod
    def fitted(cls, marginal: Marginal, rows: int) -> "Coding":
        body = cls(marginal).body
        cells = marginal.cells
        if not (body and cells):
            return cls(marginal, Detail(components=COMPONENTS))
        sample = cells.quantile(np.linspace(0.005, 0.995, 199))
        sizes = np.abs(sample[sample != 0])
        unit = max(float(np.quantile(sizes, 0.05)) / 2, float(sizes.max()) * 1e-12, 1e-300) if len(sizes) else 1.0
        logs = np.arcsinh(sample / unit)
        (mean, spread) = cells.moments()
        rough = _roughness(body, round(rows * cls(marginal).shares[-1]) + 1) > ROUGH_FROM
        counts = (ROUGH_BUMPS, ROUGH_COMPONENTS) if rough else (BUMPS, COMPONENTS)
        return cls(
            marginal, Detail(*counts, mean, spread or 1.0, unit, float(logs.mean()), max(float(logs.std()), 1e-12))
        )

    @property
    def components(self) -> int:
        return self.detail.components

    @functools.cached_property
    def _parts(self) -> tuple[Floats, Floats, Cells | None]:
        marginal = self.marginal
        cells = self.marginal.cells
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
        return 4 + self.detail.bumps if self.body else int(len(cells.low) > 2)

    @property
    def width(self) -> int:
        return len(self.masses) + self._curves

    def choices(self, values: Floats) -> Ints:
        at = positions(values, self.masses)
        return np.where(at < 0, len(self.shares) - 1, at)

    def outcomes(self, values: Floats) -> Outcomes:
        low: Floats = np.zeros(len(values))
        high = low
        if self.body:
            plain = np.nan_to_num(values)
            start, end = self.body.ranks(plain, plain)
            # A value past the pulled-in ends still needs an interval with some chance in it.
            least = 0.5 / max(len(values), 1000)
            low = normal_score(np.minimum(start, 1 - least))
            high = normal_score(np.maximum(end, least))
        return Outcomes(self.choices(values), low.astype(np.float32), np.maximum(high - low, 1e-4).astype(np.float32))

    def write_inputs(self, values: Floats, choices: Ints, out: Floats) -> None:
        """Fill `out`, shaped (width, rows) and zero so far."""
        count = len(self.masses)
        cells = self.marginal.cells
        massed = np.flatnonzero(choices < count)
        out[choices[massed], massed] = 1
        if not cells or not self._curves:
            return
        known = choices >= len(self.marginal.levels)
        plain = np.where(known, values, cells.low[0])
        ranks = cells.middle_rank(plain)
        out[count] = np.clip(ndtri(ranks), -4, 4)
        if self.body:
            detail = self.detail
            out[count + 1] = np.clip(plain / detail.spread - detail.mean / detail.spread, -4, 4)
            out[count + 2] = np.clip((np.arcsinh(plain / detail.unit) - detail.log_mean) / detail.log_spread, -4, 4)
            place = ranks * (detail.bumps - 1.000001)
            rows = np.arange(len(ranks))
            below = place.astype(np.int64)
            out[count + 3 + below, rows] = below + 1 - place
            out[count + 4 + below, rows] = place - below
        if not known.all():
            out[count:] *= known
