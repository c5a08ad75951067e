"""Coverage of the 95% intervals at mu = 1, where a person's rows resemble each other, over 1,000 simulated tables."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
from common import arguments, show

import tabtwin

RUNS = 1_000
TRUTH = np.array([1, 2, -1])
BOUNDS = {"trait": (0, 1), "dose": (0, 1), "y": (-4, 7)}


def clustered(rng, people):
    """Most of the error is the person's own, and a few people have very many rows."""
    owners = np.repeat(np.arange(people), rng.zipf(1.7, people).clip(max=40))
    trait = rng.random(people)[owners]
    dose = 0.5 * rng.random(people)[owners] + 0.5 * rng.random(len(owners))
    error = rng.normal(0, 0.9, people)[owners] + rng.normal(0, 0.4, len(owners))
    y = TRUTH[0] + TRUTH[1] * trait + TRUTH[2] * dose + error
    return pl.DataFrame({"id": owners, "trait": trait, "dose": dose, "y": y})


def is_covered(people, method, unit, run):
    fit = tabtwin.regress(
        clustered(np.random.default_rng([1, run]), people),
        target="y",
        features=["trait", "dose"],
        bounds=BOUNDS,
        method=method,
        mu=1,
        noise=tabtwin.SeededNoise(run),
        seed=RUNS + run,
        **{"person": "id", "max_rows": 10} if unit == "person" else {},
    )
    low, high = np.array(list(fit.conf_int().values())).T
    return (low <= TRUTH) & (high >= TRUTH)


options = arguments(__doc__, data=False)
results = {}
for case in itertools.product((1_000, 3_000), ("binagg", "ssp"), ("person", "row")):
    rates = np.mean([is_covered(*case, run) for run in range(RUNS)], axis=0)
    results[case] = {"lowest": rates.min(), "highest": rates.max()}
show(pd.DataFrame(results).T.unstack(), options, "clustered_coverage")
