"""The simulated people as typed tables, with their keys and links."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.column import Column, PresenceCodec
from tabtwin.dp.families import Families, Rows
from tabtwin.dp.people import PeopleCurator, PrivatePeople, lookup_column
from tabtwin.model.invention import invented_values
from tabtwin.schema.related.along_links import cells_at_rows
from tabtwin.schema.related.declared_families import PEOPLE
from tabtwin.schema.spec import Link
from tabtwin.tables.table import Table


def simulated_tables(people: PrivatePeople, curator: PeopleCurator, families: Families, rng: Rng) -> dict[str, Table]:
    plan = people.plan
    tables = dict(people.public.tables)
    for name, branch in plan.branches.items():
        if name == PEOPLE:
            continue
        rows = families[name]
        columns = {column: domain.column for column, domain in curator.domains[name].items()}
        values = {column: rows.values.get(column, np.zeros(len(rows.owners))) for column in columns}
        cells = _typed(columns, values, np.arange(len(rows.owners)), rng)
        if branch.owner and branch.owner.to == PEOPLE:
            key = {column: columns[column] for column in branch.owner.columns}
            cells |= _typed(key, values, rows.owners, rng)
        table = Table(
            pl.DataFrame({column: cells[column] for column in columns}),
            curator.layouts[name],
            people.headers[name].source,
        )
        for link in reversed(branch.lookups):
            table = _pointing(
                table, link, tables[link.to], np.nan_to_num(rows.values[lookup_column(link)], nan=-1).astype(np.int64)
            )
        if branch.owner and branch.owner.to != PEOPLE:
            table = _pointing(table, branch.owner, tables[branch.owner.to], rows.owners)
        tables[name] = table
    for name, branch in plan.branches.items():
        for link in branch.unread:
            taken = {column for one in branch.links if one not in branch.unread for column in one.columns}
            free = [pair for pair in zip(link.columns, link.at, strict=True) if pair[0] not in taken]
            is_optional = all(
                curator.domains[name][one].nullable is not False and one not in branch.key for one, _ in free
            )
            at = _any_rows(
                families[name], families[link.to], is_own=link.to != plan.root, is_optional=is_optional, rng=rng
            )
            tables[name] = _pointing(
                tables[name], Link([one for one, _ in free], link.to, [one for _, one in free]), tables[link.to], at
            )
    return {
        name: _with_sound_key(tables[name], [] if own.public else own.key or []) for name, own in plan.schemas.items()
    }


def _typed(columns: dict[str, Column], values: dict[str, Floats], places: Ints, rng: Rng) -> dict[str, pl.Series]:
    cells = invented_values(columns, values, places=places, seed=0, rng=rng, known=pl.DataFrame())
    for name, column in columns.items():
        if not isinstance(column.codec, PresenceCodec):
            cells[name] = column.codec.decode(values[name])
    return cells


def _pointing(table: Table, link: Link, parent: Table, rows: Ints) -> Table:
    """A link is written as its parent writes the key, unless its own table states a type."""
    for column, at in zip(link.columns, link.at, strict=True):
        cells = cells_at_rows(parent.frame[at], rows).alias(column)
        own = table.layout[column]
        theirs = parent.layout[at].without_labels()
        is_typed = table.layout.definition or (own.spelling is None and cells.dtype == table.frame[column].dtype)
        table = table.with_column(
            cells, own if is_typed else replace(own, dtype=theirs.dtype, spelling=theirs.spelling)
        )
    return table


def _any_rows(rows: Rows, others: Rows, *, is_own: bool, is_optional: bool, rng: Rng) -> Ints:
    """For an unread link: one of the same person's rows if it `is_own`, and else any. Within a table, none."""
    count = len(rows.owners)
    if rows is others:
        return np.full(count, -1) if is_optional else np.arange(count)
    if not len(others.owners):
        return np.full(count, -1)
    starts, ends = (np.searchsorted(others.people, rows.people, side) for side in ("left", "right"))
    own = starts + (rng.random(count) * (ends - starts)).astype(np.int64)
    anyones = np.full(count, -1) if is_own and is_optional else rng.integers(len(others.owners), size=count)
    return np.where(is_own & (ends > starts), own, anyones)


def _with_sound_key(table: Table, key: list[str]) -> Table:
    if not key:
        return table
    cells = table.frame.select(pl.selectors.by_name(key))
    is_filled = cells.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    return replace(table, frame=table.frame.filter(is_filled & cells.to_struct().is_first_distinct()))
