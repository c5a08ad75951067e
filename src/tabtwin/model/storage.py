"""The model file: a zip of one JSON document and plain arrays."""

import io
import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabtwin.errors import TabtwinError
from tabtwin.files import PathLike, atomic_write, check_readable
from tabtwin.model.blueprint import Blueprint
from tabtwin.records import Arrays, pack, unpack

FORMAT = 1
MAX_UNPACKED_BYTES = 2 * 10**9
MAX_DOCUMENT_BYTES = 300 * 10**6
DOCUMENT = "model.json"
# What a file whose parts are each well formed, but do not fit together, can set off.
DAMAGE = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    RuntimeWarning,
    StopIteration,
    TypeError,
    ValueError,
    pl.exceptions.PanicException,
    pl.exceptions.PolarsError,
    zipfile.BadZipFile,
    zlib.error,
)


def save_blueprint(blueprint: Blueprint, path: PathLike) -> None:
    arrays: Arrays = {}
    document = json.dumps({"format": FORMAT, "model": pack(blueprint, arrays)}, indent=1, allow_nan=False)
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        # ZipInfo has a fixed date, so the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo(DOCUMENT), document, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            buffer = io.BytesIO()
            np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"arrays/{name}.npy"), buffer.getvalue(), zipfile.ZIP_DEFLATED)


def damaged(path: PathLike) -> TabtwinError:
    return TabtwinError(f"{path} is not a tabtwin model, or it is damaged. Copy it again, or refit with `tabtwin fit`.")


def load_blueprint(path: PathLike) -> Blueprint:
    check_readable(Path(path))
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
            if unpacked > MAX_UNPACKED_BYTES or archive.getinfo(DOCUMENT).file_size > MAX_DOCUMENT_BYTES:
                raise TabtwinError(
                    f"{path} unpacks to {unpacked / 10**6:,.0f} MB; the limit for a model is "
                    f"{MAX_UNPACKED_BYTES // 10**6:,} MB, of which {MAX_DOCUMENT_BYTES // 10**6} MB are JSON."
                )
            document = json.loads(_entry(archive, DOCUMENT))
            if document["format"] > FORMAT:
                raise TabtwinError(
                    f"{path} has format {document['format']}, and this tabtwin reads up to {FORMAT}. Upgrade tabtwin."
                )
            names = [name for name in archive.namelist() if name.startswith("arrays/")]
            arrays = {Path(name).stem: _array(_entry(archive, name)) for name in names}
        return unpack(Blueprint, document["model"], arrays)
    except TabtwinError:
        raise
    except DAMAGE as error:
        raise damaged(path) from error


def _entry(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as stream:
        return stream.read(archive.getinfo(name).file_size)


def _array(content: bytes) -> NDArray[Any]:
    """Read an array without trusting its header's size with any memory."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    flat = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
    return flat.reshape(shape, order="F" if by_column else "C").copy()
