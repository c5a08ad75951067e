"""Some columns of a table, drawn for each owner's rows given other columns that are known already."""

import functools
from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np

from tabtwin.arrays import Ints, Rng
from tabtwin.columns.column import Column, Values
from tabtwin.columns.scales import Scales
from tabtwin.linked.context import take
from tabtwin.linked.names import ROWS_LEFT
from tabtwin.linked.sequence_model import Drawn, SequenceDrawer, SequenceModel
from tabtwin.linked.typed_rows import with_runs
from tabtwin.model.storage.document import AsDocument
from tabtwin.model.table_model import TableModel
from tabtwin.schema.sequences import Sequences

FIRST_ROW_TRIES = 4


@dataclass(frozen=True, kw_only=True)
class RowsModel:
    table: Annotated[TableModel, AsDocument()]  # the drawn columns and their marginals
    given: list[Column]
    sequences: SequenceModel
    rising: list[str] = field(default_factory=list)
    scales: dict[str, Scales] = field(default_factory=dict)  # that a given label sets

    @functools.cached_property
    def _drawer(self) -> SequenceDrawer:
        return SequenceDrawer(self.sequences, with_given(self.table, self.given, self.scales))

    def draw(self, owners: Ints, given: Values, rng: Rng) -> tuple[Drawn, Ints]:
        """For planned rows that stand owner by owner; and which of those they are, as some may not keep the rules."""
        sequences = Sequences.of(owners) if self.sequences.later else Sequences(np.ones(len(owners), np.int64))
        known = take(given, sequences.starts) | {ROWS_LEFT: sequences.lengths.astype(float)}
        first, is_valid = self._drawer.first.draw(known, rng)
        for _ in range(FIRST_ROW_TRIES):
            if len(rows := np.flatnonzero(~is_valid)):
                again, is_valid[rows] = self._drawer.first.draw(take(known, rows), rng)
                for name, values in again.items():
                    first[name][rows] = values
        planned = np.flatnonzero(is_valid[sequences.owners])
        lengths = sequences.lengths[is_valid]
        drawn = self._drawer.completed(take(first, np.flatnonzero(is_valid)), lengths, rng, take(given, planned))
        rows = planned[Sequences(lengths).starts[drawn.owners] + Sequences.of(drawn.owners).positions]
        return with_runs(drawn, self.table), rows


def with_given(table: TableModel, given: list[Column], scales: dict[str, Scales]) -> TableModel:
    columns = table.columns | {column.name: column for column in given}
    return replace(table, variables=replace(table.variables, columns=columns, scales=table.variables.scales | scales))
