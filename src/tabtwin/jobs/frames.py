"""`read` and `write`: between frames, and files or databases."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from tabtwin.databases.reading import stored_frames
from tabtwin.databases.table_sets import read_database
from tabtwin.errors import TabtwinError
from tabtwin.io.destination import claimed_output
from tabtwin.io.formats import as_table, write_table
from tabtwin.io.reading_sets import is_table_set, read_set
from tabtwin.io.writing_sets import drafted_set
from tabtwin.jobs.marks import input_marks
from tabtwin.public_types import Data, Names, Path, Tables
from tabtwin.tables.address import address_of
from tabtwin.tables.frames import to_polars
from tabtwin.tables.output import Output
from tabtwin.tables.parts import part_rows
from tabtwin.tables.table import ReadOptions, Table, check_cells


def read(
    path: Path,
    *,
    sep: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    header: bool | None = None,
    na: str | float | Sequence[str | float] = (),
    decimal: str | None = None,
    header_rows: int | None = None,
    table: Names | None = None,
    query: str | None = None,
) -> pl.DataFrame | Any:  # with `dict` for Any, a type checker would refuse every plain use of the frame
    """Read a CSV, Parquet, Excel, SAS, SPSS or Stata file, or a database. What is None is worked out from the file.

    Args:
        path: The file, a folder, or a database's address.
        sep: The separator: one character, or "tab".
        encoding: The text encoding.
        sheet: A workbook's sheet, by name or by number from 1.
        header: Whether the first row names the columns.
        na: Further values that mean missing.
        decimal: The decimal mark, "." or ",".
        header_rows: How many rows the header has.
        table: Which of a database's tables to read. By default, all.
        query: A SELECT statement whose result is read, in place of `table`.

    Returns:
        A Polars frame, with plain numbers, dates and booleans typed. A column with units, codes or odd cells stays
        text, so nothing is lost; `fit` reads it more closely.
        Several tables, of a folder or a database, come as a dict.

    Example:
        >>> tabtwin.write(tabtwin.example_table(300), "patients.csv")
        >>> tabtwin.read("patients.csv")["admitted"].dtype
        Date
    """
    if address := address_of(path):
        frames = stored_frames(address, ReadOptions(table=table, query=query))
        is_list = table is not None and not isinstance(table, str)
        return frames if len(frames) > 1 or is_list else next(iter(frames.values()))
    if table is not None or query is not None:
        raise TabtwinError(f"`table` and `query` are for a database, and {path} is none.")
    words = [str(na)] if isinstance(na, str | int | float) else [str(word) for word in na]
    options = ReadOptions(
        sep=sep, encoding=encoding, sheet=sheet, header=header, na=words, decimal=decimal, header_rows=header_rows
    )
    if is_table_set(path, options, (), declared=False):
        return {name: _as_polars(found) for name, found in read_set(path, options).tables.items()}
    return _as_polars(as_table(path, options))


def _as_polars(table: Table) -> pl.DataFrame:
    check_cells(table, table.frame.columns)
    return to_polars(table.frame, table.layout)


def write(frame: Data | Tables, path: Path, *, table: str | None = None, replace: bool = False) -> None:
    """Write a table, whole or not at all.

    Args:
        frame: A pandas or Polars frame, or a dict of several.
        path: Its extension gives the format. Several tables go to a workbook, a database or, with no extension, a
            folder.
        table: In a database, the name of a lone table.
        replace: Replace these tables in a database, or their files in a folder, whoever wrote them.

    Example:
        >>> tabtwin.write(tabtwin.example_table(300), "patients.parquet")
        >>> tabtwin.write(tabtwin.example_table(300), "clinic.sqlite", table="patients")
    """
    output = dataclasses.replace(Output.of(path, table=table, replace=replace), synthetic=False)
    sources = input_marks(frame)
    address = address_of(frame)
    if address:
        tables = read_database(address, ReadOptions(), purpose="stored").tables
    else:
        tables = read_set(frame, ReadOptions()).tables if isinstance(frame, Mapping) else {"": as_table(frame)}
    for one in () if address else tables.values():
        check_cells(one, one.frame.columns)
    if len(tables) == 1 and not isinstance(frame, Mapping):
        [one] = tables.values()
        write_table(output, _batches(one.frame, output), one.layout, sources)
        return
    batches = ({name: part} for name, one in tables.items() for part in _batches(one.frame, output))
    layouts = {name: one.layout for name, one in tables.items()}
    with (
        claimed_output(output, sources) as destination,
        drafted_set(destination, batches, layouts, dict.fromkeys(tables, ".csv")) as (draft, _),
    ):
        destination.publish(draft)


def _batches(frame: pl.DataFrame, output: Output) -> Iterable[pl.DataFrame]:
    """A database's driver needs a copy of each."""
    return frame.iter_slices(part_rows(frame.width)) if output.address and frame.height else [frame]
