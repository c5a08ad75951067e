"""Writing several tables, whole or not at all."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from tabtwin.errors import TabtwinError, listing
from tabtwin.files import (
    DRAFT_SUFFIX,
    atomic_write,
    check_folder_output,
    check_outputs,
    remove_report,
    replacing_folder,
)
from tabtwin.tables.composite.splitting import joined
from tabtwin.tables.formats import write_table
from tabtwin.tables.output import Output
from tabtwin.tables.table import Layout
from tabtwin.tables.workbook.writing import write_sheets

Batch = Mapping[str, pl.DataFrame]  # some rows of each table
SHEET_NAME = r"[^][:*?/\\']{1,31}"
FILE_NAME = r"[^./\\\0][^/\\\0]{0,200}"


def check_set_output(output: Output, suffixes: Mapping[str, str]) -> None:
    """`suffixes` has each table. Refuse what cannot be written before any work is done."""
    if output.address:
        from tabtwin.tables.databases.writing import check_target  # sqlglot takes time to import

        check_target(output, dict.fromkeys(suffixes))
        return
    path = output.path
    is_workbook = path.suffix.lower() == ".xlsx"
    if path.suffix and not (is_workbook or path.is_dir()):
        raise TabtwinError(
            f"Several tables go to a folder, a workbook or a database. Give {path} no extension, .xlsx or .sqlite."
        )
    wrong = [name for name in suffixes if not re.fullmatch(SHEET_NAME if is_workbook else FILE_NAME, name)]
    wrong += [name for name, count in Counter(name.lower() for name in suffixes).items() if count > 1]
    if wrong:
        raise TabtwinError(
            f"No {'sheet' if is_workbook else 'file'} can be named {listing(map(repr, wrong))}. Rename it."
        )
    if is_workbook:
        check_outputs([path])
    else:
        check_folder_output(path, [name + suffix for name, suffix in suffixes.items()])


def write_set(
    output: Output, batches: Iterable[Batch], layouts: Mapping[str, Layout], suffixes: Mapping[str, str]
) -> dict[str, int]:
    """Returns each table's rows. They arrive together but are written one by one, so they wait on the disk."""
    check_set_output(output, suffixes)
    path = output.path
    rows = dict.fromkeys(layouts, 0)
    with tempfile.TemporaryDirectory(DRAFT_SUFFIX, ".", output.file and path.parent) as spool:
        files: dict[str, list[Path]] = {name: [] for name in layouts}
        for number, batch in enumerate(batches):
            for place, (name, frame) in enumerate(batch.items()):
                files[name].append(Path(spool) / f"{number}-{place}")
                frame.write_ipc(files[name][-1], compression="lz4")
                rows[name] += frame.height
        if output.address:
            from tabtwin.tables.databases.writing import drafted_tables

            wholes = {name: _whole(layouts[name], files[name]) for name in layouts}
            with drafted_tables(output, wholes) as tables:
                tables.publish()
        elif path.suffix.lower() == ".xlsx":
            with atomic_write(path) as stream:
                write_sheets(stream, (_whole(replace(layouts[name], sheet=name), files[name]) for name in layouts))
        else:
            with replacing_folder(path) as draft:
                for name, layout in layouts.items():
                    write_table(draft / (name + suffixes[name]), _spooled(files[name]), layout)
    remove_report(path)
    return rows


def _spooled(files: list[Path]) -> Iterator[pl.DataFrame]:
    return (pl.read_ipc(file.read_bytes()) for file in files)


def _whole(layout: Layout, files: list[Path]) -> tuple[Layout, Iterable[pl.DataFrame]]:
    whole = joined(next(_spooled(files)), layout)[1]
    return whole, (joined(frame, layout)[0] for frame in _spooled(files))
