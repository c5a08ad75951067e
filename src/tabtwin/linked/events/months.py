"""Events that come on the same day of each month. Dates are looked up, since converting them would take too long."""

import functools
from typing import NamedTuple

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints

CYCLE = 146_097  # days, after which the calendar repeats
MONTHS_A_CYCLE = 4_800
LAST_DAY = 31  # stands for the last day of any month


class _Calendar(NamedTuple):
    """For each day of the cycle."""

    places: Ints  # in its month, from 1
    lengths: Ints  # of its month
    months: Ints
    days: Ints  # its place, or LAST_DAY


@functools.cache
def _calendar() -> _Calendar:
    days = np.arange(CYCLE).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    starts = months.astype("datetime64[D]")
    places = (days - starts).astype(np.int64) + 1
    lengths = ((months + 1).astype("datetime64[D]") - starts).astype(np.int64)
    return _Calendar(places, lengths, months.astype(np.int64), np.where(places == lengths, LAST_DAY, places))


def day_of_month(days: Floats) -> Ints:
    """For days since 1970."""
    return _calendar().days[days.astype(np.int64) % CYCLE]


def days_to_month_end(days: Floats) -> Ints:
    at = days.astype(np.int64) % CYCLE
    return _calendar().lengths[at] - _calendar().places[at]


def month_of_year(days: Floats) -> Ints:
    return _calendar().months[days.astype(np.int64) % CYCLE] % 12


class MonthlyDays:
    """For each slot of a memory, the days on which its label came in its last two months, as bits.

    A day is sure if the label came on it in the month before too. So a label may have several days, as two rents do.
    """

    def __init__(self, slots: int) -> None:
        self._months = np.zeros(slots, np.int64)
        self._last = np.zeros((2, slots), np.int64)  # all the days, and the sure ones
        self._before = np.zeros((2, slots), np.int64)

    def add(self, slots: Ints, days: Floats, is_new: Bools) -> None:
        calendar = _calendar()
        at = days.astype(np.int64) % CYCLE
        for bits in (self._last, self._before):
            bits[:, slots[is_new]] = 0
        this, before = self._seen_from(slots, calendar.months[at])
        # At the end of a short month, the day is the one that was due.
        due = _lowest(before[0] & ~this[0] & -(1 << calendar.places[at]))
        bit = np.where((calendar.days[at] == LAST_DAY) & (due > 0), due, 1 << calendar.days[at])
        self._last[:, slots] = this | [bit, bit & before[0]]
        self._before[:, slots] = before
        self._months[slots] = calendar.months[at]

    def due(self, slots: Ints, days: Floats, ends: Floats) -> tuple[Floats, Ints]:
        """The next day from these on, or NaN; and how many there are up to the `ends`.

        Each is shaped (2, slots): of all days, and of the sure ones.
        """
        calendar = _calendar()
        at, end = days.astype(np.int64) % CYCLE, ends.astype(np.int64) % CYCLE
        this, before = self._seen_from(slots, calendar.months[at])
        place, length = calendar.places[at], calendar.lengths[at]
        left = before & ~this[0] & -(1 << place)
        wanted = np.frexp(_lowest(np.where(left, left, this)))[1] - 1
        next_length = calendar.lengths[(at + length - place + 1) % CYCLE]
        ahead = np.where(left, np.minimum(wanted, length), length + np.minimum(wanted, next_length)) - place
        months = (calendar.months[end] - calendar.months[at]) % MONTHS_A_CYCLE
        too_late = np.where(months, this | left, left) & -(2 << calendar.days[end])
        counts = np.bitwise_count(left) + months * np.bitwise_count(this | left) - np.bitwise_count(too_late)
        return np.where(wanted > 0, days + ahead, np.nan), counts

    def _seen_from(self, slots: Ints, months: Ints) -> tuple[Ints, Ints]:
        """The days of these months, and of the months before them."""
        age = (months - self._months[slots]) % MONTHS_A_CYCLE
        last = self._last[:, slots]
        return last * (age == 0), np.where(age == 0, self._before[:, slots], last * (age == 1))


def _lowest(bits: Ints) -> Ints:
    return bits & -bits
