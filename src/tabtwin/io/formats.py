"""The formats, and the way to a reader or a writer for whatever the user names."""

import itertools
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from tabtwin.arguments import argument
from tabtwin.claims import Sources
from tabtwin.databases.reading import DatabaseReader
from tabtwin.drafts import Draft, Fill, drafted_stream, version_of
from tabtwin.errors import TabtwinError
from tabtwin.files.parquet import PARQUET
from tabtwin.files.statistical.reading import STATISTICAL
from tabtwin.files.text.reading import TEXT
from tabtwin.files.workbook.reading import SUFFIXES, WORKBOOK
from tabtwin.io.destination import Destination, claimed_output
from tabtwin.io.in_memory import FrameReader, PartsReader
from tabtwin.paths import PathLike, check_outputs
from tabtwin.tables.address import address_of
from tabtwin.tables.output import Output
from tabtwin.tables.parts import Parts
from tabtwin.tables.protocol import Format, Reader, Writer
from tabtwin.tables.splitting import joined
from tabtwin.tables.table import Layout, ReadOptions, Table

# The first that takes a location gets it. Text takes any file, so it is last.
FORMATS: list[Format] = [PARQUET, STATISTICAL, WORKBOOK, TEXT]


def open_reader(data: object, options: ReadOptions) -> Reader:
    if isinstance(data, Parts):
        return PartsReader(data, options)
    if not isinstance(data, str | os.PathLike):
        return FrameReader(data)
    if address := address_of(data):
        return DatabaseReader(address, options)
    if options.decimal not in (None, ".", ","):
        raise TabtwinError(f"{argument('decimal')} takes . or , and not {options.decimal!r}.")
    return next(reader for one in FORMATS if (reader := one.reader(os.fspath(data), options)))


def options_for(data: object) -> set[str]:
    """The names of the `ReadOptions` that may bear on a table."""
    if not isinstance(data, str | os.PathLike):
        return set()
    if address_of(data):
        return {"table", "query", "na"}
    suffix = Path(data).suffix.lower()
    if suffix == ".parquet" or Path(data).is_dir():
        return {"na", "decimal"}
    return {"na", "decimal", "encoding", "header", "header_rows", "sheet" if suffix in SUFFIXES else "sep"}


def open_writer(path: Path) -> Writer:
    for one in FORMATS:
        if writer := one.writer(str(path)):
            return writer
    raise TabtwinError(f"The format of {path} is not known. End its name in .csv, .tsv, .parquet, .xlsx or .sqlite.")


def as_table(data: object, options: ReadOptions | None = None) -> Table:
    return open_reader(data, options or ReadOptions()).read()


def check_table_output(destination: Destination, rows: int = 0) -> None:
    """Refuse, before any work is done, a file that cannot take one table of so many rows."""
    if destination.output.address is None:
        check_outputs([destination.output.path])
        open_writer(destination.output.path).check(rows)


def drafted_table(
    destination: Destination, batches: Iterable[pl.DataFrame], layout: Layout
) -> AbstractContextManager[Draft]:
    """The draft of one table, in a file or a database."""
    check_table_output(destination)
    output = destination.output
    if output.address:
        from tabtwin.databases.writing import drafted_tables  # sqlglot takes time to import

        frames, whole = _joined(batches, layout)
        return drafted_tables(output, {"": (whole, frames)})
    return destination.place.drafted(_filler(output.path, batches, layout))


def write_table(
    location: PathLike | Output, batches: Iterable[pl.DataFrame], layout: Layout, sources: Sources = ()
) -> None:
    """Claim an output, draft one table and publish it."""
    with (
        claimed_output(Output.of(location), sources) as destination,
        drafted_table(destination, batches, layout) as draft,
    ):
        destination.publish(draft)


def write_part(path: Path, batches: Iterable[pl.DataFrame], layout: Layout) -> None:
    """Write one file within the draft of a folder. A cluster may do that twice."""
    with drafted_stream(path, _filler(path, batches, layout), version_of(path)) as draft:
        draft.publish()


def _filler(path: Path, batches: Iterable[pl.DataFrame], layout: Layout) -> Fill:
    return lambda stream: open_writer(path).write(stream, *_joined(batches, layout))


def _joined(batches: Iterable[pl.DataFrame], layout: Layout) -> tuple[Iterable[pl.DataFrame], Layout]:
    """The columns as the user knows them, with the parts of cells joined."""
    pairs = (joined(batch, layout) for batch in batches)
    first, whole = next(pairs)
    return itertools.chain([first], (frame for frame, _ in pairs)), whole
