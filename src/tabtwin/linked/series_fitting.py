"""Fitting one long series, or a few. Its windows stand in for people, so it protects no one whom a series is about."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.bins import Bins
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Values
from tabtwin.columns.grid import DAY
from tabtwin.columns.marginal import Marginal
from tabtwin.linked.context import take
from tabtwin.linked.history_rows import real_histories
from tabtwin.linked.names import goal
from tabtwin.linked.sequence_fitting import SequenceFitter
from tabtwin.linked.sequence_model import SequenceModel
from tabtwin.linked.series_model import Clock, SeriesModel, goals_of, with_goals, without
from tabtwin.linked.timeline_fitting import timeline_of
from tabtwin.model.fitting import Prepared
from tabtwin.model.learner import Learner
from tabtwin.model.table_model import TableModel
from tabtwin.model.variables import Variable, VariableMap
from tabtwin.rules.across import names_in, previous, with_derived_columns
from tabtwin.rules.discovery.across import Histories
from tabtwin.rules.histories import RulesAcross, broken_across, select_rules_across
from tabtwin.rules.kinds import Columns, Formula, Order, RowRule
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import INVENTED, RowOrder, RuleChoices


def window_of(sequences: Sequences) -> int:
    """An odd number, so that the first rows of windows pass through the hours and not only through a few."""
    return int(np.sqrt(sequences.lengths.mean())) | 1


def windows_of(sequences: Sequences) -> Ints:
    return np.asarray(np.cumsum(sequences.positions % window_of(sequences) == 0) - 1)


@dataclass(frozen=True, kw_only=True)
class SeriesFitter:
    prepared: Prepared  # whose people are the windows
    sequences: Sequences
    single: TableModel
    learner: Learner
    time: str

    def fit(self, rng: Rng) -> tuple[SeriesModel, list[RowRule]]:
        """The model, and the rules across rows that it keeps from window to window too."""
        sequences, values = self.sequences, self._values
        window, windows = window_of(sequences), Sequences.of(windows_of(sequences))
        sums, orders = self._lasting_rules(windows)
        table = without(self._variables, [rule.column for rule in sums])
        aimed = [one for name, one in table.columns.items() if name in self.whole.changing and one.kind not in INVENTED]
        step = float(np.diff(values[self.time])[sequences.later - 1].min())
        firsts = Sequences.of(sequences.owners[windows.starts])
        goals = take(goals_of(take(values, windows.starts), firsts, aimed, self.time, step), windows.owners)
        strides = sequences.owners * window + sequences.positions % window
        strided = np.argsort(strides, kind="stable")
        by_length = np.argsort(sequences.lengths, kind="stable")
        names = [one.name for one in aimed]
        model = SeriesModel(
            traits=self.whole.traits,
            time=self.time,
            clock=self._clock,
            window=window,
            step=step,
            lengths=sequences.lengths[by_length] + 0.0,
            starts=values[self.time][sequences.starts][by_length],
            aimed=names,
            coarse=self._fitted(strided, Sequences.of(strides[strided]), table, {}, [], rng),
            fine=self._fitted(np.arange(len(strides)), windows, with_goals(table, names), goals, orders, rng),
            sums=sums,
        )
        return model, [*sums, *orders]

    @functools.cached_property
    def whole(self) -> Histories:
        return self._histories(np.arange(len(self.sequences.owners)), self.sequences, self._variables.columns)

    @property
    def _ruled(self) -> set[str]:
        return {name for rule in [*self.single.rules.built, *self.single.rules.checked] for name in names_in(rule)}

    def _lasting_rules(self, windows: Sequences) -> tuple[list[Formula], list[Order]]:
        """Running sums, which are worked out last; and what only rises or falls. The windows are the evidence."""
        choices = self.prepared.whole.schema.rules
        found = self._rules(self._histories(np.arange(len(windows.owners)), windows, self._variables.columns), choices)
        rules = [rule for rule in found.rules if rule.text in choices.keep or not broken_across(rule, self.whole).any()]
        sums = [rule for rule in rules if isinstance(rule, Formula) and previous(rule.column) in rule.inputs]
        sums = [rule for rule in sums if rule.column not in {*self._ruled, self.time}]
        orders = [rule for rule in rules if isinstance(rule, Order) and _is_monotone(rule)]
        return sums, [rule for rule in orders if all(one.column not in names_in(rule) for one in sums)]

    @functools.cached_property
    def _clock(self) -> Clock | None:
        """The time of day by which the rows of each date stand."""
        columns, values = self.single.columns, self.prepared.real.observed.values
        date = columns[self.time].codec
        if not (isinstance(date, TimeCodec) and date.has_days and date.grid.width == DAY) or self.time in self._ruled:
            return None
        for name, column in columns.items():
            if isinstance(column.codec, TimeCodec) and not column.codec.has_days and name not in self._ruled:
                steps = np.diff(values[self.time] + values[name])[self.sequences.later - 1]
                if (steps >= 0).all() and values[name].max() < DAY:
                    return Clock(self.time, name)
        return None

    @functools.cached_property
    def _values(self) -> Values:
        values = self.prepared.real.observed.values
        return self._clock.joined(values) if self._clock else values

    @functools.cached_property
    def _variables(self) -> VariableMap:
        """With the whole span of the time, whose ends a series needs."""
        variables = self._clock.variables(self.single.variables) if self._clock else self.single.variables
        times, grid = self._values[self.time], variables.columns[self.time].grid
        assert grid
        ends: Floats = np.array([[times.min() - 0.49 * grid.width], [times.max() + 0.49 * grid.width]])
        span = Marginal(np.zeros(0), np.zeros(0), Bins(ends[0], ends[1], np.ones(1), grid))
        return replace(variables, marginals=variables.marginals | {Variable(self.time): span})

    def _histories(self, rows: Ints, sequences: Sequences, columns: Columns) -> Histories:
        cells = self.prepared.table.with_rows(self.prepared.table.frame[rows])
        values = {name: self._values[name][rows] for name in columns}
        return real_histories(cells, values, columns, sequences, RowOrder(self.time))

    def _rules(self, real: Histories, choices: RuleChoices) -> RulesAcross:
        return select_rules_across(real, choices, within=self.single.rules, least=self.learner.min_count, key=[])

    def _fitted(
        self, rows: Ints, sequences: Sequences, table: VariableMap, goals: Values, orders: list[Order], rng: Rng
    ) -> SequenceModel:
        """What keeps one of the `orders` must not pass its goal."""
        real = self._histories(rows, sequences, without(table, goals).columns)
        found = self._rules(real, RuleChoices(discover=self.prepared.whole.schema.rules.discover))
        columns = with_derived_columns(table.columns)
        rules = [*(rule for rule in found.rules if rule.text not in [one.text for one in orders]), *orders]
        for rule in orders:
            name = rule.column if rule.lower == previous(rule.column) else rule.lower
            sides = [columns[name], columns[goal(name)]][:: 1 if name == rule.column else -1]
            rules.append(Order.between(*sides, strict=False))
        real = replace(real, values=real.values | goals, columns=columns)
        fitter = SequenceFitter(
            real=real,
            table=table,
            timeline=timeline_of(real, table, rules, 1, self.prepared.table),
            within=self.single.rules,
            across=replace(found, rules=rules, occurrences=[]),
            learner=self.learner,
            observed=self.prepared.real.observed.take(rows).with_values(real.values),
            target=None,
            given=list(goals),
            draws_first=False,
        )
        return fitter.fit(rng)


def _is_monotone(rule: Order) -> bool:
    return rule.lower == previous(rule.column) or rule.column == previous(rule.lower)
