"""One long series, or a few."""

import numpy as np
import polars as pl
import pytest
from history_tables import People
from scipy.signal import lfilter
from support import fit, run

import tabtwin


def load(hours=24 * 120):
    rng = np.random.default_rng(0)
    time = np.datetime64("2021-01-04T00", "h") + np.arange(hours)
    rhythm = 8 * np.sin(np.arange(hours) * np.pi / 12) - 10 * (np.arange(hours) // 24 % 7 >= 5)
    used = (50 + rhythm + lfilter([1], [1, -0.9], rng.normal(size=hours))).round(1)
    return pl.DataFrame({"time": time.astype("datetime64[us]"), "used": used, "meter": used.cumsum().round(1)})


def autocorrelations(values):
    return [np.corrcoef(values[lag:], values[:-lag])[0, 1] for lag in (1, 6, 24, 168)]


def test_a_series_keeps_its_times_its_rhythm_and_its_running_sum():
    real = load()
    with pytest.warns(tabtwin.TabtwinWarning, match="one long series over time.*protects no one"):
        fit(real, effort="fast").save("load.tabtwin")
    model = tabtwin.load("load.tabtwin")
    twin = model.sample(seed=0)
    assert twin["time"].equals(real["time"])
    assert autocorrelations(twin["used"]) == pytest.approx(autocorrelations(real["used"]), abs=0.1)
    assert twin["used"].diff().std() == pytest.approx(real["used"].diff().std(), rel=0.2)
    assert np.allclose(twin["meter"].diff()[1:], twin["used"][1:], atol=1e-6)
    assert (twin["used"] == real["used"]).mean() < 0.05
    with pytest.raises(tabtwin.TabtwinError, match="cannot continue"):
        model.extend(real.head(5))


def test_the_verdict_says_that_a_series_protects_no_one():
    tabtwin.write(load(300).drop("meter"), "load.csv")
    said = " ".join(run("synth", "load.csv", "-o", "twin.csv", "--effort", "fast", "--seed", "0").stdout.split())
    assert "Privacy INCONCLUSIVE" in said
    assert "protects no one" in said


def test_a_few_series_keep_their_course_but_not_their_peoples_traits():
    people = People([300, 350, 400])
    walk = people.running(people.rng.normal(size=people.rows)).round(2)
    real = people.frame(day=people.position, value=walk, ward=people.each(["oncology", "burns", "maternity"]))
    twin = fit(real, person="id", effort="fast").sample(people=3, seed=0)
    assert sorted(twin["id"].unique_counts()) == [300, 350, 400]
    assert twin.select(pl.col("value").diff().over("id").std()).item() == pytest.approx(1, rel=0.3)
    assert not twin["ward"].is_in(real["ward"].implode()).any()


def test_a_dead_sensors_code_is_no_part_of_the_course():
    real = load(24 * 60).select("time", used=pl.when(pl.int_range(pl.len()) % 200 < 12).then(-200).otherwise("used"))
    used = fit(real, effort="fast").sample(seed=0)["used"]
    assert 0.01 < (used == -200).mean() < 0.15
    assert used.filter(used != -200).is_between(10, 90).all()
