"""`fit`: the way from a table to a model."""

from collections.abc import Mapping
from dataclasses import replace

from tabtwin.dp.account import Account
from tabtwin.dp.budget import Budget, check_cap
from tabtwin.dp.curator import PrivateTable
from tabtwin.dp.noise import Noise
from tabtwin.dp.people import PrivatePeople
from tabtwin.errors import TabtwinError, warn
from tabtwin.jobs.model import Model
from tabtwin.jobs.related import are_several, read_related
from tabtwin.jobs.samples import AnyModel
from tabtwin.jobs.sources import marks_to_keep
from tabtwin.linked.history_fitting import fit_rows_or_histories
from tabtwin.linked.history_model import FittedTable
from tabtwin.linked.private.fitting import fit_private_histories, fit_private_related
from tabtwin.linked.related.description import structure_lines
from tabtwin.linked.related.fitting import check_plan, fit_related
from tabtwin.model.plan import FitPlan, settled_seed
from tabtwin.model.private_fitting import fit_with_budget
from tabtwin.model.whole_table import WholeTable
from tabtwin.progress import Progress, silent
from tabtwin.public_types import (
    Cluster,
    Label,
    LargeData,
    Names,
    OrderArgument,
    Path,
    PersonArgument,
    SchemaSource,
    Tables,
)
from tabtwin.schema.order import describe_order
from tabtwin.schema.people import describe_person
from tabtwin.schema.related.declared_families import names_a_person
from tabtwin.schema.toml_file import declared_schema
from tabtwin.tables.cluster import on_cluster
from tabtwin.tables.table import ReadOptions


def fit_table(data: object, plan: FitPlan, reading: ReadOptions) -> FittedTable:
    if plan.budget and names_a_person(plan.schema):
        people = PrivatePeople.of_history(data, plan.declared, reading, domain_from_data=plan.domain_from_data)
        return fit_private_histories(people, plan)
    if plan.budget:
        table = PrivateTable.open(data, plan.declared, reading, domain_from_data=plan.domain_from_data)
        return FittedTable(fit_with_budget(table, plan))
    whole = WholeTable.read(data, plan.declared, reading)
    return fit_rows_or_histories(whole.learnable, whole, plan)


def fit_any(
    data: object, plan: FitPlan, reading: ReadOptions, client: object = None, *, only_found: bool = False
) -> tuple[AnyModel, list[str]]:
    """The model of data of any shape, which knows its source, and lines about the structure of several tables."""
    several = are_several(data, plan.schema, reading)
    marks = marks_to_keep(data, plan.schema, are_several=several, is_private=plan.budget is not None)
    if not several:
        with on_cluster(data, client) as source:
            return replace(fit_table(source, plan, reading), fingerprints=marks), []
    if client is not None:
        raise TabtwinError("A cluster reads one table, and these are several. Fit them without it.")
    if plan.budget:
        people = PrivatePeople.of_related(data, plan.schema, reading, domain_from_data=plan.domain_from_data)
        return replace(fit_private_related(people, plan), fingerprints=marks), []
    check_plan(plan)
    related = read_related(data, plan.schema, reading)
    lines = structure_lines(related, only_found=only_found)
    return replace(fit_related(related, related, plan), fingerprints=marks), lines


def fit(
    data: LargeData | Tables,
    method: str | None = None,
    *,
    schema: SchemaSource | None = None,
    person: PersonArgument | None = None,
    order: OrderArgument | None = None,
    public: Names = (),
    target: Label | None = None,
    seed: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    mu: float | None = None,
    max_rows: int | None = None,
    account: Path | None = None,
    domain_from_data: bool = False,
    effort: str | None = None,
    settings: Mapping[str, str | float | bool] | None = None,
    reading: ReadOptions | None = None,
    client: Cluster | None = None,
    noise: Noise | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn a generator of rows like those of a table.

    Args:
        data: A pandas, Polars or Dask frame, a file's path or a database's address. Several tables are a dict of
            frames, a folder, a workbook or a database; the model's samples are then dicts.
        method: By default "chain" or, with a budget, "marginals".
        schema: A TOML file's path, or a dict of the same shape.
        person: The column or columns that tell people apart; False says that each row is one. By default they are
            sought in the rows, and a warning says what was found. Among several tables, the people's table.
        order: The column by which a person's rows follow each other; False is the order of the file. By default it
            is sought too.
        public: Among several tables, those that are copied as they are.
        target: The column that matters most to predict.
        seed: The same seed gives the same model. It never reaches a budget's noise.
        epsilon: A privacy budget. The fit is then differentially private for each row or, if one is declared, for
            each person.
        delta: Goes with `epsilon`; by default 1e-9.
        mu: The budget in Gaussian DP, in place of `epsilon`.
        max_rows: Under a budget, the most rows of one person that are used, in each table.
        account: A file from `account`, which pays for the budget or refuses it.
        domain_from_data: Under a budget, read kinds, bounds and categories from the rows, outside the guarantee.
        effort: For "chain": "fast", "normal" or "best".
        settings: The method's own settings.
        reading: How to read a file, or which part of a database.
        client: A Dask client, or a scheduler's address, whose workers read the rows.
        noise: `SeededNoise`, for a repeatable experiment that is not private.
        progress: Is called with a few words at each stage.

    Returns:
        The fitted model.

    Example:
        >>> model = tabtwin.fit(tabtwin.example_table(300), "copula", target="readmitted", seed=0)
        >>> model.sample(5, seed=1).shape
        (5, 13)
    """
    plan = FitPlan(
        method=method,
        settings=with_effort(settings or {}, effort),
        schema=declared_schema(schema, person, order, public, max_rows),
        target=target,
        seed=settled_seed(seed),
        budget=Budget.requested(epsilon, delta, mu),
        domain_from_data=domain_from_data,
        noise=noise,
        account=Account.at(account),
        progress=progress,
    )
    check_cap(max_rows, plan.budget)
    model, lines = fit_any(data, plan, reading or ReadOptions(), client, only_found=True)
    if isinstance(model, FittedTable):
        found = model.single.person
        lines = describe_person(found) if found and not found.declared and (found.columns or found.unsettled) else []
        if model.histories and not model.histories.order.declared:
            lines.append(describe_order(model.histories.order))
    if lines:
        warn(" ".join(lines))
    return Model(model)


def with_effort(settings: Mapping[str, object], effort: str | None) -> dict[str, object]:
    return {**settings, "effort": effort} if effort else dict(settings)
