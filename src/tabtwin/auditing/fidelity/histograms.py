"""Each column's real and synthetic distribution, coarse enough to show no real row."""

import numpy as np

from tabtwin.arrays import Floats, positions, same
from tabtwin.auditing.estimates import Figures
from tabtwin.auditing.features import common_levels, is_label
from tabtwin.auditing.trio import SHOWN_FROM, Trio
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Column
from tabtwin.columns.grid import DAY

SHOWN_LEVELS = 7
BINS = 24


def histogram(trio: Trio, name: str) -> Figures:
    column = trio.columns[name]
    parts = trio.train.values[name], trio.synthetic.values[name]
    known = [values[~np.isnan(values)] for values in map(column.quantities, parts)]
    levels = common_levels(parts[0], SHOWN_LEVELS + 1)
    if is_label(trio, name) or len(levels) <= SHOWN_LEVELS or len(known[0]) < 4 * SHOWN_FROM:
        holders = [len(np.unique(trio.train.people[same(parts[0], level)])) for level in levels[:SHOWN_LEVELS]]
        levels = levels[:SHOWN_LEVELS][np.array(holders) >= SHOWN_FROM]
        levels = levels if is_label(trio, name) else np.sort(levels)
        shares = [
            np.bincount(positions(values, levels) % (len(levels) + 1), minlength=len(levels) + 1) / len(values)
            for values in parts
        ]
        shown = len(levels) + bool(shares[0][-1] or shares[1][-1])
        labels = [*(trio.label(name, level) for level in levels), "(all others)"]
        return {
            "labels": labels[:shown],
            "real": shares[0][:shown].round(4).tolist(),
            "synthetic": shares[1][:shown].round(4).tolist(),
        }
    edges = _edges(column, known[0], len(trio.train) / trio.train.count)
    shares = [
        np.bincount(np.searchsorted(edges[1:-1], values, "right"), minlength=len(edges) - 1) / len(whole)
        for values, whole in zip(known, parts, strict=True)
    ]
    ticks = [_tick(column, edge, edges[-1] - edges[0]) for edge in edges[[0, -1]]]
    return {"ends": ticks, "real": shares[0].round(4).tolist(), "synthetic": shares[1].round(4).tolist()}


def _edges(column: Column, values: Floats, rows_each: float) -> Floats:
    """Round edges over the bulk of the values; the end bins take the tails."""
    tail = min(max(0.01, SHOWN_FROM * rows_each / len(values)), 0.25)
    low, high = np.quantile(values, [tail, 1 - tail])
    unit = (
        DAY
        if isinstance(column.codec, TimeCodec) and high - low > 20 * DAY
        else 3600.0
        if column.kind == "datetime" and high - low > 20_000
        else 1.0
    )
    rough = max((high - low) / BINS, column.grid.width if column.grid else 0, abs(high) * 1e-9, 1e-30) / unit
    power = 10 ** np.floor(np.log10(rough))
    width = unit * power * next(step for step in (1, 2, 5, 10) if step * power >= 0.8 * rough)
    return np.asarray(np.arange(np.floor(low / width), np.floor(high / width) + 2) * width)


def _tick(column: Column, value: float, span: float) -> str:
    if not isinstance(column.codec, TimeCodec):
        return f"{value:,.10g}" if abs(value) < 1e10 else f"{value:.3g}"
    return str(column.codec.show(value))[: 10 if span > 3 * DAY and column.codec.has_days else 16]
