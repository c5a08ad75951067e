"""Whether the real rows bear a formula out."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.agreement import row_keys
from tabtwin.arrays import Bools, Floats, Ints, same
from tabtwin.columns.column import Values, ValuesView
from tabtwin.columns.grid import DAY, Grid
from tabtwin.rules.discovery import EVIDENCE, MOSTLY
from tabtwin.rules.discovery.constants import Addends, Settled
from tabtwin.rules.discovery.expressions import Expression, called
from tabtwin.rules.discovery.features import Feature
from tabtwin.rules.discovery.regression import FEWEST_ROWS, ROWS_A_TERM
from tabtwin.rules.formulas import evaluate
from tabtwin.rules.kinds import Columns, Formula
from tabtwin.rules.rounding import is_numeric, numbers_of, passed_on_error, result_error, rounding_error

FITTED_ROWS = 2_000
LARGEST = 1e100  # whose square is still a float
LEAST_APPLIED = 0.25  # of the rows that have a result
UNRELATED_ROWS = 500
FEW_DIGITS = 8
FEWEST_NEEDING = 3  # rows, for an input to matter
# The share of unrelated rows that may keep a formula with fitted constants, since a close regression is no rule:
# if it is exact; if it is rounded, has exceptions or weighs several columns freely;
# and if it is both of the first two, or a polynomial, or has many digits.
MOST_BY_CHANCE = (0.25, 0.1, 0.02)
MOST_POLYNOMIAL_DIGITS = 4  # with longer weights, it only imitates some other function
MOST_OF_A_LINE = 0.8  # of a straight line's error, that a rounded curve may leave
MOST_BIAS = 0.6  # of half the result's last digit, where rounded inputs are to explain the errors
SCALE_ENDS = (1, -1, 100)


@dataclass(frozen=True)
class Supported:
    rule: Formula
    exceptions: Ints  # rows of the sample
    digits: int  # of its fitted numbers
    is_fitted: bool  # whether it has a weight other than 1 and -1
    chance: float  # that an unrelated result keeps it


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Real rows in random order."""

    values: ValuesView
    columns: Columns
    people: Ints
    least: int  # people, behind anything that is passed on

    @functools.cached_property
    def numbers(self) -> Values:
        """Of the columns that have any."""
        found = {name: numbers_of(own, self.values[name]) for name, own in self.columns.items() if is_numeric(own)}
        return {name: own for name, own in found.items() if not np.isnan(own).all()}

    def of(self, expression: Expression) -> Floats:
        return evaluate(list(expression.terms), self.numbers, len(self.people))

    def holders(self, rows: Bools) -> int:
        return len(np.unique(self.people[rows]))

    def supported(self, goal: Feature, parts: Sequence[Expression]) -> Supported | None:
        """The formula that makes the goal a weighted sum of the parts, if the rows keep one. It may be cut off."""
        wanted = self.of(goal.expression)
        if np.isnan(wanted).all():
            return None
        found = self._supported(goal, parts, wanted, None)
        for function, end in zip(("max", "min"), _ends(wanted), strict=True):
            is_exact = found and not len(found.exceptions)
            if (
                parts
                and not (is_exact or goal.start)
                and self.holders(wanted == end) >= max(self.least, FEWEST_NEEDING)
            ):
                cut = self._supported(goal, parts, np.where(wanted == end, np.nan, wanted), (function, end))
                found = cut if cut and (not found or len(cut.exceptions) < len(found.exceptions) / 2) else found
        return found

    def _supported(
        self, goal: Feature, parts: Sequence[Expression], wanted: Floats, cut: tuple[str, float] | None
    ) -> Supported | None:
        addends = self._addends(goal, parts, wanted)
        settled = addends.settled() if addends else None
        if not (addends and settled):
            return None
        if cut:
            settled = replace(settled, expression=called(cut[0], settled.expression, Expression.of_number(cut[1])))
        rule = goal.formula(settled.expression)
        if not rule.inputs or rule.column in rule.inputs:
            return None
        applies = ~np.isnan(rule.compute(self.values, self.columns) + self.numbers[rule.column])
        if applies.sum() < LEAST_APPLIED * np.count_nonzero(~np.isnan(self.numbers[rule.column])):
            return None
        options = [rule]
        is_shift = len(rule.inputs) == 1 and settled.factors == [1] and len(parts[0].terms) == 1
        is_blurred = abs(settled.bias) <= MOST_BIAS * np.mean(addends.error) or addends.unit != 1
        if is_blurred and not goal.start and not (is_shift and self._have_one_grid(rule)):
            options.append(replace(rule, rounded=True))
        trials = [_Trial(self, option, settled, applies, parts) for option in options]
        # A formula is taken for a rounded one only where that explains most of its exceptions.
        for trial in sorted(trials, key=lambda trial: trial.broken.sum() * (1 + 3 * trial.rule.rounded)):
            if trial.is_believed() and not trial.tells_an_extreme():
                exceptions = np.flatnonzero(applies)[trial.broken]
                whole = replace(goal.formula(self._with_fallback(rule, settled.expression)), rounded=trial.rule.rounded)
                return Supported(whole, exceptions, sum(settled.free_digits), settled.is_fitted, trial.chance)
        return None

    def _with_fallback(self, rule: Formula, expression: Expression) -> Expression:
        """Where the arithmetic has no answer, as for a ratio to 0, the real results may all be one number."""
        results = self.numbers[rule.column]
        is_open = np.isnan(rule.compute(self.values, self.columns)) & ~np.isnan(results)
        if self.columns[rule.column].kind == "datetime" or len(usual := np.unique(results[is_open])) != 1:
            return expression
        is_passable = usual[0] == 0 or self.holders(is_open) >= self.least
        return called("coalesce", expression, Expression.of_number(usual[0])) if is_passable else expression

    def _have_one_grid(self, rule: Formula) -> bool:
        first, second = (self.columns[name].grid or Grid() for name in (rule.column, *rule.inputs))
        return first.decimals == second.decimals

    def _addends(self, goal: Feature, parts: Sequence[Expression], wanted: Floats) -> Addends | None:
        assert goal.column
        column = self.columns[goal.column]
        decimals = (column.grid or Grid()).decimals
        design = np.array([self.of(part) for part in parts]).reshape(len(parts), len(wanted)).T
        design = np.where(np.abs(design) < 1 / LARGEST, 0, design)  # its weight would overflow
        rows = np.flatnonzero(np.abs(wanted) + np.abs(design).sum(axis=1) < LARGEST)[:FITTED_ROWS]
        if len(rows) < FEWEST_ROWS:
            return None
        numbers = {name: self.numbers[name][rows] for part in parts for name in part.columns}
        blur = np.zeros((len(rows), len(parts)))
        for place, part in enumerate(parts):
            blur[:, place] = passed_on_error(list(part.terms), numbers, self.columns, design[rows, place])
        own = self.numbers[goal.column][rows]
        return Addends(
            goal=wanted[rows],
            error=rounding_error(column, 0 * own) / DAY + 1e-10 if goal.start else result_error(column, own),
            parts=parts,
            design=design[rows],
            blur=blur,
            unit=0 if goal.start or decimals is None else 10.0**-decimals,
        )


@dataclass(frozen=True)
class _Trial:
    """A formula on the rows to which it applies."""

    sample: Sample
    rule: Formula
    settled: Settled
    applies: Bools
    parts: Sequence[Expression]

    @property
    def is_curved(self) -> bool:
        return any(part.terms[-1] in ("*", "/", "^") for part in self.parts)

    @property
    def is_polynomial(self) -> bool:
        return self.is_curved and len(self.parts) > 1

    @functools.cached_property
    def values(self) -> Values:
        return {name: self.sample.values[name][self.applies] for name in [self.rule.column, *self.rule.inputs]}

    @functools.cached_property
    def broken(self) -> Bools:
        return self._broken_with({})

    def _broken_with(self, changed: Values) -> Bools:
        return self.rule.broken(self.values | changed, self.sample.columns)

    @functools.cached_property
    def chance(self) -> float:
        """That an unrelated result keeps it."""
        own = self.values[self.rule.column]
        shifts = range(1, min(UNRELATED_ROWS // len(own), len(own) // 2) + 2)
        unrelated = np.concatenate([self._broken_with({self.rule.column: np.roll(own, shift)}) for shift in shifts])
        return float(1 - unrelated.sum() / (len(unrelated) + 1))

    def is_believed(self) -> bool:
        exceptions = float(self.broken.mean())
        digits = self.settled.free_digits
        if exceptions > min(1 - MOSTLY, (1 - self.chance) / 5):
            return False
        is_fitted = self.settled.is_fitted
        looseness = (
            self.rule.rounded + bool(exceptions) + 2 * (is_fitted and (self.is_polynomial or sum(digits) > FEW_DIGITS))
        )
        is_free = any(factor % 1 for factor in self.settled.factors)
        looseness += is_free and len(self.rule.inputs) > 1 and not looseness
        if (is_fitted or self.rule.rounded) and self.chance > MOST_BY_CHANCE[min(looseness, 2)]:
            return False
        if self.is_polynomial and max(digits, default=0) > MOST_POLYNOMIAL_DIGITS:
            return False
        # A person's repeats are no further evidence, and fitted numbers suit any few values.
        own = list(self.values.values())
        cases = len(
            np.unique(row_keys(own if is_free else [self.sample.people[self.applies] + 0.0, *own])[~self.broken])
        )
        cost = np.log(10) * sum(digits) - self.broken.sum() * np.log(max(exceptions, 1e-9))
        if -cases * np.log(self.chance) - cost <= 2 * EVIDENCE:
            return False
        is_varied = len(np.unique(row_keys(own))) >= ROWS_A_TERM * (len(digits) + 1)
        return is_varied and all(map(self._matters, self.rule.inputs)) and not self._imitates_a_line()

    def _imitates_a_line(self) -> bool:
        """Over a short range any curve is straight, and rounded inputs leave room enough to pass for one."""
        if not (self.rule.rounded and self.settled.is_fitted and self.is_curved and len(self.rule.inputs) > 1):
            return False
        result, *inputs = (np.nan_to_num(self.sample.numbers[name][self.applies][~self.broken]) for name in self.values)
        design = np.column_stack([own - own.mean() for own in inputs])
        straight = result - design @ np.linalg.lstsq(design, result - result.mean(), rcond=None)[0]
        curved = result - self.rule.compute(self.values, self.sample.columns)[~self.broken]
        return bool(curved.std() > MOST_OF_A_LINE * straight.std())

    def _matters(self, name: str) -> bool:
        """A term that is lost in the rounding is no part of the rule, and a weight that few people fix is theirs."""
        own = self.values[name]
        is_needed = self._broken_with({name: np.roll(own, 1)}) & ~self.broken
        levels, counts = np.unique(own, return_counts=True)
        people = self.sample.people[self.applies][~same(own, levels[counts.argmax()]) & ~self.broken]
        least = self.sample.least if self.settled.free_digits else 0
        return bool(is_needed.sum() >= FEWEST_NEEDING and len(np.unique(people)) >= least)

    def tells_an_extreme(self) -> bool:
        """The constants of a scale that starts at the least value, or ends at the greatest, are one person's own."""
        if len(self.rule.inputs) > 1 or max(self.settled.free_digits, default=0) <= 1:
            return False
        anchors = (0, *SCALE_ENDS) if self.settled.constant else SCALE_ENDS
        for name in self.values:
            own = self.sample.numbers[name]
            if any(end in anchors and self.sample.holders(own == end) < self.sample.least for end in _ends(own)):
                return True
        return False


def _ends(numbers: Floats) -> tuple[float, float]:
    return float(np.nanmin(numbers)), float(np.nanmax(numbers))
