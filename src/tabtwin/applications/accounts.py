"""Naming an account of the twin for each role, so that a developer can log in."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from tabtwin.applications.roles import is_role, role_columns
from tabtwin.applications.scrubbing import LOGIN
from tabtwin.arrays import Bools, Ints
from tabtwin.dataset.matching import parent_rows
from tabtwin.dataset.structure import Edge, Structure
from tabtwin.schema.tokens import is_opaque
from tabtwin.tables.table import Table

NO_ROLE = "no special role"
ADMINISTRATOR = r'(?i)(^|")(role_)?admin(istrator)?($|")'  # alone, or in a list
MOST_LOGINS = 3
MOST_ROLES = 15
MOST_STATES = 8


def account_lines(structure: Structure, tables: Mapping[str, Table], name: str) -> list[str]:
    """Of those who have a role, the one who is least likely to be locked: the most usual in all other states."""
    frame = tables[name].frame
    texts = [one for one in frame.select(pl.col(pl.String)) if 2 * one.n_unique() > frame.height]
    keys = [one for one in texts if one.name in structure.nodes[name].primary_key and not is_opaque(one).any()]
    logins = [*keys, *(one for one in texts if re.search(f"{LOGIN}|mail|^name$", one.name))][:MOST_LOGINS] or texts[:1]
    roles = dict(_roles(structure, tables, name))
    count = np.sum([np.zeros(frame.height), *roles.values()], axis=0)
    states = [one if one.n_unique() <= MOST_STATES else one.is_null() for one in frame if not is_role(one.name)]
    oddness = np.sum(
        [0 * count, *(one.ne_missing(one.mode().sort()[0]).to_numpy() for one in states if len(one))], axis=0
    )
    oddness += frame.width * np.any([0 * count, *((one.fill_null("") == "").to_numpy() for one in logins)], axis=0)
    lines = []
    for title, holders in [*list(roles.items())[:MOST_ROLES], (NO_ROLE, count == 0)]:
        if logins and holders.any():
            rows = np.flatnonzero(holders)
            row = int(rows[np.lexsort((count[rows], oddness[rows]))[0]])
            lines.append(f"{title}: {', '.join(dict.fromkeys(filter(None, (one[row] for one in logins))))}")
    return lines


def _roles(structure: Structure, tables: Mapping[str, Table], name: str) -> Iterator[tuple[str, Bools]]:
    node = structure.nodes[name]
    size = tables[name].frame.height
    for cells in role_columns(tables[name].frame.drop(node.linked, strict=False)):
        is_flag = cells.dtype == pl.Boolean or set(cells.drop_nulls()) == {0, 1}
        for value in [True] if is_flag else cells.drop_nulls().unique().sort():
            holders = (cells.cast(pl.Boolean) if is_flag else cells) == value
            yield cells.name if is_flag else f"{cells.name} {value}", holders.fill_null(False).to_numpy()
    if node.owner and node.owner.unique and node.owner.link.to in tables:  # the passwords have a table of their own
        for title, above in _roles(structure, tables, node.owner.link.to):
            yield title, np.append(above, [False, False])[_parents(tables, node.owner)]
    grants = [(edge, _parents(tables, edge)) for edge in structure.into(name) if edge.table in tables]
    for child, accounts in grants:  # as a table of attributes grants a role
        for cells in tables[child.table].frame.select(pl.col(pl.String)):
            is_granted = cells.str.contains(ADMINISTRATOR).fill_null(False).to_numpy()
            if is_granted.any():
                yield f"{child.table} administrator", np.isin(np.arange(size), accounts[is_granted])
    for grant, accounts in [(None, np.arange(size)), *grants]:
        for edge in structure.nodes[grant.table if grant else name].edges:
            if is_role(edge.link.to) and edge.link.to in tables and edge.link.to != name:
                parents = _parents(tables, edge)
                titles = tables[edge.link.to].frame.select(pl.col(pl.String))
                for row in np.unique(parents[parents >= 0]) if titles.width else ():
                    yield f"{edge.link.to} {titles[int(row), 0]}", np.isin(np.arange(size), accounts[parents == row])


def _parents(tables: Mapping[str, Table], edge: Edge) -> Ints:
    return parent_rows(tables[edge.table], edge.link.columns, tables[edge.link.to], edge.link.at)
