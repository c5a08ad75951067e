"""Saving a model, and loading one of any released format."""

import warnings
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from tabtwin.arrays import Range
from tabtwin.errors import TabtwinError
from tabtwin.files import PathLike, check_readable
from tabtwin.model.description import describe
from tabtwin.model.sampling import typed_rows
from tabtwin.model.storage.archive import LayoutError, read_archive
from tabtwin.model.storage.document import FORMAT
from tabtwin.model.storage.migration import from_format_1
from tabtwin.model.table_model import TableModel
from tabtwin.tables.frames import to_polars

MIGRATIONS = {1: from_format_1}  # each leads to the next format
TRIAL_ROWS = 8
Built = TypeVar("Built")
# From a file that is cut short, corrupted or foreign. Bad JSON, arrays and types all raise a ValueError.
UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RecursionError, OSError)
# From well-typed parts that do not fit together: a name, an index or a shape is wrong, or a number is out of range.
MISMATCHED = (LookupError, ValueError, ArithmeticError, pl.exceptions.PolarsError)


def load_document(path: PathLike, build: Callable[[dict[str, Any]], Built]) -> Built:
    """`build` makes a model of the document, and tries it out."""
    path = Path(path)
    check_readable(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            model = build(_in_current_format(read_archive(path), path))
    except TabtwinError:
        raise
    except (*UNREADABLE, *MISMATCHED) as error:
        cause = f" ({error})" if isinstance(error, LayoutError) else ""
        raise TabtwinError(
            f"{path} is not a tabtwin model, or it is damaged{cause}. Copy it again, or refit with `tabtwin fit`."
        ) from error
    return model


def _in_current_format(document: object, path: Path) -> dict[str, object]:
    if not isinstance(document, dict) or not isinstance(number := document.get("format"), int):
        raise LayoutError("it states no format")
    if number > FORMAT:
        raise TabtwinError(f"{path} has format {number}, and this tabtwin reads up to {FORMAT}. Upgrade tabtwin.")
    for older in range(number, FORMAT):
        document = MIGRATIONS[older](document)
    return document


def try_out(model: TableModel) -> None:
    """Draw, spell and describe a few rows, so that a mismatch shows now and not in the middle of a job."""
    rng = np.random.default_rng(0)
    marginals = model.variables.generator_marginals
    given = model.variables.positions_of(model.context)
    context = {position: Range.exactly(marginals[position].draw(TRIAL_ROWS, rng)) for position in given}
    values, _ = model.finish(model.generate(TRIAL_ROWS, rng, context), rng)
    rows = typed_rows(model, values, places=np.arange(TRIAL_ROWS), seed=0, rng=rng)
    to_polars(rows, model.layout)
    for column in model.layout.columns:
        column.spell(rows[column.name])
    describe(model)
