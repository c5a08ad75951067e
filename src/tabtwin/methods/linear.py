"""`independent`, `gaussian` and `copula`: no dependence, or a linear one, fitted per class of the target."""

import functools
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtr

from tabtwin.arrays import Floats, Rng, pick, positions
from tabtwin.columns.bins import Bins, bins_from_curve
from tabtwin.columns.marginal import Marginal, within
from tabtwin.methods import latent
from tabtwin.methods.protocol import Context, Draw, Method, Training

MOST_CLASSES = 50
LEAST_CLASS_ROWS = 10  # a smaller class would be described row by row, so it borrows the whole table's fit
NORMAL_CELLS = 200
Variant = Literal["independent", "gaussian", "copula"]


@dataclass(frozen=True, kw_only=True)
class LinearSettings:
    per_class: bool = True


@dataclass(frozen=True)
class ClassModel:
    """The fit for one class."""

    marginals: list[Marginal]
    axes: list[latent.Axis]
    matrix: Floats | None

    def draw(self, rows: int, rng: Rng, context: Context) -> Draw:
        if self.matrix is not None:
            ranks, weights = latent.draw_ranks(
                self.axes, self.marginals, self.matrix, rows=rows, rng=rng, context=context
            )
            return Draw(latent.values_at(self.axes, self.marginals, ranks), weights)
        values = np.empty((len(self.marginals), rows))
        weights = np.ones(rows)
        for variable, marginal in enumerate(self.marginals):
            if variable in context:
                values[variable], chance = marginal.draw_within(context[variable], rng)
                weights *= chance
            else:
                values[variable] = marginal.draw(rows, rng)
        return Draw(values, weights)


@dataclass(frozen=True)
class Linear:
    variant: Variant
    classes: list[ClassModel]
    target: int | None = None  # with a model for each of its outcomes

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, context: Context) -> Draw:
        if self.target is None:
            return self.classes[0].draw(rows, rng, context)
        classes, shares = _classes(marginals[self.target])
        chances = np.repeat(shares[:, None], rows, axis=1)
        if self.target in context:
            chances *= within(classes, context[self.target])
        chosen = pick(chances, rng)
        values = np.empty((len(marginals), rows))
        weights = chances.sum(axis=0)
        for at, model in enumerate(self.classes):
            members = np.flatnonzero(chosen == at)
            asked = {variable: wanted.take(members) for variable, wanted in context.items() if variable != self.target}
            values[:, members], class_weights = model.draw(len(members), rng, asked)
            weights[members] *= class_weights
        values[self.target] = classes[chosen]
        return Draw(values, weights)

    def describe(self) -> list[str]:
        held = "each column's distribution" + ("" if self.variant == "independent" else " and a correlation matrix")
        return [f"Holds {held}" + (f", for each of {len(self.classes)} classes." if self.target is not None else ".")]


def _classes(marginal: Marginal) -> tuple[Floats, Floats]:
    assert marginal.outcomes is not None
    return marginal.outcomes, marginal.all_shares


def classes_of(data: Training) -> Floats | None:
    """The target's outcomes, if they are few enough to count as classes."""
    if data.target is None:
        return None
    marginal = data.marginals[data.target]
    most = MOST_CLASSES if marginal.bins is None else 10
    return marginal.outcomes if marginal.outcomes is not None and len(marginal.outcomes) <= most else None


def fit_linear(variant: Variant, data: Training, settings: LinearSettings, rng: Rng) -> Linear:
    whole = _fit_class(variant, data.marginals, data.values, data.target)
    outcomes = classes_of(data)
    if outcomes is None or not settings.per_class:
        return Linear(variant, [whole])
    models = []
    classes = positions(data.values[data.target], outcomes)
    for at in range(len(outcomes)):
        members = np.flatnonzero(classes == at)
        if len(np.unique(data.groups[members])) < LEAST_CLASS_ROWS:
            models.append(whole)
            continue
        marginals = [data.refit(variable, members) for variable in range(len(data.marginals))]
        models.append(_fit_class(variant, marginals, data.values[:, members], None))
    return Linear(variant, models, data.target)


def _fit_class(variant: Variant, marginals: list[Marginal], values: Floats, target: int | None) -> ClassModel:
    if variant == "independent":
        return ClassModel(marginals, [], None)
    axes = latent.ordered_axes(marginals, values, target)
    scores = latent.normal_scores(axes, marginals, values)
    # Ties and missing values shrink a score's variance, and its correlations with it; dividing undoes that.
    kept = np.clip(scores.std(axis=1), 0.3, 1)
    if variant == "gaussian":
        for at, axis in enumerate(axes):
            marginal = marginals[axis.variable]
            if axis.order is None and marginal.bins:
                known = marginal.is_quantity(values[axis.variable])
                clipped = np.clip(values[axis.variable], *marginal.bins.span)
                scores[at] = np.where(known, clipped, marginal.bins.moments()[0])
                kept[at] = max(known.mean() ** 0.5, 0.3)
        marginals = [
            replace(one, bins=_normal_bins(one.bins), spikes=one.spikes[:0]) if one.bins else one for one in marginals
        ]
    matrix = np.clip(latent.correlation(scores) / kept / kept[:, None], -1, 1)
    np.fill_diagonal(matrix, 1)
    # With few rows to a column, the full matrix would span just the real rows.
    shrink = min(len(axes) / values.shape[1], 1.0) ** 2 / 2
    return ClassModel(marginals, axes, latent.nearest_correlation((1 - shrink) * matrix + shrink * np.eye(len(axes))))


def _normal_bins(bins: Bins) -> Bins:
    """A normal distribution with these bins' mean and spread. What it puts past their ends lands on the ends."""
    (mean, spread) = bins.moments()
    (low, high) = bins.span
    if bins.single.all() and len(bins.low) <= NORMAL_CELLS:
        cuts = ndtr((bins.low[:-1] / 2 + bins.low[1:] / 2 - mean) / max(spread, 1e-300))
        return replace(bins, weight=np.maximum(np.diff(cuts, prepend=0, append=1), 1e-9))
    inner = mean + spread * np.linspace(-5, 5, NORMAL_CELLS)
    points = np.unique(np.clip([low, *inner, high], low, high))
    cdf = ndtr((points - mean) / max(spread, 1e-300))
    return bins_from_curve(points, cdf, np.array([low, high]), np.array([cdf[0], 1 - cdf[-1]]), bins.grid)


def _method(variant: Variant) -> Method:
    fit = functools.partial(fit_linear, variant)
    return Method(fit=fit, generator=Linear, settings=LinearSettings, uses_context=True)


COPULA = _method("copula")
GAUSSIAN = _method("gaussian")
INDEPENDENT = _method("independent")
