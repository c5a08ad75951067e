"""How clearly people show an effect, beyond what their numbers of rows explain."""

import numpy as np

from tabtwin.arrays import Floats, Ints

# In standard errors.
CLEAR_TRAIT = 2.5
CLEAR_PAIR = 1.5  # lower, since most labels do go together or apart


def length_controls(lengths: Floats | Ints) -> Floats:
    """Orthonormal columns."""
    logs = np.log(lengths)
    vectors, sizes, _ = np.linalg.svd(np.vander(logs - logs.mean(), 4), full_matrices=False)
    return np.asarray(vectors[:, sizes > 1e-6])


def evidence(causes: Floats, outcomes: Floats, controls: Floats) -> Floats:
    """For each pair of their columns, the standard errors of the partial correlation. A row is a person."""
    causes, outcomes = (own - controls @ (controls.T @ own) for own in (causes, outcomes))
    variances = np.outer(np.square(causes).sum(axis=0), np.square(outcomes).mean(axis=0))
    return np.asarray(np.abs(causes.T @ outcomes) / np.sqrt(variances + 1e-9))
