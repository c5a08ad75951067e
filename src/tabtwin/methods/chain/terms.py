"""The terms whose moments with a variable are matched: what an analyst would put on the right of a regression."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.methods.chain.encoding import Encoding

LEAST_INDICATOR_PEOPLE = 8  # the mean of fewer would mostly be noise, and would say much about each of them
PEOPLE_A_TERM = 10  # as in the rule of thumb for a regression; more terms would start to describe single people
MOMENTS_A_PERSON = 0.3  # in all; with no limit, a membership attack gains 0.02 to 0.03 on a few hundred rows
LEAST_SPIKE = 0.05  # of the rows
# In standard errors. Pairs of terms are many, so a product needs more evidence.
CLEAR_TERM = 3.0
CLEAR_PRODUCT = 3.5
SHRUNK_PRODUCT = 1.5
# A regression's outcome has few choices. Past so many, the rarer ones are fitted only where they are clearly off, and
# none gets products, which saves most of the time.
FEW_CHOICES = 6
MOST_PRODUCTS = 8
FEWEST_PEOPLE_FOR_PRODUCTS = 100
MOST_FACTORS = 32
SETTLED = 0.1  # a usual misfit that is left, in standard errors
SAME_SCALE = 0.97  # the correlation past which a quantity's score adds nothing to its value


def is_class(encoding: Encoding) -> Bools:
    """Which choices an analyst would see as a class of their own. A small spike among numbers is just a number."""
    is_spike = np.zeros(len(encoding.shares), bool)
    if encoding.body and encoding.marginal.bins:
        is_spike[len(encoding.marginal.levels) : -1] = True
    return np.asarray(~is_spike | (encoding.shares >= LEAST_SPIKE))


@dataclass(frozen=True)
class MomentLimits:
    """What keeps the matched moments from describing single people."""

    min_count: int  # of people in a cell
    least_misfit: float = 0.0  # in standard errors

    @classmethod
    def of(cls, encodings: list[Encoding], parents: list[Ints], people: float, min_count: int) -> "MomentLimits":
        """Each matched moment also copies its sampling noise, and a membership attack adds all of that up.

        Where the moments are too many, only those that are far enough off are matched. Of the noise, the share past a
        threshold is the tail of a chi-squared with three degrees of freedom.
        """
        is_common = [is_class(one) & (one.shares * people >= LEAST_INDICATOR_PEOPLE) for one in encodings]
        sizes = np.array([own.sum() for own in is_common])
        sizes = np.maximum(sizes - 1 + np.array([one.body is not None for one in encodings]), 0)
        moments = sum(min(size, FEW_CHOICES) * sizes[own].sum() for size, own in zip(sizes, parents, strict=True))
        share = min(MOMENTS_A_PERSON * people / max(moments, 1), 1)
        return cls(min_count, min(float(chdtri(3, share)) ** 0.5, CLEAR_TERM))

    @property
    def least_people(self) -> int:
        return max(LEAST_INDICATOR_PEOPLE, self.min_count)


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The single terms, of which the first is the constant."""

    positions: Ints  # among the network's inputs
    parents: Ints  # which variable each belongs to
    is_indicator: Bools
    values: Floats  # shaped (terms, rows)
    people: Floats  # each row's share of its person, so that a sum is at most a number of people
    limits: MomentLimits

    @classmethod
    def of(cls, inputs: Floats, encodings: list[Encoding], people: Floats, limits: MomentLimits) -> "Terms":
        """`encodings` are those of the parents."""
        entries = [(0, -1, False)]
        start = 1
        for parent, encoding in enumerate(encodings):
            classes = np.flatnonzero(is_class(encoding)[: len(encoding.masses)]).tolist()
            entries += [(start + mass, parent, True) for mass in classes]
            entries += [(position, parent, False) for position in _quantity_terms(inputs, start, encoding)]
            start += encoding.width
        positions, parents, is_indicator = map(np.array, zip(*entries, strict=True))
        return cls(
            positions=positions,
            parents=parents,
            is_indicator=is_indicator,
            values=inputs[positions],
            people=people,
            limits=limits,
        )

    def on_rows(self, rows: Ints) -> "Terms":
        return replace(self, values=self.values[:, rows], people=self.people[rows])

    def is_usable(self) -> Bools:
        holders = self.values @ self.people
        least = self.limits.least_people
        return np.asarray(~self.is_indicator | (np.minimum(holders, self.people.sum() - holders) >= least - 0.5))

    def rows_of_small_cells(self, *groups: Floats) -> Bools:
        """The rows of each indicator that too few people of one of the groups have. A group gives each row 0 or 1.

        These rows must be left out. To leave out only the term would not do, since the others imply its moment.
        """
        holders = np.column_stack([self.values @ (group * self.people) for group in groups])
        is_small = self.is_indicator & ((holders > 0) & (holders < self.limits.min_count - 0.5)).any(axis=1)
        return np.asarray(self.values[is_small].any(axis=0))

    def pairs(self, chosen: Ints) -> Ints:
        """Single terms as a `Correction` has them."""
        return np.array([np.zeros_like(chosen), self.positions[chosen]])


def _quantity_terms(inputs: Floats, start: int, encoding: Encoding) -> list[int]:
    """A quantity's value and, if it is skewed, its score, which is near its logarithm."""
    score = start + len(encoding.masses)
    if encoding.width == len(encoding.masses):
        return []
    if not encoding.body:
        return [score]
    value = score + 1
    squares = float(inputs[score] @ inputs[score]) * float(inputs[value] @ inputs[value])
    return [value] if float(inputs[score] @ inputs[value]) > SAME_SCALE * squares**0.5 else [value, score]


class Selector:
    """Chooses terms for one outcome at a time, by how far their moments are off."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._usable = np.flatnonzero(terms.is_usable())[1:]
        self._centred = terms.values[self._usable]
        self._centred -= self._centred.mean(axis=1, keepdims=True)
        self._squares = np.square(self._centred)
        gram = (self._centred @ self._centred.T).astype(float)
        self._lengths = np.sqrt(np.diag(gram)) + 1e-6
        self._inverse = np.linalg.inv(gram + np.eye(len(gram))).astype(np.float32)

    def misfits(self, residuals: Floats, variances: Floats) -> Floats:
        """In standard errors, shaped (terms,) or, for several outcomes, (outcomes, terms)."""
        return np.asarray(np.abs(residuals @ self._centred.T) / (np.sqrt(variances @ self._squares.T) + 1e-6))

    def singles(self, residuals: Floats, variances: Floats, people: float) -> Ints:
        """The constant, the terms that are clearly off, and as many more as these people can bear."""
        misfits = self.misfits(residuals, variances)
        bearable = min(int(people / PEOPLE_A_TERM), int((misfits >= self.terms.limits.least_misfit).sum()))
        count = max(bearable, int((misfits > CLEAR_TERM).sum()))
        return np.append(0, np.sort(self._usable[np.argsort(-misfits, kind="stable")[:count]]))

    def scores(self, centred: Floats) -> Floats:
        """Of outcomes with a variance of 1 against each term, in standard errors. A person counts once."""
        return np.asarray(centred @ self._centred.T / self._lengths * np.sqrt(self.terms.people.mean()))

    def related(self, centred: Floats) -> tuple[Ints, Floats]:
        """The terms that clearly go with an outcome, each with its own slope."""
        places = np.flatnonzero(np.abs(self.scores(centred)) > CLEAR_TERM)
        return self._usable[places], self._centred[places] @ centred / np.square(self._lengths[places])

    def products(self, outcome: Floats, residuals: Floats, people: float) -> Ints:
        """Pairs of single terms, shaped (2, products), whose interaction the rows show and the model falls short of."""
        if people < FEWEST_PEOPLE_FOR_PRODUCTS or len(self._usable) < 2:
            return np.zeros((2, 0), np.int64)
        moments = self._centred @ outcome
        additive = outcome - outcome.mean() - (self._inverse @ moments) @ self._centred
        residuals = residuals - residuals.mean() - (self._inverse @ (self._centred @ residuals)) @ self._centred
        strengths = np.abs(moments) / self._lengths
        factors = np.sort(np.argsort(-strengths, kind="stable")[:MOST_FACTORS])
        centred = self._centred[factors]
        squares = self._squares[factors]
        errors = np.sqrt((squares * np.square(residuals)) @ squares.T) + 1e-6
        misfits = np.abs((centred * residuals) @ centred.T) / errors
        supports = np.abs((centred * additive) @ centred.T) / errors
        parents = self.terms.parents[self._usable[factors]]
        is_wanted = (misfits > CLEAR_PRODUCT) | ((supports > CLEAR_PRODUCT) & (misfits > SHRUNK_PRODUCT))
        first, second = np.nonzero(is_wanted & (parents[:, None] < parents))
        best = np.argsort(-misfits[first, second], kind="stable")[:MOST_PRODUCTS]
        pairs = self._usable[factors[np.array([first[best], second[best]])]]
        return np.asarray(pairs[:, [self._is_common(*pair) for pair in pairs.T]] if len(best) else pairs)

    def _is_common(self, first: int, second: int) -> bool:
        """Whether enough people are in each quarter that two indicators make."""
        terms = self.terms
        sides = [terms.values[term] != 0 if terms.is_indicator[term] else False for term in (first, second)]
        quarters = np.bincount(np.broadcast_to(2 * sides[0] + sides[1], len(terms.people)), terms.people)
        return bool((quarters[quarters > 0] >= terms.limits.least_people).all())


def joined(singles: Ints, products: Ints) -> Ints:
    """Terms as a `Correction` has them, but by their places among the single ones. A product brings its factors."""
    singles = np.union1d(singles, products)
    return np.hstack([[np.zeros_like(singles), singles], products])
