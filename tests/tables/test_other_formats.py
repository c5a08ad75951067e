import datetime
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from support import need_module, run

import tabtwin

FRAME = pl.DataFrame(
    {
        "day": [datetime.date(2024, 1, 31), None, datetime.date(2020, 2, 29)],
        "n": [1, None, 3],
        "x": [0.1, 2.5, None],
        "label": ["a", "b", None],
    }
)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.csv", "t.tsv"])
def test_a_frame_comes_back_from_each_format(name):
    tabtwin.write(FRAME, name)
    assert tabtwin.read(name).equals(FRAME)


@pytest.mark.parametrize("name", ["t.xpt", "t.sav", "t.dta"])
def test_statistics_packages_files_go_in_and_out(name):
    need_module("pyreadstat")
    real = tabtwin.example_table(200).select("age", "bmi", "sex")
    tabtwin.write(real, name)
    assert run("synth", name, "-o", f"twin{name[1:]}", "--method", "copula", "--no-audit").exit_code == 0
    twin = tabtwin.read(f"twin{name[1:]}")
    assert tabtwin.read(name)["bmi"].equals(real["bmi"])
    assert (twin.shape, set(twin["sex"])) == ((200, 3), {"F", "M"})


def test_text_stays_text_in_a_workbook():
    texts = ["=1+1", "http://example.org", "007", "@SUM(A1)"]
    tabtwin.write(pl.DataFrame({"=head": texts, "long": [2**62 + 1] * 4}), "t.xlsx")
    rows = list(openpyxl.load_workbook("t.xlsx").active.iter_rows())
    assert [(row[0].value, row[0].data_type) for row in rows] == [(text, "s") for text in ["=head", *texts]]
    assert rows[1][1].value == str(2**62 + 1)


def test_a_sheet_is_chosen_by_name_and_its_title_is_skipped():
    book = openpyxl.Workbook()
    book.active.append(["nothing here"])
    sheet = book.create_sheet("Data")
    for row in [["Quarterly figures"], [], ["a", "b", "c"], [1, "x", 2.5], [2, "y", 3.5]]:
        sheet.append(row)
    book.save("t.xlsx")
    assert tabtwin.read("t.xlsx", sheet="Data").rows() == [(1, "x", 2.5), (2, "y", 3.5)]
    with pytest.raises(tabtwin.TabtwinError, match="Did you mean 'Data'"):
        tabtwin.read("t.xlsx", sheet="data ")


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.csv.gz"])
def test_a_cut_file_is_refused(name):
    tabtwin.write(FRAME, name)
    Path(name).write_bytes(Path(name).read_bytes()[:40])
    with pytest.raises(tabtwin.TabtwinError, match="whole"):
        tabtwin.read(name)


def test_a_date_past_the_calendar_is_missing_with_a_note():
    need_module("pyreadstat")
    import pyreadstat

    pyreadstat.write_dta(pl.DataFrame({"day": [366.0, 1e12]}), "t.dta", variable_format={"day": "%td"})
    with pytest.warns(tabtwin.TabtwinWarning, match="1 date"):
        assert tabtwin.read("t.dta")["day"].to_list() == [datetime.date(1961, 1, 1), None]
