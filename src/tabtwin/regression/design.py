"""The model's terms in the user's units, and their place in the released sums."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column
from tabtwin.dp.moments import Fields
from tabtwin.errors import TabtwinError

INTERCEPT = "intercept"
MOST_TERMS = 150


@dataclass(frozen=True)
class Field:
    """One column in a regression. A number's value is `middle` + `half` x its scaled value."""

    column: Column
    middle: float = 0.0
    half: float = 1.0
    levels: int = 0  # for a label of three or more; one of two is a number that is 0 or 1
    fill: float | None = None  # the imputed mean, scaled
    mean: float = 0.0  # taken off, and then divided by `sd`, to standardise
    sd: float = 1.0

    @classmethod
    def of(cls, column: Column, low: float, high: float) -> "Field":
        if not isinstance(column.codec, LabelCodec):
            return cls(column, low / 2 + high / 2, high / 2 - low / 2 or max(abs(low), 1.0))
        count = len(column.codec.labels)
        return cls(column, 0.5, 0.5) if count <= 2 else cls(column, levels=count)

    @property
    def is_label(self) -> bool:
        return isinstance(self.column.codec, LabelCodec)

    def scaled(self, values: Floats) -> Floats:
        scaled = values if self.levels else (values - self.middle) / self.half
        return scaled if self.fill is None else np.where(np.isnan(scaled), self.fill, scaled)

    def term(self, code: int) -> str:
        """As in statsmodels: a two-valued column of 0 and 1, or false and true, keeps its own name."""
        codec = self.column.codec
        if not isinstance(codec, LabelCodec) or codec.labels == [0, 1]:
            return self.column.name
        return f"{self.column.name}[{codec.show(min(code, len(codec.labels) - 1)) if codec.labels else ''}]"


@dataclass(frozen=True)
class Design:
    """Scaled terms are `matrix`' z, and the scaled target is `target`' z."""

    fields: list[Field]
    names: list[str]
    matrix: Floats
    target: Floats
    to_units: Floats  # from scaled slopes to coefficients, with `offset` added
    offset: Floats
    intercept: bool

    @property
    def layout(self) -> Fields:
        return layout_of(self.fields)

    def predict(self, slopes: Floats, scaled: Floats) -> Floats:
        """From scaled fields, with any value in the target's place."""
        z = self.layout.coordinates(scaled)
        return np.asarray(self.fields[-1].half * (self.matrix @ slopes) @ z + self.fields[-1].middle * self.intercept)


def layout_of(fields: list[Field]) -> Fields:
    return Fields([field.levels for field in fields], [field.is_label and not field.levels for field in fields])


def make_design(fields: list[Field], *, intercept: bool) -> Design:
    """Each term is slope x z[coordinate] + shift. An intercept takes up the shifts, for a stable solve."""
    layout = layout_of(fields)
    goal = fields[-1]
    terms: list[tuple[str, int, float, float]] = [(INTERCEPT, 0, 1.0, 0.0)] if intercept else []
    has_constant = intercept
    for field, block in zip(fields[:-1], layout.blocks, strict=False):
        if field.levels:
            terms += [(field.term(code), block.start + code, 1.0, 0.0) for code in range(has_constant, field.levels)]
        else:
            if field.is_label and not has_constant and field.term(0) != field.term(1):
                terms.append((field.term(0), block.start, -0.5, 0.5))
                has_constant = True
            terms.append((field.term(1), block.start, field.half / field.sd, (field.middle - field.mean) / field.sd))
        has_constant |= bool(field.levels)
    names = [name for name, *_ in terms]
    if len(set(names)) < len(names):
        raise TabtwinError(f"Two terms would have the same name; a column may not be called {INTERCEPT!r}. Rename it.")
    if layout.width > MOST_TERMS:
        raise TabtwinError(
            f"The regression has {layout.width:,} terms; the limit is {MOST_TERMS}. Name fewer with --features."
        )
    matrix = np.zeros((layout.width, len(terms)))
    to_units = np.zeros((len(terms), len(terms)))
    for at, (_, coordinate, slope, shift) in enumerate(terms):
        matrix[coordinate, at] = 1
        to_units[at, at] = goal.half / slope
        if intercept:
            to_units[0, at] -= goal.half * shift / slope
        else:
            matrix[0, at] += shift / slope
    target = np.zeros(layout.width)
    offset = np.zeros(len(terms))
    target[-1] = 1
    if intercept:
        offset[0] = goal.middle
    else:
        target[0] = goal.middle / goal.half
    return Design(fields, names, matrix, target, to_units, offset, intercept)
