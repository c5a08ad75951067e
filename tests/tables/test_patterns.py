"""Random texts that match a regular expression."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabtwin.constraints.patterns import matching

ATOMS = ["a", "é", ".", r"\.", r"\(", r"\d", r"\W", r"\s", r"\x41", r"\p{Greek}", "[]|)]", r"[^\w@]", "[[:xdigit:]]"]
REPEATS = ["", "?", "*", "+?", "{2}", "{0}", "{7,}", "{1,3}"]
PIECES = st.builds("{}{}".format, st.sampled_from(ATOMS), st.sampled_from(REPEATS))


def grouped(inner):
    branches = st.lists(st.lists(inner, max_size=3).map("".join), min_size=1, max_size=3).map("|".join)
    return st.builds("({}{}){}".format, st.sampled_from(["", "?:"]), branches, st.sampled_from(["", "?", "{2}"]))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.recursive(PIECES, grouped, max_leaves=6))
def test_made_texts_match_any_pattern(body):
    regex = f"(?s)^{body}$"
    assert matching(regex, 5, np.random.default_rng(0)).str.contains(regex).all()


@pytest.mark.parametrize("regex", ["(a", "[a", r"(a)\1", "(?=a)b"])
def test_a_pattern_that_cannot_be_read_gives_nothing(regex):
    assert matching(regex, 5, np.random.default_rng(0)) is None
