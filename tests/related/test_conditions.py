"""Conditions and unique rules on several tables, which are met by drawing rows again."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from related_tables import counts, fitted, frames, orphans
from support import run

import tabtwin


def shop(count=500):
    """Gold customers order more, and most live in the north."""
    rng = np.random.default_rng(0)
    is_gold = rng.random(count) < 0.25
    orders = 1 + rng.poisson(np.where(is_gold, 5, 1))
    return frames(
        regions={"region_id": [1, 2], "side": ["north", "south"]},
        customers={
            "customer_id": range(count),
            "region_id": np.where(rng.random(count) < np.where(is_gold, 0.9, 0.2), 1, 2),
            "segment": np.where(is_gold, "gold", "plain"),
            "age": rng.integers(18, 80, count),
            "orders": orders,
        },
        orders={"customer_id": np.repeat(range(count), orders), "size": rng.integers(1, 9, orders.sum())},
    )


@pytest.fixture(scope="module")
def model():
    return fitted(shop(), person="customers", public=["regions"])


def test_a_condition_chooses_people_whose_parents_and_children_follow(model):
    twin = model.sample(people=400, seed=0, where={"customers.segment": "gold", "age": (30, 60)})
    customers = twin["customers"]
    assert (customers.height, customers["customer_id"].n_unique(), set(customers["segment"])) == (400, 400, {"gold"})
    assert customers["age"].is_between(30, 60).all()
    assert (customers["region_id"] == 1).mean() > 0.65  # of all people, 0.38
    assert counts(twin, "orders", "customer_id", "customers").mean() > 4.5  # of all people, 3
    assert counts(twin, "orders", "customer_id", "customers").tolist() == customers["orders"].to_list()
    assert orphans(twin, "orders", "customer_id", "customers") == 0


def test_people_are_chosen_by_the_public_row_that_they_point_at(model):
    customers = model.sample(people=300, seed=0, where={"region_id": 1})["customers"]
    assert set(customers["region_id"]) == {1}
    assert (customers["segment"] == "gold").mean() > 0.45  # of all people, 0.25
    balanced = model.sample(people=100, seed=0, balance="region_id")["customers"]
    assert balanced["region_id"].value_counts()["count"].to_list() == [50, 50]


def test_classes_of_people_are_balanced_across_blocks(model, monkeypatch):
    monkeypatch.setattr("tabtwin.linked.related.sampling.BLOCK_CELLS", 400)
    batches = list(model.batches(people=100, seed=0, balance="customers.segment"))
    assert len(batches) > 2
    assert pl.concat(batch["customers"] for batch in batches)["segment"].value_counts()["count"].to_list() == [50, 50]


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"orders.size": 3}, "names a column of 'customers'"),
        ({"region_id": 3}, "region_id"),
        ({"customers.orders": 2}, "filled from other tables"),
        ({"segment": "silver"}, "silver"),
        ({"segmnt": "gold"}, "Did you mean 'segment'"),
    ],
)
def test_a_condition_that_cannot_be_met_is_refused_with_its_cause(model, where, cause):
    with pytest.raises(tabtwin.TabtwinError, match=cause):
        model.sample(where=where)


def test_synth_compares_the_twin_with_the_people_who_meet_the_condition():
    tabtwin.write(shop(), "shop")
    arguments = ("synth", "shop", "-o", "twin", "--effort", "fast", "--public", "regions", "--seed", 0)
    run(*arguments, "--where", "customers.segment=gold", "--where", "region_id=1", "--json", "figures.json", "--force")
    assert set(tabtwin.read("twin/customers.csv")["segment"]) == {"gold"}
    assert json.loads(Path("figures.json").read_text())["verdict"]["fidelity"] != "fail"


@pytest.mark.parametrize("rules", [{}, {"keep": ["unique(store, month)"]}])
def test_a_unique_pair_holds_beside_other_tables_and_costs_no_row(rules):
    rng = np.random.default_rng(0)
    pairs = rng.permutation(30 * 12)[:300]
    tables = frames(
        plans={"plan_id": range(300), "store": [f"s{at // 12}" for at in pairs], "month": pairs % 12 + 1},
        notes={"plan_id": rng.integers(0, 300, 500), "size": rng.integers(1, 9, 500)},
    )
    schema = {"person": "plans", "tables": {"plans": {"rules": rules, "columns": {"store": {"kind": "category"}}}}}
    fitted(tables, schema=schema).save("plans.tabtwin")
    model = tabtwin.load("plans.tabtwin")
    twin = model.sample(seed=0)
    assert (twin["plans"].height, twin["plans"].select("store", "month").n_unique()) == (300, 300)
    assert "plans: unique(store, month)" in model.rules
    assert orphans(twin, "notes", "plan_id", "plans") == 0
