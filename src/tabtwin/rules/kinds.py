"""The kinds of rule. Each says what `column` must be, given its `inputs`."""

import functools
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from tabtwin.agreement import Keys, row_keys
from tabtwin.arrays import Bools, Floats, positions, same
from tabtwin.columns.codecs import LabelCodec, TimeCodec
from tabtwin.columns.column import Column, Values, ValuesView
from tabtwin.columns.grid import DAY
from tabtwin.columns.suppression import PLACEHOLDER
from tabtwin.rules.allowed import Allowed
from tabtwin.rules.formulas import Term, evaluate, named
from tabtwin.rules.pairs import Pairs
from tabtwin.rules.rounding import BINARY_NOISE, numbers_of, passed_on_error, result_error, rounding_error
from tabtwin.rules.solving import solved
from tabtwin.schema.rule_names import in_rule

Columns = dict[str, Column]
DERIVED = "\0"


@functools.lru_cache(4_096)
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
    where_filled: bool = False  # a blank result may go with any key

    @property
    def inputs(self) -> list[str]:
        return [self.source]

    def inverse(self) -> "Lookup":
        """Of a lookup whose results all differ."""
        return Lookup(self.text, column=self.source, source=self.column, keys=self.results, results=self.keys)

    def look_up(self, values: ValuesView) -> tuple[Floats, Bools]:
        at = positions(values[self.source], self.keys)
        return np.append(self.results, np.nan)[at], at >= 0

    def applies(self, values: ValuesView, own: Floats) -> Bools:
        """To rows in which the column has these values."""
        return self.look_up(values)[1] & ~(np.isnan(own) & self.where_filled)

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        own = values[self.column]
        return self.applies(values, own) & ~same(self.look_up(values)[0], own)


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
    rounded: bool = False  # the real inputs were rounded afterwards, so the real results may be off by as much
    is_real: bool = False  # the real rows keep it, so its results must suit the column's marginal
    exact: "Formula | None" = None  # the rule as it is written, if this only sets one of its inputs to suit its result

    @property
    def inputs(self) -> list[str]:
        return named(self.terms)

    def solved_for(self, name: str) -> "Formula | None":
        if self.exact:
            return self.exact if name == self.exact.column else self.exact.solved_for(name)
        terms = solved(self.column, self.terms, name)
        return replace(self, column=name, terms=terms) if terms else None

    def compute(self, values: ValuesView, columns: Columns) -> Floats:
        return _computed(self.terms, values, columns)

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        if self.exact:
            return self.exact.broken(values, columns)
        column = columns[self.column]
        exact = self.compute(values, columns)
        error = result_error(column, exact)
        if self.rounded:
            error = error + passed_on_error(self.terms, _numbers(self.terms, values, columns), columns, exact)
        return np.abs(column.quantities(values[self.column]) - exact) > error


def _numbers(terms: list[Term], values: ValuesView, columns: Columns) -> Values:
    return {name: numbers_of(columns[name], values[name]) for name in named(terms)}


def _computed(terms: list[Term], values: ValuesView, columns: Columns) -> Floats:
    return evaluate(terms, _numbers(terms, values, columns), len(next(iter(values.values()))))


@dataclass(frozen=True, kw_only=True)
class Bands:
    """`column` has one value in each band of `source`. A band whose result is NaN leaves it free."""

    form: Literal["bands"] = "bands"
    text: str
    column: str
    source: str
    cuts: Floats  # where each band but the first begins
    results: Floats

    @property
    def inputs(self) -> list[str]:
        return [self.source]

    def compute(self, values: ValuesView, columns: Columns) -> Floats:
        source = columns[self.source].quantities(values[self.source])
        return np.where(np.isnan(source), np.nan, self.results[np.searchsorted(self.cuts, source, "right")])

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        return np.abs(columns[self.column].quantities(values[self.column]) - self.compute(values, columns)) > 0


@dataclass(frozen=True, kw_only=True)
class Curve:
    """`column` rises or falls with `source`, in straight lines from knot to knot. Past the ends it is not judged."""

    form: Literal["curve"] = "curve"
    text: str
    column: str
    source: str
    knots: Floats
    results: Floats

    @property
    def inputs(self) -> list[str]:
        return [self.source]

    def solved_for(self, name: str) -> "Curve":
        order = np.argsort(self.results)
        return replace(self, column=name, source=self.column, knots=self.results[order], results=self.knots[order])

    def compute(self, values: ValuesView, columns: Columns) -> Floats:
        source = columns[self.source].quantities(values[self.source])
        start = np.searchsorted(self.knots[1:-1], source)
        slopes = np.diff(self.results) / np.diff(self.knots)
        return np.asarray(self.results[start] + slopes[start] * (source - self.knots[start]))

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        """The real curve bends between the knots, so a row has the room from one knot too low to one too high."""
        sign = np.sign(self.results[-1] - self.results[0])
        source = columns[self.source].quantities(values[self.source])
        own = sign * columns[self.column].quantities(values[self.column])
        edges = np.concatenate([[-np.inf] * 2, sign * self.results, [np.inf] * 2])
        after = np.searchsorted(self.knots, source) + 2
        error = rounding_error(columns[self.column], own)
        is_outside = (own < edges[after - 2] - error) | (own > edges[after + 1] + error)
        return np.asarray(~np.isnan(source) & is_outside)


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
        return named(self.terms)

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
class Differs:
    """`column` never has the value that `other` has, as two places of a ranking do not."""

    form: Literal["differs"] = "differs"
    text: str
    column: str
    other: str

    @classmethod
    def of(cls, name: str, other: str) -> "Differs":
        return cls(text=f"{quoted(name)} != {quoted(other)}", column=name, other=other)

    @property
    def inputs(self) -> list[str]:
        return [self.other]

    def taken(self, values: ValuesView, columns: Columns) -> Floats:
        """The other column's values as this one would have them; NaN where it cannot."""
        own, other = (columns[name].codec for name in (self.column, self.other))
        if not (isinstance(own, LabelCodec) and isinstance(other, LabelCodec)):
            return columns[self.other].quantities(values[self.other])
        codes = {label: code for code, label in enumerate(own.labels) if label != PLACEHOLDER}
        same_labels = np.array([*(codes.get(label, np.nan) for label in other.labels), np.nan])
        return np.asarray(same_labels[positions(values[self.other], np.arange(len(other.labels) + 0.0))])

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        return np.asarray(values[self.column] == self.taken(values, columns))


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


@dataclass(frozen=True, kw_only=True)
class Mostly:
    """A rule that only a share of the rows keep. No row breaks that by itself."""

    form: Literal["mostly"] = "mostly"
    rule: Formula | Lookup | Order
    share: float  # of the rows to which it applies

    @property
    def text(self) -> str:
        return with_share(self.rule.text, self.share)

    @property
    def column(self) -> str:
        return self.rule.column

    @property
    def inputs(self) -> list[str]:
        return self.rule.inputs

    @property
    def flag(self) -> str:
        """The name under which a drawn row says whether it is an exception."""
        return derived("exception", self.column)

    def exceptions(self, values: ValuesView, columns: Columns) -> Bools:
        return self.rule.broken(values, columns)

    def broken(self, values: ValuesView, columns: Columns) -> Bools:
        return np.zeros(len(values[self.column]), bool)


@dataclass(frozen=True, kw_only=True)
class RunTotal:
    """A formula of sums over a run of one person's rows. It is set once their whole history is drawn."""

    text: str
    formula: Formula
    sums: dict[str, list[str]]  # the factors of each, by its name in the formula
    key: str | None  # the identifier that a run shares; None for all of a person's rows
    stands_in: Literal["first", "last", "filled"] = "filled"  # which of a run's rows have it


def pairs_of(name: str, source: str) -> Pairs:
    nothing = np.zeros(0)
    text = f"{quoted(name)} goes with {quoted(source)}"
    return Pairs(text=text, column=name, source=source, keys=nothing, results=nothing, weights=nothing)


def with_share(text: str, share: float) -> str:
    """Shares near 100% get the digits that tell them from it."""
    decimals = max(-int(np.floor(np.log10(100 * (1 - share)))), 0) if share < 1 else 0
    return f"{text} in {100 * share:.{decimals}f}% of rows"


Fixing = Formula | Lookup | Sum | Bands | Curve  # these give their column its value
RowRule = Lookup | Order | Cap | Formula | Implied | Bound | Sum | Bands | Curve | Differs | Pairs | Mostly
Rule = RowRule | Unique
