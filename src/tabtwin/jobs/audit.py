"""`audit`: judge any tool's synthetic table."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tabtwin.analysis.running import checked_analyses
from tabtwin.auditing.grading import grade_audit
from tabtwin.auditing.measuring import AuditPlan, measure_audit
from tabtwin.auditing.utility.tstr import UtilityOptions
from tabtwin.errors import TabtwinError, warn, whole_number
from tabtwin.jobs.model import Model
from tabtwin.jobs.related import are_several
from tabtwin.jobs.related_audit import audit_sets, refuse_analyses
from tabtwin.jobs.sources import input_marks
from tabtwin.linked.related.model import RelatedModel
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
from tabtwin.report.results import Audit
from tabtwin.schema.toml_file import declared_schema
from tabtwin.tables.formats import as_table
from tabtwin.tables.table import ReadOptions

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
            a function from a pandas frame to a fitted statsmodels result. They need the `analysis` extra.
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
    several = are_several(train, declared, reading or ReadOptions())
    if model and several != isinstance(model.fitted, RelatedModel):
        shapes = ("one table", "several") if several else ("several tables", "only one")
        raise TabtwinError(f"The model is one of {shapes[0]}, but the training data has {shapes[1]}.")
    guarantee = model.fitted.guarantee if model else None
    if several:
        refuse_analyses(analyses)
        if model:
            warn("Several tables are audited with no further draws. The model gives only its budget, if it has one.")
        utility = UtilityOptions(estimator=estimator, metric=metric)
        plan = AuditPlan(schema=declared, seed=seed, utility=utility, guarantee=guarantee, progress=progress)
        return audit_sets([train, synthetic, holdout], reading or ReadOptions(), target=target, plan=plan)
    real, twin, held = (as_table(data, reading) for data in (train, synthetic, holdout))
    draws = []
    if model:
        rows = min(twin.frame.height, MOST_DRAW_ROWS)
        draws = [as_table(model.sample(rows, seed=seed + 1 + draw)) for draw in range(FURTHER_DRAWS)]
    target_name = None if target is None else str(target)
    with contextlib.suppress(TabtwinError):  # it may be a part of a cell
        target_name = None if target is None else real.layout.name_of(target)
    plan = AuditPlan(
        schema=replace(declared, target=target_name),
        seed=seed,
        utility=UtilityOptions(target=target_name, estimator=estimator, metric=metric, analyses=analyses),
        draws=draws,
        guarantee=guarantee,
        progress=progress,
    )
    results = measure_audit(real, twin, held, plan)
    for analysis in results.utility.analyses:
        if analysis.real_failure:
            raise TabtwinError(analysis.real_failure)
    subject = "a synthetic table" if twin.source == "the table" else Path(twin.source).name
    return Audit(
        audit_data(results, grade_audit(results)), f"Audit of {subject}", input_marks(train, synthetic, holdout)
    )
