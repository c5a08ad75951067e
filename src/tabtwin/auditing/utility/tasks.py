"""A prediction task: which column, from which others, and as what."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, positions
from tabtwin.auditing.features import common_levels, is_label
from tabtwin.auditing.trio import Rows, Trio
from tabtwin.rules.kinds import Formula, Lookup, Rule

MOST_CLASSES = 10
STAND_IN_TARGETS = 3


@dataclass(frozen=True)
class Task:
    trio: Trio
    target: str
    classes: Floats | None  # the commonest first; None for a number
    pooled: bool = False  # rarer classes share one more code

    @classmethod
    def of(cls, trio: Trio, target: str) -> "Task":
        column = trio.columns[target]
        real = column.quantities(trio.train.values[target])
        levels = common_levels(real[~np.isnan(real)], MOST_CLASSES + 1)
        if not is_label(trio, target) and len(levels) > (MOST_CLASSES if column.kind == "integer" else 2):
            return cls(trio, target, None)
        return cls(trio, target, levels[:MOST_CLASSES], len(levels) > MOST_CLASSES)

    @property
    def features(self) -> list[str]:
        return [name for name in self.trio.names if name != self.target]

    @property
    def class_count(self) -> int:
        return 0 if self.classes is None else len(self.classes) + self.pooled

    @property
    def kind(self) -> str:
        return "regression" if self.classes is None else "binary" if self.class_count <= 2 else "multi-class"

    def goal(self, rows: Rows) -> Floats:
        """Each row's answer; NaN where it has none. A class that the training rows lack is -1."""
        column = self.trio.columns[self.target]
        values = column.quantities(rows.values[self.target])
        if self.classes is None:
            return values
        at = positions(column.grid.snap(values) if column.grid else values, self.classes)
        return np.where(np.isnan(values), np.nan, np.where((at < 0) & self.pooled, len(self.classes), at))

    def answered(self, rows: Rows, *, learnable: bool = True) -> Rows:
        goal = self.goal(rows)
        return rows.take(np.flatnonzero(goal >= 0 if learnable and self.classes is not None else ~np.isnan(goal)))

    def class_name(self, code: int) -> str:
        assert self.classes is not None
        return self.trio.label(self.target, self.classes[code]) if code < len(self.classes) else "(all others)"


def stand_in_targets(trio: Trio, strengths: dict[tuple[str, str], float], rules: list[Rule]) -> list[str]:
    """Columns that the others say much about, but that no rule gives away, from different parts of the table."""
    fixed = {name for rule in rules if isinstance(rule, Formula | Lookup) for name in (rule.column, *rule.inputs)}
    scores = dict.fromkeys(trio.names, 0.0)
    for pair, strength in strengths.items():
        for name in pair:
            scores[name] += max(strength, 0) ** 2

    def merit(name: str) -> tuple[bool, float]:
        task = Task.of(trio, name)
        awkward = name in fixed or task.pooled or trio.columns[name].kind == "datetime"
        return not awkward and np.isnan(trio.train.values[name]).mean() < 0.5, scores[name]

    chosen: list[str] = []
    for name in sorted(sorted(scores, key=lambda name: -scores[name])[:50], key=merit, reverse=True):
        if all(strengths.get((name, other), strengths.get((other, name), 0)) < 0.4 for other in chosen):
            chosen.append(name)
    return chosen[:STAND_IN_TARGETS]
