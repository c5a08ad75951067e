"""Telling a table that is one long series, or a few, such as a sensor's log, from one of many people."""

import numpy as np
import polars as pl

from tabtwin.schema.headers import Header
from tabtwin.schema.order import LEAST_SORTED, TIME_WORDS
from tabtwin.schema.people import has_histories
from tabtwin.schema.spec import Schema

FEWEST_VALUES = 30  # of a quantity, for its course to be judged
SMOOTH = 0.7  # the rank correlation of a row with the next
FEWEST_HISTORIES = 10  # with fewer, what people share cannot be told from what is each one's own
SHORTEST_SERIES = 100  # rows
JUDGED_ROWS = 20_000


def series_time(frame: pl.DataFrame, schema: Schema) -> str | None:
    """The time, if the table has a few people with many rows each; or none, and quantities that move little."""
    person = schema.person
    if person and has_histories(schema) and set(person.columns) <= set(frame.columns):
        count = frame.select(pl.selectors.by_name(person.columns)).n_unique()
        is_long = count < FEWEST_HISTORIES and frame.height >= count * SHORTEST_SERIES
        return schema.order.column if schema.order and is_long else None
    if person is None or person.columns or person.declared or frame.height < FEWEST_VALUES:
        return None
    if schema.order and schema.order.column:
        return schema.order.column
    for name in frame.columns:
        values = frame[name]
        is_time = values.dtype in (pl.Date, pl.Datetime) or (values.dtype.is_numeric() and Header(name).has(TIME_WORDS))
        if is_time and values.n_unique() >= FEWEST_VALUES and _is_smooth(frame, schema, name):
            return name
    return None


def _is_smooth(frame: pl.DataFrame, schema: Schema, time: str) -> bool:
    rows = frame[time].arg_sort() if frame[time].n_unique() > frame.height / 2 else None
    if rows is None and not frame[time].drop_nulls().is_sorted():
        return False
    correlations = []
    for name in schema.named("number", "integer"):
        values = (frame[name] if rows is None else frame[name].gather(rows)).drop_nulls().head(JUDGED_ROWS)
        ranks = values.rank().to_numpy()
        steps = np.diff(ranks)
        if values.n_unique() >= FEWEST_VALUES and max((steps >= 0).mean(), (steps <= 0).mean()) < LEAST_SORTED:
            correlations.append(1 - np.square(steps).mean() / (2 * ranks.var()))
    return bool(correlations) and bool(np.median(correlations) > SMOOTH)
