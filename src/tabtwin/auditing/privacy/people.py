"""Who the people of the three tables are, and so whether they allow a verdict about people at all."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.auditing.own_view import surely_same
from tabtwin.auditing.tables import AuditTables
from tabtwin.schema.series import series_time
from tabtwin.schema.spec import RECORDS, Person

FEW_OVERLAPPING = 0.02  # of the holdout's people; so few are simply left out of the attacks


@dataclass(frozen=True, kw_only=True)
class Overlap:
    shared: int  # of the holdout's people, who also have training rows
    holdout: int
    is_sure: bool  # whether a key or traits tell strangers apart


@dataclass(frozen=True, kw_only=True)
class PeopleFound:
    person: Person
    overruled: Person | None  # people who are plain in the rows, but whom the declared person splits up
    in_train: int
    in_holdout: int
    mean_rows: float  # of one person
    most_rows: int
    overlap: Overlap | None
    series: str | None  # the time, if the rows are one long series
    extra_columns: list[str]  # that only the twin has
    unchecked: list[str]  # those of them that hold data

    @property
    def are_records(self) -> bool:
        """Whether a person is just a whole row that repeats."""
        return self.person.reason == RECORDS


def measure_people(tables: AuditTables) -> PeopleFound:
    sizes = np.bincount(tables.real.people)
    return PeopleFound(
        person=tables.view.person,
        overruled=tables.view.overruled,
        in_train=tables.train.people_count,
        in_holdout=tables.holdout.people_count,
        mean_rows=float(sizes.mean()),
        most_rows=int(sizes.max()),
        overlap=_overlap(tables),
        series=series_time(tables.train.frame, tables.schema),
        extra_columns=tables.extra.columns,
        unchecked=[values.name for values in tables.extra.get_columns() if not _says_nothing(values)],
    )


def _overlap(tables: AuditTables) -> Overlap | None:
    person = tables.view.person
    # Repeated records fall on both sides of any split by rows.
    if person.reason == RECORDS or not tables.is_member[tables.holdout.people].any():
        return None
    is_key = len(person.columns) == 1 and tables.view.personal.get(person.columns[0]) == "identifier"
    is_named = person.declared or (is_key and not person.traits)
    people = tables.real.people if is_named else surely_same(tables.real.frame, person, tables.real.people)
    train, holdout = (np.unique(part) for part in np.split(people, [tables.train_rows]))
    shared = int(np.isin(holdout, train).sum())
    return Overlap(shared=shared, holdout=len(holdout), is_sure=is_named or bool(person.traits))


def _says_nothing(values: pl.Series) -> bool:
    """An empty column, or the row numbers that many tools add."""
    if values.dtype.is_integer() and not values.has_nulls() and values[0] in (0, 1):
        return bool((values.diff() == 1).all())
    return not values.count()
