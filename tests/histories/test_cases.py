"""What a twin of histories keeps, one kind of structure at a time."""

import datetime

import numpy as np
import polars as pl
import pytest
from history_tables import (
    START,
    TESTS,
    People,
    accounts,
    heating_curves,
    is_fixed,
    lab_panels,
    lengths,
    meter_readings,
    persistence,
    steps,
    visits,
)
from scipy.stats import ks_2samp
from support import fit

import tabtwin
from tabtwin.linked.codings import Plain
from tabtwin.linked.sequence_fitting import SequenceFitter


def twin_of(real, people=None, **options):
    model = fit(real, person="id", **options)
    return model.sample(people=people or real["id"].n_unique(), seed=1), model


def test_people_keep_their_number_of_rows_their_level_and_their_ward():
    real = visits(600)
    twin, _ = twin_of(real, 2_000)
    assert ks_2samp(lengths(real), lengths(twin)).statistic < 0.04
    assert is_fixed(twin, "sex")
    for name in ("pressure", "pulse"):
        assert persistence(twin, name) == pytest.approx(persistence(real, name), abs=0.07)
    far = twin.select(first=pl.col("pressure"), later=pl.col("pressure").shift(-5).over("id")).drop_nulls()
    assert far.select(pl.corr("first", "later")).item() == pytest.approx(0.7, abs=0.12)  # the level does not fade
    stays = (twin["ward"] == twin["ward"].shift()).filter(twin["id"] == twin["id"].shift())
    assert stays.mean() == pytest.approx(0.85, abs=0.04)
    assert not twin["id"].is_in(real["id"].implode()).any()


@pytest.mark.parametrize("tie_share", [0, 0.2])
def test_time_rises_and_ties_only_where_real_people_have_them(tie_share):
    people = People.about(400)
    gaps = np.where(people.rng.random(people.rows) < tie_share, 0, people.rng.choice([3, 5], people.rows))
    twin, _ = twin_of(people.frame(day=people.running(gaps), score=people.levels().round(2)), 1_000)
    assert set(steps(twin, "day")) == ({0, 3, 5} if tie_share else {3, 5})
    assert (steps(twin, "day") == 0).mean() == pytest.approx(tie_share, abs=0.04)


def test_a_meter_keeps_its_quarter_hours():
    twin, _ = twin_of(meter_readings())
    assert set(steps(twin, "read_at")) == {datetime.timedelta(minutes=15)}
    assert set(twin["read_at"].dt.minute()) <= {0, 15, 30, 45}
    assert set(lengths(twin)) == {40}


def test_a_panel_keeps_its_waves_and_its_gaps():
    waves = [2001, 2002, 2003, 2005, 2008, 2009, 2012]
    people = People(np.full(500, len(waves)))
    real = people.frame(year=np.array(waves)[people.position], wage=people.levels().round(3))
    real = real.filter(people.rng.random(people.rows) < 0.75)
    twin, _ = twin_of(real, 2_000)
    assert steps(twin, "year").min() >= 1
    shares = dict(twin["year"].value_counts(normalize=True).rows())
    assert shares == pytest.approx(dict.fromkeys(waves, 1 / len(waves)), abs=0.025)


def test_working_days_and_opening_hours_are_kept():
    people = People.about(300)
    days = np.busday_offset(START, people.days(15))
    minutes = people.rng.integers(9 * 60, 17 * 60, people.rows).astype("timedelta64[m]")
    by_day, _ = twin_of(people.frame(date=days, fee=people.levels().round(2)))
    assert by_day["date"].dt.weekday().max() == 5
    timed, _ = twin_of(people.frame(seen=(days + minutes).astype("datetime64[us]"), fee=people.levels().round(2)))
    assert timed["seen"].dt.hour().is_between(9, 16).mean() > 0.98
    assert (timed["seen"].dt.weekday() <= 5).all()
    assert steps(timed, "seen").min() > datetime.timedelta(0)


def test_a_study_that_ends_has_no_pile_on_its_last_day():
    people = People(np.full(700, 30))
    days = people.each(people.rng.integers(300, size=700)) + people.running(
        people.rng.geometric(1 / 40, people.rows) - 1
    )
    real = people.frame(date=START + days, spent=people.levels().round(2)).filter(days < 365)
    twin, _ = twin_of(real, 3_000)
    last = real["date"].max()
    assert twin["date"].max() <= last
    for days in (1, 7, 30):
        real_share, share = ((rows["date"] > last - datetime.timedelta(days)).mean() for rows in (real, twin))
        assert share < 1.4 * real_share + 0.004


def test_with_no_time_the_order_of_the_file_is_the_order():
    people = People.about(300, 8)
    real = people.frame(
        weight=(70 + 8 * people.levels(1) + people.running(people.rng.normal(1, 0.5, people.rows))).round(1)
    )
    interleaved = real[np.argsort(people.position, kind="stable")]
    with pytest.warns(tabtwin.TabtwinWarning, match="Order: as in the file"):
        twin, _ = twin_of(interleaved)
    assert steps(twin, "weight").mean() == pytest.approx(1, abs=0.1)
    assert steps(twin, "weight").std() == pytest.approx(0.5, abs=0.1)


@pytest.fixture(scope="module")
def banked():
    return twin_of(accounts(), 800)


def test_traits_are_fixed_and_a_second_identifier_is_one_a_person(banked):
    twin, _ = banked
    assert all(is_fixed(twin, name) for name in ("sex", "born", "locker"))
    assert twin["locker"].n_unique() == 800
    assert not twin["locker"].is_in(accounts()["locker"].implode()).any()


def test_a_counter_counts_and_a_balance_adds_up(banked):
    twin, model = banked
    assert twin.select((pl.col("visit") == pl.int_range(1, pl.len() + 1).over("id")).all()).item()
    later = twin.filter(pl.col("visit") > 1)
    assert np.allclose(steps(twin, "balance"), later["amount"], atol=1e-6)
    assert {"visit = previous(visit) + 1", "balance = previous(balance) + amount"} <= set(model.rules)


def test_an_age_steps_with_the_time_even_with_no_birth_date():
    twin, _ = twin_of(accounts().drop("born"))
    grown = twin.group_by("id").agg(
        age=pl.col("age").last() - pl.col("age").first(),
        days=(pl.col("date").last() - pl.col("date").first()).dt.total_days(),
    )
    assert ((grown["age"] - grown["days"] / 365.25).abs() < 1.01).all()
    assert steps(twin, "age").min() == 0


def test_an_age_beside_a_year_of_birth_stays_with_the_year():
    people = People.about(400)
    born = people.each(people.rng.integers(1950, 1990, 400))
    year = 2000 + people.days(3, 5)
    twin, _ = twin_of(
        people.frame(year=year, birth_year=born, age=year - born - (people.rng.random(people.rows) < 0.4))
    )
    assert set(twin["year"] - twin["birth_year"] - twin["age"]) == {0, 1}


def test_an_amount_is_added_or_taken_away_as_its_label_says():
    people = People.about(300, 8)
    sign = people.rng.choice([1, -1], people.rows, p=[0.6, 0.4])
    amount = people.rng.lognormal(3, 0.6, people.rows).round(2)
    balance = (1_000 + people.running(sign * amount)).round(2)
    real = people.frame(
        date=START + people.days(), kind=np.where(sign > 0, "in", "out"), amount=amount, balance=balance
    )
    twin, _ = twin_of(real)
    later = twin.filter(pl.col("id") == pl.col("id").shift())
    assert np.allclose(steps(twin, "balance"), np.where(later["kind"] == "in", 1, -1) * later["amount"], atol=1e-6)


@pytest.mark.parametrize("shuffled", [False, True])
def test_lab_results_come_in_whole_panels_on_their_own_scales(shuffled):
    real = lab_panels(shuffled=shuffled)
    twin, _ = twin_of(real)
    panels = twin.group_by("id", "date").agg(pl.len(), pl.col("test", "weight").n_unique())
    assert panels.select("len", "test", "weight").unique().rows() == [(6, 6, 1)]
    for test, (mean, spread, digits) in TESTS.items():
        own = twin.filter(pl.col("test") == test)
        assert own["result"].mean() == pytest.approx(mean, abs=0.35 * spread)
        assert np.array_equal(own["result"].round(digits), own["result"])
    scores = twin.with_columns(pl.col("result").rank().over("test"))
    assert persistence(scores, "result", by=("id", "test")) > 0.5


def test_heating_curves_are_whole_smooth_and_new():
    real = heating_curves()
    twin, _ = twin_of(real)
    assert twin["minute"].to_list() == real["minute"].to_list()
    curves, originals = (rows["celsius"].to_numpy().reshape(-1, 25) for rows in (twin, real))
    roughness, real_roughness = (np.abs(np.diff(rows, 3)).mean() for rows in (curves, originals))
    assert roughness < 2 * real_roughness
    assert curves[:, -1].mean() == pytest.approx(originals[:, -1].mean(), abs=3)
    assert np.abs(curves[:, None] - originals).max(axis=2).min() > 0.15


def test_no_visit_follows_death_or_the_end_of_follow_up():
    people = People.about(400)
    day = people.days(200, 1)
    followed = day[people.is_last] + people.rng.integers(100, size=400)
    status = np.where(people.is_last & people.each(people.rng.random(400) < 0.3), "dead", "alive")
    twin, model = twin_of(people.frame(day=day, followed=people.each(followed), status=status), 2_000)
    assert (twin["day"] <= twin["followed"]).all()
    assert not (twin["status"].shift() == "dead").filter(twin["id"] == twin["id"].shift()).any()
    assert (twin["status"] == "dead").sum() / 2_000 == pytest.approx(0.3, abs=0.07)
    assert 'is_last() = true when status = "dead"' in model.rules
    assert lengths(twin).mean() == pytest.approx(5, abs=0.25)


def test_a_history_ends_near_the_date_that_ends_it():
    people = People.about(400, 12)
    stay = people.rng.lognormal(7, 0.8, 400).round()
    minute = people.each(stay) * (people.position + people.rng.random(people.rows)) / people.each(people.lengths)
    minute = np.where(people.is_last, people.each(stay + people.rng.integers(-20, 20, 400)), minute.round())
    real = people.frame(minute=minute.astype(int), left=people.each(stay).astype(int)).sort("id", "minute")
    twin, _ = twin_of(real, order="minute")
    ends = twin.group_by("id").agg(miss=(pl.col("minute").last() / pl.col("left").last() - 1).abs())
    assert ends["miss"].median() < 0.06


def test_stays_do_not_overlap():
    people = People.about(400, 4)
    nights = people.rng.integers(1, 20, people.rows)
    left = (
        START
        + people.each(people.rng.integers(300, size=400))
        + people.running(nights + people.rng.integers(15, size=people.rows))
    )
    twin, _ = twin_of(people.frame(admitted=left - nights, discharged=left))
    assert (twin["discharged"] > twin["admitted"]).all()
    assert twin.select((pl.col("admitted") >= pl.col("discharged").shift().over("id")).all()).item()


def test_a_visit_number_is_shared_by_its_rows_and_rises():
    real = lab_panels(120).with_columns(visit_id=500_000 + 7 * pl.struct("date", "id").rank("dense").cast(pl.Int64))
    twin, _ = twin_of(real)
    assert (
        twin["visit_id"].n_unique()
        == twin.select("id", "date").n_unique()
        == twin.select("id", "date", "visit_id").n_unique()
    )
    assert steps(twin, "visit_id").min() == 0


def test_numbered_labels_are_an_order():
    people = People(np.full(200, 12))
    real = people.frame(
        visit=[f"V{place + 1}" for place in people.position], pain=(people.levels() - people.position / 4).round(1)
    )
    twin, _ = twin_of(real.sample(fraction=0.9, shuffle=True, seed=0), order="visit")
    assert steps(twin.with_columns(pl.col("visit").str.slice(1).cast(int)), "visit").min() == 1


def test_one_person_with_very_many_rows_gets_no_more_of_the_model_than_others(monkeypatch):
    people = People([100_000, *np.full(300, 5)])
    real = people.frame(
        day=people.running(np.ones(people.rows, int)), value=(people.levels() + 50 * (people.owner == 0)).round(2)
    )
    learned = []
    original = SequenceFitter.fit
    monkeypatch.setattr(
        SequenceFitter, "fit", lambda self, rng: learned.append(self.observed.rows) or original(self, rng)
    )
    twin, _ = twin_of(real, 1_000)
    assert learned[0] < 1_600
    assert lengths(twin).max() <= 15
    assert twin["value"].max() < 10


def test_too_few_people_get_a_message_and_no_pass():
    people = People(np.full(3, 60))
    real = people.frame(day=people.position, value=people.running(people.rng.normal(size=people.rows)).round(2))
    with pytest.warns(tabtwin.TabtwinWarning, match="histories take 10.*drawn independently"):
        twin = fit(real, person="id").sample(seed=0)
    assert tabtwin.audit(real[::2], twin, real[1::2], person="id").verdict["privacy"] != "pass"


def test_one_long_series_with_no_key_gets_a_message_and_no_pass():
    people = People([2_000])
    real = people.frame(
        day=START + people.position, glucose=(100 + people.running(people.rng.normal(size=2_000))).round(1)
    ).drop("id")
    with pytest.warns(tabtwin.TabtwinWarning, match="one long series over day"):
        twin = fit(real, "copula").sample(seed=0)
    assert tabtwin.audit(real[::2], twin, real[1::2]).verdict["privacy"] != "pass"
    assert "long series" not in repr(tabtwin.audit(real[::2], twin, real[1::2], person=False))


def test_a_long_history_does_not_drift(monkeypatch):
    """A bias is put into every step, as a network's own would be."""
    people = People(np.full(250, 60))
    level = people.each(people.rng.normal(120, 15, people.count))
    pressure = (level + people.rng.normal(0, 10, people.rows)).round(1)
    real = pl.DataFrame({"id": people.ids, "visit": people.position, "pressure": pressure})
    decode = Plain.decode
    monkeypatch.setattr(Plain, "decode", lambda self, *given: decode(self, *given) + 3 * (self.column == "pressure"))
    late = (
        tabtwin.fit(real, person="id", seed=0, effort="fast").sample(people=1_000, seed=0).filter(pl.col("visit") > 40)
    )
    assert late["pressure"].mean() == pytest.approx(pressure.mean(), abs=4)  # about 15 higher with no correction
    assert late["pressure"].std() == pytest.approx(pressure.std(), rel=0.15)
