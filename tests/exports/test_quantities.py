"""Quantities as people write them are modelled as quantities, and come back in their spelling."""

import re
import tomllib

import numpy as np
import polars as pl
import pytest
from export_tables import ROWS, export, made, rank_correlation, sizes
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fit, near, share

import tabtwin
from tabtwin.notations.number_format import example_of, number_format
from tabtwin.notations.search import best_notations, widened_to


def money(value):
    return f"${value / 1e6:.1f}M" if value >= 1e6 else f"${value / 1e3:.0f}K"


def clock(seconds):
    return f"{seconds // 3600}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"


def _units(text, *factors):
    return np.dot([float(part) for part in re.findall(r"\d+", text)][::-1], factors[: len(re.findall(r"\d+", text))])


# For each: the text of a standard normal value, the pattern of any such text, and its value by the plainest way.
SPELLINGS = {
    "unit": (lambda z: f"{70 + 9 * z:.1f} kg", r"\d+\.\d kg", lambda text: float(text[:-3])),
    "tight unit": (lambda z: f"{120 + 15 * z:.0f}mmHg", r"\d+mmHg", lambda text: float(text[:-4])),
    "currency code": (
        lambda z: f"USD {5e3 + 900 * z:,.2f}",
        r"USD [\d,]+\.\d\d",
        lambda t: float(t[4:].replace(",", "")),
    ),
    "brackets": (
        lambda z: f"{90 * z:.2f}" if z >= 0 else f"({-90 * z:.2f})",
        r"\d+\.\d\d|\(\d+\.\d\d\)",
        lambda text: float(text.replace("(", "-").rstrip(")")),
    ),
    "dollar brackets": (
        lambda z: f"${900 * z:,.2f}" if z >= 0 else f"(${-900 * z:,.2f})",
        r"\$[\d,]+\.\d\d|\(\$[\d,]+\.\d\d\)",
        lambda text: float(re.sub("[$,)]", "", text).replace("(", "-")),
    ),
    "millions": (lambda z: f"${50 + 9 * z:.1f}M", r"\$\d+\.\dM", lambda text: float(text[1:-1])),
    "magnitudes": (
        lambda z: money(np.exp(14 + 1.5 * z)),
        r"\$\d+\.\dM|\$\d{1,3}K",
        lambda text: float(text[1:-1]) * {"M": 1e6, "K": 1e3}[text[-1]],
    ),
    "hours": (lambda z: clock(int(9e4 + 2e4 * z)), r"\d+:[0-5]\d:[0-5]\d", lambda text: _units(text, 1, 60, 3600)),
    "minutes": (lambda z: clock(int(1500 + 350 * z))[2:].removeprefix("0"), r"\d+:[0-5]\d", lambda t: _units(t, 1, 60)),
    "short minutes": (lambda z: clock(int(300 + 60 * z))[3:], r"\d:[0-5]\d", lambda text: _units(text, 1, 60)),
    "lettered": (lambda z: "{}h {}m".format(*divmod(int(300 + 60 * z), 60)), r"\dh \d+m", lambda t: _units(t, 1, 60)),
    "feet": (lambda z: "{}'{}\"".format(*divmod(int(68 + 4 * z), 12)), r"\d'1?\d\"", lambda t: _units(t, 1, 12)),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_quantity_keeps_its_spelling_its_size_and_its_relations(name):
    spell, pattern, value_of = SPELLINGS[name]
    real = [spell(size) for size in sizes()]
    result = made(export(real))
    assert result.kind() in ("number", "integer", "datetime")
    assert result.texts["v"].str.contains(f"^({pattern})$").all(ignore_nulls=False)
    values = [value_of(text) for text in result.texts["v"]]
    assert rank_correlation(values, result.texts["x"]) > 0.85
    assert near(np.mean(values < np.quantile([value_of(text) for text in real], 0.3)), 0.3, ROWS)
    assert "filler" not in result.notes


@pytest.mark.parametrize("name", ["unit", "dollar brackets", "magnitudes", "hours"])
def test_a_draft_gives_the_spelling_by_an_example_that_works_under_a_budget(name, quick_marginals):
    spell, pattern, _ = SPELLINGS[name]
    path = export([spell(size) for size in sizes()])
    draft = tomllib.loads(tabtwin.draft_schema(path))
    assert made(path, schema=draft).texts["v"].str.contains(f"^({pattern})$").all(ignore_nulls=False)
    public = {"columns": {name: own | {"from_data": False} for name, own in draft["columns"].items()}}
    texts = made(path, "marginals", schema=public, domain_from_data=False).texts["v"]
    assert texts.str.contains(f"^({pattern})$").all(ignore_nulls=False)
    assert texts.n_unique() > 100


@pytest.mark.parametrize("pattern", ["%m%d%Y", "%d%m%Y", "%Y%m%d", "%y%m%d", "%Y%m"])
@pytest.mark.parametrize("as_integer", [False, True])
def test_compact_dates_are_dates(pattern, as_integer):
    real = pl.Series((8_000 + 700 * sizes()).astype(int)).cast(pl.Date).dt.to_string(pattern)
    path = export(real.cast(pl.Int64) if as_integer else real)
    result = made(pl.read_csv(path) if as_integer else path)
    assert result.kind() == "datetime"
    dates = result.texts["v"].str.zfill(len(real[0])).str.to_date(pattern)
    assert rank_correlation(dates.to_physical(), result.texts["x"]) > 0.85
    assert result.texts["v"].str.starts_with("0").any() == (real.str.starts_with("0").any() and not as_integer)


def test_amounts_and_county_codes_are_no_dates():
    rng = np.random.default_rng(0)
    result = made(export(rng.integers(100_000, 130_000, ROWS) // 10 * 10, w=rng.integers(1_010, 12_000, ROWS) * 1_000))
    assert result.kind() == result.kind("w") == "integer"
    assert made(export(31_001 + 2 * rng.integers(0, 90, ROWS))).kind() != "datetime"


def test_a_second_unit_keeps_its_share_and_its_own_scale():
    real = [f"{(70 + 9 * z) * 2.2:.1f} lb" if row % 4 == 0 else f"{70 + 9 * z:.1f} kg" for row, z in enumerate(sizes())]
    texts = made(export(real), "chain").texts["v"]
    pounds = texts.filter(texts.str.ends_with(" lb")).str.strip_suffix(" lb").cast(pl.Float64)
    kilograms = texts.filter(texts.str.ends_with(" kg")).str.strip_suffix(" kg").cast(pl.Float64)
    assert near(len(pounds) / 2_000, 0.25, 2_000)
    assert len(pounds) + len(kilograms) == 2_000
    assert 145 < pounds.median() < 165
    assert 67 < kilograms.median() < 73


def test_a_unit_beside_a_decimal_comma():
    result = made(export([f"{70 + 9 * size:.1f} kg".replace(".", ",") for size in sizes()], separator=";"))
    assert result.texts["v"].str.contains(r"^\d\d,\d kg$").mean() > 0.99


def test_tiny_values_have_no_floor_and_keep_their_digits():
    real = 10 ** -np.random.default_rng(0).uniform(0, 40, ROWS)
    for method in ("chain", "copula"):
        values = made(export([f"{value:.2e}" for value in real]), method).texts["v"].cast(pl.Float64)
        assert near(share(values < 1e-20), (real < 1e-20).mean(), ROWS)
        assert near(share(values < 1e-33), (real < 1e-33).mean(), ROWS)
    values = fit(pl.DataFrame({"p": [float(f"{value:.2e}") for value in real]})).sample(seed=0)["p"]
    assert np.mean([value == float(f"{value:.2e}") for value in values]) > 0.97


def test_mixed_numbers_of_decimals_keep_their_shares():
    real = [f"{500 + 100 * size:.{1 if row % 5 < 3 else 4}f}" for row, size in enumerate(sizes(1_000))]
    decimals = made(export(real)).texts["v"].str.extract(r"\.(\d+)").str.len_chars()
    assert near(share(decimals == 1), 0.6, 1_000)
    assert share(decimals == 4) > 0.3


def test_subnormal_numbers_under_a_budget(quick_marginals):
    real = np.random.default_rng(0).uniform(1, 6, ROWS) * 1e-310
    values = made(export([f"{value:.3e}" for value in real]), "marginals").texts["v"].cast(pl.Float64)
    assert values.is_between(0, 1e-309).all()


PIECES = [
    "1",
    "25",
    "007",
    "1.5",
    ",",
    ".",
    "-",
    "(",
    ")",
    ":",
    "$",
    " kg",
    "M",
    "K",
    "<",
    "+",
    "h ",
    "m",
    "'",
    "/",
    "2021",
]


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join), min_size=1, max_size=8))
def test_any_notation_that_is_found_reads_back_what_it_writes(cells):
    texts = pl.Series("v", cells).str.strip_chars().unique(maintain_order=True)
    for found in best_notations(texts):
        notation = widened_to(found, texts)
        values = notation.parse(texts).drop_nulls()
        written = notation.spell(values)
        assert len(values)
        assert notation.spell(notation.parse(written)).to_list() == written.to_list()
        if example := example_of(notation):
            assert number_format("v", example).form == notation.form
