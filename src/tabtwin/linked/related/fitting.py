"""Fitting several tables. Each is given only real values, so they are all learned side by side."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tabtwin.arrays import Rng
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, build_columns, encode
from tabtwin.errors import TabtwinError, about_table, unknown, warn
from tabtwin.linked.related.choices import Choice
from tabtwin.linked.related.model import Member, RelatedModel, StoredRows
from tabtwin.linked.related.own_rows import OwnRows, own_rows
from tabtwin.linked.related.rows_model import RowsModel
from tabtwin.linked.related.shared_sequences import with_sequences_shared
from tabtwin.linked.related.sources import WHICH, Rows, find_sources
from tabtwin.linked.related.table_fitting import TablePlan, TablePlanner
from tabtwin.model.learner import Learner
from tabtwin.model.plan import FitPlan
from tabtwin.processes import map_in_processes
from tabtwin.progress import silent
from tabtwin.rules.across import label_column
from tabtwin.rules.kinds import Columns
from tabtwin.rules.related import agreement_text, find_totals
from tabtwin.schema.literals import with_common_literals, with_definition
from tabtwin.schema.related.columns import own_columns
from tabtwin.schema.related.families import split_by_people
from tabtwin.schema.related.resolving import Related
from tabtwin.schema.spec import INVENTED
from tabtwin.tables.sampling import row_limit
from tabtwin.threads import serial_blas, worker_count

MOST_PUBLIC_LABELS = 1_000
CELLS_WORTH_A_PROCESS = 20_000


def check_plan(plan: FitPlan) -> None:
    if not Learner.of(plan).method.draws_histories:
        raise TabtwinError(f"The {plan.method_name} method cannot draw a table given another. Use the default, chain.")


def target_among(related: Related, label: object) -> tuple[str, str] | None:
    nodes = related.structure.nodes
    columns = {
        name: [column for column in related.tables[name].frame.columns if column not in nodes[name].linked]
        for name in related.structure.shown
        if not nodes[name].public
    }
    return target_in(columns, related.structure.person, label)


def target_in(columns: dict[str, list[str]], person: str, label: object) -> tuple[str, str] | None:
    """TABLE.COLUMN, or a column of the people's table or of only one other."""
    if label is None:
        return None
    pairs = [(name, column) for name, own in columns.items() for column in own]
    found = [pair for pair in pairs if str(label) in (".".join(pair), pair[1])]
    found = [pair for pair in found if pair[0] == person] or found
    if len(found) != 1:
        raise unknown("target", label, map(".".join, found or pairs))
    return found[0]


def _learnable(related: Related, rng: Rng) -> Related:
    """As many whole people as a fit can use."""
    scaling = [table.frame for name, table in related.tables.items() if related.structure.nodes[name].scales]
    share = min(2 * row_limit(frame.width) / max(frame.height, 1) for frame in scaling)
    if share >= 1:
        return related
    part = split_by_people(related, share, rng)[0]
    person = related.structure.person
    warn(f"Learning from a random sample of {part.size(person):,} of the {related.size(person):,} people.")
    return part


def _with_common_literals(train: Related, whole: Related, least: int) -> tuple[Related, Related]:
    definitions = {
        name: with_common_literals(train.tables[name], train.schemas[name].own, train.people_of(name), least)
        for name in train.structure.shown
    }
    train, whole = (
        replace(one, tables={name: with_definition(table, definitions.get(name)) for name, table in one.tables.items()})
        for one in (train, whole)
    )
    return train, whole


def fit_related(train: Related, whole: Related, plan: FitPlan) -> RelatedModel:
    """Learn from `train`, which is all or part of `whole`."""
    check_plan(plan)
    target = target_among(whole, plan.target)
    learner = replace(Learner.of(plan), progress=silent)
    structure = whole.structure
    rng = np.random.default_rng(plan.seed)
    train, whole = _with_common_literals(_learnable(train, rng), whole, learner.min_count)
    real = Rows(structure, {name: train.size(name) for name in train.tables}, {}, dict(train.parents))
    columns: dict[str, Columns] = {}
    members = {}
    plans = {}
    with serial_blas():
        for done, (name, node) in enumerate(structure.nodes.items()):
            plan.progress(f"Reading the tables ({done} of {len(structure.nodes)})")
            with about_table(name):
                if node.public:
                    members[name] = _public(whole, name)
                    columns[name] = {column.name: column for column in members[name].stored.columns}
                    real.values[name] = dict(zip(columns[name], members[name].stored.values, strict=True))
                    continue
                own = own_rows(train, whole, name, replace(plan, progress=silent), learner.min_count, rng)
                columns[name] = own.columns
                real.values[name] = own.values
                sources = find_sources(structure, name, columns)
                planner = TablePlanner(
                    name=name,
                    train=train,
                    real=real,
                    own=own,
                    sources=sources,
                    columns=columns,
                    learner=learner,
                    target=target[1] if target and target[0] == name else None,
                )
                plans[name] = planner.planned(rng) if real.sizes[name] else TablePlan(order=None)
                members[name] = replace(_private(whole, name, own, plans[name]), sources=[one for one, _ in sources])
    for name, models in _fitted(plans, plan).items():
        choices = [Choice(edge=edge, way=way, model=next(models)) for edge, way, _ in plans[name].choices]
        rest = next(models, None)
        given = {column.name for model in [rest, *(one.model for one in choices)] if model for column in model.given}
        used = [source for source in members[name].sources if source.name in given]
        members[name] = replace(members[name], choices=choices, model=rest, sources=used)
    members = with_sequences_shared(members)
    return RelatedModel(
        method=plan.method_name, structure=structure, members={name: members[name] for name in whole.tables}
    )


def _fitted(plans: dict[str, TablePlan], plan: FitPlan) -> dict[str, Iterator[RowsModel]]:
    """For each table, the models of its choices and then its own."""
    fits = [(name, fit) for name, one in plans.items() for fit in [*(fit for *_, fit in one.choices), one.own] if fit]
    costs = [len(fit.fitter.people) * (len(fit.fitter.table.columns) - len(fit.fitter.given)) for _, fit in fits]
    order = sorted(range(len(fits)), key=lambda place: -costs[place])

    def job(position: int) -> Callable[[], RowsModel]:
        plan.progress(f"Learning the tables ({position} of {len(fits)})")
        return fits[order[position]][1]

    is_worth_it = sum(costs) - max(costs, default=0) > CELLS_WORTH_A_PROCESS
    models = map_in_processes(job, len(fits), workers=(worker_count() - 1) * is_worth_it, on_done=lambda done: None)
    by_fit = [models[position] for position in np.argsort(order)]
    return {name: iter([model for (own, _), model in zip(fits, by_fit, strict=True) if own == name]) for name in plans}


def _public(whole: Related, name: str) -> Member:
    table = whole.tables[name]
    columns: Columns = {}
    values = {}
    if resolved := own_columns(whole, name, without=[], quiet=True):
        built = build_columns(resolved[0].frame, resolved[1])
        columns = {name: column for name, column in built.items() if _is_told(column)}
        values = encode(resolved[0].frame, columns)
    if table.frame.height <= MOST_PUBLIC_LABELS:
        columns[WHICH] = label_column(WHICH, table.frame.height)
        values[WHICH] = np.arange(table.frame.height, dtype=float)
    stored = StoredRows(
        parquet=StoredRows.packed(table.frame), columns=list(columns.values()), values=list(values.values())
    )
    return Member(rows=table.frame.height, layout=table.layout, suffix=whole.suffixes[name], stored=stored)


def _is_told(column: Column) -> bool:
    is_long = isinstance(column.codec, LabelCodec) and len(column.codec.labels) > MOST_PUBLIC_LABELS
    return column.kind not in INVENTED and not is_long


def _private(whole: Related, name: str, own: OwnRows, plan: TablePlan) -> Member:
    totals = [rule for rule in find_totals(whole, name) if rule.column in own.columns]
    edges = [edge for edge in whole.structure.nodes[name].edges if edge.agreement]
    agreements = [agreement_text(whole.structure, edge) for edge in edges]
    return Member(
        rows=whole.tables[name].total_rows or whole.size(name),
        layout=own.layout,
        suffix=whole.suffixes.get(name, ""),
        stored=StoredRows(parquet=StoredRows.packed(whole.tables[name].frame.clear())),
        copies=own.copies,
        totals=totals,
        unique=plan.unique,
        distinct=plan.distinct,
        counter=own.counter,
        order=plan.order,
        rules=[*agreements, *(rule.text for rule in own.copies), *(rule.text for rule in totals), *plan.rules],
        suppressed=own.notes,
    )
