"""Completing rows of which some columns are known.

The known values are the generator's context. Where it cannot simply start from them, its draws come with weights, and
each row keeps one of several candidates. That is slow, so rows first take what `matching` can find for them.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints, Range, Rng, pick
from tabtwin.columns.codecs import UNSEEN, LabelCodec
from tabtwin.columns.column import Values
from tabtwin.columns.marginal import Marginal
from tabtwin.errors import TabtwinError
from tabtwin.methods.protocol import Context, Draw
from tabtwin.methods.registry import method_named
from tabtwin.model.matching import COMMON_SHARE, matched_draws
from tabtwin.model.sampling import BLOCK_ROWS, typed_rows
from tabtwin.model.table_model import TableModel
from tabtwin.model.uniqueness import kept_unique, redraw_repeats
from tabtwin.model.variables import VariableMap
from tabtwin.threads import parallel_map, serial_blas

MOST_CANDIDATES = 64  # for each row, at first
FURTHER_CANDIDATES = (64, 1_024, 16_384)  # for the rows that found none
LARGEST_BIAS = 0.03  # of picking among K candidates, which is about the weights' relative variance over K
PILOT_ROWS = 48
PILOT_CANDIDATES = 16
NEIGHBOURHOOD = 0.01  # in ranks, either side of a known quantity that is too rare to be drawn itself
MATCHED_ROWS = 200_000  # at once, which bounds the memory
LEAST_WEIGHT = 1e-300


def complete_rows(model: TableModel, typed: pl.DataFrame, seed: int, real_rows: int | None) -> pl.DataFrame:
    """With no number of `real_rows`, as for histories, the unique rules do not hold."""
    rng = np.random.default_rng(seed)
    known = known_values(model, typed)
    completed: Values = {name: np.empty(typed.height) for name in model.columns}
    with serial_blas():
        completion = Completion(model, known, model.variables.context_of_values(known), completed)
        for start in range(0, typed.height, MATCHED_ROWS):
            completion.fill(np.arange(start, min(start + MATCHED_ROWS, typed.height)), rng)
        rules = kept_unique(model.rules.unique, typed.height, real_rows) if real_rows else []
        redraw_repeats(rules, completed, lambda rows: completion.fill(rows, rng))
    return typed_rows(model, completed, places=np.arange(typed.height), seed=seed, rng=rng, known=typed)


def uncompleted(row: int) -> TabtwinError:
    return TabtwinError(
        f"Row {row + 1} of the known columns cannot be completed: the model has no row like it. Check it against the "
        "rules, and for empty cells in columns that are never empty."
    )


def known_values(model: TableModel, typed: pl.DataFrame) -> Values:
    known = {name: model.columns[name].codec.encode(typed[name]) for name in typed.columns}
    for name, codes in known.items():
        if isinstance(model.columns[name].codec, LabelCodec) and (codes == UNSEEN).any():
            label = typed[name][int(np.argmax(codes == UNSEEN))]
            raise TabtwinError(f"Column {name!r} has the value {label!r}, which the model does not know.")
    return known


@dataclass(frozen=True)
class Completion:
    """Each method takes some row numbers. Those that write into `completed` return the rows that are still open."""

    model: TableModel
    known: Values
    context: Context
    completed: Values

    def fill(self, rows: Ints, rng: Rng) -> None:
        candidates = self._candidates_needed(rows, rng)
        rows = self._fill_by_matching(rows, candidates, rng)
        for count in (candidates, *FURTHER_CANDIDATES):
            rows = self._fill_by_weight(rows, count, rng, is_last=count == FURTHER_CANDIDATES[-1])

    def _candidates_needed(self, rows: Ints, rng: Rng) -> int:
        """One where a row's candidates all weigh the same, and more the more they differ."""
        if len(rows) <= PILOT_ROWS or not method_named(self.model.method).uses_context:
            return MOST_CANDIDATES
        _, weights = self._candidates(rng.choice(rows, PILOT_ROWS), PILOT_CANDIDATES, rng)
        relative = weights / np.maximum(weights.mean(axis=0), LEAST_WEIGHT)
        return min(max(math.ceil(relative.var(axis=0).mean() / LARGEST_BIAS), 1), MOST_CANDIDATES)

    def _fill_by_matching(self, rows: Ints, cost: int, rng: Rng) -> Ints:
        is_exact = all(np.array_equal(*wanted.take(rows), equal_nan=True) for wanted in self.context.values())
        if not self.context or not is_exact:
            return rows
        wanted = {position: own.low[rows] for position, own in self.context.items()}
        served, draws = matched_draws(self.model, wanted, cost, rng)
        known = {name: column[rows[served]] for name, column in self.known.items()}
        values, weights = self.model.finish(Draw.unweighted(draws), rng, known)
        for name, column in values.items():
            self.completed[name][rows[served]] = column
        return np.delete(rows, served[weights > 0])

    def _fill_by_weight(self, rows: Ints, candidates: int, rng: Rng, *, is_last: bool) -> Ints:
        def fill_block(job: tuple[Ints, Rng]) -> Ints:
            block, stream = job
            values, weights = self._candidates(block, candidates, stream)
            best = weights.max(axis=0)
            if is_last and not best.all():
                raise uncompleted(int(block[best == 0][0]))
            chosen = pick(weights / np.maximum(best, LEAST_WEIGHT), stream) * len(block) + np.arange(len(block))
            for name, column in values.items():
                self.completed[name][block] = column[chosen]
            return np.asarray(block[best == 0])

        size = max(BLOCK_ROWS // candidates, 1)
        blocks = [rows[start : start + size] for start in range(0, len(rows), size)]
        return np.concatenate([rows[:0], *parallel_map(fill_block, zip(blocks, rng.spawn(len(blocks)), strict=True))])

    def _candidates(self, rows: Ints, count: int, rng: Rng) -> tuple[Values, Floats]:
        """The candidates' columns, and their weights shaped (count, rows)."""
        repeated = np.tile(rows, count)
        context = widened(
            self.model.variables, {position: one.take(repeated) for position, one in self.context.items()}
        )
        draw = self.model.generate(len(repeated), rng, context)
        # Where the model gives a known value no chance at all, any candidate that keeps the rules will do.
        draw = draw._replace(weights=draw.weights + LEAST_WEIGHT)
        values, weights = self.model.finish(draw, rng, {name: column[repeated] for name, column in self.known.items()})
        return values, weights.reshape(count, -1)


def widened(variables: VariableMap, context: Context) -> Context:
    """With a little room about each rare quantity, so that a value which the model never draws has neighbours."""
    return {position: _widened(variables.generator_marginals[position], one) for position, one in context.items()}


def _widened(marginal: Marginal, wanted: Range) -> Range:
    if marginal.bins is None:
        return wanted
    start, end = marginal.bins.ranks(np.nan_to_num(wanted.low), np.nan_to_num(wanted.high))
    is_rare = marginal.is_quantity(wanted.low) & (end - start < COMMON_SHARE)
    low = marginal.bins.quantile(np.clip(start - NEIGHBOURHOOD, 0, 1))
    high = marginal.bins.quantile(np.clip(end + NEIGHBOURHOOD, 0, 1))
    return Range(np.where(is_rare, low, wanted.low), np.where(is_rare, high, wanted.high))
