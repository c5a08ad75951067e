"""The `SequenceGenerator` of one long series, or a few. It draws every so-manyth row first, and then those between.

The windows between are drawn side by side, each towards the row that follows it. So n rows take about 2 sqrt(n) steps.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng, pick
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Column, Values
from tabtwin.columns.grid import DAY, Grid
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


def without(variables: VariableMap, names: Collection[str]) -> VariableMap:
    return replace(variables, columns={name: one for name, one in variables.columns.items() if name not in names})


def with_goals(variables: VariableMap, names: list[str]) -> VariableMap:
    added = {goal(name): replace(variables.columns[name], name=goal(name), bounds=None) for name in names}
    return replace(variables, columns=variables.columns | added)


@dataclass(frozen=True)
class Clock:
    """A time of day that stands beside its date. While a series is drawn, the date's column holds both."""

    date: str
    column: str

    def joined(self, values: Values) -> Values:
        return {name: own for name, own in values.items() if name != self.column} | {
            self.date: values[self.date] + values[self.column]
        }

    def apart(self, values: Values) -> Values:
        return values | {self.date: values[self.date] // DAY * DAY, self.column: values[self.date] % DAY}

    def variables(self, table: VariableMap) -> VariableMap:
        date = table.columns[self.date]
        assert isinstance(date.codec, TimeCodec)
        date = replace(date, codec=replace(date.codec, grid=table.columns[self.column].grid or Grid()))
        return without(replace(table, columns=table.columns | {self.date: date}), [self.column])


def goals_of(anchors: Values, sequences: Sequences, columns: list[Column], time: str, step: float) -> Values:
    """For each window, given the first rows of all. Its time may come within a `step` of the next one's."""
    following = np.arange(len(sequences.owners)) + ~sequences.is_last
    goals = {goal(one.name): one.quantities(anchors[one.name])[following] for one in columns}
    return goals | {goal(time): np.where(sequences.is_last, np.nan, goals[goal(time)] - step)}


@dataclass(frozen=True, kw_only=True)
class SeriesModel:
    traits: list[str]
    time: str
    clock: Clock | None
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
        fixed: Values = {self.time: np.tile(starts, FIRST_CANDIDATES)}
        fixed = self.clock.apart(fixed) if self.clock else fixed
        near = {name: within_marginal(own, table.variables.marginals[Variable(name)]) for name, own in fixed.items()}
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
        own = self._drawn(table)
        rows = self.clock.joined(rows) if self.clock else rows
        later = self.coarse.continued(own, rows, sequences, -(-lengths // self.window), rng, {})
        anchors = _merged(SequenceRows(rows, sequences.owners), later)
        windows = Sequences.of(anchors.owners)
        sizes = np.minimum(lengths[anchors.owners] - windows.positions * self.window, self.window)
        goals = goals_of(anchors.values, windows, [own.columns[name] for name in self.aimed], self.time, self.step)
        between = self.fine.continued(
            replace(own, variables=with_goals(own.variables, self.aimed)),
            anchors.values | goals,
            Sequences(np.ones(len(sizes), np.int64)),
            sizes,
            rng,
            take(goals, Sequences(sizes).owners),
        )
        drawn = _merged(SequenceRows(anchors.values, np.arange(len(sizes))), between)
        whole = Sequences.of(anchors.owners[drawn.owners])
        values = self._summed(drawn.values, whole, table)
        return SequenceRows(self.clock.apart(values) if self.clock else values, whole.owners).only(whole.later)

    def _drawn(self, table: TableModel) -> TableModel:
        """With the columns that the two models draw."""
        variables = self.clock.variables(table.variables) if self.clock else table.variables
        return replace(table, variables=without(variables, [rule.column for rule in self.sums]))

    def _summed(self, values: Values, sequences: Sequences, table: TableModel) -> Values:
        for rule in self.sums:
            before = {previous(name): sequences.previous(own) for name, own in values.items()}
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
        texts = self.fine.describe(self._drawn(table)) | {rule.column: "by a rule" for rule in self.sums}
        return {name: texts.get(name, f"the time of day of {self.time}") for name in table.columns}


def _merged(first: SequenceRows, later: SequenceRows) -> SequenceRows:
    """Where one of the two does not say whether an invented value is new, it is."""
    names = dict.fromkeys([*first.values, *later.values])
    parts = [
        replace(one, values={name: one.values.get(name, np.ones(len(one.owners))) for name in names})
        for one in (first, later)
    ]
    return SequenceRows.merged(parts)
