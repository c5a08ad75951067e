"""A declared missing code keeps its share under a budget, also where no cell may be empty."""

import datetime

import numpy as np
import polars as pl
import pytest
from replay import check_replay
from support import unpacked

import tabtwin

pytestmark = [
    pytest.mark.usefixtures("quick_marginals", "quick_people"),
    pytest.mark.filterwarnings("ignore::tabtwin.TabtwinWarning"),
]
ROWS = 3_000
PAY = {"kind": "integer", "bounds": [0, 99]}
DAYS = [f"2020-03-{day:02}" for day in range(1, 29)]
# For each column: its values, the code that three cells in ten have, and its entry.
CODED = {
    "word": (range(99), "N", PAY | {"missing": ["N"]}),
    "number": (range(99), "-9", PAY | {"missing": [-9]}),
    "quoted number": (range(99), "-9", PAY | {"missing": ["-9"]}),
    "second word": (range(99), "R", PAY | {"missing": ["N", "R"]}),
    "among texts": ("ab", "R", {"values": ["a", "b"], "missing": ["N", "R"]}),
    "among numbers": ([1, 2], "-9", {"values": [1, 2], "missing": [-9]}),
    "word among numbers": ([1, 2], "N", {"values": [1, 2], "missing": ["N"]}),
    "truth": (["true", "false"], "U", {"kind": "boolean", "missing": ["U"]}),
    "day": (DAYS, "0", {"kind": "datetime", "bounds": [DAYS[0], DAYS[-1]], "missing": [0]}),
}
COLUMNS = {name: entry | {"nullable": False} for name, (_, _, entry) in CODED.items()}
BUDGET = {"epsilon": 100, "seed": 0}


def coded_table():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            name: np.where(rng.random(ROWS) < 0.3, code, rng.choice(list(map(str, values)), ROWS))
            for name, (values, code, _) in CODED.items()
        }
    )


def check_codes(path):
    twin = pl.read_csv(path, infer_schema=False).select(list(CODED))
    shares = {name: (twin[name] == code).mean() for name, (_, code, _) in CODED.items()}
    assert shares == pytest.approx(dict.fromkeys(CODED, 0.3), abs=0.12)
    assert twin.drop_nulls().height == twin.height


@pytest.mark.parametrize("source", ["real.csv", "real.parquet"])
def test_for_each_row(source):
    coded_table().write_csv("real.csv")
    pl.read_csv("real.csv", infer_schema_length=None).write_parquet("real.parquet")
    tabtwin.fit(source, schema={"columns": COLUMNS}, noise=tabtwin.SeededNoise(0), **BUDGET).write("twin.csv", seed=0)
    check_codes("twin.csv")


@pytest.mark.parametrize("is_related", [False, True])
def test_for_each_person(is_related, monkeypatch):
    monkeypatch.setattr("tabtwin.linked.private.simulation.SIMULATED_PEOPLE", 400)
    visits = coded_table().with_columns(id=pl.int_range(ROWS) // 2)
    if is_related:
        real, twin, written = "real", "twin", "twin/visits.csv"
        tabtwin.write({"people": visits.select("id").unique(maintain_order=True), "visits": visits}, real)
        links = [{"columns": ["id"], "to": "people"}]
        schema = {
            "person": "people",
            "tables": {"people": {"key": ["id"]}, "visits": {"links": links, "columns": COLUMNS}},
        }
    else:
        real, twin, written = "real.csv", "twin.csv", "twin.csv"
        visits.write_csv(real)
        schema = {"person": "id", "columns": COLUMNS}
    tabtwin.fit(real, schema=schema, max_rows=2, noise=tabtwin.SeededNoise(0), **BUDGET).write(twin, seed=0)
    check_codes(written)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "copula"},
        {"method": "binagg", "target": "number", "epsilon": 100},
        {"epsilon": 100, "domain_from_data": True},
    ],
    ids=["no budget", "binagg", "domain from the rows"],
)
def test_a_word_among_numbers_is_no_empty_cell(options):
    names = ["word", "number"]
    coded_table()[names].write_csv("real.csv")
    noise = {"noise": tabtwin.SeededNoise(0)} if "epsilon" in options else {}
    schema = {"columns": {name: COLUMNS[name] for name in names}}
    tabtwin.fit("real.csv", schema=schema, seed=0, **options, **noise).write("twin.csv", seed=0)
    assert (pl.read_csv("twin.csv", infer_schema=False)["word"] == "N").mean() == pytest.approx(0.3, abs=0.08)


def test_a_stored_date_that_is_a_code_is_missing_and_not_the_upper_bound():
    days = [datetime.date(9999, 12, 31) if number % 4 == 0 else datetime.date(2020, 3, 5) for number in range(ROWS)]
    schema = {"columns": {"day": COLUMNS["day"] | {"missing": ["9999-12-31", "never"]}}}
    twin = tabtwin.fit(pl.DataFrame({"day": days}), schema=schema, noise=tabtwin.SeededNoise(0), **BUDGET).sample(
        seed=0
    )
    assert twin["day"].is_null().mean() == pytest.approx(0.25, abs=0.05)


def test_a_regression_still_leaves_out_the_rows_with_a_code():
    names = ["second word", "among texts", "among numbers"]
    real = coded_table()[names]
    real.write_csv("real.csv")
    schema = {"columns": {name: COLUMNS[name] for name in names}}
    fit = tabtwin.regress("real.csv", target="second word", schema=schema, noise=tabtwin.SeededNoise(0), **BUDGET)
    complete = real.filter(~pl.any_horizontal(pl.all().is_in(["R", "-9"]))).height
    assert fit.nobs == pytest.approx(complete, rel=0.05)


def test_a_code_that_one_row_has_changes_nothing_but_the_noisy_counts():
    names = ["second word", "among texts"]

    def job(table, noise):
        table.write_csv("real.csv")
        schema = {"columns": {name: COLUMNS[name] for name in names}}
        return unpacked(tabtwin.fit("real.csv", schema=schema, noise=noise, **BUDGET))

    real = coded_table()[names]
    assert check_replay(job, real, pl.concat([real, pl.DataFrame(dict.fromkeys(names, "N"))])) > 0.9
