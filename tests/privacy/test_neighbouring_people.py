"""Tables that differ by one person, with all their rows, replayed from the reader to the saved model."""

import contextlib
import sqlite3
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tomli_w
from clinic import HISTORY, PEOPLE, RELATED, clinic, with_one_more
from replay import check_replay
from support import need_module, run, saved, unpacked

import tabtwin
from tabtwin.dp import design, family_queries, spending

pytestmark = [
    pytest.mark.usefixtures("quick_marginals", "quick_people"),
    pytest.mark.filterwarnings("ignore::tabtwin.TabtwinWarning"),
]


def model_of(data, schema, noise):
    return unpacked(tabtwin.fit(data, schema=schema, epsilon=3, seed=0, noise=noise))


def regression_of(data, noise, schema=HISTORY, method=None):
    given = {"schema": schema, "method": method, "mu": 2, "seed": 0, "noise": noise}
    return tabtwin.regress(data, target="cost", features=["day"], **given).to_json()


@pytest.mark.parametrize(("rows", "file"), [(1, "real.parquet"), (5_000, "real.csv"), (5_000, "real.sqlite")])
def test_histories(rows, file):
    def job(tables, noise):
        Path(file).unlink(missing_ok=True)
        tabtwin.write(tables["visits"], file)
        return model_of(file, HISTORY, noise)

    assert check_replay(job, clinic(), with_one_more(clinic(), rows)) > 0.3


def test_a_dask_frame_in_which_the_persons_empty_cell_changes_a_partitions_type():
    need_module("dask")
    import dask.dataframe

    def job(tables, noise):
        Path("real").mkdir(exist_ok=True)
        for number, part in enumerate([tables["visits"][-700:], tables["visits"][:-700]]):
            part.write_parquet(f"real/{number}.parquet")
        return model_of(dask.dataframe.read_parquet("real"), HISTORY, noise)

    neighbour = with_one_more(clinic(), 3_000)
    neighbour["visits"][0, "day"] = None
    assert check_replay(job, clinic(), neighbour) > 0.3


@pytest.mark.parametrize(("rows", "times"), [(0, 1), (5_000, 1), (50, 0), (50, 3)])
def test_related_tables(rows, times):
    neighbour = with_one_more(clinic(), rows, times=times)
    moved = check_replay(lambda tables, noise: model_of(tables, RELATED, noise), clinic(), neighbour)
    assert moved > 0.3 if times else moved == 0


@pytest.mark.parametrize("emptied", [["visits"], ["people", "visits"]])
def test_a_table_that_is_empty_without_the_person(emptied):
    real = {name: rows.clear() if name in emptied else rows for name, rows in clinic().items()}
    assert check_replay(lambda tables, noise: model_of(tables, RELATED, noise), real, with_one_more(real, 7)) > 0.3


def test_a_row_is_its_named_owners_though_a_wider_link_leads_to_another():
    def to(table, *columns):
        return {"columns": list(columns), "to": table}

    tables = {
        "people": {"key": ["id"], "columns": PEOPLE},
        "pairs": {
            "key": ["teacher", "pupil"],
            "links": [to("people", "teacher"), to("people", "pupil")],
            "owner": ["teacher"],
        },
        "grades": {
            "links": [to("people", "pupil"), to("pairs", "teacher", "pupil")],
            "owner": ["pupil"],
            "columns": {"mark": {"values": ["pass", "fail"]}},
        },
    }
    pairs = pl.DataFrame({"teacher": range(400), "pupil": [9_999] * 50 + list(range(350))})
    grades = pairs.with_columns(mark=pl.lit("pass"))
    real = {"people": clinic()["people"], "pairs": pairs, "grades": grades[50:]}
    neighbour = real | {"people": with_one_more(clinic(), 0)["people"], "grades": grades}
    schema = {"person": "people", "max_rows": 3, "tables": tables}
    assert check_replay(lambda data, noise: model_of(data, schema, noise), real, neighbour) > 0.3
    twin = tabtwin.load("model.tabtwin").sample(seed=0)
    assert twin["grades"].drop_nulls().height > 0
    assert twin["grades"].drop_nulls().join(twin["pairs"], on=["teacher", "pupil"], how="anti").is_empty()


@pytest.mark.parametrize("method", ["binagg", "ssp"])
def test_regression(method):
    def job(tables, noise):
        return regression_of(tables["visits"], noise, method=method)

    assert check_replay(job, clinic(3_000), with_one_more(clinic(3_000), 5_000)) > 0.3


@pytest.mark.parametrize("added", ["(1.5, 1, 1, '')", "(5, 1, 1, CAST(x'4a6f73e9' AS text))"], ids=["float", "bytes"])
def test_an_odd_cell_in_sqlite_moves_nobody_else(added):
    def job(statement, noise):
        Path("real.sqlite").unlink(missing_ok=True)
        with contextlib.closing(sqlite3.connect("real.sqlite")) as connection, connection:
            connection.execute("CREATE TABLE visits (id integer, day integer, cost real, note text)")
            rows = [(10**17 + number, number % 400, number % 90) for number in range(1_000)]
            connection.executemany("INSERT INTO visits VALUES (?, ?, ?, '')", rows)
            connection.execute(statement)
        return regression_of("real.sqlite", noise)

    assert check_replay(job, "SELECT 1", f"INSERT INTO visits VALUES {added}") <= 1


def test_long_decimal_keys_stay_apart():
    keys = pl.Series("id", [Decimal(10**18 + number) for number in range(2_000)], pl.Decimal(20, 0))
    real = clinic(2_000)["visits"][:2_000].with_columns(keys)
    fit = tabtwin.regress(real, target="cost", schema=HISTORY, mu=5, noise=tabtwin.SeededNoise(0))
    assert 1_900 < fit.nobs < 2_100


def test_two_stray_quotation_marks_are_refused_and_hide_nobody():
    rows = [f"{number},{number % 400},{number % 90},ok" for number in range(100)]
    saved("real.csv", "\n".join(["id,day,cost,note", '999,1,5,"', *rows, '999,2,5,"']))
    with pytest.raises(tabtwin.TabtwinError, match="stray quotation mark"):
        regression_of("real.csv", None)


@pytest.mark.parametrize("is_related", [False, True])
def test_the_certificate_and_the_twin_that_synth_writes(is_related, monkeypatch):
    saved("public.toml", tomli_w.dumps(RELATED if is_related else HISTORY))
    real, twin = ("real", "twin") if is_related else ("real.csv", "twin.csv")

    def job(tables, noise):
        monkeypatch.setattr(spending, "SecureNoise", lambda: noise)
        tabtwin.write(tables if is_related else tables["visits"], real)
        budget = ["--schema", "public.toml", "--epsilon", 3, "--certificate", "release.html"]
        result = run("synth", real, "-o", twin, "--seed", 0, "--no-audit", *budget)
        return result.exit_code, result.output, Path("release.html").read_text(encoding="utf-8")

    assert check_replay(job, clinic(), with_one_more(clinic(), 2_000)) > 0.3
    assert "SHA-256" in Path("release.html").read_text(encoding="utf-8")


def unclipped(left, right, people, bound):
    return left.T @ right


@pytest.mark.parametrize(
    ("name", "breach"), [("row_weights", lambda people: np.ones(len(people))), ("clipped_sum", unclipped)]
)
def test_the_replay_catches_a_person_whose_rows_each_count_in_full(name, breach, monkeypatch):
    assert getattr(family_queries, name) is getattr(design, name)
    monkeypatch.setattr(family_queries, name, breach)
    with pytest.raises(AssertionError, match="times as far as the ledger allows"):
        check_replay(
            lambda tables, noise: model_of(tables["visits"], HISTORY, noise), clinic(), with_one_more(clinic(), 5_000)
        )
