"""Made-up histories, each with one known structure, and ways to read a twin of them."""

import datetime

import numpy as np
import polars as pl

START = np.datetime64("2021-01-04")
TESTS = {"sodium": (140, 3, 0), "potassium": (4.2, 0.4, 1), "creatinine": (0.9, 0.15, 2), "platelets": (260, 40, 0)}
TESTS |= {"albumin": (40, 3, 0), "troponin": (0.02, 0.004, 3)}


class People:
    """Rows person by person. `each` spreads one value a person over their rows."""

    def __init__(self, lengths, seed=0):
        self.rng = np.random.default_rng(seed)
        self.lengths = np.asarray(lengths)
        self.count = len(self.lengths)
        self.owner = np.repeat(np.arange(self.count), self.lengths)
        self.rows = len(self.owner)
        self.starts = (np.cumsum(self.lengths) - self.lengths)[self.owner]
        self.position = np.arange(self.rows) - self.starts
        self.is_last = self.position == self.lengths[self.owner] - 1
        self.ids = self.each([f"P{number}" for number in 100_000 + self.rng.choice(900_000, self.count, replace=False)])

    @classmethod
    def about(cls, count, mean=5, seed=0):
        return cls(1 + np.random.default_rng([seed, 1]).poisson(mean - 1, count), seed)

    def each(self, values):
        return np.asarray(values)[self.owner]

    def running(self, values):
        totals = np.cumsum(values)
        return totals - (totals - values)[self.starts]

    def levels(self, share=0.7):
        """Standard normal values, of whose variance this share is the person's own."""
        own = self.each(self.rng.normal(size=self.count))
        return share**0.5 * own + (1 - share) ** 0.5 * self.rng.normal(size=self.rows)

    def days(self, longest=30, latest_start=200):
        return self.each(self.rng.integers(latest_start, size=self.count)) + self.running(
            self.rng.integers(1, longest, self.rows)
        )

    def frame(self, **columns):
        return pl.DataFrame({"id": self.ids, **columns})


def visits(count=400, seed=0):
    people = People.about(count, seed=seed)
    return people.frame(
        sex=people.each(people.rng.choice(["F", "M"], count)),
        date=START + people.days(),
        pressure=(130 + 15 * people.levels()).round(1),
        pulse=(70 + 9 * people.levels(0.5)).round(1),
        ward=np.array(["east", "north", "west"])[people.running(people.rng.random(people.rows) < 0.15) % 3],
    )


def accounts(count=400):
    people = People.about(count, 7)
    rng = people.rng
    born = people.each(np.datetime64("1950-01-01") + rng.integers(15_000, size=count))
    amount = rng.normal(20, 50, people.rows).round(2)
    date = START + people.days(200)
    return people.frame(
        sex=people.each(rng.choice(["F", "M"], count)),
        born=born,
        locker=people.each([f"L-{number}" for number in 10_000 + rng.choice(90_000, count, replace=False)]),
        date=date,
        age=((date - born).astype(int) // 365.25).astype(int),
        visit=people.position + 1,
        amount=amount,
        balance=(people.each(rng.uniform(500, 2_000, count).round(2)) + people.running(amount)).round(2),
    )


def lab_panels(count=200, *, shuffled=False):
    people = People.about(count, 3)
    dates = START + people.days(90)
    weight = (75 + 10 * people.levels(0.95)).round(1)
    parts = [
        people.frame(date=dates, weight=weight, result=(mean + spread * people.levels()).round(digits)).with_columns(
            test=pl.lit(test)
        )
        for test, (mean, spread, digits) in TESTS.items()
    ]
    rows = pl.concat(parts)
    return (rows.sample(fraction=1, shuffle=True, seed=0) if shuffled else rows).sort("id", "date", maintain_order=True)


def heating_curves(count=120):
    people = People(np.full(count, 25))
    rng = people.rng
    start, goal, pace = (people.each(rng.uniform(*ends, count)) for ends in [(15, 25), (70, 95), (0.08, 0.2)])
    celsius = goal - (goal - start) * np.exp(-pace * people.position) + rng.normal(0, 0.05, people.rows)
    return people.frame(minute=people.position, celsius=celsius.round(2))


def meter_readings(count=60):
    people = People(np.full(count, 40))
    quarters = people.each(people.rng.integers(2_000, size=count)) + people.position
    moments = [datetime.datetime(2024, 3, 1) + datetime.timedelta(minutes=15 * int(one)) for one in quarters]
    return people.frame(read_at=moments, kwh=np.exp(people.levels() / 2).round(3))


def steps(frame, name):
    return frame.select(pl.col(name).diff().over("id")).to_series().drop_nulls()


def persistence(frame, name, by=("id",)):
    pairs = frame.select(now=pl.col(name), before=pl.col(name).shift().over(*by)).drop_nulls()
    return pairs.select(pl.corr("now", "before")).item()


def lengths(frame):
    return frame["id"].unique_counts()


def is_fixed(frame, name):
    return frame.select("id", name).n_unique() == frame["id"].n_unique()
