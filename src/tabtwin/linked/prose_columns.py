"""Writing the learned texts into typed rows, which have filler in their place until then."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.column import Column, PresenceCodec
from tabtwin.dataset.along_links import cells_at_rows
from tabtwin.dataset.matching import NONE, parent_rows
from tabtwin.linked.model import Cited, FittedModel, Frames, ProseColumn
from tabtwin.prose.beside import Beside
from tabtwin.tables.table import Layout, Table
from tabtwin.threads import serial_blas

STREAM = 2**45


@dataclass(frozen=True)
class TypedTables:
    """Real or drawn."""

    model: FittedModel
    frames: Mapping[str, pl.DataFrame]
    layouts: Mapping[str, Layout]

    def columns(self, table: str) -> dict[str, Column]:
        own = self.model.tables[table]
        columns = own.generator.table.columns.values() if own.generator else own.stored.columns
        names = {column.name for column in own.layout.columns}
        return {column.name: column for column in columns if column.name in names}

    def follow(self, table: str, path: Sequence[str]) -> Ints | None:
        """The rows that a table's lead to. None if a link is not among the written columns."""
        rows = np.arange(self.frames[table].height)
        for edge in (self.model.structure.edges[name] for name in path):
            link = edge.link
            if link.to not in self.frames or not set(link.columns) <= set(self.frames[edge.table].columns):
                return None
            child, parent = (Table(self.frames[name], self.layouts[name]) for name in (edge.table, link.to))
            rows = np.append(parent_rows(child, link.columns, parent, link.at).clip(NONE), NONE)[rows]
        return rows

    def beside(self, table: str, cited: Sequence[Cited]) -> Beside:
        paths = {tuple(one.path): one.path for one in cited}
        rows = {key: self.follow(table, path) for key, path in paths.items()}
        cells, columns, layouts = {}, {}, {}
        for one in cited:
            end = self.model.structure.end_of(table, one.path)
            column = columns[one.name] = self.columns(end)[one.column]
            layouts[one.name] = self.layouts[end][one.column]
            at = rows[tuple(one.path)]
            assert at is not None
            own = self.frames[end][one.column]
            if stored := self.model.tables[end].stored.columns:  # a public table is kept as it was read
                own = _decoded(column, self.model.tables[end].stored.values[[c.name for c in stored].index(one.column)])
                layouts[one.name] = replace(layouts[one.name], spelling=None)
            cells[one.name] = cells_at_rows(own, at)
        return Beside(pl.DataFrame(cells), columns, layouts)


def _decoded(column: Column, values: Floats) -> pl.Series:
    assert not isinstance(column.codec, PresenceCodec)
    return column.codec.decode(values)


def with_prose(
    model: FittedModel,
    frames: Frames,
    seed: Iterable[int],
    *,
    shared: Mapping[str, pl.DataFrame] | None = None,
    given: Mapping[str, pl.DataFrame] | None = None,
) -> Frames:
    """The rows may point at `shared` tables. The cells of `given` rows, which come first, stay as they are."""
    frames = dict(frames)
    layouts = {name: table.layout for name, table in model.tables.items()}
    for number, own in enumerate(model.prose):
        filled = {name: frame for name, frame in frames.items() if frame.height}
        if own.table in filled:
            known = (given or {}).get(own.table, pl.DataFrame())
            tables = TypedTables(model, {**frames, **(shared or {}), **filled}, layouts)
            with serial_blas():
                cells = _written(
                    own, tables, known.height * (own.column in known), np.random.default_rng([STREAM, number, *seed])
                )
            frames[own.table] = frames[own.table].with_columns(cells)
    return frames


def _written(own: ProseColumn, tables: TypedTables, first: int, rng: Rng) -> pl.Series:
    filler = tables.frames[own.table][own.column]
    order = np.arange(len(filler))
    is_repeat = (filler == filler.shift()).fill_null(False).to_numpy() & own.repeats
    rows = np.flatnonzero(filler.is_not_null().to_numpy() & ~is_repeat & (order >= first))
    if not len(rows):
        return filler
    texts = own.prose.written(tables.beside(own.table, own.cited).take(rows), len(rows), rng)
    return filler.clone().scatter(rows, texts).gather(np.maximum.accumulate(order * ~is_repeat))
