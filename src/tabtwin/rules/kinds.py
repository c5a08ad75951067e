"""The kinds of rule. Each says what `column` must be, given its `inputs`."""

import re
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, positions, same
from tabtwin.columns.column import Column, Values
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

    text: str
    column: str
    source: str
    keys: Floats
    results: Floats

    @property
    def inputs(self) -> list[str]:
        return [self.source]

    def look_up(self, values: Values) -> tuple[Floats, Bools]:
        at = positions(values[self.source], self.keys)
        return np.append(self.results, np.nan)[at], at >= 0

    def broken(self, values: Values, columns: Columns) -> Bools:
        results, known = self.look_up(values)
        return known & ~same(results, values[self.column])


@dataclass(frozen=True)
class Order:
    """`lower` never exceeds `column`, where both are filled."""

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

    def broken(self, values: Values, columns: Columns) -> Bools:
        lower, upper = (columns[name].quantities(values[name]) for name in (self.lower, self.column))
        return lower >= upper if self.strict else lower > upper


@dataclass(frozen=True)
class Cap:
    """An order built from above, for a lower column that other rules make follow the upper one."""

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

    def highest(self, values: Values, columns: Columns) -> Floats:
        upper = columns[self.order.column].quantities(values[self.order.column])
        return np.nextafter(upper, -np.inf) if self.order.strict else upper

    def broken(self, values: Values, columns: Columns) -> Bools:
        return self.order.broken(values, columns)


@dataclass(frozen=True)
class Formula:
    """`column` is this arithmetic, rounded to its own decimals, where it and the inputs are filled."""

    text: str
    column: str
    terms: list[Term]

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(term.column for term in self.terms if isinstance(term, Name)))

    def compute(self, values: Values, columns: Columns) -> Floats:
        quantities = {name: columns[name].quantities(values[name]) for name in self.inputs}
        return evaluate(self.terms, quantities, len(next(iter(values.values()))))

    def broken(self, values: Values, columns: Columns) -> Bools:
        column = columns[self.column]
        exact = self.compute(values, columns)
        return np.abs(column.quantities(values[self.column]) - exact) > rounding_error(column, exact)


def rounding_error(column: Column, exact: Floats) -> Floats:
    decimals = column.grid.decimals if column.grid else None
    return (1e-6 * np.abs(exact) if decimals is None else 0.5001 / 10**decimals) + 1e-14 * np.abs(exact)


@dataclass(frozen=True)
class Implied:
    """`column` is `state` (NaN: empty) when `source` has certain values; if `exact`, only then."""

    text: str
    column: str
    state: float
    source: str
    when: Allowed
    exact: bool

    @property
    def inputs(self) -> list[str]:
        return [self.source]

    def applies(self, values: Values, columns: Columns) -> Bools:
        return self.when.holds(values[self.source], columns[self.source])

    def broken(self, values: Values, columns: Columns) -> Bools:
        applies = self.applies(values, columns)
        holds = same(values[self.column], self.state)
        return applies != holds if self.exact else applies & ~holds


Rule = Lookup | Order | Cap | Formula | Implied
