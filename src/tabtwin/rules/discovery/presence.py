"""A column is empty, or zero, when another has certain values: the skip patterns of a form."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, same
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, ValuesView
from tabtwin.columns.suppression import is_suppressed
from tabtwin.notations.spelling import MISSING_WORDS
from tabtwin.rules.allowed import Allowed
from tabtwin.rules.discovery import EVIDENCE
from tabtwin.rules.kinds import Columns, Implied, quoted
from tabtwin.rules.language import show_state, show_value
from tabtwin.schema.spec import INVENTED

MOST_LEVELS = 128
LEAST_ROWS = 10
MOST_RULES_A_STATE = 3
MOST_PAIRS = 200_000


@dataclass(frozen=True)
class _Source:
    """A column in a few groups. Those of a quantity ascend, and the last may stand for all larger values."""

    column: Column
    levels: Floats
    groups: Ints
    sizes: Ints


def find_implied(values: ValuesView, columns: Columns, least: int, given: Collection[str]) -> Iterator[list[Implied]]:
    """For each state of a column that is not `given`, the rules that could explain it, the best first."""
    sources = [source for name in columns if (source := _grouped(columns[name], values[name]))]
    states = [(column, state) for name, column in columns.items() for state in _states(column, values[name])]
    skips: dict[str, tuple[Implied, Bools]] = {}
    for column, state in states[: MOST_PAIRS // max(len(sources), 1)]:
        if column.name in given:
            continue
        holds = same(values[column.name], state)
        rows = np.flatnonzero(holds)
        options = []
        for source in sources:
            if source.column is column:
                continue
            pure = np.bincount(source.groups[rows], minlength=len(source.levels)) == source.sizes
            if pure.any() and (test := _test(source, pure, holds.mean(), len(rows), least)):
                covered = test[1].holds(values[source.column.name], source.column)
                exact = bool(covered.sum() == len(rows))
                text = f"{show_state(column, state)} {'exactly ' * exact}when {test[0]}"
                rule = Implied(text, column.name, state, source.column.name, when=test[1], exact=exact)
                options.append((rule, covered))
        # Among equals, a filled-in answer explains an empty cell better than another empty cell does.
        options.sort(key=lambda option: (-option[1].sum(), bool(np.isnan(option[0].when.low).all())))
        if options:
            yield (telling := _telling(options, holds))
            skips |= {
                rule.text.partition(" when ")[2]: (rule, rows)
                for rule, rows in options
                if np.isnan(state) and any(rule is one for one in telling)
            }
    for column, state in states:
        if np.isnan(state) and column.name not in given:
            yield _also_skipped(column, np.isnan(values[column.name]), skips)


def _also_skipped(column: Column, is_empty: Bools, skips: dict[str, tuple[Implied, Bools]]) -> list[Implied]:
    """A column that is seldom filled is no evidence by itself. It is skipped where others are, if it never is not."""
    rules: list[Implied] = []
    explained = np.zeros(len(is_empty), bool)
    for test, (rule, rows) in sorted(skips.items(), key=lambda pair: -pair[1][1].sum()):
        is_new = (rows & ~explained).sum() >= LEAST_ROWS and not is_evident(rows.sum(), is_empty.mean())
        if is_new and rule.source != column.name and is_empty[rows].all() and len(rules) < MOST_RULES_A_STATE:
            rules.append(
                replace(rule, text=f"{show_state(column, np.nan)} when {test}", column=column.name, exact=False)
            )
            explained |= rows
    return rules


def _telling(options: list[tuple[Implied, Bools]], holds: Bools) -> list[Implied]:
    """Every exact rule, as alternatives, and then a few partial ones that each explain rows that the others do not.

    Of columns that are empty together, one can follow no exact rule, and it needs the partial ones.
    """
    is_sure = -np.log(np.where(holds, holds.mean(), 1 - holds.mean())).sum() > EVIDENCE  # the other rows count too
    exact = [rule for rule, _ in options if rule.exact and is_sure]
    partial: list[Implied] = []
    explained = np.zeros(len(holds), bool)
    for rule, covered in options:
        if rule.exact or len(partial) == MOST_RULES_A_STATE:
            continue
        if is_evident((covered & ~explained).sum(), holds[~explained].mean()):
            partial.append(rule)
            explained |= covered
    return exact + partial


def is_evident(rows: float, chance: float) -> bool:
    return bool(rows >= LEAST_ROWS and -rows * np.log(max(chance, 1e-300)) > EVIDENCE)


def _states(column: Column, values: Floats) -> list[float]:
    states = [np.nan, *column.codes]
    if isinstance(column.codec, LabelCodec):
        states += [float(code) for code, label in enumerate(column.codec.labels) if str(label).lower() in MISSING_WORDS]
    elif column.kind in ("number", "integer"):
        lowest = np.nanmin(column.quantities(values), initial=np.inf)
        states += [0.0, -1.0] if lowest == -1 else [0.0]
    return [state for state in dict.fromkeys(states) if LEAST_ROWS <= same(values, state).sum() <= len(values) - 3]


def _grouped(column: Column, values: Floats) -> _Source | None:
    levels = np.unique(values)
    if column.grid is not None and len(levels) > MOST_LEVELS:
        quantities = column.quantities(values)
        lowest, second = np.unique(quantities)[:2]
        values = np.where(quantities > lowest, second, values)
    levels, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return _Source(column, levels, groups, sizes) if 1 < len(levels) <= 2 * MOST_LEVELS else None


def _test(source: _Source, pure: Bools, share: float, rows: int, least: int) -> tuple[str, Allowed] | None:
    """The condition that the groups whose every row has the state make up."""
    column = source.column
    name = quoted(source.column.name)
    unordered = np.isnan(column.quantities(source.levels)) | (column.grid is None)
    believed = (source.sizes * -np.log(share) > EVIDENCE / 2) | (source.sizes[pure].sum() == rows)
    listed = source.levels[pure & unordered & believed & ~is_suppressed(column, source.levels)]
    labels = listed[~np.isnan(listed)]
    parts = [(show_state(column, np.nan), Allowed.of([np.nan]))] if np.isnan(listed).any() else []
    if len(labels) and column.kind in INVENTED:
        parts.append((f"{name} is filled", Allowed.of(labels)))
    elif len(labels):
        parts.append((label_test(column, labels), Allowed.of(labels)))
    if not unordered.all():
        parts += _range_tests(
            column, source.levels[~unordered], source.sizes[~unordered], pure[~unordered], share, least
        )
    if not parts:
        return None
    allowed = Allowed(np.concatenate([one.low for _, one in parts]), np.concatenate([one.high for _, one in parts]))
    return " or ".join(text for text, _ in parts), allowed


def label_test(column: Column, labels: Floats) -> str:
    if len(labels) == 1:
        return show_state(column, labels[0])
    return f"{quoted(column.name)} in ({', '.join(show_value(column, label) for label in labels)})"


def _range_tests(
    column: Column, levels: Floats, sizes: Ints, pure: Bools, share: float, least: int
) -> list[tuple[str, Allowed]]:
    name = quoted(column.name)
    if pure.all():
        return [(f"{name} is filled", Allowed.between(-np.inf, np.inf))]
    tests = []
    first, last = np.flatnonzero(~pure)[[0, -1]]
    # A threshold is a real value, so it must be a common one.
    if first and sizes[first - 1] >= least and is_evident(sizes[:first].sum(), share):
        limit = float(levels[first - 1])
        tests.append(
            (
                f"{name} {'<=' if first > 1 else '='} {show_value(column, limit)}",
                Allowed.between(-np.inf if first > 1 else limit, limit),
            )
        )
    if sizes[last] >= least and is_evident(sizes[last + 1 :].sum(), share):
        limit = float(levels[last])
        tests.append((f"{name} > {show_value(column, limit)}", Allowed.between(np.nextafter(limit, np.inf), np.inf)))
    return tests
