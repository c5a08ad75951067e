"""What a user asks of the rows: values, ranges, missing, or equal classes."""

import functools
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabtwin.arrays import Ints, Rng
from tabtwin.columns.codecs import LabelCodec, TimeCodec
from tabtwin.columns.column import Column, Values
from tabtwin.columns.grid import DAY
from tabtwin.errors import TabtwinError, unknown
from tabtwin.model.blueprint import Blueprint, Ranges
from tabtwin.rules.allowed import Allowed
from tabtwin.rules.kinds import Lookup
from tabtwin.tables.names import inner_name

MOST_BALANCED_CLASSES = 200
Conditions = dict[str, Allowed]


@dataclass(frozen=True)
class Request:
    conditions: Conditions
    balanced: str | None = None
    classes: Allowed | None = None
    counts: Ints | None = None  # of each class, if they are not to be equal

    def with_counts(self, counts: Ints) -> "Request":
        return replace(self, counts=counts)

    def classes_at(self, places: Ints) -> Ints:
        if self.counts is not None:
            return np.searchsorted(np.cumsum(self.counts), places, "right")
        return places % (1 if self.classes is None else len(self.classes.low))

    def for_class(self, at: int) -> Conditions:
        if self.balanced is None or self.classes is None:
            return self.conditions
        return {**self.conditions, self.balanced: Allowed.of([self.classes.low[at]])}


def parse_where(texts: Iterable[str], blueprint: Blueprint) -> dict[str, list[Any]]:
    """COL=VALUE, COL=LOW..HIGH and COL= as the library's `where`. Repeats of a column are alternatives."""
    where: dict[str, list[Any]] = {}
    for text in texts:
        splits = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text[:10_000]) if letter == "="]
        if not splits:
            raise TabtwinError(f"--where takes COL=VALUE, COL=LOW..HIGH or COL= (missing), not {text[:80]!r}.")
        name, value = next(
            (split for split in splits if {split[0], split[0].strip()} & blueprint.columns.keys()), splits[0]
        )
        name = name if name in blueprint.columns else inner_name(name.strip())
        if name not in blueprint.columns:
            raise unknown("column", name, blueprint.columns)
        codec = blueprint.columns[name].codec
        literal = isinstance(codec, LabelCodec) and value in codec.labels
        low, dots, high = value.partition("..")
        ranged = (low.strip() or None, high.strip() or None)
        where.setdefault(name, []).append(value if literal else ranged if dots else value.strip() or None)
    return where


def make_request(blueprint: Blueprint, where: Mapping[Any, object] | None, balance: object) -> Request:
    if where is not None and not isinstance(where, Mapping):
        raise TabtwinError('`where` takes a dict, such as {"sex": "F", "age": (30, 40), "fee": None}.')
    conditions = {}
    for label, wanted in (where or {}).items():
        column = blueprint.columns[blueprint.layout.name_of(label)]
        options = list(wanted) if isinstance(wanted, list | set | frozenset | range) else [wanted]
        if not options:
            raise TabtwinError(f"The condition on {column.name!r} lists no value.")
        conditions[column.name] = functools.reduce(operator.or_, (_allowed(blueprint, column, one) for one in options))
    if balance is None:
        return Request(conditions)
    column = blueprint.columns[blueprint.layout.name_of(balance)]
    marginal = blueprint.own_marginal(column.name)
    classes = None if marginal is None or column.kind in ("identifier", "text") else marginal.outcomes
    if classes is None or len(classes) > MOST_BALANCED_CLASSES:
        raise TabtwinError(
            f"Column {column.name!r} is not one of at most {MOST_BALANCED_CLASSES} classes, so it cannot be balanced."
        )
    classes = classes[~np.isnan(classes)]
    if column.name in conditions:
        classes = classes[conditions[column.name].holds(classes, column)]
    if not len(classes):
        raise TabtwinError(f"Column {column.name!r} has no class to balance.")
    return Request(conditions, column.name, Allowed.of(classes))


def _allowed(blueprint: Blueprint, column: Column, wanted: object) -> Allowed:
    if isinstance(wanted, tuple):
        allowed = _range(blueprint, column, wanted)
    else:
        missing = wanted is None or (isinstance(wanted, float) and np.isnan(wanted))
        allowed = Allowed.of([np.nan if missing else _value(blueprint, column, wanted)])
    marginal = blueprint.own_marginal(column.name)
    if marginal is None:
        return allowed
    low = np.repeat(allowed.low, 64)
    high = np.repeat(allowed.high, 64)
    drawn, chance = marginal.draw_within(low, high, np.random.default_rng(0))
    if chance[0] > 0 and allowed.holds(drawn, column).any():
        return allowed
    reason = "it is never missing" if np.isnan(low[0]) else "the model has no such value"
    if column.grid and column.grid.decimals is None and low[0] == high[0]:
        reason = "in a column of full precision, ask for a range"
    if marginal.cells and not np.isnan(low[0]):
        reason += " (its values run from {} to {})".format(*map(column.codec.show, marginal.cells.span))
    raise TabtwinError(f"No row can have {column.name!r} as {'missing' if wanted is None else repr(wanted)}: {reason}.")


def _value(blueprint: Blueprint, column: Column, wanted: object) -> float:
    """A value as the library has it, or as the table's file spells it."""
    try:
        return column.value_of(wanted)
    except TabtwinError:
        spelled = blueprint.layout[column.name].read(wanted) if isinstance(wanted, str) else None
        if spelled is None:
            raise
        return column.value_of(spelled)


def _range(blueprint: Blueprint, column: Column, ends: tuple[Any, ...]) -> Allowed:
    if len(ends) != 2:
        raise TabtwinError(f"A range for {column.name!r} is (low, high). For several values, give a list.")
    if column.grid is None:
        raise TabtwinError(f"Column {column.name!r} is a {column.kind}, which has no ranges. Name its values.")
    low = -np.inf if ends[0] is None else _value(blueprint, column, ends[0])
    high = np.inf if ends[1] is None else _value(blueprint, column, ends[1])
    if isinstance(column.codec, TimeCodec) and column.codec.dtype.name == "Datetime" and len(str(ends[1])) == 10:
        high += DAY - 1e-6  # a range that ends on a day includes that day
    if not low <= high:
        raise TabtwinError(f"The range for {column.name!r} runs from {ends[0]} down to {ends[1]}. Put the lower first.")
    return Allowed.between(low, high)


def steering(blueprint: Blueprint, conditions: Conditions, rows: int, rng: Rng) -> Ranges:
    """Ranges for the generator. Each row takes one of a condition's alternatives; its weight does the rest."""
    conditions = dict(conditions)
    for step in reversed(blueprint.steps):
        if isinstance(step.fixed, Lookup) and step.column in conditions and step.fixed.source not in conditions:
            keys = step.fixed.keys[conditions[step.column].holds(step.fixed.results, blueprint.columns[step.column])]
            if len(keys) and not step.modelled:
                conditions[step.fixed.source] = Allowed.of(keys)
    wanted = {}
    for name, allowed in conditions.items():
        at = rng.integers(len(allowed.low), size=rows)
        wanted[name] = allowed.low[at], allowed.high[at]
    return as_variables(blueprint, wanted, {})


def as_variables(blueprint: Blueprint, wanted: Ranges, known: Values) -> Ranges:
    """Ranges of columns as ranges of the variables that stand for them, as far as they can be."""
    wanted = dict(wanted)
    for step in reversed(blueprint.steps):
        if step.column not in wanted or not (step.as_gap or step.own != step.column):
            continue
        low, high = wanted.pop(step.column)
        cells = blueprint.marginals[step.column].cells if step.as_gap else None
        if np.isnan(low).all():
            wanted[step.column] = low, high
        elif cells and known.keys() >= {step.column, *(order.lower for order in step.orders)}:
            gap = np.clip(step.variable(known, blueprint.columns), *cells.span)
            wanted[step.column] = gap, gap
        elif cells and len(step.orders) == 1 and not np.isnan(low).any():
            wanted.setdefault(step.orders[0].lower, (low - cells.span[1], high))
    for calendar in blueprint.calendars:
        if calendar.name in wanted:
            low, high = wanted[calendar.name]
            with np.errstate(invalid="ignore"):
                wanted[calendar.periods] = calendar.start_of(low), calendar.start_of(high)
    return wanted
