"""Running every check on several tables."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.auditing.estimates import SURE
from tabtwin.auditing.measuring import AuditPlan, AuditResults, measure_audit
from tabtwin.auditing.related.analyses import run_joined
from tabtwin.auditing.related.flattening import (
    Encoded,
    Three,
    alone,
    encoded,
    has_only_public_texts,
    public_links,
    whole_people,
)
from tabtwin.auditing.related.links import LinkComparison, compare_link
from tabtwin.auditing.utility.analyses import AnalysisResult
from tabtwin.dataset.columns import own_columns
from tabtwin.dataset.key_index import SPARSE
from tabtwin.dataset.lookups import commonly_reached
from tabtwin.dataset.matching import follow, parent_rows, repeats
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.structure import Structure
from tabtwin.dp.owner import Miss
from tabtwin.errors import TabtwinWarning, about_table
from tabtwin.progress import silent
from tabtwin.rules.related import Copied, agreement_text, find_copies, find_totals, rows_that_break
from tabtwin.rules.totals import Total
from tabtwin.schema.spec import FEWEST_PEOPLE, INVENTED
from tabtwin.tables.retyping import aligned
from tabtwin.tables.splitting import split_like
from tabtwin.tables.table import Table

Misses = Mapping[str, Sequence[Miss]]  # by table, the real cells that a private twin's domain does not cover
MOST_SHARED = 0.5  # of the holdout's rows; with more, the table was not split
SHORTEST_TEXT = 4
TELLING = 3.0  # nats beyond what tells the rows apart, so that few are met by chance


@dataclass(frozen=True, kw_only=True)
class Reuse:
    """In a table with no holdout, what only one real row has and the twin repeats."""

    rows: int
    values: dict[str, int]  # of identifiers and texts
    of: int


@dataclass(frozen=True, kw_only=True)
class TableResults:
    rows: tuple[int, int, int]  # of the training table, the twin and the holdout
    repeated_keys: int
    broken_rules: dict[str, int]  # rules across tables, with the twin's rows that break each
    audit: AuditResults | None = None
    reuse: Reuse | None = None


@dataclass(frozen=True, kw_only=True)
class RelatedResults:
    structure: Structure
    tables: dict[str, TableResults]
    links: list[LinkComparison]
    people: AuditResults | None  # None where there is nothing to know of a person
    target_table: str | None  # whose utility stands for the whole, if not the people's
    analyses: list[AnalysisResult]


def measure_related(
    train: Dataset,
    twin: Dataset,
    holdout: Dataset,
    plan: AuditPlan,
    target: tuple[str, str] | None,
    misses: Misses,
) -> RelatedResults:
    three = [train, twin, holdout]
    structure = train.structure
    default = target[0] if target else structure.people_table
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
        analyses = [run_joined(one, three, default, plan.seed) for one in plan.utility.analyses]
    plan = replace(plan, utility=replace(plan.utility, analyses=()))
    audits = 1 + sum(not node.public and bool(train.size(name)) for name, node in structure.nodes.items())
    quiet = replace(plan, progress=silent, audits=audits)
    values: dict[str, Encoded] = {}
    tables = {}
    for done, name in enumerate(structure.nodes):
        plan.progress(f"Auditing the tables ({done} of {len(structure.nodes)})")
        with about_table(name), warnings.catch_warnings(action="ignore", category=TabtwinWarning):
            values[name] = encoded(three, name)
            column = target[1] if target and target[0] == name != structure.person else None
            tables[name] = _measure_table(
                three,
                name,
                replace(quiet, stand_ins=(), misses=misses.get(name, ()), utility=replace(plan.utility, target=column)),
                values[name],
            )
    plan.progress("Auditing whole people")
    flat, schema = whole_people(three, values)
    people = None
    if all(table.frame.height for table in flat):
        column = target[1] if target and target[0] == structure.person else None
        with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
            utility = replace(plan.utility, target=column)
            people = _audit(
                flat, replace(quiet, schema=schema, utility=utility, stand_ins=() if target else plan.stand_ins)
            )
    edges = [edge for edge in structure.edges.values() if not structure.nodes[edge.table].public]
    return RelatedResults(
        structure=structure,
        tables={name: tables[name] for name in train.tables},
        links=[compare_link(three, edge, values) for edge in edges],
        people=people,
        analyses=analyses,
        target_table=target[0] if target and target[0] != structure.person else None,
    )


def _audit(tables: list[Table], plan: AuditPlan) -> AuditResults:
    train, twin, holdout = tables
    return measure_audit(train, twin, holdout, plan)


def _measure_table(three: Three, name: str, plan: AuditPlan, own: Encoded) -> TableResults:
    train, twin, holdout = three
    node = train.structure.nodes[name]
    is_drawn = not node.public and twin.size(name) > 0
    copies = find_copies(train, name) if is_drawn else []
    results = TableResults(
        rows=(train.size(name), twin.size(name), holdout.size(name)),
        repeated_keys=repeats(twin.tables[name].frame, node.primary_key) if node.primary_key else 0,
        broken_rules=_broken_rules(train, twin, name, copies) if is_drawn else {},
    )
    if not (is_drawn and train.size(name)):
        return results
    labels = [] if own.columns else public_links(train.structure, name)
    if is_shared(train, holdout, name) or not (own.columns or labels):
        return replace(results, reuse=_reuse(train, twin, name))
    public = [
        one.column for one in copies if one.column != plan.utility.target and has_only_public_texts(three, name, one)
    ]
    tables, schema = alone(three, name, labels, own.schema, public)
    return replace(results, audit=_audit(tables, replace(plan, schema=schema)))


def _broken_rules(train: Dataset, twin: Dataset, name: str, copies: list[Copied]) -> dict[str, int]:
    broken = {}
    rows = np.arange(twin.size(name))
    for edge in train.structure.nodes[name].edges:
        if edge.agreement and edge.role != "root":
            own, theirs = (
                follow(twin.parents, path, rows) for path in (edge.agreement.own, [edge.name, *edge.agreement.theirs])
            )
            broken[agreement_text(train.structure, edge)] = int(((own != theirs) & (own >= 0) & (theirs >= 0)).sum())
    rules: list[Copied | Total] = [*copies, *find_totals(train, name)]
    return broken | {rule.text: rows_that_break(rule, twin, name) for rule in rules}


def is_shared(train: Dataset, holdout: Dataset, name: str) -> bool:
    """Whether the holdout has no rows of its own, as of a table that all people share."""
    real = train.tables[name]
    names = train.structure.nodes[name].primary_key or real.frame.columns
    if holdout.size(name) == 0:
        return True
    return bool((parent_rows(holdout.tables[name], names, real, names) >= 0).mean() > MOST_SHARED)


def _is_serial(keys: pl.Series) -> bool:
    """Numbers that fill their range are in any twin, and say nothing."""
    return keys.dtype.is_integer() and keys.n_unique() > SPARSE * np.ptp(keys.drop_nulls().to_numpy())


def _reuse(train: Dataset, twin: Dataset, name: str) -> Reuse | None:
    frame = train.tables[name].frame
    serials = [own for own in train.structure.nodes[name].primary_key if _is_serial(frame[own])]
    resolved = own_columns(train, name, without=serials, quiet=True)
    if resolved is None:
        return None
    table, schema = resolved
    theirs = split_like(twin.tables[name], table.layout.composites)
    names = [own for own in schema.columns if own in theirs.frame]
    real = table.frame.select(pl.selectors.by_name(names))
    fake = aligned(theirs, table.with_rows(real), loose=names).cast(pl.String)
    real = real.cast(pl.String)
    node = train.structure.nodes[name]
    # The labels of a lookup's row that many people lead to are common knowledge.
    is_rare = pl.Series(~commonly_reached(train, FEWEST_PEOPLE)[name] if node.lookup else np.ones(real.height, bool))
    values = {}
    for own in real:
        is_secret = is_rare | (own.name not in node.labels)
        alone_in_it = own.filter(own.is_unique() & (own.str.len_chars() >= SHORTEST_TEXT) & is_secret)
        if table.frame[own.name].dtype == pl.String or schema.columns[own.name].kind in INVENTED:
            values[own.name] = int(alone_in_it.is_in(fake[own.name].implode()).sum())
    names = [own for own in names if own not in train.structure.nodes[name].primary_key] or names
    real = real.select(pl.selectors.by_name(names))
    is_telling = sum(np.log(own.n_unique()) for own in real) > np.log(real.height) + TELLING
    rows = (
        real.filter(real.is_unique() & is_rare).join(fake, on=names, how="semi", nulls_equal=True).height
        if is_telling
        else 0
    )
    # By Good and Turing, a fresh sample meets about two lone rows for each row that the real table has twice.
    by_chance = 2 * int((real.to_struct().unique_counts() == 2).sum())
    rows = rows if rows > by_chance + SURE * by_chance**0.5 else 0
    return Reuse(rows=rows, values={own: count for own, count in values.items() if count}, of=real.height)
