import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier
from support import fit, run, with_gaps

import tabtwin
from tabtwin.auditing import estimates, neighbours
from tabtwin.auditing.alignment import align
from tabtwin.auditing.embedding import RowEmbedding
from tabtwin.auditing.fidelity.marginals import ks_distance
from tabtwin.auditing.levels import Graded, worst
from tabtwin.auditing.measuring import AuditPlan, measure_audit
from tabtwin.auditing.utility.tstr import UtilityOptions
from tabtwin.io.formats import as_table
from tabtwin.report.data import audit as audit_data
from tabtwin.report.findings.advice import Making
from tabtwin.schema.spec import Schema


def thirds(frame):
    size = frame.height // 3
    return frame[:size], frame[size : 2 * size], frame[2 * size :]


def figures(node):
    if isinstance(node, dict) and "value" in node and ("low" in node or "reason" in node):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from figures(child)


@given(st.integers(0, 2**32))
def test_fast_measures_agree_with_plain_ones(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(0.3, 1, 40).round(1), rng.normal(0, 1, 55).round(1)
    assert estimates.auc(first, second)[0] == pytest.approx(
        metrics.roc_auc_score([1] * 40 + [0] * 55, np.append(first, second))
    )
    assert ks_distance(np.append(first, [np.nan] * 60), first) == pytest.approx(0.6)
    queries, points = rng.random((30, 5), np.float32), rng.random((60, 5), np.float32)
    for count in (2, 9):
        plain = np.sort(cdist(queries, points))[:, :count]
        assert neighbours.nearest_among_all(queries, points, count)[0] == pytest.approx(plain, abs=1e-5)
        assert neighbours.nearest_distances(queries, points, count) == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize("weights", [None, {"many": 0.3, "few": 2.0}])
def test_the_search_by_cells_finds_the_nearest_of_all_rows(weights, monkeypatch):
    monkeypatch.setattr(neighbours, "WORTH_CELLS", 0)
    rng = np.random.default_rng(0)
    labels = {"many": rng.geometric(0.1, 1_500), "few": rng.integers(3, size=1_500), "two": rng.integers(2, size=1_500)}
    frame = pl.DataFrame({name: [f"k{code}" for code in codes] for name, codes in labels.items()})
    train, holdout, twin = thirds(frame.with_columns(pl.DataFrame(rng.normal(size=(1_500, 4)))))
    twin = twin.with_columns(twin["many"].scatter(range(40), "new"))
    tables = align(as_table(train), as_table(twin), as_table(holdout), Schema())
    embedding = RowEmbedding(tables)
    real, synthetic = (embedding.points(rows, weights) for rows in (tables.real, tables.synthetic))
    assert len(np.unique(real.cells)) > 10
    for queries, points in ((real, synthetic), (synthetic, real)):
        plain = np.sort(cdist(queries.coordinates, points.coordinates))[:, :3]
        assert neighbours.nearest(queries, points, 3)[0] == pytest.approx(plain, abs=1e-3)


def test_the_auc_interval_covers():
    rng, truth = np.random.default_rng(0), stats.norm.cdf(0.5 / 2**0.5)
    results = [estimates.auc(rng.normal(0.5, 1, 200), rng.normal(0, 1, 80)) for _ in range(600)]
    assert 0.91 < np.mean([abs(value - truth) < 1.96 * error for value, error in results]) < 0.985


def test_awkward_columns_give_numbers_or_reasons_and_collapses_fail():
    rng, rows = np.random.default_rng(0), 900
    columns = {
        "same": [1] * rows,
        "x": rng.normal(size=rows),
        "y": rng.normal(size=rows),
        "gaps": with_gaps(rng.random(rows), rng.random(rows) < 0.1),
    }
    train, holdout, fresh = thirds(pl.DataFrame(columns).with_columns(nothing=pl.lit(None, pl.Float64)))
    broken = fresh.with_columns(x=0.5, y=pl.lit(None, pl.Float64)).with_row_index("Unnamed: 0")
    for name, frame in {"train": train, "holdout": holdout, "twin": broken[broken.columns[::-1]]}.items():
        tabtwin.write(frame, f"{name}.csv")
    outcome = run(
        "audit",
        "train.csv",
        "twin.csv",
        "--holdout",
        "holdout.csv",
        "--json",
        "a.json",
        "--report",
        "a.html",
        "--strict",
    )
    with open("a.json") as stream:  # noqa: PTH123
        result = json.load(stream, parse_constant=pytest.fail)
    assert outcome.exit_code == 3
    assert all(
        one["reason"] if one["value"] is None else one["low"] <= one["value"] <= one["high"] for one in figures(result)
    )
    assert {one["column"]: one["collapsed"] for one in result["fidelity"]["columns"] if one["level"] == "fail"} == {
        "x": "constant",
        "y": "empty",
    }
    assert "'Unnamed: 0'" in " ".join(result["notes"])


def test_one_broken_pair_among_two_hundred_is_named():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(6_000, 20))
    values[:, 7] = 0.95 * values[:, 3] + 0.31 * values[:, 7]
    train, holdout, fresh = thirds(pl.DataFrame(values).with_row_index("id"))
    result = tabtwin.audit(train, fresh.with_columns(pl.col("column_7").shuffle(0)), holdout).to_dict()
    assert result["verdict"]["fidelity"] == "fail"
    assert [pair["columns"] for pair in result["fidelity"]["pairs"] if pair["level"] != "pass"] == [
        ["column_3", "column_7"]
    ]
    assert {one["column"] for one in result["fidelity"]["giveaways"][:2]} == {"column_3", "column_7"}
    for key in ("detection_auc", "association_rmsr", "marginal_fidelity", "correlation_fidelity", "pair_distance"):
        assert {"baseline", "better"} <= result["fidelity"][key].keys()


def test_broken_rules_missing_patterns_and_lost_regions_are_reported():
    train, holdout, fresh = thirds(tabtwin.example_table(4_500))
    spoiled = fresh.with_columns(
        pl.col("cigarettes", "bmi").shuffle(0), discharged=pl.col("admitted") - pl.duration(days=1)
    )
    result = tabtwin.audit(train, spoiled, holdout, target="cost").to_dict()["fidelity"]
    assert {one["rule"]: one["violations"]["count"] for one in result["rules"]}["admitted <= discharged"] == 1_500
    assert result["missing_patterns"]["value"] > result["missing_patterns"]["baseline"]
    result = tabtwin.audit(train, fresh.filter(pl.col("clinic") != "Ridge"), holdout, target="cost").to_dict()[
        "fidelity"
    ]
    assert ("clinic", "Ridge") in [(one["column"], one["value"]) for one in result["lacking_classes"]]
    assert "Ridge" in result["lacking_regions"][0]["description"]


def test_one_sided_levels_and_missing_targets_are_scored_and_counted():
    train, holdout, fresh = thirds(tabtwin.example_table(3_000)["age", "systolic", "clinic", "readmitted"])
    holdout = holdout.with_columns(
        holdout["clinic"].scatter([0, 1, 2], "Only here"), holdout["readmitted"].scatter(range(7), None)
    )
    result = tabtwin.audit(
        train, fresh.with_columns(fresh["clinic"].scatter([0, 1], "Made up")), holdout, target="readmitted"
    ).to_dict()
    assert (result["utility"]["test_rows"], result["utility"]["trivial"]["value"]) == (993, 0.5)
    assert result["utility"]["tstr"]["value"] > 0.58
    assert any(note.startswith("7 holdout row(s) have no readmitted") for note in result["notes"])


def test_utility_for_a_number_with_every_model_and_repeated_draws():
    train, holdout, _ = thirds(tabtwin.example_table(3_000)["age", "bmi", "smoker", "systolic"])
    model = fit(train, "copula")
    utility = tabtwin.audit(train, model.sample(seed=9), holdout, target="systolic", model=model).to_dict()["utility"]
    assert (utility["metric"], utility["draws"]["count"]) == ("R²", 3)
    assert list(utility["models"]) == ["boosted trees", "random forest", "linear"]
    assert all(0.88 < one["ratio"]["value"] < 1.12 for one in utility["models"].values())
    assert utility["reverse"]["value"] == pytest.approx(utility["trtr"]["value"], abs=0.12)
    assert utility["coefficients"]["same_sign"] == utility["coefficients"]["clear_effects"] >= 3


@pytest.mark.parametrize("metric", [None, "accuracy", metrics.roc_auc_score, metrics.f1_score])
def test_the_users_estimator_and_metric_give_the_scores_that_they_would_get(metric):
    rng = np.random.default_rng(0)
    x = rng.integers(30, size=900)
    train, holdout, fresh = thirds(pl.DataFrame({"x": x, "y": x + rng.normal(0, 6, 900) > 20}))
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    utility = tabtwin.audit(train, fresh, holdout, target="y", estimator=tree, metric=metric).to_dict()["utility"]
    scorer = metrics.get_scorer(
        {None: "roc_auc", "accuracy": "accuracy", metrics.roc_auc_score: "roc_auc"}.get(metric, "f1")
    )
    for key, source in (("trtr", train), ("tstr", fresh)):
        expected = scorer(
            tree.fit(source[["x"]].to_numpy(), source["y"]), holdout[["x"]].to_numpy(), holdout["y"].to_numpy()
        )
        assert utility[key]["value"] == pytest.approx(expected, abs=1e-4)


def test_natural_duplicates_are_no_leak():
    frame = pl.DataFrame(np.random.default_rng(0).integers(2, size=(2_250, 3)))
    result = tabtwin.audit(frame[:1_000], frame[1_000:2_000], frame[2_000:]).to_dict()
    assert result["verdict"]["privacy"] == "pass"
    assert result["privacy"]["exact_copies"]["value"] == result["privacy"]["exact_copies"]["baseline"] == 1
    assert all(
        0 <= one["low"] <= one["high"] <= 1
        for key, one in result["privacy"].items()
        if "auc" in key and one["value"] is not None
    )


def test_a_small_holdout_still_tells_copies_from_a_fresh_draw():
    real = tabtwin.example_table(2_250).drop("patient_id")
    train, fresh, holdout = real[:1_000], real[1_000:2_000], real[2_000:]
    assert tabtwin.audit(train, fresh, holdout, target="cost").verdict["privacy"] == "pass"
    assert (
        tabtwin.audit(train, pl.concat([train[:50], fresh[50:]]), holdout, target="cost").verdict["privacy"] == "fail"
    )


def test_every_planted_copy_is_found_in_a_wide_table():
    train, holdout, fresh = thirds(pl.DataFrame(np.random.default_rng(0).normal(size=(3_600, 120))))
    privacy = tabtwin.audit(
        train, pl.concat([train[:50], fresh[50:]]), holdout[:300], target="column_0", estimator="linear"
    ).to_dict()["privacy"]
    assert privacy["exact_copies"]["count"] == privacy["near_copies"]["count"] == 50


def test_repeated_people_get_a_warning_and_no_false_alarm():
    people = tabtwin.example_table(1_800)
    train, holdout, fresh = (pl.concat([part, part, part[:200]]) for part in thirds(people))
    result = tabtwin.audit(train, fresh, holdout, target="systolic").to_dict()
    assert "rows are not people" in result["notes"][0]
    assert result["verdict"] == {"fidelity": "pass", "utility": "pass", "privacy": "pass"}


def test_frequent_visitors_do_not_give_a_faithful_twin_away():
    rng = np.random.default_rng(0)
    visits = rng.choice([1, 6], 3_000, p=[0.7, 0.3])
    person = np.repeat(np.arange(len(visits)), visits)
    cost = rng.normal(10 * visits[person], 5).round(1)
    table = pl.DataFrame({"patient_id": person, "cost": cost, "wait": rng.random(len(person)).round(3)})
    train, holdout, fresh = (table.filter(pl.col("patient_id") % 3 == part) for part in range(3))
    assert tabtwin.audit(train, fresh, holdout).to_dict()["fidelity"]["detection_auc"]["value"] < 0.57


def test_compare_ranks_methods_and_never_recommends_a_leak():
    result = tabtwin.compare(tabtwin.example_table(1_200), ["independent", "copula"], target="cost", seed=0)
    assert result.recommended == "copula"
    assert "<svg" in result.to_html()


def test_compare_passes_over_a_better_method_that_fails_on_privacy(monkeypatch):
    grade = audit_data.grade_audit
    graded = []

    def failing_first(results):
        grades = grade(results)
        graded.append(grades)
        return grades if len(graded) > 1 else replace(grades, privacy=replace(grades.privacy, unchecked="fail"))

    monkeypatch.setattr(audit_data, "grade_audit", failing_first)
    real = tabtwin.example_table(1_200)["age", "systolic", "cost"]
    assert tabtwin.compare(real, ["copula", "independent"], target="cost", seed=0).recommended == "independent"
    graded.clear()
    assert tabtwin.compare(real, ["copula"], target="cost", seed=0).recommended is None


def levels_in(grades):
    if isinstance(grades, str):
        return [grades]
    if isinstance(grades, Graded):
        return [grades.level]
    return [
        level for one in (grades if isinstance(grades, list) else vars(grades).values()) for level in levels_in(one)
    ]


def test_no_graded_check_is_left_out_of_its_verdict():
    train, holdout, fresh = thirds(tabtwin.example_table(1_500))
    shuffled = pl.DataFrame([column.shuffle(seed) for seed, column in enumerate(fresh.get_columns())])
    plan = AuditPlan(schema=Schema(), seed=0, utility=UtilityOptions(target="cost"))
    seen = set()
    for twin in (fresh, shuffled, train, fresh[:40], fresh.drop("bmi"), fresh.filter(sex="F")):
        results = measure_audit(*map(as_table, (train, twin, holdout)), plan)
        grades = audit_data.grade_audit(results)
        verdict = audit_data.audit_data(results, Making())["verdict"]
        assert verdict == {layer: worst(*levels_in(getattr(grades, layer))) for layer in verdict}
        seen.update(verdict.values())
    assert seen == {"pass", "inconclusive", "warn", "fail"}
