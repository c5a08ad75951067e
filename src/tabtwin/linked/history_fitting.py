"""Fitting a table with no privacy budget: as histories if its people have them, and else row by row."""

from dataclasses import replace

import numpy as np

from tabtwin.columns.fitting import quantity_marginal
from tabtwin.columns.grid import find_grid
from tabtwin.columns.observed import Observed
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import listing, warn
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.history_rows import in_history_order, real_histories, rising_identifiers, warn_of_unnamed_rows
from tabtwin.linked.model import FittedModel
from tabtwin.linked.row_fitting import fit_rows, single_rows
from tabtwin.linked.sequence_fitting import SequenceFitter
from tabtwin.linked.series_preparation import can_be_a_series, fit_series
from tabtwin.linked.timeline_fitting import timeline_of
from tabtwin.linked.undated import with_times
from tabtwin.losses import lose
from tabtwin.model.fitting import prepare, prepare_rows
from tabtwin.model.learner import Learner
from tabtwin.model.members.fitting import Households
from tabtwin.model.plan import FitPlan
from tabtwin.rules.histories import select_rules_across
from tabtwin.rules.language import spans_rows
from tabtwin.rules.runs import select_run_totals
from tabtwin.schema.literals import with_common_literals, with_definition
from tabtwin.schema.people import has_histories, people_of
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.series import FEWEST_HISTORIES, series_time
from tabtwin.schema.spec import RowOrder
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas

NO_HISTORIES = (
    "The twin keeps the columns and their relations, but its rows are drawn independently: it has no trend, gap or "
    "step from row to row."
)


def fit_rows_or_histories(table: Table, whole: WholeTable, plan: FitPlan) -> FittedModel:
    """Learn from `table`, which is all or part of `whole`."""
    plan.target_in(table.layout, whole.schema)
    people = people_of(table.frame, whole.schema)
    table = with_definition(table, with_common_literals(table, whole.schema, people, Learner.of(plan).min_count))
    time = series_time(whole.table.frame, whole.schema)
    if time and can_be_a_series(whole, time, plan):
        with serial_blas():
            return fit_series(whole, time, plan)
    if people is not None and has_histories(whole.schema):
        dated, all_rows = with_times(table, whole, people)
        ordered, sequences, notes = in_history_order(dated, whole.schema, people, Learner.of(plan).min_count)
        obstacle = _obstacle(sequences, whole, plan)
        if obstacle is None:
            warn_of_unnamed_rows(table, whole.schema)
            if table.total_rows:
                warn(table.notes[-1])
            with serial_blas():
                return _fit_histories(ordered, sequences, all_rows, plan, notes)
        lose("links", obstacle)
    elif time:
        lose(
            "links",
            f"The rows look like one long series over {time}, which this fit cannot follow. {NO_HISTORIES}",
            columns=[time],
        )
    if across := [text for text in whole.schema.rules.keep if spans_rows(text)]:
        lose("rules", f"The rows are drawn independently, so the twin does not keep {listing(across, 4)}.")
    rng = np.random.default_rng(plan.seed)
    with serial_blas():
        return fit_rows(prepare_rows(table, whole, plan, rng), plan, rng)


def _obstacle(sequences: Sequences, whole: WholeTable, plan: FitPlan) -> str | None:
    """Why the rows of a person cannot be drawn together."""
    learner = Learner.of(plan)
    if not learner.method.draws_histories:
        return f"The {learner.name} method draws rows independently, so the twin has no histories. The default has."
    count = np.count_nonzero(sequences.lengths > 1)
    fewest = max(FEWEST_HISTORIES, 2 * learner.min_count)
    if count < fewest:
        return (
            f"Only {count} {'person has' if count == 1 else 'people have'} several rows, and histories take {fewest}. "
            f"With fewer, what people share cannot be told from what is each one's own. {NO_HISTORIES}"
        )
    return None


def _fit_histories(
    table: Table, sequences: Sequences, whole: WholeTable, plan: FitPlan, notes: list[str]
) -> FittedModel:
    rng = np.random.default_rng(plan.seed)
    learner = Learner.of(plan)
    households = Households.found(table, whole.schema, sequences)
    if households:
        table, whole = households.table, replace(whole, schema=households.schema)
    prepared = prepare(table, whole, plan, people=sequences.owners, rng=rng, notes=notes)
    if households:
        members = households.members(prepared.real.observed.values, prepared.real.columns, learner.min_count, rng)
        prepared = replace(prepared, members=members)
    if declared := [rule.text for rule in prepared.real.rules.unique if rule.combinations is None]:
        lose(
            "links",
            f"To keep {listing(declared, 4)} over all people, the rows are drawn independently, with no histories.",
        )
        return fit_rows(prepared, plan, rng)
    plan.progress("Learning the columns")
    single = single_rows(prepared, plan)
    schema = prepared.whole.schema
    order = schema.order or RowOrder()
    real = real_histories(prepared.table, prepared.real.observed.values, prepared.real.columns, sequences, order)
    key = schema.person.columns if schema.person else []
    across = select_rules_across(real, schema.rules, within=single.rules, least=learner.min_count, key=key)
    totals = select_run_totals(real, schema.rules, key, learner.min_count)
    rules = [*single.rules.built, *across.rules]
    plan.progress("Learning the histories")
    fitter = SequenceFitter(
        real=real,
        table=single.variables,
        timeline=timeline_of(real, single.variables, rules, learner.min_count, prepared.table),
        within=single.rules,
        across=across,
        learner=replace(learner, progress=lambda text: plan.progress(text.replace("columns", "histories"))),
        observed=prepared.real.observed.with_values(real.values),
        target=single.target,
    )
    lengths = sequences.lengths.astype(float)
    model = fitter.fit(rng)
    generator = TableGenerator(
        table=replace(single, rules=replace(single.rules, totals=totals)),
        sequences=model if plan.only_histories else fitter.with_remaining(model, rng),
        lengths=quantity_marginal(Observed.of(lengths), find_grid(lengths), learner.marginal_settings, np.zeros(0)),
        rising=rising_identifiers(prepared.table, real),
    )
    texts = [*(rule.text for rule in across.all), *(rule.text for rule in totals)]
    return FittedModel.of_lone(
        generator, rows=whole.rows, order=order, rules=texts, suppressed=prepared.suppressed(single)
    )
