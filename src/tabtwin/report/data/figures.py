"""One figure as plain data."""

from typing import Any

import numpy as np

from tabtwin.auditing.estimates import Figure, NotComputed

Data = dict[str, Any]


def figure_data(figure: Figure, better: str | None = None, **extra: object) -> Data:
    """`better` says which way is good."""
    if isinstance(figure, NotComputed):
        return {"value": None, "reason": figure.reason}
    optional = {"count": figure.count, "baseline": figure.baseline, **extra, "better": better}
    given = {key: value for key, value in optional.items() if value is not None}
    return {"value": figure.value, "low": figure.low, "high": figure.high, **given}


def not_computed(reason: str) -> Data:
    return figure_data(NotComputed(reason))


def rounded(value: Any) -> Any:
    """Python's own types throughout, with six digits to a number and None for one that is not finite."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [rounded(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(f"{value:.6g}") if np.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value
