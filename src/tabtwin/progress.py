"""Reporting what a long job is doing."""

from collections.abc import Callable

Progress = Callable[[str], None]


def silent(message: str) -> None:
    """The progress report that nobody reads."""
