"""Keys as texts, each of which depends on its own row alone."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tabtwin.arrays import Ints
from tabtwin.tables.table import Table


def key_texts(frame: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """One text for each row, or null if a cell is empty. 7, 7.0 and " 7" are one key, whatever the other rows have."""
    parts = []
    for name in names:
        values = frame[name].fill_nan(None) if frame[name].dtype.is_float() else frame[name]
        texts = values.cast(pl.String)
        if not values.dtype.is_integer():  # whose texts are plain already
            texts = texts.str.strip_chars().str.replace(r"^(-?\d+)\.0*$", "$1").replace("", None)
        parts.append(texts.str.len_bytes().cast(pl.String) + ":" + texts)  # the length keeps two cells apart
    return sum(parts[1:], parts[0]).alias("key")


def first_rows(keys: pl.Series, most: int) -> Ints:
    """Where the first few rows of each key are."""
    is_first = pl.col("key").is_not_null() & (pl.int_range(pl.len()).over("key") < most)
    return np.flatnonzero(keys.to_frame().select(is_first).to_series().to_numpy())


def written_keys(table: Table, names: Sequence[str]) -> pl.Series:
    """The keys of a text file as it has them, so that they match those of a file whose cells are still text."""
    return key_texts(as_written(table, names) if table.layout.from_text else table.frame, names)


def as_written(table: Table, names: Sequence[str]) -> pl.DataFrame:
    """With these columns as text again, where they were that."""
    typed = [
        table.frame[name] for name in names if table.layout[name].spelling and table.frame[name].dtype != pl.String
    ]
    return table.frame.with_columns(table.layout[one.name].spell(one).set(one.is_null(), None) for one in typed)
