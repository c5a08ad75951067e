"""The three tables of an audit, in one encoding."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.auditing.own_view import OwnView, numbered_people, own_view
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, Values, build_columns, encode
from tabtwin.columns.suppression import PLACEHOLDER
from tabtwin.errors import TabtwinError, listing
from tabtwin.schema.headers import Header
from tabtwin.schema.people import places_within
from tabtwin.schema.personal_labels import personal_labels
from tabtwin.schema.resolve import resolve, retyped
from tabtwin.schema.spec import INVENTED, LABELS, Kind, Schema
from tabtwin.tables.retyping import aligned
from tabtwin.tables.table import Table

SHOWN_FROM = 5  # real people that a label needs to be named in a report
LARGEST = 1e30  # larger numbers would overflow the 32-bit models


@dataclass(frozen=True)
class Rows:
    frame: pl.DataFrame  # also has the columns that the schema drops
    values: Values
    people: Ints  # a number for each row's person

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

    @property
    def count(self) -> int:
        """Of people."""
        return len(np.unique(self.people))

    def whole_people(self, most: int, rows_each: int, rng: Rng) -> "Rows":
        """At most `most` random people, each with up to `rows_each` of their rows."""
        everyone = np.unique(self.people)
        chosen = np.isin(self.people, rng.permutation(everyone)[:most])
        return self.take(np.flatnonzero(chosen & (places_within(self.people, rng) < rows_each)))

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
    view: OwnView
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

    @functools.cached_property
    def real_people(self) -> Ints:
        return np.append(self.train.people, self.holdout.people)

    @functools.cached_property
    def is_member(self) -> Bools:
        """For each real person, whether the training rows have them."""
        return np.bincount(self.train.people, minlength=self.real_people.max() + 1) > 0

    @functools.cached_property
    def outsiders(self) -> Rows:
        """The holdout's rows of people who are not in the training rows; all of it, if next to none are left."""
        rows = np.flatnonzero(~self.is_member[self.holdout.people])
        return self.holdout.take(rows) if len(rows) > 0.2 * len(self.holdout) else self.holdout

    def real_cells(self, name: str) -> pl.Series:
        return pl.concat([self.train.frame[name], self.holdout.frame[name]])

    def real(self, name: str) -> Floats:
        return np.concatenate([self.train.values[name], self.holdout.values[name]])

    def label(self, name: str, value: float) -> str:
        if np.isnan(value):
            return "(missing)"
        if len(np.unique(self.real_people[self.real(name) == value])) < SHOWN_FROM:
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
        return Rows(frame, _values(_without_personal_labels(frame, self.schema), self.columns), np.arange(frame.height))


def prepare(train: Table, synthetic: Table, holdout: Table, declared: Schema) -> Trio:
    for role, table in (("training", train), ("synthetic", synthetic), ("holdout", holdout)):
        if table.frame.is_empty():
            raise TabtwinError(f"The {role} table has no rows. An audit needs rows in all three.")
    train, declared = retyped(train, declared)
    _check_holdout(train, holdout, declared)
    train = _keeping(train, holdout.frame.columns)
    cells = pl.concat([train.frame, _as_read(holdout, train, declared)], how="vertical_relaxed")
    view = own_view(Table(cells, train.layout), declared)
    as_given = train
    (train, schema) = resolve(train, declared, view.findings)
    absent = {name: one.kind for name, one in schema.columns.items() if name not in synthetic.frame.columns}
    shared = [name for name in schema.columns if name not in absent]
    if all(schema.columns[name].kind in INVENTED for name in shared) and absent:
        raise TabtwinError(
            f"{synthetic.source} shares no data column with {train.source}. Check the files and headers."
        )
    train = _keeping(train, list(schema.columns))
    real = pl.concat([train.frame, _conformed(holdout, train, schema)], how="vertical_relaxed")
    real = cells.with_columns(real.get_columns())
    train = _keeping(train, shared)
    twin = _as_read(synthetic, _keeping(as_given, synthetic.frame.columns), declared)
    twin = twin.with_columns(_conformed(synthetic, train, schema).get_columns())
    people = numbered_people(real, schema)
    twin_people = numbered_people(twin, schema)
    schema = replace(schema, columns={name: replace(schema.columns[name], bounds=None) for name in shared})
    shown_real = _without_personal_labels(real, schema)
    shown_twin = _without_personal_labels(twin, schema)
    columns = build_columns(shown_real, schema)
    columns = {name: _with_labels(column, shown_twin[name]) for name, column in columns.items()}
    rows = Rows(real, _values(shown_real, columns), people)
    count = train.frame.height
    return Trio(
        table=train,
        schema=schema,
        columns=columns,
        train=rows.take(np.arange(count)),
        holdout=rows.take(np.arange(count, len(rows))),
        synthetic=Rows(twin, _values(shown_twin, columns), twin_people),
        extra=synthetic.frame.select(pl.selectors.all() - pl.selectors.by_name(twin.columns)),
        absent=absent,
        view=view,
    )


def _check_holdout(train: Table, holdout: Table, declared: Schema) -> None:
    unneeded = set(declared.named("drop")) - set(declared.person.columns if declared.person else ())
    if lacking := [name for name in train.frame.columns if name not in holdout.frame and name not in unneeded]:
        raise TabtwinError(f"The holdout lacks the column(s) {listing(lacking)}. It must have those of {train.source}.")


def _keeping(table: Table, names: list[str]) -> Table:
    return table.with_rows(
        table.frame.select(pl.selectors.by_name([name for name in table.frame.columns if name in names]))
    )


def _missing_words(schema: Schema) -> dict[str, list[str]]:
    return {name: [str(code) for code in column.missing] for name, column in schema.columns.items()}


def _as_read(other: Table, train: Table, schema: Schema) -> pl.DataFrame:
    """Every column, as the training table's type or else as text."""
    return aligned(other, train, _missing_words(schema), loose=train.frame.columns)


def _conformed(other: Table, train: Table, schema: Schema) -> pl.DataFrame:
    frame = aligned(other, train, _missing_words(schema), loose=schema.named(*INVENTED))
    # A tool that treats 0/1 as a quantity writes 0.98 for 1.
    labels = [name for name in schema.named(*LABELS) if name in frame]
    blurred = [name for name in labels if train.frame[name].dtype.is_integer() and frame[name].dtype.is_float()]
    return frame.with_columns(frame[name].round().cast(pl.Int64, strict=False) for name in blurred)


def _without_personal_labels(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """A twin should lack the labels that name someone, and a report must not print them."""
    for name in schema.named("category"):
        if name in frame and frame[name].dtype == pl.String and not schema.columns[name].values:
            labels = frame[name].drop_nulls().unique()
            personal = labels.filter(personal_labels(labels, Header(name)))
            frame = frame.with_columns(frame[name].replace(personal, PLACEHOLDER)) if len(personal) else frame
    return frame


def _with_labels(column: Column, synthetic: pl.Series) -> Column:
    codec = column.codec
    if not isinstance(codec, LabelCodec):
        return column
    new = synthetic.filter(pl.Series(codec.encode(synthetic) < 0)).unique().sort().to_physical().to_list()
    return replace(column, codec=replace(codec, labels=[*codec.labels, *new]))


def _values(frame: pl.DataFrame, columns: dict[str, Column]) -> Values:
    return {name: np.clip(values, -LARGEST, LARGEST) for name, values in encode(frame, columns).items()}
