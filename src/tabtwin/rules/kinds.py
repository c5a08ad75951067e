"""The kinds of rule. Each says what `column` must be, given its `inputs`."""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tabtwin.arrays import Bools, Floats, positions, same
from tabtwin.columns.column import Column, ValuesView
from tabtwin.rules.allowed import Allowed
from tabtwin.rules.formulas import Name, Term, evaluate

Columns = dict[str, Column]
KEYWORDS = ("is", "empty", "filled", "when", "exactly", "in", "or")
BARE_NAME = r"[^\W\d]\w*"


def quoted(name: str) -> str:
    bare = re.fullmatch(BARE_NAME, name) and name not in KEYWORDS
    return name if bare else "`" + name.replace("`", "``") + "`"


@dataclass(frozen=True)
class Lookup:
    """`source` fixes `column`. A source value that is not among the keys leaves it free."""

    form: Literal["lookup"] = field(default="lookup", kw_only=True)
    text: str
    column: str
    source: str
    keys: Floats
    results: Floats

    @property
    def inputs(self) -> list[str]:
        return [self.source]

    def inverse(self) -> "Lookup":
        """Of a lookup whose results all differ."""
        return Lookup(self.text, column=self.source, source=self.column, keys=self.results, results=self.keys)

    def look_up(self, values: ValuesView) -> tuple[Floats, Bools]:
        at = positions(values[self.source], self.keys)
        return np.append(self.results, np.nan)[at], at >= 0

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        results, known = self.look_up(values)
        return known & ~same(results, values[self.column])


@dataclass(frozen=True)
class Order:
    """`lower` never exceeds `column`, where both are filled."""

    form: Literal["order"] = field(default="order", kw_only=True)
    text: str
    column: str
    lower: str
    strict: bool

    @classmethod
    def between(cls, lower: str, column: str, *, strict: bool) -> "Order":
        return cls(f"{quoted(lower)} {'<' if strict else '<='} {quoted(column)}", column, lower, strict)

    @property
    def inputs(self) -> list[str]:
        return [self.lower]

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        lower, upper = (columns[name].quantities(values[name]) for name in (self.lower, self.column))
        return lower >= upper if self.strict else lower > upper


@dataclass(frozen=True)
class Cap:
    """An order built from above, for a lower column that other rules make follow the upper one."""

    form: Literal["cap"] = field(default="cap", kw_only=True)
    order: Order

    @property
    def text(self) -> str:
        return self.order.text

    @property
    def column(self) -> str:
        return self.order.lower

    @property
    def inputs(self) -> list[str]:
        return [self.order.column]

    def highest(self, values: ValuesView, columns: Columns) -> Floats:
        upper = columns[self.order.column].quantities(values[self.order.column])
        return np.nextafter(upper, -np.inf) if self.order.strict else upper

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        return self.order.broken(values, columns)


@dataclass(frozen=True)
class Formula:
    """`column` is this arithmetic, rounded to its own decimals, where it and the inputs are filled."""

    form: Literal["formula"] = field(default="formula", kw_only=True)
    text: str
    column: str
    terms: list[Term]

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(term.column for term in self.terms if isinstance(term, Name)))

    def compute(self, values: ValuesView, columns: Columns) -> Floats:
        quantities = {name: columns[name].quantities(values[name]) for name in self.inputs}
        return evaluate(self.terms, quantities, len(next(iter(values.values()))))

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        column = columns[self.column]
        exact = self.compute(values, columns)
        return np.abs(column.quantities(values[self.column]) - exact) > rounding_error(column, exact)


def rounding_error(column: Column, exact: Floats) -> Floats:
    decimals = column.grid.decimals if column.grid else None
    return (1e-6 * np.abs(exact) if decimals is None else 0.5001 / 10**decimals) + 1e-14 * np.abs(exact)


@dataclass(frozen=True)
class Implied:
    """`column` is `state` (NaN: empty) when `source` has certain values; if `exact`, only then."""

    form: Literal["implied"] = field(default="implied", kw_only=True)
    text: str
    column: str
    state: float
    source: str
    when: Allowed
    exact: bool

    @property
    def inputs(self) -> list[str]:
        return [self.source]

    def applies(self, values: ValuesView, columns: Columns) -> Bools:
        return self.when.holds(values[self.source], columns[self.source])

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        applies = self.applies(values, columns)
        holds = same(values[self.column], self.state)
        return applies != holds if self.exact else applies & ~holds


Rule = Lookup | Order | Cap | Formula | Implied
