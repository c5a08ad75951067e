"""Jobs on several tables: read them, draft their schema, audit a twin, and `synth`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from tabtwin.auditing.measuring import AuditPlan
from tabtwin.auditing.related.measuring import measure_related
from tabtwin.errors import TabtwinError, about_table, warn
from tabtwin.jobs.related_model import related_sample, write_related
from tabtwin.jobs.splitting import SPLIT_STREAM, check_share
from tabtwin.linked.related.description import structure_lines
from tabtwin.linked.related.fitting import check_plan, fit_related, target_among
from tabtwin.linked.related.model import RelatedModel
from tabtwin.linked.related.sampling import Frames
from tabtwin.model.plan import FitPlan
from tabtwin.report.data.related import related_data
from tabtwin.report.results import Audit, TablesAudit
from tabtwin.rules.related import find_copies, find_totals
from tabtwin.schema.related.columns import invented_keys, own_columns
from tabtwin.schema.related.drafting import Drafted, related_toml
from tabtwin.schema.related.families import split_by_people
from tabtwin.schema.related.lookups import likely_lookups
from tabtwin.schema.related.resolving import Related, related_like, resolve_related
from tabtwin.schema.resolve import draft
from tabtwin.schema.spec import Schema
from tabtwin.tables.composite.splitting import joined
from tabtwin.tables.sets.reading import TableSet, is_table_set, read_set
from tabtwin.tables.sets.writing import check_set_output
from tabtwin.tables.table import ReadOptions, Table

MOST_AUDITED_ROWS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class RelatedOutcome:
    model: RelatedModel
    rows: dict[str, int]
    lines: list[str]  # about the structure
    audit: Audit | None = None


def are_several(data: object, schema: Schema) -> bool:
    named = schema.person.columns if schema.person else []
    return is_table_set(data, [*named, *(name.rpartition(".")[0] for name in named)], declared=bool(schema.tables))


def refuse_analyses(analyses: Sequence[object] | None) -> None:
    if analyses:
        raise TabtwinError("An analysis takes one table. Join the tables that it needs, and audit that.")


def read_related(data: object, schema: Schema, reading: ReadOptions) -> Related:
    return resolve_related(read_set(data, reading), schema)


def said_of(related: Related, *, only_found: bool = False) -> list[str]:
    return structure_lines(related.structure, likely_lookups(related), only_found=only_found)


def draft_related(related: Related) -> str:
    drafts = {}
    for name in related.structure.shown:
        node = related.structure.nodes[name]
        own = related.schemas[name].own
        rules = []
        with about_table(name):
            if not node.public:
                rules = [rule.text for rule in find_copies(related, name)] + [
                    rule.text for rule in find_totals(related, name)
                ]
                if resolved := own_columns(related, name, without=[]):
                    columns = draft(*resolved).columns
                    for key in (set(invented_keys(related, name)) & columns.keys()) - own.columns.keys():
                        columns[key] = replace(columns[key], reason="it is a key")
                    own = replace(own, columns=own.columns | columns)
        drafts[name] = Drafted(own, rules)
    return related_toml(related, drafts, likely_lookups(related))


def audit_related(
    train: Related,
    twin: Related,
    holdout: Related,
    *,
    target: object,
    plan: AuditPlan,
    subject: str,
    generator: Sequence[str] = (),
) -> Audit:
    results = measure_related(train, twin, holdout, plan, target_among(train, target))
    return TablesAudit(related_data(results, generator), f"Audit of {subject}")


def audit_sets(sets: Sequence[object], reading: ReadOptions, *, target: object, plan: AuditPlan) -> Audit:
    """The training tables, the twin and the holdout."""
    train = read_related(sets[0], plan.schema, reading)
    twin, holdout = (read_set(data, reading) for data in sets[1:])
    lacking = {name: table for name, table in train.tables.items() if train.structure.nodes[name].public}
    twin, holdout = (replace(one, tables=lacking | one.tables) for one in (twin, holdout))
    subject = "synthetic tables" if twin.source == "the tables" else Path(twin.source).name
    return audit_related(
        train, related_like(twin, train), related_like(holdout, train), target=target, plan=plan, subject=subject
    )


def synth_related(
    data: object,
    out: Path,
    *,
    plan: FitPlan,
    reading: ReadOptions,
    people: int | None,
    holdout_share: float | None,
    reports: Sequence[Path] = (),
) -> RelatedOutcome:
    """With no `holdout_share` there is no audit, and the fit uses everyone."""
    check_plan(plan)
    whole = read_related(data, plan.schema, reading)
    check_set_output(out, whole.suffixes)
    train, holdout = whole, None
    if holdout_share is not None:
        check_share(holdout_share)
        holdout, train = split_by_people(whole, holdout_share, np.random.default_rng([plan.seed, SPLIT_STREAM]))
        if not train.size(whole.structure.person):
            raise TabtwinError(
                f"{whole.structure.person!r} has too few people to set some aside. Give more, or no audit."
            )
    model = fit_related(train, whole, plan)
    kept: list[Frames] = []

    def keep(batch: Frames) -> None:
        if holdout and sum(frame.height for one in kept for frame in one.values()) < MOST_AUDITED_ROWS:
            kept.append(batch)

    sample = related_sample(model, people, plan.seed)
    plan.progress(f"Writing {sample.people:,} people")
    outcome = RelatedOutcome(model=model, rows=write_related(sample, out, on_batch=keep), lines=said_of(whole))
    for report in reports:
        report.unlink(missing_ok=True)
    if holdout is None:
        return outcome
    frames = {name: pl.concat(batch[name] for batch in kept if name in batch) for name in model.shown}
    twin = TableSet({name: Table(*joined(frame, model.members[name].layout)) for name, frame in frames.items()})
    audit_plan = AuditPlan(schema=plan.schema, seed=plan.seed, progress=plan.progress)
    try:
        audit = audit_related(
            train,
            related_like(twin, whole),
            holdout,
            target=plan.target,
            plan=audit_plan,
            subject=out.name,
            generator=outcome.lines,
        )
    except TabtwinError as error:
        warn(f"The twin was written, but could not be audited. {error}")
        return outcome
    return replace(outcome, audit=audit)
