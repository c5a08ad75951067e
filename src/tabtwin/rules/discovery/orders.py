"""One column never exceeds another, as a pickup never follows its dropoff."""

from collections.abc import Iterator

import numpy as np

from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Column, ValuesView
from tabtwin.rules.discovery import EVIDENCE
from tabtwin.rules.kinds import Columns, Order

PROBE_ROWS = 128


def find_orders(quantities: ValuesView, columns: Columns) -> Iterator[Order]:
    names = list(quantities)
    probe = np.array([values[:PROBE_ROWS] for values in quantities.values()])
    found: dict[tuple[str, str], bool] = {}
    for lower, row in zip(names, probe, strict=True):
        for at in np.flatnonzero(~(row > probe).any(axis=1)):
            upper = names[at]
            if upper == lower or _family(columns[lower]) != _family(columns[upper]):
                continue
            both = ~np.isnan(quantities[lower] + quantities[upper])
            low = quantities[lower][both]
            high = quantities[upper][both]
            if (low > high).any() or not (low < high).any() or low.max() <= high.min():
                continue
            chance = np.searchsorted(np.sort(low), high, "right").mean() / len(low)
            if -len(low) * np.log(chance) > EVIDENCE and chance < 0.99:
                found[lower, upper] = bool((low < high).all())
    filled = {name: ~np.isnan(values) for name, values in quantities.items()}
    for (lower, upper), strict in found.items():
        middles = (name for name in names if (lower, name) in found and (name, upper) in found)
        if not any(filled[name][filled[lower] & filled[upper]].all() for name in middles):
            yield Order.between(lower, upper, strict=strict)


def _family(column: Column) -> object:
    codec = column.codec
    return (codec.has_days or codec.dtype.name) if isinstance(codec, TimeCodec) else None
