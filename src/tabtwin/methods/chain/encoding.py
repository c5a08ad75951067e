"""One variable as a network's inputs, and as its outcome.

An outcome is first a choice: one of the variable's point masses (a label, missing, a spike), or its body, which is
every other value. A value in the body is an interval of normal scores.
"""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tabtwin.arrays import Bools, Floats, Ints, positions
from tabtwin.columns.bins import Bins
from tabtwin.columns.marginal import Marginal

MOST_MASSES = 256  # bounds a softmax; rarer labels form a body
# Triangular basis functions along the ranks, and mixture components. A column with many modes needs more of both.
BASIS_SIZE = 9
COMPONENTS = 10
READ_BASIS_SIZE = 4
MULTIMODAL_BASIS_SIZE = 40
MULTIMODAL_COMPONENTS = 16
ROUGHNESS_BINS = 32
MULTIMODAL_ROUGHNESS = 4.0  # in nats; coordinates of towns lie above it, and skewed amounts below
LARGEST_SCORE = 6.0  # stands for the ends of the rank scale
LARGEST_INPUT = 4.0  # in standard deviations


def normal_score(ranks: Floats) -> Floats:
    return np.asarray(np.clip(ndtri(np.clip(ranks, 0, 1)), -LARGEST_SCORE, LARGEST_SCORE))


@dataclass(frozen=True)
class Outcomes:
    choice: Ints  # the point mass, or one past the last for the body
    low: Floats  # the interval of a value in the body, in normal scores
    width: Floats

    @property
    def middles(self) -> Floats:
        """An interval at an end of the ranks is wide, and has nearly all its chance on the inner side."""
        half = np.minimum(self.width, 1) / 2
        return np.asarray(np.clip(0, self.low + half, self.low + self.width - half))

    def __getitem__(self, rows: slice | Ints) -> "Outcomes":
        return Outcomes(self.choice[rows], self.low[rows], self.width[rows])


@dataclass(frozen=True, kw_only=True)
class EncodingParameters:
    """What an encoding learned beyond the marginal: its resolution, and how to standardise a quantity."""

    basis_size: int = 0
    components: int = 0
    mean: float = 0.0
    deviation: float = 1.0
    log_unit: float = 1.0  # the logarithmic scale is linear below this size
    log_mean: float = 0.0
    log_deviation: float = 1.0
    heaps: list[int] = field(default_factory=list)  # the marginal's spikes that stay in the body


class _Parts(NamedTuple):
    masses: Floats
    mass_shares: Floats
    body: Bins | None


@dataclass(frozen=True)
class Encoding:
    marginal: Marginal
    parameters: EncodingParameters = field(default_factory=EncodingParameters)

    @classmethod
    def fitted(cls, marginal: Marginal, rows: int, *, only_read: bool = False) -> "Encoding":
        """A variable that is `only_read`, and never drawn, gets fewer inputs."""
        plain = cls(marginal)
        if plain.body is None or marginal.bins is None:
            return cls(marginal, EncodingParameters(components=COMPONENTS))
        quantiles = marginal.bins.quantile(np.linspace(0.005, 0.995, 199))
        log_unit = _log_unit(quantiles)
        logs = np.arcsinh(quantiles / log_unit)
        mean, deviation = marginal.bins.moments()
        body_rows = round(rows * plain.shares[-1]) + 1
        is_multimodal = not only_read and _roughness(plain.body, body_rows) > MULTIMODAL_ROUGHNESS
        parameters = EncodingParameters(
            basis_size=MULTIMODAL_BASIS_SIZE if is_multimodal else READ_BASIS_SIZE if only_read else BASIS_SIZE,
            components=MULTIMODAL_COMPONENTS if is_multimodal else COMPONENTS,
            mean=mean,
            deviation=deviation or 1.0,
            log_unit=log_unit,
            log_mean=float(logs.mean()),
            log_deviation=max(float(logs.std()), 1e-12),
        )
        return cls(marginal, parameters)

    @functools.cached_property
    def _parts(self) -> _Parts:
        if self.marginal.bins is None:
            return _parts_of_labels(self.marginal)
        return _parts_of_quantity(self.marginal, self.marginal.bins, self.parameters.heaps)

    @property
    def masses(self) -> Floats:
        return self._parts.masses

    @property
    def body(self) -> Bins | None:
        """The distribution of the values that are no point mass."""
        return self._parts.body

    @functools.cached_property
    def shares(self) -> Floats:
        """Of each choice: the point masses, then the body."""
        shares = self._parts.mass_shares
        return np.append(shares, max(1 - shares.sum(), 1e-9)) if self.body else shares

    @property
    def ranged(self) -> Bools:
        """Which masses a range can include: a code for missing is in none."""
        return (np.arange(len(self.masses)) >= len(self.marginal.levels)) | (self.marginal.bins is None)

    @functools.cached_property
    def _quantity_inputs(self) -> int:
        """A score, a linear and a logarithmic scale, the basis and the residual. A few values get only a score."""
        bins = self.marginal.bins
        if bins is None:
            return 0
        return 4 + self.parameters.basis_size if self.body else int(len(bins.low) > 2)

    @functools.cached_property
    def width(self) -> int:
        """How many inputs it has: an indicator for each point mass, then those of its quantity."""
        return len(self.masses) + self._quantity_inputs

    def choices(self, values: Floats) -> Ints:
        mass = positions(values, self.masses)
        return np.where(mass < 0, len(self.shares) - 1, mass)

    def outcomes(self, values: Floats) -> Outcomes:
        low: Floats = np.zeros(len(values))
        high = low
        if self.body:
            numbers = np.nan_to_num(values)
            start, end = self.body.ranks(numbers, numbers)
            # A value past the marginal's ends still needs an interval with some chance in it.
            least = 0.5 / max(len(values), 1000)
            low = normal_score(np.minimum(start, 1 - least))
            high = normal_score(np.maximum(end, least))
        width = np.maximum(high - low, 1e-4)
        return Outcomes(self.choices(values), low.astype(np.float32), width.astype(np.float32))

    def write_inputs(self, values: Floats, choices: Ints, out: Floats) -> None:
        """Fill `out`, which is shaped (width, rows) and zero so far. `Inputs` writes the residual."""
        on_mass = np.flatnonzero(choices < len(self.masses))
        out[choices[on_mass], on_mass] = 1
        bins = self.marginal.bins
        if not bins or not self._quantity_inputs:
            return
        quantity = out[len(self.masses) :]
        is_quantity = choices >= len(self.marginal.levels)
        numbers = np.where(is_quantity, values, bins.low[0])
        ranks = bins.middle_rank(numbers)
        quantity[0] = _clipped(ndtri(ranks))
        if self.body:
            scale = self.parameters
            quantity[1] = _clipped(numbers / scale.deviation - scale.mean / scale.deviation)
            quantity[2] = _clipped((np.arcsinh(numbers / scale.log_unit) - scale.log_mean) / scale.log_deviation)
            write_basis(ranks, quantity[3 : 3 + scale.basis_size])
        if not is_quantity.all():
            quantity *= is_quantity


def _clipped(inputs: Floats) -> Floats:
    return np.asarray(np.minimum(np.maximum(inputs, -LARGEST_INPUT), LARGEST_INPUT))  # faster than clip


def write_basis(ranks: Floats, out: Floats) -> None:
    """Each rank is shared between the two triangular functions about it."""
    place = ranks * (len(out) - 1.000001)
    below = place.astype(np.int64)
    rows = np.arange(len(ranks))
    out[below, rows] = below + 1 - place
    out[below + 1, rows] = place - below


def _parts_of_labels(marginal: Marginal) -> _Parts:
    if len(marginal.levels) <= MOST_MASSES:
        return _Parts(marginal.levels, marginal.shares, None)
    is_common = np.isnan(marginal.levels)
    is_common[np.argsort(-marginal.shares, kind="stable")[: MOST_MASSES - 1]] = True
    rare = Bins.of_values(marginal.levels[~is_common], marginal.shares[~is_common])
    return _Parts(marginal.levels[is_common], marginal.shares[is_common], rare)


def _parts_of_quantity(marginal: Marginal, bins: Bins, heaps: list[int]) -> _Parts:
    in_body = np.ones(len(bins.low), bool)
    in_body[marginal.spikes] = False
    in_body[heaps] = True
    masses = np.append(marginal.levels, bins.low[~in_body])
    shares = np.append(marginal.shares, bins.share[~in_body] * marginal.bin_share)
    return _Parts(masses, shares, bins.only(in_body) if in_body.any() else None)


def _log_unit(quantiles: Floats) -> float:
    """Half the size of the smallest usual values, so that nearly all of them are on the logarithmic part."""
    sizes = np.abs(quantiles[quantiles != 0])
    if not len(sizes):
        return 1.0
    return max(float(np.quantile(sizes, 0.05)) / 2, float(sizes.max()) * 1e-12, 1e-300)


def _roughness(bins: Bins, rows: int) -> float:
    """The total variation of the log density, less what one peak and sampling noise explain."""
    widths = np.diff(bins.quantile(np.linspace(0.005, 0.995, ROUGHNESS_BINS + 1)))
    if np.median(widths) < 3 * bins.grid.width or not widths.all():
        return 0.0
    heights = -np.log(widths)
    beyond_peak = np.abs(np.diff(heights)).sum() - 2 * heights.max() + heights[0] + heights[-1]
    noise = ROUGHNESS_BINS * (ROUGHNESS_BINS / rows) ** 0.5
    return float(beyond_peak - noise)
