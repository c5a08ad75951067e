"""`synth`, for every shape of data: fit on most people, sample, audit, and publish unless the twin is withheld."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tabtwin.claims import Claim
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.jobs.samples import AnyModel, AnySample
from tabtwin.jobs.trials import Trial, TrialPlan, fitted_trial
from tabtwin.jobs.writing import batches_for, drafted_batches
from tabtwin.linked.related.model import RelatedModel
from tabtwin.linked.related.sampling import Frames, RelatedSample
from tabtwin.losses import LONE_TABLE, Loss, collected, in_order
from tabtwin.report.results import Audit
from tabtwin.tables.destination import Destination

Strictness = Literal["force", "usual", "strict"]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    model: AnyModel
    lines: Sequence[str]  # about the structure that was taken
    rows: dict[str, int]  # of each table that was written
    losses: list[Loss]
    audit: Audit | None
    withheld: str | None  # the reason


def synth(
    data: object, out: Destination, plan: TrialPlan, strictness: Strictness = "usual", reports: Sequence[Claim] = ()
) -> Outcome:
    """Old `reports` go with the old twin.

    The audit reads the sample's first batches before the target gets any. So a database is not locked meanwhile, and
    no row of a withheld twin reaches its logs or its triggers.
    """
    is_private = plan.fit.budget is not None
    losses: list[Loss] = []
    with collected(losses):
        trial = fitted_trial(data, out, plan)
        sample = plan.asked.sample(trial.model, plan.fit.seed)
        plan.fit.progress("Sampling")
        batches = batches_for(sample, out)
        first = _first_batches(batches, trial.audited_rows) if trial.audit else []
        # A decision from the rows would spend privacy, so under a budget the audit comes last and decides nothing.
        audit = None if is_private else _audited(trial, sample, first)
        withheld = None if is_private else _objection(trial, audit, strictness)
        rows = _counted(first, batches) if withheld else {}
        if not withheld:
            plan.fit.progress("Writing")
            with drafted_batches(sample, itertools.chain(first, batches), out) as (draft, rows):
                if (emptied := _emptied(sample, rows)) and not is_private and strictness != "force":
                    withheld = f"{listing([loss.table for loss in emptied], 4)} came out empty"
                else:
                    out.publish(draft, reports)
    audit = _audited(trial, sample, first) if is_private else audit
    losses = in_order([*_emptied(sample, rows), *losses, *_suppressed(trial.model)])
    if audit:
        audited = sum(frame.height for batch in first for frame in batch.values())
        total = sum(rows.values())
        notes = [f"The first {audited:,} of the twin's {total:,} rows were audited."] * (audited < total)
        notes = [*audit.to_dict().get("notes", []), *notes]
        audit |= {"losses": [loss.to_dict() for loss in losses], "withheld": withheld, "notes": notes}
    return Outcome(model=trial.model, lines=trial.lines, rows=rows, losses=losses, audit=audit, withheld=withheld)


def _first_batches(batches: Iterator[Frames], rows: int) -> list[Frames]:
    first = []
    while rows > 0 and (batch := next(batches, None)) is not None:
        first.append(batch)
        rows -= sum(frame.height for frame in batch.values())
    return first


def _counted(first: list[Frames], rest: Iterator[Frames]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for batch in itertools.chain(first, rest):
        rows |= {name: rows.get(name, 0) + frame.height for name, frame in batch.items()}
    return rows


def _audited(trial: Trial, sample: AnySample, batches: list[Frames]) -> Audit | None:
    try:
        with collected([]):  # it reads the real rows again, and would repeat what the fit lost of them
            return trial.audit(sample, batches) if trial.audit else None
    except TabtwinError as error:  # such as an empty holdout; under a budget, no row may change the exit status
        warn(f"The twin could not be audited. {error}")
        return None


def _objection(trial: Trial, audit: Audit | None, strictness: Strictness) -> str | None:
    """Why the twin must not be published."""
    if strictness == "force" or trial.audit is None:
        return None
    if audit is None:
        return "it could not be audited" if strictness == "strict" else None
    judged = [layer for layer in audit.verdict if layer == "privacy" or strictness == "strict"]
    failed = [layer.title() for layer in judged if audit.verdict[layer] == "fail"]
    return f"it fails {' and '.join(failed)}" if failed else None


def _emptied(sample: AnySample, rows: dict[str, int]) -> list[Loss]:
    """The tables that have no row, though their share of the real ones is at least one."""
    if isinstance(sample, RelatedSample):
        model = sample.model
        share = sample.people / model.people
        nodes = model.structure.nodes
        due = {name: one.rows * (share if nodes[name].scales else 1) for name, one in model.shown.items()}
    else:
        due = {LONE_TABLE: sample.rows}
    return [
        Loss(kind="rows", table=name, text=f"Table {name!r} has rows, and its twin has none.")
        for name, count in due.items()
        if count >= 1 and not rows.get(name)
    ]


def _suppressed(model: AnyModel) -> Iterator[Loss]:
    tables = model.shown if isinstance(model, RelatedModel) else {LONE_TABLE: model.single}
    for name, table in tables.items():
        for note in table.suppressed:
            columns = tuple(one.name for one in table.layout.columns if note.startswith(f"{one.name}: "))
            place = f" in {name!r}" * isinstance(model, RelatedModel)
            yield Loss(
                kind="labels" if columns else "values", table=name, columns=columns, text=f"Suppressed{place}: {note}."
            )
