"""Completing rows of which some columns are known."""

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng, pick
from tabtwin.columns.codecs import UNSEEN, LabelCodec
from tabtwin.columns.column import PresenceCodec, Values
from tabtwin.errors import TabtwinError
from tabtwin.model.blueprint import Blueprint, Ranges
from tabtwin.model.requests import as_variables
from tabtwin.model.sampling import decode
from tabtwin.rules.enforcement import build_rows, valid_rows
from tabtwin.rules.kinds import Lookup
from tabtwin.tables.retyping import aligned
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas

CANDIDATES = (64, 1_024, 16_384)  # for each row; the larger numbers serve rows that found none
DRAWS_AT_ONCE = 16_384


def complete_rows(blueprint: Blueprint, given: Table, seed: int) -> pl.DataFrame:
    """For each given row, draw candidates that agree with it, and keep one by its likelihood."""
    rng = np.random.default_rng(seed)
    typed = typed_like_model(blueprint, given)
    known = {name: blueprint.columns[name].codec.encode(typed[name]) for name in typed.columns}
    for name, codes in known.items():
        if isinstance(blueprint.columns[name].codec, LabelCodec) and (codes == UNSEEN).any():
            label = typed[name][int(np.argmax(codes == UNSEEN))]
            raise TabtwinError(f"Column {name!r} has the value {label!r}, which the model does not know.")
    values: Values = {name: np.empty(typed.height) for name in blueprint.columns}
    pending = np.arange(typed.height)
    with serial_blas():
        for candidates in CANDIDATES:
            parts = np.array_split(pending, max(len(pending) * candidates // DRAWS_AT_ONCE, 1))
            failed = []
            for part in (part for part in parts if len(part)):
                failed.append(_fill(blueprint, known, part, candidates, values, rng))
                if len(failed[-1]) and candidates == CANDIDATES[-1]:
                    raise TabtwinError(
                        f"Row {failed[-1][0] + 1} of the known columns cannot be completed: the model has no row like "
                        "it. Check it against the rules, and for empty cells in columns that are never empty."
                    )
            pending = np.concatenate([pending[:0], *failed])
    return decode(blueprint, values, np.arange(typed.height), seed, rng).with_columns(typed.get_columns())


def typed_like_model(blueprint: Blueprint, given: Table) -> pl.DataFrame:
    names = [blueprint.layout.name_of(name) for name in given.frame.columns]
    nothing: Values = {name: np.zeros(0) for name in blueprint.columns}
    empty = decode(blueprint, nothing, np.zeros(0, np.int64), 0, np.random.default_rng(0))
    return aligned(given, Table(pl.DataFrame({name: empty[name] for name in names}), blueprint.layout, "the model"))


def _fill(blueprint: Blueprint, known: Values, rows: Ints, candidates: int, values: Values, rng: Rng) -> Ints:
    """Write the chosen candidates into `values`, and return the rows that found none."""
    repeated = {name: np.tile(column[rows], candidates) for name, column in known.items()}
    wanted = as_variables(blueprint, _ranges(blueprint, repeated), repeated)
    drawn, weights = blueprint.draw_variables(len(rows) * candidates, rng, wanted)
    built = build_rows(blueprint.steps, drawn, blueprint.columns, blueprint.marginals, rng, repeated)
    # Where the model gives a known value no chance at all, any candidate that keeps the rules will do.
    weights = ((weights + 1e-300) * valid_rows(blueprint.rules, built, blueprint.columns)).reshape(candidates, -1)
    best = weights.max(axis=0)
    chosen = pick(weights / np.maximum(best, 1e-300), rng) * len(rows) + np.arange(len(rows))
    for name, column in built.items():
        values[name][rows] = column[chosen]
    return np.asarray(rows[best == 0])


def _ranges(blueprint: Blueprint, known: Values) -> Ranges:
    """Each known quantity with a little room about it, so that a value the model never draws still has neighbours."""
    wanted: Ranges = {}
    for name, values in known.items():
        marginal = blueprint.own_marginal(name)
        wanted[name] = values, values
        if marginal and marginal.cells and not isinstance(blueprint.columns[name].codec, PresenceCodec):
            cells = marginal.cells
            plain = np.nan_to_num(values)
            start, end = cells.ranks(plain, plain)
            roomy = marginal.is_quantity(values) & (end - start < 0.005)
            low = cells.quantile(np.clip(start - 0.01, 0, 1))
            high = cells.quantile(np.clip(end + 0.01, 0, 1))
            wanted[name] = np.where(roomy, low, values), np.where(roomy, high, values)
    for step in blueprint.steps:
        if isinstance(step.fixed, Lookup) and not step.modelled and step.column in known:
            keys, fixed = Lookup("", step.fixed.source, step.column, step.fixed.results, step.fixed.keys).look_up(known)
            if fixed.all():
                wanted.setdefault(step.fixed.source, (keys, keys))
    return wanted
