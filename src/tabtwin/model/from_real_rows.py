"""Uses of a model that start from real rows: topping up rare classes, and ADS-GAN as published."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.columns.column import encode
from tabtwin.errors import TabtwinError, warn
from tabtwin.methods.protocol import Draw, PerturbingGenerator
from tabtwin.model.completion import typed_like_model
from tabtwin.model.requests import make_request
from tabtwin.model.sampling import Sample, matching_rows, typed_rows
from tabtwin.model.table_model import TableModel
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas


def topped_up(model: TableModel, table: Table, label: object, seed: int) -> pl.DataFrame:
    real = with_all_columns(model, table)
    request = make_request(model, None, label)
    assert request.balanced is not None
    assert request.classes
    codes = model.columns[request.balanced].codec.encode(real[request.balanced])
    counts = np.array([(codes == code).sum() for code in request.classes.low])
    needed = counts.max() - counts
    added = Sample(model=model, rows=int(needed.sum()), seed=seed, request=replace(request, counts=needed), unique=[])
    return pl.concat([real, *added.frames()], how="vertical_relaxed")


def disguised(model: TableModel, table: Table, seed: int) -> pl.DataFrame:
    if not isinstance(model.generator, PerturbingGenerator):
        raise TabtwinError(f"Only an adsgan model changes given rows; this one is {model.method}.")
    warn("At a small lambda these rows stay close to the real ones. Audit them before you hand them out.")
    rng = np.random.default_rng(seed)
    frame = with_all_columns(model, table)
    real = model.variables.encode(encode(frame, model.columns))
    with serial_blas():
        perturbed = model.generator.perturb(model.variables.generator_marginals, real, rng)
        values, weights = model.finish(Draw.unweighted(perturbed), rng)
        if (is_broken := weights == 0).any():
            for name, fresh in matching_rows(model, int(is_broken.sum()), rng, {}).items():
                values[name][is_broken] = fresh
    return typed_rows(model, values, places=np.arange(frame.height), seed=seed, rng=rng)


def with_all_columns(model: TableModel, table: Table) -> pl.DataFrame:
    names = [table.layout.name_of(name) for name in model.layout.whole_names()]  # raises for one that it lacks
    return typed_like_model(model, table.with_rows(table.frame[names]))
