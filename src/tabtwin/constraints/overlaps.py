"""An exclusion constraint as a condition that spans the batches of a sample, at 24 bytes a row."""

import datetime
import functools
import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.constraints.conditions import Change, Condition
from tabtwin.constraints.gaps import Gaps
from tabtwin.constraints.index_keys import computed, key_hashes
from tabtwin.constraints.range_ends import as_cells, end_dtype, end_type
from tabtwin.notations.composite.ranges import EMPTY, LOWER, SHAPE, UPPER, USUAL
from tabtwin.tables.definitions import NUMBERS, TIMES, Index, SqlType, TableDefinition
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

    def __init__(self, index: Index, definition: TableDefinition, item: SqlType, names: list[str]) -> None:
        """`names` has the range's column, or the two that hold its ends."""
        self._index = index
        self._definition = definition
        self._item = item
        self._names = list(map(inner_name, names))
        self._step = SECOND.get(item.family, 1.0 if item.family in ("integer", "date") else 1e-6)
        self._taken = pl.DataFrame(schema=SPANS)  # in the order of `low`

    @classmethod
    def of(cls, index: Index, definition: TableDefinition) -> "Overlaps | None":
        """None for an index that has no range of quantities."""
        if not index.without_overlaps:
            return None
        if column := definition.column(index.without_overlaps):
            item = end_type(column.type)
            return cls(index, definition, item, [column.name]) if item else None
        from tabtwin.constraints.terms import plain_arguments  # sqlglot takes time to import

        ends = plain_arguments(index.without_overlaps, definition)
        is_range = len(ends) == 2 and ends[0].type.family == ends[1].type.family in (*NUMBERS, *TIMES)
        return cls(index, definition, ends[0].type, [end.name for end in ends]) if is_range else None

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
        is_column = len(self._names) == 1
        ranges = frame[self._names[0]] if is_column else computed(self._index.without_overlaps, self._definition, frame)
        if ranges is None:
            return pl.DataFrame(schema={"row": pl.UInt32(), SHAPE: pl.String(), **SPANS})
        rows = ranges.struct.unnest().with_columns(group=key_hashes(frame, self._index, self._definition))
        rows = rows.with_row_index("row").filter(shape != EMPTY, pl.col("group").is_not_null())
        return rows.select(
            "row", "group", SHAPE, low=lower.fill_null(-math.inf), high=(upper + beyond).fill_null(math.inf)
        )

    def _clashing(self, spans: pl.DataFrame) -> pl.DataFrame:
        """Those that are reversed, or overlap a row of an earlier batch or one of their own that starts no later."""
        spans = spans.with_columns(reach=pl.col("high").cum_max().shift().over("group", order_by=["low", "row"]))
        spans = spans.sort("high").join_asof(
            self._taken.select("group", start="low", end="high"),
            left_on="high",
            right_on="start",
            by="group",
            allow_exact_matches=False,
            check_sortedness=False,
        )
        return spans.filter((pl.col("low") < pl.max_horizontal("reach", "end")) | (pl.col("low") >= pl.col("high")))

    def _is_free(self, frame: pl.DataFrame) -> pl.Series:
        return pl.repeat(True, frame.height, eager=True).scatter(self._clashing(self._spans(frame))["row"], False)

    def remember(self, frame: pl.DataFrame) -> None:
        self._taken = self._taken.merge_sorted(self._spans(frame).select(SPANS.names()).sort("low"), "low")

    def _placed(self, frame: pl.DataFrame, *, may_cut: bool) -> tuple[Ints, pl.DataFrame]:
        """The rows that move, if each range of a crowded group takes the nearest gap. Unbounded ones come last."""
        spans = self._spans(frame)
        length = pl.col("high") - pl.col("low")
        lengths = spans.select(length.filter(length.is_finite() & (length > 0))).to_series()
        usual = lengths.quantile(0.5, "lower") or self._step
        is_crowded = pl.col("group").is_in(self._clashing(spans)["group"].implode())
        spans = spans.filter(is_crowded).sort(length.is_infinite(), "low", "row")
        gaps = {group: Gaps(*self._limits) for group in spans["group"].unique()}
        for group, low, high in self._taken.filter(is_crowded).iter_rows():
            gaps[group].take(low, high)
        places = []
        for group, low, high in spans.select(SPANS.names()).iter_rows():
            place = gaps[group].nearest(low, high if high > low else low + usual, may_cut=may_cut, usual=usual)
            if place:
                gaps[group].take(*place)
            places.append(place or (low, high))
        lows, highs = np.reshape(places, (-1, 2)).T
        moved = spans.with_columns(new_low=lows, new_high=highs)
        moved = moved.filter((pl.col("low") != pl.col("new_low")) | (pl.col("high") != pl.col("new_high")))
        parts = moved.select(self._parts())
        cells = [as_cells(parts, self._item)] if len(self._names) == 1 else [parts[LOWER], parts[UPPER]]
        return moved["row"].to_numpy(), pl.DataFrame(dict(zip(self._names, cells, strict=True)))

    def _parts(self) -> list[pl.Expr]:
        """Of the spans from `new_low` to `new_high`."""
        low, high = pl.col("new_low"), pl.col("new_high")
        is_closed_now = (low.is_finite() != pl.col("low").is_finite()) | (
            high.is_finite() != pl.col("high").is_finite()
        )
        shape = pl.when(is_closed_now).then(pl.lit(USUAL[:-1]) + pl.col(SHAPE).str.tail(1)).otherwise(SHAPE)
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
        yield [pl.lit(None).alias(name) for name in self._names]
