"""The trunk of the networks of events and of prose, and their training. Arrays are shaped (rows, units).

The trunk adds a linear map of the inputs to the embeddings of some tokens, and has two layers whose results are summed.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.methods.chain.optimiser import Adam

Weights = dict[str, Floats]
Batch = TypeVar("Batch")
Loss = Callable[[Weights, Batch, Weights | None], float]  # a sum over the rows; it writes its gradient if asked
WIDTH = 64
LEARNING_RATE = 0.015
EPSILON = 0.03  # gradients are summed over a batch, so a smaller one is as good as none
WARM_UP = 0.05  # of the steps
VALIDATIONS = 12
PATIENCE = 3  # validations without a gain
AVERAGE_EVERY = 4  # steps
AVERAGED = 0.15  # of the steps so far


class Trunk(NamedTuple):
    """A forward pass, with what the backward pass needs."""

    inputs: Floats
    tokens: csr_array
    first: Floats
    second: Floats
    state: Floats

    @classmethod
    def of(cls, weights: Weights, inputs: Floats, tokens: csr_array) -> "Trunk":
        first = inputs @ weights["inputs"] + tokens @ weights["tokens"]
        first += weights["first_bias"]
        summed = first.copy()
        np.maximum(first, 0, out=first)
        second = first @ weights["second"]
        second += weights["second_bias"]
        np.maximum(second, 0, out=second)
        # Half of the first layer stays linear, so that a plain effect needs no unit of its own.
        half = first.shape[1] // 2
        summed[:, half:] = first[:, half:]
        summed += second
        return cls(inputs, tokens, first, second, summed)

    def backward(self, weights: Weights, by_state: Floats, gradient: Weights) -> Floats:
        """Returns the gradient by the first layer's sum."""
        half = by_state.shape[1] // 2
        by_second = by_state * (self.second > 0)
        np.matmul(self.first.T, by_second, out=gradient["second"])
        gradient["second_bias"][:] = by_second.sum(axis=0)
        by_first = by_second @ weights["second"].T
        by_first[:, half:] += by_state[:, half:]
        by_first *= self.first > 0
        by_first[:, :half] += by_state[:, :half]
        np.matmul(self.inputs.T, by_first, out=gradient["inputs"])
        gradient["tokens"][:] = self.tokens.T @ by_first
        gradient["first_bias"][:] = by_first.sum(axis=0)
        return np.asarray(by_first)


def trunk_weights(inputs: int, tokens: int, rng: Rng, width: int = WIDTH) -> Weights:
    return {
        "inputs": rng.normal(0, 0.7 / inputs**0.5, (inputs, width)),
        "tokens": rng.normal(0, 0.05, (tokens, width)),
        "first_bias": np.zeros(width),
        "second": rng.normal(0, 0.7 / width**0.5, (width, width)),
        "second_bias": np.zeros(width),
    }


def token_matrix(parts: Sequence[tuple[Ints, Ints, Floats]], rows: int, tokens: int) -> csr_array:
    """Each part has rows, their tokens in a block of its own, and the weights of those."""
    at = np.concatenate([own for own, _, _ in parts])
    order = np.argsort(at, kind="stable")
    columns = np.concatenate([own + number * tokens for number, (_, own, _) in enumerate(parts)])
    values = np.concatenate([own for _, _, own in parts], dtype=np.float32)
    ends = np.concatenate([[0], np.cumsum(np.bincount(at, minlength=rows))])
    return csr_array((values[order], columns[order], ends), shape=(rows, len(parts) * tokens))


def trained(
    start: Weights,
    *,
    loss: Loss[Batch],
    batches: Sequence[Batch],
    held_out: Sequence[Batch],
    precisions: Mapping[str, float],
    steps: int,
    rng: Rng,
    rate: float = LEARNING_RATE,
) -> Weights:
    """The running average of the weights, at its best on the people who are `held_out`.

    The weights have normal priors about zero, with these `precisions`.
    """
    flat = np.concatenate([values.ravel() for values in start.values()], dtype=np.float32)
    optimiser = Adam(flat, epsilon=EPSILON)
    weights, gradient = _viewing(flat, start), _viewing(optimiser.gradient, start)
    prior = np.zeros_like(flat)
    for name, view in _viewing(prior, start).items():
        view[:] = precisions.get(name, 0.0) / len(batches)
    averaged, best = flat.copy(), flat.copy()
    least, misses = np.inf, 0
    order = np.concatenate([rng.permutation(len(batches)) for _ in range(steps // len(batches) + 1)])
    for step in range(1, steps + 1):
        loss(weights, batches[order[step - 1]], gradient)
        optimiser.gradient += prior * flat
        optimiser.step(rate * min(step / steps / WARM_UP, 1.02 - step / steps))
        if step % AVERAGE_EVERY == 0:
            averaged += (flat - averaged) * min(AVERAGE_EVERY / AVERAGED / step, 1)
            flat[np.abs(flat) < 1e-12] = 0  # subnormal numbers are slow
        if step % max(steps // VALIDATIONS, AVERAGE_EVERY) == 0:
            held_loss = sum(loss(_viewing(averaged, start), batch, None) for batch in held_out)
            least, best, misses = (held_loss, averaged.copy(), 0) if held_loss <= least else (least, best, misses + 1)
            if misses == PATIENCE:
                break
    return _viewing(best, start)


def _viewing(flat: Floats, like: Weights) -> Weights:
    parts = np.split(flat, np.cumsum([values.size for values in like.values()])[:-1])
    return {name: part.reshape(values.shape) for (name, values), part in zip(like.items(), parts, strict=True)}
