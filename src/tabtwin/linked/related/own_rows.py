"""One private table's own columns, made ready to learn from."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabtwin.applications.constants import Constant
from tabtwin.applications.fills import AnyFill, Found, fills_of_cells, fills_of_columns
from tabtwin.applications.roles import Roles
from tabtwin.arrays import Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.columns.observed import Observed
from tabtwin.dataset.along_links import owner_numbers
from tabtwin.dataset.columns import own_columns
from tabtwin.dataset.numberings import Numbering, find_numberings
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import warn
from tabtwin.linked.related.parent_kinds import ParentKind, find_kind
from tabtwin.linked.related.sources import count_name, parent_name
from tabtwin.linked.related.structural_columns import structural_columns
from tabtwin.linked.undated import with_blanks_apart, with_borrowed_times
from tabtwin.model.fitting import prepare
from tabtwin.model.passable_layout import passable_layout
from tabtwin.model.plan import FitPlan
from tabtwin.rules.kinds import Columns, derived
from tabtwin.rules.related import Copied, find_copies, in_full
from tabtwin.schema.order import found_order
from tabtwin.schema.spec import LABELS, RuleChoices, Schema
from tabtwin.tables.table import Layout, Table

MOST_OF_CHANCE = 0.5


@dataclass(frozen=True, kw_only=True)
class OwnRows:
    table: Table  # the columns that are drawn
    schema: Schema
    layout: Layout  # of all that are written
    columns: Columns  # the drawn ones, with the numbers of children and the depths in a forest
    observed: Observed[Values]
    with_rare_labels: Values = field(default_factory=dict)
    copies: list[Copied]
    numberings: list[Numbering]
    kinds: dict[str, ParentKind] = field(default_factory=dict)
    fills: list[AnyFill] = field(default_factory=list)
    roles: Roles | None = None
    notes: list[str] = field(default_factory=list)


def own_rows(train: Dataset, whole: Dataset, name: str, plan: FitPlan, least: int, rng: Rng) -> OwnRows:
    """The kinds are settled, and real identifiers avoided, on the `whole` table."""
    copies = find_copies(whole, name)
    numberings = [one for one in find_numberings(whole, name) if one.column not in {rule.column for rule in copies}]
    without = [*in_full(copies), *(one.column for one in numberings)]
    people = train.people_of(name)
    table = train.tables[name]
    rows = OwnRows(
        table=table.with_rows(table.frame.drop(table.frame.columns)),
        schema=Schema(),
        layout=Layout([]),
        columns={},
        observed=Observed.of({}, people),
        copies=copies,
        numberings=numberings,
    )
    found = fills_of_columns(train, whole, name, least, rng) if len(people) else Found()
    if len(people) and (resolved := own_columns(whole, name, without=without, kinds=found.kinds)):
        table, schema = resolved
        more = fills_of_cells(whole, name, table, schema, found.fills)
        schema = replace(schema, columns=schema.columns | more.kinds)
        if (count := len(np.unique(people))) < least and not whole.structure.nodes[name].lookup:
            warn(f"With rows of only {count} owner(s), its twin is rough, and may say much about each of them.")
        table, schema = _dated(whole, name, table, schema)
        all_rows = WholeTable(
            table=table,
            schema=replace(schema, rules=RuleChoices(discover=False)),
            parts=whole.parts.get(name),
            na=whole.na,
            owners=whole.people_of(name),
        )
        table = table.with_rows(table.frame[train.origin(name)])
        prepared = prepare(table, all_rows, replace(plan, target=None), people=people, rng=rng)
        rows = replace(
            rows,
            table=prepared.table,
            schema=prepared.whole.schema,
            layout=passable_layout(prepared.table.layout, prepared.real.columns, all_rows.table.frame),
            columns=prepared.real.columns,
            observed=prepared.real.observed,
            with_rare_labels=prepared.with_rare_labels,
            notes=prepared.notes,
            fills=[*found.fills, *more.fills],
            roles=_roles(all_rows.table, prepared.real.columns, found.roles),
        )
    labels = _labels(train, name, rows)
    columns, values = structural_columns(whole, name, train.origin(name), list(labels.values()), least, rng)
    rows = replace(
        rows, columns=rows.columns | columns, observed=rows.observed.with_values(rows.observed.values | values)
    )
    counts = [count_name(edge.name) for edge in whole.structure.into(name) if count_name(edge.name) in values]
    kinds = {column: kind for column in counts if (kind := find_kind(values[column], labels))}
    rows = replace(rows, fills=[*rows.fills, *_constants(whole, name, rows, without)])
    layout = _written_layout(whole, name, rows)
    written = {column.name for column in layout.columns} - set(in_full(copies))
    fills = [fill for fill in rows.fills if written >= set(fill.columns)]
    return replace(rows, layout=layout, kinds=kinds, fills=fills)


def _constants(whole: Dataset, name: str, rows: OwnRows, without: list[str]) -> list[Constant]:
    """For the columns of a database that have lost all their parts."""
    table = whole.tables[name]
    others = {*without, *whole.structure.nodes[name].linked, *whole.schemas[name].own.named("drop")}
    lost = [
        one for one in table.frame.select(pl.col(pl.String)) if one.name not in {*others, *rows.layout.whole_names()}
    ]
    return list(map(Constant.like, lost)) if table.layout.definition and rows.observed.rows else []


def _roles(table: Table, columns: Columns, names: list[str]) -> Roles | None:
    own = {name: columns[name] for name in names if name in columns}
    return Roles.of(table.frame, own) if own else None


def _dated(whole: Dataset, name: str, table: Table, schema: Schema) -> tuple[Table, Schema]:
    """With a time in every row, if its owner's rows follow one."""
    owner = whole.structure.nodes[name].owner
    if owner is None or owner.unique or not any(values.has_nulls() for values in table.frame):
        return table, schema
    owners = owner_numbers(whole.parents[owner.name])
    time = (whole.schemas[name].own.order or found_order(table, schema, owners)).column
    if time not in schema.columns or not table.frame[time].has_nulls():
        return table, schema
    table, schema = with_blanks_apart(table, schema, time)
    return replace(table, frame=with_borrowed_times(table.frame, time, owners)), schema


def _labels(train: Dataset, name: str, rows: OwnRows) -> Values:
    """Its own, and the rows that it points at in a public table or a lookup."""
    nodes = train.structure.nodes
    edges = [edge for edge in nodes[name].edges if edge.role == "choice" and nodes[edge.link.to].has_fixed_rows]
    labels = {
        column.name: rows.observed.values[column.name] for column in rows.columns.values() if column.kind in LABELS
    }
    return labels | {parent_name(edge.name): train.parents[edge.name] + 0.0 for edge in edges}


def flag_name(column: str) -> str:
    return derived("has", column)


def owners_flags(columns: Columns, values: Values, owners: Ints) -> Values:
    """For a column that only some owners ever have, whether each row's does. Else rare values spread over them all."""
    sizes = np.bincount(owners)
    flags = {}
    for name in columns:
        is_filled = ~np.isnan(values[name])
        has_any = np.bincount(owners, is_filled) > 0
        by_chance = (1 - (1 - is_filled.mean()) ** sizes).sum()
        is_trait = is_filled[has_any[owners]].all()
        if has_any.sum() < MOST_OF_CHANCE * by_chance and not is_trait:
            flags[flag_name(name)] = has_any[owners] + 0.0
    return flags


def _written_layout(whole: Dataset, name: str, rows: OwnRows) -> Layout:
    """The drawn columns as they were settled, and in their places those that links and rules fill."""
    real = whole.tables[name].layout
    node = whole.structure.nodes[name]
    filled = {*node.linked, *in_full(rows.copies), *(one.column for one in rows.numberings)}
    filled |= {fill.column for fill in rows.fills if isinstance(fill, Constant)}
    drawn = {column.name: column for column in rows.layout.columns}
    dropped = whole.schemas[name].own.named("drop")
    columns = []
    for column in real.columns:
        if column.name in filled or (not rows.observed.rows and column.name not in dropped):
            columns.append(column.without_labels())
        else:
            columns += [drawn[part] for part in rows.layout.parts_of(column.name) if part in drawn]
    kept = [column for column in columns if column.name not in node.borrowed]
    layout = replace(real, columns=kept, composites=rows.layout.composites)
    return replace(layout, definition=real.definition and real.definition.keeping(layout.whole_names()))
