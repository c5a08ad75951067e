"""Finding a header by names that are known beforehand, so that no row has a say in the table's layout."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, listing
from tabtwin.files.header import Top, column_names, filled, numbered_names, own_titles
from tabtwin.notations.dtypes import Dtype
from tabtwin.tables.names import inner_name
from tabtwin.tables.table import ColumnLayout, Layout, Table, check_names

TITLE_LINES = 20  # that may stand above the header
KnownColumns = list[ColumnLayout | None]  # None for a column that is left out


def find_header(readings: list[list[list[str]]], names: Sequence[str], path: Path, height: int) -> tuple[int, int]:
    """Which reading of the top lines, and which of its rows, first has the known names."""
    for position in range(len(readings[0])):
        headers = [rows[position : position + height] for rows in readings]
        found = [len(set(names) & set(_names(rows))) if names else len(rows[0]) for rows in headers]
        if max(found) > len(names) / 2:
            return found.index(max(found)), position
    raise TabtwinError(
        f"No line at the top of {path} has the schema's columns ({listing(names, 4)}). Under a privacy budget "
        "the layout is not guessed from the rows: check the schema, and give "
        f"{argument('sep')}, {argument('encoding')}, {argument('sheet')}, {argument('header_rows')} "
        f"or {argument('header', False)}."
    )


def _titles(rows: list[list[str]]) -> list[list[str]]:
    return Top([], rows, is_guessed=False).titles(len(rows[0]))


def _names(rows: list[list[str]]) -> list[str]:
    return column_names(_titles(rows))


def known_columns(rows: list[list[str]], names: Sequence[str], path: Path) -> KnownColumns:
    """`rows` are the header's, if there is one."""
    if not rows:
        numbers = [name.removeprefix("column_") for name in names if name.startswith("column_")]
        width = max((int(number) for number in numbers if number.isdecimal() and len(number) < 5), default=None)
        if width is None:
            raise TabtwinError(
                f"With {argument('header', False)}, the schema must name the columns column_1, column_2 and so on."
            )
        rows = [numbered_names(width)]
    # A column with no name is a spreadsheet's leftover, unless the schema has it.
    columns = [
        ColumnLayout(inner_name(name), Dtype("String"), titles=own_titles(name, titles))
        if filled(titles) or name in names
        else None
        for name, titles in zip(_names(rows), _titles(rows), strict=True)
    ]
    check_names([column.name for column in columns if column], str(path))
    return columns


def fitted_rows(rows: Iterable[list[str]], width: int) -> Iterable[list[str]]:
    """Each row padded or cut to the width. Empty ones are left out."""
    padding = [""] * width
    return (row if len(row) == width else (row + padding)[:width] for row in rows if any(row))


def titled(cells: pl.DataFrame, columns: KnownColumns, layout: Layout, path: Path) -> Table:
    frame = pl.DataFrame({one.name: values for one, values in zip(columns, cells.get_columns(), strict=True) if one})
    return Table(frame, replace(layout, columns=[one for one in columns if one]), str(path))
