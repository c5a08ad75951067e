"""Drawing rows given some of their columns: a context that the model was fitted with, or any known columns."""

import functools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import fit, shop_table

import tabtwin
from tabtwin.model import completion, matching
from tabtwin.model.table_model import TableModel

REAL = tabtwin.example_table(3_000)


def rows_generated(monkeypatch):
    counts = []
    generate = TableModel.generate
    monkeypatch.setattr(
        TableModel, "generate", lambda self, rows, *rest: counts.append(rows) or generate(self, rows, *rest)
    )
    return counts


@pytest.mark.parametrize("method", ["chain", "copula", "kmsi"])
def test_completed_rows_follow_the_known_columns_and_keep_the_rules(method):
    known = tabtwin.example_table(4_000, seed=1).filter(pl.col("age") > 60)["age", "smoker", "admitted"]
    drawn = fit(REAL, method).complete(known, seed=0)
    assert drawn[known.columns].equals(known)
    assert drawn["systolic"].mean() == pytest.approx(REAL.filter(pl.col("age") > 60)["systolic"].mean(), abs=2.5)
    assert (drawn["cigarettes"].is_null() != drawn["smoker"]).all()
    assert (drawn["discharged"] >= drawn["admitted"]).all()


def test_a_known_column_that_a_rule_builds_sets_the_others():
    drawn = fit(REAL, "copula").complete(REAL["discharged", "region"][:500], seed=0)
    assert (drawn["admitted"] <= drawn["discharged"]).all()


@functools.cache
def shop_model():
    return fit(shop_table(4_000).drop("order id"), target="state?")


@pytest.mark.parametrize("names", [["state?"], ["visits", "plan, type"], ["spend [€]"]])
def test_matching_gives_what_many_candidates_for_each_row_give_and_uses_no_draw_twice(names, monkeypatch):
    # Larger sizes than the model's own, so that free draws do not fit these rows by themselves.
    known = shop_table(9_000, seed=1).filter(pl.col("größe {cm}") > 172)[names]
    counts = rows_generated(monkeypatch)
    fast = shop_model().complete(known, seed=0)
    assert sum(counts) < 9 * known.height
    monkeypatch.setattr(completion.Completion, "_fill_by_matching", lambda self, rows, cost, rng: rows)
    monkeypatch.setattr(completion, "LARGEST_BIAS", 1e-9)
    slow = shop_model().complete(known, seed=0)
    assert fast["größe {cm}"].mean() == pytest.approx(slow["größe {cm}"].mean(), abs=0.7)
    assert fast["größe {cm}"].std() == pytest.approx(slow["größe {cm}"].std(), rel=0.08)
    assert fast.n_unique() > 0.995 * fast.height


def test_a_generator_that_cannot_be_steered_still_completes_rows_to_suit():
    drawn = fit(REAL["age", "systolic"], "si").complete(REAL[["age"]], seed=0)
    assert np.corrcoef(drawn["age"], drawn["systolic"])[0, 1] > 0.45


@given(st.lists(st.integers(0, 4), max_size=12), st.lists(st.integers(0, 4), max_size=12))
def test_pairs_are_those_of_a_plain_queue(wanted, offered):
    free = list(enumerate(offered))
    expected = {}
    for row, key in enumerate(wanted):
        if offer := next((pair for pair in free if pair[1] == key), None):
            free.remove(offer)
            expected[row] = offer[0]
    assert dict(zip(*matching._pairs(np.array(wanted), np.array(offered)), strict=True)) == expected
