"""Members who point at each other."""

import functools

import numpy as np
import polars as pl
import pytest
from support import fit
from survey_tables import AWAY, DEAD, roster

import tabtwin
from tabtwin.model.members.finding import find_roster
from tabtwin.schema.sequences import Sequences

REAL = roster()


@functools.cache
def model():
    return fit(REAL)


def named(frame, pointer, key="line"):
    """Each row beside the member whom it points at."""
    return frame.join(frame, left_on=["hhid", pointer], right_on=["hhid", key], suffix=" of them")


def check_households(twin):
    homes = twin.group_by("hhid").agg(
        heads=(pl.col("relation") == "head").sum(),
        is_counted=(pl.col("size") == pl.len()).all(),
        is_numbered=(pl.col("line").diff().fill_null(1) > 0).all(),
    )
    assert (homes["heads"] == 1).all()
    assert homes["is_counted"].all()
    assert homes["is_numbered"].all()
    couples = named(twin, "spouse")
    assert couples.height == twin["spouse"].count()
    assert (couples["spouse of them"] == couples["line"]).all()
    assert (couples["sex"] != couples["sex of them"]).all()
    assert (couples["age"] - couples["age of them"]).abs().max() <= 6
    for pointer, sex in (("father", "M"), ("mother", "F")):
        parents = named(twin, pointer)
        assert parents.height == (~twin[pointer].is_in([DEAD, AWAY])).sum()
        assert (parents["sex of them"] == sex).all()
        assert (parents["age of them"] - parents["age"]).min() >= 17


def test_pointers_are_mutual_and_fit():
    check_households(model().sample(people=1_000, seed=1))


def test_families_keep_their_make_up():
    def shares(frame):
        roles = [(frame["relation"] == role).mean() for role in ("child", "child-in-law", "grandchild", "parent")]
        return [*roles, *(named(frame, pointer).height / frame.height for pointer in ("spouse", "father", "mother"))]

    np.testing.assert_allclose(shares(model().sample(people=2_000, seed=1)), shares(REAL), atol=0.04)


def test_a_saved_model_gives_the_same_households():
    model().save("roster.tabtwin")
    assert tabtwin.load("roster.tabtwin").sample(300, seed=2).equals(model().sample(300, seed=2))


def test_rows_that_are_drawn_alone_or_cut_off_point_at_nobody_who_is_not_there():
    for twin in (model().sample(200, seed=1, where={"sex": "F"}), model().complete(REAL["age", "sex"][:50], seed=1)):
        assert twin.schema == REAL.schema
        assert twin["spouse"].count() == 0
        assert set(twin["father"]) <= {DEAD, AWAY}


def test_a_household_cannot_be_continued():
    with pytest.raises(tabtwin.TabtwinError, match="point at each other"):
        model().extend(REAL.head(2))


def test_members_may_be_named_by_identifiers():
    def identified(name):
        own = "P" + (pl.col("hhid") * 100 + pl.col(name)).cast(pl.String)
        return pl.when(pl.col(name) < DEAD).then(own).alias(name)

    real = roster(300, women_from=0).with_columns(map(identified, ["line", "spouse", "father", "mother"]))
    twin = fit(real, effort="fast", person="hhid").sample(people=300, seed=1)
    couples = named(twin, "spouse")
    assert couples.height == twin["spouse"].count() > 400
    assert (couples["spouse of them"] == couples["line"]).all()
    assert not twin["line"].is_in(real["line"].implode()).any()


def test_small_numbers_that_happen_to_be_lines_are_no_pointers():
    rng = np.random.default_rng(0)
    homes = Sequences(rng.integers(3, 7, 400))
    rows = len(homes.owners)
    frame = pl.DataFrame(
        {"line": homes.positions + 1, "sex": rng.integers(1, 3, rows), "rooms": rng.integers(1, 4, rows)}
    )
    assert find_roster(frame, homes) is None
    assert (
        find_roster(REAL["line", "age", "spouse", "father"], Sequences.of(REAL["hhid"].to_numpy())).partner == "spouse"
    )


@pytest.mark.usefixtures("quick_chain")
def test_a_size_that_stops_at_four_follows_the_members_of_another_table():
    rng = np.random.default_rng(0)
    members = Sequences(rng.integers(1, 8, 400))
    homes = pl.DataFrame(
        {"hh_id": np.arange(400) + 100, "size": members.lengths.clip(max=4), "rent": rng.normal(9, 2, 400)}
    )
    people = pl.DataFrame({"hh_id": members.owners + 100, "number": members.positions + 1})
    people = people.with_columns(age=rng.integers(90, size=people.height))
    twin = fit({"homes": homes, "people": people}).sample(seed=1)
    counted = twin["homes"].join(twin["people"]["hh_id"].value_counts(), on="hh_id")
    assert (counted["size"] == counted["count"].clip(upper_bound=4)).all()
