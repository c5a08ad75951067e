"""Where a linear regression explains most of a body's scores, the networks learn only its standardised residual.

Weight decay then pulls towards the regression and not towards independence, and a tight relation stays tight.
"""

from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.methods.chain.encoding import Outcomes
from tabtwin.methods.chain.inputs import FEWEST_REGRESSION_ROWS, ridge_regression
from tabtwin.methods.chain.network import Network
from tabtwin.methods.chain.training import Dataset

MOST_ROWS = 12_000
LARGEST_RESIDUAL = 0.5  # as a share of the scores' deviation


@dataclass(frozen=True)
class LinearStart:
    slopes: Floats
    deviation: float

    @classmethod
    def fitted(cls, data: Dataset) -> "LinearStart | None":
        rows = np.flatnonzero(data.outcomes.choice == data.choices - 1)[:MOST_ROWS]
        if len(rows) < FEWEST_REGRESSION_ROWS:
            return None
        scores = data.outcomes[rows].middles.astype(float)
        slopes, deviation = ridge_regression(data.inputs[:, rows], scores)
        return cls(slopes.astype(np.float32), deviation) if deviation < LARGEST_RESIDUAL * scores.std() else None

    def residuals(self, data: Dataset) -> Dataset:
        low = (data.outcomes.low - self.slopes @ data.inputs) / self.deviation
        return replace(data, outcomes=Outcomes(data.outcomes.choice, low, data.outcomes.width / self.deviation))

    def added_to(self, network: Network, choices: int) -> Network:
        """The network of the scores, from that of their residuals."""
        whole = Network(network.input_weights.copy(), network.hidden_weights, network.output_weights.copy())
        _, centres, log_scales = np.split(whole.skip[choices:], 3)
        centres *= self.deviation
        centres += self.slopes
        log_scales[:, 0] += np.log(self.deviation)
        np.split(whole.output_weights[choices:], 3)[1][:] *= self.deviation
        return whole
