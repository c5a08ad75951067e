"""How near each synthetic row, and each real row, lies to the real rows. Both privacy and coverage read it."""

from dataclasses import dataclass

import numpy as np

from tabtwin.agreement import Keys, row_keys
from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.auditing.embedding import RowEmbedding
from tabtwin.auditing.neighbours import Points, nearest
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables, Capped

MOST_POINTS = 100_000
MOST_WORK = 1.2e11  # queries x points x dimensions, which takes a few seconds
FEWEST_QUERIES = 5_000
BASELINE_ROWS = 6_000
NEIGHBOURS_WITH_REPEATS = 16  # so that two are left beside the person's own rows


@dataclass(frozen=True, kw_only=True)
class Closeness:
    """Equal real rows are one record."""

    record: Ints  # of each real row
    owner: Ints  # of each record; -1 where it has several people
    is_member: Bools  # whether the training rows have the record
    synthetic_equal: Ints  # for every synthetic row, the record that it equals, or -1
    synthetic_distances: Floats  # for a sample of synthetic rows, to the two nearest records
    synthetic_nearest: Ints
    real_distances: Floats  # for a sample of records, to the two nearest of other people


def measure_closeness(tables: AuditTables, embedding: RowEmbedding, rng: Rng) -> Closeness:
    keys, first_row, record = np.unique(_row_keys(tables, tables.real), return_index=True, return_inverse=True)
    people = tables.real.people
    has_several = np.bincount(record, people != people[first_row][record]) > 0
    in_train = np.bincount(record[: tables.train_rows], minlength=len(keys)) > 0
    in_holdout = np.bincount(record[tables.train_rows :], minlength=len(keys)) > 0
    twin_keys = _row_keys(tables, tables.synthetic)
    candidate = np.minimum(np.searchsorted(keys, twin_keys), len(keys) - 1)
    if len(keys) > MOST_POINTS:
        tables.caps[Capped.NEAR_COPY_POOL] = MOST_POINTS
    pool_rows = np.sort(rng.permutation(np.sort(first_row))[:MOST_POINTS])
    pool = embedding.points(tables.real.take(pool_rows))
    most = max(int(MOST_WORK / (len(pool) * (embedding.width + 10))) // 1_000 * 1_000, FEWEST_QUERIES)
    twin = embedding.points(tables.sampled(tables.synthetic, most, Capped.NEAR_COPIES, rng))
    distances, found = nearest(twin, pool, 2)
    has_repeats = tables.real.people_count < len(people)
    return Closeness(
        record=record,
        owner=np.where(has_several | (in_train & in_holdout), -1, people[first_row]),
        is_member=in_train,
        synthetic_equal=np.where(keys[candidate] == twin_keys, candidate, -1),
        synthetic_distances=distances,
        synthetic_nearest=record[pool_rows[found[:, 0]]],
        real_distances=_to_other_people(pool, people[pool_rows], rng, has_repeats=has_repeats),
    )


def _row_keys(tables: AuditTables, rows: AuditRows) -> Keys:
    return row_keys(rows.values[name] for name in tables.names)


def _to_other_people(pool: Points, people: Ints, rng: Rng, *, has_repeats: bool) -> Floats:
    asked = rng.permutation(len(pool))[:BASELINE_ROWS]
    distances, found = nearest(pool.take(asked), pool, NEIGHBOURS_WITH_REPEATS if has_repeats else 3)
    to_others = np.sort(np.where(people[found] == people[asked, None], np.inf, distances), axis=1)[:, :2]
    return np.asarray(to_others[np.isfinite(to_others).all(axis=1)])
