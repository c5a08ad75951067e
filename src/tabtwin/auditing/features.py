"""Rows as matrices: for trees, for linear models, for distances and for counting."""

from typing import Any

import numpy as np

from tabtwin.arrays import Floats, Ints, positions
from tabtwin.auditing.trio import Rows, Trio
from tabtwin.threads import parallel_map

TREE_LEVELS = 250
ONE_HOT_LEVELS = 30
DISTANCE_LEVELS = 16
HASHED_WIDTH = 8


def is_label(trio: Trio, name: str) -> bool:
    return trio.columns[name].grid is None


def tree_matrix(trio: Trio, rows: Rows, names: list[str]) -> Floats:
    matrix = np.empty((len(rows), len(names)), np.float32)
    for at, name in enumerate(names):
        values = rows.values[name]
        # Taking off a typical value keeps the seconds of a date within 32 bits.
        matrix[:, at] = np.minimum(values, TREE_LEVELS) if is_label(trio, name) else values - _typical(trio, name)
    return matrix


def _typical(trio: Trio, name: str) -> float:
    known = trio.train.values[name][~np.isnan(trio.train.values[name])][:1_000]
    return float(np.median(known)) if len(known) and trio.columns[name].kind == "datetime" else 0.0


def boosted(trio: Trio, names: list[str], matrix: Floats, goal: Floats, trees: int = 150, **settings: object) -> Any:
    """LightGBM with the audit's one set of settings. Small tables get smaller trees."""
    import lightgbm

    common = {"learning_rate": 0.1 if len(goal) > 2_000 else 0.05, "num_leaves": int(np.clip(len(goal) // 100, 4, 31))}
    common |= {"min_data_in_leaf": int(np.clip(len(goal) // 20, 2, 20)), "verbose": -1, "seed": 0}
    parameters = {**common, "deterministic": True, "force_col_wise": True, "num_threads": 1, **settings}
    labels = [at for at, name in enumerate(names) if is_label(trio, name)]
    return lightgbm.train(parameters, lightgbm.Dataset(matrix, goal, categorical_feature=labels), trees)


def dense_matrix(trio: Trio, rows: Rows, names: list[str]) -> tuple[Floats, list[str]]:
    """Standardised numbers, a flag where one is missing, and one-hot labels but the commonest; with their names."""
    parts = [np.zeros((0, len(rows)), np.float32)]
    titles = []
    for name in names:
        column = trio.columns[name]
        real = column.quantities(trio.train.values[name])
        values = column.quantities(rows.values[name])
        if is_label(trio, name):
            levels = common_levels(real, ONE_HOT_LEVELS)[1:]
            parts.append((positions(values, levels) == np.arange(len(levels))[:, None]).astype(np.float32))
            titles += [f"{name} = {trio.label(name, level)}" for level in levels]
        elif not np.isnan(real).all():
            scores = np.nan_to_num((values - np.nanmean(real)) / (np.nanstd(real) or 1)).clip(-20, 20)
            parts.append(np.array([scores, np.isnan(values)] if np.isnan(real).any() else [scores], np.float32))
            titles += [name, f"{name} missing"][: len(parts[-1])]
    return np.concatenate(parts).T, titles


def common_levels(values: Floats, most: int) -> Floats:
    levels, counts = np.unique(values, return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:most]]


def binned(trio: Trio, name: str, rows: Rows, bins: int) -> tuple[Ints, int]:
    """Codes from 0 and their count: a label's commonest levels, or a number's quantile bins, and one for the rest."""
    real = trio.train.values[name]
    values = rows.values[name]
    levels = common_levels(real, 2 * bins + 1)
    if is_label(trio, name):
        return positions(values, levels[: 2 * bins]) + 1, min(len(levels), 2 * bins) + 1
    known = real[~np.isnan(real)]
    if len(levels) <= bins:
        distinct = np.unique(known)
        edges = distinct[:-1] / 2 + distinct[1:] / 2
    else:
        # Edges lie between values, so that a spike and tiny noise about it share a bin.
        distinct, counts = np.unique(known, return_counts=True)
        at = np.searchsorted(np.cumsum(counts), np.arange(1, bins) / bins * len(known))
        at = np.unique(np.concatenate([at, at[counts[at] > len(known) / bins] - 1]).clip(0, len(distinct) - 2))
        edges = distinct[at] / 2 + distinct[at + 1] / 2
    return np.where(np.isnan(values), 0, np.searchsorted(edges, values) + 1), len(edges) + 2


class Space:
    """Rows as points, so that each column adds at most about 1 to a squared distance."""

    def __init__(self, trio: Trio) -> None:
        self.trio = trio
        self.scales = {name: np.unique(trio.real(name), return_counts=True) for name in trio.names}
        self.spans: dict[str, slice] = {}
        start = 0
        for name in trio.names:
            width = self._block(name, np.zeros(0)).shape[1]
            self.spans[name] = slice(start, start + width)
            start = start + width
        self.width = start

    def points(self, rows: Rows) -> Floats:
        points = np.empty((len(rows), self.width), np.float32)
        for name, span in self.spans.items():
            points[:, span] = self._block(name, rows.values[name])
        return points

    def _block(self, name: str, values: Floats) -> Floats:
        levels, counts = self.scales[name]
        if is_label(self.trio, name):
            if len(levels) <= 2:
                return np.asarray((positions(values, levels) != 0)[:, None] - 0.5)
            at = positions(values, levels[np.argsort(-counts, kind="stable")])
            # Rarer labels get random directions, which keeps them apart in few dimensions.
            table = np.eye(len(levels) + 1, min(len(levels), DISTANCE_LEVELS))
            if len(levels) > DISTANCE_LEVELS:
                hashed = np.random.default_rng(0).standard_normal((len(table), HASHED_WIDTH))
                hashed[:DISTANCE_LEVELS] = 0
                table = np.hstack([table, hashed / np.maximum(np.linalg.norm(hashed, axis=1, keepdims=True), 1e-9)])
            return np.asarray(table[at] / np.sqrt(2))
        known = ~np.isnan(levels)
        if not known.any():
            return np.zeros((len(values), 0))
        # Ranks are interpolated, so that tiny noise on a tied value moves it only a little.
        ranks = np.interp(values, levels[known], (np.cumsum(counts[known]) - counts[known] / 2) / counts[known].sum())
        return np.where(np.isnan(values), -1.0, ranks - 0.5)[:, None]


def nearest(queries: Floats, points: Floats, count: int = 1) -> tuple[Floats, Ints]:
    """The distances to each query's `count` nearest points, and their positions, shaped (queries, count)."""
    count = min(count, len(points))
    extended = np.hstack([-2 * points, np.square(points).sum(axis=1, keepdims=True)]).T.copy()

    def search(part: Floats) -> tuple[Floats, Ints]:
        scores = np.hstack([part, np.ones((len(part), 1), np.float32)]) @ extended
        if count > 4:
            found = np.argpartition(scores, count - 1, axis=1)[:, :count]
        else:
            found = np.empty((len(part), count), np.int64)
            for rank in range(count):
                found[:, rank] = scores.argmin(axis=1)
                scores[np.arange(len(part)), found[:, rank]] = np.inf
        # The fast scores lose tiny distances to rounding, so the winners are measured again.
        distances = np.linalg.norm(points[found] - part[:, None], axis=2)
        order = np.argsort(distances, axis=1, kind="stable")
        return np.take_along_axis(distances, order, 1), np.take_along_axis(found, order, 1)

    results = parallel_map(search, np.array_split(queries, max(len(queries) // 192, 1)))
    return np.concatenate([part[0] for part in results]), np.concatenate([part[1] for part in results])
