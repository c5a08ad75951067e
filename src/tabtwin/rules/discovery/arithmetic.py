"""One column is a formula of others. Regressions of several shapes propose terms, and the rows then settle it."""

import functools
import itertools
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from tabtwin.arrays import Ints
from tabtwin.rules.discovery.directions import best_first
from tabtwin.rules.discovery.evidence import Sample, Supported
from tabtwin.rules.discovery.expressions import Expression, called, product_of
from tabtwin.rules.discovery.features import Feature, features_of
from tabtwin.rules.discovery.recodings import monotone_pairs
from tabtwin.rules.discovery.regression import FEWEST_ROWS
from tabtwin.rules.discovery.shapes import Proposal, Shape, Shapes
from tabtwin.rules.kinds import DERIVED, Formula

SEARCHED_ROWS = 400
MOST_DIRECTIONS = 6
MOST_RELATIONS = 3  # that are sought from one column
FEW_VALUES = 10  # of which a lookup is the plainer recoding
SHARP = 0.03  # the chance that an unrelated result keeps a formula, below which no sharper one is sought
CURVED = ("log", "log10", "exp", "sqrt", "^")


def find_formulas(sample: Sample, given: Collection[str]) -> Iterator[list[Formula]]:
    """Lists of formulas that say the same and that most rows keep, the best first. None sets a `given` column.

    A column can be set only once. So each relation is first offered in its best form alone, the plainest first.
    """
    with np.errstate(all="ignore"):
        found = _Search(sample, given).relations()

    members = [{options[0].rule.column, *options[0].rule.inputs} for options in found]

    def doubt(options: list[Supported]) -> tuple[bool, bool, bool]:
        best = options[0]
        own = {best.rule.column, *best.rule.inputs}
        shorter = [one for one in members if 2 < len(one) < len(own) and len(one - own) == 1]
        follows = any(first ^ second == own for first, second in itertools.combinations(shorter, 2))
        return follows, bool(len(best.exceptions)), best.is_fitted and best.rule.rounded and len(best.rule.inputs) > 1

    def choice(options: list[Supported]) -> tuple[bool, int]:
        """A change of units works as well in either direction, so it can wait."""
        return _is_rescaling(options[0].rule), len(options[0].rule.inputs)

    for _, group in itertools.groupby(sorted(found, key=lambda one: (doubt(one), choice(one))), key=doubt):
        relations = [[one.rule for one in options] for options in group]
        yield from (rules[:1] for rules in relations)
        yield from relations


def _is_rescaling(rule: Formula) -> bool:
    return len(rule.inputs) == 1 and not any(term in CURVED for term in rule.terms)


class _Search:
    def __init__(self, sample: Sample, given: Collection[str]) -> None:
        self.sample = sample
        self.given = given
        features = [(one, sample.of(one.expression)) for one in features_of(sample.numbers, sample.columns, given)]
        self.spans = [one for one, _ in features if one.start]
        features = [(one, own) for one, own in features if np.fmax.reduce(own) > np.fmin.reduce(own)]
        self.features = [one for one, _ in features]
        self.numbers = np.array([own for _, own in features]).reshape(len(features), len(sample.people)).T
        self.found: dict[frozenset[str], list[Supported]] = {}
        self.tried: set[object] = set()
        self.units: dict[str, str] = {}  # for a column that says what another does, that other

    def relations(self) -> list[list[Supported]]:
        for span in self.spans:
            self._settle([(span, [])])
        for pair in monotone_pairs(self.sample):
            self._search_functions(*pair)
        if len(self.features) > 1:
            for shape, goal in itertools.product(Shapes(self.features, self.numbers).all, self._goals):
                self._search(shape, goal)
        return list(self.found.values())

    @functools.cached_property
    def _goals(self) -> dict[int, Ints]:
        """The rows to search for each. Those with its commonest value are thinned, since mostly 0 is no formula."""
        goals = {}
        for place, feature in enumerate(self.features):
            own = self.numbers[:, place]
            rows = np.flatnonzero(~np.isnan(own))
            levels, counts = np.unique(own[rows], return_counts=True)
            is_usual = own[rows] == levels[counts.argmax()]
            rows = rows[~is_usual | (np.cumsum(is_usual) <= (~is_usual).sum() / 4)][:SEARCHED_ROWS]
            if (
                feature.column
                and not feature.column.startswith(DERIVED)
                and len(levels) > 2
                and len(rows) >= FEWEST_ROWS
            ):
                goals[place] = rows
        return goals

    def _using(self, name: str | None) -> set[int]:
        return {place for place, one in enumerate(self.features) if name in one.expression.columns}

    def _members(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset(self.units.get(name, name) for name in names)

    def _search(self, propose: Shape, goal: int) -> None:
        """A relation may hide another of the same column, so the search goes on without one of its columns."""
        feature = self.features[goal]
        if any(self._is_set_by(options[0], goal) for options in self.found.values()):
            return
        banned = self._using(feature.column)
        for _ in range(MOST_RELATIONS):
            options = self._settle(propose(goal, self._goals[goal], banned))
            if options and len(exceptions := options[0].exceptions):  # a term that is seldom there may explain them
                exceptions = exceptions[~np.isnan(self.numbers[exceptions, goal])]
                rows = np.union1d(self._goals[goal], exceptions[: len(self._goals[goal]) // 10])
                options = self._settle(propose(goal, rows, banned)) or options
            if not options or self._is_set_by(options[0], goal):
                return
            best = options[0].rule
            others = [name for name in (best.column, *best.inputs) if name not in feature.expression.columns]
            banned |= self._using(others[0]) if others else set()

    def _is_set_by(self, found: Supported, goal: int) -> bool:
        rule = found.rule
        if rule.column != self.features[goal].column or not _is_final(found) or _is_rescaling(rule):
            return False
        is_open = np.isnan(rule.compute(self.sample.values, self.sample.columns))
        return len(rule.inputs) == 1 or not (is_open & ~np.isnan(self.numbers[:, goal])).any()

    def _settle(self, proposal: Proposal) -> list[Supported]:
        """The proposal's formulas, or those that are known among its columns already."""
        if not proposal:
            return []
        goal, parts = proposal[0]
        names = {name for part in [goal.expression, *parts] for name in part.columns}
        known = self.found.get(self._key(names), [])
        has_blanks = any("coalesce" in part.terms for part in parts)
        key = frozenset([goal.expression, *parts]), bool(goal.start)  # a time is exact, where its span may be rounded
        is_same = known and {known[0].rule.column, *known[0].rule.inputs} == names
        if key in self.tried or (
            known and _is_final(known[0]) and (is_same or not known[0].is_fitted) and not has_blanks
        ):
            return known
        self.tried.add(key)
        if len(names) == 2 and not goal.start and all(map(self._has_few_values, names)):
            return []
        first = self.sample.supported(goal, parts)
        if not first or (first.is_fitted and len(names) > 2 and len(self._members(names)) == 1):
            return known
        others = [self.sample.supported(*one) for one in proposal[1:MOST_DIRECTIONS] if self._can_set(one[0].column)]
        options = [one for one in (first, *others) if one and self._can_set(one.rule.column)]
        return self._take(options) or known or [first]

    def _key(self, names: Collection[str]) -> frozenset[str]:
        """Equal for the relations that differ only in a column's units."""
        return self._members(names) if len(self._members(names)) > 1 else frozenset(names)

    def _take(self, options: list[Supported]) -> list[Supported]:
        if not options:
            return []
        options = best_first(options, self.sample)
        best = options[0]
        members = self._key([best.rule.column, *best.rule.inputs])
        if known := self.found.get(members):
            options = best_first([*known, *options], self.sample)
            fewest = min(len(one.exceptions) for one in options)
            # One in which a blank counts as 0 holds in more rows.
            options.sort(key=lambda one: -one.rule.terms[:-1].count("coalesce") * (len(one.exceptions) == fewest))
        for others, own in list(self.found.items()):  # their exceptions are where a further term counts
            if others < members and len(own[0].exceptions) > len(best.exceptions):
                del self.found[others]
        self.found[members] = options
        return options

    def _can_set(self, name: str | None) -> bool:
        return name is not None and name not in self.given and not name.startswith(DERIVED)

    def _has_few_values(self, name: str) -> bool:
        counts = np.unique(self.sample.numbers[name], return_counts=True)[1]
        return len(counts) <= FEW_VALUES and counts.min() >= self.sample.least

    def _search_functions(self, *pair: str) -> None:
        """Of two columns that rise or fall together."""
        if any(self.sample.columns[name].kind == "datetime" for name in pair) or all(map(self._has_few_values, pair)):
            return
        options = []
        for source, name in (pair, pair[::-1]):
            if not self._can_set(name):
                continue
            plain = Expression.of_column(source)
            curved = [called(function, plain) for function in ("log", "sqrt", "exp")]
            curved += [called("log", plain.then("+", 1)), *(product_of([(plain, power)]) for power in (2, 3, -1))]
            goal = Feature(Expression.of_column(name), name)
            found = [one for part in [plain, *curved] if (one := self.sample.supported(goal, [part]))]
            if found:
                options.append(min(found, key=lambda one: (len(one.exceptions), one.rule.rounded, one.digits)))
        for best in self._take(options)[:1]:
            if _is_rescaling(best.rule) and not len(best.exceptions):
                (source,) = self._members(best.rule.inputs)
                self.units[best.rule.column] = source


def _is_final(found: Supported) -> bool:
    """Whether no further search could find it more exact."""
    is_plain = found.chance <= SHARP or not found.digits
    return is_plain and not len(found.exceptions) and not (found.is_fitted and len(found.rule.inputs) > 1)
