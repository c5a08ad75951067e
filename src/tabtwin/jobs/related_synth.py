"""`synth` of several tables: set people aside, fit, draft the twin, publish it and audit it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.auditing.measuring import AuditPlan
from tabtwin.auditing.related.measuring import Misses
from tabtwin.claims import Claim
from tabtwin.dp.people import PrivatePeople
from tabtwin.errors import TabtwinError, warn
from tabtwin.jobs.related import read_related
from tabtwin.jobs.related_audit import audit_related
from tabtwin.jobs.related_model import drafted_related, related_sample
from tabtwin.jobs.splitting import SPLIT_STREAM, TablesByCoin, check_share
from tabtwin.linked.private.fitting import fit_private_related
from tabtwin.linked.related.description import structure_lines
from tabtwin.linked.related.fitting import check_plan, fit_related
from tabtwin.linked.related.model import RelatedModel
from tabtwin.linked.related.sampling import Frames
from tabtwin.model.plan import FitPlan
from tabtwin.report.results import Audit
from tabtwin.schema.related.families import split_by_people
from tabtwin.schema.related.resolving import Related, related_like
from tabtwin.tables.composite.splitting import joined
from tabtwin.tables.destination import Destination
from tabtwin.tables.sets.table_set import TableSet
from tabtwin.tables.sets.writing import check_set_output
from tabtwin.tables.table import ReadOptions, Table

MOST_AUDITED_ROWS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class RelatedOutcome:
    model: RelatedModel
    rows: dict[str, int]
    lines: list[str]  # about the structure
    audit: Audit | None = None


@dataclass(frozen=True)
class _Fitted:
    """The real rows are asked for only once the twin is written, so that under a budget they cannot stop that."""

    model: RelatedModel
    lines: list[str]
    real: Callable[[], tuple[Related, Related, Related]] | None = None  # all people, those of the fit, the others
    notes: Callable[[], list[str]] = list
    misses: Callable[[], Misses] = dict


def _fit(data: object, out: Destination, plan: FitPlan, reading: ReadOptions, share: float | None) -> _Fitted:
    check_plan(plan)
    whole = read_related(data, plan.schema, reading)
    check_set_output(out, whole.suffixes)
    if share is None:
        return _Fitted(fit_related(whole, whole, plan), structure_lines(whole))
    holdout, train = split_by_people(whole, share, np.random.default_rng([plan.seed, SPLIT_STREAM]))
    if not train.size(whole.structure.person):
        raise TabtwinError(f"{whole.structure.person!r} has too few people to set some aside. Give more, or no audit.")
    return _Fitted(fit_related(train, whole, plan), structure_lines(whole), lambda: (whole, train, holdout))


def _fit_with_budget(
    data: object, out: Destination, plan: FitPlan, reading: ReadOptions, share: float | None
) -> _Fitted:
    people = PrivatePeople.of_related(data, plan.schema, reading, domain_from_data=plan.domain_from_data)
    check_set_output(out, people.public.suffixes)
    if share is None:
        return _Fitted(fit_private_related(people, plan), [])
    split = TablesByCoin(*people.split(share), share)
    model = split.fit(plan)
    return _Fitted(model, [], split.real, split.owner.notes, lambda: split.misses(model, reading))


def synth_related(
    data: object,
    out: Destination,
    *,
    plan: FitPlan,
    reading: ReadOptions,
    people: int | None,
    holdout_share: float | None,
    reports: Sequence[Claim] = (),
) -> RelatedOutcome:
    """With no `holdout_share` there is no audit, and the fit uses everyone."""
    if holdout_share is not None:
        check_share(holdout_share)
    fitted = (_fit_with_budget if plan.budget else _fit)(data, out, plan, reading, holdout_share)
    model = fitted.model
    kept: list[Frames] = []

    def keep(batch: Frames) -> None:
        if fitted.real and sum(frame.height for one in kept for frame in one.values()) < MOST_AUDITED_ROWS:
            kept.append(batch)

    sample = related_sample(model, people, plan.seed)
    plan.progress(f"Writing {sample.people:,} people")
    with drafted_related(sample, out, on_batch=keep) as (draft, rows):
        out.publish(draft, reports)
    outcome = RelatedOutcome(model=model, rows=rows, lines=fitted.lines)
    if fitted.real is None:
        return outcome
    frames = sample.concatenated(kept)
    twin = TableSet({name: Table(*joined(frame, model.members[name].layout)) for name, frame in frames.items()})
    audit_plan = AuditPlan(schema=plan.schema, seed=plan.seed, guarantee=model.guarantee, progress=plan.progress)
    try:
        whole, train, holdout = fitted.real()
        audit = audit_related(
            train,
            related_like(twin, whole),
            holdout,
            target=plan.target,
            plan=audit_plan,
            subject=out.output.path.name,
            generator=[*outcome.lines, *fitted.notes()],
            misses=fitted.misses(),
        )
    except TabtwinError as error:
        warn(f"The twin was written, but could not be audited. {error}")
        return outcome
    return replace(outcome, audit=audit)
