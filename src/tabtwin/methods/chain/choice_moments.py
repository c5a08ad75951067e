"""Matching each choice's moments: a logistic regression with the networks' logits as its offset."""

import itertools

import numpy as np
from scipy.special import expit

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.methods.chain import head
from tabtwin.methods.chain.correction import Correction, term_values
from tabtwin.methods.chain.terms import FEW_CHOICES, SETTLED, Selector, Terms, joined

SWEEPS = 2  # over the choices; each is fitted with the others held still
MOST_NEWTON_STEPS = 6
RIDGE = 0.25  # a prior deviation of 2 in a logit, which only keeps an empty cell finite
LARGEST_STEP = 2.0  # in a row's logit
CLEARLY_OFF = 4.0  # in standard errors, for the worst of many terms and choices


def match_choices(logits: Floats, taken: Ints, is_class: Bools, terms: Terms) -> list[Correction]:
    odds = head.softmax(logits).astype(float)
    people = np.bincount(taken, terms.people, len(odds))
    least = terms.limits.least_people
    fitted = [choice for choice in np.argsort(people, kind="stable") if least <= people[choice] <= people.sum() - least]
    if len(odds) == 2:
        fitted = fitted[:1]  # the other is its mirror image
    if not fitted:
        return []
    selector = Selector(terms)
    always = [choice for choice in fitted if is_class[choice]][-FEW_CHOICES:]
    is_few = int(is_class[fitted].sum()) <= FEW_CHOICES
    if others := [choice for choice in fitted if choice not in always]:
        chances = odds[others].astype(np.float32)
        # The added variance keeps one row with a tiny chance from looking like evidence.
        misfits = selector.misfits((taken == np.array(others)[:, None]) - chances, chances + 1 / len(taken))
        fitted = [*itertools.compress(others, misfits.max(axis=1, initial=0) > CLEARLY_OFF), *always]
    if not fitted:
        return []
    regressions = {
        one: _Regression(taken == one, odds[one], selector, with_products=is_few and one in always) for one in fitted
    }
    for _ in range(SWEEPS if len(fitted) > 1 else 1):
        total = odds.sum(axis=0)
        for choice, regression in regressions.items():
            rest = np.maximum(total - odds[choice], 1e-15 * total)
            odds[choice] *= np.exp(regression.improve(np.log(odds[choice] / rest).astype(np.float32)))
            total = rest + odds[choice]
    pairs, places = np.unique(np.hstack([one.terms for one in regressions.values()]), axis=1, return_inverse=True)
    choices = np.repeat(list(regressions), [len(one.weights) for one in regressions.values()])
    weights = np.zeros((len(odds), pairs.shape[1]), np.float32)
    weights[choices, places.ravel()] = np.concatenate([one.weights for one in regressions.values()])
    return [Correction(of="choices", terms=terms.positions[pairs], weights=weights)]


class _Regression:
    """Of one choice against the rest."""

    def __init__(self, is_taken: Floats, chances: Floats, selector: Selector, *, with_products: bool) -> None:
        outcome = is_taken.astype(np.float32)
        chances = chances.astype(np.float32)
        terms = selector.terms
        people = min(float(outcome @ terms.people), float((1 - outcome) @ terms.people))
        self._outcome = np.where(terms.rows_of_small_cells(outcome, 1 - outcome), chances, outcome)
        residuals = self._outcome - chances
        products = selector.products(self._outcome, residuals, people) if with_products else np.zeros((2, 0), np.int64)
        self.terms = joined(selector.singles(residuals, chances * (1 - chances), people), products)
        self.weights = np.zeros(self.terms.shape[1])
        self._singles = terms.values
        self._inverse: Floats | None = None

    def improve(self, logits: Floats) -> Floats:
        """Newton's method from these logits. Returns their change."""
        design = term_values(self.terms, self._singles)
        change = np.zeros_like(logits)
        for _ in range(MOST_NEWTON_STEPS):
            chances = expit(logits + change)
            gradient = design @ (self._outcome - chances) - RIDGE * self.weights
            if self._inverse is None:
                weighted = design * np.sqrt(chances * (1 - chances))
                self._inverse = np.linalg.inv((weighted @ weighted.T).astype(float) + RIDGE * np.eye(len(design)))
            step = self._inverse @ gradient
            if step @ gradient < SETTLED**2 * len(step):
                break
            moved = step.astype(np.float32) @ design
            size = float(np.abs(moved).max()) / LARGEST_STEP
            self.weights += step / max(size, 1)
            change += moved / max(size, 1)
            if size > 0.5:  # the curvature has changed too much to be used again
                self._inverse = None
        return change
