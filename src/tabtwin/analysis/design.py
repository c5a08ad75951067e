"""A formula's design matrix. The real rows settle the labels' levels, so that a twin gets the same terms."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.analysis.formula import MAX_TERMS, Factor, ModelFormula, Term
from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.errors import TabtwinError, listing, unknown

INTERCEPT = "Intercept"
FEWEST_PEOPLE = 5  # of a label; a report names no rarer one, so their rows are left out


@dataclass(frozen=True, kw_only=True)
class DesignMatrices:
    """Of the rows that have every value."""

    names: list[str]
    design: Floats
    outcome: Floats
    duration: Floats | None
    people: Ints
    rows: Ints  # of the frame


@dataclass(frozen=True)
class FormulaDesign:
    formula: ModelFormula
    levels: dict[Factor, list[str]]  # of each categorical factor; the first is the reference
    event: str | None  # the outcome's label that counts as 1

    @classmethod
    def of(cls, formula: ModelFormula, real: pl.DataFrame, people: Ints) -> "FormulaDesign":
        factors = {factor for term in formula.terms for factor in term}
        levels = {
            one: common_labels(real[one.column], people) for one in factors if _is_categorical(one, real[one.column])
        }
        design = cls(formula, levels, event_label(formula, real[formula.outcome.column]))
        width = sum(math.prod(len(design._coded_levels(factor, term)) for factor in term) for term in formula.terms)
        if width > MAX_TERMS:
            raise TabtwinError(f"Its labels make {width:,} terms; the limit is {MAX_TERMS}.")
        return design

    def matrices(self, frame: pl.DataFrame, people: Ints, is_used: Bools | bool = True) -> DesignMatrices:
        formula = self.formula
        columns = {} if formula.family == "cox" else {INTERCEPT: np.ones(frame.height)}
        for term in formula.terms:
            for parts in itertools.product(*(self._coded(factor, term, frame).items() for factor in term)):
                columns[":".join(title for title, _ in parts)] = np.prod([values for _, values in parts], axis=0)
        outcomes = frame[formula.outcome.column]
        outcome = as_numbers(formula.outcome, outcomes) if self.event is None else has_label(outcomes, self.event)
        duration = as_numbers(formula.duration, frame[formula.duration.column]) if formula.duration else None
        design = np.column_stack(list(columns.values()))
        kept = np.isfinite(design).all(axis=1) & np.isfinite(outcome if duration is None else outcome + duration)
        kept &= is_used
        return DesignMatrices(
            names=list(columns),
            design=design[kept],
            outcome=outcome[kept],
            duration=None if duration is None else duration[kept],
            people=people[kept],
            rows=np.flatnonzero(kept),
        )

    def _coded_levels(self, factor: Factor, term: Term) -> dict[str, str]:
        """Each column's title, with its level. As in R, the reference is left out if the rest of the term is there."""
        if factor not in self.levels:
            return {factor.title: ""}
        rest = set(term) - {factor}
        if not rest or rest in map(set, self.formula.terms):
            return {f"{factor.title}[T.{level}]": level for level in self.levels[factor][1:]}
        return {f"{factor.title}[{level}]": level for level in self.levels[factor]}

    def _coded(self, factor: Factor, term: Term, frame: pl.DataFrame) -> dict[str, Floats]:
        values = frame[factor.column]
        if factor not in self.levels:
            return {factor.title: as_numbers(factor, values)}
        texts = as_labels(values)
        known = texts.set(~texts.is_in(self.levels[factor]).fill_null(False), None)
        return {title: has_label(known, level) for title, level in self._coded_levels(factor, term).items()}


def _is_categorical(factor: Factor, values: pl.Series) -> bool:
    is_quantity = values.dtype.is_numeric() or values.dtype.is_temporal()
    return factor.function == "C" or not (is_quantity or factor.function)


def as_labels(values: pl.Series) -> pl.Series:
    texts = values.cast(pl.String)
    if values.dtype == pl.Boolean:
        return texts.str.to_titlecase()
    return texts.str.strip_suffix(".0") if values.dtype.is_float() else texts


def has_label(values: pl.Series, label: str) -> Floats:
    return np.asarray((as_labels(values) == label).cast(pl.Float64).to_numpy())


def common_labels(values: pl.Series, people: Ints) -> list[str]:
    holders = pl.DataFrame({"level": values, "person": people}).drop_nulls().group_by("level").n_unique()
    common = holders.filter(pl.col("person") >= FEWEST_PEOPLE)["level"].sort()
    if len(common) < 2:
        raise TabtwinError(f"Column {values.name!r} needs two labels that {FEWEST_PEOPLE} people have.")
    return as_labels(common).to_list()


def as_numbers(factor: Factor, values: pl.Series) -> Floats:
    """A date or a duration counts in days."""
    if values.dtype in (pl.Date, pl.Datetime):
        values = values.dt.epoch("s") / 86_400
    elif values.dtype.is_temporal():
        values = values.cast(pl.Duration).dt.total_seconds() / 86_400
    elif not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null)):
        raise TabtwinError(f"Column {factor.column!r} holds labels, where a number is needed.")
    numbers = np.asarray(values.cast(pl.Float64).to_numpy())
    with np.errstate(all="ignore"):
        return np.log(numbers) if factor.function == "log" else numbers**2 if factor.function == "square" else numbers


def event_label(formula: ModelFormula, outcomes: pl.Series) -> str | None:
    """The named value or, of two, the later in order: 1, true or yes."""
    if formula.event is None and formula.family not in ("logit", "cox", "km"):
        return None
    labels: list[str] = as_labels(outcomes.drop_nulls().unique().sort()).to_list()
    if formula.event is not None:
        named = formula.event.title() if outcomes.dtype == pl.Boolean else formula.event
        if named not in labels:
            raise unknown(f"value of {outcomes.name}", named, labels)
        return named
    if formula.duration and labels in (["1"], ["True"]):  # nobody is censored
        return labels[0]
    if len(labels) != 2:
        raise TabtwinError(
            f"Column {outcomes.name!r} has {len(labels):,} values ({listing(labels, 4)}), and an event needs two. "
            f"Name the one that counts, as in {outcomes.name} = VALUE."
        )
    return labels[1]
