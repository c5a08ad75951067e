"""Writing files whole or not at all."""

import html
import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tabtwin.errors import TabtwinError

PathLike = str | os.PathLike[str]
DRAFT_SUFFIX = ".tabtwin-part"
LARGEST_REPORT = 10**8  # bytes


def check_readable(path: Path) -> None:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise TabtwinError(f"There is no file {path}. Check the path.")
    if not os.access(path, os.R_OK):
        raise TabtwinError(f"{path} may not be read. Check its permissions.")


def _existing(paths: Iterable[PathLike | None]) -> list[Path]:
    return [Path(path) for path in paths if path is not None and os.path.exists(path)]  # noqa: PTH110


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, outputs that cannot or must not be written."""
    sources = _existing(inputs)
    taken: set[Path] = set()
    for path in outputs:
        if path is None:
            continue
        if path.exists() and any(path.samefile(source) for source in sources):
            raise TabtwinError(f"{path} is an input and would be overwritten. Name another output.")
        for source in sources:
            _check_outside(path, source)
        if path.resolve() in taken:
            raise TabtwinError(f"{path} is named for two outputs. Give each its own file.")
        if path.exists() and not path.is_file():
            raise TabtwinError(f"{path} exists, and is not a plain file. Name another output.")
        if not path.parent.is_dir():
            raise TabtwinError(f"There is no folder {path.parent}. Create it, or name another output.")
        if not os.access(path.parent, os.W_OK):
            raise TabtwinError(f"The folder {path.parent} may not be written. Name another output.")
        taken.add(path.resolve())


@contextmanager
def drafted(target: Path) -> Iterator[Path]:
    """A free name beside `target`. What is made under it takes the target's place, unless that work fails."""
    check_outputs([target])
    target = target.resolve() if target.is_symlink() else target
    draft = target.with_name(f".{secrets.token_hex(6)}{DRAFT_SUFFIX}")
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise TabtwinError(f"{target} could not be written: {error.strerror or error}.") from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: PathLike, mode: int | None = None) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete. By default it gets the old file's mode."""
    with drafted(Path(path)) as draft:
        if mode is None and Path(path).exists():
            mode = Path(path).stat().st_mode
        nameless = _nameless_file(draft.parent)
        with nameless or draft.open("xb") as stream:
            if mode is not None:  # before any row is in it
                os.chmod(stream.fileno() if nameless else draft, stat.S_IMODE(mode))  # noqa: PTH101
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if nameless:
                os.link(f"/proc/self/fd/{stream.fileno()}", draft, src_dir_fd=stream.fileno(), follow_symlinks=True)


def _nameless_file(folder: Path) -> BinaryIO | None:
    """Where the system has them, a file with no name leaves nothing behind even when the process is killed."""
    if not hasattr(os, "O_TMPFILE") or not Path("/proc/self/fd").is_dir():
        return None
    try:
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    except OSError:
        return None


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """A new folder that gets its name only once it is complete."""
    if path.exists():
        raise TabtwinError(f"{path} exists already. Name a new folder.")
    with drafted(path) as draft:
        draft.mkdir()
        yield draft
        for leftover in draft.glob(f".*{DRAFT_SUFFIX}"):
            leftover.unlink()


def check_apart(path: Path | None, inputs: Iterable[PathLike | None]) -> None:
    """Refuse an output, which may be a folder, that is an input, holds one or lies within one."""
    if path is None:
        return
    for source in map(Path.resolve, _existing(inputs)):
        if path.resolve() in (source, *source.parents) or (path.exists() and path.samefile(source)):
            raise TabtwinError(f"{path} is an input and would be overwritten, or holds one. Name another output.")
        _check_outside(path, source)


def _check_outside(path: Path, source: Path) -> None:
    if source.resolve() in path.resolve().parents:
        raise TabtwinError(f"{path} is inside the input's folder, and would become part of it. Name another output.")


def check_folder_output(path: Path, names: Collection[str]) -> None:
    """A folder that exists is replaced only if it holds nothing but files of these names, as an earlier twin does."""
    if not path.is_dir():
        check_outputs([path])
        if path.exists():
            raise TabtwinError(f"{path} exists, and is no folder. Name another output.")
    elif others := sorted(file.name for file in path.iterdir() if file.name not in names):
        raise TabtwinError(f"{path} holds other files, such as {others[0]}. Name a new or an empty folder.")


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """A folder that takes the place of `path` only once it is complete."""
    target = path.resolve()
    with tempfile.TemporaryDirectory(DRAFT_SUFFIX, ".", target.parent) as scratch:
        draft = Path(scratch) / "new"
        old = Path(scratch) / "old"
        draft.mkdir()
        yield draft
        try:
            if target.exists():
                shutil.copymode(target, draft)
                target.rename(old)
            draft.rename(target)
        except OSError as error:
            raise TabtwinError(f"{path} could not be written: {error.strerror or error}.") from error
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


def write_text(path: PathLike, text: str, mode: int | None = None) -> None:
    with atomic_write(path, mode) as stream:
        stream.write(text.encode())


def report_beside(twin: Path) -> Path:
    return twin.with_name(f"{twin.stem}.report.html")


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
