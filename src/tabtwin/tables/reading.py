"""A table from a file or a frame."""

import enum
import os
from collections.abc import Collection
from pathlib import Path

import polars as pl

from tabtwin.errors import TabtwinError
from tabtwin.files import PathLike, check_readable
from tabtwin.tables import statistical
from tabtwin.tables.delimited import read_delimited
from tabtwin.tables.frames import from_columns, from_frame
from tabtwin.tables.table import ReadOptions, Table, check_names
from tabtwin.tables.workbook import read_workbook

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
FileKind = enum.Enum("FileKind", "TEXT PARQUET WORKBOOK STATISTICAL")


def as_table(data: object, options: ReadOptions | None = None) -> Table:
    if isinstance(data, Table):
        return data
    return read_table(data, options) if isinstance(data, str | os.PathLike) else from_frame(data)


def file_kind(path: Path, options: ReadOptions) -> FileKind:
    check_readable(path)
    if options.decimal not in (None, ".", ","):
        raise TabtwinError(f"--decimal takes . or , and not {options.decimal!r}.")
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in PARQUET_SUFFIXES:
        return FileKind.PARQUET
    if suffix in statistical.READERS:
        return FileKind.STATISTICAL
    return FileKind.WORKBOOK if suffix in WORKBOOK_SUFFIXES else FileKind.TEXT


def read_table(path: PathLike, options: ReadOptions | None = None) -> Table:
    path = Path(path)
    options = options or ReadOptions()
    kind = file_kind(path, options)
    if kind is FileKind.TEXT:
        table = read_delimited(path, options)
    elif kind is FileKind.WORKBOOK:
        table = read_workbook(path, options)
    else:
        table = from_columns(typed_columns(path, kind, options), source=str(path), na=options.na)
    return with_some_rows(table)


def with_some_rows(table: Table) -> Table:
    if table.frame.is_empty():
        raise TabtwinError(f"{table.source} has no rows. Give a table with rows below its header.")
    return table


def typed_columns(path: Path, kind: FileKind, options: ReadOptions) -> list[pl.Series]:
    if kind is FileKind.STATISTICAL:
        return statistical.read_columns(path, options)
    try:
        return scan_parquet(path).collect().get_columns()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise unreadable_parquet(path) from error


def _parquet_files(path: Path) -> list[Path]:
    files = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    if not files:
        raise TabtwinError(f"{path} is a folder with no .parquet file in it. Name a table's file.")
    return files


def folder_columns(path: Path) -> list[str]:
    """The columns that exist only in the names of a table's folders, as year does in year=2024."""
    if not path.is_dir():
        return []
    first = _parquet_files(path)[0]
    try:
        stored = pl.read_parquet_schema(first)
        names = pl.scan_parquet(first, glob=False, hive_partitioning=True).collect_schema().names()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise unreadable_parquet(path) from error
    return [name for name in names if name not in stored]


def scan_parquet(path: Path, as_text: Collection[str] = ()) -> pl.LazyFrame:
    """Of the columns in folder names, those `as_text` get no type from their values."""
    hive_schema = dict.fromkeys(as_text, pl.String()) or None
    lazy = pl.scan_parquet(_parquet_files(path), glob=False, hive_partitioning=path.is_dir(), hive_schema=hive_schema)
    check_names(lazy.collect_schema().names(), str(path))
    return lazy


def unreadable_parquet(path: Path) -> TabtwinError:
    return TabtwinError(
        f"{path} could not be read as Parquet. Check that it is whole, and that its parts have the same columns."
    )
