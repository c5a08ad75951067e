"""From related tables as numbers to typed frames. A foreign key gets its values last, from its parent's row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.dataset.along_links import cells_at_rows
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.related.drawing import OWNER, SEQUENCE
from tabtwin.linked.related.public_keys import with_public_keys
from tabtwin.linked.related.sources import EncodedTables
from tabtwin.linked.sequence_protocol import SequenceRows
from tabtwin.linked.typed_rows import typed_sequences
from tabtwin.schema.sequences import Sequences


@dataclass
class RowDecoder:
    model: FittedModel
    rows: EncodedTables
    seed: int
    rng: Rng
    known: Frames = field(default_factory=dict)  # columns that stay as they are
    _names: list[str] = field(default_factory=list)
    _columns: dict[str, dict[str, pl.Series]] = field(default_factory=dict)

    def decoded(self, others: Frames, before: Mapping[str, int]) -> Self:
        """Decode the tables of which so many rows came `before`. They may point at the `others`."""
        self._names = list(before)
        self._columns = {name: frame.to_dict() for name, frame in others.items()}
        for position, name in enumerate(self.model.tables):
            if name in before:
                self._columns[name] = self._own(name, before[name], self.seed * len(self.model.tables) + position)
        return self

    def _places(self, name: str, before: int, seed: int) -> Ints:
        return before + np.arange(self.rows.sizes[name])

    def _own(self, name: str, before: int, seed: int) -> dict[str, pl.Series]:
        table = self.model.tables[name]
        values = self.rows.values[name]
        columns = {}
        if table.generator:
            drawn = SequenceRows(values, values[SEQUENCE].astype(np.int64))
            sequences = Sequences.of(drawn.owners)
            places = self._places(name, before, seed)
            columns = typed_sequences(
                table.generator.table,
                drawn,
                traits=table.generator.traits,
                rising=table.generator.rising,
                row_places=places,
                owner_places=places[sequences.starts[sequences.owners]],
                seed=seed,
                rng=self.rng,
                known=self.known.get(name),
            ).to_dict()
        if table.counter:
            positions = Sequences.of(values[OWNER].astype(np.int64)).positions
            columns[table.counter[0]] = pl.Series(positions + table.counter[1])
        return columns

    def written(self, name: str, frame: pl.DataFrame) -> pl.DataFrame:
        """The table's own columns, with each owner's rows in order."""
        table = self.model.tables[name]
        order = table.order.column
        if order and order in frame and frame[order].dtype != pl.String:
            frame = frame[np.lexsort((frame[order].rank("min").to_numpy(), self.rows.values[name][OWNER]))]
        return frame.select(pl.selectors.by_name([column.name for column in table.layout.columns]))

    def take_keys(self, keys: Mapping[str, pl.Series]) -> None:
        for name, own in keys.items():
            self._columns[name][own.name] = with_public_keys(self._columns[name][own.name], own)

    def frames(self) -> Frames:
        frames = {}
        for name in self._names:
            names = [
                *(column.name for column in self.model.tables[name].layout.columns),
                *self.model.structure.nodes[name].linked,
            ]
            frames[name] = pl.DataFrame({column: self._column(name, column) for column in names})
        return frames

    def _column(self, name: str, column: str) -> pl.Series:
        if column not in self._columns[name]:
            member = self.model.tables[name]
            edges = [edge for edge in self.model.structure.nodes[name].edges if column in edge.link.columns]
            sources = [([edge.name], edge.link.at[edge.link.columns.index(column)]) for edge in edges[:1]]
            sources += [(rule.path, rule.source) for rule in member.copies if rule.column == column]
            empty = member.stored.frame[column]
            self._columns[name][column] = (
                self._gathered(name, *sources[0], like=empty) if sources and member.rows else empty
            )
        return self._columns[name][column]

    def _gathered(self, name: str, path: list[str], source: str, like: pl.Series) -> pl.Series:
        end = self.model.structure.end_of(name, path)
        values = cells_at_rows(self._column(end, source), self.rows.follow(name, path))
        return self.model.cells_like(values.alias(source), (end, name), like)
