import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tabtwin.arrays import pick
from tabtwin.columns import blocks
from tabtwin.columns.bandwidth import isj_bandwidth
from tabtwin.columns.bins import Bins
from tabtwin.columns.fitting import ColumnSettings, label_marginal, quantity_marginal
from tabtwin.columns.grid import Grid, find_grid
from tabtwin.columns.observed import Observed
from tabtwin.columns.serials import Serials

KINDS = ["adaptive", "kde", "quantiles", "bootstrap"]


def marginal(values, kind="adaptive"):
    return quantity_marginal(Observed.of(values), find_grid(values), ColumnSettings(marginal=kind), np.zeros(0))


@pytest.mark.parametrize("kind", KINDS)
def test_each_marginal_follows_a_skewed_column_with_a_spike(kind):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(5_000) < 0.3, 0, rng.lognormal(3, 0.7, 5_000).round(2))
    drawn = marginal(values, kind).draw(50_000, rng)
    assert stats.ks_2samp(values, drawn).statistic < 0.025
    assert abs((drawn == 0).mean() - (values == 0).mean()) < 0.01
    assert values.min() <= drawn.min() <= drawn.max() <= values.max()
    assert np.array_equal(drawn, drawn.round(2))


@given(st.integers(0, 2**32), st.integers(2, 400), st.integers(0, 3), st.sampled_from(KINDS))
def test_cells_are_sorted_and_disjoint_and_ranks_invert_quantiles(seed, rows, decimals, kind):
    rng = np.random.default_rng(seed)
    bins = marginal((rng.standard_t(2, rows) * rng.choice([0.1, 3, 500])).round(decimals), kind).bins
    assert (bins.low <= bins.high).all()
    assert (bins.high[:-1] <= bins.low[1:] + 1e-9).all()
    ranks = rng.random(200)
    start, end = bins.ranks(*[bins.quantile(ranks)] * 2)
    assert ((start - 2e-3 <= ranks) & (ranks <= end + 2e-3)).all()


@pytest.mark.parametrize("kind", KINDS[:3])
def test_extremes_and_lone_values_are_not_stored(kind):
    values = np.append(np.random.default_rng(0).normal(100, 10, 500).round(6), 987654.32)
    bins = marginal(values, kind).bins
    assert bins.high.max() < 200
    assert not np.isin(values, np.append(bins.low, bins.high)).any()


def test_merged_bins_are_the_best_partition():
    rng = np.random.default_rng(0)
    weight = rng.poisson([5, 6, 30, 33, 29, 4, 12, 13]) + 1.0
    merged = blocks.merged_bins(Bins(np.arange(8.0), np.arange(8.0) + 1, weight, Grid()), np.zeros(8, bool))

    def score(cuts):
        parts = [(weight[a:b].sum(), b - a) for a, b in itertools.pairwise([0, *cuts, 8])]
        return sum(rows * np.log(rows / width) - blocks.PENALTY for rows, width in parts)

    best = max((cuts for count in range(8) for cuts in itertools.combinations(range(1, 8), count)), key=score)
    assert merged.low.tolist() == [0, *best]


def test_the_isj_bandwidth_is_near_the_optimum_and_survives_ties():
    rng = np.random.default_rng(0)
    normal = rng.normal(0, 2, 20_000)
    optimum = 2 * (4 / 3 / len(normal)) ** 0.2
    assert isj_bandwidth(normal) == pytest.approx(optimum, rel=0.2)
    assert isj_bandwidth(normal.round(), 1.0) > 0.1 * optimum
    assert isj_bandwidth(normal + 100 * rng.integers(2, size=len(normal))) < 2 * optimum


def test_pick_follows_its_chances():
    chosen = pick(np.tile([[2.0], [0.0], [6.0], [0.0]], 40_000), np.random.default_rng(0))
    assert np.bincount(chosen, minlength=4) / 40_000 == pytest.approx([0.25, 0, 0.75, 0], abs=0.01)
    assert not np.isin(chosen, [1, 3]).any()


@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(300, 10**7))
def test_serials_are_unique_and_never_real(seed, count, span):
    rng = np.random.default_rng(seed)
    real = 1_000 + rng.choice(span, count, replace=False)
    made = Serials.avoiding(real, 1_000, 1_000 + span, rng).at(np.arange(2_000), seed)
    assert len(set(made) - set(real)) == 2_000


def test_a_small_dense_block_does_not_tilt_its_large_neighbours():
    bins = Bins(np.array([0, 50, 50.2]), np.array([50, 50.2, 100]), np.array([1_000.0, 20, 1_000]), Grid())
    sloped = blocks.smoothed(bins)
    wide = sloped.only(sloped.high - sloped.low > 1)
    density = wide.weight / (wide.high - wide.low)
    assert density.max() < 1.1 * density.min()


def test_ranks_are_uniform_and_lead_back_to_the_values():
    rng = np.random.default_rng(0)
    real = np.where(rng.random(3_000) < 0.2, np.nan, rng.poisson(20, 3_000))
    for fitted in (marginal(real), label_marginal(Observed.of(real))):
        values = fitted.draw(3_000, rng)
        ranks = fitted.ranks(values, rng)
        assert stats.kstest(ranks, "uniform").statistic < 0.05
        assert np.array_equal(fitted.at(ranks), values, equal_nan=True)


def test_hundreds_of_values_that_a_few_people_share_do_not_come_back_exactly():
    rng = np.random.default_rng(0)
    shared = rng.integers(10**7, size=500)
    values = np.concatenate([np.repeat(shared, 3), rng.integers(10**7, size=4_000), np.full(40, 5e6)]).astype(float)
    drawn = marginal(values).draw(5_000, rng)
    assert np.isin(drawn, shared).mean() < 0.01
    assert (drawn == 5e6).sum() > 15


def test_a_row_of_twice_the_weight_has_the_share_of_two_rows():
    values = np.random.default_rng(0).choice([1, 2, 5, np.nan], 400)
    weighted = Observed(values, None, 1.0 + (values != 2))
    repeated = Observed.of(np.append(values, values[values != 2]))
    for fit in (label_marginal, lambda rows: quantity_marginal(rows, find_grid(values), ColumnSettings(), np.zeros(0))):
        assert fit(weighted).all_shares == pytest.approx(fit(repeated).all_shares)
        assert fit(weighted).all_shares != pytest.approx(fit(Observed.of(values)).all_shares)
