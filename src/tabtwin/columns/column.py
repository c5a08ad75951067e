"""A table's column as the rest of tabtwin sees it: a name, a kind and a codec."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, positions
from tabtwin.columns.codecs import LabelCodec, NumberCodec, TimeCodec, typed_labels
from tabtwin.columns.grid import DAY, Grid, find_grid, of_clock
from tabtwin.columns.label_bounds import LabelBounds
from tabtwin.columns.makers import Maker
from tabtwin.errors import TabtwinError
from tabtwin.notations.dtypes import Dtype, Scalar
from tabtwin.schema.spec import INVENTED, LABELS, ColumnSchema, Kind, Schema

MAX_CATEGORIES = 1_000_000
Values = dict[str, Floats]
ValuesView = Mapping[str, Floats]


@dataclass(frozen=True)
class SameAs:
    """Another invented column, whose value this share of the rows has too."""

    source: str
    share: float


@dataclass(frozen=True)
class PresenceCodec:
    """All that is kept of an identifier or a text: 0 where there is one."""

    form: Literal["invented"] = field(default="invented", kw_only=True)
    maker: Maker | None = None
    same_as: SameAs | None = None

    def encode(self, values: pl.Series) -> Floats:
        return np.where(values.is_null().to_numpy(), np.nan, 0.0)

    def value_of(self, given: object) -> float:
        raise TabtwinError("Its values are invented, so the only thing to ask for is that it be empty.")

    def show(self, value: float) -> Scalar:
        return "filled"


Codec = LabelCodec | NumberCodec | TimeCodec | PresenceCodec


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    reason: str
    codec: Codec
    bounds: tuple[float, float] | None = None  # only what the owner declared
    label_bounds: LabelBounds | None = None

    @property
    def grid(self) -> Grid | None:
        """None for a column that is no quantity."""
        return self.codec.grid if isinstance(self.codec, NumberCodec | TimeCodec) else None

    @property
    def codes(self) -> Floats:
        return self.codec.codes if isinstance(self.codec, NumberCodec) else np.zeros(0)

    def quantities(self, values: Floats) -> Floats:
        """The values, with NaN for the codes that mean missing."""
        return np.where(positions(values, self.codes) >= 0, np.nan, values) if len(self.codes) else values

    def days(self, values: Floats) -> Floats:
        return self.codec.day_of(values) if isinstance(self.codec, TimeCodec) else values

    @property
    def is_flag(self) -> bool:
        """Whether its labels are 0 and 1, or false and true, so that it can be added up."""
        return isinstance(self.codec, LabelCodec) and set(self.codec.labels) == {0, 1}

    def numbers(self, values: Floats) -> Floats:
        """The quantities, or a flag's zeros and ones. A flag has two codes, so this is also its own inverse."""
        if isinstance(self.codec, LabelCodec):
            return 1 - values if self.codec.labels[0] else values
        return self.quantities(values)

    def value_of(self, given: object) -> float:
        try:
            return np.nan if given is None else self.codec.value_of(given)
        except TabtwinError as error:
            raise TabtwinError(f"Column {self.name!r}: {error}") from None


def build_columns(frame: pl.DataFrame, schema: Schema) -> dict[str, Column]:
    """Codecs for the rows as they are: every label is listed, the commonest first."""
    return {name: _build(frame[name], column) for name, column in schema.columns.items()}


def encode(frame: pl.DataFrame, columns: dict[str, Column]) -> Values:
    return {name: column.codec.encode(frame[name]) for name, column in columns.items()}


def _build(values: pl.Series, declared: ColumnSchema) -> Column:
    kind = declared.kind or "category"
    if kind in INVENTED:
        return Column(values.name, kind, declared.reason, PresenceCodec())
    if kind in LABELS:
        return Column(values.name, kind, declared.reason, _label_codec(values, declared))
    column = Column(values.name, kind, declared.reason, quantity_codec(Dtype.of(values), declared))
    assert isinstance(column.codec, NumberCodec | TimeCodec)
    codec = column.codec
    if isinstance(codec, TimeCodec) and codec.dtype.zone:
        local = replace(codec, local=True)
        codec = local if not np.nansum(local.encode(values) % DAY) else codec
    if isinstance(codec, NumberCodec) and codec.integer and not len(codec.codes):
        codec = replace(codec, origin=_origin(values))
    if codec.grid == Grid():
        dates = isinstance(codec, TimeCodec) and codec.has_days
        quantities = column.quantities(codec.encode(values))
        grid = find_grid(quantities, dates=dates)
        codec = replace(codec, grid=of_clock(grid, quantities) if isinstance(codec, TimeCodec) else grid)
    if kind == "integer" and codec.grid.decimals != 0:
        codec = replace(codec, grid=Grid(0))
    return with_bounds(replace(column, codec=codec), declared)


def _origin(values: pl.Series) -> int:
    """A round number to count from, where floats would blur whole numbers that lie close together."""
    ends = values.filter(values.cast(pl.Float64).abs() >= 2**53).sort()
    if len(ends) <= values.count() / 2 or ends[-1] - ends[0] > 10**13:
        return 0
    unit = 10 ** len(str(ends[-1] - ends[0]))
    return int(ends[len(ends) // 2] // (10 * unit) * (10 * unit))


def quantity_codec(dtype: Dtype, declared: ColumnSchema) -> NumberCodec | TimeCodec:
    if declared.kind == "datetime":
        return TimeCodec(dtype, Grid())
    codes = np.unique([float(code) for code in declared.missing if not isinstance(code, str)])
    return NumberCodec(dtype.is_integer and not declared.decimals, Grid(declared.decimals), codes)


def with_bounds(column: Column, declared: ColumnSchema) -> Column:
    if declared.bounds is None:
        return column
    low, high = (column.value_of(bound) for bound in declared.bounds)
    if not low <= high:
        raise TabtwinError(f"The bounds of column {column.name!r} must be [low, high]. Correct the schema.")
    if declared.bounds_by:
        own = LabelBounds(source=declared.bounds_by, of_labels=declared.label_bounds, others=(low, high))
        column = replace(column, label_bounds=own)
    return replace(column, bounds=(low, high))


def within_label_bounds(
    column: Column,
    values: ValuesView,
    columns: Mapping[str, Column],
    move: Literal["clamp", "stretch", "shrink"] = "clamp",
) -> Floats:
    """A column's values, moved by the bounds of each row's label if it has such. Codes for missing stay."""
    own = values[column.name]
    bounds = column.label_bounds
    if bounds is None or bounds.source not in values:
        return own
    codec = columns[bounds.source].codec
    assert isinstance(codec, LabelCodec)
    assert column.grid
    ends = bounds.ends(codec, values[bounds.source])
    moved = np.clip(column.grid.snap(bounds.shrunk(own, ends)) if move == "shrink" else own, *ends)
    moved = bounds.stretched(moved, ends) if move == "stretch" else moved
    return np.where(np.isnan(column.quantities(own)), own, moved)


def declared_labels(name: str, declared: ColumnSchema, dtype: Dtype) -> pl.Series:
    labels = typed_labels(declared.values or [], dtype)
    if labels.has_nulls():
        wrong = (declared.values or [])[labels.is_null().arg_true()[0]]
        raise TabtwinError(
            f"Column {name!r} holds {dtype.name} values, so {wrong!r} cannot be one. Correct the schema."
        )
    return labels.unique(maintain_order=True)


def _label_codec(values: pl.Series, declared: ColumnSchema) -> LabelCodec:
    counts = values.drop_nulls().alias("label").value_counts().sort(["count", "label"], descending=[True, False])
    if counts.height > MAX_CATEGORIES:
        raise TabtwinError(
            f"Column {values.name!r} has {counts.height:,} categories; the limit is {MAX_CATEGORIES:,}. "
            'In a schema file, give it the kind "identifier", "text" or "drop".'
        )
    listed = declared_labels(values.name, declared, Dtype.of(values))
    labels = pl.concat([counts["label"], listed.alias("label")]).unique(maintain_order=True)
    return LabelCodec(Dtype.of(values), labels.to_physical().to_list())
