"""Made-up tables in which a person has several rows, and tables that only look so."""

import operator
import string

import numpy as np
import polars as pl
from faker import Faker


def codes(rng, count, pattern):
    """Distinct texts, with a digit for each #, a capital for each ? and a small letter for each *."""
    alphabets = {"#": string.digits, "?": string.ascii_uppercase, "*": string.ascii_lowercase}
    choices = [alphabets.get(mark, mark) for mark in pattern]
    made = {}
    while len(made) < count:
        picks = rng.integers([len(letters) for letters in choices], size=(count - len(made), len(pattern)))
        made |= dict.fromkeys("".join(map(operator.getitem, choices, row)) for row in picks.tolist())
    return list(made)


def faked(provider, count, locale="en_US", seed=0, **options):
    faker = Faker(locale)
    faker.seed_instance(seed)
    return [getattr(faker.unique, provider)(**options) for _ in range(count)]


def days(rng, count, start="1935-01-01", span=25_000):
    return np.datetime64(start) + rng.integers(span, size=count)


def register(people, seed=0):
    """One row for each person."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "patient_id": [f"P{number}" for number in 100_000 + rng.choice(900_000, people, replace=False)],
            "born": days(rng, people),
            "sex": rng.choice(["F", "M"], people),
            "postcode": codes(rng, people, "??# #??"),
            "condition": rng.choice(["asthma", "gout", "migraine", "none", "ulcer"], people),
            "height": rng.normal(170, 10, people).round(1),
        }
    )


def with_visits(people, rows_each, seed=0, shuffled=True):
    """Each row of `people` several times, beside a reading about that person's own level and one about nothing."""
    rng = np.random.default_rng([seed, 1])
    person = np.repeat(np.arange(people.height), rows_each)
    person = rng.permutation(person) if shuffled else person
    pulse = rng.normal(72, 8, people.height)[person] + rng.normal(0, 5, len(person))
    return people[person].with_columns(
        pulse=pl.Series(pulse.round().astype(int)), wait=pl.Series(rng.gamma(2, 9, len(person)).round(1))
    )


def visits(people=300, rows_each=8, seed=0):
    return with_visits(register(people, seed), rows_each, seed)


def among_rows(name, values, rows=1_000, seed=0):
    """These values drawn at random, beside columns that have nothing to do with them."""
    rng = np.random.default_rng([seed, 2])
    return pl.DataFrame(
        {
            name: pl.Series(values).gather(rng.integers(len(values), size=rows)),
            "minutes": rng.gamma(2, 4, rows).round(1),
            "topic": rng.choice(["billing", "fault", "order"], rows),
        }
    )


def homes(count=100, rows_each=10, seed=0, jitter=0.0):
    rng = np.random.default_rng(seed)
    places = pl.DataFrame({"lat": rng.uniform(52.3, 52.7, count), "lon": rng.uniform(13.1, 13.7, count)})
    table = with_visits(places, rows_each, seed)
    return table.with_columns((table[name] + rng.normal(0, jitter, table.height)).round(6) for name in ("lat", "lon"))


def sales(rows=3_000, products=200, seed=0):
    """Products with a price, zones with a borough, postcodes with a town, and codes: none of them people."""
    rng = np.random.default_rng(seed)
    product, zone, area = (rng.integers(count, size=rows) for count in (products, 120, 250))
    words = [word.title() for word in codes(rng, 400, "******")]
    return pl.DataFrame(
        {
            "product": np.array(codes(rng, products, "SKU-#####"))[product],
            "price": (rng.integers(1, 400, products) - 0.01)[product],
            "aisle": rng.choice(["food", "garden", "toys", "tools"], products)[product],
            "zone": np.array([f"{word} Park" for word in words[:120]])[zone],
            "borough": rng.choice(["North", "South", "East", "West"], 120)[zone],
            "zip": (10_000 + rng.choice(80_000, 250, replace=False))[area],
            "town": rng.choice(words[200:260], 250)[area],
            "diagnosis": rng.choice(codes(rng, 300, "?##.#"), rows),
            "sex": rng.choice(["F", "M"], rows),
            "age": rng.integers(18, 90, rows),
            "quantity": rng.poisson(2, rows) + 1,
        }
    )
