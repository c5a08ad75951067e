"""The audit's controls on histories: what must pass, and what must fail."""

import numpy as np
import polars as pl
import pytest
from history_tables import visits
from support import long, twin

import tabtwin

TRAIN, HOLDOUT, FRESH = (visits(count, seed) for seed, count in enumerate([900, 300, 900]))


def renamed(rows):
    return rows.with_columns(id="T" + pl.col("id").rank("dense").cast(pl.String))


def audited(synthetic):
    return tabtwin.audit(TRAIN, renamed(synthetic), HOLDOUT, person="id")


def texts(result, layer):
    return " ".join(one["text"] for one in result.to_dict()["findings"][layer] if one["level"] == "fail")


def test_fresh_people_pass_and_the_report_draws_only_groups():
    result = audited(FRESH)
    assert result.verdict["fidelity"] == result.verdict["privacy"] == "pass"
    figures = result.to_dict()["histories"]
    assert [one["column"] for one in figures["counts"] + figures["transitions"]].count("ward") == 1
    longest_shared = np.sort(TRAIN["id"].unique_counts())[-20]
    assert {one["column"]: one["rows"][-1] <= longest_shared for one in figures["trajectories"]} == {
        "pressure": True,
        "pulse": True,
    }
    assert all(title in result.to_html() for title in ("Trajectories", "Lengths and gaps", "Transitions"))


def test_rows_shuffled_among_people_fail_even_if_traits_and_dates_stay():
    order = np.random.default_rng(0).permutation(FRESH.height)
    result = audited(FRESH.with_columns(FRESH["pressure", "pulse", "ward"][order]))
    assert "A row follows the one before it otherwise" in texts(result, "fidelity")


def test_a_trait_that_changes_and_cut_histories_fail():
    assert "change(sex) = 0" in texts(audited(FRESH.with_columns(pl.col("sex").shuffle(0))), "fidelity")
    assert "rows of a person" in texts(audited(FRESH.filter(pl.int_range(pl.len()).over("id") < 3)), "fidelity")


def disguised(rows, how):
    rng = np.random.default_rng(0)
    if "jitter" in how:
        rows = rows.with_columns(
            (rows[name] + rng.normal(0, 0.15 * TRAIN[name].std(), rows.height)).round(1)
            for name in ("pressure", "pulse")
        )
    if "shift" in how:
        rows = rows.with_columns(
            pl.col("date") + pl.duration(days=pl.col("id").rank("dense") * 37 % 120) - pl.duration(days=60)
        )
    return rows.filter(pl.int_range(pl.len()).over("id") > 0) if "cut" in how else rows


@pytest.mark.parametrize(
    ("how", "share"),
    [("jitter shift", 1), long("", 0.05), long("shift", 0.05), ("jitter shift", 0.05), ("shift cut", 0.1)],
)
def test_real_histories_in_disguise_fail(how, share):
    count = round(900 * share)
    copied = TRAIN.filter(pl.col("id").rank("dense") <= count)
    result = audited(pl.concat([disguised(copied, how), FRESH.filter(pl.col("id").rank("dense") > count)]))
    assert "near copies of" in texts(result, "privacy")


def test_a_twin_that_copies_the_holdout_too_fails():
    assert audited(disguised(pl.concat([TRAIN, HOLDOUT]), "jitter shift")).verdict["privacy"] == "fail"


def test_our_own_twin_passes_and_single_rows_fail():
    result = tabtwin.audit(TRAIN, twin(TRAIN, person="id"), HOLDOUT, person="id")
    assert result.verdict["fidelity"] == result.verdict["privacy"] == "pass"
    single = tabtwin.audit(TRAIN, FRESH.with_columns(id=pl.format("T{}", pl.int_range(pl.len()))), HOLDOUT, person="id")
    assert single.verdict["fidelity"] == "fail"
    assert "rows in the real data, and 1 in the twin" in texts(single, "fidelity")
