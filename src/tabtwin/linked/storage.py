"""A model file holds one table, which with one more key has histories, or else related tables."""

from dataclasses import replace
from typing import Any

import numpy as np

from tabtwin.claims import Claim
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

FINGERPRINTS = "fingerprints"
HISTORIES = "histories"
RELATED = "related"
TRIAL_LENGTH = 2.0


def source_marks(fitted: FittedTable | RelatedModel) -> frozenset[str]:
    """The fingerprints of the files and the database that a model was fitted on."""
    definitions = fitted.definitions.values() if isinstance(fitted, RelatedModel) else [fitted.single.layout.definition]
    return frozenset(fitted.fingerprints).union(*(one.fingerprints for one in definitions if one))


def save_model(fitted: FittedTable | RelatedModel, claim: Claim) -> None:
    claim.write(lambda stream: write_archive(stream, _document(fitted)))


def _document(fitted: FittedTable | RelatedModel) -> dict[str, Any]:
    if isinstance(fitted, RelatedModel):
        return {"format": FORMAT, RELATED: dumped(RelatedModel, fitted)}
    document = to_data(fitted.single) | {FINGERPRINTS: fitted.fingerprints}
    if fitted.histories:
        document[HISTORIES] = dumped(HistoryModel, fitted.histories)
    return document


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
    fingerprints = adapter(list[str]).validate_python(document.pop(FINGERPRINTS, [])) or []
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
    return FittedTable(single, histories, fingerprints)
