"""Each column's real and synthetic distribution, coarse enough to show no real row."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, positions
from tabtwin.auditing.features import common_levels
from tabtwin.auditing.tables import SHOWN_FROM, AuditTables
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Column
from tabtwin.columns.grid import DAY

SHOWN_LEVELS = 7
BINS = 24
HOUR = 3600.0


@dataclass(frozen=True, kw_only=True)
class Histogram:
    """Shares of the rows, by label or along an axis."""

    real: Floats
    twin: Floats
    labels: list[str] | None = None
    ends: list[str] | None = None


def histogram(tables: AuditTables, name: str) -> Histogram:
    column = tables.columns[name]
    real = tables.train.values[name]
    levels = common_levels(real, SHOWN_LEVELS + 1)
    quantities = _known(column, real)
    if tables.is_label(name) or len(levels) <= SHOWN_LEVELS or len(quantities) < 4 * SHOWN_FROM:
        return _by_label(tables, name, levels[:SHOWN_LEVELS])
    edges = _edges(column, quantities, len(tables.train) / tables.train.people_count)

    def shares(values: Floats) -> Floats:
        bins = np.searchsorted(edges[1:-1], _known(column, values), "right")
        return np.bincount(bins, minlength=len(edges) - 1) / len(values)

    ends = [_tick(column, edge, edges[-1] - edges[0]) for edge in edges[[0, -1]]]
    return Histogram(real=shares(real), twin=shares(tables.synthetic.values[name]), ends=ends)


def _known(column: Column, values: Floats) -> Floats:
    quantities = column.quantities(values)
    return quantities[~np.isnan(quantities)]


def _by_label(tables: AuditTables, name: str, levels: Floats) -> Histogram:
    levels = levels[[tables.is_common(tables.train, name, level) for level in levels]]
    if not tables.is_label(name):
        levels = np.sort(levels)

    def shares(values: Floats) -> Floats:
        return np.bincount(positions(values, levels) % (len(levels) + 1), minlength=len(levels) + 1) / len(values)

    real = shares(tables.train.values[name])
    twin = shares(tables.synthetic.values[name])
    labels = [tables.shown(name, level) for level in levels]
    if real[-1] or twin[-1]:
        labels.append("(all others)")
    return Histogram(real=real[: len(labels)], twin=twin[: len(labels)], labels=labels)


def _edges(column: Column, values: Floats, rows_each: float) -> Floats:
    """Round edges over the bulk of the values; the end bins take the tails."""
    tail = min(max(0.01, SHOWN_FROM * rows_each / len(values)), 0.25)
    low, high = np.quantile(values, [tail, 1 - tail])
    unit = 1.0
    if isinstance(column.codec, TimeCodec) and high - low > 20 * DAY:
        unit = DAY
    elif column.kind == "datetime" and high - low > 20_000:
        unit = HOUR
    rough = max((high - low) / BINS, column.grid.width if column.grid else 0, abs(high) * 1e-9, 1e-30) / unit
    power = 10 ** np.floor(np.log10(rough))
    width = unit * power * next(step for step in (1, 2, 5, 10) if step * power >= 0.8 * rough)
    return np.asarray(np.arange(np.floor(low / width), np.floor(high / width) + 2) * width)


def _tick(column: Column, value: float, span: float) -> str:
    if not isinstance(column.codec, TimeCodec):
        return f"{value:,.10g}" if abs(value) < 1e10 else f"{value:.3g}"
    return str(column.codec.show(value))[: 10 if span > 3 * DAY and column.codec.has_days else 16]
