"""Each shape of related tables, with what its twin must keep."""

import sqlite3

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from related_tables import (
    START,
    clinic,
    counts,
    faults,
    fitted,
    frames,
    keys,
    link,
    orphans,
    random_schema,
    school,
    twin_of,
)
from scipy.stats import ks_2samp, spearmanr
from support import near, seeds

import tabtwin


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def people(count, rng, **more):
    return {"person_id": keys(count, rng), "age": rng.integers(18, 80, count), **more}


def depths(frame, key, above):
    parents = dict(frame.select(key, above).rows())
    found = []
    for row in parents:
        chain = [row]
        while parents[chain[-1]] is not None:
            chain.append(parents[chain[-1]])
            assert len(chain) <= len(parents)
        found.append(len(chain))
    return np.array(found)


def test_a_shop_keeps_its_keys_and_its_rules_unaided():
    real = tabtwin.example_tables(400)
    model = fitted(real, public="products")
    twin = model.sample(seed=0)
    assert {name: frame.schema for name, frame in twin.items()} == {name: frame.schema for name, frame in real.items()}
    assert twin["products"].equals(real["products"])
    assert twin["customers"]["customer_id"].n_unique() == 400
    assert not twin["customers"]["customer_id"].is_in(real["customers"]["customer_id"].implode()).any()
    lines = twin["lines"].join(twin["products"], on="product_id").sort("order_id", "line")
    assert lines.height == twin["lines"].height
    assert lines.select(pl.col("line") == pl.int_range(1, pl.len() + 1).over("order_id")).to_series().all()
    assert (lines["price"] == lines["price_right"]).all()
    sums = lines.group_by("order_id").agg(sum=(pl.col("quantity") * pl.col("price")).sum())
    orders = twin["orders"].join(sums, on="order_id").join(twin["customers"], on="customer_id")
    assert orders.height == twin["orders"].height == sums.height
    assert np.allclose(orders["total"], orders["sum"])
    assert (orders["placed"] >= orders["joined"]).all()
    assert "orders: total = sum(lines.quantity * lines.price)" in model.rules


def test_children_follow_their_parent_their_siblings_and_a_sibling_table():
    def figures(tables):
        visits = (
            tables["visits"].group_by("patient_id").agg(pl.col("reading").mean(), pl.len(), sd=pl.col("weight").std())
        )
        bills = tables["bills"].group_by("patient_id").agg(pl.col("amount").log().mean())
        rows = tables["patients"].join(visits, on="patient_id").join(bills, on="patient_id")
        pairs = [("illness", "len"), ("illness", "reading"), ("reading", "amount")]
        return [spearmanr(rows[first], rows[second])[0] for first, second in pairs], rows["sd"].median()

    real = clinic(1_000)
    twin = twin_of(real, 3_000)
    assert figures(twin)[0] == pytest.approx(figures(real)[0], abs=0.13)
    assert figures(twin)[1] < 4  # 12 if a person's weights had nothing in common
    assert ks_2samp(*(counts(one, "visits", "patient_id", "patients") for one in (real, twin))).statistic < 0.05


@pytest.mark.parametrize("is_public", [True, False])
def test_many_to_many_has_no_pair_twice_and_keeps_both_counts(rng, is_public):
    pupils = people(500, rng)
    course_ids = keys(60, rng)
    pupil, course = np.nonzero(rng.random((500, 60)) < np.geomspace(0.01, 0.2, 60))
    real = frames(
        pupils=pupils,
        courses={"course_id": course_ids, "hours": rng.integers(10, 90, 60)},
        enrol={"person_id": pupils["person_id"][pupil], "course_id": course_ids[course]},
    )
    twin = twin_of(real, public=["courses"] * is_public)
    assert not twin["enrol"].is_duplicated().any()
    for column, to, most in [("person_id", "pupils", 0.08), ("course_id", "courses", 0.25)]:
        assert not orphans(twin, "enrol", column, to)
        assert ks_2samp(*(counts(one, "enrol", column, to) for one in (real, twin)), method="asymp").statistic < most
    assert twin["courses"].equals(real["courses"]) == is_public


@pytest.mark.parametrize("kind_ids", [[907, 12, 455, 3, 70, 61], ["RO", "JZ", "PO", "FK", "BL", "SK"]])
@pytest.mark.usefixtures("quick_chain")
def test_a_replaced_lookup_keeps_only_the_keys_that_a_public_table_shows(rng, kind_ids):
    own = people(200, rng)
    song_ids = keys(50, rng)
    real = frames(
        people=own,
        kinds={"kind_id": kind_ids, "note": [f"a secret remark on kind {one}" for one in kind_ids]},
        songs={"song_id": song_ids, "kind_id": rng.choice(kind_ids[:4], 50)},
        plays={"person_id": rng.choice(own["person_id"], 900), "song_id": rng.choice(song_ids, 900)},
    )
    schema = {"tables": {"kinds": {"key": ["kind_id"]}, "songs": {"links": [link("kind_id", "kinds")]}}}
    model = fitted(real, public="songs", schema=schema)
    model.save("songs.tabtwin")
    twin = tabtwin.load("songs.tabtwin").sample(seed=0)
    assert twin["songs"].equals(real["songs"])
    assert twin["kinds"]["kind_id"].n_unique() == twin["kinds"].height == 6
    assert not orphans(twin, "songs", "kind_id", "kinds")
    assert not orphans(twin, "plays", "song_id", "songs")
    assert not set(twin["kinds"]["note"]) & set(real["kinds"]["note"])


def test_a_key_that_is_a_link_and_a_rare_child(rng):
    own = people(600, rng)
    real = frames(
        people=own,
        passports={"person_id": own["person_id"][:240], "pages": rng.choice([32, 48], 240)},
        claims={"claim_id": keys(36, rng), "person_id": rng.choice(own["person_id"], 36, False), "sum": rng.random(36)},
    )
    twin = twin_of(real, 3_000)
    passports = counts(twin, "passports", "person_id", "people")
    assert passports.max() == 1
    assert near(passports.mean(), 0.4, 3_000)
    assert near((counts(twin, "claims", "person_id", "people") == 0).mean(), 0.94, 3_000)


def test_rows_with_no_parent_keep_their_share_and_their_traits(rng):
    own = people(400, rng)
    is_guest = rng.random(1_500) < 0.3
    buyers = pl.Series(rng.choice(own["person_id"], 1_500)).set(pl.Series(is_guest), None)
    sales = {"sale_id": keys(1_500, rng), "person_id": buyers, "sum": rng.normal(80 - 50 * is_guest, 8).round(2)}
    twin = twin_of(frames(people=own, sales=sales))["sales"]
    guests = twin["person_id"].is_null()
    assert guests.mean() == pytest.approx(0.3, abs=0.05)
    assert [twin.filter(rows)["sum"].mean() for rows in (guests, ~guests)] == pytest.approx([30, 80], abs=4)


def test_a_self_link_is_a_forest_of_like_depth(rng):
    ids = keys(400, rng)
    boss = pl.Series(ids[np.maximum(np.arange(400) - 3, 0) // 4]).scatter([0, 1, 2], None)
    real = frames(staff={"staff_id": ids, "boss": boss, "pay": rng.normal(50, 9, 400).round()})
    found = [depths(one["staff"], "staff_id", "boss") for one in (real, twin_of(real))]
    assert found[1].mean() == pytest.approx(found[0].mean(), abs=1)
    assert found[1].max() <= found[0].max()


def test_a_second_self_link_is_the_root_of_the_first(rng):
    own = people(100, rng)
    ids = keys(600, rng)
    above = [None if row % 6 == 0 else row - rng.integers(1, row % 6 + 1) for row in range(600)]
    messages = {
        "message_id": ids,
        "person_id": rng.choice(own["person_id"], 600),
        "answers": pl.Series(ids).gather(pl.Series(above, dtype=pl.Int64)),
        "thread": ids[np.arange(600) // 6 * 6],
    }
    twin = twin_of(frames(people=own, messages=messages))["messages"]
    answers, threads = (dict(twin.select("message_id", name).rows()) for name in ("answers", "thread"))
    assert depths(twin, "message_id", "answers").max() > 2
    assert all(threads[row] == (threads[answers[row]] if answers[row] else row) for row in answers)


def test_a_cycle_loads_and_the_captain_plays_for_the_team(rng):
    team_ids, player_ids = np.split(keys(440, rng), [40])
    real = frames(
        team={"team_id": team_ids, "captain": player_ids[:40], "founded": rng.integers(1900, 2000, 40)},
        player={"player_id": player_ids, "team": np.tile(team_ids, 10), "age": rng.integers(18, 36, 400)},
    )
    twin = twin_of(real)
    database = sqlite3.connect(":memory:")
    later = "deferrable initially deferred"
    database.executescript(
        f"""pragma foreign_keys = on;
        create table team (team_id integer primary key, captain not null references player {later}, founded);
        create table player (player_id integer primary key, team not null references team {later}, age);"""
    )
    with database:
        for name, frame in twin.items():
            database.executemany(f"insert into {name} values (?, ?, ?)", frame.rows())
    own = database.execute("select count(*) from team join player on captain = player_id and team = team_id").fetchone()
    database.close()
    assert own == (40,)


@pytest.mark.parametrize("public", [["airports"], []])
def test_two_links_to_one_table_have_their_own_counts_and_never_meet(rng, public):
    codes = np.array([f"A{letter}X" for letter in "ABCDEFGHIJKLMNOPQRST"])
    origin = rng.choice(20, 2_000, p=np.repeat([0.14, 0.02], [5, 15]))
    own = people(500, rng)
    flights = {
        "person_id": rng.choice(own["person_id"], 2_000),
        "origin": codes[origin],
        "destination": codes[(origin + rng.integers(1, 20, 2_000)) % 20],
    }
    real = frames(passengers=own, airports={"code": codes, "runways": rng.integers(1, 4, 20)}, flights=flights)
    twin = twin_of(real, public=public)
    assert (twin["flights"]["origin"] != twin["flights"]["destination"]).all()
    starts, ends = (counts(twin, "flights", name, "airports", "code") for name in ("origin", "destination"))
    assert starts.sum() == ends.sum() == twin["flights"].height
    assert starts.std() > 2 * ends.std()


@pytest.mark.usefixtures("quick_chain")
def test_a_link_to_a_unique_column_that_is_not_the_key(rng):
    own = people(200, rng, badge=[f"B-{number}" for number in keys(200, rng)])
    real = frames(people=own, entries={"card": rng.choice(own["badge"], 700), "gate": rng.choice(["n", "s"], 700)})
    twin = twin_of(real, schema={"tables": {"entries": {"links": [link("card", "people", at=["badge"])]}}})
    assert twin["people"]["badge"].is_unique().all()
    assert twin["entries"].height > 500
    assert not orphans(twin, "entries", "card", "people", "badge")


@pytest.mark.parametrize("public", [["courses", "tests"], []])
def test_a_result_is_of_the_pupils_own_course(public):
    twin = twin_of(school(), public=public)
    rows = twin["results"].join(twin["pupils"], on="pupil_id").join(twin["tests"], on="test_id")
    assert rows.height == twin["results"].height > 1_500
    assert (rows["course_id"] == rows["course_id_right"]).all()
    assert not rows.select("pupil_id", "test_id").is_duplicated().any()
    if public:
        assert (rows["day"] == rows["due"]).mean() == pytest.approx(0.6, abs=0.06)


@pytest.mark.parametrize("seed", seeds(3))
def test_a_number_on_a_public_rows_scale_may_owe_nothing_to_the_row_before(seed):
    rng = np.random.default_rng(seed)
    own = people(300, rng)
    products = {"product_id": keys(8, rng), "weight": 10 * np.arange(1, 9)}
    product = rng.integers(8, size=2_400)
    sales = {
        "sale_id": keys(2_400, rng),
        "person_id": rng.choice(own["person_id"], 2_400),
        "product_id": products["product_id"][product],
        "day": START + rng.integers(400, size=2_400),
        "paid": (2.0**product * rng.uniform(0.9, 1.1, 2_400)).round(2),
    }
    twin = twin_of(frames(people=own, products=products, sales=sales), public="products")
    rows = twin["sales"].join(twin["products"], on="product_id")
    assert (rows["paid"] / 2 ** (rows["weight"] / 10 - 1)).is_between(0.85, 1.15).mean() > 0.98


@pytest.mark.usefixtures("quick_chain")
def test_a_payment_is_of_its_own_customers_rental(rng):
    own = people(200, rng)
    rentals = {
        "rental_id": keys(700, rng),
        "person_id": rng.choice(own["person_id"], 700),
        "days": rng.integers(9, size=700),
    }
    paid = rng.integers(700, size=900)
    payments = {name: rentals[name][paid] for name in ("person_id", "rental_id")} | {"sum": rng.random(900).round(2)}
    twin = twin_of(frames(people=own, rentals=rentals, payments=payments))
    assert twin["payments"].height > 700
    assert not orphans(twin, "payments", "person_id rental_id", "rentals")


def test_a_joint_account_has_one_owner(rng):
    own = people(600, rng)
    accounts = {"account_id": keys(500, rng), "opened": START + rng.integers(900, size=500)}
    holders = {
        "person_id": own["person_id"],
        "account_id": accounts["account_id"][np.arange(600) % 500],
        "role": np.repeat(["owner", "other"], [500, 100]),
    }
    twin = twin_of(frames(people=own, accounts=accounts, holders=holders))
    twin["owners"] = twin["holders"].filter(role="owner")
    assert (counts(twin, "owners", "account_id", "accounts") == 1).all()


@pytest.mark.usefixtures("quick_chain")
def test_an_empty_table_stays_empty_and_a_lone_one_is_drawn(rng):
    real = clinic(200)
    real["claims"] = real["bills"].clear()
    real["weather"] = pl.DataFrame({"rain": rng.gamma(2, 3, 300).round(2), "wind": rng.random(300).round(3)})
    twin = twin_of(real)
    assert twin["claims"].equals(real["claims"])
    assert twin["weather"].height == 300
    assert twin["weather"].join(real["weather"], on=["rain", "wind"]).height < 5


def test_a_person_with_several_rows_of_the_top_table_stays_one_person(rng):
    patient = np.repeat(np.arange(300), rng.integers(1, 4, 300))
    stays = {
        "stay_id": keys(len(patient), rng),
        "patient_id": keys(300, rng)[patient],
        "sex": rng.choice(["F", "M"], 300)[patient],
        "height": rng.normal(170, 9, 300).round()[patient],
        "days": rng.integers(1, 20, len(patient)),
    }
    tests = {"stay_id": rng.choice(stays["stay_id"], 900), "value": rng.random(900).round(2)}
    twin = twin_of(frames(stays=stays, tests=tests))
    assert list(twin) == ["stays", "tests"]
    assert twin["stays"].n_unique(["patient_id", "sex", "height"]) == twin["stays"].n_unique("patient_id") == 300
    assert twin["stays"].height > 450


def test_a_label_sets_another_even_where_many_are_rare(rng):
    own = people(300, rng)
    disease = np.minimum(rng.zipf(1.3, 2_000), 400)
    diagnoses = {"person_id": rng.choice(own["person_id"], 2_000), "disease": [f"d{one}" for one in disease]}
    diagnoses["chapter"] = [f"c{one % 7}" for one in disease]
    twin = twin_of(frames(people=own, diagnoses=diagnoses))
    assert not orphans(twin | {"real": pl.DataFrame(diagnoses)}, "diagnoses", "disease chapter", "real")


@pytest.mark.usefixtures("quick_chain")
def test_declared_rules_across_tables_hold(rng):
    real = tabtwin.example_tables(200)
    real["orders"] = real["orders"].with_columns(pl.col("total") + (pl.int_range(pl.len()) < 9))
    keep = ["total = sum(lines.quantity * lines.price)", "placed >= customers.joined"]
    with pytest.warns(tabtwin.TabtwinWarning, match="9 real row"):
        twin = twin_of(real, public="products", schema={"tables": {"orders": {"rules": {"keep": keep}}}})
    assert twin["orders"]["total"].sum() == pytest.approx(twin["lines"]["quantity"].dot(twin["lines"]["price"]))


@pytest.mark.usefixtures("quick_chain")
@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), count=st.integers(2, 6), people=st.sampled_from([1, 30, 200]))
def test_no_random_schema_gets_a_broken_key(seed, count, people):
    real, schema = random_schema(seed, count)
    assert not faults(real, schema)
    twin = twin_of(real, people, schema=schema)
    assert twin["t0"].height == people
    assert not faults(twin, schema)


@pytest.mark.usefixtures("quick_chain")
def test_thirty_tables():
    real, schema = random_schema(1, 30, people=60)
    twin = twin_of(real, schema=schema)
    assert not faults(twin, schema)
    assert sum(frame.height for frame in twin.values()) > 0.7 * sum(frame.height for frame in real.values())


def test_a_rare_measurement_stays_with_few_people(rng):
    own = people(400, rng)
    owner = np.repeat(np.arange(400), 25)
    is_measured = (owner < 30) & (rng.random(10_000) < 0.2)
    pressure = pl.Series(rng.normal(12, 3, 10_000).round()).set(pl.Series(~is_measured), None)
    vitals = {"person_id": own["person_id"][owner], "pulse": rng.integers(50, 120, 10_000), "pressure": pressure}
    twin = twin_of(frames(people=own, vitals=vitals))["vitals"]
    assert 12 < twin.drop_nulls()["person_id"].n_unique() < 55


def test_only_children_follow_their_owners_siblings(rng):
    own = people(400, rng)
    stays = {
        "stay_id": keys(1_200, rng),
        "person_id": np.repeat(own["person_id"], 3),
        "days": rng.integers(9, size=1_200),
    }
    forms = {
        "stay_id": stays["stay_id"],
        "weight": (np.repeat(rng.normal(75, 12, 400), 3) + rng.normal(0, 2, 1_200)).round(1),
    }
    twin = twin_of(frames(people=own, stays=stays, forms=forms))
    rows = twin["forms"].join(twin["stays"], on="stay_id")
    assert rows.group_by("person_id").agg(pl.col("weight").std())["weight"].median() < 4


def test_an_identifier_that_repeats_is_invented_beside_a_child_table_as_it_is_alone(rng):
    tags = [f"{rng.choice(['GN', 'RT', 'BA', 'CD'])}{number}" for number in rng.integers(100_000, 1_000_000, 100)]
    visits = pl.DataFrame({"visit_id": range(900), "tag": rng.choice(tags, 900), "cost": rng.normal(50, 9, 900)})
    tests = pl.DataFrame({"test_id": range(900), "visit_id": rng.integers(0, 900, 900)})
    with pytest.warns(tabtwin.TabtwinWarning):
        model = tabtwin.fit({"visits": visits, "tests": tests}, effort="fast", seed=0)
    assert not model.sample(seed=0)["visits"]["tag"].is_in(tags).any()
