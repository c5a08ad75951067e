"""What a private twin's owner is told."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from people_tables import visits
from support import run, saved

import tabtwin

SCHEMA = """
[columns]
sex = { values = ["F", "M"] }
age = { kind = "integer", bounds = [18, 100] }
clinic = { values = ["Dunes", "Harbour", "Old Town", "Ridge", "Station"] }
bmi = { bounds = [10, 70], decimals = 1 }
systolic = { kind = "integer", bounds = [60, 240] }
"""


def private_synth(real, schema, epsilon=3):
    tabtwin.write(real, "t.csv")
    options = ["--epsilon", epsilon, "--schema", saved("s.toml", schema), "--json", "audit.json"]
    result = run("synth", "t.csv", "-o", "twin.csv", *options)
    assert result.exit_code == 0
    return result.stdout, json.loads(Path("audit.json").read_text()), Path("twin.report.html").read_text()


def patients(rows=3_000):
    return tabtwin.example_table(rows)["sex", "age", "clinic", "bmi", "systolic"]


def test_the_page_is_marked_for_the_owner_and_shows_the_ledger():
    said, audit, page = private_synth(patients(), SCHEMA)
    assert said.startswith("May be released: twin.csv")
    assert page.index("For the owner only") < page.index("Fidelity")
    assert "one-way counts" in page
    assert np.hypot.reduce([entry["mu"] for entry in audit["guarantee"]["ledger"]]) == pytest.approx(
        audit["guarantee"]["mu"]
    )
    assert audit["fidelity"]["domain_misses"] == []


def test_labels_bounds_and_kinds_that_miss_real_cells_are_named():
    real = patients().with_columns(pl.col("bmi").cast(pl.String) + " kg/m2")
    schema = SCHEMA.replace('"F", "M"', '"F", "Male"').replace("[18, 100]", "[18, 50]")
    _, audit, _ = private_synth(real, schema)
    missed = {(miss["column"], miss["cause"]): miss["cells"] for miss in audit["fidelity"]["domain_misses"]}
    assert missed == {
        ("sex", "unlisted"): (real["sex"] == "M").sum(),
        ("age", "out of bounds"): (real["age"] > 50).sum(),
        ("bmi", "unreadable"): real["bmi"].count(),
    }
    assert audit["verdict"]["fidelity"] == "fail"


def test_no_advice_names_a_method_or_a_budget_that_the_twin_cannot_have():
    _, audit, _ = private_synth(patients(), SCHEMA, epsilon=0.01)
    advice = [finding["advice"] for findings in audit["findings"].values() for finding in findings]
    assert "If you can spend a larger budget, give --epsilon 1" in advice
    assert not [text for text in advice if "--method" in text]


def test_people_who_repeat_get_a_warning():
    schema = '[columns]\npatient_id = { kind = "drop" }\nborn = { kind = "drop" }\npostcode = { kind = "drop" }\n'
    schema += 'sex = { values = ["F", "M"] }\npulse = { kind = "integer", bounds = [30, 130] }'
    _, audit, _ = private_synth(visits()["patient_id", "born", "postcode", "sex", "pulse"], schema)
    assert audit["verdict"]["privacy"] != "pass"
    assert [one["level"] for one in audit["findings"]["privacy"] if "up to 8 rows each" in one["text"]] == ["warn"]
