"""What a method is given, and what the generator that it fits must do.

A method works on variables, which are arrays of floats with NaN for missing. It learns only their dependence: each
variable's marginal, and the way back to the table's columns, are given.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from tabtwin.arrays import Floats, Ints, Range, Rng
from tabtwin.columns.marginal import Marginal
from tabtwin.columns.observed import Observed
from tabtwin.dp.queries import VariableQueries
from tabtwin.methods.copies import Copy
from tabtwin.progress import Progress, silent

# What is known of the rows before they are drawn: for some variables, by position, a range for each row.
Context = Mapping[int, Range]


class Draw(NamedTuple):
    values: Floats  # shaped (variables, rows)
    weights: Floats  # of each row: the chance of its context, given its other values

    @classmethod
    def unweighted(cls, values: Floats) -> "Draw":
        return cls(values, np.ones(values.shape[1]))


class Generator(Protocol):
    """A fitted generator: a frozen dataclass of plain data and arrays. Its field names are its keys in a model file."""

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, context: Context) -> Draw:
        """Weighted, the rows that lie in the context's ranges follow the conditional distribution.

        A generator whose method has no `uses_context` ignores the context. The model then picks among its rows.
        """
        ...

    def describe(self) -> list[str]:
        """What was learned and what the model file holds, for `inspect`."""
        ...


@runtime_checkable
class BatchGenerator(Protocol):
    @property
    def whole_batch(self) -> bool:
        """Whether all the rows of a sample must be drawn in one call."""
        ...


@runtime_checkable
class PerturbingGenerator(Protocol):
    def perturb(self, marginals: list[Marginal], values: Floats, rng: Rng) -> Floats:
        """A synthetic row for each given one."""
        ...

    def embed(self, marginals: list[Marginal], values: Floats, rng: Rng) -> Floats:
        """A vector for each row, such that similar rows lie near each other."""
        ...


@dataclass(frozen=True, kw_only=True)
class Training:
    """The real rows, for a method with no budget."""

    real: Observed[Floats]  # shaped (variables, rows)
    marginals: list[Marginal]
    groups: Ints  # rows that share a number are one person or one repeated record, and are held out together
    refit: Callable[[int, Ints], Marginal]  # a variable's marginal on some of the rows
    min_count: int = 1  # of people, for a figure to be passed on
    target: int | None = None
    context: frozenset[int] = frozenset()  # variables that every draw is given exactly, and that need no model

    copies: Mapping[int, list[Copy]] = field(default_factory=dict)  # a method may ignore them
    mixed_units: frozenset[int] = frozenset()  # variables whose rows are in several units, and so have no useful mean
    progress: Progress = silent
    alphabets: dict[int, Floats] = field(default_factory=dict)  # for a category, each code's alphabetical place

    @property
    def values(self) -> Floats:
        return self.real.values

    @property
    def rows(self) -> int:
        return self.real.rows


@dataclass(frozen=True, kw_only=True)
class PrivateTraining:
    """What a method gets under a budget: no rows, but noisy answers about them."""

    queries: VariableQueries
    public: Mapping[int, Ints] = field(default_factory=dict)  # a public table's places, for the variables that it has
    target: int | None = None
    progress: Progress = silent


class PrivateFit(NamedTuple):
    generator: Generator
    marginals: list[Marginal]
    rows: float  # a noisy count


@dataclass(frozen=True, kw_only=True)
class NoSettings:
    """For a method that has none."""


@dataclass(frozen=True, kw_only=True)
class _MethodBase:
    generator: type[Generator]  # what a model file's generator is read as
    settings: type = NoSettings  # a dataclass; each field is a key of `settings` and of --set
    uses_context: bool = False


@dataclass(frozen=True, kw_only=True)
class Method(_MethodBase):
    fit: Callable[[Training, Any, Rng], Generator]
    column_defaults: Mapping[str, object] = field(default_factory=dict)  # in place of those of `ColumnSettings`
    finds_groups: bool = False  # whether numbers are kept within their clusters, or on the scale that a label sets
    draws_histories: bool = False  # whether it can be fitted given a context of many, closely related variables
    check_installed: Callable[[], None] = lambda: None


@dataclass(frozen=True, kw_only=True)
class PrivateMethod(_MethodBase):
    fit: Callable[[PrivateTraining, Any, Rng], PrivateFit]
    needs_target: bool = False
    starts_from_public: bool = False
    finds_missing: bool = True  # whether it can tell a noisy share of missing values from none
