"""A prediction task: which column, from which others, and as what."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from tabtwin.arrays import Floats, Ints, positions
from tabtwin.auditing.features import ColumnBins, DenseEncoder, common_levels
from tabtwin.auditing.fidelity.pairs import PairComparison
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables
from tabtwin.rules.kinds import Fixing, Rule

MOST_CLASSES = 10
STAND_IN_TARGETS = 3
MOST_CANDIDATES = 50
NEAR_COPY = 0.88  # of the variance; three equal bins of a number explain a little more
COMPARED_ROWS = 2_000
MOST_BINS = 30
ROWS_A_BIN = 10
NEARLY_THE_SAME = 0.4  # the strength of a pair of which one column is enough


@dataclass(frozen=True)
class Task:
    tables: AuditTables
    target: str
    classes: Floats | None  # the commonest first; None for a number
    pooled: bool = False  # rarer classes share one more code

    @classmethod
    def of(cls, tables: AuditTables, target: str) -> "Task":
        column = tables.columns[target]
        real = column.quantities(tables.train.values[target])
        levels = common_levels(real[~np.isnan(real)], MOST_CLASSES + 1)
        if not tables.is_label(target) and len(levels) > (MOST_CLASSES if column.kind == "integer" else 2):
            return cls(tables, target, None)
        return cls(tables, target, levels[:MOST_CLASSES], len(levels) > MOST_CLASSES)

    @property
    def features(self) -> list[str]:
        return [name for name in self.tables.names if name != self.target]

    @functools.cached_property
    def dense(self) -> DenseEncoder:
        return DenseEncoder(self.tables, self.features)

    @property
    def class_count(self) -> int:
        return 0 if self.classes is None else len(self.classes) + self.pooled

    @property
    def kind(self) -> str:
        return "regression" if self.classes is None else "binary" if self.class_count <= 2 else "multi-class"

    def goal(self, rows: AuditRows) -> Floats:
        """Each row's answer; NaN where it has none. A class that the training rows lack is -1."""
        column = self.tables.columns[self.target]
        values = column.quantities(rows.values[self.target])
        if self.classes is None:
            return values
        at = positions(column.grid.snap(values) if column.grid else values, self.classes)
        return np.where(np.isnan(values), np.nan, np.where((at < 0) & self.pooled, len(self.classes), at))

    def answered(self, rows: AuditRows, *, learnable: bool = True) -> AuditRows:
        goal = self.goal(rows)
        has_answer = goal >= 0 if learnable and self.classes is not None else ~np.isnan(goal)
        return rows if has_answer.all() else rows.take(np.flatnonzero(has_answer))

    def class_name(self, code: int) -> str:
        assert self.classes is not None
        return self.tables.shown(self.target, self.classes[code]) if code < len(self.classes) else "(all others)"


def stand_in_targets(tables: AuditTables, pairs: PairComparison | None, rules: list[Rule]) -> list[str]:
    """Columns that the others say much about, but that no rule and no single column gives away."""
    fixed = {name for rule in rules if isinstance(rule, Fixing) for name in (rule.column, *rule.inputs)}
    strengths = {}
    if pairs:
        for (first, second), strength in zip(pairs.positions, pairs.strength.tolist(), strict=True):
            strengths[frozenset([pairs.names[first], pairs.names[second]])] = strength
    predictability = dict.fromkeys(tables.names, 0.0)
    for pair, strength in strengths.items():
        for name in pair:
            predictability[name] += max(strength, 0) ** 2

    def suitability(name: str) -> tuple[bool, float]:
        is_awkward = name in fixed or Task.of(tables, name).pooled or tables.columns[name].kind == "datetime"
        return not is_awkward and np.isnan(tables.train.values[name]).mean() < 0.5, predictability[name]

    candidates = sorted(predictability, key=lambda name: -predictability[name])[:MOST_CANDIDATES]
    chosen: list[str] = []
    rows = tables.train.at_most(COMPARED_ROWS, np.random.default_rng(0))
    bins = min(MOST_BINS, len(rows) // ROWS_A_BIN + 2)
    codes = {name: ColumnBins(tables, name, bins).codes(rows) for name in tables.names}
    for name in sorted(candidates, key=suitability, reverse=True):
        is_apart = all(strengths.get(frozenset([name, other]), 0) < NEARLY_THE_SAME for other in chosen)
        if len(chosen) < STAND_IN_TARGETS and is_apart and not _is_copy(tables, rows, name, codes):
            chosen.append(name)
    return chosen


def _is_copy(tables: AuditTables, rows: AuditRows, name: str, codes: dict[str, Ints]) -> bool:
    """Whether one other column's bins explain nearly all of its variance. Predicting it would then show nothing."""
    is_filled = ~np.isnan(rows.values[name])
    if is_filled.sum() < 2:
        return False
    if tables.is_label(name):
        values = np.eye(codes[name].max() + 1)[codes[name][is_filled]]
    else:
        values = rankdata(rows.values[name][is_filled])[:, None]
    values = values - values.mean(axis=0)
    total = np.square(values).sum()
    for other, own in codes.items():
        members = np.eye(own.max() + 1)[own[is_filled]]
        explained = np.square(members.T @ values).sum(axis=1) @ (1 / members.sum(axis=0).clip(1))
        if other != name and explained > NEAR_COPY * total > 0:
            return True
    return False
