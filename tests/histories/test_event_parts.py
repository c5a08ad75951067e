"""The parts of the model of events, against slow and obvious versions."""

import calendar
import datetime
from collections import OrderedDict

import numpy as np
import pytest
from history_tables import START, People
from support import fit

from tabtwin.linked.events import fitting, memory
from tabtwin.linked.events.months import MonthlyDays
from tabtwin.linked.history_sampling import _adding_up
from tabtwin.schema.people_sample import _within_limit


def test_both_networks_have_the_gradients_of_their_losses(monkeypatch):
    people = People.about(60, 9)
    real = people.frame(
        date=START + people.running(people.rng.integers(4, size=people.rows)),
        kind=[f"k{number}" for number in people.rng.zipf(1.5, people.rows).clip(1, 25)],
    )
    checked = []

    def check(start, *, loss, batches, rng, **_):
        weights = {name: own + rng.normal(0, 0.1, own.shape) for name, own in start.items()}
        gradient = {name: np.zeros_like(own) for name, own in weights.items()}
        loss(weights, batches[0], gradient)
        for name, own in weights.items():
            step = 1e-5 * rng.normal(size=own.shape)
            above, below = (loss(weights | {name: own + sign * step}, batches[0], None) for sign in (1, -1))
            assert (gradient[name] * step).sum() == pytest.approx((above - below) / 2, rel=0.02, abs=1e-7), name
        checked.append(loss)
        return {name: own.astype(np.float32) for name, own in start.items()}

    monkeypatch.setattr(fitting, "trained", check)
    fit(real, person="id", order="date", effort="fast")
    assert checked == [fitting.label_loss, fitting.gap_loss]


def test_a_memory_keeps_each_owners_latest_labels(monkeypatch):
    monkeypatch.setattr(memory, "MOST_REMEMBERED", 4)
    rng = np.random.default_rng(0)
    fast, slow = memory.LabelMemory(np.full(5, 200), 9), [OrderedDict() for _ in range(5)]
    for position in range(200):
        owners = np.flatnonzero(rng.random(5) < 0.7)
        labels = rng.integers(9, size=len(owners))
        expected = [slow[owner].pop(label, 0) for owner, label in zip(owners, labels, strict=True)]
        assert np.nan_to_num(fast["count"][fast.slots(owners, labels)]).tolist() == expected
        slots = fast.opened(owners, labels, np.full(len(owners), position))
        fast["count"][slots] = np.nan_to_num(fast["count"][slots]) + 1
        for owner, label, count in zip(owners, labels, expected, strict=True):
            slow[owner][label] = count + 1
            if len(slow[owner]) > 4:
                slow[owner].popitem(last=False)


@pytest.mark.parametrize("wanted", [[5], [31], [30], [3, 17], [12, 31]])
def test_a_monthly_label_is_due_on_each_of_its_days(wanted):
    months = [(year, month) for year in (2023, 2024) for month in range(1, 13)][6:]
    dates = [datetime.date(*one, min(day, calendar.monthrange(*one)[1])) for one in months for day in wanted]
    days = np.array(dates, "datetime64[D]").astype(float)
    monthly, slot = MonthlyDays(1), np.array([0])
    for place in range(len(days) - 1):
        monthly.add(slot, days[[place]], np.array([place == 0]))
        if place >= len(wanted):
            due, counts = monthly.due(slot, days[[place]], days[[-1]])
            assert (due[0, 0], counts[0, 0]) == (days[place + 1], len(days) - 1 - place)


def test_whole_histories_add_up_to_the_rows_that_are_wanted():
    rng = np.random.default_rng(0)
    for _ in range(200):
        lengths = rng.integers(3, 20, 60)
        wanted = int(rng.integers(100, 400))
        assert wanted in lengths[_adding_up(lengths, wanted)].cumsum()
    assert _adding_up(np.full(5, 4), 10).all()  # so the last is cut


def test_a_sample_of_long_histories_keeps_them_whole():
    people = np.repeat(np.arange(100), 200)
    kept = np.bincount(people[_within_limit(people, 1_000)])
    assert kept.tolist() == [200] * 25
