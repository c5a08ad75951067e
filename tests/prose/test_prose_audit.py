"""The audit of any tool's free text."""

import numpy as np
import polars as pl
import pytest
from prose_tables import notes

import tabtwin

C = pl.col
WORDS = [f"{a}{b}{c}o" for a in "bdfgk" for b in "aeiu" for c in "lmnprst"]


def reviews(seed, rows=500):
    tails = np.random.default_rng([seed, 1]).choice(WORDS, (rows, 7))
    return notes(seed, rows).with_columns(C("note") + " Seen by Dr. Okonkwo " + pl.Series(list(map(" ".join, tails))))


def audited(twin):
    audit = tabtwin.audit(reviews(0), twin, reviews(1), estimator="linear")
    found = {one["check"]: one for own in audit.to_dict()["findings"].values() for one in own}
    return audit.to_dict()["prose"][0], found, audit


def test_fresh_text_passes_and_no_name_is_shown():
    text, _, audit = audited(reviews(2))
    assert text["verdict"] == "pass"
    assert text["classifier"]["kept"] == pytest.approx(1, abs=0.05)
    assert "the" in [one["word"] for one in text["words"]]
    assert "okonkwo" not in audit.to_json().lower()


def test_lightly_edited_copies_fail_and_are_not_shown():
    text, found, _ = audited(reviews(2).with_columns(note=reviews(0)["note"].str.replace("Okonkwo", "Roe") + " ok"))
    assert found["replay"]["level"] == "fail"
    assert not text["samples"]


def test_text_that_ignores_its_row_fails_utility():
    _, found, _ = audited(reviews(2).with_columns(C("note").shuffle(0)))
    assert found["text classifier"]["level"] == "fail"
    assert found["text classifier"]["flags"] == "--text note"


def test_text_of_other_words_and_lengths_is_told_apart():
    text, _, _ = audited(reviews(2).with_columns(C("note").str.split(" Seen").list[0]))
    assert text["detector"]["verdict"] == text["lengths"]["verdict"] == "fail"
