"""The simulated people as typed tables, with their keys and links."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.column import Column, PresenceCodec, within_label_bounds
from tabtwin.dataset.along_links import cells_at_rows
from tabtwin.dataset.declared_families import PEOPLE, FamilyPlan
from tabtwin.dataset.key_texts import first_rows, key_texts
from tabtwin.dp.dataset import PeopleCurator, PrivateDataset, lookup_column
from tabtwin.dp.families import Families
from tabtwin.model.invention import invented_values
from tabtwin.schema.spec import Link
from tabtwin.tables.table import Table


def simulated_tables(people: PrivateDataset, curator: PeopleCurator, families: Families, rng: Rng) -> dict[str, Table]:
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
        if branch.owner and branch.owner.to != PEOPLE:  # the owner's own links are settled only now
            tables[name] = _pointing(tables[name], branch.owner, tables[branch.owner.to], families[name].owners)
        for link in branch.unread:
            tables[name] = _with_unread_link(name, link, plan, tables, curator, families, rng)
    return _without_broken_rows(tables, plan)


def _with_unread_link(
    name: str,
    link: Link,
    plan: FamilyPlan,
    tables: dict[str, Table],
    curator: PeopleCurator,
    families: Families,
    rng: Rng,
) -> Table:
    """It points at a random row that fits the columns which other links have set, or else at one of the same person."""
    branch = plan.branches[name]
    table = tables[name]
    parent = tables[link.to]
    taken = {column for one in branch.links if one not in branch.unread for column in one.columns}
    pairs = dict(zip(link.columns, link.at, strict=True))
    free = [column for column in pairs if column not in taken]
    fixed = [column for column in pairs if column in taken]
    is_optional = all(curator.domains[name][one].nullable is not False and one not in branch.key for one in free)
    count = table.frame.height
    anyones = rng.integers(parent.frame.height, size=count) if parent.frame.height else np.full(count, -1)
    if name == link.to:
        at = np.full(count, -1) if is_optional else np.arange(count)
    elif fixed:
        keys = pl.concat([key_texts(table.frame, fixed), key_texts(parent.frame, [pairs[one] for one in fixed])])
        groups = keys.rank("dense").fill_null(0).to_numpy()
        at = _any_of_group(groups[:count], groups[count:], rng)
    elif link.to == plan.root:
        at = anyones
    else:
        at = _any_of_group(families[name].people, families[link.to].people, rng)
        at = at if is_optional else np.where(at < 0, anyones, at)
    return _pointing(table, Link(free, link.to, [pairs[one] for one in free]), parent, at)


def _typed(columns: dict[str, Column], values: dict[str, Floats], places: Ints, rng: Rng) -> dict[str, pl.Series]:
    cells = invented_values(columns, values, places=places, seed=0, rng=rng, known=pl.DataFrame())
    for name, column in columns.items():
        if not isinstance(column.codec, PresenceCodec):
            cells[name] = column.codec.decode(within_label_bounds(column, values, columns, "shrink"))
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


def _any_of_group(own: Ints, others: Ints, rng: Rng) -> Ints:
    """For each row, one of the other rows that are in its group, or -1."""
    order = np.argsort(others, kind="stable")
    starts, ends = (np.searchsorted(others[order], own, side) for side in ("left", "right"))
    chosen = starts + (rng.random(len(own)) * (ends - starts)).astype(np.int64)
    return np.asarray(np.append(order, -1)[np.where(ends > starts, chosen, -1)])


def _without_broken_rows(tables: dict[str, Table], plan: FamilyPlan) -> dict[str, Table]:
    """A row with an empty or repeated key is dropped, and so is one whose link leads nowhere, until none is left."""
    sound = {name: tables[name] for name in plan.schemas}
    for name, own in plan.schemas.items():
        if own.public:
            continue
        frame = sound[name].frame
        if own.key:
            frame = frame[first_rows(key_texts(frame, own.key), 1)]
        for link in own.links or []:
            if not plan.schemas[link.to].public:
                keys = key_texts(frame, link.columns)
                frame = frame.filter(keys.is_in(key_texts(sound[link.to].frame, link.at).implode()).fill_null(True))
        sound[name] = replace(sound[name], frame=frame)
    is_settled = all(table.frame.height == tables[name].frame.height for name, table in sound.items())
    return sound if is_settled else _without_broken_rows(sound, plan)
