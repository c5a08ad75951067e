"""The default method keeps effects at their size."""

import numpy as np
import polars as pl
import pytest
from effect_tables import TESTS, flagged, lab_results, payments, towns, trial, vendors
from scipy.special import expit
from support import fit, seeds, share, twin

import tabtwin
from tabtwin.methods.chain import head, moment_matching
from tabtwin.methods.chain.body_moments import ExpectedValues
from tabtwin.methods.chain.choice_moments import match_choices
from tabtwin.methods.chain.terms import MomentLimits, Terms
from tabtwin.model.records import repeated_records


def least_squares(frame, outcome):
    terms = frame.select(
        pl.lit(1).alias("one"), "treated", "female", "age", (pl.col("age") * pl.col("female")).alias("both")
    ).to_numpy()
    slopes, squares, *_ = np.linalg.lstsq(terms, frame[outcome].to_numpy())
    return slopes, np.sqrt(squares / len(frame) * np.diag(np.linalg.inv(terms.T @ terms)))


def bias(real, drawn):
    """The mean distance of the slopes, in real standard errors."""
    fits = [(least_squares(real, name), least_squares(drawn, name)) for name in ("pressure", "event")]
    return np.mean([np.abs(other[0] - own[0])[1:] / own[1][1:] for own, other in fits])


def test_weak_effects_and_an_interaction_are_kept_and_without_matching_they_are_not(monkeypatch):
    real = trial(1_500, 0)
    assert bias(real, twin(real, rows=60_000)) < 0.55
    monkeypatch.setattr(moment_matching.Moments, "matched", lambda self, conditional, encoding, rng: conditional)
    assert bias(real, twin(real, rows=60_000)) > 0.7


def test_a_rare_class_keeps_its_large_amounts():
    def ratio(frame):
        return frame.filter("fraud")["amount"].mean() / frame.filter(~pl.col("fraud"))["amount"].mean()

    real = payments(0)
    assert ratio(twin(real, rows=50_000)) == pytest.approx(ratio(real), rel=0.15)


def test_rows_with_a_rare_flag_have_its_traits():
    real = flagged(0)
    drawn = fit(real).sample(500, seed=0, where={"flag": True})
    assert share(drawn["load"] > real["load"].quantile(0.8)) > 0.9


def test_a_label_with_many_levels_sets_a_number():
    real = vendors(0)
    drawn = twin(real).join(real.group_by("product").agg(usual=pl.col("fee").mean()), on="product")
    assert np.corrcoef(drawn["fee"], drawn["usual"])[0, 1] > 0.97


def test_points_stay_in_their_towns_also_when_one_coordinate_is_asked_for():
    real, centres = towns(0)
    model = fit(real)
    model.save("towns.tabtwin")
    north = centres[0, 0]
    for drawn in (
        tabtwin.load("towns.tabtwin").sample(3_000, seed=0),
        model.sample(500, seed=0, where={"north": (north - 0.03, north + 0.03)}),
        model.complete(real[:500][["east"]], seed=0),
    ):
        distances = np.linalg.norm(drawn["north", "east"].to_numpy()[:, None] - centres, axis=2)
        assert (distances.min(axis=1) < 0.08).mean() > 0.95


@pytest.mark.parametrize("seed", [0, 2])
@pytest.mark.parametrize("alone", [True, False])
def test_each_test_keeps_its_own_range_and_decimals(alone, seed):
    real = lab_results(seed, alone=alone)
    fit(real).save("lab.tabtwin")
    drawn = tabtwin.load("lab.tabtwin").sample(6_000, seed=0)
    for name, (_, deviation, decimals) in TESTS.items():
        own = drawn.filter(test=name)["result"]
        results = real.filter(test=name)["result"]
        assert share(own.is_between(results.min(), results.max())) > 0.99
        assert (own == own.round(decimals)).all()
        assert abs(own.mean() - results.mean()) < 0.3 * deviation
        assert own.std() == pytest.approx(results.std(), rel=0.25)


def test_a_few_labels_keep_their_relation_though_every_row_has_equals():
    rng = np.random.default_rng(0)
    first = rng.integers(4, size=2_000)
    second = np.where(rng.random(2_000) < 0.6, first, rng.integers(4, size=2_000))
    drawn = twin(pl.DataFrame({"a": first.astype(str), "b": second.astype(str)}), rows=10_000)
    assert share(drawn["a"] == drawn["b"]) == pytest.approx((first == second).mean(), abs=0.025)


def test_records_that_were_entered_twice_are_held_out_together_and_chance_repeats_are_not():
    rng = np.random.default_rng(0)
    records = repeated_records(np.tile(rng.integers(50, size=(6, 200)).astype(float), 2))
    assert np.array_equal(records[:200], records[200:])
    assert len(set(repeated_records(rng.integers(5, size=(2, 400)).astype(float)))) == 400


def indicator_terms(groups, min_count):
    values = np.vstack([np.ones(len(groups)), groups == np.unique(groups)[:, None]]).astype(np.float32)
    return Terms(
        positions=np.arange(len(values)),
        parents=np.append(-1, np.zeros(len(values) - 1, int)),
        is_indicator=np.arange(len(values)) > 0,
        values=values,
        people=np.ones(len(groups), np.float32),
        limits=MomentLimits(min_count),
    )


@pytest.mark.parametrize(("min_count", "expected"), [(3, 30), (1, 2)])
def test_the_count_of_a_cell_of_too_few_people_is_not_matched_nor_implied(min_count, expected):
    groups = np.repeat([0, 1, 2], 100)
    taken = (np.tile(np.arange(100), 3) < np.array([60, 20, 2])[groups]).astype(int)
    terms = indicator_terms(groups, min_count)
    logits = np.log([[0.7], [0.3]]).astype(np.float32).repeat(300, axis=1)
    (correction,) = match_choices(logits.copy(), taken, np.ones(2, bool), terms)
    correction.apply(logits, 2, terms.values)
    assert np.bincount(groups, expit(logits[1] - logits[0])) == pytest.approx([60, 20, expected], abs=1.2)


def test_expected_values_are_those_of_many_calibrated_draws():
    rng = np.random.default_rng(0)
    kinds = rng.normal(0, 0.6, (12, 5)).astype(np.float32) - np.repeat([0, 0, 1], 4)[:, None].astype(np.float32)
    values = rng.gamma(3, 1, 5_000).astype(np.float32)
    expected, _ = ExpectedValues(values, 4, rng).of(np.tile(kinds, 1_000))
    scores = head.mixture_at(np.tile(kinds, 100_000), rng.random(100_000 * kinds.shape[1]))
    drawn = np.quantile(values, np.linspace(0, 1, 5_000))[scores.argsort().argsort() // 100]
    assert expected.reshape(-1, 5).mean(axis=0) == pytest.approx(drawn.reshape(-1, 5).mean(axis=0), abs=0.04)


@pytest.mark.parametrize("seed", seeds(3))
def test_the_points_of_scales_keep_their_trend_in_a_small_table(seed):
    rng = np.random.default_rng(seed)
    real = np.rint(3 + 0.8 * rng.normal(size=(150, 1)) + 0.9 * rng.normal(size=(150, 8))).clip(1, 5).astype(int)
    drawn = twin(pl.DataFrame(real), rows=4_000, person=False).to_numpy()
    usual = [np.corrcoef(one.T)[np.triu_indices(8, 1)].mean() for one in (real, drawn)]
    assert 0.7 < usual[1] / usual[0] < 1.1


@pytest.mark.parametrize("seed", seeds(3))
def test_graded_answers_in_words_keep_their_trend(seed):
    rng = np.random.default_rng(seed)
    real = np.rint(2 + rng.normal(size=(150, 1)) + 0.75 * rng.normal(size=(150, 7))).clip(0, 4).astype(int)
    words = ["never", "seldom", "at times", "often", "always"]
    drawn = twin(pl.DataFrame(np.take(words, real)), rows=4_000, person=False)
    drawn = drawn.select(pl.all().replace_strict(words, range(5), default=2)).to_numpy()
    usual = [np.corrcoef(one.T)[np.triu_indices(7, 1)].mean() for one in (real, drawn)]
    assert 0.8 < usual[1] / usual[0] < 1.1
