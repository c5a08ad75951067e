"""Related tables that start from given rows, analyses across tables, and files that are too large to read whole."""

import functools
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from related_tables import counts, fitted, orphans

import tabtwin
from tabtwin.io.formats import as_table

LINKS = [("orders", "customer_id", "customers"), ("lines", "order_id", "orders"), ("lines", "product_id", "products")]


@functools.cache
def shop_model():
    return fitted(tabtwin.example_tables(500), public="products")


def is_sound(tables):
    totals = tables["lines"].group_by("order_id").agg(due=(pl.col("quantity") * pl.col("price")).sum())
    orders = tables["orders"].join(totals, "order_id").join(tables["customers"], "customer_id")
    return (
        not any(orphans(tables, *link) for link in LINKS)
        and tables["orders"]["order_id"].is_unique().all()
        and tables["lines"].select("order_id", "line").is_unique().all()
        and orders.height == tables["orders"].height
        and np.allclose(orders["total"], orders["due"])
        and (orders["placed"] >= orders["joined"]).all()
    )


def test_known_people_keep_their_keys_and_get_children_to_suit():
    known = pl.DataFrame({"customer_id": range(400), "segment": ["trade", "home"] * 200})
    tables = shop_model().complete({"customers": known}, seed=0)
    assert tables["customers"][known.columns].equals(known)
    assert is_sound(tables)
    orders = counts(tables, "orders", "customer_id", "customers")
    ages = tables["customers"]["age"].to_numpy()
    assert orders[::2].mean() > orders[1::2].mean() + 2  # really by 3
    assert ages[::2].mean() > ages[1::2].mean() + 3  # really by 8


def test_a_twins_own_people_go_on_from_their_first_orders_with_new_keys():
    twin = shop_model().sample(people=400, seed=0)
    orders = twin["orders"].unique("customer_id", keep="first", maintain_order=True)
    given = twin | {"orders": orders, "lines": twin["lines"].join(orders, "order_id", "semi")}
    longer = shop_model().extend(given, seed=0)
    assert all(longer[name].head(frame.height).equals(frame) for name, frame in given.items())
    assert is_sound(longer)
    new = longer["orders"][orders.height :].join(orders, "customer_id", suffix="_first")
    assert (new["placed"] >= new["placed_first"]).all()
    assert new.height == pytest.approx(twin["orders"].height - orders.height, rel=0.25)


def test_a_counter_goes_on_and_a_pair_that_is_a_key_never_repeats():
    rng = np.random.default_rng(0)
    taken = [(pupil, turn + 1, course) for pupil in range(200) for turn, course in enumerate(rng.permutation(6)[:4])]
    marks = pl.DataFrame(taken, ["pupil_id", "turn", "course_id"], orient="row")
    real = {
        "pupils": pl.DataFrame({"pupil_id": range(200), "age": rng.integers(9, 18, 200)}),
        "courses": pl.DataFrame({"course_id": range(6), "room": list("aabbcc")}),
        "marks": marks.with_columns(mark=pl.Series(rng.integers(1, 7, 800))),
    }
    entry = {"key": ["pupil_id", "turn"], "rules": {"keep": ["unique(pupil_id, course_id)"]}}
    model = fitted(real, person="pupils", public="courses", schema={"tables": {"marks": entry}})
    longer = model.extend(real | {"marks": real["marks"].filter(pl.col("turn") <= 2)}, seed=0)["marks"]
    assert longer.height > 550
    assert longer.select("pupil_id", "course_id").is_unique().all()
    assert longer.select((pl.col("turn") == pl.int_range(1, pl.len() + 1).over("pupil_id")).all()).item()


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda model, real: model.complete(real), "alone"),
        (lambda model, real: model.extend({"orders": real["orders"]}), "Give customers too"),
        (lambda model, real: model.extend(real | {"customers": real["customers"][5:]}), "no row of 'customers' has"),
        (lambda model, real: model.extend({"clients": real["customers"]}), "no table 'clients'"),
        (lambda model, real: model.complete(real["customers"][[0, 0]]), "repeat its key"),
        (lambda model, real: model.write("twin.csv", table="one"), "the output is none"),
        (lambda model, real: tabtwin.write(real, "twin.sqlite", table="one"), "their own names"),
        (lambda model, real: tabtwin.audit(*[real["orders"]] * 3, model=model), "The model is one of"),
        (lambda model, real: tabtwin.fit(real, noise=tabtwin.SeededNoise(0)), "needs a privacy budget"),
        (lambda model, real: tabtwin.compare(real, domain_from_data=True), "needs a privacy budget"),
        (lambda model, real: model.top_up(real["customers"], "segment"), "foreign keys"),
    ],
)
def test_given_rows_that_cannot_be_used_are_refused_with_the_cause(use, cause):
    with pytest.raises(tabtwin.TabtwinError, match=cause):
        use(shop_model(), tabtwin.example_tables(50))


def test_an_analysis_joins_a_table_with_its_parents_and_fails_a_twin_that_reverses_it():
    train, twin, holdout = (tabtwin.example_tables(250, seed=seed) for seed in range(3))
    twin["customers"] = twin["customers"].with_columns(pl.col("segment").replace({"home": "trade", "trade": "home"}))
    analyses = ["ols: total ~ segment", "ols: quantity ~ products.aisle"]
    figures = tabtwin.audit(train, twin, holdout, public="products", analyses=analyses).to_dict()
    means = train["orders"].join(train["customers"], "customer_id").group_by("segment").agg(pl.mean("total"))
    assert figures["analyses"][0]["terms"]["segment[T.trade]"]["real"] == pytest.approx(
        np.ptp(means["total"].to_numpy()), rel=1e-3
    )
    assert [one["verdict"] == "fail" for one in figures["analyses"]] == [True, False]
    assert figures["verdict"]["utility"] == "fail"
    with pytest.raises(tabtwin.TabtwinError, match="no column 'colour'"):
        tabtwin.audit(train, twin, holdout, public="products", analyses=["ols: total ~ colour"])


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_of_large_files_whole_people_are_read_and_no_real_key_is_invented(suffix, monkeypatch):
    real = tabtwin.example_tables(3_000)
    Path("shop").mkdir()
    for name, frame in real.items():
        tabtwin.write(frame, f"shop/{name}{suffix}")
    monkeypatch.setattr("tabtwin.dataset.large_files.MOST_BYTES", 0)
    monkeypatch.setattr("tabtwin.files.text.reading.READ_ONCE_BYTES", 0)
    monkeypatch.setattr("tabtwin.tables.parts.PART_CELLS", 2_000)
    monkeypatch.setattr("tabtwin.tables.sampling.MOST_ROWS", 1_500)
    monkeypatch.setattr(
        "tabtwin.io.reading_sets.as_table",
        lambda path, _: as_table(path) if "products" in str(path) else pytest.fail(f"{path} was read whole"),
    )
    with pytest.warns(tabtwin.TabtwinWarning, match="sample of whole people"):
        twin = fitted("shop", public="products").sample(seed=0)
    assert is_sound(twin)
    for name, frame in real.items():
        assert twin[name].height == pytest.approx(frame.height, rel=0.15)
    assert set(twin["orders"]["order_id"]).isdisjoint(real["orders"]["order_id"])


def stays(count=1_500):
    rng = np.random.default_rng(0)
    patients = np.repeat([f"P{number}" for number in 10_000 + rng.choice(9_000, count, replace=False)], 3)
    ward = np.where(rng.random(3 * count) < 0.4, "NA", rng.integers(1, 4_000, 3 * count).astype(str))
    return {
        "stays": pl.DataFrame({"stay_id": range(3 * count), "patient_id": patients, "day": np.tile([1, 5, 9], count)}),
        "labs": pl.DataFrame({"stay_id": ward, "level": rng.integers(1, 9, 3 * count)}),
    }


@pytest.mark.parametrize("person", ["stays.patient_id", "stays"])
def test_a_sample_of_people_with_several_rows_keeps_their_number_their_secrecy_and_empty_links(person, monkeypatch):
    real = stays()
    tabtwin.write(real, "clinic")
    monkeypatch.setattr("tabtwin.dataset.large_files.MOST_BYTES", 0)
    monkeypatch.setattr("tabtwin.files.text.reading.READ_ONCE_BYTES", 0)
    monkeypatch.setattr("tabtwin.tables.sampling.MOST_ROWS", 1_000)
    schema = {"tables": {"labs": {"links": [{"columns": ["stay_id"], "to": "stays"}]}}}
    twin = fitted("clinic", person=person, schema=schema).sample(seed=0)
    assert set(twin["stays"]["patient_id"]).isdisjoint(real["stays"]["patient_id"])
    assert (twin["stays"]["patient_id"].n_unique(), twin["stays"].height) == pytest.approx((1_500, 4_500), rel=0.05)
    assert twin["labs"]["stay_id"].null_count() == pytest.approx(1_800, rel=0.2)


@pytest.mark.parametrize("is_lone", [True, False])
def test_completed_rows_keep_a_unique_rule(is_lone):
    pairs = np.random.default_rng(0).permutation(30 * 12)[:250]
    plans = pl.DataFrame({"plan_id": range(250), "store": [f"s{at // 12}" for at in pairs], "month": pairs % 12 + 1})
    own = {"rules": {"keep": ["unique(store, month)"]}, "columns": {"store": {"kind": "category"}}}
    tables = {"plans": plans} | ({} if is_lone else {"notes": plans.select("plan_id", size=pl.col("month") // 2)})
    model = fitted(tables, schema={"person": "plans", "tables": {"plans": own}})
    completed = model.complete(plans.select("store").head(150), seed=0)["plans"]
    assert completed.select("store", "month").n_unique() == 150
    with pytest.raises(tabtwin.TabtwinError, match="fewer alike"):
        model.complete(plans.select("store").head(1)[[0] * 13], seed=0)


def test_new_rows_of_a_tree_hang_from_the_given_ones():
    players = [
        (6 * team + turn, team, 6 * team + turn // 2 if turn else None) for team in range(150) for turn in range(6)
    ]
    real = {
        "teams": pl.DataFrame({"team_id": range(150), "city": ["a", "b", "c"] * 50}),
        "players": pl.DataFrame(players, ["player_id", "team_id", "mentor_id"], orient="row"),
    }
    links = [{"columns": ["team_id"], "to": "teams"}, {"columns": ["mentor_id"], "to": "players"}]
    model = fitted(real, person="teams", schema={"tables": {"players": {"key": ["player_id"], "links": links}}})
    longer = model.extend(real | {"players": real["players"].filter(pl.col("mentor_id").is_null())}, seed=0)["players"]
    mentored = longer.join(longer, left_on="mentor_id", right_on="player_id")
    assert longer.height > 800
    assert mentored.height == longer["mentor_id"].count() > longer.height - 1.2 * 150
    assert (mentored["team_id"] == mentored["team_id_right"]).all()
