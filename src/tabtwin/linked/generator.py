"""What draws one table's own columns, for each owner's rows, given other columns that are known already."""

import functools
from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.column import Column, Values
from tabtwin.columns.marginal import Marginal
from tabtwin.columns.scales import Scales
from tabtwin.linked.context import take
from tabtwin.linked.names import ROWS_LEFT
from tabtwin.linked.sequence_model import SequenceModel
from tabtwin.linked.sequence_protocol import SequenceGenerator, SequenceRows
from tabtwin.linked.series_model import SeriesModel
from tabtwin.linked.typed_rows import with_runs
from tabtwin.model.requests import Conditions
from tabtwin.model.storage.document import AsDocument, StoredAs
from tabtwin.model.table_model import TableModel
from tabtwin.rules.kinds import Fixing, Formula
from tabtwin.schema.sequences import Sequences

FIRST_ROW_TRIES = 4


@dataclass(frozen=True, kw_only=True)
class TableGenerator:
    table: Annotated[TableModel, AsDocument()]  # the columns and their marginals; of a lone table, it draws single rows
    sequences: Annotated[SequenceGenerator, StoredAs(SequenceModel | SeriesModel)] | None = (
        None  # None where it draws only those
    )
    lengths: Marginal | None = None  # of a lone table's histories; elsewhere a parent has its number of rows
    given: list[Column] = field(default_factory=list)
    rising: list[str] = field(default_factory=list)  # identifiers that rise within an owner
    scales: dict[str, Scales] = field(default_factory=dict)  # that a given label sets

    @functools.cached_property
    def with_given(self) -> TableModel:
        variables = self.table.variables
        columns = variables.columns | {column.name: column for column in self.given}
        return replace(self.table, variables=replace(variables, columns=columns, scales=variables.scales | self.scales))

    @property
    def traits(self) -> list[str]:
        return self._sequences.traits

    @property
    def formulas(self) -> list[Formula]:
        return [rule for rule in self._sequences.first_rules if isinstance(rule, Formula)]

    @property
    def fixing(self) -> list[Fixing]:
        return [rule for rule in self._sequences.first_rules if isinstance(rule, Fixing)]

    @property
    def _sequences(self) -> SequenceGenerator:
        assert self.sequences
        return self.sequences

    def first_rows(self, known: Values, rng: Rng, conditions: Conditions, fixed: Values) -> tuple[Values, Floats]:
        """Weighted candidates."""
        if conditions or fixed:
            return self._sequences.propose(self.with_given, known, rng, conditions, fixed)
        values, is_valid = self._sequences.start(self.with_given, known, rng)
        return values, is_valid.astype(float)

    def completed(self, first: Values, lengths: Ints, rng: Rng, given: Values) -> SequenceRows:
        """Whole sequences with these first rows."""
        owners = np.arange(len(lengths))
        if not self._sequences.has_later_rows:
            return SequenceRows(first, owners)
        rows = SequenceRows(first | take(given, Sequences(lengths).starts), owners)
        later = self.continued(rows, lengths, rng, given)
        opening = {name: first.get(name, np.ones(len(lengths))) for name in later.values}  # an invented value is new
        return SequenceRows.merged([SequenceRows(opening, owners), later])

    def continued(self, past: SequenceRows, lengths: Ints, rng: Rng, given: Values) -> SequenceRows:
        return self._sequences.continued(self.with_given, past.values, Sequences.of(past.owners), lengths, rng, given)

    def draw(self, owners: Ints, given: Values, rng: Rng, past: SequenceRows | None) -> tuple[SequenceRows, Ints]:
        """For planned rows that stand owner by owner; and which of those they are, as some may not keep the rules.

        The rows of an owner who has a `past` follow that.
        """
        if not (past and self._sequences.has_later_rows and (has_past := np.isin(owners, past.owners)).any()):
            drawn, rows = self._from_start(owners, given, rng)
            return with_runs(drawn, self.table), rows
        parts = []
        for planned, has_own in ((np.flatnonzero(has_past), True), (np.flatnonzero(~has_past), False)):
            if len(planned):
                own = owners[planned], take(given, planned), rng
                drawn, rows = self._after(past, *own) if has_own else self._from_start(*own)
                parts.append(SequenceRows(drawn.values, planned[rows]))
        merged = SequenceRows.merged(parts)
        drawn = SequenceRows(merged.values, Sequences.of(owners[merged.owners]).owners)
        return with_runs(drawn, self.table), merged.owners

    def _from_start(self, owners: Ints, given: Values, rng: Rng) -> tuple[SequenceRows, Ints]:
        is_singly = not self._sequences.has_later_rows
        sequences = Sequences(np.ones(len(owners), np.int64)) if is_singly else Sequences.of(owners)
        known = take(given, sequences.starts) | {ROWS_LEFT: sequences.lengths.astype(float)}
        first, is_valid = self._sequences.start(self.with_given, known, rng)
        for _ in range(FIRST_ROW_TRIES):
            if len(rows := np.flatnonzero(~is_valid)):
                again, is_valid[rows] = self._sequences.start(self.with_given, take(known, rows), rng)
                for name, values in again.items():
                    first[name][rows] = values
        planned = np.flatnonzero(is_valid[sequences.owners])
        lengths = sequences.lengths[is_valid]
        drawn = self.completed(take(first, np.flatnonzero(is_valid)), lengths, rng, take(given, planned))
        return drawn, planned[_places(drawn, Sequences(lengths))]

    def _after(self, past: SequenceRows, owners: Ints, given: Values, rng: Rng) -> tuple[SequenceRows, Ints]:
        past = past.only(np.flatnonzero(np.isin(past.owners, owners)))
        earlier = SequenceRows({name: past.values[name] for name in given}, past.owners)
        planned = SequenceRows.merged([earlier, SequenceRows(given, owners)])
        drawn = self.continued(past, Sequences.of(planned.owners).lengths, rng, planned.values)
        return drawn, _places(drawn, Sequences.of(owners))


def _places(drawn: SequenceRows, planned: Sequences) -> Ints:
    return np.asarray(planned.starts[drawn.owners] + Sequences.of(drawn.owners).positions)
