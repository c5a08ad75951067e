"""Uses of a model that start from real rows: topping up rare classes, and ADS-GAN as published."""

import numpy as np
import polars as pl

from tabtwin.errors import TabtwinError, warn
from tabtwin.methods.adsgan.generator import Adsgan
from tabtwin.model.blueprint import Blueprint
from tabtwin.model.completion import typed_like_model
from tabtwin.model.requests import make_request
from tabtwin.model.sampling import Sample, decode, matching_rows
from tabtwin.rules.enforcement import build_rows, valid_rows
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas


def _all_columns(blueprint: Blueprint, table: Table) -> pl.DataFrame:
    for name in blueprint.columns:
        table.layout.name_of(name)
    return typed_like_model(blueprint, table.with_rows(table.frame[list(blueprint.columns)]))


def topped_up(blueprint: Blueprint, table: Table, label: object, seed: int) -> pl.DataFrame:
    real = _all_columns(blueprint, table)
    request = make_request(blueprint, None, label)
    assert request.balanced is not None
    assert request.classes
    codes = blueprint.columns[request.balanced].codec.encode(real[request.balanced])
    counts = np.array([(codes == code).sum() for code in request.classes.low])
    needed = counts.max() - counts
    added = Sample(blueprint, int(needed.sum()), seed, request.with_counts(needed)).frames()
    return pl.concat([real, *added], how="vertical_relaxed")


def disguised(blueprint: Blueprint, table: Table, seed: int) -> pl.DataFrame:
    generator = blueprint.generator
    columns = blueprint.columns
    rng = np.random.default_rng(seed)
    if not isinstance(generator, Adsgan):
        raise TabtwinError(f"Only an adsgan model changes given rows; this one is {blueprint.method}.")
    warn("At a small lambda these rows stay close to the real ones. Audit them before you hand them out.")
    frame = _all_columns(blueprint, table)
    real = {name: column.codec.encode(frame[name]) for name, column in columns.items()}
    variables = real | {step.column: step.variable(real, columns) for step in blueprint.steps}
    for calendar in blueprint.calendars:
        variables |= calendar.split(real[calendar.name], np.full(frame.height, calendar.low))
    marginals = [blueprint.marginals[name] for name in blueprint.variables]
    with serial_blas():
        changed = generator.changed(marginals, np.array([variables[name] for name in blueprint.variables]), rng)
        values = build_rows(blueprint.steps, blueprint.named(changed), columns, blueprint.marginals, rng)
        if (broken := ~valid_rows(blueprint.rules, values, columns)).any():
            for name, fresh in matching_rows(blueprint, int(broken.sum()), rng, {}).items():
                values[name][broken] = fresh
    return decode(blueprint, values, np.arange(frame.height), seed, rng)
