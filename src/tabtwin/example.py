"""A built-in table to try tabtwin on: made-up hospital stays."""

import datetime

import numpy as np
import polars as pl
from scipy.special import expit

REGIONS = {"Harbour": "Coast", "Dunes": "Coast", "Old Town": "City", "Station": "City", "Ridge": "Hills"}


def example_table(rows: int = 5_000, *, seed: int = 0) -> pl.DataFrame:
    """Make a table of hospital stays to try things on. No row is a real person.

    Args:
        rows: How many.
        seed: The same seed gives the same table.

    Returns:
        A Polars frame with mixed types, dates, an identifier, missing values, rules and non-linear dependence.

    Example:
        >>> tabtwin.example_table(300).shape
        (300, 13)
    """
    rng = np.random.default_rng(seed)
    clinic = rng.choice(list(REGIONS), rows, p=[0.2, 0.1, 0.35, 0.25, 0.1])
    male = rng.random(rows) < 0.48
    age = np.clip(rng.normal(52 + 12 * (clinic == "Dunes") - 8 * (clinic == "Station"), 16), 18, 95).round()
    smoker = rng.random(rows) < expit(-0.6 + 0.6 * male - ((age - 45) / 25) ** 2)
    cigarettes = np.where(smoker, rng.poisson(9 + 5 * male) + 1, np.nan)
    bmi = np.exp(rng.normal(3.3 - ((age - 58) / 110) ** 2, 0.15))
    systolic = rng.normal(72 + 0.5 * age + 1.1 * bmi + 5 * smoker, 10).round()
    nights = rng.poisson(np.exp(rng.normal(0.3 + age / 70 + 0.3 * (bmi > 32), 0.4)))
    admitted = np.datetime64(datetime.date(2023, 1, 1)) + rng.integers(730, size=rows)
    risk = (
        -2.6
        + 0.03 * (age - 50)
        + 0.07 * np.nan_to_num(cigarettes)
        + 0.16 * nights
        + 0.05 * np.maximum(systolic - 135, 0)
    )
    return pl.DataFrame(
        {
            "patient_id": [f"P-{number}" for number in 1_000_000 + rng.choice(9_000_000, rows, replace=False)],
            "sex": np.where(male, "M", "F"),
            "age": age.astype(np.int64),
            "clinic": clinic,
            "region": [REGIONS[name] for name in clinic],
            "smoker": smoker,
            "cigarettes": pl.Series(cigarettes, nan_to_null=True).cast(pl.Int64),
            "bmi": pl.Series(
                np.where(rng.random(rows) < np.where(nights == 0, 0.4, 0.04), np.nan, bmi.round(1)), nan_to_null=True
            ),
            "systolic": systolic.astype(np.int64),
            "admitted": admitted,
            "discharged": admitted + nights,
            "cost": np.round(
                (400 + 650 * nights) * rng.lognormal(0.2 * np.isin(clinic, ["Old Town", "Station"]), 0.25), 2
            ),
            "readmitted": np.where(rng.random(rows) < expit(risk), "yes", "no"),
        }
    )
