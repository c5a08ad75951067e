"""Training one network: AdamW, averaged weights, and the best checkpoint by held-out rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.methods.chain import head
from tabtwin.methods.chain.coding import Coding, Outcomes
from tabtwin.methods.chain.network import Network

BATCH = 256
TIDY_EVERY = 4  # steps between weight decays and updates of the average
LARGE_WEIGHT = 0.2
MOMENTUM = 0.9
ENERGY = 0.99


@dataclass(frozen=True)
class Recipe:
    steps: int
    hidden: int = 40
    rate: float = 0.008
    memory: float = 10.0  # epochs over which a weight that nothing supports fades, at the top rate
    skip_memory: float = 1.0
    checks: int = 18
    patience: int = 4
    caution: float = 0.08  # the price of fitting the training rows better than the held-out ones
    worth_another: float = 0.1  # the gain in log-likelihood from which a variable gets more than one network


def log_likelihoods(network: Network, inputs: Floats, outcomes: Outcomes, choices: int) -> Floats:
    return np.asarray(np.log(head.to_gradient(network.outputs(inputs), choices, outcomes) + 1e-30))


def marginal_network(coding: Coding, inputs: int) -> Network:
    """The network that gives the variable's own distribution, whatever its inputs."""
    outputs = np.log(coding.shares / coding.shares.max())
    if coding.body:
        centres = np.linspace(-1.8, 1.8, coding.components)
        outputs = np.concatenate([outputs, -(centres**2) / 1.7, centres, np.full(len(centres), -1.2)])
    network = Network.over(np.zeros(Network.size(inputs, 0, len(outputs)), np.float32), inputs, 0, len(outputs))
    network.entry[:, 0] = outputs
    return network


class _Adam:
    def __init__(self, weights: Floats, floor: float) -> None:
        self.weights = weights
        self.floor = floor
        self.steps = 0
        self.gradient, self.momentum, self.energy = np.zeros((3, len(weights)), np.float32)

    def step(self, rate: float) -> None:
        """In place throughout: at this size, allocating costs as much as computing."""
        self.steps += 1
        work = self.gradient
        self.momentum *= MOMENTUM
        self.momentum += work
        work *= work
        self.energy *= ENERGY
        self.energy += work
        np.sqrt(self.energy, out=work)
        work += self.floor
        np.divide(self.momentum, work, out=work)
        work *= rate * (1 - MOMENTUM) / (1 - MOMENTUM**self.steps) * math.sqrt((1 - ENERGY**self.steps) / (1 - ENERGY))
        self.weights -= work


def _batches(rows: int, held: slice, batch: int, rng: Rng) -> Iterator[slice | Ints]:
    """Runs of the shuffled rows, going round from the end of the held-out ones. A run needs no copy."""
    count = rows - (held.stop - held.start)
    while True:
        for start in held.stop + rng.integers(count % batch + 1) + batch * rng.permutation(count // batch):
            first = int(start % rows)
            yield slice(first, first + batch) if first + batch <= rows else np.arange(first, first + batch) % rows


def train(
    inputs: Floats, outcomes: Outcomes, coding: Coding, held: slice, recipe: Recipe, rng: Rng
) -> tuple[Network, float]:
    """The network, and its gain in log-likelihood over the marginal on the `held` rows, which only judge."""
    choices = len(coding.shares)
    hidden = recipe.hidden
    plain = marginal_network(coding, len(inputs))
    shape = (len(inputs), hidden, len(plain.exit))
    rows = inputs.shape[1] - (held.stop - held.start)
    batch = min(BATCH, max(rows // 4, min(rows, 32)))
    weights, fading = np.zeros((2, Network.size(*shape)), np.float32)
    optimiser = _Adam(weights, 1e-5 * batch)
    network = Network.over(weights, *shape)
    slopes = Network.over(optimiser.gradient, *shape)
    rates = Network.over(fading, *shape)
    active = math.sqrt(float(np.square(inputs[:, :512]).sum(axis=0).mean()))
    network.entry[:hidden] = rng.standard_normal((hidden, len(inputs))) * 0.6 / active
    network.entry[hidden:] = plain.entry
    network.middle[:] = rng.standard_normal(network.middle.shape) * 0.5 / math.sqrt(hidden)
    fading[:] = min(TIDY_EVERY * batch / rows / recipe.memory, 0.5)
    rates.entry[hidden:] = min(TIDY_EVERY * batch / rows / recipe.skip_memory, 0.5)
    rates.entry[:, 0] = 0
    seen = (held.stop + np.arange(min(rows, 2 * (held.stop - held.start)))) % inputs.shape[1]
    probes = [(np.ascontiguousarray(inputs[:, part]), outcomes[part]) for part in (held, seen)]

    def merit(candidate: Network) -> float:
        unseen, known = (float(log_likelihoods(candidate, *probe, choices).mean()) for probe in probes)
        return unseen - recipe.caution * (known - unseen)

    averaged = weights.copy()
    start = merit(plain)
    best = plain
    best_merit = start
    misses = 0
    steps = recipe.steps
    for step, part in zip(range(1, steps + 1), _batches(inputs.shape[1], held, batch, rng), strict=False):
        outputs, kept = network.forward(inputs[:, part])
        head.to_gradient(outputs, choices, outcomes[part])
        network.backward(kept, slopes)
        pace = min(step / steps / 0.05, 1.02 - step / steps)  # a short warm-up, then a straight fall
        optimiser.step(recipe.rate * pace)
        if step % TIDY_EVERY == 0:
            weights -= pace * fading * weights
            _prune(network.entry[hidden:, 1:], TIDY_EVERY * pace * recipe.rate * math.sqrt(batch / rows))
            averaged += (weights - averaged) * min(5 * TIDY_EVERY / step, 1)
        if step % max(steps // recipe.checks, 1) == 0:
            candidate = Network.over(averaged.copy(), *shape)
            score = merit(candidate)
            best, best_merit, misses = (candidate, score, 0) if score > best_merit else (best, best_merit, misses + 1)
            if misses >= recipe.patience:
                break
    return best, best_merit - start


def train_several(
    inputs: Floats, outcomes: Outcomes, coding: Coding, folds: list[slice], recipe: Recipe, rng: Rng
) -> list[Network]:
    """Each network holds out other rows, so that together they learn from all."""
    networks = []
    for held in folds:
        network, gain = train(inputs, outcomes, coding, held, recipe, rng)
        networks.append(network)
        if gain < recipe.worth_another:
            break
    return networks


def _prune(weights: Floats, drift: float) -> None:
    """Pull small weights to zero by as much as Adam moves one that only sampling noise supports. Large ones stay."""
    limit = drift / (1 + np.square(weights / LARGE_WEIGHT))
    weights -= np.clip(weights, -limit, limit)
