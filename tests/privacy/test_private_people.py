"""What a twin keeps under a budget for each person, what its owner is told, and what its certificate says."""

import hashlib
import json
import math
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tomli_w
from clinic import HISTORY, RELATED, clinic
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp, norm
from support import run, saved

import tabtwin
from tabtwin.dataset.declared_families import plan_related
from tabtwin.dp.capping import kept_rows
from tabtwin.dp.design import clipped_sum
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.linked.private.bins import NoisyBins
from tabtwin.linked.private.tails import with_tails
from tabtwin.methods.marginals.binning import denoised
from tabtwin.schema.toml_file import as_schema

pytestmark = pytest.mark.filterwarnings("ignore::tabtwin.TabtwinWarning")
REGRESS = ["regress", "real.csv", "--target", "cost", "--schema", "public.toml", "--epsilon", 3]


def figures(tables):
    visits = tables["visits"].sort("id", "day").filter(pl.int_range(pl.len()).over("id") < 5)
    rows = visits.join(tables["people"], on="id").with_columns(
        before=pl.col("cost").shift().over("id"), count=pl.len().over("id"), is_bex=pl.col("town") == "Bex"
    )
    people = rows.unique("id")
    return people["count"], {
        "level": rows.drop_nulls().select(pl.corr("cost", "before")).item(),
        "cost by town": rows.select(pl.corr("cost", "is_bex")).item(),
        "count by town": people.select(pl.corr("count", "is_bex")).item(),
    }


def test_a_twin_keeps_counts_levels_and_what_a_parent_says_of_its_children(monkeypatch):
    monkeypatch.setattr("tabtwin.linked.private.simulation.SIMULATED_PEOPLE", 3_000)
    real = clinic(6_000)
    model = tabtwin.fit(real, schema=RELATED, epsilon=3, seed=0, noise=tabtwin.SeededNoise(0))
    twin = model.sample(seed=0)
    real_counts, wanted = figures(real)
    counts, found = figures(twin)
    assert ks_2samp(real_counts, counts).statistic < 0.06
    assert found == pytest.approx(wanted, abs=0.15)
    assert min(wanted.values()) > 0.45
    assert twin["people"]["id"].is_unique().all()
    assert twin["visits"].join(twin["people"], on="id", how="anti").is_empty()
    assert twin["visits"]["id"].value_counts()["count"].max() == 5
    assert twin["people"].height == pytest.approx(6_000, rel=0.03)


def test_a_panel_skips_the_years_that_the_real_one_skips_and_does_not_thin_out(monkeypatch):
    monkeypatch.setattr("tabtwin.linked.private.simulation.SIMULATED_PEOPLE", 1_500)
    waves = np.array([3, 4, 5, 7, 10, 11, 13, 16])
    people, at = np.nonzero(np.random.default_rng(0).random((4_000, len(waves))) < 0.5)
    columns = {"id": {"kind": "identifier"}, "year": {"kind": "integer", "bounds": [3, 16]}}
    given = {"schema": {"columns": columns}, "person": "id", "order": "year", "max_rows": 8}
    real = pl.DataFrame({"id": people, "year": waves[at]})
    twin = tabtwin.fit(real, epsilon=5, seed=0, noise=tabtwin.SeededNoise(0), **given).sample(seed=0)
    assert twin["year"].is_in(waves).mean() > 0.99
    assert (twin["year"] > 10).mean() == pytest.approx(3 / 8, abs=0.06)
    assert twin.is_unique().all()


@pytest.mark.usefixtures("quick_people")
@pytest.mark.parametrize("is_related", [False, True])
def test_the_owner_is_told_what_the_cap_dropped_and_what_the_bounds_miss(is_related):
    tables = clinic(200)
    visits = tables["visits"] = tables["visits"].with_columns(pl.col("cost") * 3)
    dropped = (visits["id"].value_counts()["count"].cast(int) - 5).clip(0).sum()
    saved("public.toml", tomli_w.dumps(RELATED if is_related else HISTORY))
    real, twin = ("real", "twin") if is_related else ("real.csv", "twin.csv")
    tabtwin.write(tables if is_related else pl.concat([visits, visits[:1].with_columns(day=None)]), real)
    result = run("synth", real, "-o", twin, "--schema", "public.toml", "--epsilon", 10, "--json", "audit.json")
    assert result.exit_code == 0
    report = Path("twin.report.html").read_text(encoding="utf-8")
    assert f"The cap of 5 dropped {dropped} of the {visits.height} rows" in report
    assert "For the owner only" in report
    audit = json.loads(Path("audit.json").read_text())
    [miss] = (audit["tables"]["visits"]["audit"] if is_related else audit)["fidelity"]["domain_misses"]
    assert (miss["column"], miss["cells"]) == ("cost", (~visits["cost"].is_between(0, 100)).sum())


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("visits", {"person": "id"}, "needs a cap .* `max_rows`"),
        ("visits", {"max_rows": 3}, "Say who that is"),
        ("visits", {"max_rows": 3, "person": False}, "Say who that is"),
        ("visits", {"max_rows": 0, "person": "id"}, "max_rows"),
        ("all", {}, "person is not sought"),
        ("all", {"max_rows": 3, "person": "people"}, "No declared foreign key leads from visits"),
    ],
)
def test_what_is_not_declared_is_refused_and_spends_nothing(data, options, message):
    tabtwin.account("spent.json", epsilon=8)
    real, schema = (clinic(), None) if data == "all" else (clinic()[data], {"columns": HISTORY["columns"]})
    with pytest.raises(tabtwin.TabtwinError, match=message):
        tabtwin.fit(real, schema=schema, epsilon=3, account="spent.json", **options)
    assert tabtwin.account("spent.json").epsilon == 0


@pytest.mark.usefixtures("quick_people")
def test_where_no_order_can_be_read_a_noisy_count_says_so():
    real = clinic()["visits"].with_columns(day=pl.lit("the first"))
    given = {"schema": HISTORY, "epsilon": 10, "noise": tabtwin.SeededNoise(0)}
    assert "could not be read" in " ".join(tabtwin.regress(real, target="cost", **given).to_dict()["notes"])
    with pytest.warns(tabtwin.TabtwinWarning, match="could not be read"):
        tabtwin.fit(real, **given)


@pytest.fixture
def _files():
    tabtwin.write(clinic()["visits"], "real.csv")
    saved("public.toml", tomli_w.dumps(HISTORY))


@pytest.mark.usefixtures("_files")
def test_the_certificate_bounds_the_best_attack_and_hashes_what_goes_out():
    run(*REGRESS, "--json", "fit.json", "--certificate", "release.html")
    page = Path("release.html").read_text(encoding="utf-8")
    mu = json.loads(Path("fit.json").read_text())["privacy"]["mu"]
    stated = float(re.search(r"right at most ([\d.]+)% of the time", page)[1])
    assert stated == math.ceil(1_000 * norm.cdf(mu / 2)) / 10
    assert hashlib.sha256(Path("fit.json").read_bytes()).hexdigest() in page
    assert "Each person, with all of their rows" in page
    assert "integer from 0 to 400" in page
    assert tabtwin.__version__ in page


@pytest.mark.usefixtures("_files")
def test_a_database_that_holds_more_is_not_certified():
    with closing(sqlite3.connect("copy.sqlite")) as connection:
        connection.executescript("CREATE TABLE secrets (a); INSERT INTO secrets VALUES (1)")
    assert run(*REGRESS, "--synthetic", "copy.sqlite", "--certificate", "release.html").exit_code == 0
    page = Path("release.html").read_text(encoding="utf-8")
    assert "copy.sqlite" not in page
    assert "nothing else that such a database holds" in page


@given(st.lists(st.integers(0, 4), max_size=6), st.lists(st.none() | st.integers(0, 5), max_size=40))
def test_the_cap_keeps_each_known_persons_first_rows(people, visits):
    frames = {
        name: pl.DataFrame({"id": keys}, {"id": pl.Int64}) for name, keys in [("people", people), ("visits", visits)]
    }
    kept = kept_rows(plan_related(dict.fromkeys(frames), as_schema(RELATED)), frames)["visits"]
    expected = [[row for row, key in enumerate(visits) if key == person][:5] for person in dict.fromkeys(people)]
    assert [kept.rows[kept.people == number].tolist() for number in range(len(expected))] == expected


@given(st.lists(st.integers(1, 9), max_size=8), st.floats(0.1, 5))
def test_the_clipped_sum_is_that_of_each_person_in_turn(lengths, bound):
    people = np.repeat(np.arange(len(lengths)), lengths).astype(int)
    left, right = np.split(np.random.default_rng(0).normal(size=(len(people), 5)), [2], axis=1)
    expected = np.zeros((2, 3))
    for person, length in enumerate(lengths):
        own = left[people == person].T @ right[people == person] / length**0.5
        expected += own * min(1, bound / np.linalg.norm(own))
    assert clipped_sum(left, right, people, bound) == pytest.approx(expected, abs=1e-4)


def test_noise_in_wide_bounds_does_not_swamp_a_skewed_columns_spread():
    rng = np.random.default_rng(0)
    domain = DiscreteDomain(name="spend", levels=np.zeros(0), points=20_000)
    starts = np.append(np.arange(0, 160, 8), 160 * 2 ** np.arange(7))
    real = rng.lognormal(3.3, 0.7, 5_000)
    ratios = {"as they come": [], "fitted": []}
    for _ in range(40):
        counts = np.histogram(real, np.append(starts, 20_000))[0] + rng.normal(0, 6, len(starts))
        weights = denoised(domain, counts, 6, len(real))
        for way, cells in zip(ratios, [(starts, weights), with_tails(domain, starts, counts, weights, 6)], strict=True):
            bins = NoisyBins.of(domain, *cells, least=0.3)
            drawn = bins.draw(rng.choice(len(bins.shares), 20_000, p=bins.shares), rng)
            ratios[way].append(drawn.std() / real.std())
    assert np.quantile(ratios["as they come"], 0.95) > 1.3
    assert 0.85 < np.quantile(ratios["fitted"], 0.1) < np.quantile(ratios["fitted"], 0.9) < 1.25
