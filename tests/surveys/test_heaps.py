"""Rounded answers keep their heaps and their order."""

import numpy as np
import polars as pl
import pytest
from support import fit, seeds

import tabtwin


@pytest.mark.parametrize("seed", seeds(3))
def test_effects_on_a_heaped_answer_keep_their_size(seed):
    rng = np.random.default_rng(seed)
    level, age = rng.integers(0, 5, 3_000), rng.integers(20, 65, 3_000)
    pay = np.exp(10 + 0.12 * level + 0.008 * age + rng.normal(0, 0.3, 3_000))
    pay = np.where(rng.random(3_000) < 0.8, pay.round(-3), pay.round(-1))
    real = pl.DataFrame({"level": np.array(list("ABCDE"))[level], "age": age, "pay": pay})
    twin = fit(real).sample(40_000, seed=1)

    def slopes(frame):
        design = np.column_stack([np.ones(frame.height), frame["level"].rank("dense"), frame["age"]])
        return np.linalg.lstsq(design, np.log(frame["pay"].to_numpy()))[0][1:]

    np.testing.assert_allclose(slopes(twin), slopes(real), rtol=0.04)
    assert (twin["pay"] % 1_000 == 0).mean() == pytest.approx((real["pay"] % 1_000 == 0).mean(), abs=0.05)


def test_an_amount_that_goes_with_a_label_stays_with_it():
    rng = np.random.default_rng(0)
    plan = rng.integers(0, 8, 4_000)
    fees = np.array([390, 316, 780, 1_250, 150, 0, 0, 0])[plan]
    real = pl.DataFrame({"plan": np.array(list("abcdefgh"))[plan], "bill": rng.lognormal(6, 1, 4_000).round()})
    real = real.with_columns(bill=np.where((fees > 0) & (rng.random(4_000) < 0.4), fees, real["bill"]))
    twin = fit(real, effort="fast").sample(seed=1)
    assert (twin.filter(bill=390)["plan"] == "a").mean() > 0.85


def test_draws_are_more_even_than_independent_ones():
    rng = np.random.default_rng(0)
    real = pl.DataFrame({name: rng.choice(list("abcdef"), 3_000) for name in ("area", "job")})
    model = fit(real, effort="fast")
    tables = [
        model.sample(3_000, seed=seed).group_by("area", "job").len().sort("area", "job")["len"] for seed in range(8)
    ]
    assert np.var(tables, axis=0, ddof=1).mean() < 0.3 * 3_000 / 36


def test_a_few_long_codes_that_each_have_both_sexes_are_areas():
    rng = np.random.default_rng(0)
    areas = np.sort(rng.integers(0, 20, 3_000))
    real = pl.DataFrame(
        {
            "zone": [f"{area * 7 % 50:02}-{area * 977 % 9_000:05}" for area in areas],
            "sex": rng.choice(["F", "M"], 3_000),
            "density": rng.uniform(10, 900, 20).round(1)[areas],
        }
    )
    assert set(tabtwin.fit(real, "copula", seed=0).sample(seed=0)["zone"]) == set(real["zone"])
