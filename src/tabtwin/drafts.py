"""Writing in two steps: a draft that nobody sees, and then its publication."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tabtwin.errors import TabtwinError
from tabtwin.files import DRAFT_SUFFIX, check_outputs


class Draft(Protocol):
    """A complete result that is not in its target yet. It is discarded when the context that gave it ends."""

    def publish(self) -> None:
        """Put it in the target's place. An error says what became of the target."""
        ...


@dataclass(frozen=True)
class FileDraft:
    path: Path
    target: Path
    found: tuple[int, ...] | None  # the target's version when the draft began

    def publish(self) -> None:
        if _version(self.target) not in (None, self.found):
            raise TabtwinError(
                f"{self.target} was saved by another program meanwhile, and is kept. Name another output."
            )
        if self.target.exists():
            shutil.copymode(self.target, self.path)
        self.path.replace(self.target)


def _version(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.lstat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def drafted_file(target: Path) -> Iterator[FileDraft]:
    """A draft whose `path` is a free name beside `target`. Files whose names begin with it are discarded with it."""
    check_outputs([target])
    target = target.resolve() if target.is_symlink() else target
    path = target.with_name(f".{secrets.token_hex(6)}{DRAFT_SUFFIX}")
    try:
        yield FileDraft(path, target, _version(target))
    except OSError as error:
        raise TabtwinError(f"{target} could not be written: {error.strerror or error}.") from error
    finally:
        for leftover in path.parent.glob(f"{path.name}*"):
            if leftover.is_dir():
                shutil.rmtree(leftover, ignore_errors=True)
            else:
                leftover.unlink(missing_ok=True)
