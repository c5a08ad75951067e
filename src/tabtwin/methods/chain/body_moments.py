"""Matching the moments of a variable's body: its mean along every term, and its spread where that is clearly off."""

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.methods.chain import head
from tabtwin.methods.chain.correction import LOGISTIC_VARIANCE, Correction, rescale, term_values, tilt
from tabtwin.methods.chain.encoding import LARGEST_SCORE, Outcomes
from tabtwin.methods.chain.terms import SETTLED, Selector, Terms, joined

FEWEST_PEOPLE = 30
MOST_NEWTON_STEPS = 8
LARGEST_STEP = 1.5  # in deviations of a row's own distribution
DAMPING = 0.3  # in rows
LARGEST_LOSS = 0.005  # in nats a row, that matching the mean may cost
SCORE_BINS = 512
CLEAR_GAIN = 3.5  # in nats, for a change of scale; chance gives that once in 120 tries
MOST_RESCALINGS = 2


def match_body(mixture: Floats, outcomes: Outcomes, values: Floats, terms: Terms, rng: Rng) -> list[Correction]:
    """Of the rows in the body. `values` are on the scale whose mean is matched, and `mixture` is overwritten."""
    if terms.people.sum() < FEWEST_PEOPLE or not np.ptp(values):
        return []
    selector = Selector(terms)
    is_left_out = terms.rows_of_small_cells(np.ones(len(values), np.float32))
    means = ExpectedValues(values, len(mixture) // 3, rng)
    expected, covariances = means.of(mixture)
    goal = np.where(is_left_out, expected, values)
    residuals = goal - expected
    variances = covariances * (residuals @ residuals / covariances.sum())
    people = float(terms.people.sum())
    chosen = joined(selector.singles(residuals, variances, people), selector.products(goal, residuals, people))
    corrections = [_match_mean(mixture, outcomes, goal, means, chosen, terms)]
    for _ in range(MOST_RESCALINGS):
        scale = _match_scale(mixture, outcomes, terms)
        if scale is None:
            break
        corrections += [scale, _match_mean(mixture, outcomes, goal, means, chosen, terms)]
    return corrections


class ExpectedValues:
    """Each row's expected value, once calibration has given the drawn scores the real values' distribution."""

    def __init__(self, values: Floats, components: int, rng: Rng) -> None:
        self._sums = np.append(0, np.cumsum(np.sort(values), dtype=float))
        # A draw from each component and its mirror image: exact where the value is linear in the score.
        self._noise = rng.logistic(size=(components, len(values))).astype(np.float32)

    def of(self, mixture: Floats) -> tuple[Floats, Floats]:
        """The expected values, and their covariance with the score."""
        weights, centres, inverse_scales = head.NormalMixture.of(mixture)
        offsets = self._noise / inverse_scales
        scores = np.stack([centres + offsets, centres - offsets]).clip(-LARGEST_SCORE, LARGEST_SCORE)
        bins = ((scores + LARGEST_SCORE) * ((SCORE_BINS - 1) / 2 / LARGEST_SCORE)).astype(np.intp)
        rows = sum(np.bincount(side.ravel(), weights.ravel(), SCORE_BINS) for side in bins) / 2
        ends = np.append(0, np.cumsum(rows))
        by_bin = np.diff(np.interp(ends, np.arange(len(self._sums)), self._sums)) / np.maximum(rows, 1e-9)
        values = by_bin.astype(np.float32)[bins] * (weights / 2)
        expected = values.sum(axis=(0, 1))
        covariances = (values * scores).sum(axis=(0, 1)) - expected * (weights * centres).sum(axis=0)
        return expected, np.maximum(covariances, 1e-6)


def _match_mean(
    mixture: Floats, outcomes: Outcomes, goal: Floats, means: ExpectedValues, chosen: Ints, terms: Terms
) -> Correction:
    """Newton's method on the tilt's slopes. `mixture` is left tilted."""
    design = term_values(chosen, terms.values)
    start = mixture.copy()
    weights = np.zeros(len(design), np.float32)
    deviations = np.sqrt(_moments(mixture)[1])
    for _ in range(MOST_NEWTON_STEPS):
        expected, covariances = means.of(mixture)
        residuals = goal - expected
        gradient = design @ residuals
        weighted = design * np.sqrt(covariances)
        curvature = (weighted @ weighted.T).astype(float) + DAMPING * covariances.mean() * np.eye(len(design))
        step = np.linalg.solve(curvature, gradient).astype(np.float32)
        if step @ gradient * covariances.sum() < SETTLED**2 * len(step) * (residuals @ residuals):
            break
        weights += step / max(float(np.abs(step @ design * deviations).max()) / LARGEST_STEP, 1)
        mixture[:] = start
        tilt(mixture, weights @ design)
    # Where a relation is tight, a steep tilt can hand rows to a far component, and so match the mean by ruining them.
    least = _log_likelihoods(start, outcomes).mean() - LARGEST_LOSS
    while np.abs(weights).max(initial=0) > 1e-3 and _log_likelihoods(mixture, outcomes).mean() < least:
        weights /= 2
        mixture[:] = start
        tilt(mixture, weights @ design)
    return Correction(of="mean", terms=terms.positions[chosen], weights=weights[None])


def _match_scale(mixture: Floats, outcomes: Outcomes, terms: Terms) -> Correction | None:
    """Rescale all the rows, and then those of each indicator, where that makes them clearly more likely."""
    means, variances = _moments(mixture)
    ratios = (np.square(outcomes.middles - means) + np.square(np.minimum(outcomes.width, 1)) / 12) / variances
    candidates = np.append(0, np.flatnonzero(terms.is_indicator & terms.is_usable()))
    weights = np.zeros(len(candidates), np.float32)
    for place, term in enumerate(candidates):
        rows = np.flatnonzero(terms.values[term])
        ratio = float(ratios[rows].mean())
        people = terms.people[rows]
        if people.sum() * (ratio - 1 - np.log(ratio)) / 2 < CLEAR_GAIN:  # what it would be for normal scores
            continue
        rescaled = mixture[:, rows]
        before = _log_likelihoods(rescaled, outcomes[rows])
        rescale(rescaled, np.full(len(rows), np.log(ratio) / 2, np.float32))
        if (_log_likelihoods(rescaled, outcomes[rows]) - before) @ people > CLEAR_GAIN:
            weights[place] = np.log(ratio) / 2
            mixture[:, rows] = rescaled
            ratios[rows] /= ratio
    if not weights.any():
        return None
    return Correction(of="scale", terms=terms.pairs(candidates[weights != 0]), weights=weights[None, weights != 0])


def _moments(mixture: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of each row's score."""
    weights, centres, inverse_scales = head.NormalMixture.of(mixture)
    means = (weights * centres).sum(axis=0)
    return means, (weights * (np.square(centres - means) + LOGISTIC_VARIANCE / np.square(inverse_scales))).sum(axis=0)


def _log_likelihoods(mixture: Floats, outcomes: Outcomes) -> Floats:
    return np.asarray(np.log(head.overwrite_with_interval_gradient(mixture.copy(), outcomes)))
