"""A prior for the class target of a small table: rows drawn from the copula, learned beside the real ones.

A network needs thousands of rows to learn a class well, while a model of each class gets the plain part from far fewer.
The other variables do without: there the copula's rows blur the twin, and bring it closer to the real ones.
"""

from dataclasses import replace

import numpy as np

from tabtwin.arrays import Rng
from tabtwin.columns.observed import Observed
from tabtwin.methods.linear import LinearSettings, classes_of, fit_linear
from tabtwin.methods.protocol import Training

ENOUGH_ROWS = 5_000
DRAWN_SHARE = 0.25  # of the rows that a table is short of enough


def with_prior_rows(data: Training, rng: Rng) -> Training | None:
    count = int(DRAWN_SHARE * (ENOUGH_ROWS - data.rows))
    if count <= 0 or classes_of(data) is None:
        return None
    copula = fit_linear("copula", data, LinearSettings(), rng)
    drawn = copula.draw(data.marginals, count, rng, {}).values
    groups = np.append(data.groups, data.groups.max() + 1 + np.arange(count))
    real = Observed(np.hstack([data.values, drawn]), None, np.append(data.real.weights, np.ones(count)))
    return replace(data, real=real, groups=groups)
