"""Values along a link. `parents` has the row that each row points at, and is negative where there is none."""

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints


def at_rows(values: Floats, parents: Ints) -> Floats:
    """NaN for a link that is empty or leads nowhere."""
    return np.asarray(np.append(values, [np.nan, np.nan])[parents])


def cells_at_rows(cells: pl.Series, parents: Ints) -> pl.Series:
    """Null for a link that is empty or leads nowhere."""
    rows = pl.Series(parents)
    return cells.gather(rows.set(rows < 0, None))


def child_counts(parents: Ints, count: int) -> Ints:
    return np.bincount(parents[parents >= 0], minlength=count)


def child_sums(values: Floats, parents: Ints, count: int) -> Floats:
    """An empty value adds nothing."""
    return np.bincount(parents[parents >= 0], np.nan_to_num(values[parents >= 0]), count).astype(float)


def child_means(values: Floats, parents: Ints, count: int) -> Floats:
    """NaN for a parent with no value."""
    filled = child_counts(parents[~np.isnan(values)], count)
    return child_sums(values, parents, count) / np.where(filled, filled, np.nan)


def owner_numbers(parents: Ints) -> Ints:
    """Consecutive, and equal for the rows of one parent. A row with none has its own."""
    return np.unique(np.where(parents < 0, -1 - np.arange(len(parents)), parents), return_inverse=True)[1]
