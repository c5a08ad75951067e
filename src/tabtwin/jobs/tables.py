"""Jobs on one table: read it, write it, draft its schema, measure its associations."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tabtwin.arrays import Floats
from tabtwin.association import association_matrix
from tabtwin.columns.column import build_columns, encode
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.files import PathLike
from tabtwin.rules.selection import select_rules
from tabtwin.schema.people import PersonArgument, people_of, with_person
from tabtwin.schema.resolve import draft, resolve
from tabtwin.schema.spec import INVENTED
from tabtwin.schema.toml_file import as_schema, to_toml
from tabtwin.tables.frames import to_polars
from tabtwin.tables.reading import as_table, read_table
from tabtwin.tables.sampling import read_bounded
from tabtwin.tables.table import ReadOptions
from tabtwin.tables.writing import write_table


def read(
    path: PathLike,
    *,
    sep: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    header: bool | None = None,
    na: str | float | Sequence[str | float] = (),
    decimal: str | None = None,
) -> pl.DataFrame:
    """Read a CSV, Parquet, Excel, SAS, SPSS or Stata file as a typed Polars frame. `na` names what means missing."""
    words = [str(na)] if isinstance(na, str | int | float) else [str(word) for word in na]
    table = read_table(path, ReadOptions(sep, encoding, sheet, header, words, decimal))
    return to_polars(table.frame, table.layout)


def write(frame: object, path: PathLike) -> None:
    """Write a frame in the format of the path's extension, whole or not at all."""
    table = as_table(frame)
    write_table(path, [table.frame], table.layout)


def draft_schema(
    data: object, *, schema: object = None, person: PersonArgument = None, reading: ReadOptions | None = None
) -> str:
    """What tabtwin understands of each column, and why, as the text of a TOML file to edit."""
    declared = with_person(as_schema(schema), person)
    table, resolved = resolve(read_bounded(data, reading or ReadOptions())[0], declared)
    columns = build_columns(table.frame, resolved)
    people = people_of(table.frame, resolved)
    rules = select_rules(encode(table.frame, columns), columns, resolved.rules, ColumnSettings().min_count, people)
    drafted = draft(table, resolved).columns
    for name, column in columns.items():
        if column.kind == "number" and column.grid and drafted[name].decimals is None:
            drafted[name] = replace(drafted[name], decimals=column.grid.decimals)
    return to_toml(replace(resolved, columns=declared.columns | drafted), [rule.text for rule in rules.all])


def mixed_matrix(data: object, *, schema: object = None) -> Floats:
    """The mixed-type association matrix: Spearman, Cramér's V or CMCD for each pair of columns, in their order.

    Identifiers and free text are left out.

    >>> mixed_matrix(pl.DataFrame({"x": [1.5, 2.5, 3.5, 4.5], "g": ["a", "a", "b", "b"]})).tolist()
    [[1.0, 0.8], [0.8, 1.0]]
    """
    table, resolved = resolve(as_table(data), as_schema(schema))
    columns = [column for column in build_columns(table.frame, resolved).values() if column.kind not in INVENTED]
    values = [column.quantities(column.codec.encode(table.frame[column.name])) for column in columns]
    return association_matrix(values, [column.grid is None for column in columns])
