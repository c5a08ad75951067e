"""A run's hold on a file or a folder that it will write, from before its work until it ends."""

import os
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tabtwin.drafts import Draft, Fill, Version, drafted_stream, explained, version_of
from tabtwin.errors import TabtwinError
from tabtwin.fingerprints import has_content, of_file
from tabtwin.locks import locked
from tabtwin.paths import PathLike, check_no_address, check_outputs, check_parent, followed
from tabtwin.publications import publishing

Sources = Collection[str]  # the fingerprints of the files and folders that must never be written


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What was in a place when it was claimed. Nothing that is saved there later is replaced."""

    name: str  # as the user gave it
    path: Path
    sources: Sources
    found: dict[Path, Version | None]  # the place itself, and a folder's entries
    mode: int | None

    def drafted(self, fill: Fill) -> AbstractContextManager[Draft]:
        """A draft of the file. It gets the mode of the one that it replaces."""
        return drafted_stream(self.path, fill, self.found[self.path], self.mode)

    def write(self, fill: Fill) -> None:
        """Draft the file and publish it."""
        with self.drafted(fill) as draft, publishing(self.name):
            draft.publish()

    def write_text(self, text: str) -> None:
        self.write(lambda stream: stream.write(text.encode()))

    def clear(self) -> None:
        """Remove the file that was found, if it is still as it was."""
        if version_of(self.path) == self.found[self.path]:
            self.path.unlink(missing_ok=True)


@contextmanager
def claimed_path(location: PathLike, sources: Sources = ()) -> Iterator[Claim]:
    """Claim a file or a folder. Refuses one of the `sources`, and one that another run holds."""
    given = Path(location)
    check_no_address(given)
    with ExitStack() as stack:
        with explained(given):
            path = followed(given)
            check_spared(given, sources)
            check_parent(path)
            if not stack.enter_context(locked(path.resolve())):
                raise TabtwinError(f"Another run is writing {given}. Wait for it to end, or name another output.")
            found = {one: version_of(one) for one in [path, *(path.iterdir() if path.is_dir() else ())]}
            mode = path.stat().st_mode if path.exists() else None
        yield Claim(name=os.fspath(location), path=path, sources=sources, found=found, mode=mode)


@contextmanager
def claimed_file(location: PathLike, sources: Sources = ()) -> Iterator[Claim]:
    with claimed_path(location, sources) as claim:
        check_outputs([claim.path])
        yield claim


def write_text(location: PathLike, text: str, sources: Sources = ()) -> None:
    """Claim a file, draft it and publish it."""
    with claimed_file(location, sources) as claim:
        claim.write_text(text)


def is_source(path: Path, sources: Sources) -> bool:
    """Whether it is one of the sources under any name, or a part of a Parquet folder that is."""
    is_part = path.suffix == ".parquet" and path.exists() and _is_inside(path, sources)
    return is_part or any(mark in sources for mark in of_file(path))


def check_spared(path: Path, sources: Sources) -> None:
    if is_source(path, sources):
        raise TabtwinError(
            f"{path} is an input, or where the real rows came from, and would be overwritten. Name another output."
        )
    if has_content(path, sources):
        raise TabtwinError(
            f"{path} has the bytes of a file that the real rows came from, and may be that file. "
            "Name another output or, if it is a mere copy, remove it."
        )


def check_outside(path: Path, sources: Sources) -> None:
    if _is_inside(path, sources):
        raise TabtwinError(f"{path} is inside the input's folder, and would become part of it. Name another output.")


def _is_inside(path: Path, sources: Sources) -> bool:
    """Both where a link is and where it leads."""
    folders = {*path.resolve().parents, *(path.parent.resolve() / path.name).parents} if sources else ()
    return any(mark in sources for folder in folders for mark in of_file(folder))
