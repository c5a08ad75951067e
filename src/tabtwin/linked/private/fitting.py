"""Fitting under a budget. Nothing here sees a real row.

The `simulation` method fits the ordinary model to simulated people. That is post-processing, and gives the twin its
keys and rules.
"""

import contextlib
import warnings
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tabtwin.columns.codecs import LabelCodec
from tabtwin.dataset.declared_families import LONE
from tabtwin.dataset.resolving import resolve_related
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.dp.dataset import PeopleCurator, PrivateDataset
from tabtwin.dp.guarantee import Guarantee
from tabtwin.errors import TabtwinError, TabtwinWarning, about_table, warn
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.history_fitting import NO_HISTORIES, fit_rows_or_histories
from tabtwin.linked.model import FittedModel
from tabtwin.linked.private.encodings import EncodingSelection
from tabtwin.linked.private.frames import simulated_tables
from tabtwin.linked.private.simulation import FEWEST_SIMULATED_PEOPLE, MOST_SIMULATED_ROWS, Simulation
from tabtwin.linked.related.fitting import fit_related, target_in
from tabtwin.linked.surveys.fitting import with_survey
from tabtwin.losses import lose
from tabtwin.methods.marginals.binning import CLEAR
from tabtwin.methods.noise_warning import warn_of_noise
from tabtwin.methods.registry import SIMULATION
from tabtwin.methods.settings import as_texts, parse_settings
from tabtwin.model.plan import FitPlan
from tabtwin.model.private_fitting import fit_with_budget
from tabtwin.rules.selection import public_rules
from tabtwin.schema.spec import Person, RuleChoices, Schema
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas

NOBODY_READ = (
    "A noisy count finds next to nobody. If there are more, their keys or their order could not be read: "
    "give such a column its `format` in the schema."
)
COUNT_SHARE = 0.01
NOISY_BELOW = 2.0  # times the people that one clear relation needs


@dataclass(frozen=True, kw_only=True)
class SimulationSettings:
    effort: Literal["fast", "normal", "best"] = "fast"  # of the model that learns the simulated people
    people: int = 0  # that are simulated; by default as many as the noise calls for


@dataclass(frozen=True, kw_only=True)
class Simulated:
    tables: dict[str, Table]
    schemas: dict[str, Schema]  # of the private tables
    scale: float  # real people for each simulated one
    guarantee: Guarantee


def fit_private(real: PrivateDataset, plan: FitPlan) -> FittedModel:
    key = real.plan.branches[real.plan.root].key
    dropped = [name for name in key if name in plan.schema.named("drop")]
    if plan.method_name != SIMULATION:
        if plan.has_several_rows:
            lose(
                "links",
                f"The {plan.method_name} method takes one row of each person, and {SIMULATION} all. {NO_HISTORIES}",
            )
        table, rows, guarantee, totals = fit_with_budget(real.one_row_each(without=dropped), plan)
        model = replace(FittedModel.of_lone(TableGenerator(table=table), rows=rows), guarantee=guarantee)
        return with_survey(model, plan.schema.design, None, totals)
    (settings,) = parse_settings(plan.settings, SIMULATION, SimulationSettings)
    simulated = _simulated(real, plan, _target(real, plan), settings)
    ordinary = FitPlan(
        seed=plan.seed,
        settings={"effort": settings.effort},
        target=plan.target,
        only_histories=plan.only_histories,
        progress=plan.progress,
    )
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
        if real.plan.is_lone:
            own = simulated.schemas[LONE]
            columns = {name: column for name, column in own.columns.items() if name not in dropped}
            own = replace(own, columns=columns, person=Person(key), order=real.plan.order_of(LONE, own))
            whole = WholeTable(table=simulated.tables[LONE], schema=own)
            model = fit_rows_or_histories(whole.table, whole, ordinary)
        else:
            dataset = resolve_related(
                replace(real.public, tables=simulated.tables), real.plan.settled(simulated.schemas)
            )
            model = fit_related(dataset, dataset, ordinary)
    if real.plan.is_lone and model.lone.sequences is None:
        lose("links", f"By a noisy count, few people have several rows. {NO_HISTORIES}")
    tables = {name: replace(table, suppressed=[]) for name, table in model.tables.items()}
    model = replace(model, tables=tables, method=SIMULATION, settings=as_texts(settings), guarantee=simulated.guarantee)
    return with_survey(model.scaled(simulated.scale), plan.schema.design, None)


def _target(real: PrivateDataset, plan: FitPlan) -> tuple[str, str] | None:
    table = LONE
    if not real.plan.is_lone:
        branches = real.plan.branches
        columns = {
            name: [one for one in own.columns if one not in branches[name].linked] for name, own in real.schemas.items()
        }
        if (found := target_in(columns, real.plan.root, plan.target)) is None:
            return None
        table, plan = found[0], replace(plan, target=found[1])
    column = plan.target_in(real.headers[table].layout, real.schemas[table])
    return None if column is None else (table, column)


def _simulated(
    people: PrivateDataset, plan: FitPlan, target: tuple[str, str] | None, settings: SimulationSettings
) -> Simulated:
    if settings.people and not FEWEST_SIMULATED_PEOPLE <= settings.people <= MOST_SIMULATED_ROWS:
        raise TabtwinError(f"The setting people takes {FEWEST_SIMULATED_PEOPLE} to {MOST_SIMULATED_ROWS:,}.")
    rng = np.random.default_rng(plan.seed)
    with serial_blas():
        curator = people.curator(plan.terms("histories" if people.plan.is_lone else "related tables"))
        for name, domains in curator.domains.items():
            with contextlib.nullcontext() if people.plan.is_lone else about_table(name):
                public_rules(_mappings(people.schemas[name]), {column: one.column for column, one in domains.items()})
        encodings = EncodingSelection(people, curator, target)
        ledger = curator.queries.ledger
        count = max(curator.queries.people(COUNT_SHARE), 1.0)
        simulation = Simulation(
            people.plan,
            encodings.run(),
            curator.queries,
            people=count,
            simulated=settings.people,
            target=target,
            rng=rng,
        )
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
