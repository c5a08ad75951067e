"""A model that is fitted on most people, with the audit of its twin against the others."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.analysis.running import checked_analyses
from tabtwin.arrays import Bools
from tabtwin.auditing.grading import grade_audit
from tabtwin.auditing.measuring import AuditPlan, AuditResults, measure_audit
from tabtwin.auditing.related.measuring import Misses
from tabtwin.auditing.utility.tstr import UtilityOptions
from tabtwin.dp.people import PrivatePeople
from tabtwin.errors import TabtwinError
from tabtwin.jobs.audit import FURTHER_DRAWS, MOST_DRAW_ROWS
from tabtwin.jobs.fit import fit_table
from tabtwin.jobs.related import are_several, read_related
from tabtwin.jobs.related_audit import audit_related, refuse_analyses
from tabtwin.jobs.samples import AnyModel, AnySample, SampleOptions
from tabtwin.jobs.splitting import SPLIT_STREAM, Split, TablesByCoin, check_share, split_table
from tabtwin.linked.history_model import FittedTable
from tabtwin.linked.history_sampling import HistorySample
from tabtwin.linked.private.fitting import fit_private_related
from tabtwin.linked.related.description import structure_lines
from tabtwin.linked.related.fitting import check_plan, fit_related
from tabtwin.linked.related.requests import people_model
from tabtwin.linked.related.sampling import Frames, RelatedSample
from tabtwin.losses import LONE_TABLE
from tabtwin.model.plan import FitPlan
from tabtwin.model.requests import Request
from tabtwin.model.sampling import Sample
from tabtwin.model.table_model import TableModel
from tabtwin.progress import Progress, silent
from tabtwin.public_types import Analysis
from tabtwin.report.data.audit import audit_data
from tabtwin.report.results import Audit
from tabtwin.schema.order import describe_order
from tabtwin.schema.people import describe_person
from tabtwin.schema.related.columns import own_columns
from tabtwin.schema.related.families import split_by_people
from tabtwin.schema.related.resolving import Related, related_like
from tabtwin.schema.spec import ColumnSchema
from tabtwin.tables.composite.splitting import joined
from tabtwin.tables.destination import Destination
from tabtwin.tables.formats import check_table_output
from tabtwin.tables.sets.table_set import TableSet
from tabtwin.tables.sets.writing import check_set_output
from tabtwin.tables.table import ReadOptions, Table

AUDITED_ROWS = 500_000
AUDITED_RELATED_ROWS = 1_000_000
FEW_ROWS = 10_000  # in a twin, for further draws to sharpen the comparison of effects
Auditor = Callable[[AnySample, list[Frames]], Audit]  # is given the sample's first batches


@dataclass(frozen=True)
class Trial:
    """The real rows are asked for only by the audit, so that under a budget they cannot stop the twin."""

    model: AnyModel
    audit: Auditor | None = None  # None if nobody was held out
    lines: Sequence[str] = ()  # about the structure that was taken
    audited_rows: int = AUDITED_ROWS


@dataclass(frozen=True, kw_only=True)
class TrialPlan:
    fit: FitPlan
    reading: ReadOptions
    asked: SampleOptions
    holdout_share: float | None  # None: the fit uses everyone
    analyses: Sequence[Analysis] = ()


def fitted_trial(data: object, out: Destination, plan: TrialPlan) -> Trial:
    """What cannot go to `out` is refused before the fit."""
    if plan.holdout_share is not None:
        check_share(plan.holdout_share)
    if not are_several(data, plan.fit.schema, plan.reading):
        return _of_one_table(data, out, plan)
    refuse_analyses(plan.analyses)
    return (_of_private_tables if plan.fit.budget else _of_tables)(data, out, plan)


def _of_one_table(data: object, out: Destination, plan: TrialPlan) -> Trial:
    check_table_output(out, plan.asked.rows or 0)
    fit = replace(plan.fit, check=plan.asked.check, only_histories=not plan.asked.has_conditions)
    analyses = checked_analyses(plan.analyses)
    if plan.holdout_share is None:
        return Trial(fit_table(data, fit, plan.reading))
    split = split_table(data, fit, plan.reading, plan.holdout_share, analyses)
    fitted = split.fit(fit)

    def audit(sample: AnySample, batches: list[Frames]) -> Audit:
        assert not isinstance(sample, RelatedSample)
        rows = pl.concat(batch[LONE_TABLE] for batch in batches)
        results = audit_sample(
            split, sample, rows, analyses=analyses, further_draws=FURTHER_DRAWS, progress=fit.progress
        )
        notes = [*split.train.notes, *_notes(sample.request)]
        figures = audit_data(results, grade_audit(results), notes=notes, generator=_generator_lines(fitted))
        return Audit(figures, f"Audit of {out.output.path.name}")

    return Trial(fitted, audit)


def _of_tables(data: object, out: Destination, plan: TrialPlan) -> Trial:
    check_plan(plan.fit)
    whole = read_related(data, plan.fit.schema, plan.reading)
    check_set_output(out, whole.suffixes)
    person = whole.structure.person
    plan.asked.on_people(person, whole.structure.shown).check(whole.tables[person].layout)
    lines = structure_lines(whole)
    if plan.holdout_share is None:
        return Trial(fit_related(whole, whole, plan.fit), lines=lines)
    holdout, train = split_by_people(whole, plan.holdout_share, np.random.default_rng([plan.fit.seed, SPLIT_STREAM]))
    if not train.size(person):
        raise TabtwinError(f"{person!r} has too few people to set some aside. Give more, or no audit.")

    def audit(sample: AnySample, batches: list[Frames]) -> Audit:
        return _audit_tables(sample, batches, (whole, train, holdout), plan.fit, out, lines, {})

    return Trial(fit_related(train, whole, plan.fit), audit, lines, AUDITED_RELATED_ROWS)


def _of_private_tables(data: object, out: Destination, plan: TrialPlan) -> Trial:
    people = PrivatePeople.of_related(data, plan.fit.schema, plan.reading, domain_from_data=plan.fit.domain_from_data)
    check_set_output(out, people.public.suffixes)
    asked = plan.asked.on_people(people.plan.root, people.headers)
    if asked.has_conditions:
        asked.check(people.headers[people.plan.root].layout)
    if plan.holdout_share is None:
        return Trial(fit_private_related(people, plan.fit))
    split = TablesByCoin(*people.split(plan.holdout_share), plan.holdout_share)
    model = split.fit(plan.fit)

    def audit(sample: AnySample, batches: list[Frames]) -> Audit:
        misses = split.misses(model, plan.reading)
        return _audit_tables(sample, batches, split.real(), plan.fit, out, split.owner.notes(), misses)

    return Trial(model, audit, audited_rows=AUDITED_RELATED_ROWS)


def _audit_tables(
    sample: AnySample,
    batches: list[Frames],
    real: tuple[Related, Related, Related],
    plan: FitPlan,
    out: Destination,
    lines: Sequence[str],
    misses: Misses,
) -> Audit:
    """`real` has all people, those of the fit, and the others."""
    assert isinstance(sample, RelatedSample)
    whole, train, holdout = real
    model = sample.model
    frames = sample.concatenated(batches)
    twin = TableSet({name: Table(*joined(frame, model.members[name].layout)) for name, frame in frames.items()})
    return audit_related(
        _people_meeting(train, sample),
        related_like(twin, whole),
        _people_meeting(holdout, sample),
        target=plan.target,
        plan=AuditPlan(schema=plan.schema, seed=plan.seed, guarantee=model.guarantee, progress=plan.progress),
        subject=out.output.path.name,
        generator=[*lines, *_notes(sample.request)],
        misses=misses,
    )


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


def _meets(table: Table, model: TableModel, request: Request) -> Bools:
    meets = np.ones(table.frame.height, bool)
    for name, allowed in request.conditions.items():
        column = model.columns[name]
        meets &= allowed.holds(column.codec.encode(table.frame[name]), column)
    return meets


def _meeting(table: Table, sample: Sample | HistorySample) -> Table:
    """The real rows that meet the sample's conditions."""
    return table.with_rows(table.frame.filter(pl.Series(_meets(table, sample.model, sample.request))))


def _people_meeting(real: Related, sample: RelatedSample) -> Related:
    person = real.structure.person
    typed = own_columns(real, person, without=[], quiet=True) if sample.request.conditions else None
    return real.only({person: _meets(typed[0], people_model(sample.model), sample.request)}) if typed else real


def _notes(request: Request) -> Iterator[str]:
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
    return lines
