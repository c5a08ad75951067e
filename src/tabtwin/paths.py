"""Checks on paths, and the report that stands beside a twin."""

import contextlib
import functools
import html
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tabtwin.errors import TabtwinError, without_passwords

PathLike = str | os.PathLike[str]
DRAFT_SUFFIX = ".tabtwin-part"
DESCRIPTORS = Path("/dev/fd")
LARGEST_REPORT = 10**8  # bytes


def check_no_address(path: Path) -> None:
    """Refuse a server's address where a path belongs. It is not quoted, and no file gets a password for a name."""
    existing = next((one for one in (path, *path.parents) if os.path.lexists(one)), Path())
    if _has_password(path) and not _has_password(existing):
        raise TabtwinError(
            "There is no file or folder of that name: it is an address with a password, where a path belongs. "
            "A database's address starts with postgresql:// or mysql://."
        )


def _has_password(path: Path) -> bool:
    return without_passwords(str(path)) != str(path)


@contextlib.contextmanager
def database_bytes(path: Path) -> Iterator[Callable[[int, int], bytes]]:
    """A function that reads so many bytes at an offset.

    Closing a file drops every lock that the process has on it. So a descriptor that is open already is used, if any.
    """
    status = path.stat()
    for name in os.listdir(DESCRIPTORS) if DESCRIPTORS.is_dir() else ():  # noqa: PTH208 (it names its own descriptor)
        try:
            is_open = os.path.samestat(os.fstat(int(name)), status) and os.pread(int(name), 1, 0) is not None
        except OSError:
            continue
        if is_open:
            yield functools.partial(os.pread, int(name))
            return
    with path.open("rb") as stream:

        def read(size: int, offset: int) -> bytes:
            stream.seek(offset)
            return stream.read(size)

        yield read


def check_readable(path: Path) -> None:
    check_no_address(path)
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise TabtwinError(f"There is no file {path}. Check the path.")
    if not os.access(path, os.R_OK):
        raise TabtwinError(f"{path} may not be read. Check its permissions.")


def followed(path: Path) -> Path:
    """The place that a write changes: that to which a link leads, or which "." or ".." stands for."""
    return Path(os.path.realpath(path)) if path.is_symlink() or path.name in ("", "..") else path


def check_parent(path: Path) -> None:
    check_no_address(path)
    if not path.parent.is_dir():
        raise TabtwinError(f"There is no folder {path.parent}. Create it, or name another output.")
    if not os.access(path.parent, os.W_OK):
        raise TabtwinError(f"The folder {path.parent} may not be written. Name another output.")


def check_outputs(outputs: Iterable[Path | None]) -> None:
    """Refuse paths where no plain file can be written."""
    for path in filter(None, outputs):
        if path.exists() and not path.is_file():
            raise TabtwinError(f"{path} exists, and is not a plain file. Name another output.")
        check_parent(path)


def report_beside(twin: Path) -> Path:
    named = twin.resolve() if twin.name in ("", "..") else twin
    return named.parent / f"{named.stem}.report.html"


def subject_of_report(path: Path) -> str | None:
    """The name of the twin that a report of ours is about. None for any other file."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)) or path.stat().st_size > LARGEST_REPORT:  # noqa: PTH113
        return None
    page = path.read_text("utf-8", "replace")
    title = re.search("<title>Audit of (.*?)</title>", page)
    return html.unescape(title[1]) if title and "<footer>Made by tabtwin." in page else None


def remove_report(twin: Path) -> None:
    """Once a twin is replaced, its report would vouch for rows that it never saw."""
    if subject_of_report(report_beside(twin)) == twin.name:
        report_beside(twin).unlink()
