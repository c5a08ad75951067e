"""Declaring the columns whose text is learned."""

from collections.abc import Collection
from dataclasses import replace

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, listing
from tabtwin.public_types import Names
from tabtwin.schema.spec import DECLARED, ColumnSchema, Schema, TableSchema


def with_text(schema: Schema, text: Names) -> Schema:
    """The names wait in the schema until it is known whether the data is one table. A comma may be a header's own."""
    if not isinstance(text, str | list | tuple):
        raise TabtwinError(f"{argument('text')} takes a column's name or a list of them, not {text!r}.")
    return replace(schema, text=[*schema.text, *([text] if isinstance(text, str) else map(str, text))])


def with_prose_columns(schema: Schema, names: Collection[str]) -> Schema:
    columns = {}
    for name in names:
        own = schema.columns.get(name, ColumnSchema())
        values = own.values if own.kind == "prose" else None
        columns[name] = ColumnSchema(
            "prose", values=values, missing=own.missing, nullable=own.nullable, reason=DECLARED
        )
    return replace(schema, columns=schema.columns | columns, text=[])


def with_prose_in_tables(schema: Schema, known: Collection[str]) -> Schema:
    """The tables may be `known`, which tells a dot in a column's name from the one before it."""
    tables = dict(schema.tables)
    for name in schema.text:
        table = max((one for one in known if name.startswith(f"{one}.")), key=len, default=name.rpartition(".")[0])
        if not table:
            raise TabtwinError(f"Among several tables, name the column of {argument('text')} as TABLE.{name}.")
        own = tables.get(table, TableSchema())
        tables[table] = replace(own, own=with_prose_columns(own.own, [name.removeprefix(f"{table}.")]))
    return replace(schema, tables=tables, text=[])


def refuse_prose(schema: Schema) -> None:
    """Under a budget."""
    own = [schema, *(table.own for table in schema.tables.values())]
    if names := [name for one in own for name in [*one.text, *one.named("prose")]]:
        raise TabtwinError(
            f"Under a budget the text of {listing(map(repr, names), 3)} cannot be learned: its words are chosen by "
            'exact counts, which the guarantee does not cover. Leave it as filler, of the kind "text".'
        )
