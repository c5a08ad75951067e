"""Building rows that keep the rules, whatever method draws them.

A method models variables. Most are columns as they are; a column that follows another closely is modelled
as its gap to that one, and a column that a rule fixes is computed, whatever was drawn for it.
"""

import graphlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Bools, Floats, Rng, same
from tabtwin.columns.column import Column, Values
from tabtwin.columns.grid import Grid
from tabtwin.columns.marginal import Marginal
from tabtwin.rules.kinds import Cap, Columns, Formula, Implied, Lookup, Order
from tabtwin.rules.selection import RuleSet

Marginals = dict[str, Marginal]


@dataclass(frozen=True)
class State:
    """The rules that give a column one state, such as empty."""

    rules: list[Implied]
    release: float = 1.0  # the chance that a drawn state which no rule calls for is replaced

    @property
    def value(self) -> float:
        return self.rules[0].state

    def forced(self, values: Values, columns: Columns) -> Bools:
        return np.asarray(np.logical_or.reduce([rule.applies(values, columns) for rule in self.rules]))


@dataclass(frozen=True)
class Step:
    """How one column is made from its variable and from the columns before it."""

    column: str
    fixed: Formula | Lookup | None = None
    orders: list[Order] = field(default_factory=list)
    states: list[State] = field(default_factory=list)
    as_gap: bool = False
    modelled: bool = True
    caps: list[Cap] = field(default_factory=list)

    @property
    def own(self) -> str:
        """The key of the column's own marginal, which serves rows that the rules leave open."""
        return f"{self.column}\0own" if self.as_gap or isinstance(self.fixed, Formula) else self.column

    def floor(self, values: Values, columns: Columns) -> Floats:
        """The largest of the columns that this one may not fall below; NaN where none is filled."""
        return np.asarray(np.fmax.reduce([columns[one.lower].quantities(values[one.lower]) for one in self.orders]))

    def variable(self, values: Values, columns: Columns) -> Floats:
        """What the method is to learn. A gap is infinite where the column has no floor."""
        own = values[self.column]
        if not self.as_gap:
            return own
        floor = self.floor(values, columns)
        decimals = self.gap_decimals(columns)
        gap = Grid(decimals).snap(np.maximum(own - floor, 0))
        return np.where(np.isnan(floor) & ~np.isnan(own), np.inf, gap)

    def gap_decimals(self, columns: Columns) -> int | None:
        grids = [columns[name].grid or Grid() for name in [self.column, *(order.lower for order in self.orders)]]
        return None if any(grid.decimals is None for grid in grids) else max(grid.decimals or 0 for grid in grids)

    def build(self, drawn: Values, values: Values, columns: Columns, marginals: Marginals, rng: Rng) -> Floats:
        column = columns[self.column]
        forced = [state.forced(values, columns) for state in self.states]
        result = drawn[self.column].copy() if self.modelled else None
        for state, rows in zip(self.states, forced, strict=True):
            if result is not None:
                stray = same(result, state.value) & ~rows & (rng.random(len(rows)) < state.release)
                result[stray] = marginals[self.column].draw_except(state.value, int(stray.sum()), rng)
        if isinstance(self.fixed, Lookup):
            results, known = self.fixed.look_up(values)
            result = results if result is None else np.where(known, results, result)
        elif isinstance(self.fixed, Formula):
            exact = self.fixed.compute(values, columns)
            computed = Grid(column.grid.decimals if column.grid else None).snap(exact)
            if result is not None:
                computed = np.where(np.isnan(column.quantities(result)), result, self._or_own(computed, marginals, rng))
            result = computed
        assert result is not None
        if self.orders:
            result = self._above_floor(result, self.floor(values, columns), column, marginals, rng)
        if self.caps:
            result = self._below_caps(result, values, columns, marginals[self.own], rng)
        for state, rows in zip(self.states, forced, strict=True):
            result[rows] = state.value
        return result

    def _below_caps(self, drawn: Floats, values: Values, columns: Columns, marginal: Marginal, rng: Rng) -> Floats:
        highest = np.fmin.reduce([cap.highest(values, columns) for cap in self.caps])
        lowest = np.fmax(self.floor(values, columns), -np.inf) if self.orders else np.full(len(drawn), -np.inf)
        wrong = np.flatnonzero(columns[self.column].quantities(drawn) > highest)
        drawn[wrong] = _redrawn(drawn[wrong], marginal, lowest[wrong], highest[wrong], rng)
        return drawn

    def _or_own(self, values: Floats, marginals: Marginals, rng: Rng) -> Floats:
        cells = marginals[self.own].cells if self.own in marginals else None
        return np.where(np.isnan(values), cells.quantile(rng.random(len(values))), values) if cells else values

    def _above_floor(self, drawn: Floats, floor: Floats, column: Column, marginals: Marginals, rng: Rng) -> Floats:
        own = marginals.get(self.own)
        top = own.cells.span[1] if own and own.cells else column.bounds[1] if column.bounds else np.inf
        if not self.as_gap:
            least = np.nextafter(floor + 0.51 * (column.grid or Grid()).width, np.inf) if self._strict else floor
            wrong = np.flatnonzero(column.quantities(drawn) < least)
            drawn[wrong] = _redrawn(
                drawn[wrong], marginals[self.column], least[wrong], np.full(len(wrong), np.inf), rng
            )
            return drawn
        wrong = np.flatnonzero(floor + drawn > top)
        drawn[wrong] = _redrawn(drawn[wrong], marginals[self.column], np.zeros(len(wrong)), top - floor[wrong], rng)
        summed = self._or_own((column.grid or Grid()).snap(floor + drawn), marginals, rng)
        return np.where(np.isnan(drawn), np.nan, summed)

    @property
    def _strict(self) -> bool:
        return any(order.strict for order in self.orders)


def _redrawn(old: Floats, marginal: Marginal, low: Floats, high: Floats, rng: Rng) -> Floats:
    new, chance = marginal.draw_within(low, high, rng)
    return np.where((chance > 0) & (low < high), new, old)


def plan_steps(rules: RuleSet, refine: Callable[[Step], Step]) -> list[Step]:
    """One step for each column that has rules, inputs first. `refine` chooses its variable."""
    graph: dict[str, list[str]] = {}
    for rule in rules.built:
        graph.setdefault(rule.column, []).extend(rule.inputs)
    steps = []
    for name in graphlib.TopologicalSorter(graph).static_order():
        own = [rule for rule in rules.built if rule.column == name]
        by_state: dict[str, list[Implied]] = {}
        for rule in own:
            if isinstance(rule, Implied):
                by_state.setdefault(str(rule.state), []).append(rule)
        states = [State(group, float(any(rule.exact for rule in group))) for group in by_state.values()]
        fixed = next((rule for rule in own if isinstance(rule, Formula | Lookup)), None)
        orders = [rule for rule in own if isinstance(rule, Order)]
        caps = [rule for rule in own if isinstance(rule, Cap)]
        if own:
            steps.append(refine(Step(name, fixed, orders, states, caps=caps)))
    return steps


def build_rows(
    steps: list[Step], drawn: Values, columns: Columns, marginals: Marginals, rng: Rng, known: Values | None = None
) -> Values:
    """Columns from variables. Columns in `known` stay as they are given."""
    values = {**drawn, **(known or {})}
    for step in steps:
        if step.column not in (known or {}):
            values[step.column] = step.build(drawn, values, columns, marginals, rng)
    return {name: values[name] for name in columns}


def valid_rows(rules: RuleSet, values: Values, columns: Columns) -> Bools:
    """Which rows keep every rule and every declared bound."""
    valid = np.ones(len(next(iter(values.values()))), bool)
    for rule in rules.all:
        valid &= ~rule.broken(values, columns)
    for name, column in columns.items():
        if column.bounds:
            quantities = column.quantities(values[name])
            valid &= ~((quantities < column.bounds[0]) | (quantities > column.bounds[1]))
    return valid


def calibrated(
    steps: list[Step], real: Values, pilot: Values, columns: Columns, marginals: Marginals, rng: Rng
) -> list[Step]:
    """Set each release so that, outside its rules, a state is as common as in the real rows."""
    values = dict(pilot)
    tuned = []
    for step in steps:
        states = []
        for state in step.states:
            if step.modelled and state.release < 1:
                wanted = same(real[step.column], state.value)[~state.forced(real, columns)]
                got = same(pilot[step.column], state.value)[~state.forced(values, columns)]
                if got.any() and len(wanted):
                    state = replace(state, release=max(1 - float(wanted.mean() / got.mean()), 0.0))
            states.append(state)
        tuned.append(replace(step, states=states))
        values[step.column] = tuned[-1].build(pilot, values, columns, marginals, rng)
    return tuned
