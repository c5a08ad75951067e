"""The one way to every output: it is claimed, checked, drafted and then published."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tabtwin.claims import Claim, Sources, check_outside, claimed_path
from tabtwin.drafts import Draft
from tabtwin.errors import TabtwinError
from tabtwin.paths import remove_report
from tabtwin.publications import publishing
from tabtwin.tables.output import Output


@dataclass(frozen=True)
class Destination:
    """An output that this run has claimed."""

    output: Output
    claim: Claim | None = None  # a server has no place on the disk

    @property
    def place(self) -> Claim:
        assert self.claim
        return self.claim

    def publish(self, draft: Draft, reports: Sequence[Claim] = ()) -> None:
        """Publish a draft, and remove the reports on the twin that it replaces."""
        with publishing(str(self.output)) as then:
            draft.publish()
            then.callback(self._remove, reports)

    def _remove(self, reports: Sequence[Claim]) -> None:
        try:
            remove_report(self.output.path)
            for report in reports:
                report.clear()
        except OSError as error:
            raise TabtwinError(
                f"{self.output} was written, but the earlier twin's {error.filename} is still there. Remove it."
            ) from error


@contextmanager
def claimed_output(output: Output, sources: Sources = ()) -> Iterator[Destination]:
    """Keep other runs from an output. Refuses a file or a folder that is one of the `sources`, or lies in one."""
    if output.file is None:
        from tabtwin.databases.writing import claimed  # sqlglot takes time to import

        with claimed(output):
            yield Destination(output)
        return
    with claimed_path(output.file, sources) as claim:
        check_outside(output.file, sources)
        yield Destination(output, claim)
