"""Under a budget, no layer above `dp` holds the real rows until the owner's audit asks for them."""

import contextlib
import dataclasses
import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import run, saved

import tabtwin
from tabtwin.dp import dataset, spending
from tabtwin.methods.marginals import method

ROWS = 1_237
TRAINING_ROWS = 991  # neither is the size of anything else
ABOVE_DP = re.compile(r"tabtwin[/\\](cli|jobs|report|auditing|linked|model|methods|regression)[/\\]")
SCHEMA = """
[columns]
sex = { values = ["F", "M"] }
clinic = { kind = "category" }
age = { kind = "integer" }
bmi = { bounds = [10, 70] }
admitted = { bounds = [2023-01-01, 2024-12-31], nullable = false }
discharged = { bounds = [2023-01-01, 2025-03-01] }
[rules]
keep = ["admitted <= discharged"]
"""
BUDGET = ["t.csv", "--epsilon", 20, "--schema", "s.toml", "--target", "bmi"]


def holds_rows(value, depth=4):
    """Whether it has an array or a frame as long as the real table, short of a private attribute."""
    if isinstance(value, np.ndarray | pl.Series | pl.DataFrame):
        return not {ROWS, TRAINING_ROWS}.isdisjoint(value.shape)
    if isinstance(value, dict):
        value = list(value.values())
    elif dataclasses.is_dataclass(value) or type(value).__module__.startswith("tabtwin."):
        value = [item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")]
    return depth > 0 and isinstance(value, list | tuple) and any(holds_rows(item, depth - 1) for item in value[:30])


@contextlib.contextmanager
def watched():
    """The functions above `dp` that have real rows among their variables when they return, in order."""
    seen = []

    def profile(frame, event, result):
        if event == "return" and ABOVE_DP.search(frame.f_code.co_filename):
            variables = {**frame.f_locals, "": result}
            if holds_rows(variables):
                seen.append(frame.f_code.co_qualname)

    sys.setprofile(profile)
    try:
        yield seen
    finally:
        sys.setprofile(None)


@pytest.fixture(autouse=True)
def _files(monkeypatch):
    tabtwin.write(tabtwin.example_table(ROWS)["sex", "clinic", "age", "bmi", "admitted", "discharged"], "t.csv")
    saved("s.toml", SCHEMA)
    monkeypatch.setattr(dataset, "secret_coins", lambda count, chance: np.arange(count) >= TRAINING_ROWS)
    monkeypatch.setattr(spending, "SecureNoise", lambda: tabtwin.SeededNoise(0))


@pytest.mark.parametrize(
    "command",
    [
        ["fit", *BUDGET, "-o", "m.tabtwin", "--set", "components=8"],
        ["fit", *BUDGET, "-o", "m.tabtwin", "--method", "binagg"],
        ["regress", *BUDGET, "--missing", "impute", "--standardize"],
        ["regress", *BUDGET, "--method", "ssp", "--missing", "impute"],
    ],
    ids=["marginals", "binagg", "regress", "ssp"],
)
@pytest.mark.usefixtures("quick_marginals")
def test_no_row_comes_out(command):
    with watched() as seen:
        assert run(*command).exit_code == 0
    assert seen == []


@pytest.mark.usefixtures("quick_marginals")
def test_in_synth_the_rows_come_out_only_for_the_audit_of_a_finished_twin(monkeypatch):
    from tabtwin.jobs import trials

    audit = trials.Trial.audit
    before_the_audit = []

    def audit_unwatched(*arguments, **options):
        sys.setprofile(None)
        before_the_audit.append((list(seen), Path("twin.csv").exists()))
        return audit(*arguments, **options)

    monkeypatch.setattr(trials.Trial, "audit", audit_unwatched)
    with watched() as seen:
        assert run("synth", *BUDGET, "-o", "twin.csv", "--rows", 300, "--set", "components=8").exit_code == 0
    assert before_the_audit == [([], True)]


@pytest.mark.usefixtures("quick_people")
def test_no_row_of_a_history_comes_out():
    rows = tabtwin.read("t.csv").with_columns(id=pl.int_range(pl.len()) // 3)
    tabtwin.write(rows["id", "sex", "bmi"], "t.csv")
    saved("s.toml", 'columns = { id.kind = "identifier", sex.values = ["F", "M"], bmi.bounds = [10, 70] }')
    with watched() as seen:
        assert run("fit", *BUDGET, "-o", "m.tabtwin", "--person", "id", "--max-rows", 3).exit_code == 0
    assert seen == []


@pytest.mark.usefixtures("quick_marginals")
def test_the_watch_catches_rows_that_are_handed_to_a_method(monkeypatch):
    measure = method.measure_one_ways

    def leaking(queries, rng):
        queries.rows = queries._rows.collect()
        return measure(queries, rng)

    monkeypatch.setattr(method, "measure_one_ways", leaking)
    with watched() as seen:
        run("fit", *BUDGET, "-o", "m.tabtwin", "--set", "components=8")
    assert "fit_marginals" in seen
