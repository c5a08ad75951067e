"""Near copies of whole histories, and of runs of their rows, under new identifiers, small noise or shifted dates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.auditing.histories.arranging import HistoryTables, in_days
from tabtwin.auditing.neighbours import nearest_among_all
from tabtwin.auditing.privacy.copies import CopiedRecords, with_p_value
from tabtwin.rules.across import change
from tabtwin.rules.discovery.across import Histories

WHOLE_ROWS = 24  # of a history stand for all of it
RUN_ROWS = 4
FEWEST_ROWS = 3
WIDTH = 48  # of a point; a random projection keeps distances to within about a tenth
NEAR = 0.5  # a near copy is at most this share of the way to the nearest other real person
NEIGHBOURS = 4
MOST_QUERIES = 8_000
MOST_POINTS = 50_000
CONTROL_QUERIES = 3_000
LABEL_CODES = 256


@dataclass(frozen=True, kw_only=True)
class HistoryCopies:
    whole: CopiedRecords
    runs: CopiedRecords
    held_out_by_chance: float  # the share of real people whom so many fresh histories would nearly copy


class Pieces(NamedTuple):
    """Runs of rows, as points."""

    points: Floats
    people: Ints


def search_histories(histories: HistoryTables, rng: Rng) -> HistoryCopies:
    rows = _row_points(histories, rng)
    shortest = min(FEWEST_ROWS, int(np.quantile(histories.train.sequences.lengths, 0.9, method="higher")))
    turns = np.linalg.qr(rng.standard_normal((WHOLE_ROWS, WIDTH, WIDTH)))[0].astype(np.float32)
    limits = [MOST_POINTS, MOST_POINTS, MOST_QUERIES]
    share = min(MOST_POINTS / sum(len(one.sequences.owners) for one in histories.all[:2]), 1)
    whole = []
    runs = []
    for real, points, most in zip(histories.all, rows, limits, strict=True):
        sequences = real.sequences
        starts = sequences.starts[sequences.lengths >= max(shortest, 2)]
        whole.append(_pieces(real, points, rng.permutation(starts)[:most], turns))
        is_start = sequences.positions + RUN_ROWS <= sequences.lengths[sequences.owners]
        is_start &= (rng.random(len(sequences.lengths)) < (1 if real is histories.twin else share))[sequences.owners]
        runs.append(_pieces(real, points, rng.permutation(np.flatnonzero(is_start))[:most], turns[:RUN_ROWS]))
    copied, natural = _copied(whole, rng)
    twins_each = max(len(whole[2].people) / max(copied.members + copied.outsiders, 1), 1)
    return HistoryCopies(whole=copied, runs=_copied(runs, rng)[0], held_out_by_chance=natural * twins_each)


def _row_points(histories: HistoryTables, rng: Rng) -> list[Floats]:
    """Each column gets a random direction. Dates count only from the row's time, and that only from the row before."""
    train = histories.train
    points = [np.zeros((len(one.sequences.owners), WIDTH), np.float32) for one in histories.all]
    present = _directions(1, rng)
    for own in points:
        own += present
    for name in [*train.traits, *train.changing]:
        values = [_without_calendar(one, name) for one in histories.all]
        directions = _directions(LABEL_CODES + 2, rng)
        filled = values[0][~np.isnan(values[0])]
        centre, spread = (np.median(filled), filled.std()) if len(filled) else (0, 0)
        for own, column in zip(points, values, strict=True):
            if train.columns[name].grid is None:
                part = directions[np.nan_to_num(column % LABEL_CODES, nan=-1).astype(int)]
            else:
                scores = np.arcsinh(np.nan_to_num(column - centre) / (spread or np.inf))
                part = scores[:, None] * directions[0] + np.isnan(column)[:, None] * directions[1]
            # A trait is one fact, however many rows repeat it.
            own += part / RUN_ROWS**0.5 if name in train.traits else part
    return points


def _directions(count: int, rng: Rng) -> Floats:
    return np.asarray(rng.standard_normal((count, WIDTH)) / WIDTH**0.5, np.float32)


def _without_calendar(real: Histories, name: str) -> Floats:
    if name == real.time:
        return np.nan_to_num(real.values[change(name)])
    if not in_days(real.columns[name]):
        return real.quantities(name)
    if real.time and in_days(real.columns[real.time]):
        return real.values[name] - real.values[real.time]
    return real.values[change(name)]


def _pieces(real: Histories, rows: Floats, starts: Ints, turns: Floats) -> Pieces:
    """Each place in a run turns its row another way, so that the order counts."""
    sequences = real.sequences
    left = (sequences.lengths[sequences.owners] - sequences.positions)[starts]
    points = np.zeros((len(starts), WIDTH), np.float32)
    for place, turn in enumerate(turns):
        points[left > place] += rows[starts[left > place] + place] @ turn
    return Pieces(points, sequences.owners[starts])


def _copied(pieces: list[Pieces], rng: Rng) -> tuple[CopiedRecords, float]:
    """And the share of real pieces that are near copies of another person's."""
    train, holdout, twin = pieces
    members = len(np.unique(train.people))
    outsiders = len(np.unique(holdout.people))
    if min(members, outsiders, len(twin.people)) < NEIGHBOURS:
        return CopiedRecords(members=members, caught=0, outsiders=outsiders, control=0), 0.0
    real = Pieces(np.vstack([train.points, holdout.points]), np.append(2 * train.people, 2 * holdout.people + 1))
    hits = np.unique(_copied_people(twin.points, real))
    some = rng.permutation(len(real.people))[:CONTROL_QUERIES]
    natural = len(_copied_people(real.points[some], real, real.people[some])) / len(some)
    caught = int(np.count_nonzero(hits % 2 == 0))
    copied = with_p_value(
        CopiedRecords(members=members, caught=caught, outsiders=outsiders, control=len(hits) - caught),
        searched=len(twin.people),
        natural_rate=natural,
        natural_rows=len(some),
    )
    return copied, natural


def _copied_people(queries: Floats, real: Pieces, own: Ints | None = None) -> Ints:
    """For each query that is far nearer to one real person than to any other, that person. `own` are no match."""
    distances, found = nearest_among_all(queries, real.points, NEIGHBOURS)
    people = real.people[found]
    rows = np.arange(len(queries))
    if own is not None:
        distances = np.where(people == own[:, None], np.inf, distances)
    nearest = people[rows, distances.argmin(axis=1)]
    farthest = np.where(np.isinf(distances), 0, distances).max(axis=1)
    other = np.where(people == nearest[:, None], np.inf, distances).min(axis=1)
    return np.asarray(nearest[distances.min(axis=1) < NEAR * np.minimum(other, farthest) - 1e-4])
