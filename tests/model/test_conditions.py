import datetime
import functools

import numpy as np
import polars as pl
import pytest
from support import fit, share, with_gaps

import tabtwin


@functools.cache
def members():
    rng, rows = np.random.default_rng(0), 10_000
    age = rng.integers(18, 91, rows)
    label = rng.random(rows) < np.where(age > 70, 0.011, 0.0002)
    fee = with_gaps((age + rng.normal(0, 5, rows)).round(2), rng.random(rows) < np.where(age < 33, 0.4, 0.02))
    columns = {"label": np.where(label, "positive", "negative"), "score": rng.binomial(10, (age - 10) / 90), "age": age}
    return pl.DataFrame({"id": np.arange(rows), **columns, "fee": fee})


@functools.cache
def model_of(method):
    return fit(members(), method, target="label")


@functools.cache
def stays():
    return fit(tabtwin.example_table(2_000))


@pytest.mark.parametrize("method", ["chain", "copula", "marginals"])
@pytest.mark.parametrize(
    ("where", "test", "shifted"),
    [
        ({"label": "positive"}, pl.col("label") == "positive", "age"),
        ({"score": 0}, pl.col("score") == 0, "age"),
        ({"score": [9, 10]}, pl.col("score") >= 9, "age"),
        ({"age": (30, 40)}, pl.col("age").is_between(30, 40), "fee"),
        ({"fee": None}, pl.col("fee").is_null(), "age"),
        ({"fee": (80, None), "score": (None, 7)}, (pl.col("fee") >= 80) & (pl.col("score") <= 7), "age"),
    ],
    ids=range(6),
)
def test_a_request_gets_its_count_of_varied_rows_with_the_rest_shifted(method, where, test, shifted):
    real, drawn = members(), model_of(method).sample(1_000, seed=0, where=where)
    assert drawn.filter(test).height == drawn["id"].n_unique() == 1_000
    assert drawn.drop("id").n_unique() > 150
    wanted, usual = real.filter(test)[shifted].mean(), real[shifted].mean()
    assert abs(drawn[shifted].mean() - wanted) < 0.45 * abs(wanted - usual)


def test_steered_rows_match_rows_filtered_from_a_large_sample():
    model, test = model_of("chain"), pl.col("fee").is_between(40, 45)
    steered, filtered = model.sample(4_000, seed=0, where={"fee": (40, 45)}), model.sample(60_000, seed=1).filter(test)
    for name in ("age", "score", "fee"):
        assert steered[name].mean() == pytest.approx(filtered[name].mean(), abs=0.12 * filtered[name].std())
        assert steered[name].std() == pytest.approx(filtered[name].std(), rel=0.15)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"label": "unseen"}, "no value 'unseen'"),
        ({"age": (200, 300)}, "run from 18 to 90"),
        ({"age": 30.5}, "no such value"),
        ({"age": None}, "never missing"),
        ({"age": (40, 30)}, "lower first"),
        ({"label": ("a", "z")}, "no ranges"),
        ({"id": 4}, "invented"),
        ({"agee": 4}, "Did you mean 'age'"),
    ],
)
def test_an_impossible_request_fails_before_any_draw(where, message):
    with pytest.raises(tabtwin.TabtwinError, match=message):
        model_of("chain").batches(10**9, where=where)


def test_a_request_against_a_rule_names_the_rule():
    with pytest.raises(tabtwin.TabtwinError, match="clinic -> region"):
        stays().sample(10, where={"clinic": "Ridge", "region": "City"})


def test_conditions_on_dates_and_on_columns_that_rules_make():
    march = datetime.date(2024, 3, 1), datetime.date(2024, 3, 10)
    drawn = stays().sample(300, seed=0, where={"discharged": march, "region": "Coast"})
    assert drawn["discharged"].is_between(*march).all()
    assert set(drawn["clinic"]) == {"Harbour", "Dunes"}
    assert (drawn["admitted"] <= drawn["discharged"]).all()


def test_balance_gives_equal_classes_within_a_condition():
    drawn = stays().sample(1_000, seed=0, balance="clinic", where={"sex": "M"})
    assert drawn["clinic"].value_counts()["count"].to_list() == [200] * 5
    assert share(drawn["sex"] == "M") == 1


def test_known_columns_are_completed_to_suit():
    known = tabtwin.example_table(400, seed=9)["systolic", "region", "cigarettes", "discharged"]
    drawn = stays().complete(known, seed=0)
    assert drawn[known.columns].equals(known)
    assert (drawn["smoker"] == known["cigarettes"].is_not_null()).all()
    assert (drawn["discharged"] - drawn["admitted"]).dt.total_days().is_between(0, 40).all()
    assert np.corrcoef(drawn["age"], known["systolic"])[0, 1] > 0.45
    with pytest.raises(tabtwin.TabtwinError, match="does not know"):
        stays().complete(pl.DataFrame({"sex": ["X"]}))
