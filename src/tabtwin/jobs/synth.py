"""`synth`: set rows aside, fit, draft a twin, publish it, and audit the very rows that were written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.analysis.running import checked_analyses
from tabtwin.arguments import argument
from tabtwin.auditing.grading import grade_audit
from tabtwin.auditing.measuring import AuditPlan, AuditResults, measure_audit
from tabtwin.auditing.utility.tstr import UtilityOptions
from tabtwin.claims import Claim
from tabtwin.errors import TabtwinError, warn, whole_number
from tabtwin.jobs.audit import FURTHER_DRAWS, MOST_DRAW_ROWS
from tabtwin.jobs.fit import fit_table
from tabtwin.jobs.splitting import Split, split_table
from tabtwin.jobs.writing import drafted_sample
from tabtwin.linked.history_model import FittedTable
from tabtwin.linked.history_sampling import HistorySample, checked_sample
from tabtwin.model.plan import FitPlan
from tabtwin.model.requests import Request, make_request, name_and_value, parse_where
from tabtwin.model.sampling import MAX_ROWS, Sample
from tabtwin.progress import Progress, silent
from tabtwin.public_types import Analysis
from tabtwin.report.data.audit import audit_data
from tabtwin.report.results import Audit
from tabtwin.schema.order import describe_order
from tabtwin.schema.people import describe_person
from tabtwin.schema.spec import ColumnSchema
from tabtwin.tables.destination import Destination
from tabtwin.tables.formats import check_table_output
from tabtwin.tables.table import Layout, ReadOptions, Table

MOST_AUDITED_ROWS = 500_000
FEW_ROWS = 10_000  # in a twin, for further draws to sharpen the comparison of effects
SHOWN_SUPPRESSIONS = 8


@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    """The rows that a command line asks for."""

    rows: int | None = None
    people: int | None = None
    where: Sequence[str] = ()
    balance: str | None = None

    def __post_init__(self) -> None:
        if self.rows is not None:
            whole_number("The number of rows", self.rows, most=MAX_ROWS)
        if self.people is not None:
            whole_number("The number of people", self.people, most=MAX_ROWS)
        if self.rows is not None and self.people is not None:
            raise TabtwinError(f"Give {argument('rows')} or {argument('people')}, not both.")

    def check(self, layout: Layout) -> None:
        """Refuse conditions on columns that the twin will not have."""
        for text in self.where:
            name_and_value(text, layout)
        if self.balance is not None:
            layout.name_of(self.balance)

    def sample(self, fitted: FittedTable, seed: int) -> Sample | HistorySample:
        request = make_request(fitted.single, parse_where(self.where, fitted.single), self.balance)
        return checked_sample(fitted, rows=self.rows, people=self.people, seed=seed, request=request)


@dataclass(frozen=True)
class Outcome:
    fitted: FittedTable
    rows: int
    audit: Audit | None = None


def synth(
    data: object,
    out: Destination,
    *,
    plan: FitPlan,
    reading: ReadOptions,
    asked: SampleOptions,
    holdout_share: float | None,
    analyses: Sequence[Analysis] = (),
    reports: Sequence[Claim] = (),
) -> Outcome:
    """With no `holdout_share` there is no audit, and the fit uses every row. Old `reports` go with the old twin."""
    check_table_output(out, asked.rows or 0)
    plan = replace(plan, check=asked.check, only_histories=not (asked.where or asked.balance))
    analyses = checked_analyses(analyses)
    split = None if holdout_share is None else split_table(data, plan, reading, holdout_share, analyses)
    fitted = split.fit(plan) if split else fit_table(data, plan, reading)
    sample = asked.sample(fitted, plan.seed)
    kept: list[pl.DataFrame] = []

    def keep(frame: pl.DataFrame) -> None:
        if split and sum(map(len, kept)) < MOST_AUDITED_ROWS:
            kept.append(frame)

    plan.progress(f"Writing {sample.rows:,} rows" if asked.people is None else f"Writing {asked.people:,} people")
    with drafted_sample(sample, out, on_frame=keep) as (draft, rows):
        out.publish(draft, reports)
    if split is None:
        return Outcome(fitted, rows)
    try:
        results = audit_sample(
            split, sample, pl.concat(kept), analyses=analyses, further_draws=FURTHER_DRAWS, progress=plan.progress
        )
    except TabtwinError as error:  # such as an empty holdout; under a budget, no row may change the exit status
        warn(f"The twin was written, but could not be audited. {error}")
        return Outcome(fitted, rows)
    notes = [*split.train.notes, *_notes(sample.request, rows, results)]
    figures = audit_data(results, grade_audit(results), notes=notes, generator=_generator_lines(fitted))
    return Outcome(fitted, rows, Audit(figures, f"Audit of {out.output.path.name}"))


def audit_sample(
    split: Split,
    sample: Sample | HistorySample,
    rows: pl.DataFrame,
    *,
    analyses: Sequence[Analysis],
    further_draws: int = 0,
    progress: Progress = silent,
) -> AuditResults:
    """`rows` are the sample's, or its first ones."""
    model = sample.model
    draws = []
    for draw in range(further_draws if model.target or sample.rows < FEW_ROWS else 0):
        other = sample.again(min(sample.rows, MOST_DRAW_ROWS), sample.seed + 1 + draw)
        draws.append(Table(pl.concat(other.frames()), model.layout))
    dropped = {name: ColumnSchema("drop") for name in split.train.frame.columns if name not in split.schema.columns}
    plan = AuditPlan(
        schema=replace(split.schema, columns=split.schema.columns | dropped),
        seed=sample.seed,
        utility=UtilityOptions(target=model.target, analyses=analyses),
        draws=draws,
        guarantee=model.guarantee,
        misses=split.misses(model),
        progress=progress,
    )
    return measure_audit(
        _meeting(split.train, sample), Table(rows, model.layout), _meeting(split.holdout, sample), plan
    )


def _meeting(table: Table, sample: Sample | HistorySample) -> Table:
    """The real rows that meet the sample's conditions."""
    meets = np.ones(table.frame.height, bool)
    for name, allowed in sample.request.conditions.items():
        column = sample.model.columns[name]
        meets &= allowed.holds(column.codec.encode(table.frame[name]), column)
    return table.with_rows(table.frame.filter(pl.Series(meets, dtype=pl.Boolean)))


def _notes(request: Request, rows: int, results: AuditResults) -> Iterator[str]:
    if results.synthetic_rows < rows:
        yield f"The first {results.synthetic_rows:,} of the twin's {rows:,} rows were audited."
    if request.conditions:
        yield "The twin is compared with the real rows that meet --where."
    if request.balanced:
        yield "The twin's classes were balanced, so it is meant to differ from the real table."


def _generator_lines(fitted: FittedTable) -> list[str]:
    model = fitted.single
    lines = [f"Method: {model.method_name}. Rules kept in every row: {len(fitted.rules)}."]
    if model.person:
        lines.append(describe_person(model.person)[0])
    if fitted.histories:
        lines.append(describe_order(fitted.histories.order))
    return lines + [f"Suppressed: {note}." for note in model.suppressed[:SHOWN_SUPPRESSIONS]]
