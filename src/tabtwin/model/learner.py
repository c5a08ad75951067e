"""A method with its settings, and the fit of its generator to columns that are ready for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Rng
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Values
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.columns.marginal import Marginal
from tabtwin.columns.observed import Observed
from tabtwin.methods.copies import Copy
from tabtwin.methods.protocol import Method, Training
from tabtwin.methods.registry import method_named
from tabtwin.methods.settings import as_texts, parse_settings
from tabtwin.model.plan import FitPlan
from tabtwin.model.preparation import RealVariables
from tabtwin.model.records import repeated_records
from tabtwin.model.table_model import TableModel
from tabtwin.notations.dtypes import Dtype
from tabtwin.progress import Progress
from tabtwin.rules.kinds import Columns
from tabtwin.rules.selection import RuleSet
from tabtwin.tables.table import ColumnLayout, Layout

PILOT_ROWS = 4_096


@dataclass(frozen=True, kw_only=True)
class RealColumns:
    """Rows that hold nothing which may not be passed on."""

    observed: Observed[Values]
    columns: Columns
    rules: RuleSet = field(default_factory=RuleSet)
    target: str | None = None
    context: Sequence[str] = ()  # columns that are given, and not drawn
    marginals: Mapping[str, Marginal] = field(default_factory=dict)  # of columns that are to be taken as they are
    copies: Mapping[str, dict[float, str]] = field(default_factory=dict)  # codes that stand for a column of the context


@dataclass(frozen=True, kw_only=True)
class Learner:
    name: str
    method: Method
    column_settings: ColumnSettings
    method_settings: object
    progress: Progress

    @classmethod
    def of(cls, plan: FitPlan) -> "Learner":
        method = method_named(plan.method_name)
        assert isinstance(method, Method)
        column_settings, method_settings = parse_settings(
            {**method.column_defaults, **plan.settings}, plan.method_name, ColumnSettings, method.settings
        )
        return cls(
            name=plan.method_name,
            method=method,
            column_settings=column_settings,
            method_settings=method_settings,
            progress=plan.progress,
        )

    @property
    def min_count(self) -> int:
        return max(self.column_settings.min_count, 1)

    @property
    def texts(self) -> dict[str, str]:
        return as_texts(self.column_settings, self.method_settings)

    @property
    def marginal_settings(self) -> ColumnSettings:
        return replace(self.column_settings, min_count=self.min_count)

    def learn(self, real: RealColumns, rng: Rng, *, only_marginals: bool = False) -> TableModel:
        """A model whose layout is bare. One with `only_marginals` cannot draw rows."""
        variables = RealVariables(
            real.observed,
            real.columns,
            rules=real.rules,
            settings=self.marginal_settings,
            rng=rng,
            finds_groups=self.method.finds_groups,
            fitted=real.marginals,
        )
        generator = None
        is_drawn = [variable.column not in real.context for variable in variables.mapping.generated]
        if any(is_drawn) and not only_marginals:
            generator = self.method.fit(self._training(variables, real), self.method_settings, rng)
        model = TableModel(
            method=self.name,
            settings=self.texts,
            target=real.target,
            layout=Layout([ColumnLayout(name, Dtype("Float64")) for name in real.columns]),
            rules=real.rules,
            variables=variables.mapping,
            generator=generator,
            context=list(real.context),
        )
        return model if only_marginals else _with_calibrated_states(model, real.observed.values, rng)

    def _training(self, variables: RealVariables, real: RealColumns) -> Training:
        mapping = variables.mapping
        values = variables.matrix()
        alphabets = {}
        for position, variable in enumerate(mapping.generated):
            codec = mapping.columns[variable.column].codec
            if isinstance(codec, LabelCodec):
                alphabets[position] = codec.series.rank("ordinal").to_numpy()
        target = real.target
        of_target = [] if target is None or target in mapping.calendars else mapping.positions_of([target])
        places = {
            variable.column: position for position, variable in enumerate(mapping.generated) if variable.part == "value"
        }
        copies = {
            places[name]: [Copy(code, places[source]) for code, source in sources.items() if source in places]
            for name, sources in real.copies.items()
            if name in places
        }
        in_mixed_units = [name for name, scales in mapping.scales.items() if scales.has_mixed_units]
        return Training(
            real=real.observed.with_values(values),
            marginals=mapping.generator_marginals,
            groups=repeated_records(values) if real.observed.people is None else real.observed.people,
            refit=variables.refit,
            min_count=self.min_count,
            target=of_target[0] if of_target else None,
            context=frozenset(mapping.positions_of(real.context)),
            copies=copies,
            mixed_units=frozenset(mapping.positions_of(in_mixed_units)),
            progress=self.progress,
            alphabets=alphabets,
        )


def _with_calibrated_states(model: TableModel, real: Values, rng: Rng) -> TableModel:
    if all(state.redraw_chance == 1 for step in model.variables.steps for state in step.states):
        return model
    context = model.variables.context_of_values({name: np.resize(real[name], PILOT_ROWS) for name in model.context})
    pilot = model.generate(PILOT_ROWS, rng, context).values
    return replace(model, variables=model.variables.with_calibrated_states(real, pilot, rng))
