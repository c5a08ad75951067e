"""Everyone behind a repeating key is invented, and a wrong guess costs no data."""

import ast
import graphlib
import json
import uuid
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from people_tables import among_rows, codes, days, faked, register, with_visits
from support import fit, seeds, twin, unpacked

import tabtwin

pytestmark = pytest.mark.usefixtures("quick_chain")
C = pl.col


def stored(model):
    return unpacked(model)["model.json"].decode()


def lettings(seed, tenants=400):
    """Each payment has its tenant's and its landlord's own columns."""
    rng = np.random.default_rng([seed, 7])
    landlords = pl.DataFrame(
        {
            "landlord": codes(rng, 50, "L-######"),
            "landlord_name": faked("name", 50, seed=seed),
            "landlord_born": days(rng, 50),
            "landlord_zip": codes(rng, 50, "?# #??"),
            "rate": rng.uniform(5, 90, 50).round(2),
            "county": rng.choice(["Upland", "Fenland", "Shore"], 50),
        }
    )
    payments = with_visits(register(tenants, seed)["patient_id", "born", "sex"], 3, seed).rename(
        {"patient_id": "tenant"}
    )
    payments = payments.hstack(landlords[rng.integers(50, size=payments.height)])
    return payments.with_columns(due=(C("pulse") * C("rate")).round(2))


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.parametrize("method", ["chain", "copula"])
def test_a_second_kind_of_person_gets_invented_rows_of_its_own(method, seed):
    real = lettings(seed)
    model = fit(real, method, seed=seed, effort="fast" if method == "chain" else None)
    drawn = model.sample(seed=seed)
    own = ["landlord_name", "landlord_born", "landlord_zip", "rate", "county"]
    assert 45 <= drawn["landlord"].n_unique() == drawn["landlord", *own].n_unique() <= 50
    for name in ("landlord", "landlord_name", "landlord_zip"):
        assert not set(drawn[name]) & set(real[name])
        assert not [value for value in real[name].unique() if json.dumps(value) in stored(model)]
    assert drawn.join(real, on=["landlord_born", "rate"]).is_empty()
    assert len(set(drawn["landlord_born"]) & set(real["landlord_born"])) <= 3
    assert drawn["landlord_zip"].str.contains(r"^[A-Z]\d \d[A-Z]{2}$").all()
    assert set(drawn["county"]) == set(real["county"])
    assert ((drawn["due"] - drawn["pulse"] * drawn["rate"]).abs() < 0.006).all()


def test_the_audit_passes_a_twin_with_other_landlords():
    real = lettings(0, 700)
    is_train = C("tenant").is_in(real["tenant"].unique().sort()[:550].implode())
    train = real.filter(is_train)
    audit = tabtwin.audit(train, twin(train), real.filter(~is_train), estimator="linear").to_dict()
    found = [one for own in audit["findings"].values() for one in own if one["level"] == "fail"]
    assert not found


def test_a_few_interviewers_take_nothing_from_the_households():
    rng = np.random.default_rng(0)
    staff = pl.DataFrame({"asked_by": faked("name", 4), "valley": ["east", "east", "west", "west"]})
    real = staff[rng.integers(4, size=500)].with_columns(income=rng.integers(1_000, size=500), members=pl.lit(1))
    drawn = twin(real, "copula")
    assert drawn["asked_by"].n_unique() == drawn["asked_by", "valley"].n_unique() == 4
    assert not set(drawn["asked_by"]) & set(staff["asked_by"])
    assert set(drawn["valley"]) == {"east", "west"}
    assert drawn["income"].n_unique() > 300
    assert set(drawn["members"]) == {1}


TOKENS = {
    "hexadecimal": lambda rng: rng.bytes(5).hex(),
    "uuid": lambda rng: str(uuid.UUID(bytes=rng.bytes(16), version=4)),
    "in a path": lambda rng: f"/files/{rng.bytes(12).hex()}.png",
    "in a sentence": lambda rng: f"signed with key {rng.bytes(12).hex()}",
    "in JSON": lambda rng: json.dumps({"tries": 3, "password": "".join(rng.choice(list("abcdefgh"), 11))}),
}


@pytest.mark.parametrize("header", ["x", "product", "status"])
@pytest.mark.parametrize("kind", TOKENS)
def test_a_token_is_invented_under_any_header_and_repeats_as_it_did(kind, header):
    rng = np.random.default_rng(0)
    tokens = [TOKENS[kind](rng) for _ in range(6)]
    model = fit(among_rows(header, tokens, 600), "independent")
    drawn = model.sample(seed=0)[header]
    assert drawn.n_unique() == 6
    assert not [one for one in tokens if one in set(drawn) or one.strip('"}')[-10:] in stored(model)]


def test_a_declared_category_keeps_its_tokens():
    tokens = [np.random.default_rng(seed).bytes(8).hex() for seed in range(6)]
    drawn = twin(among_rows("x", tokens), "independent", schema={"columns": {"x": {"kind": "category"}}})
    assert set(drawn["x"]) == set(tokens)


def test_logins_stay_out_of_a_list_in_another_column():
    rng = np.random.default_rng(0)
    logins = faked("user_name", 600)
    watchers = [", ".join(rng.choice(logins[:9], 2, replace=False)) for _ in logins]
    model = fit(pl.DataFrame({"login": logins, "watchers": watchers, "age": rng.integers(20, 70, 600)}), "copula")
    drawn = model.sample(seed=0)["watchers"]
    assert drawn.str.contains(r"^\S+, \S+$").all()
    assert not [login for login in logins[:9] if drawn.str.contains(login).any() or login in stored(model)]


def test_what_only_one_persons_identifiers_share_is_not_kept():
    real = with_visits(register(60)["patient_id", "sex"], 14, shuffled=False)
    scans = [f"ilse_quarnberg_scan_{row + 10}.tif" if row < 14 else None for row in range(real.height)]
    model = fit(real.with_columns(scan=pl.Series(scans)), "copula")
    assert "quarn" not in "".join(model.sample(5_000, seed=0)["scan"].drop_nulls()) + stored(model)


@pytest.mark.parametrize("word", ["none", "Not issued"])
def test_a_plain_label_among_identifiers_keeps_its_share(word):
    rng = np.random.default_rng(0)
    permits = codes(rng, 200, "??-#####")
    drawn = twin(pl.DataFrame({"permit": [*permits, *[word] * 600], "n": rng.integers(9, size=800)}), "copula", 4_000)
    invented = drawn["permit"].filter(drawn["permit"] != word)
    assert len(invented) == pytest.approx(1_000, abs=130)
    assert invented.str.contains(r"^[A-Z]{2}-\d{5}$").all()
    assert not set(invented) & set(permits)


def test_rare_codes_become_codes_of_their_look():
    rng = np.random.default_rng(0)
    rare = codes(rng, 150, "?##")
    real = pl.DataFrame({"bay": [*rare, *["A01", "B02", "C03"] * 150], "n": rng.integers(9, size=600)})
    drawn = twin(real, "copula", 3_000)["bay"]
    assert drawn.str.contains(r"^[A-Z]\d\d$").all()
    assert drawn.is_in(["A01", "B02", "C03"]).mean() == pytest.approx(0.75, abs=0.04)


def test_things_get_no_names_of_people():
    goods = [
        f"{finish} {piece}"
        for finish in ("Oak", "Pine", "Steel", "Cork")
        for piece in ("Stool", "Shelf", "Tray", "Bench", "Crate")
    ]
    drawn = twin(pl.DataFrame({"item_name": goods, "price": range(20)}), "independent", 200)["item_name"]
    assert drawn.str.contains("Oak|Pine|Steel|Cork|Stool|Shelf|Tray|Bench|Crate").mean() > 0.6


def test_a_table_of_countries_keeps_them():
    countries = faked("country", 60)
    real = pl.DataFrame({"x": countries * 2, "output": np.random.default_rng(0).gamma(2, 9, 120).round(1)})
    assert set(twin(real, "copula")["x"]) <= set(countries)


def test_numbers_from_a_closed_list_stay_on_it():
    rng = np.random.default_rng(0)
    areas = rng.choice(np.arange(100, 990), 70, replace=False) / 10
    real = pl.DataFrame({"area": [*rng.choice(areas, 4_000), 99.9], "n": rng.integers(9, size=4_001)})
    assert twin(real, "copula")["area"].is_in(areas).mean() > 0.995


def long_form(people=200):
    rng = np.random.default_rng(0)
    rows = []
    for person in range(people):
        times = np.datetime64("2021-01-01") + np.sort(rng.integers(700, size=rng.integers(2, 6)))
        rows += [(f"P{1000 + person}", None, rng.choice(["sex/F", "sex/M"]))]
        rows += [(f"P{1000 + person}", time.item(), rng.choice(["visit", "call"])) for time in times]
    return pl.DataFrame(rows, {"patient_id": pl.String, "day": pl.Date, "code": pl.String}, orient="row")


@pytest.mark.parametrize("order", [None, "day"])
def test_rows_with_no_time_stay_and_have_none(order):
    real = long_form()
    fit(real, order=order).save("m.tabtwin")
    drawn = tabtwin.load("m.tabtwin").sample(people=300, seed=0)
    assert drawn.schema == real.schema
    assert drawn["day"].is_null().equals(drawn["code"].str.starts_with("sex"))
    assert drawn["day"].null_count() == pytest.approx(300, abs=15)
    assert drawn.select(C("day").diff().over("patient_id").min()).item().days >= 0


def test_no_word_of_a_remark_is_used_in_its_filler():
    rng = np.random.default_rng(0)
    payees = codes(rng, 25, "?*******")
    remarks = [f"TRF {rng.choice(payees)} {rng.choice(payees)}/{row}" for row in range(500)]
    drawn = twin(pl.DataFrame({"narration": remarks, "n": rng.integers(9, size=500)}), "independent")["narration"]
    assert drawn.str.contains(r"^[A-Z]+ \w+ \w+/\d+$").all()
    assert not drawn.str.contains_any(payees).any()


def test_a_proxy_is_no_person_and_costs_no_row():
    addresses = [*faked("ipv4", 150), *["198.51.100.7"] * 350]
    real = among_rows("from", addresses, 2_000).with_columns(
        topic=pl.when(C("from") == addresses[-1]).then(pl.lit("campus")).otherwise("topic")
    )
    drawn = twin(real, "copula")
    assert drawn["from"].unique_counts().max() == pytest.approx(1_400, abs=120)
    assert (drawn["topic"] == "campus").mean() == pytest.approx(0.7, abs=0.06)
    assert not set(drawn["from"]) & set(addresses)


def test_two_columns_of_the_same_staff_name_the_same_invented_staff():
    rng = np.random.default_rng(0)
    staff = faked("name", 8)
    real = pl.DataFrame({"raised_by": rng.choice(staff, 600), "closed_by": rng.choice(staff[:6], 600)})
    drawn = twin(real.with_columns(hours=rng.integers(9, size=600)), "copula")
    assert len(set(drawn["closed_by"])) == 6
    assert set(drawn["closed_by"]) < set(drawn["raised_by"])


@pytest.mark.parametrize("provider", ["last_name", "street_address", "name"])
def test_names_that_never_repeat_do_not_in_the_twin(provider):
    drawn = twin(pl.DataFrame({provider: faked(provider, 400), "n": np.arange(400) % 7}), "independent")
    assert drawn[provider].n_unique() == 400


def test_phone_numbers_keep_their_several_shapes():
    rng = np.random.default_rng(0)
    shapes = {"(###) ###-####": 300, "###.###.####": 200, "+## ### #######": 100}
    real = [number for shape, count in shapes.items() for number in codes(rng, count, shape)]
    fit(pl.DataFrame({"phone": real, "n": np.arange(600) % 7}), "independent").save("m.tabtwin")
    drawn = tabtwin.load("m.tabtwin").sample(600, seed=0)["phone"]
    assert dict(drawn.str.replace_all("[0-9]", "#").value_counts().rows()) == pytest.approx(shapes, abs=8)
    assert drawn.n_unique() == 600
    assert not set(drawn) & set(real)


def test_no_model_is_shown_who_has_a_label_that_few_people_have():
    rng = np.random.default_rng(0)
    wards = np.repeat(np.arange(150), 8)
    real = pl.DataFrame({"ward": [f"ward {chr(97 + one % 26)}{chr(97 + one // 26)}" for one in wards]})
    real = real.with_columns(
        wing=pl.Series(["east", "west"]).gather(wards % 2),
        level=rng.normal(size=150)[wards] + rng.normal(0, 1, 1_200) + 4 * (wards % 2),
    )
    drawn = twin(real, rows=20_000, effort="fast")
    assert drawn["ward", "wing"].n_unique() == 150
    means = [one.group_by("ward").agg(C("level").mean(), C("wing").first()).sort("ward") for one in (real, drawn)]
    within = [one.select(C("level") - C("level").mean().over("wing")).to_series() for one in means]
    assert abs(np.corrcoef(*within)[0, 1]) < 0.45  # a model that remembered them would get 0.9
    assert np.corrcoef(*(one["level"] for one in means))[0, 1] > 0.7


def test_child_rows_with_no_time_stay_too():
    events = long_form()
    real = {
        "patients": events["patient_id"].unique().sort().to_frame().with_columns(age=pl.int_range(200) % 50),
        "events": events,
    }
    drawn = fit(real, effort="fast").sample(seed=0)["events"]
    assert drawn.schema == events.schema
    assert drawn["day"].is_null().equals(drawn["code"].str.starts_with("sex"))
    assert drawn["day"].null_count() == pytest.approx(200, abs=15)


def test_events_keep_their_years_after_a_row_of_birth():
    events = long_form().drop_nulls()
    births = events.unique("patient_id", maintain_order=True).with_columns(
        day=pl.Series(days(np.random.default_rng(0), 200)), code=pl.lit("birth")
    )
    drawn = twin(pl.concat([births, events]).sort("patient_id", "day"), effort="fast")
    assert (drawn.filter(C("code") != "birth")["day"].dt.year() >= 2020).mean() > 0.97


def test_a_counter_starts_afresh_after_a_static_row():
    real = long_form().with_columns(instance=pl.int_range(pl.len()).over("patient_id").replace(0, None))
    first = twin(real, effort="fast").group_by("patient_id").agg(C("instance").min()).drop_nulls()
    assert (first["instance"] == 1).mean() > 0.9


def test_an_invented_column_equals_another_as_often_as_it_did():
    names = faked("name", 800)
    real = pl.DataFrame(
        {"billing_name": names[:500], "shipping_name": [*names[:400], *names[500:600]], "n": range(500)}
    )
    drawn = twin(real, "independent", 2_000)
    assert (drawn["billing_name"] == drawn["shipping_name"]).mean() == pytest.approx(0.8, abs=0.03)


def test_one_name_beside_its_key_is_invented_too():
    real = among_rows("n", [1, 2]).with_columns(lead=pl.lit("Miriam"), lead_id=pl.lit("5f76d891e31b69006f9b"))
    drawn = twin(real, "independent")
    assert drawn["lead", "lead_id"].n_unique() == 1
    assert drawn["lead"][0] != "Miriam"


def test_the_rows_of_a_guests_account_are_not_one_persons():
    rng = np.random.default_rng(0)
    members = with_visits(register(300)["patient_id", "sex"], 3).with_columns(channel=pl.lit("member"))
    guests = members[:200].with_columns(
        patient_id=pl.lit("P000000"), sex=rng.choice(["F", "M"], 200), channel=pl.lit("guest")
    )
    assert (twin(pl.concat([members, guests]), "copula", 5_000)["channel"] == "guest").mean() == pytest.approx(
        0.18, abs=0.03
    )


def tickets(rows=900):
    rng = np.random.default_rng(0)
    return rng, pl.DataFrame({"hours": rng.gamma(2, 3, rows).round(1), "queue": rng.choice(["a", "b", "c"], rows)})


def test_names_that_no_list_knows_go_with_those_that_one_does():
    rng, real = tickets()
    given = ["Anna", "Brian", "Carla", "David", "Emma", "Frank", "Grace", "Henry", "Zorvath", "Quillon"]
    names = [f"{first} {last}" for first in given for last in ("Okonjo", "Marzuk", "Drellow", "Vorst", "Tuike")]
    chosen = rng.zipf(1.4, real.height) % len(names)
    real = real.with_columns(
        closed_by=pl.Series([f"{names[one]} (x{one}q)" for one in chosen]),
        other_side=pl.Series(np.where(rng.random(real.height) < 0.6, "Store pickup", rng.choice(names, real.height))),
        about=pl.Series(
            [f"Monthly gift from {name} for the roof of the hall" for name in rng.choice(names, real.height)]
        ),
    )
    drawn = twin(real, "copula")
    for name in ("closed_by", "other_side", "about"):
        assert drawn[name].filter(drawn[name].str.contains_any(names)).to_list() == []
    assert drawn["closed_by"].str.contains(r"^\w+ \w+ \(\w+\)$").all()
    assert 0.5 < (drawn["other_side"] == "Store pickup").mean() < 0.7


def test_stock_answers_among_free_text_are_kept():
    rng, real = tickets()
    words = ["the", "screen", "keeps", "going", "dark", "when", "printing", "since", "monday", "again", "slowly"]
    own = [" ".join(rng.choice(words, 9)) for _ in range(real.height)]
    stock = rng.choice(["Password reset", "Cannot reach the shared drive", ""], real.height, p=[0.2, 0.05, 0.75])
    real = real.with_columns(summary=pl.Series(np.where(stock == "", own, stock)))
    drawn = twin(real, "copula")["summary"]
    assert 0.15 < (drawn == "Password reset").mean() < 0.25
    assert 0.02 < (drawn == "Cannot reach the shared drive").mean() < 0.08
    assert not drawn.is_in(own).any()


def test_a_score_a_rare_tick_and_a_time_with_no_year_stay_what_they_are():
    rng, real = tickets()
    question = "How likely are you to recommend us to a colleague, friend, or family member?"
    score = 10 - rng.poisson(1.5, real.height).clip(0, 9)
    moments = pl.Series(np.datetime64("2019-02-01", "ms") + rng.integers(100_000, size=real.height) * 60_000)
    real = real.with_columns(
        pl.Series(question, score),
        level=pl.Series(score // 3),
        tick=pl.Series([1] * 4 + [None] * (real.height - 4)),
        time=moments.dt.to_string("%-d %b, %H:%M"),
    )
    drawn = fit(real, "copula").sample(5_000, seed=0)
    assert set(drawn[question]) <= set(score)
    assert set(drawn["tick"]) == {1, None}
    assert drawn["time"].str.contains(r"^\d\d? (Feb|Mar|Apr), [012]\d:[0-5]\d$").all()


def test_a_header_that_comes_again_among_the_rows_is_not_learned():
    _, real = tickets(300)
    Path("once.csv").write_text(real.write_csv())
    Path("joined.csv").write_text("".join(part.write_csv() for part in real.iter_slices(60)))
    with pytest.warns(tabtwin.TabtwinWarning, match="4 row.s. repeat the header"):
        drawn = twin("joined.csv", "copula")
    assert drawn.equals(twin("once.csv", "copula"))


@pytest.mark.parametrize("rows", [400, 9_000])
def test_a_lone_tables_key_that_names_another_row_names_one_of_the_twin(rows):
    rng, real = tickets(400)
    above = pl.Series([None, *(int(rng.integers(min(row, 40))) for row in range(1, 400))])
    real = real.with_columns(
        employee_id=pl.int_range(400) + 10_001,
        email=pl.Series([f"p{one}@firm.example" for one in rng.permutation(400)]),
    )
    real = real.with_columns(manager_id=C("employee_id").gather(above), manager_email=C("email").gather(above))
    fit(real, "copula").save("m.tabtwin")
    drawn = tabtwin.load("m.tabtwin").sample(rows, seed=0)
    led = drawn.drop_nulls(["manager_id", "manager_email"]).join(drawn, left_on="manager_id", right_on="employee_id")
    assert led.height > 0.97 * rows
    assert (led["manager_email"] == led["email_right"]).all()
    managers = dict(drawn.filter(C("manager_id") != C("employee_id")).select("employee_id", "manager_id").rows())
    graphlib.TopologicalSorter({own: [manager] for own, manager in managers.items()}).prepare()


def test_options_in_no_order_come_back_in_none():
    rng, real = tickets(300)
    real = real.with_columns(shown=pl.Series([",".join(rng.permutation(list("abcdef"))) for _ in range(300)]))
    drawn = twin(real, "copula")["shown"]
    assert drawn.n_unique() > 150
    assert set(drawn.str.split(",").list.sort().list.join("")) == {"abcdef"}


def test_no_basket_has_a_product_twice():
    rng = np.random.default_rng(0)
    products = ["tea", "jam", "oats", "figs", "rice", "salt", "soap", "milk"]
    lines = [(f"C{one:05}", item) for one in range(200) for item in rng.permutation(products)[: rng.integers(1, 5)]]
    real = pl.DataFrame(lines, ["customer_id", "product"], orient="row")
    drawn = fit(real.with_columns(price=rng.gamma(2, 3, real.height).round(2)), effort="fast").sample(
        people=600, seed=0
    )
    assert drawn["customer_id", "product"].is_unique().all()
    assert drawn.height / 600 == pytest.approx(real.height / 200, rel=0.1)


def test_a_list_as_python_prints_it_keeps_that_look_and_no_login():
    rng, real = tickets()
    logins = [first + last for first in "qbzka" for last in ("vorst", "tuike", "drellow", "marzuk", "okonjo")]
    real = real.with_columns(
        tags=pl.Series(
            [repr(rng.permutation(["bug", "ui", "docs"])[:size].tolist()) for size in rng.integers(1, 3, real.height)]
        ),
        comment_authors=pl.Series(
            [repr(rng.choice(logins, size).tolist()) for size in rng.integers(1, 4, real.height)]
        ),
    )
    drawn = twin(real, "copula")
    assert {tag for cell in drawn["tags"] for tag in ast.literal_eval(cell)} == {"bug", "ui", "docs"}
    assert drawn["tags"].str.starts_with("['").all()
    assert not drawn["comment_authors"].str.contains_any(logins).any()


def test_a_word_of_nearly_every_short_text_stays():
    rng, real = tickets()
    real = real.with_columns(
        memo="Refund " + pl.Series(faked("word", real.height)) + pl.Series(codes(rng, real.height, " ####"))
    )
    drawn = twin(real, "copula")["memo"]
    assert drawn.str.starts_with("Refund ").all()
    assert drawn.is_in(real["memo"].implode()).mean() < 0.02


@pytest.mark.parametrize("seed", seeds(3))
def test_each_of_many_titles_keeps_its_band_of_pay(seed):
    rng = np.random.default_rng(seed)
    pay = rng.uniform(20_000, 200_000, 80)
    titles = [f"{one} {other}" for one in ("Junior", "Senior", "Chief", "Deputy") for other in "ABCDEFGHIJKLMNOPQRST"]
    chosen = rng.integers(80, size=1_600)
    real = pl.DataFrame(
        {"title": np.take(titles, chosen), "pay": (pay[chosen] * rng.uniform(0.97, 1.03, 1_600)).round()}
    )
    drawn = twin(real, "copula", seed=seed)
    usual = drawn["title"].replace_strict(titles, pay)
    assert np.corrcoef(usual, drawn["pay"])[0, 1] > 0.9


def test_a_key_that_few_rows_have_keeps_its_placeholder_and_takes_no_finer_key_for_its_own():
    rng = np.random.default_rng(0)
    tickets = pl.DataFrame({"number": codes(rng, 400, "INC#######"), "opened": days(rng, 400)})
    tickets = tickets.with_columns(rfc=pl.Series([*codes(rng, 20, "CHG#######"), *["?"] * 380]))
    real = tickets[np.repeat(np.arange(400), 4)].with_columns(
        caller_id=pl.Series(np.repeat(codes(rng, 200, "U-######"), 8)), step=pl.Series(rng.integers(9, size=1_600))
    )
    drawn = twin(real, "copula")
    assert drawn["number"].n_unique() > 300
    assert 0.88 < (drawn["rfc"] == "?").mean() < 0.99


def test_a_quantity_that_moves_with_pooled_labels_keeps_its_distribution():
    rng = np.random.default_rng(0)
    firms = np.repeat(np.arange(400), 5)
    spent = np.exp(rng.normal(0, 3, 400))[firms] * rng.uniform(0.8, 1.2, 2_000) * (firms % 10 > 0)
    real = pl.DataFrame({"product": [f"Model {one}" for one in firms], "spent": spent})
    drawn = twin(real, "copula", person=False, schema={"columns": {"product": {"kind": "category"}}})
    assert abs((drawn["spent"] == 0).mean() - 0.1) < 0.03


def test_visits_belong_to_the_patient_whose_exact_age_grows_between_them():
    rng = np.random.default_rng(0)
    visits = np.tile(np.arange(4), 110)
    day = np.repeat(rng.integers(50, size=110) * 31, 4) + 180 * visits
    real = pl.DataFrame(
        {
            "mnppid": np.repeat(1_700 + 2 * np.arange(110), 4),
            "visit": visits,
            "seen": pl.Series(day, dtype=pl.Int32).cast(pl.Date),
            "age": (10 + day / 365.25).round(5),
            "arm": np.repeat(rng.choice(["calcium", "placebo"], 110), 4),
        }
    )
    assert twin(real, "copula").group_by("mnppid").agg(C("arm").n_unique())["arm"].max() == 1
