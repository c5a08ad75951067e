"""Columns that other generators get wrong: gaps, codes, spikes, precision, keys and dates."""

import datetime
import uuid
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import fit, long, near, saved, share, twin, unpacked, with_gaps

import tabtwin

METHODS = ["chain", "copula", "independent", "kmsi"]


@pytest.mark.parametrize("method", [*METHODS, "gaussian", "si", "marginals"])
def test_missing_rates_are_kept_and_no_lump_appears_between_modes(method):
    rng, rows = np.random.default_rng(0), 3_000
    real = pl.DataFrame(
        {
            "a": with_gaps(rng.normal(rng.choice([10, 200], rows), 2), rng.random(rows) < 0.4),
            "b": with_gaps(np.datetime64("2020-01-01") + rng.integers(900, size=rows), rng.random(rows) < 0.9),
            "c": with_gaps(["flagged"] * rows, rng.random(rows) < 0.98),
            "d": with_gaps(rng.integers(50, size=rows), rng.random(rows) < 0.01),
        }
    )
    drawn = twin(real, method, 6_000)
    for name in real.columns:
        assert near(share(drawn[name].is_null()), share(real[name].is_null()), 4_000)
    assert method == "gaussian" or share(drawn["a"].is_between(50, 160)) < 0.005


def test_no_gap_or_new_label_appears_where_there_was_none():
    real = pl.DataFrame({"kind": np.random.default_rng(0).choice(["open", "closed"], 1_000)})
    assert set(twin(real, rows=200_000)["kind"]) == {"open", "closed"}


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_codes_for_missing_keep_their_shares_and_spread_nowhere(method, declared):
    rng, rows = np.random.default_rng(0), 1_500
    lot = rng.random(rows)
    hours = with_gaps(np.select([lot < 0.1, lot < 0.15], [-7, 999], rng.integers(0, 81, rows)), lot > 0.95)
    real = pl.DataFrame({"hours": hours, "q9": with_gaps(np.full(rows, -7), rng.random(rows) < 0.5)})
    model = fit(real, method, schema={"columns": {"hours": {"missing": [-7, 999]}}} if declared else None)
    drawn = model.sample(8_000, seed=0)
    for code in (-7, 999, None):
        assert near(share(drawn["hours"].eq_missing(code)), share(hours.eq_missing(code)), 5_000)
    assert set(drawn["hours"]) <= {-7, 999, None, *range(81)}
    assert set(drawn["q9"]) == {-7, None}
    assert model.to_dict()["columns"]["hours"]["values"].startswith("0 to 80" if declared else "-7 to 999")


def test_words_like_na_stay_categories_through_a_saved_model():
    rng = np.random.default_rng(0)
    cells = zip(
        rng.choice(["NA", "EU"], 600),
        rng.choice(["None", "null", "N/A", ""], 600),
        rng.choice(["NA", "70.5", "81.0"], 600),
        strict=True,
    )
    fit(saved("t.csv", "region,allergy,weight\n" + "".join(",".join(row) + "\n" for row in cells))).save("m.tabtwin")
    tabtwin.load("m.tabtwin").write("twin.csv", seed=0)
    columns = list(zip(*(line.split(",") for line in Path("twin.csv").read_text().splitlines()[1:]), strict=True))
    assert [set(column) for column in columns] == [{"NA", "EU"}, {"None", "null", "N/A", ""}, {"NA", "70.5", "81.0"}]


@pytest.mark.parametrize("method", METHODS)
def test_each_column_keeps_its_own_precision(method):
    rng, rows = np.random.default_rng(0), 1_000
    real = pl.DataFrame(
        {
            "price": rng.uniform(0.01, 999.99, rows).round(2),
            "x": rng.uniform(-1, 1, rows),
            "big": rng.normal(800_000, 3, rows).round(4),
            "tiny": rng.uniform(1, 2, rows) * 1e-9,
            "step": 5 * rng.integers(0, 900, rows),
        }
    )
    drawn = twin(real, method)
    for name, decimals in (("price", 2), ("big", 4)):
        assert (drawn[name] == drawn[name].round(decimals)).all()
        assert (drawn[name] != drawn[name].round(decimals - 1)).mean() > 0.8
    assert drawn["x"].n_unique() == drawn["tiny"].n_unique() == rows
    assert drawn["tiny"].is_between(1e-9, 2e-9).all()
    assert (drawn["step"] % 5 == 0).all()


@pytest.mark.parametrize("method", METHODS)
def test_zeros_and_a_cap_are_kept(method):
    rng, rows = np.random.default_rng(0), 5_000
    lot = rng.random(rows)
    gain = np.select([lot < 0.9, lot < 0.91], [0, 50_000], rng.lognormal(7.5, 1, rows).clip(100, 30_000).round())
    drawn = twin(pl.DataFrame({"gain": gain, "day": rng.integers(1, 32, rows)}), method, 10_000)
    assert abs(share(drawn["gain"] == 0) - (gain == 0).mean()) < 0.02
    assert near(share(drawn["gain"] == 50_000), (gain == 50_000).mean(), 10_000)
    assert drawn["gain"].min() == 0
    assert share(drawn["gain"].is_between(1, 99)) < 0.001
    assert drawn["day"].is_between(1, 31).all()


@pytest.mark.parametrize("method", METHODS)
def test_no_mode_or_common_value_collapses(method):
    rng, rows = np.random.default_rng(0), 400
    conc = np.where(rng.random(rows) < 0.7, rng.normal(0.02, 0.002, rows), rng.normal(40, 3, rows))
    real = pl.DataFrame({"conc": conc, "years": rng.choice(4, rows, p=[0.6, 0.25, 0.1, 0.05]), "const": [7] * rows})
    drawn = twin(real, method, 10_000)
    assert abs(share(drawn["conc"] < 1) - (conc < 1).mean()) < 0.02
    for years in range(4):
        assert abs(share(drawn["years"] == years) - share(real["years"] == years)) < 0.02
    assert set(drawn["const"]) == {7}


def test_booleans_and_whole_numbers_keep_their_spelling_in_a_file():
    rng = np.random.default_rng(0)
    options = [["TRUE", "FALSE"], ["Y", "N"], ["0", "1"], ["7", "8", "12", ""]]
    rows = zip(*(rng.choice(option, 500) for option in options), strict=True)
    fit(saved("t.csv", "a,b,c,d\n" + "".join(",".join(row) + "\n" for row in rows))).write("twin.csv", seed=0)
    columns = zip(*(line.split(",") for line in Path("twin.csv").read_text().splitlines()[1:]), strict=True)
    assert [set(column) for column in columns] == [set(option) for option in options]


def test_keys_are_unique_across_batches_and_keep_their_look():
    rng, rows = np.random.default_rng(0), 800
    uuids = [[str(uuid.UUID(bytes=rng.bytes(16), version=4)) for _ in range(rows)] for _ in range(2)]
    members = rng.choice(900_000, rows, replace=False) + 100_000
    real = pl.DataFrame(
        {"member": members, "site": [f"S-{at + 1:03d}" for at in range(rows)], "u": uuids[0], "v": uuids[1]}
    )
    with pytest.warns(tabtwin.TabtwinWarning, match="'site'.*longer"):
        batches = list(fit(real).batches(5_000, size=1_000, seed=0))
    drawn = pl.concat(batches)
    assert [len(batch) for batch in batches] == [1_000] * 5
    assert all(len(set(drawn[name]) - set(real[name])) == 5_000 for name in real.columns)
    assert drawn["member"].is_between(100_000, 999_999).all()
    assert drawn["site"].str.contains(r"^S-\d{3,4}$").all()
    assert {uuid.UUID(text).version for text in drawn["u"]} == {4}
    assert not set(drawn["u"]) & set(drawn["v"])


def test_frequent_labels_keep_their_shares_among_ten_thousand():
    rng, rows = np.random.default_rng(0), 50_000
    weights = 1 / np.arange(1, 10_001)
    real = pl.DataFrame(
        {
            "sku": [f"k{at}" for at in rng.choice(10_000, rows, p=weights / weights.sum())],
            "n": rng.integers(5, size=rows),
        }
    )
    drawn = twin(real)
    for label in ("k0", "k1", "k9", "k400"):
        assert near(share(drawn["sku"] == label), share(real["sku"] == label), 20_000)


@pytest.mark.parametrize("width", [200, long(1_000)])
def test_far_more_columns_than_rows(width):
    real = pl.DataFrame(np.random.default_rng(0).normal(size=(60, width)).round(2))
    assert twin(real, "copula").shape == (60, width)


@pytest.mark.parametrize("method", ["chain", "copula"])
def test_a_rare_class_keeps_its_share_and_its_difference(method):
    rng, rows = np.random.default_rng(0), 5_000
    fraud = (rng.random(rows) < 0.01).astype(int)
    kinds = rng.choice(["a", "b", "c"], rows, p=[0.985, 0.01, 0.005])
    real = pl.DataFrame(
        {"fraud": fraud, "amount": (rng.lognormal(3, 0.4, rows) * (1 + 9 * fraud)).round(2), "type": kinds}
    )
    model = fit(real, method, target="fraud")
    drawn, balanced = model.sample(20_000, seed=0), model.sample(1_000, seed=0, balance="fraud")
    assert near(drawn["fraud"].mean(), fraud.mean(), 10_000)
    assert near(share(drawn["type"] == "c"), (kinds == "c").mean(), 10_000)
    assert balanced["fraud"].sum() == 500
    for frame in (drawn, balanced):
        assert frame.filter(fraud=1)["amount"].median() > 6 * frame.filter(fraud=0)["amount"].median()


def test_a_category_of_one_and_an_outlier_are_held_back_and_reported():
    rng = np.random.default_rng(0)
    labels = ["lone-marker", *rng.choice(["a", "b"], 499)]
    real = pl.DataFrame(
        {
            "kind": pl.Series(labels, dtype=pl.Enum(["a", "b", "lone-marker"])),
            "x": [987654.32, *rng.normal(50, 5, 499).round(2)],
        }
    )
    model = fit(real)
    content = b"".join(unpacked(model).values())
    assert not any(trace in content for trace in (b"lone-marker", b"987654", np.float64(987654.32).tobytes()))
    assert "kind: 1 rare label" in model.inspect()
    assert "extreme values of x" in model.inspect()


def test_dates_keep_their_format_range_and_granularity():
    rng = np.random.default_rng(0)
    days = [
        datetime.datetime(2015, 1, 1) + datetime.timedelta(int(day), int(second))
        for day, second in rng.integers(3_000, size=(500, 2))
    ]
    patterns = ["%Y%m%d", "%Y%m%d%H%M%S%f", "%d/%m/%Y", "%Y-%m-01"]
    text = "a,b,c,d\n" + "".join(",".join(day.strftime(pattern) for pattern in patterns) + "\n" for day in days)
    fit(saved("t.csv", text), schema={"rules": {"discover": False}}).write("twin.csv", seed=0)
    for line in Path("twin.csv").read_text().splitlines()[1:]:
        for cell, pattern in zip(line.split(","), patterns, strict=True):
            moment = datetime.datetime.strptime(cell, pattern)
            assert moment.strftime(pattern) == cell
            assert datetime.datetime(2015, 1, 1) <= moment <= max(days)


@pytest.mark.parametrize("method", ["chain", "copula"])
def test_working_days_and_opening_hours_are_kept(method):
    rng = np.random.default_rng(0)
    days = np.busday_offset("2020-01-06", rng.integers(700, size=1_500)).astype("datetime64[ms]")
    drawn = twin(pl.DataFrame({"at": days + rng.integers(9 * 60, 17 * 60, 1_500).astype("timedelta64[m]")}), method)[
        "at"
    ]
    assert share((drawn.dt.weekday() <= 5) & drawn.dt.hour().is_between(9, 16)) > 0.995
    assert (drawn.dt.second() == 0).all()


def test_a_few_times_with_seconds_leave_the_twin_on_whole_minutes():
    seconds = 60 * np.random.default_rng(0).integers(1_440, size=1_000) + 7 * (np.arange(1_000) < 2)
    real = pl.DataFrame({"left": pl.Series(seconds * 10**9).cast(pl.Time)})
    drawn = tabtwin.fit(real, "copula", seed=0).sample(seed=0)["left"]
    assert (drawn.dt.second() == 0).all()


def test_six_digits_before_a_clock_are_a_date():
    days = pl.Series(np.datetime64("1993-01-01") + np.arange(0, 900, 3))
    pl.DataFrame({"issued": days.dt.to_string("%y%m%d") + " 00:00:00"}).write_csv("cards.csv")
    assert (tabtwin.read("cards.csv")["issued"].dt.date() == days).all()
