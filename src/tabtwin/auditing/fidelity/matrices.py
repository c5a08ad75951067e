"""The mixed-type association matrices of the real rows and the twin."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.association import association_matrix, rmsr
from tabtwin.auditing.estimates import Figure, from_replicates
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables, Capped

MOST_CELLS = 3e7  # pairs x rows for one matrix
MOST_ROWS = 10_000
REPLICATES = 40


@dataclass(frozen=True, kw_only=True)
class AssociationMatrices:
    real: Floats
    twin: Floats
    rmsr: Figure
    fidelity: Figure  # 1 less the relative size of their difference


def compare_matrices(tables: AuditTables, names: list[str], samples: list[AuditRows], rng: Rng) -> AssociationMatrices:
    """`samples` are of the training rows, the twin and the holdout.

    They are cut to one size, since Cramér's V and CMCD drift with the number of rows.
    """
    count = min(*map(len, samples), max(int(MOST_CELLS / len(names) ** 2), 1_000), MOST_ROWS)
    if count < max(map(len, samples)):
        tables.caps[Capped.MATRICES] = count
    is_label = [tables.is_label(name) for name in names]

    def matrix(rows: AuditRows) -> Floats:
        return association_matrix([tables.columns[name].quantities(rows.values[name]) for name in names], is_label)

    real, twin, fresh = (matrix(rows.at_most(count, rng)) for rows in samples)
    # The holdout's residuals show what sampling does; with their signs flipped at random, they give an interval.
    signs = np.triu(rng.choice([-1.0, 1.0], (REPLICATES, *real.shape)), 1)
    variants = [twin, *(twin + (sign + sign.T) * (fresh - real) for sign in signs)]
    residuals = np.array([rmsr(real, variant) for variant in variants])
    residuals[1:] += residuals[0] - residuals[1:].mean()
    residuals = np.maximum(residuals, 0)
    baseline = rmsr(real, fresh)
    scale = np.sqrt(len(names) * (len(names) - 1)) / np.linalg.norm(real)
    return AssociationMatrices(
        real=real,
        twin=twin,
        rmsr=from_replicates(residuals, baseline=baseline),
        fidelity=from_replicates(1 - scale * residuals, baseline=float(1 - scale * baseline)),
    )
