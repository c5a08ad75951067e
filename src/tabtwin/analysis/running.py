"""An analysis, as a formula or as a function, run first on the real rows and then on a twin."""

import importlib.util
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.analysis.curves import Curves, KaplanMeier
from tabtwin.analysis.design import FormulaDesign
from tabtwin.analysis.estimates import Estimates, estimates_of
from tabtwin.analysis.formula import parse_formula
from tabtwin.analysis.models import fit_model, has_repeats
from tabtwin.analysis.sampling_design import SamplingDesign
from tabtwin.arguments import argument
from tabtwin.arrays import Ints
from tabtwin.errors import TabtwinError, listing
from tabtwin.public_types import Analysis, AnalysisFunction
from tabtwin.schema.spec import INVENTED, Schema


@dataclass(frozen=True, kw_only=True)
class RealFit:
    estimates: Estimates
    event: str | None  # the outcome that counts as 1, as in "died = yes"
    refit: Callable[[pl.DataFrame, Ints], Estimates]
    curves: Callable[[pl.DataFrame], Curves] | None = None


def checked_analyses(given: Analysis | Sequence[Analysis]) -> list[Analysis]:
    """What can be checked before any file is read."""
    analyses = [given] if isinstance(given, str) or callable(given) else list(given or ())
    for analysis in analyses:
        if isinstance(analysis, str):
            parse_formula(analysis)
        elif not callable(analysis):
            raise TabtwinError(f"An analysis is a text such as 'ols: y ~ x', or a function, and not {analysis!r}.")
    if analyses and not importlib.util.find_spec("statsmodels"):
        raise TabtwinError('An analysis needs statsmodels. Install the extra: pip install "tabtwin[analysis]".')
    return analyses


def title_of(analysis: Analysis) -> str:
    return analysis.strip() if isinstance(analysis, str) else getattr(analysis, "__name__", type(analysis).__name__)


def check_columns(analysis: Analysis, schema: Schema) -> None:
    """This reads no row, so it may refuse a run under a budget too."""
    if not isinstance(analysis, str):
        return
    for name in parse_formula(analysis, schema.columns).columns:
        if schema.columns[name].kind in (*INVENTED, "drop"):
            raise TabtwinError(
                f"The analysis {analysis!r} uses {name!r}, which is an identifier, a text or dropped. "
                "Change its kind in a schema."
            )


def fit_real(analysis: Analysis, real: pl.DataFrame, people: Ints, schema: Schema) -> RealFit:
    check_columns(analysis, schema)
    try:
        if isinstance(analysis, str):
            return _of_formula(analysis, real, people, schema)
        return _of_function(analysis, real, people, schema)
    except TabtwinError as error:
        message = f"The analysis {title_of(analysis)!r} fails on the real rows. {error}"
        raise TabtwinError(message) from error.__cause__


def _of_formula(text: str, real: pl.DataFrame, people: Ints, schema: Schema) -> RealFit:
    formula = parse_formula(text, schema.columns)
    real = _without_codes(real, schema)

    def survey(frame: pl.DataFrame, own: Ints) -> SamplingDesign | None:
        return SamplingDesign.of(frame, schema.design, own) if schema.design.columns else None

    if formula.family == "km":
        model = KaplanMeier.of(formula, real, people)
        return RealFit(
            estimates=model.estimates(real, survey(real, people)),
            event=f"{formula.outcome.column} = {model.event}",
            refit=lambda twin, own: model.estimates(_without_codes(twin, schema), survey(twin, own)),
            curves=lambda frame: model.curves(_without_codes(frame, schema), survey(frame, np.arange(frame.height))),
        )
    if formula.family == "mixed" and schema.design.columns:
        raise TabtwinError("A mixed model takes no survey's design. Use ols, whose errors allow for the clusters.")
    design = FormulaDesign.of(formula, real, people)

    def refit(frame: pl.DataFrame, own: Ints) -> Estimates:
        sampling = survey(frame, own)
        data = design.matrices(_without_codes(frame, schema), own, sampling is None or sampling.weights > 0)
        return fit_model(formula.family, data, sampling)

    data = design.matrices(real, people)
    if formula.family == "mixed" and not has_repeats(data):
        raise TabtwinError(f"A mixed model needs people with several rows. Name them with {argument('person')}.")
    estimates = refit(real, people)
    if lacking := [name for name in data.names if name not in estimates]:
        raise TabtwinError(
            f"The model does not converge in {listing(lacking, 4)}: such a term repeats the others, or predicts the "
            "outcome perfectly. Leave it out, or join rare labels."
        )

    event = None if design.event is None else f"{formula.outcome.column} = {design.event}"
    return RealFit(estimates=estimates, event=event, refit=refit)


def _of_function(function: AnalysisFunction, real: pl.DataFrame, people: Ints, schema: Schema) -> RealFit:
    import pandas as pd

    def refit(frame: pl.DataFrame, _: Ints) -> Estimates:
        table = pd.DataFrame({values.name: values.to_numpy() for values in _without_codes(frame, schema)})
        try:
            with warnings.catch_warnings(action="ignore"):
                result = function(table)
        except Exception as error:  # the user's own code may raise anything
            raise TabtwinError(f"It raised {type(error).__name__}: {error}") from error
        if not getattr(result, "mle_retvals", {}).get("converged", getattr(result, "converged", True)):
            raise TabtwinError("The model does not converge.")
        return {name: one for name, one in estimates_of(result).items() if math.isfinite(sum(one)) and one.error > 0}

    return RealFit(estimates=refit(real, people), event=None, refit=refit)


def _without_codes(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The numbers that mean missing become missing."""
    for name, column in schema.columns.items():
        codes = [float(code) for code in column.missing if not isinstance(code, str)]
        if codes and name in frame and frame[name].dtype.is_numeric():
            frame = frame.with_columns(frame[name].set(frame[name].cast(pl.Float64).is_in(codes), None))
    return frame
