"""Paying for what the schema leaves out: the row count, bounds and categories."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl
from scipy.special import ndtri

from tabtwin.arrays import Floats, Ints
from tabtwin.dp.ledger import Ledger
from tabtwin.errors import TabtwinError

MAGNITUDES = 4.0 ** np.arange(-15, 32)
EDGES = np.concatenate([-MAGNITUDES[::-1], [0.0], MAGNITUDES])
FINE_CELLS = 32
CLEAR = 4.5  # noise deviations that a cell needs; an empty one passes with a chance of 3 in a million
Numbers = Callable[[Callable[[Floats], Floats]], Iterable[Floats]]  # applies a function to each part of a column


def noisy_row_count(ledger: Ledger, share: float, rows: int) -> float:
    """One row moves the count by 1."""
    return float(ledger.gaussian("row count", share, np.array([float(rows)]), 1.0)[0])


def _filled_cells(ledger: Ledger, step: str, share: float, values: Numbers, edges: Floats) -> tuple[Ints, Floats]:
    """A histogram on fixed edges, with the outliers in its end cells. One row moves one count by 1."""

    def count(part: Floats) -> Floats:
        return np.bincount(np.searchsorted(edges[1:-1], part[~np.isnan(part)], "right"), minlength=len(edges) - 1) * 1.0

    counts = ledger.gaussian(step, share, np.sum(list(values(count)), axis=0), 1.0)
    return np.flatnonzero(counts > CLEAR * ledger.sigma(share)), counts


def private_bounds(ledger: Ledger, name: str, share: float, values: Numbers) -> tuple[float, float]:
    """Bounds that cover the bulk of the values: their order of magnitude first, then a closer look."""
    clear, counts = _filled_cells(ledger, f"bounds: {name}", 0.7 * share, values, EDGES)
    if not len(clear):
        raise TabtwinError(
            f"The budget is too small to find bounds for column {name!r}. "
            "Give it public bounds in the schema, as bounds = [low, high]."
        )
    # Cells beside the clear ones are taken on weaker evidence, and one more above, for the tail.
    first = int(clear[0])
    last = int(clear[-1])
    likely = counts > 2 * ledger.sigma(0.7 * share)
    first = first - int(first > 0 and likely[first - 1])
    last = last + int(last + 1 < len(counts) and likely[last + 1])
    low = float(EDGES[first])
    high = float(EDGES[last + 1])
    # A range that comes near zero is widened to it.
    if 0 < low < high / 8:
        low = 0.0
    elif low / 8 < high < 0:
        high = 0.0
    edges = np.linspace(low, high, FINE_CELLS + 1)
    clear, counts = _filled_cells(ledger, f"bounds: {name}, closer", 0.3 * share, values, edges)
    if not len(clear) or counts[clear].sum() < 0.9 * counts.sum():
        return low, high
    margin = 1 + (clear[-1] - clear[0]) // 4
    return float(edges[int(max(clear[0] - margin, 0))]), float(edges[int(min(clear[-1] + 1 + margin, FINE_CELLS))])


def thresholded_labels(
    ledger: Ledger, name: str, share: float, delta: float, tallies: Iterable[pl.DataFrame]
) -> pl.Series:
    """The labels whose noisy count is high enough, in sorted order, from each part's exact counts.

    A row whose label others have moves one count by 1. A row with a label of its own adds a count of 1, which
    passes the threshold with a chance of `delta`; that chance is charged to the ledger.
    """
    tally = pl.concat(tallies).group_by("label").agg(pl.col("count").cast(pl.Int64).sum()).sort("label")
    counts = ledger.gaussian(f"categories: {name}", share, tally["count"].to_numpy().astype(float), 1.0, delta)
    return tally["label"].filter(pl.Series(counts > 1 - ledger.sigma(share) * ndtri(delta), dtype=pl.Boolean))
