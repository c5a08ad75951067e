"""Tables that differ by one person, with all their rows, replayed from the reader to the saved model."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from replay import check_replay
from support import unpacked

import tabtwin

VISITS = {"day": {"kind": "integer", "bounds": [0, 400]}, "cost": {"kind": "number", "bounds": [0, 100]}}
HISTORY = {"person": "id", "order": "day", "max_rows": 5, "columns": {"id": {"kind": "identifier"}, **VISITS}}
RELATED = {
    "person": "people",
    "tables": {
        "people": {"key": ["id"], "columns": {"id": {"kind": "identifier"}, "town": {"values": ["Aue", "Bex"]}}},
        "visits": {"links": [{"columns": ["id"], "to": "people"}], "order": "day", "max_rows": 5, "columns": VISITS},
    },
}
pytestmark = [pytest.mark.usefixtures("quick_marginals"), pytest.mark.filterwarnings("ignore::tabtwin.TabtwinWarning")]


def clinic(people=400):
    rng = np.random.default_rng(0)
    owners = np.repeat(np.arange(people), rng.integers(1, 8, people))
    cost = rng.uniform(10, 60, people)[owners] + rng.uniform(0, 20, len(owners))
    return {
        "people": pl.DataFrame({"id": np.arange(people), "town": rng.choice(["Aue", "Bex"], people)}),
        "visits": pl.DataFrame({"id": owners, "day": rng.integers(400, size=len(owners)), "cost": cost}),
    }


def with_one_more(tables, rows, *, times=1):
    """The person is in the people's table so many `times`: none is a broken link, and more a repeated key."""
    rng = np.random.default_rng(rows)
    visits = {"id": np.full(rows, 9_999), "day": rng.integers(400, size=rows), "cost": rng.choice([0, 1e9], rows)}
    person = pl.DataFrame({"id": [9_999] * times, "town": ["Bex"] * times}, schema=tables["people"].schema)
    return {
        "people": pl.concat([person, tables["people"]]),
        "visits": pl.concat([pl.DataFrame(visits), tables["visits"]]),
    }


def saved(data, schema, noise):
    return unpacked(tabtwin.fit(data, schema=schema, epsilon=3, seed=0, noise=noise))


@pytest.mark.parametrize(("rows", "file"), [(1, "real.parquet"), (5, "real.csv"), (5_000, "real.sqlite")])
def test_histories(rows, file):
    def job(tables, noise):
        Path(file).unlink(missing_ok=True)
        tabtwin.write(tables["visits"], file)
        return saved(file, HISTORY, noise)

    assert check_replay(job, clinic(), with_one_more(clinic(), rows)) > 0.3


@pytest.mark.parametrize(("rows", "times"), [(0, 1), (5_000, 1), (50, 0), (50, 3)])
def test_related_tables(rows, times):
    neighbour = with_one_more(clinic(), rows, times=times)
    moved = check_replay(lambda tables, noise: saved(tables, RELATED, noise), clinic(), neighbour)
    assert moved > 0.3 if times else moved == 0


@pytest.mark.parametrize("method", ["binagg", "ssp"])
def test_regression(method):
    def job(tables, noise):
        given = {"schema": HISTORY, "method": method, "mu": 2, "seed": 0, "noise": noise}
        return tabtwin.regress(tables["visits"], target="cost", features=["day"], **given).to_json()

    assert check_replay(job, clinic(3_000), with_one_more(clinic(3_000), 5_000)) > 0.3
