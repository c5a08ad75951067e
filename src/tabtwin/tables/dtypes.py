"""Polars dtypes as plain data, and the few dtypes that tabtwin works in."""

import contextlib
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from tabtwin.errors import TabtwinError, warn

Scalar = bool | int | float | str
_INTEGERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
_TEXTS = ("String", "Categorical", "Enum")
_PLAIN = (*_INTEGERS, "Int128", "Float16", "Float32", "Float64", "Boolean", "Date", "Time", "Null", *_TEXTS)


@dataclass(frozen=True)
class Dtype:
    name: str
    unit: Literal["ns", "us", "ms"] = "us"
    zone: str | None = None
    precision: int = 38
    scale: int = 0
    categories: list[Scalar] = field(default_factory=list)

    @classmethod
    def of(cls, values: pl.Series) -> "Dtype":
        dtype = values.dtype
        name = dtype.base_type().__name__
        if isinstance(dtype, pl.Datetime | pl.Duration):
            return cls(name, dtype.time_unit, getattr(dtype, "time_zone", None))
        if isinstance(dtype, pl.Decimal):
            return cls(name, precision=dtype.precision or 38, scale=dtype.scale)
        if name not in _PLAIN:
            raise TabtwinError(f"Column {values.name!r} holds {name} values. Flatten it, or leave it out.")
        return cls(name, categories=dtype.categories.to_list() if isinstance(dtype, pl.Enum) else [])

    @property
    def is_text(self) -> bool:
        return self.name in _TEXTS

    @property
    def is_integer(self) -> bool:
        return self.name in _INTEGERS

    @property
    def polars(self) -> pl.DataType:
        match self.name:
            case "Datetime":
                return pl.Datetime(self.unit, self.zone)
            case "Duration":
                return pl.Duration(self.unit)
            case "Decimal":
                return pl.Decimal(self.precision, self.scale)
            case "Enum":
                return pl.Enum([str(category) for category in self.categories])
        if self.name not in _PLAIN:
            raise TabtwinError(f"There is no column type {self.name!r}.")
        dtype: pl.DataType = getattr(pl, self.name)()
        return dtype

    def cast(self, values: pl.Series) -> pl.Series:
        if self.name == "Null":
            return pl.Series(values.name, [None] * len(values), pl.Null)
        with contextlib.suppress(pl.exceptions.InvalidOperationError):
            if (cast := values.cast(self.polars, strict=False)).null_count() == values.null_count():
                return cast
        # Fresh identifiers can outgrow a small integer type, and are in no list of categories.
        if self.name != "Enum":
            warn(f"Column {values.name!r} has values that {self.name} cannot hold, so it is {values.dtype}.")
        return values


def widened(values: pl.Series) -> pl.Series:
    """The same values in one of the dtypes that tabtwin works in."""
    dtype = values.dtype
    if dtype.is_integer():
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == values.null_count() else values.cast(pl.String)
    if dtype.is_numeric():
        # By way of text, so that the 32-bit 0.1 becomes 0.1 and not 0.10000000149.
        return (values if dtype == pl.Float64 else values.cast(pl.String).cast(pl.Float64)).fill_nan(None)
    return values if dtype.is_temporal() or dtype == pl.Boolean else values.cast(pl.String)
