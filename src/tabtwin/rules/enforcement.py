"""Making drawn values keep the rules, whatever method drew them. Columns are repaired one by one, inputs first."""

import graphlib
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Range, Rng, same
from tabtwin.columns.column import Column, Values
from tabtwin.columns.difference import floor_of
from tabtwin.columns.grid import Grid
from tabtwin.columns.marginal import Marginal
from tabtwin.rules.kinds import Bound, Cap, Columns, Fixing, Formula, Implied, Lookup, Order, RowRule, Sum
from tabtwin.rules.selection import RuleSet


@dataclass(frozen=True)
class State:
    """The rules that give a column one state, such as empty."""

    rules: list[Implied]
    redraw_chance: float  # that a drawn state which no rule calls for is replaced

    @property
    def value(self) -> float:
        return self.rules[0].state

    def is_forced(self, values: Values, columns: Columns) -> Bools:
        return np.asarray(np.logical_or.reduce([rule.applies(values, columns) for rule in self.rules]))


@dataclass(frozen=True, kw_only=True)
class Step:
    """The rules that bear on one column. Its methods are the stages of repairing it, in their order.

    In each, `earlier` has the finished columns, and `drawn` may be overwritten.
    """

    column: Column
    inputs: Columns  # this column, and those that its rules read
    fixed: Fixing | None
    orders: list[Order]
    caps: list[Cap]
    bounds: list[Bound]
    states: list[State]

    @property
    def lower(self) -> list[Column]:
        """The columns that this one may not fall below."""
        return [self.inputs[order.lower] for order in self.orders]

    @property
    def is_strict(self) -> bool:
        return any(order.strict for order in self.orders)

    @property
    def by_day(self) -> frozenset[str]:
        return frozenset(order.lower for order in self.orders if order.by_day)

    def floor(self, earlier: Values) -> Floats:
        return floor_of(self.lower, self.by_day, earlier)

    def repaired(self, drawn: Floats, earlier: Values, marginal: Marginal, rng: Rng) -> Floats:
        """All the stages."""
        values = self.redraw_unforced_states(drawn.copy(), earlier, marginal, rng)
        values = self.overrule(values, earlier, marginal, rng)
        values = self.raise_to_floor(values, earlier, marginal, rng)
        return self.limited(values, earlier, marginal, rng)

    def limited(self, drawn: Floats, earlier: Values, marginal: Marginal | None, rng: Rng) -> Floats:
        """The stages after the floor."""
        drawn = self.lower_to_caps(drawn, earlier, marginal, rng)
        drawn = self.keep_within_bounds(drawn, earlier, marginal, rng)
        return self.force_states(drawn, earlier)

    def redraw_unforced_states(self, drawn: Floats, earlier: Values, marginal: Marginal, rng: Rng) -> Floats:
        for state in self.states:
            is_unforced = same(drawn, state.value) & ~state.is_forced(earlier, self.inputs)
            redrawn = is_unforced & (rng.random(len(drawn)) < state.redraw_chance)
            drawn[redrawn] = marginal.draw_except(state.value, int(redrawn.sum()), rng)
        return drawn

    def compute(self, earlier: Values) -> Floats:
        """What the fixing rule gives; NaN where it gives nothing."""
        if isinstance(self.fixed, Lookup):
            return self.fixed.look_up(earlier)[0]
        assert self.fixed is not None
        decimals = self.column.grid.decimals if self.column.grid else None
        result = Grid(decimals).snap(self.fixed.compute(earlier, self.inputs))
        if self.column.is_flag:
            return self.column.numbers(result.clip(0, 1))  # a row that needs any other number is rejected
        return result

    def overrule(self, drawn: Floats, earlier: Values, marginal: Marginal, rng: Rng) -> Floats:
        """Put the computed value in place of the drawn one. A formula leaves a drawn missing value as it is."""
        if isinstance(self.fixed, Lookup):
            results, is_known = self.fixed.look_up(earlier)
            return np.where(is_known, results, drawn)
        if isinstance(self.fixed, Sum):
            computed = self.compute(earlier)
            return np.where(np.isnan(self.column.quantities(drawn) + computed), drawn, computed)
        if isinstance(self.fixed, Formula):
            computed = filled_from(marginal, self.compute(earlier), rng)
            return np.where(np.isnan(self.column.quantities(drawn)), drawn, computed)
        return drawn

    def raise_to_floor(self, drawn: Floats, earlier: Values, marginal: Marginal, rng: Rng) -> Floats:
        if not self.orders:
            return drawn
        least = self.floor(earlier)
        if self.is_strict:
            least = np.nextafter(least + 0.51 * (self.column.grid or Grid()).width, np.inf)
        allowed = Range(least, np.full(len(drawn), np.inf))
        return redrawn_within(marginal, drawn, self.column.quantities(drawn) < least, allowed, rng)

    def lower_to_caps(self, drawn: Floats, earlier: Values, marginal: Marginal | None, rng: Rng) -> Floats:
        if not self.caps or marginal is None:
            return drawn
        highest = np.fmin.reduce([cap.highest(earlier, self.inputs) for cap in self.caps])
        lowest = np.fmax(self.floor(earlier), -np.inf) if self.orders else np.full(len(drawn), -np.inf)
        return redrawn_within(marginal, drawn, self.column.quantities(drawn) > highest, Range(lowest, highest), rng)

    def keep_within_bounds(self, drawn: Floats, earlier: Values, marginal: Marginal | None, rng: Rng) -> Floats:
        """A value past a bound is mirrored in it, so that one which missed narrowly stays near it."""
        if marginal is None or marginal.bins is None:
            return drawn
        lowest, highest = marginal.bins.span
        for bound in self.bounds:
            values = earlier | {self.column.name: drawn}
            limit = bound.limit(values, self.inputs)
            mirrored = marginal.bins.grid.snap(np.clip(2 * limit - drawn, lowest, highest))
            drawn = np.where(bound.broken(values, self.inputs), mirrored, drawn)
            unbounded = np.full(len(drawn), np.inf)
            allowed = Range(-unbounded, limit) if bound.upper else Range(limit, unbounded)
            is_wrong = bound.broken(earlier | {self.column.name: drawn}, self.inputs)
            drawn = redrawn_within(marginal, drawn, is_wrong, allowed, rng)
        return drawn

    def force_states(self, drawn: Floats, earlier: Values) -> Floats:
        for state in self.states:
            drawn[state.is_forced(earlier, self.inputs)] = state.value
        return drawn


def redrawn_within(marginal: Marginal, drawn: Floats, is_wrong: Bools, allowed: Range, rng: Rng) -> Floats:
    """A wrong value stays where the marginal has no better one. Its row is then rejected as a whole."""
    rows = np.flatnonzero(is_wrong)
    wanted = allowed.take(rows)
    new, chance = marginal.draw_within(wanted, rng)
    drawn[rows] = np.where((chance > 0) & (wanted.low < wanted.high), new, drawn[rows])
    return drawn


def filled_from(marginal: Marginal | None, values: Floats, rng: Rng) -> Floats:
    """The values, with a quantity from the marginal wherever a rule left one open."""
    if marginal is None or marginal.bins is None:
        return values
    return np.where(np.isnan(values), marginal.bins.quantile(rng.random(len(values))), values)


def plan_steps(rules: RuleSet, columns: Columns) -> list[Step]:
    """One step for each column that has rules, inputs first."""
    inputs: dict[str, list[str]] = {}
    for rule in rules.built:
        inputs.setdefault(rule.column, []).extend(rule.inputs)
    return [
        _step(name, [rule for rule in rules.built if rule.column == name], columns)
        for name in graphlib.TopologicalSorter(inputs).static_order()
        if name in inputs
    ]


def _step(name: str, rules: list[RowRule], columns: Columns) -> Step:
    by_state: dict[str, list[Implied]] = {}
    for rule in rules:
        if isinstance(rule, Implied):
            by_state.setdefault(str(rule.state), []).append(rule)  # as text, since NaN does not equal itself
    return Step(
        column=columns[name],
        inputs={other: columns[other] for rule in rules for other in (name, *rule.inputs)},
        fixed=next((rule for rule in rules if isinstance(rule, Fixing)), None),
        orders=[rule for rule in rules if isinstance(rule, Order)],
        caps=[rule for rule in rules if isinstance(rule, Cap)],
        bounds=[rule for rule in rules if isinstance(rule, Bound)],
        states=[State(group, float(any(rule.exact for rule in group))) for group in by_state.values()],
    )


def valid_rows(rules: RuleSet, values: Values, columns: Columns) -> Bools:
    """Which rows keep every declared bound, and every rule that is about one row."""
    valid = np.ones(len(next(iter(values.values()))), bool)
    for rule in (*rules.built, *rules.checked):
        valid &= ~rule.broken(values, columns)
    for name, column in columns.items():
        if column.bounds:
            quantities = column.quantities(values[name])
            valid &= ~((quantities < column.bounds[0]) | (quantities > column.bounds[1]))
    return valid
