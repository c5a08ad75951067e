"""Array types, and the two array helpers that every layer needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Rng = np.random.Generator


def same(values: Floats, other: Floats | float) -> Bools:
    """Equality under which missing (NaN) equals missing."""
    equal: Bools = (values == other) | (np.isnan(values) & np.isnan(other))
    return equal


def row_groups(values: NDArray[Any]) -> Ints:
    """Number the rows of a matrix so that equal rows, and only they, share a number."""
    if values.shape[1] == 0:
        return np.zeros(len(values), np.int64)
    plain = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values + 0.0))
    packed = plain.view(np.dtype((np.void, plain.strides[0])))
    return np.unique(packed.ravel(), return_inverse=True)[1]
