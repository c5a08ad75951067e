"""Fitting a model with no privacy budget."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tabtwin.arrays import Ints, Rng, row_groups
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Values, build_columns, encode
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.columns.suppression import Holders, passable_categories, screen, with_stand_ins
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.methods.protocol import Progress, Training
from tabtwin.methods.registry import METHODS, split_settings
from tabtwin.model.blueprint import Blueprint
from tabtwin.model.invention import Everyone, with_makers
from tabtwin.model.preparation import Variables
from tabtwin.rules.enforcement import calibrated
from tabtwin.rules.kinds import Columns
from tabtwin.rules.selection import select_rules
from tabtwin.schema.people import most_rows, people_of, places_within
from tabtwin.schema.personal_labels import sex_and_age
from tabtwin.schema.spec import INVENTED, Schema
from tabtwin.tables.table import Layout, Table
from tabtwin.threads import serial_blas

FEW_ROWS = 50
PILOT_ROWS = 4_096


def check_target(target: str | None, schema: Schema) -> None:
    if target is not None and (kind := schema.columns[target].kind if target in schema.columns else "drop") in (
        *INVENTED,
        "drop",
    ):
        raise TabtwinError(f"The target {target!r} is of kind {kind}. Name another, or change its kind in a schema.")


def fit_blueprint(
    table: Table,
    schema: Schema,
    method: str,
    target: str | None,
    settings: Mapping[str, object],
    rng: Rng,
    progress: Progress,
    everyone: Everyone,
) -> Blueprint:
    """`schema` is resolved."""
    chosen = METHODS[method]
    column_settings, own_settings = split_settings(
        {**chosen.column_defaults, **settings}, method, ColumnSettings, chosen.settings
    )
    check_target(target, schema)
    _check_size(table)
    if column_settings.marginal == "bootstrap":
        warn("This method draws from the real values, so the twin and the model hold real numbers and dates.")
    least = max(column_settings.min_count, 1)
    rows = table.total_rows or table.frame.height
    table, people, cut_notes = _without_excess_rows(table, schema, least, rng)
    with serial_blas():
        progress("Reading the columns and their rules")
        columns = build_columns(table.frame, schema)
        is_declared = schema.person is not None and schema.person.declared
        holders = Holders(least, people, sex_and_age(table.frame) if people is None and not is_declared else None)
        screened = [
            screen(column, values, schema.columns[name], holders, rng, closed=table.layout[name].dtype.name == "Enum")
            for (name, column), values in zip(columns.items(), encode(table.frame, columns).values(), strict=True)
        ]
        columns = with_makers({one.column.name: one.column for one in screened}, everyone, schema, rng)
        rules = select_rules({one.column.name: one.values for one in screened}, columns, schema.rules, least, people)
        real = {one.column.name: with_stand_ins(one, rng) for one in screened}
        variables = Variables.of(real, columns, rules, replace(column_settings, min_count=least), people, rng)
        names = [name for name in variables.values if not variables.marginals[name].is_constant]
        progress("Learning the columns")
        training = _training(variables, names, target, progress) if names else None
        blueprint = Blueprint(
            method,
            rows,
            target,
            _without_hidden_labels(table.layout.keeping(list(columns)), columns, everyone.table),
            columns,
            rules,
            variables.steps,
            variables.calendars,
            variables.marginals,
            names,
            chosen.fit(training, own_settings, rng) if training else None,
            {
                key.rstrip("_"): str(value).lower()
                for key, value in (vars(column_settings) | vars(own_settings)).items()
            },
            [*cut_notes, *(one.note for one in screened if one.note), *_pulled_in(real, variables)],
            person=schema.person,
        )
        if not any(state.release < 1 for step in blueprint.steps for state in step.states):
            return blueprint
        pilot = blueprint.draw_variables(PILOT_ROWS, rng, {})[0]
        return replace(blueprint, steps=calibrated(blueprint.steps, real, pilot, columns, blueprint.marginals, rng))


def _check_size(table: Table) -> None:
    rows = table.frame.height
    if rows < 2:
        raise TabtwinError(f"{table.source} has {rows} row{'s' * (rows != 1)}: too few to learn from. Give more rows.")
    if rows < FEW_ROWS:
        warn(f"With only {rows} rows, the twin is rough, and may say much about each of them.")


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


def _training(variables: Variables, names: list[str], target: str | None, progress: Progress) -> Training:
    values = np.array([variables.values[name] for name in names])
    groups: Ints = row_groups(values.T) if variables.people is None else variables.people
    codecs = [variables.columns[name].codec if name in variables.columns else None for name in names]
    return Training(
        values,
        [variables.marginals[name] for name in names],
        groups,
        lambda variable, rows: variables.refit(names[variable], rows),
        names.index(target) if target in names else None,
        progress,
        {
            at: codec.series.rank("ordinal").to_numpy()
            for at, codec in enumerate(codecs)
            if isinstance(codec, LabelCodec)
        },
    )


def _without_hidden_labels(layout: Layout, columns: Columns, everyone: Table) -> Layout:
    """A categorical dtype lists its labels, so those that must not leave are taken out of it."""
    cleaned = []
    for entry in layout.columns:
        if listed := entry.dtype.categories:
            kept = passable_categories(listed, columns[entry.name], everyone.frame[entry.name])
            if len(kept) < len(listed):
                warn(f"Column {entry.name!r} loses from its dtype the categories that may not be passed on.")
            entry = replace(entry, dtype=replace(entry.dtype, categories=kept))
        cleaned.append(entry)
    return replace(layout, columns=cleaned)


def _pulled_in(real: Values, variables: Variables) -> list[str]:
    names = []
    for name, column in variables.columns.items():
        marginal = variables.marginals.get(f"{name}\0own") or variables.marginals.get(name)
        if marginal and marginal.cells:
            quantities = column.quantities(real[name])
            (low, high) = marginal.cells.span
            if ((quantities < low) | (quantities > high)).any():
                names.append(name)
    return [f"the most extreme values of {listing(names, 6)} were pulled in"] if names else []
