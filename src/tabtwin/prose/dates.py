"""Dates within texts. Each is learned as its format, and the twin's lie as far from their row's date as real ones."""

import datetime
import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.codecs import TimeCodec
from tabtwin.columns.grid import DAY
from tabtwin.prose.beside import Beside

DAY_FIRST = ("%d_%m_%Y", "%d_%m_%y", "%d_%m")
MONTH_FIRST = ("%m_%d_%Y", "%m_%d_%y", "%m_%d")
OTHERS = ("%Y_%m_%d", "%Y", "%H:%M", "%H:%M:%S")
YEARS = range(1900, 2100)
EPOCH = datetime.datetime(1970, 1, 1)
USUAL_DAY = 18_262.0  # in 2020, for texts whose dates have no year
QUANTILES = 20


def read_dates(numbers: list[str]) -> list[tuple[str, float] | None]:
    """For each that is a date or a time, its format and, if it is a whole date, its day since 1970.

    One that shows neither its order nor its padding, as 10/11/2020, has those of the others.
    """
    readings = [[_read(one, (*own, *OTHERS)) for one in numbers] for own in (MONTH_FIRST, DAY_FIRST)]
    dates = min(readings, key=lambda own: own.count(None))
    votes = [bool(re.search(r"\b0\d\b", one)) - bool(re.search(r"\b\d\b", one)) for one in numbers]
    is_usual = sum(vote for vote, date in zip(votes, dates, strict=True) if date) >= 0
    return [
        date if not date or vote > 0 or (is_usual and not vote) else (re.sub("%([dmH])", r"%-\1", date[0]), date[1])
        for vote, date in zip(votes, dates, strict=True)
    ]


def _read(number: str, formats: tuple[str, ...]) -> tuple[str, float] | None:
    if len(number) < len("1:30") or not number.isascii() or re.fullmatch(r"\d+[.,-]\d+", number):
        return None
    separator = next((letter for letter in number if not letter.isdigit()), "")
    for own in (one.replace("_", separator) for one in formats if "_" not in one or separator in list("./-")):
        try:
            # A year is added, since a day without one is ambiguous to the parser.
            has_year = "%y" in own.lower()
            moment = datetime.datetime.strptime(number + " 2000" * (not has_year), own + " %Y" * (not has_year))
        except ValueError:
            continue
        if moment.year in YEARS:
            return own, (moment - EPOCH).days if has_year and "%d" in own else np.nan
    return None


@dataclass(frozen=True)
class Dates:
    anchor: str | None  # the row's date
    days: Floats  # quantiles of the distance from it, or else from 1970
    usual_day: float  # for a row with none

    @classmethod
    def fitted(cls, days: Floats, rows: Ints, beside: Beside, least: int) -> "Dates":
        """`days` are those of the dates in these `rows`. They count once a row, and only if many rows have one."""
        rows, first = np.unique(rows[~np.isnan(days)], return_index=True)
        days = days[~np.isnan(days)][first]
        names = [
            name for name, one in beside.columns.items() if isinstance(one.codec, TimeCodec) and one.codec.has_days
        ]
        if len(rows) < least * QUANTILES / 2:
            return cls(next(iter(names), None), np.zeros(1), USUAL_DAY)
        gaps: dict[str | None, Floats] = {None: days - np.round(np.median(days), -2)}
        gaps |= {name: days - beside.values(name)[rows] // DAY for name in names}
        anchor = min(gaps, key=lambda name: np.median(np.nan_to_num(np.abs(gaps[name]), nan=np.inf)))
        ranks = np.linspace(least / len(rows), 1 - least / len(rows), QUANTILES + 1)
        return cls(anchor, np.nanquantile(gaps[anchor], ranks).round(), float(np.round(np.median(days), -2)))

    def written(self, pattern: str, rows: Ints, beside: Beside, rng: Rng) -> pl.Series:
        days = np.full(len(rows), self.usual_day)
        if self.anchor:
            days = np.nan_to_num(beside.values(self.anchor)[rows] // DAY, nan=self.usual_day)
        days += np.interp(rng.random(len(rows)), np.linspace(0, 1, len(self.days)), self.days).round()
        if not self.anchor and len(self.days) == 1:
            days += rng.integers(365, size=len(rows))
        seconds = days * DAY + rng.integers(int(DAY), size=len(rows))
        return pl.from_epoch(pl.Series(seconds.astype(np.int64))).dt.strftime(pattern)
