import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from replay import total_mu
from support import run, saved

import tabtwin


def regress(frame, seed=0, **options):
    return tabtwin.regress(
        frame, **{"target": "y", "noise": tabtwin.SeededNoise(seed), "seed": seed + 10**6, **options}
    )


def least_squares(frame, intercept=True):
    design = frame.drop("y", "bin", strict=False).to_numpy()
    return np.linalg.lstsq(np.column_stack([np.ones(len(design))] * intercept + [design]), frame["y"].to_numpy())[0]


def plane(rng, rows=2_000):
    a, b = rng.exponential(1, rows).clip(0, 6), rng.uniform(1_000, 1_050, rows)
    return pl.DataFrame({"a": a, "b": b, "y": -100 + a + 0.1 * b + rng.normal(size=rows)})


BOUNDS = {"a": (0, 6), "b": (1_000, 1_050), "y": (-4, 15)}
both_methods = pytest.mark.parametrize("method", ["binagg", "ssp"])


@both_methods
def test_intervals_cover_with_skew_unequal_scales_and_far_bounds(method):
    rng, covered = np.random.default_rng(0), []
    for seed in range(300):
        intervals = regress(plane(rng), seed, mu=1, bounds=BOUNDS, method=method).conf_int()
        covered.append(
            [low <= truth <= high for (low, high), truth in zip(intervals.values(), (-100, 1, 0.1), strict=True)]
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.045)


@both_methods
@pytest.mark.parametrize("intercept", [True, False])
def test_a_large_budget_gives_least_squares(method, intercept):
    frame = plane(np.random.default_rng(0), 20_000)
    fit = regress(frame, mu=100, bounds=BOUNDS, method=method, intercept=intercept)
    assert list(fit.params.values()) == pytest.approx(least_squares(frame, intercept), rel=0.01)
    assert fit.predict(frame) == pytest.approx(
        np.column_stack([np.ones(20_000)] * intercept + [frame["a"], frame["b"]]) @ list(fit.params.values())
    )
    assert fit.not_identified == []


@both_methods
def test_categorical_features_are_contrasts_with_the_first_level(method):
    rng, rows = np.random.default_rng(0), 8_000
    town, flag, x = rng.choice(["Aue", "Bex", "Cor"], rows), rng.random(rows) < 0.4, rng.random(rows)
    frame = pl.DataFrame(
        {
            "town": town,
            "flag": flag,
            "x": x,
            "y": 1 + 2 * (town == "Bex") - (town == "Cor") + 3 * flag + x + rng.normal(0, 0.3, rows),
        }
    )
    fit = regress(frame, epsilon=20, bounds={"x": (0, 1), "y": (-2, 9)}, method=method)
    assert fit.params == pytest.approx({"intercept": 1, "town[Bex]": 2, "town[Cor]": -1, "flag": 3, "x": 1}, abs=0.1)
    assert fit.privacy["delta"] == 1e-9
    assert sum(entry["delta"] for entry in fit.privacy["ledger"]) == pytest.approx(5e-10)
    with pytest.raises(tabtwin.TabtwinError, match="Under `mu`, categories must be declared"):
        regress(frame, mu=1, bounds={"x": (0, 1), "y": (-2, 9)})


@both_methods
@pytest.mark.parametrize("intercept", [True, False])
def test_synthetic_rows_give_the_same_coefficients_and_the_released_sums(method, intercept):
    fit = regress(plane(np.random.default_rng(0)), mu=1, bounds=BOUNDS, method=method, intercept=intercept)
    rows = fit.synthetic(seed=0)
    assert least_squares(rows, intercept) == pytest.approx(list(fit.params.values()), rel=1e-6)
    assert rows.height == fit.nobs
    if method == "binagg":
        released = tabtwin.regression.estimators.kept_bins(fit._release)[1]
        sums = (
            rows.group_by("bin")
            .agg(pl.len(), ((pl.col("a") - 3) / 3).sum(), ((pl.col("y") - 5.5) / 9.5).sum())
            .sort("bin")
        )
        assert sums.drop("bin").to_numpy() == pytest.approx(released[:, [0, 1, 3]], abs=1e-6)


@both_methods
def test_heavy_noise_and_collinearity_stay_finite_shrink_and_say_so(method):
    rng, scales = np.random.default_rng(0), 10.0 ** np.arange(-2, 6)
    units = rng.random((400, 8))
    units[:, 1] = 0.999 * units[:, 0] + 0.001 * units[:, 1]
    frame = pl.DataFrame(units * scales).with_columns(
        y=pl.Series(60 + units @ rng.uniform(10, 45, 8) + rng.normal(0, 10, 400))
    )
    bounds, errors = (
        {name: (0, scale) for name, scale in zip(frame.columns, scales, strict=False)} | {"y": (20, 350)},
        [],
    )
    for epsilon in (0.1, 10, 300):
        fits = [regress(frame, seed, epsilon=epsilon, bounds=bounds, method=method) for seed in range(25)]
        assert all(np.isfinite([*fit.params.values(), *fit.bse.values()]).all() for fit in fits)
        errors.append(np.median([np.std(fit.predict(frame) - frame["y"].to_numpy()) for fit in fits]))
        if epsilon < 100:
            assert np.mean([{"column_0", "column_1"} <= set(fit.not_identified) for fit in fits]) > 0.7
        if epsilon < 1:
            assert np.median([fit.predict(frame).std() for fit in fits]) < frame["y"].std()
            assert sum("shrunk towards the mean" in " ".join(fit.summary().split()) for fit in fits) == 25
    assert errors[0] > errors[1] > errors[2] < 13


@pytest.mark.parametrize("infinite", [False, True])
def test_private_bounds_ignore_an_outlier_and_are_paid_for(infinite):
    rng = np.random.default_rng(0)
    x = rng.normal(-50, 10, 20_000)
    frame = pl.DataFrame({"x": x, "y": 2 * x + rng.normal(0, 5, 20_000)})
    fit = regress(frame.with_columns(frame["x"].scatter(0, np.inf if infinite else 1e12)), epsilon=1)
    assert fit.params["x"] == pytest.approx(2, abs=0.15)
    assert total_mu(fit.privacy) == pytest.approx(fit.privacy["mu"])
    assert [entry["step"] for entry in fit.privacy["ledger"]][:2] == ["bounds: x", "bounds: x, closer"]


def test_when_the_budget_cannot_find_bounds_the_message_asks_for_them():
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(300, 15))).rename({"column_14": "y"})
    with pytest.raises(tabtwin.TabtwinError, match=r"column 'column_\d+'. Give it public bounds"):
        regress(frame, epsilon=1)


def test_missing_codes_are_kept_dropped_or_imputed_and_means_are_paid_for():
    rng, rows = np.random.default_rng(0), 20_000
    x = rng.uniform(0, 10, rows)
    frame = pl.DataFrame({"x": np.where(rng.random(rows) < 0.2, -200, x), "y": 3 * x + rng.normal(size=rows)})
    options = {
        "mu": 20,
        "method": "ssp",
        "schema": {"columns": {"x": {"bounds": [0, 10], "missing": [-200]}, "y": {"bounds": [-5, 35]}}},
    }
    keep, drop, impute = (regress(frame, missing=missing, **options) for missing in ("keep", "drop", "impute"))
    assert keep.params["x"] == pytest.approx(least_squares(frame)[1], abs=1e-3)
    assert (drop.params["x"], impute.params["x"]) == pytest.approx((3, 3), abs=0.08)
    assert (drop.nobs, impute.nobs) == pytest.approx((16_000, 20_000), abs=250)
    assert np.isnan(drop.predict(frame)).mean() == (frame["x"] == -200).mean()
    assert "imputing" in impute.privacy["ledger"][0]["step"]
    scaled = regress(frame, standardize=True, **options)
    assert scaled.params == pytest.approx({"intercept": 15, "x": 3 * x.std()}, abs=0.25)
    assert total_mu(scaled.privacy) == pytest.approx(20)


def test_the_command_writes_json_and_rows_and_its_seed_never_reaches_the_noise():
    tabtwin.write(plane(np.random.default_rng(0)), "t.csv")
    saved("s.toml", "".join(f"[columns.{name}]\nbounds = {list(ends)}\n" for name, ends in BOUNDS.items()))
    results = []
    for domain in (["--schema", "s.toml"], ["--schema", "s.toml"], ["--domain-from-data"]):
        outcome = run(
            "regress",
            "t.csv",
            "--target",
            "y",
            "--mu",
            1,
            *domain,
            "--seed",
            1,
            "--json",
            "r.json",
            "--synthetic",
            "rows.csv",
        )
        results.append(json.loads(Path("r.json").read_text()))
        assert ("excludes the domain" in " ".join(outcome.stdout.split())) == (len(domain) == 1)
    assert results[0]["coefficients"] != results[1]["coefficients"]
    assert results[0]["coefficients"]["intercept"].keys() >= {"estimate", "se", "low", "high"}
    assert total_mu(results[0]["privacy"]) == pytest.approx(1)
    assert least_squares(tabtwin.read("rows.csv")) == pytest.approx(
        [one["estimate"] for one in results[2]["coefficients"].values()]
    )


def test_seeded_noise_says_that_it_is_not_private():
    assert "NOT PRIVATE" in regress(plane(np.random.default_rng(0)), mu=1, bounds=BOUNDS).summary()
