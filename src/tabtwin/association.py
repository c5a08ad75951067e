"""Association between columns of mixed types: Spearman's rho, Cramér's V and CMCD."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tabtwin.arrays import Floats, Ints
from tabtwin.errors import TabtwinError


def _codes(labels: Any) -> Ints:
    """Number the labels from 0, in order where they are numbers. Missing is a label."""
    array = np.asarray(labels)
    return np.unique(array.astype(str) if array.dtype == object else array, return_inverse=True)[1]


def _same_length(first: Any, second: Any) -> None:
    if np.ndim(first) != 1 or np.shape(first) != np.shape(second):
        raise TabtwinError("The two columns must be flat and of the same length.")


def cramers_v(first: ArrayLike, second: ArrayLike) -> float:
    """Measure the association of two discrete columns.

    Args:
        first: Labels. Missing is one of them.
        second: As many more.

    Returns:
        Cramér's V, from 0 (unrelated) to 1. It is 0 if either column is constant.

    Example:
        >>> tabtwin.cramers_v(["a", "a", "b", "b"], [1, 1, 2, 2])
        1.0
    """
    _same_length(first, second)
    return _cramers_v(_codes(first), _codes(second))


def _cramers_v(rows: Ints, columns: Ints) -> float:
    row_sizes = np.bincount(rows)
    column_sizes = np.bincount(columns)
    smaller = min(len(row_sizes), len(column_sizes))
    if smaller < 2:
        return 0.0
    joint = rows * len(column_sizes) + columns
    if len(row_sizes) * len(column_sizes) <= 4 * len(rows):
        counts = np.bincount(joint)
        cells = np.arange(len(counts))
    else:
        cells, counts = np.unique(joint, return_counts=True)
    expected = row_sizes[cells // len(column_sizes)] * column_sizes[cells % len(column_sizes)].astype(float)
    return float(np.sqrt(max((counts**2.0 / expected).sum() - 1, 0) / (smaller - 1)))


def cmcd(values: ArrayLike, groups: ArrayLike) -> float:
    """Measure the association of a continuous column with a discrete one.

    Args:
        values: Numbers. Missing ones are left out.
        groups: A label for each.

    Returns:
        The between-group sum of squares over the total; 0 if the total is 0.

    Example:
        >>> tabtwin.cmcd([1, 2, 3, 4], ["a", "a", "b", "b"])
        0.8
    """
    _same_length(values, groups)
    return _cmcd(np.asarray(values, float), _codes(groups))


def _cmcd(values: Floats, groups: Ints) -> float:
    known = ~np.isnan(values)
    values = values[known]
    groups = groups[known]
    if not len(values) or values.min() == values.max():
        return 0.0
    centred = values - values.mean()
    centred /= 2 ** np.floor(np.log2(np.abs(centred).max()))
    between = np.bincount(groups, centred) ** 2 / np.maximum(np.bincount(groups), 1)
    return float(between.sum() / (centred @ centred))


def midranks(codes: Ints) -> Floats:
    """Centred ranks, with ties sharing their mean."""
    sizes = np.bincount(codes)
    return np.asarray((np.cumsum(sizes) - sizes / 2 - len(codes) / 2)[codes])


def _spearman(first: Floats, second: Floats) -> float:
    scale = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / scale) if scale > 0 else 0.0


def association_matrix(columns: Sequence[Floats], discrete: Sequence[bool]) -> Floats:
    """Spearman for two continuous columns, Cramér's V for two discrete ones and CMCD for a mixed pair."""
    codes = [_codes(column) for column in columns]
    ranks = [midranks(code) for code in codes]
    missing = [np.isnan(column) for column in columns]
    whole = [not own.any() for own in missing]
    matrix = np.eye(len(columns))
    if plain := [at for at in range(len(columns)) if whole[at] and not discrete[at]]:
        units = np.array([ranks[at] / (np.linalg.norm(ranks[at]) or 1) for at in plain])
        matrix[np.ix_(plain, plain)] = units @ units.T
        np.fill_diagonal(matrix, 1)
    done = set(plain)
    for a, b in itertools.combinations(range(len(columns)), 2):
        if a in done and b in done:
            continue
        if discrete[a] and discrete[b]:
            value = _cramers_v(codes[a], codes[b])
        elif discrete[a] or discrete[b]:
            value = _cmcd(columns[b], codes[a]) if discrete[a] else _cmcd(columns[a], codes[b])
        else:
            both = ~(missing[a] | missing[b])
            value = _spearman(midranks(codes[a][both]), midranks(codes[b][both]))
        matrix[a, b] = matrix[b, a] = value
    return matrix


def rmsr(first: ArrayLike, second: ArrayLike) -> float:
    """Measure how far two association matrices are apart.

    Args:
        first: A square matrix, as from `mixed_matrix`.
        second: Another of that size.

    Returns:
        The root mean square of their differences below the diagonal.

    Example:
        >>> tabtwin.rmsr([[1, 0.5], [0.5, 1]], [[1, 0.25], [0.25, 1]])
        0.25
    """
    one = np.asarray(first, float)
    other = np.asarray(second, float)
    if one.ndim != 2 or one.shape != other.shape or len(one) != one.shape[1]:
        raise TabtwinError("RMSR takes two square matrices of the same size.")
    residuals = (one - other)[np.tril_indices(len(one), -1)]
    return float(np.sqrt(np.mean(residuals**2))) if len(residuals) else 0.0


def unit_ranks(columns: list[Floats]) -> Floats:
    """Ranks whose products are Spearman's correlations, with missing values above all others."""
    ranks = np.array([midranks(np.unique(column, return_inverse=True)[1]) for column in columns])
    return np.asarray(ranks / np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9))
