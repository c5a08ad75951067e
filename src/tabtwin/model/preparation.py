"""From a table to the variables that a method learns, with their marginals."""

from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng, positions
from tabtwin.columns.calendar import Calendar
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Values
from tabtwin.columns.fitting import ColumnSettings, label_marginal, quantity_marginal
from tabtwin.columns.grid import DAY, Grid, find_grid
from tabtwin.columns.marginal import Marginal
from tabtwin.rules.enforcement import Marginals, Step, plan_steps
from tabtwin.rules.kinds import Columns, Formula, Lookup
from tabtwin.rules.selection import RuleSet

SIMPLER_GAP = 0.25  # in nats: how much simpler than its column a gap must be to take its place
FLOORLESS_LOSS = 3.0  # in nats: a row with no floor is drawn from the marginal, and loses what other columns tell


@dataclass
class Variables:
    """The variables of one table. `marginals` also has those of whole dates and of columns modelled as gaps."""

    columns: Columns
    settings: ColumnSettings
    people: Ints | None
    rng: Rng
    values: Values = field(default_factory=dict)
    marginals: Marginals = field(default_factory=dict)
    calendars: list[Calendar] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    @classmethod
    def of(
        cls, real: Values, columns: Columns, rules: RuleSet, settings: ColumnSettings, people: Ints | None, rng: Rng
    ) -> "Variables":
        variables = cls(columns, settings, people, rng, dict(real))
        sources = {rule.source for rule in rules.built if isinstance(rule, Lookup)}
        for name, column in columns.items():
            # A lookup's keys must come back exactly, whatever marginal was asked for.
            own = replace(settings, marginal="adaptive") if name in sources else settings
            variables.marginals[name] = variables._marginal(real[name], column.grid, column.codes, own)
        variables.steps = plan_steps(rules, lambda step: variables._refined(step, real))
        for name in list(variables.values):
            variables._split_date(name)
        return variables

    def _marginal(
        self, values: Floats, grid: Grid | None, codes: Floats | None = None, settings: ColumnSettings | None = None
    ) -> Marginal:
        if grid is None:
            return label_marginal(values)
        codes = np.zeros(0) if codes is None else codes
        return quantity_marginal(values, grid, settings or self.settings, codes, self.people)

    def refit(self, name: str, rows: Ints) -> Marginal:
        whole = self.marginals[name]
        values = self.values[name][rows]
        if whole.cells is None:
            return label_marginal(values)
        if whole.outcomes is None:
            people = None if self.people is None else self.people[rows]
            return quantity_marginal(values, whole.cells.grid, self.settings, whole.levels, people)
        known = whole.is_quantity(values)
        levels, counts = np.unique(values[~known], return_counts=True)
        nearest = np.searchsorted(whole.cells.low[:-1] / 2 + whole.cells.low[1:] / 2, values[known])
        weight = np.bincount(nearest, minlength=len(whole.cells.low)).astype(float)
        cells = replace(whole.cells, weight=weight).only(weight > 0) if known.any() else None
        return Marginal(levels, counts / len(rows), cells)

    def _refined(self, step: Step, real: Values) -> Step:
        """Choose the variable that stands for the step's column."""
        name = step.column
        own = self.marginals[step.column]
        if isinstance(step.fixed, Lookup):
            keys = self.marginals.get(step.fixed.source, own).outcomes
            one_to_one = len(np.unique(step.fixed.results)) == len(step.fixed.keys)
            # A coarser column stays in the model: it is an easier thing to learn from than its source.
            if one_to_one and keys is not None and (positions(keys, step.fixed.keys) >= 0).all():
                del self.values[name]
                return replace(step, modelled=False)
        elif isinstance(step.fixed, Formula):
            # The result stays in the model, though it is computed afresh: other columns depend on it, not on its parts.
            self.marginals[step.own] = own
        elif step.orders and own.cells and not len(self.columns[name].codes):
            return self._as_gap(replace(step, as_gap=True), real) or step
        return step

    def _as_gap(self, step: Step, real: Values) -> Step | None:
        own = self.marginals[step.column]
        gaps = step.variable(real, self.columns)
        anchored = gaps[np.isfinite(gaps)]
        floorless = np.isinf(gaps[~np.isnan(gaps)]).mean()
        if floorless > 0.5 or not all(np.isnan(one.value) for one in step.states):
            return None
        gaps = np.where(np.isinf(gaps), self.rng.choice(anchored, len(gaps)), gaps)
        marginal = self._marginal(gaps, find_grid(gaps))
        if not (marginal.cells and own.cells):
            return None
        saved = own.cells.entropy() - marginal.cells.entropy()
        if (1 - floorless) * saved - floorless * FLOORLESS_LOSS < SIMPLER_GAP:
            return None
        if own.cells.single.all() and marginal.cells.grid.width < own.cells.grid.width:
            return None  # a short list of values, such as a scale's codes, would be blurred by a finer gap
        self.values[step.column] = gaps
        self.marginals[step.column] = marginal
        self.marginals[step.own] = own
        return step

    def _split_date(self, name: str) -> None:
        codec = self.columns[name].codec
        cells = self.marginals[name].cells
        derived = any(step.column == name and (step.as_gap or step.fixed) for step in self.steps)
        if not (isinstance(codec, TimeCodec) and codec.has_days and cells) or derived or cells.single.all():
            return
        if (calendar := Calendar.for_cells(name, cells)) is None:
            return
        moments = self.values.pop(name)
        self.calendars.append(calendar)
        parts = calendar.split(moments, self.rng.choice(moments[~np.isnan(moments)], len(moments)))
        grids = {calendar.periods: Grid(0, int(calendar.period)), calendar.weekday: None}
        for part, values in parts.items():
            self.values[part] = values
            self.marginals[part] = self._marginal(values, grids.get(part, find_grid(values % DAY)))
