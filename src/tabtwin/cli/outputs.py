"""The files that one command writes."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, overload

from tabtwin import __version__
from tabtwin.claims import Claim, Sources, check_outside, claimed_file
from tabtwin.errors import TabtwinError

if TYPE_CHECKING:
    from tabtwin.dp.guarantee import Guarantee
    from tabtwin.io.destination import Destination
    from tabtwin.tables.table import ReadOptions


class Outputs(ExitStack):
    """Claims each output before the work starts, and holds them all until the command ends."""

    def __init__(self, *inputs: object) -> None:
        from tabtwin.jobs.marks import input_marks

        super().__init__()
        self.sources = input_marks(*inputs)
        self._taken = set[Path]()

    def spare(self, sources: Sources) -> None:
        self.sources |= frozenset(sources)

    @overload
    def file(self, path: Path) -> Claim: ...
    @overload
    def file(self, path: Path | None) -> Claim | None: ...
    def file(self, path: Path | None) -> Claim | None:
        if path is None:
            return None
        if path.resolve() in self._taken:
            raise TabtwinError(f"{path} is named for two outputs. Give each its own file.")
        claim = self.enter_context(claimed_file(path, self.sources))
        check_outside(path, self.sources)
        self._taken.add(path.resolve())
        return claim

    def twin(self, location: str, data: str, reading: "ReadOptions", *, replace: bool) -> "Destination":
        """Claim it before any file."""
        from tabtwin.jobs.targets import claimed_for

        destination = self.enter_context(claimed_for(data, reading, location, self.sources, replace_rows=replace))
        if destination.claim:
            self._taken.add(destination.claim.path.resolve())
        return destination


def certify(certificate: Claim | None, guarantee: "Guarantee | None", released: list[Path | None]) -> list[str]:
    """Write the certificate, if one is asked for, and give the line that says so."""
    from tabtwin.jobs.certificate import write_certificate

    if not (certificate and guarantee):
        return []
    write_certificate(certificate, guarantee, released, __version__)
    return [f"Certificate ({'may be released' if guarantee.is_full else 'of no full guarantee'}): {certificate.name}"]
