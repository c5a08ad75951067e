"""Variables as intervals on normal axes: the common ground of the linear methods.

A category or a quantity has one axis. A quantity that can be missing has a second, for whether it is.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from tabtwin.arrays import Floats, Ints, Range, Rng, pick, positions
from tabtwin.columns.marginal import Marginal, allowed_ranks, within
from tabtwin.methods.protocol import Context

EDGE = 1e-12
ORDERING_ROWS = 20_000


@dataclass(frozen=True)
class Axis:
    variable: int
    order: Ints | None  # of the levels along the axis, where one more stands for "a quantity"; None: the quantity

    def chances(self, marginal: Marginal) -> Floats:
        return np.append(marginal.shares, marginal.bin_share)[self.order]

    def ranks(self, marginal: Marginal, values: Floats) -> tuple[Floats, Floats]:
        """Each value's interval of ranks. A quantity that is missing could be anywhere."""
        if self.order is None:
            assert marginal.bins
            known = marginal.is_quantity(values)
            plain = np.nan_to_num(values)
            start, end = marginal.bins.ranks(plain, plain)
            return np.where(known, start, 0), np.where(known, end, 1)
        chances = self.chances(marginal)
        at = np.argsort(self.order)[positions(values, marginal.levels)]
        return np.cumsum(chances)[at] - chances[at], np.cumsum(chances)[at]

    def at(self, marginal: Marginal, ranks: Floats, earlier: Floats) -> Floats:
        """The values at these ranks. `earlier` is infinite where the row is still to get its quantity."""
        if self.order is None:
            assert marginal.bins
            return np.where(np.isinf(earlier), marginal.bins.quantile(ranks), earlier)
        cuts = np.cumsum(self.chances(marginal))[:-1]
        return np.asarray(np.append(marginal.levels, np.inf)[self.order][np.searchsorted(cuts, ranks, "right")])

    def allowed(self, marginal: Marginal, wanted: Range) -> tuple[Floats, Floats]:
        """The intervals of ranks that each row allows, shaped (intervals, rows)."""
        start: Floats = np.zeros(len(wanted.low))
        end = start
        if marginal.bins:
            start, end = allowed_ranks(marginal.bins, marginal.levels, wanted)
        levels = within(marginal.levels, wanted, ranged=marginal.bins is None)
        if self.order is None:
            free = levels.any(axis=0)
            return np.where(free, 0, start)[None], np.where(free, 1, end)[None]
        chances = self.chances(marginal)[:, None]
        before = np.cumsum(chances, axis=0) - chances
        return before + 0 * start, before + chances * np.vstack([levels, end > start])[self.order]


def plain_axes(marginals: list[Marginal]) -> list[Axis]:
    axes = []
    for variable, marginal in enumerate(marginals):
        if len(marginal.levels):
            axes.append(Axis(variable, np.arange(len(marginal.levels) + (marginal.bins is not None))))
        if marginal.bins:
            axes.append(Axis(variable, None))
    return axes


def interval_means(start: Floats, end: Floats) -> Floats:
    """The mean of a standard normal between two ranks."""
    low = ndtri(np.clip(start, EDGE, 1 - EDGE))
    high = ndtri(np.clip(end, EDGE, 1 - EDGE))
    drop = (np.exp(-(low**2) / 2) - np.exp(-(high**2) / 2)) / np.sqrt(2 * np.pi)
    narrow = end - start < 1e-6
    return np.asarray(np.where(narrow, np.clip(low, -4, 4), drop / np.where(narrow, 1, end - start)))


def normal_scores(axes: list[Axis], marginals: list[Marginal], values: Floats) -> Floats:
    return np.array([interval_means(*axis.ranks(marginals[axis.variable], values[axis.variable])) for axis in axes])


def ordered_axes(marginals: list[Marginal], values: Floats, lead: int | None = None) -> list[Axis]:
    """Axes whose levels are ordered along the table's first principal axis, or by their mean of variable `lead`."""
    values = values[:, :: max(values.shape[1] // ORDERING_ROWS, 1)]
    axes = plain_axes(marginals)
    scores = normal_scores(axes, marginals, values)
    groups = {
        at: positions(values[axis.variable], marginals[axis.variable].levels) % len(axis.order)
        for at, axis in enumerate(axes)
        if axis.order is not None and len(axis.order) > 2
    }

    def level_means(at: int, along: Floats) -> Floats:
        size = len(axes[at].order)  # type: ignore[arg-type]
        return np.asarray(np.bincount(groups[at], along, size) / np.maximum(np.bincount(groups[at], minlength=size), 1))

    # Power iteration on the one-hot table, without ever building it.
    numeric = scores[[at for at in range(len(axes)) if at not in groups]]
    numeric = (numeric - numeric.mean(axis=1, keepdims=True)) / (numeric.std(axis=1, keepdims=True) + 1e-12)
    along = (
        scores.sum(axis=0)
        if lead is None
        else next(s for s, a in zip(scores[::-1], axes[::-1], strict=True) if a.variable == lead)
    )
    for _ in range(30 if lead is None else 0):
        along = (along - along.mean()) / (along.std() + 1e-12)
        along = (numeric @ along / len(along)) @ numeric + sum(level_means(at, along)[groups[at]] for at in groups)
    return [
        Axis(axis.variable, np.argsort(level_means(at, along), kind="stable")) if at in groups else axis
        for at, axis in enumerate(axes)
    ]


def nearest_correlation(matrix: Floats, floor: float = 1e-6) -> Floats:
    """A positive definite correlation matrix close to a symmetric one."""
    roots, vectors = np.linalg.eigh(np.nan_to_num(matrix))
    repaired = (vectors * np.maximum(roots, floor)) @ vectors.T
    scale = np.sqrt(np.diag(repaired))
    return np.asarray(repaired / scale / scale[:, None])


def correlation(rows: Floats) -> Floats:
    """Pearson's r between rows; a constant row is unrelated to the others."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    centred /= np.maximum(np.abs(centred).max(axis=1, keepdims=True), 1e-300)
    unit = (
        centred
        / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
        * (np.ptp(rows, axis=1) > 0)[:, None]
    )
    matrix: Floats = unit @ unit.T
    np.fill_diagonal(matrix, 1)
    return matrix


def draw_ranks(
    axes: list[Axis], marginals: list[Marginal], matrix: Floats, *, rows: int, rng: Rng, context: Context
) -> tuple[Floats, Floats]:
    """Ranks of correlated normals. The context's axes go first, each drawn inside its intervals (the GHK sampler)."""
    order = sorted(range(len(axes)), key=lambda at: axes[at].variable not in context)
    factor = np.linalg.cholesky(matrix[np.ix_(order, order)])
    noise = rng.standard_normal((len(axes), rows))
    weights = np.ones(rows)
    for step, at in enumerate(order):
        axis = axes[at]
        if axis.variable not in context:
            break
        centre = factor[step, :step] @ noise[:step]
        spread = factor[step, step]
        start, end = (
            ndtr((ndtri(np.clip(ranks, 0, 1)) - centre) / spread)
            for ranks in axis.allowed(marginals[axis.variable], context[axis.variable])
        )
        chosen = pick(end - start, rng), np.arange(rows)
        inside = start[chosen] + rng.random(rows) * (end - start)[chosen]
        noise[step] = ndtri(np.clip(inside, EDGE, 1 - EDGE))
        weights *= (end - start).sum(axis=0)
    return ndtr(factor @ noise)[np.argsort(order)], weights


def values_at(axes: list[Axis], marginals: list[Marginal], ranks: Floats) -> Floats:
    values = np.full((len(marginals), ranks.shape[1]), np.inf)
    for axis, along in zip(axes, ranks, strict=True):
        values[axis.variable] = axis.at(marginals[axis.variable], along, values[axis.variable])
    return values
