"""Making one long series, or a few, ready for its fit."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.columns.bins import Bins
from tabtwin.columns.marginal import Marginal
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import listing, warn
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.history_rows import in_history_order, rising_identifiers
from tabtwin.linked.model import FittedModel
from tabtwin.linked.row_fitting import fit_rows, single_rows
from tabtwin.linked.series_fitting import SeriesFitter, windows_of
from tabtwin.linked.undated import with_times
from tabtwin.losses import lose
from tabtwin.model.fitting import prepare, prepare_rows
from tabtwin.model.learner import Learner
from tabtwin.model.plan import FitPlan
from tabtwin.model.sampling import matching_rows, typed_rows
from tabtwin.rules.across import names_in
from tabtwin.rules.kinds import Curve, derived
from tabtwin.rules.language import spans_rows
from tabtwin.schema.literals import with_common_literals, with_definition
from tabtwin.schema.people import people_of
from tabtwin.schema.series import FEWEST_VALUES, SHORTEST_SERIES
from tabtwin.schema.spec import INVENTED, LABELS, QUANTITIES, ColumnSchema, RowOrder
from tabtwin.tables.sampling import row_limit
from tabtwin.tables.table import Table

SERIES = "The twin keeps level, course and rhythm, so it protects no one whom a series is about."
PERSON = derived("person")
FAR = 0.1  # of the range of the other values


def can_be_a_series(whole: WholeTable, time: str, plan: FitPlan) -> bool:
    """Not if only some of its rows were read, or if its times are no quantity."""
    table, column = whole.table, whole.schema.columns.get(time)
    if column is None or column.kind in (*LABELS, *INVENTED) or table.total_rows:
        return False
    times = table.frame[time].drop_nulls()
    is_long = times.n_unique() > 2 and SHORTEST_SERIES <= len(times) <= row_limit(table.frame.width)
    is_free = not any(text.strip().lower().startswith("unique") for text in whole.schema.rules.keep)
    return is_long and is_free and Learner.of(plan).method.draws_histories


def fit_series(whole: WholeTable, time: str, plan: FitPlan) -> FittedModel:
    """From all the rows, since setting some aside would leave holes in it."""
    rng = np.random.default_rng(plan.seed)
    table = whole.learnable
    people = people_of(table.frame, whole.schema)
    owners = np.zeros(table.frame.height, np.int64) if people is None else people
    order = replace(whole.schema.order or RowOrder(), column=time)
    table = table if people is None else _with_other_traits(table, whole, people, plan, rng)
    columns = {name: _with_far_codes(own, table.frame[name]) for name, own in whole.schema.columns.items()}
    whole = replace(whole, schema=replace(whole.schema, order=order, columns=columns))
    table, whole = with_times(table, whole, owners)
    table, sequences, notes = in_history_order(table, whole.schema, owners, 1)
    windows = windows_of(sequences)
    table = with_definition(table, with_common_literals(table, whole.schema, windows, Learner.of(plan).min_count))
    prepared = prepare(table, whole, plan, people=windows, rng=rng, notes=notes)
    # Whatever only rises is a curve of the time, and that curve would be the real series itself.
    built = [rule for rule in prepared.real.rules.built if not (isinstance(rule, Curve) and time in names_in(rule))]
    prepared = replace(prepared, real=replace(prepared.real, rules=replace(prepared.real.rules, built=built)))
    plan.progress("Learning the series")
    single = single_rows(prepared, replace(plan, only_histories=False))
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
    return FittedModel.of_lone(generator, rows=whole.rows, order=order, rules=kept, suppressed=suppressed)


def _with_far_codes(column: ColumnSchema, values: pl.Series) -> ColumnSchema:
    """A common value far from all others, as a dead sensor's -200, is no point of a course, so it becomes a code."""
    if column.kind not in QUANTITIES or not values.dtype.is_numeric() or values.n_unique() < FEWEST_VALUES:
        return column
    distinct, counts = np.unique(values.drop_nulls().to_numpy(), return_counts=True)
    rest = float(distinct[-2]) - float(distinct[1])
    codes = [
        distinct[end].item()
        for end, inner in ((0, 1), (-1, -2))
        if counts[end] >= FEWEST_VALUES and abs(float(distinct[end]) - float(distinct[inner])) > FAR * rest
    ]
    return replace(column, missing=list(dict.fromkeys([*column.missing, *codes])))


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
    model = fit_rows(prepare_rows(table, whole, plan, rng), plan, rng).lone.table
    values = matching_rows(model, people.max() + 1, rng, {})
    others = typed_rows(model, values, places=np.arange(people.max() + 1), seed=plan.seed, rng=rng)
    return table.with_rows(table.frame.with_columns(others.select(pl.selectors.by_name(traits))[people]))
