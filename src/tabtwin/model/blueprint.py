"""Everything that a fitted model holds. It is plain data, and is saved as it is."""

from dataclasses import dataclass, field

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.calendar import Calendar
from tabtwin.columns.column import Column, Values
from tabtwin.columns.marginal import Marginal
from tabtwin.dp.ledger import Guarantee
from tabtwin.methods.registry import Fitted
from tabtwin.rules.enforcement import Step
from tabtwin.rules.selection import RuleSet
from tabtwin.schema.spec import Person
from tabtwin.tables.table import Layout

Ranges = dict[str, tuple[Floats, Floats]]  # for some variables, each row's lowest and highest wanted value


@dataclass(frozen=True)
class Blueprint:
    method: str
    rows: int  # the default size of a sample
    target: str | None
    layout: Layout
    columns: dict[str, Column]
    rules: RuleSet
    steps: list[Step]
    calendars: list[Calendar]
    marginals: dict[str, Marginal]
    variables: list[str]  # those that vary, in the generator's order
    generator: Fitted | None  # None where nothing varies
    settings: dict[str, str] = field(default_factory=dict)
    suppressed: list[str] = field(default_factory=list)
    guarantee: Guarantee | None = None
    person: Person | None = None  # None under a budget, which protects a row

    def own_marginal(self, name: str) -> Marginal | None:
        """A column's own distribution, whatever variable stands for it."""
        step = next((step for step in self.steps if step.column == name), None)
        return self.marginals.get(step.own if step else name)

    def draw_variables(self, rows: int, rng: Rng, wanted: Ranges) -> tuple[Values, Floats]:
        """What the generator draws, before any rule is applied, and each row's weight."""
        if self.generator is None:
            return self.named(np.zeros((0, rows))), np.ones(rows)
        given = {at: wanted[name] for at, name in enumerate(self.variables) if name in wanted}
        values, weights = self.generator.draw([self.marginals[name] for name in self.variables], rows, rng, given)
        return self.named(values), weights

    def named(self, values: Floats) -> Values:
        """The generator's variables by name, with the constant ones, and with split dates joined."""
        constants = {name: one.outcomes for name, one in self.marginals.items() if one.is_constant}
        drawn = {name: np.resize(value, values.shape[1]) for name, value in constants.items() if value is not None}
        drawn.update(zip(self.variables, values, strict=True))
        for calendar in self.calendars:
            drawn[calendar.name] = calendar.join(drawn)
        return drawn
