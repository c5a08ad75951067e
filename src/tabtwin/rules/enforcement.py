"""Making drawn values keep the rules, whatever method drew them. Columns are repaired one by one, inputs first."""

import graphlib
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Range, Rng, same
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Column, Values
from tabtwin.columns.difference import floor_of
from tabtwin.columns.grid import Grid
from tabtwin.columns.marginal import Marginal
from tabtwin.columns.suppression import is_placeholder
from tabtwin.rules.across import previous
from tabtwin.rules.building import needs_of
from tabtwin.rules.kinds import (
    Bands,
    Bound,
    Cap,
    Columns,
    Curve,
    Differs,
    Fixing,
    Formula,
    Implied,
    Lookup,
    Mostly,
    Order,
    RowRule,
    Sum,
)
from tabtwin.rules.pairs import Pairs, classes_of
from tabtwin.rules.rounding import is_long, result_error
from tabtwin.rules.selection import RuleSet

RANGE_ROOM = 0.02  # of its width
EXCEPTION_TRIES = 4
PAIR_TRIES = 4
TRIES_FOR_A_FREE_VALUE = 60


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
    differs: list[Differs]
    pairs: list[Pairs]
    usual: Mostly | None = None  # if it is an order, that is among the `orders` too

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

    def with_exceptions(self, earlier: Values, rows: int, rng: Rng) -> Values:
        """Which rows are exceptions to the usual rule, by chance unless a generator has said so."""
        if self.usual is None or self.usual.flag in earlier:
            return earlier
        return earlier | {self.usual.flag: (rng.random(rows) >= self.usual.share).astype(float)}

    def folded(self, values: Floats, earlier: Values) -> Floats:
        """An exception to an order is drawn as its mirror image above the floor."""
        if not (self.usual and isinstance(self.usual.rule, Order)):
            return values
        floor = self.floor(earlier)
        is_below = (self.column.quantities(values) < floor) & (earlier[self.usual.flag] == 1)
        return np.where(is_below, 2 * floor - values, values)

    def repaired(self, drawn: Floats, earlier: Values, marginal: Marginal, rng: Rng) -> Floats:
        """All the stages."""
        values = self.redraw_unforced_states(drawn.copy(), earlier, marginal, rng)
        values = self.overrule(values, earlier, marginal, rng)
        values = self.raise_to_floor(self.folded(values, earlier), earlier, marginal, rng)
        return self.limited(values, earlier, marginal, rng)

    def corrected(self, values: Values) -> Values:
        """The result that this column was set to suit, worked out again from the column's rounded values."""
        exact = self.fixed.exact if isinstance(self.fixed, Formula) else None
        if exact is None:
            return {}
        own = values[exact.column]
        computed = computed_by(exact, values, self.inputs)
        return {exact.column: np.where(np.isnan(self.inputs[exact.column].quantities(own) + computed), own, computed)}

    def limited(self, drawn: Floats, earlier: Values, marginal: Marginal | None, rng: Rng) -> Floats:
        """The stages after the floor."""
        drawn = self.keep_usual(drawn, earlier, marginal, rng)
        drawn = self.keep_pairs(drawn, earlier, marginal, rng)
        drawn = self.lower_to_caps(drawn, earlier, marginal, rng)
        drawn = self.keep_within_bounds(drawn, earlier, marginal, rng)
        drawn = self.keep_apart(drawn, earlier, marginal, rng)
        return self.force_states(drawn, earlier)

    def redraw_unforced_states(self, drawn: Floats, earlier: Values, marginal: Marginal, rng: Rng) -> Floats:
        for state in self.states:
            is_unforced = same(drawn, state.value) & ~state.is_forced(earlier, self.inputs)
            redrawn = is_unforced & (rng.random(len(drawn)) < state.redraw_chance)
            drawn[redrawn] = marginal.draw_except(state.value, int(redrawn.sum()), rng)
        return drawn

    def compute(self, earlier: Values) -> Floats:
        """What the fixing rule gives; NaN where it gives nothing."""
        assert self.fixed is not None
        return computed_by(self.fixed, earlier, self.inputs)

    def overrule(self, drawn: Floats, earlier: Values, marginal: Marginal, rng: Rng) -> Floats:
        """Put the computed value in place of the drawn one. A formula leaves a drawn missing value as it is."""
        if isinstance(self.fixed, Lookup):
            return np.where(self.fixed.applies(earlier, drawn), self.compute(earlier), drawn)
        if isinstance(self.fixed, Sum | Bands | Curve) or (isinstance(self.fixed, Formula) and self.fixed.is_real):
            computed = self.compute(earlier)
            computed = _snapped(computed, self.column, marginal) if isinstance(self.fixed, Formula) else computed
            return np.where(np.isnan(self.column.quantities(drawn) + computed), drawn, computed)
        if isinstance(self.fixed, Formula):
            computed = self.compute(earlier)
            restarts = np.isnan(computed) & (previous(self.column.name) in self.fixed.inputs)  # after a blank
            computed = filled_from(marginal, np.where(restarts, drawn, computed), rng)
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

    def keep_usual(self, drawn: Floats, earlier: Values, marginal: Marginal | None, rng: Rng) -> Floats:
        """An exception keeps its drawn value, unless that happens to keep the rule."""
        if self.usual is None:
            return drawn
        rule = self.usual.rule
        is_exception = earlier[self.usual.flag] == 1
        quantities = self.column.quantities(drawn)
        if isinstance(rule, Order):
            grid = self.column.grid or Grid()
            floor = self.floor(earlier)
            lowest = marginal.bins.span[0] if marginal and marginal.bins else -np.inf
            below = grid.snap(np.maximum(floor - np.maximum(quantities - floor, grid.width), lowest))
            return np.where(is_exception & ~np.isnan(below), below, drawn)
        usual = computed_by(rule, earlier, self.inputs)
        applies = rule.applies(earlier, drawn) if isinstance(rule, Lookup) else ~np.isnan(quantities + usual)
        if isinstance(rule, Formula):  # a row whose result would leave the range is an exception too
            applies &= ~is_out_of_range(usual, marginal)
        drawn = np.where(applies & ~is_exception, usual, drawn)
        for _ in range(EXCEPTION_TRIES if marginal else 0):
            assert marginal
            rows = np.flatnonzero(applies & is_exception & same(drawn, usual))
            new = marginal.draw(len(rows), rng)
            drawn[rows] = new if isinstance(rule, Lookup) else np.where(marginal.is_quantity(new), new, drawn[rows])
        return drawn

    def keep_pairs(self, drawn: Floats, earlier: Values, marginal: Marginal | None, rng: Rng) -> Floats:
        """Only the unusual pairs past their share are mended. Each rule proposes in turn, and all must agree."""
        if not self.pairs or marginal is None:
            return drawn
        keys = [classes_of(self.inputs[rule.source], earlier[rule.source]) for rule in self.pairs]

        def unusual(rows: Ints, values: Floats) -> Bools:
            each = zip(self.pairs, keys, strict=True)
            return np.array(
                [rule.is_unusual(key[rows], classes_of(self.column, values, rule.cuts)) for rule, key in each]
            )

        is_wrong = unusual(np.arange(len(drawn)), drawn) & ~is_placeholder(self.column, drawn)
        for rule, wrong in zip(self.pairs, is_wrong, strict=True):
            wrong &= rng.random(len(drawn)) * wrong.sum() >= rule.unusual * len(drawn)
        for turn in reversed(range(PAIR_TRIES * len(self.pairs))):
            if not is_wrong.any():
                break
            rule, own = self.pairs[turn % len(self.pairs)], keys[turn % len(self.pairs)]
            rows = np.flatnonzero(is_wrong.any(axis=0) & np.isin(own, rule.keys))
            new = rule.values_in(rule.partners(own[rows], rng), self.column, marginal, rng)
            clashes = unusual(rows, new)
            is_taken = ~clashes.any(axis=0) if turn else ~clashes[0] & is_wrong[0, rows]  # the first has the last word
            drawn[rows[is_taken]] = new[is_taken]
            is_wrong[:, rows[is_taken]] = False
        return drawn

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

    def keep_apart(self, drawn: Floats, earlier: Values, marginal: Marginal | None, rng: Rng) -> Floats:
        if not self.differs or marginal is None:
            return drawn
        taken = np.array([rule.taken(earlier, self.inputs) for rule in self.differs])
        rows = np.flatnonzero((drawn == taken).any(axis=0))
        for _ in range(TRIES_FOR_A_FREE_VALUE):
            new = marginal.draw(len(rows), rng)
            is_free = ~np.isnan(self.column.quantities(new)) & (new != taken[:, rows]).all(axis=0)
            drawn[rows[is_free]] = new[is_free]
            if not len(rows := rows[~is_free]):
                break
        return drawn

    def force_states(self, drawn: Floats, earlier: Values) -> Floats:
        for state in self.states:
            drawn[state.is_forced(earlier, self.inputs)] = state.value
        return drawn


def computed_by(rule: Fixing, values: Values, columns: Columns) -> Floats:
    """The column's values, at its own decimals; NaN where the rule gives nothing."""
    if isinstance(rule, Lookup):
        return rule.look_up(values)[0]
    result = rule.compute(values, columns)
    if isinstance(rule, Bands):
        return result
    column = columns[rule.column]
    grid = column.grid or Grid()
    has_days = isinstance(column.codec, TimeCodec) and column.codec.has_days and not grid.calendar
    is_date = isinstance(rule, Formula) and rule.is_real and has_days
    result = (grid if is_date else Grid(grid.decimals)).snap(result)
    return column.numbers(result.clip(0, 1)) if column.is_flag else result  # a row that needs another is rejected


def _snapped(values: Floats, column: Column, marginal: Marginal) -> Floats:
    """A result takes a common value that is the same but for the precision with which it was stored."""
    if marginal.bins is None or not is_long(column) or not len(common := marginal.bins.low[marginal.bins.single]):
        return values
    nearest = common[np.searchsorted(common[:-1] / 2 + common[1:] / 2, values)]
    return np.where(np.abs(nearest - values) <= result_error(column, values) / 2, nearest, values)


def is_out_of_range(quantities: Floats, marginal: Marginal | None) -> Bools:
    """A result may lie a little past the range, whose ends were pulled in, but not change the column's sign."""
    if not (marginal and marginal.bins):
        return np.zeros(len(quantities), bool)
    low, high = marginal.bins.span
    room = RANGE_ROOM * (high - low)
    lowest = max(low - room, 0) if low >= 0 else low - room
    highest = min(high + room, 0) if high <= 0 else high + room
    return (quantities < lowest) | (quantities > highest)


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
    inputs = needs_of(rules.built)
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
    usual = next((rule for rule in rules if isinstance(rule, Mostly)), None)
    return Step(
        usual=usual,
        column=columns[name],
        inputs={other: columns[other] for rule in rules for other in (name, *rule.inputs)},
        fixed=next((rule for rule in rules if isinstance(rule, Fixing)), None),
        orders=[rule for rule in [*rules, usual and usual.rule] if isinstance(rule, Order)],
        caps=[rule for rule in rules if isinstance(rule, Cap)],
        pairs=[rule for rule in rules if isinstance(rule, Pairs)],
        differs=[rule for rule in rules if isinstance(rule, Differs)],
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
