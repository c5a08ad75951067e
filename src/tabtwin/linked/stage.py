"""One model of some of a row's variables, given what is known by then."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from tabtwin.arrays import Floats, Range, Rng
from tabtwin.columns.column import Column, Values
from tabtwin.columns.observed import Observed
from tabtwin.linked.context import ContextColumns, within_marginal
from tabtwin.model.completion import LEAST_WEIGHT, widened
from tabtwin.model.learner import Learner, RealColumns
from tabtwin.model.requests import Conditions
from tabtwin.model.storage.document import AsDocument
from tabtwin.model.table_model import TableModel
from tabtwin.model.variables import Variable

Variables = list[tuple[Column, Floats]]


@dataclass(frozen=True)
class Stage:
    columns: list[str]  # of the table, that are known once this is drawn
    model: Annotated[TableModel, AsDocument()]

    def draw(
        self, known: Values, rows: int, rng: Rng, ranges: Mapping[str, Range], conditions: Conditions, fixed: Values
    ) -> tuple[Values, Floats]:
        """The variables, and the rows' weights. The draw is steered by the conditions, and towards `fixed` values."""
        variables = self.model.variables
        fixed = {name: own for name, own in fixed.items() if name in variables.columns}
        given = {name: within_marginal(known[name], variables.marginals[Variable(name)]) for name in self.model.context}
        context = {
            **variables.context_of_conditions(self._own(conditions), rows, rng),
            **variables.context_of_ranges({name: own for name, own in ranges.items() if name in variables.columns}),
            **widened(variables, variables.context_of_values(fixed)),
            **variables.context_of_values(given),
        }
        draw = self.model.generate(rows, rng, context)
        values = variables.decode(draw.values, rng, given)
        return {name: own for name, own in values.items() if name not in given}, draw.weights + LEAST_WEIGHT * bool(
            fixed
        )

    def _own(self, conditions: Conditions) -> Conditions:
        return {name: allowed for name, allowed in conditions.items() if name in self.model.columns}


@dataclass(frozen=True, kw_only=True)
class StageFitter:
    learner: Learner
    known: Observed[Values]
    context: ContextColumns
    copies: Mapping[str, dict[float, str]]
    target: str | None = None

    def fit(self, columns: Sequence[str], variables: Variables, given: Sequence[str], rng: Rng) -> Stage:
        used = np.arange(self.known.rows)
        people = self.known.person_numbers
        if not np.ptp(people):  # a network needs two folds
            people = np.repeat([0, 1], len(used))
            used = np.tile(used, 2)
        marginals = {name: self.context.marginal(name) for name in given}
        marginals = {name: marginal for name, marginal in marginals.items() if not marginal.is_constant}
        drawn = {column.name: column for column, _ in variables}
        values = {name: within_marginal(self.known.values[name], marginal) for name, marginal in marginals.items()}
        values |= {column.name: own for column, own in variables}
        real = RealColumns(
            observed=replace(self.known.with_values(values).take(used), people=people),
            columns={name: self.context.column(name) for name in marginals} | drawn,
            target=self.target if self.target in drawn else None,
            context=list(marginals),
            marginals=marginals,
            copies=self.copies,
        )
        return Stage(list(columns), self.learner.learn(real, rng))
