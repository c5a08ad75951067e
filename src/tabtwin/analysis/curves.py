"""Kaplan-Meier curves. The real rows settle the groups and the times, so that a twin gets the same."""

import itertools
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.analysis.design import FEWEST_PEOPLE, as_labels, as_numbers, common_labels, event_label, has_label
from tabtwin.analysis.estimates import Coefficient, Estimates
from tabtwin.analysis.formula import ModelFormula
from tabtwin.analysis.sampling_design import SamplingDesign
from tabtwin.analysis.weighted_models import weighted_survival
from tabtwin.arrays import Floats, Ints
from tabtwin.errors import TabtwinError

MOST_CURVES = 8
POINTS = 41  # evenly spaced, so that no step shows one person's time
EVERYONE = "everyone"
Curve = tuple[Floats, Floats]  # the share with no event, and its standard error; NaN where too few are at risk


@dataclass(frozen=True)
class Curves:
    times: list[float]
    groups: dict[str, list[float]]


@dataclass(frozen=True)
class KaplanMeier:
    formula: ModelFormula
    event: str
    groups: dict[str, dict[str, str]]  # the labels of each
    times: Floats  # at which the curves are drawn
    compared: Floats  # and compared

    @classmethod
    def of(cls, formula: ModelFormula, real: pl.DataFrame, people: Ints) -> "KaplanMeier":
        names = list(dict.fromkeys(factor.column for term in formula.terms for factor in term))
        labels = [common_labels(real[name], people) for name in names]
        if (count := int(np.prod([len(own) for own in labels]))) > MOST_CURVES:
            raise TabtwinError(f"Its labels make {count:,} curves; the limit is {MOST_CURVES}. Use columns of labels.")
        groups = [dict(zip(names, own, strict=True)) for own in itertools.product(*labels)]
        event = event_label(formula, real[formula.outcome.column])
        assert event is not None
        durations, events = _observed(formula, event, real)
        if np.nansum(events) < FEWEST_PEOPLE or np.nanmin(durations) < 0:
            raise TabtwinError(f"It needs {FEWEST_PEOPLE} events, and no time below 0.")
        quartiles = np.nanquantile(durations[events == 1], [0.25, 0.5, 0.75])
        return cls(
            formula=formula,
            event=event,
            groups={", ".join(f"{name} = {label}" for name, label in own.items()) or EVERYONE: own for own in groups},
            times=np.linspace(0, np.sort(durations[~np.isnan(durations)])[-FEWEST_PEOPLE], POINTS),
            compared=np.unique([float(f"{time:.2g}") for time in quartiles]),
        )

    def curves(self, frame: pl.DataFrame, survey: SamplingDesign | None) -> Curves:
        return Curves(
            self.times.tolist(), {name: own[0].tolist() for name, own in self._at(self.times, frame, survey).items()}
        )

    def estimates(self, frame: pl.DataFrame, survey: SamplingDesign | None) -> Estimates:
        """Each group's survival at three times, and its lead over the first group at the middle one."""
        curves = self._at(self.compared, frame, survey)
        estimates = {
            f"{name} at {time:g}": Coefficient(float(value), float(error))
            for name, curve in curves.items()
            for time, value, error in zip(self.compared, *curve, strict=True)
        }
        reference = next(iter(self.groups))
        middle = self.compared[len(self.compared) // 2]
        for name in list(curves)[1:] if reference in curves else ():
            own, other = (estimates[f"{group} at {middle:g}"] for group in (name, reference))
            lead = Coefficient(own.value - other.value, float(np.hypot(own.error, other.error)))
            estimates[f"{name} less {reference} at {middle:g}"] = lead
        return {name: one for name, one in estimates.items() if np.isfinite(one).all()}

    def _at(self, times: Floats, frame: pl.DataFrame, survey: SamplingDesign | None) -> dict[str, Curve]:
        durations, events = _observed(self.formula, self.event, frame)
        curves = {}
        for name, labels in self.groups.items():
            rows = ~np.isnan(durations + events) & (survey is None or survey.weights > 0)
            for column, label in labels.items():
                rows &= (as_labels(frame[column]) == label).fill_null(False).to_numpy()
            if rows.sum() >= FEWEST_PEOPLE:
                curves[name] = _curve(durations, events, np.flatnonzero(rows), times, survey)
        return curves


def _observed(formula: ModelFormula, event: str, frame: pl.DataFrame) -> tuple[Floats, Floats]:
    assert formula.duration
    return as_numbers(formula.duration, frame[formula.duration.column]), has_label(frame[formula.outcome.column], event)


def _curve(durations: Floats, events: Floats, rows: Ints, times: Floats, survey: SamplingDesign | None) -> Curve:
    """With no design, the errors are Greenwood's."""
    weights = survey.weights[rows] if survey else np.ones(len(rows))
    survival, influences = weighted_survival(durations[rows], events[rows], weights, times)
    errors = survey.errors(influences, rows) if survey else np.linalg.norm(influences, axis=0)
    is_followed = times <= np.sort(durations[rows])[-FEWEST_PEOPLE]
    return np.where(is_followed, survival, np.nan), np.fmax(errors, 1 / len(rows))  # none is 0, before any event
