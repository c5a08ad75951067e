"""PostgreSQL's ranges, such as `[2020-01-01,2020-01-03)` and `empty`."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from tabtwin.notations.composite.protocol import Texts

LOWER = "lower"
UPPER = "upper"
START = "start"  # the first finite end
LENGTH = "length"  # in days for dates, and in seconds for times
SHAPE = "shape"  # the cell with a # for each finite end, as in `[#,)`
EMPTY = "empty"
PLACE = "#"
USUAL = "[#,#)"
POINT = "[#,#]"
RANGE = r'^([\[(])"?([^,"]*)"?,"?([^,"]*)"?([\])])$'
SHAPES = r"^(empty|[\[(](#|-[iI]nfinity)?,(#|[iI]nfinity)?[\])])$"
NUMBER = r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?"
CLOCK = r"([01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}(\.[0-9]+)?(\+00)?"
FINITE = rf"^({NUMBER}|{CLOCK}|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}( {CLOCK})?)$"
UTC = "+00"
PATTERNS = {"date": "%Y-%m-%d", "datetime": "%Y-%m-%d %H:%M:%S%.f", "time": "%H:%M:%S%.f"}
LAST_DAY = 2_932_896  # 9999-12-31, from 1970
DAY = 86_400 * 10**6  # in microseconds


@dataclass(frozen=True)
class RangeCell:
    """Whatever the parts hold, they join to a valid range, which is empty only if its shape says so."""

    form: Literal["range"] = field(default="range", kw_only=True)
    keys: list[str] = field(default_factory=lambda: [START, LENGTH, SHAPE])

    def part_name(self, column: str, key: str) -> str:
        return f"{column}.{key}"

    def split(self, cells: pl.Series) -> Texts:
        length = _distance(pl.col(LOWER), pl.col(UPPER)).alias(LENGTH)
        return ends_of(cells).with_columns(length, pl.coalesce(LOWER, UPPER).alias(START))[self.keys].to_dict()

    def join(self, parts: Texts) -> pl.Series:
        start, length, shape = (
            pl.col(key) if key in parts else pl.lit(None, pl.String) for key in (START, LENGTH, SHAPE)
        )
        known = pl.when(shape.str.contains(SHAPES)).then(shape).when(shape.is_not_null()).then(pl.lit(USUAL))
        frame = pl.DataFrame(dict(parts)).with_columns(
            start.alias(LOWER),
            length.cast(pl.Float64, strict=False).abs().alias(LENGTH),
            (known if SHAPE in parts else pl.lit(USUAL)).alias(SHAPE),
        )
        lower = pl.col(LOWER)
        upper = pl.when(pl.col(SHAPE).str.contains("#,#")).then(_moved(lower, pl.col(LENGTH)))
        return cells_of(frame.with_columns(pl.coalesce(upper, lower).alias(UPPER)))


def ends_of(cells: pl.Series) -> pl.DataFrame:
    """The shape, and the finite ends as text. An end that is no number, nor a time of our era, counts as unbounded."""
    opening, lower, upper, closing = map(pl.col, "1234")
    shape = pl.concat_str(opening, _mark(lower, "-"), pl.lit(","), _mark(upper, ""), closing)
    groups = cells.str.extract_groups(RANGE).struct.unnest().with_columns(cell=cells)
    return groups.select(
        pl.when(lower.str.contains(FINITE)).then(lower).alias(LOWER),
        pl.when(upper.str.contains(FINITE)).then(upper).alias(UPPER),
        pl.when(pl.col("cell") == EMPTY).then("cell").otherwise(shape).alias(SHAPE),
    )


def cells_of(ends: pl.DataFrame) -> pl.Series:
    """The reverse of `ends_of`. Ends with nothing between them make a point, and not an empty range."""
    is_point = pl.col(SHAPE).str.contains("#,#") & (_distance(pl.col(LOWER), pl.col(UPPER)).cast(pl.Float64) <= 0)
    ends = ends.with_columns(
        pl.when(is_point).then(pl.lit(POINT)).otherwise(SHAPE).alias(SHAPE),
        pl.when(is_point).then(LOWER).otherwise(UPPER).alias(UPPER),
    )
    shape = pl.col(SHAPE)
    lower, upper = (
        pl.when(mark == PLACE).then(pl.col(key).str.replace("^(.* .*)$", '"${1}"')).otherwise(mark)
        for key, mark in ((LOWER, shape.str.extract(RANGE, 2)), (UPPER, shape.str.extract(RANGE, 3)))
    )
    text = pl.concat_str(shape.str.head(1), lower, pl.lit(","), upper, shape.str.tail(1))
    return ends.select(pl.when(shape == EMPTY).then(shape).otherwise(text)).to_series()


def _mark(end: pl.Expr, sign: str) -> pl.Expr:
    is_infinite = end.str.contains(f"^{sign}[iI]nfinity$")
    return pl.when(end.str.contains(FINITE)).then(pl.lit(PLACE)).when(is_infinite).then(end).otherwise(pl.lit(""))


def _readings(end: pl.Expr) -> tuple[pl.Expr, pl.Expr, pl.Expr, pl.Expr, pl.Expr]:
    """As a whole number, any number, days, and a moment's or a time of day's microseconds. Most are missing."""
    bare = end.str.strip_suffix(UTC)
    return (
        end.cast(pl.Int64, strict=False).cast(pl.Int128),
        end.cast(pl.Float64, strict=False),
        end.str.to_date(PATTERNS["date"], strict=False).cast(pl.Int64),
        bare.str.to_datetime(PATTERNS["datetime"], time_unit="us", strict=False).cast(pl.Int64),
        bare.str.to_time(PATTERNS["time"], strict=False).cast(pl.Int64) // 1_000,
    )


def _distance(lower: pl.Expr, upper: pl.Expr) -> pl.Expr:
    whole, number, days, *times = (high - low for low, high in zip(_readings(lower), _readings(upper), strict=True))
    seconds = (pl.coalesce(times) / 1e6).round(6)
    texts = [one.cast(pl.String) for one in (whole, _rounded(number), days, seconds)]
    return pl.coalesce(texts).str.strip_suffix(".0")


def _moved(end: pl.Expr, length: pl.Expr) -> pl.Expr:
    """Times stop at the last one that can be written."""
    whole, number, days, moment, time = _readings(end)
    steps = pl.when(length == length.round()).then(length.cast(pl.Int64, strict=False))
    micros = (length * 1e6).round().cast(pl.Int64, strict=False).clip(upper_bound=2 * LAST_DAY * DAY)
    moment = (moment + micros).clip(upper_bound=LAST_DAY * DAY).cast(pl.Datetime("us"))
    time = ((time + micros).clip(upper_bound=DAY - 10**6) * 1_000).cast(pl.Time)
    return pl.coalesce(
        (whole + steps).cast(pl.String),
        _rounded(number + length).cast(pl.String),
        (days + steps).clip(upper_bound=LAST_DAY).cast(pl.Date, strict=False).dt.to_string(PATTERNS["date"]),
        pl.coalesce(moment.dt.to_string(PATTERNS["datetime"]), time.dt.to_string(PATTERNS["time"]))
        + pl.when(end.str.ends_with(UTC)).then(pl.lit(UTC)).otherwise(pl.lit("")),
    )


def _rounded(number: pl.Expr) -> pl.Expr:
    """Without the noise that floats add to a sum of short decimals."""
    return pl.when(number.abs() < 1e-3).then(number.round_sig_figs(9)).otherwise(number.round(8))
