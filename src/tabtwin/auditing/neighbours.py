"""Exact nearest neighbours, by matrix products."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.threads import parallel_map

# A tile of scores stays near the cache, and has enough queries for a product to run at full speed.
TILE_QUERIES = 256
TILE_POINTS = 2_048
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
        scores = search.extended(chunk) @ search.points.T
        scores.partition(count - 1, axis=1)
        squares = np.sort(scores[:, :count], axis=1) + np.square(chunk).sum(axis=1, keepdims=True)
        return np.asarray(np.sqrt(np.maximum(squares.round(SCORE_DECIMALS), 0)))

    return np.concatenate(parallel_map(smallest, _parts(queries, TILE_QUERIES)))


def _parts(rows: Floats, most: int) -> list[Floats]:
    return np.array_split(rows, len(rows) // most + 1)


def _members(cells: Ints) -> dict[int, Ints]:
    order = np.argsort(cells, kind="stable")
    distinct, starts = np.unique(cells[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=True))


class _Search:
    """A score is an extended query times a point: their squared distance, less the query's own squared length."""

    def __init__(self, points: Floats, count: int) -> None:
        self._coordinates = points
        self._count = count
        # Within a cell many coordinates are 0 for every point, and add nothing to a product.
        self._used = np.flatnonzero(points.any(axis=0))
        used = points.take(self._used, axis=1)
        self.points = np.column_stack([-2 * used, np.einsum("ij,ij->i", used, used)])

    def extended(self, queries: Floats) -> Floats:
        return np.hstack([queries.take(self._used, axis=1), np.ones((len(queries), 1), np.float32)])

    def run(self, queries: Floats) -> tuple[Floats, Ints]:
        found = np.concatenate([self._nearest(chunk) for chunk in _parts(self.extended(queries), TILE_QUERIES)])
        # The scores lose tiny distances to rounding, so the winners are measured again.
        distances = np.column_stack([np.linalg.norm(self._coordinates[own] - queries, axis=1) for own in found.T])
        order = np.argsort(distances, axis=1, kind="stable")
        return np.take_along_axis(distances, order, 1), np.take_along_axis(found, order, 1)

    def _nearest(self, queries: Floats) -> Ints:
        """The best of each tile of points, and then the best of those."""
        found = []
        scores = []
        start = 0
        for tile in _parts(self.points, TILE_POINTS):
            best, best_scores = self._smallest(queries @ tile.T)
            found.append(start + best)
            scores.append(best_scores)
            start += len(tile)
        return np.take_along_axis(np.hstack(found), self._smallest(np.hstack(scores))[0], 1)

    def _smallest(self, scores: Floats) -> tuple[Ints, Floats]:
        """The positions in each row, and their scores. `scores` may be overwritten."""
        if self._count > FEW_NEIGHBOURS:
            found = np.argpartition(scores, self._count - 1, axis=1)[:, : self._count]
            return found, np.take_along_axis(scores, found, 1)
        rows = np.arange(len(scores))
        found = np.empty((len(scores), self._count), np.int64)
        smallest = np.empty(found.shape, np.float32)
        for rank in range(self._count):
            found[:, rank] = scores.argmin(axis=1)
            smallest[:, rank] = scores[rows, found[:, rank]]
            scores[rows, found[:, rank]] = np.inf
        return found, smallest
