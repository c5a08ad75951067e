"""Score a twin: score.py [--network-only] TRAIN HOLDOUT TWIN TARGET

Prints tabtwin's own headline figures, and the AUC of a detector of another family: a neural network.
"""

import json
import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import tabtwin

MOST_ROWS = 10_000


def network_detection(holdout, twin):
    count = min(len(holdout), len(twin), MOST_ROWS)
    rows = pd.concat([holdout.sample(count, random_state=0), twin.sample(count, random_state=0)], ignore_index=True)
    numbers = rows.select_dtypes("number").columns
    rows[numbers] = (rows[numbers].rank(pct=True) * 4 - 2).fillna(-3)
    parts = train_test_split(pd.get_dummies(rows).to_numpy(np.float32), np.repeat([0, 1], count), random_state=0)
    network = MLPClassifier((128, 64), learning_rate_init=0.003, max_iter=40, early_stopping=True, random_state=0)
    return roc_auc_score(parts[3], network.fit(parts[0], parts[2]).predict_proba(parts[1])[:, 1])


def main(*arguments):
    warnings.simplefilter("ignore")
    train, holdout, twin, target = arguments[-4:]
    figures = {"network_detect": network_detection(pd.read_csv(holdout), pd.read_csv(twin))}
    if "--network-only" not in arguments:
        audit = tabtwin.audit(train, twin, holdout, target=target).to_dict()
        headlines = [("fidelity", "detection_auc"), ("utility", "ratio"), ("privacy", "membership_auc")]
        figures |= {key: audit[layer][key]["value"] for layer, key in headlines}
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
