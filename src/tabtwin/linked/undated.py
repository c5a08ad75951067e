"""Rows of a history that have no time, as a person's static rows do."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Ints
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.notations.composite.blanks import IS_EMPTY, Blanks
from tabtwin.schema.spec import ColumnSchema, Schema
from tabtwin.tables.splitting import split
from tabtwin.tables.table import Composite, Table

REASON = "some rows have no time"


def with_blanks_apart(table: Table, schema: Schema, time: str) -> tuple[Table, Schema]:
    """With a column that says which rows lack their time."""
    composite = Composite(table.layout[time], Blanks())
    columns = schema.columns | {composite.parts[IS_EMPTY]: ColumnSchema("boolean", reason=REASON)}
    return split(table, composite), replace(schema, columns=columns)


def with_borrowed_times(frame: pl.DataFrame, time: str, people: Ints) -> pl.DataFrame:
    """A row takes the time of its person's next, or else of the one before. People with none take another's first."""
    own = pl.col(time).backward_fill().forward_fill().over(pl.Series(people))
    times = frame.select(own).to_series()
    first = np.unique(people, return_index=True)[1]
    starts = times.gather(first).drop_nulls()
    if starts.is_empty():
        return frame
    return frame.with_columns(times.fill_null(starts.gather(people % len(starts))))


def with_times(table: Table, whole: WholeTable, people: Ints) -> tuple[Table, WholeTable]:
    """With a time in every row."""
    time = whole.schema.order and whole.schema.order.column
    if not time or time not in whole.schema.columns or not table.frame[time].has_nulls():
        return table, whole
    all_rows, schema = with_blanks_apart(whole.table, whole.schema, time)
    table = with_blanks_apart(table, whole.schema, time)[0]
    dated = replace(table, frame=with_borrowed_times(table.frame, time, people))
    return dated, replace(whole, table=all_rows, schema=schema)
