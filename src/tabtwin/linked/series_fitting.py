"""Fitting one long series, or a few. Its windows stand in for people, so it protects no one whom a series is about."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.bins import Bins
from tabtwin.columns.column import Values
from tabtwin.columns.marginal import Marginal
from tabtwin.linked.context import take
from tabtwin.linked.history_rows import real_histories
from tabtwin.linked.names import goal
from tabtwin.linked.sequence_fitting import SequenceFitter
from tabtwin.linked.sequence_model import SequenceModel
from tabtwin.linked.series_model import SeriesModel, goals_of, with_goals
from tabtwin.linked.timeline_fitting import timeline_of
from tabtwin.model.fitting import Prepared
from tabtwin.model.learner import Learner
from tabtwin.model.table_model import TableModel
from tabtwin.model.variables import Variable, VariableMap
from tabtwin.rules.across import previous, with_derived_columns
from tabtwin.rules.discovery.across import Histories
from tabtwin.rules.histories import RulesAcross, select_rules_across
from tabtwin.rules.kinds import Formula, Order, RowRule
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
        sequences, values = self.sequences, self.prepared.real.observed.values
        every = np.arange(len(sequences.owners))
        whole = self.whole
        found = self._rules(whole, self.prepared.whole.schema.rules).rules
        sums = [rule for rule in found if isinstance(rule, Formula) and previous(rule.column) in rule.inputs]
        orders = [rule for rule in found if isinstance(rule, Order) and _is_monotone(rule)]
        window, windows = window_of(sequences), Sequences.of(windows_of(sequences))
        aimed = [name for name in whole.changing if whole.columns[name].kind not in INVENTED]
        step = float(np.diff(values[self.time])[sequences.later - 1].min())
        firsts = Sequences.of(sequences.owners[windows.starts])
        goals = take(goals_of(take(values, windows.starts), firsts, aimed, self.time, step), windows.owners)
        strides = sequences.owners * window + sequences.positions % window
        strided = np.argsort(strides, kind="stable")
        by_length = np.argsort(sequences.lengths, kind="stable")
        model = SeriesModel(
            traits=whole.traits,
            time=self.time,
            window=window,
            step=step,
            lengths=sequences.lengths[by_length] + 0.0,
            starts=values[self.time][sequences.starts][by_length],
            aimed=aimed,
            coarse=self._fitted(strided, Sequences.of(strides[strided]), self._variables, {}, [], rng),
            fine=self._fitted(every, windows, with_goals(self._variables, aimed), goals, [*sums, *orders], rng),
            sums=sums,
        )
        return model, [*sums, *orders]

    @functools.cached_property
    def whole(self) -> Histories:
        return self._histories(np.arange(len(self.sequences.owners)), self.sequences)

    @property
    def _variables(self) -> VariableMap:
        """With the whole span of the time, whose ends a series needs."""
        variables = self.single.variables
        times, grid = self.prepared.real.observed.values[self.time], variables.columns[self.time].grid
        assert grid
        ends: Floats = np.array([[times.min() - 0.49 * grid.width], [times.max() + 0.49 * grid.width]])
        span = Marginal(np.zeros(0), np.zeros(0), Bins(ends[0], ends[1], np.ones(1), grid))
        return replace(variables, marginals=variables.marginals | {Variable(self.time): span})

    def _histories(self, rows: Ints, sequences: Sequences) -> Histories:
        table, real = self.prepared.table, self.prepared.real
        values = take(real.observed.values, rows)
        return real_histories(table.with_rows(table.frame[rows]), values, real.columns, sequences, RowOrder(self.time))

    def _rules(self, real: Histories, choices: RuleChoices) -> RulesAcross:
        return select_rules_across(real, choices, within=self.single.rules, least=self.learner.min_count, key=[])

    def _fitted(
        self, rows: Ints, sequences: Sequences, table: VariableMap, goals: Values, lasting: list[RowRule], rng: Rng
    ) -> SequenceModel:
        """The `lasting` rules hold in the whole series. What only rises or falls must not pass its goal."""
        real = self._histories(rows, sequences)
        found = self._rules(real, RuleChoices(discover=self.prepared.whole.schema.rules.discover))
        columns = with_derived_columns(table.columns)
        rules = [rule for rule in found.rules if rule.text not in [one.text for one in lasting]] + lasting
        for rule in (rule for rule in lasting if isinstance(rule, Order)):
            name = rule.column if rule.lower == previous(rule.column) else rule.lower
            sides = [columns[name], columns[goal(name)]][:: 1 if name == rule.column else -1]
            rules.append(Order.between(*sides, strict=False))
        real = replace(real, values=real.values | goals, columns=columns)
        observed = self.prepared.real.observed.take(rows).with_values(real.values)
        fitter = SequenceFitter(
            real=real,
            table=table,
            timeline=timeline_of(real, table, rules, 1, self.prepared.table),
            within=self.single.rules,
            across=replace(found, rules=rules, occurrences=[]),
            learner=self.learner,
            observed=observed,
            target=None,
            given=list(goals),
            draws_first=False,
        )
        return fitter.fit(rng)


def _is_monotone(rule: Order) -> bool:
    return rule.lower == previous(rule.column) or rule.column == previous(rule.lower)
