"""The order of the chain, and which earlier variables each network sees."""

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.methods.chain.encoding import Encoding

CORRELATED_ROWS = 4_000
FEWEST_INPUTS = 100
MOST_INPUTS = 400  # bounds the time of a training step
ROWS_AN_INPUT = 4


def chain_order(encodings: list[Encoding], target: int | None, context: frozenset[int]) -> list[int]:
    """The context, then labels from the simplest, then quantities. The target is last, to learn from all the rest."""

    def place(variable: int) -> tuple[bool, bool, bool, int]:
        encoding = encodings[variable]
        choices = 0 if encoding.body else len(encoding.shares)
        return variable not in context, variable == target, encoding.body is not None, choices

    return sorted(range(len(encodings)), key=place)


def choose_parents(inputs: Floats, blocks: list[slice], given: int = 0) -> list[Ints]:
    """For each position, all the earlier ones or, in a wide table, those that correlate most with it.

    The first `given` need none.
    """
    most_inputs = int(np.clip(inputs.shape[1] // ROWS_AN_INPUT, FEWEST_INPUTS, MOST_INPUTS))
    widths = np.array([block.stop - block.start for block in blocks])
    standardised = inputs[:, :CORRELATED_ROWS] - inputs[:, :CORRELATED_ROWS].mean(axis=1, keepdims=True)
    standardised /= np.maximum(np.linalg.norm(standardised, axis=1, keepdims=True), 1e-6)
    by_chance = 1 / standardised.shape[1]  # the mean squared correlation of unrelated inputs
    parents: list[Ints] = []
    for position, block in enumerate(blocks):
        if position < given or widths[:position].sum() <= most_inputs:
            parents.append(np.arange(0 if position < given else position))
            continue
        squares = np.square(standardised[block] @ standardised[: block.start].T) - by_chance
        strengths = np.add.reduceat(squares.sum(axis=0), [earlier.start for earlier in blocks[:position]])
        strongest = np.argsort(-strengths / np.sqrt(widths[:position]), kind="stable")
        count = max(np.searchsorted(np.cumsum(widths[strongest]), most_inputs, "right"), 1)
        parents.append(np.sort(strongest[:count]))
    return parents
