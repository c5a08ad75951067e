"""Two hidden layers with a residual and a linear skip. Arrays are shaped (units, rows)."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats


@dataclass(frozen=True)
class Network:
    """The first input is a constant 1, which carries the biases of the first layer and of the outputs."""

    entry: Floats  # (hidden + outputs, inputs): the first layer, then the skip
    middle: Floats  # (hidden, hidden + 1): the second layer, then its bias
    exit: Floats  # (outputs, hidden)

    @classmethod
    def over(cls, flat: Floats, inputs: int, hidden: int, outputs: int) -> "Network":
        """A network whose weights are views of one vector, so that an optimiser can step them all at once."""
        first = (hidden + outputs) * inputs
        second = hidden * (hidden + 1)
        entry = flat[:first]
        middle = flat[first : first + second]
        last = flat[first + second :]
        return cls(
            entry.reshape(hidden + outputs, inputs), middle.reshape(hidden, hidden + 1), last.reshape(outputs, hidden)
        )

    @staticmethod
    def size(inputs: int, hidden: int, outputs: int) -> int:
        return (hidden + outputs) * inputs + hidden * (hidden + 1) + outputs * hidden

    def shifted(self, offsets: Floats) -> "Network":
        """The same network with these added to its first outputs."""
        entry = self.entry.copy()
        entry[len(self.middle) :, 0][: len(offsets)] += offsets
        return Network(entry, self.middle, self.exit)

    def outputs(self, inputs: Floats) -> Floats:
        return self.forward(inputs)[0]

    def forward(self, inputs: Floats) -> tuple[Floats, tuple[Floats, ...]]:
        """The outputs, and what `backward` needs."""
        hidden = len(self.middle)
        both = self.entry @ inputs
        first, first_gate = _silu(both[:hidden])
        inner = self.middle[:, :hidden] @ first
        inner += self.middle[:, hidden:]
        second, second_gate = _silu(inner)
        joined = first + second
        both[hidden:] += self.exit @ joined
        return both[hidden:], (inputs, both, first, first_gate, second, second_gate, joined)

    def backward(self, kept: tuple[Floats, ...], gradient: "Network") -> None:
        """Write the weights' gradient. The outputs of `forward` must have been overwritten with their own."""
        inputs, both, first, first_gate, second, second_gate, joined = kept
        hidden = len(self.middle)
        np.matmul(both[hidden:], joined.T, out=gradient.exit)
        back = self.exit.T @ both[hidden:]
        inner = _silu_slope(second, second_gate)
        inner *= back
        gradient.middle[:, :hidden] = inner @ first.T
        gradient.middle[:, hidden] = inner @ inputs[0]
        back += self.middle[:, :hidden].T @ inner
        np.multiply(back, _silu_slope(first, first_gate), out=both[:hidden])
        np.matmul(both, inputs.T, out=gradient.entry)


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
