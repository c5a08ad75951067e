"""The ends of a noisy histogram, where single cells are lost in the noise.

Taken as they come, such cells put a few rows at the far end of wide bounds, which swamps a variance. Set to zero, they
cut off a long tail. So each end is replaced by the generalised Pareto tail that fits its noisy counts best.
"""

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.methods.marginals.binning import CLEAR

TAIL_ROWS = 30  # noise deviations
MOST_IN_TAIL = 0.15  # of the rows
SHAPES = np.array([-0.1, 0.05, 0.2])  # from a normal's tail to a power law
SCALES = np.geomspace(0.01, 1.5, 40)  # over the distance from the median to the tail
FAR = 3.0  # times that distance
FAR_COST = 4.0  # in chi-squared, for each noise deviation of rows out there: too many mislead more than too few
LEAST_GAIN = 4.0  # in chi-squared, over having no tail
PIECES = 12
LEAST_PIECE = 1e-3  # noise deviations


def with_tails(
    domain: DiscreteDomain, starts: Ints, counts: Floats, weights: Floats, sigma: float
) -> tuple[Ints, Floats]:
    """The cells and their denoised `weights`, with finer cells in the tails."""
    first = len(domain.levels)
    if not weights[first:].any():
        return starts, weights
    edges = np.append(starts[first:], first + domain.points)
    noisy = counts[first:] / sigma
    own = weights[first:] / sigma
    upper_edges, upper = _upper_tail(edges, noisy, own)
    lower_edges, lower = _upper_tail(-edges[::-1], noisy[::-1], own[::-1])
    is_kept = (edges[:-1] >= -lower_edges[0]) & (edges[:-1] < upper_edges[0])
    return (
        np.concatenate([starts[:first], -lower_edges[:0:-1], edges[:-1][is_kept], upper_edges[:-1]]),
        np.concatenate([weights[:first], lower[::-1] * sigma, weights[first:][is_kept], upper * sigma]),
    )


def _upper_tail(edges: Ints, counts: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """The edges and weights that replace the last cells, if any do. Counts and weights are in noise deviations."""
    above = np.cumsum(weights[::-1])[::-1]
    start = int(np.count_nonzero(above > min(TAIL_ROWS, MOST_IN_TAIL * above[0])))
    stop = len(counts) - int(counts[-1] > CLEAR)  # clamped values gather in the last cell
    if stop - start < 2:
        return edges[-1:], np.zeros(0)
    spread = edges[start] - edges[np.count_nonzero(above > above[0] / 2) - 1]
    beyond = edges[start : stop + 1] - edges[start]
    noisy = counts[start:stop]

    shapes, scales = (one.reshape(-1, 1) for one in np.meshgrid(SHAPES, SCALES * spread))
    shares = _shares(beyond, shapes, scales)
    totals = np.maximum(shares @ noisy, 0) / (shares**2).sum(axis=1)
    misfits = ((totals[:, None] * shares - noisy) ** 2).sum(axis=1)
    far = _shares(np.array([min(FAR * spread, beyond[-1]), beyond[-1]]), shapes, scales)[:, 0]
    best = (misfits + FAR_COST * totals * far).argmin()
    if misfits[best] > len(noisy) + CLEAR * np.sqrt(2 * len(noisy)):  # it has spikes or gaps
        return edges[-1:], np.zeros(0)

    pieces = np.unique(np.append(beyond, np.geomspace(1, beyond[-1], PIECES).round().astype(np.int64)))
    masses = totals[best] * _shares(pieces, shapes[[best]], scales[[best]])[0]
    masses[(masses < LEAST_PIECE) | (noisy @ noisy - misfits[best] < LEAST_GAIN)] = 0
    return np.append(edges[start] + pieces, edges[stop + 1 :]), np.append(masses, weights[stop:])


def _shares(edges: Ints, shapes: Floats, scales: Floats) -> Floats:
    """For each pair of a shape and a scale, the share of a tail that lies between the edges."""
    beyond = np.maximum(1 + shapes * edges / scales, 0) ** (-1 / shapes)
    return np.asarray(-np.diff(beyond, axis=1))
