"""The ways in which a column of a history is drawn. Each maps it to variables, and back.

| A column that | is | and drawn as |
|---|---|---|
| often stays as it was | `Sticky` | a new value, or a code for "stays" or "goes back" |
| follows other values closely | `Anchored` | its distance from their sum |
| is an age in whole units | `Ageing` | nothing: it turns on each person's own day |
| has a scale for each label | `Scaled` | its rank on that scale |
| is invented, and repeats | `Repeated` | whether it is filled, and whether it is new |
| is any other | `Plain` | itself |
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng, positions
from tabtwin.columns.bins import Bins
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, Values
from tabtwin.columns.grid import Grid, find_grid
from tabtwin.linked.names import PHASE, drawn, earlier, first, fresh, latest
from tabtwin.linked.stage import Variables
from tabtwin.model.variables import Variable, VariableMap
from tabtwin.rules.across import change, label_column, number_column, previous
from tabtwin.rules.enforcement import filled_from
from tabtwin.schema.spec import INVENTED

# Codes among a variable's quantities. Those past them stand for the column's own codes for missing.
CODE_UNIT = -1e290
STAYS, RETURNS, FRESH = CODE_UNIT * np.arange(1, 4)
FIRST_OWN_CODE = 4
RANK_DECIMALS = 6
SIGNIFICANT_DIGITS = 11


@dataclass(frozen=True)
class Plain:
    form: Literal["plain"] = field(default="plain", kw_only=True)
    column: str

    def variables(self, real: Values, table: VariableMap, rng: Rng) -> Variables:
        column = table.columns[self.column]
        if column.kind in INVENTED:
            return [(label_column(drawn(self.column), 1), real[self.column])]
        return [(replace(column, name=drawn(self.column), bounds=None), real[self.column])]

    def decode(self, values: Values, table: VariableMap, rng: Rng) -> Floats:
        return values[drawn(self.column)]


@dataclass(frozen=True)
class Repeated:
    form: Literal["repeated"] = field(default="repeated", kw_only=True)
    column: str

    def variables(self, real: Values, table: VariableMap, rng: Rng) -> Variables:
        return [(label_column(drawn(self.column), 2), real[self.column] + real[change(self.column)])]

    def decode(self, values: Values, table: VariableMap, rng: Rng) -> Floats:
        return values[drawn(self.column)] * 0


@dataclass(frozen=True)
class Sticky:
    form: Literal["sticky"] = field(default="sticky", kw_only=True)
    column: str
    returns: bool = False

    def variables(self, real: Values, table: VariableMap, rng: Rng) -> Variables:
        column = table.columns[self.column]
        values = real[self.column]
        stays, returns = self.codes(column)
        coded = np.where(values == real[earlier(self.column)], returns, values) if self.returns else values
        coded = np.where(values == real[latest(self.column)], stays, coded)
        if column.grid is None:
            return [(label_column(drawn(self.column), int(returns) + 1), coded)]
        return [(number_column(drawn(self.column), column.grid, np.append(column.codes, [STAYS, RETURNS])), coded)]

    def decode(self, values: Values, table: VariableMap, rng: Rng) -> Floats:
        coded = values[drawn(self.column)]
        stays, returns = self.codes(table.columns[self.column])
        decoded = np.where(coded == stays, values[latest(self.column)], coded)
        if self.returns:
            before = values[earlier(self.column)]
            decoded = np.where(
                coded == returns, np.where(np.isnan(before), values[latest(self.column)], before), decoded
            )
        is_open = np.isnan(decoded) & ~np.isnan(coded)
        decoded[is_open] = table.marginals[Variable(self.column)].draw_except(np.nan, int(is_open.sum()), rng)
        return decoded

    def copies(self, table: VariableMap) -> dict[float, str]:
        stays, returns = self.codes(table.columns[self.column])
        return {stays: latest(self.column), returns: earlier(self.column)}

    def codes(self, column: Column) -> tuple[float, float]:
        if isinstance(column.codec, LabelCodec):
            return len(column.codec.labels), len(column.codec.labels) + 1
        return STAYS, RETURNS


@dataclass(frozen=True, kw_only=True)
class Anchored:
    """The anchor is `base`, plus each of `added` times its factor. An empty one of those adds nothing."""

    form: Literal["anchored"] = "anchored"
    column: str
    base: str
    added: list[str] = field(default_factory=list)
    factors: list[float] = field(default_factory=list)
    signed_by: str | None = None  # a label that says whether they are added or taken away
    signs: list[float] = field(default_factory=list)  # for each of its codes
    resets: bool = False  # a fall is a new start, as of the time in a job
    has_fresh: bool = False  # whether new starts have a variable of their own

    @property
    def inputs(self) -> list[str]:
        return [self.base, *self.added, *([self.signed_by] if self.signed_by else [])]

    @property
    def is_step(self) -> bool:
        return self.base == latest(self.column)

    def anchor(self, values: Values, table: VariableMap) -> Floats:
        def quantities(name: str) -> Floats:
            return table.columns[name].quantities(values[name]) if name in table.columns else values[name]

        amounts = np.zeros(len(values[self.base]))
        for name, factor in zip(self.added, self.factors, strict=True):
            amounts += factor * np.nan_to_num(quantities(name))
        if self.signed_by:
            amounts *= np.append(self.signs, 0)[positions(values[self.signed_by], np.arange(len(self.signs) + 0.0))]
        return (table.columns[self.column].grid or Grid()).snap(quantities(self.base) + amounts)

    def residuals(self, real: Values, table: VariableMap) -> tuple[Floats, Bools]:
        """NaN where the column has no quantity; and which rows start afresh."""
        column = table.columns[self.column]
        values = column.quantities(real[self.column])
        anchor = self.anchor(real, table)
        is_fresh = ~np.isnan(values) & (np.isnan(anchor) | (self.resets & (values < real[self.base])))
        return Grid(finest_decimals(column, values)).snap(values - anchor), is_fresh

    def variables(self, real: Values, table: VariableMap, rng: Rng) -> Variables:
        column = table.columns[self.column]
        residuals, is_fresh = self.residuals(real, table)
        grid = find_grid(residuals[~is_fresh])
        coded = np.where(is_fresh, FRESH, _with_own_codes(residuals, real[self.column], column))
        variables = [(number_column(drawn(self.column), grid, np.append(_own_codes(column), FRESH)), coded)]
        if self.has_fresh:
            starts = np.where(is_fresh, real[self.column], np.nan)
            variables.append((number_column(fresh(self.column), column.grid), starts))
        return variables

    def decode(self, values: Values, table: VariableMap, rng: Rng) -> Floats:
        column = table.columns[self.column]
        coded = values[drawn(self.column)]
        sums = (column.grid or Grid()).snap(self.anchor(values, table) + np.where(coded > CODE_UNIT, coded, np.nan))
        if self.has_fresh:
            sums = np.where(np.isnan(sums), values[fresh(self.column)], sums)
        return _without_own_codes(filled_from(table.column_marginal(self.column), sums, rng), coded, column)


@dataclass(frozen=True, kw_only=True)
class Ageing:
    form: Literal["ageing"] = "ageing"
    column: str
    time: str
    rate: float  # of the column, for each unit of the time

    def variables(self, real: Values, table: VariableMap, rng: Rng) -> Variables:
        return [(label_column(drawn(self.column), 1), real[self.column] * 0)]

    def decode(self, values: Values, table: VariableMap, rng: Rng) -> Floats:
        grid = table.columns[self.column].grid or Grid()
        grown = self.rate * (values[self.time] - values[first(self.time)]) + (values[PHASE] - 0.5) * grid.width
        ages = np.fmax(grid.snap(values[first(self.column)] + grown), values[latest(self.column)])
        return filled_from(table.column_marginal(self.column), ages, rng) + values[drawn(self.column)]


@dataclass(frozen=True)
class Scaled:
    form: Literal["scaled"] = field(default="scaled", kw_only=True)
    column: str
    is_sticky: bool = False
    returns: bool = False

    def variables(self, real: Values, table: VariableMap, rng: Rng) -> Variables:
        column = table.columns[self.column]
        start, end = scale_ranks(self.column, real, table)
        ranks = Grid(RANK_DECIMALS).snap(start + rng.random(len(start)) * (end - start))
        coded = _with_own_codes(ranks, real[self.column], column)
        codes = _own_codes(column)
        for code, name in self._copies.items():
            coded = np.where(real[self.column] == real[name], code, coded)
            codes = np.append(codes, code)
        return [(number_column(drawn(self.column), Grid(RANK_DECIMALS), codes), coded)]

    def decode(self, values: Values, table: VariableMap, rng: Rng) -> Floats:
        coded = values[drawn(self.column)]
        quantities = np.empty(len(coded))
        # A copy with nothing to copy is a value like any other.
        ranks = np.where(coded > CODE_UNIT, coded, rng.random(len(coded))).clip(0, 1)
        for bins, rows in _scales(self.column, values, table):
            quantities[rows] = bins.quantile(ranks[rows])
        for code, name in self._copies.items():
            copied = np.where(np.isnan(values[name]), values[latest(self.column)], values[name])
            quantities = np.where((coded == code) & ~np.isnan(copied), copied, quantities)
        return _without_own_codes(quantities, coded, table.columns[self.column])

    @property
    def _copies(self) -> dict[float, str]:
        copies = {RETURNS: earlier(self.column)} if self.returns else {}
        return copies | ({STAYS: latest(self.column)} if self.is_sticky else {})


Coding = Plain | Repeated | Sticky | Anchored | Ageing | Scaled


def inputs_of(coding: Coding, table: VariableMap) -> list[str]:
    """What must be decoded first."""
    if isinstance(coding, Scaled):
        return [table.scales[coding.column].source]
    return coding.inputs if isinstance(coding, Anchored) else []


def previous_residuals(codings: Sequence[Coding], known: Values, table: VariableMap) -> Values:
    """For each column that is anchored within its row, how far off it was in the row before."""
    residuals = {}
    for coding in codings:
        if isinstance(coding, Anchored) and all(previous(name) in known for name in [coding.column, *coding.inputs]):
            before = {name: known[previous(name)] for name in [coding.column, *coding.inputs]}
            residuals[previous(drawn(coding.column))] = coding.residuals(before, table)[0]
    return residuals


def finest_decimals(column: Column, values: Floats) -> int:
    """A column's own or, for one of full precision, as many as leave out the noise of arithmetic."""
    decimals = (column.grid or Grid()).decimals
    largest = float(np.nanmax(np.abs(values), initial=1e-200))
    return int(np.clip(SIGNIFICANT_DIGITS - np.log10(largest), -200, 200)) if decimals is None else decimals


def scale_ranks(name: str, values: Values, table: VariableMap) -> tuple[Floats, Floats]:
    """The interval of each quantity's ranks, on its label's scale if it has one."""
    quantities = table.columns[name].quantities(values[name])
    ranks = np.full((2, len(quantities)), np.nan)
    for bins, rows in _scales(name, values, table):
        rows = rows & ~np.isnan(quantities)
        ranks[:, rows] = bins.ranks(quantities[rows], quantities[rows])
    return ranks[0], ranks[1]


def _scales(name: str, values: Values, table: VariableMap) -> Iterator[tuple[Bins, Bools]]:
    groups: Ints = np.full(len(values[drawn(name) if drawn(name) in values else name]), -1)
    if scales := table.scales.get(name):
        groups = positions(values[scales.source], scales.keys)
        yield from ((scales.bins[group], groups == group) for group in np.unique(groups[groups >= 0]))
    if (bins := table.marginals[Variable(name)].bins) and (groups < 0).any():
        yield bins, groups < 0


def _own_codes(column: Column) -> Floats:
    return CODE_UNIT * (FIRST_OWN_CODE + np.arange(len(column.codes)))


def _with_own_codes(coded: Floats, values: Floats, column: Column) -> Floats:
    at = positions(values, column.codes)
    return np.where(at < 0, coded, CODE_UNIT * (FIRST_OWN_CODE + at))


def _without_own_codes(quantities: Floats, coded: Floats, column: Column) -> Floats:
    at = positions(coded, np.append(_own_codes(column), np.nan))
    return np.where(at < 0, quantities, np.append(column.codes, np.nan)[at])
