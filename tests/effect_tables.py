"""Tables with one relation that is easy to lose."""

import numpy as np
import polars as pl

TESTS = {  # mean, deviation, decimals
    "haemoglobin": (13.5, 1.2, 1),
    "calcium": (2.35, 0.08, 2),
    "glucose": (95, 9, 0),
    "gravity": (1.015, 0.005, 3),
    "albumin": (42, 3, 0),
    "ferritin": (160, 35, 0),
}


def others(rows, rng):
    return {
        "age": rng.integers(18, 80, rows),
        "channel": rng.choice(["web", "shop", "phone"], rows),
        "score": rng.normal(50, 10, rows).round(1),
    }


def payments(seed):
    """1% are fraud, with amounts ten times as large."""
    rng = np.random.default_rng(seed)
    fraud = rng.random(5_000) < 0.01
    amount = (rng.lognormal(3.5, 0.6, 5_000) * np.where(fraud, 10, 1)).round(2)
    return pl.DataFrame({**others(5_000, rng), "amount": amount, "fraud": fraud})


def flagged(seed):
    """About 30 rows have the flag, all in the top tenth of `load`."""
    rng = np.random.default_rng(seed)
    load = rng.normal(100, 15, 4_000).round(2)
    flag = (load > np.quantile(load, 0.9)) & (rng.random(4_000) < 0.075)
    return pl.DataFrame({**others(4_000, rng), "load": load, "flag": flag})


def vendors(seed):
    rng = np.random.default_rng(seed)
    vendor = rng.integers(100, size=1_500)
    fee = (rng.uniform(10, 200, 100)[vendor] + rng.normal(0, 3, 1_500)).round(2)
    return pl.DataFrame({**others(1_500, rng), "product": [f"type {number}" for number in vendor], "fee": fee})


def towns(seed):
    """The points, and the centres of the 12 towns."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0, 4, (12, 2)) + np.array([48, 7])
    points = (centres[rng.integers(12, size=3_000)] + rng.normal(0, 0.02, (3_000, 2))).round(5)
    return pl.DataFrame({**others(3_000, rng), "north": points[:, 0], "east": points[:, 1]}), centres


def lab_results(seed, *, alone):
    rng = np.random.default_rng(seed)
    tests = rng.choice(list(TESTS), 3_000)
    results = [round(rng.normal(*TESTS[test][:2]), TESTS[test][2]) for test in tests]
    return pl.DataFrame({**({} if alone else others(3_000, rng)), "test": tests, "result": results})


def trial(rows, seed):
    """Weak effects and an interaction, on a number and on an event."""
    rng = np.random.default_rng(seed)
    treated = rng.random(rows) < 0.5
    female = rng.random(rows) < 0.5
    age = rng.normal(60, 10, rows).round()
    site = rng.choice(["north", "south", "west"], rows)
    pressure = 125 + (0.3 + 0.3 * female) * (age - 60) - 3 * treated + 2 * (site == "west") + rng.normal(0, 12, rows)
    risk = -0.5 - 0.4 * treated + 0.025 * (age - 60) + 0.3 * female
    event = rng.logistic(size=rows) < risk
    return pl.DataFrame(
        {
            "treated": treated.astype(int),
            "female": female.astype(int),
            "age": age.astype(int),
            "site": site,
            "weight": rng.normal(80 - 10 * female, 12).round(1),
            "pressure": pressure.round().astype(int),
            "event": event.astype(int),
        }
    )


def like_colon():
    """Made-up rows with the columns of the trial that the manual uses."""
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(2, size=300) for name in ("sex", "node4", "status")}
    treatment = rng.choice(["Obs", "Lev", "Lev+5FU"], 300)
    return pl.DataFrame(
        {**columns, "rx": treatment, "age": rng.integers(30, 80, 300), "time": rng.integers(3_000, size=300)}
    )
