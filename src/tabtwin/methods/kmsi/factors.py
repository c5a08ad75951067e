"""Principal-axis factors, and how many to keep."""

from collections.abc import Callable

import numpy as np

from tabtwin.arrays import Floats, Rng

REFINEMENTS = 50
SHUFFLES = 10


def principal_axes(matrix: Floats, count: int) -> Floats:
    """Loadings, shaped (variables, count). The matrix need not be positive definite."""
    reduced = matrix.copy()
    communalities = np.ones(len(matrix))
    for _ in range(REFINEMENTS if len(matrix) <= 200 else 3):
        roots, vectors = np.linalg.eigh(reduced)
        loadings: Floats = vectors[:, ::-1][:, :count] * np.sqrt(np.maximum(roots[::-1][:count], 0))
        explained = np.square(loadings).sum(axis=1)
        if count >= len(matrix) or np.abs(np.minimum(explained, 1) - communalities).max() < 1e-3:
            break
        communalities = np.minimum(explained, 1)
        np.fill_diagonal(reduced, communalities)
    # An eigenvector's sign is arbitrary; fixing it keeps the loop's trials comparable.
    loadings *= np.where(loadings.sum(axis=0) < 0, -1, 1)
    return np.asarray(loadings / np.sqrt(np.maximum(explained, 1))[:, None])


def unique_loadings(loadings: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(1 - np.square(loadings).sum(axis=1), 0)))


def parallel_analysis(columns: Floats, measure: Callable[[Floats], Floats], rng: Rng) -> int:
    """How many leading roots exceed their mean in tables whose columns were shuffled on their own."""
    roots = np.linalg.eigvalsh(measure(columns))[::-1]
    by_chance = np.mean(
        [np.linalg.eigvalsh(measure(rng.permuted(columns, axis=1)))[::-1] for _ in range(SHUFFLES)], axis=0
    )
    return max(int(np.argmin(np.append(roots > by_chance, False))), 1)
