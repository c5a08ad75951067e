"""Identifiers that fit a database's column, where those in the real ones' shape would outgrow it."""

import string
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Rng
from tabtwin.columns.invented import Numbered, Patterned
from tabtwin.columns.makers import Maker
from tabtwin.columns.serials import Serials
from tabtwin.errors import warn
from tabtwin.tables.definitions import SqlType

SPARE = 1.5  # times the real rows must fit, since a twin's tables vary in size
PROBES = 100


def within_room(maker: Maker, own: SqlType, real: pl.Series, total: int, rng: Rng) -> Maker:
    if not isinstance(maker, Numbered | Patterned):
        return maker
    count = int(SPARE * total) + 1
    made = maker.make(np.linspace(0, count, PROBES).astype(np.int64), 0, np.random.default_rng(0))
    if own.length and real.dtype == pl.String and (made.str.len_chars() > own.length).any():
        wide = Patterned([string.digits + string.ascii_uppercase] * own.length, maker.serials)
        taken = wide.numbers_in(real.str.to_uppercase())
        return replace(wide, serials=Serials.avoiding(taken, 0, wide.size, rng, unseen=total - len(real), share=0.5))
    if own.family != "integer" or not (isinstance(maker, Numbered) and own.limits and made.dtype.is_integer()):
        return maker
    lowest, highest = map(int, own.limits)
    if int(made.to_numpy().max()) < highest:
        return maker
    least_real = int(maker.numbers_in(real).min(initial=0))
    start = least_real - 10 ** len(str(count))
    if max(start, lowest) + count <= least_real:
        return replace(maker, serials=_counting(max(start, lowest)))
    warn(f"Column {real.name!r} has no room beside its real values, so it counts the twin's rows from 1.")
    return replace(maker, serials=_counting(1))


def _counting(start: int) -> Serials:
    return Serials(start, 1, np.zeros(0, np.int64), 0, start)
