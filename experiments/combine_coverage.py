"""How often the 95% intervals of `combine` cover the population's coefficients.

python experiments/combine_coverage.py ROWS TRIALS
"""

import sys

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import tabtwin

TWINS = 3
TRUTH = {
    "ols": {"treated": -3.0, "age": 0.4},
    "logit": {"treated": -0.4, "age": 0.025},
}


def sample_of_population(rows, rng):
    """Treatment depends on age, so each coefficient is adjusted for the other."""
    age = rng.normal(60, 10, rows).round()
    treated = (rng.logistic(size=rows) < (age - 60) / 20).astype(int)
    terms = {"treated": treated, "age": age - 60}
    linear = {family: sum(slope * terms[name] for name, slope in own.items()) for family, own in TRUTH.items()}
    pressure = (125 + linear["ols"] + rng.normal(0, 12, rows)).round(1)
    event = (rng.logistic(size=rows) < linear["logit"] - 0.5).astype(int)
    return pd.DataFrame({"treated": treated, "age": age.astype(int), "pressure": pressure, "event": event})


def analyse(family, frame):
    if family == "ols":
        return smf.ols("pressure ~ treated + age", frame).fit()
    return smf.logit("event ~ treated + age", frame).fit(disp=False)


def coverage(rows, seed):
    real = sample_of_population(rows, np.random.default_rng([rows, seed]))
    model = tabtwin.fit(real, seed=seed)
    twins = [model.sample(seed=TWINS * seed + draw) for draw in range(TWINS)]
    for family, truth in TRUTH.items():
        fits = [analyse(family, twin) for twin in twins]
        intervals = {
            "real rows": analyse(family, real).conf_int(),
            "one twin, as it is": fits[0].conf_int(),
            "one twin, combined": tabtwin.combine(fits[:1], real_rows=rows).conf_int(),
            f"{TWINS} twins, combined": tabtwin.combine(fits, real_rows=rows).conf_int(),
        }
        for term, value in truth.items():
            covers = {name: ends.loc[term, 0] < value < ends.loc[term, 1] for name, ends in intervals.items()}
            yield {"term": f"{family}: {term}", **covers}


rows, trials = map(int, sys.argv[1:])
by_term = pd.DataFrame(one for seed in range(trials) for one in coverage(rows, seed)).groupby("term").mean()
by_term.loc["all"] = by_term.mean()
print(by_term.round(3).to_string())
