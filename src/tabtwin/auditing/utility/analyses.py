"""The user's own analyses, on the training rows and on the twin."""

from dataclasses import dataclass, field

import numpy as np

from tabtwin.analysis.curves import Curves
from tabtwin.analysis.design import INTERCEPT
from tabtwin.analysis.estimates import Coefficient
from tabtwin.analysis.running import fit_real, title_of
from tabtwin.arrays import Rng
from tabtwin.auditing.estimates import Z
from tabtwin.auditing.tables import AuditTables, Capped
from tabtwin.auditing.utility.coefficients import interval_overlap
from tabtwin.errors import TabtwinError
from tabtwin.public_types import Analysis

MOST_ROWS = 200_000


@dataclass(frozen=True)
class TermPair:
    real: Coefficient
    twin: Coefficient | None  # None where the twin's rows cannot estimate it

    @property
    def distance(self) -> float:
        """In the larger of the two standard errors."""
        return abs(self.twin.value - self.real.value) / max(self.real.error, self.twin.error) if self.twin else np.inf

    @property
    def agrees(self) -> bool:
        return self.distance <= Z

    @property
    def overlap(self) -> float:
        return float(interval_overlap(self.real, self.twin)) if self.twin else 0.0

    @property
    def is_clear(self) -> bool:
        return abs(self.real.value) > Z * self.real.error


@dataclass(frozen=True, kw_only=True)
class AnalysisResult:
    title: str
    event: str | None = None
    terms: dict[str, TermPair] = field(default_factory=dict)
    real_failure: str | None = None
    twin_failure: str | None = None
    curves: tuple[Curves, Curves] | None = None  # of the real rows and of the twin

    @property
    def effects(self) -> dict[str, TermPair]:
        return {name: pair for name, pair in self.terms.items() if name not in (INTERCEPT, "const")}


def run_analysis(analysis: Analysis, tables: AuditTables, rng: Rng) -> AnalysisResult:
    title = title_of(analysis)
    real, twin = (tables.sampled(rows, MOST_ROWS, Capped.ANALYSES, rng) for rows in (tables.train, tables.synthetic))
    try:
        fit = fit_real(analysis, real.frame, real.people, tables.schema)
    except TabtwinError as error:
        return AnalysisResult(title=title, real_failure=str(error))
    failure = curves = None
    try:
        curves = (fit.curves(real.frame), fit.curves(twin.frame)) if fit.curves else None
        estimates = fit.refit(twin.frame, twin.people)
    except TabtwinError as error:
        estimates = {}
        failure = str(error)
    terms = {name: TermPair(own, estimates.get(name)) for name, own in fit.estimates.items()}
    return AnalysisResult(title=title, event=fit.event, terms=terms, twin_failure=failure, curves=curves)
