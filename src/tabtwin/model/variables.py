"""The mapping between a table's columns and the variables that a generator models. Nothing else knows it.

| A column that | has the variables |
|---|---|
| closely follows others that it may not fall below | its `difference` from the largest of them |
| is a date with a weekly or a daily rhythm | its `period`, and its `weekday` or `time_of_day` or both |
| is a number whose values lie in separate clusters | its `value`, and its `cluster` |
| mostly keeps a rule | also whether the row is an `exception` |
| a rule computes in full | none |
| is any other | its `value` |
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from tabtwin.arrays import Bools, Floats, Range, Rng, same
from tabtwin.columns import calendar
from tabtwin.columns.calendar import Calendar
from tabtwin.columns.clusters import Clusters
from tabtwin.columns.column import Values, within_label_bounds
from tabtwin.columns.difference import Difference
from tabtwin.columns.grid import Grid
from tabtwin.columns.marginal import Marginal
from tabtwin.columns.precision import Precision
from tabtwin.columns.scales import Scales
from tabtwin.methods.protocol import Context
from tabtwin.rules.allowed import Allowed
from tabtwin.rules.enforcement import Step, computed_by, filled_from, is_out_of_range, redrawn_within
from tabtwin.rules.kinds import Columns, Curve, Formula, Lookup, Order, Sum

Part = Literal["value", "difference", "cluster", "exception", calendar.Part]


class Variable(NamedTuple):
    column: str
    part: Part = "value"


def difference_of(step: Step) -> Difference:
    return Difference(step.column, step.lower, step.is_strict, step.by_day)


def exceptions_of(step: Step, values: Values) -> Floats:
    assert step.usual
    return step.usual.exceptions(values, step.inputs).astype(float)


def differences_of(step: Step, values: Values) -> Floats:
    if step.usual and isinstance(step.usual.rule, Order):
        flagged = values | {step.usual.flag: exceptions_of(step, values)}
        values = values | {step.column.name: step.folded(values[step.column.name], flagged)}
    return difference_of(step).of(values)


def _excess(is_drawn: Bools, real_share: float) -> float:
    """The part of a drawn state that is too much. Within chance it is none, since redrawing weakens dependence."""
    share = float(is_drawn.mean())
    error = (real_share * (1 - real_share) / len(is_drawn)) ** 0.5
    return 1 - real_share / share if share - real_share > 3 * error else 0.0


@dataclass(frozen=True, kw_only=True)
class VariableMap:
    columns: Columns
    steps: list[Step]
    calendars: dict[str, Calendar] = field(default_factory=dict)
    clusters: dict[str, Clusters] = field(default_factory=dict)
    scales: dict[str, Scales] = field(default_factory=dict)
    precisions: dict[str, Precision] = field(default_factory=dict)
    computed: frozenset[str] = frozenset()  # the columns with no variable
    stretched: frozenset[str] = frozenset()  # from the bounds of each row's label onto those of the column
    # Of every variable. A column that other parts stand for may also have one of its value, which no generator sees.
    marginals: dict[Variable, Marginal]
    generated: list[Variable]  # those that vary, in the generator's order

    @property
    def generator_marginals(self) -> list[Marginal]:
        return [self.marginals[variable] for variable in self.generated]

    def column_marginal(self, name: str) -> Marginal | None:
        """A column's own distribution, whatever stands for it. A private fit knows only those that it modelled."""
        return self.marginals.get(Variable(name))

    def positions_of(self, names: Iterable[str]) -> list[int]:
        """Where the generator has the variables of these columns."""
        wanted = set(names)
        return [position for position, variable in enumerate(self.generated) if variable.column in wanted]

    def encode(self, values: Values) -> Floats:
        """Whole rows as the generator's variables."""
        encoded = self._known_variables(values)
        return np.array([encoded[variable] for variable in self.generated])

    def decode(self, generated: Floats, rng: Rng, known: Values | None = None) -> Values:
        """Columns from the generator's variables, repaired to keep the rules. Those in `known` stay as they are."""
        known = known or {}
        drawn = self._by_column(generated)
        for name in self.stretched:
            drawn[name] = within_label_bounds(
                self.columns[name], drawn | known | {name: drawn[name]}, self.columns, "shrink"
            )
        for name in [*self.clusters, *self.scales]:
            drawn[name] = self._within_groups(name, drawn | known, generated, rng)
        for name, precision in self.precisions.items():
            bins = self.marginals[Variable(name)].bins
            assert bins
            rounded = precision.rounded(self.columns[name].quantities(drawn[name]), bins, rng)
            drawn[name] = np.where(np.isnan(rounded), drawn[name], rounded)
        values = drawn | known
        for step in self.steps:
            if step.column.name not in known:
                values[step.column.name] = self._repaired(step, drawn, values, rng)
                if (
                    isinstance(step.fixed, Formula)
                    and step.fixed.is_real
                    and known.keys().isdisjoint(step.fixed.inputs)
                ):
                    values |= self._in_range(step, values, drawn)
                values |= {name: own for name, own in step.corrected(values).items() if name not in known}
            else:
                values |= self._input_for(step, values, known)
        return {name: values[name] for name in self.columns}

    def context_of_values(self, known: Values) -> Context:
        """What some known columns say about the variables, row by row."""
        wanted = {variable: Range.exactly(values) for variable, values in self._known_variables(known).items()}
        for step in reversed(self.steps):
            name = step.column.name
            if name not in known:
                continue
            if isinstance(step.fixed, Lookup) and name in self.computed:
                keys, is_found = step.fixed.inverse().look_up(known)
                if is_found.all() and step.fixed.source not in known:
                    wanted |= self._variable_ranges(step.fixed.source, Range.exactly(keys))
            elif self._is_difference(name) and Variable(name, "difference") not in wanted:
                wanted = self._difference_ranges(step, Range.exactly(known[name])) | wanted
        for variable, (values, _) in wanted.items():
            if variable.part == "difference" and (bins := self.marginals[variable].bins):
                wanted[variable] = Range.exactly(np.clip(values, *bins.span))
        return self._by_position(wanted)

    def context_of_ranges(self, ranges: Mapping[str, Range]) -> Context:
        """For columns that no rule bears on."""
        wanted = [self._variable_ranges(name, own) for name, own in ranges.items()]
        return self._by_position({variable: own for ranges in wanted for variable, own in ranges.items()})

    def context_of_conditions(self, conditions: Mapping[str, Allowed], rows: int, rng: Rng) -> Context:
        """Each row takes one of a condition's alternatives at random. Its weight does the rest."""
        ranges = {}
        for name, allowed in self._with_lookup_sources(conditions).items():
            ranges[name] = Range(allowed.low, allowed.high).take(rng.integers(len(allowed.low), size=rows))
        wanted: dict[Variable, Range] = {}
        for step in reversed(self.steps):
            name = step.column.name
            if name in ranges and self._is_difference(name):
                for variable, own in self._difference_ranges(step, ranges.pop(name)).items():
                    if variable.part == "value":
                        ranges.setdefault(variable.column, own)
                    else:
                        wanted.setdefault(variable, own)
            elif (
                name in ranges
                and isinstance(step.fixed, Formula | Sum | Curve)
                and not np.isnan(ranges[name].low).all()
            ):
                del ranges[name]  # its variable is overruled, so only its inputs could be steered
        for name, own in ranges.items():
            wanted |= self._variable_ranges(name, own)
        return self._by_position(wanted)

    def with_calibrated_states(self, real: Values, pilot: Floats, rng: Rng) -> "VariableMap":
        """Set each redraw chance so that, outside its rules, a state is as common as in the real rows."""
        drawn = self._by_column(pilot)
        values = dict(drawn)
        steps = []
        for step in self.steps:
            name = step.column.name
            states = []
            for state in step.states:
                if name not in self.computed and state.redraw_chance < 1:
                    in_real = same(real[name], state.value)[~state.is_forced(real, self.columns)]
                    in_pilot = same(drawn[name], state.value)[~state.is_forced(values, self.columns)]
                    if in_pilot.any() and len(in_real):
                        state = replace(state, redraw_chance=_excess(in_pilot, float(in_real.mean())))
                states.append(state)
            steps.append(replace(step, states=states))
            values[name] = self._repaired(steps[-1], drawn, values, rng)
        return replace(self, steps=steps)

    def _in_range(self, step: Step, values: Values, drawn: Values) -> Values:
        """A result out of range gives way to the drawn value, and so does an input that no other formula reads.

        A row that still breaks the rule is drawn again. That alone would favour the rows in which it is blank.
        """
        name = step.column.name
        is_outside = is_out_of_range(step.column.quantities(values[name]), self.column_marginal(name))
        if not is_outside.any():
            return {}
        shared = {own for one in self.steps if one.fixed and one is not step for own in one.fixed.inputs}
        suited = {name: drawn[name]} | self._input_for(step, values | {name: drawn[name]}, shared)
        is_mended = is_outside & ~np.isnan(drawn[name])
        mended = {own: np.where(is_mended, suited[own], values[own]) for own in suited}
        assert step.fixed
        results = computed_by(step.fixed, values | mended, self.columns)
        is_within = is_mended & ~is_out_of_range(results, self.column_marginal(name)) & ~np.isnan(results)
        return mended | {name: np.where(is_within, results, mended[name])}

    def _input_for(self, step: Step, values: Values, known: Collection[str]) -> Values:
        """Where a formula's result is known, one of its inputs must give way, since a drawn one would seldom fit."""
        rule = step.fixed
        if not isinstance(rule, Formula | Curve):
            return {}
        taken = {one.column.name for one in self.steps if one.fixed}
        free = [name for name in rule.inputs if name not in known and name not in taken and self.columns[name].grid]
        for name in sorted(free, key=self._resolution, reverse=True):
            if solved := rule.solved_for(name):
                fitting = computed_by(solved, values, self.columns)
                low, high = self._reach(name)
                is_open = ~np.isnan(self.columns[name].quantities(values[name])) & (fitting >= low) & (fitting <= high)
                return {name: np.where(is_open, fitting, values[name])}
        return {}

    def _resolution(self, name: str) -> float:
        """How many steps of its grid a column spans."""
        marginal = self.column_marginal(name)
        bins = marginal and marginal.bins
        return float(np.ptp(bins.span)) / max(bins.grid.width, 1e-12) if bins else 0.0

    def _reach(self, name: str) -> tuple[float, float]:
        """A value may lie past the range that was pulled in, but does not change the column's sign."""
        marginal = self.column_marginal(name)
        low, high = marginal.bins.span if marginal and marginal.bins else (-np.inf, np.inf)
        return 0 if low >= 0 else -np.inf, 0 if high <= 0 else np.inf

    def _is_difference(self, name: str) -> bool:
        return Variable(name, "difference") in self.marginals

    def _by_position(self, wanted: dict[Variable, Range]) -> Context:
        return {position: wanted[variable] for position, variable in enumerate(self.generated) if variable in wanted}

    def _known_variables(self, known: Values) -> dict[Variable, Floats]:
        variables = {Variable(name): values for name, values in known.items()}
        for step in self.steps:
            name = step.column.name
            if step.usual and known.keys() >= {name, *step.usual.inputs}:
                variables[Variable(name, "exception")] = exceptions_of(step, known)
            if self._is_difference(name) and known.keys() >= {one.name for one in [step.column, *step.lower]}:
                variables[Variable(name, "difference")] = differences_of(step, known)
        for name in self.stretched & known.keys():
            column = self.columns[name]
            variables[Variable(name)] = within_label_bounds(column, known, self.columns, "stretch")
            if column.label_bounds and column.label_bounds.source not in known:
                del variables[Variable(name)]
        for name in self.clusters.keys() & known.keys():
            variables[Variable(name, "cluster")] = self.clusters[name].of(self.columns[name].quantities(known[name]))
        for name in self.calendars.keys() & known.keys():
            parts = self.calendars[name].split(known[name], np.full(len(known[name]), self.calendars[name].low))
            variables |= {Variable(name, part): values for part, values in parts.items()}
        return variables

    def _variable_ranges(self, name: str, wanted: Range) -> dict[Variable, Range]:
        if name in self.stretched:  # where a range lies depends on the label
            return {}
        if name in self.clusters:
            clusters = Range(*(self.clusters[name].of(self.columns[name].quantities(end)) for end in wanted))
            return {Variable(name): wanted, Variable(name, "cluster"): clusters}
        if name not in self.calendars:
            return {Variable(name): wanted}
        start_of = self.calendars[name].start_of
        with np.errstate(invalid="ignore"):
            return {Variable(name, "period"): Range(start_of(wanted.low), start_of(wanted.high))}

    def _difference_ranges(self, step: Step, wanted: Range) -> dict[Variable, Range]:
        """A range of the column says little about its difference, but it bounds the one column below it."""
        variable = Variable(step.column.name, "difference")
        bins = self.marginals[variable].bins
        if np.isnan(wanted.low).all():
            return {variable: wanted}
        if bins is None or len(step.lower) > 1 or np.isnan(wanted.low).any():
            return {}
        lower = step.lower[0].name
        below = Range(wanted.low - bins.span[1], wanted.high)
        return {Variable(lower): below} | self._variable_ranges(lower, below)

    def _with_lookup_sources(self, conditions: Mapping[str, Allowed]) -> dict[str, Allowed]:
        """A condition on a column that a lookup computes is one on the lookup's source."""
        extended = dict(conditions)
        for step in reversed(self.steps):
            lookup = step.fixed
            if not (isinstance(lookup, Lookup) and lookup.column in self.computed and lookup.column in extended):
                continue
            keys = lookup.keys[extended[lookup.column].holds(lookup.results, step.column)]
            if len(keys):
                extended.setdefault(lookup.source, Allowed.of(keys))
        return extended

    def _by_column(self, generated: Floats) -> Values:
        """What was drawn for each column: its value, with a date's parts joined, or else its difference."""
        drawn = {
            variable: np.resize(marginal.outcomes, generated.shape[1])
            for variable, marginal in self.marginals.items()
            if marginal.outcomes is not None and marginal.is_constant
        }
        drawn.update(zip(self.generated, generated, strict=True))
        flags = {step.usual.flag: Variable(step.column.name, "exception") for step in self.steps if step.usual}
        by_column = {flag: drawn[variable] for flag, variable in flags.items() if variable in drawn}
        for name in self.columns:
            if name in self.calendars:
                parts = {part: drawn[key] for part in get_args(calendar.Part) if (key := Variable(name, part)) in drawn}
                by_column[name] = self.calendars[name].join(parts)
            elif name not in self.computed:
                by_column[name] = drawn[Variable(name, "difference" if self._is_difference(name) else "value")]
        return by_column

    def _within_groups(self, name: str, drawn: Values, generated: Floats, rng: Rng) -> Floats:
        """A number, put on its label's scale or into its cluster."""
        quantities = self.columns[name].quantities(drawn[name])
        if name in self.scales:
            repaired = self.scales[name].repaired(quantities, drawn[self.scales[name].source], rng)
        else:
            bins = self.marginals[Variable(name)].bins
            assert bins
            wanted = generated[self.generated.index(Variable(name, "cluster"))]
            repaired = self.clusters[name].repaired(quantities, wanted, bins)
        return np.where(np.isnan(quantities), drawn[name], repaired)

    def _repaired(self, step: Step, drawn: Values, earlier: Values, rng: Rng) -> Floats:
        name = step.column.name
        if name in self.computed:
            return step.force_states(step.compute(earlier), earlier)
        earlier = step.with_exceptions(earlier, len(drawn[name]), rng)
        if not self._is_difference(name):
            return step.repaired(drawn[name], earlier, self.marginals[Variable(name)], rng)
        marginal = self.marginals[Variable(name, "difference")]
        values = step.redraw_unforced_states(drawn[name].copy(), earlier, marginal, rng)
        values = self._added_to_floor(step, values, step.floor(earlier), rng)
        return step.limited(values, earlier, self.column_marginal(name), rng)

    def _added_to_floor(self, step: Step, differences: Floats, floor: Floats, rng: Rng) -> Floats:
        """A sum past the column's top gets a smaller difference. A row with no floor is drawn from the marginal."""
        column = step.column
        own = self.column_marginal(column.name)
        top = own.bins.span[1] if own and own.bins else column.bounds[1] if column.bounds else np.inf
        marginal = self.marginals[Variable(column.name, "difference")]
        room = Range(np.zeros(len(floor)), top - floor)
        differences = redrawn_within(marginal, differences, floor + differences > top, room, rng)
        sums = filled_from(own, (column.grid or Grid()).snap(floor + differences), rng)
        return np.where(np.isnan(differences), np.nan, sums)
