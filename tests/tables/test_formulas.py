"""Texts that a spreadsheet would run stay text in a delimited file."""

from pathlib import Path

import polars as pl
import pytest
from export_tables import export, made, read_rows, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fit

import tabtwin
from tabtwin.notations.formulas import escaped, is_formula, unescaped

LIVE = ["=1+1", "@SUM(A1)", "-2+3", "+A1", "- item", " =A1", "\t=A1", "\uff1dA1", "-1-SUM(A1)", "-1-A1", '=""']
LIVE += ["-2+3+cmd|' /C calc'!A0", '+HYPERLINK("x")', "-5%+SUM(A:A)", "-1e1-NOW()", "-5 kg\n=A1", "-NOW()", "+LOG10(5)"]
NUMBERS = ["-5", "+1.5e+3", "-.5", "-1,234.50", "-$5", "-R$ 5,00", "-CHF 5", "-5 €", "-5%", "-5 °C", "-2 kg/m2", "-inf"]
NUMBERS += ["-1h 30m", "-01:30", "-PT5S", "-5 to +5", "-5'3\""]
PHONES = ["+44 20 7946 0958", "+1-555-010-0199", "+1 (555) 010-0199 x12", "+49 30/1234", "+(34) 91.555.01 (home)"]
MARKS = ["-", "--", "+", "+/-", "=", "@", "=>", "'", "'quoted'", "'-5", "a=b"]


def test_only_formulas_are_escaped():
    harmless = NUMBERS + PHONES + MARKS
    real = pl.DataFrame({"=v": LIVE + harmless, "-": "x"})
    tabtwin.write(real, "t.csv")
    assert [row[0] for row in read_rows("t.csv")] == ["'=v", *("'" + text for text in LIVE), *harmless]
    assert tabtwin.read("t.csv", header=True).equals(real)


@settings(max_examples=100, derandomize=True)
@given(st.lists(st.text("'=+-@ \t1A(", max_size=5), min_size=1))
def test_an_escape_is_added_once_and_taken_off_again(cells):
    texts = unescaped(pl.Series(cells))
    written = escaped(texts)
    assert not is_formula(written).any()
    assert escaped(written).equals(written)
    assert unescaped(written).equals(texts)


@pytest.mark.parametrize("name", ["twin.csv", "twin.tsv"])
def test_twins_of_twins_of_a_text_file_have_one_escape(name):
    source = export(["=1+1", "@home", "-", "plain"] * 60, name="=v")
    for _ in range(2):
        model = fit(source, "copula")
        source = f"next-{Path(source).stem}-{name}"
        with pytest.warns(tabtwin.TabtwinWarning, match="formulas"):
            model.write(source, seed=0)
        cells = pl.read_csv(source, separator="\t" if name.endswith("tsv") else ",")
        assert set(cells["'=v"]) == {"'=1+1", "'@home", "-", "plain"}


@pytest.mark.parametrize("label", ["=1+1", "'=1+1"])
def test_the_audit_matches_a_label_with_or_without_its_escape(label):
    real = pl.DataFrame({"v": [label, "plain"] * 100})
    tabtwin.write(real, "twin.csv")
    for twin in ("twin.csv", pl.read_csv("twin.csv")):
        assert not tabtwin.audit(real, twin, real).to_dict()["findings"]["fidelity"]


def test_a_formula_cannot_pass_as_a_unit():
    assert made(export([f"-{row % 50 + 1}%+NOW()" for row in range(200)])).texts["v"].str.starts_with("'-").all()


def test_under_a_budget_the_schema_names_labels_without_their_escape(quick_marginals):
    write_rows("real.csv", [["'=v"], *[["'=1+1"], ["plain"]] * 200])
    schema = {"columns": {"=v": {"values": ["=1+1", "plain"]}}}
    twin = fit("real.csv", "marginals", schema=schema, domain_from_data=False).sample(400, seed=0)
    assert 0.3 < (twin["=v"] == "=1+1").mean() < 0.7
