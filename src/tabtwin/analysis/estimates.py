"""The estimates in a statsmodels result."""

from typing import Any, NamedTuple

import numpy as np

from tabtwin.errors import TabtwinError


class Coefficient(NamedTuple):
    value: float
    error: float


Estimates = dict[str, Coefficient]


def estimates_of(result: Any) -> Estimates:
    if not (hasattr(result, "params") and hasattr(result, "bse")):
        raise TabtwinError(f"Expected a fitted statsmodels result, with params and bse, not a {type(result).__name__}.")
    if np.ndim(result.params) != 1:
        raise TabtwinError("The result has several equations. Fit one for each outcome.")
    # A Cox model gives bare arrays even from a formula.
    names = list(result.params.keys()) if hasattr(result.params, "keys") else result.model.exog_names
    pairs = zip(np.asarray(result.params, float).tolist(), np.asarray(result.bse, float).tolist(), strict=True)
    return {str(name): Coefficient(*pair) for name, pair in zip(names, pairs, strict=True)}
