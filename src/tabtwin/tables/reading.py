"""A table from a file or a frame."""

import os
from pathlib import Path

import polars as pl

from tabtwin.errors import TabtwinError
from tabtwin.files import PathLike, check_readable
from tabtwin.tables.delimited import read_delimited
from tabtwin.tables.frames import from_columns, from_frame
from tabtwin.tables.table import ReadOptions, Table
from tabtwin.tables.workbook import read_workbook

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def as_table(data: object) -> Table:
    if isinstance(data, Table):
        return data
    return read_table(data) if isinstance(data, str | os.PathLike) else from_frame(data)


def read_table(path: PathLike, options: ReadOptions | None = None) -> Table:
    path, options = Path(path), options or ReadOptions()
    check_readable(path)
    if options.decimal not in (None, ".", ","):
        raise TabtwinError(f"--decimal takes . or , and not {options.decimal!r}.")
    if path.is_dir() or path.suffix.lower() in PARQUET_SUFFIXES:
        table = _read_parquet(path, options)
    elif path.suffix.lower() in WORKBOOK_SUFFIXES:
        table = read_workbook(path, options)
    else:
        table = read_delimited(path, options)
    if table.frame.is_empty():
        raise TabtwinError(f"{path} has no rows. Give a table with rows below its header.")
    return table


def _read_parquet(path: Path, options: ReadOptions) -> Table:
    parts = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    if not parts:
        raise TabtwinError(f"{path} is a folder with no .parquet file in it. Name a table's file.")
    try:
        frame = pl.read_parquet(parts, glob=False, hive_partitioning=path.is_dir())
    except (pl.exceptions.PolarsError, OSError) as error:
        raise TabtwinError(f"{path} could not be read as Parquet. Check that it is whole.") from error
    return from_columns(frame.get_columns(), source=str(path), na=options.na)
