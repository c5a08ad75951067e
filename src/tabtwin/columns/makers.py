"""The makers of invented values, and how each is kept clear of real values that it was not fitted on."""

from dataclasses import replace

import polars as pl

from tabtwin.columns.filler import Pooled
from tabtwin.columns.invented import Numbered, Patterned
from tabtwin.columns.matching_names import FromNames
from tabtwin.columns.serials import Clashes
from tabtwin.columns.valid_identifiers import Valid, cores

Maker = Numbered | Patterned | Pooled | Valid | FromNames


def real_numbers(maker: Maker | None) -> range | None:
    """A round range about the real values, if they are whole numbers and the maker knows of one."""
    if isinstance(maker, Numbered) and maker.dtype.is_integer:
        return range(maker.serials.start, maker.serials.beyond) or None
    return None


def clashes_with(maker: Maker, real: pl.Series) -> Clashes:
    if isinstance(maker, Pooled):
        return Clashes(maker.taken_by(real))
    if isinstance(maker, Valid):
        return clashes_with(maker.base, cores(maker.scheme, real))
    return maker.serials.clashes(maker.numbers_in(real))


def without_clashes(maker: Maker, clashes: Clashes) -> Maker:
    if isinstance(maker, Pooled):
        return maker.without(clashes.taken)
    if isinstance(maker, Valid):
        return replace(maker, base=replace(maker.base, serials=maker.base.serials.without(clashes)))
    return replace(maker, serials=maker.serials.without(clashes))
