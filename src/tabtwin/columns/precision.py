"""A column whose values are written to different precisions: 12, 12.5 and 12.375, or three digits at any size."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng, positions
from tabtwin.columns.bins import Bins

MOST_DIGITS = 12  # with more, a value counts as not rounded
FEWEST_VALUES = 30
EXAMINED_VALUES = 5_000
LEAST_ROUNDED = 0.1  # of the values, that are coarser than the column's grid beyond chance
SMALLEST = 1e-290  # powers of ten overflow past this


@dataclass(frozen=True, kw_only=True)
class Precision:
    significant: bool  # `digits` count significant digits, and not decimals
    digits: list[int]
    shares: list[float]  # the other values stay as they are

    def rounded(self, values: Floats, bins: Bins, rng: Rng) -> Floats:
        """Point masses are real values, and stay. So does a value that rounding would take out of the range."""
        chosen = np.searchsorted(np.cumsum(self.shares), rng.random(len(values)))
        rows = np.flatnonzero((chosen < len(self.digits)) & _is_body(values, bins))
        own = _rounded(values[rows], np.array(self.digits, int)[chosen[rows]], significant=self.significant)
        low, high = bins.span
        is_inside = (own >= low) & (own <= high)
        rounded = values.copy()
        rounded[rows[is_inside]] = own[is_inside]
        return rounded


def _is_body(values: Floats, bins: Bins) -> Bools:
    return np.asarray((np.abs(values) > SMALLEST) & (positions(values, bins.low[bins.single]) < 0))


def _rounded(values: Floats, digits: Ints, *, significant: bool) -> Floats:
    decimals = digits - 1 - np.floor(np.log10(np.abs(values))).astype(int) if significant else digits
    rounded = np.empty(len(values))
    for own in np.unique(decimals):
        rows = decimals == own
        # Past 22, a power of ten is not exact as a float.
        rounded[rows] = (
            values[rows].round(own) if abs(own) <= 22 else [round(one, int(own)) for one in values[rows].tolist()]
        )
    return rounded


def find_precision(quantities: Floats, bins: Bins) -> Precision | None:
    if bins.grid.decimals == 0 or bins.grid.step > 1:
        return None
    values = quantities[_is_body(quantities, bins)]
    values = values[:: len(values) // EXAMINED_VALUES + 1]
    if len(values) < FEWEST_VALUES:
        return None
    fitted = [_fitted(values, bins.grid.decimals, significant=significant) for significant in (False, True)]
    precision, _ = min(fitted, key=lambda pair: pair[1])
    rounded = precision.rounded(bins.quantile(np.linspace(0, 1, 500)), bins, np.random.default_rng(0))
    is_changed = rounded != bins.quantile(np.linspace(0, 1, 500))
    return precision if is_changed.sum() >= LEAST_ROUNDED * _is_body(rounded, bins).sum() > 0 else None


def _fitted(values: Floats, decimals: int | None, *, significant: bool) -> tuple[Precision, float]:
    """The shares by expectation-maximisation, and the mean negative log-likelihood."""
    options = np.arange(int(significant), MOST_DIGITS + 1)
    fits = np.array([_rounded(values, np.full(len(values), own), significant=significant) == values for own in options])
    scale = np.floor(np.log10(np.abs(values))) + 1
    written = np.maximum(options[:, None] + (0 if significant else scale), 0)
    finest = np.full(len(values), 16.0) if decimals is None else decimals + scale
    # A value that was rounded finely ends in a zero one time in ten, so the shares are those of a mixture.
    likelihoods = np.vstack([fits * 10.0 ** np.clip(finest - written, 0, 17), np.ones(len(values))])
    shares = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(50):
        weights = shares[:, None] * likelihoods
        shares = (weights / weights.sum(axis=0)).mean(axis=1)
    is_kept = shares[:-1] * len(values) >= 5
    precision = Precision(
        significant=significant, digits=options[is_kept].tolist(), shares=shares[:-1][is_kept].round(3).tolist()
    )
    return precision, -float(np.log(shares @ likelihoods).mean())
