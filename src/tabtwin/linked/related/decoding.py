"""From related tables as numbers to typed frames. A foreign key gets its values last, from its parent's row."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from tabtwin.applications.casting import Recast
from tabtwin.applications.counters import Counter
from tabtwin.applications.drawn import Drawn, Fill
from tabtwin.applications.fills import ACROSS_TABLES, IN_TURN, AnyFill
from tabtwin.applications.picks import Picked
from tabtwin.applications.references import Pointed
from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.dataset.along_links import cells_at_rows
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.related.orphans import Orphans, with_orphans
from tabtwin.linked.related.public_keys import with_public_keys
from tabtwin.linked.related.sources import OWNER, SEQUENCE, EncodedTables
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
    growth: float = 1.0  # of the whole sample's people over the real ones
    _before: Mapping[str, int] = field(default_factory=dict)
    _orphaned: set[str] = field(default_factory=set)  # the links that have their orphans
    _columns: dict[str, dict[str, pl.Series]] = field(default_factory=dict)

    def decoded(self, others: Frames, before: Mapping[str, int]) -> Self:
        """Decode the tables of which so many rows came `before`. They may point at the `others`."""
        self._before = before
        self._columns = {name: frame.to_dict() for name, frame in others.items()}
        for position, name in enumerate(self.model.tables):
            if name in before:
                self._columns[name] = self._own(name, before[name], self.seed * len(self.model.tables) + position)
        for name in self.model.structure.nodes:
            if name in before:
                self._fill(name, [fill for fill in self._fills(name) if not isinstance(fill, ACROSS_TABLES)])
                self._copy_usual(name)
        return self

    @property
    def drawn(self) -> Drawn:
        return Drawn(
            structure=self.model.structure,
            sizes=self.rows.sizes,
            parents=self.rows.parents,
            cells=self._column,
            converted=self.model.cells_like,
            before=self._before,
            seed=self.seed,
            rng=self.rng,
        )

    def _fills(self, name: str) -> list[AnyFill]:
        return sorted(self.model.tables[name].fills, key=lambda fill: IN_TURN.index(type(fill)))

    def _fill(self, name: str, fills: Iterable[Fill]) -> None:
        for fill in fills if self.rows.sizes[name] else ():
            filled = fill.filled(name, self.drawn)
            self._columns[name] |= {one: cells for one, cells in filled.items() if one not in self.known.get(name, ())}

    def fill_across(self, names: Collection[str], elsewhere: Mapping[tuple[str, str], list[Floats]]) -> Self:
        """Set the cells of these tables that follow from others. `elsewhere` has counters' other blocks."""
        for name in (name for name in self.model.structure.nodes if name in names):
            self._fill(name, [fill for fill in self._fills(name) if isinstance(fill, Pointed | Recast)])
        for name in (name for name in reversed(self.model.structure.nodes) if name in names and self.rows.sizes[name]):
            self._fill(name, [fill for fill in self._fills(name) if isinstance(fill, Picked)])
            for counter in (fill for fill in self._fills(name) if isinstance(fill, Counter)):
                if counter.column not in self.known.get(name, ()):
                    self._columns[name] |= counter.filled(name, self.drawn, elsewhere.get((name, counter.column), ()))
        return self

    def _copy_usual(self, name: str) -> None:
        """Cells that mostly repeat an ancestor's. A row's exceptions come together, as a name's and an address's do."""
        usual = [rule for rule in self.model.tables[name].copies if rule.share is not None]
        chances = self.rng.random(self.rows.sizes[name]) if usual else np.zeros(0)
        for rule in usual:
            own = self._columns[name].get(rule.column)
            if own is None or rule.column in self.known.get(name, ()):
                continue
            theirs = self._gathered(name, rule.path, rule.source, like=own)
            theirs = theirs.replace("", None) if theirs.dtype == pl.String else theirs
            is_equal = own == theirs
            equal = int(is_equal.sum())  # a label may agree already
            lacking = (rule.share or 0) * is_equal.count() - equal
            is_copied = (~is_equal).fill_null(False) & pl.Series(chances * (is_equal.count() - equal) < lacking)
            self._columns[name][rule.column] = theirs.zip_with(is_copied, own)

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
        for numbering in self.model.numberings_of(name):
            columns[numbering.column] = pl.Series(numbering.numbers(self.rows.parents[numbering.edge]))
        return table.common.with_labels(columns) if table.common else columns

    def written(self, name: str, frame: pl.DataFrame) -> pl.DataFrame:
        """The table's own columns, with each owner's rows in order."""
        table = self.model.tables[name]
        order = table.order.column
        if order and order in frame and frame[order].dtype != pl.String:
            frame = frame[np.lexsort((frame[order].rank("min").to_numpy(), self.rows.values[name][OWNER]))]
        return frame.select(pl.selectors.by_name([column.name for column in table.layout.columns]))

    def take_keys(self, keys: Mapping[str, pl.Series]) -> None:
        for name, own in keys.items():
            self._columns[name][own.name] = with_public_keys(self._column(name, own.name), own)

    def frames(self, shared: Collection[str] = ()) -> Frames:
        frames = {}
        for name in [*shared, *self._before]:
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
            for edge in edges[1:] if member.rows and edges and edges[0].orphan_share else []:
                at = edge.link.at[edge.link.columns.index(column)]
                cells = self._columns[name][column]
                self._columns[name][column] = cells.fill_null(self._gathered(name, [edge.name], at, like=empty))
            for orphans in member.orphans:
                if orphans.edge in [edge.name for edge in edges] and orphans.edge not in self._orphaned:
                    self._add_orphans(orphans)
        return self._columns[name][column]

    def _add_orphans(self, orphans: Orphans) -> None:
        self._orphaned.add(orphans.edge)
        edge = self.model.structure.edges[orphans.edge]
        name, to = edge.table, edge.link.to
        own = pl.DataFrame({column: self._column(name, column) for column in edge.link.columns})
        pairs = zip(edge.link.at, own, strict=True)
        keys = pl.DataFrame(
            {like.name: self.model.cells_like(self._column(to, at).alias(at), (to, name), like) for at, like in pairs}
        )
        # The parent's own keys, in any block, have earlier places.
        start = round(2 * self.model.tables[to].rows * max(self.growth, 1)) + self._before[name]
        self._columns[name] |= with_orphans(
            own, keys, orphans, edge, self.rows.parents[edge.name], start, self.rng
        ).to_dict()

    def _gathered(self, name: str, path: list[str], source: str, like: pl.Series) -> pl.Series:
        end = self.model.structure.end_of(name, path)
        values = cells_at_rows(self._column(end, source), self.rows.follow(name, path))
        return self.model.cells_like(values.alias(source), (end, name), like)
