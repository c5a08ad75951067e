"""The columns that let a rule about one row speak of a history: `previous(x)`, `change(x)` and `is_last()`."""

from dataclasses import replace

import numpy as np

from tabtwin.arrays import Floats, same
from tabtwin.columns.codecs import LabelCodec, NumberCodec
from tabtwin.columns.column import Column, Values, ValuesView
from tabtwin.columns.grid import Grid
from tabtwin.notations.dtypes import Dtype
from tabtwin.rules.kinds import DERIVED, Columns, Rule, derived
from tabtwin.rules.occurrences import Occurrence
from tabtwin.schema.sequences import Sequences

FUNCTIONS = ("previous", "change", "is_last")
IS_LAST = derived("is_last")


def previous(name: str) -> str:
    return derived("previous", name)


def change(name: str) -> str:
    return derived("change", name)


def names_in(rule: Rule | Occurrence) -> list[str]:
    return [rule.column, *rule.inputs]


def needs_row_before(rule: Rule | Occurrence) -> bool:
    return any(name.startswith(DERIVED) and name != IS_LAST for name in names_in(rule))


def number_column(name: str, grid: Grid | None = None, codes: Floats | None = None) -> Column:
    return Column(name, "number", "", NumberCodec(False, grid or Grid(), np.zeros(0) if codes is None else codes))


def label_column(name: str, count: int) -> Column:
    return Column(name, "category", "", LabelCodec(Dtype("Int64"), list(range(count))))


def with_derived_columns(columns: Columns) -> Columns:
    extended = dict(columns)
    for name, column in columns.items():
        extended[previous(name)] = replace(column, name=previous(name), bounds=None)
        extended[change(name)] = number_column(change(name), Grid(column.grid.decimals if column.grid else 0))
    extended[IS_LAST] = Column(IS_LAST, "boolean", "", LabelCodec(Dtype("Boolean"), [False, True]))
    return extended


def change_between(column: Column, before: Floats, now: Floats) -> Floats:
    """A quantity's difference. For any other column, 0 where it is the same and 1 where it is not."""
    if column.grid is None:
        return (~same(before, now)).astype(float)
    difference = Grid(column.grid.decimals).snap(column.quantities(now) - column.quantities(before))
    return np.where(same(before, now), 0, difference)


def derived_values(values: ValuesView, columns: Columns, sequences: Sequences) -> Values:
    """In a first row, `previous` and `change` are empty."""
    extra: Values = {IS_LAST: sequences.is_last.astype(float)}
    for name in values:
        before = sequences.previous(values[name])
        extra[previous(name)] = before
        extra[change(name)] = np.where(sequences.positions, change_between(columns[name], before, values[name]), np.nan)
    return extra
