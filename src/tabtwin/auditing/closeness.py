"""How near each synthetic row, and each real row, lies to the real rows. Both privacy and coverage read it."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng, row_groups
from tabtwin.auditing.features import Space, nearest
from tabtwin.auditing.trio import Trio

MOST_POINTS = 100_000
MOST_WORK = 1.2e11  # queries x points x dimensions
BASELINE_ROWS = 6_000


@dataclass(frozen=True)
class Closeness:
    """`owner` and `member` describe the distinct real rows; an owner of -1 means several people."""

    owner: Ints
    member: Bools
    synthetic_equal: Ints  # for every synthetic row, the real row that it equals, or -1
    synthetic_distances: Floats  # for a sample of synthetic rows, to the two nearest real rows
    synthetic_nearest: Ints
    real_distances: Floats  # for a sample of real rows, to the two nearest rows of other people
    real_equal: Ints  # for each real row, its distinct row


def measure_closeness(trio: Trio, space: Space, rng: Rng) -> Closeness:
    count = len(trio.train) + len(trio.holdout)
    groups = row_groups(
        np.column_stack([np.append(trio.real(name), trio.synthetic.values[name]) for name in trio.names])
    )
    distinct, first, real_equal = np.unique(groups[:count], return_index=True, return_inverse=True)
    people = np.append(trio.train.people, trio.holdout.people)
    shared = np.bincount(real_equal, people != people[first][real_equal]) > 0
    in_train = np.bincount(real_equal[: len(trio.train)], minlength=len(first)) > 0
    in_holdout = np.bincount(real_equal[len(trio.train) :], minlength=len(first)) > 0
    at = np.minimum(np.searchsorted(distinct, groups[count:]), len(distinct) - 1)
    pool = np.sort(rng.permutation(len(first))[:MOST_POINTS])
    if len(first) > MOST_POINTS:
        trio.note(f"Near copies were sought among a random {MOST_POINTS:,} real rows; exact copies among all.")
    split = np.searchsorted(np.sort(first[pool]), len(trio.train))
    pool = pool[np.argsort(first[pool])]
    rows = first[pool]
    points = np.concatenate(
        [space.points(trio.train.take(rows[:split])), space.points(trio.holdout.take(rows[split:] - len(trio.train)))]
    )
    most = max(int(MOST_WORK / (len(points) * (space.width + 10))) // 1_000 * 1_000, 5_000)
    distances, found = nearest(
        space.points(trio.sampled(trio.synthetic, most, "The search for near copies", rng)), points, 2
    )
    asked = rng.permutation(len(points))[:BASELINE_ROWS]
    repeats = len(np.unique(people)) < len(people)
    own, neighbours = nearest(points[asked], points, 16 if repeats else 3)
    own = np.sort(np.where(people[rows][neighbours] == people[rows][asked, None], np.inf, own), axis=1)[:, :2]
    return Closeness(
        np.where(shared | (in_train & in_holdout), -1, people[first]),
        in_train,
        np.where(distinct[at] == groups[count:], at, -1),
        distances,
        pool[found[:, 0]],
        own[np.isfinite(own).all(axis=1)],
        real_equal,
    )
