"""Real tables, with their primary keys, foreign keys and person settled."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabtwin.arguments import argument
from tabtwin.arrays import Bools, Ints
from tabtwin.dataset.added_links import borrowing, link_siblings, link_through_others
from tabtwin.dataset.along_links import owner_numbers
from tabtwin.dataset.constraints import has_links
from tabtwin.dataset.declared_rows import copied_rows, with_tables_emptied
from tabtwin.dataset.matching import NONE, ORPHAN, parent_rows, repeats, stray_owners
from tabtwin.dataset.ownership import check_owners
from tabtwin.dataset.person import household_of, proposed_person
from tabtwin.dataset.planning import FEWEST_OWNERS, Planner
from tabtwin.dataset.proposing import LEAST_FOUND, MOST_REPEATS, Proposer
from tabtwin.dataset.references import with_public_links_cut, with_references
from tabtwin.dataset.structure import Edge, Structure
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import TabtwinError, about_table, unknown
from tabtwin.losses import LONE_TABLE
from tabtwin.schema.design import placed
from tabtwin.schema.literals import with_public_definitions
from tabtwin.schema.people import has_histories, people_of
from tabtwin.schema.person_search import find_logins, find_person
from tabtwin.schema.set_values import with_declared_values
from tabtwin.schema.spec import Link, Person, Schema, TableSchema
from tabtwin.tables.parts import Parts
from tabtwin.tables.sampling import thinned
from tabtwin.tables.table import Layout, Table
from tabtwin.tables.table_set import TableSet

CHANCE = 3.0  # in nats


@dataclass(frozen=True, kw_only=True)
class Dataset:
    structure: Structure
    schemas: dict[str, TableSchema]
    tables: dict[str, Table]  # with the hidden one, and with borrowed columns
    parents: dict[str, Ints]  # for each link by name; a real orphan counts as empty here
    suffixes: dict[str, str]
    origins: dict[str, Ints] = field(default_factory=dict)  # in a part of the tables, each row's place in the whole
    parts: dict[str, Parts] = field(default_factory=dict)  # every row, of the tables that are only a sample
    na: Sequence[str] = ()  # by which those are read
    given: dict[str, Table] = field(default_factory=dict)  # as they were read, unless it is a part
    copied: dict[str, Table] = field(default_factory=dict)  # the rows of private tables that are public

    @classmethod
    def of_lone(cls, whole: WholeTable) -> "Dataset":
        return cls(
            structure=Structure.of_lone(LONE_TABLE),
            schemas={LONE_TABLE: TableSchema(own=whole.schema)},
            tables={LONE_TABLE: whole.table},
            parents={},
            suffixes={},
            parts={LONE_TABLE: whole.parts} if whole.parts else {},
            na=whole.na,
        )

    def whole_table(self, name: str) -> WholeTable:
        return WholeTable(
            table=self.tables[name], schema=self.schemas[name].own, parts=self.parts.get(name), na=self.na
        )

    @property
    def people_table(self) -> str:
        return self.structure.people_table

    @property
    def layouts(self) -> dict[str, Layout]:
        """Of the tables that the twin will have."""
        if self.structure.is_lone:
            return {LONE_TABLE: self.tables[LONE_TABLE].layout.keeping(list(self.schemas[LONE_TABLE].own.columns))}
        return {name: self.tables[name].layout for name in self.structure.shown}

    @functools.cached_property
    def as_read(self) -> dict[str, Table]:
        """The tables and the columns that the user knows."""
        return self.given or {
            name: self.tables[name].with_rows(self.tables[name].frame.drop(self.structure.nodes[name].borrowed))
            for name in self.structure.shown
        }

    def size(self, name: str) -> int:
        return self.tables[name].frame.height

    @functools.cached_property
    def _roots(self) -> dict[str, Ints]:
        """For each row, a number for the top of its family. Orphans with one key are of one owner, who is gone."""
        roots: dict[str, Ints] = {}
        for name, node in self.structure.nodes.items():
            roots[name] = np.arange(self.size(name))
            if node.owner:
                above = roots[node.owner.link.to]
                parents = self.parents[node.owner.name]
                gone = above.max(initial=0) + 1 + stray_owners(self.tables[name], node.owner.link.columns, parents)
                roots[name] = np.where(parents < 0, gone, np.append(above, [0, 0])[parents])
        return roots

    def people_of(self, name: str) -> Ints:
        """For each row, the root of its family. A row with no owner is its own."""
        if (
            self.structure.is_lone
            and (people := people_of(self.tables[name].frame, self.schemas[name].own)) is not None
        ):
            return people
        return owner_numbers(self._roots[name])

    def only(self, kept: Mapping[str, Bools]) -> "Dataset":
        """These rows, less those whose owner is left out. Any other link to a row that is left out becomes empty."""
        optional = {edge.name for edge in self.structure.edges.values() if edge.role != "owner"}
        edges = list(self.structure.edges.values())
        kept = _with_dependants_out(
            {name: kept.get(name, np.ones(self.size(name), bool)) for name in self.tables},
            self.parents,
            edges,
            optional,
        )
        tables, parents = _without(self.tables, self.parents, edges, kept)
        origins = {name: self.origin(name)[own] for name, own in kept.items()}
        return replace(self, tables=tables, parents=parents, origins=origins, given={})

    def origin(self, name: str) -> Ints:
        return self.origins.get(name, np.arange(self.size(name)))


def resolve_related(given: TableSet, declared: Schema) -> Dataset:
    if declared.columns or declared.order or declared.rules.keep:
        raise TabtwinError("With several tables, each has its own columns, rules and order, under [tables.NAME].")
    for name in declared.tables:
        if name not in given.tables:
            raise unknown("table", name, given.tables)
    tables = {name: with_public_definitions(table, declared) for name, table in given.tables.items()}
    stated = _with_logins(tables, declared)
    for name, design in placed(declared.design, {name: table.layout for name, table in tables.items()}).items():
        stated[name] = replace(stated[name], own=replace(stated[name].own, design=design))
    tables = {name: with_declared_values(table, stated[name].own) for name, table in tables.items()}
    tables = with_tables_emptied(tables, stated)
    as_declared = dict(tables)
    listed = [name for name, own in stated.items() if own.links is not None and not own.public]
    schemas = with_references(tables, Proposer(tables, stated).settled(), listed)
    copied = copied_rows(given, schemas)
    unsettled = [] if has_links(tables) else [name for name in tables if stated[name].links is None]
    borrowed = link_through_others(tables, schemas, unsettled)
    link_siblings(tables, schemas)
    person, reason, column = _person(tables, schemas, declared.person)
    schemas = with_public_links_cut(tables, schemas, person)
    parts = {name: own for name, own in given.parts.items() if not stated[name].empty}
    if column:
        parts |= {f"{person}.{column}": parts[person]} if person in parts else {}
        person = _add_people(tables, schemas, person, column)
    check_owners(schemas, person)
    edges = [Edge(table=name, link=link) for name, own in schemas.items() for link in own.links or []]
    parents = {edge.name: _rows_of(tables, edge) for edge in edges}
    tables = _with_links_loosened(tables, [edge for edge in edges if (parents[edge.name] == ORPHAN).any()])
    if tables[person].frame.is_empty():
        raise TabtwinError(f"The people's table {person!r} has no rows.")
    orphans = {name: float(np.mean(own == ORPHAN)) for name, own in parents.items() if len(own)}
    parents = {name: np.maximum(own, NONE) for name, own in parents.items()}
    nodes = Planner(schemas=schemas, tables=tables, parents=parents, orphans=orphans, person=person).planned()
    nodes = {
        name: replace(node, hidden=name not in given.tables, borrowed=borrowed.get(name, []))
        for name, node in nodes.items()
    }
    structure = Structure(person=person, reason=reason, nodes=nodes)
    suffixes = {name: given.suffixes.get(name, ".csv") for name in given.tables}
    return Dataset(
        structure=structure,
        schemas=schemas,
        tables=tables,
        parents=parents,
        suffixes=suffixes,
        parts=parts,
        given=as_declared,
        copied=copied,
    )


def _with_logins(tables: Mapping[str, Table], declared: Schema) -> dict[str, TableSchema]:
    """What is declared of each table. A word that names a person in one does so in all."""
    stated = {name: declared.tables.get(name, TableSchema()) for name in tables}
    private = [table for name, table in tables.items() if not stated[name].public]
    logins = frozenset[str]().union(*(find_logins(thinned(table).frame) for table in private))
    return {name: replace(one, own=replace(one.own, logins=logins)) for name, one in stated.items()}


def related_like(given: TableSet, real: Dataset) -> Dataset:
    """Other tables of the same structure, such as a twin. Orphans stay in `parents`, where the real have none."""
    structure = real.structure
    tables = {}
    for name in structure.shown:
        if name not in given.tables:
            raise TabtwinError(f"The table {name!r} is lacking in {given.source}.")
        node = structure.nodes[name]
        if given.tables[name].frame.is_empty():  # it may lack columns, and their types
            tables[name] = real.tables[name].with_rows(
                real.tables[name].frame.clear().drop(node.borrowed, strict=False)
            )
            continue
        with about_table(name):
            for column in {
                *node.primary_key,
                *node.linked,
                *(at for edge in structure.into(name) for at in edge.link.at),
            }:
                if column not in node.borrowed:
                    given.tables[name].layout.name_of(column)
        tables[name] = given.tables[name]
    for name, node in structure.nodes.items():
        if node.hidden:
            tables[name] = _distinct(tables[structure.into(name)[0].table], node.primary_key[0])
        for column in node.borrowed:
            links = [edge.link for edge in node.edges if set(edge.link.columns).isdisjoint(node.borrowed)]
            tables[name] = borrowing(
                tables, name, next(link for link in links if column in tables[link.to].frame), [column]
            )
    parents = {
        name: np.maximum(_rows_of(tables, edge), NONE if edge.orphan_share else ORPHAN)
        for name, edge in structure.edges.items()
    }
    return replace(real, tables=tables, parents=parents, given={})


def _rows_of(tables: Mapping[str, Table], edge: Edge) -> Ints:
    return parent_rows(tables[edge.table], edge.link.columns, tables[edge.link.to], edge.link.at)


def _person(
    tables: dict[str, Table], schemas: dict[str, TableSchema], declared: Person | None
) -> tuple[str, str, str | None]:
    """The people's table, the reason, and the column that names them if they have several rows of it."""
    column = None
    if declared is None or not declared.columns:
        name, reason = proposed_person(
            {name: one.total_rows or one.frame.height for name, one in tables.items()}, schemas
        )
    else:
        name, reason = declared.columns[0], "as declared"
        if name not in tables and name.rpartition(".")[0] in tables:
            name, _, label = name.rpartition(".")
            with about_table(name):
                column = tables[name].layout.name_of(label)
        if name not in tables or len(declared.columns) > 1:
            raise TabtwinError(f"Among several tables, the person is one table. {unknown('table', name, tables)}")
        if schemas[name].public:
            raise TabtwinError(f"{name!r} is the people's table, so it cannot be public.")
    linked = [one for link in schemas[name].links or [] for one in link.columns]
    if column is None and (declared is None or declared.columns) and tables[name].frame.height > 1:
        frame = thinned(tables[name]).frame
        found = find_person(
            frame.select(pl.selectors.all() - pl.selectors.by_name(linked)), Schema(design=schemas[name].own.design)
        )
        is_key = len(found.person.columns) == 1 and found.person.columns[0] in found.keys
        is_personal = is_key and found.is_personal and has_histories(Schema(person=found.person))
        is_personal = is_personal and frame[found.person.columns[0]].n_unique() >= FEWEST_OWNERS  # or else staff
        if is_personal and not _collides(frame, found.person.columns[0]):
            column = found.person.columns[0]
            reason = found.person.reason
    if column and tables[name].frame[column].is_duplicated().any():
        return name, reason, column
    if declared is None and (household := household_of(name, tables, schemas)):
        return household, f"its rows are small groups of {name}, which belong together", None
    return name, reason, None


def _collides(frame: pl.DataFrame, key: str) -> bool:
    """Whether a key repeats in a few rows that have no more in common than any two. Those are different people."""
    again = repeats(frame, [key])
    if again > MOST_REPEATS * frame.height:
        return False
    for other in frame.drop(key):
        shares = other.unique_counts().to_numpy() / frame.height
        if repeats(frame, [key, other.name]) >= LEAST_FOUND * again and -again * np.log(shares @ shares) > CHANCE:
            return False
    return True


def _distinct(table: Table, column: str) -> Table:
    people = table.frame[column].drop_nulls().unique(maintain_order=True).to_frame()
    total = table.total_rows and round(table.total_rows * people.height / max(table.frame.height, 1))
    return replace(table.with_rows(people), total_rows=total)


def _add_people(tables: dict[str, Table], schemas: dict[str, TableSchema], name: str, column: str) -> str:
    """A table of the people who have several rows of another."""
    people = f"{name}.{column}"
    tables[people] = _distinct(tables[name], column)
    schemas[people] = TableSchema(key=[column], links=[])
    link = Link([column], people, [column], "it names the person")
    schemas[name] = replace(schemas[name], links=[link, *(schemas[name].links or [])])
    return people


def _with_links_loosened(tables: dict[str, Table], edges: list[Edge]) -> dict[str, Table]:
    """The twin has these links' orphans too, so no target may enforce them."""
    tables = dict(tables)
    for edge in edges:
        table = tables[edge.table]
        if definition := table.layout.definition:
            links = [
                replace(one, enforced="never") if (one.to, one.columns) == (edge.link.to, edge.link.columns) else one
                for one in definition.foreign_keys
            ]
            layout = replace(table.layout, definition=replace(definition, foreign_keys=links))
            tables[edge.table] = replace(table, layout=layout)
    return tables


def _with_dependants_out(
    chosen: Mapping[str, Bools], parents: dict[str, Ints], edges: list[Edge], optional: set[str]
) -> dict[str, Bools]:
    kept = {name: own.copy() for name, own in chosen.items()}
    count = None
    while count != (count := sum(own.sum() for own in kept.values())):
        for edge in edges:
            if edge.name not in optional:
                kept[edge.table] &= np.append(kept[edge.link.to], [True, True])[parents[edge.name]]
    return kept


def _without(
    tables: dict[str, Table], parents: dict[str, Ints], edges: list[Edge], kept: Mapping[str, Bools]
) -> tuple[dict[str, Table], dict[str, Ints]]:
    renumbered = {
        name: np.append(np.where(own, np.cumsum(own) - 1, NONE), [ORPHAN, NONE]) for name, own in kept.items()
    }
    return (
        {name: replace(table, frame=table.frame.filter(kept[name])) for name, table in tables.items()},
        {edge.name: renumbered[edge.link.to][parents[edge.name]][kept[edge.table]] for edge in edges},
    )


def describe_person(structure: Structure) -> str:
    node = structure.nodes[structure.person]
    taken = (
        f"{node.primary_key[0]} in {structure.into(structure.person)[0].table}"
        if node.hidden
        else f"each row of {structure.person}"
    )
    if structure.reason == "as declared":
        return f"Person: {taken}, as declared."
    return f"Person: {taken}, since {structure.reason}. If that is wrong, give {argument('person', 'TABLE')}."
