"""Which rows of large tables are read: some people, with all their rows and all that those point at."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.databases.table_sets import Subset
from tabtwin.dataset.matching import ORPHAN, parent_rows
from tabtwin.dataset.naming import is_named_as_key, names_table
from tabtwin.dataset.ownership import names_owner
from tabtwin.dataset.person import proposed_person
from tabtwin.dataset.planning import MOST_SHARING
from tabtwin.errors import warn
from tabtwin.schema.spec import Link, Schema, TableSchema
from tabtwin.tables.definitions import ForeignKey, TableDefinition
from tabtwin.tables.sampling import row_limit
from tabtwin.tables.table import Table
from tabtwin.tables.table_set import TableSet

LARGEST_SHARE = 0.5  # past this, all is fetched
Links = dict[str, list[ForeignKey]]


def _links(declared: Schema, definitions: Mapping[str, TableDefinition]) -> Links:
    """No row has been read yet, so a column that names a table counts as a link to it."""
    found = {}
    for name, definition in definitions.items():
        stated = declared.tables.get(name, TableSchema()).links
        links = [link for link in definition.foreign_keys if link.to in definitions]
        linked = {column for link in links for column in link.columns}
        for column in definition.names:
            parents = [to for to in definitions if to != name and _is_named_after(column, definitions[to], to)]
            if (
                parents
                and column not in linked
                and (definition.primary_key != [column] or names_table(column, parents[0]))
            ):
                links.append(ForeignKey(columns=[column], to=parents[0], at=[]))
        if stated is not None:
            links = [ForeignKey(columns=one.columns, to=one.to, at=one.at) for one in stated if one.to in definitions]
        links = [replace(link, at=link.at or _key(declared, definitions[link.to], link.columns)) for link in links]
        found[name] = [
            link
            for link in links
            if len(link.at) == len(link.columns)
            and [_family(definition, one) for one in link.columns]
            == [_family(definitions[link.to], one) for one in link.at]
        ]
    return found


def _is_named_after(column: str, parent: TableDefinition, name: str) -> bool:
    is_its_key = parent.primary_key == [column] and column.lower() != "id"
    return is_named_as_key(column) and (names_table(column, name) or is_its_key)


def _family(definition: TableDefinition, name: str) -> object:
    column = definition.column(name)
    return column.type.family if column else object()


def _key(declared: Schema, parent: TableDefinition, columns: list[str]) -> list[str]:
    named = [one for one in (*columns, "id") if one in parent.names][:1]
    return declared.tables.get(parent.name, TableSchema()).key or parent.primary_key or named


def subsets_for(
    declared: Schema, definitions: Mapping[str, TableDefinition], sizes: Mapping[str, int]
) -> dict[str, Subset]:
    """Each subset refers only to earlier ones, and to tables that are fetched whole."""
    private = [name for name in definitions if not declared.tables.get(name, TableSchema()).public]
    shares = {name: 2 * row_limit(len(definitions[name].columns)) / max(sizes[name], 1) for name in private}
    if min(shares.values(), default=1) > LARGEST_SHARE:
        return {}
    links = {name: own for name, own in _links(declared, definitions).items() if name in private}
    person, hashed = _person(declared, definitions, sizes, links)
    upward = {name: _owning(own, declared.tables.get(name, TableSchema())) for name, own in links.items()}
    subsets: dict[str, Subset] = {}
    whole = set(definitions) - set(private)

    def add(root: str, subset: Subset, share: float) -> None:
        below = _below(root, upward, definitions, {*subsets, *whole})
        subsets[root] = subset
        subsets.update({name: _following(link, definitions[name], share) for name, link in below.items()})

    for root in [person, *sorted(private, key=lambda name: (bool(links[name]), -sizes[name]))]:
        share = min(shares[name] for name in [root, *_below(root, upward, definitions, {*subsets, *whole})])
        if root in subsets or root in whole or (share if root == person else shares[root]) > LARGEST_SHARE:
            continue
        add(root, Subset(share=share, hashed=hashed if root == person else ()), share)
        # A parent that is too large itself, or that grows with its children, as addresses do with customers.
        while parents := [
            link.to
            for name in subsets
            for link in links[name]
            if link.to not in {*subsets, *whole}
            and (sizes[name] <= MOST_SHARING * sizes[link.to] or shares[link.to] <= LARGEST_SHARE)
        ]:
            parent = parents[0]
            pointing = [(name, link) for name in links if name != parent for link in links[name] if link.to == parent]
            whole |= {name for name, _ in pointing if name not in subsets and sizes[name] < share * sizes[parent]}
            back = [
                ForeignKey(columns=link.at, to=name, at=link.columns)
                for name, link in pointing
                if name in {*subsets, *whole}
            ]
            add(parent, Subset(links=back), share)
    return subsets


def _owning(links: list[ForeignKey], table: TableSchema) -> list[ForeignKey]:
    return [link for link in links if names_owner(table, link.columns)] or links


def _person(
    declared: Schema, definitions: Mapping[str, TableDefinition], sizes: Mapping[str, int], links: Links
) -> tuple[str, list[str]]:
    named = declared.person.columns[0] if declared.person and declared.person.columns else ""
    table, _, column = named.rpartition(".")
    if named not in links and table in links and definitions[table].column(column):
        return table, [column]
    schemas = {name: TableSchema(links=[Link(one.columns, one.to) for one in own]) for name, own in links.items()}
    return named if named in links else proposed_person(sizes, schemas)[0], []


def _below(
    root: str, links: Links, definitions: Mapping[str, TableDefinition], taken: set[str]
) -> dict[str, ForeignKey]:
    """Each table that leads to the root, with its link towards it: one that is never empty, if there is such."""
    found: dict[str, ForeignKey] = {}
    while True:
        options = [
            (_is_optional(link, definitions[name]), name, link)
            for name, own in links.items()
            if name != root and name not in found and name not in taken
            for link in own
            if link.to == root or link.to in found
        ]
        if not options:
            return found
        _, name, link = min(options, key=lambda option: option[0])
        found[name] = link


def _is_optional(link: ForeignKey, definition: TableDefinition) -> bool:
    return any(column.nullable for column in definition.columns if column.name in link.columns)


def _following(link: ForeignKey, definition: TableDefinition, share: float) -> Subset:
    return Subset(links=[link], share=share if _is_optional(link, definition) else None)


def closed(given: TableSet, declared: Schema, known: Mapping[str, TableDefinition | None]) -> TableSet:
    """A row's second link may lead to someone who was not fetched. It is pointed at one who was, so counts hold."""
    if not given.parts:
        return given
    tables = dict(given.tables)
    definitions = {name: definition for name, definition in known.items() if definition}
    rng = np.random.default_rng(0)
    for name, links in _links(declared, definitions).items():
        for link in (link for link in links if link.to in given.parts):
            rows = parent_rows(tables[name], link.columns, tables[link.to], link.at)
            if (rows == ORPHAN).any() and (count := tables[link.to].frame.height):
                others = np.arange(count) if link.to == name else rng.integers(count, size=len(rows))
                parents = tables[link.to].frame[others]
                tables[name] = _redirected(tables[name], definitions[name], link, parents, rows == ORPHAN)
    counts = [f"{name} ({tables[name].frame.height:,} of {tables[name].total_rows:,})" for name in given.parts]
    warn(f"Learning from a random sample of whole people. Rows: {', '.join(counts)}.")
    return replace(given, tables=tables)


def _redirected(
    table: Table, definition: TableDefinition, link: ForeignKey, parents: pl.DataFrame, is_orphan: np.ndarray
) -> Table:
    """In a tree, the row becomes a root."""
    frame = table.frame
    is_emptied = link.to == definition.name and _is_optional(link, definition)
    for column, at in zip(link.columns, link.at, strict=True):
        keys = frame[column].clear(frame.height) if is_emptied else parents[at].cast(frame[column].dtype, strict=False)
        frame = frame.with_columns(keys.zip_with(pl.Series(is_orphan), frame[column]).alias(column))
    for index in definition.unique:
        if index.is_plain_unique and not set(index.columns).isdisjoint(link.columns):
            is_first = pl.struct(index.columns).is_first_distinct()
            frame = frame.filter(is_first | pl.any_horizontal(pl.col(index.columns).is_null()))
    return replace(table, frame=frame)
