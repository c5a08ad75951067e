"""Rows as points, such that each column adds at most about 1 to a squared distance."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, positions
from tabtwin.auditing.neighbours import Points
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables

ONE_HOT_LEVELS = 16
HASHED_WIDTH = 8
MOST_RANKS = 50_000  # kept of a column; interpolation gives the others
CELL_SHARE = 0.15  # the chance that two rows share a cell, at which a finer one saves no more than it costs


@dataclass(frozen=True)
class _Labels:
    levels: Floats  # the commonest first
    coordinates: Floats  # of each level, then of any other
    agreement: float  # the chance that two real rows have the same

    @classmethod
    def of(cls, levels: Floats, counts: Ints) -> "_Labels":
        agreement = float(np.square(counts / counts.sum()).sum())
        if len(levels) <= 2:
            return cls(levels[:1], np.array([[-0.5], [0.5]]), agreement)
        table = np.eye(len(levels) + 1, min(len(levels), ONE_HOT_LEVELS))
        if len(levels) > ONE_HOT_LEVELS:
            # Rarer labels get random directions, which keeps them apart in few dimensions.
            hashed = np.random.default_rng(0).standard_normal((len(table), HASHED_WIDTH))
            hashed[:ONE_HOT_LEVELS] = 0
            table = np.hstack([table, hashed / np.maximum(np.linalg.norm(hashed, axis=1, keepdims=True), 1e-9)])
        return cls(levels[np.argsort(-counts, kind="stable")], table / np.sqrt(2), agreement)

    @property
    def width(self) -> int:
        return int(self.coordinates.shape[1])

    def block(self, values: Floats) -> Floats:
        return np.asarray(self.coordinates[positions(values, self.levels)])

    def cells(self, values: Floats) -> Ints:
        """Codes such that two values with different ones are at least 1 apart; -1 for a value with no such code."""
        level = positions(values, self.levels)
        if self.width == 1:
            return level + 1
        return np.minimum(level, ONE_HOT_LEVELS)


@dataclass(frozen=True)
class _Ranks:
    values: Floats
    ranks: Floats

    @classmethod
    def of(cls, levels: Floats, counts: Ints) -> "_Ranks":
        counts = counts[~np.isnan(levels)]
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        kept = np.diff((ranks * MOST_RANKS).astype(np.int64), prepend=-1) > 0
        kept |= len(ranks) <= MOST_RANKS
        return cls(levels[~np.isnan(levels)][kept], ranks[kept])

    @property
    def width(self) -> int:
        return min(len(self.values), 1)

    def block(self, values: Floats) -> Floats:
        if not self.width:
            return np.zeros((len(values), 0))
        # Ranks are interpolated, so that tiny noise on a tied value moves it only a little.
        return np.where(np.isnan(values), -1.0, np.interp(values, self.values, self.ranks) - 0.5)[:, None]


class RowEmbedding:
    def __init__(self, tables: AuditTables) -> None:
        self._scales: dict[str, _Labels | _Ranks] = {}
        self.spans: dict[str, slice] = {}
        self.width = 0
        for name in tables.names:
            levels, counts = np.unique(tables.real.values[name], return_counts=True)
            self._scales[name] = scale = (_Labels if tables.is_label(name) else _Ranks).of(levels, counts)
            self.spans[name] = slice(self.width, self.width + scale.width)
            self.width += scale.width

    def points(self, rows: AuditRows, weights: dict[str, float] | None = None) -> Points:
        """`weights` stretch the columns."""
        weights = dict.fromkeys(self.spans, 1.0) | (weights or {})
        coordinates = np.empty((len(rows), self.width), np.float32)
        for name, span in self.spans.items():
            coordinates[:, span] = weights[name] * self._scales[name].block(rows.values[name])
        return self._in_cells(coordinates, rows, weights)

    def without(self, name: str, points: Points, rows: AuditRows) -> Points:
        """The points of these rows, with one column left out."""
        weights = {other: float(other != name) for other in self.spans}
        return self._in_cells(np.delete(points.coordinates, self.spans[name], axis=1), rows, weights)

    def _in_cells(self, coordinates: Floats, rows: AuditRows, weights: dict[str, float]) -> Points:
        cells = np.zeros(len(rows), np.int64)
        separation = np.inf
        for name, labels in self._cell_columns(weights):
            codes = labels.cells(rows.values[name])
            cells = np.where((cells < 0) | (codes < 0), -1, cells * (ONE_HOT_LEVELS + 1) + codes)
            separation = min(separation, weights[name])
        return Points(coordinates, cells, separation)

    def _cell_columns(self, weights: dict[str, float]) -> list[tuple[str, _Labels]]:
        """The few labels that part the rows best."""
        labels = [(name, one) for name, one in self._scales.items() if isinstance(one, _Labels) and weights[name]]
        chosen = []
        agreement = 1.0
        for name, one in sorted(labels, key=lambda pair: pair[1].agreement):
            if agreement > CELL_SHARE and one.agreement < 0.7:
                chosen.append((name, one))
                agreement *= one.agreement
        return chosen
