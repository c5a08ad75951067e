"""The guarantee, by replay and by measurement. Each check is shown to catch a planted fault."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from replay import check_replay
from support import crossed, long, run, saved, unpacked

import tabtwin
from tabtwin.dp import dataset, domain, moments, spending
from tabtwin.dp.budget import Budget
from tabtwin.dp.ledger import Ledger
from tabtwin.tables.partitioned import InMemory


def uniform_table(features, rows=400, low=0, high=100):
    rng = np.random.default_rng(0)
    return pl.DataFrame({name: rng.uniform(low, high, rows) for name in [*(f"x{at}" for at in range(features)), "y"]})


def with_row(table, value):
    return pl.concat([table, pl.DataFrame({name: [float(value)] for name in table.columns})])


def regression(table, noise, ends=(0, 100), **options):
    bounds = dict.fromkeys(table.columns, ends) if ends else None
    return tabtwin.regress(table, target="y", mu=1, bounds=bounds, noise=noise, seed=0, **options)


def plant_root_d_fault(monkeypatch):
    """Each feature's sum gets the whole budget."""
    monkeypatch.setattr(moments, "_roots_of_varying", lambda fields, boxes: np.ones((len(boxes.low), fields.width)))


def plant_bounds_fault(monkeypatch):
    """Bounds are read from the rows."""

    def peeked(ledger, name, share, values):
        (part,) = values(lambda numbers: numbers)
        return float(np.nanmin(part)), float(np.nanmax(part))

    monkeypatch.setattr(domain, "private_bounds", peeked)


@pytest.mark.parametrize("method", ["binagg", "ssp"])
@pytest.mark.parametrize("ends", [(0, 100), (-100, 0), (-1, 100)])
@pytest.mark.parametrize("options", [{}, {"intercept": False, "missing": "impute", "standardize": True}])
def test_a_corner_row_moves_each_regression_statistic_by_its_sensitivity_and_no_more(method, ends, options):
    table = uniform_table(3, low=ends[0], high=ends[1])

    def job(rows, noise):
        return regression(rows, noise, ends, method=method, **options).to_json()

    assert check_replay(job, table, with_row(table, ends[1])) > 0.999
    for value in (ends[0], 1e9, np.inf, np.nan):
        check_replay(job, table, with_row(table, value))


@pytest.mark.parametrize("method", ["binagg", "ssp"])
def test_categorical_features_keep_to_their_sensitivity(method):
    table = tabtwin.example_table(600)["clinic", "sex", "smoker", "age", "cost"]
    schema = {"columns": {name: {"values": sorted(set(table[name]))} for name in ("clinic", "sex")}}

    def job(rows, noise):
        bounds = {"age": (18, 95), "cost": (0, 9_000)}
        return tabtwin.regress(
            rows, target="cost", mu=2, schema=schema, bounds=bounds, method=method, noise=noise, seed=0
        ).to_json()

    for clinic in ("Ridge", "Dunes", "unlisted"):
        check_replay(
            job, table, pl.concat([table, pl.DataFrame([(clinic, "M", True, 95, 9e3)], table.schema, orient="row")])
        )


def test_the_replay_catches_too_little_noise(monkeypatch):
    plant_root_d_fault(monkeypatch)
    with pytest.raises(AssertionError, match=r"feature sums moved 1\.73 times"):
        check_replay(
            lambda rows, noise: regression(rows, noise).to_json(), uniform_table(3), with_row(uniform_table(3), 100)
        )


def test_the_replay_passes_private_bounds_and_catches_bounds_read_from_the_rows(monkeypatch):
    table = uniform_table(2, 3_000)

    def job(rows, noise):
        return regression(rows, noise, None, method="ssp").to_json()

    check_replay(job, table, with_row(table, 1e6))
    plant_bounds_fault(monkeypatch)
    with pytest.raises(AssertionError, match="moved"):
        check_replay(job, table, with_row(table, 1e6))


def separation(before, after):
    """mu as the best linear test sees it. The test is chosen on half of the runs, and scored on the others."""
    half = len(before) // 2
    direction = (after[:half].mean(axis=0) - before[:half].mean(axis=0)) / (before[:half].var(axis=0) + 1e-12)
    scores = before[half:] @ direction, after[half:] @ direction
    return (scores[1].mean() - scores[0].mean()) / np.sqrt((scores[0].var() + scores[1].var()) / 2)


def measured_mu(method, features, runs=4_000):
    """From an empty table and one corner row. Runs whose tree stays one box have statistics that can be compared."""
    fields, budget = (
        moments.FieldLayout([0] * (features + 1), [False] * (features + 1)),
        Budget.requested(None, None, 1),
    )
    noise, rng, samples = tabtwin.SeededNoise(0), np.random.default_rng(0), []
    for rows in (np.zeros((features + 1, 0)), np.ones((features + 1, 1))):
        if method == "ssp":
            grams = np.array([moments.release_gram(Ledger(budget, noise), fields, rows).gram for _ in range(runs)])
            inner = np.arange(1, features + 2)
            grams[:, inner, inner] -= grams[:, :1, 0] / 2
            samples.append(grams[:, *np.triu_indices(features + 2)])
        else:
            releases = (moments.release_bins(Ledger(budget, noise), fields, InMemory([rows]), rng) for _ in range(runs))
            samples.append(np.array([release.sums[0] for release in releases if len(release.sums) == 1]))
    return separation(*samples)


@pytest.mark.parametrize(("method", "features"), crossed(["ssp", "binagg"], [3, 12]))
def test_a_worst_case_row_shows_a_mu_no_higher_than_stated(method, features):
    assert 0.78 < measured_mu(method, features) < 1.13  # the estimate's standard error is about 0.04


@pytest.mark.parametrize("features", [long(3), 12])
def test_the_measurement_catches_too_little_noise(features, monkeypatch):
    plant_root_d_fault(monkeypatch)
    assert measured_mu("binagg", features, 8_000 if features == 3 else 1_000) > 1.13


def test_the_measurement_catches_bounds_read_from_the_rows(monkeypatch):
    table, noise = uniform_table(1, 2_000), tabtwin.SeededNoise(0)

    def measured():
        fits = [
            [regression(rows, noise, None, method="ssp") for _ in range(150)] for rows in (table, with_row(table, 1e4))
        ]
        return separation(*(np.log([[fit.bse["intercept"], fit.bse["x0"]] for fit in side]) for side in fits))

    assert measured() < 1
    plant_bounds_fault(monkeypatch)
    assert measured() > 3


SCHEMA = """
[columns.id]
kind = "identifier"
[columns.town]
values = ["Aue", "Bex", "Cor"]
[columns.age]
kind = "integer"
bounds = [18, 90]
nullable = false
[columns.pay]
kind = "number"
[columns.day]
bounds = [2020-01-01, 2021-12-31]
[columns.ok]
kind = "boolean"
"""
ADDED_ROWS = {
    "a new category": "x9,MARKER,40,100.5,2020-05-05,true",
    "an outlier": "x9,Aue,987654,987654321.25,2999-01-01,true",
    "extra decimals": "x9,Aue,40.123456,100.123456789,2020-05-05 10:11:12,TRUE",
    "empty cells": "x9,,,,,",
    "text among numbers": "MARKER,Aue,MARKER,MARKER,MARKER,MARKER",
    "too few cells": "x9,Aue",
    "too many cells and another spelling": '"x9";"y",Aue,040,"1,000.5",05/05/2020,yes,MARKER,MARKER\r',
    "an overlong cell": "x9,Aue,40," + "9" * 200_000 + ",2020-05-05,true",
    "bytes that are no text": "x9,\udcff\0,inf,nan,2020-05-05,true",
}


def pay_file():
    rng, rows = np.random.default_rng(0), 1_500
    days = np.datetime64("2020-01-01") + rng.integers(700, size=rows)
    cells = zip(
        rng.choice(["Aue", "Bex"], rows), rng.integers(18, 70, rows), rng.normal(90, 9, rows), days, strict=True
    )
    return "id,town,age,pay,day,ok\n", "".join(
        f"r{at},{town},{age},{pay:.2f},{day},true\n" for at, (town, age, pay, day) in enumerate(cells)
    )


@pytest.mark.parametrize(("added", "method"), crossed(ADDED_ROWS, ["marginals", "binagg"]))
@pytest.mark.usefixtures("quick_marginals")
def test_from_file_to_file_one_added_row_changes_nothing_but_the_noisy_counts(method, added, monkeypatch):
    options = [
        "in.csv",
        "--mu",
        2,
        "--schema",
        saved("s.toml", SCHEMA),
        "--method",
        method,
        "--target",
        "pay",
        "--seed",
        0,
    ]
    options += ["--set", "components=16"] * (method == "marginals")

    def job(text, noise):
        Path("in.csv").write_bytes(text.encode(errors="surrogateescape"))
        monkeypatch.setattr(spending, "SecureNoise", lambda: noise)
        results = [run("fit", *options, "-o", "m.tabtwin"), run("synth", *options, "-o", "twin.csv", "--no-audit")]
        assert [result.exit_code for result in results] == [0, 0]
        return (
            [(result.stdout, result.stderr) for result in results],
            Path("m.tabtwin").read_bytes(),
            Path("twin.csv").read_bytes(),
        )

    header, body = pay_file()
    check_replay(job, header + body, header + ADDED_ROWS[added] + "\n" + body)


@pytest.mark.parametrize(
    ("added", "is_held"), crossed(["a new category", "an outlier", "text among numbers"], [False, True])
)
@pytest.mark.usefixtures("quick_marginals")
def test_with_its_audit_synth_releases_nothing_more_about_an_added_row(added, is_held, monkeypatch):
    header, body = pay_file()
    coins = np.append(np.random.default_rng(0).random(1_500) < 0.2, is_held)
    monkeypatch.setattr(dataset, "secret_coins", lambda count, chance: coins[:count])
    options = ["--mu", 2, "--schema", saved("s.toml", SCHEMA), "--set", "components=16", "--seed", 0]
    reports = []

    def job(text, noise):
        monkeypatch.setattr(spending, "SecureNoise", lambda: noise)
        result = run("synth", saved("in.csv", text), *options, "-o", "twin.csv", "--json", "audit.json")
        released, _ = result.stdout.split("For the owner alone")
        reports.append(Path("audit.json").read_text())
        return result.exit_code, released, Path("twin.csv").read_bytes()

    moved = check_replay(job, header + body, header + body + ADDED_ROWS[added] + "\n")
    assert (moved > 0) != is_held
    assert reports[0] != reports[1]  # which is why they are for the owner alone


def test_undeclared_categories_leave_no_trace_of_a_lone_one():
    table = pl.DataFrame({"town": ["Aue", "Bex"] * 1_000, "ok": [True, False] * 1_000})

    def job(rows, noise):
        return unpacked(tabtwin.fit(rows, epsilon=3, seed=0, noise=noise))

    check_replay(job, table, pl.concat([table, table[:1]]))
    lone = pl.concat([table, pl.DataFrame({"town": ["MARKER"], "ok": [True]})])
    for seed in range(3):
        content = b"".join(job(lone, tabtwin.SeededNoise(seed)).values())
        assert b"Bex" in content
        assert b"MARKER" not in content
