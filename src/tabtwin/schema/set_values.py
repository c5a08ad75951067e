"""Columns whose every cell the schema sets. Nothing of their real values is learned, copied or audited."""

from dataclasses import replace

import polars as pl

from tabtwin.constraints.password_hashes import DECLARED_HASH, SCHEMES
from tabtwin.constraints.stand_ins import names_password
from tabtwin.notations.dtypes import Scalar
from tabtwin.schema.spec import Schema
from tabtwin.tables.frames import from_columns
from tabtwin.tables.table import Table


def with_declared_values(table: Table, declared: Schema) -> Table:
    """A column that is not read can be only what the schema lists."""
    for name in declared.columns.keys() & set(table.frame.columns):
        definition = table.layout.definition
        own = declared.columns[name]
        column = definition and definition.column(name)
        if own.value is not None:
            table = with_value(table, name, own.value, DECLARED_HASH if names_password(name) else "")
        elif column and column.unread and own.format in SCHEMES:
            table = _with_scheme(table, name, own.format or "")
        elif column and column.unread and own.values and own.is_owners_word:
            table = with_value(table, name, own.values[0])
    return table


def with_value(table: Table, name: str, value: Scalar, scheme: str = "") -> Table:
    constant = from_columns([pl.repeat(value, table.frame.height, eager=True).alias(name)], parse=False)
    own = table.layout[name]
    layout = replace(constant.layout[name], quoted=own.quoted, titles=own.titles)
    return _with_scheme(table.with_column(constant.frame[name], layout), name, scheme)


def _with_scheme(table: Table, name: str, scheme: str) -> Table:
    definition = table.layout.definition
    if definition is None:
        return table
    columns = [
        replace(one, hash_scheme=scheme) if one is definition.column(name) else one for one in definition.columns
    ]
    return replace(table, layout=replace(table.layout, definition=replace(definition, columns=columns)))
