"""Writing files whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tabtwin.errors import TabtwinError

PathLike = str | os.PathLike[str]


def check_readable(path: Path) -> None:
    if not path.exists():
        raise TabtwinError(f"There is no file {path}. Check the path.")
    if not os.access(path, os.R_OK):
        raise TabtwinError(f"{path} may not be read. Check its permissions.")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, outputs that cannot or must not be written."""
    sources = [path for path in inputs if path is not None and path.exists()]
    taken: set[Path] = set()
    for path in outputs:
        if path is None:
            continue
        if path.exists() and any(path.samefile(source) for source in sources):
            raise TabtwinError(f"{path} is an input and would be overwritten. Name another output.")
        if path.resolve() in taken:
            raise TabtwinError(f"{path} is named for two outputs. Give each its own file.")
        if path.is_dir():
            raise TabtwinError(f"{path} is a folder. Name a file to write.")
        if not path.parent.is_dir():
            raise TabtwinError(f"There is no folder {path.parent}. Create it, or name another output.")
        if not os.access(path.parent, os.W_OK):
            raise TabtwinError(f"The folder {path.parent} may not be written. Name another output.")
        taken.add(path.resolve())


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete."""
    target = Path(path)
    check_outputs([target])
    draft = target.with_name(f".{secrets.token_hex(6)}.tabtwin-part")
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise TabtwinError(f"{target} could not be written: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as stream:
        stream.write(text.encode())
