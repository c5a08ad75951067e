"""Where a linear regression explains most of a body's scores, the networks learn only its standardised residual.

Weight decay then pulls towards the regression and not towards independence, and a tight relation stays tight.
"""

from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.methods.chain.encoding import Outcomes
from tabtwin.methods.chain.inputs import FEWEST_REGRESSION_ROWS, ridge_regression
from tabtwin.methods.chain.network import Network
from tabtwin.methods.chain.training import TrainingRows

MOST_ROWS = 12_000
LARGEST_RESIDUAL = 0.5  # as a share of the scores' deviation
LARGEST_SPARSE_RESIDUAL = 0.9
CLEAR_GAIN = 16.0  # a squared t statistic
MOST_TERMS = 40
RIDGE = 3.0


@dataclass(frozen=True)
class LinearStart:
    slopes: Floats
    deviation: float

    @classmethod
    def fitted(cls, data: TrainingRows, *, sparse: bool = False) -> "LinearStart | None":
        rows = np.flatnonzero(data.outcomes.choice == data.choices - 1)[:MOST_ROWS]
        if len(rows) < FEWEST_REGRESSION_ROWS:
            return None
        scores = data.outcomes[rows].middles.astype(float)
        slopes, deviation = (_sparse_regression if sparse else ridge_regression)(data.inputs[:, rows], scores)
        largest = LARGEST_SPARSE_RESIDUAL if sparse else LARGEST_RESIDUAL
        return cls(slopes.astype(np.float32), deviation) if deviation < largest * scores.std() else None

    def residuals(self, data: TrainingRows) -> TrainingRows:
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


def _sparse_regression(design: Floats, response: Floats) -> tuple[Floats, float]:
    """Forward selection. Among the many inputs of a context a few matter most, and a ridge would shrink those too."""
    gram = (design @ design.T).astype(float)
    moments = design @ response
    left_gram = gram.copy()
    left_moments = moments.copy()
    squares = float(response @ response)
    chosen = [0]
    while True:
        last = left_gram[chosen[-1]].copy()
        moment = left_moments[chosen[-1]]
        squares -= moment**2 / last[chosen[-1]]
        left_moments -= last * moment / last[chosen[-1]]
        left_gram -= np.outer(last, last / last[chosen[-1]])
        # An input that few rows have, or that the chosen ones nearly explain, would fit single people.
        gains = left_moments**2 / (np.maximum(np.diag(left_gram), 0) + RIDGE)
        if len(chosen) == MOST_TERMS or gains.max() * len(response) <= CLEAR_GAIN * max(squares, 1e-4 * len(response)):
            break
        chosen.append(int(gains.argmax()))
    slopes = np.zeros(len(design))
    slopes[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)], moments[chosen])
    return slopes, max(squares / (len(response) - len(chosen)), 1e-4) ** 0.5
