"""Regressions and survival curves with a survey's weights. Each gives every row's influence on its estimates."""

import numpy as np

from tabtwin.analysis.formula import Family
from tabtwin.arrays import Floats, Ints

NEWTON_STEPS = 30


def weighted_fit(
    family: Family, design: Floats, outcome: Floats, duration: Floats | None, weights: Floats
) -> tuple[Floats, Floats]:
    """The coefficients, and the influences."""
    import statsmodels.api as sm

    weights = weights / weights.mean()
    if duration is not None:
        return _cox(design, outcome, duration, weights)
    families = {"logit": sm.families.Binomial, "poisson": sm.families.Poisson}
    distribution = families.get(family, sm.families.Gaussian)()
    result = sm.GLM(outcome, design, family=distribution, var_weights=weights).fit()
    if not result.converged:
        raise ValueError("the model does not converge")
    information = (design.T * (weights * distribution.variance(result.mu))) @ design
    return result.params, (design.T * (weights * (outcome - result.mu))).T @ np.linalg.inv(information)


def _at_risk(values: Floats, times: Ints) -> Floats:
    """For each time, the sum over the rows that last until it."""
    sums = np.zeros((times.max() + 1, *values.shape[1:]))
    np.add.at(sums, times, values)
    return np.asarray(np.cumsum(sums[::-1], axis=0)[::-1])


def _cox(design: Floats, events: Floats, duration: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """With Breslow's ties, and Binder's (1992) score residuals."""
    times = np.unique(duration, return_inverse=True)[1]
    deaths = np.bincount(times, weights * events)
    slopes = np.zeros(design.shape[1])
    for _ in range(NEWTON_STEPS):
        risks = weights * np.exp(design @ slopes)
        totals = _at_risk(risks, times)
        means = _at_risk(design * risks[:, None], times) / totals[:, None]
        hazards = np.cumsum(deaths / totals)[times]
        exposed = design * hazards[:, None] - np.cumsum(means * (deaths / totals)[:, None], axis=0)[times]
        scores = (design - means[times]) * (weights * events)[:, None] - exposed * risks[:, None]
        inverse = np.linalg.inv((design.T * (risks * hazards)) @ design - (means.T * deaths) @ means)
        step = inverse @ scores.sum(axis=0)
        slopes += step / max(float(np.abs(step).max()), 1)
        if np.abs(step).max() < 1e-8:
            return slopes, scores @ inverse
    raise ValueError("the model does not converge")


def weighted_survival(duration: Floats, events: Floats, weights: Floats, at: Floats) -> tuple[Floats, Floats]:
    """The product-limit estimate at some times, and the influences."""
    distinct, times = np.unique(duration, return_inverse=True)
    deaths = np.bincount(times, weights * events)
    totals = _at_risk(weights, times)
    left = np.maximum(totals - deaths, 1e-12 * totals)
    steps = np.searchsorted(distinct, at, "right")
    survival = np.append(1, np.cumprod(left / totals))[steps]
    expected = np.append(0, np.cumsum(deaths / totals / left))[np.minimum(times[:, None] + 1, steps)]
    observed = (events / left[times])[:, None] * (times[:, None] < steps)
    return survival, survival * weights[:, None] * (expected - observed)
