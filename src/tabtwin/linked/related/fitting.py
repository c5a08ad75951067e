"""Fitting several tables. Each is given only real values, so they are all learned side by side."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.applications.counters import find_counters
from tabtwin.applications.picks import find_picks
from tabtwin.arrays import Rng
from tabtwin.dataset.along_links import child_counts
from tabtwin.dataset.families import learnable
from tabtwin.dataset.forests import depths_of
from tabtwin.dataset.lookups import commonly_reached
from tabtwin.dataset.resolving import Dataset
from tabtwin.errors import about_table, unknown
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.model import CopiedRows, FittedModel, FittedTable, StoredRows
from tabtwin.linked.related.choices import Choice, groups_of
from tabtwin.linked.related.common_rows import CommonRows
from tabtwin.linked.related.in_use import in_use
from tabtwin.linked.related.mirrors import mirrored_columns
from tabtwin.linked.related.orphans import fit_orphans
from tabtwin.linked.related.own_rows import OwnRows, own_rows
from tabtwin.linked.related.public_rows import PublicTables
from tabtwin.linked.related.self_links import Levels, find_likeness
from tabtwin.linked.related.shared_sequences import with_sequences_shared
from tabtwin.linked.related.sources import WHICH, EncodedTables, find_sources
from tabtwin.linked.related.structural_columns import count_means
from tabtwin.linked.related.table_fitting import TablePlan, TablePlanner
from tabtwin.linked.related.totals import without_invented_terms
from tabtwin.model.learner import Learner
from tabtwin.model.plan import FitPlan
from tabtwin.processes import map_in_processes
from tabtwin.progress import silent
from tabtwin.rules.across import label_column
from tabtwin.rules.kinds import Columns
from tabtwin.rules.related import Copied, agreement_text, find_totals
from tabtwin.rules.totals import Total
from tabtwin.schema.literals import with_common_literals, with_definition
from tabtwin.schema.spec import INVENTED, LABELS
from tabtwin.threads import serial_blas, worker_count

REDRAWS = 8
CELLS_WORTH_A_PROCESS = 20_000


def target_among(related: Dataset, label: object) -> tuple[str, str] | None:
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


def _with_common_literals(train: Dataset, whole: Dataset, least: int) -> tuple[Dataset, Dataset]:
    definitions = {
        name: with_common_literals(train.tables[name], train.schemas[name].own, train.people_of(name), least)
        for name in train.structure.shown
    }
    train, whole = (
        replace(one, tables={name: with_definition(table, definitions.get(name)) for name, table in one.tables.items()})
        for one in (train, whole)
    )
    return train, whole


def fit_related(train: Dataset, whole: Dataset, plan: FitPlan) -> FittedModel:
    """Learn from `train`, which is all or part of `whole`."""
    target = target_among(whole, plan.target)
    learner = replace(Learner.of(plan), progress=silent)
    structure = whole.structure
    rng = np.random.default_rng(plan.seed)
    train, whole = _with_common_literals(learnable(train, rng), whole, learner.min_count)
    real = EncodedTables(structure, {name: train.size(name) for name in train.tables}, {}, dict(train.parents))
    columns: dict[str, Columns] = {}
    reached = commonly_reached(train, learner.min_count)
    public = PublicTables.of(whole, plan.seed)
    members = {}
    plans = {}
    with serial_blas():
        for done, (name, node) in enumerate(structure.nodes.items()):
            plan.progress(f"Reading the tables ({done} of {len(structure.nodes)})")
            with about_table(name):
                if node.public:
                    members[name] = public.fitted(name, rng)
                    columns[name] = {column.name: column for column in members[name].stored.columns}
                    real.values[name] = dict(zip(columns[name], members[name].stored.values, strict=True))
                    continue
                own = own_rows(train, whole, name, replace(plan, progress=silent), learner.min_count, rng)
                columns[name] = own.columns
                real.values[name] = own.observed.values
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
                plans[name] = planner.planned(rng) if real.sizes[name] else TablePlan()
                member = replace(
                    _private(whole, name, own, plans[name], learner.min_count, rng),
                    sources=[*(one for one, _ in sources), *plans[name].sources],
                )
                member = replace(member, in_use=in_use(train, name, own, learner.min_count))
                members[name] = _with_self_links(member, whole, train, name, own, learner.min_count)
                if node.lookup:
                    common = CommonRows.of(train, name, reached[name], own.columns, own.observed.values)
                    members[name] = replace(
                        member, common=common, suppressed=[*member.suppressed, *common.notes(member.rows)]
                    )
                    # It stands first, so that a rule names the row itself rather than one of its invented values.
                    columns[name] = {WHICH: label_column(WHICH, member.rows + 1)} | own.columns
                    real.values[name] = real.values[name] | {WHICH: common.which(member.rows)}
    for name, models in _fitted(plans, plan).items():
        choices = [
            Choice(edge=edge, parent_order=way, generator=next(models), uses_all=_uses_all(whole, edge))
            for edge, way, _ in plans[name].choices
        ]
        rest = next(models, None)
        given = {
            column.name for model in [rest, *(one.generator for one in choices)] if model for column in model.given
        }
        used = [source for source in members[name].sources if source.name in given]
        members[name] = replace(members[name], choices=choices, generator=rest, sources=used)
    members = with_sequences_shared(members)
    model = FittedModel(
        method=plan.method_name,
        settings=learner.texts,
        structure=structure,
        tables={name: _as_declared(members[name], whole, name) for name in whole.tables},
    )
    return without_invented_terms(model)


def _as_declared(member: FittedTable, whole: Dataset, name: str) -> FittedTable:
    member = replace(member, spared=whole.schemas[name].keep_target_rows)
    if (copied := whole.copied.get(name)) is None:
        return member
    copied = copied.with_rows(copied.frame.select(pl.selectors.by_name(member.layout.whole_names())))
    stored = StoredRows(parquet=StoredRows.packed(copied.frame))
    return replace(member, copied=CopiedRows(stored=stored, layout=replace(copied.layout, definition=None)))


def _fitted(plans: dict[str, TablePlan], plan: FitPlan) -> dict[str, Iterator[TableGenerator]]:
    """For each table, the models of its choices and then its own."""
    fits = [(name, fit) for name, one in plans.items() for fit in [*(fit for *_, fit in one.choices), one.own] if fit]
    costs = [fit.fitter.observed.rows * (len(fit.fitter.table.columns) - len(fit.fitter.given)) for _, fit in fits]
    order = sorted(range(len(fits)), key=lambda place: -costs[place])

    def job(position: int) -> Callable[[], TableGenerator]:
        plan.progress(f"Learning the tables ({position} of {len(fits)})")
        return fits[order[position]][1]

    is_worth_it = sum(costs) - max(costs, default=0) > CELLS_WORTH_A_PROCESS
    models = map_in_processes(job, len(fits), workers=(worker_count() - 1) * is_worth_it, on_done=lambda done: None)
    by_fit = [models[position] for position in np.argsort(order)]
    return {name: iter([model for (own, _), model in zip(fits, by_fit, strict=True) if own == name]) for name in plans}


def _uses_all(whole: Dataset, edge: str) -> bool:
    return bool(child_counts(whole.parents[edge], whole.size(whole.structure.edges[edge].link.to)).all())


def _private(whole: Dataset, name: str, own: OwnRows, plan: TablePlan, least: int, rng: Rng) -> FittedTable:
    quantities = [column for column, one in own.columns.items() if one.kind not in LABELS]
    totals = [rule for rule in find_totals(whole, name) if rule.column in quantities]
    rules: list[Copied | Total] = [*own.copies, *totals]
    ruled = [*(rule.column for rule in rules), *(one.column for one in own.numberings)]
    drawn = [column for column, one in own.columns.items() if one.kind not in INVENTED]
    taken = [*ruled, *(column for fill in own.fills for column in fill.columns)]
    fills = [*own.fills, *(one for one in find_counters(whole, name, taken) if one.column in drawn)]
    late = [edge.link.columns for edge in whole.structure.nodes[name].edges if edge.role == "late"]
    fills += find_picks(whole, name, [columns[0] for columns in late if len(columns) == 1])
    edges = [edge for edge in whole.structure.nodes[name].edges if edge.agreement]
    agreements = [agreement_text(whole.structure, edge) for edge in edges]
    orphans = [fit_orphans(whole, edge, rng) for edge in whole.structure.nodes[name].edges if edge.orphan_share]
    return FittedTable(
        rows=whole.tables[name].total_rows or whole.size(name),
        layout=own.layout,
        suffix=whole.suffixes.get(name, ""),
        stored=StoredRows(parquet=StoredRows.packed(whole.tables[name].frame.clear())),
        copies=own.copies,
        totals=totals,
        unique=plan.unique,
        distinct=plan.distinct,
        numberings=own.numberings,
        counts=count_means(whole, name, least, rng) if own.observed.rows else {},
        kinds=own.kinds,
        mirrored=[
            column
            for edge in whole.structure.nodes[name].edges
            if edge.mirrors
            for column in mirrored_columns(whole, edge)
            if column in own.columns
        ],
        redraws=REDRAWS,
        orphans=[one for one in orphans if one],
        order=plan.order,
        fills=fills,
        roles=own.roles,
        rules=[*agreements, *(rule.text for rule in rules), *filter(None, (fill.text for fill in fills)), *plan.rules],
        suppressed=own.notes,
    )


def _with_self_links(
    member: FittedTable, whole: Dataset, train: Dataset, name: str, own: OwnRows, least: int
) -> FittedTable:
    edges = whole.structure.nodes[name].edges if train.size(name) else []
    every = EncodedTables(whole.structure, {one: whole.size(one) for one in whole.tables}, {}, whole.parents)
    return replace(
        member,
        levels={
            edge.name: Levels.of(depths_of(whole.parents[edge.name]), groups_of(edge, every)[0])
            for edge in edges
            if edge.role == "forest"
        },
        likeness={
            edge.name: find_likeness(own.columns, own.observed.values, train.parents[edge.name], least)
            for edge in edges
            if edge.role == "peer"
        },
    )
