"""Opening people's tables under a budget, with their keys and links as declared."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from tabtwin.dataset.declared_families import LONE, PEOPLE, Branch, FamilyPlan, plan_lone, plan_related
from tabtwin.dataset.key_texts import first_rows, key_texts
from tabtwin.dataset.source import Source
from tabtwin.dp.source import RowSource, open_source
from tabtwin.errors import TabtwinError, about_table
from tabtwin.io.isolated_sets import isolated_set
from tabtwin.schema.spec import INVENTED, ColumnSchema, Person, Schema
from tabtwin.tables.table_set import TableSet


@dataclass(frozen=True, kw_only=True)
class PeopleSource:
    plan: FamilyPlan
    sources: dict[str, RowSource]  # of the private tables
    public: TableSet = field(default_factory=lambda: TableSet({}))  # with every table's suffix

    def frames(self, *, whole: bool = False) -> dict[str, pl.DataFrame]:
        """Each private table's typed rows in their order. Unless `whole`, a part sends only what may be kept."""
        frames = {}
        for name, source in self.sources.items():
            branch = self.plan.branches[name]
            in_order = functools.partial(_in_order, branch, _sort_keys(source, branch), is_capped=not whole)
            frames[name] = in_order(pl.concat(source.map(in_order)))
        if self.plan.root == PEOPLE:
            frames[PEOPLE] = frames[self.plan.children(PEOPLE)[0]]
        return frames


def _sort_keys(source: RowSource, branch: Branch) -> list[pl.Expr]:
    """Ties keep the order of the file. A database has none, so there the cells settle them."""
    keys = []
    if branch.order:
        order = pl.selectors.by_name(branch.order).as_expr()
        column = source.schema.columns[branch.order]
        if column.values and source.header.frame[branch.order].dtype == pl.String:
            labels = list(dict.fromkeys(map(str, column.values)))
            order = order.replace_strict(labels, range(len(labels)), default=None, return_dtype=pl.Int64)
        keys.append(order)
    if definition := source.header.layout.definition:
        names = dict.fromkeys([*definition.primary_key, *source.schema.columns])
        keys += [pl.selectors.by_name(name).as_expr() for name in names if name in source.schema.columns]
    return keys


def _in_order(branch: Branch, keys: list[pl.Expr], frame: pl.DataFrame, *, is_capped: bool) -> pl.DataFrame:
    if branch.order and is_capped:
        frame = frame.filter(keys[0].is_not_null())
    if keys:
        frame = frame.sort(keys, maintain_order=True, nulls_last=True)
    if branch.owner is None or not is_capped:
        return frame
    return frame[first_rows(key_texts(frame, branch.owner.columns), branch.max_rows)]


def open_lone(
    given: Source, *, domain_from_data: bool, only: Sequence[object] | None, keeps_codes: bool
) -> PeopleSource:
    plan = plan_lone(given.schema)
    source = open_source(
        given.data,
        _to_read(plan)[LONE] if plan.person else given.schema,
        given.reading,
        domain_from_data=domain_from_data,
        only=None if only is None else [*only, *plan.branches[plan.root].key],
        by_person=bool(plan.person),
        keeps_codes=keeps_codes,
    )
    _check_order(source, plan.branches[LONE])
    return PeopleSource(plan=plan, sources={LONE: source})


def open_related(source: Source, *, domain_from_data: bool) -> PeopleSource:
    declared = source.schema
    given = isolated_set(source.data, source.reading, declared.public_tables)
    plan = plan_related(given.headers, declared)
    to_read = _to_read(plan)
    sources = {}
    for name, (rows, own_options) in given.private.items():
        with about_table(name):
            schema = replace(to_read[name], public_definitions=declared.public_definitions)
            sources[name] = open_source(
                rows, schema, own_options, domain_from_data=domain_from_data, only=None, by_person=True
            )
            _check_order(sources[name], plan.branches[name])
            for column in plan.branches[name].key:
                sources[name].header.layout.name_of(column)
    for name, table in given.public.tables.items():
        pointed_at = [link.at for own in plan.schemas.values() for link in own.links or [] if link.to == name]
        with about_table(name):
            for column in {
                one
                for names in [*pointed_at, *(link.columns for link in plan.schemas[name].links or [])]
                for one in names
            }:
                table.layout.name_of(column)
    return PeopleSource(plan=plan, sources=sources, public=given.public)


def _to_read(plan: FamilyPlan) -> dict[str, Schema]:
    """The schema by which each private table is read."""
    pointed_at = defaultdict(list)
    for branch in plan.branches.values():
        for link in branch.links:
            pointed_at[link.to].append(link.at)
    schemas: dict[str, Schema] = {}
    for name, branch in plan.branches.items():
        if name != PEOPLE:
            schemas[name] = _table_to_read(plan, name, [branch.key, *pointed_at[name]], schemas)
    return schemas


def _table_to_read(plan: FamilyPlan, name: str, keys: list[list[str]], earlier: Mapping[str, Schema]) -> Schema:
    """Keys and links are read as they stand, and never modelled."""
    branch = plan.branches[name]
    declared = plan.schemas[name].own
    columns = dict(declared.columns)
    for key in keys:
        own = [column for column in key if column not in branch.linked]
        is_set_apart = branch.owner and set(branch.owner.columns) <= set(key)
        if own and not is_set_apart:
            invented = next((one for one in own if columns.get(one, ColumnSchema()).kind == "identifier"), own[-1])
            columns[invented] = _identifier(columns.get(invented))
        columns |= {one: replace(columns[one], nullable=False) for one in own if one in columns}
    for link in branch.links:
        is_private = link.to in plan.schemas and (link is branch.owner or link.to in plan.ancestors(name))
        for column, at in zip(link.columns, link.at, strict=True):
            theirs = earlier[link.to].columns.get(at) if is_private else None
            own_entry = columns.get(column, ColumnSchema())
            # A date in a key is only the same key if both sides read it as one.
            is_typed = theirs and theirs.kind not in INVENTED and not theirs.from_data
            as_text = replace(_identifier(own_entry), nullable=own_entry.nullable, missing=own_entry.missing)
            columns[column] = theirs if theirs and is_typed else as_text
    return replace(declared, columns=columns, person=Person(), order=None)


def _identifier(declared: ColumnSchema | None) -> ColumnSchema:
    is_stated = declared and declared.kind == "identifier" and not declared.from_data
    return ColumnSchema("identifier", format=declared.format if declared and is_stated else None)


def _check_order(source: RowSource, branch: Branch) -> None:
    if branch.order and branch.order not in source.schema.columns:
        raise TabtwinError(f"The order, {branch.order!r}, must be a column of the table that the schema does not drop.")
