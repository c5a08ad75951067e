"""From a source of any shape to its dataset, with no privacy budget."""

import functools
import warnings
from dataclasses import replace

from tabtwin.databases.table_sets import Uses, read_database
from tabtwin.dataset.large_files import are_large, read_some_people
from tabtwin.dataset.resolving import Dataset, resolve_related
from tabtwin.dataset.source import Source
from tabtwin.dataset.subsetting import closed, subsets_for
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import TabtwinWarning, about_table
from tabtwin.io.formats import as_table
from tabtwin.io.reading_sets import Members, read_set
from tabtwin.schema.spec import Person, Schema
from tabtwin.tables.address import address_of
from tabtwin.tables.table_set import TableSet
from tabtwin.tables.totals import without_totals


def read_dataset(source: Source) -> Dataset:
    """Of tables that may not fit in memory, it has a sample of whole people."""
    if source.is_lone:
        return Dataset.of_lone(WholeTable.read(source.data, source.schema, source.reading))
    with warnings.catch_warnings(record=True, action="always", category=TabtwinWarning) as notes:
        dataset = _read_related(source, source.schema)
    structure = dataset.structure
    if (
        structure.people_table != structure.person
        and structure.person in dataset.parts
        and structure.reason != "as declared"
    ):
        # The sample has shown that a person has several rows, which must be taken together.
        dataset = _read_related(source, replace(source.schema, person=Person([structure.person])))
        return replace(dataset, structure=replace(dataset.structure, reason=structure.reason))
    for note in notes:
        warnings.warn(note.message, stacklevel=2)
    return dataset


def _read_related(source: Source, schema: Schema) -> Dataset:
    if address := address_of(source.data):
        subsetter = functools.partial(subsets_for, schema)
        given = read_database(address, source.reading, uses=_uses(schema), subsetter=subsetter)
        given = closed(given, schema, {name: one.layout.definition for name, one in given.tables.items()})
    elif isinstance(source.data, Members) and are_large(source.data):
        given = read_some_people(source.data, schema)
    else:
        given = _read_records(source, schema)
    return replace(resolve_related(given, schema), na=source.reading.na)


def _uses(schema: Schema) -> Uses:
    tables = schema.tables
    return Uses(
        public=schema.public_tables,
        public_columns={name: own.own.public_columns for name, own in tables.items()},
        empty=[name for name, own in tables.items() if own.empty],
        copied_rows={name: own.copy_rows for name, own in tables.items() if own.copy_rows and not own.public},
    )


def _read_records(source: Source, schema: Schema) -> TableSet:
    given = read_set(source.data, source.reading)
    tables = dict(given.tables)
    for name in given.tables.keys() - set(schema.public_tables):
        with about_table(name):
            tables[name] = without_totals(tables[name])
    return replace(given, tables=tables)


def read_for_audit(source: Source) -> Dataset:
    """Every row. A lone table's columns and person are left for the audit to settle."""
    schema = source.schema
    if source.is_lone:
        return Dataset.of_lone(WholeTable(table=without_totals(as_table(source.data, source.reading)), schema=schema))
    if address := address_of(source.data):
        given = read_database(address, source.reading, uses=_uses(schema))
    else:
        given = _read_records(source, schema)
    return resolve_related(given, schema)
