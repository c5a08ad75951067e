"""What a source of a table and a sink for one must do."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

import polars as pl

from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.losses import lose
from tabtwin.paths import check_readable
from tabtwin.tables.parts import Parts
from tabtwin.tables.table import Layout, ReadOptions, Table


class Reader(Protocol):
    def read(self) -> Table:
        """The whole table, typed from its cells."""
        ...

    def read_bounded(self) -> tuple[Table, Parts | None]:
        """A typed sample and the whole in parts, if the table may not fit in memory. By default it is taken to."""
        table = self.read()
        for note in table.notes:
            warn(note)
        return table, None

    def isolated_parts(self, names: Sequence[str]) -> Parts:
        """The rows as a privacy budget needs them. `names` are columns that the table is known to have.

        Only the header shapes the parts, one row changes one row, and no cell can raise an error or a warning.
        """
        ...


class Writer(Protocol):
    def write(self, stream: BinaryIO, batches: Iterable[pl.DataFrame], layout: Layout) -> None:
        """Write at least one batch of typed rows into the draft of a file."""
        ...

    def check(self, rows: int) -> None:
        """Refuse, before any work is done, more rows than it can hold. By default it holds any number."""


class Format(Protocol):
    """Of files. Each method gives None for a path that is not of this format."""

    def reader(self, location: str, options: ReadOptions) -> Reader | None: ...

    def writer(self, location: str) -> Writer | None: ...


StreamWriter = Callable[[BinaryIO, Iterable[pl.DataFrame], Layout, Path], None]


@dataclass(frozen=True, kw_only=True)
class FileFormat:
    reads: Callable[[Path], bool]
    open: Callable[[Path, ReadOptions], Reader]
    write_suffixes: Sequence[str]
    write: StreamWriter
    most_rows: int | None = None
    keeps_labels: bool = False

    def reader(self, location: str, options: ReadOptions) -> Reader | None:
        path = Path(location)
        check_readable(path)
        return self.open(path, options) if self.reads(path) else None

    def writer(self, location: str) -> Writer | None:
        path = Path(location)
        return _FileWriter(path, self) if path.suffix.lower() in self.write_suffixes else None


@dataclass(frozen=True)
class _FileWriter:
    path: Path
    format: FileFormat

    def write(self, stream: BinaryIO, batches: Iterable[pl.DataFrame], layout: Layout) -> None:
        self.format.write(stream, batches, layout, self.path)
        described = [column.name for column in layout.columns if column.metadata and column.metadata.has_labels]
        if described and not self.format.keeps_labels:
            names = listing(described, 4)
            lose(
                "labels",
                f"{self.path.name} cannot hold the labels and the missing codes of {names}; .sav and .dta can.",
                columns=described,
            )

    def check(self, rows: int) -> None:
        most = self.format.most_rows
        if most is not None and rows > most:
            raise TabtwinError(f"{self.path} can hold at most {most:,} rows. Write .csv or .parquet instead.")
