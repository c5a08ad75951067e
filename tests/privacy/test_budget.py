import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import tabtwin
from tabtwin.dp.budget import Budget, delta_for, epsilon_for, mu_for, pure_epsilon
from tabtwin.dp.discovery import thresholded_labels
from tabtwin.dp.ledger import MARGIN, Ledger
from tabtwin.dp.noise import SecureNoise
from tabtwin.dp.privtree import BoxedRows, Boxes, grow_tree
from tabtwin.tables.partitioned import InMemory


@pytest.mark.parametrize(("mu", "epsilon"), [(1, 1), (0.3, 0.5), (2, 5)])
def test_delta_is_the_hockey_stick_divergence(mu, epsilon):
    def excess(x):
        return stats.norm.pdf(x - mu) - math.exp(epsilon) * stats.norm.pdf(x)

    assert delta_for(mu, epsilon) == pytest.approx(integrate.quad(excess, epsilon / mu + mu / 2, 30)[0], rel=1e-6)


@given(st.floats(1e-3, 1e3), st.floats(-30, -2))
def test_conversions_invert_each_other(epsilon, log_delta):
    assert epsilon_for(mu_for(epsilon, 10**log_delta), 10**log_delta) == pytest.approx(epsilon, rel=1e-6)


@given(st.floats(1e-3, 5))
def test_a_pure_step_costs_the_mu_that_was_paid(mu):
    assert -2 * stats.norm.ppf(1 / (1 + math.exp(pure_epsilon(mu)))) == pytest.approx(mu)


@pytest.mark.parametrize("key", ["epsilon", "mu"])
@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, True, "1"])
def test_a_bad_budget_is_refused_and_never_means_no_privacy(key, value):
    for job in (tabtwin.fit, tabtwin.regress):
        with pytest.raises(tabtwin.TabtwinError, match=f"`{key}` must be"):
            job(tabtwin.example_table(50), target="cost", **{key: value})


@pytest.mark.parametrize("method", ["chain", "copula", "kmsi"])
def test_a_method_that_cannot_honour_a_budget_refuses_it(method):
    with pytest.raises(tabtwin.TabtwinError, match="cannot honour"):
        tabtwin.fit(tabtwin.example_table(50), method, epsilon=1)


def test_the_ledger_cannot_be_overspent():
    ledger = Ledger(Budget.requested(None, None, 1), tabtwin.SeededNoise(0))
    ledger.gaussian("first", 0.7, np.zeros(1), 1)
    for share, delta in ((0.31, 0), (0.1, 1e-12)):
        with pytest.raises(AssertionError, match="overspend"):
            ledger.gaussian("second", share, np.zeros(1), 1, delta)


def test_opendp_noise_has_the_scale_that_the_ledger_assumes():
    """This noise cannot be seeded; each bound is over six standard errors wide."""
    noise = SecureNoise()
    assert noise.gaussian(np.full(4_000, 5.0)).std() == pytest.approx(1, abs=0.08)
    assert np.abs(noise.laplace(np.zeros(4_000))).mean() == pytest.approx(1, abs=0.11)
    losses = np.mean([noise.argmax(np.array([1.0, 0.0])) for _ in range(1_000)])
    assert 0.1 < losses < 0.36  # exponential noise gives 0.18; the exponential mechanism, 0.27


@pytest.mark.parametrize("epsilon", [1e-6, 1, 20])
def test_by_opendps_own_privacy_maps_no_step_costs_more_than_the_ledger_says(epsilon, monkeypatch):
    import opendp.prelude as dp

    made = []

    def recorded(make):
        def recording(*arguments, **options):
            made.append(make(*arguments, **options))
            return made[-1]

        return recording

    for name in ("make_gaussian", "make_laplace", "make_noisy_max"):
        monkeypatch.setattr(dp.m, name, recorded(getattr(dp.m, name)))
    ledger = Ledger(Budget.requested(epsilon, None, None), SecureNoise())
    ledger.gaussian("counts", 0.001, np.zeros(500), 1)
    ledger.select("choice", 0.001, np.zeros(500), 1)
    scale, noisy = ledger.tree_noise("tree", 0.001)
    noisy(np.zeros(500))
    gaussian, maximum, laplace = made
    mu = ledger.entries[0].mu
    assert gaussian.map(1 / ledger.sigma(0.001)) <= mu**2 / 2
    assert maximum.map(pure_epsilon(mu) / (2 * MARGIN)) <= pure_epsilon(mu)
    assert laplace.map(1 / scale) <= pure_epsilon(mu) / 3


def test_a_label_of_one_person_passes_the_threshold_with_the_chance_delta():
    budget, passed = Budget.requested(1, 0.2, None).with_thresholds(), 0
    tally = pl.DataFrame({"label": [f"l{at}" for at in range(5_000)] + ["common"], "count": [1] * 5_000 + [100]})
    labels = thresholded_labels(Ledger(budget, tabtwin.SeededNoise(0)), "x", 0.5, 0.1, [tally])
    passed += len(labels) - 1
    assert "common" in labels
    assert passed / 5_000 == pytest.approx(0.1, abs=0.02)


@given(st.integers(0, 2**32))
def test_privtree_boxes_tile_the_domain_and_hold_each_row_once(seed):
    rng = np.random.default_rng(seed)
    points = np.array([rng.choice([-1, 0, 0.5, 1], 800), rng.integers(5, size=800)])
    ledger, whole = Ledger(Budget.requested(None, None, 3), tabtwin.SeededNoise(seed)), np.array([0.0, 1.0])
    parts = InMemory([BoxedRows.at_root(part) for part in np.split(points, [300], axis=1)])
    domain = Boxes(np.array([[-1.0, 0]]), np.array([[1.0, 4]]))
    boxes, placed = grow_tree(
        ledger, step="t", share=1, points=parts, domain=domain, whole=whole, rng=rng, threshold=0, most_boxes=40
    )
    leaf = np.concatenate(list(placed.map(lambda part: part.leaf)))
    above = (points.T[:, None] > boxes.low) | ((points.T[:, None] == boxes.low) & ((boxes.low == -1) | (whole > 0)))
    inside = (above & (points.T[:, None] <= boxes.high)).all(axis=2)
    assert 1 < len(boxes.low) <= 40
    assert np.array_equal(np.argwhere(inside)[:, 1], leaf)
    assert (boxes.high - boxes.low + whole).prod(axis=1).sum() == pytest.approx(10)
