"""Pairs of columns: which relations the twin lost or invented."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.auditing.estimates import SURE, Figure, around
from tabtwin.auditing.features import ColumnBins
from tabtwin.auditing.fidelity.matrices import AssociationMatrices, compare_matrices
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables, Capped

MOST_COLUMNS = 200
MOST_ROWS = 30_000
WIDE_FROM = 60  # columns, at which a third of the rows are used
STRONGEST = 10
# Standard errors, in units of the root of one over the rows. experiments/audit_calibration.py checks what they give.
LOSS_ERROR = 0.5
DISTANCE_ERROR = 0.3
MEAN_NORMAL_SIZE = 0.8


@dataclass(frozen=True)
class StrongestRelations:
    """Their dependence, summed."""

    real: float
    twin: float
    error: float  # of the difference


@dataclass(frozen=True, kw_only=True)
class PairComparison:
    """Each array has one share of the rows for each pair, in the order of `np.triu_indices`."""

    names: list[str]
    is_label: list[bool]
    strength: Floats  # of the real dependence
    lost: Floats  # of that
    lost_error: float
    changed: Floats  # in any direction, beyond sampling
    changed_error: float
    distance: Figure  # the mean over the pairs, between their joint counts
    strongest: StrongestRelations | None  # None where the real columns show no clear dependence
    matrices: AssociationMatrices

    @property
    def positions(self) -> list[tuple[int, int]]:
        return list(zip(*(side.tolist() for side in np.triu_indices(len(self.names), 1)), strict=True))


@dataclass(frozen=True)
class JointShares:
    """Every pair's table of shares at once, as blocks of one matrix."""

    joint: Floats
    starts: list[int]

    @classmethod
    def of(cls, rows: AuditRows, bins: list[ColumnBins]) -> "JointShares":
        starts = np.cumsum([0, *(one.size for one in bins)])
        one_hot = np.zeros((len(rows), starts[-1]), np.float32)
        for start, one in zip(starts, bins, strict=False):
            one_hot[np.arange(len(rows)), start + one.codes(rows)] = 1
        return cls((one_hot.T @ one_hot).astype(float) / max(len(rows), 1), starts[:-1].tolist())

    @property
    def dependence(self) -> Floats:
        """What each cell has beyond what independent columns would give it."""
        return np.asarray(self.joint - np.outer(np.diag(self.joint), np.diag(self.joint)))

    @property
    def cell_noise(self) -> Floats:
        """Each cell's standard error, times the root of the rows."""
        return np.asarray(np.sqrt(np.maximum(self.joint, self.joint - self.dependence)))

    def by_pair(self, cells: Floats) -> Floats:
        sums = np.add.reduceat(np.add.reduceat(cells, self.starts, axis=0), self.starts, axis=1)
        return np.asarray(sums[np.triu_indices(len(sums), 1)] / 2)

    def dependence_in(self, other: "JointShares", rows: float) -> Floats:
        """These `rows` say where each relation lies; the other's say, without bias, how much of it they have."""
        signs = np.sign(self.dependence) * (np.abs(self.dependence) > self.cell_noise / np.sqrt(rows))
        return self.by_pair(signs * other.dependence)


def compare_pairs(tables: AuditTables, rng: Rng) -> PairComparison | None:
    names = tables.names[:MOST_COLUMNS]
    if len(names) < 2:
        return None
    if len(tables.names) > MOST_COLUMNS:
        tables.caps[Capped.PAIR_COLUMNS] = MOST_COLUMNS
    most = MOST_ROWS if len(names) <= WIDE_FROM else MOST_ROWS // 3
    samples = [
        tables.sampled(rows, most, Capped.PAIRS, rng) for rows in (tables.train, tables.synthetic, tables.holdout)
    ]
    real_rows, twin_rows, fresh_rows = (tables.effective(rows) for rows in samples)
    fewest = min(real_rows, twin_rows)
    bins = [ColumnBins(tables, name, 10 if fewest >= 5_000 else 6 if fewest >= 1_000 else 4) for name in names]
    real, twin, fresh = (JointShares.of(rows, bins) for rows in samples)
    first, second = (JointShares.of(half, bins) for half in samples[0].halves(rng))
    strength = (first.dependence_in(second, real_rows / 2) + second.dependence_in(first, real_rows / 2)) / 2
    kept = (first.dependence_in(twin, real_rows / 2) + second.dependence_in(twin, real_rows / 2)) / 2
    scale = float(np.sqrt(1 / real_rows + 1 / twin_rows))
    by_chance = MEAN_NORMAL_SIZE * scale * real.by_pair(real.cell_noise)
    to_twin, to_fresh = (float(real.by_pair(np.abs(other.joint - real.joint)).mean()) for other in (twin, fresh))
    return PairComparison(
        names=names,
        is_label=[tables.is_label(name) for name in names],
        strength=strength,
        lost=strength - kept,
        lost_error=LOSS_ERROR * scale,
        changed=real.by_pair(np.abs(twin.dependence - real.dependence)) - by_chance,
        changed_error=DISTANCE_ERROR * scale,
        distance=around(to_twin, DISTANCE_ERROR * scale / len(names) ** 0.5, baseline=to_fresh),
        # Picking the strongest pairs would flatter them, so the holdout says how strong they are.
        strongest=_strongest(
            strength,
            in_holdout=real.dependence_in(fresh, real_rows),
            in_twin=real.dependence_in(twin, real_rows),
            error=LOSS_ERROR * float(np.sqrt(1 / twin_rows + 1 / fresh_rows)),
        ),
        matrices=compare_matrices(tables, names, samples, rng),
    )


def _strongest(strength: Floats, *, in_holdout: Floats, in_twin: Floats, error: float) -> StrongestRelations | None:
    top = np.argsort(-strength, kind="stable")[:STRONGEST]
    top = top[strength[top] > 0.4 * strength.max()]
    error *= len(top) ** 0.6  # more than the root, since pairs share columns
    total = float(in_holdout[top].sum())
    return StrongestRelations(total, float(in_twin[top].sum()), error) if total > SURE * error else None
