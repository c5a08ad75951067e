"""The page that may go out with a private result."""

from collections.abc import Iterable
from pathlib import Path

from tabtwin.claims import Claim
from tabtwin.dp.guarantee import Guarantee
from tabtwin.manifests import sha256, written_files
from tabtwin.report.data.certificate import certificate_data
from tabtwin.report.pages import render


def write_certificate(claim: Claim, guarantee: Guarantee, released: Iterable[Path | None], version: str) -> None:
    """A folder stands for the twin's files in it. A database that holds more than the result is None."""
    hashes = {
        file.relative_to(one.parent).as_posix(): sha256(file)
        for one in filter(None, released)
        for file in written_files(one)
    }
    claim.write_text(render("certificate.html", certificate_data(guarantee, hashes, version), "Privacy certificate"))
