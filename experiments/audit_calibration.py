"""How often the audit fails a fresh real sample, and the smallest leak that it catches."""

import numpy as np
import pandas as pd
from common import arguments, read, show

import tabtwin

TARGETS = {"Adult": "income", "Bank": "y", "housing.csv": "median_house_value", "magic04.data": "column_11"}
# Tables with many rows a person: the key, the target, and whether the audit gets to see the key.
HISTORIES = {
    "linked/nlswork.csv.gz": ("idcode", "ln_wage", True),
    "linked/cdnow.csv.gz": ("customer_id", "dollar_value", True),
    "NHANES.csv": ("ID", "BMI", False),
    "linked/pbcseq.csv.gz": ("id", "bili", False),
}
FRESH_TRIALS = 25  # on each table
LEAKS = {1_000: (0.005, 0.01, 0.02, 0.05), 10_000: (0.001, 0.0025, 0.005)}
LEAK_TRIALS = {1_000: 5, 10_000: 2}

options = arguments(__doc__)
tables = {name: read(options.data, name) for name in [*TARGETS, *HISTORIES]}


def verdict(name, rows, seed, leaked=0):
    """The holdout is a quarter of the training rows, as in `synth`."""
    shuffled = tables[name].sample(frac=1, random_state=seed)
    train, fresh, holdout = shuffled[:rows], shuffled[rows : 2 * rows], shuffled[2 * rows : 2 * rows + rows // 4]
    twin = pd.concat([train[:leaked], fresh[leaked:]])
    return tabtwin.audit(train, twin, holdout, target=TARGETS[name], seed=seed).verdict


def verdict_on_people(name, seed):
    """Three groups of whole people, of at most 600 each."""
    key, target, has_key = HISTORIES[name]
    table = tables[name]
    people = np.random.default_rng(seed).permutation(table[key].unique())
    groups = np.array_split(people[:1_800], 3)
    train, fresh, holdout = (table[table[key].isin(group)].drop(columns=[] if has_key else key) for group in groups)
    return tabtwin.audit(train, fresh, holdout, target=target, seed=seed).verdict


def show_fresh(verdicts, name):
    fresh = pd.DataFrame(verdicts)
    show(fresh.apply(pd.Series.value_counts).fillna(0), options, name)
    for level in ("fail", "warn"):
        print(f"trials with any {level}:", (fresh == level).any(axis=1).sum(), "of", len(fresh))


show_fresh([verdict(name, 1_000, seed) for name in TARGETS for seed in range(FRESH_TRIALS)], "fresh_samples")
show_fresh([verdict_on_people(name, seed) for name in HISTORIES for seed in range(FRESH_TRIALS)], "fresh_people")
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
