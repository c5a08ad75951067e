"""Whatever text the parsers get, only our own error comes out."""

import contextlib
import functools

import pytest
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


@contextlib.contextmanager
def only_our_error(accepted):
    """Counts the outcome, since a parser that refused everything would raise no other error either."""
    try:
        yield
    except tabtwin.TabtwinError:
        accepted.append(False)
    else:
        accepted.append(True)


def check_both_outcomes(accepted):
    assert 0.1 < sum(accepted) / len(accepted) < 0.9


def test_conditions():
    accepted = []
    pieces = st.lists(st.sampled_from([*VALUES, "..", "="]) | st.text(max_size=3), max_size=3).map("".join)
    well_formed = st.sampled_from(
        ["sex=F", "age=40..", "age=..60", "smoker=true", "admitted=2023-05-01..", "bmi=20..30"]
    )

    @settings(max_examples=150)
    @given(
        st.lists(
            st.builds("{}={}".format, st.sampled_from([*REAL.columns, "", "x"]), pieces) | well_formed,
            min_size=1,
            max_size=2,
        )
    )
    def check(conditions):
        with only_our_error(accepted):
            assert model().sample(3, seed=0, where=parse_where(conditions, model().fitted.lone.table)).height == 3

    check()
    check_both_outcomes(accepted)


def test_rules():
    accepted = []
    starts = st.sampled_from(["", "age = ", "bmi is empty when ", "age <", "sex = F when "])
    noise = st.builds(
        lambda start, words: start + " ".join(words), starts, st.lists(st.sampled_from(WORDS), max_size=6)
    )
    operands = st.sampled_from(["age", "40", "-1", "max(age, 40)", "(age + 1)"])
    formulas = st.builds("bmi = {} {} {}".format, operands, st.sampled_from("+-*/"), operands)

    @settings(max_examples=250)
    @given(noise | formulas)
    @example("age = 1e999")
    @example("age = bmi / 0")
    @example("age = years(bmi, 1e30)")
    @example("sex -> patient_id")
    @example("bmi -> age")
    def check(rule):
        schema = {"rules": {"discover": False, "keep": [rule]}}
        with only_our_error(accepted):
            assert fit(REAL, "independent", schema=schema).sample(3, seed=0).height == 3

    check()
    check_both_outcomes(accepted)


SETTINGS = {
    "kind": st.sampled_from(KINDS),
    "bounds": st.lists(SCALARS, min_size=2, max_size=2),
    "values": st.lists(SCALARS, max_size=3),
    "missing": st.lists(SCALARS, max_size=2),
    "nullable": st.booleans(),
    "decimals": st.integers(-1, 16),
    "format": SCALARS,
}


@pytest.mark.parametrize(
    "options",
    [{"method": "independent"}, {"method": "marginals", "domain_from_data": False, "epsilon": 1e4}],
    ids=["plain", "private"],
)
@pytest.mark.usefixtures("quick_marginals")
def test_schemas(options):
    accepted = []

    @settings(max_examples=150)
    @given(st.sampled_from(REAL.columns), st.lists(st.sampled_from(list(SETTINGS)), max_size=3), st.data())
    def check(name, keys, data):
        schema = {"columns": {name: {key: data.draw(SETTINGS[key]) for key in keys}}}
        with only_our_error(accepted):
            fitted = fit(REAL[[name]], schema=schema, **options)
            fitted.write("twin.csv", 3, seed=0)
            assert fitted.sample(3, seed=0).height == 3

    check()
    check_both_outcomes(accepted)
