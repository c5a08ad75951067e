"""`audit`: judge any tool's synthetic table."""

from pathlib import Path
from typing import Any

from tabtwin.auditing.run import run_audit
from tabtwin.errors import TabtwinError, whole_number
from tabtwin.methods.protocol import Progress, silent
from tabtwin.model.model import Model
from tabtwin.report.results import Audit
from tabtwin.schema.people import PersonArgument, with_person
from tabtwin.schema.toml_file import as_schema
from tabtwin.tables.reading import as_table
from tabtwin.tables.table import ReadOptions, Table

FURTHER_DRAWS = 2


def audit(
    train: object,
    synthetic: object,
    holdout: object = None,
    *,
    target: object = None,
    schema: object = None,
    person: PersonArgument = None,
    estimator: Any = None,
    metric: Any = None,
    model: Model | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
    progress: Progress = silent,
) -> Audit:
    """Measure fidelity, utility and privacy. Each table is a frame or a file's path.

    `train` are the real rows that the generator saw, and `holdout` real rows of other people that it did not.
    `person` names the column or columns that tell people apart, or is False; by default the audit seeks them itself.
    `estimator` is "boosted", "forest", "linear" or a scikit-learn estimator, which gets a numeric matrix.
    `metric` is a scikit-learn scorer's name, or a function of the true and the predicted values.
    With the `model` that made the twin, utility is also measured on further draws.
    """
    if holdout is None:
        raise TabtwinError("An audit needs a holdout: real rows that the generator did not see.")
    real, twin, held = (as_table(data, reading) for data in (train, synthetic, holdout))
    seed = whole_number("The seed", seed)
    draws = (
        [as_table(model.sample(min(twin.frame.height, 50_000), seed=seed + 1 + at)) for at in range(FURTHER_DRAWS)]
        if model
        else []
    )
    figures = run_audit(
        real,
        twin,
        held,
        schema=with_person(as_schema(schema), person),
        target=None if target is None else real.layout.name_of(target),
        seed=seed,
        progress=progress,
        estimator=estimator,
        metric=metric,
        draws=draws,
        guarantee=model.blueprint.guarantee if model else None,
    )
    return Audit(figures, title_for("Audit of", twin))


def title_for(start: str, table: Table) -> str:
    return f"{start} {'a synthetic table' if table.source == 'the table' else Path(table.source).name}"
