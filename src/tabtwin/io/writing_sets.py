"""The draft of several tables, in a folder, a workbook or a database."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from tabtwin.arguments import argument
from tabtwin.drafts import Draft, explained
from tabtwin.errors import TabtwinError, listing
from tabtwin.files.workbook.writing import write_sheets
from tabtwin.folders import check_folder, drafted_folder
from tabtwin.io.destination import Destination
from tabtwin.io.formats import write_part
from tabtwin.manifests import MANIFEST, Manifest, files_in
from tabtwin.paths import DRAFT_SUFFIX, check_outputs
from tabtwin.tables.splitting import joined
from tabtwin.tables.table import Layout

Batch = Mapping[str, pl.DataFrame]  # some rows of each table
SHEET_NAME = r"[^][:*?/\\']{1,31}"
FILE_NAME = r"[^./\\\0][^/\\\0]{0,200}"


def check_set_output(destination: Destination, suffixes: Mapping[str, str]) -> None:
    """`suffixes` has each table. Refuse what cannot be written before any work is done."""
    output = destination.output
    if output.table:
        raise TabtwinError(f"{argument('table')} names a lone table, and these have their own names. Leave it out.")
    if output.address:
        from tabtwin.databases.writing import check_target  # sqlglot takes time to import

        check_target(output, dict.fromkeys(suffixes))
        return
    path = output.path
    if output.is_dump:
        check_outputs([path])
        return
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
        names = [name + suffix for name, suffix in suffixes.items()]
        check_folder(destination.place, names, replace=output.replace, synthetic=output.synthetic)


@contextmanager
def drafted_set(
    destination: Destination, batches: Iterable[Batch], layouts: Mapping[str, Layout], suffixes: Mapping[str, str]
) -> Iterator[tuple[Draft, dict[str, int]]]:
    """The draft, and each table's rows. They arrive together but are written one by one, so they wait on the disk."""
    check_set_output(destination, suffixes)
    rows = dict.fromkeys(layouts, 0)
    beside = destination.claim.path.parent if destination.claim else None
    with tempfile.TemporaryDirectory(DRAFT_SUFFIX, ".", beside) as spool:
        files: dict[str, list[Path]] = {name: [] for name in layouts}
        with explained(destination.output.file or Path(spool)):
            for number, batch in enumerate(batches):
                for place, (name, frame) in enumerate(batch.items()):
                    files[name].append(Path(spool) / f"{number}-{place}")
                    frame.write_ipc(files[name][-1], compression="lz4")
                    rows[name] += frame.height
        with _drafted(destination, files, layouts, suffixes) as draft:
            yield draft, rows


def _drafted(
    destination: Destination,
    files: Mapping[str, list[Path]],
    layouts: Mapping[str, Layout],
    suffixes: Mapping[str, str],
) -> AbstractContextManager[Draft]:
    output = destination.output
    if output.address:
        from tabtwin.databases.writing import drafted_tables

        return drafted_tables(output, {name: _whole(layouts[name], files[name]) for name in layouts})
    if output.is_dump:
        from tabtwin.databases.dump import write_dump

        tables = {name: _whole(layouts[name], files[name]) for name in layouts}
        return destination.place.drafted(lambda stream: write_dump(stream, tables))
    if output.path.suffix.lower() == ".xlsx":
        sheets = (_whole(replace(layouts[name], sheet=name), files[name]) for name in layouts)
        return destination.place.drafted(lambda stream: write_sheets(stream, sheets))

    def fill(folder: Path) -> None:
        for name, layout in layouts.items():
            write_part(folder / (name + suffixes[name]), _spooled(files[name]), layout)
        (folder / MANIFEST).write_text(Manifest.of(folder, files_in(folder), synthetic=output.synthetic).to_json())

    return drafted_folder(destination.place, fill)


def _spooled(files: list[Path]) -> Iterator[pl.DataFrame]:
    return (pl.read_ipc(file.read_bytes()) for file in files)


def _whole(layout: Layout, files: list[Path]) -> tuple[Layout, Iterable[pl.DataFrame]]:
    whole = joined(next(_spooled(files)), layout)[1]
    return whole, (joined(frame, layout)[0] for frame in _spooled(files))
