"""The page that may go out with a private result."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from tabtwin.dp.guarantee import Guarantee
from tabtwin.files import write_text
from tabtwin.report.data.certificate import certificate_data
from tabtwin.report.pages import render


def write_certificate(path: Path, guarantee: Guarantee, released: Iterable[Path | None], version: str) -> None:
    """A folder stands for its files. A database that holds more than the result is None."""
    hashes: dict[str, str] = {}
    for one in filter(None, released):
        files = sorted(file for file in one.rglob("*") if file.is_file()) if one.is_dir() else [one]
        hashes |= {file.relative_to(one.parent).as_posix(): _sha256(file) for file in files}
    write_text(path, render("certificate.html", certificate_data(guarantee, hashes, version), "Privacy certificate"))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
