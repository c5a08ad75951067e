"""Whether the membership attack's standard error is right. On a fresh sample its z-score should be standard normal."""

import multiprocessing

import numpy as np
import pandas as pd
import polars as pl

from tabtwin.auditing.alignment import align
from tabtwin.auditing.embedding import RowEmbedding
from tabtwin.auditing.pooling import pooled
from tabtwin.auditing.privacy.membership import attack_membership
from tabtwin.schema.spec import ColumnSchema, Person, Schema
from tabtwin.tables.frames import from_columns

RUNS = 100
SCHEMA = Schema({"id": ColumnSchema("identifier")}, person=Person(["id"]))
# People, their most rows, and the folds that are pooled.
SHAPES = [(500, 1, 1), (500, 6, 1), (2_000, 1, 1), (250, 1, 5)]


def people(rng, count, most_rows, start=0):
    owners = np.repeat(np.arange(count), rng.integers(1, most_rows + 1, count))
    trait = rng.normal(size=count)[owners]
    columns = {
        "id": start + owners,
        "trait": trait.round(2),
        "amount": rng.lognormal(trait).round(2),
        "label": rng.zipf(2, len(owners)).clip(max=12).astype(str),
    }
    return pl.DataFrame(columns)


def z_score(job):
    (count, most_rows, folds), run = job
    rng = np.random.default_rng([count, run])
    real = people(rng, count, most_rows)
    attacks = []
    for fold in range(folds):
        is_held = real["id"] % 5 == fold
        frames = real.filter(~is_held), people(rng, count, most_rows, count), real.filter(is_held)
        tables = align(*(from_columns(frame.get_columns(), parse=False) for frame in frames), SCHEMA)
        attacks.append(attack_membership(tables, RowEmbedding(tables), rng))
    success = pooled(attacks).everyone
    return (success.auc.value - 0.5) / success.error


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        scores = {shape: pool.map(z_score, [(shape, run) for run in range(RUNS)]) for shape in SHAPES}
    print(pd.DataFrame(scores).agg(["mean", "std", "max"]).T.round(2))
