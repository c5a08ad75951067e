"""Uses of a model that start from real rows: topping up rare classes, and a synthetic row for each real one."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.column import encode
from tabtwin.errors import TabtwinError, warn
from tabtwin.methods.protocol import Draw, PerturbingGenerator
from tabtwin.model.completion import typed_like_model
from tabtwin.model.requests import make_request
from tabtwin.model.sampling import Sample, matching_rows, typed_rows
from tabtwin.model.table_model import TableModel
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas

PAIRED_ROWS = 2_000  # at once; the time grows with the cube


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


def disguised(model: TableModel, table: Table, seed: int, *, published: bool) -> pl.DataFrame:
    """A synthetic row for each real one.

    The real rows only put an ordinary sample in order. They have no say in which rows it has, so it holds no more near
    copies than any sample, whatever the generator has learned.
    """
    generator = model.generator
    if not isinstance(generator, PerturbingGenerator):
        raise TabtwinError(f"Only an adsgan model changes given rows; this one is {model.method}.")
    rng = np.random.default_rng(seed)
    real = with_all_columns(model, table)
    if published:
        return _perturbed(model, generator, real, seed, rng)
    drawn = pl.concat(Sample.checked(model, real.height, seed, make_request(model, None, None)).frames())

    def vectors(rows: pl.DataFrame) -> Floats:
        return generator.embed(model.variables.generator_marginals, _variables(model, rows), rng)

    partners = np.arange(real.height)
    for block in np.array_split(rng.permutation(real.height), real.height // PAIRED_ROWS + 1):
        distances = cdist(vectors(real[block]), vectors(drawn[block]), "sqeuclidean")
        partners[block] = block[linear_sum_assignment(distances)[1]]
    return drawn[partners]


def _variables(model: TableModel, rows: pl.DataFrame) -> Floats:
    return model.variables.encode(encode(rows, model.columns))


def _perturbed(
    model: TableModel, generator: PerturbingGenerator, frame: pl.DataFrame, seed: int, rng: Rng
) -> pl.DataFrame:
    warn("As published, ADS-GAN gives near copies of the real rows at a small lambda. Audit them before sharing them.")
    with serial_blas():
        perturbed = generator.perturb(model.variables.generator_marginals, _variables(model, frame), rng)
        values, weights = model.finish(Draw.unweighted(perturbed), rng)
        if (is_broken := weights == 0).any():
            for name, fresh in matching_rows(model, int(is_broken.sum()), rng, {}).items():
                values[name][is_broken] = fresh
    return typed_rows(model, values, places=np.arange(frame.height), seed=seed, rng=rng)


def with_all_columns(model: TableModel, table: Table) -> pl.DataFrame:
    names = [table.layout.name_of(name) for name in model.layout.whole_names()]  # raises for one that it lacks
    return typed_like_model(model, table.with_rows(table.frame[names]))
