"""The improved Sheather-Jones bandwidth (Botev, Grotowski and Kroese, 2010) and its density."""

import math

import numpy as np
from scipy import fft, optimize

from tabtwin.arrays import Floats

BINS = 2**12
STAGES = 7


def kernel_cdf(values: Floats, low: float, high: float, bandwidth: float) -> tuple[Floats, Floats]:
    """Points from `low` to `high`, and the rows below each under a Gaussian kernel reflected at both ends."""
    counts, edges = np.histogram(np.clip((values - low) / (high - low), 0, 1), BINS, (0, 1))
    width = bandwidth / (high - low)
    # A cosine series is the reflected density, and smoothing damps its terms.
    damped = fft.dct(counts.astype(float)) * np.exp(-0.5 * (np.pi * np.arange(BINS) * width) ** 2)
    density = np.maximum(fft.idct(damped), 0)
    return low + edges * (high - low), np.append(0, np.cumsum(density)) * len(values) / density.sum()


def isj_bandwidth(values: Floats, step: float = 0.0) -> float:
    """The bandwidth, in the values' units. Ties, which would collapse it, are spread evenly over their `step`."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return step
    place = np.arange(len(values)) - np.repeat(np.cumsum(counts) - counts, counts)
    room = max(step, float(np.median(np.diff(distinct))))
    spread = np.repeat(distinct, counts) + ((place + 0.5) / np.repeat(counts, counts) - 0.5) * room
    span = 1.2 * np.ptp(spread)
    unit = (spread - spread.min()) / span + 1 / 12
    terms = fft.dct(np.histogram(unit, BINS, (0, 1))[0] / len(values))[1:] ** 2 / 4
    times = np.geomspace(1 / BINS**2, 0.1, 40)
    excess = np.array([_excess(time, terms, len(values)) for time in times])
    rising = np.flatnonzero((excess[:-1] < 0) & (excess[1:] >= 0))
    if excess[0] >= 0:  # detail finer than the bins
        return float(span / BINS)
    if not len(rising):  # no fixed point: Silverman's rule
        return float(1.06 * unit.std() * len(values) ** -0.2 * span)
    time = optimize.brentq(_excess, times[rising[0]], times[rising[0] + 1], args=(terms, len(values)))
    return float(math.sqrt(time) * span)


def _excess(time: float, terms: Floats, rows: int) -> float:
    """How far a squared bandwidth is from the one that its own derivative estimates call for."""
    squares = np.arange(1.0, BINS) ** 2

    def roughness(order: int, at: float) -> float:
        total = float((squares**order * terms) @ np.exp(-squares * np.pi**2 * at))
        return max(2 * math.pi ** (2 * order) * total, 1e-100)

    estimate = roughness(STAGES, time)
    for order in range(STAGES - 1, 1, -1):
        constant = (1 + 0.5 ** (order + 0.5)) / 3 * math.prod(range(1, 2 * order, 2)) / math.sqrt(math.pi / 2)
        estimate = roughness(order, (constant / (rows * estimate)) ** (2 / (3 + 2 * order)))
    return float(time - (2 * rows * math.sqrt(math.pi) * estimate) ** -0.4)
