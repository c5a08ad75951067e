"""An equal mixture of product distributions, fitted to noisy marginals by gradient descent."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng

RATE = 0.15
SLOWING = 250  # steps; a long fit at the first rate would fill the components with noise
SPREAD = 0.3  # of the components' logits at the start
SHRINKAGE = 0.3
# Shrinkage may leave a count so many noise deviations off. Past that, an error weighs so many times more.
PLAUSIBLE = 2.5
STIFFNESS = 5
SEED_LOGIT = 2.5  # by which a component leans to the public row that it starts from


@dataclass(frozen=True)
class Measurement:
    views: tuple[int, ...]
    shares: Floats  # noisy counts over the estimated number of rows
    precision: Floats  # of each share's noise
    weights: Floats | float = 1.0  # more for a share that is surely none


class MixtureFit:
    """A view is a 0/1 matrix from its variable's bins to groups of them. Chances are shaped (bins, components)."""

    def __init__(
        self, shares: list[Floats], views: list[tuple[int, Floats]], shrinkage: list[float], components: int, rng: Rng
    ) -> None:
        sizes = [len(one) for one in shares]
        self._starts = np.cumsum([0, *sizes[:-1]])
        self._sizes = sizes
        penalties = SHRINKAGE * np.repeat(shrinkage, sizes) / (np.concatenate(shares) + 0.005)
        self._shrinkage = penalties[:, None].astype(np.float32)
        start = np.log(np.concatenate(shares) + 1e-5)[:, None]
        self._logits = (start + SPREAD * rng.standard_normal((sum(sizes), components))).astype(np.float32)
        self._first_moment = np.zeros_like(self._logits)
        self._second_moment = np.zeros((sum(sizes), 1), np.float32)
        self._steps = 0
        self._anchor: Floats | float = 0.0
        self._views = [
            (slice(self._starts[at], self._starts[at] + sizes[at]), matrix.astype(np.float32)) for at, matrix in views
        ]

    def start_from(self, rows: dict[int, Ints], measurements: list[Measurement], steps: int) -> None:
        """Fit the measurements from these rows' bins, one for each component. Shrinkage then pulls towards that fit."""
        for variable, bins in rows.items():
            self._logits[self._starts[variable] + bins, np.arange(len(bins))] += SEED_LOGIT
        self.fit(measurements, steps, settle=True)
        chances = self._chances()
        self._anchor = chances - chances.mean(axis=1, keepdims=True)
        self._first_moment[:] = 0
        self._steps = 0

    def _by_variable(self, values: Floats) -> Floats:
        sums = [values[start : start + size].sum(axis=0) for start, size in zip(self._starts, self._sizes, strict=True)]
        return np.repeat(sums, self._sizes, axis=0)

    def _chances(self) -> Floats:
        chances = np.exp(self._logits)
        return np.asarray(chances / self._by_variable(chances))

    def chances(self) -> list[Floats]:
        return np.split(self._chances(), self._starts[1:])

    def _viewed(self, chances: Floats) -> list[Floats]:
        return [matrix @ chances[rows] for rows, matrix in self._views]

    def marginals(self, cliques: list[tuple[int, ...]]) -> list[Floats]:
        viewed = self._viewed(self._chances())
        return [_marginal([viewed[view] for view in clique]) for clique in cliques]

    def loss_and_gradient(self, measurements: list[Measurement]) -> tuple[float, Floats]:
        """Half the sum of squared, standardised errors with a penalty, and its gradient in the logits."""
        chances = self._chances()
        viewed = self._viewed(chances)
        loss = 0.0
        back = [np.zeros_like(one) for one in viewed]
        for one in measurements:
            parts = [viewed[view] for view in one.views]
            error = _marginal(parts) - one.shares
            limit = PLAUSIBLE / np.sqrt(one.precision)
            excess = error - error.clip(-limit, limit)
            slope = (one.precision * (one.weights * error + STIFFNESS * excess)).astype(chances.dtype)
            loss += float((one.precision * (one.weights * error**2 + STIFFNESS * excess**2)).sum()) / 2
            for view, gradient in zip(one.views, _gradients(parts, slope), strict=True):
                back[view] += gradient
        gradient = np.zeros_like(chances)
        for (rows, matrix), part in zip(self._views, back, strict=True):
            gradient[rows] += matrix.T @ part
        # A penalty on the components' spread is a nuclear norm on each pair's dependence: it shrinks the noise away.
        apart = chances - chances.mean(axis=1, keepdims=True) - self._anchor
        pull = float(measurements[-1].precision.mean()) ** 0.5 * self._shrinkage * apart
        loss += float((pull * apart).sum()) / (2 * chances.shape[1])
        gradient += pull
        gradient -= self._by_variable(gradient * chances)
        return loss, gradient * chances / chances.shape[1]

    def fit(self, measurements: list[Measurement], steps: int, *, settle: bool = False) -> None:
        """Adam, with one scale for each bin, so that components move in proportion to what they can explain."""
        for step in range(steps):
            gradient = self.loss_and_gradient(measurements)[1]
            self._steps += 1
            self._first_moment += 0.2 * (gradient - self._first_moment)
            self._second_moment += max(0.05, 1 / self._steps) * (
                np.square(gradient).mean(axis=1, keepdims=True) - self._second_moment
            )
            rate = RATE / (1 + self._steps / SLOWING) ** 0.5 * (1 - step / steps if settle else 1)
            self._logits -= rate * np.clip(self._first_moment / (np.sqrt(self._second_moment) + 1e-12), -3, 3)
            np.clip(self._logits, -25, 25, out=self._logits)


def _marginal(parts: list[Floats]) -> Floats:
    if len(parts) == 1:
        return np.asarray(parts[0].mean(axis=1))
    left = parts[0] if len(parts) == 2 else (parts[0][:, None] * parts[1]).reshape(-1, parts[0].shape[1])
    return np.asarray((left @ parts[-1].T).reshape([len(part) for part in parts]) / parts[0].shape[1])


def _gradients(parts: list[Floats], slope: Floats) -> list[Floats]:
    if len(parts) == 1:
        return [slope[:, None]]
    if len(parts) == 2:
        return [slope @ parts[1], slope.T @ parts[0]]
    flat = slope.reshape(-1, len(parts[2]))
    inner = (flat @ parts[2]).reshape(len(parts[0]), len(parts[1]), -1)
    outer = (parts[0][:, None] * parts[1]).reshape(len(flat), -1)
    return [(inner * parts[1]).sum(axis=1), (inner * parts[0][:, None]).sum(axis=0), flat.T @ outer]
