"""The real rows that a model of sequences learns from, and what is settled about them beforehand."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tabtwin.arrays import Bools, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.columns.observed import Observed
from tabtwin.linked.context import take
from tabtwin.linked.timeline import Timeline
from tabtwin.model.learner import Learner
from tabtwin.model.variables import VariableMap
from tabtwin.rules.discovery.across import Histories
from tabtwin.rules.histories import RulesAcross
from tabtwin.rules.kinds import derived

ROW = derived("row")
MOST_ROWS = 60_000  # for one model to learn from
MOST_CELLS = 1_200_000


@dataclass(frozen=True, kw_only=True)
class RealSequences:
    real: Histories
    table: VariableMap
    timeline: Timeline | None
    across: RulesAcross
    learner: Learner
    observed: Observed[Values]  # the same rows
    given: Sequence[str] = ()  # columns that are known of each row, and not drawn
    # For a column that numbers the rows of a public table, each such row's kind. If it is given, it is the event.
    kinds: dict[str, Ints] = field(default_factory=dict)

    @property
    def trait_values(self) -> Values:
        return take({name: self.real.values[name] for name in self.real.traits}, self.real.sequences.starts)

    def some(self, rows: Ints, rng: Rng, most: int = MOST_ROWS) -> Bools:
        """Which of all rows are a sample of these."""
        is_used = np.zeros(self.observed.rows, bool)
        is_used[rng.permutation(rows)[: min(most, MOST_CELLS // len(self.table.columns))]] = True
        return is_used

    def observed_as(self, known: Values) -> Observed[Values]:
        """With the people of the rows that `ROW` numbers."""
        return self.observed.with_values(Values()).take(known[ROW].astype(int)).with_values(known)
