"""Reading several tables, and telling such a source from one table."""

import os
import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tabtwin.databases.choosing import chosen_relations
from tabtwin.databases.connection import connected
from tabtwin.databases.table_sets import read_database
from tabtwin.errors import TabtwinError, about_table, listing, warn
from tabtwin.files.workbook.reading import SUFFIXES, table_sheets
from tabtwin.io.formats import as_table
from tabtwin.paths import check_readable
from tabtwin.tables.address import Address, address_of
from tabtwin.tables.table import NoRowsError, ReadOptions, Table
from tabtwin.tables.table_set import TableSet, check_count

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zip")
WRITTEN_AS = {  # for each suffix that is read
    **{suffix: suffix for suffix in (".csv", ".tsv", ".psv", ".parquet", ".sav", ".dta", ".xpt")},
    **dict.fromkeys(SUFFIXES, ".xlsx"),
    ".sas7bdat": ".csv",
    **dict.fromkeys((".zsav", ".por"), ".sav"),
    ".tab": ".tsv",
}
# Of tables, and of the notes beside them. They are read only in a folder that has no other table.
DOUBTFUL_SUFFIXES = {".txt": ".txt", ".dat": ".dat", ".data": ".data", ".asc": ".txt"}
NOTES = r"(?i)readme|licen[cs]e|notice|changelog"
SEVERAL = "Several tables are a folder, a workbook, a database or a dict of frames."
Member = tuple[object, ReadOptions]  # a table's file or frame, and how to read it


@dataclass(frozen=True)
class Members:
    """Where each table of files or frames is."""

    tables: dict[str, Member]
    suffixes: dict[str, str]
    source: str = "the tables"


def is_table_set(data: object, options: ReadOptions, named: Collection[str], *, declared: bool) -> bool:
    """`named` may be tables' names, and `declared` says that the schema has tables."""
    if isinstance(data, Mapping):
        return True
    if address := address_of(data):
        return _has_several(address, options, named) or declared or bool(options.exclude)
    if not isinstance(data, str | os.PathLike) or not os.path.exists(data):  # noqa: PTH110 (a name may be too long)
        return False
    path = Path(data)
    declared = declared or bool(options.exclude)
    if not path.is_dir():
        return path.suffix.lower() in SUFFIXES and (
            declared or (bool(named) and not set(named).isdisjoint(table_sheets(path)))
        )
    files = table_files(path)
    if declared or not set(named).isdisjoint(files):
        return True
    return len(files) > any(path.rglob("*.parquet")) and not _are_parts(files.values())


def _has_several(address: Address, options: ReadOptions, named: Collection[str]) -> bool:
    with connected(address) as source, warnings.catch_warnings(action="ignore"):  # reading gives the notes
        (name, relation), *others = chosen_relations(source, options).items()
    return bool(others) or (name in named and not any(map(relation.definition.column, named)))


def _are_parts(files: Collection[Path]) -> bool:
    """Whether the Parquet files have the same columns, and so are one table."""
    parts = [file for file in files if _suffix(file) == ".parquet"]
    try:
        names = {frozenset(pl.read_parquet_schema(next(file.rglob("*.parquet"), file))) for file in parts}
    except (pl.exceptions.PolarsError, OSError):
        return True  # its reader will name the fault
    return len(names) == 1 and len(parts) > 1


def _suffix(file: Path) -> str:
    return Path(file.stem if file.suffix.lower() in COMPRESSIONS else file.name).suffix.lower()


def table_files(folder: Path) -> dict[str, Path]:
    shown = [file for file in sorted(folder.iterdir()) if not file.name.startswith((".", "~$", "_"))]
    chosen = [file for file in shown if _suffix(file) in WRITTEN_AS]
    if not (chosen or any(folder.rglob("*.parquet"))):
        chosen = [file for file in shown if _suffix(file) in DOUBTFUL_SUFFIXES and not re.match(NOTES, file.name)]
    files: dict[str, Path] = {}
    for file in chosen:
        name = file.name[: file.name.lower().rindex(_suffix(file))]
        if name in files:
            raise TabtwinError(f"{files[name].name} and {file.name} would both be the table {name!r}. Remove one.")
        files[name] = file
    return files


def read_set(data: object, options: ReadOptions) -> TableSet:
    if address := address_of(data):
        return read_database(address, options)
    members = members_of(data, options)
    tables = {name: read_member(name, member) for name, member in members.tables.items()}
    return TableSet(tables, members.suffixes, members.source)


def members_of(data: object, options: ReadOptions) -> Members:
    if isinstance(data, Members):
        return data
    if isinstance(data, Mapping):
        frames: dict[str, Member] = {str(name): (frame, options) for name, frame in data.items()}
        members = Members(frames, dict.fromkeys(frames, ".csv"))
    elif not isinstance(data, str | os.PathLike):
        raise TabtwinError(SEVERAL)
    elif (path := Path(data)).is_dir():
        check_readable(path)
        files = table_files(path)
        others = [file for file in sorted(path.iterdir()) if file not in files.values()]
        if skipped := [file.name for file in others if _suffix(file) in DOUBTFUL_SUFFIXES]:
            warn(f"Not read as tables: {listing(skipped, 4)}. If they are, end their names in .csv.")
        suffixes = {name: (WRITTEN_AS | DOUBTFUL_SUFFIXES)[_suffix(file)] for name, file in files.items()}
        members = Members({name: (file, options) for name, file in files.items()}, suffixes, str(path))
    else:
        check_readable(path)
        if path.suffix.lower() not in SUFFIXES:
            raise TabtwinError(f"{path} is one table. {SEVERAL}")
        sheets: dict[str, Member] = {name: (path, replace(options, sheet=name)) for name in table_sheets(path)}
        members = Members(sheets, dict.fromkeys(sheets, ".csv"), str(path))
    kept = options.without_excluded(members.tables, members.tables)
    check_count(len(kept), members.source)
    return Members(
        {name: members.tables[name] for name in kept}, {name: members.suffixes[name] for name in kept}, members.source
    )


def read_member(name: str, member: Member) -> Table:
    with about_table(name):
        try:
            return as_table(*member)
        except NoRowsError as error:
            return error.table
