"""Writing in two steps: a draft that nobody sees, and then its publication."""

import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from tabtwin.errors import TabtwinError
from tabtwin.paths import DRAFT_SUFFIX, check_outputs, followed

Version = tuple[int, int, int]  # of a file: its inode, its size and the time of its last change
Fill = Callable[[BinaryIO], object]


class Draft(Protocol):
    """A complete result that is not in its target yet. It is discarded when the context that gave it ends."""

    def publish(self) -> None:
        """Put it in the target's place. An error says what became of the target."""
        ...


def version_of(path: Path) -> Version | None:
    try:
        status = path.lstat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def check_unchanged(path: Path, found: Version | None) -> None:
    """Refuse to replace a file that is not the one that was found there."""
    if version_of(path) not in (None, found):
        raise TabtwinError(f"{path} was saved by another program meanwhile, and is kept. Name another output.")


@contextmanager
def explained(target: Path) -> Iterator[None]:
    """Turn the system's error into one that names the target."""
    try:
        yield
    except OSError as error:
        raise TabtwinError(f"{target} could not be written: {error.strerror or error}.") from error


@contextmanager
def scratch_name(folder: Path) -> Iterator[Path]:
    """A free name in `folder`. In the end, every file and folder whose name begins with it is removed."""
    path = folder / f".{secrets.token_hex(6)}{DRAFT_SUFFIX}"
    try:
        yield path
    finally:
        for leftover in {path, *folder.glob(f"{path.name}*")}:
            if leftover.is_dir():
                shutil.rmtree(leftover, ignore_errors=True)
            else:
                leftover.unlink(missing_ok=True)


@dataclass(frozen=True)
class FileDraft:
    path: Path
    target: Path
    found: Version | None  # the only file that it may replace
    nameless: BinaryIO | None = None  # the content, if that has no name yet

    def publish(self) -> None:
        with explained(self.target):
            if self.nameless:
                descriptor = self.nameless.fileno()
                os.link(f"/proc/self/fd/{descriptor}", self.path, src_dir_fd=descriptor, follow_symlinks=True)
            if self.target.exists():
                shutil.copymode(self.target, self.path)
            check_unchanged(self.target, self.found)
            self.path.replace(self.target)


@contextmanager
def drafted_file(target: Path) -> Iterator[FileDraft]:
    """A draft for a program that needs a name to write to. Its `path` is free, and lies beside `target`."""
    check_outputs([target])
    target = followed(target)
    with explained(target), scratch_name(target.parent) as path:
        yield FileDraft(path, target, version_of(target))


@contextmanager
def drafted_stream(
    target: Path, fill: Fill, found: Version | None = None, mode: int | None = None
) -> Iterator[FileDraft]:
    """A draft of what `fill` writes. It may replace only the file that was `found`."""
    with scratch_name(target.parent) as path, ExitStack() as stack:
        with explained(target), ExitStack() as unfinished:  # closing the stream may repeat its error
            nameless = _nameless_file(target.parent)
            stream = unfinished.enter_context(nameless or path.open("xb"))
            if mode is not None:  # before any row is in it
                os.chmod(stream.fileno() if nameless else path, stat.S_IMODE(mode))  # noqa: PTH101
            fill(stream)
            stream.flush()
            os.fsync(stream.fileno())
            if nameless:
                stack.push(unfinished.pop_all())
        yield FileDraft(path, target, found, nameless)


def _nameless_file(folder: Path) -> BinaryIO | None:
    """Where the system has them, a file with no name leaves nothing behind even when the process is killed."""
    if not hasattr(os, "O_TMPFILE") or not Path("/proc/self/fd").is_dir():
        return None
    try:
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    except OSError:
        return None
