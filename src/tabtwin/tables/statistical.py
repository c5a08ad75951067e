"""SAS, SPSS and Stata files, through pyreadstat."""

import shutil
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from tabtwin.errors import TabtwinError
from tabtwin.tables.table import ReadOptions

READERS = {".xpt": "xport", ".sas7bdat": "sas7bdat", ".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta"}
WRITERS = {".xpt": "xport", ".sav": "sav", ".dta": "dta"}


def _library(path: Path) -> Any:
    try:
        import pyreadstat
    except ImportError as error:
        raise TabtwinError(
            f'{path} is a SAS, SPSS or Stata file. Install the extra for them: pip install "tabtwin[stats]"'
        ) from error
    return pyreadstat


def read_columns(path: Path, options: ReadOptions) -> list[pl.Series]:
    library, kind = _library(path), READERS[path.suffix.lower()]
    settings = {} if options.encoding == "utf-8" or kind == "por" else {"encoding": options.encoding}
    try:
        frame, _ = getattr(library, f"read_{kind}")(str(path), output_format="polars", **settings)
    except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
        raise TabtwinError(
            f"{path} could not be read: {error}. Check that it is whole, or name its --encoding."
        ) from error
    # In these formats an empty text is the missing text.
    return [column.replace("", None) if column.dtype == pl.String else column for column in frame.get_columns()]


def write_statistical(stream: BinaryIO, frame: pl.DataFrame, path: Path) -> None:
    library, kind = _library(path), WRITERS[path.suffix.lower()]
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
