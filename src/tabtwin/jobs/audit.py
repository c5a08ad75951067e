"""`audit`: judge any tool's synthetic table."""

import contextlib
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tabtwin.analysis.running import checked_analyses
from tabtwin.arguments import argument
from tabtwin.auditing.grading import grade_audit
from tabtwin.auditing.measuring import AuditPlan, measure_audit
from tabtwin.auditing.related.flattening import Three
from tabtwin.auditing.related.measuring import Misses, measure_related
from tabtwin.auditing.utility.tstr import UtilityOptions
from tabtwin.dataset.reading import read_for_audit
from tabtwin.dataset.resolving import Dataset, related_like
from tabtwin.dataset.source import Source
from tabtwin.errors import TabtwinError, TabtwinWarning, listing, warn, whole_number
from tabtwin.io.formats import as_table
from tabtwin.io.reading_sets import read_set
from tabtwin.jobs.marks import input_marks
from tabtwin.jobs.model import Model
from tabtwin.jobs.samples import SampleOptions
from tabtwin.linked.model import FittedModel
from tabtwin.linked.related.fitting import target_among
from tabtwin.losses import LONE_TABLE
from tabtwin.progress import Progress, silent
from tabtwin.public_types import (
    Analysis,
    Data,
    Estimator,
    Label,
    Metric,
    Names,
    OrderArgument,
    PersonArgument,
    SchemaSource,
    Tables,
)
from tabtwin.report.data.audit import audit_data
from tabtwin.report.data.related import related_data
from tabtwin.report.results import Audit
from tabtwin.schema.spec import Schema
from tabtwin.schema.toml_file import declared_schema
from tabtwin.tables.address import address_of
from tabtwin.tables.table import ReadOptions, Table

FURTHER_DRAWS = 2
MOST_DRAW_ROWS = 50_000


def audit(
    train: Data | Tables,
    synthetic: Data | Tables,
    holdout: Data | Tables | None = None,
    *,
    target: Label | None = None,
    schema: SchemaSource | None = None,
    person: PersonArgument | None = None,
    order: OrderArgument | None = None,
    public: Names = (),
    estimator: str | Estimator | None = None,
    metric: Metric | None = None,
    analyses: Sequence[Analysis] = (),
    model: Model | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
    progress: Progress = silent,
) -> Audit:
    """Measure a synthetic table's fidelity, utility and privacy. Each is a frame, a path or several tables.

    Args:
        train: The real rows that the generator saw.
        synthetic: The twin, from any tool.
        holdout: Real rows of other people, which it did not see. They are required.
        target: The column that utility is judged on. By default three are predicted in turn.
        schema: A TOML file's path, or a dict of the same shape.
        person: As for `fit`. By default the audit seeks the people itself.
        order: As for `fit`.
        public: As for `fit`.
        estimator: "boosted", "forest", "linear", or a scikit-learn estimator, which gets a numeric matrix.
        metric: A scikit-learn scorer's name, or a function of the true and the predicted values.
        analyses: Your own models, to compare between the tables. Each is a text such as "logit: died ~ age + sex", or
            a function from a pandas frame to a fitted statsmodels result. They need the `analysis` extra. Among
            several tables, each is run on one table joined with its parents.
        model: The twin's model. Utility is then also measured on further draws.
        seed: The same seed gives the same figures.
        reading: How to read the files.
        progress: Is called with a few words at each stage.

    Returns:
        The verdicts and every figure.

    Example:
        >>> real = tabtwin.example_table(1_000)
        >>> twin = tabtwin.fit(real[:750], "copula", seed=0).sample(seed=0)
        >>> list(tabtwin.audit(real[:750], twin, real[750:], target="readmitted").verdict)
        ['fidelity', 'utility', 'privacy']
    """
    if holdout is None:
        raise TabtwinError("An audit needs a holdout: real rows that the generator did not see.")
    analyses = checked_analyses(analyses)
    seed = whole_number("The seed", seed)
    declared = declared_schema(schema, person, order, public)
    source = Source.of(train, declared, reading or ReadOptions())
    real = read_for_audit(source)
    if model is not None:
        _check_model(model, real)
    twin, held = (_like(data, real, source) for data in (synthetic, holdout))
    draws = []
    if model and source.is_lone and model.fitted.structure.is_lone:
        draws = further_draws(model.fitted, SampleOptions(), twin.size(LONE_TABLE), seed)
    elif model:
        warn("Several tables are audited with no further draws. The model gives only its budget, if it has one.")
    plan = AuditPlan(
        schema=source.schema,
        seed=seed,
        utility=UtilityOptions(estimator=estimator, metric=metric, analyses=analyses),
        draws=draws,
        guarantee=model.fitted.guarantee if model else None,
        progress=progress,
    )
    figures = audited([real, twin, held], plan, source.column(target))
    for analysis in figures["analyses"]:
        if analysis["verdict"] == "inconclusive":  # it fails on the real rows
            raise TabtwinError(analysis["failure"])
    return Audit(
        figures, f"Audit of {subject_of(synthetic, 'a synthetic table')}", input_marks(train, synthetic, holdout)
    )


def subject_of(data: object, unnamed: str) -> str:
    return Path(str(address_of(data) or data)).name if isinstance(data, str | os.PathLike) else unnamed


def _check_model(model: object, real: Dataset) -> None:
    """The guarantee of another twin's model must not get into the report."""
    if not isinstance(model, Model):
        raise TabtwinError(f"{argument('model')} takes a model from `fit` or `load`.")
    own = {name: table.layout for name, table in model.fitted.shown.items()}
    frames = {name: real.tables[name].frame for name in real.structure.shown}
    if len(own) == len(frames) == 1:
        frames = dict(zip(own, frames.values(), strict=True))
    if own.keys() != frames.keys():
        raise TabtwinError(
            f"The model is one of the tables {listing(own)}, but the training data has {listing(frames)}."
        )
    for name, layout in own.items():
        if lacking := [column for column in layout.whole_names() if column not in frames[name]]:
            raise TabtwinError(f"The model is one of other data: the training data lacks {listing(lacking)}.")


def _like(data: object, real: Dataset, source: Source) -> Dataset:
    """A twin or a holdout, which may leave out the public tables."""
    if source.is_lone:
        own = (
            Source.of(data, Schema(), source.reading, seeks_links=False) if source.name else replace(source, data=data)
        )
        if not own.is_lone:
            raise TabtwinError("The training data is one table, so the twin and the holdout must be too.")
        return replace(real, tables={LONE_TABLE: as_table(own.data, own.reading)})
    given = read_set(data, source.reading)
    public = {name: table for name, table in real.tables.items() if real.structure.nodes[name].public}
    return related_like(replace(given, tables=public | given.tables), real)


def further_draws(model: FittedModel, asked: SampleOptions, rows: int, seed: int) -> list[Table]:
    """More samples of a lone table, which sharpen the comparison of utility."""
    asked = replace(asked, rows=min(rows, MOST_DRAW_ROWS), people=None)
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):  # the twin's own sample gave those
        samples = [asked.sample(model, seed + 1 + draw).whole() for draw in range(FURTHER_DRAWS)]
    return [Table(frame, model.lone.table.layout) for sample in samples for frame in sample.values()]


def audited(
    three: Three,
    plan: AuditPlan,
    target: object,
    *,
    misses: Misses | None = None,
    notes: Sequence[str] = (),
    generator: Sequence[str] = (),
) -> dict[str, Any]:
    """The figures and verdicts, from the training rows, the twin and the holdout.

    Whoever made the twin may add the real cells that its domain `misses`, `notes`, and lines about its `generator`.
    """
    train, twin, holdout = three
    misses = misses or {}
    if not train.structure.is_lone:
        related = measure_related(train, twin, holdout, plan, target_among(train, target), misses)
        return related_data(related, plan.guarantee, notes=notes, generator=generator)
    name = None if target is None else str(target)
    with contextlib.suppress(TabtwinError):  # it may be a part of a cell
        name = None if target is None else train.tables[LONE_TABLE].layout.name_of(target)
    plan = replace(
        plan,
        schema=replace(plan.schema, target=name),
        utility=replace(plan.utility, target=name),
        misses=misses.get(LONE_TABLE, ()),
    )
    results = measure_audit(train.tables[LONE_TABLE], twin.tables[LONE_TABLE], holdout.tables[LONE_TABLE], plan)
    return audit_data(results, grade_audit(results), notes=notes, generator=generator)
