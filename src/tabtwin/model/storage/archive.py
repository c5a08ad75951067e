"""A zip of one JSON document and the arrays that it refers to."""

import io
import json
import math
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tabtwin.errors import TabtwinError

DOCUMENT = "model.json"
MAX_UNPACKED_BYTES = 2 * 10**9
MAX_DOCUMENT_BYTES = 300 * 10**6
INLINE_ARRAY_SIZE = 16  # short arrays stay in the JSON, where the owner can read them


class LayoutError(ValueError):
    """The file's content is not laid out as a model is."""


def write_archive(stream: BinaryIO, document: dict[str, Any]) -> None:
    """`document` is plain data and arrays."""
    arrays: list[NDArray[Any]] = []
    text = json.dumps(_as_json(document, arrays), indent=1, allow_nan=False)
    with zipfile.ZipFile(stream, "w") as archive:
        # ZipInfo has a fixed date, so the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            buffer = io.BytesIO()
            np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"arrays/{number}.npy"), buffer.getvalue(), zipfile.ZIP_DEFLATED)


def read_archive(path: Path) -> Any:
    """The document, with its arrays in place."""
    with zipfile.ZipFile(path) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        unpacked = sum(sizes.values())
        if unpacked > MAX_UNPACKED_BYTES or sizes.get(DOCUMENT, 0) > MAX_DOCUMENT_BYTES:
            raise TabtwinError(
                f"{path} unpacks to {unpacked / 10**6:,.0f} MB; the limit for a model is "
                f"{MAX_UNPACKED_BYTES // 10**6:,} MB, of which {MAX_DOCUMENT_BYTES // 10**6} MB are JSON."
            )

        def content(name: str) -> bytes:
            if name not in sizes:
                raise LayoutError(f"it has no {name}")
            with archive.open(name) as stream:
                return stream.read(sizes[name])

        arrays = {Path(name).stem: _stored_array(content(name)) for name in sizes if name.startswith("arrays/")}
        return json.loads(content(DOCUMENT), object_hook=lambda entry: _from_json(entry, arrays))


def _as_json(value: Any, arrays: list[NDArray[Any]]) -> Any:
    if isinstance(value, np.ndarray):
        if value.ndim == 1 and value.size <= INLINE_ARRAY_SIZE:
            return {"dtype": value.dtype.name, "values": _as_json(value.tolist(), arrays)}
        arrays.append(value)
        return {"array": str(len(arrays) - 1)}
    if isinstance(value, np.generic):
        return _as_json(value.item(), arrays)
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, list | tuple):
        return [_as_json(item, arrays) for item in value]
    if isinstance(value, dict):
        return {key: _as_json(item, arrays) for key, item in value.items()}
    return value


def _from_json(entry: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Any:
    match entry:
        case {"float": "nan" | "inf" | "-inf" as text} if len(entry) == 1:
            return float(text)
        case {"array": str(name)} if len(entry) == 1 and name in arrays:
            return arrays[name]
        case {"dtype": str(dtype), "values": list(values)} if len(entry) == 2:
            if dtype not in np.sctypeDict or not all(isinstance(value, int | float) for value in values):
                raise LayoutError("a short array holds something other than numbers")
            return _of_numbers(np.array(values, dtype))
    return entry


def _stored_array(content: bytes) -> NDArray[Any]:
    """Read an array without trusting its header's size with any memory."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    flat = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
    return _of_numbers(flat.reshape(shape, order="F" if by_column else "C").copy())


def _of_numbers(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise LayoutError("an array holds something other than numbers")
    return array
