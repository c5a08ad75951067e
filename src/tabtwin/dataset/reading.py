"""From a source of any shape to its dataset, with no privacy budget."""

import functools
from dataclasses import replace

from tabtwin.databases.table_sets import read_database
from tabtwin.dataset.large_files import are_large, read_some_people
from tabtwin.dataset.resolving import Dataset, resolve_related
from tabtwin.dataset.source import Source
from tabtwin.dataset.subsetting import closed, subsets_for
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.io.formats import as_table
from tabtwin.io.reading_sets import Members, read_set
from tabtwin.tables.address import address_of


def read_dataset(source: Source) -> Dataset:
    """Of tables that may not fit in memory, it has a sample of whole people."""
    schema = source.schema
    if source.is_lone:
        return Dataset.of_lone(WholeTable.read(source.data, schema, source.reading))
    if address := address_of(source.data):
        given = read_database(
            address, source.reading, public=schema.public_tables, subsetter=functools.partial(subsets_for, schema)
        )
        given = closed(given, schema, {name: one.layout.definition for name, one in given.tables.items()})
    elif isinstance(source.data, Members) and are_large(source.data):
        given = read_some_people(source.data, schema)
    else:
        given = read_set(source.data, source.reading)
    return replace(resolve_related(given, schema), na=source.reading.na)


def read_for_audit(source: Source) -> Dataset:
    """Every row. A lone table's columns and person are left for the audit to settle."""
    schema = source.schema
    if source.is_lone:
        return Dataset.of_lone(WholeTable(table=as_table(source.data, source.reading), schema=schema))
    if address := address_of(source.data):
        return resolve_related(read_database(address, source.reading, public=schema.public_tables), schema)
    return resolve_related(read_set(source.data, source.reading), schema)
