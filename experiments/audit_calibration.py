"""How often the audit fails a fresh real sample, and the smallest leak that it catches."""

import numpy as np
import pandas as pd
from common import arguments, read, show

import tabtwin

TARGETS = {"Adult": "income", "Bank": "y", "housing.csv": "median_house_value", "magic04.data": "column_11"}
FRESH_TRIALS = 25  # on each table
LEAKS = {1_000: (0.005, 0.01, 0.02, 0.05), 10_000: (0.001, 0.0025, 0.005)}
LEAK_TRIALS = {1_000: 5, 10_000: 2}

options = arguments(__doc__)
tables = {name: read(options.data, name) for name in TARGETS}


def verdict(name, rows, seed, leaked=0):
    """The holdout is a quarter of the training rows, as in `synth`."""
    shuffled = tables[name].sample(frac=1, random_state=seed)
    train, fresh, holdout = shuffled[:rows], shuffled[rows : 2 * rows], shuffled[2 * rows : 2 * rows + rows // 4]
    twin = pd.concat([train[:leaked], fresh[leaked:]])
    return tabtwin.audit(train, twin, holdout, target=TARGETS[name], seed=seed).verdict


fresh = pd.DataFrame([verdict(name, 1_000, seed) for name in TARGETS for seed in range(FRESH_TRIALS)])
show(fresh.apply(pd.Series.value_counts).fillna(0), options, "fresh_samples")
print("trials with any fail:", (fresh == "fail").any(axis=1).sum(), "of", len(fresh))
caught = {
    (rows, share): np.mean(
        [
            verdict(name, rows, seed, round(share * rows))["privacy"] == "fail"
            for name in ("Adult", "Bank")
            for seed in range(LEAK_TRIALS[rows])
        ]
    )
    for rows, shares in LEAKS.items()
    for share in shares
}
show(pd.Series(caught, name="share of trials caught").rename_axis(["rows", "leaked"]).to_frame(), options, "leaks")
