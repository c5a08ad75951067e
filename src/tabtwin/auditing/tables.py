"""The three tables of an audit, in one encoding."""

import enum
import functools
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Rng, same
from tabtwin.auditing.own_view import OwnView
from tabtwin.auditing.rows import AuditRows
from tabtwin.columns.column import Column
from tabtwin.schema.spec import INVENTED, Kind, Schema
from tabtwin.tables.table import Table

SHOWN_FROM = 5  # real people that a label needs to be named in a report
LEAST_OUTSIDERS = 0.2  # of the holdout's rows


class Capped(enum.Enum):
    """The steps that use only so many rows, people or columns of a large table."""

    NEAR_COPY_POOL = enum.auto()
    NEAR_COPIES = enum.auto()
    PAIR_COLUMNS = enum.auto()
    PAIRS = enum.auto()
    MATRICES = enum.auto()
    REGIONS = enum.auto()
    DETECTOR = enum.auto()
    MEMBERSHIP = enum.auto()
    NEAREST_SYNTHETIC = enum.auto()
    ATTRIBUTES = enum.auto()
    COLUMN_SETS = enum.auto()
    TRAINING = enum.auto()
    TESTING = enum.auto()
    EFFECTS = enum.auto()
    ANALYSES = enum.auto()


@dataclass(frozen=True, kw_only=True)
class AuditTables:
    header: Table  # the training table as it was read, with no rows
    schema: Schema
    columns: dict[str, Column]
    real: AuditRows  # the training rows, then the holdout
    train_rows: int
    synthetic: AuditRows
    extra: pl.DataFrame  # columns that only the synthetic table has
    absent: dict[str, Kind | None]  # columns that only the real ones have
    view: OwnView
    caps: dict[Capped, int] = field(default_factory=dict)  # those that took effect

    @functools.cached_property
    def train(self) -> AuditRows:
        return self.real.take(slice(self.train_rows))

    @functools.cached_property
    def holdout(self) -> AuditRows:
        return self.real.take(slice(self.train_rows, None))

    @functools.cached_property
    def names(self) -> list[str]:
        """The columns that say something about a row: no identifier or free text."""
        return [name for name, column in self.columns.items() if column.kind not in INVENTED]

    def is_label(self, name: str) -> bool:
        return self.columns[name].grid is None

    @functools.cached_property
    def design_effect(self) -> float:
        """How many rows are worth one independent row, at worst, when people have several."""
        sizes = np.bincount(self.train.people)
        return float(sizes @ sizes / sizes.sum())

    def effective(self, rows: AuditRows) -> float:
        return len(rows) / self.design_effect

    def error_scale(self, rows: AuditRows) -> float:
        """The factor in a standard error for comparing these rows with the training rows."""
        return float(np.sqrt(1 / self.effective(self.train) + 1 / self.effective(rows)))

    @functools.cached_property
    def is_member(self) -> Bools:
        """For each real person, whether the training rows have them."""
        return np.bincount(self.train.people, minlength=self.real.people.max() + 1) > 0

    @functools.cached_property
    def outsiders(self) -> AuditRows:
        """The holdout's rows of people who are not in the training rows; all of it, if next to none are left."""
        rows = np.flatnonzero(~self.is_member[self.holdout.people])
        is_some = LEAST_OUTSIDERS * len(self.holdout) < len(rows) < len(self.holdout)
        return self.holdout.take(rows) if is_some else self.holdout

    def shown(self, name: str, value: float) -> str:
        """A value as a report may print it."""
        if np.isnan(value):
            return "(missing)"
        if not self.is_common(self.real, name, value):
            return "(a rare value)"
        return str(self.columns[name].codec.show(value))[:60]

    def is_common(self, rows: AuditRows, name: str, value: float) -> bool:
        holders = np.bincount(rows.people[same(rows.values[name], value)])
        return bool(np.count_nonzero(holders) >= SHOWN_FROM)

    def sampled(self, rows: AuditRows, count: int, step: Capped, rng: Rng) -> AuditRows:
        if len(rows) > count:
            self.caps[step] = count
        return rows.at_most(count, rng)
