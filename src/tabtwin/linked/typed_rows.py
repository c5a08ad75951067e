"""Sequences of values as a typed frame, with invented values that repeat where the real ones do."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.linked.sequence_protocol import SequenceRows
from tabtwin.model.invention import SharedValues, invented_values
from tabtwin.model.sampling import typed_rows
from tabtwin.model.table_model import TableModel
from tabtwin.rules.across import change
from tabtwin.rules.kinds import derived
from tabtwin.rules.runs import with_run_totals
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import INVENTED


def typed_sequences(
    table: TableModel,
    drawn: SequenceRows,
    *,
    traits: Collection[str],
    rising: Sequence[str],
    row_places: Ints,
    owner_places: Ints,
    seed: int,
    rng: Rng,
    known: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """The places number each row, and its owner, within the whole sample."""
    known = pl.DataFrame() if known is None else known
    values = {name: drawn.values[name] for name in table.columns}
    invented = [name for name, column in table.columns.items() if column.kind in INVENTED and name not in known]
    sequences = Sequences.of(drawn.owners)
    repeats = {}
    for name in invented:
        if name in traits:
            repeats[name] = SharedValues(owner_places, sequences.starts[sequences.owners])
        else:
            repeats[name] = SharedValues(row_places, _run_starts(drawn.values, name, sequences))
    made = invented_values(table.columns, values, places=row_places, seed=seed, rng=rng, known=known, repeats=repeats)
    for name in made.keys() & set(rising):
        made[name] = _sorted_within(made[name], repeats[name].sources, drawn.owners)
    return typed_rows(table, values, places=row_places, seed=seed, rng=rng, known=known, made=made, owners=drawn.owners)


def with_runs(drawn: SequenceRows, table: TableModel) -> SequenceRows:
    """With a number for each run of rows that share an invented value, which outlasts leaving rows out.

    The totals of the runs are set here, while they are whole.
    """
    repeated = [name for name in table.columns if change(name) in drawn.values]
    values = with_run_totals(drawn.values, drawn.owners, table.rules, table.columns)
    return SequenceRows(values | {run_name(name): np.cumsum(values[change(name)]) for name in repeated}, drawn.owners)


def run_name(name: str) -> str:
    return derived("run", name)


def _run_starts(values: Values, name: str, sequences: Sequences) -> Ints:
    rows = np.arange(len(sequences.owners))
    if run_name(name) not in values:
        return rows
    is_new = (np.diff(values[run_name(name)], prepend=-1) != 0) | (sequences.positions == 0)
    return np.maximum.accumulate(np.where(is_new, rows, 0))


def _sorted_within(made: pl.Series, sources: Ints, owners: Ints) -> pl.Series:
    starts, runs = np.unique(sources, return_inverse=True)
    return made.gather(starts).gather(np.lexsort((made.gather(starts).rank("dense").to_numpy(), owners[starts])))[runs]
