"""A part of a large table that is whole people. Thinning their rows would change every count and every gap."""

import functools
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.agreement import row_keys
from tabtwin.arrays import Bools, Ints
from tabtwin.schema.order import sorted_rows
from tabtwin.schema.people import people_of
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import Schema
from tabtwin.tables.parts import NarrowableParts, Parts
from tabtwin.tables.sampling import row_limit, typed_columns
from tabtwin.tables.table import ReadOptions, Table

FEWEST_PEOPLE = 300  # whose whole histories a sample grows to hold
MOST_GROWTH = 5
LARGEST_SHARE = 0.05  # of a grown sample, for one person
KEY = "\0key"


def thinned_by_people(table: Table, schema: Schema) -> Table:
    """At most `row_limit` rows of a table that is in memory."""
    limit = row_limit(table.frame.width)
    people = people_of(table.frame, schema) if table.frame.height > limit and not table.total_rows else None
    if people is None:
        return table
    rows = sorted_rows(table, schema.order, people)
    kept = rows[_within_limit(row_keys([people[rows] + 0.0]), limit)]
    return _as_sample(table, table.frame[np.sort(kept)], len(people))


def read_by_people(parts: Parts, sample: Table, key: list[str], options: ReadOptions) -> Table:
    """Read the table again, now that a sample of its rows has shown who its people are."""
    header = parts.header
    limit = row_limit(header.frame.width)
    assert sample.total_rows
    share = max(1.2 * limit / sample.total_rows, 1.2 * FEWEST_PEOPLE / sample.frame.select(key).n_unique())
    if isinstance(parts, NarrowableParts):
        parts = parts.with_share(key, min(share, 1))
        share = 1
    kept = None
    for frame in parts.map(functools.partial(_rows_of_some, key, min(share, 1))):
        kept = frame if kept is None else pl.concat([kept, frame], how="vertical_relaxed")
        if kept.height > 2 * MOST_GROWTH * limit:
            kept = kept.sort(KEY, maintain_order=True)
            kept = kept.filter(_within_limit(kept[KEY].to_numpy(), limit))
    assert kept is not None
    kept = kept.sort(KEY, maintain_order=True)
    frame = kept.filter(_within_limit(kept[KEY].to_numpy(), limit)).drop(KEY)
    table = typed_columns(parts, frame, options)
    return _as_sample(table, table.frame, sample.total_rows)


def _rows_of_some(key: list[str], share: float, part: Table) -> pl.DataFrame:
    cells = part.frame.select(pl.selectors.by_name(key).cast(pl.String).str.strip_chars().str.to_lowercase())
    hashes = cells.hash_rows().alias(KEY)
    return part.frame.with_columns(hashes).filter(hashes.cast(pl.Float64) <= share * 2.0**64)


def _most_rows(limit: int) -> int:
    return int(LARGEST_SHARE * MOST_GROWTH * limit)


def _within_limit(keys: Ints, limit: int) -> Bools:
    """The rows of the people with the lowest keys. Each person's rows stand together."""
    people = np.unique(keys, return_inverse=True)[1]
    is_early = Sequences.of(people).positions < _most_rows(limit)
    rows = np.cumsum(np.bincount(people, is_early))
    is_needed = (np.arange(len(rows)) < FEWEST_PEOPLE) & (rows <= MOST_GROWTH * limit)
    return np.asarray(is_early & ((rows <= limit) | is_needed)[people])


def _as_sample(table: Table, frame: pl.DataFrame, total: int) -> Table:
    note = f"Learning from a random sample of people, with {frame.height:,} of the {total:,} rows."
    return replace(table, frame=frame, total_rows=total, notes=(*table.notes, note))
