"""`audit`: judge any tool's synthetic table."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tabtwin.arguments import argument
from tabtwin.auditing.measuring import AuditPlan
from tabtwin.auditing.of_cells import RealCells
from tabtwin.auditing.utility.tstr import UtilityOptions
from tabtwin.dataset.reading import read_for_audit
from tabtwin.dataset.resolving import Dataset, related_like
from tabtwin.dataset.source import Source
from tabtwin.errors import TabtwinError, TabtwinWarning, listing, warn, whole_number
from tabtwin.io.formats import as_table
from tabtwin.io.reading_sets import read_set
from tabtwin.jobs.judging import Case, Question, audited
from tabtwin.jobs.marks import input_marks
from tabtwin.jobs.model import Model
from tabtwin.jobs.samples import SampleOptions
from tabtwin.linked.model import FittedModel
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
    Purpose,
    SchemaSource,
    Tables,
)
from tabtwin.report.findings.advice import Making
from tabtwin.report.results import Audit
from tabtwin.schema.design import with_design
from tabtwin.schema.prose import with_text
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
    weight: Names | None = None,
    strata: Names | None = None,
    cluster: str | None = None,
    text: Names = (),
    public: Names = (),
    estimator: str | Estimator | None = None,
    metric: Metric | None = None,
    analyses: Sequence[Analysis] = (),
    cohort: str | None = None,
    purpose: Purpose = "analysis",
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
        weight: As for `fit`.
        strata: As for `fit`.
        cluster: As for `fit`.
        text: As for `fit`.
        public: As for `fit`.
        estimator: "boosted", "forest", "linear", or a scikit-learn estimator, which gets a numeric matrix.
        metric: A scikit-learn scorer's name, or a function of the true and the predicted values.
        analyses: Your own models, to compare between the tables. Each is a text such as "logit: died ~ age + sex", or
            a function from a pandas frame to a fitted statsmodels result. They need the `analysis` extra. Among
            several tables, each is run on one table joined with its parents.
        cohort: A SELECT statement that makes the analyst's table from the real data and from the twin alike. A lone
            table is `data` in it. `target` and `analyses` then name its columns. It needs the `analysis` extra.
        purpose: "analysis", or "testing", for which Fidelity judges only sizes, keys, constraints and facts.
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
    question = Question(target=target, analyses=analyses, cohort=cohort, purpose=purpose).checked()
    seed = whole_number("The seed", seed)
    declared = with_design(declared_schema(schema, person, order, public, text=text), weight, strata, cluster)
    if isinstance(model, Model) and model.fitted.survey and not declared.design.columns:
        declared = replace(declared, design=model.fitted.survey.design(is_lone=model.fitted.structure.is_lone))
    if isinstance(model, Model):
        learned = [one.column if model.fitted.is_bare else f"{one.table}.{one.column}" for one in model.fitted.prose]
        declared = with_text(declared, learned)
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
        utility=UtilityOptions(estimator=estimator, metric=metric),
        draws=draws,
        guarantee=model.fitted.guarantee if model else None,
        progress=progress,
    )
    case = Case(
        three=[real, twin, held],
        plan=plan,
        cells=RealCells(mined=real, holdout=held, declared=source.schema),
        making=making_of(model.fitted) if model else Making(),
        name=source.name,
    )
    figures = audited(case, replace(question, target=source.column(target)))
    for analysis in figures["analyses"]:
        if analysis["verdict"] == "inconclusive":  # it fails on the real rows
            raise TabtwinError(analysis["failure"])
    return Audit(
        figures, f"Audit of {subject_of(synthetic, 'a synthetic table')}", input_marks(train, synthetic, holdout)
    )


def making_of(model: FittedModel) -> Making:
    person = model.lone.table.person if model.structure.is_lone else None
    epsilon = model.guarantee.budget.epsilon if model.guarantee else None
    prose = tuple((None if model.structure.is_lone else one.table, one.column) for one in model.prose)
    return Making(method=model.method, epsilon=epsilon, person=tuple(person.columns if person else ()), prose=prose)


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
        own = Source.of(data, Schema(), source.reading, guesses=False) if source.name else replace(source, data=data)
        if not own.is_lone:
            raise TabtwinError("The training data is one table, so the twin and the holdout must be too.")
        return replace(real, tables={LONE_TABLE: as_table(own.data, own.reading)})
    given = read_set(data, source.reading)
    public = {name: table for name, table in real.tables.items() if real.structure.nodes[name].public}
    return related_like(replace(given, tables=public | given.tables), real)


def further_draws(model: FittedModel, asked: SampleOptions, rows: int, seed: int) -> list[Table]:
    """More samples of a lone table, which sharpen the comparison of utility."""
    asked = replace(asked, rows=min(rows, MOST_DRAW_ROWS), people=None, password=None)
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):  # the twin's own sample gave those
        samples = [asked.sample(model, seed + 1 + draw).whole() for draw in range(FURTHER_DRAWS)]
    return [Table(frame, model.lone.table.layout) for sample in samples for frame in sample.values()]
