"""Which foreign key says whose row it is. That follows from the links and each table's `owner`, and from no row."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from tabtwin.dataset.reach import child_tables, reachable
from tabtwin.errors import TabtwinError, listing
from tabtwin.schema.spec import Link, TableSchema
from tabtwin.tables.names import inner_name

Links = Mapping[str, list[Link]]


@dataclass(frozen=True)
class Ownership:
    owners: dict[str, Link | None]  # parents first, from the people's table
    undecided: dict[str, list[Link]]  # of each table whose links may lead to different people, those links
    apart: list[str]  # the private tables that no link joins to the person


def ownership(schemas: Mapping[str, TableSchema], person: str) -> Ownership:
    """A self link decides nothing, and nor does any other that reaches the person only through its own table."""
    check_owners(schemas, person)
    links = _private_links(schemas)
    children = child_tables(links)
    paths = {name: _towards(person, name, links[name], children) for name in reachable([person], children)[1:]}
    owners: dict[str, Link | None] = {person: None}
    while settled := {
        name: link for name, own in paths.items() if name not in owners and (link := _widest(own, owners))
    }:
        owners |= settled
    return Ownership(
        owners=owners,
        undecided={name: own for name, own in paths.items() if name not in owners and len(own) > 1},
        apart=[name for name in links if name != person and name not in paths],
    )


def check_owners(schemas: Mapping[str, TableSchema], person: str) -> None:
    """Each declared `owner` must be a link that leads to the person."""
    reached = set(reachable([person], child_tables(_private_links(schemas))))
    # A wrong owner cuts off the tables below it too, so the plainer faults are named first.
    for name, own in schemas.items():
        _check_owner(name, own, person)
    if cut_off := [name for name, own in schemas.items() if own.owner and name not in reached]:
        raise TabtwinError(
            f"The owner of {listing(map(repr, cut_off))} does not lead to the people's table. "
            "Name a foreign key that does."
        )


def names_owner(table: TableSchema, columns: list[str]) -> bool:
    """Whether these are the columns that the table declares as its `owner`."""
    return table.owner is not None and set(map(inner_name, table.owner)) == set(columns)


def owner_line(columns: list[str]) -> str:
    return f"owner = {json.dumps(columns, ensure_ascii=False)}"


def _private_links(schemas: Mapping[str, TableSchema]) -> Links:
    return {name: _possible_owners(own) for name, own in schemas.items() if not own.public}


def _possible_owners(table: TableSchema) -> list[Link]:
    return [link for link in table.links or [] if table.owner is None or names_owner(table, link.columns)]


def _check_owner(name: str, table: TableSchema, person: str) -> None:
    if table.owner is None:
        return
    start = f"The schema gives {name!r} {owner_line(table.owner)}, but"
    if table.public:
        raise TabtwinError(f"{start} a public table's rows are nobody's. Remove one of the two settings.")
    if name == person:
        raise TabtwinError(f"{start} it is the people's table, where each row is its own person. Remove that line.")
    if not _possible_owners(table):
        known = listing(json.dumps(link.columns, ensure_ascii=False) for link in table.links or []) or "none"
        raise TabtwinError(
            f"{start} no foreign key has those columns. Add one to `links`, or name one of its foreign keys: {known}."
        )


def _towards(person: str, name: str, links: list[Link], children: Mapping[str, list[str]]) -> list[Link]:
    """The links of a table that lead to the person without coming back to it. It is known to have one."""
    if len(links) == 1:
        return links
    reached = reachable([person], children, without=name)
    return [link for link in links if link.to in reached]


def _widest(links: list[Link], owners: Mapping[str, Link | None]) -> Link | None:
    """The link that leads on to the rows of all the others, so that they cannot disagree on the person."""
    settled = [link for link in links if link.to in owners]
    return next((link for link in settled if all(_leads_on(link, other, owners) for other in links)), None)


def _leads_on(link: Link, other: Link, owners: Mapping[str, Link | None]) -> bool:
    """Whether `link` holds the columns of `other`, and hands them from owner to owner until they end where it does."""
    columns = other.columns
    step: Link | None = link
    while step and set(columns) <= set(step.columns):
        columns = [step.at[step.columns.index(column)] for column in columns]
        if step.to == other.to:
            return columns == other.at
        step = owners[step.to]
    return False
