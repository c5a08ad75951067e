"""`synth`, for every shape of data: read, resolve, split, fit, sample, audit, draft, publish."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from tabtwin.claims import Claim
from tabtwin.dataset.description import structure_lines
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.source import Source
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.io.destination import Destination
from tabtwin.io.formats import check_table_output
from tabtwin.io.writing_sets import check_set_output
from tabtwin.jobs.fit import Real, fitted, opened, source_of
from tabtwin.jobs.judging import Question
from tabtwin.jobs.samples import SampleOptions
from tabtwin.jobs.trials import Trial, check_share
from tabtwin.jobs.writing import batches_for, drafted_batches
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.sampling import Sample
from tabtwin.losses import Loss, collected, in_order
from tabtwin.model.plan import FitPlan
from tabtwin.report.results import Audit
from tabtwin.tables.frames import concatenated
from tabtwin.tables.table import ReadOptions

AUDITED_ROWS = 500_000  # of a lone table, and twice as many of several


@dataclass(frozen=True, kw_only=True)
class SynthPlan:
    fit: FitPlan
    reading: ReadOptions
    asked: SampleOptions
    holdout_share: float | None  # None: the fit uses everyone, and there is no audit
    question: Question = field(default_factory=Question)
    strictness: Literal["force", "usual", "strict"] = "usual"


@dataclass(frozen=True, kw_only=True)
class Outcome:
    model: FittedModel
    lines: Sequence[str]  # about the structure that was taken
    rows: dict[str, int]  # of each table that was written
    losses: list[Loss]
    audit: Audit | None
    withheld: str | None  # the reason
    accounts: list[str]  # to log in with


def synth(data: object, out: Destination, plan: SynthPlan, reports: Sequence[Claim] = ()) -> Outcome:
    """Old `reports` go with the old twin.

    The audit reads the sample's first batches before the target gets any. So a database is not locked meanwhile, and
    no row of a withheld twin reaches its logs or its triggers.
    """
    is_private = plan.fit.budget is not None
    losses: list[Loss] = []
    with collected(losses):
        source = source_of(data, plan.fit, plan.reading)
        plan = _settled(plan, source)
        with source.named():
            real = _opened_for(out, source, plan)
            lines = structure_lines(real) if isinstance(real, Dataset) else []
            share = plan.holdout_share
            trial = Trial.split(source, real, share, plan.fit.seed, plan.question) if share else None
            model = trial.fit(plan.fit) if trial else fitted(source, real, real, plan.fit)
            sample = plan.asked.sample(model, plan.fit.seed)
        plan.fit.progress("Sampling")
        batches = batches_for(sample, out)
        first = _first_batches(batches, AUDITED_ROWS * (1 if source.is_lone else 2)) if trial else []
        # A decision from the rows would spend privacy, so under a budget the audit comes last and decides nothing.
        audit = None if is_private else _audited(trial, sample, first, plan, out)
        withheld = None if is_private else _objection(audit, plan)
        rows = _counted(itertools.chain(first, batches)) if withheld else {}
        if not withheld:
            plan.fit.progress("Writing")
            with drafted_batches(sample, itertools.chain(first, batches), out) as (draft, rows):
                if (
                    not is_private
                    and plan.strictness != "force"
                    and (lost := _never_drawn(sample, rows, plan.fit.seed))
                ):
                    withheld = f"{listing(lost, 4)} came out empty"
                else:
                    out.publish(draft, reports)
    audit = _audited(trial, sample, first, plan, out) if is_private else audit
    losses = in_order([*_emptied(sample, rows), *losses, *_suppressed(model)])
    if audit:
        seen, total = (sum(counts.values()) for counts in (_counted(iter(first)), rows))
        notes = [f"The first {seen:,} of the twin's {total:,} rows were audited."] * (seen < total)
        audit |= {
            "losses": [loss.to_dict() for loss in losses],
            "withheld": withheld,
            "notes": [*audit.to_dict()["notes"], *notes],
        }
    return Outcome(
        model=model,
        lines=lines,
        rows=rows,
        losses=losses,
        audit=audit,
        withheld=withheld,
        accounts=sample.finisher.accounts,
    )


def _settled(plan: SynthPlan, source: Source) -> SynthPlan:
    """Refuses what can be refused before any row is read."""
    if plan.holdout_share is not None:
        check_share(plan.holdout_share)
    fit = replace(plan.fit, only_histories=not plan.asked.has_conditions).for_source(source)
    question = replace(plan.question, target=fit.target).checked()
    return replace(plan, fit=fit if question.cohort is None else replace(fit, target=None), question=question)


def _opened_for(out: Destination, source: Source, plan: SynthPlan) -> Real:
    """What cannot be asked of the data, or cannot go to `out`, is refused before the fit."""
    if source.is_bare:
        check_table_output(out, plan.asked.rows or 0)
    real = opened(source, plan.fit)
    if not source.is_bare:
        check_set_output(out, {source.name: source.suffix} if source.name else real.suffixes)
    layouts = {source.name or name: layout for name, layout in real.layouts.items()}
    plan.asked.checked(layouts, source.name or real.people_table, is_lone=source.is_lone, is_bare=source.is_bare)
    return real


def _first_batches(batches: Iterator[Frames], rows: int) -> list[Frames]:
    first = []
    while rows > 0 and (batch := next(batches, None)) is not None:
        first.append(batch)
        rows -= sum(frame.height for frame in batch.values())
    return first


def _counted(batches: Iterator[Frames]) -> dict[str, int]:
    rows = Counter[str]()
    for batch in batches:
        rows.update({name: frame.height for name, frame in batch.items()})
    return dict(rows)


def _audited(
    trial: Trial | None, sample: Sample, first: list[Frames], plan: SynthPlan, out: Destination
) -> Audit | None:
    if trial is None:
        return None
    try:
        with collected([]):  # it reads the real rows again, and would repeat what the fit lost of them
            is_complete = sum(_counted(iter(first)).values()) < AUDITED_ROWS
            figures = trial.audit(sample, concatenated(first), plan.fit, plan.asked, is_complete=is_complete)
    except TabtwinError as error:  # such as an empty holdout; under a budget, no row may change the exit status
        warn(f"The twin could not be audited. {error}")
        return None
    return Audit(figures, f"Audit of {out.output.path.name}")


def _objection(audit: Audit | None, plan: SynthPlan) -> str | None:
    """Why the twin must not be published."""
    if plan.strictness == "force" or plan.holdout_share is None:
        return None
    if audit is None:
        return "it could not be audited"
    judged = [layer for layer in audit.verdict if layer == "privacy" or plan.strictness == "strict"]
    failed = [layer.title() for layer in judged if audit.verdict[layer] == "fail"]
    return f"it fails {' and '.join(failed)}" if failed else None


def _emptied(sample: Sample, rows: dict[str, int]) -> list[Loss]:
    """The tables that have no row, though their share of the real ones is at least one."""
    return [
        Loss(kind="rows", table=name, text=f"Table {name!r} has rows, and its twin has none.")
        for name, count in sample.blocks.expected_rows.items()
        if count >= 1 and not rows.get(name)
    ]


def _never_drawn(sample: Sample, rows: dict[str, int], seed: int) -> list[str]:
    """The empty tables that the model is to blame for. A few people, or those who meet a condition, may lack one."""
    empty = [loss.table for loss in _emptied(sample, rows)]
    model = sample.model
    if empty and (sample.request.asks or rows.get(model.structure.people_table, 0) < model.people):
        with collected([]):
            usual = _counted(Sample.of(model, seed=seed).batches())
        return [name for name in empty if not usual.get(name)]
    return empty


def _suppressed(model: FittedModel) -> Iterator[Loss]:
    for name, table in model.shown.items():
        for note in table.suppressed:
            columns = tuple(one.name for one in table.layout.columns if note.startswith(f"{one.name}: "))
            text = f"Suppressed{f' in {name!r}' * (not model.is_bare)}: {note}."
            yield Loss(kind="labels" if columns else "values", table=name, columns=columns, text=text)
