"""Histories in a model file: the document of one table, with one more key."""

from dataclasses import replace
from typing import Any

import numpy as np

from tabtwin.columns.cells import Cells
from tabtwin.columns.marginal import Marginal
from tabtwin.files import PathLike
from tabtwin.linked.history_model import FittedTable, HistoryModel
from tabtwin.linked.history_sampling import HistorySample
from tabtwin.model.requests import Request
from tabtwin.model.storage.archive import LayoutError, write_archive
from tabtwin.model.storage.document import dumped, from_data, to_data
from tabtwin.model.storage.model_file import load_document, try_out
from tabtwin.tables.sampling import MOST_ROWS
from tabtwin.validation import adapter

HISTORIES = "histories"
TRIAL_LENGTH = 2.0


def save_model(fitted: FittedTable, path: PathLike) -> None:
    document = to_data(fitted.single)
    if fitted.histories:
        document[HISTORIES] = dumped(HistoryModel, fitted.histories)
    write_archive(path, document)


def load_model(path: PathLike) -> FittedTable:
    return load_document(path, _built)


def _built(document: dict[str, Any]) -> FittedTable:
    histories: HistoryModel | None = adapter(HistoryModel).validate_python(document.pop(HISTORIES, None))
    single = from_data(document)
    try_out(single)
    if histories:
        cells = histories.lengths.cells
        if cells is None or len(histories.lengths.levels) or not 1 <= cells.span[0] <= cells.span[1] <= MOST_ROWS:
            raise LayoutError("its numbers of rows are out of range")
        short = Marginal(np.zeros(0), np.zeros(0), Cells.of_values(np.array([TRIAL_LENGTH]), np.ones(1)))
        trial = replace(histories, lengths=short)
        next(
            HistorySample(
                model=single, histories=trial, count=2, counts_people=True, seed=0, request=Request()
            ).frames()
        )
    return FittedTable(single, histories)
