"""A layout holds real values too: a dtype's categories, value labels and codes. Only those that may leave stay."""

from dataclasses import replace

import polars as pl

from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.suppression import passable_categories, passable_metadata
from tabtwin.losses import lose
from tabtwin.notations.composite.codes import CODE, Codes
from tabtwin.rules.kinds import Columns
from tabtwin.tables.table import ColumnLayout, Composite, Layout


def passable_layout(layout: Layout, columns: Columns, real: pl.DataFrame) -> Layout:
    layout = layout.keeping(list(columns))
    return replace(
        layout,
        columns=[_passable(entry, columns, real[entry.name]) for entry in layout.columns],
        composites=[_with_kept_codes(composite, columns) for composite in layout.composites],
    )


def _passable(entry: ColumnLayout, columns: Columns, real: pl.Series) -> ColumnLayout:
    if listed := entry.dtype.categories:
        kept = passable_categories(listed, columns[entry.name], real)
        if len(kept) < len(listed):
            lose(
                "labels",
                f"Column {entry.name!r} loses from its dtype the categories that may not be passed on.",
                columns=[entry.name],
            )
        entry = replace(entry, dtype=replace(entry.dtype, categories=kept))
    if entry.metadata:
        metadata = passable_metadata(entry.metadata, columns[entry.name], real)
        if lost := len(entry.metadata.value_labels) - len(metadata.value_labels):
            lose(
                "labels",
                f"Column {entry.name!r} loses {lost:,} value label(s) that may not be passed on.",
                columns=[entry.name],
            )
        entry = replace(entry, metadata=metadata)
    return entry


def _with_kept_codes(composite: Composite, columns: Columns) -> Composite:
    whole = composite.whole.without_labels()
    codec = columns[composite.parts[CODE]].codec if isinstance(composite.structure, Codes) else None
    if isinstance(codec, LabelCodec):
        return Composite(whole, Codes([str(label) for label in codec.labels]))
    return replace(composite, whole=whole)
