"""Standard errors that allow for the design. The expected figures are those of R's survey 4.5, on the same rows, with
nest = TRUE and survey.lonely.psu = "adjust"."""

import numpy as np
import polars as pl
import pytest
from support import need_module
from survey_tables import DESIGN, fixed_survey

import tabtwin
from tabtwin.analysis.running import fit_real
from tabtwin.analysis.sampling_design import SamplingDesign
from tabtwin.analysis.weighted_models import weighted_survival
from tabtwin.schema.design import with_design
from tabtwin.schema.spec import ColumnSchema, Schema

SCHEMA = with_design(Schema(dict.fromkeys(fixed_survey().columns, ColumnSchema("number"))), **DESIGN)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(9.132527766, 0.4263070112)]),
        ({"total": True}, [(44402.35, 2275.052293)]),
        ({"by": "arm"}, [(9.157909605, 0.6963876302), (9.115574614, 0.5022769737)]),
    ],
)
def test_means_and_totals(options, expected):
    found = tabtwin.estimate(fixed_survey(), "y", **DESIGN, **options)
    np.testing.assert_allclose(found["estimate", "error"].to_numpy(), expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("analysis", "expected"),
    [
        ("ols: y ~ x + arm", [(6.1086066, 0.67138032), (0.4405899, 0.07167135), (0.03477727, 0.87464732)]),
        ("logit: event ~ x + arm", [(-0.7902665, 0.36945994), (0.15755079, 0.03576599), (0.24133449, 0.32764531)]),
        ("poisson: count ~ x", [(0.53850294, 0.05222362), (0.05590506, 0.00744554)]),
        ("cox: days | event ~ x + arm", [(0.005132, 0.01813615), (0.11918525, 0.1249778)]),
    ],
)
def test_regressions(analysis, expected):
    need_module("statsmodels")
    found = fit_real(analysis, fixed_survey(), np.arange(390), SCHEMA).estimates
    np.testing.assert_allclose(list(found.values()), expected, rtol=1e-5)


def test_a_survival_curve():
    """R takes its error from the cumulative hazard, which differs a little."""
    rows = fixed_survey()
    design = SamplingDesign.of(rows, SCHEMA.design, np.arange(390))
    survival, influences = weighted_survival(
        *rows["days", "event"].to_numpy().T + 0.0, design.weights, np.array([40.0])
    )
    assert survival[0] == pytest.approx(0.6045110888)
    assert design.errors(influences)[0] == pytest.approx(0.022835, rel=0.03)


def test_with_equal_weights_its_error_is_greenwoods():
    need_module("statsmodels")
    from statsmodels.duration.survfunc import SurvfuncRight

    days, events = fixed_survey()["days", "event"].to_numpy().T + 0.0
    plain = SurvfuncRight(days, events)
    survival, influences = weighted_survival(days, events, np.ones(390), plain.surv_times[:-5])
    np.testing.assert_allclose(survival, plain.surv_prob[:-5])
    np.testing.assert_allclose(np.linalg.norm(influences, axis=0), plain.surv_prob_se[:-5])


def test_labels_get_shares_and_a_twins_interval_is_wider():
    own, wider = (tabtwin.estimate(fixed_survey(), "arm", **DESIGN, real_rows=rows) for rows in (None, 390))
    assert own["label"].to_list() == ["a", "b"]
    assert own["estimate"].sum() == pytest.approx(1)
    np.testing.assert_allclose(wider["high"] - wider["low"], 2**0.5 * (own["high"] - own["low"]))


@pytest.mark.parametrize("weights", [pl.col("weight") - 3, pl.col("arm")])
def test_a_weight_is_a_number_and_not_negative(weights):
    with pytest.raises(tabtwin.TabtwinError, match="must be a number"):
        tabtwin.estimate(fixed_survey().with_columns(weight=weights), "y", **DESIGN)
