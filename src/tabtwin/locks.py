"""A lock on a path, which need not exist. The system releases it when the process ends, however that happens."""

import hashlib
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

FLOCK = struct.Struct("hhqqi0q")  # from fcntl(2): type, whence, start, length and process


def locked(path: Path) -> AbstractContextManager[bool]:
    """Try to take the lock, and give whether that succeeded. It does not wait."""
    number = int.from_bytes(hashlib.sha256(os.fsencode(path.name)).digest()[:7])
    return _folder_lock(path.parent, number) if _has_folder_locks(path.parent) else _file_lock(path.parent, number)


def _has_folder_locks(folder: Path) -> bool:
    return sys.platform == "linux" and os.access(folder, os.R_OK)


@contextmanager
def _folder_lock(folder: Path, number: int) -> Iterator[bool]:
    """Lock one byte of the folder itself, which puts nothing on the disk that a killed run could leave behind."""
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # A folder takes only shared locks. So take one, and then ask whether anyone else has one too.
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, number, 1, 0))
        other = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, number, 1, 0))
        yield FLOCK.unpack(other)[0] == fcntl.F_UNLCK
    finally:
        os.close(descriptor)


@contextmanager
def _file_lock(folder: Path, number: int) -> Iterator[bool]:
    import filelock  # slow to import

    file = folder / f".{number:x}.tabtwin-lock"
    lock = filelock.FileLock(file, blocking=False)
    with suppress(filelock.Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            with suppress(OSError):  # Windows deletes no open file; there, the release does
                file.unlink()
            lock.release()
