"""What a generator is given, and what it must do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.marginal import Marginal

Progress = Callable[[str], None]
# For some variables, by position: each row's lowest and highest wanted value. NaN asks for missing.
Given = dict[int, tuple[Floats, Floats]]


def silent(message: str) -> None:
    """The progress report that nobody reads."""


@dataclass(frozen=True)
class Training:
    values: Floats  # (variables, rows); NaN is missing
    marginals: list[Marginal]
    groups: Ints  # rows that share a number are one person or one repeated record, and are held out together
    refit: Callable[[int, Ints], Marginal]  # a variable's marginal on some of the rows
    target: int | None = None
    progress: Progress = silent
    alphabets: dict[int, Floats] = field(default_factory=dict)  # for a category, each code's alphabetical place

    @property
    def rows(self) -> int:
        return int(self.values.shape[1])


class Generator(Protocol):
    """A fitted generator: a frozen dataclass of plain data, so that it can be saved."""

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, given: Given) -> tuple[Floats, Floats]:
        """Values shaped (variables, rows), and each row's weight.

        Weighted, the rows that satisfy `given` follow the conditional distribution. A generator that cannot
        steer its rows may ignore `given` and return weights of 1.
        """
        ...

    def describe(self) -> list[str]:
        """What was learned and what the model file holds, for `inspect`."""
        ...


def unweighted(values: Floats) -> tuple[Floats, Floats]:
    return values, np.ones(values.shape[1])
