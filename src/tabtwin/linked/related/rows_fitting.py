"""Planning the fit of a `TableGenerator`."""

from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Ints, Rng
from tabtwin.columns.column import Column, Values
from tabtwin.columns.observed import Observed
from tabtwin.columns.scales import Scales
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.history_rows import real_histories, rising_identifiers
from tabtwin.linked.sequence_fitting import SequenceFitter
from tabtwin.linked.timeline_fitting import timeline_of
from tabtwin.model.learner import Learner, RealColumns
from tabtwin.rules.across import with_derived_columns
from tabtwin.rules.histories import RulesAcross, select_rules_across
from tabtwin.rules.kinds import Columns, Unique
from tabtwin.rules.selection import RuleSet
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import RowOrder, RuleChoices
from tabtwin.tables.table import Table

FEWEST_SEQUENCES = 10  # of several rows; with fewer, siblings are drawn independently, given their parent


@dataclass(frozen=True, kw_only=True)
class RealRows:
    """Rows that stand owner by owner."""

    cells: Table  # the real identifiers and texts, and the order
    observed: Observed[Values]  # of the given columns too
    columns: Columns
    given: list[Column]
    owners: Ints
    order: RowOrder
    within: RuleSet
    choices: RuleChoices = field(default_factory=RuleChoices)
    distinct: list[Unique] = field(default_factory=list)
    scales: dict[str, Scales] = field(default_factory=dict)
    target: str | None = None
    kinds: dict[str, Ints] = field(default_factory=dict)  # as a `SequenceFitter` takes them


@dataclass(frozen=True)
class RowsFit:
    """What takes time in the fit of a `TableGenerator`. It may run in another process."""

    fitter: SequenceFitter
    generator: TableGenerator  # still without its sequences
    rng: Rng

    def __call__(self) -> TableGenerator:
        return replace(self.generator, sequences=self.fitter.fit(self.rng))


def planned_fit(rows: RealRows, learner: Learner, rng: Rng) -> RowsFit:
    own = {name: rows.observed.values[name] for name in rows.columns}
    table = learner.learn(
        RealColumns(observed=rows.observed.with_values(own), columns=rows.columns), rng, only_marginals=True
    )
    composites = rows.cells.layout.keeping(list(rows.columns)).composites
    table = replace(table, layout=replace(table.layout, composites=composites))
    sequences = Sequences.of(rows.owners)
    is_singly = np.count_nonzero(sequences.lengths > 1) < FEWEST_SEQUENCES
    if is_singly:
        sequences = Sequences(np.ones(len(rows.owners), np.int64))
    order = RowOrder() if is_singly else rows.order
    real = real_histories(rows.cells, own, rows.columns, sequences, order)
    across = RulesAcross()
    if not is_singly:
        across = select_rules_across(real, rows.choices, within=rows.within, least=learner.min_count, key=[])
    generator = TableGenerator(table=table, given=rows.given, scales=rows.scales)
    variables = generator.with_given.variables
    real = replace(real, values=real.values | rows.observed.values, columns=with_derived_columns(variables.columns))
    fitter = SequenceFitter(
        real=real,
        table=variables,
        timeline=timeline_of(real, variables, [*rows.within.built, *across.rules], learner.min_count, rows.cells),
        within=rows.within,
        across=replace(across, distinct=[*across.distinct, *rows.distinct]),
        learner=learner,
        observed=rows.observed,
        target=rows.target,
        given=[column.name for column in rows.given],
        kinds=rows.kinds,
    )
    rising = [] if is_singly else rising_identifiers(rows.cells, real)
    return RowsFit(fitter, replace(generator, rising=rising), rng.spawn(1)[0])
