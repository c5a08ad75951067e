"""The model's terms in the user's units, and their place in the released sums."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tabtwin.arguments import argument
from tabtwin.arrays import Floats
from tabtwin.columns.codecs import LabelCodec
from tabtwin.dp.fields import ColumnField, layout_of_columns
from tabtwin.dp.moments import FieldLayout
from tabtwin.errors import TabtwinError

INTERCEPT = "intercept"
MOST_TERMS = 150


class ScaledTerm(NamedTuple):
    """Its value is slope x z[coordinate] + shift."""

    name: str
    coordinate: int
    slope: float = 1.0
    shift: float = 0.0


@dataclass(frozen=True, kw_only=True)
class ScaledDesign:
    """Scaled terms are `matrix`' z, and the scaled target is `target`' z."""

    fields: list[ColumnField]
    names: list[str]
    matrix: Floats
    target: Floats
    to_units: Floats  # from scaled slopes to coefficients, with `offset` added
    offset: Floats
    intercept: bool

    @property
    def layout(self) -> FieldLayout:
        return layout_of_columns(self.fields)

    def predict(self, slopes: Floats, scaled: Floats) -> Floats:
        """From scaled fields, with any value in the target's place."""
        z = self.layout.coordinates(scaled)
        return np.asarray(self.fields[-1].half * (self.matrix @ slopes) @ z + self.fields[-1].middle * self.intercept)


def make_design(fields: list[ColumnField], *, intercept: bool) -> ScaledDesign:
    """An intercept takes up the terms' shifts, for a stable solve."""
    layout = layout_of_columns(fields)
    goal = fields[-1]
    terms = _terms(fields, intercept=intercept)
    names = [term.name for term in terms]
    if len(set(names)) < len(names):
        raise TabtwinError(f"Two terms would have the same name; a column may not be called {INTERCEPT!r}. Rename it.")
    if layout.width > MOST_TERMS:
        raise TabtwinError(
            f"The regression has {layout.width:,} terms; the limit is {MOST_TERMS}. "
            f"Name fewer with {argument('features')}."
        )
    matrix = np.zeros((layout.width, len(terms)))
    to_units = np.zeros((len(terms), len(terms)))
    for position, term in enumerate(terms):
        matrix[term.coordinate, position] = 1
        to_units[position, position] = goal.half / term.slope
        if intercept:
            to_units[0, position] -= goal.half * term.shift / term.slope
        else:
            matrix[0, position] += term.shift / term.slope
    target = np.zeros(layout.width)
    target[-1] = 1
    offset = np.zeros(len(terms))
    if intercept:
        offset[0] = goal.middle
    else:
        target[0] = goal.middle / goal.half
    return ScaledDesign(
        fields=fields, names=names, matrix=matrix, target=target, to_units=to_units, offset=offset, intercept=intercept
    )


def _terms(fields: list[ColumnField], *, intercept: bool) -> list[ScaledTerm]:
    """With no intercept, the first label keeps all its levels, as in statsmodels."""
    terms = [ScaledTerm(INTERCEPT, 0)] if intercept else []
    has_constant = intercept
    for field, block in zip(fields[:-1], layout_of_columns(fields).blocks, strict=False):
        if field.levels:
            terms += [ScaledTerm(_name(field, code), block.start + code) for code in range(has_constant, field.levels)]
            has_constant = True
            continue
        if field.is_label and not has_constant and _name(field, 0) != _name(field, 1):
            terms.append(ScaledTerm(_name(field, 0), block.start, slope=-0.5, shift=0.5))
            has_constant = True
        shift = (field.middle - field.mean) / field.sd
        terms.append(ScaledTerm(_name(field, 1), block.start, slope=field.half / field.sd, shift=shift))
    return terms


def _name(field: ColumnField, code: int) -> str:
    """As in statsmodels: a two-valued column of 0 and 1, or false and true, keeps its own name."""
    codec = field.column.codec
    if not isinstance(codec, LabelCodec) or codec.labels == [0, 1]:
        return field.column.name
    label = codec.show(min(code, len(codec.labels) - 1)) if codec.labels else ""
    return f"{field.column.name}[{label}]"
