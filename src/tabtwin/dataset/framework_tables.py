"""What a database's frameworks say about their own tables, as entries of a schema. The user's entries come first."""

import warnings
from dataclasses import replace

import polars as pl

from tabtwin.databases.choosing import Relation, chosen_relations
from tabtwin.databases.connection import Connection, connected
from tabtwin.databases.fetching import fetched_table
from tabtwin.schema.headers import Header
from tabtwin.schema.personal_labels import personal_labels
from tabtwin.schema.spec import ColumnSchema, Schema, TableSchema
from tabtwin.tables.address import Address
from tabtwin.tables.frameworks import known_table
from tabtwin.tables.table import ReadOptions


def with_framework_tables(declared: Schema, address: Address, reading: ReadOptions) -> Schema:
    tables = dict(declared.tables)
    with connected(address) as source, warnings.catch_warnings(action="ignore"):  # reading gives the notes
        relations = chosen_relations(source, reading, source.catalog().tables)
        for name, relation in relations.items():
            known = known_table(relation.definition)
            own = tables.get(name, TableSchema())
            if known is None or own.is_stated or own.copy_rows or _is_the_person(name, declared):
                continue
            if known.use == "named" and _names_somebody(source, relation):
                continue
            values = {
                column: ColumnSchema("category", values=[value], value=value)
                for column in relation.definition.names
                if (value := known.values.get(column.lower()))
            }
            tables[name] = replace(
                own,
                public=known.use != "emptied",
                empty=known.use == "emptied",
                framework=known.framework,
                own=replace(own.own, columns=own.own.columns | values),
            )
    while needed := _needed(tables, relations):
        tables |= {name: replace(tables[name], empty=False, framework="") for name in needed}
    return replace(declared, tables=tables)


def _is_the_person(name: str, declared: Schema) -> bool:
    return declared.person is not None and name in declared.person.columns


def _names_somebody(source: Connection, relation: Relation) -> bool:
    texts = fetched_table(source, relation).frame.select(pl.col(pl.String))
    return any(personal_labels(values.drop_nulls(), Header("")).any() for values in texts if values.count())


def _needed(tables: dict[str, TableSchema], relations: dict[str, Relation]) -> set[str]:
    """The tables that a framework would empty, though the rows of another cannot do without theirs."""
    emptied = {name for name, own in tables.items() if own.empty and own.framework}
    return {
        link.to
        for name, relation in relations.items()
        if not tables.get(name, TableSchema()).empty
        for link in relation.definition.foreign_keys
        if link.to in emptied and relation.definition.requires(link.columns)
    }
