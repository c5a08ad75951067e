"""Invented tables with plain facts. Another seed gives a fresh sample, with other keys."""

import datetime

import numpy as np
import polars as pl

AREAS = np.cumsum(np.random.default_rng(9).choice([0.1, 0.2, 1.0, 3.0], 40)).round(1) + 11
START = datetime.datetime(2021, 1, 1)


def roster(seed, households=400):
    rng = np.random.default_rng(seed)
    sizes = 2 + rng.poisson(2, households)
    home = np.repeat(np.arange(households), sizes)
    line = np.concatenate([np.arange(size) for size in sizes])
    area = rng.integers(len(AREAS), size=households)[home]
    height, weight = rng.normal(1.7, 0.1, len(home)).round(2), rng.normal(70, 9, len(home)).round(1)
    wage = rng.lognormal(7, 0.5, len(home)).round(2)
    return pl.DataFrame(
        {
            "hhcode": 10**6 * (seed + 1) + 7 * home,
            "line": line + 1,
            "relation": np.array(["Head", "Spouse", "Child"])[line.clip(max=2)],
            "size": sizes[home],
            "area": AREAS[area],
            "province": np.array(list("ABCD"))[area // 10],
            "country": "Ruritania",
            "height": height,
            "weight": weight,
            "bmi": (weight / height**2).round(1),
            "wage": pl.Series(np.where(line < 2, wage, np.nan), nan_to_null=True),
            "rank": pl.Series(np.where(line < 2, np.arctan(wage / 1_000), np.nan).round(4), nan_to_null=True),
        }
    )


def couples(seed, homes=400):
    rng = np.random.default_rng(seed)
    age, sex = rng.integers(25, 80, homes), rng.integers(2, size=homes)
    cost = rng.lognormal(4, 1, 2 * homes)
    return pl.DataFrame(
        {
            "home_id": np.repeat(10**6 * (seed + 1) + np.arange(homes), 2),
            "role": ["Head", "Spouse"] * homes,
            "age": np.column_stack([age, age + rng.integers(-4, 5, homes)]).ravel(),
            "sex": np.array(["F", "M"])[np.column_stack([sex, sex ^ (rng.random(homes) < 0.98)]).ravel()],
            "cost": cost.round(2),
            "refund": (cost * rng.uniform(0.8, 1.3, len(cost))).round(2),
            "rent": pl.Series(
                np.where(np.arange(2 * homes) % 2, np.nan, rng.normal(900, 90, 2 * homes)), nan_to_null=True
            ),
            "Name": [f"#{10**4 * (seed + 1) + row}" for row in range(2 * homes)],
        }
    )


def log(seed, cases=300):
    rng = np.random.default_rng(seed)
    rows = []
    for case in range(cases):
        time = START + datetime.timedelta(minutes=int(rng.integers(500_000)))
        middle = rng.permutation(["Triage", *rng.choice(["Blood", "Scan"], rng.integers(2, 7))])
        for step in ["Register", *middle, "Release"]:
            time += datetime.timedelta(minutes=int(rng.integers(1, 200)))
            rows.append((f"C{seed}-{case:04}", str(step), time))
    return pl.DataFrame(rows, ["case", "step", "time"], orient="row")


def shop(seed, users=300):
    rng = np.random.default_rng(seed)
    first = 10_000 * seed + 1
    ids = np.arange(first, first + users)
    names = np.array([f"Person {number}" for number in ids])
    buyer = rng.integers(users, size=2 * users)
    order = np.repeat(np.arange(len(buyer)), rng.integers(1, 4, len(buyer)))
    amount = rng.integers(100, 9_000, len(order)) / 100
    shipping = rng.choice([0, 3.5, 9], len(buyer))
    is_about_order = rng.random(users) < 0.5
    return {
        "users": pl.DataFrame(
            {"id": ids, "name": names, "is_staff": ids % 20 == 0, "age": rng.integers(18, 80, users)}
        ),
        "orders": pl.DataFrame(
            {
                "id": first + np.arange(len(buyer)),
                "user_id": ids[buyer],
                "ship_to": np.where(rng.random(len(buyer)) < 0.96, names[buyer], rng.permutation(names[buyer])),
                "shipping": shipping,
                "total": (np.bincount(order, amount) + shipping).round(2),
            }
        ),
        "lines": pl.DataFrame({"order_id": first + order, "amount": amount}),
        "notes": pl.DataFrame(
            {
                "user_id": rng.choice(ids[ids % 20 == 0], users),
                "about_type": np.where(is_about_order, "Order", "User"),
                "about_id": first
                + np.where(is_about_order, rng.permutation(2 * users)[:users], rng.permutation(users)),
            }
        ),
    }


def sales(seed, sellers_seed=None, buyers=500):
    """Each buyer meets some of 40 sellers, whose own columns stand in the same rows."""
    rng = np.random.default_rng([1, seed if sellers_seed is None else sellers_seed])
    sellers = pl.DataFrame(
        {
            "seller": [f"S{number}" for number in rng.choice(900_000, 40, replace=False)],
            "seller_born": pl.Series(rng.integers(-7_000, 9_000, 40)).cast(pl.Date),
            "seller_pay": rng.integers(9_000, 90_000, 40),
        }
    )
    rng = np.random.default_rng(seed)
    buyer = np.repeat(np.arange(buyers), rng.integers(1, 4, buyers))
    own = {"customer_id": 10**5 * (seed + 1) + 13 * buyer, "age": rng.integers(18, 90, buyers)[buyer]}
    own["amount"] = rng.lognormal(3, 0.7, len(buyer)).round(2)
    return pl.concat([pl.DataFrame(own), sellers[rng.integers(40, size=len(buyer))]], how="horizontal")


def trial(seed, people=400, itch=(0.05, 0.4), hazard=0.5):
    rng = np.random.default_rng(seed)
    ids = [f"{seed}-{number:04}" for number in range(people)]
    is_treated = rng.random(people) < 0.5
    age = rng.integers(40, 90, people)
    days = rng.exponential(400 * np.where(is_treated, 1 / hazard, 1) * np.exp((65 - age) / 25))
    events = [
        (own, str(term), str(rng.choice(["mild", "severe"])))
        for own, treated in zip(ids, is_treated, strict=True)
        for term in [
            *rng.choice(["cough", "fever", "rash"], rng.poisson(1.5)),
            *["itch"] * int(rng.random() < itch[int(treated)]),
        ]
    ]
    subjects = {"subject_id": ids, "arm": np.where(is_treated, "drug", "placebo"), "age": age}
    subjects |= {"days": days.clip(max=900).round().astype(int), "died": (days < 900).astype(int)}
    return {
        "subjects": pl.DataFrame(subjects),
        "events": pl.DataFrame(events, ["subject_id", "term", "grade"], orient="row"),
    }
