"""`synth`: set rows aside, fit, write a twin, and audit the very rows that were written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from tabtwin.auditing.estimates import Figures
from tabtwin.auditing.run import run_audit
from tabtwin.dp.misses import count_misses
from tabtwin.errors import TabtwinError, warn
from tabtwin.jobs.audit import FURTHER_DRAWS
from tabtwin.jobs.splitting import Split
from tabtwin.model.blueprint import Blueprint
from tabtwin.model.entry import FitPlan
from tabtwin.model.requests import Request, make_request, parse_where
from tabtwin.model.sampling import Sample
from tabtwin.report.results import Audit
from tabtwin.schema.people import describe_person
from tabtwin.schema.spec import ColumnSchema
from tabtwin.tables.table import ReadOptions, Table
from tabtwin.tables.writing import write_table

MOST_AUDITED_ROWS = 500_000
MOST_DRAW_ROWS = 50_000


@dataclass(frozen=True)
class Wish:
    """The rows that a command line asks for."""

    rows: int | None = None
    where: Sequence[str] = ()
    balance: str | None = None

    def sample(self, blueprint: Blueprint, seed: int) -> Sample:
        request = make_request(blueprint, parse_where(self.where, blueprint), self.balance)
        return Sample.checked(blueprint, self.rows, seed, request)


@dataclass(frozen=True)
class Outcome:
    sample: Sample
    audit: Audit | None = None


def synth(
    data: object, out: Path, plan: FitPlan, reading: ReadOptions, wish: Wish, holdout_share: float | None
) -> Outcome:
    """With no `holdout_share` there is no audit, and the fit uses every row."""
    split = None if holdout_share is None else Split.of(data, plan, reading, holdout_share)
    blueprint = split.fit(plan) if split else plan.fit(data, reading)
    sample = wish.sample(blueprint, plan.seed)
    kept = list[pl.DataFrame]()

    def frames() -> Iterator[pl.DataFrame]:
        for frame in sample.frames():
            if split and sum(map(len, kept)) < MOST_AUDITED_ROWS:
                kept.append(frame)
            yield frame

    plan.progress(f"Writing {sample.rows:,} rows")
    write_table(out, frames(), blueprint.layout)
    if split is None:
        return Outcome(sample)
    try:
        figures = audit_sample(split, sample, pl.concat(kept), plan, further=FURTHER_DRAWS)
    except TabtwinError as error:  # such as an empty holdout; under a budget, no row may change the exit status
        warn(f"The twin was written, but could not be audited. {error}")
        return Outcome(sample)
    return Outcome(sample, Audit(figures, f"Audit of {out.name}"))


def audit_sample(split: Split, sample: Sample, rows: pl.DataFrame, plan: FitPlan, further: int = 0) -> Figures:
    blueprint = sample.blueprint
    target = sample.blueprint.target
    others = [
        replace(sample, rows=min(sample.rows, MOST_DRAW_ROWS), seed=sample.seed + 1 + at)
        for at in range(further if target else 0)
    ]
    twin, *draws = (Table(frame, blueprint.layout) for frame in [rows, *(pl.concat(one.frames()) for one in others)])
    train, holdout = (_meeting(table, blueprint, sample.request) for table in (split.train, split.holdout))
    dropped = {name: ColumnSchema("drop") for name in train.frame.columns if name not in split.schema.columns}
    misses = []
    if split.source and blueprint.guarantee:
        misses = count_misses(split.source, blueprint.columns, list(split.everyone.na))
    figures = run_audit(
        train,
        twin,
        holdout,
        schema=replace(split.schema, columns=split.schema.columns | dropped),
        target=target,
        seed=plan.seed,
        progress=plan.progress,
        draws=draws,
        guarantee=blueprint.guarantee,
        misses=misses,
    )
    figures["notes"] += [
        *split.train.notes,
        *[f"The first {rows.height:,} of the twin's {sample.rows:,} rows were audited."] * (rows.height < sample.rows),
        *["The twin is compared with the real rows that meet --where."] * bool(sample.request.conditions),
        *["The twin's classes were balanced, so it is meant to differ from the real table."]
        * bool(sample.request.balanced),
    ]
    figures["generator"] = [
        f"Method: {blueprint.method}. Rules kept in every row: {len(blueprint.rules.all)}.",
        *(describe_person(blueprint.person)[:1] if blueprint.person else []),
        *(f"Suppressed: {note}." for note in blueprint.suppressed[:8]),
    ]
    return figures


def _meeting(table: Table, blueprint: Blueprint, request: Request) -> Table:
    meets = np.ones(table.frame.height, bool)
    for name, allowed in request.conditions.items():
        column = blueprint.columns[name]
        meets &= allowed.holds(column.codec.encode(table.frame[name]), column)
    return table.with_rows(table.frame.filter(pl.Series(meets, dtype=pl.Boolean)))
