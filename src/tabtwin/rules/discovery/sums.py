"""Some columns always add up to the same total: shares of 100, or flags of which one is set."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.codecs import NumberCodec
from tabtwin.columns.column import ValuesView
from tabtwin.rules.discovery import EVIDENCE
from tabtwin.rules.kinds import Columns, Sum, quoted

MOST_COLUMNS = 400
MOST_MISSING = 0.1
NEARLY_FIXED = 0.01  # of a column's variance, which the rounding of the parts may leave unexplained
ALTERNATIVES = 3


def find_sums(values: ValuesView, columns: Columns) -> Iterator[list[Sum]]:
    """Regress each column on the independent ones before it; a perfect fit with weights of -1 is a fixed sum."""
    numbers = {
        name: column.numbers(values[name])
        for name, column in columns.items()
        if column.is_flag or isinstance(column.codec, NumberCodec)
    }
    names = [name for name, own in numbers.items() if np.isnan(own).mean() < MOST_MISSING][:MOST_COLUMNS]
    rows = np.array([numbers[name] for name in names])
    if len(names) < 2 or not (rows := rows[:, ~np.isnan(rows).any(axis=0)]).size:
        return
    centred = rows - rows.mean(axis=1, keepdims=True)
    scale = np.abs(centred).max(axis=1, initial=1e-300)
    centred /= scale[:, None]
    gram = centred @ centred.T
    basis: list[int] = []
    for position in range(min(len(names), rows.shape[1] // 2)):
        weights = np.linalg.solve(gram[np.ix_(basis, basis)], gram[basis, position])
        left = gram[position, position] - gram[basis, position] @ weights
        with np.errstate(over="ignore", invalid="ignore"):
            signs = np.rint(weights * (scale[position] / scale[basis]))
        parts = [part for part, sign in zip(basis, signs, strict=True) if sign] + [position]
        is_sum = left < NEARLY_FIXED * gram[position, position] and set(signs) - {0} == {-1}
        if is_sum and (rules := _rules([names[part] for part in parts], rows[parts], values, columns)):
            yield rules
        elif left > 1e-9 * gram[position, position] and np.ptp(rows[position]):
            basis.append(position)


def _rules(names: list[str], parts: Floats, values: ValuesView, columns: Columns) -> list[Sum]:
    """The same sum, solved for each of its largest parts, which are the least often left below 0."""
    total = float(f"{np.median(parts.sum(axis=0)):.10g}")
    shuffled = sum(np.roll(part, shift) for shift, part in enumerate(parts))
    by_chance = np.isclose(shuffled, total).mean()
    is_renaming = len(names) == 2 and all(columns[name].is_flag for name in names)  # a lookup says that
    if is_renaming or -parts.shape[1] * np.log(by_chance + 1e-9) < EVIDENCE:
        return []
    rules = []
    for position in np.argsort(-parts.mean(axis=1), kind="stable")[:ALTERNATIVES]:
        rule = Sum(
            text=f"{' + '.join(map(quoted, names))} = {total:.10g}",
            column=names[position],
            others=[name for name in names if name != names[position]],
            total=total,
            signed=True,
        )
        rules.append(replace(rule, rounded=bool(rule.broken(values, columns).any())))
    # Among small whole numbers, a sum that may be off by its rounding says next to nothing.
    unrelated = {name: np.roll(values[name], shift) for shift, name in enumerate(names)}
    return [] if rules[0].rounded and rules[0].broken(unrelated, columns).mean() < 0.5 else rules
