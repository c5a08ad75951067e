"""The inputs of all given variables, written at once. A history's step would else spend its time on calls."""

import numpy as np
from scipy.special import ndtri

from tabtwin.arrays import Floats
from tabtwin.methods.chain.encoding import LARGEST_INPUT, Encoding


class GivenInputs:
    """It writes what `Encoding.write_inputs` does, for the first encodings of a chain."""

    def __init__(self, encodings: list[Encoding]) -> None:
        widths = [encoding.width for encoding in encodings]
        starts = np.cumsum([1, *widths])[:-1]
        counts = np.array([len(encoding.masses) for encoding in encodings], np.int64)
        self._mass_variables = np.repeat(np.arange(len(encodings)), counts)
        self._masses = _comparable(np.concatenate([np.zeros(0), *(encoding.masses for encoding in encodings)]))
        self._mass_rows = np.arange(counts.sum()) + (starts - np.cumsum(counts) + counts)[self._mass_variables]
        self._quantities = np.flatnonzero(np.array(widths) > counts)
        self._score_rows = (starts + counts)[self._quantities]
        own = [encodings[variable] for variable in self._quantities]
        self._bins = [encoding.marginal.bins for encoding in own if encoding.marginal.bins]
        self._levels = [
            (place, _comparable(encoding.marginal.levels))
            for place, encoding in enumerate(own)
            if len(encoding.marginal.levels)
        ]
        self._bodies = np.flatnonzero([encoding.body is not None for encoding in own])
        scales = [own[place].parameters for place in self._bodies]
        self._scales = np.reshape(
            [(one.mean, one.deviation, one.log_unit, one.log_mean, one.log_deviation) for one in scales], (-1, 5)
        ).T[:, :, None]
        sizes = np.array([one.basis_size for one in scales], np.int64)
        self._basis_places = np.repeat(self._bodies, sizes)
        self._basis_numbers = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        self._basis_spans = np.repeat(sizes - 1.000001, sizes).astype(np.float32)[:, None]

    def write(self, values: Floats, matrix: Floats) -> None:
        """`values` are shaped (variables, rows), and `matrix` is that of `Inputs`."""
        values = _comparable(values)
        matrix[self._mass_rows] = values[self._mass_variables] == self._masses[:, None]
        if not self._bins:
            return
        numbers = values[self._quantities]
        is_quantity = np.ones(numbers.shape, bool)
        for place, levels in self._levels:
            is_quantity[place] = (numbers[place] != levels[:, None]).all(axis=0)
        numbers[~is_quantity] = 0
        ranks = np.array([bins.middle_rank(own) for bins, own in zip(self._bins, numbers, strict=True)])
        matrix[self._score_rows] = ndtri(ranks).clip(-LARGEST_INPUT, LARGEST_INPUT) * is_quantity
        mean, deviation, log_unit, log_mean, log_deviation = self._scales
        numbers, rows = numbers[self._bodies], self._score_rows[self._bodies]
        scales = numbers / deviation - mean / deviation, (np.arcsinh(numbers / log_unit) - log_mean) / log_deviation
        for offset, scale in enumerate(scales, 1):
            matrix[rows + offset] = scale.clip(-LARGEST_INPUT, LARGEST_INPUT) * is_quantity[self._bodies]
        places = ranks.astype(np.float32)[self._basis_places] * self._basis_spans
        basis = np.maximum(1 - np.abs(places - self._basis_numbers.astype(np.float32)[:, None]), 0)
        matrix[self._score_rows[self._basis_places] + 3 + self._basis_numbers] = basis * is_quantity[self._basis_places]


def _comparable(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.inf, values)
