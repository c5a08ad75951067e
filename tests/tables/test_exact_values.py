"""A value comes back equal from SPSS, Stata, SAS and Excel files, or is stored as text with a note."""

import warnings
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import fit, need_module

import tabtwin

KINDS = {"sav": "sav", "dta": "dta", "xpt": "xport"}
SUFFIXES = [*KINDS, "xlsx"]
NOON = datetime(2021, 3, 4, 12)


@pytest.fixture(autouse=True)
def readstat():
    need_module("pyreadstat")
    import pyreadstat

    return pyreadstat


def written(values, suffix):
    """The notes on writing the values."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        tabtwin.write(pl.DataFrame({"v": values, "row": range(len(values))}), f"t.{suffix}")
    return " ".join(str(one.message) for one in caught)


def stored(readstat, suffix):
    if suffix == "xlsx":
        return [cell.value for cell in openpyxl.load_workbook("t.xlsx").active["A"][1:]]
    return list(getattr(readstat, f"read_{KINDS[suffix]}")(f"t.{suffix}", output_format="dict")[0]["v"])


def formatted(readstat, suffix, display, numbers):
    write = getattr(readstat, f"write_{KINDS[suffix]}")
    write(pl.DataFrame({"v": numbers}).cast(pl.Float64), f"t.{suffix}", variable_format={"v": display})
    return f"t.{suffix}"


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=3)
    | st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=3)
    | st.lists(st.decimals(-(10**20), 10**20, places=2), min_size=1, max_size=3)
)
def test_a_number_is_stored_exactly(readstat, suffix, values):
    notes = written(values, suffix)
    cells = stored(readstat, suffix)
    assert [Decimal(str(cell)) if isinstance(values[0], Decimal) else type(values[0])(cell) for cell in cells] == values
    assert ("as text" in notes) == isinstance(cells[0], str)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "values",
    [
        [0.1 + 0.2, 2.0**57 + 32],
        pl.Series([2**31 - 1, -(2**31)], dtype=pl.Int32),
        [date(1950, 2, 3), date(9999, 12, 31)],
        [NOON, NOON + timedelta(milliseconds=123), None],
        [time(0), time(23, 59, 59, 500_000)],
        ["é" * 1_500, None],
    ],
)
def test_what_a_format_holds_comes_back_with_no_note(suffix, values):
    assert not written(values, suffix)
    assert tabtwin.read(f"t.{suffix}", header=True)["v"].to_list() == list(values)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_short_decimals_are_numbers_and_long_ids_stay_apart(readstat, suffix):
    assert not written([Decimal("1.25"), Decimal("0.10")], suffix)
    assert stored(readstat, suffix) == [1.25, 0.1]
    real = pl.DataFrame({"id": [10**18 + 3 * row for row in range(50)], "x": np.arange(50) % 5})
    with pytest.warns(tabtwin.TabtwinWarning, match="as text"):
        fit(real, "independent").write(f"t.{suffix}", seed=0)
    assert tabtwin.read(f"t.{suffix}")["id"].n_unique() == 50


@pytest.mark.parametrize("suffix", ["dta", "xlsx"])
def test_microseconds_that_a_format_lacks_are_kept_as_text(readstat, suffix):
    assert "as text" in written([NOON + timedelta(microseconds=7)], suffix)
    assert stored(readstat, suffix) == ["2021-03-04 12:00:00.000007"]


@pytest.mark.parametrize("suffix", [*SUFFIXES, "csv"])
def test_durations_past_a_day_keep_their_length(suffix):
    spans = [timedelta(hours=hours, seconds=1.5) for hours in range(-50, 10_000, 50)]
    assert ("as text" in written(spans, suffix)) == (suffix == "dta")
    real = pl.DataFrame({"v": spans, "row": range(len(spans))})
    assert not tabtwin.audit(real, f"t.{suffix}", real).to_dict()["findings"]["fidelity"]
    assert suffix in ("dta", "csv") or tabtwin.read(f"t.{suffix}")["v"].to_list() == spans


@pytest.mark.parametrize("suffix", ["sav", "xpt"])
def test_another_reader_gets_a_durations_seconds(readstat, suffix):
    written([timedelta(hours=30)], suffix)
    assert stored(readstat, suffix) == [108_000]


def test_other_changes_are_named_or_refused(readstat):
    assert "UTC" in written(pl.Series([NOON]).dt.replace_time_zone("Asia/Tokyo"), "sav")
    assert stored(readstat, "sav") == [NOON - timedelta(hours=9)]
    assert "spaces" in written(["a ", "b"], "xpt")
    with pytest.raises(tabtwin.TabtwinError, match="cannot hold the texts of v"):
        written(["a\0b"], "dta")
    assert not Path("t.dta").exists()


@pytest.mark.parametrize(
    ("suffix", "display", "number", "value"),
    [
        *(("xpt", name, 366, date(1961, 1, 1)) for name in ["MONYY7.", "WORDDATE18.", "YYQ6.", "YEAR4.", "NLDATE20."]),
        ("xpt", "DATE9.", 366.5, datetime(1961, 1, 1, 12)),
        ("xpt", "DTMONYY7.", 86_400, datetime(1960, 1, 2)),
        ("xpt", "DATETIME26.6", 1.000002, datetime(1960, 1, 1, 0, 0, 1, 2)),
        ("xpt", "TIME8.", 3_600, time(1)),
        ("xpt", "HHMM5.", 108_000, timedelta(hours=30)),
        ("xpt", "MMSS5.", -60, timedelta(minutes=-1)),
        ("xpt", "BEST12.", 366, 366),
        ("sav", "MOYR8", 18 * 86_400, date(1582, 11, 1)),
        ("sav", "TIME8", 108_000, timedelta(hours=30)),
        ("sav", "DTIME12", 3_600, timedelta(hours=1)),
        ("dta", "%tm", -1, date(1959, 12, 1)),
        ("dta", "%tq", 5, date(1961, 4, 1)),
        ("dta", "%tw", 53, date(1961, 1, 8)),
        ("dta", "%tcHH:MM", 108_000_000, timedelta(hours=30)),
        ("dta", "%tcHH:MM", 731.5 * 86_400_000, datetime(1962, 1, 1, 12)),
    ],
)
def test_a_display_format_hides_no_part_of_a_value(readstat, suffix, display, number, value):
    path = formatted(readstat, suffix, display, [number, None, number])
    assert tabtwin.read(path)["v"].to_list() == [value, None, value]


def test_under_a_budget_no_row_changes_a_columns_type(readstat, quick_marginals):
    path = formatted(readstat, "sav", "TIME8", [108_000, *range(0, 80_000, 400)])
    schema = {"columns": {"v": {"kind": "datetime", "bounds": ["00:00:00", "23:59:59"]}}}
    assert fit(path, "marginals", schema=schema, domain_from_data=False).sample(5)["v"].dtype == pl.Time


@pytest.mark.parametrize(
    ("suffix", "names"),
    [
        ("sav", ["vto", "in", "str8", "N", "Age", "age_3", "age_2"]),
        ("dta", ["to", "vin", "vstr8", "_N_", "Age", "age", "age_2"]),
        ("xpt", ["to", "in", "str8", "N", "Age", "age_3", "age_2"]),
    ],
)
def test_reserved_and_colliding_names_are_changed(suffix, names):
    real = pl.DataFrame(
        {name: [at + 0.5] for at, name in enumerate(["to", "in", "str8", "_N_", "Age", "age", "age_2"])}
    )
    with pytest.warns(tabtwin.TabtwinWarning, match="does not allow some names"):
        tabtwin.write(real, f"t.{suffix}")
    assert tabtwin.read(f"t.{suffix}").equals(real.rename(dict(zip(real.columns, names, strict=True))))
