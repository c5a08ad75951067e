"""Drawing one row for each of many owners: stage by stage, repaired to keep the rules, and again if it does not."""

import functools
import graphlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Range, Rng
from tabtwin.columns.column import Values
from tabtwin.columns.grid import Grid
from tabtwin.linked.codings import Anchored, Coding, Plain, Repeated, inputs_of, previous_residuals
from tabtwin.linked.context import take
from tabtwin.linked.drift import DriftCorrection
from tabtwin.linked.events.bars import BarredMoves
from tabtwin.linked.events.model import Events
from tabtwin.linked.events.plans import planned_levels
from tabtwin.linked.features import Feature
from tabtwin.linked.names import EVENT, GAP, POSITION, ROWS_LEFT, WHO, drawn, typical
from tabtwin.linked.past import Memory, Past, series_names
from tabtwin.linked.stage import Stage
from tabtwin.linked.timeline import Timeline
from tabtwin.model.requests import Conditions
from tabtwin.model.ticks import with_a_tick
from tabtwin.model.variables import Variable, VariableMap
from tabtwin.rules.across import IS_LAST, change, change_between, names_in, previous, with_derived_columns
from tabtwin.rules.building import needs_of
from tabtwin.rules.enforcement import Step, plan_steps, valid_rows
from tabtwin.rules.kinds import Columns, Formula
from tabtwin.rules.selection import RuleSet
from tabtwin.schema.spec import INVENTED
from tabtwin.tables.table import Layout

CANDIDATES = np.array([1, 3, 12, 60])  # for each row that is still open, in each round
FEW_CANDIDATES = 100  # that cost hardly more than one
BROKEN, STRAINED, SOUND = range(3)  # a strained row keeps the rules, but is out of range or leaves no time for the rest
# Says which candidates are allowed, given the row that each is for.
Check = Callable[[Values, Ints], Bools]


@dataclass(frozen=True, kw_only=True)
class RowStages:
    stages: list[Stage]
    opening: int | None = None  # how many stages come before the event is drawn; None where it is not
    codings: list[Coding]  # of each column that it draws, but for a later row's time
    features: list[Feature] = field(default_factory=list)
    rules: RuleSet
    barred: dict[str, BarredMoves] = field(default_factory=dict)  # of labels that are no event's
    corrections: dict[str, DriftCorrection] = field(default_factory=dict)


class Attempt(NamedTuple):
    values: Values
    is_valid: Bools
    is_settled: Bools  # the row is sound, or has no try left


class Candidates(NamedTuple):
    values: Values
    grades: Floats
    weights: Floats


@dataclass(frozen=True, kw_only=True)
class RowDrawer:
    model: RowStages
    table: VariableMap
    layout: Layout
    timeline: Timeline | None
    events: Events | None
    memory: Memory
    is_first: bool
    past: Past  # of the owners that `WHO` numbers

    def draw(self, known: Values, rng: Rng) -> tuple[Values, Bools]:
        """A row for each that is known, and whether it keeps the rules."""
        pending: Ints = np.arange(len(known[ROWS_LEFT]))
        rows: Values = {name: np.empty(len(pending)) for name in self.results}
        is_valid = np.zeros(len(pending), bool)
        for tries in range(len(CANDIDATES)):
            attempt = self.attempt(take(known, pending), np.full(len(pending), tries), rng)
            for name, values in rows.items():
                values[pending] = attempt.values[name]
            is_valid[pending] = attempt.is_valid
            if not len(pending := pending[~attempt.is_settled]):
                break
        return rows, is_valid

    def attempt(self, known: Values, tries: Ints, rng: Rng, check: Check | None = None) -> Attempt:
        """The best of some candidates for each row. The more `tries` it has had, the more it gets."""
        counts = np.maximum(CANDIDATES[tries], min(FEW_CANDIDATES // max(len(tries), 1), CANDIDATES[2]))
        rows = np.repeat(np.arange(len(tries)), counts)
        values, grades, _ = self.candidates(take(known, rows) if len(rows) > len(tries) else known, rng)
        grades = grades * check(values, rows) if check else grades
        best = np.lexsort((-grades, rows))[np.cumsum(counts) - counts]
        return Attempt(
            values={name: values[name][best] for name in self.results},
            is_valid=grades[best] > BROKEN,
            is_settled=(grades[best] == SOUND) | (tries == len(CANDIDATES) - 1),
        )

    def candidates(
        self, known: Values, rng: Rng, conditions: Conditions | None = None, fixed: Values | None = None
    ) -> Candidates:
        """The weights say how likely each row was to meet the conditions and to have the `fixed` values."""
        fixed = fixed or {}
        exact = {drawn(name): own for name, own in fixed.items() if self._codings[name] == Plain(name)}
        rows = len(known[ROWS_LEFT])
        values = known | {IS_LAST: (known[ROWS_LEFT] == 1).astype(float)}
        values |= previous_residuals(self.model.codings, known, self.table)
        if self.events and not self.events.drawn_columns:
            values[EVENT] = self.events.labels.encode(known, rows) + 0.0
        steering = {drawn(name): own for name, own in (conditions or {}).items() if self._codings[name] == Plain(name)}
        ranges: dict[str, Range] = {GAP: self.timeline.allowed(known)} if self._has_gap_stage and self.timeline else {}
        weights = np.ones(rows)
        of_event = np.full(rows, SOUND)
        stages = self.model.stages
        for place in range(len(stages) + 1):
            self._add_features(values)
            if place == self.model.opening:
                of_event = self._add_event(values, fixed, rng)
                self._add_features(values)
            if place < len(stages):
                variables, own = stages[place].draw(values, rows, rng, ranges, steering, exact)
                values |= variables
                weights *= own
                self._decode(values, place, rng)
        values, grades = self._finished(values | fixed, fixed, rng)
        return Candidates(values, np.minimum(grades, of_event), weights)

    def _decode(self, values: Values, place: int, rng: Rng) -> None:
        """The columns of a stage, if anything is still to be drawn given them."""
        names = self.model.stages[place].columns
        if self.timeline and self._draws_gaps and self.timeline.column in names:
            values[self.timeline.column] = self.timeline.decode(values)
        elif place < max(len(self.model.stages) - 1, self.model.opening or 0):
            for name in (name for name in self._order if name in names):
                values[name] = self._codings[name].decode(values, self.table, rng)

    def _add_event(self, values: Values, fixed: Values, rng: Rng) -> Ints:
        """The label and the gap. Returns their grades."""
        events = self.events
        assert events
        timeline = self.timeline if self._draws_gaps else None
        known = values
        levels, owners = self.past.levels, values[WHO].astype(np.int64)
        if self.is_first:
            if events.plans:
                values |= events.plans.draw(values, values[ROWS_LEFT], rng)
                levels, owners = events.plans.levels_in(values), np.arange(len(owners))
            known = self.past.known(values[WHO].astype(np.int64), None, values)
        recalled, classes = self.past.recall(known)
        values |= events.draw(known, recalled, classes, timeline, rng)
        if not fixed.keys().isdisjoint(events.drawn_columns):
            values |= {name: fixed[name] for name in events.drawn_columns if name in fixed}
            values[EVENT] = events.labels.encode(values, len(values[WHO])) + 0.0
        if timeline and not timeline.by_day:
            values[timeline.column] = timeline.decode(values)
        labels = values[EVENT].astype(np.int64)
        values |= planned_levels(levels, owners, events.labels.classes[labels])
        values |= {typical(name): means[labels] for name, means in self.memory.typical.items()}
        grades = SOUND - events.are_odd(values, recalled, timeline) if timeline else np.full(len(labels), SOUND)
        return grades if classes is None else grades * classes[np.arange(len(labels)), events.labels.classes[labels]]

    @functools.cached_property
    def results(self) -> list[str]:
        """The columns that it draws, and for an invented one whether it is new."""
        time = [self.timeline.column] if self.timeline and self._draws_gaps else []
        repeated = [change(one.column) for one in self.model.codings if isinstance(one, Repeated)]
        plans = self.events.plans.names if self.is_first and self.events and self.events.plans else []
        return [*time, *self._codings, *repeated, *plans]

    @functools.cached_property
    def _codings(self) -> dict[str, Coding]:
        return {coding.column: coding for coding in self.model.codings}

    @property
    def _draws_gaps(self) -> bool:
        return not self.is_first and self.timeline is not None

    @property
    def _has_gap_stage(self) -> bool:
        """As a model of a released file has."""
        return self._draws_gaps and self.events is None

    @functools.cached_property
    def _columns(self) -> Columns:
        return with_derived_columns(self.table.columns)

    @functools.cached_property
    def _steps(self) -> dict[str, Step]:
        return {step.column.name: step for step in plan_steps(self.model.rules, self._columns)}

    @functools.cached_property
    def _order(self) -> list[str]:
        inputs = {name: inputs_of(coding, self.table) for name, coding in self._codings.items()}
        for name, needs in needs_of(self.model.rules.built).items():
            inputs[name] = [*inputs[name], *needs]
        return [name for name in graphlib.TopologicalSorter(inputs).static_order() if name in inputs]

    @functools.cached_property
    def _ruled(self) -> set[str]:
        return {name for rule in self.model.rules.all for name in names_in(rule)}

    @functools.cached_property
    def _series(self) -> dict[str, str]:
        """For each label with a past of its own, one of the values that are recalled of it."""
        return {label: series_names(name)[0] for name, label in self.memory.series.items()}

    def _add_features(self, values: Values) -> None:
        has_time = not self.timeline or self.timeline.column in values
        for label, name in self._series.items() if has_time and not self.is_first else ():
            if label in values and name not in values:
                values |= self.past.of_label(label, values)
        for feature in self.model.features:
            if feature.column in values and feature.name not in values:
                values[feature.name] = feature.of(values)

    def _finished(self, values: Values, fixed: Values, rng: Rng) -> tuple[Values, Floats]:
        is_strained = np.zeros(len(values[ROWS_LEFT]), bool)
        for name in (name for name in self._order if name not in fixed):
            own = values[name] if name in values else self._codings[name].decode(values, self.table, rng)
            if name in self.model.corrections:
                own = self._corrected(name, own, values[POSITION], rng)
            if self.timeline and name == self.timeline.column:
                own = self.timeline.snap(own)
            if name in self._steps:
                values = self._steps[name].with_exceptions(values, len(own), rng)
                own = self._steps[name].folded(own, values)
                own = own if self.is_first else _brought_within(self._steps[name], own, values)
                own = self._steps[name].repaired(own, values, self.table.marginals[Variable(name)], rng)
            values[name], is_outside = self._in_range(name, own)
            is_strained |= is_outside
            values |= self._steps[name].corrected(values) | fixed if name in self._steps else {}
        settled = {name: own for name, own in values.items() if name not in self._codings} | fixed
        values = with_a_tick(values, self.layout, self.table, settled, rng)
        values |= self._changes(values)
        is_valid = valid_rows(self.model.rules, values, self._columns)
        if timeline := self.timeline:
            room = timeline.room(values[timeline.column], values)
            is_strained |= room < timeline.least_gap * (values[ROWS_LEFT] - 1)
            for spans in timeline.spans:
                is_strained |= spans.are_left(values[timeline.column], values)
            if self._draws_gaps:
                gaps = timeline.gaps(values[previous(timeline.column)], values[timeline.column])
                is_valid &= (room >= 0) & (gaps >= timeline.least_gap * (1 - 1e-9))
        for name, moves in self.model.barred.items():
            is_strained |= moves.are_barred(values[previous(name)], values[name])
        # Of strained rows, the one that takes least time strays least.
        haste = 0.5 / (1 + values[GAP] / self.timeline.unit) if self.timeline and self._draws_gaps else 0.0
        return values, np.where(is_valid, np.where(is_strained, STRAINED + haste, SOUND), BROKEN)

    def _corrected(self, name: str, values: Floats, positions: Floats, rng: Rng) -> Floats:
        bins = self.table.marginals[Variable(name)].bins
        assert bins
        quantities = self.table.columns[name].quantities(values)
        return np.where(
            np.isnan(quantities), values, self.model.corrections[name].applied(quantities, positions, bins, rng)
        )

    def _in_range(self, name: str, values: Floats) -> tuple[Floats, Bools]:
        """A sum may leave the column's range. It is brought back, unless a formula or a rule across rows set it."""
        bins = self.table.marginals[Variable(name)].bins
        is_ruled = previous(name) in self._ruled
        fixing = self._steps[name].fixed if name in self._steps else None
        is_ruled = is_ruled or (isinstance(fixing, Formula) and fixing.is_real)
        is_sum = isinstance(self._codings[name], Anchored) or (is_ruled and name in self._steps)
        if bins is None or not is_sum:
            return values, np.zeros(len(values), bool)
        low, high = bins.span
        quantities = self.table.columns[name].quantities(values)
        is_outside = (quantities < low) | (quantities > high)
        coding = self._codings[name]
        if is_ruled or (isinstance(coding, Anchored) and coding.signed_by):
            return values, is_outside
        return np.where(is_outside, values.clip(low, high), values), is_outside

    def _changes(self, values: Values) -> Values:
        changes = {}
        for name, column in self.table.columns.items():
            if isinstance(self._codings.get(name), Repeated):
                changes[change(name)] = np.nan_to_num(values[drawn(name)])
            elif change(name) in self._ruled:
                changes[change(name)] = change_between(column, values[previous(name)], values[name])
                changes[change(name)] += column.kind in INVENTED and name in self._codings
        return changes


def _brought_within(step: Step, drawn: Floats, values: Values) -> Floats:
    """A value that breaks an order moves no further than it must. One drawn anew would leap out of its history."""
    grid = step.column.grid or Grid()
    quantities = step.column.quantities(drawn)
    if step.orders:
        floor = step.floor(values)
        drawn = np.where(quantities < floor, grid.snap(2 * floor - drawn if step.is_strict else floor), drawn)
    for cap in step.caps:
        highest = cap.highest(values, step.inputs)
        drawn = np.where(quantities > highest, grid.snap(2 * highest - drawn if cap.order.strict else highest), drawn)
    return drawn
