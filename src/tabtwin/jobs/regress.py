"""`regress`: linear regression under a privacy budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.dp.budget import Budget
from tabtwin.dp.moments import BinRelease, GramRelease, private_means, release_bins, release_gram
from tabtwin.dp.noise import Noise
from tabtwin.dp.source import PrivateTable, Vault
from tabtwin.errors import TabtwinError, unknown
from tabtwin.model.model import settled_seed
from tabtwin.regression.design import Field, make_design
from tabtwin.regression.estimators import estimate_binagg, estimate_ssp
from tabtwin.regression.result import Regression
from tabtwin.schema.people import PersonArgument, with_person
from tabtwin.schema.spec import INVENTED, ColumnSchema, Schema
from tabtwin.schema.toml_file import as_schema
from tabtwin.tables.held import InMemory
from tabtwin.tables.table import ReadOptions

METHODS = ("binagg", "ssp")
MISSING = ("drop", "keep", "impute")
MEANS_SHARE = 0.08


def regress(
    data: object,
    *,
    target: object,
    features: Sequence[object] | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    mu: float | None = None,
    bounds: Mapping[Any, tuple[float, float]] | None = None,
    schema: object = None,
    person: PersonArgument = None,
    domain_from_data: bool = False,
    method: str | None = None,
    intercept: bool = True,
    missing: str = "drop",
    standardize: bool = False,
    seed: int | None = None,
    noise: Noise | None = None,
    reading: ReadOptions | None = None,
) -> Regression:
    """Regress `target` on `features` (by default every other column), with intervals that allow for the noise.

    Give the budget as `epsilon` (and `delta`) or as `mu`. `bounds` or `schema` give the public domain; what they
    leave out is paid for from the budget, unless `domain_from_data` reads it from the rows, outside the guarantee.
    `missing` is "drop" (rows), "impute" (private means), or "keep" (declared codes count as numbers).
    `seed` never reaches the noise.

    >>> import numpy as np, polars as pl
    >>> x = np.linspace(0, 1, 20_000)
    >>> fit = regress(pl.DataFrame({"x": x, "y": 3 * x}), target="y", mu=1, bounds={"x": (0, 1), "y": (0, 3)})
    >>> round(fit.params["x"])
    3
    """
    budget = Budget.requested(epsilon, delta, mu)
    if budget is None:
        raise TabtwinError("A private regression needs a budget: give --epsilon or --mu.")
    method = method or METHODS[0]
    reading = reading or ReadOptions()
    for what, given, choices in (
        ("regression method", method, METHODS),
        ("way to treat missing values", missing, MISSING),
    ):
        if given not in choices:
            raise unknown(what, given, choices)
    named = [features] if isinstance(features, str) else None if features is None else list(features)
    # Codes named with --na are kept as codes here, so that --missing can decide on them.
    codes = [code for text in reading.na if (code := _as_number(text)) is not None]
    reading = replace(reading, na=[text for text in reading.na if _as_number(text) is None])
    only = None if named is None else [*named, target]
    source = PrivateTable.open(
        data,
        _with_bounds(with_person(as_schema(schema), person), bounds),
        reading,
        from_data=domain_from_data,
        only=only,
    )
    source = _chosen_columns(source.in_memory(), target, named, codes)
    vault = Vault.open(source, budget, noise)
    fields, rows = _scaled_rows(vault, source, missing)
    fields, rows = _with_means(vault, fields, rows, impute=missing == "impute", standardize=standardize)
    design = make_design(fields, intercept=intercept)
    release: BinRelease | GramRelease
    if method == "binagg":
        release = release_bins(vault.ledger, design.layout, InMemory([rows]), np.random.default_rng(settled_seed(seed)))
        estimate = estimate_binagg(release, design.matrix, design.target, intercept=intercept)
    else:
        release = release_gram(vault.ledger, design.layout, rows)
        estimate = estimate_ssp(release, design.matrix, design.target, intercept=intercept)
    types = source.table.with_rows(source.table.frame[[field.column.name for field in fields[:-1]]].clear())
    return Regression(method, missing, design, estimate, release, vault.guarantee(), types)


def _as_number(text: str) -> float | None:
    try:
        return float(text) if np.isfinite(float(text)) else None
    except ValueError:
        return None


def _with_bounds(schema: Schema, bounds: Mapping[Any, tuple[float, float]] | None) -> Schema:
    given = as_schema(
        {"columns": {name: {"bounds": np.asarray(ends).tolist()} for name, ends in (bounds or {}).items()}}
    )
    merged = {
        name: replace(schema.columns.get(name, ColumnSchema()), bounds=one.bounds)
        for name, one in given.columns.items()
    }
    return replace(schema, columns=schema.columns | merged)


def _chosen_columns(
    source: PrivateTable, target: object, features: Sequence[object] | None, codes: list[float]
) -> PrivateTable:
    """The features in order, then the target."""
    layout = source.table.layout
    columns = source.schema.columns
    goal = layout.name_of(target)
    if features is None:
        names = [name for name, one in columns.items() if name != goal and one.kind not in (*INVENTED, "datetime")]
    else:
        names = list(dict.fromkeys(layout.name_of(label) for label in features))
    if not names or goal in names:
        raise TabtwinError(f"The regression needs at least one feature, and the target {goal!r} may not be one.")
    for name in [*names, goal]:
        if columns[name].kind in (*INVENTED, "datetime"):
            raise TabtwinError(f"Column {name!r} is of kind {columns[name].kind}, which a regression cannot use.")
    kept = {name: replace(columns[name], missing=[*columns[name].missing, *codes]) for name in [*names, goal]}
    return replace(source, schema=Schema(kept))


def _scaled_rows(vault: Vault, source: PrivateTable, missing: str) -> tuple[list[Field], Floats]:
    """Whether a row is dropped depends on that row alone, so neighbouring tables stay neighbours."""
    columns = list(vault.columns.values())
    read = vault.all_values()
    values = [read[one.name] if missing == "keep" else one.quantities(read[one.name]) for one in columns]
    usable = np.ones(len(values[0]), bool)
    for column, own in zip(columns, values, strict=True):
        if missing != "impute" or column.bounds is None or column is columns[-1]:
            usable &= ~np.isnan(own)
    values = values if usable.all() else [own[usable] for own in values]
    fields = []
    for column, own in zip(columns, values, strict=True):
        ends = [*(column.bounds or (0, 1)), *(column.codes if missing == "keep" else ())]
        if (
            column.name in source.exempt
            and column.bounds
            and not source.schema.columns[column.name].bounds
            and not np.isnan(own).all()
        ):
            ends = [np.nanmin(own), np.nanmax(own)]
        fields.append(Field.of(column, float(min(ends)), float(max(ends))))
    if fields[-1].levels:
        raise TabtwinError(
            f"The target {columns[-1].name!r} has more than two classes. Name a number, or a yes/no column."
        )
    return fields, np.array([field.scaled(own) for field, own in zip(fields, values, strict=True)])


def _with_means(
    vault: Vault, fields: list[Field], rows: Floats, *, impute: bool, standardize: bool
) -> tuple[list[Field], Floats]:
    numbers = [at for at, field in enumerate(fields[:-1]) if not field.is_label]
    if not numbers or not (impute or standardize):
        return fields, rows
    purposes = " and ".join(["imputing"] * impute + ["standardising"] * standardize)
    means, deviations = private_means(
        vault.ledger, f"means and scales, for {purposes}", MEANS_SHARE * vault.ledger.left, rows[numbers]
    )
    fields = list(fields)
    for at, mean, deviation in zip(numbers, means.tolist(), deviations.tolist(), strict=True):
        field = replace(fields[at], fill=mean if impute else None)
        fields[at] = (
            replace(field, mean=field.middle + field.half * mean, sd=field.half * deviation) if standardize else field
        )
        rows[at, np.isnan(rows[at])] = mean
    return fields, rows
