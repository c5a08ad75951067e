"""The audit's comparisons of regressions, and `combine`."""

import functools
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from effect_tables import trial
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fit, need_module, run

import tabtwin
from tabtwin.analysis.formula import parse_formula
from tabtwin.analysis.running import fit_real
from tabtwin.schema.spec import ColumnSchema, Schema

MODEL = "ols: pressure ~ treated + age * female + site"


@pytest.fixture(autouse=True)
def smf():
    need_module("statsmodels")
    return pytest.importorskip("statsmodels.formula.api")


@functools.cache
def study(seed=0):
    rng = np.random.default_rng([seed, 1])
    rows = trial(1_200, seed)
    return rows.with_columns(
        days=(rng.exponential(100, 1_200) * np.exp(0.4 * rows["treated"].to_numpy())).round(1),
        visits=rng.poisson(np.exp(rows["age"].to_numpy() / 60)),
        answer=pl.col("event").replace_strict({0: "no", 1: "yes"}),
    )


def estimates(text, frame, people=None):
    schema = Schema(dict.fromkeys(frame.columns, ColumnSchema()))
    return fit_real(text, frame, np.arange(frame.height) if people is None else people, schema).estimates


def audited(twin, **options):
    return tabtwin.audit(trial(2_000, 0), twin, trial(500, 1), **options)


def shrunk(frame, share_kept):
    """Each column is shuffled in some rows, which leaves the marginals and weakens every relation."""
    rng = np.random.default_rng(0)
    moved = {name: rng.random(frame.height) > share_kept**0.5 for name in frame.columns}
    return pl.DataFrame(
        {name: np.where(moved[name], rng.permutation(frame[name].to_list()), frame[name].to_list()) for name in moved}
    )


@pytest.mark.parametrize(
    ("text", "family", "formula"),
    [
        (MODEL, "ols", "pressure ~ treated + age * female + site"),
        ("ols: log(weight) ~ site:age + I(age^2)", "ols", "np.log(weight) ~ site:age + I(age ** 2)"),
        ("LOGIT: answer ~ (site + C(female)) * age", "logit", "event ~ (site + C(female)) * age"),
        ('logit: site = "west" ~ pressure', "logit", "I(1 * (site == 'west')) ~ pressure"),
        ("poisson: visits ~ age + `site`", "poisson", "visits ~ age + site"),
    ],
)
def test_a_formula_gives_what_statsmodels_gives(smf, text, family, formula):
    model = getattr(smf, family)(formula, study().to_pandas())
    expected = model.fit() if family == "ols" else model.fit(disp=False)
    found = estimates(text, study())
    assert {name: one.value for name, one in found.items()} == pytest.approx(dict(expected.params), rel=1e-4)
    assert {name: one.error for name, one in found.items()} == pytest.approx(dict(expected.bse), rel=1e-3)


def test_cox_and_mixed_models_give_what_statsmodels_gives(smf):
    frame = study().to_pandas()
    cox = smf.phreg("days ~ treated + age", frame, status=frame["event"].to_numpy()).fit()
    found = estimates("cox: days | answer ~ treated + age", study())
    assert np.transpose(list(found.values())) == pytest.approx(np.array([cox.params, cox.bse]), rel=1e-4)
    people = np.arange(1_200) // 8
    frame["pressure"] += np.random.default_rng(0).normal(0, 9, 150)[people]
    mixed = smf.mixedlm("pressure ~ age", frame, groups=people).fit()
    found = estimates("mixed: pressure ~ age", study().with_columns(pressure=frame["pressure"].to_numpy()), people)
    assert found["age"] == pytest.approx((mixed.params["age"], mixed.bse["age"]), rel=1e-3)


def test_a_shrunken_twin_is_not_offered_in_place_of_the_real_table():
    result = audited(shrunk(trial(6_000, 2), 0.65))
    figures = result.to_dict()
    assert figures["utility"]["effects"]["kept"]["value"] == pytest.approx(0.62, abs=0.2)
    assert any("of their real size" in one["text"] for one in figures["findings"]["utility"])
    assert "You can use this twin in place" not in repr(result)


def test_the_default_twin_keeps_its_effects_and_agrees_with_an_analysis(smf):
    def own(frame):
        return smf.logit("event ~ treated + age", frame).fit(disp=False)

    result = audited(fit(trial(2_000, 0)).sample(10_000, seed=0), analyses=[MODEL, own])
    figures = result.to_dict()
    assert figures["utility"]["effects"]["kept"]["value"] > 0.9
    assert [one["verdict"] for one in figures["analyses"]] == ["pass", "pass"]
    term = figures["analyses"][1]["terms"]["treated"]
    assert term["real"] == pytest.approx(own(trial(2_000, 0).to_pandas()).params["treated"], rel=1e-4)
    assert term["agrees"]
    assert 0.5 < term["overlap"] < 1
    assert "Analysis  PASS  6 of 6 terms agree, intervals overlap" in repr(result)
    assert result.to_html().count("Real and synthetic estimates") > 10


def test_a_reversed_effect_fails_and_a_twin_that_cannot_be_analysed_does_too():
    twin = trial(2_000, 2).with_columns(treated=1 - pl.col("treated"), event=0)
    figures = audited(twin, analyses=[MODEL, "logit: event ~ age"]).to_dict()
    assert [one["verdict"] for one in figures["analyses"]] == ["fail", "fail"]
    assert not figures["analyses"][0]["terms"]["treated"]["agrees"]
    assert figures["analyses"][1]["terms"]["age"]["twin"] is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pressure ~ age", "Begin it with one of ols"),
        ("ols: pressure ~ agee", "'age'"),
        ("ols: pressure ~ __import__('os').mkdir('ran')", "not __import__"),
        ("ols: site ~ age", "holds labels"),
        ("logit: site ~ age", "Name the one that counts"),
        ("cox: days ~ age", "a time and an event"),
        ("logit: answer ~ event", "does not converge"),
        ("ols: pressure ~ answer + event", "does not converge in event"),
        ("mixed: pressure ~ age", "--person"),
    ],
)
def test_a_bad_analysis_is_refused_before_the_fit(text, cause):
    tabtwin.write(study(), "study.csv")
    result = run("synth", "study.csv", "-o", "twin.csv", "--analysis", text)
    assert result.exit_code == 2
    assert cause in " ".join(result.stderr.split())
    assert [path.name for path in Path().iterdir()] == ["study.csv"]


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(tabtwin.TabtwinError, match=r"tabtwin\[analysis\]"):
        tabtwin.compare("no such file.csv", analyses=[MODEL])


def test_synth_and_compare_give_a_line_for_each_analysis():
    tabtwin.write(study(), "study.csv")
    both = ["--analysis", MODEL, "--analysis", "cox: days | event ~ treated", "--seed", 0, "--json", "out.json"]
    assert run("synth", "study.csv", "-o", "twin.csv", "--method", "copula", *both).stdout.count("Analysis ") == 2
    said = run("compare", "study.csv", "--methods", "independent", "--report", "out.html", *both).stdout
    assert said.count("independent: Analysis ") == 2
    assert json.loads(Path("out.json").read_text())["candidates"][0]["analyses"][0]["verdict"] != "pass"


@pytest.mark.usefixtures("quick_marginals")
def test_under_a_budget_an_analysis_that_the_rows_defeat_does_not_stop_the_run():
    tabtwin.write(study(), "study.csv")
    budget = ["--epsilon", 5, "--domain-from-data"]
    result = run("synth", "study.csv", "-o", "twin.csv", *budget, "--analysis", "logit: answer ~ event")
    assert (result.exit_code, "Analysis  INCONCLUSIVE" in result.stdout) == (0, True)


def test_any_text_parses_or_gives_our_own_error():
    parsed = []
    words = st.sampled_from(["a", "b", "`c d`", "log(a)", "C(b)", "(a + b)", "(", ")", "I(", "1", "'", "é\0"])

    @settings(max_examples=300)
    @given(st.lists(st.tuples(words, st.sampled_from("+++**::~|")), max_size=3), words)
    def check(pairs, last):
        try:
            parsed.append(bool(parse_formula(f"ols: y ~ {' '.join(map(' '.join, pairs))} {last}").terms))
        except tabtwin.TabtwinError:
            parsed.append(False)

    check()
    assert 0.1 < np.mean(parsed) < 0.9


def test_combined_intervals_cover_where_a_twins_own_do_not(smf):
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    covered = []
    for _ in range(300):
        mean = rng.normal(size=50).mean()  # an exact generator, fitted on 50 real rows
        fits = [sm.OLS(rng.normal(mean, size=400), np.ones(400)).fit() for _ in range(2)]
        intervals = tabtwin.combine(fits, real_rows=50).conf_int().to_numpy(), fits[0].conf_int()
        covered.append([low < 0 < high for ((low, high),) in intervals])
    combined, naive = np.mean(covered, axis=0)
    assert 0.9 < combined < 0.99
    assert naive < 0.65


def test_combine_counts_rows_with_missing_values_and_refuses_unlike_results(smf):
    frame = study().to_pandas()
    frame.loc[::2, "age"] = np.nan
    result = smf.ols("pressure ~ age", frame).fit()
    assert tabtwin.combine([result], real_rows=400).bse["age"] == pytest.approx(2 * result.bse["age"])
    cox = smf.phreg("days ~ treated", frame, status=frame["event"].to_numpy()).fit()
    assert tabtwin.combine([cox], real_rows=400).bse["treated"] == pytest.approx(2 * cox.bse[0])
    with pytest.raises(tabtwin.TabtwinError, match="Not every result has the terms"):
        tabtwin.combine([result, cox], real_rows=400)


def test_a_regression_on_two_labels_says_which_is_one():
    options = {"mu": 50, "domain_from_data": True, "noise": tabtwin.SeededNoise(0), "method": "ssp"}
    result = tabtwin.regress(study(), target="answer", features=["event"], **options)
    assert "linear probability model: answer = yes counts as 1" in result.summary()
    assert result.params["event"] == pytest.approx(1, abs=0.05)
