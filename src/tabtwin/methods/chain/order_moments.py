"""Matching the mean of choices that lie on a scale, as its points, round amounts and graded answers do.

Fitted one by one, each choice has too few rows to show a trend. So all are tilted at once, each by its own size.
"""

import numpy as np

from tabtwin.arrays import Floats, Ints
from tabtwin.methods.chain import head
from tabtwin.methods.chain.choice_moments import LARGEST_STEP, MOST_NEWTON_STEPS, RIDGE
from tabtwin.methods.chain.correction import Correction
from tabtwin.methods.chain.encoding import LARGEST_INPUT, Encoding
from tabtwin.methods.chain.terms import SETTLED, Selector, Terms

FEWEST_CHOICES = 3
MOST_LABELS = 12
BEYOND_NOISE = 1.5  # times the greatest singular value that noise would have


def match_order(logits: Floats, taken: Ints, encoding: Encoding, terms: Terms) -> Correction | None:
    if encoding.marginal.bins:
        blanks = len(encoding.marginal.levels)
        sizes = np.append(encoding.masses[blanks:], encoding.body.moments()[:1] if encoding.body else [])
    else:
        blanks, sizes = 0, _places_on_a_scale(taken, len(logits), terms)
    rows = np.flatnonzero(taken >= blanks)
    own = sizes[taken[rows] - blanks]
    if len(np.unique(own)) < FEWEST_CHOICES:
        return None
    own, sizes = own / np.abs(own).max(), sizes / np.abs(own).max()
    sizes = ((sizes - own.mean()) / own.std()).clip(-LARGEST_INPUT, LARGEST_INPUT)
    outcome = sizes[taken[rows] - blanks]
    terms = terms.on_rows(rows)
    logits = logits[blanks:, rows].astype(float)
    means, variances = _moments(logits, sizes)
    chosen, mixes = _directions(Selector(terms), outcome, means, variances + 1 / len(rows))
    if len(mixes) == 1:
        return None
    design = mixes @ terms.values[chosen]
    weights = np.zeros(len(design))
    for _ in range(2 * MOST_NEWTON_STEPS):
        gradient = design @ (outcome - means) - RIDGE * weights
        step = np.linalg.solve((design * variances) @ design.T + RIDGE * np.eye(len(design)), gradient)
        if step @ gradient < SETTLED**2 * len(step):
            break
        weights += step / max(np.abs(step @ design).max() / LARGEST_STEP, 1)
        means, variances = _moments(logits + np.outer(sizes, weights @ design), sizes)
    tilts = np.outer(np.append(np.zeros(blanks), sizes), weights @ mixes).astype(np.float32)
    return Correction(of="choices", terms=terms.pairs(chosen), weights=tilts)


def _places_on_a_scale(taken: Ints, count: int, terms: Terms) -> Floats:
    """Of labels such as "agree", by a correspondence analysis with the terms. All are 0 unless one trend stands out."""
    people = np.bincount(taken, terms.people, count)
    common = np.flatnonzero(people >= terms.limits.min_count)
    sizes = np.zeros(count)
    if not FEWEST_CHOICES <= len(common) <= MOST_LABELS:
        return sizes
    shares = np.bincount(taken, minlength=count)[common] / len(taken)
    centred = ((taken == common[:, None]) - shares[:, None]) / np.sqrt(shares[:, None])
    scores = Selector(terms).scores(centred.astype(np.float32))
    if scores.size:
        directions, strengths, _ = np.linalg.svd(scores, full_matrices=False)
        if strengths[0] > BEYOND_NOISE * np.sqrt(scores.shape).sum():
            sizes[common] = directions[:, 0] / np.sqrt(shares)
    return sizes


def _directions(selector: Selector, outcome: Floats, means: Floats, variances: Floats) -> tuple[Ints, Floats]:
    """Some terms, and the sums of them that are matched: each that is off, and one index of all that clearly matter.

    Many like questions each add too little to be matched alone, and their index costs only one moment.
    """
    people = float(selector.terms.people.sum())
    singles = selector.singles(outcome - means, variances, people)
    related, slopes = selector.related(outcome - outcome.mean())
    chosen = np.union1d(singles, related)
    index = np.zeros(len(chosen))
    index[np.searchsorted(chosen, related)] = slopes / max(len(related), 1)
    mixes = np.eye(len(chosen))[np.searchsorted(chosen, singles)]
    return chosen, np.vstack([mixes, index]) if len(chosen) > len(singles) else mixes


def _moments(logits: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    chances = head.softmax(logits)
    means = sizes @ chances
    return means, (np.square(sizes) @ chances - np.square(means)).clip(0)
