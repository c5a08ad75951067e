"""Facts are mined from the real cells. A fresh sample keeps them, and each kind of damage is named."""

import sqlite3

import numpy as np
import polars as pl
import pytest
from fact_tables import couples, log, roster, shop
from hypothesis import given, settings
from hypothesis import strategies as st
from support import seeds

import tabtwin
from tabtwin.auditing.facts.mining import causes, graded
from tabtwin.auditing.of_cells import RealCells, measure_cells
from tabtwin.dataset.reading import read_for_audit
from tabtwin.dataset.source import Source
from tabtwin.jobs.audit import _like
from tabtwin.schema.spec import Schema

C = pl.col
FAMILIES = ("Smith", "Jones", "Brown", "Clark", "Lewis", "Young", "Green")


def facts_of(train, twin, holdout):
    source = Source.of(train, Schema(), tabtwin.ReadOptions())
    real = read_for_audit(source)
    cells = RealCells(mined=real, holdout=_like(holdout, real, source), declared=Schema())
    return graded(measure_cells(cells, _like(twin, real, source), None, []).facts)


def broken(make, twin):
    return [one.result for one in facts_of(make(0), twin, make(1, 150)) if one.level != "pass"]


@pytest.mark.parametrize("seed", seeds(6))
@pytest.mark.parametrize(
    ("make", "size"), [(roster, 150), (roster, 1_200), (log, 300), (couples, 400), (shop, 120), (shop, 900)]
)
def test_a_fresh_sample_of_any_size_keeps_every_fact(make, size, seed):
    assert broken(make, make(2 + seed, size)) == []


def at_random(name, share, value):
    return pl.when(pl.int_range(pl.len()).shuffle(0) < share * pl.len()).then(value).otherwise(name).alias(name)


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (pl.int_range(pl.len()).alias("hhcode"), "group sizes", "rows in the real data, and 1 in the twin"),
        (C("relation").shuffle(0), "count", "Each hhcode has one row with relation = Head in all real cases"),
        (C("line").shuffle(0), "numbering", "line numbers the rows of each hhcode from 1"),
        (C("line").shuffle(0), "unique", "(hhcode, line) is unique"),
        (C("size").shuffle(0), "fixed within", "Rows with the same hhcode agree on size"),
        (C("size").reverse().first().over("hhcode") % 3 + 2, "formula", "the number of rows of its hhcode"),
        (at_random("area", 0.13, C("area") + 0.05), "values", "area has a value that other real rows have"),
        (C("province").shuffle(0), "fixes", "Rows with the same area agree on province"),
        (at_random("country", 0.1, pl.lit("Elsewhere")), "values", "country has one and the same value"),
        (pl.lit("(other)").alias("province"), "look", "province has the look of the real cells, and is not (other)"),
        (C("bmi") + 0.9, "formula", "bmi = weight / height^2"),
        (C("rank").shuffle(0).over(C("wage").is_null()), "formula", "rank is a recoding of wage"),
        (C("wage").fill_null(900), "blanks", "wage is blank in"),
        (C("wage").shuffle(0), "implies", "Where relation = Child, wage is blank"),
        (at_random("weight", 0.1, -C("weight")), "range", "weight is within the real range"),
        (C("province").replace("D", "C"), "label", "province = D in"),
    ],
)
def test_damage_to_a_roster_is_named(change, kind, words):
    assert [fact for fact in broken(roster, roster(2).with_columns(change)) if fact.kind == kind and words in fact.text]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (C("sex").shuffle(0), "Where role = Spouse, sex makes a usual pair with that of the row of its home_id"),
        (C("age").shuffle(0), "Where role = Spouse, age makes a usual pair with that of the row of its home_id"),
        (at_random("refund", 0.15, C("refund").shuffle(0)), "cost and refund make a usual pair"),
        (C("rent").shuffle(0), "Each home_id has one row with rent filled"),
        (C("Name").str.replace_many(list("#0123456789"), list("Zabcdefghij")), "Name has the look"),
    ],
)
def test_what_never_goes_together_is_named(change, words):
    assert [fact for fact in broken(couples, couples(2).with_columns(change)) if words in fact.text]


def contracts(seed, rows=900):
    rng = np.random.default_rng(seed)
    project = np.arange(rows) // 15
    hired = pl.Series(12_000 + rng.integers(6_000, size=rows // 15)[project] + rng.integers(30, size=rows)).cast(
        pl.Date
    )
    seats, age = rng.integers(1, 90, rows), rng.integers(19, 60, rows)
    frame = pl.DataFrame({"project_id": [f"P{seed}-{one:03}" for one in project], "start": hired, "seats": seats})
    end = C("start") + pl.duration(days=pl.Series(rng.integers(1, 3_000, rows)))
    spellings = ["%m/%d/%Y", "%m-%d-%y", "%Y-%m-%d 08:00:00 UTC"]
    return frame.with_columns(
        end=pl.concat_list(end.dt.to_string(one) for one in spellings).list.get(pl.int_range(rows) % 3),
        fee=seats * rng.choice([19, 49, 199], rows),
        age=age,
        tenure=rng.integers(age - 17),
        code=pl.format("{}_N{}", "project_id", pl.int_range(rows) % 15),
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (C("end").shuffle(0), "start <= end"),
        (C("start").shuffle(0), "Rows with the same project_id have start within"),
        (C("fee") + pl.int_range(pl.len()) % 7 * 40, "seats over fee has one of a few real values"),
        (at_random("tenure", 0.2, (C("age") - 12).clip(0, 40)), "age less tenure is within the real range"),
        (C("code").shuffle(0), "code contains project_id"),
    ],
)
def test_a_lost_distance_or_part_is_named(change, words):
    assert [fact for fact in broken(contracts, contracts(2).with_columns(change)) if words in fact.text]


@pytest.mark.parametrize("seed", seeds(4))
def test_fresh_contracts_keep_every_fact(seed):
    assert broken(contracts, contracts(2 + seed)) == []


def firm(seed, roots=1, most=80, is_mixed=False):
    rng = np.random.default_rng(seed)
    ids = np.array([f"W{seed}-{at}" for at in range(400)])
    weights = np.minimum(1 / np.arange(1, 401), most / 400)
    bosses = [at if at < roots else at // 3 for at in range(400)]
    kinds = np.tile(["mail", "zone"], 400)
    values = [f"u{at}@x.test" if is_mixed or kind == "mail" else "East West" for at, kind in enumerate(kinds)]
    return {
        "workers": pl.DataFrame({"id": ids, "worker_id": ids[bosses]}),
        "sales": pl.DataFrame({"worker_id": rng.choice(ids, 1_200, p=weights / weights.sum())}),
        "settings": pl.DataFrame({"worker_id": ids.repeat(2), "kind": kinds, "value": values}),
    }


@pytest.mark.parametrize(
    ("twin", "words"),
    [
        (firm(2, roots=5), "worker_id leads to one and the same root"),
        (firm(2, most=2), "Each worker_id has 1 to"),
        (firm(2, is_mixed=True), "kind and the look of value make a usual pair"),
        ({name: rows.clear() for name, rows in firm(2).items()}, "The real table has 400 rows, and the twin 0"),
    ],
)
def test_a_lost_root_tail_or_kind_of_value_is_named(twin, words):
    def texts(twin):
        return [one.result.text for one in facts_of(firm(0), twin, firm(1)) if one.level != "pass"]

    assert any(words in text for text in texts(twin))
    assert texts(firm(3)) == []


def panel(seed):
    rng = np.random.default_rng(seed)
    person, year = np.repeat(np.arange(250), 6), np.tile(np.arange(2000, 2012, 2), 250)
    day = np.where(np.arange(1_500) == 7, 3_157, rng.integers(1, 29, 1_500))
    last = np.array(FAMILIES if seed < 2 else ["Taylor", "Moore", "Wilson", "Harris", "Walker", "Hall", "Allen"])
    columns = {"year": year, "age": year - rng.integers(1930, 1980, 250)[person], "day": day}
    return pl.DataFrame({"specimen": [f"Museum {seed}/{one}" for one in person], "last": last[person % 7]} | columns)


def test_a_panel_keeps_its_ages_and_one_slip_widens_no_range():
    def texts(twin):
        return " ".join(one.result.text for one in facts_of(panel(0), twin, panel(1)) if one.level != "pass")

    assert texts(panel(2)) == ""
    assert "have year less age within 0 of each other" in texts(panel(2).with_columns(C("age").shuffle(0)))
    assert "day is a whole number within" in texts(panel(2).with_columns(at_random("day", 0.05, C("day") + 90)))


def test_no_rule_is_advised_that_would_fill_blanks():
    real = roster(0).with_columns(at_random("province", 0.2, None))
    facts = facts_of(real, real.with_columns(C("province").shuffle(1)), real)
    assert {one.result.rule for one in facts if one.result.columns == ("area", "province")} == {""}


def test_a_few_managers_stay_a_few():
    def staff(seed, managers=5):
        names = [
            f"{given} {family}" for given in ("Anna", "Mary", "John", "Paul", "Ruth", "Mark") for family in FAMILIES
        ]
        chosen = np.random.default_rng(seed).choice(names, managers, replace=False)
        return pl.DataFrame({"manager": np.resize(chosen, 40), "pay": np.arange(40) * 97 % 41})

    def texts(managers):
        return [one.result.text for one in facts_of(staff(0), staff(2, managers), staff(1)) if one.level != "pass"]

    assert any("Each manager has 8 rows in the real data, and 1 in the twin" in text for text in texts(40))
    assert texts(5) == []


def test_a_holdout_may_number_its_rows_as_the_training_tables_do():
    twin = shop(2)
    twin["orders"] = twin["orders"].with_columns(C("shipping").shuffle(0))
    holdout = {name: rows.with_columns(C("^.*id$") - 10_000) for name, rows in shop(1).items()}
    assert any(
        "sum(lines.amount)" in one.result.text for one in facts_of(shop(0), twin, holdout) if one.level != "pass"
    )


def test_steps_that_come_once_and_in_order_are_known():
    texts = " ".join(fact.text for fact in broken(log, log(2).with_columns(C("step").shuffle(0).over("case"))))
    assert "step = Release comes last" in texts
    assert "step = Triage comes only after step = Register" in texts
    assert "has one row" not in texts
    repeated = log(2).with_columns(at_random("step", 0.2, pl.lit("Triage")))
    assert any("Each case has one row with step = Triage" in fact.text for fact in broken(log, repeated))


@pytest.mark.parametrize(
    ("table", "change", "words"),
    [
        ("orders", lambda rows: rows.with_columns(at_random("user_id", 0.1, -1)), "user_id points at a row of users"),
        ("notes", lambda rows: rows.with_columns(C("about_type").shuffle(0)), "about_id points at a row of users or"),
        ("notes", lambda rows: rows.with_columns(C("user_id") - 1), "a row of users with is_staff = true"),
        ("orders", lambda rows: rows.with_columns(C("ship_to").shuffle(0)), "ship_to equals name of the users row"),
        ("orders", lambda rows: rows.with_columns(C("shipping").shuffle(0)), "sum(lines.amount)"),
        ("lines", lambda rows: rows.with_columns(C("order_id") // 2 * 2 + 1), "pointed at by order_id of lines"),
        ("lines", lambda rows: rows[:400], "rows, and the twin 400."),
        ("orders", lambda rows: rows.with_columns(at_random("id", 0.1, C("id").shift())), "id is unique"),
    ],
)
def test_damage_across_tables_is_named(table, change, words):
    twin = shop(2)
    assert [fact for fact in broken(shop, twin | {table: change(twin[table])}) if words in fact.text]


def test_a_figure_is_what_a_plain_count_gives():
    twin = roster(2).with_columns(C("relation").shuffle(0))
    [fact] = [fact for fact in broken(roster, twin) if fact.kind == "count" and "relation = Head" in fact.text]
    heads = twin.group_by("hhcode").agg(heads=(C("relation") == "Head").sum())["heads"]
    assert (fact.real, fact.twin) == (1, pytest.approx((heads == 1).mean()))


def test_what_the_holdout_does_not_confirm_is_no_fact():
    def texts(holdout):
        return " ".join(one.result.text for one in facts_of(roster(0), roster(2), holdout))

    assert "bmi =" in texts(roster(1))
    assert "bmi =" not in texts(roster(1).with_columns(C("bmi").shuffle(0)))


def test_facts_with_one_cause_are_one_finding():
    found = causes(facts_of(roster(0), roster(2).with_columns(hhcode=pl.int_range(pl.len())), roster(1)))
    assert [cause.first.result.kind for cause in found if "hhcode" in cause.first.result.columns] == ["group sizes"]
    assert found[0].others


CELLS = st.sampled_from([[None, 0, 1], [-1.5, 0.0, float("inf"), float("nan"), 1e300], ["", " ", "a", "(other)", None]])


@settings(max_examples=25)
@given(st.lists(CELLS, min_size=1, max_size=4), st.integers(1, 80), st.integers(0, 99))
def test_no_table_breaks_its_own_facts(kinds, rows, seed):
    rng = np.random.default_rng(seed)
    columns = {f"c{at}": [own[place] for place in rng.integers(len(own), size=rows)] for at, own in enumerate(kinds)}
    frame = pl.DataFrame(columns | {"key_id": rng.integers(12, size=rows)})
    assert {one.level for one in facts_of(frame, frame, frame)} == {"pass"}


def test_the_json_lists_the_facts_and_the_card_shows_what_decided():
    twin = roster(2).with_columns(C("relation").shuffle(0))
    audit = tabtwin.audit(roster(0), twin, roster(1), estimator="linear", purpose="testing")
    result = audit.to_dict()
    assert all({"table", "columns", "text", "holds"} <= fact.keys() for fact in result["facts"])
    assert [fact["holds"] for fact in result["facts"]] == sorted(fact["holds"] for fact in result["facts"])
    assert not result["facts"][0]["holds"]
    assert result["facts"][-1]["holds"]
    assert " ".join(repr(audit).split()).startswith(f"Fidelity FAIL {result['facts'][0]['text']}")


def test_a_databases_constraints_allow_no_exception():
    def database(name, table, rows):
        connection = sqlite3.connect(name)
        connection.execute(f"CREATE TABLE t {table}")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        connection.commit()
        connection.close()
        return name

    def rows(start):
        return [(start + at, at % 9, at % 50) for at in range(200)]

    strict = "(id int PRIMARY KEY, size int NOT NULL, age int CHECK (age < 60))"
    twin = database("twin.sqlite", "(id int, size int, age int)", [*rows(900), (900, None, 60)])
    real = [database(f"{name}.sqlite", strict, rows(start)) for name, start in (("train", 0), ("holdout", 400))]
    result = tabtwin.audit(real[0], twin, real[1], estimator="linear").to_dict()
    assert {fact["kind"] for fact in result["facts"] if fact["level"] == "fail"} == {"unique", "check", "blanks"}
