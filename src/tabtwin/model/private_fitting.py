"""Fitting a model under a privacy budget. Nothing here sees a row: `dp` does, and gives noisy answers."""

from typing import NamedTuple

import numpy as np

from tabtwin.arguments import argument
from tabtwin.arrays import Ints, positions
from tabtwin.columns.codecs import LabelCodec, TimeCodec
from tabtwin.columns.column import PresenceCodec
from tabtwin.columns.difference import Difference
from tabtwin.columns.grid import Grid
from tabtwin.columns.marginal import Marginal
from tabtwin.dp.curator import Curator, PrivateTable
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.dp.domain import Domain
from tabtwin.dp.guarantee import Guarantee
from tabtwin.dp.weighted import WeightedTotals
from tabtwin.errors import TabtwinError
from tabtwin.methods.protocol import PrivateMethod, PrivateTraining
from tabtwin.methods.registry import method_named
from tabtwin.methods.settings import parse_settings
from tabtwin.model.invention import with_names_by_sex
from tabtwin.model.plan import FitPlan
from tabtwin.model.table_model import TableModel
from tabtwin.model.variables import Variable, VariableMap, difference_of
from tabtwin.rules.enforcement import Step, plan_steps
from tabtwin.rules.kinds import Formula, Lookup
from tabtwin.rules.selection import public_rules
from tabtwin.schema.design import placed_in_table
from tabtwin.threads import serial_blas

TOTALS_SHARE = 0.05
MOST_PRIVATE_LEVELS = 50_000  # noise is drawn for every level


class PrivateRows(NamedTuple):
    model: TableModel
    rows: int  # a noisy count
    guarantee: Guarantee
    totals: WeightedTotals | None  # of a survey's weight


def fit_with_budget(table: PrivateTable, plan: FitPlan) -> PrivateRows:
    method = method_named(plan.method_name)
    assert isinstance(method, PrivateMethod)
    assert plan.budget
    (settings,) = parse_settings(plan.settings, plan.method_name, method.settings)
    target = plan.target_in(table.header.layout, table.schema)
    if method.needs_target and target is None:
        raise TabtwinError(
            f"The {plan.method_name} method is built round a regression. Name its column with {argument('target')}."
        )
    if plan.start_from and sum(name in plan.start_from.frame for name in table.header.layout.whole_names()) < 2:
        raise TabtwinError(f"{plan.start_from.source} has under two of the table's columns, so it is no start.")
    with serial_blas():
        curator = table.curator(plan.terms("one table"))
        domains = curator.domains
        rules = public_rules(table.schema.rules, curator.columns)
        steps = plan_steps(rules, curator.columns)
        computed = frozenset(step.column.name for step in steps if _is_computed(step, domains))
        differences = {step.column.name: difference_of(step) for step in steps if _is_duration(step, domains)}
        discrete = {
            Variable(name, "difference" if name in differences else "value"): discrete_domain(
                domain, differences.get(name), finds_missing=method.finds_missing
            )
            for name, domain in domains.items()
            if name not in computed
        }
        generated = [variable for variable, domain in discrete.items() if not domain.is_constant]
        marginals = {key: Marginal(one.levels, np.ones(1)) for key, one in discrete.items() if one.is_constant}
        public = _public_places(curator, plan, [discrete[variable] for variable in generated], differences)
        design = placed_in_table(plan.schema.design, table.header.layout)
        totals = None
        if design.weight and not design.totals:
            totals = curator.weighted_totals(design.weight[0], design.strata, TOTALS_SHARE)
        queries = curator.variable_queries([discrete[variable] for variable in generated], list(differences.values()))
        if generated or method.needs_target:
            names = [variable.column for variable in generated]
            position = names.index(target) if target in names else None
            training = PrivateTraining(queries=queries, public=public, target=position, progress=plan.progress)
            fitted = method.fit(training, settings, np.random.default_rng(plan.seed))
            marginals.update(zip(generated, fitted.marginals, strict=True))
            generator = fitted.generator
            rows = fitted.rows
        else:
            generator = None
            rows = queries.row_count(queries.ledger.left)
    model = TableModel(
        method=plan.method_name,
        settings={key: str(value) for key, value in vars(settings).items()},
        target=target,
        layout=curator.layout,
        rules=rules,
        variables=VariableMap(
            columns=with_names_by_sex(curator.columns, None),
            steps=steps,
            computed=computed,
            stretched=frozenset(one.name for one in discrete.values() if domains[one.name].column.label_bounds),
            marginals=marginals,
            generated=generated,
        ),
        generator=generator,
    )
    return PrivateRows(model, max(round(rows), 1), curator.guarantee(), totals)


def _public_places(
    curator: Curator, plan: FitPlan, domains: list[DiscreteDomain], differences: dict[str, Difference]
) -> dict[int, Ints]:
    if plan.start_from is None:
        return {}
    values = curator.public_values(plan.start_from, list(differences.values()))
    return {at: domain.places(values[domain.name]) for at, domain in enumerate(domains) if domain.name in values}


def _is_computed(step: Step, domains: dict[str, Domain]) -> bool:
    """Whether the schema alone shows that a rule gives every row's value."""
    if not isinstance(step.fixed, Lookup):
        return isinstance(step.fixed, Formula)
    source = domains[step.fixed.source]
    labels = len(source.column.codec.labels) if isinstance(source.column.codec, LabelCodec) else 0
    maps_every_label = labels > 0 and bool((positions(np.arange(labels) * 1.0, step.fixed.keys) >= 0).all())
    return maps_every_label and (source.nullable is False or domains[step.column.name].nullable is not False)


def _is_duration(step: Step, domains: dict[str, Domain]) -> bool:
    """A time that follows another is taken to follow it closely, since the rows may not be asked."""
    has_floor = any(domains[lower.name].nullable is False for lower in step.lower)
    is_time = isinstance(step.column.codec, TimeCodec) and all(np.isnan(state.value) for state in step.states)
    return bool(step.orders) and is_time and (has_floor or domains[step.column.name].nullable is not False)


def discrete_domain(domain: Domain, difference: Difference | None, *, finds_missing: bool) -> DiscreteDomain:
    column = domain.column
    is_undeclared = domain.nullable is None
    missing = [np.nan] if domain.nullable or (is_undeclared and finds_missing) else []
    if column.bounds is None or column.grid is None:
        count = 1 if isinstance(column.codec, PresenceCodec) else len(getattr(column.codec, "labels", []))
        if count > MOST_PRIVATE_LEVELS:
            raise TabtwinError(
                f"Column {column.name!r} has {count:,} categories; under a budget the limit is {MOST_PRIVATE_LEVELS:,}."
            )
        levels = np.array([*range(count), *missing] or [np.nan], float)
        return DiscreteDomain(name=column.name, levels=levels, doubtful_missing=is_undeclared and count > 0)
    low, high = column.bounds
    grid = column.grid
    if difference:
        lowest_floor = min((lower.bounds or column.bounds)[0] for lower in difference.lower)
        grid = Grid(grid.decimals, 1 if grid.calendar else grid.step)
        low = grid.width if difference.strict else 0.0
        high = max(high - lowest_floor, low)
    levels = np.array([*column.codes, *missing], float)
    return DiscreteDomain.of_quantity(
        column.name, levels=levels, grid=grid, bounds=(low, high), doubtful_missing=is_undeclared
    )
