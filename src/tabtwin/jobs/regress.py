"""`regress`: linear regression under a privacy budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from tabtwin.arguments import argument
from tabtwin.dataset.declared_families import names_a_person
from tabtwin.dataset.source import Source
from tabtwin.dp.account import Account
from tabtwin.dp.budget import Budget
from tabtwin.dp.curator import PrivateTable
from tabtwin.dp.dataset import PrivateDataset
from tabtwin.dp.moments import BinRelease, GramRelease
from tabtwin.dp.noise import Noise
from tabtwin.dp.regression_queries import Missing
from tabtwin.dp.spending import Allowance, check_unit
from tabtwin.errors import TabtwinError, unknown
from tabtwin.jobs.marks import input_marks
from tabtwin.model.plan import settled_seed
from tabtwin.public_types import Data, Label, OrderArgument, Path, PersonArgument, SchemaSource
from tabtwin.regression.design import make_design
from tabtwin.regression.estimators import estimate_binagg, estimate_ssp
from tabtwin.regression.result import Regression
from tabtwin.schema.spec import INVENTED, ColumnSchema, Schema
from tabtwin.schema.toml_file import as_schema, declared_schema
from tabtwin.tables.table import ReadOptions

METHODS = ("binagg", "ssp")
MISSING: dict[str, Missing] = {name: name for name in get_args(Missing)}
UNUSABLE_KINDS = (*INVENTED, "datetime")


def regress(
    data: Data,
    *,
    target: Label,
    features: Sequence[Label] | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    mu: float | None = None,
    max_rows: int | None = None,
    account: Path | None = None,
    bounds: Mapping[Any, tuple[float, float]] | None = None,
    schema: SchemaSource | None = None,
    person: PersonArgument | None = None,
    order: OrderArgument | None = None,
    domain_from_data: bool = False,
    method: str | None = None,
    intercept: bool = True,
    missing: str = "drop",
    standardize: bool = False,
    seed: int | None = None,
    noise: Noise | None = None,
    reading: ReadOptions | None = None,
) -> Regression:
    """Fit a linear regression under a privacy budget, with intervals that allow for the noise.

    Args:
        data: A frame, or a file's path.
        target: The column to explain.
        features: By default, every other column that a regression can use.
        epsilon: The budget.
        delta: Goes with `epsilon`; by default 1e-9.
        mu: The budget in Gaussian DP, in place of `epsilon`.
        max_rows: As for `fit`. Of those rows of a person, one is taken at random.
        account: As for `fit`.
        bounds: Public `(low, high)` bounds by column. What they and `schema` leave out is paid for from the budget.
        schema: A TOML file's path, or a dict of the same shape, with the public domain.
        person: The column or columns that tell people apart. The budget is then for each person.
        order: As for `fit`. A regression does not depend on it.
        domain_from_data: Read kinds, bounds and categories from the rows, outside the guarantee.
        method: "binagg", the default, or "ssp".
        intercept: False fits through the origin.
        missing: "drop" such rows, "impute" private means, or "keep" declared codes as numbers.
        standardize: Give coefficients for one standard deviation of each numeric feature.
        seed: Fixes the choices that need no secrecy. It never reaches the noise.
        noise: `SeededNoise`, for a repeatable experiment that is not private.
        reading: How to read a file.

    Returns:
        The coefficients and their intervals.

    Example:
        >>> real = tabtwin.example_table(20_000)
        >>> bounds = {"age": (18, 100), "systolic": (80, 200)}
        >>> fit = tabtwin.regress(real, target="systolic", features=["age"], mu=1, bounds=bounds)
        >>> 0.3 < fit.params["age"] < 0.9
        True
    """
    budget = Budget.requested(epsilon, delta, mu)
    if budget is None:
        raise TabtwinError(f"A private regression needs a budget: give {argument('epsilon')} or {argument('mu')}.")
    method = method or METHODS[0]
    if method not in METHODS:
        raise unknown("regression method", method, METHODS)
    if missing not in MISSING:
        raise unknown("way to treat missing values", missing, MISSING)
    named = [features] if isinstance(features, str) else None if features is None else list(features)
    reading, codes = _without_codes(reading or ReadOptions())
    declared = _with_bounds(declared_schema(schema, person, order, (), max_rows), bounds or {})
    if declared.design.columns:
        raise TabtwinError("A private regression takes no weight, strata or cluster. Take those out of the schema.")
    terms = Allowance(budget=budget, job=f"regression of {target}", noise=noise, account=Account.at(account))
    check_unit(declared, [budget], terms.account)
    only = None if named is None else [*named, target]
    if names_a_person(declared):
        only = only and [*only, *filter(None, [declared.order and declared.order.column])]
    source = Source.of(data, declared, reading, guesses=False)
    if not source.is_lone:
        raise TabtwinError(f"A regression takes one table. Join those that it needs, or give {argument('query')}.")
    real = PrivateDataset.open(source, domain_from_data=domain_from_data, only=only, keeps_codes=False)
    table = real.one_row_each(filled=list(_features_then_target(real.one_row_each(), target, named, codes).columns))
    table = table.in_memory(_features_then_target(table, target, named, codes))
    curator = table.curator(terms)
    queries = curator.regression_queries(MISSING[missing])
    if queries.fields[-1].levels:
        name = queries.fields[-1].column.name
        raise TabtwinError(f"The target {name!r} has more than two classes. Name a number, or a yes/no column.")
    queries.release_means(impute=missing == "impute", standardize=standardize)
    design = make_design(queries.fields, intercept=intercept)
    release: BinRelease | GramRelease
    if method == "binagg":
        release = queries.bin_sums(np.random.default_rng(settled_seed(seed)))
        estimate = estimate_binagg(release, design.matrix, design.target, intercept=intercept)
    else:
        release = queries.second_moments()
        estimate = estimate_ssp(release, design.matrix, design.target, intercept=intercept)
    return Regression(
        method=method,
        missing=missing,
        _design=design,
        _estimate=estimate,
        _release=release,
        _guarantee=curator.guarantee(),
        _features=table.header.with_rows(table.header.frame[list(table.schema.columns)[:-1]]),
        _sources=input_marks(data),
    )


def _without_codes(reading: ReadOptions) -> tuple[ReadOptions, list[float]]:
    """Numbers that mean missing are read as numbers, so that `missing` can decide on them."""
    numbers = {text: _as_number(text) for text in reading.na}
    words = [text for text, number in numbers.items() if number is None]
    return replace(reading, na=words), [number for number in numbers.values() if number is not None]


def _as_number(text: str) -> float | None:
    try:
        return float(text) if np.isfinite(float(text)) else None
    except ValueError:
        return None


def _with_bounds(schema: Schema, bounds: Mapping[Any, tuple[float, float]]) -> Schema:
    if not bounds:
        return schema
    given = as_schema({"columns": {name: {"bounds": np.asarray(ends).tolist()} for name, ends in bounds.items()}})
    merged = {
        name: replace(schema.columns.get(name, ColumnSchema()), bounds=one.bounds)
        for name, one in given.columns.items()
    }
    return replace(schema, columns=schema.columns | merged)


def _features_then_target(
    table: PrivateTable, target: Label, features: Sequence[Label] | None, codes: list[float]
) -> Schema:
    layout = table.header.layout
    columns = table.schema.columns
    goal = layout.name_of(target)
    if features is None:
        names = [name for name, one in columns.items() if name != goal and one.kind not in UNUSABLE_KINDS]
    else:
        names = list(dict.fromkeys(layout.name_of(label) for label in features))
    if not names or goal in names:
        raise TabtwinError(f"The regression needs at least one feature, and the target {goal!r} may not be one.")
    for name in [*names, goal]:
        if columns[name].kind in UNUSABLE_KINDS:
            raise TabtwinError(f"Column {name!r} is of kind {columns[name].kind}, which a regression cannot use.")
    return Schema({name: replace(columns[name], missing=[*columns[name].missing, *codes]) for name in [*names, goal]})
