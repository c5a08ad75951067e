"""Real values, with the person and the weight of each row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints

Data = TypeVar("Data", covariant=True)
Other = TypeVar("Other")


@dataclass(frozen=True)
class Observed(Generic[Data]):
    values: Data  # an array whose last axis is the rows, or such arrays by name
    people: Ints | None  # a number for each row's person; None where each row is one
    weights: Floats

    @staticmethod
    def of(values: Other, people: Ints | None = None) -> "Observed[Other]":
        """Rows that all weigh 1."""
        columns: Any = values.values() if isinstance(values, Mapping) else [values]
        rows = len(people) if people is not None else next((one.shape[-1] for one in columns), 0)
        return Observed(values, people, np.ones(rows))

    @property
    def rows(self) -> int:
        return len(self.weights)

    @property
    def person_numbers(self) -> Ints:
        return np.arange(self.rows) if self.people is None else self.people

    def take(self, rows: Ints | Bools | slice) -> "Observed[Data]":
        own: Any = self.values
        values: Any = {name: own[name][rows] for name in own} if isinstance(own, Mapping) else own[..., rows]
        return Observed(values, None if self.people is None else self.people[rows], self.weights[rows])

    def with_values(self, values: Other) -> "Observed[Other]":
        """Other values of the same rows."""
        return Observed(values, self.people, self.weights)

    def column(self: "Observed[Mapping[str, Floats]]", name: str) -> "Observed[Floats]":
        return self.with_values(self.values[name])
