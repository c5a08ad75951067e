"""Whole sequences of rows for many owners, which all advance one row at a time."""

import functools
from dataclasses import dataclass, field

import numpy as np

from tabtwin.agreement import row_keys
from tabtwin.arrays import Bools, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.linked.context import take
from tabtwin.linked.past import Memory, Past
from tabtwin.linked.row_model import RowDrawer, RowModel
from tabtwin.linked.timeline import Timeline
from tabtwin.model.table_model import TableModel
from tabtwin.rules.kinds import Unique
from tabtwin.schema.sequences import Sequences


@dataclass(frozen=True, kw_only=True)
class SequenceModel:
    traits: list[str]  # the columns that all of an owner's rows share
    first: RowModel  # draws the traits too
    later: RowModel | None  # None where no owner has a second row
    memory: Memory
    timeline: Timeline | None
    distinct: list[Unique] = field(default_factory=list)  # each holds among the rows of one owner


@dataclass(frozen=True)
class Drawn:
    """Rows in sequence."""

    values: Values
    owners: Ints

    def only(self, rows: Ints) -> "Drawn":
        return Drawn(take(self.values, rows), self.owners[rows])


@dataclass(frozen=True)
class SequenceDrawer:
    model: SequenceModel
    table: TableModel  # for its columns and their marginals

    @functools.cached_property
    def first(self) -> RowDrawer:
        return self._drawer(self.model.first)

    @functools.cached_property
    def _later(self) -> RowDrawer:
        assert self.model.later
        return self._drawer(self.model.later)

    def _drawer(self, model: RowModel) -> RowDrawer:
        return RowDrawer(
            model=model, table=self.table.variables, layout=self.table.layout, timeline=self.model.timeline
        )

    def walked(self, rows: Values, sequences: Sequences, rng: Rng) -> Past:
        """The past of owners who have had these rows."""
        model = self.model
        given = take({name: rows[name] for name in model.traits}, sequences.starts)
        past = Past(
            model.memory, self.table.variables, model.timeline, given=given, count=len(sequences.lengths), rng=rng
        )
        for owners, at in sequences.by_position():
            past.add(owners, take(rows, at))
        return past

    def continued(
        self, rows: Values, sequences: Sequences, lengths: Ints, rng: Rng, given: Values | None = None
    ) -> Drawn:
        """The rows that follow these, until each owner has its length. One that cannot keep the rules ends early.

        `given` has a value for every row that is planned.
        """
        ends = np.cumsum(lengths)
        past = self.walked(rows, sequences, rng)
        seen = _SeenKeys(self.model.distinct)
        seen.add(sequences.owners, rows)
        left = lengths - sequences.lengths
        owners = np.flatnonzero(left > 0)
        parts = [Drawn({name: np.zeros(0) for name in self._later.results}, owners[:0])]
        while len(owners):
            known = past.known(owners, lengths, take(given or {}, ends[owners] - left[owners]))
            row, is_valid = self._later.draw(known, rng, functools.partial(seen.are_new, owners))
            row = take(row, np.flatnonzero(is_valid))
            owners = owners[is_valid]
            whole = take(known, np.flatnonzero(is_valid)) | row
            past.add(owners, whole)
            seen.add(owners, whole)
            parts.append(Drawn(row, owners))
            left[owners] -= 1
            owners = owners[left[owners] > 0]
        drawn = in_sequence(parts)
        kept = {name: rows[name][sequences.starts][drawn.owners] for name in self.model.traits}
        return Drawn(drawn.values | kept, drawn.owners)

    def completed(self, first: Values, lengths: Ints, rng: Rng, given: Values | None = None) -> Drawn:
        """Whole sequences with these first rows."""
        owners = np.arange(len(lengths))
        if self.model.later is None:
            return Drawn(first, owners)
        rows = first | take(given or {}, Sequences(lengths).starts)
        later = self.continued(rows, Sequences(np.ones(len(lengths), np.int64)), lengths, rng, given)
        opening = {name: first.get(name, np.ones(len(lengths))) for name in later.values}  # an invented value is new
        return in_sequence([Drawn(opening, owners), later])


def in_sequence(parts: list[Drawn]) -> Drawn:
    owners = np.concatenate([part.owners for part in parts])
    order = np.argsort(owners, kind="stable")
    values = {name: np.concatenate([part.values[name] for part in parts])[order] for name in parts[0].values}
    return Drawn(values, owners[order])


class _SeenKeys:
    def __init__(self, rules: list[Unique]) -> None:
        self._seen: list[tuple[Unique, set[int]]] = [(rule, set()) for rule in rules]

    def add(self, owners: Ints, rows: Values) -> None:
        for rule, seen in self._seen:
            seen.update(_keys(rule, owners, rows))

    def are_new(self, owners: Ints, rows: Values, at: Ints) -> Bools:
        is_new = np.ones(len(at), bool)
        for rule, seen in self._seen:
            is_empty = np.isnan(sum((rows[name] for name in rule.columns), np.zeros(len(at))))
            is_new &= is_empty | ~np.fromiter(map(seen.__contains__, _keys(rule, owners[at], rows)), bool, len(at))
        return is_new


def _keys(rule: Unique, owners: Ints, rows: Values) -> list[int]:
    keys: list[int] = row_keys([owners + 0.0, *(rows[name] for name in rule.columns)]).tolist()
    return keys
