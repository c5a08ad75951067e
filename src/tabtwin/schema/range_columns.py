"""A database's range columns, as a schema's entries for their parts."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from tabtwin.constraints.range_ends import end_pattern, end_type
from tabtwin.notations.composite.ranges import LENGTH, SHAPE, START, RangeCell
from tabtwin.schema.spec import ColumnSchema, Kind
from tabtwin.tables.definitions import TIMES, TableDefinition
from tabtwin.tables.names import inner_name

PART = "it is part of a range"


def with_range_parts(
    columns: Mapping[str, ColumnSchema], definition: TableDefinition, names: Collection[str]
) -> dict[str, ColumnSchema]:
    """The entries, with a split for each range among `names` that has no kind, and with its parts' kinds."""
    entries = dict(columns)
    for column in definition.columns:
        name = inner_name(column.name)
        own = entries.get(name, ColumnSchema())
        item = end_type(column.type)
        if item is None or name not in names or own.kind or own.values or own.split not in (None, RangeCell.form):
            continue
        kind: Kind = "datetime" if item.family in TIMES else "integer" if item.family == "integer" else "number"
        length = ColumnSchema("integer" if item.family in ("integer", "date") else "number", reason=PART)
        start = ColumnSchema(kind, format=end_pattern(item), reason=PART)
        shape = ColumnSchema("category", nullable=None if column.nullable else False, reason=PART)
        entries[name] = replace(own, split=RangeCell.form)
        for key, known in {START: start, LENGTH: length, SHAPE: shape}.items():
            part = RangeCell().part_name(name, key)
            given = entries.get(part, known)
            entries[part] = replace(given, kind=given.kind or known.kind, format=given.format or known.format)
    return entries
