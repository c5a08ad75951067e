"""What a model of one owner's rows must do. Histories and child tables are drawn through this alone."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.linked.context import take
from tabtwin.model.requests import Conditions
from tabtwin.model.table_model import TableModel
from tabtwin.rules.kinds import RowRule
from tabtwin.schema.sequences import Sequences


@dataclass(frozen=True)
class SequenceRows:
    """Rows that stand owner by owner, each owner's in order."""

    values: Values
    owners: Ints

    @classmethod
    def merged(cls, parts: list["SequenceRows"]) -> "SequenceRows":
        owners = np.concatenate([part.owners for part in parts])
        values = {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values}
        return cls(values, owners).only(np.argsort(owners, kind="stable"))

    def only(self, rows: Ints) -> "SequenceRows":
        return SequenceRows(take(self.values, rows), self.owners[rows])


class SequenceGenerator(Protocol):
    """A frozen dataclass of plain data and arrays. Each method's `table` has the columns and their marginals.

    What is `known` of a first row is its owner's number of rows, under `ROWS_LEFT`, and the columns of other tables.
    """

    @property
    def traits(self) -> list[str]:
        """The static columns, which all of an owner's rows share."""
        ...

    @property
    def has_later_rows(self) -> bool: ...

    @property
    def first_rules(self) -> list[RowRule]:
        """The rules by which a first row's columns are built."""
        ...

    def start(self, table: TableModel, known: Values, rng: Rng) -> tuple[Values, Bools]:
        """A first row for each owner, and whether it keeps the rules."""
        ...

    def propose(
        self, table: TableModel, known: Values, rng: Rng, conditions: Conditions, fixed: Values
    ) -> tuple[Values, Floats]:
        """Weighted first rows that have the `fixed` values. Those that meet the conditions follow the conditional."""
        ...

    def continued(
        self, table: TableModel, rows: Values, sequences: Sequences, lengths: Ints, rng: Rng, given: Values
    ) -> SequenceRows:
        """The rows that follow these, until each owner has its length. One that cannot keep the rules ends early.

        `given` has the other tables' columns for every row that is planned, the earlier ones included.
        """
        ...

    def rows_left(self, table: TableModel, rows: Values, sequences: Sequences, rng: Rng) -> Ints:
        """How many rows follow each owner's, where no parent says so."""
        ...

    def describe(self, table: TableModel) -> dict[str, str]:
        """For each column, how it is drawn."""
        ...
