"""Which of the commonest labels an owner will ever have. It is drawn with the first row, and the rows then spend it.

So a side effect goes with a drug, and one diagnosis with another, as they do among whole people. Drawn row by row, such
a relation would shrink at every step.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.linked.events.evidence import CLEAR_PAIR, CLEAR_TRAIT, evidence, length_controls
from tabtwin.linked.events.inputs import Input, input_matrix, plain_inputs
from tabtwin.linked.events.levels import Levels
from tabtwin.linked.names import PLAN, planned

MOST_PLANNED = 52  # classes, whose bits fit in one float
# Of the normal priors. The first only keeps a weight finite.
CLEAR_PRECISION = 0.03
UNCLEAR_PRECISION = 3.0
LENGTH_PRECISION = 0.1
CERTAIN = 10.0  # the constant's weight for a class that everyone has
ROUNDS = 12
LARGEST_STEP = 2.0


def flags_of(bits: Floats | Ints, count: int) -> Bools:
    return np.asarray((bits.astype(np.int64)[:, None] >> np.arange(count)) & 1, bool)


def class_bits(classes: Ints) -> Ints:
    return np.where(classes < MOST_PLANNED, 1 << np.minimum(classes, MOST_PLANNED), 0)


@dataclass(frozen=True, kw_only=True)
class Plans:
    """A logistic regression for each class, on the number of rows, the inputs and the classes before it."""

    inputs: list[Input]
    weights: list[Floats]
    levels: dict[str, Levels] = field(default_factory=dict)  # by column

    def draw(
        self, first: Values, lengths: Floats, rng: Rng, had: Bools | None = None, spent: Floats | float = 0
    ) -> Values:
        """For owners with these first rows. Those who have `spent` some rows `had` some classes in them."""
        inputs = input_matrix(self.inputs, first, len(lengths))
        flags = np.zeros((len(lengths), len(self.weights)), bool)
        had = flags.copy() if had is None else had
        room = lengths - spent
        for code, weights in enumerate(self.weights):
            chances = expit(_design(inputs, lengths, flags[:, :code]) @ weights)
            is_new = _evenly(chances, rng) & (room > 0) & ~had[:, code]
            flags[:, code] = had[:, code] | is_new
            room = room - is_new
        drawn: Values = {PLAN: flags @ 2.0 ** np.arange(len(self.weights))}
        for name, levels in self.levels.items():
            scores = levels.draw(_design(inputs, lengths, flags), flags, rng)
            drawn |= {planned(name, code): own for code, own in enumerate(scores.T)}
        return drawn

    @property
    def names(self) -> list[str]:
        """Of what is drawn."""
        return [PLAN, *(planned(name, code) for name in self.levels for code in range(len(self.weights)))]

    def levels_in(self, plans: Values) -> Values:
        """For each column, shaped (owners, classes and one for the rest)."""
        count, rest = len(self.weights), np.zeros(len(plans[PLAN]))
        return {
            name: np.column_stack([*(plans[planned(name, code)] for code in range(count)), rest])
            for name in self.levels
        }

    def with_levels(
        self, first: Values, lengths: Floats, flags: Bools, means: Values, rng: Rng
    ) -> tuple["Plans", Values]:
        """`means` has each column's mean scores, by owner and class. Also returns those as levels."""
        causes = _design(input_matrix(self.inputs, first, len(lengths)), lengths, flags).astype(float)
        fits = {name: Levels.fitted(causes, own, lengths, rng) for name, own in means.items()}
        plans = replace(self, levels={name: fit[0] for name, fit in fits.items()})
        return plans, {name: np.pad(fit[1], ((0, 0), (0, 1))) for name, fit in fits.items()}

    @classmethod
    def fitted(cls, inputs: list[Input], first: Values, lengths: Floats, flags: Bools, least: int) -> "Plans":
        """An effect that people show clearly is not shrunk."""
        matrix = input_matrix(inputs, first, len(lengths))
        causes = np.hstack([matrix, flags])
        places, is_indicator = plain_inputs(inputs, [one.name for one in inputs])
        is_plain = np.isin(np.arange(causes.shape[1]), places)
        is_flag = np.arange(causes.shape[1]) >= matrix.shape[1]
        counted = np.where(is_flag | np.isin(np.arange(causes.shape[1]), places[is_indicator]), causes, 1)
        # Either enough people have both, or enough would have by chance.
        is_shared = np.maximum(counted.T @ flags, np.outer(counted.sum(axis=0), flags.mean(axis=0))) >= least
        needed = np.select([is_flag, is_plain], [CLEAR_PAIR, CLEAR_TRAIT], 2 * CLEAR_TRAIT)[:, None]
        is_clear = is_shared & (evidence(causes, flags + 0.0, length_controls(lengths)) > needed)
        weights = []
        for code in range(flags.shape[1]):
            design = _design(matrix, lengths, flags[:, :code])
            own = np.where(is_clear[: matrix.shape[1] + code, code], CLEAR_PRECISION, UNCLEAR_PRECISION)
            precisions = np.append(np.full(design.shape[1] - len(own), LENGTH_PRECISION), own)
            rows = flags[:, :code].sum(axis=1) < lengths
            weights.append(_logistic(design[rows], flags[rows, code], precisions))
        return cls(inputs=inputs, weights=weights)


def planned_levels(levels: Values, owners: Ints, classes: Ints) -> Values:
    """Of rows with labels of these classes."""
    return {planned(name): own[owners, np.minimum(classes, own.shape[1] - 1)] for name, own in levels.items()}


def _evenly(chances: Floats, rng: Rng) -> Bools:
    """Each with its chance, by systematic sampling: owners with like chances get as many as are expected of them."""
    order = np.lexsort((rng.random(len(chances)), chances))
    is_drawn = np.empty(len(chances), bool)
    is_drawn[order] = np.diff(np.floor(np.cumsum(chances[order], dtype=float) + rng.random()), prepend=0) > 0
    return is_drawn


def _design(inputs: Floats, lengths: Floats, flags: Bools) -> Floats:
    planned = flags.sum(axis=1)
    free = (lengths - planned).clip(1)
    sizes = [
        np.full(len(lengths), 3),
        np.log(lengths),
        1 / lengths,
        np.log(free),
        1 / free,
        np.log1p(planned) / 2,
        planned == 0,
    ]
    return np.hstack([np.column_stack(sizes), inputs, flags], dtype=np.float32)


def _logistic(design: Floats, outcomes: Bools, precisions: Floats) -> Floats:
    weights = np.zeros(design.shape[1], np.float32)
    if outcomes.all():
        weights[0] = CERTAIN
        return weights
    for _ in range(ROUNDS):
        chances = expit(design @ weights)
        curvature = (design.T * (chances * (1 - chances))) @ design + np.diag(precisions)
        step = np.linalg.solve(curvature, design.T @ (outcomes - chances) - precisions * weights)
        weights += step / max(np.abs(step).max() / LARGEST_STEP, 1)
        if np.abs(step).max() < 0.02:
            break
    return weights.round(2)
