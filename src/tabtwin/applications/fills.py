"""Every kind of fill, and finding those of a private table."""

from dataclasses import dataclass, field, replace
from typing import get_args

import polars as pl

from tabtwin.applications.addresses import Localised, find_localised
from tabtwin.applications.attributes import Attributes, fit_attributes, key_and_value
from tabtwin.applications.casting import Recast
from tabtwin.applications.constants import Constant
from tabtwin.applications.counters import Counter
from tabtwin.applications.locations import Located, find_locations
from tabtwin.applications.picks import Picked
from tabtwin.applications.references import Pointed, part_references, pointed
from tabtwin.applications.rising import Rising, find_rising
from tabtwin.applications.roles import role_kinds
from tabtwin.applications.tree_search import find_tree
from tabtwin.applications.trees import Number, Tree
from tabtwin.arrays import Rng
from tabtwin.dataset.resolving import Dataset
from tabtwin.schema.spec import DECLARED, INVENTED, ColumnSchema, Schema
from tabtwin.tables.table import Table

AnyFill = Constant | Rising | Attributes | Localised | Located | Tree | Pointed | Recast | Picked | Counter
IN_TURN = get_args(AnyFill)  # a path reads keys and slugs
ACROSS_TABLES = (Pointed, Recast, Picked, Counter)  # these wait until every table is drawn


@dataclass(frozen=True)
class Found:
    """Some fills, and the kinds that their columns must have."""

    fills: list[AnyFill] = field(default_factory=list)
    kinds: dict[str, ColumnSchema] = field(default_factory=dict)
    roles: list[str] = field(default_factory=list)


def fills_of_columns(train: Dataset, whole: Dataset, name: str, least: int, rng: Rng) -> Found:
    """Before the kinds are settled. A kind that the owner declared stays."""
    own = whole.schemas[name]
    table = whole.tables[name]
    linked = whole.structure.nodes[name].linked
    stated = {column for column, one in own.own.columns.items() if one.is_owners_word and (one.kind or one.split)}
    roles = {column: kind for column, kind in role_kinds(whole, name).items() if column not in stated}
    found = Found([pointed(whole, name, table, one) for one in own.references], dict(roles), list(roles))
    for column in {one.when[0] for one in own.references if one.when} - {*linked, *stated}:
        types = table.frame[column].drop_nulls().unique().sort()
        is_known = types.cast(pl.String).is_in([one.when[1] for one in own.references if one.when]).all()
        found.kinds[column] = ColumnSchema("category", values=types.to_list() if is_known else None)
    if tree := find_tree(whole, name):
        found.fills.append(tree)
        paths = [part.column for part in tree.parts if not isinstance(part, Number)]
        found.kinds.update(dict.fromkeys(paths, ColumnSchema("identifier")))
    pair = key_and_value(whole, name) if own.own.rules.discover else None
    if pair and pair[1] not in {*stated, *own.own.rules.off} and pair[0] not in own.own.named("drop"):
        found.fills.append(fit_attributes(train, whole, name, pair, least, rng))
        found.kinds[pair[1]] = ColumnSchema("text")
        found.kinds.update({pair[0]: ColumnSchema("category")} if pair[0] not in {*linked, *stated} else {})
    return found


def fills_of_cells(whole: Dataset, name: str, table: Table, schema: Schema, taken: list[AnyFill]) -> Found:
    """Once the kinds are settled, and cells are split into their parts."""
    own = whole.schemas[name].own
    references = list(part_references(whole, name, table))
    fills: list[AnyFill] = [pointed(whole, name, table, one) for one in references]
    kinds = {one.column: ColumnSchema("identifier") for one in references}
    left_out = {*own.rules.off, *(column for fill in [*taken, *fills] for column in fill.columns)}
    invented = [one for one in schema.named(*INVENTED) if one not in left_out and not schema.columns[one].format]
    if own.rules.discover:
        fills += find_locations(table.frame, invented, whole.people_of(name))
        invented = [one for one in invented if not any(one in fill.columns for fill in fills)]
        # Of a table that is only a sample, a pool could not avoid every real value.
        if name not in whole.parts:
            kept = table.frame.drop([*left_out, *schema.named("drop")], strict=False)
            fills += find_localised(whole, name, kept, invented)
    columns = [column for fill in fills for column in fill.columns if column in {*schema.named(*INVENTED), *kinds}]
    if own.rules.discover:
        serials = [one for one in schema.named("identifier") if one not in {*left_out, *columns}]
        fills += find_rising(whole, name, table.frame.drop(schema.named("drop"), strict=False), serials)
    return Found(
        fills, {one: replace(schema.columns[one], reason=DECLARED, from_data=False) for one in columns} | kinds
    )
