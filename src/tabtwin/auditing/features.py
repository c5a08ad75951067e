"""Rows as matrices for models, and as bins for counting."""

from typing import Any

import numpy as np

from tabtwin.arrays import Floats, Ints, positions
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables

TREE_LEVELS = 250  # rarer labels share one code, which keeps within LightGBM's bins
MANY_ROWS = 10_000  # from which half as many steps of twice the size do as well
ONE_HOT_LEVELS = 30
LARGEST_SCORE = 20


def tree_matrix(tables: AuditTables, rows: AuditRows, names: list[str]) -> Floats:
    matrix = np.empty((len(rows), len(names)), np.float32)
    for position, name in enumerate(names):
        values = rows.values[name]
        if tables.is_label(name):
            values = np.minimum(values, TREE_LEVELS)
        elif tables.columns[name].kind == "datetime":
            values = values - _typical(tables.train.values[name])  # keeps the seconds of a date within 32 bits
        matrix[:, position] = values
    return matrix


def _typical(values: Floats) -> float:
    known = values[~np.isnan(values)][:1_000]
    return float(np.median(known)) if len(known) else 0.0


def boosted(tables: AuditTables, names: list[str], matrix: Floats, goal: Floats, **settings: object) -> Any:
    """LightGBM with the audit's one set of settings. Small tables get smaller trees."""
    import lightgbm

    parameters = {
        "num_iterations": 150,
        "learning_rate": 0.1 if len(goal) > 2_000 else 0.05,
        "num_leaves": int(np.clip(len(goal) // 100, 4, 31)),
        "min_data_in_leaf": int(np.clip(len(goal) // 20, 2, 20)),
        "verbose": -1,
        "seed": 0,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
    }
    if len(goal) > MANY_ROWS and "num_iterations" not in settings:
        parameters |= {"num_iterations": 75, "learning_rate": 0.2}
    labels = [position for position, name in enumerate(names) if tables.is_label(name)]
    dataset = lightgbm.Dataset(matrix, goal, categorical_feature=labels)
    # Otherwise the trees are printed as text and parsed again.
    return lightgbm.train(parameters | settings, dataset, keep_training_booster=True)


class DenseEncoder:
    """Standardised numbers, a flag where one is missing, and one-hot labels but the commonest."""

    def __init__(self, tables: AuditTables, names: list[str]) -> None:
        self._columns = [tables.columns[name] for name in names]
        self._levels: dict[str, Floats] = {}
        self._scales: dict[str, tuple[float, float, bool]] = {}
        self.titles: list[str] = []
        for column in self._columns:
            name = column.name
            real = column.quantities(tables.train.values[name])
            if tables.is_label(name):
                self._levels[name] = common_levels(real, ONE_HOT_LEVELS)[1:]
                self.titles += [f"{name} = {tables.shown(name, level)}" for level in self._levels[name]]
            elif not np.isnan(real).all():
                has_missing = bool(np.isnan(real).any())
                self._scales[name] = float(np.nanmean(real)), float(np.nanstd(real) or 1), has_missing
                self.titles += [name, f"{name} missing"] if has_missing else [name]

    def matrix(self, rows: AuditRows) -> Floats:
        parts = [np.zeros((0, len(rows)), np.float32)]
        for column in self._columns:
            values = column.quantities(rows.values[column.name])
            if column.name in self._levels:
                levels = self._levels[column.name]
                parts.append((positions(values, levels) == np.arange(len(levels))[:, None]).astype(np.float32))
            elif column.name in self._scales:
                mean, deviation, has_missing = self._scales[column.name]
                scores = np.nan_to_num((values - mean) / deviation).clip(-LARGEST_SCORE, LARGEST_SCORE)
                parts.append(np.array([scores, np.isnan(values)] if has_missing else [scores], np.float32))
        return np.concatenate(parts).T


def common_levels(values: Floats, most: int) -> Floats:
    levels, counts = np.unique(values, return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:most]]


class ColumnBins:
    """A label's commonest levels, or a number's quantile bins. Code 0 is for the rest, or for missing."""

    def __init__(self, tables: AuditTables, name: str, bins: int) -> None:
        real = tables.train.values[name]
        self._name = name
        self._is_label = tables.is_label(name)
        self._cuts = common_levels(real, 2 * bins) if self._is_label else _quantile_edges(real, bins)
        self.size = len(self._cuts) + (1 if self._is_label else 2)

    def codes(self, rows: AuditRows) -> Ints:
        values = rows.values[self._name]
        if self._is_label:
            return positions(values, self._cuts) + 1
        return np.where(np.isnan(values), 0, np.searchsorted(self._cuts, values) + 1)


def _quantile_edges(values: Floats, bins: int) -> Floats:
    """Edges lie between values, so that a spike and tiny noise about it share a bin."""
    known = values[~np.isnan(values)]
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) + (len(known) < len(values)) <= bins:
        return distinct[:-1] / 2 + distinct[1:] / 2
    last = np.searchsorted(np.cumsum(counts), np.arange(1, bins) / bins * len(known))
    before_spikes = last[counts[last] > len(known) / bins] - 1
    last = np.unique(np.concatenate([last, before_spikes]).clip(0, len(distinct) - 2))
    return np.asarray(distinct[last] / 2 + distinct[last + 1] / 2)
