"""Several tables of a database, from one snapshot. Of a large one, only some people are fetched."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tabtwin.databases.choosing import Purpose, Relation, chosen_relations
from tabtwin.databases.connection import Connection, connected
from tabtwin.databases.fetching import fetched_table, row_count
from tabtwin.databases.preparing import prepared
from tabtwin.databases.reading import DatabaseParts, hashed_columns, some_rows
from tabtwin.errors import about_table
from tabtwin.losses import collected
from tabtwin.tables.address import Address
from tabtwin.tables.definitions import ForeignKey, TableDefinition
from tabtwin.tables.parts import Parts
from tabtwin.tables.table import ReadOptions, Table
from tabtwin.tables.table_set import TableSet, check_count


@dataclass(frozen=True, kw_only=True)
class Subset:
    """The rows of a table that are fetched: a share by a hash, or those that are linked to fetched rows."""

    share: float | None = None
    hashed: Sequence[str] = ()  # by default its key
    # Each link has columns of this table, and the other table's that they must equal.
    links: Sequence[ForeignKey] = ()


@dataclass(frozen=True, kw_only=True)
class Uses:
    """What becomes of the tables that are not simply modelled."""

    public: Collection[str] = ()
    public_columns: Mapping[str, Collection[str]] = field(default_factory=dict)  # though named as secrets
    empty: Collection[str] = ()
    copied_rows: Mapping[str, str] = field(default_factory=dict)  # a condition for each table


NO_ROW = "1 = 0"
Subsetter = Callable[[Mapping[str, TableDefinition], Mapping[str, int]], Mapping[str, Subset]]


def read_database(
    address: Address,
    options: ReadOptions,
    *,
    purpose: Purpose = "modelled",
    uses: Uses | None = None,
    subsetter: Subsetter | None = None,
) -> TableSet:
    uses = uses or Uses()
    tables = {}
    parts: dict[str, Parts] = {}
    with connected(address) as source:
        chosen = chosen_relations(source, options, [*uses.public, *uses.empty])
        check_count(len(chosen), str(address))
        chosen = {name: replace(one, public=uses.public_columns.get(name, ())) for name, one in chosen.items()}
        for name in chosen.keys() & set(uses.empty):
            chosen[name] = chosen[name].only(NO_ROW)
        purposes: dict[str, Purpose] = {name: "copied" if name in uses.public else purpose for name in chosen}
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
        copied = {
            name: _copied(source, name, chosen[name], condition)
            for name, condition in uses.copied_rows.items()
            if name in chosen
        }
    return TableSet(tables, source=str(address), parts=parts, copied_rows=copied)


def _copied(source: Connection, name: str, relation: Relation, condition: str) -> Table:
    with collected([]):  # the table's own reading gave the notes
        [relation] = prepared(source, {name: relation}, {name: "copied"}, asks_rows=True).values()
    return fetched_table(source, relation, f"({condition}\n)")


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
