"""The columns of one of several tables that are its own: those that no link fills."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.constraints.range_ends import end_type
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.things import names_rows
from tabtwin.notations.dtypes import is_overlong
from tabtwin.schema.design import ROLES
from tabtwin.schema.person_search import find_keys
from tabtwin.schema.resolve import resolve
from tabtwin.schema.spec import ColumnSchema, Design, Person, Schema
from tabtwin.tables.names import inner_name
from tabtwin.tables.table import Table


def invented_keys(related: Dataset, name: str) -> list[str]:
    """A key needs an invented column, unless a link to its owner sets the rows apart."""
    node = related.structure.nodes[name]
    definition = related.tables[name].layout.definition
    ranges = [inner_name(one.name) for one in definition.columns if end_type(one.type)] if definition else []
    pointed_at = [edge.link.at for edge in related.structure.into(name)]
    invented = []
    for key in [node.primary_key, *pointed_at]:
        own = [column for column in key if column not in node.linked]
        if key not in pointed_at and not set(own).isdisjoint(ranges):
            continue  # its ranges are modelled, and repaired where they repeat
        if own and not (node.owner and set(node.owner.link.columns) <= set(key)):
            distinct = [related.tables[name].frame[column].n_unique() for column in own]
            invented.append(own[int(np.argmax(distinct))])
    return list(dict.fromkeys(invented))


def own_columns(
    related: Dataset,
    name: str,
    *,
    without: list[str],
    quiet: bool = False,
    kinds: Mapping[str, ColumnSchema] | None = None,
) -> tuple[Table, Schema] | None:
    """With a kind for each, if it has any. Its order is left to the caller."""
    node = related.structure.nodes[name]
    table = related.tables[name]
    declared = related.schemas[name].own
    # A public table is copied, so its cells may have any length.
    overlong = [values.name for values in table.frame if node.public and is_overlong(values).any()]
    left_out = {*node.linked, *without, *overlong}
    names = [column for column in table.frame.columns if column not in left_out]
    if table.frame.is_empty() or set(names) <= set(declared.named("drop")):
        return None
    columns = {column: own for column, own in {**declared.columns, **(kinds or {})}.items() if column not in left_out}
    references = [one.column for one in related.schemas[name].references if one.column not in declared.named("drop")]
    for column in [*invented_keys(related, name), *references]:
        if column not in left_out:
            columns[column] = ColumnSchema("identifier", format=columns.get(column, ColumnSchema()).format)
    for column in node.labels:  # the common rows' are put back once the others are invented
        if column not in left_out and names_rows(table.frame[column]):
            columns[column] = ColumnSchema("text")
    own = table.with_rows(table.frame.select(pl.selectors.by_name(names)))
    design = Design(
        **{role: [one for one in getattr(declared.design, role) if one in names] for role in ROLES}, totals={}
    )
    return resolve(
        own,
        replace(declared, design=design, columns=columns, person=Person(), order=None),
        search=find_keys,
        quiet=quiet,
    )
