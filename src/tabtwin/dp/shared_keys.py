"""Refusing a parent's key that several people share, as malformed input.

Nobody can say whose the children of such a key are. Kept for each, one person's children count for many people.
Dropped, one person removes those of many. So the guarantee is for data in which a key leads to one person.
"""

import functools
from collections.abc import Mapping

import polars as pl

from tabtwin.dataset.declared_families import PEOPLE, FamilyPlan
from tabtwin.dataset.key_texts import key_texts
from tabtwin.dp.source import RowSource
from tabtwin.errors import TabtwinError, listing

COMPARISON = "Keys are compared without outer spaces, and 7.0 is 7."


def check_keys(plan: FamilyPlan, sources: Mapping[str, RowSource], frames: Mapping[str, pl.DataFrame]) -> None:
    """`frames` are capped. A parent's keys are read again in full, since a row past the cap has children too."""
    if plan.root != PEOPLE:
        _check_people(plan, frames[plan.root])
    people_by_link: dict[str, pl.DataFrame] = {}  # for each table, the person that each value of its link leads to
    for name, branch in plan.branches.items():
        links = {child: link for child in plan.children(name) if (link := plan.branches[child].owner)}
        if name == PEOPLE or not links:
            continue
        upward = branch.owner.columns if branch.owner else branch.key
        names = list(dict.fromkeys([*upward, *(column for link in links.values() for column in link.at)]))
        rows = pl.concat(sources[name].map(functools.partial(_columns, names)))
        people = key_texts(rows, upward)
        if name in people_by_link:
            found = people.to_frame().join(people_by_link[name], on="key", how="left", maintain_order="left")
            people = found["person"]
        for child, link in links.items():
            # A row that leads to nobody counts as another person's: its children are not those of the key's holder.
            pairs = pl.DataFrame({"key": key_texts(rows, link.at), "person": people}).drop_nulls("key").unique()
            if pairs["key"].is_duplicated().any():
                raise TabtwinError(
                    f"In {name!r}, a value of {listing(link.at)} is in the rows of several people, so a budget cannot "
                    f"tell whose rows of {child!r} point at it. Nothing was spent. Make it unique, or declare a key "
                    f"and a foreign key with the columns that tell those rows apart. {COMPARISON}"
                )
            people_by_link[child] = pairs


def _columns(names: list[str], frame: pl.DataFrame) -> pl.DataFrame:
    return frame[names]


def _check_people(plan: FamilyPlan, people: pl.DataFrame) -> None:
    """A row that is merely written twice is one person's."""
    key = plan.branches[plan.root].key
    if key_texts(people.unique(), key).drop_nulls().is_duplicated().any():
        raise TabtwinError(
            f"In the people's table {plan.root!r}, different rows share a value of the key {listing(key)}, so a budget "
            "cannot tell those people apart. Nothing was spent. Make it unique. If a person has several rows there, "
            f'declare another key or none, and person = "{plan.root}.{key[0]}". {COMPARISON}'
        )
