"""One column is a sum, difference, product or ratio of others, or the time between two dates."""

import itertools
from collections.abc import Iterator

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.codecs import NumberCodec, TimeCodec
from tabtwin.columns.column import Values, ValuesView
from tabtwin.rules.discovery import EVIDENCE
from tabtwin.rules.formulas import SPANS, Name, Term
from tabtwin.rules.kinds import Columns, Formula, quoted, rounding_error

PROBE_ROWS = 12
MOST_FOR_TRIPLES = 100  # the search grows with the cube of the columns
MOST_FOR_SUMS = 400
LONGEST_SUM = 30


def find_formulas(quantities: ValuesView, columns: Columns) -> Iterator[Formula]:
    varied = {name: values for name, values in quantities.items() if len(np.unique(values[~np.isnan(values)])) > 2}
    numbers = {name: values for name, values in varied.items() if isinstance(columns[name].codec, NumberCodec)}
    # From small to large, so that a total is found as the sum of its parts, and not a part as a difference.
    numbers = dict(sorted(numbers.items(), key=lambda item: np.nanmean(np.abs(item[1]))))
    dates = [name for name in varied if isinstance(codec := columns[name].codec, TimeCodec) and codec.has_days]
    claimed: list[set[str]] = []
    for rule in itertools.chain(_sums(numbers), _triples(numbers, columns), _spans(dates, list(numbers))):
        members = {rule.column, *rule.inputs}
        if members not in claimed and _is_supported(rule, quantities, columns):
            claimed.append(members)
            yield rule


def _is_supported(rule: Formula, quantities: ValuesView, columns: Columns) -> bool:
    if rule.broken({name: quantities[name][:64] for name in [rule.column, *rule.inputs]}, columns).any():
        return False
    exact = rule.compute(quantities, columns)
    result = quantities[rule.column]
    both = ~np.isnan(exact + result)
    if both.sum() < 0.5 * np.count_nonzero(~np.isnan(result)) or rule.broken(quantities, columns).any():
        return False
    counts = np.unique(result[both], return_counts=True)[1]
    if len(counts) < 3 or -counts @ np.log(counts / both.sum()) <= 2 * EVIDENCE:
        return False
    # Every input must matter: a term that is lost in the rounding is no part of the rule.
    for name in rule.inputs:
        shifted = {**quantities, name: np.where(both, np.median(quantities[name][both]), np.nan)}
        if rule.broken(shifted, columns).sum() < 3:
            return False
    return True


def _sums(numbers: Values) -> Iterator[Formula]:
    """Regress each column on the independent ones before it; a perfect fit with weights of ±1 is a sum."""
    names = [name for name, values in numbers.items() if np.isnan(values).mean() < 0.1][:MOST_FOR_SUMS]
    if len(names) < 2:
        return
    rows = np.array([numbers[name] for name in names])
    rows = rows[:, ~np.isnan(rows).any(axis=0)]
    scale = np.abs(rows).max(axis=1, initial=1e-300)
    gram = (rows / scale[:, None]) @ (rows / scale[:, None]).T
    basis: list[int] = []
    for at, name in enumerate(names[: rows.shape[1] // 2]):
        weights = np.linalg.solve(gram[np.ix_(basis, basis)], gram[basis, at])
        left = gram[at, at] - gram[basis, at] @ weights
        with np.errstate(over="ignore", invalid="ignore"):
            signs = np.rint(weights * (scale[at] / scale[basis]))
        used = [(names[part], sign) for part, sign in zip(basis, signs, strict=True) if sign]
        if left < 1e-3 * gram[at, at] and 0 < len(used) <= LONGEST_SUM and np.abs(signs).max() == 1 == signs.max():
            yield _sum_of(name, sorted(used, key=lambda part: -part[1]))
        if left > 1e-9 * gram[at, at]:
            basis.append(at)


def _sum_of(name: str, parts: list[tuple[str, float]]) -> Formula:
    terms: list[Term] = [Name(parts[0][0])]
    text = f"{quoted(name)} = {quoted(parts[0][0])}"
    for part, sign in parts[1:]:
        operation = "+" if sign > 0 else "-"
        terms += [Name(part), operation]
        text += f" {operation} {quoted(part)}"
    return Formula(text, name, terms)


def _triples(numbers: Values, columns: Columns) -> Iterator[Formula]:
    names = list(numbers)[-MOST_FOR_TRIPLES:]
    rows = np.array([numbers[name] for name in names])
    for operation, combine in (("+", np.add), ("*", np.multiply), ("/", np.divide)):
        for at in reversed(range(len(names))):
            telling = np.flatnonzero(np.nan_to_num(rows[at]))
            probe: Floats = rows[:, telling[:: max(len(telling) // PROBE_ROWS, 1)][:PROBE_ROWS]]
            with np.errstate(all="ignore"):
                error = np.abs(combine(probe[:, None], probe[None, :]) - probe[at])
            close = error <= rounding_error(columns[names[at]], probe[at])
            fitting = (close | np.isnan(error)).all(axis=2) & (3 * close.sum(axis=2) >= probe.shape[1])
            for left, right in np.argwhere(fitting if operation == "/" else np.triu(fitting))[:20]:
                if at not in (left, right):
                    text = f"{quoted(names[at])} = {quoted(names[left])} {operation} {quoted(names[right])}"
                    yield Formula(text, names[at], [Name(names[left]), Name(names[right]), operation])


def _spans(dates: list[str], numbers: list[str]) -> Iterator[Formula]:
    for (start, end), name, unit in itertools.product(itertools.permutations(dates[:10], 2), numbers[:50], SPANS):
        yield Formula(f"{quoted(name)} = {unit}({quoted(start)}, {quoted(end)})", name, [Name(start), Name(end), unit])
