"""What the scorers measure on flat tables. Nothing here imports tabtwin, so a fault of its own cannot hide in a figure.

The frames of one call come from `comparable`, so each column is a float or a category, and is the same in all of them.
"""

import itertools
import math
import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin_min, r2_score, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_score, train_test_split
from sklearn.neural_network import MLPClassifier

BOOSTING = {"n_estimators": 200, "random_state": 0, "n_jobs": 1, "verbosity": -1}
# The most rows that each measure takes from a side, to bound its time.
DETECTOR_ROWS = 30_000
NETWORK_ROWS = 10_000
MEMBER_ROWS = 20_000


def comparable(frames):
    """The first frame's columns in every frame, typed as its values suggest: as numbers, as days, or as labels."""
    stacked = pd.concat(frames, keys=range(len(frames)))
    typed = stacked[[]].copy()
    for name, real in frames[0].items():
        if pd.api.types.is_any_real_numeric_dtype(real):
            typed[name] = stacked[name].astype(float)
        elif real.dropna().astype(str).str.match(r"\d{4}-\d{2}-\d{2}").all():
            moments = pd.to_datetime(stacked[name], format="ISO8601", utc=True)
            typed[name] = (moments - moments.min()).dt.total_seconds() / 86_400
        else:  # writers differ on True and true
            typed[name] = stacked[name].astype("string").str.lower().astype("category")
    side = typed.index.get_level_values(0)
    return [typed[side == at].reset_index(drop=True) for at in range(len(frames))]


def evenly_mixed(first, second, most):
    """As many random rows of one frame as of the other, and which of them are the second's."""
    count = min(len(first), len(second), most)
    rows = pd.concat([frame.sample(count, random_state=0) for frame in (first, second)])
    return rows, np.arange(len(rows)) >= count


def numbered(frame):
    """LightGBM refuses some characters in the name of a column."""
    return frame.rename(columns=frame.columns.get_loc)


def detector(holdout, twin):
    """The AUC of boosted trees that tell the twin from held-out rows.

    Rows of a frame with the same index stay in one fold. Else the trees would know a row by its siblings.
    """
    rows, is_twin = evenly_mixed(holdout, twin, DETECTOR_ROWS)
    siblings = rows.groupby([is_twin, rows.index]).ngroup()
    folds = GroupKFold(3, shuffle=True, random_state=0)
    trees = LGBMClassifier(**BOOSTING)
    return cross_val_score(trees, numbered(rows), is_twin, groups=siblings, cv=folds, scoring="roc_auc").mean()


def network(holdout, twin):
    """The AUC of a neural network at the same job. It sees slanted and smooth shapes that trees miss."""
    rows, is_twin = evenly_mixed(holdout, twin, NETWORK_ROWS)
    numbers = rows.select_dtypes("number").columns
    rows[numbers] = (rows[numbers].rank(pct=True) * 4 - 2).fillna(-3)
    inputs = pd.get_dummies(rows).to_numpy(np.float32)
    seen, unseen, seen_is_twin, unseen_is_twin = train_test_split(inputs, is_twin, random_state=0)
    model = MLPClassifier((128, 64), learning_rate_init=0.003, max_iter=40, early_stopping=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(seen, seen_is_twin)
    return roc_auc_score(unseen_is_twin, model.predict_proba(unseen)[:, 1])


def tstr(train, holdout, twin, target):
    """The held-out score of trees fitted on the twin, over that of trees fitted on the training rows.

    The score is the AUC for a target of two values, and R² for any other number.
    """

    def task(frame):
        known = frame[frame[target].notna()]
        return numbered(known.drop(columns=target)), known[target]

    questions, truth = task(holdout)
    is_binary = truth.nunique() == 2
    if not is_binary and truth.dtype == "category":
        raise ValueError(f"TSTR needs a number or two labels as its target, and {target} has {truth.nunique()} labels.")

    def skill(inputs, answers):
        if not is_binary:
            return r2_score(truth, LGBMRegressor(**BOOSTING).fit(inputs, answers).predict(questions))
        label = truth.iloc[0]
        chances = LGBMClassifier(**BOOSTING).fit(inputs, answers == label).predict_proba(questions)
        return roc_auc_score(truth == label, chances[:, 1])

    return skill(*task(twin)) / skill(*task(train))


def member(train, holdout, twin):
    """The AUC of an attack that takes a real row for a training row when the twin has a row near it."""

    def coordinates(values):
        # Two labels lie 1 apart, as do the least and the greatest number, so no column outweighs the others.
        if values.dtype == "category":
            return pd.get_dummies(values, dummy_na=True, dtype=np.float32) * math.sqrt(0.5)
        scale = holdout[values.name].dropna().sort_values()
        return np.where(values.notna(), scale.searchsorted(values) / len(scale), -0.5)

    varying = holdout.columns[holdout.nunique() > 1]
    suspects, is_member = evenly_mixed(holdout, train, MEMBER_ROWS)
    spaces = (np.column_stack([coordinates(frame[name]) for name in varying]) for frame in (suspects, twin))
    _, distances = pairwise_distances_argmin_min(*spaces)
    return roc_auc_score(is_member, -distances)


def pairs(holdout, twin):
    """The mean total variation distance of the two-column tables, with numbers cut at the held-out deciles."""
    cells = pd.concat([holdout, twin], ignore_index=True)
    for name in holdout.select_dtypes("number"):
        deciles = holdout[name].quantile(np.arange(1, 10) / 10).dropna().unique()
        cells[name] = pd.cut(cells[name], [-np.inf, *deciles, np.inf], labels=False)
    # With these weights, a cell's sum is its share of the held-out rows less its share of the twin.
    weights = pd.Series(np.repeat([1 / len(holdout), -1 / len(twin)], [len(holdout), len(twin)]))
    tables = (
        weights.groupby([cells[one], cells[other]], dropna=False, observed=True).sum()
        for one, other in itertools.combinations(cells, 2)
    )
    return np.mean([table.abs().sum() / 2 for table in tables])
