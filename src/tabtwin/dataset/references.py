"""Links that shape no table: polymorphic ones, those with no constraint, and those from a public table to people."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Ints
from tabtwin.dataset.constraints import IN_DATABASE
from tabtwin.dataset.matching import NONE, ORPHAN, is_placeholder, parent_rows
from tabtwin.dataset.naming import names_a_row, names_somebody, table_noun
from tabtwin.dataset.proposing import LEAST_FOUND, MOST_ORPHANS
from tabtwin.dataset.reach import child_tables, reachable
from tabtwin.dataset.targets import Targets
from tabtwin.dataset.things import may_be_people
from tabtwin.errors import TabtwinError, about_table, unknown
from tabtwin.schema.headers import word_set, words_of
from tabtwin.schema.spec import DECLARED, Link, Reference, TableSchema
from tabtwin.tables.table import Table

ID_WORDS = word_set("id ids pk uuid")
TYPE_WORDS = word_set("type kind class model table")
EMPTY_WORDS = word_set("content object name")
MOST_TYPES = 200
FLAG_VALUES = 3  # of is_staff, with its blanks
BY_TYPE = "its type names that table, which has its values"
BY_NAME = "columns of that name lead there, and that table has its values"
BY_VALUES = "no other table is as likely to have given its values"
ROUNDS = 2  # a table that one column leads to is likelier for the next
Schemas = Mapping[str, TableSchema]
Tables = Mapping[str, Table]


def referenced_rows(table: Table, reference: Reference, parent: Table) -> Ints:
    """NONE in the rows of another type."""
    rows = parent_rows(table, [reference.column], parent, [reference.at])
    return (
        np.where(is_of_type(table.frame[reference.when[0]], reference.when[1]), rows, NONE) if reference.when else rows
    )


def is_of_type(types: pl.Series, wanted: str) -> np.ndarray:
    return (types.cast(pl.String) == wanted).fill_null(False).to_numpy()


def stem_of(column: str) -> str:
    """`owner` for owner_id, ownerId and data.owner_ids[0]."""
    return "".join(word for word in words_of(column.rpartition(".")[2]) if word not in ID_WORDS)


def known_stems(schemas: Schemas) -> dict[str, list[str]]:
    """For each word by which the tables name a row, the tables that it may lead to, the commonest first."""
    stems = defaultdict(list)
    for name, own in schemas.items():
        plain = [(link.columns[0], link.to) for link in own.links or [] if len(link.columns) == 1]
        for column, to in [*plain, *((one.column, one.to) for one in own.references if not one.when)]:
            stems[stem_of(column)].append(to)
        stems[table_noun(name)].append(name)
    return {
        stem: [to for to, _ in Counter(own).most_common() if len(schemas[to].key or []) == 1]
        for stem, own in stems.items()
        if stem
    }


def named_reference(table: Table, column: str, tables: Tables, schemas: Schemas, to: list[str]) -> Reference | None:
    """To the one of these tables that has most of the column's values."""
    options = [Reference(column=column, to=one, at=(schemas[one].key or [])[0], reason=BY_NAME) for one in to]
    shares = [_share_found(table, one, tables) for one in options]
    return options[int(np.argmax(shares))] if max(shares, default=0) >= LEAST_FOUND else None


def _share_found(table: Table, reference: Reference, tables: Tables) -> float:
    rows = referenced_rows(table, reference, tables[reference.to])
    orphans = table.frame[reference.column].filter(rows == ORPHAN)
    found = int(np.count_nonzero(rows >= 0))
    return found / max(found + int((~is_placeholder(orphans)).sum()), 1)


def with_references(tables: Tables, schemas: Schemas, settled_links: Collection[str]) -> dict[str, TableSchema]:
    """Those that are declared, once checked, and those that the rows suggest.

    A table gets no further foreign key if the schema has its `settled_links`.
    """
    settled = {}
    for name, own in schemas.items():
        declared = [_checked(name, one, tables, schemas) for one in own.references]
        own = replace(own, references=declared)
        references = [
            one
            for column in _free_ids(tables[name], own)
            if [column] != own.key
            for one in _polymorphic(name, column, tables, schemas)
        ]
        typed = {one.column for one in [*declared, *references]}
        links = [link for link in own.links or [] if typed.isdisjoint(link.columns)]
        settled[name] = replace(own, links=links, references=[*declared, *references])
    # Among files, the search for foreign keys has weighed these columns already.
    names = [name for name in schemas if tables[name].layout.definition and name not in settled_links]
    linked = settled
    for _ in range(ROUNDS):
        targets, stems = Targets(tables, linked), known_stems(linked)
        linked = settled | {name: _with_unstated_links(name, settled[name], targets, stems) for name in names}
    return linked


def _free_ids(table: Table, own: TableSchema) -> list[str]:
    stated = {column for link in own.links or [] if link.reason in (DECLARED, IN_DATABASE) for column in link.columns}
    taken = {*stated, *own.own.rules.off, *own.own.named("drop"), *(one.column for one in own.references)}
    return [
        one
        for one in table.frame.columns
        if one not in taken and own.own.rules.discover and _is_an_id(table.frame[one])
    ]


def _with_unstated_links(name: str, own: TableSchema, targets: Targets, stems: Mapping[str, list[str]]) -> TableSchema:
    tables, schemas = targets.tables, targets.schemas
    links = [link for link in own.links or [] if not _is_unfounded(name, link, targets)]
    references = list(own.references)
    for column in _free_ids(tables[name], own):
        guessed = [link for link in links if column in link.columns]
        if any(link.columns != [column] or _leads_there(name, link, tables) for link in guessed):
            continue
        named = [to for to in stems.get(stem_of(column), []) if [column] != own.key]
        found = named_reference(tables[name], column, tables, schemas, named)
        if not found and (to := targets.likeliest(name, column)):
            found = Reference(column=column, to=to, at=(schemas[to].key or [])[0], reason=BY_VALUES)
        if found:
            links = [link for link in links if link not in guessed]
            if own.public and not schemas[found.to].public:
                references.append(found)
            elif [column] != own.key or not _is_pointed_at(name, schemas):
                links.append(Link([column], found.to, [found.at], found.reason))
    is_alone = not (own.public or references) and all(schemas[link.to].public for link in links)
    login = targets.by_login(name) if is_alone and own.own.rules.discover else None
    if login and login.columns[0] not in {
        *own.own.rules.off,
        *own.own.named("drop"),
        *(one.columns[0] for one in links),
    }:
        links.append(login)
    return replace(own, links=links, references=references)


def _is_unfounded(name: str, link: Link, targets: Targets) -> bool:
    if link.reason in (DECLARED, IN_DATABASE):
        return False
    column = link.columns[0]
    is_count = len(link.columns) == 1 and not names_a_row(column) and targets.may_be_codes(name, column, link.to)
    return is_count or targets.tables[name].frame.is_empty()


def _leads_there(name: str, link: Link, tables: Tables) -> bool:
    reference = Reference(column=link.columns[0], to=link.to, at=link.at[0])
    return _share_found(tables[name], reference, tables) >= LEAST_FOUND


def _is_pointed_at(name: str, schemas: Schemas) -> bool:
    return any(link.to == name for own in schemas.values() for link in own.links or [])


def _is_an_id(cells: pl.Series) -> bool:
    words = words_of(cells.name)
    is_somebodys = cells.dtype.is_integer() and names_somebody(cells.name) and cells.n_unique() > FLAG_VALUES
    return is_somebodys or words == ["uid"] or (len(words) > 1 and words[-1] in ID_WORDS)


def _checked(name: str, reference: Reference, tables: Tables, schemas: Schemas) -> Reference:
    with about_table(name):
        if reference.to not in tables:
            raise unknown("table", reference.to, tables)
        column = tables[name].layout.name_of(reference.column)
        when = reference.when and (tables[name].layout.name_of(reference.when[0]), reference.when[1])
    key = [reference.at] if reference.at else schemas[reference.to].key or []
    if len(key) != 1:
        raise TabtwinError(f"{reference.to!r} has no key of one column. Give the link of {name!r} an `at`.")
    with about_table(reference.to):
        return replace(reference, column=column, at=tables[reference.to].layout.name_of(key[0]), when=when)


def _polymorphic(name: str, column: str, tables: Tables, schemas: Schemas) -> Iterator[Reference]:
    """As `item_id` is beside `item_type`, and `object_id` beside `content_type_id`."""

    def subject(own: str) -> list[str]:
        return [word for word in words_of(own) if word not in ID_WORDS | TYPE_WORDS | EMPTY_WORDS]

    table = tables[name]
    types = [one for one in table.frame.columns if not TYPE_WORDS.isdisjoint(words_of(one)) and one != column]
    for kind in [one for one in types if subject(one) == subject(column)][:1]:
        for value, title in _type_titles(name, kind, tables, schemas).items():
            to = _table_named(title, schemas)
            found = to and Reference(column=column, to=to, at=(schemas[to].key or [])[0], when=(kind, value))
            if found and _share_found(table, found, tables) >= 1 - MOST_ORPHANS:
                yield replace(found, reason=BY_TYPE)


def _type_titles(name: str, column: str, tables: Tables, schemas: Schemas) -> dict[str, str]:
    """What each value of a type's column is called: itself, or the last texts of the public row that it points at."""
    values = tables[name].frame[column].drop_nulls().unique(maintain_order=True).cast(pl.String).head(MOST_TYPES)
    for link in (link for link in schemas[name].links or [] if link.columns == [column]):
        parent = tables[link.to].frame
        texts = parent.select(pl.col(pl.String)).columns[-2:] if schemas[link.to].public else []
        keys = parent[link.at[0]].cast(pl.String)
        titles = [".".join(filter(None, row)) for row in parent[texts].rows()]
        return {key: title for key, title in zip(keys, titles, strict=False) if key in values}
    return {value: value for value in values}


def _table_named(title: str, schemas: Schemas) -> str | None:
    """A class's name may have a namespace that its table's lacks, and a table's name a prefix."""
    nouns = {name: table_noun(name.rpartition(".")[2]) for name, own in schemas.items() if len(own.key or []) == 1}
    parts = re.split(r"::|[\\./]", title)
    wanted = [noun for start in range(len(parts)) if (noun := table_noun(" ".join(parts[start:])))]
    exact = [name for noun in wanted for name in nouns if nouns[name] == noun]
    prefixed = [name for name in nouns if wanted and table_noun(name.partition("_")[2]) == wanted[-1]]
    return exact[0] if exact else prefixed[0] if len(prefixed) == 1 else None


def with_public_links_cut(tables: Tables, schemas: Schemas, person: str) -> dict[str, TableSchema]:
    """A public table is whole before any person is drawn, so its links to people and their rows become references."""
    private = {name: own.links or [] for name, own in schemas.items() if not own.public}
    personal = set(reachable([person], child_tables(private)))
    settled = dict(schemas)
    for name in schemas.keys() - private.keys():
        own = schemas[name]
        links = [link for link in own.links or [] if link.to in private and len(link.columns) == 1]
        cut = [link for link in links if link.to in personal or may_be_people(link.to, tables[link.to].frame)]
        references = [Reference(column=one.columns[0], to=one.to, at=one.at[0], reason=one.reason) for one in cut]
        kept = [link for link in own.links or [] if link not in cut]
        settled[name] = replace(own, links=kept, references=[*references, *own.references])
    return settled
