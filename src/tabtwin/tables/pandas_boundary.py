"""pandas columns to Polars and back, without needing PyArrow."""

import json
from typing import Any

import numpy as np
import polars as pl

from tabtwin.errors import TabtwinError, warn
from tabtwin.notations.composite.json_text import loaded
from tabtwin.notations.dtypes import Scalar, widened
from tabtwin.tables.names import inner_name, outer_name
from tabtwin.tables.table import ColumnLayout, Layout, PandasColumn, check_names


def _pandas() -> Any:
    try:
        import pandas
    except ImportError as error:
        raise TabtwinError("This model gives pandas frames, as it was fitted on one. Install pandas.") from error
    return pandas


def read_columns(frame: Any, *, objects_as_text: bool) -> list[tuple[pl.Series, PandasColumn, list[Scalar]]]:
    """Each column's values, its label and dtype, and the categories that its dtype lists."""
    labels = list(frame.columns)
    check_names(labels, "The frame")
    taken = {label for label in labels if isinstance(label, str)}
    converted: list[tuple[pl.Series, PandasColumn, list[Scalar]]] = []
    for position, label in enumerate(labels):
        name = inner_name(str(label))
        while not isinstance(label, str) and name in taken:
            name += "'"
        taken.add(name)
        column = frame.iloc[:, position]
        if objects_as_text and (column.dtype == object or isinstance(column.dtype, _pandas().StringDtype)):
            texts = [None if item is None else _text(item) for item in column.to_numpy(object, na_value=None)]
            converted.append(
                (pl.Series(name, texts, pl.String), PandasColumn(_plain_label(label), _dtype_name(column.dtype)), [])
            )
        else:
            converted.append(_read_column(column, name, _plain_label(label), objects_as_text))
    return converted


def _text(item: object) -> str:
    """Half of a surrogate pair is no text that Polars can hold."""
    text = str(item)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _plain_label(label: object) -> Any:
    if isinstance(label, tuple):
        return [_plain_label(part) for part in label]
    if isinstance(label, np.generic):
        label = label.item()
    return label if label is None or isinstance(label, Scalar) else str(label)


def _read_column(
    column: Any, name: str, label: Any, objects_as_text: bool
) -> tuple[pl.Series, PandasColumn, list[Scalar]]:
    pandas = _pandas()
    if _is_nested(column):
        texts = [None if item is None else json.dumps(item, default=_plain) for item in _items(column)]
        return pl.Series(name, texts, pl.String), PandasColumn(label, "object", nested=True), []
    if not isinstance(column.dtype, pandas.CategoricalDtype):
        return _values(column, name), PandasColumn(label, _dtype_name(column.dtype)), []
    categories = pandas.Series(column.cat.categories)
    # Among objects, one label's type would otherwise set the column's.
    if isinstance(categories.dtype, pandas.IntervalDtype) or (objects_as_text and categories.dtype == object):
        categories = categories.astype(str)
    levels = _values(categories, name)
    codes = pl.Series(column.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
    origin = PandasColumn(label, _dtype_name(categories.dtype), bool(column.cat.ordered), categorical=True)
    listed = widened(levels).to_physical().to_list()
    # Labels such as "1" and "2" stay labels, so the column must not look like plain text.
    return levels.gather(codes).cast(pl.Categorical if levels.dtype == pl.String else levels.dtype), origin, listed


def _items(column: Any) -> list[Any]:
    return [item.item() if isinstance(item, np.generic) else item for item in column.to_numpy(object, na_value=None)]


def _is_nested(column: Any) -> bool:
    return column.dtype.kind == "O" and any(isinstance(item, list | dict | set | tuple | np.ndarray) for item in column)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return sorted(value, key=str) if isinstance(value, set) else str(value)


def _dtype_name(dtype: Any) -> str:
    return f"string[{dtype.storage}]" if str(dtype) == "string" else str(dtype)


def _values(column: Any, name: str) -> pl.Series:
    pandas = _pandas()
    if isinstance(column.dtype, pandas.DatetimeTZDtype):
        moments = _values(column.dt.tz_convert(None), name).dt.replace_time_zone("UTC")
        try:
            return moments.dt.convert_time_zone(str(column.dtype.tz))
        except pl.exceptions.ComputeError:  # a bare offset; the pandas dtype brings it back
            return moments
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufmM":
        array = column.to_numpy()
        if array.dtype.name.endswith("[s]"):
            array = array.astype(array.dtype.name.replace("[s]", "[ms]"))
        return pl.Series(name, array, nan_to_null=True)
    if isinstance(column.dtype, pandas.PeriodDtype):
        return _values(column.dt.to_timestamp(), name)
    items = _items(column)
    kinds = {type(item) for item in items if item is not None}
    if not kinds and column.dtype != object:  # an empty column still has a type
        plain = {"i": pl.Int64, "u": pl.Int64, "f": pl.Float64, "b": pl.Boolean}.get(column.dtype.kind, pl.String)
        return pl.Series(name, items, plain)
    if kinds == {int, float}:
        return pl.Series(name, items, pl.Float64, strict=False)
    if len(kinds) == 1 and (values := pl.Series(name, items, strict=False)).dtype != pl.Object:
        return values
    if kinds:
        warn(f"Column {name!r} holds mixed or unknown types; they are read as text.")
    return pl.Series(name, [None if item is None else str(item) for item in items], pl.String)


def write_frame(frame: pl.DataFrame, layout: Layout) -> Any:
    pandas = _pandas()
    origins = [column.pandas or PandasColumn(column.name, "object") for column in layout.columns]
    columns = [
        _write_column(frame[outer_name(column.name)].alias(column.name), column, origin)
        for column, origin in zip(layout.columns, origins, strict=True)
    ]
    labels = [tuple(origin.label) if isinstance(origin.label, list) else origin.label for origin in origins]
    return pandas.concat(columns, axis=1).set_axis(pandas.Index(labels), axis=1)


def _write_column(values: pl.Series, column: ColumnLayout, origin: PandasColumn) -> Any:
    if origin.nested:
        return _pandas().Series([_loaded(text) for text in values], dtype=object)
    if not origin.categorical:
        return _series(values, origin.dtype, outgrown=values.dtype != column.dtype.polars)
    values = widened(values)
    listed = pl.Series(column.dtype.categories, dtype=values.to_physical().dtype, strict=False).cast(values.dtype)
    levels = pl.concat([listed, values.drop_nulls().unique().sort()]).unique(maintain_order=True)
    codes = values.replace_strict(levels, pl.int_range(len(levels), eager=True), default=-1, return_dtype=pl.Int64)
    categories = _series(levels, origin.dtype, outgrown=False)
    pandas = _pandas()
    return pandas.Series(pandas.Categorical.from_codes(codes.to_numpy(), categories, ordered=origin.ordered))


def _loaded(text: str | None) -> Any:
    return text if loaded(text) is None else json.loads(text or "")


def _series(values: pl.Series, dtype: str, *, outgrown: bool) -> Any:
    pandas = _pandas()
    if outgrown and values.dtype.is_integer():
        dtype = "Int64" if values.has_nulls() else "int64"
    if dtype != "object" and isinstance(values.dtype, pl.Datetime | pl.Duration):
        series = pandas.Series(values.to_numpy())
        if dtype.startswith("period"):
            return series.dt.to_period(pandas.api.types.pandas_dtype(dtype).freq)
        return (series.dt.tz_localize("UTC") if getattr(values.dtype, "time_zone", None) else series).astype(dtype)
    if dtype != "object" and (values.dtype.is_float() or (values.dtype.is_integer() and not values.has_nulls())):
        return pandas.Series(values.to_numpy(writable=True)).astype(dtype)
    if values.dtype == pl.String and getattr(pandas.api.types.pandas_dtype(dtype), "storage", None) == "pyarrow":
        return pandas.Series(values.to_arrow(), dtype=dtype)  # with no Python string for each cell
    return pandas.Series(values.to_list(), dtype=dtype)
