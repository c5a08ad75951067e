"""Fitting a model with no privacy budget."""

from dataclasses import replace

import numpy as np

from tabtwin.arrays import Ints, Rng
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Values, build_columns, encode
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.columns.suppression import Holders, Screened, screen, with_stand_ins
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.methods.protocol import Method, Training
from tabtwin.methods.registry import method_named
from tabtwin.methods.settings import as_texts, parse_settings
from tabtwin.model.invention import with_makers
from tabtwin.model.passable_layout import passable_layout
from tabtwin.model.plan import FitPlan
from tabtwin.model.preparation import RealVariables
from tabtwin.model.records import repeated_records
from tabtwin.model.table_model import TableModel
from tabtwin.model.variables import VariableMap
from tabtwin.model.whole_table import WholeTable
from tabtwin.rules.selection import select_rules
from tabtwin.schema.people import most_rows, people_of, places_within
from tabtwin.schema.personal_labels import sex_and_age
from tabtwin.schema.rare_parts import person_among, without_rare_parts
from tabtwin.schema.spec import Schema
from tabtwin.tables.composite.codes import CODE_SUFFIX
from tabtwin.tables.sampling import thinned
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas

FEW_ROWS = 50
PILOT_ROWS = 4_096


def fit_without_budget(table: Table, whole: WholeTable, plan: FitPlan) -> TableModel:
    """Learn from `table`, which is all or part of `whole`."""
    method = method_named(plan.method_name)
    assert isinstance(method, Method)
    column_settings, method_settings = parse_settings(
        {**method.column_defaults, **plan.settings}, plan.method_name, ColumnSettings, method.settings
    )
    schema = whole.schema
    target = plan.target_in(table.layout, schema)
    context = [table.layout.name_of(label) for label in plan.context]
    plan.check(table.layout.keeping(list(schema.columns)))
    table = _learnable(table)
    if column_settings.marginal == "bootstrap":
        warn("This method draws from the real values, so the twin and the model hold real numbers and dates.")
    rng = np.random.default_rng(plan.seed)
    min_count = max(column_settings.min_count, 1)
    table, people, notes = _without_excess_rows(table, schema, min_count, rng)
    table, left_out = without_rare_parts(table, people, min_count, needed=[target, *context])
    schema = replace(schema, columns={name: column for name, column in schema.columns.items() if name in table.frame})
    whole = replace(whole, schema=schema)
    if left_out:
        notes.append(f"rare codes or options in {len(left_out)} column(s)")
    with serial_blas():
        plan.progress("Reading the columns and their rules")
        screened = _screened(table, schema, people, min_count, rng)
        notes += [one.note for one in screened.values() if one.note]
        columns = with_makers({name: one.column for name, one in screened.items()}, whole, rng)
        with_rare_labels = {name: one.values for name, one in screened.items()}
        rules = select_rules(with_rare_labels, columns, schema.rules, least=min_count, people=people, given=context)
        real = {name: with_stand_ins(one, rng) for name, one in screened.items()}
        variables = RealVariables(
            real,
            columns,
            rules=rules,
            settings=replace(column_settings, min_count=min_count),
            people=people,
            rng=rng,
            finds_groups=method.finds_groups,
        )
        plan.progress("Learning the columns")
        generator = None
        if variables.mapping.generated:
            training = _training(variables, people, target=target, context=context)
            generator = method.fit(replace(training, min_count=min_count, progress=plan.progress), method_settings, rng)
        model = TableModel(
            method=plan.method_name,
            settings=as_texts(column_settings, method_settings),
            rows=whole.rows,
            target=target,
            layout=passable_layout(table.layout, columns, whole.table.frame),
            rules=rules,
            variables=variables.mapping,
            generator=generator,
            context=context,
            suppressed=notes + _pulled_in(real, variables.mapping),
            person=schema.person and person_among(schema.person, table.frame.columns),
        )
        return _with_calibrated_states(model, real, rng)


def _learnable(table: Table) -> Table:
    """At most as many rows as a fit can use. Too few are refused."""
    table = thinned(table)
    if table.total_rows:
        warn(table.notes[-1])
    rows = table.frame.height
    if rows < 2:
        raise TabtwinError(f"{table.source} has {rows} row{'s' * (rows != 1)}: too few to learn from. Give more rows.")
    if rows < FEW_ROWS:
        warn(f"With only {rows} rows, the twin is rough, and may say much about each of them.")
    return table


def _without_excess_rows(table: Table, schema: Schema, least: int, rng: Rng) -> tuple[Table, Ints | None, list[str]]:
    """The rows to learn from, their people, and a note if any were left out. Nobody may set the twin's shape alone."""
    people = people_of(table.frame, schema)
    if people is None:
        return table, None, []
    most = most_rows(people, least)
    kept = places_within(people, rng) < most
    if kept.all():
        return table, people, []
    note = f"{(~kept).sum():,} row(s) were left out, so that no person has more than {most:,}"
    return table.with_rows(table.frame.filter(kept)), people[kept], [note]


def _screened(table: Table, schema: Schema, people: Ints | None, least: int, rng: Rng) -> dict[str, Screened]:
    """Each column, with what may not be passed on taken out."""
    is_declared = schema.person is not None and schema.person.declared
    holders = Holders(least, people, sex_and_age(table.frame) if people is None and not is_declared else None)
    columns = build_columns(table.frame, schema)
    screened = {}
    for name, values in encode(table.frame, columns).items():
        is_closed = table.layout[name].dtype.name == "Enum" or table.layout[name].dtype.is_nested
        is_closed = is_closed or name.endswith(CODE_SUFFIX)
        screened[name] = screen(columns[name], values, schema.columns[name], holders=holders, rng=rng, closed=is_closed)
    return screened


def _training(variables: RealVariables, people: Ints | None, *, target: str | None, context: list[str]) -> Training:
    mapping = variables.mapping
    values = variables.matrix()
    alphabets = {}
    for position, variable in enumerate(mapping.generated):
        codec = mapping.columns[variable.column].codec
        if isinstance(codec, LabelCodec):
            alphabets[position] = codec.series.rank("ordinal").to_numpy()
    of_target = [] if target is None or target in mapping.calendars else mapping.positions_of([target])
    return Training(
        values=values,
        marginals=mapping.generator_marginals,
        groups=repeated_records(values) if people is None else people,
        refit=variables.refit,
        people=people,
        target=of_target[0] if of_target else None,
        context=frozenset(mapping.positions_of(context)),
        alphabets=alphabets,
    )


def _with_calibrated_states(model: TableModel, real: Values, rng: Rng) -> TableModel:
    if all(state.redraw_chance == 1 for step in model.variables.steps for state in step.states):
        return model
    context = model.variables.context_of_values({name: np.resize(real[name], PILOT_ROWS) for name in model.context})
    pilot = model.generate(PILOT_ROWS, rng, context).values
    return replace(model, variables=model.variables.with_calibrated_states(real, pilot, rng))


def _pulled_in(real: Values, variables: VariableMap) -> list[str]:
    names = []
    for name, column in variables.columns.items():
        marginal = variables.column_marginal(name)
        if marginal and marginal.cells:
            quantities = column.quantities(real[name])
            low, high = marginal.cells.span
            if ((quantities < low) | (quantities > high)).any():
                names.append(name)
    return [f"the most extreme values of {listing(names, 6)} were pulled in"] if names else []
