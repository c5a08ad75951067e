"""The tables that a schema empties, and the rows that it copies."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from tabtwin.dataset.constraints import declared_links
from tabtwin.dataset.matching import ORPHAN, parent_rows
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.schema.set_values import with_declared_values
from tabtwin.schema.spec import Link, TableSchema
from tabtwin.tables.table import Table
from tabtwin.tables.table_set import TableSet


def with_tables_emptied(tables: Mapping[str, Table], stated: Mapping[str, TableSchema]) -> dict[str, Table]:
    """A foreign key to such a table is emptied too."""
    emptied = {}
    for name, table in tables.items():
        if stated[name].empty:
            table = replace(table, frame=table.frame.clear(), total_rows=None)
        for link in [*declared_links(table, tables), *(stated[name].links or [])]:
            if link.to in stated and stated[link.to].empty and set(link.columns) <= set(table.frame.columns):
                advice = f"Make {name!r} empty too, or give {link.to!r} empty = false."
                table = _unlinked(name, table, link, pl.repeat(True, table.frame.height, eager=True), advice)
        emptied[name] = table
    return emptied


def _unlinked(name: str, table: Table, link: Link, is_cut: pl.Series, advice: str) -> Table:
    definition = table.layout.definition
    if is_cut.any() and definition and definition.requires(link.columns):
        raise TabtwinError(
            f"The {listing(link.columns)} of {name!r} may not be empty, and points at rows of {link.to!r} "
            f"that the twin will lack. {advice}"
        )
    return replace(table, frame=table.frame.with_columns(table.frame[one].set(is_cut, None) for one in link.columns))


def copied_rows(given: TableSet, schemas: Mapping[str, TableSchema]) -> dict[str, Table]:
    """They keep their links to public rows and to each other, and lose any other."""
    copied = {
        name: given.copied_rows.get(name) or _meeting(name, given.tables[name], own.copy_rows)
        for name, own in schemas.items()
        if own.copy_rows and not own.public
    }
    for name, table in copied.items():
        if table.frame.is_empty():
            warn(f"No row of {name!r} meets its copy_rows.")
        for link in (link for link in schemas[name].links or [] if not schemas[link.to].public):
            parent = copied.get(link.to) or given.tables[link.to].with_rows(given.tables[link.to].frame.clear())
            is_cut = pl.Series(parent_rows(table, link.columns, parent, link.at) == ORPHAN)
            table = _unlinked(name, table, link, is_cut, f"Copy those too, by a copy_rows of {link.to!r}.")
        copied[name] = with_declared_values(table, schemas[name].own)
    return copied


def _meeting(name: str, table: Table, condition: str) -> Table:
    from tabtwin.constraints.evaluation import evaluated  # sqlglot takes time to import

    if table.total_rows:
        raise TabtwinError(f"{name!r} is too large to be read whole, so its copy_rows needs a database.")
    meets = evaluated(condition, "postgres", table.frame)
    if meets is None or meets.dtype != pl.Boolean:
        raise TabtwinError(f"The copy_rows of {name!r} is no condition on its columns, such as \"name = 'bot'\".")
    return replace(table, frame=table.frame.filter(meets))
