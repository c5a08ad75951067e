"""Several tables of a database, from one snapshot. Of a large one, only some people are fetched."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from tabtwin.databases.choosing import Purpose, Relation, chosen_relations
from tabtwin.databases.connection import Connection, connected
from tabtwin.databases.fetching import fetched_table, row_count
from tabtwin.databases.preparing import prepared
from tabtwin.databases.reading import DatabaseParts, hashed_columns, some_rows
from tabtwin.errors import about_table
from tabtwin.tables.address import Address
from tabtwin.tables.definitions import ForeignKey, TableDefinition
from tabtwin.tables.parts import Parts
from tabtwin.tables.table import ReadOptions
from tabtwin.tables.table_set import TableSet, check_count


@dataclass(frozen=True, kw_only=True)
class Subset:
    """The rows of a table that are fetched: a share by a hash, or those that are linked to fetched rows."""

    share: float | None = None
    hashed: Sequence[str] = ()  # by default its key
    # Each link has columns of this table, and the other table's that they must equal.
    links: Sequence[ForeignKey] = ()


Subsetter = Callable[[Mapping[str, TableDefinition], Mapping[str, int]], Mapping[str, Subset]]


def read_database(
    address: Address,
    options: ReadOptions,
    *,
    purpose: Purpose = "modelled",
    public: Collection[str] = (),
    subsetter: Subsetter | None = None,
) -> TableSet:
    tables = {}
    parts: dict[str, Parts] = {}
    with connected(address) as source:
        chosen = chosen_relations(source, options, public)
        check_count(len(chosen), str(address))
        purposes: dict[str, Purpose] = {name: "copied" if name in public else purpose for name in chosen}
        relations = prepared(source, chosen, purposes, asks_rows=True)
        definitions = {name: one.definition for name, one in relations.items()}
        sizes = {name: row_count(source, one) for name, one in relations.items()} if subsetter else {}
        subsets = subsetter(definitions, sizes) if subsetter else {}
        for name, relation in relations.items():
            with about_table(name):
                table = fetched_table(source, relation, _condition(source, relations, subsets, name), options.na)
            tables[name] = replace(table, total_rows=sizes[name]) if name in subsets else table
            if name in subsets:
                parts[name] = DatabaseParts(address, relation, table.source)
    return TableSet(tables, source=str(address), parts=parts)


def _condition(
    source: Connection, relations: Mapping[str, Relation], subsets: Mapping[str, Subset], name: str
) -> str | None:
    if name not in subsets:
        return None
    subset = subsets[name]
    terms = []
    for link in subset.links:
        inner = _condition(source, relations, subsets, link.to)
        rows = (
            f"SELECT {source.dialect.names(link.at)} FROM {relations[link.to].sql}{f' WHERE {inner}' if inner else ''}"
        )
        terms.append(f"({source.dialect.names(link.columns)}) IN ({rows})")
    if subset.share is not None:
        own = some_rows(source, subset.hashed or hashed_columns(relations[name]), subset.share)
        unlinked = [f"{source.dialect.name(link.columns[0])} IS NULL" for link in subset.links]
        terms.append(f"({' AND '.join([*unlinked, own])})")
    return " OR ".join(terms)
