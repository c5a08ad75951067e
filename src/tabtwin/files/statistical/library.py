"""pyreadstat, and the cells of a file as they are stored."""

import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from tabtwin.errors import TabtwinError
from tabtwin.tables.metadata import STATA_CODES

STATA_LETTERS = dict(enumerate(string.ascii_lowercase, STATA_CODES))
STATA_NUMBERS: dict[Any, int] = {letter: code for code, letter in STATA_LETTERS.items()}


def pyreadstat_for(path: Path) -> Any:
    try:
        import pyreadstat
    except ImportError as error:
        raise TabtwinError(
            f'{path} is a SAS, SPSS or Stata file. Install the extra for them: pip install "tabtwin[stats]"'
        ) from error
    return pyreadstat


def read_stored(path: Path, kind: str, **settings: object) -> tuple[dict[str, pl.Series], Any]:
    """The columns as numbers and texts, with their codes for missing, and pyreadstat's description of them."""
    settings |= {"user_missing": True} if kind in ("sav", "dta") else {}
    read = getattr(pyreadstat_for(path), f"read_{kind}")
    cells, described = read(str(path), output_format="dict", disable_datetime_conversion=True, **settings)
    return {name: _series(name, own, described) for name, own in cells.items()}, described


def _series(name: str, cells: Sequence[Any], described: Any) -> pl.Series:
    stored = described.readstat_variable_types[name]
    if stored == "string":
        return pl.Series(name, cells, pl.String, strict=False).replace("", None)  # here an empty text is missing
    if name in described.missing_user_values:
        cells = [STATA_NUMBERS.get(cell, cell) for cell in cells]
    return pl.Series(name, cells, pl.Int64 if stored.startswith("int") else pl.Float64, strict=False)
