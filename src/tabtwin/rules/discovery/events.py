"""Choosing the columns that say what happened in a row."""

from collections.abc import Sequence

import numpy as np

from tabtwin.agreement import row_keys
from tabtwin.columns.column import Values
from tabtwin.rules.across import change, previous
from tabtwin.rules.discovery.across import Histories
from tabtwin.rules.kinds import Bands, Fixing, Lookup, Mostly, RowRule
from tabtwin.schema.spec import LABELS

LEAST_CHANGES = 0.8  # of those that chance would give
LEAST_NEWS = 1.0  # in nats a row
LEAST_EXPLAINED = 0.5  # of a column's entropy, for it to be a part of the label


def event_columns(real: Histories, rules: Sequence[RowRule], ruled: Sequence[str]) -> list[str]:
    """The label that says most of what is new in a row, and those that go with it. The `ruled` ones are among them."""
    fixed = [rule for rule in rules if isinstance(rule, Fixing | Mostly) and rule.inputs != [previous(rule.column)]]
    # Tests whose ranges lie apart look like bands of their results, yet it is the test that comes first.
    fixed = [rule for rule in fixed if not isinstance(rule, Bands)]
    names = [name for name in real.named(*LABELS) if name != real.time]
    entropies = {name: _entropy(real.values, [name]) for name in names}
    names.sort(key=lambda name: -entropies[name])
    leads = [name for name in names if all(rule.column != name for rule in fixed) and _is_event(real, name)]
    columns = list(dict.fromkeys(ruled)) or leads[:1]
    for name in names if columns else []:
        is_free = all(isinstance(rule, Lookup) and rule.source in columns for rule in fixed if rule.column == name)
        left = _entropy(real.values, [*columns, name]) - _entropy(real.values, columns)
        if name not in columns and is_free and left <= (1 - LEAST_EXPLAINED) * entropies[name]:
            columns += [name] * _is_no_accident(real, columns, name, left)
    return columns


def _entropy(values: Values, names: Sequence[str]) -> float:
    counts = np.unique(row_keys(values[name] for name in names), return_counts=True)[1]
    shares = counts / counts.sum()
    return float(-shares @ np.log(shares))


def _is_no_accident(real: Histories, columns: list[str], name: str, left: float) -> bool:
    """Labels with a few rows each seem to explain any column, even that of other people's rows."""
    others = real.values | {name: np.roll(real.values[name], len(real.values[name]) // 2)}
    return left <= (1 - LEAST_EXPLAINED) * (_entropy(others, [*columns, name]) - _entropy(others, columns))


def _is_event(real: Histories, name: str) -> bool:
    """A label that seldom changes is a state, unless it has so many values that its changes still say much."""
    shares = np.unique(real.values[name], return_counts=True)[1] / len(real.values[name])
    changes = real.values[change(name)][real.sequences.later].mean() / max(1 - shares @ shares, 1e-9)
    return bool(changes > LEAST_CHANGES or changes * _entropy(real.values, [name]) > LEAST_NEWS)
