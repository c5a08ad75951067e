"""Dates in SAS, SPSS and Stata files: numbers with a display format."""

import datetime
import re
from dataclasses import dataclass

import polars as pl

DAY = 86_400
UNIX_EPOCH = datetime.date(1970, 1, 1)
EARLIEST = (datetime.date.min - UNIX_EPOCH).days * DAY
LATEST = (datetime.date.max - UNIX_EPOCH).days * DAY + DAY


@dataclass(frozen=True)
class Convention:
    epoch: datetime.date
    date_seconds: float  # in one unit of a date
    clock_seconds: float  # in one unit of a moment or a time of day
    dates: str  # patterns for the display formats
    moments: str
    times: str


WIDTH = r"\d*(\.\d*)?"
SAS = Convention(
    datetime.date(1960, 1, 1),
    date_seconds=DAY,
    clock_seconds=1,
    dates=r"(DATE|WEEKDAT[EX]|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(IS|E|B)8601DA)" + WIDTH,
    moments=r"(DATETIME|DTDATE|DATEAMPM|MDYAMPM|(IS|E|B)8601D[TN])" + WIDTH,
    times=r"(TIME|TIMEAMPM|HHMM|TOD|(IS|E|B)8601TM)" + WIDTH,
)
SPSS = Convention(
    datetime.date(1582, 10, 14),
    date_seconds=1,
    clock_seconds=1,
    dates=r"[AEJS]?DATE" + WIDTH,
    moments=r"(DATETIME|YMDHMS)" + WIDTH,
    times=r"D?TIME" + WIDTH,
)
STATA = Convention(
    datetime.date(1960, 1, 1),
    date_seconds=DAY,
    clock_seconds=0.001,
    dates=r"%-?t?d.*",
    moments=r"%-?t[cC](?!HH:MM(:SS)?$).*",
    times=r"%-?tcHH:MM(:SS)?",
)
CONVENTIONS = {"xport": SAS, "sas7bdat": SAS, "sav": SPSS, "por": SPSS, "dta": STATA}


def as_times(numbers: pl.Series, kind: str, display: str) -> pl.Series:
    """The numbers as dates, moments or times of day, if their format says so. What no calendar holds is missing."""
    convention = CONVENTIONS[kind]
    is_date = re.fullmatch(convention.dates, display)
    is_time = re.fullmatch(convention.times, display)
    if not (is_date or is_time or re.fullmatch(convention.moments, display)):
        return numbers
    unit = convention.date_seconds if is_date else convention.clock_seconds
    seconds = numbers.cast(pl.Float64) * unit + (convention.epoch - UNIX_EPOCH).days * DAY
    seconds = seconds.set(~seconds.is_between(EARLIEST, LATEST, closed="left").fill_null(True), None)
    whole = seconds.floor()
    moments = (whole.cast(pl.Int64) * 10**6 + ((seconds - whole) * 1e3).round().cast(pl.Int64) * 10**3).cast(
        pl.Datetime("us")
    )
    return moments.dt.date() if is_date else moments.dt.time() if is_time else moments
