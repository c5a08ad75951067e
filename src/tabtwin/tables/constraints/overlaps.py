"""An exclusion constraint as a condition that spans the batches of a sample, at 24 bytes a row."""

import datetime
import functools
import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from tabtwin.arrays import Rng
from tabtwin.tables.composite.ranges import EMPTY, LOWER, SHAPE, UPPER, USUAL
from tabtwin.tables.constraints.conditions import Change, Condition
from tabtwin.tables.constraints.definitions import Index, SqlType, TableDefinition
from tabtwin.tables.constraints.gaps import Gaps
from tabtwin.tables.constraints.index_keys import key_hashes
from tabtwin.tables.constraints.range_ends import as_cells, end_dtype
from tabtwin.tables.names import inner_name

SPANS = pl.Schema({"group": pl.UInt64(), "low": pl.Float64(), "high": pl.Float64()})
SECOND = {"datetime": 1e6, "time": 1e9}
DECIMALS = 9  # of a moved end, so that sums of short decimals stay short
TIME_LIMITS = {
    "date": (datetime.date(1, 1, 1), datetime.date(9999, 12, 30)),
    "datetime": (datetime.datetime(1, 1, 1), datetime.datetime(9999, 12, 30)),
    "time": (datetime.time(), datetime.time(23, 59, 59)),
}


class Overlaps:
    """A range takes up the span [low, high) among the rows that are equal in the other columns, its group."""

    def __init__(self, index: Index, definition: TableDefinition, item: SqlType) -> None:
        self._index = index
        self._definition = definition
        self._item = item
        self._name = inner_name(index.without_overlaps)
        self._step = SECOND.get(item.family, 1.0 if item.family in ("integer", "date") else 1e-6)
        self._taken = pl.DataFrame(schema=SPANS)  # in the order of `low`

    @property
    def condition(self) -> Condition:
        return Condition(
            text=f"no overlaps in ({', '.join(self._index.columns)})",
            columns=[inner_name(name) for name in self._index.columns],
            holds=self._is_free,
            rearrangements=[functools.partial(self._placed, may_cut=may_cut) for may_cut in (False, True)],
            replacements=self._replacements,
        )

    def _spans(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Of the rows that the constraint applies to. An included upper end takes up a step more."""
        shape = pl.col(SHAPE)
        lower, upper = (pl.col(end).to_physical().cast(pl.Float64) for end in (LOWER, UPPER))
        beyond = shape.str.ends_with("]") * self._step
        rows = frame[self._name].struct.unnest().with_columns(group=key_hashes(frame, self._index, self._definition))
        rows = rows.with_row_index("row").filter(shape != EMPTY, pl.col("group").is_not_null())
        return rows.select(
            "row", "group", SHAPE, low=lower.fill_null(-math.inf), high=(upper + beyond).fill_null(math.inf)
        )

    def _clashing(self, spans: pl.DataFrame) -> pl.DataFrame:
        """Those that overlap a row of an earlier batch, or one of their own that starts no later."""
        spans = spans.with_columns(reach=pl.col("high").cum_max().shift().over("group", order_by=["low", "row"]))
        spans = spans.sort("high").join_asof(
            self._taken.select("group", start="low", end="high"),
            left_on="high",
            right_on="start",
            by="group",
            allow_exact_matches=False,
            check_sortedness=False,
        )
        return spans.filter(pl.col("low") < pl.max_horizontal("reach", "end"))

    def _is_free(self, frame: pl.DataFrame) -> pl.Series:
        return pl.repeat(True, frame.height, eager=True).scatter(self._clashing(self._spans(frame))["row"], False)

    def remember(self, frame: pl.DataFrame) -> None:
        self._taken = self._taken.merge_sorted(self._spans(frame).select(SPANS.names()).sort("low"), "low")

    def _placed(self, frame: pl.DataFrame, *, may_cut: bool) -> pl.Series:
        """The range column, with each range of a crowded group in the nearest gap. Unbounded ones come last."""
        spans = self._spans(frame)
        length = pl.col("high") - pl.col("low")
        lengths = spans.select(length.filter(length.is_finite())).to_series()
        usual = lengths.quantile(0.5, "lower") or self._step
        is_crowded = pl.col("group").is_in(self._clashing(spans)["group"].implode())
        spans = spans.filter(is_crowded).sort(length.is_infinite(), "low", "row")
        gaps = {group: Gaps(*self._limits) for group in spans["group"].unique()}
        for group, low, high in self._taken.filter(is_crowded).iter_rows():
            gaps[group].take(low, high)
        places = []
        for group, low, high in spans.select(SPANS.names()).iter_rows():
            place = gaps[group].nearest(low, high, may_cut=may_cut, usual=usual)
            if place:
                gaps[group].take(*place)
            places.append(place or (low, high))
        lows, highs = np.reshape(places, (-1, 2)).T
        moved = spans.with_columns(new_low=lows, new_high=highs)
        moved = moved.filter((pl.col("low") != pl.col("new_low")) | (pl.col("high") != pl.col("new_high")))
        cells = as_cells(moved.select(self._parts()), self._item)
        return pl.repeat(None, frame.height, dtype=pl.String, eager=True).scatter(moved["row"], cells).alias(self._name)

    def _parts(self) -> list[pl.Expr]:
        """Of the spans from `new_low` to `new_high`."""
        low, high = pl.col("new_low"), pl.col("new_high")
        is_closed_now = (low.is_finite() != pl.col("low").is_finite()) | (
            high.is_finite() != pl.col("high").is_finite()
        )
        shape = pl.when(is_closed_now).then(pl.lit(USUAL)).otherwise(SHAPE)
        ends = {LOWER: low, UPPER: high - shape.str.ends_with("]") * self._step}
        dtype = end_dtype(self._item)
        finite = [pl.when(end.is_finite()).then(end).alias(key) for key, end in ends.items()]
        typed = [end.round(DECIMALS) if dtype.is_float() else end.cast(pl.Int64).cast(dtype) for end in finite]
        return [*typed, shape.alias(SHAPE)]

    @functools.cached_property
    def _limits(self) -> tuple[float, float]:
        if self._item.family in TIME_LIMITS:
            low, high = pl.Series(TIME_LIMITS[self._item.family]).to_physical().cast(pl.Float64)
            return low, high
        return self._item.limits or (-math.inf, math.inf)

    def _replacements(self, rows: pl.DataFrame, rng: Rng) -> Iterator[Change]:
        yield [pl.lit(None).alias(self._name)]
