"""Fitting a table with no privacy budget: as histories if its people have them, and else row by row."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.columns.bins import Bins
from tabtwin.columns.fitting import quantity_marginal
from tabtwin.columns.grid import find_grid
from tabtwin.columns.marginal import Marginal
from tabtwin.columns.observed import Observed
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import listing, warn
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.history_rows import in_history_order, real_histories, rising_identifiers, warn_of_unnamed_rows
from tabtwin.linked.model import FittedModel
from tabtwin.linked.sequence_fitting import SequenceFitter
from tabtwin.linked.series_fitting import SeriesFitter, windows_of
from tabtwin.linked.timeline_fitting import timeline_of
from tabtwin.linked.undated import with_blanks_apart, with_borrowed_times
from tabtwin.losses import lose
from tabtwin.model.fitting import Prepared, prepare, prepare_rows
from tabtwin.model.learner import Learner
from tabtwin.model.plan import FitPlan
from tabtwin.model.sampling import matching_rows, typed_rows
from tabtwin.model.table_model import TableModel
from tabtwin.rules.across import names_in
from tabtwin.rules.histories import select_rules_across
from tabtwin.rules.kinds import Curve, derived
from tabtwin.rules.language import spans_rows
from tabtwin.rules.runs import select_run_totals
from tabtwin.schema.literals import with_common_literals, with_definition
from tabtwin.schema.people import has_histories, people_of
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.series import FEWEST_HISTORIES, SHORTEST_SERIES, series_time
from tabtwin.schema.spec import INVENTED, LABELS, RowOrder
from tabtwin.tables.sampling import row_limit
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas

NO_HISTORIES = (
    "The twin keeps the columns and their relations, but its rows are drawn independently: it has no trend, gap or "
    "step from row to row."
)
SINGLE_ROWS_STREAM = 2**42
SERIES = "The twin keeps level, course and rhythm, so it protects no one whom a series is about."
PERSON = derived("person")


def fit_rows_or_histories(table: Table, whole: WholeTable, plan: FitPlan) -> FittedModel:
    """Learn from `table`, which is all or part of `whole`."""
    plan.target_in(table.layout, whole.schema)
    people = people_of(table.frame, whole.schema)
    table = with_definition(table, with_common_literals(table, whole.schema, people, Learner.of(plan).min_count))
    time = series_time(whole.table.frame, whole.schema)
    if time and _can_be_a_series(whole, time, plan):
        with serial_blas():
            return _fit_series(whole, time, plan)
    if people is not None and has_histories(whole.schema):
        dated, all_rows = _dated(table, whole, people)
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
        return _fit_rows(prepare_rows(table, whole, plan, rng), plan, rng)


def _dated(table: Table, whole: WholeTable, people: Ints) -> tuple[Table, WholeTable]:
    time = whole.schema.order and whole.schema.order.column
    if not time or time not in whole.schema.columns or not table.frame[time].has_nulls():
        return table, whole
    all_rows, schema = with_blanks_apart(whole.table, whole.schema, time)
    table = with_blanks_apart(table, whole.schema, time)[0]
    dated = replace(table, frame=with_borrowed_times(table.frame, time, people))
    return dated, replace(whole, table=all_rows, schema=schema)


def _fit_rows(prepared: Prepared, plan: FitPlan, rng: Rng) -> FittedModel:
    plan.progress("Learning the columns")
    model = prepared.described(Learner.of(plan).learn(prepared.real, rng))
    return FittedModel.of_lone(
        TableGenerator(table=model), rows=prepared.whole.rows, suppressed=prepared.suppressed(model)
    )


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
    prepared = prepare(table, whole, plan, people=sequences.owners, rng=rng, notes=notes)
    if declared := [rule.text for rule in prepared.real.rules.unique if rule.combinations is None]:
        lose(
            "links",
            f"To keep {listing(declared, 4)} over all people, the rows are drawn independently, with no histories.",
        )
        return _fit_rows(prepared, plan, rng)
    plan.progress("Learning the columns")
    single = _single_rows(prepared, plan)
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


def _can_be_a_series(whole: WholeTable, time: str, plan: FitPlan) -> bool:
    """Not if only some of its rows were read, or if its times are no quantity."""
    table, column = whole.learnable, whole.schema.columns.get(time)
    is_timed = column is not None and column.kind not in (*LABELS, *INVENTED) and table.frame[time].n_unique() > 2
    is_whole = (
        not table.total_rows
        and table.frame[time].count() >= SHORTEST_SERIES
        and table.frame.height <= row_limit(table.frame.width)
    )
    is_free = not any(text.strip().lower().startswith("unique") for text in whole.schema.rules.keep)
    return is_timed and is_whole and is_free and Learner.of(plan).method.draws_histories


def _fit_series(whole: WholeTable, time: str, plan: FitPlan) -> FittedModel:
    """From all the rows, since setting some aside would leave holes in it."""
    rng = np.random.default_rng(plan.seed)
    table = whole.learnable
    people = people_of(table.frame, whole.schema)
    owners = np.zeros(table.frame.height, np.int64) if people is None else people
    whole = replace(whole, schema=replace(whole.schema, order=replace(whole.schema.order or RowOrder(), column=time)))
    table, whole = _dated(
        table if people is None else _with_other_traits(table, whole, people, plan, rng), whole, owners
    )
    table, sequences, notes = in_history_order(table, whole.schema, owners, 1)
    table = with_definition(
        table, with_common_literals(table, whole.schema, windows_of(sequences), Learner.of(plan).min_count)
    )
    prepared = prepare(table, whole, plan, people=windows_of(sequences), rng=rng, notes=notes)
    # Whatever only rises is a curve of the time, and that curve would be the real series itself.
    built = [rule for rule in prepared.real.rules.built if not (isinstance(rule, Curve) and time in names_in(rule))]
    prepared = replace(prepared, real=replace(prepared.real, rules=replace(prepared.real.rules, built=built)))
    plan.progress("Learning the series")
    single = _single_rows(prepared, replace(plan, only_histories=False))
    fitter = SeriesFitter(prepared=prepared, sequences=sequences, single=single, learner=Learner.of(plan), time=time)
    model, rules = fitter.fit(rng)
    warn(f"The rows look like {'one long series' if people is None else 'a few long series'} over {time}. {SERIES}")
    kept = [rule.text for rule in rules]
    if across := [text for text in whole.schema.rules.keep if spans_rows(text) and text.strip() not in kept]:
        lose("rules", f"A long series is drawn in windows, so the twin may break {listing(across, 4)}.")
    lengths, counts = np.unique(sequences.lengths + 0.0, return_counts=True)
    generator = TableGenerator(
        table=single,
        sequences=model,
        lengths=Marginal(np.zeros(0), np.zeros(0), Bins.of_values(lengths, counts + 0.0)),
        rising=rising_identifiers(prepared.table, fitter.whole),
    )
    suppressed = prepared.suppressed(single)
    order = whole.schema.order
    return FittedModel.of_lone(generator, rows=whole.rows, order=order, rules=kept, suppressed=suppressed)


def _with_other_traits(table: Table, whole: WholeTable, people: Ints, plan: FitPlan, rng: Rng) -> Table:
    """A few people's traits are not passed on: each takes those of a twin of single rows."""
    drawn = [name for name, column in whole.schema.columns.items() if column.kind not in INVENTED]
    traits = [
        name
        for name in drawn
        if table.frame[name].to_frame().with_columns(pl.Series(PERSON, people)).n_unique() == people.max() + 1
    ]
    if not traits:
        return table
    model = _fit_rows(prepare_rows(table, whole, plan, rng), plan, rng).lone.table
    values = matching_rows(model, people.max() + 1, rng, {})
    others = typed_rows(model, values, places=np.arange(people.max() + 1), seed=plan.seed, rng=rng)
    return table.with_rows(table.frame.with_columns(others.select(pl.selectors.by_name(traits))[people]))


def _single_rows(prepared: Prepared, plan: FitPlan) -> TableModel:
    """Completing rows and meeting rare conditions need this model. It is seldom used, so it gets little effort."""
    learner = Learner.of(plan)
    if hasattr(learner.method_settings, "effort") and "effort" not in plan.settings:
        learner = Learner.of(replace(plan, settings={**plan.settings, "effort": "fast"}))
    rng = np.random.default_rng([plan.seed, SINGLE_ROWS_STREAM])
    model = learner.learn(prepared.real, rng, only_marginals=plan.only_histories)
    return replace(prepared.described(model), settings=Learner.of(plan).texts)
