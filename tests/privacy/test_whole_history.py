"""A canary audit with a whole history, and the coverage of intervals on clustered rows."""

import numpy as np
import polars as pl
import pytest
from support import long, source_of

import tabtwin
from tabtwin.dataset.declared_families import LONE
from tabtwin.dp import family_queries
from tabtwin.dp.budget import Budget, epsilon_for
from tabtwin.dp.dataset import PrivateDataset
from tabtwin.dp.families import FamilyVariable
from tabtwin.dp.spending import Allowance
from tabtwin.model.private_fitting import discrete_domain
from tabtwin.schema.toml_file import as_schema

CAP = 10
RUNS = 250
BUDGET = Budget.requested(3, None, None)
COLUMNS = {"id": {"kind": "identifier"}, "state": {"values": ["common", "rare"], "nullable": False}}


def rare_counts(frame, first_seed):
    schema = as_schema({"person": "id", "max_rows": CAP, "columns": COLUMNS})
    people = PrivateDataset.open(source_of(frame, schema), domain_from_data=False)
    counts = []
    for seed in range(first_seed, first_seed + RUNS):
        curator = people.curator(Allowance(budget=BUDGET, job="", noise=tabtwin.SeededNoise(seed)))
        domain = discrete_domain(curator.domains[LONE]["state"], None, finds_missing=False)
        variable = FamilyVariable(table=LONE, column="state", domain=domain)
        counts.append(curator.queries.histogram(variable, np.arange(2), 1.0)[1])
    return np.array(counts)


def measured_epsilon():
    """A lower bound, three standard errors under the shift that the canary causes in a release of the whole budget."""
    others = pl.DataFrame({"id": np.arange(60) // 3, "state": ["common"] * 60})
    canary = pl.DataFrame({"id": [999] * 200, "state": ["rare"] * 200})
    outside = rare_counts(others, 0)
    inside = rare_counts(pl.concat([others, canary]), RUNS)
    mu = (inside.mean() - outside.mean()) / np.sqrt((inside.var() + outside.var()) / 2)
    return epsilon_for(max(mu - 3 * np.sqrt((2 + mu**2 / 4) / RUNS), 1e-6), BUDGET.delta)


def test_a_canarys_history_shows_no_more_than_the_budget():
    assert measured_epsilon() < BUDGET.epsilon


def test_the_audit_catches_a_missing_factor_of_the_cap(monkeypatch):
    monkeypatch.setattr(family_queries, "row_weights", lambda people: np.ones(len(people)))
    assert measured_epsilon() > 5 * BUDGET.epsilon


@pytest.mark.parametrize("method", ["binagg", long("ssp")])
def test_intervals_cover_the_slope_of_clustered_rows(method):
    rng = np.random.default_rng(0)
    people = 3_000
    covered = []
    for seed in range(200):
        owners = np.repeat(np.arange(people), rng.integers(1, 12, people))
        x = rng.uniform(0, 0.9, people)[owners] + rng.uniform(0, 0.1, len(owners))
        y = 2 * x + rng.uniform(-1, 1, people)[owners] + rng.uniform(-0.2, 0.2, len(owners))
        fit = tabtwin.regress(
            pl.DataFrame({"id": owners, "x": x, "y": y}),
            target="y",
            features=["x"],
            bounds={"x": (0, 1), "y": (-1.2, 3.2)},
            person="id",
            max_rows=CAP,
            method=method,
            mu=3,
            seed=seed,
            noise=tabtwin.SeededNoise(seed),
        )
        low, high = fit.conf_int()["x"]
        covered.append(low < 2 < high)
    assert 0.9 <= np.mean(covered) < 1
