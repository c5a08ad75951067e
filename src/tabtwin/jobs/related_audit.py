"""`audit` of several tables."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tabtwin.auditing.measuring import AuditPlan
from tabtwin.auditing.related.measuring import Misses, measure_related
from tabtwin.claims import Sources
from tabtwin.errors import TabtwinError
from tabtwin.jobs.related import read_related
from tabtwin.jobs.sources import input_marks
from tabtwin.linked.related.fitting import target_among
from tabtwin.report.data.related import related_data
from tabtwin.report.results import Audit, TablesAudit
from tabtwin.schema.related.resolving import Related, related_like
from tabtwin.tables.sets.reading import read_set
from tabtwin.tables.table import ReadOptions


def refuse_analyses(analyses: Sequence[object] | None) -> None:
    if analyses:
        raise TabtwinError("An analysis takes one table. Join the tables that it needs, and audit that.")


def audit_related(
    train: Related,
    twin: Related,
    holdout: Related,
    *,
    target: object,
    plan: AuditPlan,
    subject: str,
    generator: Sequence[str] = (),
    misses: Misses | None = None,
    sources: Sources = (),
) -> Audit:
    results = measure_related(train, twin, holdout, plan, target_among(train, target), misses or {})
    return TablesAudit(related_data(results, generator, plan.guarantee), f"Audit of {subject}", sources)


def audit_sets(sets: Sequence[object], reading: ReadOptions, *, target: object, plan: AuditPlan) -> Audit:
    """The training tables, the twin and the holdout."""
    train = read_related(sets[0], plan.schema, reading, whole=True)
    twin, holdout = (read_set(data, reading) for data in sets[1:])
    lacking = {name: table for name, table in train.tables.items() if train.structure.nodes[name].public}
    twin, holdout = (replace(one, tables=lacking | one.tables) for one in (twin, holdout))
    subject = "synthetic tables" if twin.source == "the tables" else Path(twin.source).name
    return audit_related(
        train,
        related_like(twin, train),
        related_like(holdout, train),
        target=target,
        plan=plan,
        subject=subject,
        sources=input_marks(*sets),
    )
