"""The rows of a target that outlast a refresh. They are read, and written again beside the twin's."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import polars as pl

from tabtwin.constraints.dialects import DIALECTS
from tabtwin.constraints.tokens import Sql
from tabtwin.databases.choosing import ALIAS, Relation
from tabtwin.databases.connection import Connection
from tabtwin.databases.creating import is_allowed
from tabtwin.databases.fetching import fetched_table
from tabtwin.databases.preparing import prepared
from tabtwin.errors import TabtwinError, listing
from tabtwin.tables.definitions import TIMES, Check, Clause, ForeignKey, TableDefinition
from tabtwin.tables.names import inner_name
from tabtwin.tables.table import Table

MOST_ROWS = 10_000
Tables = Mapping[str, TableDefinition]


def spared_rows(
    target: Connection, tables: Tables, conditions: Mapping[str, str], public: Collection[str]
) -> dict[str, Table]:
    """Of the twin's `tables`, as the target has them. A spared account keeps its grants of public roles."""
    conditions = {name: _checked(target, name, condition) for name, condition in conditions.items()}
    for name in tables.keys() - conditions.keys() - set(public):
        links = [link for link in tables[name].foreign_keys if link.to not in public]
        if _only_links(tables[name]) and len(links) == 1 and links[0].to in conditions:
            names, at = (target.dialect.names(one) for one in (links[0].columns, links[0].at))
            parents = f"SELECT {at} FROM {target.own_rows(tables[links[0].to])} WHERE {conditions[links[0].to]}"
            conditions[name] = f"({names}) IN ({parents})"
    spared = {name: _read(target, name, tables[name], condition) for name, condition in conditions.items()}
    for name, table in spared.items():
        for link in (link for link in tables[name].foreign_keys if link.to in tables and link.to not in public):
            table = _unlinked(name, table, link, spared.get(link.to))
        spared[name] = table
    return {name: table for name, table in spared.items() if table.frame.height}


def _checked(target: Connection, name: str, condition: str) -> str:
    """A model may come from anyone, so it must pass as a check's condition would."""
    system = target.dialect.system
    sql = f"({condition}\n)"
    is_closed = Sql.of(condition, system).is_closed()
    if not (is_closed and is_allowed(Clause(kind="check", place="table", sql=sql), system)) or target.unsafe_functions(
        Sql.of(sql, system).calls()
    ):
        raise TabtwinError(f"The keep_target_rows of {name!r} must be a condition on its own columns, with no SELECT.")
    return sql


def _only_links(table: TableDefinition) -> bool:
    keys = {*table.primary_key, *table.linked}
    return len(table.foreign_keys) > 1 and all(one.name in keys or one.type.family in TIMES for one in table.columns)


def _read(target: Connection, name: str, definition: TableDefinition, condition: str) -> Table:
    relation = Relation(definition, f"{target.own_rows(definition)} AS {ALIAS}")
    if int(target.rows(f"SELECT count(*) FROM {relation.sql} WHERE {condition}")[0][0]) > MOST_ROWS:
        raise TabtwinError(f"More than {MOST_ROWS:,} rows of {name!r} meet keep_target_rows. Narrow that condition.")
    [relation] = prepared(target, {name: relation}, {name: "stored"}, asks_rows=True).values()
    return fetched_table(target, relation, condition)


def _keys(frame: pl.DataFrame, names: list[str]) -> pl.Series:
    return frame.select(pl.concat_str(pl.selectors.by_name(list(map(inner_name, names))), separator="\0")).to_series()


def _unlinked(name: str, table: Table, link: ForeignKey, parent: Table | None) -> Table:
    """Its parent would be gone, or be a stranger with the same key."""
    own = _keys(table.frame, link.columns)
    is_cut = (~own.is_in(_keys(parent.frame, link.at).to_list() if parent else [])).fill_null(False)
    if is_cut.any() and table.layout.definition and table.layout.definition.requires(link.columns):
        raise TabtwinError(
            f"A row of {name!r} is to be kept, and its {listing(link.columns)} points at a row of {link.to!r} "
            "that is not. Give that table a keep_target_rows too."
        )
    cells = [table.frame[inner_name(one)].set(is_cut, None) for one in link.columns]
    return replace(table, frame=table.frame.with_columns(cells))


def reserving(definition: TableDefinition, spared: pl.DataFrame) -> TableDefinition:
    """With checks that keep the twin from the spared rows' unique values."""
    dialect = DIALECTS[definition.system]
    checks = []
    for name in (name for name in definition.names if definition.is_unique(name) and name not in definition.linked):
        cells = spared[inner_name(name)].drop_nulls()
        if len(cells) and (cells.dtype.is_integer() or cells.dtype == pl.String):
            listed = ", ".join(dialect.literal(cell) if isinstance(cell, str) else str(cell) for cell in cells)
            checks.append(
                Check(name="the rows that are kept", sql=f"{dialect.name(name)} NOT IN ({listed})", columns=[name])
            )
    return replace(definition, checks=[*definition.checks, *checks])


def giving_way(
    batches: Iterable[pl.DataFrame], definition: TableDefinition, spared: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """A public table's rows, but for those whose key a spared one has."""
    for batch in batches:
        for names in (index.columns for index in definition.unique if index.is_plain_unique):
            if set(map(inner_name, names)) <= set(batch.columns):
                batch = batch.filter(~_keys(batch, names).is_in(_keys(spared, names).to_list()).fill_null(False))
        yield batch
