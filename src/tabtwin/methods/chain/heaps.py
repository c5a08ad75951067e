"""Telling heaps from the spikes that mean something of their own.

People round their pay to 30,000, and are otherwise like those who give 29,400. Such a heap stays in the body, where it
keeps its place in the order. A fee of 390 that goes with one kind of account is a choice, as a label is.
"""

from dataclasses import replace

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.methods.chain.encoding import BASIS_SIZE, Encoding, write_basis
from tabtwin.methods.chain.inputs import Inputs

FEWEST_SPIKES = 3  # fewer have no order to forget
MOST_CELLS = 2e7  # of the inputs that are examined
MARGIN = 1.0  # in standard errors, past the largest that chance would give


def with_heaps(encodings: list[Encoding], values: Floats, drawn: list[int]) -> list[Encoding]:
    """The encodings, with the heaps of the `drawn` variables in their bodies."""
    spiked = [at for at in drawn if encodings[at].body and len(encodings[at].marginal.spikes) >= FEWEST_SPIKES]
    if not spiked:
        return encodings
    values = values[:, :: int(values.shape[1] * sum(one.width for one in encodings) / MOST_CELLS) + 1]
    inputs = Inputs(encodings, values.shape[1])
    for at, encoding in enumerate(encodings):
        inputs.write(at, values[at], encoding.choices(values[at]))
    encodings = list(encodings)
    for at in spiked:
        heaps = _heaps(encodings[at], values[at], inputs, at)
        encodings[at] = replace(encodings[at], parameters=replace(encodings[at].parameters, heaps=heaps.tolist()))
    return encodings


def _heaps(encoding: Encoding, values: Floats, inputs: Inputs, position: int) -> Ints:
    """The spikes whose rows are, in every other variable, what a smooth curve through their neighbours expects."""
    marginal = encoding.marginal
    assert marginal.bins
    is_quantity = marginal.is_quantity(values)
    basis = np.zeros((BASIS_SIZE, len(values)), np.float32)
    write_basis(marginal.bins.middle_rank(np.where(is_quantity, values, marginal.bins.low[0])), basis)
    basis *= is_quantity
    is_at = (values == marginal.bins.low[marginal.spikes, None]).astype(np.float32)
    inverse = np.linalg.inv(basis @ basis.T + 1e-3 * np.eye(BASIS_SIZE)).astype(np.float32)
    contrasts = is_at - is_at @ basis.T @ inverse @ basis
    variances = np.outer(np.square(contrasts).sum(axis=1), inputs.matrix.var(axis=1))
    # The added variance keeps one row with a rare label from looking like evidence.
    errors = np.abs(contrasts @ inputs.matrix.T) / np.sqrt(variances + 1)
    errors[:, inputs.blocks[position]] = 0
    is_plain = errors.max(axis=1) < np.sqrt(2 * np.log(errors.shape[1])) + MARGIN
    is_inner = (marginal.spikes > 0) & (marginal.spikes < len(marginal.bins.low) - 1)
    return np.asarray(marginal.spikes[is_plain & is_inner])
