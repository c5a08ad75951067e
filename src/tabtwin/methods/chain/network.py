"""Two hidden layers whose activations are summed, and a linear skip from the inputs to the outputs.

Arrays are shaped (units, rows). The first input is a constant 1, which carries the biases of the first layer and of the
outputs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tabtwin.arrays import Floats


class NetworkShape(NamedTuple):
    inputs: int
    hidden: int
    outputs: int

    @property
    def weight_count(self) -> int:
        return (self.hidden + self.outputs) * self.inputs + self.hidden * (self.hidden + 1) + self.outputs * self.hidden


class Activations(NamedTuple):
    """What a forward pass keeps for the backward pass."""

    inputs: Floats
    first_and_outputs: Floats  # the first layer before its activation, then the outputs
    first: Floats
    first_gate: Floats
    second: Floats
    second_gate: Floats
    summed: Floats

    @property
    def outputs(self) -> Floats:
        return self.first_and_outputs[len(self.first) :]


@dataclass(frozen=True)
class Network:
    input_weights: Floats  # (hidden + outputs, inputs): the first layer, then the skip, for one product
    hidden_weights: Floats  # (hidden, hidden + 1): the second layer, then its bias
    output_weights: Floats  # (outputs, hidden)

    @classmethod
    def viewing(cls, flat: Floats, shape: NetworkShape) -> "Network":
        """A network whose weights are views of one vector, so that an optimiser can step them all at once."""
        first_end = (shape.hidden + shape.outputs) * shape.inputs
        second_end = first_end + shape.hidden * (shape.hidden + 1)
        return cls(
            input_weights=flat[:first_end].reshape(shape.hidden + shape.outputs, shape.inputs),
            hidden_weights=flat[first_end:second_end].reshape(shape.hidden, shape.hidden + 1),
            output_weights=flat[second_end:].reshape(shape.outputs, shape.hidden),
        )

    @property
    def shape(self) -> NetworkShape:
        return NetworkShape(self.input_weights.shape[1], len(self.hidden_weights), len(self.output_weights))

    @property
    def first_layer(self) -> Floats:
        return self.input_weights[: len(self.hidden_weights)]

    @property
    def skip(self) -> Floats:
        return self.input_weights[len(self.hidden_weights) :]

    def shifted(self, offsets: Floats) -> "Network":
        """The same network with these added to its first outputs."""
        network = Network(self.input_weights.copy(), self.hidden_weights, self.output_weights)
        network.skip[: len(offsets), 0] += offsets
        return network

    def forward(self, inputs: Floats) -> Activations:
        hidden = len(self.hidden_weights)
        first_and_outputs = self.input_weights @ inputs
        first, first_gate = _silu(first_and_outputs[:hidden])
        before_second = self.hidden_weights[:, :hidden] @ first
        before_second += self.hidden_weights[:, hidden:]
        second, second_gate = _silu(before_second)
        summed = first + second
        first_and_outputs[hidden:] += self.output_weights @ summed
        return Activations(
            inputs=inputs,
            first_and_outputs=first_and_outputs,
            first=first,
            first_gate=first_gate,
            second=second,
            second_gate=second_gate,
            summed=summed,
        )

    def backward(self, kept: Activations, gradient: "Network") -> None:
        """Write the weights' gradient. `kept.outputs` must have been overwritten with the outputs' gradient."""
        hidden = len(self.hidden_weights)
        by_outputs = kept.outputs
        np.matmul(by_outputs, kept.summed.T, out=gradient.output_weights)
        by_first = self.output_weights.T @ by_outputs
        by_second = _silu_slope(kept.second, kept.second_gate)
        by_second *= by_first
        gradient.hidden_weights[:, :hidden] = by_second @ kept.first.T
        gradient.hidden_weights[:, hidden] = by_second @ kept.inputs[0]
        by_first += self.hidden_weights[:, :hidden].T @ by_second
        np.multiply(by_first, _silu_slope(kept.first, kept.first_gate), out=kept.first_and_outputs[:hidden])
        np.matmul(kept.first_and_outputs, kept.inputs.T, out=gradient.input_weights)


def _silu(values: Floats) -> tuple[Floats, Floats]:
    """x (1 + tanh x), which is SiLU(2x) in fewer passes, and the gate 1 + tanh x."""
    gate = np.tanh(values)
    gate += 1
    return values * gate, gate


def _silu_slope(result: Floats, gate: Floats) -> Floats:
    slope = 2 - gate
    slope *= result
    slope += gate
    return slope
