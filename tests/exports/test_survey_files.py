"""Several header rows, repeated and blank names, later sheets, and the labels of SPSS and Stata."""

import sqlite3

import numpy as np
import openpyxl
import polars as pl
import pytest
from export_tables import ROWS, made, read_rows, sizes, write_rows
from support import fit, near, need_module, run, share

import tabtwin

rng = np.random.default_rng(0)
BODY = [
    [
        str(1_000 + row),
        str(int(45 + 12 * size)),
        rng.choice(["Agree", "Disagree"]),
        rng.choice(["Tea", ""]),
        rng.choice(["Milk", ""]),
    ]
    for row, size in enumerate(sizes(120))
]
HEADERS = {
    "questions and keys": [
        ["id", "Q1", "Q2", "Q3_1", "Q3_2"],
        ["Response ID", "How old are you,\nin years?", "Do you agree?", "Drinks - Tea", "Drinks - Milk"],
        [f'{{"ImportId":"QID{place}"}}' for place in range(5)],
    ],
    "groups": [["id", "Age", "Opinion", "Drinks", ""], ["", "Open-Ended Response", "Response", "Tea", "Milk"]],
    "sparse groups": [["", "", "Asked", "Drinks", ""], ["id", "Age", "Answer", "Answer", "Other"]],
    "units": [["id", "age", "opinion", "tea", "milk"], ["number", "years", "", "", ""]],
    "one unit": [["id", "age", "opinion", "tea", "milk"], ["-", "yr", "", "", ""]],
    "repeats": [["id", "Answer", "Answer", "Answer", "Answer_2"]],
    "blanks": [["id", "", "opinion", "", "milk"]],
}


@pytest.mark.parametrize("name", HEADERS)
def test_the_twin_has_the_same_header_rows(name):
    header = HEADERS[name]
    frame = tabtwin.read(write_rows("real.csv", header + BODY))
    assert frame.shape == (120, 5)
    assert frame.dtypes[1] == pl.Int64
    assert run("synth", "real.csv", "-o", "twin.csv", "--method", "copula", "--seed", 0).exit_code == 0
    twin = read_rows("twin.csv")
    assert twin[: len(header)] == header
    assert len(twin) == len(header) + 120
    book = openpyxl.Workbook()
    for row in header + [[int(cell) if cell.isdigit() else cell for cell in row] for row in BODY]:
        book.active.append([cell or None for cell in row])
    book.save("real.xlsx")
    fit("real.xlsx", "copula").write("twin.xlsx")
    rows = openpyxl.load_workbook("twin.xlsx").active.iter_rows(max_row=len(header), values_only=True)
    assert [[cell or "" for cell in row] for row in rows] == header


@pytest.mark.parametrize(
    "first",
    [
        ["A17", "unknown", "Agree", "", ""],
        ["test", "ninety", "Agree", "Tea", ""],
        ["", "90+", "Unsure", "", ""],
        ["n/a", "refused", "Unsure", "", ""],
        ["new", "old", "ann@mail.test", "", ""],
    ],
)
def test_an_odd_first_record_is_no_header_row(first):
    assert tabtwin.read(write_rows("real.csv", [HEADERS["units"][0], first, *BODY])).height == 121


def test_notes_in_several_cells_are_no_header():
    notes = [["Made by", "", "", "", "the desk"], ["some", "words", "", "spread", "out"], ["", "more", "", "", "words"]]
    assert tabtwin.read(write_rows("real.csv", [*notes, HEADERS["units"][0], *BODY])).columns == HEADERS["units"][0]


def test_header_rows_can_be_declared_and_under_a_budget_must_be(quick_marginals):
    header = HEADERS["questions and keys"]
    path = write_rows("real.csv", header + BODY)
    assert tabtwin.read(path, header_rows=1).height == 122
    columns = {name: {"kind": "drop"} for name in header[0]} | {"Q1": {"kind": "integer", "bounds": [0, 100]}}
    options = {"schema": {"columns": columns}, "domain_from_data": False}
    fit(path, "marginals", reading=tabtwin.ReadOptions(header_rows=3), **options).write("twin.csv", 5)
    assert read_rows("twin.csv")[:3] == [row[1:2] for row in header]
    fit(path, "marginals", **options).write("twin.csv", 5)
    assert len(read_rows("twin.csv")) == 6


@pytest.mark.parametrize("cover", [[], [["Staff survey"], ["Made in May", "by HR"]]])
def test_a_table_on_a_later_sheet_is_found(cover):
    book = openpyxl.Workbook()
    for row in cover:
        book.active.append(row)
    sheet = book.create_sheet("Answers")
    for row in [HEADERS["units"][0], *BODY]:
        sheet.append(row)
    book.save("real.xlsx")
    result = made("real.xlsx")
    assert result.texts.columns == HEADERS["units"][0]
    assert "Read sheet 'Answers'" in result.notes


def test_a_sqlite_file_is_read_whatever_its_name():
    database = sqlite3.connect("shop.csv")
    database.executescript("create table t (a integer); insert into t values (1), (2)")
    database.close()
    assert list(tabtwin.read("shop.csv")["a"]) == [1, 2]


def test_a_file_of_another_kind_is_named():
    pl.DataFrame({"a": [1]}).write_parquet("table.txt")
    pl.DataFrame({"a": [1, 2]}).write_ndjson("rows.csv")
    for path, cause in [("table.txt", "Parquet file"), ("rows.csv", "is JSON")]:
        with pytest.raises(tabtwin.TabtwinError, match=cause):
            tabtwin.read(path)


@pytest.fixture
def readstat():
    need_module("pyreadstat")
    import pyreadstat

    return pyreadstat


def survey(refused):
    rng = np.random.default_rng(0)
    income = [refused if row % 8 == 0 else float(int(np.exp(10 + size / 2))) for row, size in enumerate(sizes())]
    return {"income": income, "party": rng.choice([1.0, 2.0, 3.0], ROWS), "seen_by": [9.0] + [1.0, 2.0, 3.0] * 133}


LABELS = {
    "party": {1: "Left", 2: "Right", 3: "Green", 4: "Other"},
    "seen_by": {1: "North", 2: "South", 3: "Mary Smith", 9: "Isolation"},
}


def test_spss_labels_and_missing_ranges_come_back(readstat):
    readstat.write_sav(
        pl.DataFrame(survey(-8.0)),
        "real.sav",
        file_label="Wave 3",
        column_labels={"income": "Income last year"},
        variable_value_labels=LABELS | {"income": {-8: "Refused"}},
        missing_ranges={"income": [{"lo": -9, "hi": -1}]},
        variable_measure={"party": "nominal"},
    )
    assert tabtwin.read("real.sav")["income"].null_count() == 50
    result = made("real.sav")
    assert "twin.csv cannot hold the labels" in result.notes
    assert result.texts["income"].cast(pl.Float64).min() > 1_000
    result.model.write("twin.sav", 2_000, seed=0)
    twin, described = readstat.read_sav("twin.sav", user_missing=True, output_format="polars")
    assert near(share(twin["income"] == -8), 1 / 8, 2_000)
    assert not twin["income"].is_between(-7, 1_000).any()
    assert described.missing_ranges == {"income": [{"lo": -9, "hi": -1}]}
    assert described.variable_value_labels == {
        "income": {-8: "Refused"},
        "party": LABELS["party"],
        "seen_by": {1: "North", 2: "South"},
    }
    assert described.column_names_to_labels["income"] == "Income last year"
    assert (described.file_label, described.variable_measure["party"]) == ("Wave 3", "nominal")
    assert not result.holds("Isolation")
    result.model.write("twin.dta")
    assert readstat.read_dta("twin.dta", output_format="dict")[1].variable_value_labels["party"] == LABELS["party"]
    assert "Fidelity  PASS" in run("synth", "real.sav", "-o", "twin.sav", "--seed", 0).stdout


def test_stata_labels_and_missing_letters_come_back(readstat, quick_marginals):
    columns = survey("r")
    real = pl.DataFrame(columns | {"income": pl.Series(columns["income"], dtype=pl.Object)})
    labels = LABELS | {"income": {"r": "Refused"}}
    readstat.write_dta(real, "real.dta", variable_value_labels=labels, missing_user_values={"income": ["r"]})
    assert tabtwin.read("real.dta")["income"].max() < 1e6
    fit("real.dta", "copula").write("twin.dta", 2_000, seed=0)
    twin, described = readstat.read_dta("twin.dta", user_missing=True, output_format="dict")
    assert near(twin["income"].count("r") / 2_000, 1 / 8, 2_000)
    assert described.variable_value_labels["income"] == {"r": "Refused"}
    # Under a budget, labels may have been made from the rows.
    public = {"columns": {"income": {"bounds": [0, 2e5]}, "party": {"values": [1, 2, 3]}, "seen_by": {"kind": "drop"}}}
    fit("real.dta", "marginals", schema=public, domain_from_data=False).write("twin.dta", 2_000, seed=0)
    twin, described = readstat.read_dta("twin.dta", output_format="polars")
    assert not described.variable_value_labels
    assert near(twin["income"].null_count() / 2_000, 1 / 8, ROWS)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_names_that_a_format_forbids_become_labels(readstat, suffix):
    fit(pl.DataFrame({"How old?": sizes(), "2nd": sizes(seed=1), "How_old": sizes(seed=2)}), "copula").write(
        f"t.{suffix}"
    )
    described = getattr(readstat, f"read_{suffix}")(f"t.{suffix}", output_format="dict")[1]
    assert described.column_names_to_labels == {"How_old_2": "How old?", "v2nd": "2nd", "How_old": None}
