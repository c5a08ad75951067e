"""The kinds of rule. Each says what `column` must be, given its `inputs`."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tabtwin.agreement import Keys, row_keys
from tabtwin.arrays import Bools, Floats, positions, same
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.column import Column, ValuesView
from tabtwin.columns.grid import DAY
from tabtwin.rules.allowed import Allowed
from tabtwin.rules.formulas import Name, Term, evaluate
from tabtwin.schema.rule_names import in_rule

Columns = dict[str, Column]
BINARY_NOISE = 1e-14  # relative, as in 0.1 + 0.2
DERIVED = "\0"


def derived(function: str, name: str = "") -> str:
    """The name of a column that is worked out from others, such as `previous(x)`. No real column has such a name."""
    return f"{DERIVED}{function}({name and quoted(name)})"


def quoted(name: str) -> str:
    return name.removeprefix(DERIVED) if name.startswith(DERIVED) else in_rule(name)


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
    by_day: bool = False  # a moment is compared with a date, and so counts as its day

    @classmethod
    def between(cls, lower: Column, upper: Column, *, strict: bool) -> "Order":
        text = f"{quoted(lower.name)} {'<' if strict else '<='} {quoted(upper.name)}"
        return cls(text, upper.name, lower.name, strict, by_day=is_by_day(lower, upper))

    @property
    def inputs(self) -> list[str]:
        return [self.lower]

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        lower, upper = self.sides(values, columns)
        return lower >= upper if self.strict else lower > upper

    def sides(self, values: ValuesView, columns: Columns) -> tuple[Floats, Floats]:
        lower, upper = (columns[name].quantities(values[name]) for name in (self.lower, self.column))
        return columns[self.lower].days(lower) if self.by_day else lower, upper


def is_by_day(lower: Column, upper: Column) -> bool:
    if not (isinstance(lower.codec, TimeCodec) and isinstance(upper.codec, TimeCodec)):
        return False
    return upper.codec.is_whole_days and lower.codec.has_days and not lower.codec.is_whole_days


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
        if self.order.by_day and not self.order.strict:
            return np.asarray(np.nextafter(upper + DAY, -np.inf))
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
        return _named(self.terms)

    def compute(self, values: ValuesView, columns: Columns) -> Floats:
        return _computed(self.terms, values, columns)

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        column = columns[self.column]
        exact = self.compute(values, columns)
        return np.abs(column.quantities(values[self.column]) - exact) > rounding_error(column, exact)


def _named(terms: list[Term]) -> list[str]:
    return list(dict.fromkeys(term.column for term in terms if isinstance(term, Name)))


def _computed(terms: list[Term], values: ValuesView, columns: Columns) -> Floats:
    quantities = {name: columns[name].quantities(values[name]) for name in _named(terms)}
    return evaluate(terms, quantities, len(next(iter(values.values()))))


@dataclass(frozen=True, kw_only=True)
class Bound:
    """`column` never passes this arithmetic, where it and the inputs are filled."""

    form: Literal["bound"] = "bound"
    text: str
    column: str
    terms: list[Term]
    upper: bool
    strict: bool = False

    @property
    def inputs(self) -> list[str]:
        return _named(self.terms)

    def limit(self, values: ValuesView, columns: Columns) -> Floats:
        return _computed(self.terms, values, columns)

    def slack(self, values: ValuesView, columns: Columns) -> Floats:
        """How far each row is from the limit; below 0 where it is past it."""
        limit = self.limit(values, columns)
        above = columns[self.column].quantities(values[self.column]) - limit
        above[np.abs(above) <= BINARY_NOISE * np.abs(limit)] = 0
        return -above if self.upper else above

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        slack = self.slack(values, columns)
        return slack <= 0 if self.strict else slack < 0


@dataclass(frozen=True, kw_only=True)
class Sum:
    """`column` and the `others` add up to `total`, where all are filled: shares, or flags of which one is set."""

    form: Literal["sum"] = "sum"
    text: str
    column: str
    others: list[str]
    total: float
    signed: bool  # whether `column` may fall below 0
    rounded: bool = False  # the real parts were each rounded, so their sum may be off by as much

    @property
    def inputs(self) -> list[str]:
        return self.others

    def compute(self, values: ValuesView, columns: Columns) -> Floats:
        """What is left for `column`."""
        return np.asarray(self.total - sum(columns[name].numbers(values[name]) for name in self.others))

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        left = self.compute(values, columns)
        own = columns[self.column].numbers(values[self.column])
        parts = [self.column, *self.others] if self.rounded else [self.column]
        error = sum(rounding_error(columns[name], np.full(1, self.total)) for name in parts)
        return np.asarray((np.abs(own - left) > error) | ((own < 0) & (not self.signed)))


def rounding_error(column: Column, exact: Floats) -> Floats:
    decimals = column.grid.decimals if column.grid else None
    return (1e-6 * np.abs(exact) if decimals is None else 0.5001 / 10**decimals) + BINARY_NOISE * np.abs(exact)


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


@dataclass(frozen=True, kw_only=True)
class Unique:
    """No two rows have the same values in all these columns, where all are filled."""

    form: Literal["unique"] = "unique"
    text: str
    columns: list[str]
    combinations: float | None = None  # of the real values; None for a declared rule, which holds at any size

    @classmethod
    def of(cls, columns: list[str], combinations: float | None = None) -> "Unique":
        return cls(text=f"unique({', '.join(map(quoted, columns))})", columns=columns, combinations=combinations)

    @property
    def column(self) -> str:
        return self.columns[-1]

    @property
    def inputs(self) -> list[str]:
        return self.columns[:-1]

    def keys(self, values: ValuesView) -> tuple[Keys, Bools]:
        """Each row's key, and whether the rule applies to it."""
        parts = [values[name] for name in self.columns]
        return row_keys(parts), ~np.logical_or.reduce([np.isnan(part) for part in parts])

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        """The rows that repeat an earlier one."""
        keys, is_repeat = self.keys(values)
        is_repeat[np.unique(keys, return_index=True)[1]] = False
        return is_repeat


Fixing = Formula | Lookup | Sum  # these give their column its value
RowRule = Lookup | Order | Cap | Formula | Implied | Bound | Sum
Rule = RowRule | Unique
