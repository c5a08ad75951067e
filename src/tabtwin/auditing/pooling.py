"""Cross-fitting: the figures that need a holdout, pooled over folds that each held out other people.

All else stays that of the first fold, whose twin is the one that is handed over.
"""

import dataclasses
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from tabtwin.auditing.estimates import Estimate, around
from tabtwin.auditing.fidelity.detector import Detection
from tabtwin.auditing.fidelity.results import Fidelity
from tabtwin.auditing.histories.likeness import Likeness
from tabtwin.auditing.histories.measuring import HistoryChecks, HistoryResults
from tabtwin.auditing.measuring import AuditResults
from tabtwin.auditing.privacy.membership import Membership, Success
from tabtwin.auditing.privacy.results import Privacy, RowAttacks
from tabtwin.auditing.related.measuring import RelatedResults, TableResults
from tabtwin.auditing.utility.lift import Scores
from tabtwin.auditing.utility.tstr import TaskResult, Utility

Result = TypeVar("Result")
ON_THE_WAY = (
    RelatedResults, TableResults, AuditResults, Fidelity, Privacy, RowAttacks, HistoryResults, HistoryChecks, Likeness,
)  # fmt: skip


def pooled(folds: list[Result]) -> Result:
    first: Any = folds[0]
    alike: list[Any] = [one for one in folds if type(one) is type(first)]
    result: Any = first
    if isinstance(first, Success | Detection):
        result = _auc(alike)
    elif isinstance(first, Membership):
        result = replace(
            first,
            fewest_people=sum(one.fewest_people for one in alike),
            everyone=pooled([one.everyone for one in alike]),
            unusual=pooled([one.unusual for one in alike]),
        )
    elif isinstance(first, Utility):
        tasks = [task for one in alike for task in one.tasks]
        result = replace(
            first, tasks=[_task([one for one in tasks if one.target == own.target]) for own in first.tasks]
        )
    elif isinstance(first, ON_THE_WAY):
        names = [field.name for field in dataclasses.fields(first)]
        result = replace(first, **{name: pooled([getattr(one, name) for one in alike]) for name in names})
    elif isinstance(first, dict):
        result = {key: pooled([one[key] for one in alike if key in one]) for key in first}
    same: Result = result
    return same


def _auc(folds: list[Any]) -> Success | Detection:
    first: Success | Detection = folds[0]
    known = [one for one in folds if isinstance(one.auc, Estimate)]
    if not known:
        return first
    error = float(np.linalg.norm([one.error for one in known]) / len(known))
    figure = around(float(np.mean([one.auc.value for one in known])), error, baseline=known[0].auc.baseline)
    return replace(first, auc=figure, error=error)


def _task(folds: list[TaskResult]) -> TaskResult:
    alike = [one for one in folds if one.metric == folds[0].metric]
    fair = Scores.mean([one.fair_scores for one in alike])
    return replace(
        folds[0],
        test_rows=sum(one.test_rows for one in alike),
        scores=replace(Scores.mean([one.scores for one in alike]), is_custom=folds[0].scores.is_custom),
        trtr_at_twin_size=None if folds[0].trtr_at_twin_size is None else fair.trtr,
    )
