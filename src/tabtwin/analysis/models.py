"""Fitting a design with statsmodels, which only ever gets arrays."""

import warnings
from typing import Any

import numpy as np

from tabtwin.analysis.design import DesignMatrices
from tabtwin.analysis.estimates import Coefficient, Estimates
from tabtwin.analysis.formula import Family
from tabtwin.analysis.sampling_design import SamplingDesign
from tabtwin.analysis.weighted_models import weighted_fit
from tabtwin.arrays import Floats
from tabtwin.errors import TabtwinError

ROWS_A_TERM = 2
FEWEST_CLUSTERS = 20
COLLINEAR = 1e-12  # the share of a term's sum of squares that the earlier terms leave
# For a term of unit length a row, on the scale of a logit or a log hazard. Only a separation gives more.
LARGEST_ERROR = 30


def fit_model(family: Family, data: DesignMatrices, survey: SamplingDesign | None = None) -> Estimates:
    """A term that these rows cannot estimate is left out."""
    if len(data.outcome) < ROWS_A_TERM * len(data.names) + 2:
        raise TabtwinError(f"Only {len(data.outcome):,} rows have every value that it needs.")
    if family != "cox" and not np.ptp(data.outcome):
        raise TabtwinError("Its outcome does not vary.")
    if family == "poisson" and data.outcome.min() < 0:
        raise TabtwinError("Its outcome is a count, and may not be below 0.")
    if data.duration is not None and data.duration.min() < 0:
        raise TabtwinError("Its times may not be below 0.")
    # Scaled terms converge alike whatever their units. Cox's model has no intercept, and is blind to a shift.
    design = data.design - data.design.mean(axis=0) * (family == "cox")
    scales = np.where(design.std(axis=0) > 0, design.std(axis=0), 1)
    kept = _independent(design)
    try:
        with warnings.catch_warnings(action="ignore"):
            result = None
            if survey:
                own = design[:, kept] / scales[kept], data.outcome, data.duration, survey.weights[data.rows]
                values, influences = weighted_fit(family, *own)
                errors = survey.errors(influences, data.rows)
            else:
                result = _fitted(family, design[:, kept] / scales[kept], data)
                values = np.asarray(result.params)[: len(kept)]
                errors = np.asarray(result.bse)[: len(kept)]
    except (np.linalg.LinAlgError, ValueError) as error:
        raise TabtwinError("The model does not converge.") from error
    if not getattr(result, "converged", True):
        raise TabtwinError("The model does not converge. A term may predict the outcome perfectly.")
    is_sound = np.isfinite(values + errors) & (errors > 0)
    if family in ("logit", "poisson", "cox"):
        is_sound &= (errors < LARGEST_ERROR) | ~design[:, kept].std(axis=0).astype(bool)
    return {
        data.names[term]: Coefficient(float(value / scales[term]), float(error / scales[term]))
        for term, value, error, sound in zip(kept, values, errors, is_sound, strict=True)
        if sound
    }


def _independent(design: Floats) -> list[int]:
    """The terms that the ones before them do not add up to."""
    scaled = design / np.maximum(np.linalg.norm(design, axis=0), 1e-300)
    left = scaled.T @ scaled
    kept = []
    for term in range(len(left)):
        if left[term, term] > COLLINEAR:
            kept.append(term)
            left -= np.outer(left[term], left[term]) / left[term, term]
    return kept


def _fitted(family: Family, design: Floats, data: DesignMatrices) -> Any:
    import statsmodels.api as sm

    # A person's rows are no independent evidence, so the errors are clustered by person.
    people = data.people if has_repeats(data) and len(np.unique(data.people)) >= FEWEST_CLUSTERS else None
    errors = {} if people is None else {"cov_type": "cluster", "cov_kwds": {"groups": people}}
    if family == "cox":
        return sm.PHReg(data.duration, design, status=data.outcome).fit(groups=people)
    if family in ("logit", "poisson"):
        distribution = sm.families.Binomial() if family == "logit" else sm.families.Poisson()
        return sm.GLM(data.outcome, design, family=distribution).fit(**errors)
    if family == "mixed" and has_repeats(data):
        return sm.MixedLM(data.outcome, design, data.people).fit()
    return sm.OLS(data.outcome, design).fit(**errors)  # with one row a person, a mixed model is this one


def has_repeats(data: DesignMatrices) -> bool:
    return len(np.unique(data.people)) < len(data.people)
