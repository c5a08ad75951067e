"""Whatever text the parsers get, only our own error comes out."""

import contextlib
import functools

from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import fit

import tabtwin
from tabtwin.model.requests import parse_where
from tabtwin.schema.spec import KINDS

REAL = tabtwin.example_table(80)["patient_id", "sex", "age", "smoker", "bmi", "admitted"]
VALUES = [
    "",
    "F",
    "40",
    "-1",
    "1e999",
    "nan",
    "inf",
    "true",
    "2023-05-01",
    "0000-01-01",
    "9999-12-31T23:59+14:00",
    "é\0",
    ".",
    "1e30",
]
SIGNS = "= -> <= < > != + - * / ( ) , ` \" ' when exactly is empty filled in or years max"
WORDS = [*REAL.columns, *VALUES, *SIGNS.split()]
SCALARS = st.sampled_from([*VALUES, 0, 1, -5, 40, 2.5, 10**30, 1e299, True, float("nan"), "%Y", "%Q", "P-###"])


@functools.cache
def model():
    return fit(REAL, "copula")


def only_our_error():
    return contextlib.suppress(tabtwin.TabtwinError)


@settings(max_examples=150)
@given(
    st.sampled_from([*REAL.columns, "", "x"]),
    st.lists(st.sampled_from([*VALUES, "..", "="]) | st.text(max_size=3), max_size=3),
)
def test_conditions(name, pieces):
    with only_our_error():
        assert (
            model().sample(3, seed=0, where=parse_where([f"{name}={''.join(pieces)}"], model().blueprint)).height == 3
        )


@settings(max_examples=250)
@given(
    st.sampled_from(["", "age = ", "bmi is empty when ", "age <", "sex = F when "]),
    st.lists(st.sampled_from(WORDS), max_size=6),
)
@example("age = ", ["1e999"])
@example("age = ", ["bmi", "/", "0"])
@example("age = ", ["years", "(", "bmi", ",", "1e30", ")"])
@example("", ["sex", "->", "patient_id"])
@example("", ["bmi", "->", "age"])
def test_rules(start, words):
    schema = {"rules": {"discover": False, "keep": [start + " ".join(words)]}}
    with only_our_error():
        assert fit(REAL, "independent", schema=schema).sample(3, seed=0).height == 3


SETTINGS = {
    "kind": st.sampled_from(KINDS),
    "bounds": st.lists(SCALARS, min_size=2, max_size=2),
    "values": st.lists(SCALARS, max_size=3),
    "missing": st.lists(SCALARS, max_size=2),
    "nullable": st.booleans(),
    "decimals": st.integers(-1, 16),
    "format": SCALARS,
}


@settings(max_examples=300)
@given(st.sampled_from(REAL.columns), st.lists(st.sampled_from(list(SETTINGS)), max_size=3), st.data(), st.booleans())
def test_schemas(name, keys, data, private):
    schema = {"columns": {name: {key: data.draw(SETTINGS[key]) for key in keys}}}
    options = (
        {"method": "marginals", "domain_from_data": False, "epsilon": 1e4} if private else {"method": "independent"}
    )
    with only_our_error():
        fitted = fit(REAL[[name]], schema=schema, **options)
        fitted.write("twin.csv", 3, seed=0)
        assert fitted.sample(3, seed=0).height == 3
