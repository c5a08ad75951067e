"""Which rows are whose, from declarations alone. Under a budget no row may have a say in that."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tabtwin.arguments import argument
from tabtwin.dataset.constraints import declared_key, declared_links, unique_sets
from tabtwin.dataset.ownership import owner_line, ownership
from tabtwin.dataset.reach import child_tables
from tabtwin.errors import TabtwinError, listing, unknown
from tabtwin.schema.spec import QUANTITIES, Link, Person, RowOrder, Schema, TableSchema
from tabtwin.schema.toml_file import table_heading
from tabtwin.tables.names import inner_name
from tabtwin.tables.table import Table

LONE = "\0rows"  # the name of a lone table
PEOPLE = "\0people"  # the name of the people who have no table of their own


@dataclass(frozen=True, kw_only=True)
class Branch:
    """A private table, and the way from it to the person."""

    key: list[str]
    owner: Link | None = None  # None in the people's table
    lookups: list[Link] = field(default_factory=list)  # to public tables
    unread: list[Link] = field(default_factory=list)  # any other
    is_single: bool = True  # an owner has at most one row
    max_rows: int = 1  # of one person
    order: str | None = None

    @property
    def links(self) -> list[Link]:
        return [*([self.owner] if self.owner else []), *self.lookups, *self.unread]

    @property
    def linked(self) -> list[str]:
        return list(dict.fromkeys(column for link in self.links for column in link.columns))


@dataclass(frozen=True, kw_only=True)
class FamilyPlan:
    person: str  # in words; empty where each row is one
    branches: dict[str, Branch]  # owners first, from the people's
    schemas: dict[str, TableSchema]  # of every table that is read, each with its key and links

    @property
    def root(self) -> str:
        return next(iter(self.branches))

    @property
    def is_lone(self) -> bool:
        return LONE in self.branches

    @functools.cached_property
    def _children(self) -> dict[str, list[str]]:
        return child_tables({name: [branch.owner] for name, branch in self.branches.items() if branch.owner})

    def settled(self, schemas: Mapping[str, Schema]) -> Schema:
        """The private tables' `schemas` with every key, foreign key and order declared, so that none is sought."""
        tables = dict(self.schemas)
        for name, own in schemas.items():
            tables[name] = replace(tables[name], own=replace(own, person=None, order=self.order_of(name, own)))
        return Schema(person=Person([self.person]), tables=tables)

    def order_of(self, name: str, schema: Schema) -> RowOrder:
        """Rows whose order is no quantity are taken as they stand."""
        order = self.branches[name].order
        return RowOrder(order if order and schema.columns[order].kind in QUANTITIES else None)

    def children(self, name: str) -> list[str]:
        return self._children.get(name, [])

    def ancestors(self, name: str) -> list[str]:
        """The nearest first."""
        found = []
        while owner := self.branches[name].owner:
            name = owner.to
            found.append(name)
        return found


def names_a_person(schema: Schema) -> bool:
    return bool(schema.person and schema.person.columns)


def plan_lone(declared: Schema) -> FamilyPlan:
    """Of one table. With no person, each row is one."""
    if declared.tables:
        raise TabtwinError("This is one table, but the schema or `public` names several.")
    schemas = {LONE: TableSchema(key=[], links=[], own=declared)}
    if not (declared.person and declared.person.columns):
        return FamilyPlan(person="", branches={LONE: Branch(key=[])}, schemas=schemas)
    given = [inner_name(name) for name in declared.person.columns]
    key = [part.strip() for name in given for part in ([name] if name in declared.columns else name.split(","))]
    if declared.max_rows is None:
        raise _uncapped("")
    owner = Link(key, PEOPLE, key)
    branch = Branch(key=[], owner=owner, is_single=False, max_rows=declared.max_rows, order=_order(declared))
    return FamilyPlan(person=" + ".join(key), branches={PEOPLE: Branch(key=key), LONE: branch}, schemas=schemas)


def plan_related(headers: Mapping[str, Table | None], declared: Schema) -> FamilyPlan:
    """Only the tables of a database need their headers, which hold their constraints."""
    for name in declared.tables:
        if name not in headers:
            raise unknown("table", name, headers)
        if declared.tables[name].copy_rows:
            raise TabtwinError(f"Under a budget no row of {name!r} may be copied. Remove its copy_rows.")
    schemas = _with_keys_and_links(headers, declared)
    person, column = _person(schemas, declared)
    branches = {PEOPLE: Branch(key=[column])} if column else {}
    for name, owner in _owners(schemas, person, column).items():
        own = schemas[name]
        others = [link for link in own.links or [] if link is not owner]
        header = headers[name]
        keys = [own.key, *(unique_sets(header) if header else [])]
        is_single = owner is None or any(key and set(key) <= set(owner.columns) for key in keys)
        max_rows = (branches[owner.to].max_rows if owner else 1) if is_single else own.own.max_rows or declared.max_rows
        if max_rows is None:
            raise _uncapped(name)
        branches[name] = Branch(
            key=own.key or [],
            owner=owner,
            lookups=[link for link in others if schemas[link.to].public],
            unread=[link for link in others if not schemas[link.to].public],
            is_single=is_single,
            max_rows=max_rows,
            order=None if is_single else _order(own.own),
        )
    if not (column or schemas[person].key):
        raise TabtwinError(f"Under a budget, the people's table {person!r} needs a declared key, as key = [...].")
    return FamilyPlan(person=f"{person}.{column}" if column else person, branches=branches, schemas=schemas)


def _uncapped(table: str) -> TabtwinError:
    place = f"under [tables.{table}]" if table else "in the schema"
    return TabtwinError(
        f"A budget for a person needs a cap on the rows that are used of each. Give {argument('max_rows')}, or "
        f"max_rows {place}. Take a number that few people pass, and that you could state without looking."
    )


def _order(own: Schema) -> str | None:
    return inner_name(own.order.column) if own.order and own.order.column else None


def _with_keys_and_links(headers: Mapping[str, Table | None], declared: Schema) -> dict[str, TableSchema]:
    if declared.columns or declared.order or declared.rules.keep:
        raise TabtwinError("With several tables, each has its own columns, rules and order, under [tables.NAME].")
    known = {name: header for name, header in headers.items() if header}
    schemas = {}
    for name, header in headers.items():
        own = declared.tables.get(name, TableSchema())
        key = declared_key(header) if header and own.key is None else list(map(inner_name, own.key or []))
        links = declared_links(header, known) if header and own.links is None else own.links or []
        schemas[name] = replace(own, key=key, links=links)
    return {
        name: replace(own, links=[_checked(name, link, schemas) for link in own.links or []])
        for name, own in schemas.items()
    }


def _checked(name: str, link: Link, schemas: Mapping[str, TableSchema]) -> Link:
    if link.to not in schemas:
        raise TabtwinError(f"A foreign key of {name!r} leads nowhere. {unknown('table', link.to, schemas)}")
    if schemas[name].public and not schemas[link.to].public:
        raise TabtwinError(
            f"{name!r} is public, but points at {link.to!r}, which is not. Make both public, or neither."
        )
    at = link.at or schemas[link.to].key or []
    if len(at) != len(link.columns):
        raise TabtwinError(
            f"The foreign key of {name!r} on {listing(link.columns)} has {len(link.columns)} column(s), "
            f"and {link.to!r} has "
            "no declared key of so many. Declare its key, or give the foreign key an `at`."
        )
    return replace(link, columns=list(map(inner_name, link.columns)), at=list(map(inner_name, at)))


def _person(schemas: Mapping[str, TableSchema], declared: Schema) -> tuple[str, str | None]:
    """The people's table, and the column that names them if they have several rows of it."""
    if declared.person is None or len(declared.person.columns) != 1:
        raise TabtwinError(
            f"Under a budget the person is not sought in the rows. Name the people's table, as "
            f"{argument('person', 'TABLE')}: one of {listing(schemas)}."
        )
    [name] = declared.person.columns
    table, _, column = (name, "", "") if name in schemas else name.rpartition(".")
    if table not in schemas:
        raise TabtwinError(f"Among several tables, the person is one table. {unknown('table', name, schemas)}")
    if schemas[table].public:
        raise TabtwinError(f"{table!r} is the people's table, so it cannot be public.")
    return table, None if not column or schemas[table].key == [column] else inner_name(column)


def _owners(schemas: Mapping[str, TableSchema], person: str, column: str | None) -> dict[str, Link | None]:
    """Each private table's link towards the person, parents first."""
    if column:
        links = [Link([column], PEOPLE, [column]), *(schemas[person].links or [])]
        schemas = {**schemas, PEOPLE: TableSchema(), person: replace(schemas[person], links=links)}
    found = ownership(schemas, PEOPLE if column else person)
    if found.apart:
        raise TabtwinError(
            f"No declared foreign key leads from {listing(found.apart)} to {person!r}, "
            "so a budget cannot tell whose those "
            f"are. Declare the foreign keys in the schema, or name what may be copied in {argument('public')}, "
            "or leave it out."
        )
    if found.undecided:
        raise _undecided(found.undecided, person)
    return {name: link for name, link in found.owners.items() if name != PEOPLE}


def _undecided(tables: Mapping[str, list[Link]], person: str) -> TabtwinError:
    lines = [
        f"Several foreign keys lead from {listing(tables)} to {person!r}, and a budget protects a row as one person's. "
        "In the schema, name the foreign key to the person whom the row is about, and not to whoever entered it."
    ]
    for name, links in tables.items():
        if len({frozenset(link.columns) for link in links}) == 1:
            lines.append(f"Under {table_heading(name)}, keep in `links` one of those on {listing(links[0].columns)}.")
        else:
            lines.append(f"Under {table_heading(name)}, add one of:")
            lines += [f"  {owner_line(link.columns)}  # to {link.to}" for link in links]
    return TabtwinError("\n".join(lines))
