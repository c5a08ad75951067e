"""Dataclasses to JSON plus arrays, and back, checked against their annotations.

Only classes that an annotation names are ever built, so reading a record runs no foreign code.
"""

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

Record = TypeVar("Record")
Arrays = dict[str, NDArray[Any]]
INLINE_ARRAY_SIZE = 16  # short arrays stay in the JSON, where the owner can read them


class RecordError(ValueError):
    """The data does not have the shape that the class declares."""


def pack(value: Any, arrays: Arrays) -> Any:
    """Return JSON data for `value`, moving its long arrays into `arrays`."""
    if dataclasses.is_dataclass(value):
        fields = {field.name: pack(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__, **fields}
    if isinstance(value, np.ndarray):
        if value.ndim == 1 and value.size <= INLINE_ARRAY_SIZE:
            return {"dtype": value.dtype.name, "values": pack(value.tolist(), arrays)}
        name = str(len(arrays))
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.generic):
        return pack(value.item(), arrays)
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, list | tuple):
        return [pack(item, arrays) for item in value]
    if isinstance(value, dict):
        return {key: pack(item, arrays) for key, item in value.items()}
    return value


def unpack(kind: type[Record], data: Any, arrays: Mapping[str, NDArray[Any]]) -> Record:
    record: Record = _read(kind, data, arrays)
    return record


@functools.cache
def _field_types(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _read(kind: Any, data: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    origin = typing.get_origin(kind)
    parts = typing.get_args(kind)
    if kind is Any:
        return data
    if origin in (types.UnionType, typing.Union):
        return _read_union(parts, data, arrays)
    if origin is Literal and data in parts:
        return data
    if origin is list and isinstance(data, list):
        return [_read(parts[0], item, arrays) for item in data]
    if origin is tuple and isinstance(data, list) and len(data) == len(parts):
        return tuple(_read(part, item, arrays) for part, item in zip(parts, data, strict=True))
    if isinstance(data, dict):
        if origin is dict:
            return {key: _read(parts[1], item, arrays) for key, item in data.items()}
        if origin is np.ndarray:
            return _read_array(data, arrays)
        if kind is float and data.keys() == {"float"}:
            return float(data["float"])
        if isinstance(kind, type) and dataclasses.is_dataclass(kind) and data.get("type") == kind.__name__:
            hints = _field_types(kind)
            return kind(**{key: _read(hints[key], item, arrays) for key, item in data.items() if key != "type"})
    if type(data) is kind or (kind is float and type(data) is int):
        return data
    raise RecordError(f"expected {getattr(kind, '__name__', kind)}")


def _read_union(options: tuple[Any, ...], data: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    for option in options:
        try:
            return _read(option, data, arrays)
        except RecordError:
            continue
    raise RecordError("a value has none of its allowed types")


def _read_array(data: dict[str, Any], arrays: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    if "array" in data:
        array = arrays[data["array"]]
    else:
        array = np.array([_read(float | bool, item, arrays) for item in data["values"]], dtype=data["dtype"])
    if array.dtype.kind not in "biuf":
        raise RecordError("an array holds something other than numbers")
    return array
