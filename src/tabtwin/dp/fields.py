"""How a column or a variable is scaled into a field of a regression's release. All of it is public."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, positions
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.dp.moments import FieldLayout


@dataclass(frozen=True)
class ColumnField:
    """One column in a regression. A number's value is `middle` + `half` x its scaled value."""

    column: Column
    middle: float = 0.0
    half: float = 1.0
    levels: int = 0  # for a label of three or more; one of two is a number that is 0 or 1
    fill: float | None = None  # the imputed mean, scaled
    mean: float = 0.0  # taken off, and then divided by `sd`, to standardise
    sd: float = 1.0

    @classmethod
    def of(cls, column: Column, low: float, high: float) -> "ColumnField":
        if not isinstance(column.codec, LabelCodec):
            return cls(column, middle=low / 2 + high / 2, half=high / 2 - low / 2 or max(abs(low), 1.0))
        count = len(column.codec.labels)
        return cls(column, middle=0.5, half=0.5) if count <= 2 else cls(column, levels=count)

    @property
    def is_label(self) -> bool:
        return isinstance(self.column.codec, LabelCodec)

    def scaled(self, values: Floats) -> Floats:
        scaled = values if self.levels else (values - self.middle) / self.half
        return scaled if self.fill is None else np.where(np.isnan(scaled), self.fill, scaled)


def layout_of_columns(fields: list[ColumnField]) -> FieldLayout:
    return FieldLayout(
        levels=[field.levels for field in fields], binary=[field.is_label and not field.levels for field in fields]
    )


@dataclass(frozen=True)
class VariableField:
    """A variable's quantity, or else which of its levels it has, where one more level stands for "a quantity"."""

    domain: DiscreteDomain
    variable: int
    choices: int  # 0 for the quantity

    @property
    def half(self) -> float:
        return self.domain.step * (self.domain.points - 1) / 2

    def scaled(self, values: Floats) -> Floats:
        level = positions(values, self.domain.levels)
        if not self.choices:
            return np.where(level >= 0, 0, np.nan_to_num((values - self.domain.origin) / (self.half or 1) - 1))
        codes = level % self.choices if self.domain.points else np.maximum(level, 0)
        return np.asarray(codes if self.choices > 2 else 2.0 * codes - 1, float)

    def restored(self, scaled: Floats, earlier: Floats) -> Floats:
        """`earlier` is infinite where the row is still to get its quantity."""
        if self.choices:
            codes = scaled if self.choices > 2 else scaled > 0
            return np.asarray(np.append(self.domain.levels, np.inf)[codes.astype(int)])
        values = self.domain.grid.snap(self.domain.origin + (np.clip(scaled, -1, 1) + 1) * self.half)
        return np.where(np.isinf(earlier), values, earlier)


def layout_of_variables(fields: list[VariableField]) -> FieldLayout:
    return FieldLayout(
        levels=[field.choices if field.choices > 2 else 0 for field in fields],
        binary=[field.choices in (1, 2) for field in fields],
    )
