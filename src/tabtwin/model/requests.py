"""What a user asks of the rows: values, ranges, missing, or equal classes."""

import functools
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tabtwin.arguments import argument
from tabtwin.arrays import Ints, Range
from tabtwin.columns.codecs import LabelCodec, TimeCodec
from tabtwin.columns.column import Column
from tabtwin.columns.grid import DAY
from tabtwin.errors import TabtwinError, unknown
from tabtwin.model.table_model import TableModel
from tabtwin.notations.composite.codes import CODE, Codes
from tabtwin.rules.allowed import Allowed
from tabtwin.schema.spec import INVENTED
from tabtwin.tables.frames import from_columns
from tabtwin.tables.names import inner_name
from tabtwin.tables.splitting import split_like
from tabtwin.tables.table import Layout

MOST_BALANCED_CLASSES = 200
LONGEST_NAME = 10_000
TRIAL_DRAWS = 64  # that show whether a marginal can meet a condition
Conditions = dict[str, Allowed]


@dataclass(frozen=True)
class Request:
    conditions: Conditions = field(default_factory=dict)
    balanced: str | None = None
    classes: Allowed | None = None
    counts: Ints | None = None  # of each class, if they are not to be equal

    @property
    def asks(self) -> bool:
        return bool(self.conditions or self.balanced)

    def classes_at(self, places: Ints) -> Ints:
        if self.counts is not None:
            return np.searchsorted(np.cumsum(self.counts), places, "right")
        return places % (1 if self.classes is None else len(self.classes.low))

    def for_class(self, position: int) -> Conditions:
        if self.balanced is None or self.classes is None:
            return self.conditions
        return {**self.conditions, self.balanced: Allowed.of([self.classes.low[position]])}


def parse_where(texts: Iterable[str], model: TableModel) -> dict[str, list[Any]]:
    """COL=VALUE, COL=LOW..HIGH and COL= as the library's `where`. Repeats of a column are alternatives."""
    where: dict[str, list[Any]] = {}
    for text in texts:
        name, value = name_and_value(text, model.layout)
        codec = model.columns[name].codec if name in model.columns else None
        low, dots, high = value.partition("..")
        wanted: object
        if value in codec.labels if isinstance(codec, LabelCodec) else value and codec is None:
            wanted = value
        elif dots:
            wanted = (low.strip() or None, high.strip() or None)
        else:
            wanted = value.strip() or None
        where.setdefault(name, []).append(wanted)
    return where


def name_and_value(text: str, layout: Layout) -> tuple[str, str]:
    """A column's name may itself hold an equals sign."""
    splits = [(text[:place], text[place + 1 :]) for place, letter in enumerate(text[:LONGEST_NAME]) if letter == "="]
    if not splits:
        raise TabtwinError(f"{argument('where')} takes COL=VALUE, COL=LOW..HIGH or COL= (missing), not {text[:80]!r}.")
    names = dict.fromkeys([*layout.whole_names(), *(column.name for column in layout.columns)])
    known = [(name, value) for name, value in splits if name in names or name.strip() in names]
    name, value = (known or splits)[0]
    if name not in names:
        name = inner_name(name.strip())
    if name not in names:
        raise unknown("column", name, names)
    return name, value


def make_request(model: TableModel, where: Mapping[Any, object] | None, balance: object) -> Request:
    if where is not None and not isinstance(where, Mapping):
        raise TabtwinError('`where` takes a dict, such as {"sex": "F", "age": (30, 40), "fee": None}.')
    conditions = {}
    for label, wanted in (where or {}).items():
        options = list(wanted) if isinstance(wanted, list | set | frozenset | range) else [wanted]
        if not options:
            raise TabtwinError(f"The condition on {label!r} lists no value.")
        for name, own in _by_column(model, label, options).items():
            conditions[name] = functools.reduce(
                operator.or_, (_allowed(model, model.columns[name], one) for one in own)
            )
    if balance is None:
        return Request(conditions)
    column = model.columns[model.layout.name_of(balance)]
    return Request(conditions, column.name, _classes(model, column, conditions.get(column.name)))


def _by_column(model: TableModel, label: object, options: list[object]) -> dict[str, list[object]]:
    """A condition on a composite cell is one on its parts."""
    composite = model.layout.composite_of(label)
    if composite and isinstance(composite.structure, Codes):
        codes: list[object] = [one for one in options if isinstance(one, str) and one in composite.structure.codes]
        if not codes:
            return {composite.whole.name: options, composite.parts[CODE]: [None]}
        if len(codes) < len(options):
            raise TabtwinError(f"A condition on {label!r} may name its codes or its values, but not both.")
        return {composite.parts[CODE]: codes}
    if composite and len(options) == 1 and isinstance(options[0], str | None):
        cell = from_columns([pl.Series(composite.whole.name, options, pl.String)], parse=False)
        parts = split_like(cell, model.layout.composites).frame
        return {values.name: values.to_list() for values in parts.get_columns()}
    return {model.layout.name_of(label): options}


def _classes(model: TableModel, column: Column, condition: Allowed | None) -> Allowed:
    marginal = model.variables.column_marginal(column.name)
    classes = None if marginal is None or column.kind in INVENTED else marginal.outcomes
    if classes is None or len(classes) > MOST_BALANCED_CLASSES:
        raise TabtwinError(
            f"Column {column.name!r} is not one of at most {MOST_BALANCED_CLASSES} classes, so it cannot be balanced."
        )
    classes = classes[~np.isnan(classes)]
    if condition:
        classes = classes[condition.holds(classes, column)]
    if not len(classes):
        raise TabtwinError(f"Column {column.name!r} has no class to balance.")
    return Allowed.of(classes)


def _allowed(model: TableModel, column: Column, wanted: object) -> Allowed:
    """One alternative of a condition. It is refused at once if the column's marginal cannot meet it."""
    if isinstance(wanted, tuple):
        allowed = _range(model, column, wanted)
    else:
        is_missing = wanted is None or (isinstance(wanted, float) and np.isnan(wanted))
        allowed = Allowed.of([np.nan if is_missing else _value(model, column, wanted)])
    marginal = model.variables.column_marginal(column.name)
    if marginal is None:
        return allowed
    trial = Range(np.repeat(allowed.low, TRIAL_DRAWS), np.repeat(allowed.high, TRIAL_DRAWS))
    drawn, chance = marginal.draw_within(trial, np.random.default_rng(0))
    if chance[0] > 0 and allowed.holds(drawn, column).any():
        return allowed
    is_missing = bool(np.isnan(allowed.low[0]))
    reason = "it is never missing" if is_missing else "the model has no such value"
    if column.grid and column.grid.decimals is None and allowed.low[0] == allowed.high[0]:
        reason = "in a column of full precision, ask for a range"
    if marginal.bins and not is_missing:
        reason += " (its values run from {} to {})".format(*map(column.codec.show, marginal.bins.span))
    raise TabtwinError(f"No row can have {column.name!r} as {'missing' if wanted is None else repr(wanted)}: {reason}.")


def _value(model: TableModel, column: Column, wanted: object) -> float:
    """A value as the library has it, or as the table's file spells it."""
    try:
        return column.value_of(wanted)
    except TabtwinError:
        spelled = model.layout[column.name].read(str(wanted)) if isinstance(wanted, str | int) else None
        if spelled is None:
            raise
        return column.value_of(spelled)


def _range(model: TableModel, column: Column, ends: tuple[Any, ...]) -> Allowed:
    if len(ends) != 2:
        raise TabtwinError(f"A range for {column.name!r} is (low, high). For several values, give a list.")
    if column.grid is None:
        raise TabtwinError(f"Column {column.name!r} is a {column.kind}, which has no ranges. Name its values.")
    low = -np.inf if ends[0] is None else _value(model, column, ends[0])
    high = np.inf if ends[1] is None else _value(model, column, ends[1])
    if isinstance(column.codec, TimeCodec) and column.codec.dtype.name == "Datetime" and len(str(ends[1])) == 10:
        high += DAY - 1e-6  # a range that ends on a day includes that day
    if not low <= high:
        raise TabtwinError(f"The range for {column.name!r} runs from {ends[0]} down to {ends[1]}. Put the lower first.")
    return Allowed.between(low, high)
