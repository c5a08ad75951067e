"""Polars dtypes as plain data, and the few dtypes that tabtwin works in."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from tabtwin.errors import TabtwinError, warn
from tabtwin.notations.composite.json_text import encoded

Scalar = bool | int | float | str
_INTEGERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
_TEXTS = ("String", "Categorical", "Enum")
_PLAIN = (*_INTEGERS, "Int128", "UInt128", "Float16", "Float32", "Float64", "Boolean", "Date", "Time", "Null", *_TEXTS)
_NESTED = ("List", "Array", "Struct", "Map")
UNKNOWN = "Unknown"
UUID_GROUPS = "^(.{8})(.{4})(.{4})(.{4})(.{12})$"
FLOAT_DIGITS = 15
MAX_CELL = 131_072  # characters


@dataclass(frozen=True)
class Dtype:
    name: str
    unit: Literal["ns", "us", "ms"] = "us"
    zone: str | None = None
    precision: int = 38
    scale: int = 0
    categories: list[Scalar] = field(default_factory=list)
    inner: dict[str, "Dtype"] = field(default_factory=dict)  # a struct's fields, or what a list or a map holds
    size: int = 0  # of an array

    @classmethod
    def of(cls, values: pl.Series) -> "Dtype":
        return cls._of(values.dtype)

    @classmethod
    def _of(cls, dtype: Any) -> "Dtype":
        if isinstance(dtype, pl.BaseExtension):
            return cls._of(dtype.ext_storage())
        name = dtype.base_type().__name__
        if isinstance(dtype, pl.Datetime | pl.Duration):
            return cls(name, dtype.time_unit, getattr(dtype, "time_zone", None))
        if isinstance(dtype, pl.Decimal):
            return cls(name, precision=dtype.precision or 38, scale=dtype.scale)
        if name in _NESTED:
            return cls._nested(name, dtype)
        if name not in (*_PLAIN, "Binary"):
            return cls(UNKNOWN)
        return cls(name, categories=dtype.categories.to_list() if isinstance(dtype, pl.Enum) else [])

    @classmethod
    def _nested(cls, name: str, dtype: Any) -> "Dtype":
        held = {"key": dtype.key, "value": dtype.value} if name == "Map" else {"item": getattr(dtype, "inner", None)}
        inner = {key: cls._of(one) for key, one in (dtype.to_schema() if name == "Struct" else held).items()}
        if any(one.name in (UNKNOWN, "Binary", "Duration") for one in inner.values()):  # these do not pass through JSON
            return cls(UNKNOWN)
        # A list of categories could hold labels that may not be passed on.
        inner = {key: Dtype("String") if one.is_text else one for key, one in inner.items()}
        return cls(name, inner=inner, size=getattr(dtype, "size", 0))

    @property
    def is_nested(self) -> bool:
        return self.name in _NESTED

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
            case "Binary":
                return pl.Binary()
            case "List":
                return pl.List(self.inner["item"].polars)
            case "Array":
                return pl.Array(self.inner["item"].polars, self.size)
            case "Struct":
                return pl.Struct({key: one.polars for key, one in self.inner.items()})
            case "Map":
                return pl.Map(self.inner["key"].polars, self.inner["value"].polars)
        if self.name not in _PLAIN:
            raise TabtwinError(f"There is no column type {self.name!r}.")
        dtype: pl.DataType = getattr(pl, self.name)()
        return dtype

    def cast(self, values: pl.Series) -> pl.Series:
        if self.name == "Null":
            return pl.Series(values.name, [None] * len(values), pl.Null)
        with contextlib.suppress(pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError):
            if (cast := self._converted(values)).null_count() == values.null_count():
                return cast
        # Fresh identifiers can outgrow a small integer type, and are in no list of categories.
        if self.name != "Enum":
            warn(f"Column {values.name!r} has values that {self.name} cannot hold, so it is {values.dtype}.")
        return values

    def _with_lists(self) -> "Dtype":
        """Polars decodes JSON into lists, and not into arrays."""
        inner = {key: Dtype._with_lists(one) for key, one in self.inner.items()}
        return replace(self, name="List" if self.name == "Array" else self.name, inner=inner)

    def _converted(self, values: pl.Series) -> pl.Series:
        if self.is_nested:
            return values.cast(pl.String).str.json_decode(self._with_lists().polars).cast(self.polars)
        if self.name == "Binary":
            texts = values.cast(pl.String)
            as_bytes = texts.str.replace_all("-", "", literal=True).str.decode("hex", strict=False)
            return as_bytes.fill_null(texts.cast(pl.Binary))
        if self.name == "Decimal" and values.dtype.is_float():  # or the float's binary error would fill further digits
            return values.cast(pl.String).cast(self.polars, strict=False)
        return values.cast(self.polars, strict=False)


def is_overlong(values: pl.Series) -> pl.Series:
    if values.dtype != pl.String or not (values.str.len_bytes() > MAX_CELL).any():
        return pl.repeat(False, len(values), eager=True)
    return (values.str.head(MAX_CELL + 1).str.len_chars() > MAX_CELL).fill_null(False)


def outgrows_floats(values: pl.Series) -> bool:
    """Whether decimals have more digits than a float holds."""
    if not isinstance(values.dtype, pl.Decimal) or values.dtype.precision <= FLOAT_DIGITS:
        return False
    digits = values.cast(pl.String).str.replace_all("[-.]", "").str.strip_chars("0")
    return bool((digits.str.len_bytes() > FLOAT_DIGITS).any())


def widened(values: pl.Series) -> pl.Series:
    """The same values in one of the dtypes that tabtwin works in. Nested ones are JSON, and bytes are hexadecimal."""
    if isinstance(values.dtype, pl.BaseExtension):
        values = values.ext.storage()
    dtype = values.dtype
    if Dtype.of(values).name == UNKNOWN:
        return pl.repeat(None, len(values), dtype=pl.String, eager=True).alias(values.name)
    if dtype.is_nested():
        return encoded(values)
    if dtype == pl.Binary:
        return values.bin.head(MAX_CELL // 2 + 1).bin.encode("hex").str.replace(UUID_GROUPS, "$1-$2-$3-$4-$5")
    if dtype.is_integer():
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == values.null_count() else values.cast(pl.String)
    if dtype.is_numeric():
        # By way of text, so that the 32-bit 0.1 becomes 0.1 and not 0.10000000149.
        return (values if dtype == pl.Float64 else values.cast(pl.String).cast(pl.Float64)).fill_nan(None)
    return values if dtype.is_temporal() or dtype == pl.Boolean else values.cast(pl.String)
