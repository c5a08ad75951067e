"""An audit's three tables as histories, and as flat tables of people and of steps that the other checks can score."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints
from tabtwin.auditing.rows import AuditRows, CompactValues
from tabtwin.auditing.tables import AuditTables
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Column, Values
from tabtwin.columns.grid import DAY, find_grid
from tabtwin.rules.across import change, number_column, previous
from tabtwin.rules.discovery.across import Histories
from tabtwin.rules.discovery.events import event_columns
from tabtwin.rules.histories import as_histories
from tabtwin.schema.order import sorted_rows
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import RowOrder
from tabtwin.tables.table import Table

LENGTH = "rows of a person"
GAP = "gap"
MOST_CELLS = 2_000_000  # of each table
MOST_COLUMNS = 40  # that change, to be summarised
COMMON_LABELS = 3
Flat = tuple[Values, Ints]  # some figures, and the person of each


@dataclass(frozen=True, kw_only=True)
class HistoryTables:
    """Each of the three is taken to have the training rows' traits."""

    tables: AuditTables
    train: Histories
    holdout: Histories
    twin: Histories

    @classmethod
    def of(cls, tables: AuditTables, rng: np.random.Generator) -> "HistoryTables":
        train, holdout, twin = (
            _arranged(tables, rows, rng) for rows in (tables.train, tables.outsiders, tables.synthetic)
        )
        changing = train.changing[:MOST_COLUMNS]
        train, holdout, twin = (replace(one, traits=train.traits, changing=changing) for one in (train, holdout, twin))
        return cls(tables=tables, train=train, holdout=holdout, twin=twin)

    @property
    def all(self) -> list[Histories]:
        return [self.train, self.holdout, self.twin]

    @property
    def gap_title(self) -> str:
        """With its unit."""
        assert self.train.time
        return f"{GAP} in {self.train.time}" + (" (days)" if in_days(self.train.columns[self.train.time]) else "")

    @functools.cached_property
    def event_column(self) -> str | None:
        """The label that says what happened in a row."""
        return next(iter(event_columns(self.train, [], [])), None)

    @functools.cached_property
    def people(self) -> AuditTables:
        """One row a person: the traits, and the level, spread, ends and steps of each column that changes."""
        return self._flat(
            [(_summary(one, self.event_column), np.arange(len(one.sequences.lengths))) for one in self.all]
        )

    @functools.cached_property
    def steps(self) -> AuditTables:
        """Each later row, beside the one before it."""
        return self._flat([(self._steps(one), one.sequences.owners[one.sequences.later]) for one in self.all])

    def _steps(self, real: Histories) -> Values:
        values = {name: real.values[name] for name in [*real.traits, *real.changing]}
        for name in real.changing:
            values[f"{name} before"] = real.values[previous(name)]
            values[self.gap_title if name == real.time else f"change in {name}"] = _changes(real, name)
        return {name: own[real.sequences.later] for name, own in values.items()}

    def _flat(self, parts: Sequence[Flat]) -> AuditTables:
        columns = self.tables.columns
        labels = {f"{name}{end}": one for name, one in columns.items() if not one.grid for end in ("", " before")}
        return flat_tables(self.tables, parts, labels)


def flat_tables(tables: AuditTables, parts: Sequence[Flat], labels: dict[str, Column]) -> AuditTables:
    """The figures of the training rows, the holdout and the twin as an audit's tables. All but `labels` are numbers."""
    (train, members), (holdout, outsiders), twin = parts
    real = {name: np.append(train[name], holdout[name]) for name in train}
    columns = {
        name: labels.get(name) or number_column(name, find_grid(values[:2_000])) for name, values in real.items()
    }

    def as_rows(values: Values, people: Ints) -> AuditRows:
        compact = CompactValues({name: CompactValues.narrowed(own) for name, own in values.items()})
        return AuditRows(pl.DataFrame({"person": people}), compact, people)

    return replace(
        tables,
        columns={name: replace(column, name=name) for name, column in columns.items()},
        real=as_rows(real, np.append(members, outsiders + members.max(initial=0) + 1)),
        train_rows=len(members),
        synthetic=as_rows(*twin),
        caps={},
    )


def in_days(column: Column) -> bool:
    return isinstance(column.codec, TimeCodec) and column.codec.has_days


def _changes(real: Histories, name: str) -> Floats:
    return real.values[change(name)] / (DAY if in_days(real.columns[name]) else 1)


def _arranged(tables: AuditTables, rows: AuditRows, rng: np.random.Generator) -> Histories:
    """Of a large table, whole people at random."""
    share = MOST_CELLS / len(tables.names) / len(rows)
    if share < 1:
        rows = rows.take(
            np.flatnonzero((rng.permutation(rows.people.max() + 1) <= share * rows.people.max())[rows.people])
        )
    order = tables.schema.order or RowOrder()
    order = order if order.column in rows.frame.columns else RowOrder()
    at = sorted_rows(Table(rows.frame, tables.header.layout), order, rows.people)
    if len(at) < len(rows) / 2:  # a twin may have no readable order
        at = np.argsort(rows.people, kind="stable")
    columns = {name: tables.columns[name] for name in tables.names}
    time = order.column if order.column in columns and columns[order.column].grid else None
    values = {name: rows.values[name][at] for name in columns}
    return as_histories(values, columns, Sequences.of(rows.people[at]), time=time, cells=pl.DataFrame())


def _summary(real: Histories, event: str | None) -> Values:
    sequences = real.sequences
    figures = {name: real.values[name][sequences.starts] for name in real.traits}
    figures[LENGTH] = sequences.lengths.astype(float)
    for name in real.changing:
        changes = _changes(real, name)
        if real.columns[name].grid:
            figures |= summarised_quantity(name, real.quantities(name), sequences)
            figures[f"{name} moves"] = mean_by_owner(np.abs(changes), sequences)
        else:
            figures |= summarised_label(name, real.values[name], sequences)
        figures[f"{name} stays"] = mean_by_owner(np.where(np.isnan(changes), np.nan, changes == 0), sequences)
    if event:
        is_repeat = real.sequences.before_with(real.values[event]) >= 0
        figures |= {
            f"{event} kinds": sequences.totals(~is_repeat),
            f"{event} repeats": mean_by_owner(is_repeat + 0.0, sequences),
        }
    return figures


def summarised_quantity(name: str, values: Floats, sequences: Sequences) -> Values:
    mean = mean_by_owner(values, sequences)
    return {
        f"{name} first": values[sequences.starts],
        f"{name} last": sequences.latest(values)[sequences.is_last],
        f"{name} mean": mean,
        f"{name} spread": mean_by_owner(np.abs(values - mean[sequences.owners]), sequences),
        f"{name} empty": mean_by_owner(np.isnan(values).astype(float), sequences),
    }


def summarised_label(name: str, codes: Floats, sequences: Sequences) -> Values:
    """Codes count from the commonest label."""
    shares = {code: mean_by_owner((codes == code).astype(float), sequences) for code in range(COMMON_LABELS)}
    return {name: codes[sequences.starts]} | {f"{name} share {code + 1}": own for code, own in shares.items()}


def mean_by_owner(values: Floats, sequences: Sequences) -> Floats:
    """Rounded, since the noise of sums would tell equal means apart."""
    counts = sequences.totals(~np.isnan(values))
    means = sequences.totals(np.nan_to_num(values)) / np.where(counts, counts, np.nan)
    return means.astype(np.float32).astype(float)
