"""Arithmetic on columns, held as a list of steps in postfix order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.column import ValuesView
from tabtwin.columns.grid import DAY
from tabtwin.errors import TabtwinError


def whole_years(start: Floats, end: Floats) -> Floats:
    def month_and_day(seconds: Floats) -> Floats:
        days = np.nan_to_num(seconds // DAY).clip(-1e8, 1e8).astype("int64").astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        return np.asarray(32.0 * months.astype("int64") + (days - months).astype("int64"))

    return np.where(np.isnan(start + end), np.nan, (month_and_day(end) - month_and_day(start)) // (12 * 32))


SPANS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "years": whole_years,
    "days": lambda start, end: (end - start) / DAY,
    "hours": lambda start, end: (end - start) / 3600,
    "minutes": lambda start, end: (end - start) / 60,
    "seconds": lambda start, end: end - start,
}
FUNCTIONS: dict[str, Callable[[Floats, Floats], Floats]] = {**SPANS, "min": np.minimum, "max": np.maximum}
OPERATIONS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    **FUNCTIONS,
}


@dataclass(frozen=True)
class Name:
    column: str


Term = Name | float | str  # a column, a constant, or an operation on the two results before it


def evaluate(terms: list[Term], quantities: ValuesView, rows: int) -> Floats:
    """NaN where an input is missing or the arithmetic has no answer."""
    stack: list[Floats] = []
    with np.errstate(all="ignore"):
        for term in terms:
            if isinstance(term, Name):
                stack.append(quantities[term.column])
            elif not isinstance(term, str):
                stack.append(np.full(rows, float(term)))
            elif term in OPERATIONS and len(stack) >= 2:
                right = stack.pop()
                left = stack.pop()
                stack.append(OPERATIONS[term](left, right))
            else:
                raise TabtwinError(f"A formula has an unknown step {term!r}.")
    return np.where(np.isfinite(stack[-1]), stack[-1], np.nan)
