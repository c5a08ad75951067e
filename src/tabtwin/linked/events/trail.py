"""The events that owners have had, and what the networks see of them. Fitting and sampling both walk through it."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.columns.column import Values
from tabtwin.columns.grid import DAY
from tabtwin.linked.context import take
from tabtwin.linked.events.labels import EventLabels
from tabtwin.linked.events.memory import LabelMemory, Runs
from tabtwin.linked.events.months import MonthlyDays
from tabtwin.linked.events.plans import MOST_PLANNED, class_bits, flags_of
from tabtwin.linked.timeline import Timeline

MONTHLY = -1.0  # as a period
MONTH_IN_DAYS = 30.4
# Counts are bounded as inputs. Else a history that went where no real one did could run away.
LARGEST_COUNT = 60
SURE_STREAK = 1  # times in a row that a label came when it was due
PRESSING = 0.7  # the pressure of a label that is likelier to come than not


@dataclass(frozen=True, kw_only=True)
class Rhythm:
    """What is usual of the times."""

    scale: float = 1.0  # a short gap
    periods: Floats  # for each class: the wait that most of its repeats have, or MONTHLY, or NaN
    is_monthly: bool = False  # labels come back on their day of the month more often than by chance
    # These two are shaped (classes, 2), for a label that has not come on time so far, and for one that has.
    pressures: Floats  # minus the logarithm of the chance that it fails to come when it is due
    punctuality: Floats  # the log odds that it comes when it is due, if it comes

    @classmethod
    def none(cls, classes: int) -> "Rhythm":
        return cls(
            periods=np.full(classes, np.nan), pressures=np.zeros((classes, 2)), punctuality=np.zeros((classes, 2))
        )


@dataclass(frozen=True, kw_only=True)
class Recalled:
    """Of some rows. `runs` lead from each to its slots, one for each label that its owner has had."""

    runs: Runs
    labels: Ints  # of each slot
    features: Floats  # shaped (slots, features)
    is_now: Bools  # of each slot: whether it came at the time of the row before
    timing: Floats  # shaped (slots, 3): the time since it came, its period, and the time until it is due
    odds: Floats  # shaped (slots, 2): how the rhythm weighs its coming next, later and tied
    later_odds: Floats  # of each row: how the labels that are due now weigh a later time
    is_sure: Bools  # of each slot: whether it has come on time so far
    pooled: Floats  # shaped (rows, features)
    last_labels: Ints  # shaped (rows, 2); -1 for none
    planned: Bools  # shaped (rows, the commonest classes)
    owed: Bools  # planned, and not yet had
    visit_rows: Floats  # of each row: those before it that have the last one's time
    last_gaps: Floats  # of each row: the last one that was no tie

    def only(self, rows: Ints) -> "Recalled":
        runs = Runs.of((np.cumsum(self.runs.sizes) - self.runs.sizes)[rows], self.runs.sizes[rows])
        return Recalled(
            runs=runs,
            **{name: getattr(self, name)[runs.places] for name in _OF_SLOTS},
            **{name: getattr(self, name)[rows] for name in _OF_ROWS},
        )

    @classmethod
    def joined(cls, parts: list["Recalled"]) -> "Recalled":
        sizes = np.concatenate([part.runs.sizes for part in parts])
        return cls(
            runs=Runs.of(np.cumsum(sizes) - sizes, sizes),
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in [*_OF_SLOTS, *_OF_ROWS]},
        )

    def timeliness(self, labels: Ints, gaps: Floats, unit: float) -> tuple[Bools, Bools, Bools]:
        """If each row has this event: the slots that come when due, that fail to, and that come at another time."""
        until, gaps = self.timing[:, 2], gaps[self.runs.rows]
        is_chosen = self.labels == labels[self.runs.rows]
        is_met = is_chosen & (np.abs(gaps - until) < unit / 2)
        is_open = (until >= 0) & ~is_met
        return is_met, is_open & (gaps > until), is_open & is_chosen & ~(self.is_now & (gaps == 0))

    def slots_of(self, labels: Ints) -> Ints:
        """For a label of each row; -1 for a new one."""
        found = np.flatnonzero(self.labels == labels[self.runs.rows])
        slots = np.full(len(labels), -1)
        slots[self.runs.rows[found]] = found
        return slots


_OF_SLOTS = ("labels", "features", "is_now", "timing", "odds", "is_sure")
_OF_ROWS = ("pooled", "later_odds", "last_labels", "planned", "owed", "visit_rows", "last_gaps")


class Trail:
    """A visit is a run of rows that have the same time."""

    def __init__(self, labels: EventLabels, rhythm: Rhythm, timeline: Timeline | None, lengths: Ints) -> None:
        self._labels = labels
        self._rhythm = rhythm
        self._timeline = timeline
        self.memory = LabelMemory(lengths, len(labels.shares))
        self._monthly = MonthlyDays(len(self.memory.labels)) if rhythm.is_monthly else None
        self._had = np.zeros(len(lengths), np.int64)  # as bits
        self._last_labels = np.full((len(lengths), 2), -1)
        counts = ("rows", "visits", "visit_rows", "last_visit_rows", "repeats", "now", "day")
        self._owners: Values = {name: np.zeros(len(lengths)) for name in counts}
        self._owners["gap"] = np.full(len(lengths), np.nan)

    def add(self, owners: Ints, labels: Ints, times: Floats | None, is_tied: Bools) -> None:
        """With no times, the rows' positions stand for them."""
        memory = self.memory
        before = take(self._owners, owners)
        places = self._timeline.place(times) if self._timeline and times is not None else before["rows"]
        slots = memory.opened(owners, labels, before["rows"])
        counts = np.nan_to_num(memory["count"][slots])
        visits = before["visits"] + ~is_tied
        self._time(slots, labels, places)
        if self._monthly and times is not None:
            self._monthly.add(slots, times // DAY, counts == 0)
            self._owners["day"][owners] = times // DAY
        is_again = memory["visit"][slots] == visits
        memory["was_tied"][slots] = np.where(is_again, memory["was_tied"][slots], is_tied)
        memory["at_visit_before"][slots] = np.where(
            is_again, memory["at_visit_before"][slots], memory["at_visit"][slots]
        )
        memory["at_visit"][slots] = np.where(is_again, memory["at_visit"][slots] + 1, 1)
        memory["count"][slots] = counts + 1
        memory["visit"][slots] = visits
        self._had[owners] |= class_bits(self._labels.classes[labels])
        memory["after"][slots] = self._last_labels[owners, 0]
        self._last_labels[owners] = np.column_stack([labels, self._last_labels[owners, 0]])
        after = {
            "rows": before["rows"] + 1,
            "visits": visits,
            "visit_rows": before["visit_rows"] * is_tied + 1,
            "last_visit_rows": np.where(is_tied, before["last_visit_rows"], before["visit_rows"]),
            "repeats": before["repeats"] + (counts > 0),
            "now": places,
            "gap": np.where(is_tied | (before["rows"] == 0), before["gap"], places - before["now"]),
        }
        for name, values in after.items():
            self._owners[name][owners] = values

    def _time(self, slots: Ints, labels: Ints, places: Floats) -> None:
        """A label is next due after its usual period, or else after as long as it took this time."""
        memory = self.memory
        waits = places - memory["place"][slots]
        is_later = ~(waits <= 0)
        slots, waits = slots[is_later], waits[is_later]
        usual = self._rhythm.periods[self._labels.classes[labels[is_later]]]
        is_on_time = np.abs(waits - memory["period"][slots]) < (self._timeline.unit if self._timeline else 1) / 2
        memory["place"][slots] = places[is_later]
        memory["period"][slots] = np.where(usual > 0, usual, waits)
        memory["streak"][slots] = np.where(is_on_time, memory["streak"][slots] + 1, 0)

    def _dues(self, owners: Ints, runs: Runs, room: Floats) -> tuple[Floats, Bools, Floats]:
        """The time until each label is due, whether it has come on time so far, and its dues within the `room`."""
        memory, slots, rows = self.memory, runs.places, runs.rows
        now = self._owners["now"][owners]
        usual = self._rhythm.periods[self._labels.classes[memory.labels[slots]]]
        until = memory["place"][slots] + memory["period"][slots] - now[rows]
        is_sure = memory["streak"][slots] >= SURE_STREAK
        counts = np.floor((room[rows] - until) / memory["period"][slots] + 1e-6) + 1
        if self._monthly and self._timeline:
            ends = self._timeline.at(now + np.nan_to_num(room)) // DAY
            days, monthly_counts = self._monthly.due(slots, self._owners["day"][owners][rows], ends[rows])
            is_any = (usual == MONTHLY) | np.isnan(days[1])
            day = np.where(is_any, days[0], days[1])
            monthly = self._timeline.place(day * DAY) - now[rows]
            is_by_month = (usual == MONTHLY) | ~(is_sure | (usual > 0) | np.isnan(monthly)) | ~is_any
            until = np.where(is_by_month, monthly, until)
            counts = np.where(is_by_month, np.where(is_any, monthly_counts[0], monthly_counts[1]), counts)
            is_sure = np.where(is_by_month, day == days[1], is_sure)
        return until, is_sure, counts

    def had(self, owners: Ints) -> Bools:
        """Of the commonest classes."""
        return flags_of(self._had[owners], min(self._labels.class_count, MOST_PLANNED))

    def recall(self, owners: Ints, rows_left: Floats, room: Floats, plans: Floats | None) -> Recalled:
        """`room` is the time that is left."""
        memory = self.memory
        own = take(self._owners, owners)
        runs = memory.runs(owners)
        slots, rows = runs.places, runs.rows
        labels = memory.labels[slots]
        classes = self._labels.classes[labels]
        counts = memory["count"][slots]
        rows_since = own["rows"][rows] - memory.last_rows[slots]
        visits_since = own["visits"][rows] - memory["visit"][slots]
        now = own["now"][rows]
        since = now - memory["place"][slots]
        until, is_sure, times_due = self._dues(owners, runs, room)
        is_ahead = until >= 0
        pressures = self._rhythm.pressures[classes, is_sure + 0] * is_ahead
        is_pressing = pressures > PRESSING
        periods = np.where(is_pressing, since + until, memory["period"][slots])
        deadlines = runs.lowest(np.where(is_pressing, until, np.inf))
        is_next = is_pressing & (until == deadlines[rows])
        turns = np.where(is_next | (visits_since == 1), rows_since, 0)
        before = _pressure_before(rows, until, pressures, is_pressing)
        due_now = runs.totals(pressures * (until == 0))
        off_time = self._rhythm.punctuality[classes, is_sure + 0].clip(0) * is_pressing
        is_exact = not (self._timeline and self._timeline.by_day)  # else what is due today may come later today
        penalties = [
            np.minimum(before, off_time) + off_time * (until == 0) * is_exact,
            off_time * (until > 0) * (visits_since > 0),
        ]
        columns = [
            _log_count(counts),
            counts == 1,
            counts / own["visits"][rows].clip(counts),
            1 / rows_since,
            _log_count(rows_since),
            visits_since == 0,
            visits_since == 1,
            _log_count(visits_since),
            self._log_time(since),
            memory["after"][slots] == self._last_labels[owners, 0][rows],
            np.log(self._labels.shares[labels]) / 4 + 1,
            until == 0,
            self._log_time(np.where(is_ahead, until, 0)),
            ~is_ahead,
            is_sure,
            pressures / 3,
            is_next,
            (turns > 0) & (turns == -runs.lowest(-np.where(np.isinf(deadlines)[rows] | is_next, turns, 0))[rows]),
            memory["was_tied"][slots],
            (visits_since == 0) & (memory["at_visit"][slots] < memory["at_visit_before"][slots]),
            before.clip(0, 9) / 2,
        ]
        had = self.had(owners)[:, : MOST_PLANNED * (plans is not None)]
        planned = had if plans is None else flags_of(plans, had.shape[1])
        owed = planned & ~had
        owing = owed.sum(axis=1)
        dues = runs.totals(np.where(is_pressing, times_due, 0).clip(0))
        spare = np.nan_to_num(rows_left - dues - owing).clip(0)
        pooled = [
            own["rows"] == 0,
            1 / (1 + own["rows"]),
            rows_left == 1,
            1 / rows_left,
            _log_count(runs.sizes),
            _log_count(own["visit_rows"]),
            _log_count(own["last_visit_rows"]),
            _log_count(own["visits"]),
            _log_count(own["rows"] / own["visits"].clip(1)),
            own["repeats"] / own["rows"].clip(1),
            _log_count(runs.totals(visits_since == 1)),
            due_now.clip(0, 9) / 2,
            np.isinf(deadlines),
            self._log_time(np.where(np.isinf(deadlines), 0, deadlines)),
            owing == 0,
            _log_count(owing),
            np.log((owing + 0.1) / rows_left).clip(-5) / 2,
            2 * (spare == 0),
            _log_count(spare),
            _log_count(dues),
            self._log_time(np.nan_to_num(room) / spare.clip(0.5)),
        ]
        return Recalled(
            runs=runs,
            labels=labels,
            features=np.array(columns, np.float32).T,
            is_now=visits_since == 0,
            timing=np.column_stack([since, periods, until]),
            pooled=np.array(pooled, np.float32).T,
            last_labels=self._last_labels[owners],
            odds=np.exp(-np.array(penalties, np.float32).T),
            later_odds=np.exp(-due_now.clip(0, 9) * is_exact),
            is_sure=is_sure,
            planned=planned,
            owed=owed,
            visit_rows=own["visit_rows"],
            last_gaps=own["gap"],
        )

    def _log_time(self, times: Floats) -> Floats:
        return np.log1p((times / self._rhythm.scale).clip(0, 1e6).astype(np.float32)) / 2


def _pressure_before(rows: Ints, until: Floats, pressures: Floats, is_pressing: Bools) -> Floats:
    """For each pressing slot, the sum over those of its row that are due sooner."""
    slots = np.flatnonzero(is_pressing)
    slots = slots[np.lexsort((until[slots], rows[slots]))]
    running = np.cumsum(pressures[slots]) - pressures[slots]
    starts_row = np.diff(rows[slots], prepend=-1) != 0
    starts_time = starts_row | (np.diff(until[slots], prepend=-1) != 0)
    before = np.zeros(len(rows))
    before[slots] = np.maximum.accumulate(running * starts_time) - np.maximum.accumulate(running * starts_row)
    return before


def _log_count(counts: Floats | Ints) -> Floats:
    return np.log1p(np.minimum(counts, LARGEST_COUNT, dtype=np.float32)) / 2
