"""Which of a database's tables are read."""

from collections import defaultdict
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from tabtwin.arguments import argument
from tabtwin.databases.connection import Catalog, Connection
from tabtwin.errors import TabtwinError, listing, unknown, warn
from tabtwin.tables.definitions import TableDefinition
from tabtwin.tables.frameworks import records_migrations
from tabtwin.tables.table import ReadOptions, check_names

# A table is modelled for a twin, copied into one as public, copied whole, or shown to the user as a frame.
Purpose = Literal["modelled", "copied", "stored", "shown"]
QUERY = "query"
ALIAS = "q"


@dataclass(frozen=True)
class Relation:
    definition: TableDefinition
    sql: str  # what follows FROM, with the ALIAS
    purpose: Purpose = "shown"
    cells: Mapping[str, str] = field(default_factory=dict)  # the SQL that is read in place of a column
    denied: Collection[str] = ()  # the columns that this role may not read
    public: Collection[str] = ()  # the columns that are read whatever their names

    def only(self, condition: str) -> "Relation":
        return replace(self, sql=f"(SELECT * FROM {self.sql} WHERE {condition}) AS {ALIAS}")


def matching_name(name: str, names: Collection[str]) -> str | None:
    """As SQL does, it takes a name in another letter case, unless that leaves a doubt."""
    near = [one for one in names if one.lower() == name.lower()]
    return name if name in names else near[0] if len(near) == 1 else None


def chosen_relations(source: Connection, options: ReadOptions, named: Container[str] = ()) -> dict[str, Relation]:
    """A `named` table is read even if it looks like a record of migrations."""
    if options.query is not None and options.tables:
        raise TabtwinError(f"Give {argument('table')} or {argument('query')}, not both.")
    if options.query is not None:
        # The line break ends a comment.
        relations = {QUERY: _described(source, QUERY, f"({options.query.strip().rstrip(';')}\n)")}
    else:
        catalog = source.catalog()
        names = _chosen_names(source, catalog, options, named)
        heirs = defaultdict(list)
        for name, table in catalog.tables.items():
            for parent in (clause.other for clause in table.clauses if clause.kind == "inheritance"):
                heirs[parent].append(name)
        relations = {name: _relation(source, catalog, name, heirs, names) for name in names}
    marks = source.source_marks([one.sql for one in relations.values() if not one.definition.clauses])
    return {
        name: replace(one, definition=replace(one.definition, fingerprints=marks, default_schema=source.default_schema))
        for name, one in relations.items()
    }


def _chosen_names(source: Connection, catalog: Catalog, options: ReadOptions, named: Container[str]) -> list[str]:
    def is_in_reach(definition: TableDefinition) -> bool:
        return not (source.address.schema and definition.schema)

    tables = [name for name, one in catalog.tables.items() if one.columns and is_in_reach(one)]
    if options.tables:
        return options.without_excluded([_found(name, [*tables, *catalog.others]) for name in options.tables], tables)
    others = {name: kind for name, (kind, one) in catalog.others.items() if is_in_reach(one)}
    tables = options.without_excluded(tables, [*tables, *others])
    for kind in dict.fromkeys(others.values()):
        why = ", since they hold no rows of their own" if kind == "view" else f" unless {argument('table')} names them"
        warn(
            f"{kind.capitalize()}s are left out{why}: {listing([name for name in others if others[name] == kind], 6)}."
        )
    records = [name for name in tables if records_migrations(catalog.tables[name]) and name not in named]
    if records:
        warn(f"Left out as a record of migrations: {listing(records)}. To copy it, make it public.")
    if len(records) == len(tables):
        raise TabtwinError(f"{source.address} has no table that can be read.")
    return [name for name in tables if name not in records]


def _relation(
    source: Connection, catalog: Catalog, name: str, heirs: Mapping[str, list[str]], chosen: list[str]
) -> Relation:
    """A table has the rows of those that inherit from it, unless they are read as tables of their own."""
    if name not in catalog.tables:
        return _described(source, name, source.table(catalog.others[name][1]))
    definition = catalog.tables[name]
    holders = [name]
    is_split = False
    for holder in holders:
        is_split |= any(one in chosen for one in heirs[holder])
        holders += [one for one in heirs[holder] if one not in chosen and one not in holders]
    columns = source.dialect.names(definition.names)
    parts = " UNION ALL ".join(f"SELECT {columns} FROM {source.own_rows(catalog.tables[one])}" for one in holders)
    rows = source.table(definition) if not is_split else f"({parts})" if holders[1:] else source.own_rows(definition)
    denied = [column for table, column in catalog.denied if table == name]
    return Relation(definition, f"{rows} AS {ALIAS}", denied=denied)


def _found(name: str, names: list[str]) -> str:
    in_a_schema = [one for one in names if one.endswith(f".{name}")]
    found = matching_name(name, names) or (in_a_schema[0] if len(in_a_schema) == 1 else None)
    if found is None:
        raise unknown("table", name, names)
    return found


def _described(source: Connection, name: str, rows: str) -> Relation:
    sql = f"{rows} AS {ALIAS}"
    columns = source.described(sql)
    check_names([column.name for column in columns], f"The {name}")
    return Relation(TableDefinition(system=source.dialect.system, table=name, columns=columns), sql)
