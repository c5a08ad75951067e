import datetime
import gzip
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import saved

import tabtwin
from tabtwin.io.formats import as_table, write_table

CLEAN = "day,name,amount,ok\n2024-01-31,Ash,1.5,true\n2024-02-13,Elm,,false\n2024-03-01,Oak,1200.25,true\n"
VARIANTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("\n", "\n\n") + ",,,\n,,,\n",
    "a title": "Trees sold in spring\n\n" + CLEAN,
    "a padded title": "Trees sold,,,\n,,,\n" + CLEAN,
    "an Excel separator hint": "sep=,\n" + CLEAN,
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "upper-case truth": CLEAN.replace("true", "TRUE").replace("false", "FALSE"),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024")
    .replace("2024-02-13", "13/02/2024")
    .replace("2024-03-01", "01/03/2024"),
    "month names": CLEAN.replace("2024-01-31", "31 Jan 2024")
    .replace("2024-02-13", "13 Feb 2024")
    .replace("2024-03-01", "01 Mar 2024"),
    "month names after the year": CLEAN.replace("2024-01-31", "2024 January 31")
    .replace("2024-02-13", "2024 February 13")
    .replace("2024-03-01", "2024 March 01"),
    "a word for missing": CLEAN.replace(",,", ",NA,"),
    "grouped thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "no last line end": CLEAN.rstrip(),
}


def rewritten(text, name="in.csv", **options):
    table = as_table(saved(name, text), tabtwin.ReadOptions(**options))
    write_table("out.csv", [table.frame], table.layout)
    return Path("out.csv").read_bytes().decode()


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_users_save_it_reads_as_the_clean_one(variant):
    assert tabtwin.read(saved("a.csv", VARIANTS[variant])).equals(tabtwin.read(saved("b.csv", CLEAN)))


def test_the_clean_file_is_typed():
    assert tabtwin.read(saved("a.csv", CLEAN)).row(0) == (datetime.date(2024, 1, 31), "Ash", 1.5, True)


@pytest.mark.parametrize(
    "text",
    [
        "a;b\r\n1,50;31.12.2020\r\n2,25;01.01.2021\r\n",
        "zip,n\n00501,7\n02134,\n10001,12\n",
        "key,big\n123456789012345678901234567890,9007199254740993\n2,-9223372036854775807\n",
        'a,b\n"x, y",1\n"say ""hi""",2\n"two\nlines",3\n',
        '"a","b"\n"x",1\n"y",NA\n',
        "price,rate\n$1.50,10%\n$20.00,5%\n",
        "t,u\n18.00.00,3/1/2020 1:05 PM\n19.30.00,3/25/2020 11:15 AM\n",
        "39, State-gov, 77516\n50, Private, 83311\n38, ?, 215646\n",
        "x,y\n1.0e-09,0.1234567890123456\n2.5e+10,1000000.5\n",
        "\ufeffa,b\n1,é\n2,ü\n",
        "stamp,d\n20190304101112123456,20190304\n20200101000000000001,20191231\n",
    ],
)
def test_a_file_is_written_back_as_it_was_spelled(text):
    assert rewritten(text) == text


@given(st.lists(st.integers(-(10**12), 10**12), min_size=2, max_size=8), st.integers(1, 6), st.sampled_from(".,"))
def test_fixed_decimals_survive(units, decimals, mark):
    cells = [
        f"{'-' * (unit < 0)}{abs(unit) // 10**decimals}{mark}{abs(unit) % 10**decimals:0{decimals}d}" for unit in units
    ]
    text = "x;y\n" + "".join(f"{cell};k\n" for cell in cells)
    assert rewritten(text, decimal=mark) == text


def test_words_like_na_are_categories_among_words_and_missing_among_numbers():
    text = "region,allergy,weight\nNA,None,NA\nEU,,70.5\nAS,N/A,80.1\nNA,null,60.0\n"
    frame = tabtwin.read(saved("a.csv", text))
    assert frame["region"].to_list() == ["NA", "EU", "AS", "NA"]
    assert frame["allergy"].to_list() == ["None", None, "N/A", "null"]
    assert frame["weight"].to_list() == [None, 70.5, 80.1, 60.0]
    assert tabtwin.read("a.csv", na="None")["allergy"].null_count() == 2


def test_one_late_row_settles_the_order_of_day_and_month():
    text = "d,n\n" + "01/02/2020,1\n" * 600 + "13/02/2020,2\n"
    assert tabtwin.read(saved("a.csv", text))["d"][0] == datetime.date(2020, 2, 1)


def test_a_true_doubt_about_day_and_month_is_flagged():
    with pytest.warns(tabtwin.TabtwinWarning, match="either way round"):
        tabtwin.read(saved("a.csv", "d,n\n01/02/2020,1\n03/04/2020,2\n"))


def test_mixed_offsets_are_given_in_utc_with_a_notice():
    with pytest.warns(tabtwin.TabtwinWarning, match="UTC"):
        text = rewritten("t,n\n2020-01-01T12:00:00+02:00,1\n2020-01-01T12:00:00-07:00,2\n")
    assert text == "t,n\n2020-01-01T10:00:00+00:00,1\n2020-01-01T19:00:00+00:00,2\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Line 4"),
        ('a,b\n1,"open\n2,x\n', "quotation mark"),
        ("a;b\n1,234;x\n5,678;y\n", "`decimal="),
        ("a,b\n1," + "x" * 200_000 + "\n2,y\n", "cell longer than 131,072"),
        (",".join(f"c{at}" for at in range(5_001)) + "\n" + "1," * 5_000 + "1\n", "limit is 5,000"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_with_its_cause(text, message):
    with pytest.raises(tabtwin.TabtwinError, match=message):
        tabtwin.read(saved("a.csv", text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_not_guessed(encoding):
    saved("a.csv", "name,n\nZoë,1\nJosé,2\n", encoding)
    with pytest.raises(tabtwin.TabtwinError, match="`encoding="):
        tabtwin.read("a.csv")
    assert tabtwin.read("a.csv", encoding=encoding)["name"].to_list() == ["Zoë", "José"]


def test_gzip_in_and_out():
    tabtwin.write(pl.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "a.csv.gz")
    assert gzip.decompress(Path("a.csv.gz").read_bytes()) == b"a,b\n1,x\n2,y\n"
    assert tabtwin.read("a.csv.gz")["a"].to_list() == [1, 2]
