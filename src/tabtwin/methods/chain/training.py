"""Training one variable's network: AdamW, averaged weights, and the best epoch by held-out rows."""

import math
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.methods.chain import head
from tabtwin.methods.chain.coding import Coding, Outcomes
from tabtwin.methods.chain.network import Network


@dataclass(frozen=True)
class Recipe:
    hidden: int = 64
    components: int = 8
    steps: int = 900
    batch: int = 256
    rate: float = 0.01
    memory: float = 6.0  # epochs over which a weight that nothing supports fades, at the top rate
    skip_memory: float = 2.0
    checks: int = 12
    patience: int = 4
    bumps: int = 9
    init: float = 0.7
    beta2: float = 0.99
    average: float = 0.2
    eps: float = 1e-6
    lasso: float = 0.0
    skip_lasso: float = 0.0
    exit_lasso: float = 0.0
    l1: float = 0.0
    knee: float = 0.05


def log_likelihoods(network: Network, inputs: Floats, outcomes: Outcomes, choices: int) -> Floats:
    return np.asarray(np.log(head.to_gradient(network.outputs(inputs), choices, outcomes) + 1e-30))


def marginal_outputs(coding: Coding, components: int) -> Floats:
    """The outputs that give the variable's own distribution, whatever the inputs."""
    logits = np.log(coding.shares / coding.shares.max())
    if coding.body is None:
        return logits
    centres = np.linspace(-1.8, 1.8, components)
    return np.concatenate([logits, -(centres**2) / 1.7, centres, np.full(components, -1.2)])


def train(inputs: Floats, outcomes: Outcomes, coding: Coding, held: int, recipe: Recipe, rng: Rng) -> Network:
    """The rows are in random order, and the first `held` of them only judge."""
    choices, start = len(coding.shares), marginal_outputs(coding, recipe.components)
    shape = len(inputs), recipe.hidden, len(start)
    weights, gradient, momentum, energy, fading = np.zeros((5, Network.size(*shape)), np.float32)
    network, slopes = Network.over(weights, *shape), Network.over(gradient, *shape)
    active = math.sqrt(float(np.square(inputs[:, :512]).sum(axis=0).mean()))
    network.entry[: recipe.hidden] = rng.standard_normal((recipe.hidden, len(inputs))) * recipe.init / active
    network.middle[:] = rng.standard_normal(network.middle.shape) * 0.5 / math.sqrt(recipe.hidden)
    network.entry[recipe.hidden :, 0] = start
    rows = inputs.shape[1] - held
    batch = min(recipe.batch, rows)
    fading[:] = min(batch / rows / recipe.memory, 0.2)
    Network.over(fading, *shape).entry[recipe.hidden :] = min(batch / rows / recipe.skip_memory, 0.2)
    Network.over(fading, *shape).entry[:, 0] = 0
    averaged = weights.copy()

    def judged() -> float:
        return float(log_likelihoods(Network.over(averaged, *shape), inputs[:, :held], outcomes[:held], choices).sum())

    best, best_score, misses = averaged.copy(), judged(), 0
    every = max(recipe.steps // recipe.checks, 1)
    starts: list[int] = []
    for step in range(1, recipe.steps + 1):
        if not starts:
            offset = int(rng.integers(rows % batch + 1))
            starts = (held + offset + batch * rng.permutation(rows // batch)).tolist()
        first = starts.pop()
        outputs, kept = network.forward(inputs[:, first : first + batch])
        head.to_gradient(outputs, choices, outcomes[first : first + batch])
        network.backward(kept, slopes)
        pace = _pace(step / recipe.steps)
        momentum *= 0.9
        momentum += gradient
        gradient *= gradient
        energy *= recipe.beta2
        energy += gradient
        np.sqrt(energy, out=gradient)
        gradient += recipe.eps * batch / math.sqrt(1 - recipe.beta2)
        np.divide(momentum, gradient, out=gradient)
        gradient *= recipe.rate * 0.1 * math.sqrt((1 - recipe.beta2**step) / (1 - recipe.beta2)) / (1 - 0.9**step)
        gradient += fading * weights
        gradient *= pace
        weights -= gradient
        if step % 4 == 0:
            unit = 4 * pace * recipe.rate * math.sqrt(batch / rows)
            for part, c in (
                (network.entry[: recipe.hidden, 1:], recipe.lasso),
                (network.entry[recipe.hidden :, 1:], recipe.skip_lasso),
                (network.exit.T, recipe.exit_lasso),
            ):
                if c:
                    size = np.sqrt(np.square(part).mean(axis=0)) + 1e-9
                    part *= np.maximum(1 - c * unit / size / (1 + (size / recipe.knee) ** 2), 0)
            if recipe.l1:
                part = network.entry[recipe.hidden :, 1:]
                limit = recipe.l1 * unit / (1 + np.square(part / (2 * recipe.knee)))
                part -= np.clip(part, -limit, limit)
            averaged += (weights - averaged) * min(4 / (recipe.average * step), 1)
        if step % every == 0:
            score = judged()
            best, best_score, misses = (
                (averaged.copy(), score, 0) if score > best_score else (best, best_score, misses + 1)
            )
            if misses >= recipe.patience:
                break
    return Network.over(best, *shape)


def _pace(progress: float) -> float:
    """The share of the top rate: a short warm-up, then a straight fall."""
    return min(progress / 0.05, 1.02 - progress)
