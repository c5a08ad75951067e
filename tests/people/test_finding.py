"""Who is taken for the person, on tables whose answer is known."""

import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from people_tables import among_rows, codes, days, faked, homes, register, sales, visits, with_visits
from support import seeds

from tabtwin.agreement import CodedColumn, best_matches, joint_groups
from tabtwin.io.formats import as_table
from tabtwin.schema.people import people_of
from tabtwin.schema.resolve import resolve
from tabtwin.schema.spec import INVENTED, Schema

SEEDS = seeds(3)


def found(frame):
    """The person, how many people that makes, and the columns that are invented."""
    with warnings.catch_warnings(action="ignore"):
        table, schema = resolve(as_table(frame), Schema())
    people = people_of(table.frame, schema)
    return schema.person, frame.height if people is None else people.max() + 1, schema.named(*INVENTED)


def unnamed(frame):
    return frame.rename({name: f"v{place}" for place, name in enumerate(frame.columns)})


def traits_only(seed, people=400):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "age": rng.integers(18, 90, people),
            "sex": rng.choice(["F", "M"], people),
            "height": rng.integers(150, 200, people),
            "district": rng.choice(codes(rng, 30, "*****"), people),
            "children": rng.integers(0, 5, people),
        }
    )


def with_gaps_in(frame, names, seed):
    rng = np.random.default_rng(seed)
    return frame.with_columns(frame[name].set(pl.Series(rng.random(frame.height) < 0.1), None) for name in names)


PEOPLE = {
    "a key": lambda seed: (visits(500, 25, seed), 500),
    "no key": lambda seed: (visits(seed=seed).drop("patient_id"), 300),
    "no key or header": lambda seed: (unnamed(visits(seed=seed).drop("patient_id")), 300),
    "a day of birth and a sex": lambda seed: (visits(seed=seed)["born", "sex", "pulse"], 300),
    "only a day of birth": lambda seed: (visits(seed=seed)["born", "pulse"], 300),
    "coarse traits only": lambda seed: (with_visits(traits_only(seed), 6, seed), 400),
    "many people with two rows": lambda seed: (visits(8_000, 2, seed).drop("patient_id", "postcode"), 8_000),
    "a few people with many rows": lambda seed: (
        with_visits(register(2_000, seed), [12] * 60 + [1] * 1_940, seed).drop("patient_id", "postcode"),
        2_000,
    ),
    "one person with many rows": lambda seed: (
        with_visits(register(3_000, seed), [25] + [1] * 2_999, seed).drop("patient_id", "postcode"),
        3_000,
    ),
    "a fractional age": lambda seed: (
        with_visits(traits_only(seed).select("sex", age=pl.col("age") + pl.int_range(400) / 401), 6, seed),
        400,
    ),
    "empty cells among the traits": lambda seed: (
        with_gaps_in(visits(seed=seed).drop("patient_id"), ["born", "postcode"], seed),
        300,
    ),
    "a key for each row": lambda seed: (
        visits(seed=seed).with_columns(patient_id=pl.format("P{}", pl.int_range(2_400))),
        300,
    ),
    "a key for each pair of rows": lambda seed: (
        with_visits(visits(300, 4, seed).drop("patient_id", "postcode").with_row_index("order_id", 5_000), 2, seed),
        300,
    ),
    "people who buy products": lambda seed: (
        visits(500, 6, seed).drop("patient_id", "postcode").hstack(sales(seed=seed)["product", "price", "aisle"]),
        500,
    ),
    "patients and their doctors": lambda seed: (
        with_visits(register(400, seed)[["patient_id"]], 5, seed).hstack(
            among_rows("doctor", faked("name", 30, seed=seed), 2_000, seed)
        ),
        400,
    ),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", PEOPLE)
def test_people_are_found_with_no_question(kind, seed):
    frame, truth = PEOPLE[kind](seed)
    person, count, _ = found(frame)
    assert person.columns
    assert not person.unsettled
    # A row that has lost the telling cells cannot be placed.
    assert 0.95 * truth <= count <= (1.15 * truth if "empty" in kind else truth)


def numeric_key(seed, **options):
    numbers = 10**6 + np.random.default_rng(seed).choice(9 * 10**6, 200, replace=False)
    return with_visits(pl.DataFrame({"x": numbers}), 6, seed, **options)


DOUBTFUL = {
    "a numeric key with a plain name": (numeric_key, 200),
    "a counter": (lambda seed: with_visits(pl.DataFrame({"x": range(1, 201)}), 8, seed), 200),
    "a counter in runs": (
        lambda seed: with_visits(pl.DataFrame({"x": range(1, 201)}), 8, seed, shuffled=False).drop("pulse"),
        200,
    ),
    "codes with a plain name": (lambda seed: visits(seed=seed).select("wait", x="patient_id"), 300),
    "homes": (lambda seed: homes(seed=seed), 100),
    "homes, as a phone places them": (lambda seed: homes(seed=seed, jitter=2e-5), 100),
    "names that no list has": (
        lambda seed: among_rows("x", [one.title() for one in codes(np.random.default_rng(seed), 150, "***** ******")]),
        150,
    ),
    "measurements that repeat together": (
        lambda seed: with_visits(pl.DataFrame(np.random.default_rng(seed).normal(size=(300, 3)).round(2)), 5, seed),
        300,
    ),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", DOUBTFUL)
def test_what_may_be_people_is_protected_and_asked_about(kind, seed):
    make, truth = DOUBTFUL[kind]
    person, count, _ = found(make(seed))
    assert person.columns == person.unsettled != []
    assert 0.95 * truth <= count <= truth


def survey(seed, rows=3_000):
    rng = np.random.default_rng(seed)
    mood = rng.normal(size=rows)
    answers = {f"q{number}": np.clip(np.rint(3 + 1.2 * mood + rng.normal(0, 0.5, rows)), 1, 5) for number in range(12)}
    return pl.DataFrame(answers).with_columns(
        sex=pl.Series(rng.choice(["F", "M"], rows)), age=rng.integers(18, 80, rows)
    )


def bills(seed, rows=4_000):
    rng = np.random.default_rng(seed)
    net = rng.lognormal(3, 0.6, rows).round()
    celsius = rng.normal(12, 8, rows).round(1)
    return pl.DataFrame({"a": net, "b": (0.2 * net).round(2), "c": 1.2 * net, "d": celsius, "e": 1.8 * celsius + 32})


def weather(seed, rows=4_000):
    rng = np.random.default_rng(seed)
    day = rng.integers(365, size=rows)
    return pl.DataFrame(
        {
            "date": np.datetime64("2023-01-01") + day,
            "rain": rng.gamma(1, 3, 365).round(1)[day],
            "wind": rng.gamma(4, 3, 365).round(1)[day],
            "sold": rng.poisson(20, rows),
        }
    )


def labels(name, values):
    return lambda seed: among_rows(name, values, seed=seed)


ORDINARY = {
    "sales": lambda seed: sales(seed=seed),
    "customers with a zip": lambda seed: sales(seed=seed)["zip", "town", "sex", "age"].with_row_index("customer_id"),
    "products by number": lambda seed: sales(seed=seed).select("price", product_id=pl.col("product").str.slice(4)),
    "a register": lambda seed: register(5_000, seed).drop("patient_id", "postcode"),
    "twins among a register": lambda seed: register(20_000, seed)["born", "sex", "condition"],
    "coarse traits": lambda seed: traits_only(seed, 20_000),
    "a survey": survey,
    "sums and units": bills,
    "each day's weather": weather,
    "whole numbers": lambda seed: pl.DataFrame(np.random.default_rng(seed).integers(300, size=(3_000, 4))),
    "a sorted quantity": lambda seed: traits_only(seed, 3_000).sort("height"),
    "countries": labels("x", faked("country", 60)),
    "states": labels("x", faked("state", 50)),
    "colours": labels("x", faked("color_name", 60)),
    "months": labels("x", faked("month_name", 12)),
    "jobs": labels("x", faked("job", 40)),
    "cities": labels("city", faked("city", 80)),
    "counties": labels("county", faked("last_name", 60)),
    "codes of diseases": labels("x", codes(np.random.default_rng(0), 200, "?##.#")),
    "kinds of customer": labels("customer", ["retail", "trade", "staff"]),
    "school subjects": labels("subject", [word.title() for word in codes(np.random.default_rng(0), 15, "*******")]),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_columns_stay_with_no_question(kind, seed):
    person, _, invented = found(ORDINARY[kind](seed))
    assert (person.columns, person.unsettled) == ([], [])
    assert set(invented) <= {"customer_id"}


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(30, 3_000), st.integers(2, 9))
def test_rows_drawn_one_by_one_are_never_taken_for_people(seed, rows, width):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=rows)
    columns = {}
    for place in range(width):
        values = rng.uniform(0, 1.5) * shared + rng.normal(size=rows)
        values = np.rint(rng.choice([0.4, 2, 20, 500]) * (np.exp(values / 2) if rng.random() < 0.5 else values))
        columns[f"v{place}"] = [f"k{'x' * int(abs(one) % 9)}" for one in values] if rng.random() < 0.3 else values
    person, _, _ = found(pl.DataFrame(columns))
    assert (person.columns, person.unsettled) == ([], [])


@given(st.integers(0, 2**32))
@settings(max_examples=20)
def test_groups_and_best_matches_agree_with_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(0, [2, 5, 9, 40], size=(60, 4))
    columns = [CodedColumn.of(pl.Series(values)) for values in cells.T]
    groups = joint_groups(columns)
    assert np.array_equal(groups[:, None] == groups, (cells[:, None] == cells).all(axis=2))
    rarity = np.log(60 / (cells[:, None] == cells).sum(axis=1))
    weights = ((cells[:, None] == cells) * rarity).sum(axis=2) * ~np.eye(60, dtype=bool)
    assert best_matches(columns, np.arange(60), slice(None)).weights == pytest.approx(weights.max(axis=1), abs=0.3)


def test_a_word_for_nobody_is_no_person_but_the_key_zero_is():
    table = pl.DataFrame({"patient_id": ["unknown"] * 40 + [f"P{number % 30}" for number in range(90)]})
    assert found(table.with_columns(born=days(np.random.default_rng(0), 130)))[1] == 70
    assert found(pl.DataFrame({"patient_id": [0] * 40 + list(range(1, 31)) * 3}))[1] == 31
