"""The multinomial logit of most entropy whose moments are near some noisy ones."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from tabtwin.arrays import Bools, Floats

STEPS = 60
SLACK = 1.2  # noise deviations by which a moment may be missed before a coefficient leaves zero
FADING = 0.25  # the size of coefficient at which half of that slack is gone
SMOOTHING = 0.03
RIDGE = 0.1  # times the noise
LEAST_RIDGE = 2e-4
INTERCEPT_RESTRAINT = 0.002
COEFFICIENT_RESTRAINT = 0.03
STAYS = np.linspace(0, 4, 41)


@dataclass(frozen=True, kw_only=True)
class Contexts:
    """Rows whose bin is to be drawn."""

    features: Floats  # shaped (rows, features)
    offsets: Floats  # are added to the logits; shaped (rows, bins), like the next
    is_last: Bools  # the bin of the row before


@dataclass(frozen=True, kw_only=True)
class LogitMoments:
    shares: Floats  # of the bins
    products: Floats  # of the outcome's features with the others
    stays: float | None  # the share of rows in the bin of the row before; None if that is left free


@dataclass(frozen=True, kw_only=True)
class Logit:
    outcomes: Floats  # each bin's features
    intercepts: Floats
    coefficients: Floats  # shaped (the outcome's features, the others)
    stay: float = 0.0  # is added to the bin of the row before

    def logits(self, contexts: Contexts) -> Floats:
        scores = contexts.features @ (self.outcomes @ self.coefficients).T.astype(np.float32)
        scores += self.intercepts.astype(np.float32)
        scores += np.float32(self.stay) * contexts.is_last
        return np.asarray(scores + contexts.offsets)

    def chances(self, contexts: Contexts) -> Floats:
        return np.asarray(softmax(self.logits(contexts), axis=1))

    def moments(self, contexts: Contexts, chances: Floats) -> LogitMoments:
        rows = len(chances)
        products = self.outcomes.T @ (chances.T @ contexts.features) / rows
        return LogitMoments(
            shares=chances.mean(axis=0), products=products, stays=float(chances[contexts.is_last].sum() / rows)
        )

    def repeats(self, contexts: Contexts) -> float:
        """The share of rows that `stay` makes repeat the very value of the row before."""
        return (self.moments(contexts, self.chances(contexts)).stays or 0) * -float(np.expm1(-self.stay))

    def with_repeats(self, contexts: Contexts, share: float) -> "Logit":
        last = (replace(self, stay=0).chances(contexts) * contexts.is_last).sum(axis=1)
        odds = last[:, None] * np.expm1(STAYS)
        return replace(self, stay=float(np.interp(share, (odds / (1 + odds)).mean(axis=0), STAYS)))

    def matched(self, contexts: Contexts, wanted: LogitMoments, noise: float | None) -> "Logit":
        """`noise` is that of each product. With none, the coefficients stay as they are."""
        spread = np.sqrt(wanted.shares + 1e-4)  # a rare bin's intercept has little curvature
        bins = len(spread)

        def unpacked(point: Floats) -> Logit:
            coefficients = self.coefficients if noise is None else point[bins + 1 :].reshape(self.coefficients.shape)
            return Logit(
                outcomes=self.outcomes,
                intercepts=point[:bins] / spread,
                stay=3 * float(point[bins]),
                coefficients=coefficients,
            )

        def loss(point: Floats) -> tuple[float, Floats]:
            logit = unpacked(point)
            scores = logit.logits(contexts)
            top = scores.max(axis=1, keepdims=True)
            chances = np.exp(scores - top)
            totals = chances.sum(axis=1, keepdims=True)
            own = logit.moments(contexts, chances / totals)
            stays = wanted.stays or 0.0
            value = (np.log(totals) + top).mean(dtype=float) - logit.intercepts @ wanted.shares - logit.stay * stays
            slopes = [
                (own.shares - wanted.shares) / spread,
                [0.0 if wanted.stays is None else 3 * ((own.stays or 0) - stays)],
            ]
            if noise is not None:
                penalty, slope = _penalty(logit.coefficients, noise)
                value += penalty - (logit.coefficients * wanted.products).sum()
                slopes.append((own.products - wanted.products + slope).ravel())
            # Wishes that no logit can meet would else drive it to infinity.
            moved = point - start
            return float(value + restraint @ moved**2 / 2), np.concatenate(slopes) + restraint * moved

        start = np.concatenate(
            [self.intercepts * spread, [self.stay / 3], [] if noise is None else self.coefficients.ravel()]
        )
        restraint = np.where(np.arange(len(start)) <= bins, INTERCEPT_RESTRAINT, COEFFICIENT_RESTRAINT)
        return unpacked(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS, "gtol": 2e-4}).x)


def _penalty(coefficients: Floats, noise: float) -> tuple[float, Floats]:
    """As the lasso near zero, so that noise makes no dependence; less further out, to keep a strong one whole."""
    sizes = np.hypot(coefficients, SMOOTHING)
    ridge = RIDGE * noise + LEAST_RIDGE
    value = SLACK * noise * FADING * np.log1p(sizes / FADING) + ridge * coefficients**2 / 2
    slope = SLACK * noise / (1 + sizes / FADING) * coefficients / sizes + ridge * coefficients
    return float(value.sum()), slope
