"""Uses of a model that start from given rows: completing, continuing, topping up and disguising them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.column import encode
from tabtwin.dataset.matching import repeats
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.linked.extension import extended_histories
from tabtwin.linked.finishing import Finisher
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.prose_columns import with_prose
from tabtwin.linked.related.from_given import CompletingBlocks, continued_tables
from tabtwin.linked.related.requests import people_model, public_choices
from tabtwin.linked.row_sampling import RowBlocks
from tabtwin.linked.sampling import Sample
from tabtwin.methods.protocol import Draw, PerturbingGenerator
from tabtwin.model.completion import complete_rows
from tabtwin.model.requests import make_request
from tabtwin.model.sampling import matching_rows, typed_rows
from tabtwin.model.table_model import TableModel
from tabtwin.tables.retyping import aligned
from tabtwin.tables.splitting import split_like
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas

PAIRED_ROWS = 2_000  # at once; the time grows with the cube


def completed(model: FittedModel, known: Table, seed: int) -> Frames:
    """One row of the people's table for each known one, and all other tables to suit them."""
    name = model.structure.people_table
    if model.structure.is_lone:
        typed = _typed(model, name, known)
        frames = {name: complete_rows(model.lone.table, typed, seed, None if model.lone.sequences else model.people)}
    else:
        if name != model.structure.person:
            raise TabtwinError(f"A person has several rows of {name!r}, so one row cannot be completed. Use `extend`.")
        people_model(model, known.frame.columns)
        if chosen := sorted(public_choices(model).keys() & known.frame.columns):
            raise TabtwinError(
                f"A row's parents are drawn with it, so {chosen[0]!r} cannot be known. Ask for it as a condition."
            )
        typed = _typed(model, name, known)
        blocks = CompletingBlocks(model, typed.height, seed, known=typed)
        with serial_blas():
            frames = blocks.typed(0, blocks.drawn(0), blocks.start())
    frames = with_prose(model, frames, [seed], given={name: typed})
    [frames] = model.obeying([frames], model.definitions, typed.columns)
    if frames[name].height < typed.height:
        raise TabtwinError("Some known rows repeat a key or break a constraint of the table. Leave those out.")
    return frames


def extended(model: FittedModel, tables: Mapping[str, Table], seed: int) -> Frames:
    """The given rows, and those that follow them. A child table that is not given starts empty."""
    nodes = model.structure.nodes
    given = {name: _with_all_columns(model, name, table) for name, table in tables.items() if not nodes[name].public}
    if model.structure.is_lone:
        with serial_blas():
            return {name: extended_histories(model, frame, seed) for name, frame in given.items()}
    roots = [name for name in model.shown if not nodes[name].public and nodes[name].owner is None]
    if lacking := [name for name in dict.fromkeys([model.structure.people_table, *roots]) if name not in given]:
        raise TabtwinError(f"Give {listing(lacking)} too. New rows point at the given ones, and at no invented parent.")
    if totals := [f"{name}.{rule.column}" for name in roots for rule in model.tables[name].totals]:
        raise TabtwinError(f"New rows would change the given {listing(totals)}, which is a total of a person's rows.")
    if rooted := [
        edge.name for edge in model.structure.edges.values() if edge.role == "root" and nodes[edge.table].owner
    ]:
        raise TabtwinError(f"New rows cannot join the given trees, since {listing(rooted)} names each row's root.")
    others = {
        name: table.stored.frame if nodes[name].public else table.empty_frame for name, table in model.shown.items()
    }
    given = others | given
    with serial_blas():
        [new] = model.obeying([continued_tables(model, given, seed)], model.definitions)
    frames = {
        name: pl.concat([frame] * (not nodes[name].public) + [new.get(name, frame.clear())], how="vertical_relaxed")
        for name, frame in given.items()
    }
    return with_prose(model, frames, [seed], shared=given, given=given)


def topped_up(fitted: FittedModel, table: Table, label: object, seed: int) -> Frames:
    name = fitted.structure.person
    model = _lone(fitted)
    real = _with_all_columns(fitted, name, table)
    request = make_request(model, None, label)
    assert request.balanced is not None
    assert request.classes
    codes = model.columns[request.balanced].codec.encode(real[request.balanced])
    counts = np.array([(codes == code).sum() for code in request.classes.low])
    needed = counts.max() - counts
    request = replace(request, counts=needed)
    blocks = RowBlocks(model=fitted, rows=int(needed.sum()), seed=seed, request=request, unique=[])
    added = Sample(fitted, blocks, request, Finisher(fitted, None, seed), seed)
    return {name: pl.concat([real, added.whole()[name]], how="vertical_relaxed")}


def _lone(model: FittedModel) -> TableModel:
    if not model.structure.is_lone:
        raise TabtwinError("That mixes real rows with synthetic ones, whose foreign keys lead to other tables' twins.")
    return model.lone.table


def disguised(fitted: FittedModel, table: Table, seed: int, *, published: bool) -> Frames:
    """A synthetic row for each real one.

    The real rows only put an ordinary sample in order. They have no say in which rows it has, so it holds no more near
    copies than any sample, whatever the generator has learned.
    """
    name = fitted.structure.person
    model = _lone(fitted)
    generator = model.generator
    if not isinstance(generator, PerturbingGenerator):
        raise TabtwinError(f"Only an adsgan model changes given rows; this one is {model.method}.")
    rng = np.random.default_rng(seed)
    real = _with_all_columns(fitted, name, table)
    if published:
        return with_prose(fitted, {name: _perturbed(model, generator, real, seed, rng)}, [seed])
    drawn = Sample.of(fitted, rows=real.height, seed=seed).whole()[name]

    def vectors(rows: pl.DataFrame) -> Floats:
        return generator.embed(model.variables.generator_marginals, _variables(model, rows), rng)

    partners = np.arange(real.height)
    for block in np.array_split(rng.permutation(real.height), real.height // PAIRED_ROWS + 1):
        distances = cdist(vectors(real[block]), vectors(drawn[block]), "sqeuclidean")
        partners[block] = block[linear_sum_assignment(distances)[1]]
    return {name: drawn[partners]}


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


def _with_all_columns(model: FittedModel, name: str, table: Table) -> pl.DataFrame:
    names = [
        table.layout.name_of(one) for one in model.tables[name].layout.whole_names()
    ]  # raises for one that it lacks
    return _typed(model, name, table.with_rows(table.frame[names]))


def _typed(model: FittedModel, name: str, given: Table) -> pl.DataFrame:
    """Some of a table's columns, in the parts and types that its twin has."""
    layout = model.tables[name].layout
    given = split_like(given, layout.composites)
    names = [layout.name_of(column) for column in given.frame.columns]
    empty = model.tables[name].empty_frame
    typed = aligned(given, Table(pl.DataFrame({column: empty[column] for column in names}), layout, "the model"))
    node = model.structure.nodes[name]
    key = node.primary_key
    if key and set(key) <= set(names):
        is_empty = any(typed[column].has_nulls() for column in key if column not in node.linked) and len(key) == 1
        if is_empty or repeats(typed, key):
            raise TabtwinError(f"The given rows of {name!r} repeat its key, {listing(key)}, or leave it empty.")
    return typed
