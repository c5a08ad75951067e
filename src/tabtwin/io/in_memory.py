"""Readers of tables that are at hand already: a frame, or parts on a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabtwin.errors import TabtwinError
from tabtwin.tables.frames import from_frame
from tabtwin.tables.parts import Parts, Whole, unparsed
from tabtwin.tables.protocol import Reader
from tabtwin.tables.sampling import typed_sample
from tabtwin.tables.table import ReadOptions, Table


@dataclass(frozen=True)
class FrameReader(Reader):
    frame: object

    def read(self) -> Table:
        return self.frame if isinstance(self.frame, Table) else from_frame(self.frame)

    def isolated_parts(self, names: Sequence[str]) -> Parts:
        return Whole(unparsed(self.frame))


@dataclass(frozen=True)
class PartsReader(Reader):
    parts: Parts
    options: ReadOptions

    def read(self) -> Table:
        raise TabtwinError("A table on a cluster cannot be read whole.")

    def read_bounded(self) -> tuple[Table, Parts | None]:
        return typed_sample(self.parts, self.options), self.parts

    def isolated_parts(self, names: Sequence[str]) -> Parts:
        return self.parts
