"""A model file holds one table, which with one more key has histories, or else related tables."""

from dataclasses import replace
from typing import Any

import numpy as np

from tabtwin.columns.cells import Cells
from tabtwin.columns.marginal import Marginal
from tabtwin.files import PathLike
from tabtwin.linked.history_model import FittedTable, HistoryModel
from tabtwin.linked.history_sampling import HistorySample
from tabtwin.linked.related.model import RelatedModel
from tabtwin.linked.related.sampling import RelatedSample
from tabtwin.model.requests import Request
from tabtwin.model.storage.archive import LayoutError, write_archive
from tabtwin.model.storage.document import FORMAT, dumped, from_data, to_data
from tabtwin.model.storage.model_file import load_document, try_out
from tabtwin.tables.sampling import MOST_ROWS
from tabtwin.validation import adapter

HISTORIES = "histories"
RELATED = "related"
TRIAL_LENGTH = 2.0


def save_model(fitted: FittedTable | RelatedModel, path: PathLike) -> None:
    if isinstance(fitted, RelatedModel):
        write_archive(path, {"format": FORMAT, RELATED: dumped(RelatedModel, fitted)})
        return
    document = to_data(fitted.single)
    if fitted.histories:
        document[HISTORIES] = dumped(HistoryModel, fitted.histories)
    write_archive(path, document)


def load_model(path: PathLike) -> FittedTable | RelatedModel:
    return load_document(path, lambda document: _related(document) if RELATED in document else _built(document))


def _related(document: dict[str, Any]) -> RelatedModel:
    model: RelatedModel | None = adapter(RelatedModel).validate_python(document[RELATED])
    if model is None or model.members.keys() != model.structure.nodes.keys() or model.people < 1:
        raise LayoutError("its tables do not fit its structure")
    RelatedSample(model, 0, 0).whole()
    return model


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
