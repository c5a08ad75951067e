"""Variables of which some values are codes for "the same as that one", as a job that stays is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats


@dataclass(frozen=True)
class Copy:
    """A code of one variable that says: the same as this variable of the context."""

    code: float
    source: int


def copied_values(own: Floats, copies: Sequence[Copy], values: Floats) -> Floats | None:
    """One variable, with each code for a copy replaced from `values`, which has all the variables."""
    if not copies:
        return None
    sources = [values[copy.source] for copy in copies]
    is_copy = [(own == copy.code) & ~np.isnan(source) for copy, source in zip(copies, sources, strict=True)]
    return np.asarray(np.select(is_copy, sources, own))
