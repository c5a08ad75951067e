"""Marks by which a file or a database is known again, and which do not show its name."""

import ctypes
import hashlib
import os
import struct
import sys
from collections.abc import Collection
from pathlib import Path

# From statx(2), whose structure is the same on every processor.
CURRENT_FOLDER = -100
BIRTH_TIME = 0x800
STATX = struct.Struct("=I76xqI164x")  # the fields that were filled; the birth's seconds and nanoseconds
END_BYTES = 2**20  # of each end of a file, which stand for its content


def fingerprint(*parts: object) -> str:
    """A digest of plain values. Models hold it, so it must be the same in every release."""
    return hashlib.sha256(repr(parts[0] if len(parts) == 1 else parts).encode()).hexdigest()[:32]


def of_file(path: Path) -> list[str]:
    """The marks of a file or a folder: where it is, and which one it is under any name. A missing one has none.

    They do not depend on the content. The file is not opened, since closing it would drop SQLite's locks.
    """
    try:
        status = path.stat()
    except OSError:
        return []
    return [fingerprint(str(path.resolve())), fingerprint(*_identity(path, status))]


def _identity(path: Path, status: os.stat_result) -> tuple[object, ...]:
    """A device's number may change with each mount. With no birth time, a reused inode errs towards a match."""
    birth = _birth(path, status)
    return (status.st_ino, "born", birth) if birth else (status.st_ino, "device", status.st_dev)


def of_content(path: Path) -> list[str]:
    """The marks that a file shares with its copies. They depend on the rows, so none may leave under a budget."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        ends = hashlib.sha256(stream.read(END_BYTES))
        stream.seek(max(size - END_BYTES, 0))
        ends.update(stream.read(END_BYTES))
    return [fingerprint("size", size), fingerprint("content", size, ends.hexdigest())]


def has_content(path: Path, marks: Collection[str]) -> bool:
    """Whether `marks` include those of this file's content. It is opened only if its size is among them."""
    if not path.is_file() or fingerprint("size", path.stat().st_size) not in marks:
        return False
    return all(mark in marks for mark in of_content(path))


def _birth(path: Path, status: os.stat_result) -> object:
    """When the file was made, or None if its file system does not say."""
    if sys.platform == "win32":
        return getattr(status, "st_birthtime_ns", status.st_ctime_ns)
    if sys.platform != "linux":
        return getattr(status, "st_birthtime", None)
    statx = getattr(ctypes.CDLL(None), "statx", None)  # os.stat leaves the birth time out on Linux
    answer = ctypes.create_string_buffer(STATX.size)
    if statx is None or statx(CURRENT_FOLDER, os.fsencode(path), 0, BIRTH_TIME, answer):
        return None
    filled, seconds, nanoseconds = STATX.unpack(answer.raw)
    return (seconds, nanoseconds) if filled & BIRTH_TIME else None
