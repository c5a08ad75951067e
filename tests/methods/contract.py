"""What every generator must do. Each check takes a fitted model and the table that it was fitted on."""

import numpy as np
import polars as pl
from support import share

import tabtwin


def gives_the_asked_shape_and_dtypes(model, real):
    for rows in (0, 1, 4_100):
        drawn = model.sample(rows, seed=0)
        assert (drawn.height, drawn.schema) == (rows, real.schema)


def stays_in_the_domain(model, real):
    drawn = model.sample(3_000, seed=0)
    for name in ("sex", "clinic", "readmitted"):
        assert set(drawn[name]) <= set(real[name])
    for name in ("age", "bmi", "systolic", "admitted"):
        assert real[name].min() <= drawn[name].min()
        assert drawn[name].max() <= real[name].max()
    assert drawn["age"].null_count() == 0
    assert (drawn["bmi"] == drawn["bmi"].round(1)).all()


def keeps_the_marginals(model, real):
    drawn = model.sample(3_000, seed=0)
    assert abs(share(drawn["sex"] == "F") - share(real["sex"] == "F")) < 0.06
    assert abs(share(drawn["bmi"].is_null()) - share(real["bmi"].is_null())) < 0.05
    assert abs(drawn["age"].mean() - real["age"].mean()) < 0.2 * real["age"].std()
    assert 0.7 < drawn["systolic"].std() / real["systolic"].std() < 1.4


def copies_no_row_or_identifier(model, real):
    drawn = model.sample(3_000, seed=0)
    assert drawn["patient_id"].n_unique() == 3_000
    assert not set(drawn["patient_id"]) & set(real["patient_id"])
    assert not set(drawn.drop("patient_id").rows()) & set(real.drop("patient_id").rows())


def obeys_the_seed_and_leaves_global_state_alone(model, real):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other, unseeded = (model.sample(200, seed=seed) for seed in (1, 1, 2, None))
    assert first.equals(again)
    assert not first["age"].equals(other["age"])
    assert not unseeded["age"].equals(model.sample(200)["age"])
    assert np.array_equal(before, np.random.get_state()[1])  # noqa: NPY002


def survives_saving(model, real):
    model.save("contract.tabtwin")
    loaded = tabtwin.load("contract.tabtwin")
    assert loaded.sample(300, seed=3).equals(model.sample(300, seed=3))
    assert loaded.inspect() == model.inspect()


def gives_the_same_rows_in_any_batches(model, real):
    whole = model.sample(9_000, seed=4)
    assert all(pl.concat(model.batches(9_000, size=size, seed=4)).equals(whole) for size in (700, 5_000))


def meets_conditions(model, real):
    drawn = model.sample(150, seed=0, where={"sex": "F", "age": (30, 60), "bmi": None})
    assert drawn.filter(pl.col("age").is_between(30, 60), pl.col("bmi").is_null(), sex="F").height == 150
    assert drawn["cost"].n_unique() > 100
    assert share(model.sample(200, seed=0, balance="readmitted")["readmitted"] == "yes") == 0.5


CHECKS = [
    gives_the_asked_shape_and_dtypes,
    stays_in_the_domain,
    keeps_the_marginals,
    copies_no_row_or_identifier,
    obeys_the_seed_and_leaves_global_state_alone,
    survives_saving,
    gives_the_same_rows_in_any_batches,
    meets_conditions,
]
