"""Tables whose right verdict is known, on two kinds of table."""

import functools

import numpy as np
import polars as pl
import pytest
from support import shop_table

import tabtwin

ROWS = 1_500
TABLES = {
    "stays": (tabtwin.example_table, "readmitted", "yes", {"admitted", "discharged"}),
    "shop": (shop_table, "state?", "lost", {"größe {cm}", "plan, type"}),
}
pytestmark = pytest.mark.parametrize("table", TABLES)


@functools.cache
def parts(table):
    real = TABLES[table][0](3 * ROWS, seed=1)
    return real[:ROWS], real[ROWS : 2 * ROWS], real[2 * ROWS :]


def audited(table, synthetic):
    train, holdout, _ = parts(table)
    return tabtwin.audit(train, synthetic, holdout=holdout, target=TABLES[table][1]).to_dict()


def said(result, layer):
    return " ".join(finding["text"] for finding in result["findings"][layer])


def changed(frame, change):
    return pl.DataFrame([change(column) for column in frame.get_columns()])


def with_fresh_ids(table, frame):
    return pl.DataFrame([parts(table)[2].to_series(0), *frame.get_columns()[1:]])


def with_noise(frame):
    rng = np.random.default_rng(0)
    return changed(
        frame, lambda one: one + pl.Series(rng.normal(0, 1e-3 * one.std(), len(one))) if one.dtype.is_numeric() else one
    )


def test_a_fresh_real_sample_passes(table):
    result = audited(table, parts(table)[2])
    assert result["verdict"] == {"fidelity": "pass", "utility": "pass", "privacy": "pass"}
    assert result["fidelity"]["detection_auc"]["value"] == pytest.approx(0.5, abs=0.05)
    assert result["privacy"]["identifiability"]["value"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("disguise", ["none", "new IDs", "noise"])
def test_the_training_rows_fail_on_privacy(table, disguise):
    train = parts(table)[0]
    copies = {"none": train, "new IDs": with_fresh_ids(table, train), "noise": with_fresh_ids(table, with_noise(train))}
    result = audited(table, copies[disguise])
    assert result["verdict"]["privacy"] == "fail"
    assert result["privacy"]["membership_auc"]["value"] > 0.95
    assert result["privacy"]["attribute_inference"]["low"] > 0.3
    assert ("from the real" in said(result, "privacy")) == (disguise == "none")


@pytest.mark.parametrize("noisy", [False, True])
def test_five_percent_of_training_rows_fail_on_privacy(table, noisy):
    train, _, fresh = parts(table)
    leaked = train[: ROWS // 20]
    mixed = pl.concat([with_noise(leaked) if noisy else leaked, fresh[ROWS // 20 :]], how="vertical_relaxed")
    assert audited(table, with_fresh_ids(table, mixed))["verdict"]["privacy"] == "fail"


def test_real_identifiers_alone_fail_on_privacy_even_under_another_name(table):
    train, _, fresh = parts(table)
    result = audited(table, pl.DataFrame([*fresh.get_columns(), train.to_series(0).alias("ref")]))
    assert result["verdict"]["privacy"] == "fail"
    assert "Column ref has 1,500" in said(result, "privacy")


def test_shuffled_columns_fail_and_the_broken_pairs_are_named(table):
    rng = np.random.default_rng(0)
    result = audited(table, changed(parts(table)[2], lambda column: column.gather(rng.permutation(ROWS))))
    assert result["verdict"] == {"fidelity": "fail", "utility": "fail", "privacy": "pass"}
    assert TABLES[table][3] in [set(pair["columns"]) for pair in result["fidelity"]["pairs"][:3]]
    assert " ~ ".join(result["fidelity"]["pairs"][0]["columns"]) in said(result, "fidelity")
    assert result["fidelity"]["marginal_fidelity"]["value"] > 0.95


def test_a_lost_minority_class_fails_on_utility_and_is_named(table):
    _, target, minority, _ = TABLES[table]
    fresh = parts(table)[2]
    result = audited(table, fresh.filter(fresh[target] != minority))
    assert result["verdict"]["utility"] == "fail"
    assert f"{target} = {minority}" in said(result, "utility")


def test_a_holdout_that_the_generator_saw_is_never_a_pass(table):
    train = parts(table)[0]
    assert tabtwin.audit(train, with_fresh_ids(table, train), holdout=train).verdict["privacy"] in (
        "inconclusive",
        "fail",
    )


def test_too_few_rows_are_inconclusive(table):
    train, holdout, fresh = parts(table)
    verdict = tabtwin.audit(train[:40], fresh[:40], holdout=holdout[:12], target=TABLES[table][1]).verdict
    assert set(verdict.values()) == {"inconclusive"}
