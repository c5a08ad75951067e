"""Bayesian blocks (Scargle and others, 2013): join neighbouring bins unless the rows show that their densities differ.

Detail that is only sampling noise would make the twin resemble the training rows more than it does other real rows.
"""

import numpy as np

from tabtwin.arrays import Bools
from tabtwin.columns.bins import Bins

PENALTY = 4.0  # the log-likelihood that one more block must gain
LONGEST = 200  # bins in one block
STEPS = 6
STEEPEST = 6.0  # neighbours whose densities differ more than this meet at a real edge


def merged_bins(bins: Bins, apart: Bools) -> Bins:
    """Cells that are `apart` stay as they are. Weights count independent rows."""
    half = bins.single * bins.grid.width / 2
    low = bins.low - half
    high = bins.high + half
    finest = 1e-12 * np.minimum(high[-1] - low[0], np.abs(high)) + 1e-300
    before = np.append(0, np.cumsum(bins.weight))
    best = np.zeros(len(low) + 1)
    starts = np.zeros(len(low), np.int64)
    earliest = 0
    for end in range(len(low)):
        earliest = end if apart[end] or apart[end - 1] else max(earliest, end - LONGEST)
        rows = before[end + 1] - before[earliest : end + 1]
        scores = best[earliest : end + 1] + rows * np.log(rows / (high[end] - low[earliest : end + 1] + finest[end]))
        at = int(scores.argmax())
        best[end + 1] = scores[at] - PENALTY
        starts[end] = earliest + at
    cuts = [len(low)]
    while cuts[-1]:
        cuts.append(int(starts[cuts[-1] - 1]))
    first = np.array(cuts[:0:-1])
    last = np.array(cuts[-2::-1]) - 1
    alone = first == last
    ends = np.where(alone, bins.low[first], low[first]), np.where(alone, bins.high[last], high[last])
    return Bins(*ends, np.add.reduceat(bins.weight, first), bins.grid)


def smoothed(bins: Bins) -> Bins:
    """Cut each block into steps along a slope from one neighbour's density to the other's, keeping its weight."""
    width = bins.high - bins.low
    density = np.divide(bins.weight, width, out=np.zeros_like(width), where=width > 1e-290)
    ratio = np.divide(density[1:], density[:-1], out=np.zeros(len(width) - 1), where=density[:-1] > 0)
    gentle = (
        (ratio > 1 / STEEPEST)
        & (ratio < STEEPEST)
        & (bins.low[1:] - bins.high[:-1] <= 0.5 * np.minimum(width[1:], width[:-1]))
    )
    # The log density at a shared edge lies on the line between the two blocks' middles.
    rise = np.log(np.where(gentle, ratio, 1)) / np.maximum(width[1:] + width[:-1], 1e-290)
    # A neighbour with few rows is mostly noise, and must not tilt a block with many.
    heavier = bins.weight[1:] / bins.weight[:-1]
    left = -np.append(0, rise / np.maximum(heavier, 1)) * width
    right = np.append(rise * np.minimum(heavier, 1), 0) * width
    cut = (width >= 2 * STEPS * bins.grid.width) & (width > 0) & ((left != 0) | (right != 0)) & (not bins.grid.calendar)
    inner = bins.low[cut, None] + width[cut, None] * np.arange(1, STEPS) / STEPS
    half = bins.grid.width / 2
    edges = np.hstack([bins.low[cut, None], bins.grid.snap(inner - half) + half, bins.high[cut, None]])
    place = ((edges[:, 1:] + edges[:, :-1]) / 2 - edges[:, :1]) / width[cut, None]
    bend = -3 * (left + right)[cut, None] * place * (1 - place)
    weight = np.exp(left[cut, None] * (1 - place) + right[cut, None] * place + bend) * np.diff(edges) + 1e-300
    weight *= (bins.weight[cut] / weight.sum(axis=1))[:, None]
    low = np.append(bins.low[~cut], edges[:, :-1])
    high = np.append(bins.high[~cut], edges[:, 1:])
    return Bins(low, high, np.append(bins.weight[~cut], weight), bins.grid).only(np.lexsort((high, low)))
