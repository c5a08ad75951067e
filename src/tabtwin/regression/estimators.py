"""Slopes and their covariance from a noisy release.

Both methods solve design' G r = 0, where G estimates the sum of z z' and r = target - design x slopes gives a
row's residual as r'z. They differ in how G is estimated, and so in the covariance of that equation.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats
from tabtwin.dp.moments import BinRelease, GramRelease

HIDDEN_BELOW = 2.5  # noise deviations: a direction with less signal is shrunk
FULLER = 1.0
PRIOR = 2.0  # the deviation assumed of a hidden slope, in half-ranges of the target for each half-range of a feature
CORRECTED = 0.7  # of the smallest generalised root, at most
KEPT_ABOVE = 2.5  # count deviations that a bin needs


@dataclass(frozen=True)
class CoefficientEstimate:
    """In scaled units. `hidden` is the part of the covariance that stands for what the noise hides."""

    slopes: Floats
    covariance: Floats
    hidden: Floats
    freedom: float  # degrees of freedom for an interval
    rows: float
    residual_sd: float
    residual: Floats  # the r above: a row z has the residual r'z


@dataclass(frozen=True)
class _Solution:
    inverse: Floats  # turns the equation's right side into slopes
    hidden: Floats


def _invert(matrix: Floats, noise_along: Callable[[Floats], Floats], *, intercept: bool) -> _Solution:
    """Invert the directions that stand clear of the noise, and shrink the others. The intercept is never shrunk."""
    basis = np.eye(len(matrix))
    if intercept:
        matrix = matrix.copy()
        matrix[0, 0] = max(matrix[0, 0], 1.0, 2 * float(noise_along(basis[:, :1])[0]))
        basis[0, 1:] = -np.clip(matrix[0, 1:] / matrix[0, 0], -1, 1)
    free = basis[:, int(intercept) :]
    roots, vectors = np.linalg.eigh(free.T @ matrix @ free)
    directions = free @ vectors
    floor = np.maximum(HIDDEN_BELOW * noise_along(directions), 1e-10 * np.abs(roots).max(initial=0) + 1e-300)
    # The most negative root shows how far the noise reaches.
    floor = np.maximum(floor, -1.5 * roots.min(initial=0))
    kept = np.clip(roots / floor, 0, 1) ** 3
    inverse = (directions * (kept / np.maximum(roots, 1e-3 * floor))) @ directions.T
    if intercept:
        inverse[0, 0] += 1 / matrix[0, 0]
    return _Solution(inverse, (directions * (PRIOR * (1 - kept)) ** 2) @ directions.T)


def estimate_ssp(release: GramRelease, design: Floats, target: Floats, *, intercept: bool) -> CoefficientEstimate:
    gram = release.gram
    sigma = release.sigma

    def noise_along(directions: Floats) -> Floats:
        return np.asarray(sigma * np.square(design @ directions).sum(axis=0) * max(design.shape[1] / 5, 1) ** 0.5)

    solution = _invert(design.T @ gram @ design, noise_along, intercept=intercept)
    slopes = solution.inverse @ design.T @ gram @ target
    residual = target - design @ slopes
    rows = max(gram[0, 0], 1.0)
    noise = sigma**2 * _noise_of_product(residual)
    variance = float(np.clip(residual @ gram @ residual / max(rows - len(slopes), 1), 0, 1))
    roots, vectors = np.linalg.eigh(design.T @ gram @ design)
    spread = variance * (vectors * np.maximum(roots, 0)) @ vectors.T + design.T @ noise @ design
    covariance = solution.inverse @ spread @ solution.inverse + solution.hidden
    return CoefficientEstimate(
        slopes=slopes,
        covariance=covariance,
        hidden=solution.hidden,
        freedom=max(rows - len(slopes), 10),
        rows=rows,
        residual_sd=variance**0.5,
        residual=residual,
    )


def _noise_of_product(residual: Floats) -> Floats:
    """The covariance of E r, for the release's symmetric noise E at unit scale.

    A square was released as 2 z² - 1, so its noise is half its own and half the count's.
    """
    covariance = np.outer(residual, residual) + np.diag(residual @ residual - 2 * residual**2)
    shared = np.append(residual[0], residual[1:] / 2)
    return np.asarray(covariance + np.outer(shared, shared) + np.diag(np.append(0, residual[1:] ** 2 / 4)))


def kept_bins(release: BinRelease) -> tuple[Bools, Floats]:
    """Which bins have rows beyond doubt, and their sums with each count rounded to a whole number."""
    counts = np.rint(release.sums[:, 0])
    kept = counts >= max(2, KEPT_ABOVE * release.count_sigma)
    return kept, (release.sums + release.centres * (counts - release.sums[:, 0])[:, None])[kept]


def estimate_binagg(release: BinRelease, design: Floats, target: Floats, *, intercept: bool) -> CoefficientEstimate:
    kept, sums = kept_bins(release)
    size = design.shape[1]
    counts = sums[:, 0]
    if not len(sums):
        unknown = PRIOR**2 * np.eye(size)
        return CoefficientEstimate(
            slopes=np.zeros(size),
            covariance=unknown,
            hidden=unknown,
            freedom=10,
            rows=1.0,
            residual_sd=0.5,
            residual=target,
        )
    # A bin's mean is centre + centred sum / count, so the count's noise cancels in the bias, but not in the variance.
    variances = release.sigmas[kept] ** 2
    centres = release.centres[kept]
    bias = np.diag((variances / counts[:, None]).sum(axis=0))
    plain = (sums / counts[:, None]).T @ sums
    # Fuller: correct by less than the smallest generalised root, so that the matrix stays positive definite.
    matrix = design.T @ plain @ design
    matrix_bias = design.T @ bias @ design
    factor = np.linalg.cholesky(matrix + 1e-9 * np.trace(matrix) * np.eye(size) + 1e-12 * np.eye(size))
    whitened = np.linalg.solve(factor, np.linalg.solve(factor, matrix_bias).T)
    smallest = 1 / max(np.linalg.eigvalsh(whitened)[-1], 1e-12)
    correction = max(min(1 - (size + FULLER) / len(sums), CORRECTED * smallest), 0)
    corrected = plain - correction * bias

    def noise_along(directions: Floats) -> Floats:
        along = variances @ np.square(design @ directions) / counts[:, None]
        return np.asarray(np.sqrt(2 * np.square(along).sum(axis=0)))

    solution = _invert(design.T @ corrected @ design, noise_along, intercept=intercept)
    slopes = solution.inverse @ design.T @ corrected @ target
    residual = target - design @ slopes
    features = sums @ design
    errors = sums @ residual
    leverage = np.clip(((features @ solution.inverse) * features).sum(axis=1) / counts, 0, 0.75)
    scores = (features * errors[:, None] - correction * (variances * residual) @ design) / (
        counts * np.sqrt(1 - leverage)
    )[:, None]
    noise = variances @ residual**2 + (release.count_sigma * (centres @ residual)) ** 2
    variance = float(np.clip(np.sum((errors**2 / (1 - leverage) - noise) * counts) / np.sum(counts**2), 0, 1))
    means = features / counts[:, None]
    middles = scores.T @ scores, (means.T * noise) @ means, (means.T * (variance * counts)) @ means
    covariance = _steadied(*(solution.inverse @ middle @ solution.inverse for middle in middles))
    # What the limit on the correction leaves of the bias counts as hidden too.
    left = solution.inverse @ design.T @ bias @ residual * (1 - min(correction + size / len(sums), 1))
    hidden = solution.hidden + np.outer(left, left)
    freedom = max(2 * (len(sums) - size), 8)
    return CoefficientEstimate(
        slopes=slopes,
        covariance=covariance + hidden,
        hidden=hidden,
        freedom=freedom,
        rows=float(counts.sum()),
        residual_sd=variance**0.5,
        residual=residual,
    )


def _steadied(sandwich: Floats, privacy: Floats, sampling: Floats) -> Floats:
    """With few bins a sandwich is itself noisy. The privacy noise is known, so as far as it dominates, it is used."""
    known = float(np.mean(np.diag(privacy) / (np.diag(privacy + sampling) + 1e-300)))
    return np.asarray(known * (privacy + sampling) + (1 - known) * sandwich)
