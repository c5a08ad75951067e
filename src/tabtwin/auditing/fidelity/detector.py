"""Can boosted trees tell synthetic rows from real ones that the generator never saw?"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng, row_groups
from tabtwin.auditing.estimates import SURE, Figure, NotComputed, around, auc
from tabtwin.auditing.features import boosted, tree_matrix
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables, Capped
from tabtwin.threads import parallel_map

MOST_ROWS = 15_000
MOST_CELLS = 400_000
FEWEST_ROWS = 30
FOLDS = 3
CONTROL_ROWS = 2_000
SHARED_FOLDS = 1.2  # on the standard error, since the folds share training rows
MOST_GIVEAWAYS = 6
LEAST_GIVEAWAY = 0.04


@dataclass(frozen=True, kw_only=True)
class Detection:
    rows: int  # of each side
    auc: Figure
    error: float = 0.0
    giveaways: dict[str, float] = field(default_factory=dict)  # the columns that it went by, with their shares


class _Run(NamedTuple):
    auc: float
    error: float
    gains: Floats  # each column's share


def detect(tables: AuditTables, rng: Rng) -> Detection:
    available = min(len(tables.holdout), len(tables.synthetic))
    count = min(available, MOST_ROWS, max(MOST_CELLS // len(tables.names), 2_000))
    if count < FEWEST_ROWS:
        return Detection(rows=count, auc=NotComputed(f"it needs {FEWEST_ROWS} holdout and synthetic rows"))
    if min(tables.holdout.people_count, tables.synthetic.people_count) < FOLDS:
        return Detection(rows=count, auc=NotComputed(f"it needs {FOLDS} held-out and synthetic people"))
    if count < available:
        tables.caps[Capped.DETECTOR] = count
    real = tables.holdout.at_most(count, rng)
    run = _cross_validated(tables, real, tables.synthetic.at_most(count, rng), rng)
    control = _Run(0.5, 0.0, np.zeros(len(run.gains)))
    if len(tables.train) >= FEWEST_ROWS:
        control = _cross_validated(tables, real, tables.train.at_most(count, rng), rng, is_control=True)
    figure = around(run.auc, run.error, baseline=control.auc)
    return Detection(rows=count, auc=figure, error=run.error, giveaways=_giveaways(tables.names, run, control))


def _giveaways(names: list[str], run: _Run, control: _Run) -> dict[str, float]:
    # Trees find gain in noise too, mostly in columns with many values; the real-against-real run shows how much.
    telling = np.maximum(run.gains - control.gains * (2 - 2 * run.auc), 0)
    if run.auc - SURE * run.error <= 0.5 or not telling.any():
        return {}
    shares = telling / telling.sum()
    top = np.argsort(-shares, kind="stable")[:MOST_GIVEAWAYS]
    return {names[position]: float(shares[position]) for position in top if shares[position] > LEAST_GIVEAWAY}


def _cross_validated(
    tables: AuditTables, real: AuditRows, other: AuditRows, rng: Rng, *, is_control: bool = False
) -> _Run:
    matrix = np.concatenate([tree_matrix(tables, rows, tables.names) for rows in (real, other)])
    is_other = np.repeat([0.0, 1.0], [len(real), len(other)])
    folds = _folds(matrix, np.append(2 * real.people, 2 * other.people + 1), rng)
    scores = np.full(len(matrix), np.nan)

    def gains_without(fold: int) -> Floats:
        is_held = folds == fold
        model = boosted(tables, tables.names, matrix[~is_held], is_other[~is_held], objective="binary")
        margins = model.predict(matrix[is_held], raw_score=True, num_threads=1)
        scores[is_held] = margins - np.median(margins)
        return np.asarray(model.feature_importance("gain"))

    # The control gets no verdict, and with many rows one fold tells its AUC to two decimals.
    is_one_enough = is_control and np.bincount(is_other[folds == 0] > 0, minlength=2).min() * FOLDS > CONTROL_ROWS
    gains = np.sum(parallel_map(gains_without, range(1 if is_one_enough else FOLDS)), axis=0)
    value, error = auc(*(scores[~np.isnan(scores) & (is_other == side)] for side in (1, 0)))
    return _Run(value, error * SHARED_FOLDS * tables.design_effect**0.5, gains / max(gains.sum(), 1e-9))


def _folds(matrix: Floats, people: Ints, rng: Rng) -> Ints:
    """One person's rows, or equal rows, on both sides of a fold would be recognised and not detected."""
    distinct, person = np.unique(people, return_inverse=True)
    folds = rng.permutation(len(distinct))[person] % FOLDS
    _, first, group = np.unique(row_groups(matrix), return_index=True, return_inverse=True)
    return np.asarray(folds[first][group] if len(first) > len(matrix) / 2 else folds)
