"""A folder as a target: which of its files may be replaced, and how they change together."""

import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tabtwin.arguments import argument
from tabtwin.claims import Claim, check_spared, is_source
from tabtwin.drafts import Draft, check_unchanged, explained, scratch_name
from tabtwin.errors import TabtwinError
from tabtwin.manifests import MANIFEST, Manifest
from tabtwin.paths import DRAFT_SUFFIX


def check_folder(claim: Claim, names: Collection[str], *, replace: bool, synthetic: bool) -> None:
    """Refuse a folder in which the files of these `names` would replace or join what they must not.

    Without `replace`, it may hold only such files as tabtwin wrote them. A twin never takes a copy for its own.
    """
    folder = claim.path
    if not folder.is_dir():
        if folder.exists():
            raise TabtwinError(f"{claim.name} exists, and is no folder. Name another output.")
        return
    manifest = Manifest.read(folder)
    entries = [entry for entry in sorted(claim.found) if entry != folder and not (manifest and entry.name == MANIFEST)]
    if source := next((entry for entry in entries if is_source(entry, claim.sources)), None):
        raise TabtwinError(f"{claim.name} holds {source.name}, which is an input. Name another output.")
    may_own = manifest if manifest and (manifest.synthetic or not synthetic) else None
    foreign = [one for one in entries if not (one.name in names and may_own and may_own.shows(folder, one))]
    for entry in (entry for entry in foreign if entry.name in names):
        check_spared(entry, claim.sources)
        if entry.is_dir():
            raise TabtwinError(f"{entry} is a folder, and a file would take its name. Move it, or name another output.")
    if foreign and not replace:
        raise TabtwinError(
            f"{claim.name} holds {foreign[0].name}, which tabtwin cannot show to be from an earlier "
            f"{'twin' if synthetic else 'copy'} of these tables. Name a new folder, or give "
            f"{argument('replace', True)} to replace the files of these tables and keep all others."
        )


@contextmanager
def drafted_folder(claim: Claim, fill: Callable[[Path], object]) -> Iterator[Draft]:
    """A draft of what `fill` puts into an empty folder."""
    with scratch_name(claim.path.parent) as path:
        with explained(claim.path):
            path.mkdir()
            if claim.path.is_dir():
                shutil.copymode(claim.path, path)
            fill(path)
            for leftover in list(path.rglob(f".*{DRAFT_SUFFIX}")):  # of a worker that was killed
                leftover.unlink()
        yield _FolderDraft(claim, path)


@dataclass(frozen=True)
class _FolderDraft:
    claim: Claim
    path: Path

    def publish(self) -> None:
        folder = self.claim.path
        with explained(folder):
            if not folder.is_dir():
                self.path.rename(folder)
                return
            new = sorted(self.path.iterdir())
            old = [folder / file.name for file in new if os.path.lexists(folder / file.name)]
            for file in old:
                check_unchanged(file, self.claim.found.get(file))
                if file.exists():
                    shutil.copymode(file, self.path / file.name)
            _exchange(folder, old, new)


def _exchange(folder: Path, old: list[Path], new: list[Path]) -> None:
    """All old files leave before a new one comes, so not even a kill mixes two twins. A failure undoes each move."""
    aside = folder.with_name(f".{secrets.token_hex(6)}.tabtwin-old")
    moves = [*((file, aside / file.name) for file in old), *((file, folder / file.name) for file in new)]
    aside.mkdir(0o700)
    begun = []
    try:
        for origin, place in moves:
            begun.append((origin, place))
            origin.rename(place)
    except BaseException:
        _undo(begun, folder, aside)
        raise
    shutil.rmtree(aside, ignore_errors=True)


def _undo(moves: list[tuple[Path, Path]], folder: Path, aside: Path) -> None:
    try:
        for origin, place in reversed(moves):
            if not os.path.lexists(origin):
                place.rename(origin)
        aside.rmdir()
    except OSError as error:
        raise TabtwinError(
            f"{folder} is half-written, and could not be restored: {error.strerror or error}. "
            f"The files that left it are in {aside}."
        ) from error
