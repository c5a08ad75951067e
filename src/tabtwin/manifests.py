"""The hidden file in a folder that shows which of its files tabtwin wrote."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

MANIFEST = ".tabtwin.json"


@dataclass(frozen=True, kw_only=True)
class Manifest:
    synthetic: bool  # `tabtwin.write` copies rows, which may be real
    sha256: dict[str, str]  # by each file's path within the folder

    @classmethod
    def of(cls, folder: Path, files: Iterable[Path], *, synthetic: bool) -> "Manifest":
        return cls(synthetic=synthetic, sha256={file.relative_to(folder).as_posix(): sha256(file) for file in files})

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """None if the folder has no sound one."""
        try:
            data = json.loads((folder / MANIFEST).read_bytes())
            return cls(synthetic=data["synthetic"] is True, sha256=dict(data["sha256"]))
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def shows(self, folder: Path, file: Path) -> bool:
        """Whether the file is still as tabtwin wrote it."""
        digest = self.sha256.get(file.relative_to(folder).as_posix())
        return digest is not None and file.is_file() and not file.is_symlink() and sha256(file) == digest

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(path: Path) -> list[Path]:
    """The file itself, or all files below a folder but for its manifest."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in files if file.is_file() and file != path / MANIFEST]


def written_files(path: Path) -> list[Path]:
    """Of an output that was just published, the files that belong to it."""
    manifest = Manifest.read(path)
    return [path / name for name in manifest.sha256] if manifest else files_in(path)
