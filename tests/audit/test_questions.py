"""The recipient's own question: a cohort, survival curves, shares, a purpose, and a verdict on little data."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fact_tables import shop, trial
from support import need_module, run, seeds

import tabtwin
from tabtwin.report import sentences

COHORT = """SELECT arm, age, days, died, EXISTS (SELECT 1 FROM events e WHERE e.subject_id = s.subject_id
  AND term = 'itch')::int AS itch FROM subjects s"""
CURVES = "km: days | died ~ arm"


def audited(twin, **options):
    return tabtwin.audit(trial(0), twin, trial(1, 150), estimator="linear", **options)


def test_a_cohort_is_made_of_both_sides_and_its_columns_are_analysed():
    need_module("duckdb")
    options = {"cohort": COHORT, "target": "itch", "analyses": ["logit: itch ~ arm"]}
    fresh, turned = (audited(twin, **options).to_dict() for twin in (trial(2), trial(2, itch=(0.4, 0.05))))
    assert fresh["cohort"]["rows"] == {"train": 400, "holdout": 150, "synthetic": 400}
    assert fresh["utility"]["target"] == "itch"
    assert [one["analyses"][0]["verdict"] for one in (fresh, turned)] == ["pass", "fail"]
    assert "tables" in fresh  # privacy is still that of all of them


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("DROP TABLE data", "one SELECT"),
        ("SELECT FROM WHERE", "cannot be read as SQL"),
        ("SELECT nothing FROM data", "fails on the real data"),
        ("SELECT * FROM 'real.csv'", "fails on the real data"),
        ("SELECT * FROM data WHERE age < 0", "no rows"),
    ],
)
def test_a_cohort_that_cannot_be_made_stops_the_run_before_the_fit(sql, message):
    need_module("duckdb")
    tabtwin.write(trial(0)["subjects"], "real.csv")
    result = run("synth", "real.csv", "-o", "twin.csv", "--cohort", sql)
    assert message in " ".join(result.output.split())
    assert not Path("twin.csv").exists()


def test_curves_are_kaplan_and_meiers_and_a_reversed_effect_fails():
    need_module("statsmodels")
    real, held = trial(0)["subjects"], trial(1, 150)["subjects"]
    audit = tabtwin.audit(
        real, trial(2)["subjects"], held, analyses=[CURVES, "km: days | died ~ 1"], estimator="linear"
    )
    result = audit.to_dict()["analyses"][0]
    assert result["verdict"] == "pass"
    treated = real.filter(arm="drug")
    until = result["curves"]["times"][20]
    deaths = treated.filter(pl.col("died") == 1, pl.col("days") <= until)["days"].value_counts().rows()
    plain = np.prod([1 - count / (treated["days"] >= day).sum() for day, count in deaths])
    assert result["curves"]["groups"]["arm = drug"]["real"][20] == pytest.approx(plain, abs=1e-5)
    assert audit.to_html().count("Kaplan-Meier curves") == 2
    turned = tabtwin.audit(real, trial(2, hazard=2)["subjects"], held, analyses=[CURVES], estimator="linear")
    assert turned.verdict["utility"] == "fail"


@pytest.mark.parametrize("seed", seeds(4))
def test_a_side_effect_that_is_gone_is_named(seed):
    def said(twin):
        return [one["text"] for one in audited(twin).to_dict()["findings"]["utility"] if one["check"] == "shares"]

    assert not said(trial(2 + seed))
    [text] = said(trial(2 + seed, itch=(0.22, 0.22)))
    assert "arm = placebo" in text
    assert "term = itch" in text


def test_no_copy_of_another_column_stands_in_for_a_target():
    def table(seed):
        return trial(seed, 600)["subjects"].with_columns(
            months=pl.col("age") * 12 + pl.int_range(pl.len()) % 12, band=pl.format("{}s", pl.col("age") // 10)
        )

    targets = {one["target"] for one in tabtwin.audit(*map(table, range(3))).to_dict()["utility"]["tasks"]}
    assert targets
    assert targets <= {"arm", "days", "died"}


def test_combine_counts_people_and_not_their_rows():
    need_module("statsmodels")
    from statsmodels.formula.api import ols

    rng = np.random.default_rng(0)
    people = pl.DataFrame(
        {"patient_id": np.arange(200) + 5_000, "dose": rng.normal(size=200), "level": rng.normal(size=200)}
    )
    visits = pl.concat([people] * 9).sort("patient_id").with_columns(y=pl.col("level") + rng.normal(0, 0.1, 1_800))
    fits = [ols("y ~ dose", visits.to_pandas()).fit(), ols("level ~ dose", people.to_pandas()).fit()]
    right = tabtwin.combine(fits[1:], real_rows=200).bse["dose"]
    for person in (None, "patient_id"):
        assert tabtwin.combine(fits[:1], real_rows=1_800, person=person).bse["dose"] == pytest.approx(right, rel=0.2)
    assert tabtwin.combine(fits[:1], real_rows=1_800, person=False).bse["dose"] == pytest.approx(right / 3, rel=0.1)


@pytest.mark.usefixtures("cross_fitting")
def test_a_few_hundred_people_get_a_verdict():
    tabtwin.write(trial(0, 300)["subjects"], "real.csv")
    run(
        "synth",
        "real.csv",
        "-o",
        "twin.csv",
        "--method",
        "copula",
        "--target",
        "days",
        "--seed",
        "0",
        "--json",
        "a.json",
    )
    result = json.loads(Path("a.json").read_text())
    assert result["folds"] == 5
    assert result["utility"]["test_rows"] == 300
    assert "inconclusive" not in result["verdict"].values()
    attack = result["privacy"]["membership_auc"]
    assert attack["high"] - attack["low"] < 0.1


def test_for_testing_only_sizes_keys_and_facts_count():
    def fidelity(twin, purpose):
        return tabtwin.audit(shop(0), twin, shop(1, 100), purpose=purpose, estimator="linear").verdict["fidelity"]

    twin = shop(2)
    younger = twin | {"users": twin["users"].with_columns(pl.col("age") // 2 + 9)}
    assert [fidelity(younger, purpose) for purpose in ("analysis", "testing")] == ["fail", "pass"]
    assert fidelity(twin | {"users": twin["users"][30:]}, "testing") == "fail"
    with pytest.raises(tabtwin.TabtwinError, match="Did you mean 'testing'"):
        fidelity(twin, "test")


def test_a_twin_in_a_database_is_judged_for_testing():
    tabtwin.write(trial(0, 80)["subjects"], "real.csv")
    for out, purpose in (("twin.sqlite", "testing"), ("twin.csv", "analysis")):
        run("synth", "real.csv", "-o", out, "--method", "copula", "--json", "a.json")
        assert json.loads(Path("a.json").read_text())["purpose"] == purpose


def test_a_town_that_was_rightly_invented_is_no_fault():
    def table(seed, towns):
        return trial(seed)["subjects"].with_columns(city=pl.Series(np.random.default_rng(seed).choice(towns, 400)))

    real, invented = (
        [f"{start}{end}" for start in "ABCDEF" for end in ends] for ends in (["ton", "by"], ["ford", "ham"])
    )
    assert tabtwin.audit(table(0, real), table(2, invented), table(1, real)).verdict["fidelity"] == "pass"


def test_one_finding_names_every_table_that_has_it():
    def tables(seed):
        own = shop(seed, 120)
        return {"users": own["users"]} | {f"log_{letter}": own["orders"]["user_id", "total"] for letter in "abc"}

    twin = {name: frame if name == "users" else frame.clear() for name, frame in tables(2).items()}
    findings = tabtwin.audit(tables(0), twin, tables(1), purpose="testing").to_dict()["findings"]["fidelity"]
    assert [one["tables"] for one in findings] == [["log_a", "log_b", "log_c"]]


@pytest.mark.parametrize("purpose", ["analysis", "testing"])
@pytest.mark.parametrize("privacy", ["inconclusive", "warn", "fail"])
def test_no_closing_sentence_invites_use_while_privacy_is_open(purpose, privacy):
    verdict = {"fidelity": "pass", "utility": "pass", "privacy": privacy}
    assert "You can" not in sentences.decision({"verdict": verdict, "purpose": purpose})
    assert "You can" in sentences.decision({"verdict": verdict | {"privacy": "pass"}, "purpose": purpose})
