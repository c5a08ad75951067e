"""Exact nearest neighbours, by matrix products."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.threads import parallel_map

SCORES_AT_ONCE = 2_000_000  # in a chunk of queries, so that they stay near the cache
FEWEST_QUERIES_AT_ONCE = 32
WORTH_CELLS = 5_000_000  # queries x points
FEW_NEIGHBOURS = 4  # up to which repeated minima beat a partition
SCORE_DECIMALS = 5  # that a 32-bit product has right


@dataclass(frozen=True)
class Points:
    """Points in different cells are at least `separation` apart. Cell -1 promises nothing."""

    coordinates: Floats
    cells: Ints
    separation: float

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: Ints) -> "Points":
        return Points(self.coordinates[rows], self.cells[rows], self.separation)


def nearest(queries: Points, points: Points, count: int = 1) -> tuple[Floats, Ints]:
    """The distances to each query's `count` nearest points, and their positions, shaped (queries, count).

    Each query first searches its own cell. Only if that has too few points within the separation are all searched.
    """
    count = min(count, len(points))
    if len(queries) * len(points) < WORTH_CELLS or np.isinf(points.separation):
        return nearest_among_all(queries.coordinates, points.coordinates, count)
    distances = np.full((len(queries), count), np.inf, np.float32)
    found = np.zeros((len(queries), count), np.int64)
    members = _members(points.cells)
    anywhere = members.pop(-1, found[:0, 0])

    def search_cell(cell: tuple[int, Ints]) -> None:
        asked = cell[1]
        candidates = np.sort(np.append(members.get(cell[0], anywhere[:0]), anywhere))
        if cell[0] >= 0 and len(candidates) >= count:
            distances[asked], within = _Search(points.coordinates[candidates], count).run(queries.coordinates[asked])
            found[asked] = candidates[within]

    parallel_map(search_cell, _members(queries.cells).items())
    unsettled = np.flatnonzero(distances[:, -1] > points.separation)
    distances[unsettled], found[unsettled] = nearest_among_all(
        queries.coordinates[unsettled], points.coordinates, count
    )
    return distances, found


def nearest_among_all(queries: Floats, points: Floats, count: int = 1) -> tuple[Floats, Ints]:
    search = _Search(points, count)
    results = parallel_map(search.run, np.array_split(queries, 8))
    return np.concatenate([part[0] for part in results]), np.concatenate([part[1] for part in results])


def nearest_distances(queries: Floats, points: Floats, count: int) -> Floats:
    """Only the distances, sorted, and to two decimals where they are tiny. For many neighbours that is much faster."""
    count = min(count, len(points))
    search = _Search(points, count)

    def smallest(chunk: Floats) -> Floats:
        scores = search.scores(chunk)
        scores.partition(count - 1, axis=1)
        squares = np.sort(scores[:, :count], axis=1) + np.square(chunk).sum(axis=1, keepdims=True)
        return np.asarray(np.sqrt(np.maximum(squares.round(SCORE_DECIMALS), 0)))

    return np.concatenate(parallel_map(smallest, search.chunks(queries)))


def _members(cells: Ints) -> dict[int, Ints]:
    order = np.argsort(cells, kind="stable")
    distinct, starts = np.unique(cells[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=True))


class _Search:
    def __init__(self, points: Floats, count: int) -> None:
        self._points = points
        self._count = count
        self._extended = np.hstack([-2 * points, np.square(points).sum(axis=1, keepdims=True)])

    def chunks(self, queries: Floats) -> list[Floats]:
        size = max(SCORES_AT_ONCE // len(self._points), FEWEST_QUERIES_AT_ONCE)
        return np.array_split(queries, len(queries) // size + 1)

    def scores(self, queries: Floats) -> Floats:
        """The squared distances, less each query's own squared length."""
        return np.asarray(np.hstack([queries, np.ones((len(queries), 1), np.float32)]) @ self._extended.T)

    def run(self, queries: Floats) -> tuple[Floats, Ints]:
        found = np.concatenate([self._smallest(self.scores(chunk)) for chunk in self.chunks(queries)])
        # The scores lose tiny distances to rounding, so the winners are measured again.
        distances = np.column_stack([np.linalg.norm(self._points[own] - queries, axis=1) for own in found.T])
        order = np.argsort(distances, axis=1, kind="stable")
        return np.take_along_axis(distances, order, 1), np.take_along_axis(found, order, 1)

    def _smallest(self, scores: Floats) -> Ints:
        if self._count > FEW_NEIGHBOURS:
            return np.argpartition(scores, self._count - 1, axis=1)[:, : self._count].copy()
        found = np.empty((len(scores), self._count), np.int64)
        for rank in range(self._count):
            found[:, rank] = scores.argmin(axis=1)
            scores[np.arange(len(scores)), found[:, rank]] = np.inf
        return found
