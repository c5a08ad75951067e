"""Dates, times and durations in SAS, SPSS and Stata files: numbers with a display format."""

import datetime
import re
from dataclasses import dataclass, field

import polars as pl

DAY = 86_400
MICROSECONDS = 10**6
UNIX_EPOCH = datetime.date(1970, 1, 1)
EARLIEST = (datetime.date.min - UNIX_EPOCH).days * DAY
LATEST = (datetime.date.max - UNIX_EPOCH).days * DAY + DAY
WEEKS = 52  # in each of Stata's years, whose last week is longer


@dataclass(frozen=True, kw_only=True)
class Convention:
    epoch: datetime.date
    date_seconds: float  # in one unit of a date
    clock_seconds: float  # in one unit of a moment, a time of day or a duration
    dates: str  # patterns for the display formats
    moments: str
    times: str  # of day, or elapsed
    durations: str = "(?!)"
    clocks: str = "(?!)"  # which may also show a moment, without its day
    periods: dict[str, int] = field(default_factory=dict)  # how many a year has
    written: dict[object, tuple[str, int]]  # for each dtype, a format and its width; 0 if it takes none

    @property
    def epoch_seconds(self) -> int:
        return (self.epoch - UNIX_EPOCH).days * DAY


WIDTH = r"\d*(\.\d*)?"
# Durations are written as HOUR and MTIME, since pyreadstat and pandas wrap TIME and DTIME at 24 hours.
SAS = Convention(
    epoch=datetime.date(1960, 1, 1),
    date_seconds=DAY,
    clock_seconds=1,
    dates=r"(?i)(DATE|DAY|DOWNAME|JULDAY|JULIAN|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|WEEKDAY|(WEEK|WORD)DAT[EX]"
    r"|(YY)?WEEK[UVW]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(IS|E|B)8601DA|NLDATE[A-Z]*"
    r"|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|H(EB)?DATE|MINGUO|NENGO|PDJUL[GI])" + WIDTH,
    moments=r"(?i)(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WEEKV|WKDATX|YEAR|YYQC)|(IS|E|B)8601(D[NTXZ]|LX)"
    r"|NLDATM[A-Z]*|[A-Z]{3}DFDT)" + WIDTH,
    times=r"(?i)(TIME|HHMM|(IS|E|B)8601(T[MXZ]|LZ))" + WIDTH,
    durations="(?i)(HOUR|MMSS)" + WIDTH,
    clocks=r"(?i)(TOD|TIMEAMPM|NLTIME|NLTIMAP)" + WIDTH,
    written={pl.Date: ("DATE9", 0), pl.Datetime: ("DATETIME", 20), pl.Time: ("TIME", 8), pl.Duration: ("HOUR", 13)},
)
SPSS = Convention(
    epoch=datetime.date(1582, 10, 14),
    date_seconds=1,
    clock_seconds=1,
    dates=r"([AEJS]?DATE|(Q|MO|WK)YR)" + WIDTH,
    moments=r"(DATETIME|YMDHMS)" + WIDTH,
    times="TIME" + WIDTH,
    durations="[DM]TIME" + WIDTH,
    written={pl.Date: ("DATE11", 0), pl.Datetime: ("DATETIME", 20), pl.Time: ("TIME", 8), pl.Duration: ("MTIME", 15)},
)
STATA = Convention(
    epoch=datetime.date(1960, 1, 1),
    date_seconds=DAY,
    clock_seconds=0.001,
    dates=r"%-?t?d.*",
    moments=r"%-?t[cC].*",
    times="(?!)",
    clocks=r"%-?t[cC]([Hh][Hh]|MM|SS|\.s+|[Aa]\.?[Mm]\.?|[:_])+",
    periods={"%-?th.*": 2, "%-?tq.*": 4, "%-?tm.*": 12, "%-?tw.*": WEEKS},
    written={pl.Date: ("%td", 0), pl.Datetime: ("%tc", 0), pl.Time: ("%tcHH:MM:SS", 0)},
)
CONVENTIONS = {"xport": SAS, "sas7bdat": SAS, "sav": SPSS, "por": SPSS, "dta": STATA}


def as_times(numbers: pl.Series, kind: str, display: str, *, isolated: bool = False) -> pl.Series:
    """The numbers as dates, moments, times or durations, if their format says so. What no calendar holds is missing.

    A format may hide a date's clock or a time's days, so the values widen the type, unless they are `isolated`.
    """
    convention = CONVENTIONS[kind]
    if not numbers.dtype.is_numeric():
        return numbers
    for pattern, count in convention.periods.items():
        if re.fullmatch(pattern, display):
            return _first_days(numbers, count, convention.epoch.year)
    if re.fullmatch(convention.dates, display):
        moments = _moments(numbers * float(convention.date_seconds), convention, display)
        return moments.dt.date() if isolated or (moments.dt.time() == datetime.time()).all() else moments
    seconds = numbers * float(convention.clock_seconds)
    if re.fullmatch(convention.durations, display):
        return _microseconds(seconds, display).cast(pl.Duration("us"))
    is_clock = re.fullmatch(convention.clocks, display)
    if is_clock or re.fullmatch(convention.times, display):
        ticks = _microseconds(seconds, display)
        in_a_day = ticks.is_between(0, DAY * MICROSECONDS, closed="left")
        if isolated or in_a_day.all():
            return (ticks.set(~in_a_day.fill_null(True), None) * 1_000).cast(pl.Time)
        if not is_clock or (seconds.abs() < 366 * DAY).all():  # no moment lies so near the epoch
            return ticks.cast(pl.Duration("us"))
    return _moments(seconds, convention, display) if is_clock or re.fullmatch(convention.moments, display) else numbers


def _microseconds(seconds: pl.Series, display: str) -> pl.Series:
    """Rounded to milliseconds unless the format shows more, since further digits are mostly a float's error."""
    step = 1 if re.search(r"\.([4-9]|\d\d)$", display) else 1_000
    seconds = seconds.set(~(seconds.abs() < LATEST - EARLIEST).fill_null(True), None)
    whole = seconds.floor()
    return whole.cast(pl.Int64) * MICROSECONDS + ((seconds - whole) * MICROSECONDS / step).round().cast(pl.Int64) * step


def _moments(seconds: pl.Series, convention: Convention, display: str) -> pl.Series:
    ticks = _microseconds(seconds, display) + convention.epoch_seconds * MICROSECONDS
    is_held = ticks.is_between(EARLIEST * MICROSECONDS, LATEST * MICROSECONDS, closed="left")
    return ticks.set(~is_held.fill_null(True), None).cast(pl.Datetime("us"))


def _first_days(periods: pl.Series, count: int, first_year: int) -> pl.Series:
    period = pl.first().floor().cast(pl.Int64, strict=False)
    year = period // count + first_year
    january = pl.date(pl.when(year.is_between(datetime.MINYEAR, datetime.MAXYEAR)).then(year), 1, 1)
    offset = pl.format("{}w", period % count) if count == WEEKS else pl.format("{}mo", period % count * 12 // count)
    return periods.to_frame().select(january.dt.offset_by(offset).alias(periods.name)).to_series()


def as_numbers(times: pl.Series, kind: str) -> tuple[pl.Series, str]:
    """The numbers that stand for these times, and their display format. A moment with a zone is given in UTC."""
    convention = CONVENTIONS[kind]
    display, width = convention.written[times.dtype.base_type()]
    is_dated = times.dtype in (pl.Date, pl.Datetime)
    ticks = times.dt.epoch("us") if is_dated else times.cast(pl.Duration("us")).cast(pl.Int64)
    ticks -= convention.epoch_seconds * MICROSECONDS * is_dated
    unit = round((convention.date_seconds if times.dtype == pl.Date else convention.clock_seconds) * MICROSECONDS)
    if width:
        decimals = next(digits for digits in (0, 3, 6) if (ticks % 10 ** (6 - digits) == 0).all())
        display += f"{width + 1 + decimals}.{decimals}" if decimals else str(width)
    return ticks // unit + ticks % unit / unit, display
