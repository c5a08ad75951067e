"""A number's spelling as a schema gives it: by an example, such as ($1,234.50), 71.2 kg or 1:02:03."""

from dataclasses import replace

import polars as pl

from tabtwin.errors import TabtwinError
from tabtwin.notations.numbers import NumberSpelling
from tabtwin.notations.search import best_notations
from tabtwin.notations.spelling import Notation
from tabtwin.notations.units import CompoundSpelling, ScaledSpelling, YearSpanSpelling

EXAMPLES = " | "  # between several, as in $1.5K | $1.5M


def number_format(name: str, examples: str, decimal: str | None = None) -> Notation:
    texts = pl.Series(examples.split(EXAMPLES)).str.strip_chars()
    # A duration such as 1:02:03 is a time of day too.
    for notation in best_notations(texts, decimal, dates=False):
        if not notation.parse(texts).has_nulls():
            return notation
    raise TabtwinError(f'The format of column {name!r} is not an example of a number, like "$1,234.50" or "71.2 kg".')


def example_of(notation: Notation | None) -> str | None:
    """None for numbers as programs write them. It owes nothing to any row's value."""
    if isinstance(notation, NumberSpelling):
        if not (notation.prefix or notation.suffix or notation.thousands or notation.negative != "-$#"):
            return None
        sign = 1 if notation.negative == "-$#" else -1
        values = [sign * (1_234_567 if notation.integer else 1_234.5)]
        notation = replace(notation, limits=())
    elif isinstance(notation, ScaledSpelling):
        values = [magnitude.factor * (1 + 10.0**-magnitude.decimals) for magnitude in notation.magnitudes]
    elif isinstance(notation, CompoundSpelling):
        values = [sum(notation.sizes) + 10.0**-notation.decimals, notation.sizes[-2] + 1]
    elif isinstance(notation, YearSpanSpelling):
        values = [2019]
    else:
        return None
    return EXAMPLES.join(notation.spell(pl.Series(values, strict=False)))
