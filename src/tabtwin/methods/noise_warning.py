"""Telling the user that a budget is too small for the table, from noisy figures alone."""

from tabtwin.errors import warn


def warn_of_noise(rows: float, needed: float, unit: str = "rows") -> None:
    if rows < needed:
        warn(
            f"Noise will dominate: this budget and these columns need about {needed:,.0f} {unit}, and a noisy count "
            f"gives {rows:,.0f}. Use a larger budget, more {unit} or fewer columns."
        )
