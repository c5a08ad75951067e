"""The `SequenceGenerator` of one long series, or a few. It draws every so-manyth row first, and then those between.

The windows between are drawn side by side, each towards the row that follows it. So n rows take about 2 sqrt(n) steps.
"""

from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng, pick
from tabtwin.columns.column import Values
from tabtwin.errors import TabtwinError
from tabtwin.linked.context import take, within_marginal
from tabtwin.linked.names import ROWS_LEFT, goal
from tabtwin.linked.sequence_model import SequenceModel
from tabtwin.linked.sequence_protocol import SequenceRows
from tabtwin.methods.protocol import Draw
from tabtwin.model.completion import LEAST_WEIGHT
from tabtwin.model.requests import Conditions
from tabtwin.model.table_model import TableModel
from tabtwin.model.variables import Variable, VariableMap
from tabtwin.rules.across import previous
from tabtwin.rules.enforcement import computed_by
from tabtwin.rules.kinds import Formula, RowRule
from tabtwin.schema.sequences import Sequences

FIRST_CANDIDATES = 200


def with_goals(variables: VariableMap, names: list[str]) -> VariableMap:
    added = {goal(name): replace(variables.columns[name], name=goal(name), bounds=None) for name in names}
    return replace(variables, columns=variables.columns | added)


def goals_of(anchors: Values, sequences: Sequences, names: list[str], time: str, step: float) -> Values:
    """For each window, given the first rows of all. Its time may come within a `step` of the next one's."""
    following = np.arange(len(sequences.owners)) + ~sequences.is_last
    goals = {goal(name): anchors[name][following] for name in names}
    return goals | {goal(time): np.where(sequences.is_last, np.nan, goals[goal(time)] - step)}


@dataclass(frozen=True, kw_only=True)
class SeriesModel:
    traits: list[str]
    time: str
    window: int  # rows
    step: float  # the shortest gap
    lengths: Floats  # of the real series, rising
    starts: Floats  # their first times
    aimed: list[str]  # the columns that have a goal
    coarse: SequenceModel
    fine: SequenceModel
    sums: list[Formula]  # that run on from window to window

    @property
    def has_later_rows(self) -> bool:
        return True

    @property
    def first_rules(self) -> list[RowRule]:
        return []

    def start(self, table: TableModel, known: Values, rng: Rng) -> tuple[Values, Bools]:
        """A row of the table's own model, at the time when a real series of that length began."""
        count = len(known[ROWS_LEFT])
        starts = self.starts.take(np.searchsorted(self.lengths, known[ROWS_LEFT]), mode="clip")
        fixed = {self.time: np.tile(starts, FIRST_CANDIDATES)}
        near = {self.time: within_marginal(fixed[self.time], table.variables.marginals[Variable(self.time)])}
        draw = table.generate(count * FIRST_CANDIDATES, rng, table.variables.context_of_values(near))
        values, weights = table.finish(Draw(draw.values, draw.weights + LEAST_WEIGHT), rng, fixed)
        weights = weights.reshape(FIRST_CANDIDATES, count)
        return take(values, pick(weights, rng) * count + np.arange(count)), np.asarray(weights.any(axis=0))

    def propose(
        self, table: TableModel, known: Values, rng: Rng, conditions: Conditions, fixed: Values
    ) -> tuple[Values, Floats]:
        values, is_valid = self.start(table, known, rng)
        return values | fixed, is_valid.astype(float)

    def continued(
        self, table: TableModel, rows: Values, sequences: Sequences, lengths: Ints, rng: Rng, given: Values
    ) -> SequenceRows:
        """Only from first rows."""
        later = self.coarse.continued(table, rows, sequences, -(-lengths // self.window), rng, {})
        anchors = _merged(SequenceRows(rows, sequences.owners), later)
        windows = Sequences.of(anchors.owners)
        sizes = np.minimum(lengths[anchors.owners] - windows.positions * self.window, self.window)
        goals = goals_of(anchors.values, windows, self.aimed, self.time, self.step)
        between = self.fine.continued(
            replace(table, variables=with_goals(table.variables, self.aimed)),
            anchors.values | goals,
            Sequences(np.ones(len(sizes), np.int64)),
            sizes,
            rng,
            take(goals, Sequences(sizes).owners),
        )
        drawn = _merged(SequenceRows(anchors.values, np.arange(len(sizes))), between)
        whole = Sequences.of(anchors.owners[drawn.owners])
        return SequenceRows(self._summed(drawn.values, whole, table), whole.owners).only(whole.later)

    def _summed(self, values: Values, sequences: Sequences, table: TableModel) -> Values:
        for rule in self.sums:
            before = {previous(name): sequences.previous(values[name]) for name in table.columns}
            columns = table.columns | {previous(name): column for name, column in table.columns.items()}
            steps = computed_by(rule, values | before | {previous(rule.column): 0 * values[rule.column]}, columns)
            running = np.cumsum(np.nan_to_num(steps))
            sums = running + (values[rule.column] - running)[sequences.starts][sequences.owners]
            grid = table.columns[rule.column].grid
            values = values | {rule.column: replace(grid, step=1, offset=0).snap(sums) if grid else sums}
        return values

    def rows_left(self, table: TableModel, rows: Values, sequences: Sequences, rng: Rng) -> Ints:
        raise TabtwinError("This model draws a long series as a whole, so it cannot continue given rows.")

    def describe(self, table: TableModel) -> dict[str, str]:
        return self.fine.describe(table)


def _merged(first: SequenceRows, later: SequenceRows) -> SequenceRows:
    """Where one of the two does not say whether an invented value is new, it is."""
    names = dict.fromkeys([*first.values, *later.values])
    parts = [
        replace(one, values={name: one.values.get(name, np.ones(len(one.owners))) for name in names})
        for one in (first, later)
    ]
    return SequenceRows.merged(parts)
