"""The order of the chain, and which earlier variables each network sees."""

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.methods.chain.coding import Coding

PROBE_ROWS = 4_000
LEAST_INPUTS = 100
MOST_INPUTS = 400


def chain_order(codings: list[Coding], target: int | None) -> list[int]:
    """Labels before quantities, the simplest first, and the target last so that it is learned from all the rest."""

    def place(variable: int) -> tuple[bool, bool, int]:
        coding = codings[variable]
        return variable == target, coding.body is not None, 0 if coding.body else len(coding.shares)

    return sorted(range(len(codings)), key=place)


def choose_parents(inputs: Floats, blocks: list[slice]) -> list[Ints]:
    """For each position, all earlier ones or, in a wide table, those most related to it that fit the budget."""
    budget = int(np.clip(inputs.shape[1] // 4, LEAST_INPUTS, MOST_INPUTS))
    widths = np.array([block.stop - block.start for block in blocks])
    probe = inputs[:, :PROBE_ROWS] - inputs[:, :PROBE_ROWS].mean(axis=1, keepdims=True)
    probe /= np.maximum(np.linalg.norm(probe, axis=1, keepdims=True), 1e-6)
    parents: list[Ints] = []
    for position, block in enumerate(blocks):
        earlier = np.arange(position)
        if widths[:position].sum() > budget:
            squares = np.square(probe[block] @ probe[: block.start].T) - 1 / probe.shape[1]
            strength = np.add.reduceat(squares.sum(axis=0), [other.start for other in blocks[:position]])
            best = np.argsort(-strength / np.sqrt(widths[:position]), kind="stable")
            earlier = np.sort(best[: max(np.searchsorted(np.cumsum(widths[best]), budget, "right"), 1)])
        parents.append(earlier)
    return parents
