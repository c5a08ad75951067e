"""Sizes, keys, numbers of children and the shapes of links hold in a twin."""

import sqlite3
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from related_tables import counts, fitted, frames, keys, link, orphans, twin_of

import tabtwin
from tabtwin.dataset.families import split_by_people
from tabtwin.dataset.reading import read_dataset
from tabtwin.dataset.source import Source
from tabtwin.dataset.things import may_be_people, plain_labels
from tabtwin.linked.related.counts import shared_counts
from tabtwin.schema.spec import Schema
from tabtwin.tables.table import ReadOptions

pytestmark = pytest.mark.usefixtures("quick_chain")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def people(count, rng, **more):
    return {"person_id": 1 + np.arange(count), "age": rng.integers(18, 80, count), **more}


def reloaded(model):
    model.save("model.tabtwin")
    return tabtwin.load("model.tabtwin")


def is_numbered(frame, parent, column, first=1, step=1):
    expected = first + step * pl.int_range(pl.len())
    return frame.group_by(parent).agg((pl.col(column).sort() == expected).all())[column].all()


@pytest.mark.parametrize("writers", [1, 7])
def test_a_table_that_a_few_people_fill_keeps_its_size_and_their_kind(rng, writers):
    real = frames(
        people=people(900, rng, is_editor=np.arange(900) < 7),
        edits={"person_id": 1 + rng.integers(writers, size=210), "words": rng.integers(1, 90, 210)},
    )
    model = fitted(real)
    for seed in range(2):
        twin = model.sample(seed=seed)
        edits = twin["edits"].join(twin["people"], on="person_id")
        assert edits.height == pytest.approx(210, rel=0.15)
        assert edits["is_editor"].mean() > 0.95


def test_the_only_writer_is_never_set_aside(rng):
    real = frames(people=people(100, rng), edits={"person_id": [5] * 30, "words": rng.integers(1, 90, 30)})
    given = read_dataset(Source.of(real, Schema(), ReadOptions()))
    for fold in range(5):
        train = split_by_people(given, 0.2, np.random.default_rng(0), fold)[1]
        assert train.size("edits") == 30


def test_rare_counts_are_shared_and_keep_their_total(rng):
    real = np.array([0] * 50 + [1] * 20 + [90, 41, 30, 17, 12, 9, 8])
    shared = shared_counts(real, 3, [], rng)
    assert np.unique(shared, return_counts=True)[1].min() >= 3
    assert shared.sum() == pytest.approx(real.sum(), abs=4)
    assert (shared[:70] == real[:70]).all()


def test_a_giant_is_pulled_in_and_that_is_a_loss(rng):
    buyers = np.append(np.repeat(1 + np.arange(100), 3), np.full(5_000, 7))
    real = frames(people=people(100, rng), sales={"person_id": buyers, "price": rng.integers(1, 90, len(buyers))})
    with pytest.warns(tabtwin.TabtwinWarning, match="5,000 were left out"):
        assert twin_of(real)["sales"].height == 300


def test_a_parent_whose_rows_are_mostly_unused_owns_nothing(rng):
    real = frames(
        people=people(200, rng),
        zones={"zone_id": 1 + np.arange(120), "fee": rng.integers(9, size=120)},
        homes={"home_id": keys(150, rng), "zone_id": np.full(150, 40), "rooms": rng.integers(1, 6, 150)},
    )
    real["lets"] = real["homes"].select("home_id", person_id=rng.integers(1, 201, 150))
    twin = twin_of(real)
    assert [twin[name].height for name in real] == pytest.approx([200, 120, 150, 150], rel=0.05)


def test_a_row_that_its_parent_cannot_afford_chooses_again(rng):
    prices = rng.integers(1, 60, 80)
    goods = rng.integers(80, size=300)
    real = frames(
        people=people(300, rng, budget=prices[goods] + rng.integers(1, 9, 300)),
        goods={"good_id": 1 + np.arange(80), "price": prices},
        gifts={
            "person_id": 1 + np.arange(300),
            "good_id": 1 + goods,
            "paid": prices[goods] + rng.integers(2, size=300),
        },
    )
    rules = {"keep": ["paid >= goods.price", "paid <= people.budget"]}
    assert twin_of(real, public="goods", schema={"tables": {"gifts": {"rules": rules}}})["gifts"].height >= 290


def test_a_junction_keeps_its_pairs_its_least_and_its_tail(rng):
    weights = 1 / np.arange(1, 201) ** 0.8
    pairs = {
        (song, who) for song in range(300) for who in rng.choice(200, rng.integers(1, 4), p=weights / weights.sum())
    }
    songs, singers = np.array(sorted(pairs)).T + 1
    real = frames(
        people={"person_id": 1 + np.arange(200)},
        songs={"song_id": 1 + np.arange(300)},
        parts={"part_id": keys(len(pairs), rng), "song_id": songs, "person_id": singers},
    )
    twin = twin_of(real)
    assert twin["parts"].select("song_id", "person_id").is_unique().all()
    assert (counts(twin, "parts", "song_id", "songs") == 0).mean() < 0.03
    busiest = [np.sort(counts(one, "parts", "person_id", "people"))[-5:].sum() for one in (real, twin)]
    assert busiest[1] == pytest.approx(busiest[0], rel=0.35)


@pytest.mark.parametrize("strays", [0, 12])
def test_a_key_that_shares_a_column_with_a_link_holds_and_siblings_share_rows(rng, strays):
    rooms = pl.DataFrame({"term": np.repeat(np.arange(11, 19), 4), "room": np.tile(list("ABCD"), 8)})
    person, term = np.nonzero(rng.random((150, 8)) < 0.5)
    stays = pl.DataFrame({"person_id": person + 1, "term": term + 11, "room": rng.choice(list("ABCD"), len(term))})
    bills = stays.filter(rng.random(len(term)) < 0.6)
    stays = stays.join(bills.head(strays), on=["person_id", "term"], how="anti")
    real = {"people": pl.DataFrame(people(150, rng)), "rooms": rooms, "stays": stays, "bills": bills}
    own = {"key": ["person_id", "term"], "links": [link("person_id", "people"), link("term room", "rooms")]}
    twin = twin_of(
        real, schema={"tables": {"rooms": {"key": ["term", "room"], "public": True}, "stays": own, "bills": own}}
    )
    for name in ("stays", "bills"):
        assert twin[name].select("person_id", "term").is_unique().all()
        assert not any(twin[name].null_count().row(0))
        assert twin[name].height == pytest.approx(real[name].height, rel=0.06)
    assert twin["bills"].join(twin["stays"], on=["person_id", "term", "room"], how="anti").height <= strays


def test_numberings_hold_in_any_stored_order_and_within_any_parent(rng):
    buyers = np.repeat(1 + np.arange(120), rng.integers(1, 6, 120))
    items = pl.DataFrame(
        {"item_id": keys(len(buyers), rng), "person_id": buyers, "grams": rng.integers(5, 900, len(buyers))}
    )
    real = frames(
        depots={"depot_id": [1, 2, 3, 4], "docks": [3, 5, 5, 8]},
        people=people(120, rng, depot_id=rng.integers(1, 5, 120)),
    )
    real["people"] = real["people"].with_columns(badge=pl.int_range(1001, 1001 + pl.len()).over("depot_id"))
    real["items"] = items.with_columns(place=10 * pl.int_range(1, pl.len() + 1).over("person_id"))[
        rng.permutation(len(buyers))
    ]
    twin = reloaded(fitted(real)).sample(people=200, seed=1)
    assert is_numbered(twin["items"], "person_id", "place", first=10, step=10)
    assert is_numbered(twin["people"], "depot_id", "badge", first=1001)


def test_a_value_that_never_repeats_within_a_parent_does_not_in_the_twin(rng):
    person, day = np.nonzero(rng.random((150, 9)) < 0.4)
    slots = pl.DataFrame({"slot_id": keys(len(day), rng), "person_id": person + 1, "seat": 3 * day + 2})
    twin = twin_of({"people": pl.DataFrame(people(150, rng)), "slots": slots[rng.permutation(len(day))]})["slots"]
    assert twin.select("person_id", "seat").is_unique().all()
    assert twin.height == pytest.approx(len(day), rel=0.05)


def test_a_link_keeps_the_few_that_it_chooses(rng):
    real = frames(
        people=people(500, rng, grade=np.where(np.arange(500) < 9, "senior", rng.choice(["junior", "trainee"], 500))),
        claims={"person_id": rng.integers(10, 501, 600), "checker": rng.integers(1, 10, 600)},
    )
    links = [link("person_id", "people"), link("checker", "people")]
    twin = twin_of(real, schema={"tables": {"claims": {"links": links}}})
    checkers = twin["claims"].join(twin["people"], left_on="checker", right_on="person_id")
    assert 6 <= checkers["checker"].n_unique() <= 13
    assert (checkers["grade"] == "senior").all()


@pytest.mark.parametrize("paired", [160, 240])
def test_mutual_links_stay_mutual_and_partners_alike(rng, paired):
    rows = np.arange(240)
    real = pl.DataFrame(
        {
            "person_id": rows + 1,
            "age": np.repeat(rng.integers(20, 80, 120), 2) + rng.integers(3, size=240),
            "side": np.tile(["left", "right"], 120),
            "partner": pl.Series((rows ^ 1) + 1).set(pl.Series(rows >= paired), None),
        }
    )
    model = fitted({"people": real}, schema={"tables": {"people": {"links": [link("partner", "people")]}}})
    twin = reloaded(model).sample(seed=1)["people"]
    pairs = twin.join(twin, left_on="partner", right_on="person_id")
    assert pairs.height == pytest.approx(paired, rel=0.05)
    assert (pairs["partner_right"] == pairs["person_id"]).all()
    assert (pairs["side"] != pairs["side_right"]).mean() > 0.8
    assert (pairs["age"] - pairs["age_right"]).abs().median() < 6


def test_a_table_with_each_pair_both_ways_round_has_it_so_in_the_twin(rng):
    first, second = np.array(sorted({(a, b) for a, b in rng.integers(1, 121, (400, 2)) if a < b})).T
    years = np.tile(rng.integers(2000, 2020, len(first)), 2)
    ties = {"person_id": np.append(first, second), "other_person_id": np.append(second, first), "since": years}
    twin = twin_of(frames(people=people(120, rng), ties=ties))["ties"]
    assert twin.height == pytest.approx(len(years), rel=0.06)
    assert set(twin.rows()) == set(twin.select("other_person_id", "person_id", "since").rows())


def test_a_table_of_a_few_rows_below_a_child_table_never_empties(rng):
    real = frames(
        people=people(60, rng),
        trips={
            "trip_id": 1 + np.arange(180),
            "person_id": np.repeat(1 + np.arange(60), 3),
            "km": rng.integers(99, size=180),
        },
        mishaps={"trip_id": [1, 4, 50, 90], "cost": [20, 35, 80, 15]},
    )
    assert twin_of(real)["mishaps"].height == 4


def test_rows_follow_a_tiny_table_that_has_no_names(rng):
    level = rng.integers(3, size=300)
    bonus = pl.Series(rng.integers(1, 99, 300)).set(pl.Series(level != 1), None)
    twin = twin_of(
        frames(
            levels={"level_id": [1, 2, 3], "rank": [1, 2, 3]}, people=people(300, rng, level_id=level + 1, bonus=bonus)
        )
    )
    shares = twin["people"].group_by("level_id").agg(pl.col("bonus").is_not_null().mean())["bonus"]
    assert sorted(shares) == [0, 0, 1]


def test_a_tree_keeps_its_one_root_its_levels_and_its_few_managers(rng):
    above = pl.Series((np.arange(259) + 5) // 6).scatter(0, None)
    twin = twin_of({"people": pl.DataFrame(people(259, rng, manager_id=above))})["people"]
    level = twin.filter(pl.col("manager_id").is_null())
    sizes = []
    while level.height:
        sizes.append(level.height)
        level = twin.filter(pl.col("manager_id").is_in(level["person_id"].implode()))
    assert sizes == [1, 6, 36, 216]
    assert twin["manager_id"].drop_nulls().n_unique() == 43


@pytest.mark.parametrize(("share", "stray"), [(0.14, None), (0.3, None), (0.6, 0)])
def test_a_link_with_orphans_is_found_and_they_keep_their_share(rng, share, stray):
    buyers = rng.integers(1, 151, 500)
    strays = rng.integers(200, 230, 500) if stray is None else stray
    buyers = np.where(np.arange(500) < 500 * share, strays, buyers)
    real = frames(people=people(150, rng), sales={"person_id": buyers, "price": rng.integers(1, 90, 500)})
    twin = reloaded(fitted(real)).sample(seed=1)
    lost = twin["sales"].join(twin["people"], on="person_id", how="anti")["person_id"]
    assert twin["sales"].height == pytest.approx(500, rel=0.05)
    assert len(lost) / 500 == pytest.approx(share, abs=0.01)
    assert not lost.has_nulls()
    assert set(lost) == {0} if stray == 0 else set(lost).isdisjoint(buyers)


@pytest.mark.parametrize("declared", ["", "references people"])
def test_orphans_reach_a_database(rng, declared):
    with sqlite3.connect("real.sqlite") as real:
        real.execute("create table people(person_id integer primary key, age int)")
        real.execute(f"create table sales(sale_id integer primary key, person_id int not null {declared}, price int)")
        real.executemany("insert into people values (?, ?)", [(one, 20 + one % 50) for one in range(1, 81)])
        real.executemany("insert into sales values (?, ?, ?)", [(one, 1 + one % 100, one % 37) for one in range(200)])
    fitted("real.sqlite").write("twin.sqlite", seed=0)
    twin = tabtwin.read("twin.sqlite")
    assert twin["sales"].join(twin["people"], on="person_id", how="anti").height == 40


def test_the_rows_of_one_lost_parent_count_as_one_person(rng):
    buyers = np.append(rng.integers(1, 101, 300), np.full(40, 999))
    reasons = np.where(buyers == 999, "divorce", rng.choice(["gift", "work"], 340))
    twin = twin_of(frames(people=people(100, rng), sales={"person_id": buyers, "reason": reasons}))
    assert "divorce" not in twin["sales"]["reason"]


def test_a_count_is_no_link_to_the_table_that_it_counts(rng):
    visits = rng.integers(1, 5, 100)
    visitors = np.repeat(1 + np.arange(100), visits)
    real = frames(
        people=people(100, rng, visits=rng.permutation(visits)),
        visits={"visit_id": 1 + np.arange(len(visitors)), "person_id": visitors},
    )
    assert set(twin_of(real)["people"]["visits"]) == {1, 2, 3, 4}


def test_households_stay_together_though_a_few_keys_collide(rng):
    ids = 5_000 + np.arange(600)
    ids[rng.choice(600, 10, replace=False)] = rng.choice(ids, 10)
    real = frames(
        homes={"home_id": 1 + np.arange(300), "rooms": rng.integers(1, 6, 300)},
        persons={
            "home_id": np.repeat(1 + np.arange(300), 2),
            "person_id": ids,
            "age": np.repeat(rng.integers(20, 80, 300), 2) + rng.integers(3, size=600),
        },
    )
    ages = twin_of(real)["persons"].group_by("home_id").agg(pl.len(), gap=pl.col("age").max() - pl.col("age").min())
    assert (ages["len"] == 2).all()
    assert ages["gap"].median() <= 3


@pytest.mark.parametrize("name", ["staff", "pickers"])
def test_a_few_people_own_their_children(rng, name):
    worker = np.repeat(np.arange(12), 20)
    wages = rng.uniform(2_000, 5_000, 12).round(2)
    real = frames(
        people=people(200, rng, helper=rng.integers(12, size=200)),
        slips={"helper": worker, "wage": wages[worker], "note": np.where(worker == 3, "arrears", "none")},
        **{name: {"helper": np.arange(12), "shift": rng.choice(["day", "night"], 12)}},
    )
    slips = twin_of(real, person="people")["slips"]
    assert slips.height == 240
    assert set(slips["wage"]).isdisjoint(wages)
    assert "arrears" not in slips["note"]


def test_a_public_table_drops_and_invents_what_its_schema_says(rng):
    secrets = {
        "boss": [f"boss{one}@corp.test" for one in range(8)],
        "pin": [f"QZ-{7100 + 13 * one}" for one in range(8)],
    }
    real = frames(
        shops={"shop_id": 1 + np.arange(8), "floor": np.arange(8), **secrets},
        people=people(100, rng, shop_id=rng.integers(1, 9, 100)),
    )
    kinds = {"boss": {"kind": "drop"}, "pin": {"kind": "identifier"}, "shop_id": {"kind": "identifier"}}
    twin = reloaded(fitted(real, schema={"tables": {"shops": {"public": True, "columns": kinds}}})).sample(seed=0)
    assert twin["shops"]["floor"].equals(real["shops"]["floor"])
    assert twin["shops"]["boss"].null_count() == 8
    assert twin["shops"]["pin"].str.contains(r"^QZ-\d+$").all()
    assert set(twin["shops"]["pin"]).isdisjoint(secrets["pin"])
    assert not orphans(twin, "people", "shop_id", "shops")
    with pytest.raises(tabtwin.TabtwinError, match="joined by shop_id"):
        fitted(real, schema={"tables": {"shops": {"public": True, "columns": {"shop_id": {"kind": "drop"}}}}})


@pytest.mark.parametrize("suffix", [".txt", ".xpt"])
def test_a_folder_comes_back_in_its_format(rng, suffix):
    Path("real").mkdir()
    Path("real/README.txt").write_text("Two tables.")
    tables = frames(people={"id": 1 + np.arange(60), "age": rng.integers(90, size=60)}, pets={"legs": [2, 4] * 30})
    for name, frame in tables.items():
        tabtwin.write(frame, f"real/{name}{suffix}")
    fitted("real").write("twin", seed=0)
    assert {file.name for file in Path("twin").glob("p*")} == {f"people{suffix}", f"pets{suffix}"}


def test_a_lookup_keeps_the_labels_that_many_people_reach_and_rows_follow_it(rng):
    names = ["draft", "sent", "paid", "written off", "under inquiry"]
    stage = np.append(rng.integers(4, size=400), np.full(30, 4))
    real = frames(
        phases={"phase_id": [1, 2], "title": ["pending", "finished"]},
        stages={
            "stage_id": keys(5, rng),
            "title": names,
            "token": ["a8Xk20qq", "Zr71bnQ0", "p0Lm33xA", "uu7Yt5Re", "K2jd9sWq"],
            "phase_id": [1, 1, 2, 2, 1],
        },
        people=people(300, rng),
    )
    real["bills"] = pl.DataFrame(
        {
            "person_id": np.append(rng.integers(1, 301, 400), np.full(30, 7)),
            "stage_id": real["stages"]["stage_id"].gather(stage),
            "received": pl.Series(rng.integers(1, 900, 430)).set(pl.Series(stage != 2), None),
        }
    )
    model = reloaded(fitted(real))
    twin = model.sample(seed=1)
    stages = twin["stages"].join(twin["phases"], on="phase_id")
    assert dict(stages.select("title", "title_right").rows()).items() >= {("sent", "pending"), ("paid", "finished")}
    assert set(stages["title"]) & set(names) == set(names[:4])
    for column in ("stage_id", "token"):
        assert set(stages[column]).isdisjoint(real["stages"][column])
    bills = twin["bills"].join(stages, on="stage_id")
    assert (bills["received"].is_not_null() == (bills["title"] == "paid")).all()
    assert model.extend(twin, seed=0)["bills"].height >= bills.height


def test_a_lookup_keeps_labels_that_its_database_declares_unique():
    with sqlite3.connect("real.sqlite") as real:
        real.execute("create table plans(plan_id integer primary key, name varchar(8) not null unique)")
        real.execute(
            "create table people(person_id integer primary key, plan_id int not null references plans, age int)"
        )
        real.executemany("insert into plans values (?, ?)", enumerate(["free", "monthly", "yearly", "unused"]))
        real.executemany("insert into people values (?, ?, ?)", [(one, one % 3, 20 + one % 50) for one in range(90)])
    fitted("real.sqlite").write("twin.sqlite", seed=0)
    twin = tabtwin.read("twin.sqlite")
    assert set(twin["people"].join(twin["plans"], on="plan_id")["name"]) == {"free", "monthly", "yearly"}
    assert twin["plans"]["name"].n_unique() == 4
    assert "unused" not in twin["plans"]["name"]


def test_a_lookups_quantities_are_new_but_go_with_its_labels(rng):
    things = ["cup", "pot", "pan", "jug", "lid", "mat"]
    names = [f"{size} {thing}" for size in ("small", "big", "huge", "tiny") for thing in things]
    prices = rng.uniform(1, 90, 24).round(2)
    real = frames(
        products={"product_id": 1 + np.arange(24), "title": names, "price": prices},
        people=people(300, rng, product_id=rng.integers(1, 25, 300)),
    )
    both = twin_of(real)["products"].join(real["products"], on="title")
    assert both.height == 24
    assert (both["price"] == both["price_right"]).sum() <= 1
    assert both.select(pl.corr("price", "price_right")).item() > 0.8


@pytest.mark.parametrize(
    "values",
    [
        ["Mary Jones", "Paul Green", "Emma Wood"],
        ["anna", "peter", "maria"],
        ["jsmith", "mbrown", "kpatel"],
        ["Zorblat Quux", "Xantha Vreel", "Torvin Malk"],
        ["Dr Smith", "Dr Patel", "Dr Brown"],
        ["Иван Петров", "Ольга Смирнова", "Анна Попова"],
        ["佐藤 花子", "鈴木 太郎", "高橋 健"],
        ["DE89370400440532013000", "DE02120300000000202051", "DE02500105170137075030"],
    ],
)
def test_a_table_with_personal_values_is_no_lookup(values):
    assert may_be_people("crew", pl.DataFrame({"title": values}))


def test_only_plain_words_are_labels():
    labels = ["in_progress", "Rock & Roll", "Level 2", "x7Gq2LpZ", "a@b.example", "ask Mary Jones", "0044123456", None]
    assert plain_labels(pl.Series("title", labels)).tolist() == [True] * 3 + [False] * 5
    assert not may_be_people("stages", pl.DataFrame({"title": ["New", "Open", "On hold", "Closed"]}))


def test_a_link_is_found_whatever_the_letter_case_and_underscores_of_its_column(rng):
    real = frames(
        people=people(100, rng) | {"MemberNo": 5_000 + 7 * np.arange(100)},
        loans={"member_no": 5_000 + 7 * rng.integers(100, size=300), "days": rng.integers(1, 30, 300)},
    )
    twin = twin_of(real | {"people": real["people"].drop("person_id")})
    assert set(twin["loans"]["member_no"]) <= set(twin["people"]["MemberNo"])
