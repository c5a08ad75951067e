"""Saving a model, and loading one of any released format."""

import warnings
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabtwin.claims import Claim
from tabtwin.columns.bins import Bins
from tabtwin.columns.marginal import Marginal
from tabtwin.errors import TabtwinError
from tabtwin.linked.description import describe
from tabtwin.linked.model import FORMAT, FittedModel
from tabtwin.linked.sampling import Sample
from tabtwin.model.sampling import typed_rows
from tabtwin.model.storage.archive import LayoutError, read_archive, write_archive
from tabtwin.model.storage.document import dumped
from tabtwin.model.storage.format_1 import from_format_1
from tabtwin.model.storage.format_2 import from_format_2
from tabtwin.model.table_model import TableModel
from tabtwin.paths import PathLike, check_readable
from tabtwin.tables.frames import to_polars
from tabtwin.tables.sampling import MOST_ROWS
from tabtwin.tables.table import Layout
from tabtwin.validation import adapter

MIGRATIONS = {1: from_format_1, 2: from_format_2}  # each leads to the next format
TRIAL_ROWS = 8
LONGEST_TRIAL = 60
# From a file that is cut short, corrupted or foreign. Bad JSON, arrays and types all raise a ValueError.
UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RecursionError, OSError)
# From well-typed parts that do not fit together: a name, an index or a shape is wrong, or a number is out of range.
MISMATCHED = (LookupError, ValueError, ArithmeticError, pl.exceptions.PolarsError)


def save_model(model: FittedModel, claim: Claim) -> None:
    if model.structure.is_lone:  # its generator holds the layout
        model = model.with_lone(layout=Layout([]))
    claim.write(lambda stream: write_archive(stream, {"format": FORMAT, **dumped(FittedModel, model)}))


def load_model(path: PathLike) -> FittedModel:
    path = Path(path)
    check_readable(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _tried_out(adapter(FittedModel).validate_python(_in_current_format(read_archive(path), path)))
    except TabtwinError:
        raise
    except (*UNREADABLE, *MISMATCHED) as error:
        cause = f" ({error})" if isinstance(error, LayoutError) else ""
        raise TabtwinError(
            f"{path} is not a tabtwin model, or it is damaged{cause}. Copy it again, or refit with `tabtwin fit`."
        ) from error


def _in_current_format(document: Any, path: Path) -> dict[str, object]:
    if not isinstance(document, dict) or not isinstance(number := document.get("format"), int):
        raise LayoutError("it states no format")
    if number > FORMAT:
        raise TabtwinError(f"{path} has format {number}, and this tabtwin reads up to {FORMAT}. Upgrade tabtwin.")
    for older in range(number, FORMAT):
        document = MIGRATIONS[older](document)
    return {key: value for key, value in document.items() if key != "format"}


def _tried_out(model: FittedModel) -> FittedModel:
    """Draw and describe a few rows, so that a mismatch shows now and not in the middle of a job."""
    if model.tables.keys() != model.structure.nodes.keys() or model.people < 1:
        raise LayoutError("its tables do not fit its structure")
    if not model.structure.is_lone:
        Sample.of(model, people=0, seed=0).whole()
    elif model.tables[model.structure.person].generator is None:
        raise LayoutError("it has no table")
    else:
        model = model.with_lone(layout=model.lone.table.layout)
        _try_rows(model.lone.table)
        if model.lone.sequences:
            _try_histories(model)
    if model.prose:
        Sample.of(model, people=TRIAL_ROWS, seed=0).whole()
    describe(model)
    return model


def _try_rows(table: TableModel) -> None:
    rng = np.random.default_rng(0)
    values, _ = table.finish(table.generate(TRIAL_ROWS, rng, {}), rng)
    rows = typed_rows(table, values, places=np.arange(TRIAL_ROWS), seed=0, rng=rng)
    to_polars(rows, table.layout)
    for column in table.layout.columns:
        column.spell(rows[column.name])


def _try_histories(model: FittedModel) -> None:
    lengths = model.lone.lengths
    if not (lengths and lengths.bins and 1 <= lengths.bins.span[0] <= lengths.bins.span[1] <= MOST_ROWS) or len(
        lengths.levels
    ):
        raise LayoutError("its numbers of rows are out of range")
    length = min(2 + len(model.tables[model.structure.person].rules), LONGEST_TRIAL)  # each rule may ask for a row
    short = Marginal(np.zeros(0), np.zeros(0), Bins.of_values(np.array([length + 0.0]), np.ones(1)))
    Sample.of(model.with_lone(generator=replace(model.lone, lengths=short)), people=2, seed=0).whole()
