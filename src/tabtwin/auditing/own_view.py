"""The audit's own view of who the people are and which columns name them, so that it inherits no fit's mistake."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.agreement import CodedColumn, joint_groups
from tabtwin.arrays import Ints
from tabtwin.schema.people import people_of
from tabtwin.schema.person_search import Findings, find_person
from tabtwin.schema.personal_data import personal_shape
from tabtwin.schema.spec import Kind, Person, Schema
from tabtwin.tables.sampling import thinned
from tabtwin.tables.table import Table


@dataclass(frozen=True)
class OwnView:
    findings: Findings
    personal: dict[str, Kind]  # the columns that name someone, whatever the schema calls them
    overruled: Person | None = None  # people who are plain in the rows, but whom a declared person splits up

    @property
    def person(self) -> Person:
        return self.findings.person


def own_view(real: Table, declared: Schema) -> OwnView:
    """`real` has the training rows and the holdout, with every column. Only a declared person is taken on trust."""
    frame = thinned(real).frame
    identifiers = {name: column for name, column in declared.columns.items() if column.kind == "identifier"}
    findings = find_person(frame, Schema(identifiers, design=declared.design), real.layout)
    overruled = None
    if declared.person and declared.person.declared:
        own = findings
        findings = find_person(frame, Schema(identifiers, person=declared.person, design=declared.design), real.layout)
        if own.is_personal and _count(frame, own.person) < 0.9 * _count(frame, declared.person):
            overruled = own.person
    elif declared.person and declared.person.columns and not findings.person.columns:
        findings = replace(findings, person=declared.person)  # the fit found people where the audit did not
    personal: dict[str, Kind] = {name: "identifier" for name in findings.keys if name not in findings.person.unsettled}
    for values in frame.get_columns():
        if shape := personal_shape(values):
            personal[values.name] = "text" if shape.style else "identifier"
    return OwnView(findings, personal, overruled)


def _count(frame: pl.DataFrame, person: Person) -> int:
    return int(numbered_people(frame, Schema(person=person)).max()) + 1


def numbered_people(frame: pl.DataFrame, schema: Schema) -> Ints:
    """Each row's person. In a table that lacks the person's columns, each row is one."""
    has_columns = schema.person is not None and all(name in frame for name in schema.person.columns)
    people = people_of(frame, schema) if has_columns else None
    return np.arange(frame.height) if people is None else people


def surely_same(frame: pl.DataFrame, person: Person, people: Ints) -> Ints:
    """The people, split further by their traits. Strangers may share a key by chance, but hardly all of those too."""
    return joint_groups([CodedColumn("", people, False), *(CodedColumn.of(frame[name]) for name in person.traits)])
