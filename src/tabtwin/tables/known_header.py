"""Finding a header by names that are known beforehand, so that no row has a say in the table's layout."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, listing
from tabtwin.tables.dtypes import Dtype
from tabtwin.tables.header import numbered_names
from tabtwin.tables.names import inner_name
from tabtwin.tables.table import ColumnLayout, Layout, Table, check_names

TITLE_LINES = 20  # that may stand above the header
Titles = list[str | None]  # None for a column that is left out


def find_header(readings: list[list[list[str]]], names: Sequence[str], path: Path) -> tuple[int, int]:
    """Which reading of the top lines, and which of its rows, first has the known names."""
    for position in range(len(readings[0])):
        found = [len(set(names) & set(rows[position])) if names else len(rows[position]) for rows in readings]
        if max(found) > len(names) / 2:
            return found.index(max(found)), position
    raise TabtwinError(
        f"No line at the top of {path} has the schema's columns ({listing(names, 4)}). Under a privacy budget "
        "the layout is not guessed from the rows: check the schema, and give "
        f"{argument('sep')}, {argument('encoding')} or {argument('header', False)}."
    )


def titles_of(header: list[str] | None, names: Sequence[str], path: Path) -> Titles:
    if header is None:
        numbers = [name.removeprefix("column_") for name in names if name.startswith("column_")]
        width = max((int(number) for number in numbers if number.isdecimal() and len(number) < 5), default=None)
        if width is None:
            raise TabtwinError(
                f"With {argument('header', False)}, the schema must name the columns column_1, column_2 and so on."
            )
        header = numbered_names(width)
    # Only the first column may go without a name, as an index does.
    titles = [
        inner_name(title) if title.strip() or (position == 0 and title in names) else None
        for position, title in enumerate(header)
    ]
    check_names([title for title in titles if title is not None], str(path))
    return titles


def fitted_rows(rows: Iterable[list[str]], width: int) -> Iterable[list[str]]:
    """Each row padded or cut to the width. Empty ones are left out."""
    padding = [""] * width
    return (row if len(row) == width else (row + padding)[:width] for row in rows if any(row))


def titled(cells: pl.DataFrame, titles: Titles, layout: Layout, path: Path) -> Table:
    columns = zip(titles, cells.get_columns(), strict=True)
    frame = pl.DataFrame({title: values for title, values in columns if title is not None})
    layouts = [ColumnLayout(name, Dtype("String")) for name in frame.columns]
    return Table(frame, replace(layout, columns=layouts), str(path))
