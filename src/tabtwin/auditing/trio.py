"""The three tables of an audit, in one encoding."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, Values, build_columns, encode, people_of
from tabtwin.errors import TabtwinError, listing
from tabtwin.schema.resolve import resolve
from tabtwin.schema.spec import INVENTED, Kind, Schema
from tabtwin.tables.retyping import aligned
from tabtwin.tables.table import Table

SHOWN_FROM = 5  # real rows that a label needs to be named in a report
LARGEST = 1e30  # larger numbers would overflow the 32-bit models


@dataclass(frozen=True)
class Rows:
    frame: pl.DataFrame
    values: Values
    people: Ints  # without a repeating identifier, each row is a person

    def __len__(self) -> int:
        return self.frame.height

    def take(self, rows: Ints) -> "Rows":
        return Rows(self.frame[rows], {name: column[rows] for name, column in self.values.items()}, self.people[rows])

    def at_most(self, count: int, rng: Rng) -> "Rows":
        return self if len(self) <= count else self.take(np.sort(rng.choice(len(self), count, replace=False)))

    def halves(self, rng: Rng) -> list["Rows"]:
        """Split at random, with each person's rows on one side."""
        people = np.unique(self.people, return_inverse=True)[1]
        sides = rng.permutation(people.max() + 1)[people] % 2
        return [self.take(np.flatnonzero(sides == side)) for side in (0, 1)]

    def one_each(self) -> "Rows":
        return self.take(np.sort(np.unique(self.people, return_index=True)[1]))


@dataclass(frozen=True)
class Trio:
    table: Table  # the training rows as read
    schema: Schema
    columns: dict[str, Column]
    train: Rows
    holdout: Rows
    synthetic: Rows
    extra: pl.DataFrame  # columns that only the synthetic table has
    absent: dict[str, Kind | None]  # columns that only the real ones have
    notes: list[str] = field(default_factory=list)

    @functools.cached_property
    def names(self) -> list[str]:
        """The columns that say something about a row: no identifier or free text."""
        return [name for name, column in self.columns.items() if column.kind not in INVENTED]

    def effective(self, rows: Rows) -> float:
        """How many independent rows these are worth, when people have several."""
        sizes = np.unique(self.train.people, return_counts=True)[1]
        return float(len(rows) * sizes.sum() / (sizes @ sizes))

    def spread(self, rows: Rows) -> float:
        """The factor in a standard error for comparing these rows with the training rows."""
        return float(np.sqrt(1 / self.effective(self.train) + 1 / self.effective(rows)))

    def real(self, name: str) -> Floats:
        return np.concatenate([self.train.values[name], self.holdout.values[name]])

    def label(self, name: str, value: float) -> str:
        if np.isnan(value):
            return "(missing)"
        if (self.real(name) == value).sum() < SHOWN_FROM:
            return "(a rare value)"
        return str(self.columns[name].codec.show(value))[:60]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def sampled(self, rows: Rows, count: int, purpose: str, rng: Rng) -> Rows:
        if len(rows) > count:
            self.note(f"{purpose} used a random sample of at most {count:,} rows from each table.")
        return rows.at_most(count, rng)

    def encoded(self, other: Table) -> Rows:
        frame = _conformed(other, self.table, self.schema)
        return Rows(frame, _values(frame, self.columns), np.arange(frame.height))


def prepare(train: Table, synthetic: Table, holdout: Table, declared: Schema) -> Trio:
    train, schema = resolve(train, declared)
    for role, table in (("training", train), ("synthetic", synthetic), ("holdout", holdout)):
        if table.frame.is_empty():
            raise TabtwinError(f"The {role} table has no rows. An audit needs rows in all three.")
    absent = {name: one.kind for name, one in schema.columns.items() if name not in synthetic.frame.columns}
    shared = [name for name in train.frame.columns if name not in absent]
    if all(schema.columns[name].kind in INVENTED for name in shared) and absent:
        raise TabtwinError(
            f"{synthetic.source} shares no data column with {train.source}. Check the files and headers."
        )
    if lacking := [name for name in train.frame.columns if name not in holdout.frame.columns]:
        raise TabtwinError(f"The holdout lacks the column(s) {listing(lacking)}. It must have those of {train.source}.")
    real = pl.concat([train.frame, _conformed(holdout, train, schema)], how="vertical_relaxed")
    person, people = people_of(real, schema) or (None, np.arange(real.height))
    notes = []
    if person:
        notes.append(f"{person} repeats, so rows are not people: figures count each person once where it matters.")
    extra = synthetic.frame.select(pl.selectors.all() - pl.selectors.by_name(shared))
    if extra.width:
        notes.append(
            f"Only the synthetic table has {listing(map(repr, extra.columns))}; it was searched for real identifiers."
        )
    whole, train = real, train.with_rows(train.frame[shared])
    schema = replace(schema, columns={name: replace(schema.columns[name], bounds=None) for name in shared})
    twin = _conformed(synthetic, train, schema)
    columns = {name: _with_labels(column, twin[name]) for name, column in build_columns(whole, schema).items()}
    rows = Rows(whole, _values(whole, columns), people)
    count = train.frame.height
    twin_rows = Rows(twin, _values(twin, columns), np.arange(twin.height))
    parts = rows.take(np.arange(count)), rows.take(np.arange(count, len(rows)))
    return Trio(train, schema, columns, *parts, twin_rows, extra, absent, notes)


def _conformed(other: Table, train: Table, schema: Schema) -> pl.DataFrame:
    words = {name: [str(code) for code in column.missing] for name, column in schema.columns.items()}
    frame = aligned(other, train, words, loose=schema.named(*INVENTED))
    # A tool that treats 0/1 as a quantity writes 0.98 for 1.
    blurred = [name for name in schema.named("category", "boolean") if train.frame[name].dtype.is_integer()]
    return frame.with_columns(
        frame[name].round().cast(pl.Int64, strict=False) for name in blurred if frame[name].dtype.is_float()
    )


def _with_labels(column: Column, synthetic: pl.Series) -> Column:
    codec = column.codec
    if not isinstance(codec, LabelCodec):
        return column
    new = synthetic.filter(pl.Series(codec.encode(synthetic) < 0)).unique().sort().to_physical().to_list()
    return replace(column, codec=replace(codec, labels=[*codec.labels, *new]))


def _values(frame: pl.DataFrame, columns: dict[str, Column]) -> Values:
    return {name: np.clip(values, -LARGEST, LARGEST) for name, values in encode(frame, columns).items()}
