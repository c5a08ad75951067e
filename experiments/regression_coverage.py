"""Coverage of the 95% intervals, and the slopes' error, at mu = 1 over 1,000 simulated tables of each design."""

import numpy as np
import pandas as pd
import polars as pl
from common import arguments, show

import tabtwin

RUNS = 1_000


def uniform(rng, rows):
    return rng.random((rows, 5)), rng.uniform(1, 2, 5), [(0, 1)] * 5 + [(-2, 10)]


def intercept(rng, rows):
    return rng.random((rows, 3)), [2, 1, -1.5, 0.5], [(0, 1)] * 3 + [(-4, 8)]


def skewed(rng, rows):
    x = np.column_stack(
        [rng.exponential(1, rows).clip(0, 6), rng.beta(2, 5, rows), rng.lognormal(0, 0.6, rows).clip(0, 5)]
    )
    return x, [1, 0.5, 2, -0.5], [(0, 6), (0, 1), (0, 5), (-5, 9)]


def unequal_scales(rng, rows):
    return rng.random((rows, 3)) * [0.01, 10, 1e4], [1, 150, -0.1, 2e-4], [(0, 0.01), (0, 10), (0, 1e4), (-4, 9)]


def far_bounds(rng, rows):
    x = np.column_stack([rng.normal(1_000, 10, rows).clip(965, 1_035), rng.uniform(50, 60, rows)])
    return x, [30, 0.2, -0.5], [(965, 1_035), (50, 60), (188, 217)]


def trial(design, rows, method, run):
    x, truth, bounds = design(np.random.default_rng([1, run]), rows)
    constant = len(truth) > x.shape[1]
    y = truth[0] * constant + x @ truth[constant:] + np.random.default_rng([2, run]).normal(size=rows)
    frame = pl.DataFrame(x).with_columns(y=pl.Series(y))
    settings = {"bounds": dict(zip(frame.columns, bounds, strict=True)), "intercept": constant, "method": method}
    fit = tabtwin.regress(frame, target="y", mu=1, noise=tabtwin.SeededNoise(run), seed=RUNS + run, **settings)
    low, high = np.array(list(fit.conf_int().values())).T
    return (low <= truth) & (truth <= high), np.square(np.array(list(fit.params.values())) - truth)[constant:].mean()


options, results = arguments(__doc__, data=False), {}
for design in (uniform, intercept, skewed, unequal_scales, far_bounds):
    for rows in (1_000, 3_000):
        for method in ("binagg", "ssp"):
            covered, errors = zip(*(trial(design, rows, method, run) for run in range(RUNS)), strict=True)
            rates = np.mean(covered, axis=0)
            results[design.__name__, rows, method] = {
                "lowest": rates.min(),
                "highest": rates.max(),
                "RMSE": np.mean(errors) ** 0.5,
            }
show(pd.DataFrame(results).T.unstack(), options, "regression_coverage")
