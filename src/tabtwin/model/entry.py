"""`fit`: the way from a table to a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tabtwin.dp.budget import Budget
from tabtwin.dp.noise import Noise
from tabtwin.dp.source import PrivateTable
from tabtwin.errors import TabtwinError, listing, unknown, warn
from tabtwin.methods.adsgan.generator import check_installed
from tabtwin.methods.protocol import Progress, silent
from tabtwin.methods.registry import METHODS, PRIVATE_SETTINGS
from tabtwin.model.blueprint import Blueprint
from tabtwin.model.fitting import fit_blueprint
from tabtwin.model.invention import Everyone
from tabtwin.model.model import Model, settled_seed
from tabtwin.model.private_fitting import fit_private_blueprint
from tabtwin.schema.people import PersonArgument, describe_person, with_person
from tabtwin.schema.spec import Schema
from tabtwin.schema.toml_file import as_schema
from tabtwin.tables.cluster import on_cluster
from tabtwin.tables.sampling import thinned
from tabtwin.tables.table import ReadOptions, Table


@dataclass(frozen=True)
class FitPlan:
    """How to fit, checked before any row is read."""

    method: str
    schema: Schema
    target: object
    seed: int
    budget: Budget | None = None
    domain_from_data: bool = False
    settings: Mapping[str, object] = field(default_factory=dict)
    noise: Noise | None = None
    progress: Progress = silent

    @classmethod
    def checked(
        cls,
        *,
        method: str | None = None,
        schema: object = None,
        person: PersonArgument = None,
        target: object = None,
        seed: int | None = None,
        epsilon: float | None = None,
        delta: float | None = None,
        mu: float | None = None,
        domain_from_data: bool = False,
        effort: str | None = None,
        settings: Mapping[str, object] | None = None,
        noise: Noise | None = None,
        progress: Progress = silent,
    ) -> "FitPlan":
        budget = Budget.requested(epsilon, delta, mu)
        method = method or ("marginals" if budget else "chain")
        if method not in (*METHODS, *PRIVATE_SETTINGS):
            raise unknown("method", method, [*METHODS, *PRIVATE_SETTINGS])
        if budget and method in METHODS:
            raise TabtwinError(
                f"The {method} method cannot honour a privacy budget. Use one of: {listing(PRIVATE_SETTINGS)}."
            )
        if not budget and (method in PRIVATE_SETTINGS or domain_from_data):
            what = "--domain-from-data" if method in METHODS else f"The {method} method"
            raise TabtwinError(f"{what} needs a privacy budget. Give --epsilon or --mu.")
        if method == "adsgan":
            check_installed()
        settings = {**(settings or {}), **({"effort": effort} if effort else {})}
        declared = with_person(as_schema(schema), person)
        return cls(method, declared, target, settled_seed(seed), budget, domain_from_data, settings, noise, progress)

    def target_in(self, table: Table) -> str | None:
        return None if self.target is None else table.layout.name_of(self.target)

    def fit_open(self, table: Table, schema: Schema, everyone: Everyone) -> Blueprint:
        """`schema` is resolved."""
        sample = thinned(table)
        rng = np.random.default_rng(self.seed)
        if sample.total_rows:
            warn(sample.notes[-1])
        return fit_blueprint(
            sample, schema, self.method, self.target_in(table), self.settings, rng, self.progress, everyone
        )

    def open_private(self, data: object, reading: ReadOptions) -> PrivateTable:
        return PrivateTable.open(data, self.schema, reading, from_data=self.domain_from_data)

    def fit_private(self, source: PrivateTable) -> Blueprint:
        assert self.budget
        target = self.target_in(source.table)
        rng = np.random.default_rng(self.seed)
        return fit_private_blueprint(
            source, self.method, target, self.budget, self.settings, self.noise, rng, self.progress
        )

    def fit(self, data: object, reading: ReadOptions) -> Blueprint:
        if self.budget:
            return self.fit_private(self.open_private(data, reading))
        everyone, schema = Everyone.read(data, self.schema, reading)
        return self.fit_open(everyone.table, schema, everyone)


def fit(
    data: object,
    method: str | None = None,
    *,
    schema: object = None,
    person: PersonArgument = None,
    target: object = None,
    seed: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    mu: float | None = None,
    domain_from_data: bool = False,
    effort: str | None = None,
    settings: Mapping[str, object] | None = None,
    reading: ReadOptions | None = None,
    client: object = None,
    noise: Noise | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn a generator from a pandas, Polars or Dask frame, or from a file's path.

    `schema` is a TOML file's path, or a dict of the same shape. `target` names the column that matters most.
    `person` names the column, or the columns, that tell people apart; False says that each row is one. By default
    they are sought in the rows, and a warning says what was found.
    With `epsilon` (and `delta`) or `mu` the fit is differentially private, and `seed` never reaches its noise.
    `settings` are the method's own; `client` is a Dask client, or a scheduler's address.

    >>> import tabtwin
    >>> model = tabtwin.fit(tabtwin.example_table(300), "copula", seed=0)
    >>> model.sample(5, seed=1).shape
    (5, 13)
    """
    plan = FitPlan.checked(
        method=method,
        schema=schema,
        person=person,
        target=target,
        seed=seed,
        epsilon=epsilon,
        delta=delta,
        mu=mu,
        domain_from_data=domain_from_data,
        effort=effort,
        settings=settings,
        noise=noise,
        progress=progress,
    )
    with on_cluster(data, client) as source:
        blueprint = plan.fit(source, reading or ReadOptions())
    found = blueprint.person
    if found and not found.declared and (found.columns or found.unsettled):
        warn(" ".join(describe_person(found)))
    return Model(blueprint)
