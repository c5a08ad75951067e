"""Quality of a twin of an event log, with the columns person, time and label, and perhaps value.

Nothing here imports tabtwin. Labels that under ten training people have are left out, since a twin may suppress them.
"""

import numpy as np
import pandas as pd
from measures import detector
from sklearn.metrics import roc_auc_score

FEWEST_HOLDERS = 10
COUNTED_LABELS = 60
PAIRED_LABELS = 30
COUNTED_TRANSITIONS = 40


def read_log(path):
    log = pd.read_csv(path, dtype={"person": str, "label": str})
    if not pd.api.types.is_numeric_dtype(log["time"]):
        log["time"] = (pd.to_datetime(log["time"], format="ISO8601") - pd.Timestamp(0)).dt.total_seconds()
    return log.sort_values(["person", "time"], kind="stable")


def transitions(log):
    return log.groupby("person")["label"].shift(fill_value="") + " > " + log["label"]


def counts_of(log, values, wanted):
    """A row for each person, and a column for each wanted value."""
    table = pd.crosstab(log["person"], values.where(values.isin(wanted), ""))
    return table.reindex(columns=wanted, fill_value=0)


def label_summary(log, labels, moves):
    people = log.groupby("person")["label"]
    totals = {
        "rows": people.size(),
        "distinct": people.nunique(),
        "repeats": 1 - people.nunique() / people.size(),
        "commonest": log.groupby(["person", "label"]).size().groupby("person").max(),
    }
    parts = [pd.DataFrame(totals), counts_of(log, log["label"], labels), counts_of(log, transitions(log), moves)]
    return pd.concat(parts, axis=1)


def time_summary(log):
    gaps = log.groupby("person")["time"].diff()
    measures = {"gap": gaps, "tied": (gaps == 0) * 1.0, "wait": log.groupby(["person", "label"])["time"].diff()}
    if "value" in log:
        steps = log.groupby(["person", "label"])["value"].diff()
        measures |= {"value": log["value"], "step": steps.abs(), "same": (steps == 0) * 1.0}
    summary = pd.DataFrame(measures).groupby(log["person"]).agg(["mean", "median", "std"])
    return summary.set_axis([" ".join(name) for name in summary.columns], axis=1)


def log_odds_ratios(log, labels):
    has = (counts_of(log, log["label"], labels) > 0).to_numpy(float)
    both, only_first, neither = (a.T @ b + 0.5 for a, b in [(has, has), (has, 1 - has), (1 - has, 1 - has)])
    return np.log(both * neither / only_first / only_first.T)[np.triu_indices(len(labels), 1)]


def member(train, holdout, twin, labels):
    """The AUC of an attack that takes a person for a training one when a synthetic one has nearly the same labels."""
    *real, drawn = ((counts_of(log, log["label"], labels) > 0).to_numpy(np.float32) for log in (train, holdout, twin))
    suspects = np.vstack(real)
    shared = suspects @ drawn.T
    jaccard = shared / (suspects.sum(axis=1)[:, None] + drawn.sum(axis=1) - shared)
    return roc_auc_score(np.arange(len(suspects)) < len(real[0]), jaccard.max(axis=1))


def score(folder, twin_folder):
    (file,) = (folder / "train").glob("*.csv")
    logs = [read_log(one / file.name) for one in (folder / "train", folder / "holdout", twin_folder)]
    holders = logs[0].drop_duplicates(["person", "label"])["label"].value_counts()
    labels = holders.index[holders >= FEWEST_HOLDERS]
    train, holdout, twin = (log[log["label"].isin(labels)] for log in logs)
    moves = transitions(train).value_counts().index[:COUNTED_TRANSITIONS]
    by_labels = [label_summary(log, labels[:COUNTED_LABELS], moves) for log in (holdout, twin)]
    in_full = [own.join(time_summary(log)) for own, log in zip(by_labels, (holdout, twin), strict=True)]
    real_ratios, twin_ratios = (log_odds_ratios(log, labels[:PAIRED_LABELS]) for log in (train, twin))
    return {
        "labels": detector(*by_labels),
        "people": detector(*in_full),
        "together": np.polyfit(real_ratios, twin_ratios, 1)[0],
        "member": member(train, holdout, twin, labels),
    }
