"""Facts about a row's quantities: sums, products, monotone recodings and orders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats
from tabtwin.association import unit_ranks
from tabtwin.auditing.facts.cells import Cells
from tabtwin.auditing.facts.fact import Fact
from tabtwin.auditing.facts.relations import are_across
from tabtwin.auditing.facts.sheet import EVIDENCE, EXACT, FEWEST_CASES, MOSTLY, TELLING, Sheet
from tabtwin.schema.rule_names import in_rule

MOST_QUANTITIES = 60
FITTED_ROWS = 400
ROWS_A_TERM = 4
MOST_TERMS = 12
TRIMMINGS = 2  # refits without the rows that fit worst
MANY_VALUES = 20  # from which whole numbers may be rounded ones
TOLERANCE = 0.1  # of a column's deviation: the most that rounding may explain
MONOTONE = 0.999  # Spearman's correlation
MOST_ORDERS = 40


def quantity_facts(sheet: Sheet, columns: Sequence[Cells]) -> Iterator[Fact]:
    quantities = [one for one in columns if one.is_quantity and one.distinct > 1 and not sheet.may_be_invented(one)]
    quantities = quantities[:MOST_QUANTITIES]
    if len(quantities) < 2:
        return
    explained: list[set[Cells]] = []
    for is_product in (False, True):
        for formula in _formulas(sheet, quantities, is_product=is_product):
            about = [formula.result, *formula.terms]
            if are_across(about) and formula.is_plausible and not any(known <= set(about) for known in explained):
                known, holds = formula.tested(slice(None))
                rule = "" if any(cells.origin for cells in about) else formula.rule
                least = MOSTLY if formula.is_plain else 2 * EXACT - 1
                facts = sheet.fact("formula", about, formula.claim, known, holds, least=least, rule=rule)
                explained += [set(about)] * len(facts)
                yield from facts
    yield from _recodings(sheet, quantities, explained)
    yield from _orders(sheet, [cells for cells in quantities if not cells.is_total], explained)


def _scaled(cells: Cells, rows: np.ndarray | slice, *, is_product: bool) -> tuple[Floats, Floats]:
    """The numbers, or their logarithms, and how far rounding may have moved each."""
    numbers = cells.numbers[rows]
    slack = np.full(len(numbers), cells.step / 2 * (cells.step < 1 or cells.distinct > MANY_VALUES))
    if not is_product:
        return numbers, slack
    numbers = np.where(numbers > slack, numbers, np.nan)
    return np.log(numbers), slack / (numbers - slack)


@dataclass(frozen=True)
class _Formula:
    result: Cells
    terms: dict[Cells, float]
    constant: float
    is_product: bool
    is_rounded: bool  # else it is exact in the real rows, and rounding excuses nothing

    def errors(self, rows: np.ndarray | slice) -> tuple[Floats, Floats]:
        """Each row's, and what rounding allows."""
        errors, slack = _scaled(self.result, rows, is_product=self.is_product)
        slack = (
            slack * (1 if self.is_rounded else 0.5)
            + 1e-6 * np.abs(errors) * (not self.result.values.dtype.is_temporal())
            + 1e-6
        )
        for cells, weight in self.terms.items():
            values, own = _scaled(cells, rows, is_product=self.is_product)
            errors = errors - weight * values
            slack = slack + abs(weight) * own * self.is_rounded
        return np.abs(errors - self.constant), slack

    def tested(self, rows: np.ndarray | slice) -> tuple[Bools, Bools]:
        errors, slack = self.errors(rows)
        known = ~np.isnan(errors)
        return known, errors[known] <= 1.5 * slack[known]

    @property
    def is_plain(self) -> bool:
        return all(abs(weight) == 1 for weight in self.terms.values())

    @property
    def is_plausible(self) -> bool:
        """A few groups' totals fit anything, so they count only in plain sums."""
        totals = [cells for cells in (self.result, *self.terms) if cells.is_total]
        return not totals or (self.is_plain and not self.is_product and len(totals) <= len(self.terms))

    def _text(self, names: list[str]) -> str:
        weights = [float(f"{weight:.3g}") for weight in self.terms.values()]
        terms = sorted(zip(weights, names[1:], strict=True), key=lambda term: term[0] < 0)
        if self.is_product:
            parts = [
                f"{'*' if power > 0 else '/'} {name}{f'^{abs(power):g}' * (abs(power) != 1)}" for power, name in terms
            ]
            return f"{names[0]} = " + " ".join([f"{np.exp(self.constant):.3g}", *parts]).removeprefix("1 * ")
        parts = [
            f"{'+' if weight > 0 else '-'} {f'{abs(weight):g} * ' * (abs(weight) != 1)}{name}" for weight, name in terms
        ]
        if constant := round(self.constant, max(round(-np.log10(self.result.step or 1e-6)) - 1, 0)):
            parts.append(f"{'+' if constant > 0 else '-'} {abs(constant):g}")
        return f"{names[0]} = " + " ".join(parts).removeprefix("+ ")

    @property
    def claim(self) -> str:
        text = self._text([cells.name for cells in (self.result, *self.terms)])
        return text + ", roughly," * (self.is_rounded and not self.is_plain)

    @property
    def rule(self) -> str:
        """A rule has no powers, and takes dates only through its own functions."""
        columns = [self.result, *self.terms]
        is_spelled = all(np.isclose(float(f"{weight:.3g}"), weight, 1e-7, 0) for weight in self.terms.values())
        is_exact = self.is_plain or (is_spelled and not (self.is_product or self.is_rounded))
        is_plain = is_exact and not any(cells.values.dtype.is_temporal() for cells in columns)
        return self._text([in_rule(cells.name) for cells in columns]) if is_plain else ""


def _formulas(sheet: Sheet, quantities: list[Cells], *, is_product: bool) -> Iterator[_Formula]:
    """Each column is regressed on the earlier ones that are no formula themselves."""
    quantities = [cells for cells in quantities if not (is_product and cells.values.dtype.is_temporal())]
    if not quantities:
        return
    matrix = np.column_stack([_scaled(cells, sheet.sample, is_product=is_product)[0] for cells in quantities])
    filled = ~np.isnan(matrix)
    basis: list[int] = []
    for place, cells in enumerate(quantities):
        rows = filled[:, place]
        usable: list[int] = []
        for other in sorted(basis, key=lambda other: -filled[rows, other].sum()):
            if (rows & filled[:, other]).sum() >= max(ROWS_A_TERM * len(usable) + FEWEST_CASES, rows.sum() / 2):
                rows = rows & filled[:, other]
                usable.append(other)
        chosen = np.flatnonzero(rows)[:FITTED_ROWS]
        terms = {quantities[other]: matrix[chosen, other] for other in sorted(usable)}
        formula = _fitted(cells, matrix[chosen, place], terms, is_product=is_product) if terms else None
        if formula and _is_exact(formula, sheet):
            yield formula
        else:
            basis.append(place)


def _fitted(result: Cells, goal: Floats, terms: dict[Cells, Floats], *, is_product: bool) -> _Formula | None:
    """By trimmed least squares, and again without the terms that add no more than the error."""
    for _ in range(2):
        design = np.column_stack(list(terms.values()))
        means = design.mean(axis=0)
        deviations = np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), np.inf)  # a constant explains nothing
        design = np.column_stack([(design - means) / deviations, np.ones(len(goal))])
        kept = np.ones(len(goal), bool)
        for _ in range(TRIMMINGS + 1):
            weights = np.linalg.lstsq(design[kept], goal[kept], rcond=1e-9)[0]
            errors = np.abs(goal - design @ weights)
            error = np.quantile(errors, MOSTLY)
            kept = errors <= 2 * error
        matters = np.abs(weights[:-1]) > 2 * error + 1e-3 * goal.std() * is_product + 1e-7 * goal.std()
        if error > TOLERANCE * goal.std() or not goal.std() or not matters.any():
            return None
        slopes = dict(zip(terms, weights[:-1] / deviations, strict=True))
        terms = {cells: values for (cells, values), is_kept in zip(terms.items(), matters, strict=True) if is_kept}
    if len(terms) > MOST_TERMS or len(terms) <= is_product:
        return None
    slopes = {
        cells: round(slope) if abs(slope - round(slope)) < 2e-3 * abs(slope) else slope
        for cells, slope in slopes.items()
        if cells in terms
    }
    constant = np.median(goal - sum(slopes[cells] * values for cells, values in terms.items()))
    return _Formula(result, slopes, float(constant), is_product, bool(error > 1e-7 * goal.std()))


def _is_exact(formula: _Formula, sheet: Sheet) -> bool:
    """Also where the result is not its commonest value, since mostly 0 is no formula."""
    result = formula.result
    rows = sheet.sample[result.codes[sheet.sample] != result.counts.argmax()]
    known, holds = formula.tested(rows)
    # Free weights fit any few values, however many rows repeat them.
    values = len(np.unique(result.codes[rows[known]]))
    if known.sum() < FEWEST_CASES or (not formula.is_plain and values < ROWS_A_TERM * len(formula.terms)):
        return False
    deviation = np.std(_scaled(result, rows[known], is_product=formula.is_product)[0])
    slack = np.median(formula.errors(rows[known])[1])
    return bool(holds.mean() >= MOSTLY and slack <= TOLERANCE * deviation + 1e-5)


def _recodings(sheet: Sheet, quantities: list[Cells], explained: list[set[Cells]]) -> Iterator[Fact]:
    """Such as a logarithm. A twin's value must lie between those of its real neighbours."""
    columns = [cells for cells in quantities if cells.distinct > MANY_VALUES and not cells.origin]
    if len(columns) < 2:
        return
    ranks = unit_ranks([cells.numbers[sheet.sample] for cells in columns])
    likeness = ranks @ ranks.T
    recoded = set()
    for first, second in np.argwhere(np.triu(np.abs(likeness) > MONOTONE, 1)):
        source, result = columns[first], columns[second]
        if second in recoded or {source, result} in explained:
            continue
        recoded.add(second)
        x, y = source.numbers, np.sign(likeness[first, second]) * result.numbers
        known = ~np.isnan(x + y)
        real_x, real_y = (np.sort(own[source.real][known[source.real]]) for own in (x, y))
        edges = np.concatenate([[-np.inf], real_y, [np.inf]])
        slack = TOLERANCE * real_y.std()
        low, high = edges[np.searchsorted(real_x, x[known])], edges[np.searchsorted(real_x, x[known], "right") + 1]
        holds = (y[known] >= low - slack) & (y[known] <= high + slack)
        yield from sheet.fact(
            "formula", [result, source], f"{result.name} is a recoding of {source.name}", known, holds
        )


def _orders(sheet: Sheet, quantities: list[Cells], explained: list[set[Cells]]) -> Iterator[Fact]:
    """Those that unrelated columns would often break."""
    matrix = np.array([cells.numbers[sheet.sample] for cells in quantities])
    shuffled = np.roll(matrix, 1, axis=-1)
    found = []
    for place, low in enumerate(quantities):
        cases = (~np.isnan(matrix + matrix[place])).sum(axis=1)
        by_chance = (matrix[place] > shuffled).sum(axis=1) / (~np.isnan(shuffled + matrix[place])).sum(axis=1).clip(1)
        is_kept = (matrix[place] > matrix).sum(axis=1) <= (1 - EXACT) * cases
        for other in np.flatnonzero(is_kept & (by_chance > TELLING) & (by_chance * cases > EVIDENCE)):
            high = quantities[other]
            is_comparable = low.values.dtype.is_temporal() == high.values.dtype.is_temporal()
            if other != place and is_comparable and are_across([low, high]) and {low, high} not in explained:
                found.append((by_chance[other], low, high))
    for _, low, high in sorted(found, key=lambda one: -one[0])[:MOST_ORDERS]:
        known = ~np.isnan(low.numbers + high.numbers)
        holds = low.numbers[known] <= high.numbers[known] + 1e-7 * np.abs(high.numbers[known]) * (high.step == 0)
        rule = "" if low.origin or high.origin else f"{in_rule(low.name)} <= {in_rule(high.name)}"
        yield from sheet.fact("order", [low, high], f"{low.name} <= {high.name}", known, holds, rule=rule)
