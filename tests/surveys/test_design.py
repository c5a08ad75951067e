"""The twin of a survey is a sample of the same design."""

import functools
import json
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support import fit, need_module, run, unpacked
from survey_tables import DESIGN

import tabtwin
from tabtwin.linked.surveys.calibration import raked

REAL = tabtwin.example_survey(4_000)
FLAGS = [word for role, name in DESIGN.items() for word in (f"--{role}", name)]


@functools.cache
def model():
    return fit(REAL, effort="fast", **DESIGN)


def totals(frame, column="stratum", weight="weight"):
    return frame.group_by(column).agg(pl.col(weight).sum()).sort(column)[weight].to_numpy()


def design_effect(frame, column):
    own, simple = (tabtwin.estimate(frame, column, **options)["error"][0] for options in (DESIGN, {}))
    return (own / simple) ** 2


@pytest.mark.parametrize("rows", [1_000, 12_000])
def test_weights_have_the_real_totals_at_any_size(rows):
    twin = model().sample(rows, seed=1)
    np.testing.assert_allclose(totals(twin), totals(REAL), rtol=1e-4)
    np.testing.assert_allclose(totals(twin, "schooling"), totals(REAL, "schooling"), rtol=3e-3)


def test_weights_keep_their_relation_to_the_answers_and_their_spread():
    def figures(frame):
        city = frame.filter(stratum="City")
        young, old = (city.filter((pl.col("age") < 35) == side)["weight"].mean() for side in (True, False))
        return young / old, frame["weight"].std() / frame["weight"].mean()

    np.testing.assert_allclose(figures(model().sample(seed=1)), figures(REAL), rtol=0.08)


def test_clusters_are_new_lie_within_strata_and_grow_in_number():
    twin = model().sample(8_000, seed=1)
    assert not twin["psu"].is_in(REAL["psu"].implode()).any()
    assert twin["psu", "stratum"].n_unique() == twin["psu"].n_unique()
    assert twin["psu"].n_unique() == pytest.approx(400, abs=4)


@pytest.mark.parametrize("column", ["piped_water", "income", "sex"])
def test_design_effects_hold(column):
    assert design_effect(model().sample(seed=1), column) == pytest.approx(design_effect(REAL, column), rel=0.3)


def test_a_saved_model_and_any_batches_give_the_same_rows():
    model().save("survey.tabtwin")
    loaded = tabtwin.load("survey.tabtwin")
    assert pl.concat(loaded.batches(900, size=250, seed=3)).equals(model().sample(900, seed=3))
    assert "calibrated to the real total" in loaded.inspect()


def test_a_sample_of_several_parts_has_the_totals_and_shares_no_cluster(monkeypatch):
    monkeypatch.setattr("tabtwin.linked.surveys.model.ROWS_AT_ONCE", 10_000)
    twin = model().sample(60_000, seed=1)
    np.testing.assert_allclose(totals(twin), totals(REAL), rtol=1e-3)
    assert twin["psu"].value_counts()["count"].max() < 30


def test_a_subpopulation_is_not_given_the_whole_total():
    twin = model().sample(1_000, seed=1, where={"stratum": "Hills"})
    assert twin["weight"].sum() == pytest.approx(REAL.filter(stratum="Hills")["weight"].sum(), rel=0.15)


def test_a_population_needs_no_weights():
    people = model().sample(5_000, seed=1, population=True)
    assert people.height == 5_000
    assert people["weight"].unique().to_list() == [1]
    np.testing.assert_allclose(totals(people) / 5_000, totals(REAL) / REAL["weight"].sum(), atol=0.01)


def test_a_population_is_as_large_as_the_weights_add_up_to():
    small = REAL.head(600).with_columns(pl.col("weight") / 100)
    own = fit(small, "copula", weight="weight", person=False)
    assert own.sample(population=True, seed=0).height == pytest.approx(small["weight"].sum(), abs=1)
    with pytest.raises(tabtwin.TabtwinError, match="needs a model that was fitted with"):
        fit(small, "copula", person=False).sample(population=True)


def test_the_users_totals_take_the_place_of_the_real_ones():
    given = {"sex": {"F": 600, "M": 400}, "piped_water": {"no": 100, "yes": 900}}
    twin = fit(REAL, "copula", schema=DESIGN | {"totals": given}).sample(seed=1)
    np.testing.assert_allclose([totals(twin, "sex"), totals(twin, "piped_water")], [[600, 400], [100, 900]], atol=1)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"weight": "wieght"}, "weight"),
        ({"weight": "weight", "strata": "weight"}, "different columns"),
        ({"cluster": "psu", "person": "psu"}, "names the person"),
        ({"totals": {"sex": {"F": 1}}}, "need a weight"),
        ({"weight": "weight", "totals": {"sex": {"X": 1}}}, "label of sex"),
        ({"weight": "weight", "totals": {"sex": {"F": 1, "M": 1}, "piped_water": {"no": 1, "yes": 5}}}, "add up"),
        ({"weight": "weight", "columns": {"weight": {"kind": "drop"}}}, "weight"),
    ],
)
def test_a_design_that_cannot_be_is_refused(schema, message):
    with pytest.raises(tabtwin.TabtwinError, match=message):
        fit(REAL.head(300), "independent", schema=schema)


def test_a_design_is_proposed_and_never_taken():
    with pytest.warns(tabtwin.TabtwinWarning, match=r"looks like a survey.*weight.*stratum.*psu"):
        assert "survey" not in fit(REAL.head(300), "independent").to_dict()
    with warnings.catch_warnings(record=True, action="always") as notes:
        fit(REAL.head(300).drop("stratum", "psu"), "independent")
    assert not any("survey" in str(note.message) for note in notes)


def test_a_draft_keeps_the_design():
    Path("draft.toml").write_text(tabtwin.draft_schema(REAL.head(600), **DESIGN))
    twin = fit(REAL.head(600), "copula", schema="draft.toml").sample(seed=0)
    np.testing.assert_allclose(totals(twin), totals(REAL.head(600)), rtol=1e-4)


def test_clusters_that_are_numbered_within_strata_and_what_they_fix():
    village = pl.col("psu") - 1_001
    real = REAL.with_columns(
        psu=village // 4 + 1,
        weight=100.0 + village * 37 % 200,
        has_school=village % 3 == 0,
    )
    twin = fit(real, "copula", **DESIGN).sample(seed=1)
    assert (
        twin["psu", "stratum", "weight", "has_school"].n_unique() == twin["psu"].n_unique() == pytest.approx(200, abs=6)
    )
    np.testing.assert_allclose(totals(twin), totals(real), rtol=1e-3)


def test_one_persons_weight_cannot_be_had_from_the_totals():
    """Hers is the only row with no answer, so all rows less those with one would be her."""
    real = REAL.head(1_000).with_columns(sex=pl.when(pl.int_range(pl.len()) > 0).then("sex"))
    real = real.with_columns(weight=pl.when(pl.col("sex").is_null()).then(7_654.32).otherwise("weight"))
    margins = fit(real, "independent", weight="weight", person=False).fitted.survey.weightings[0].margins
    left = [margins[0].totals.sum() - margin.totals.sum() for margin in margins]
    assert 100 < max(left) < 1_000


def households():
    homes = REAL.head(1_200).select("stratum", "psu", "piped_water", "weight").with_row_index("hh_id", 5_000)
    homes = homes.with_columns(pl.col("hh_id").cast(pl.Int64))
    rng = np.random.default_rng(0)
    members = homes[np.repeat(np.arange(1_200), rng.integers(1, 5, 1_200))]
    return homes, members.with_columns(
        age=rng.integers(0, 90, members.height), sex=rng.choice(["F", "M"], members.height)
    )


@pytest.mark.usefixtures("quick_chain")
def test_a_households_members_share_its_weight_and_its_cluster():
    _, members = households()
    twin = fit(members, person="hh_id", **DESIGN).sample(seed=1)
    assert twin["hh_id", "psu", "weight"].n_unique() == twin["hh_id"].n_unique()
    np.testing.assert_allclose(totals(twin), totals(members), rtol=1e-4)


@pytest.mark.usefixtures("quick_chain")
def test_each_of_several_tables_has_its_weight():
    homes, members = households()
    members = members.select("hh_id", "age", "sex", "psu", own_weight=pl.col("weight") * (1 + (pl.col("age") < 30)))
    schema = {"weight": ["weight", "own_weight"], "tables": {"homes": {"strata": "stratum", "cluster": "psu"}}}
    fitted = fit({"homes": homes, "members": members}, schema=schema, person="homes")
    twin = fitted.sample(seed=1)
    joined = [one["members"].join(one["homes"], on="hh_id") for one in (twin, {"homes": homes, "members": members})]
    np.testing.assert_allclose(totals(twin["homes"]), totals(homes), rtol=1e-4)
    np.testing.assert_allclose(*(totals(one, weight="own_weight") for one in joined), rtol=1e-4)
    assert (joined[0]["psu"] == joined[0]["psu_right"]).all()
    people = fitted.sample(people=500, seed=1, population=True)
    assert people["homes"].height == 500
    assert set(people["members"]["hh_id"]) == set(people["homes"]["hh_id"])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10_000))
def test_raking_is_iterative_proportional_fitting(seed):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(1, 5, 200)
    margins = [np.eye(size)[rng.permutation(np.arange(200) % size)] for size in (3, 5)]
    wanted = [one.T @ own for own in [weights * rng.uniform(0.3, 3, 200)] for one in margins]
    slow = weights.copy()
    for _ in range(200):
        for one, own in zip(margins, wanted, strict=True):
            slow *= one @ (own / (one.T @ slow))
    fast = raked(
        weights, sparse.csr_array(np.hstack(margins)), np.concatenate(wanted), np.full(8, 1e-6), np.arange(200)
    )
    np.testing.assert_allclose(fast, slow, rtol=1e-4)


def audited(twin, **options):
    """The halves share their clusters, as those of `synth` do."""
    return tabtwin.audit(REAL[::2], twin, REAL[1::2], **DESIGN, **options).to_dict()


def fresh():
    return tabtwin.example_survey(2_000, seed=1).with_columns(pl.col("psu") + 5_000)


def checks(figures):
    return {one["check"]: one["level"] for one in figures["findings"]["utility"]}


def test_the_audit_finds_weights_that_lost_their_relation():
    figures = audited(fresh().with_columns(pl.col("weight").shuffle(0)))
    assert checks(figures)["weighted"] == "fail"


def test_the_audit_finds_clusters_that_lost_their_likeness():
    figures = audited(fresh().with_columns(pl.col("psu").shuffle(0).over("stratum")))
    assert checks(figures)["design effects"] == "warn"


def test_the_audit_finds_a_twin_with_no_weight():
    assert checks(audited(fresh().drop("weight")))["weighted"] == "fail"


def test_synth_reports_weighted_estimates_and_analyses():
    need_module("statsmodels")
    tabtwin.write(REAL, "survey.csv")
    analysis = "ols: income ~ sex + schooling"
    options = ["--effort", "fast", "--seed", 0, "--json", "figures.json", "--analysis", analysis, "--force"]
    assert run("synth", "survey.csv", "-o", "twin.csv", *FLAGS, *options).exit_code == 0
    figures = json.loads(Path("figures.json").read_text())
    [survey] = figures["surveys"]
    [income] = [one for one in survey["estimates"] if one["title"] == "Mean of income"]
    assert income["real"] == pytest.approx(np.average(REAL["income"], weights=REAL["weight"]), rel=1e-4)
    assert survey["verdict"] == "pass"
    assert figures["verdict"]["fidelity"] != "fail"
    assert "Weighted estimates" in Path("twin.report.html").read_text()
    low, high = figures["analyses"][0]["terms"]["Intercept"]["real_interval"]
    plain = tabtwin.audit(REAL[::2], fresh(), REAL[1::2], analyses=[analysis], person=False).to_dict()
    assert high - low > np.ptp(plain["analyses"][0]["terms"]["Intercept"]["real_interval"])


def test_the_model_holds_no_real_cluster():
    real = REAL.head(1_000).with_columns(psu="EA-" + (pl.col("psu") * 7_919 % 100_000).cast(pl.String))
    held = b"".join(unpacked(fit(real, "copula", **DESIGN)).values())
    assert not any(name.encode() in held for name in real["psu"].unique())
