"""Built-in tables to try tabtwin on: made-up hospital stays, visits, and a shop."""

import datetime

import numpy as np
import polars as pl
from scipy.special import expit

DRUGS = ("none", "one drug", "two drugs")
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


def example_histories(people: int = 1_000, *, seed: int = 0) -> pl.DataFrame:
    """Make a table of visits to a blood-pressure clinic, with several rows a patient. None is a real person.

    Args:
        people: How many patients.
        seed: The same seed gives the same table.

    Returns:
        A Polars frame with fixed traits, an age that steps, a counter, a sticky drug and a level for each patient.

    Example:
        >>> tabtwin.example_histories(200)["patient_id"].n_unique()
        200
    """
    rng = np.random.default_rng(seed)
    names = np.array([f"P-{number}" for number in 1_000_000 + rng.choice(9_000_000, people, replace=False)])
    sex = rng.choice(["F", "M"], people)
    born = -rng.normal(58, 12, people).clip(20, 90)
    level = rng.normal(128 - 0.35 * born + 4 * (sex == "M"), 11)
    weight = rng.normal(72 + 12 * (sex == "M"), 11)
    day = rng.integers(500, size=people)
    drug = np.zeros(people, np.int64)
    is_seen = np.ones(people, bool)
    visits: list[pl.DataFrame] = []
    while is_seen.any():
        systolic = rng.normal(level - 9 * np.sign(drug) - 3 * drug, 7).round()
        is_done = rng.random(people) < expit(-2.2 - (systolic - 135) / 10)
        columns = {
            "patient_id": names,
            "sex": sex,
            "visit": np.full(people, len(visits) + 1),
            "date": np.busday_offset(np.datetime64(datetime.date(2022, 1, 3)), day),
            "age": (day / 261 - born).astype(np.int64),
            "drug": np.array(DRUGS)[drug],
            "systolic": systolic.astype(np.int64),
            "weight": weight.round(1),
            "outcome": np.where(is_done, "discharged", "return"),
        }
        visits.append(pl.DataFrame(columns).filter(is_seen))
        drug = np.minimum(drug + (rng.random(people) < expit((systolic - 152) / 5)), len(DRUGS) - 1)
        weight = weight + rng.normal(-0.2, 0.9, people)
        day = day + np.ceil(rng.gamma(6, np.where(systolic > 145, 4, 12))).astype(np.int64)
        is_seen &= ~is_done & (day < 780)
    return pl.concat(visits).sort("patient_id", "visit")


def example_tables(people: int = 600, *, seed: int = 0) -> dict[str, pl.DataFrame]:
    """Make a small shop's related tables: customers, their orders, the orders' lines, and products.

    Args:
        people: How many customers. None is a real person.
        seed: The same seed gives the same tables.

    Returns:
        Polars frames by name. An order follows its customer's sign-up, and its total is the sum of its lines.

    Example:
        >>> list(tabtwin.example_tables(50))
        ['customers', 'orders', 'lines', 'products']
    """
    rng = np.random.default_rng(seed)
    prices = np.round(np.geomspace(2, 90, 24)) - 0.01
    is_trade = rng.random(people) < 0.3
    joined = np.datetime64(datetime.date(2023, 1, 1)) + rng.integers(400, size=people)
    customer_ids = 100_000 + rng.choice(900_000, people, replace=False)
    customer = np.repeat(np.arange(people), rng.poisson(1.5 + 3 * is_trade))
    order_ids = 10_000_000 + rng.choice(90_000_000, len(customer), replace=False)
    order = np.repeat(np.arange(len(customer)), 1 + rng.poisson(0.8 + is_trade[customer]))
    product = (len(prices) * rng.beta(1.2 + is_trade[customer[order]], 2)).astype(np.int64)
    quantity = 1 + rng.poisson((0.3 + 3 * is_trade[customer[order]]) * 10 / (8 + product))
    customers = {
        "customer_id": customer_ids,
        "segment": np.where(is_trade, "trade", "home"),
        "age": rng.normal(40 + 8 * is_trade, 12).clip(18, 85).astype(np.int64),
        "joined": joined,
    }
    orders = {
        "order_id": order_ids,
        "customer_id": customer_ids[customer],
        "placed": joined[customer] + rng.integers(300, size=len(customer)),
        "channel": np.where(rng.random(len(customer)) < 0.75 - 0.5 * is_trade[customer], "web", "phone"),
        "total": np.bincount(order, quantity * prices[product]).round(2),
    }
    lines = {
        "order_id": order_ids[order],
        "line": np.arange(len(order)) - np.searchsorted(order, order) + 1,
        "product_id": 1 + product,
        "quantity": quantity,
        "price": prices[product].round(2),
    }
    products = {
        "product_id": 1 + np.arange(len(prices)),
        "aisle": np.repeat(["paper", "ink", "tools"], 8),
        "price": prices.round(2),
    }
    tables = {"customers": customers, "orders": orders, "lines": lines, "products": products}
    return {name: pl.DataFrame(columns) for name, columns in tables.items()}


def example_survey(rows: int = 4_000, seed: int = 0) -> pl.DataFrame:
    """Make up a survey of people in clusters within strata, of which the rural ones are oversampled.

    Args:
        rows: How many people.
        seed: The same seed gives the same survey.

    Returns:
        A row for each person, with their `stratum`, their cluster `psu` and their `weight`.

    Example:
        >>> tabtwin.example_survey(400)["psu"].n_unique()
        20
    """
    rng = np.random.default_rng(seed)
    clusters = np.arange(rows) // 20
    strata = clusters % 4
    wealth, water = rng.standard_normal((2, rows // 20 + 1))[:, clusters]
    age = rng.integers(18, 85, rows)
    is_female = rng.random(rows) < 0.52
    schooling = np.digitize(0.5 * wealth - 0.3 * strata + rng.standard_normal(rows), [-1, 0.5])
    income = np.exp(10 - 0.15 * strata + 0.2 * wealth + 0.2 * schooling - 0.1 * is_female + rng.normal(0, 0.4, rows))
    weight = np.array([900, 600, 250, 120])[strata] * np.where(age < 35, 1.6, 1) * rng.lognormal(0, 0.15, rows)
    return pl.DataFrame(
        {
            "stratum": np.array(["City", "Town", "Plains", "Hills"])[strata],
            "psu": 1_001 + clusters,
            "sex": np.where(is_female, "F", "M"),
            "age": age,
            "schooling": np.array(["primary", "secondary", "higher"])[schooling],
            "piped_water": np.where(1.2 * water + 1.5 - 0.7 * strata + rng.standard_normal(rows) > 0, "yes", "no"),
            "income": income.round(-2).astype(np.int64),
            "weight": weight.round(2),
        }
    )
