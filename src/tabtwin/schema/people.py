"""The person of each row, and how the choice of the person is declared and explained."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.agreement import MISSING, CodedColumn, joint_groups
from tabtwin.arguments import argument
from tabtwin.arrays import Bools, Ints, Rng
from tabtwin.errors import TabtwinError, listing
from tabtwin.public_types import PersonArgument
from tabtwin.schema.profiles import Profile, key_groups, row_cap
from tabtwin.schema.repeats import FIXED
from tabtwin.schema.spec import FEWEST_PEOPLE, RECORDS, Person, Schema
from tabtwin.tables.table import Layout

LARGEST_HISTORY = 0.05  # of the rows


def with_person(schema: Schema, person: PersonArgument | None) -> Schema:
    """The schema with the person that an argument declares: a column, several that name people together, or False."""
    if person is None:
        return schema
    if person is False:
        return replace(schema, person=Person())
    names = list(person) if isinstance(person, list | tuple) else [person]
    if not names or not all(isinstance(name, str | int) and not isinstance(name, bool) for name in names):
        raise TabtwinError(f"The person is a column's name, a list of names, or false for each row; not {person!r}.")
    return replace(schema, person=Person([str(name) for name in names]))


def person_in(layout: Layout, person: Person) -> Person:
    """A declared person, with its columns as the table names them. `a,b` is two columns, unless one is so named."""
    known = {column.name for column in layout.columns}
    given = [part for name in person.columns for part in ([name] if name in known else name.split(","))]
    try:
        names = [name if name in known else layout.name_of(name.strip()) for name in given]
    except TabtwinError as error:
        raise TabtwinError(f"The person must be named by columns of the table. {error}") from None
    return replace(person, columns=list(dict.fromkeys(names)))


def has_histories(schema: Schema) -> bool:
    """Whether a person's rows are a history. Repeats of one record are not, nor keyless rows that may be nobody's."""
    person = schema.person
    if person is None or not person.columns or person.reason == RECORDS:
        return False
    return len(person.columns) == 1 or not person.unsettled or bool(schema.order and schema.order.declared)


def people_of(frame: pl.DataFrame, schema: Schema) -> Ints | None:
    """A number from 0 for each row's person, or None where every row is a person of its own."""
    person = schema.person
    if person is None or not person.columns or frame.is_empty():
        return None
    columns = [Profile(frame[name]).coded for name in person.columns]
    if len(columns) == 1:
        declared = schema.columns.get(columns[0].name)
        nobody = [str(code).lower() for code in declared.missing] if declared else []
        groups = key_groups(frame[columns[0].name], columns[0].codes, nobody)
    else:
        groups = _joined_over_missing(columns)
    sizes = np.bincount(groups + 1)[1:]
    is_giant = sizes > row_cap(sizes[sizes > 0], FEWEST_PEOPLE) if sizes.any() and not person.declared else sizes < 0
    if (groups < 0).any() or is_giant.any():
        traits = [CodedColumn.of(frame[name]) for name in person.traits if name in frame]
        for giant in np.flatnonzero(is_giant):
            groups = np.where((groups == giant) & _are_several(groups == giant, traits), -1, groups)
        groups = _with_unnamed(groups, traits)
    distinct, people = np.unique(groups, return_inverse=True)
    return people if len(distinct) < len(people) else None


def _are_several(rows: Bools, traits: list[CodedColumn]) -> bool:
    """Whether rows differ in what one person keeps, as those of a guest's account do."""
    counts = [np.bincount(trait.codes[rows], minlength=2)[1:] for trait in traits]
    return any(own.max() < FIXED * own.sum() for own in counts)


def _joined_over_missing(columns: list[CodedColumn]) -> Ints:
    """Group the rows by all the columns. A row with an empty cell joins the one group that matches the rest."""
    groups = joint_groups(columns)
    empty = np.array([column.codes == MISSING for column in columns])
    complete = np.asarray(~empty.any(axis=0))
    for position in np.flatnonzero(empty.any(axis=1) & (len(columns) <= 10)):
        rest = joint_groups([column for other, column in enumerate(columns) if other != position])
        match = _only_group(rest, groups, complete)
        groups = np.where(empty[position] & (match >= 0), match, groups)
    return np.where(empty.all(axis=0), -1, groups)


def _with_unnamed(groups: Ints, traits: list[CodedColumn]) -> Ints:
    """Rows with no key are grouped by their traits, if those tell the named people apart. Else each is a person."""
    named = groups >= 0
    own: Ints = np.arange(len(groups))
    if traits:
        by_traits = joint_groups(traits)
        if len(np.unique(by_traits[named])) > 0.8 * len(np.unique(groups[named])):
            groups = np.where(named, groups, _only_group(by_traits, groups, named))
            own = by_traits
    return np.where(groups >= 0, groups, groups.max() + 1 + own)


def _only_group(values: Ints, groups: Ints, known: Bools) -> Ints:
    """For each row, the one group in which the known rows with its value are; -1 if there are none or several."""
    lowest = np.full(values.max() + 1, np.iinfo(np.int64).max)
    highest = np.full(values.max() + 1, -1)
    np.minimum.at(lowest, values[known], groups[known])
    np.maximum.at(highest, values[known], groups[known])
    return np.where(lowest == highest, highest, -1)[values]


def places_within(people: Ints, rng: Rng) -> Ints:
    """Each row's place, from 0, in a random order of its person's rows."""
    order = rng.permutation(len(people))
    order = order[np.argsort(people[order], kind="stable")]
    places = np.empty(len(people), np.int64)
    places[order] = np.arange(len(people)) - np.searchsorted(people[order], people[order])
    return places


def most_rows(people: Ints, least: int) -> int:
    return row_cap(np.unique(people, return_counts=True)[1], least)


def longest_history(people: Ints, least: int) -> int:
    """A model of histories weighs a long one down, so it may be a larger part of the table."""
    return row_cap(np.unique(people, return_counts=True)[1], least, LARGEST_HISTORY)


def describe_person(person: Person) -> list[str]:
    """What was taken for the person, why, and how to change it; then any question that the rows left open."""
    if not person.columns:
        taken = "each row"
    elif len(person.columns) > 6:
        taken = f"equal rows of {listing(person.columns, 3)} columns"
    else:
        taken = " + ".join(person.columns)
    if person.declared:
        return [f"Person: {taken}, as declared."]
    advice = f"give {argument('person', 'COL')}"
    if person.columns:
        advice += f" or {argument('person', False)}"
    lines = [f"Person: {taken}, since {person.reason}. If that is wrong, {advice}."]
    if person.unsettled:
        lines.append(f"Question: {question(person)} {answers(person)}")
    return lines


def question(person: Person) -> str:
    verb = "Does" if len(person.unsettled) == 1 else "Do"
    return f"{verb} {listing(person.unsettled)} name people? The rows cannot settle it."


def answers(person: Person) -> str:
    yes = argument("person", ",".join(person.unsettled))
    no = argument("person", False)
    return f"If so, give {yes}. If not, give {no}."
