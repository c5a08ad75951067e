"""The fast ways through a text file give what the slow ones give."""

import csv
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import saved

import tabtwin
from tabtwin.files.text import blocks
from tabtwin.io import formats
from tabtwin.notations import spelling
from tabtwin.notations.numbers import find_number_spelling, find_plain_spelling
from tabtwin.tables.protocol import FileFormat

PLAIN = ["", "a", "x^", "é ", " b", "5", "#", "\0", "'", "NA"]
QUOTED = ['"a,b"', '"say ""hi"""', '"two\nlines"', '"a\r\nb"', '""', '" pad"']
ODD = ['5"', '"a"b', ' "a"', "\r", ",", "\ufeff"]


@pytest.mark.parametrize("skip_spaces", [False, True])
def test_polars_splits_a_regular_block_as_the_csv_module_does(skip_spaces):
    is_regular = []

    @settings(max_examples=300)
    @given(st.integers(1, 3), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.data())
    def check(width, newline, is_odd, data):
        row = st.lists(st.sampled_from(PLAIN + QUOTED + ODD * is_odd), min_size=width, max_size=width)
        block = "".join(",".join(cells) + newline for cells in data.draw(st.lists(row, min_size=1, max_size=3)))
        cells = blocks.regular_cells(block, ",", width, skip_spaces=skip_spaces)
        is_regular.append(cells is not None)
        if cells is not None:
            plain = csv.reader(io.StringIO(block, newline=""), skipinitialspace=skip_spaces, strict=True)
            assert cells.rows() == [tuple(row) for row in plain]

    check()
    assert 0.3 < sum(is_regular) / len(is_regular) < 0.95


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 50)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("odd", ['7,5" nail', '7,"one\ntwo\nthree"', "", ",", "7,x,,"])
def test_odd_rows_far_down_a_file_are_read_as_at_its_top(odd):
    lines = ["n,item", *(f"{row},bolt" for row in range(400))]
    late = tabtwin.read(saved("late.csv", "\n".join([*lines[:300], odd, *lines[300:]]) + "\n"))
    early = tabtwin.read(saved("early.csv", "\n".join([*lines[:3], odd, *lines[3:]]) + "\n"))
    assert late.sort(pl.all()).equals(early.sort(pl.all()))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("bad", ["7", "7,x,y"])
def test_a_ragged_row_far_down_a_file_is_refused_with_its_line(bad):
    lines = ["n,item", *['1,"two\nlines"', "2,bolt"] * 200, bad, "3,nut"]
    with pytest.raises(tabtwin.TabtwinError, match="Line 602 "):
        tabtwin.read(saved("a.csv", "\n".join(lines) + "\n"))


def test_the_widest_block_for_polars_is_regular():
    width = blocks.MOST_POLARS_COLUMNS
    assert blocks.regular_cells(",".join("1" * width) + "\n", ",", width, skip_spaces=True).width == width


def test_a_wider_table_is_read_too():
    width = 3 * blocks.MOST_POLARS_COLUMNS
    header = ",".join(f"c{position}" for position in range(width))
    wide = tabtwin.read(saved("wide.csv", header + "\n" + (",".join("1" * width) + "\n") * 250))
    assert wide.shape == (250, width)


NUMBERS = ["0", "7", "-12", "1234", "20240131", "0.5", "1.234", "-3.1415", "10.50", "1e-05", "2.5e+10", "007", "1,5"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(NUMBERS), min_size=1, max_size=4), st.sampled_from([None, ".", ","]))
def test_the_quick_answer_for_plain_numbers_is_the_full_one(texts, decimal):
    texts = pl.Series(texts)
    if quick := find_plain_spelling(texts, decimal):
        assert quick == find_number_spelling(texts, decimal or ".")
        assert not spelling.find_date_spellings(texts)


@given(st.lists(st.sampled_from(["1.5", " 2.25", "", "NA", "?", "-200"]), min_size=1, max_size=4), st.booleans())
def test_parsing_each_distinct_text_once_changes_nothing(texts, has_code):
    texts = pl.Series("x", texts * 9)
    na = ["-200"] * has_code
    ((values, found),) = spelling.parse_columns([texts], na=na)
    plain_values, plain = spelling.parse_as(texts, found.notation, na)
    assert values.equals(plain_values, check_dtypes=True)
    assert found == plain


def test_a_new_source_and_sink_take_one_entry(monkeypatch):
    arrow = FileFormat(
        reads=lambda path: path.suffix == ".arrow",
        open=lambda path, options: formats.FrameReader(pl.read_ipc(path.read_bytes())),
        write_suffixes=[".arrow"],
        write=lambda stream, batches, layout, path: pl.concat(batches).write_ipc(stream),
    )
    monkeypatch.setattr(formats, "FORMATS", [arrow, *formats.FORMATS])
    tabtwin.write(tabtwin.example_table(200), "real.arrow")
    tabtwin.fit("real.arrow", "copula", seed=0).write("twin.arrow", 50)
    assert tabtwin.read("twin.arrow").shape == pl.read_ipc("twin.arrow").shape == (50, 13)
