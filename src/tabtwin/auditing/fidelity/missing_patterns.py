"""Which cells are missing together."""

from dataclasses import dataclass

import numpy as np

from tabtwin.agreement import key_step
from tabtwin.arrays import Ints, positions
from tabtwin.auditing.features import common_levels
from tabtwin.auditing.fidelity.marginals import Distance, total_variation
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables

PATTERNS = 30  # the commonest; the others count as one


@dataclass(frozen=True)
class PatternComparison:
    twin: Distance
    holdout: float


def compare_patterns(tables: AuditTables) -> PatternComparison | None:
    real, twin, holdout = (_patterns(rows) for rows in (tables.train, tables.synthetic, tables.holdout))
    if not (real.any() or twin.any() or holdout.any()):
        return None
    common = common_levels(real.astype(float), PATTERNS)
    real, twin, holdout = (positions(keys.astype(float), common) + 1 for keys in (real, twin, holdout))
    return PatternComparison(
        twin=total_variation(real, twin, PATTERNS + 1, tables.error_scale(tables.synthetic)),
        holdout=total_variation(real, holdout, PATTERNS + 1, 0).value,
    )


def _patterns(rows: AuditRows) -> Ints:
    """A hash of each row's missing cells, which is 0 for none."""
    keys = np.zeros(len(rows), np.uint64)
    for position, values in enumerate(rows.values.values()):
        keys[np.isnan(values)] += key_step(position)
    return keys
