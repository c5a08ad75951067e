"""`fit`: the way from data of any shape to a model."""

from collections.abc import Mapping
from dataclasses import replace

from tabtwin.arguments import argument
from tabtwin.dataset.description import structure_lines
from tabtwin.dataset.reading import read_dataset
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.source import Source
from tabtwin.dp.account import Account
from tabtwin.dp.budget import Budget, check_cap
from tabtwin.dp.dataset import PrivateDataset
from tabtwin.dp.noise import Noise
from tabtwin.errors import TabtwinError, warn
from tabtwin.io.formats import as_table
from tabtwin.jobs.marks import input_marks, marks_to_keep
from tabtwin.jobs.model import Model
from tabtwin.linked.history_fitting import fit_rows_or_histories
from tabtwin.linked.model import FittedModel
from tabtwin.linked.private.fitting import fit_private
from tabtwin.linked.prose_fitting import with_learned_prose
from tabtwin.linked.related.fitting import fit_related
from tabtwin.linked.surveys.fitting import with_survey
from tabtwin.losses import LONE_TABLE
from tabtwin.model.plan import FitPlan, settled_seed
from tabtwin.progress import Progress, silent
from tabtwin.public_types import (
    Cluster,
    Data,
    Label,
    LargeData,
    Names,
    OrderArgument,
    Path,
    PersonArgument,
    SchemaSource,
    Tables,
)
from tabtwin.schema.design import placed, proposal, with_design
from tabtwin.schema.order import describe_order
from tabtwin.schema.people import describe_person
from tabtwin.schema.toml_file import declared_schema
from tabtwin.tables.table import ReadOptions, Table

Real = Dataset | PrivateDataset


def source_of(data: object, plan: FitPlan, reading: ReadOptions) -> Source:
    source = Source.of(data, plan.schema, reading, guesses=plan.budget is None)
    source.note_unused()
    return source


def opened(source: Source, plan: FitPlan) -> Real:
    """Read and resolve. Under a budget the rows stay behind `PrivateDataset`."""
    source = replace(source, schema=plan.declared if source.is_lone else plan.schema)
    real = PrivateDataset.open(source, domain_from_data=plan.domain_from_data) if plan.budget else read_dataset(source)
    placed(plan.schema.design, real.layouts)  # refuses an unknown column before anything is spent
    if not plan.schema.design.columns and (text := proposal(real.layouts)):
        warn(text)
    return real


def fitted(source: Source, train: Real, whole: Real, plan: FitPlan) -> FittedModel:
    """Learn from `train`, which is all or part of `whole`."""
    if isinstance(train, PrivateDataset):
        model = fit_private(train, plan)
    elif source.is_lone:
        assert isinstance(whole, Dataset)
        model = fit_rows_or_histories(train.whole_table(LONE_TABLE).learnable, whole.whole_table(LONE_TABLE), plan)
    else:
        assert isinstance(whole, Dataset)
        model = fit_related(train, whole, plan)
    if isinstance(whole, Dataset):
        model = with_survey(model, plan.schema.design, whole)
    if isinstance(train, Dataset) and isinstance(whole, Dataset):
        model = with_learned_prose(model, train, whole, plan)
    return model.named(source.name, source.suffix) if source.name else model


def fit_data(
    data: object, plan: FitPlan, reading: ReadOptions, client: object = None, *, only_found: bool = False
) -> tuple[FittedModel, list[str]]:
    """The model, which knows its source, and lines about the structure of several tables."""
    source = source_of(data, plan, reading)
    marks = marks_to_keep(data, plan.schema, are_several=not source.is_bare, is_private=plan.budget is not None)
    plan = plan.for_source(source)
    with source.named(), source.on_cluster(client) as source:
        real = opened(source, plan)
        lines = structure_lines(real, only_found=only_found) if isinstance(real, Dataset) else []
        return replace(fitted(source, real, real, plan), fingerprints=marks), lines


def fit(
    data: LargeData | Tables,
    method: str | None = None,
    *,
    schema: SchemaSource | None = None,
    person: PersonArgument | None = None,
    order: OrderArgument | None = None,
    weight: Names | None = None,
    strata: Names | None = None,
    cluster: str | None = None,
    text: Names = (),
    public: Names = (),
    exclude: Names = (),
    target: Label | None = None,
    seed: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    mu: float | None = None,
    max_rows: int | None = None,
    account: Path | None = None,
    domain_from_data: bool = False,
    start_from: Data | None = None,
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
        method: By default "chain". With a budget it is "marginals" or, where a person has several rows, "simulation".
        schema: A TOML file's path, or a dict of the same shape.
        person: The column or columns that tell people apart; False says that each row is one. By default they are
            sought in the rows, and a warning says what was found. Among several tables, the people's table.
        order: The column by which a person's rows follow each other; False is the order of the file. By default it
            is sought too.
        weight: A survey's weight. The twin's are calibrated to the real totals. Each of several tables may have one.
        strata: The column or columns whose labels are a survey's strata.
        cluster: The column that names a survey's clusters. The twin has new ones, as alike within as the real ones.
        text: The columns whose free text is learned, and is else filler. Among several tables, as TABLE.COLUMN.
        public: Among several tables, those that are copied as they are.
        exclude: Among several tables, those that are neither read nor written.
        target: The column that matters most to predict.
        seed: The same seed gives the same model. It never reaches a budget's noise.
        epsilon: A privacy budget. The fit is then differentially private for each row or, if one is declared, for
            each person.
        delta: Goes with `epsilon`; by default 1e-9.
        mu: The budget in Gaussian DP, in place of `epsilon`.
        max_rows: Under a budget, the most rows of one person that are used, in each table.
        account: A file from `account`, which pays for the budget or refuses it.
        domain_from_data: Under a budget, read kinds, bounds and categories from the rows, outside the guarantee.
        start_from: Under a budget, a public table of like data to start from. It costs nothing, and is not protected.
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
        schema=with_design(
            declared_schema(schema, person, order, public, max_rows, text=text), weight, strata, cluster
        ),
        start_from=public_start(start_from, data),
        target=target,
        seed=settled_seed(seed),
        budget=Budget.requested(epsilon, delta, mu),
        domain_from_data=domain_from_data,
        noise=noise,
        account=Account.at(account),
        progress=progress,
    )
    check_cap(max_rows, plan.budget)
    model, lines = fit_data(data, plan, (reading or ReadOptions()).excluding(exclude), client, only_found=True)
    if model.structure.is_lone:
        found = model.lone.table.person
        lines = describe_person(found) if found and not found.declared and (found.columns or found.unsettled) else []
        taken = model.tables[model.structure.person].order
        lines += [describe_order(taken)] * (not taken.declared)
    if lines:
        warn(" ".join(lines))
    return Model(model)


def with_effort(settings: Mapping[str, object], effort: str | None) -> dict[str, object]:
    return {**settings, "effort": effort} if effort else dict(settings)


def public_start(given: object, data: object) -> Table | None:
    if given is None:
        return None
    if given is data or not input_marks(given).isdisjoint(input_marks(data)):
        raise TabtwinError(f"{argument('start_from')} is not protected, so it cannot be the private data itself.")
    return as_table(given)
