"""Fitting histories or related tables under a person's budget. Nothing here sees a real row.

The ordinary model is fitted to simulated people. That is post-processing, and gives the twin its keys and rules.
"""

import contextlib
import warnings
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arguments import argument
from tabtwin.columns.codecs import LabelCodec
from tabtwin.dp.guarantee import Guarantee
from tabtwin.dp.people import PeopleCurator, PrivatePeople
from tabtwin.errors import TabtwinError, TabtwinWarning, about_table, warn
from tabtwin.linked.history_fitting import NO_HISTORIES, fit_rows_or_histories
from tabtwin.linked.history_model import FittedTable
from tabtwin.linked.private.frames import simulated_tables
from tabtwin.linked.private.simulation import Simulation
from tabtwin.linked.private.survey import Survey
from tabtwin.linked.related.fitting import fit_related, target_in
from tabtwin.linked.related.model import RelatedModel
from tabtwin.losses import lose
from tabtwin.methods.marginals.binning import CLEAR
from tabtwin.methods.noise_warning import warn_of_noise
from tabtwin.methods.registry import PRIVATE_DEFAULT
from tabtwin.model.learner import Learner
from tabtwin.model.plan import FitPlan
from tabtwin.model.private_fitting import fit_with_budget
from tabtwin.model.whole_table import WholeTable
from tabtwin.rules.selection import public_rules
from tabtwin.schema.related.declared_families import HISTORY, PEOPLE, Branch
from tabtwin.schema.related.resolving import resolve_related
from tabtwin.schema.spec import QUANTITIES, Person, RowOrder, RuleChoices, Schema
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas

NOBODY_READ = (
    "A noisy count finds next to nobody. If there are more, their keys or their order could not be read: "
    "give such a column its `format` in the schema."
)
COUNT_SHARE = 0.01
NOISY_BELOW = 2.0  # times the people that one clear relation needs


@dataclass(frozen=True, kw_only=True)
class Simulated:
    tables: dict[str, Table]
    schemas: dict[str, Schema]  # of the private tables
    scale: float  # real people for each simulated one
    guarantee: Guarantee


def fit_private_histories(people: PrivatePeople, plan: FitPlan) -> FittedTable:
    key = people.plan.branches[PEOPLE].key
    branch = people.plan.branches[HISTORY]
    dropped = [name for name in key if name in plan.schema.named("drop")]
    if branch.max_rows == 1 or plan.method_name != PRIVATE_DEFAULT:
        if branch.max_rows > 1:
            lose("links", f"The {plan.method_name} method takes one row of each person. {NO_HISTORIES}")
        return FittedTable(fit_with_budget(people.one_row_each(without=dropped), plan))
    layout = people.headers[HISTORY].layout
    target = plan.target_in(layout, people.schemas[HISTORY])
    plan.check(layout)
    simulated = _simulated(people, plan, None if target is None else (HISTORY, target))
    table = simulated.tables[HISTORY]
    schema = simulated.schemas[HISTORY]
    schema = replace(
        schema,
        columns={name: column for name, column in schema.columns.items() if name not in dropped},
        person=Person(key),
        order=_order_of(branch, schema),
    )
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
        fitted = fit_rows_or_histories(table, WholeTable(table=table, schema=schema), _ordinary(plan))
    if fitted.histories is None:
        lose("links", f"By a noisy count, few people have several rows. {NO_HISTORIES}")
    rows = max(round(table.frame.height * simulated.scale), 1)
    return replace(fitted, single=replace(fitted.single, rows=rows, suppressed=[], guarantee=simulated.guarantee))


def fit_private_related(people: PrivatePeople, plan: FitPlan) -> RelatedModel:
    if plan.method_name != PRIVATE_DEFAULT:
        raise TabtwinError(f"The {plan.method_name} method takes one table. Leave out {argument('method')}.")
    branches = people.plan.branches
    columns = {
        name: [one for one in own.columns if one not in branches[name].linked] for name, own in people.schemas.items()
    }
    target = target_in(columns, people.plan.root, plan.target)
    if target:
        replace(plan, target=target[1]).target_in(people.headers[target[0]].layout, people.schemas[target[0]])
    simulated = _simulated(people, plan, target)
    declared = related_schema(people, simulated.schemas)
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
        related = resolve_related(replace(people.public, tables=simulated.tables), declared)
        model = fit_related(related, related, replace(_ordinary(plan), schema=declared))
    members = {name: replace(member, suppressed=[]) for name, member in model.members.items()}
    return replace(model, members=members, method=PRIVATE_DEFAULT, guarantee=simulated.guarantee).scaled(
        simulated.scale
    )


def related_schema(people: PrivatePeople, schemas: dict[str, Schema]) -> Schema:
    """With every key, link and order declared, so that none is sought."""
    tables = dict(people.plan.schemas)
    for name, own in schemas.items():
        order = _order_of(people.plan.branches[name], own)
        tables[name] = replace(tables[name], own=replace(own, person=None, order=order))
    return Schema(person=Person([people.plan.person]), tables=tables)


def _order_of(branch: Branch, schema: Schema) -> RowOrder:
    """Rows whose order is no quantity are taken as they stand."""
    is_sortable = branch.order and schema.columns[branch.order].kind in QUANTITIES
    return RowOrder(branch.order if is_sortable else None)


def _ordinary(plan: FitPlan) -> FitPlan:
    settings = {"effort": "fast", **plan.settings}
    return replace(
        plan,
        method=None,
        settings=settings,
        schema=Schema(),
        budget=None,
        domain_from_data=False,
        noise=None,
        account=None,
    )


def _simulated(people: PrivatePeople, plan: FitPlan, target: tuple[str, str] | None) -> Simulated:
    Learner.of(_ordinary(plan))  # a wrong setting is refused before anything is spent
    rng = np.random.default_rng(plan.seed)
    with serial_blas():
        curator = people.curator(plan.terms("histories" if people.plan.is_history else "related tables"))
        for name, domains in curator.domains.items():
            with contextlib.nullcontext() if people.plan.is_history else about_table(name):
                public_rules(_mappings(people.schemas[name]), {column: one.column for column, one in domains.items()})
        survey = Survey(people, curator, target)
        ledger = curator.queries.ledger
        count = max(curator.queries.people(COUNT_SHARE), 1.0)
        simulation = Simulation(people.plan, survey.run(), curator.queries, people=count, target=target, rng=rng)
        warn_of_noise(count, NOISY_BELOW * simulation.needed, "people")
        if count < CLEAR * ledger.sigma(COUNT_SHARE):
            warn(NOBODY_READ)
        families = simulation.run(plan.progress)
        if (rest := ledger.left) > 1e-9:
            count = max(
                (COUNT_SHARE * count + rest * curator.queries.people(rest) / curator.queries.kept)
                / (COUNT_SHARE + rest),
                1.0,
            )
    return Simulated(
        tables=simulated_tables(people, curator, families, rng),
        schemas={name: _with_domains(own, curator, name) for name, own in people.schemas.items()},
        scale=count / len(families[people.plan.root].owners),
        guarantee=curator.guarantee(),
    )


def _mappings(schema: Schema) -> RuleChoices:
    """The declared mappings, whose pairs must be public. Other rules may name another table."""
    return replace(schema.rules, keep=[text for text in schema.rules.keep if "->" in text])


def _with_domains(schema: Schema, curator: PeopleCurator, table: str) -> Schema:
    """All that the simulation holds may be passed on, so nothing in it is taken for rare or personal."""
    columns = {}
    for name, own in schema.columns.items():
        column = curator.domains[table][name].column
        codec = column.codec
        labels = [codec.show(code) for code in range(len(codec.labels))] if isinstance(codec, LabelCodec) else None
        columns[name] = replace(
            own, values=labels or None, from_data=False, bounds=None if own.from_data else own.bounds
        )
    return replace(schema, columns=columns)
