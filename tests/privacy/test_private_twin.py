import json
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from replay import total_mu
from support import fit, run, saved, share, unpacked

import tabtwin
from tabtwin.methods.marginals.mixture import Measurement, MixtureFit


def private(data, columns, rules=None, **options):
    return fit(data, "marginals", schema={"columns": columns, "rules": rules or {}}, domain_from_data=False, **options)


def test_the_mixture_gradient_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    views = [(0, np.eye(3)), (1, np.eye(2)), (2, np.eye(4)), (2, np.kron(np.eye(2), np.ones(2)))]
    mixture = MixtureFit([rng.dirichlet(np.ones(size)) for size in (3, 2, 4)], views, [1, 1, 0.5], 5, rng)
    mixture._logits = start = mixture._logits.astype(float)
    shapes = {(2,): (4,), (0, 1): (3, 2), (0, 1, 3): (3, 2, 2)}
    measurements = [Measurement(clique, rng.random(shape) / 5, np.array(3.0)) for clique, shape in shapes.items()]
    gradient, numeric = mixture.loss_and_gradient(measurements)[1], []
    for step in 1e-6 * np.eye(start.size).reshape(-1, *start.shape):
        losses = []
        for mixture._logits in (start + step, start - step):
            losses.append(mixture.loss_and_gradient(measurements)[0])
        numeric.append((losses[0] - losses[1]) / 2e-6)
    assert gradient.ravel() == pytest.approx(numeric, abs=1e-6)


def test_a_spike_gets_a_bin_of_its_own():
    rng, rows = np.random.default_rng(0), 30_000
    lot = rng.random(rows)
    real = pl.DataFrame(
        {"gain": np.select([lot < 0.6, lot < 0.85], [0, 31_337], rng.integers(1_000, 90_000, rows)), "ok": lot < 0.7}
    )
    drawn = private(real, {"gain": {"bounds": [0, 100_000]}}, epsilon=2).sample(seed=0)
    assert (share(drawn["gain"] == 0), share(drawn["gain"] == 31_337)) == pytest.approx((0.6, 0.25), abs=0.02)
    assert drawn.filter(gain=0)["ok"].mean() > 0.95
    assert 0 < abs(drawn.height - rows) < 300


def test_quality_rises_with_the_budget():
    real = tabtwin.example_table(20_000)["sex", "age", "clinic", "smoker", "bmi", "systolic", "cost", "readmitted"]
    errors = [
        tabtwin.rmsr(
            tabtwin.mixed_matrix(real), tabtwin.mixed_matrix(fit(real, "marginals", epsilon=epsilon).sample(seed=0))
        )
        for epsilon in (0.05, 1, 1_000)
    ]
    assert errors[0] > errors[1] > errors[2]
    assert errors[1] < 0.05


def test_a_warning_says_when_noise_will_dominate():
    with pytest.warns(tabtwin.TabtwinWarning, match="Noise will dominate"):
        fit(pl.DataFrame(np.random.default_rng(0).integers(9, size=(180, 80))), "marginals", epsilon=0.1)
    with warnings.catch_warnings(action="error"):
        fit(tabtwin.example_table(10_000)["sex", "age"], "marginals", epsilon=1)


@pytest.mark.parametrize("rows", [0, 1, 4])
@pytest.mark.parametrize("method", ["marginals", "binagg"])
def test_a_tiny_table_gives_rows_inside_the_domain_with_no_gaps(method, rows):
    real = pl.DataFrame({name: [0, 1, 1, 0][:rows] for name in "abc"}, dict.fromkeys("abc", pl.Int64))
    schema = {"columns": {name: {"values": [0, 1], "nullable": False} for name in "abc"}}
    drawn = fit(real, method, schema=schema, domain_from_data=False, epsilon=1, target="c").sample(500, seed=0)
    assert set(drawn.to_numpy().ravel()) <= {0, 1}


def test_declared_rules_and_public_mappings_are_kept_and_none_is_read_from_the_rows():
    real = tabtwin.example_table(4_000)["clinic", "region", "admitted", "discharged", "smoker", "cigarettes"]
    regions = dict(real["clinic", "region"].rows())
    dates = {"bounds": ["2023-01-01", "2025-02-01"], "nullable": False}
    columns = {
        "clinic": {"values": sorted(regions)},
        "region": {"values": ["City", "Coast", "Hills"]},
        "admitted": dates,
        "discharged": dates,
        "cigarettes": {"bounds": [1, 40]},
    }
    keep = ["admitted <= discharged", "cigarettes is empty exactly when smoker = false"]
    assert private(real, columns).rules == []
    with pytest.raises(tabtwin.TabtwinError, match="may not be read from the rows"):
        private(real, columns, {"keep": ["clinic -> region"]})
    drawn = private(
        real, columns, {"keep": keep, "mappings": [{"from": "clinic", "to": "region", "values": regions}]}
    ).sample(seed=0)
    assert set(drawn["clinic", "region"].rows()) == set(regions.items())
    assert (drawn["cigarettes"].is_null() != drawn["smoker"]).all()
    nights = (drawn["discharged"] - drawn["admitted"]).dt.total_days()
    assert (nights.min(), nights.median()) == pytest.approx((0, 3), abs=1)


def test_the_ledger_sums_to_the_request_and_no_seed_is_saved():
    real = tabtwin.example_table(500)["sex", "age", "cost"]
    first, second = (tabtwin.fit(real, epsilon=1, domain_from_data=True, seed=987654321) for _ in range(2))
    privacy = first.to_dict()["privacy"]
    assert (privacy["epsilon"], privacy["delta"], privacy["private"]) == (1, 1e-9, True)
    assert total_mu(privacy) == pytest.approx(privacy["mu"])
    assert "100.0%" in first.inspect()
    assert unpacked(first) != unpacked(second)
    assert b"987654321" not in unpacked(first)["model.json"]


def test_a_draft_counts_as_domain_from_data_until_its_marks_are_removed():
    tabtwin.write(tabtwin.example_table(600), "t.csv")
    run("schema", "t.csv", "-o", "draft.toml")
    saved("public.toml", Path("draft.toml").read_text().replace("\nfrom_data = true", ""))
    for name, excluded in (("draft.toml", True), ("public.toml", False)):
        said = run("synth", "t.csv", "-o", "twin.csv", "--epsilon", 5, "--schema", name, "--no-audit").stdout
        assert ("excludes the domain" in " ".join(said.split())) == excluded
        assert tabtwin.read("twin.csv").columns == tabtwin.read("t.csv").columns


def test_synth_says_what_may_be_released_and_what_is_for_the_owner():
    tabtwin.write(tabtwin.example_table(2_000)["sex", "age", "systolic"], "t.csv")
    said = run("synth", "t.csv", "-o", "twin.csv", "--epsilon", 5, "--domain-from-data", "--json", "a.json").stdout
    released, private_part = said.split("For the owner alone")
    assert released.startswith("Wrote twin.csv")  # the domain was read from the rows
    assert "Report (owner only): twin.report.html" in private_part
    assert tabtwin.read("twin.csv").height == pytest.approx(2_000, abs=200)
    assert json.loads(Path("a.json").read_text())["rows"]["holdout"] == pytest.approx(400, abs=130)


def test_nothing_is_guessed_from_a_text_file():
    tabtwin.write(tabtwin.example_table(50)["sex", "age"], "t.csv")
    assert "--domain-from-data" in run("fit", "t.csv", "-o", "m", "--epsilon", 1).stderr
    saved("s.toml", "[columns.age]\nbounds = [0, 99]")
    assert "no kind for 'sex'" in run("fit", "t.csv", "-o", "m", "--epsilon", 1, "--schema", "s.toml").stderr


def test_compare_plots_utility_against_the_budget(monkeypatch):
    monkeypatch.setattr("tabtwin.dp.spending.SecureNoise", lambda: tabtwin.SeededNoise(0))
    tabtwin.write(tabtwin.example_table(3_000)["age", "bmi", "systolic"], "t.csv")
    run(
        "compare",
        "t.csv",
        "--epsilon",
        "0.02,3",
        "--domain-from-data",
        "--target",
        "systolic",
        "--report",
        "c.html",
        "--json",
        "c.json",
    )
    ratios = {one["epsilon"]: one["ratio"]["value"] for one in json.loads(Path("c.json").read_text())["candidates"]}
    assert ratios[3] > ratios[0.02]
    assert "privacy budget ε" in Path("c.html").read_text(encoding="utf-8")
