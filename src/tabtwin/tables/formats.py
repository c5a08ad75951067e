"""The formats, and the way to a reader or a writer for whatever the user names."""

import itertools
import os
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError
from tabtwin.files import PathLike, remove_report
from tabtwin.tables.composite.splitting import joined
from tabtwin.tables.databases.address import address_of
from tabtwin.tables.databases.reading import DatabaseReader
from tabtwin.tables.in_memory import FrameReader, PartsReader
from tabtwin.tables.output import Output
from tabtwin.tables.parquet import PARQUET
from tabtwin.tables.parts import Parts
from tabtwin.tables.protocol import Format, Reader, Writer
from tabtwin.tables.statistical.reading import STATISTICAL
from tabtwin.tables.table import Layout, ReadOptions, Table
from tabtwin.tables.text.reading import TEXT
from tabtwin.tables.workbook.reading import WORKBOOK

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


@dataclass(frozen=True)
class _DatabaseWriter(Writer):
    output: Output

    def write(self, batches: Iterable[pl.DataFrame], layout: Layout) -> None:
        from tabtwin.tables.databases.writing import drafted_tables  # sqlglot takes time to import

        with drafted_tables(self.output, {"": (layout, batches)}) as draft:
            draft.publish()
        remove_report(self.output.path)

    def check(self, rows: int) -> None:
        """It holds any number."""
        return


def open_writer(location: PathLike | Output) -> Writer:
    """Nothing is written yet, so this also checks an output before the work starts."""
    output = Output.of(location)
    if output.address:
        return _DatabaseWriter(output)
    for one in FORMATS:
        if writer := one.writer(output.name):
            return writer
    raise TabtwinError(f"The format of {output} is not known. End its name in .csv, .tsv, .parquet, .xlsx or .sqlite.")


def as_table(data: object, options: ReadOptions | None = None) -> Table:
    return open_reader(data, options or ReadOptions()).read()


def write_table(location: PathLike | Output, batches: Iterable[pl.DataFrame], layout: Layout) -> None:
    """A writer gets the columns as the user knows them, with the parts of cells joined."""
    writer = open_writer(location)
    pairs = (joined(batch, layout) for batch in batches)
    first, whole = next(pairs)
    writer.write(itertools.chain([first], (frame for frame, _ in pairs)), whole)
