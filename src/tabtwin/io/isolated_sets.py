"""Several tables as a privacy budget needs them: the public ones whole, and the others not yet read."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl

from tabtwin.databases.choosing import Purpose, chosen_relations
from tabtwin.databases.connection import connected
from tabtwin.databases.fetching import fetched_table, title_of
from tabtwin.databases.preparing import prepared
from tabtwin.databases.reading import DatabaseParts
from tabtwin.errors import about_table
from tabtwin.io.reading_sets import Member, members_of, read_member
from tabtwin.tables.address import Address, address_of
from tabtwin.tables.parts import Whole
from tabtwin.tables.table import ReadOptions, Table
from tabtwin.tables.table_set import TableSet, check_count


@dataclass(frozen=True, kw_only=True)
class IsolatedSet:
    public: TableSet  # with every table's suffix
    private: dict[str, Member]
    headers: dict[str, Table | None]  # of every table; None where it declares nothing


def isolated_set(data: object, options: ReadOptions, public: Collection[str]) -> IsolatedSet:
    if address := address_of(data):
        return _of_database(address, options, public)
    members = members_of(data, options)
    tables = {name: read_member(name, member) for name, member in members.tables.items() if name in public}
    return IsolatedSet(
        public=TableSet(tables, members.suffixes, members.source),
        private={name: member for name, member in members.tables.items() if name not in public},
        headers=dict.fromkeys(members.tables),
    )


def _of_database(address: Address, options: ReadOptions, public: Collection[str]) -> IsolatedSet:
    """The rows are fetched now, so that all are of one snapshot."""
    tables = {}
    private: dict[str, Member] = {}
    with connected(address) as source:
        chosen = chosen_relations(source, options, public)
        check_count(len(chosen), str(address))
        headers: dict[str, Table | None] = dict.fromkeys(chosen)
        purposes: dict[str, Purpose] = {name: "copied" if name in public else "modelled" for name in chosen}
        relations = prepared(source, chosen, purposes, asks_rows=False)
        for name in (name for name in relations if name in public):
            with about_table(name):
                headers[name] = tables[name] = fetched_table(source, relations[name], na=options.na)
        for name in (name for name in relations if name not in public):
            parts = DatabaseParts(address, relations[name], title_of(source, relations[name]))
            headers[name] = parts.header
            frame = pl.concat(part.frame for part in parts.read_from(source))
            private[name] = Whole(replace(parts.header, frame=frame), parts.untyped), options
    suffixes = dict.fromkeys(relations, ".csv")
    return IsolatedSet(public=TableSet(tables, suffixes, str(address)), private=private, headers=headers)
