"""One label implies another, as "never smoked" implies "does not smoke now"."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.columns.column import Column, ValuesView
from tabtwin.columns.suppression import is_suppressed
from tabtwin.notations.spelling import MISSING_WORDS
from tabtwin.rules.allowed import Allowed
from tabtwin.rules.discovery import EVIDENCE
from tabtwin.rules.discovery.presence import LEAST_ROWS, MOST_RULES_A_STATE, is_evident, label_test
from tabtwin.rules.kinds import Columns, Implied
from tabtwin.rules.language import show_state
from tabtwin.schema.spec import LABELS

MOST_LEVELS = 30
MOST_COLUMNS = 100


@dataclass(frozen=True)
class _LabelCodes:
    column: Column
    levels: Floats
    codes: Ints
    sizes: Ints
    is_answer: Bools  # neither missing, which the skip patterns cover, nor suppressed

    @classmethod
    def of(cls, column: Column, values: Floats) -> "_LabelCodes":
        levels, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
        is_answer = ~np.isnan(levels) & ~is_suppressed(column, levels)
        if len(levels) <= MOST_LEVELS:
            words = [str(column.codec.show(level)).lower() for level in levels[is_answer]]
            is_answer[is_answer] = [word not in MISSING_WORDS for word in words]
        return cls(column, levels, codes, sizes, is_answer)


def find_implied_labels(values: ValuesView, columns: Columns) -> Iterator[Implied]:
    coded = [_LabelCodes.of(column, values[name]) for name, column in columns.items() if column.kind in LABELS]
    coded = [one for one in coded if 1 < len(one.levels) <= MOST_LEVELS][:MOST_COLUMNS]
    # A later question follows an earlier one, so of a rule and its contrapositive that one is offered first.
    for labels in reversed(coded):
        options = [(source, _pure(source, labels)) for source in coded if source is not labels]
        for state in np.flatnonzero(labels.is_answer).tolist():
            yield from _telling(labels, state, [(source, pure[:, state]) for source, pure in options])


def _pure(source: _LabelCodes, labels: _LabelCodes) -> Bools:
    """Which of the source's levels have which label in every row, beyond chance."""
    size = len(labels.levels)
    counts = np.bincount(source.codes * size + labels.codes, minlength=len(source.levels) * size).reshape(-1, size)
    is_pure = counts == source.sizes[:, None]
    if is_pure.any(axis=1).all() or (counts == labels.sizes).any(axis=0).all():
        return np.zeros(is_pure.shape, bool)  # one column fixes the other, which is a lookup
    evidence = source.sizes[:, None] * -np.log(labels.sizes / len(labels.codes))
    return np.asarray(is_pure & (evidence > EVIDENCE) & (source.is_answer & (source.sizes >= LEAST_ROWS))[:, None])


def _telling(labels: _LabelCodes, state: int, options: list[tuple[_LabelCodes, Bools]]) -> Iterator[Implied]:
    """The widest rules, as long as each explains rows that the others do not."""
    options = [(source, pure) for source, pure in options if pure.any()]
    options.sort(key=lambda option: -option[0].sizes[option[1]].sum())
    explained = np.zeros(len(labels.codes), bool)
    for source, pure in options[:MOST_RULES_A_STATE]:
        covered = pure[source.codes]
        if not is_evident((covered & ~explained).sum(), (labels.codes[~explained] == state).mean()):
            continue
        explained |= covered
        exact = bool(covered.sum() == labels.sizes[state])
        level = float(labels.levels[state])
        test = label_test(source.column, source.levels[pure])
        yield Implied(
            text=f"{show_state(labels.column, level)} {'exactly ' * exact}when {test}",
            column=labels.column.name,
            state=level,
            source=source.column.name,
            when=Allowed.of(source.levels[pure]),
            exact=exact,
        )
