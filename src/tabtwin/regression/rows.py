"""Synthetic rows built from a release alone, on which least squares gives the released coefficients."""

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.dp.moments import BinRelease, GramRelease
from tabtwin.regression.design import ScaledDesign
from tabtwin.regression.estimators import CoefficientEstimate, kept_bins


def matching_rows(
    release: BinRelease | GramRelease, design: ScaledDesign, estimate: CoefficientEstimate, rng: Rng
) -> tuple[Ints, Floats]:
    """Each row's bin, and its z, shaped (width, rows). Each bin's rows add up to its released sums."""
    width = design.layout.width
    if isinstance(release, BinRelease) and kept_bins(release)[0].any():
        kept, sums = kept_bins(release)
        bins = np.repeat(np.arange(len(sums)), sums[:, 0].astype(np.int64))
        scales = release.sigmas[kept] / np.maximum(release.sigmas[kept, 1:-1].max(axis=1, keepdims=True), 1e-300)
        widths = (release.boxes.high - release.boxes.low)[kept].clip(0, 2).max(axis=1, keepdims=True)
        deviations = rng.uniform(-0.5, 0.5, (len(bins), width)) * np.maximum(scales * widths, 0.02)[bins]
    else:
        gram = release.gram if isinstance(release, GramRelease) else np.diag(np.append(1, np.full(width - 1, 0.3)))
        count = max(round(gram[0, 0]), 3 * width)
        mean = np.append(1, np.clip(gram[0, 1:] / count, -1, 1))
        mean[-1] -= mean @ estimate.residual
        sums = count * mean[None]
        bins = np.zeros(count, np.int64)
        roots, vectors = np.linalg.eigh((gram / count - np.outer(mean, mean))[1:, 1:])
        deviations = np.zeros((count, width))
        deviations[:, 1:] = (rng.standard_normal((count, width - 1)) * np.sqrt(np.clip(roots, 1e-4, 1))) @ vectors.T
    deviations[:, [0, -1]] = 0
    deviations = _centred(deviations, bins)
    errors = _centred(rng.normal(0, estimate.residual_sd, (len(bins), 1)), bins)[:, 0]
    z = (sums / sums[:, :1])[bins] + deviations
    z[:, -1] += errors - deviations @ estimate.residual
    # Tilt the residuals within the bins, by just enough that the normal equations hold over all rows.
    within = deviations @ design.matrix
    terms = z @ design.matrix
    z[:, -1] -= within @ np.linalg.lstsq(terms.T @ within, terms.T @ (z @ estimate.residual), rcond=1e-12)[0]
    return bins, z.T


def _centred(values: Floats, bins: Ints) -> Floats:
    means = np.column_stack([np.bincount(bins, column) for column in values.T]) / np.bincount(bins)[:, None]
    return np.asarray(values - means[bins])
