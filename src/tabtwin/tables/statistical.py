"""SAS, SPSS and Stata files, through pyreadstat."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, warn
from tabtwin.tables.frames import from_columns, to_polars
from tabtwin.tables.parts import Parts, Whole
from tabtwin.tables.protocol import FileFormat, Reader
from tabtwin.tables.statistical_dates import as_times
from tabtwin.tables.table import Layout, ReadOptions, Table, with_some_rows

READERS = {".xpt": "xport", ".sas7bdat": "sas7bdat", ".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta"}
WRITERS = {".xpt": "xport", ".sav": "sav", ".dta": "dta"}


@dataclass(frozen=True)
class StatisticalReader(Reader):
    path: Path
    options: ReadOptions

    def read(self) -> Table:
        columns = _read_columns(self.path, self.options, quiet=False)
        return with_some_rows(from_columns(columns, source=str(self.path), na=self.options.na))

    def isolated_parts(self, names: Sequence[str]) -> Parts:
        columns = _read_columns(self.path, self.options, quiet=True)
        return Whole(from_columns(columns, source=str(self.path), parse=False))


def _library(path: Path) -> Any:
    try:
        import pyreadstat
    except ImportError as error:
        raise TabtwinError(
            f'{path} is a SAS, SPSS or Stata file. Install the extra for them: pip install "tabtwin[stats]"'
        ) from error
    return pyreadstat


def _read_columns(path: Path, options: ReadOptions, *, quiet: bool) -> list[pl.Series]:
    """Each column's type comes from the file's own description of it. If `quiet`, no cell shows in any message."""
    library = _library(path)
    kind = READERS[path.suffix.lower()]
    settings = {} if options.encoding == "utf-8" or kind == "por" else {"encoding": options.encoding}
    try:
        read = getattr(library, f"read_{kind}")
        cells, described = read(str(path), output_format="dict", disable_datetime_conversion=True, **settings)
    except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
        cause = "" if quiet else f": {error}"
        raise TabtwinError(
            f"{path} could not be read{cause}. Check that it is whole, or name its {argument('encoding')}."
        ) from None
    columns = []
    for name in described.column_names:
        stored = described.readstat_variable_types[name]
        dtype = pl.String if stored == "string" else pl.Int64 if stored.startswith("int") else pl.Float64
        values = pl.Series(name, cells[name], dtype, strict=False)
        if dtype == pl.String:
            columns.append(values.replace("", None))  # in these formats an empty text is the missing text
            continue
        columns.append(as_times(values, kind, described.original_variable_types[name] or ""))
        if not quiet and (lost := columns[-1].null_count() - values.null_count()):
            warn(f"Column {name!r} has {lost:,} date(s) outside the years 1 to 9999. They count as missing.")
    return columns


def _write(stream: BinaryIO, batches: Iterable[pl.DataFrame], layout: Layout, path: Path) -> None:
    frame = to_polars(pl.concat(batches), layout)
    library = _library(path)
    kind = WRITERS[path.suffix.lower()]
    short = all(len(name) <= 8 for name in frame.columns)
    settings = {"file_format_version": 5 if short else 8} if kind == "xport" else {}
    with tempfile.TemporaryDirectory(prefix=".tabtwin-", dir=path.parent) as folder:
        draft = Path(folder) / "table"
        try:
            getattr(library, f"write_{kind}")(frame, str(draft), **settings)
        except (library.ReadstatError, library.PyreadstatError) as error:
            raise TabtwinError(f"{path} could not be written: {error}. Write .csv or .parquet instead.") from error
        with draft.open("rb") as written:
            shutil.copyfileobj(written, stream)


STATISTICAL = FileFormat(
    reads=lambda path: path.suffix.lower() in READERS,
    open=StatisticalReader,
    write_suffixes=list(WRITERS),
    write=_write,
)
