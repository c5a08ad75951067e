"""Splitting a table's composite cells into columns, and joining them again."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tabtwin.notations.composite.blanks import Blanks
from tabtwin.notations.composite.codes import Codes
from tabtwin.notations.composite.json_text import as_python
from tabtwin.notations.dtypes import Dtype
from tabtwin.notations.numbers import NumberSpelling
from tabtwin.notations.spelling import Spelling
from tabtwin.tables.table import ColumnLayout, Composite, Layout, Table

TEXT = Dtype("String")


def split(table: Table, composite: Composite) -> Table:
    """The table with one column's parts in its place, as text."""
    name = composite.whole.name
    column = table.layout[name]
    is_typed = isinstance(composite.structure, Blanks)
    texts = composite.structure.split(table.frame[name] if is_typed else column.spell(table.frame[name]))
    parts = {part: texts[key] for key, part in composite.parts.items()}
    own = replace(column, dtype=column.dtype if column.dtype.is_text else TEXT, spelling=Spelling())
    layouts = [own if part == name else ColumnLayout(part, TEXT, Spelling()) for part in parts]
    if is_typed:
        layouts = [column, ColumnLayout(layouts[1].name, Dtype("Boolean"))]
    frame, layout = _replaced(table.frame, table.layout, [name], parts, layouts)
    composites = [*layout.composites, replace(composite, whole=column)]
    return replace(table, frame=frame, layout=replace(layout, composites=composites))


def split_like(table: Table, composites: Sequence[Composite]) -> Table:
    """The table with the same parts as another, for those of the columns that it has."""
    if not (composites or table.layout.composites):
        return table
    frame, layout = joined(table.frame, table.layout)
    table = replace(table, frame=frame, layout=layout)
    for composite in composites:
        name = composite.whole.name
        if name in table.frame and not any(part in table.frame and part != name for part in composite.parts.values()):
            table = split(table, composite)
    return table


def joined(frame: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, Layout]:
    """The columns as the user knows them. One that may hold a code or a censored value is text."""
    for composite in reversed(layout.composites):
        parts = composite.parts
        is_typed = isinstance(composite.structure, Blanks)
        cells = {key: frame[part] if is_typed else layout[part].spell(frame[part]) for key, part in parts.items()}
        texts = composite.structure.join(cells)
        texts = as_python(texts) if composite.is_python else texts
        whole = layout[composite.whole.name] if is_typed else composite.whole
        if isinstance(composite.structure, Codes):
            # Where the codes were whole numbers too, the column can keep its type.
            whole = replace(whole, spelling=None) if whole.dtype.is_integer else _as_text(layout[whole.name])
        frame, layout = _replaced(frame, layout, list(parts.values()), {whole.name: texts}, [whole])
    for column in layout.columns:
        if isinstance(column.notation, NumberSpelling) and column.notation.limits and not column.dtype.is_text:
            texts = column.spell(frame[column.name])
            frame, layout = _replaced(frame, layout, [column.name], {column.name: texts}, [_as_text(column)])
    return frame, replace(layout, composites=[])


def with_given_cells(frame: pl.DataFrame, layout: Layout, inner: Layout, given: Table) -> tuple[pl.DataFrame, Layout]:
    """Joined rows that start with the `given` ones get those rows' own texts back, with any odd cell or rare part."""
    for column in layout.columns:
        name = column.name
        is_read = inner.composite_of(name) or inner[name].notation
        is_text = frame[name].dtype == pl.String or column.dtype.is_text
        if is_read and is_text and name in given.frame and given.frame[name].dtype == pl.String:
            texts = pl.concat([given.frame[name], column.spell(frame[name][given.frame.height :])])
            frame, layout = _replaced(frame, layout, [name], {name: texts}, [replace(column, spelling=Spelling())])
    return frame, layout


def _as_text(column: ColumnLayout) -> ColumnLayout:
    if column.dtype.is_text:
        return replace(column, spelling=Spelling())
    return replace(column, dtype=TEXT, spelling=Spelling(), mostly=column.notation)


def _replaced(
    frame: pl.DataFrame, layout: Layout, old: list[str], new: dict[str, pl.Series], layouts: list[ColumnLayout]
) -> tuple[pl.DataFrame, Layout]:
    """New columns where the first of the old ones was."""
    place = min(position for position, column in enumerate(layout.columns) if column.name in old)
    kept = [column for column in layout.columns if column.name not in old]
    columns = [*kept[:place], *layouts, *kept[place:]]
    values = frame.to_dict() | new
    return pl.DataFrame({column.name: values[column.name] for column in columns}), replace(layout, columns=columns)
