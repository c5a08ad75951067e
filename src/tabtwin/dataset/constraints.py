"""The keys and links that a database declares for its tables."""

from collections.abc import Mapping

from tabtwin.schema.spec import Link
from tabtwin.tables.names import inner_name
from tabtwin.tables.table import Table

IN_DATABASE = "declared in the database"


def declared_key(table: Table) -> list[str]:
    definition = table.layout.definition
    return list(map(inner_name, definition.primary_key)) if definition else []


def declared_links(table: Table, tables: Mapping[str, Table]) -> list[Link]:
    """Those to the tables that were read, each once."""
    links = table.layout.definition.foreign_keys if table.layout.definition else []
    distinct = {(*link.columns, link.to): link for link in links if link.to in tables}
    return [Link(link.columns, link.to, link.at, IN_DATABASE) for link in distinct.values()]


def has_links(tables: Mapping[str, Table]) -> bool:
    return any(table.layout.definition and table.layout.definition.foreign_keys for table in tables.values())


def unique_sets(table: Table) -> list[list[str]]:
    indexes = table.layout.definition.unique if table.layout.definition else []
    return [list(map(inner_name, index.columns)) for index in indexes if index.is_plain_unique]
