"""Running the checks of histories, where the real people have any."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Rng
from tabtwin.auditing.embedding import RowEmbedding
from tabtwin.auditing.histories.arranging import HistoryTables
from tabtwin.auditing.histories.copies import HistoryCopies, search_histories
from tabtwin.auditing.histories.likeness import Likeness, compare_histories
from tabtwin.auditing.privacy.membership import Membership, attack_membership
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables
from tabtwin.schema.people import has_histories
from tabtwin.schema.series import FEWEST_HISTORIES
from tabtwin.schema.spec import RowOrder

MOST_SHARED = 0.2  # of the holdout's rows; with more, the split cut the histories up


@dataclass(frozen=True, kw_only=True)
class HistoryChecks:
    likeness: Likeness
    copies: HistoryCopies
    membership: Membership


@dataclass(frozen=True, kw_only=True)
class HistoryResults:
    order: RowOrder
    real_share: float  # of the rows, that follow another of the same person
    twin_people: int
    checks: HistoryChecks | None  # None if the twin's rows are not linked into histories


def measure_histories(tables: AuditTables, rng: Rng) -> HistoryResults | None:
    is_cut_up = tables.is_member[tables.holdout.people].mean() > MOST_SHARED
    if not (has_histories(tables.schema) and tables.names) or is_cut_up:
        return None
    if _count(tables.train) < FEWEST_HISTORIES or not _count(tables.outsiders):
        return None
    real_share = 1 - tables.train.people_count / len(tables.train)
    twin_share = 1 - tables.synthetic.people_count / len(tables.synthetic)
    checks = None
    if twin_share > real_share / 10:
        histories = HistoryTables.of(tables, rng)
        if all(len(one.sequences.later) for one in histories.all):
            checks = HistoryChecks(
                likeness=compare_histories(histories, rng),
                copies=search_histories(histories, rng),
                membership=attack_membership(histories.people, RowEmbedding(histories.people), rng),
            )
    return HistoryResults(
        order=tables.schema.order or RowOrder(),
        real_share=real_share,
        twin_people=tables.synthetic.people_count,
        checks=checks,
    )


def _count(rows: AuditRows) -> int:
    return int(np.count_nonzero(np.bincount(rows.people) > 1))
