"""People behind another key, among ordinary labels, or alone with a value."""

import json

import numpy as np
import polars as pl
import pytest
from people_tables import among_rows, codes, faked
from support import fit, twin, unpacked

import tabtwin
from tabtwin.columns.fitting import ColumnSettings, quantity_marginal
from tabtwin.columns.grid import Grid
from tabtwin.columns.observed import Observed

SHOPS = ["Corner Cafe", "Harbour Books", "Metro Garage", "Royal Pharmacy", "Ikea", "Aldi"]


def full_names(count):
    return [" ".join(pair) for pair in zip(faked("first_name", count), faked("last_name", count), strict=True)]


def with_strays(strays, rows=1_500):
    return among_rows("payee", SHOPS * (2 * len(strays)) + strays, rows)


@pytest.mark.parametrize(
    ("name", "pattern"), [("phone", "77########"), ("contact", "07#########"), ("reg", "??## ???"), ("h", "*#*#*#*#*#")]
)
def test_the_customers_behind_orders_are_invented(name, pattern):
    rng = np.random.default_rng(0)
    customers = codes(rng, 60, pattern)
    orders = among_rows(name, customers, 900).with_row_index("order_id", 10_000)
    real = orders[np.repeat(np.arange(900), 3)].with_columns(price=pl.Series(rng.gamma(2, 9, 2_700).round(2)))
    model = fit(real, "independent")
    assert model.to_dict()["person"]["columns"] == [name]
    assert not set(model.sample(seed=0)[name]) & set(customers)


@pytest.mark.parametrize("header", ["user", "screen_name", "by"])
def test_user_names_are_invented_under_any_header(header):
    names = faked("user_name", 120)
    drawn = twin(among_rows(header, names, 1_500), "independent")
    assert not set(drawn[header]) & set(names)
    assert not drawn[header].str.contains(" ").any()


@pytest.mark.parametrize(
    "strays",
    [
        full_names(10),
        [f"TFR TO {name.upper()}" for name in full_names(10)],
        [f"/users/{name.lower().replace(' ', '-')}/home" for name in full_names(10)],
        ["Ring back on 07417 776317"],
        [f'{{"to": "{address}"}}' for address in faked("email", 10)],
    ],
    ids=["names", "capitals", "paths", "phone", "e-mail"],
)
def test_labels_that_name_someone_stay_out_of_the_twin_and_the_report(strays):
    real = with_strays(strays)
    model = fit(real[:1_000], "independent")
    drawn = model.sample(seed=0)
    assert set(drawn["payee"]) == {*SHOPS, "(other)"}
    audit = tabtwin.audit(real[:1_000], drawn, real[1_000:])
    assert audit.verdict["fidelity"] == "pass"
    saved = unpacked(model)["model.json"].decode() + audit.to_json()
    assert not [label for label in strays if json.dumps(label) in saved]


def test_the_audit_warns_of_such_labels_and_a_schema_can_keep_them():
    real = with_strays(full_names(10), 2_100)
    findings = tabtwin.audit(real[:700], real[700:1_400], real[1_400:]).to_dict()["findings"]["privacy"]
    assert any("looks like a name" in finding["text"] for finding in findings)
    schema = {"columns": {"payee": {"values": sorted(set(real["payee"]))}}}
    assert set(twin(real, "independent", schema=schema)["payee"]) == set(real["payee"])


def test_a_label_that_one_person_has_in_several_rows_is_suppressed():
    rng = np.random.default_rng(0)
    jobs = [*rng.choice(["clerk", "cook", "nurse"], 1_500), "judge", "spy"]
    people = pl.DataFrame({"age": rng.integers(20, 70, 1_502), "sex": rng.choice(["F", "M"], 1_502), "job": jobs})
    real = pl.concat([people, *[people.tail(2)] * 5]).with_columns(cost=pl.Series(rng.gamma(2, 9, 1_512).round(2)))
    assert not {"judge", "spy"} & set(twin(real, "independent", 20_000)["job"])


def test_a_count_of_staff_is_no_person():
    real = among_rows("staff", list(range(4, 16)))
    assert twin(real, "independent")["staff"].is_between(4, 15).all()


def test_a_rare_value_between_common_ones_gets_no_cell_to_itself():
    rng = np.random.default_rng(0)
    rare = rng.choice(np.flatnonzero(np.arange(4_000) % 100), 60, replace=False) * 1.0
    values = np.append(np.repeat(np.arange(0.0, 4_001, 100), 30), rare[:30])
    drawn = quantity_marginal(Observed.of(values), Grid(0), ColumnSettings(), np.zeros(0)).draw(1_000_000, rng)
    assert np.isin(drawn, rare[:30]).sum() < 1.6 * np.isin(drawn, rare[30:]).sum()
    assert (drawn % 100 == 0).mean() == pytest.approx(1_230 / 1_260, abs=0.002)


@pytest.mark.parametrize(
    ("name", "disguise"),
    [("name", lambda text: ", ".join(text.split()[::-1])), ("email", lambda text: text.split("@")[0] + "@masked.test")],
)
def test_the_audit_sees_through_reordered_names_and_masked_domains(name, disguise):
    real = among_rows("x", [0, 1], 900).with_columns(pl.Series(name, faked(name, 900)))
    leaky = real[300:600].with_columns(pl.Series(name, [disguise(text) for text in real[name][:300]]))
    assert tabtwin.audit(real[:300], leaky, real[600:]).verdict["privacy"] == "fail"


def test_a_twin_of_a_full_calendar_of_hours_is_not_taken_for_a_copy():
    rng = np.random.default_rng(0)
    hours = rng.permutation(2_400)
    real = pl.DataFrame({"day": np.datetime64("2024-01-01") + hours // 24, "hour": hours % 24})
    real = real.with_columns(ozone=pl.Series(rng.gamma(2, 9, 2_400).round(1)))
    audit = tabtwin.audit(real[:1_900], twin(real[:1_900], "independent", 2_400), real[1_900:], person=False)
    assert audit.verdict["privacy"] != "fail"
