"""Extreme values, limits, and the user's own files."""

import datetime
import stat
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from export_tables import ROWS, export, made, rank_correlation, sizes
from support import fit, need_module, run

import tabtwin

QUICK = ("--method", "copula", "--seed", 0)


@pytest.mark.parametrize("method", ["chain", "copula"])
@pytest.mark.parametrize("extreme", [2**63 - 1, -(2**63) + 1])
def test_the_last_timestamp_does_not_wrap(method, extreme):
    ticks = [extreme if row % 4 == 0 else 16 * 10**17 + row * 10**15 for row in range(80)]
    real = pl.DataFrame({"v": pl.Series(ticks).cast(pl.Datetime("ns")), "x": sizes(80)})
    years = fit(real, method).sample(500, seed=0)["v"].dt.year()
    assert set(years) - set(range(2020, 2024)) == {2262 if extreme > 0 else 1677}


@pytest.mark.parametrize("repeats", [1, 4, 40])
def test_unsigned_numbers_near_their_top(repeats):
    values = pl.Series([2**64 - 1 - 7 * (row // repeats) for row in range(ROWS)], dtype=pl.UInt64)
    pl.DataFrame({"v": values, "x": sizes()}).write_parquet("real.parquet")
    assert run("synth", "real.parquet", "-o", "twin.parquet", *QUICK).exit_code == 0
    twin = pl.read_parquet("twin.parquet")["v"]
    assert twin.dtype == pl.UInt64
    assert twin.min() >= 10**19


@pytest.mark.parametrize("schema", [None, {"columns": {"v": {"kind": "integer"}}}])
def test_long_whole_numbers_that_lie_close_together_stay_apart(schema):
    start = 17 * 10**17
    real = [start + int(offset) for offset in (500 + 150 * sizes()).clip(0, 999)]
    result = made(export(real), schema=schema)
    offsets = result.texts["v"].cast(pl.Int64) - start
    assert offsets.is_between(0, 999).all()
    assert offsets.n_unique() > 400
    assert rank_correlation(offsets, result.texts["x"]) > 0.85
    assert (
        result.model.sample(9, where={"v": (start + 400, start + 410)})["v"].is_between(start + 400, start + 410).all()
    )


def test_a_fixed_zone_in_parquet(capfd):
    need_module("pyarrow")
    import pyarrow as pa
    import pyarrow.parquet as pq

    moments = pa.array([1_600_000_000_000 + row * 10**6 for row in range(80)], pa.timestamp("ms", "+05:30"))
    pq.write_table(pa.table({"v": moments, "x": sizes(80)}), "real.parquet")
    assert tabtwin.read("real.parquet")["v"][0] == moments[0].as_py()
    result = run("synth", "real.parquet", "-o", "twin.parquet", *QUICK)
    assert "fixed zone +05:30" in result.stderr
    assert "panick" not in capfd.readouterr().err


def workbook(cells, path="real.xlsx"):
    book = xlsxwriter.Workbook(path)
    sheet = book.add_worksheet()
    as_date = book.add_format({"num_format": "yyyy-mm-dd"})
    sheet.write_row(0, 0, ["seen", "dose"])
    for row in range(1, 101):
        sheet.write(row, 0, 45_000 + row, as_date)
        sheet.write(row, 1, row / 7e10)
    for place, value in cells.items():
        sheet.write(place, value, as_date)
    book.close()
    return path


def test_a_workbooks_newer_errors_and_huge_dates_are_missing():
    with zipfile.ZipFile(workbook({"A3": 3e6, "A4": 1e12, "B5": 777}, "draft.xlsx")) as draft:
        members = {name: draft.read(name) for name in draft.namelist()}
    with zipfile.ZipFile("real.xlsx", "w") as real:
        for name, content in members.items():
            real.writestr(name, content.replace(b'"><v>777<', b'" t="e"><v>#SPILL!<'))
    frame = tabtwin.read("real.xlsx")
    assert frame.null_count().row(0) == (2, 1)
    assert run("synth", "real.xlsx", "-o", "twin.xlsx", *QUICK).exit_code == 0


def test_what_a_sheet_cannot_hold_is_written_as_text():
    tabtwin.write(pl.DataFrame({"v": [1.5, np.inf, -np.inf], "on": [datetime.date(1066, 10, 14)] * 3}), "out.xlsx")
    assert tabtwin.read("out.xlsx").rows()[1] == (np.inf, datetime.date(1066, 10, 14))


@pytest.mark.parametrize("cell", ["XFD1048576", "ZZ1000000"])
def test_a_stray_cell_is_refused_by_name(cell):
    with pytest.raises(tabtwin.TabtwinError, match=f"reach as far as {cell}"):
        tabtwin.read(workbook({cell: "x"}))


def test_a_far_cell_with_only_a_format_does_no_harm():
    assert tabtwin.read(workbook({"XFD1048576": None})).shape == (100, 2)


def test_a_workbook_keeps_its_decimals_under_a_budget(quick_marginals):
    schema = {"columns": {"seen": {"kind": "drop"}, "dose": {"bounds": [0, 1.5e-9], "nullable": False}}}
    twin = fit(workbook({}), "marginals", schema=schema, domain_from_data=False).sample(1_000, seed=0)
    assert twin["dose"].is_between(2e-10, 8e-10).mean() > 0.3


def test_the_limit_on_a_cell_holds_in_every_format():
    real = pl.DataFrame({"v": ["y" * 131_073, *["a"] * 59], "x": sizes(60)})
    real.write_parquet("real.parquet")
    real.write_csv("real.csv")
    for data in (real, "real.parquet", "real.csv"):
        with pytest.raises(tabtwin.TabtwinError, match="longer than 131,072 characters"):
            fit(data)
    assert fit(real.with_columns(pl.col("v").str.head(131_072)), "copula").sample().height == 60


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "twin.csv", "--rows", 10**11], "10,000,000,000"),
        (["-o", "twin.xlsx", "--rows", 2 * 10**6], "at most 1,048,576 rows"),
        (["-o", "twin.csv", "--where", "nope=1"], "no column 'nope'"),
        (["-o", "twin.csv", "--balance", "nope", "--no-audit"], "no column 'nope'"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_before_the_fit(arguments, cause):
    result = run("synth", export(sizes()), *arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert " ..." not in result.stderr  # no stage has begun


@pytest.mark.parametrize("name", ["patients.csv", "twin.csv"])
def test_the_demo_overwrites_no_file_of_the_users(name):
    Path(name).write_text("mine")
    result = run("demo", "-o", ".")
    assert (result.exit_code, Path(name).read_text()) == (2, "mine")


def test_a_page_of_the_users_is_overwritten_only_if_it_is_named():
    page = Path("twin.report.html")
    page.write_text("mine")
    assert run("synth", export(sizes()), "-o", "twin.csv", *QUICK).exit_code == 2
    assert run("synth", "real.csv", "-o", "twin.csv", "--no-audit", *QUICK).exit_code == 0
    assert page.read_text() == "mine"
    assert run("synth", "real.csv", "-o", "twin.csv", "--report", page, *QUICK).exit_code == 0


def test_a_report_never_outlives_its_twin_and_outputs_keep_their_mode(monkeypatch):
    outputs = [Path("twin.csv"), Path("twin.report.html"), Path("audit.json")]
    arguments = ("synth", export(sizes()), "-o", "twin.csv", *QUICK)
    run(*arguments, "--json", "audit.json")
    for path in outputs:
        path.chmod(0o600)
    run(*arguments, "--json", "audit.json")
    assert {stat.S_IMODE(path.stat().st_mode) for path in outputs} == {0o600}
    page = outputs[1].read_bytes()
    run("synth", "real.csv", "-o", "twin.parquet", "--no-audit", *QUICK)
    assert outputs[1].exists()
    run(*arguments, "--no-audit")
    assert not outputs[1].exists()
    outputs[1].write_bytes(page)
    fit("real.csv", "copula").write("twin.csv")
    assert not outputs[1].exists()

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    outputs[1].write_bytes(page)
    monkeypatch.setattr("tabtwin.jobs.judging.measure_audit", interrupt)
    before = [path.read_bytes() for path in outputs]
    assert run(*arguments, "--json", "audit.json", "--seed", 9).exit_code == 130
    assert [path.read_bytes() for path in outputs] == before


def test_text_that_is_named_as_a_workbook_is_read_as_text():
    Path("visits.xls").write_text('"id"\t"dose"\n"1"\t"2.5"\n"2"\t"3.5"\n')
    assert tabtwin.read("visits.xls").rows() == [(1, 2.5), (2, 3.5)]


def test_one_short_amount_does_not_cost_the_others_their_cents():
    amounts = [f'"{1_000 + 37.1 * row:,.2f}"' for row in range(200)]
    Path("pay.csv").write_text("\n".join(["pay,grade", *(f"{one},a" for one in [*amounts, '"1,500"'])]))
    fit("pay.csv", "copula").write("twin.csv")
    assert pl.read_csv("twin.csv")["pay"].str.contains(r"\.\d\d$").all()


def test_a_time_with_no_year_keeps_its_name():
    times = [f'"{1 + row % 28} May, 09:{row % 60:02}",{row % 7}' for row in range(100)]
    Path("log.csv").write_text("\n".join(["Time,score", *times]))
    assert "[columns.Time]" in tabtwin.draft_schema("log.csv")
