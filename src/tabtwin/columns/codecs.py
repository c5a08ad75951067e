"""A column's values as floats, with NaN for missing, and back."""

import datetime
import functools
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from tabtwin.arrays import LARGEST_NUMBER, Floats
from tabtwin.columns.grid import DAY, Grid
from tabtwin.errors import TabtwinError, unknown
from tabtwin.notations.dtypes import Dtype, Scalar

UNSEEN = -1.0  # the code of a label that the codec does not list
TICKS = {"ns": 1e9, "us": 1e6, "ms": 1e3}
LARGEST_INTEGER = 2.0**63 - 1024
INT64 = (-(2**63), 2**63 - 1)
TRUTHS = {"true": True, "false": False, "1": True, "0": False}


@dataclass(frozen=True)
class LabelCodec:
    form: Literal["labels"] = field(default="labels", kw_only=True)
    dtype: Dtype
    labels: list[Scalar]  # dates and times as their tick counts

    @functools.cached_property
    def series(self) -> pl.Series:
        dtype = self.dtype.polars
        return pl.Series(self.labels, dtype=pl.Int64 if dtype.is_temporal() else dtype, strict=False).cast(dtype)

    def encode(self, values: pl.Series) -> Floats:
        labels = self.series.cast(values.dtype) if values.dtype.is_float() else self.series
        codes = np.full(len(values), UNSEEN)
        if self.labels:
            known = pl.Series(np.arange(len(labels), dtype=float))
            codes = values.cast(labels.dtype).replace_strict(labels, known, default=UNSEEN).to_numpy()
        return np.where(values.is_null().to_numpy(), np.nan, codes)

    def decode(self, codes: Floats) -> pl.Series:
        return self.series.gather(pl.Series(codes, nan_to_null=True).cast(pl.UInt32))

    def value_of(self, given: object) -> float:
        code = float(self.encode(typed_labels([given], self.dtype))[0])
        if not code >= 0:
            raise unknown("value", given, self.series.cast(pl.String))
        return code

    def show(self, value: float) -> Scalar:
        label: object = self.series[int(value)]
        return label if isinstance(label, Scalar) else str(label)


def typed_labels(given: list[Any], dtype: Dtype) -> pl.Series:
    """What a user typed, as labels of this type; null where it is none."""
    texts = pl.Series([str(value) for value in given], dtype=pl.String)
    if dtype.name == "Boolean":
        return texts.str.to_lowercase().replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)
    if dtype.polars.is_temporal():
        codec = TimeCodec(dtype, Grid())
        return codec.decode(np.array([codec.value_of(value) for value in given]))
    if dtype.name != "String":
        texts = texts.str.strip_chars().replace({"True": "1", "False": "0"})
    return (texts.str.replace(r"\.0*$", "") if dtype.is_integer else texts).cast(dtype.polars, strict=False)


@dataclass(frozen=True)
class NumberCodec:
    form: Literal["number"] = field(default="number", kw_only=True)
    integer: bool
    grid: Grid
    codes: Floats  # numbers that mean missing
    origin: int = 0  # is taken off whole numbers that are too long for a float

    @property
    def _origin(self) -> pl.Series:
        return pl.Series([self.origin], dtype=pl.Int128)

    def encode(self, values: pl.Series) -> Floats:
        if self.origin:
            values = values.cast(pl.Int128, strict=False) - self._origin
        numbers = values.cast(pl.Float64).to_numpy()
        return np.where(np.abs(numbers) < LARGEST_NUMBER, numbers, np.nan)

    def decode(self, values: Floats) -> pl.Series:
        if not self.integer:
            return pl.Series(values, nan_to_null=True)
        whole = pl.Series(np.rint(values).clip(-LARGEST_INTEGER, LARGEST_INTEGER), nan_to_null=True).cast(pl.Int64)
        return (whole.cast(pl.Int128) + self._origin).clip(*INT64).cast(pl.Int64) if self.origin else whole

    def value_of(self, given: Any) -> float:
        try:
            return float(int(given) - self.origin if self.origin else given)
        except (TypeError, ValueError, OverflowError):
            raise TabtwinError(f"{given!r} is not a number.") from None

    def show(self, value: float) -> Scalar:
        if self.origin:
            return int(value) + self.origin
        return int(value) if value == int(value) and abs(value) < 1e15 else float(value)


@dataclass(frozen=True)
class TimeCodec:
    """Seconds since 1970 or since midnight, or a duration's length."""

    form: Literal["time"] = field(default="time", kw_only=True)
    dtype: Dtype
    grid: Grid
    local: bool = False  # count on the zone's own clock, so that local midnights stay a day apart

    @property
    def has_days(self) -> bool:
        return self.dtype.name in ("Date", "Datetime")

    @property
    def is_whole_days(self) -> bool:
        return self.dtype.name == "Date" or (self.has_days and self.grid.width >= DAY and not self.grid.offset % DAY)

    def day_of(self, values: Floats) -> Floats:
        """The midnight that each moment's day begins with, on its own zone's clock."""
        if self.dtype.zone and not self.local:
            values = replace(self, local=True).encode(self.decode(values))
        return values // DAY * DAY

    @property
    def _ticks(self) -> float:
        return TICKS["ns" if self.dtype.name == "Time" else self.dtype.unit]

    def encode(self, values: pl.Series) -> Floats:
        values = values.cast(self.dtype.polars)
        ticks = (values.dt.replace_time_zone(None) if self.local else values).to_physical().cast(pl.Int64)
        if self.dtype.name == "Date":
            return np.asarray(ticks.cast(pl.Float64).to_numpy() * DAY)
        finest = min(self._ticks, 1e6)  # a float holds no more than microseconds
        return np.asarray((ticks // int(self._ticks / finest)).cast(pl.Float64).to_numpy() / finest)

    def decode(self, values: Floats) -> pl.Series:
        if self.dtype.name == "Date":
            return pl.Series(np.rint(values / DAY), nan_to_null=True).cast(pl.Int32).cast(pl.Date)
        if self.dtype.name == "Time":
            values = values.clip(0, DAY - 1e-6)
        finest = min(self._ticks, 1e6)
        factor = int(self._ticks / finest)
        steps = pl.Series(np.rint(values * finest).clip(-LARGEST_INTEGER, LARGEST_INTEGER), nan_to_null=True)
        ticks = steps.cast(pl.Int64).clip(-(INT64[1] // factor), INT64[1] // factor) * factor
        if not self.local:
            return ticks.cast(self.dtype.polars)
        clock = ticks.cast(pl.Datetime(self.dtype.unit))
        zone = self.dtype.zone
        later = clock.dt.offset_by("1h").dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").fill_null(later)

    def value_of(self, given: Any) -> float:
        try:
            if self.dtype.name == "Duration":
                return float(given.total_seconds() if isinstance(given, datetime.timedelta) else given)
            if self.dtype.name == "Time":
                return float(self.encode(pl.Series([datetime.time.fromisoformat(str(given))]))[0])
            moment = datetime.datetime.fromisoformat(str(given))
            series = pl.Series([moment.astimezone(datetime.UTC) if moment.tzinfo else moment])
            if not moment.tzinfo:
                series = series.dt.replace_time_zone(self.dtype.zone, ambiguous="earliest")
            return float(self.encode(series)[0])
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            example = {"Duration": "a number of seconds", "Time": "a time like 13:30"}
            raise TabtwinError(f"{given!r} is not {example.get(self.dtype.name, 'a date like 2024-01-31')}.") from None

    def show(self, value: float) -> Scalar:
        if self.dtype.name == "Duration":
            return value
        moment = self.decode(np.array([value]))
        beyond_python = self.has_days and not datetime.MINYEAR < moment.dt.year()[0] < datetime.MAXYEAR
        return str((moment.cast(pl.String) if beyond_python else moment)[0])
