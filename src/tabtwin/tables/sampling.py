"""Reading a table that is too large to learn from whole: a random sample, in which rare categories survive."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabtwin.notations.spelling import frame_dtype, parse_columns
from tabtwin.tables.frames import from_columns, with_origins
from tabtwin.tables.parts import Parts
from tabtwin.tables.table import ReadOptions, Table, with_some_rows

MOST_ROWS = 200_000
MOST_CELLS = 10_000_000
RARE_ROWS = 5  # kept of each value of a column that has few
MOST_LEVELS = 2_000
MOST_NUMBERS = 50
PRIORITY = "\0priority"  # a name that no column has


def row_limit(width: int) -> int:
    return min(MOST_ROWS, max(MOST_CELLS // max(width, 1) // 1_000 * 1_000, 2_000))


def thinned(table: Table) -> Table:
    """At most about `row_limit` rows of a table that is in memory."""
    if table.frame.height <= row_limit(table.frame.width) or table.total_rows:
        return table
    return as_sample(table, *sample_rows([table.frame], table.frame.width))


def typed_sample(parts: Parts, options: ReadOptions) -> Table:
    table, total = sampled_columns(parts, parts.header.frame.columns, options)
    return as_sample(with_some_rows(table), table.frame, total)


def sampled_columns(parts: Parts, names: list[str], options: ReadOptions) -> tuple[Table, int]:
    """A typed sample of some columns, which the other columns have no say in; and how many rows there are."""
    frame, total = sample_rows(parts.map(lambda part: part.frame[names]), len(names))
    return typed_columns(parts, frame, options), total


def typed_columns(parts: Parts, frame: pl.DataFrame, options: ReadOptions) -> Table:
    """Some of the parts' rows and columns, typed from their own cells."""
    names = frame.columns
    header = parts.header
    untyped = parts.untyped
    typed = [frame[name] for name in names if name not in untyped]
    table = with_origins(from_columns(typed, source=header.source, na=options.na), header.layout)
    layouts = {column.name: column for column in table.layout.columns}
    columns = {values.name: values for values in table.frame}
    texts = [frame[name] for name in names if name in untyped]
    separator = header.layout.dialect.separator
    for values, spelling in parse_columns(texts, na=options.na, decimal=options.decimal, separator=separator):
        columns[values.name] = values
        layouts[values.name] = replace(
            header.layout[values.name], dtype=frame_dtype(values, spelling), spelling=spelling
        )
    layout = replace(header.layout, columns=[layouts[name] for name in names], composites=[])
    frame = pl.DataFrame({name: columns[name] for name in names})
    return Table(frame, layout, header.source, reading=options if len(untyped) == header.frame.width else None)


def as_sample(table: Table, frame: pl.DataFrame, total: int) -> Table:
    if frame.height == total:
        return table
    note = f"Learning from a random sample of {frame.height:,} of the {total:,} rows, rare categories included."
    return replace(table, frame=frame, total_rows=total, notes=(*table.notes, note))


def sample_rows(frames: Iterable[pl.DataFrame], width: int) -> tuple[pl.DataFrame, int]:
    """Each row gets a random priority. The lowest are kept: overall, and for each value of a column that has few."""
    limit = row_limit(width)
    kept = None
    total = 0
    for frame in frames:
        # The priority depends only on the row's place, so the sample does not depend on how the table is split.
        priorities = _scrambled(np.arange(total, total + frame.height, dtype=np.uint64))
        total += frame.height
        frame = frame.with_columns(pl.Series(PRIORITY, priorities))
        if kept is not None and kept.height >= limit:
            frame = frame.filter(_wanted(frame, 0) | (frame[PRIORITY] < kept[PRIORITY].sort()[limit - 1]))
        kept = frame if kept is None else pl.concat([kept, frame], how="vertical_relaxed")
        kept = kept.filter(_wanted(kept, limit)).rechunk() if kept.height > limit else kept
    assert kept is not None
    return kept.drop(PRIORITY), total


def _wanted(frame: pl.DataFrame, limit: int) -> pl.Series:
    wanted = frame[PRIORITY].rank("ordinal") <= limit
    probe = frame.head(20 * MOST_LEVELS)
    for name in frame.columns[:-1]:
        # Topping up the rare values of a quantity would only fatten its tails.
        numeric = probe[name].dtype != pl.String or probe[name].str.contains(r"^[-+\d.,:/ ]*$").all()
        most = MOST_NUMBERS if numeric else MOST_LEVELS
        if probe[name].n_unique() <= most and frame[name].n_unique() <= most:
            pair = pl.DataFrame({"value": frame[name], "priority": frame[PRIORITY]})
            lowest = (
                pair.group_by("value")
                .agg(pl.col("priority").bottom_k(RARE_ROWS))["priority"]
                .explode(empty_as_null=False)
            )
            wanted |= frame[PRIORITY].is_in(lowest.implode())
    return wanted


def _scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The SplitMix64 finaliser, a permutation of the 64-bit numbers."""
    numbers = numbers + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    return numbers ^ (numbers >> np.uint64(31))
