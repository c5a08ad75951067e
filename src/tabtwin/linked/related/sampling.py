"""Drawing related tables in blocks of people. Tables that all people share are drawn once, before the blocks."""

import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tabtwin.arrays import Rng
from tabtwin.errors import about_table
from tabtwin.linked.related.drawing import OWNER, SEQUENCE, Drawer
from tabtwin.linked.related.model import RelatedModel
from tabtwin.linked.related.public_keys import public_keys, with_public_keys
from tabtwin.linked.related.sources import Rows
from tabtwin.linked.sequence_model import Drawn
from tabtwin.linked.typed_rows import typed_sequences
from tabtwin.model.requests import Request
from tabtwin.model.uniqueness import kept_unique
from tabtwin.rules.kinds import Unique
from tabtwin.schema.related.along_links import cells_at_rows
from tabtwin.schema.related.matching import NONE, parent_rows
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import INVENTED
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas

BLOCK_CELLS = 10_000_000  # a block takes a step for each row of its longest sequence, so blocks are few
SHARED_STREAM = 2**43
Frames = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class RelatedSample:
    model: RelatedModel
    people: int
    seed: int
    request: Request = field(default_factory=Request)  # on the people

    @functools.cached_property
    def _distinct(self) -> dict[str, list[Unique]]:
        kept = {}
        for name, member in self.model.members.items():
            share = self.people / self.model.people if self.model.structure.nodes[name].scales else 1
            with about_table(name):
                kept[name] = kept_unique(member.distinct, round(member.rows * share), member.rows)
        return kept

    @functools.cached_property
    def block_count(self) -> int:
        model = self.model
        scaling = [member for name, member in model.members.items() if model.structure.nodes[name].scales]
        cells = sum(member.rows * (len(member.layout.columns) + len(member.sources)) for member in scaling)
        if not all(map(self._is_kept_apart, self._names(scales=True))):
            return 1
        return max(min(math.ceil(cells * self.people / model.people / BLOCK_CELLS), self.people), 1)

    def _is_kept_apart(self, name: str) -> bool:
        """Whether the rows of two blocks can never share a key."""
        member = self.model.members[name]
        nodes = self.model.structure.nodes
        apart = {column for edge in nodes[name].edges if nodes[edge.link.to].scales for column in edge.link.columns}
        if member.model:
            apart |= {column.name for column in member.model.table.columns.values() if column.kind in INVENTED}
        is_once = any(edge.unique and not nodes[edge.link.to].scales for edge in nodes[name].edges)
        return not (is_once or self._distinct[name]) and all(not apart.isdisjoint(names) for names in member.unique)

    def _names(self, *, scales: bool) -> list[str]:
        return [name for name, node in self.model.structure.nodes.items() if not node.public and node.scales == scales]

    def _ownerless(self, name: str) -> float:
        """Of the real table's rows."""
        owner = self.model.structure.nodes[name].owner
        return self.model.members[name].rows * (owner.empty_share if owner else 1)

    @functools.cached_property
    def _shared(self) -> tuple[Rows, Frames]:
        model = self.model
        rows = Rows(model.structure)
        frames = {
            name: member.stored.frame for name, member in model.members.items() if model.structure.nodes[name].public
        }
        keys = public_keys(model, frames)
        parents = frames | {name: own.to_frame() for name, own in keys.items()}
        for name, frame in frames.items():
            stored = model.members[name].stored
            rows.sizes[name] = frame.height
            rows.values[name] = {
                column.name: values for column, values in zip(stored.columns, stored.values, strict=True)
            }
            for edge in model.structure.nodes[name].edges:
                child, parent = (Table(parents[one], model.members[one].layout) for one in (name, edge.link.to))
                rows.parents[edge.name] = np.maximum(parent_rows(child, edge.link.columns, parent, edge.link.at), NONE)
        rng = np.random.default_rng([self.seed, SHARED_STREAM])
        names = self._names(scales=False)
        with serial_blas():
            Drawer(model, rows, rng, self._distinct).draw({name: round(self._ownerless(name)) for name in names})
        typist = _Typist(self, rows, frames, dict.fromkeys(names, 0), rng)
        typist.take_keys(keys)
        return rows, frames | typist.frames()

    def block(self, number: int) -> Rows:
        rows = self._shared[0].copy()
        start, end = (self.people * place // self.block_count for place in (number, number + 1))
        sizes = {}
        for name in self._names(scales=True):
            each = self._ownerless(name) / self.model.people
            is_needed = end > start and each > 0 and self.model.structure.nodes[name].owner is None
            sizes[name] = max(round(each * end) - round(each * start), int(is_needed))
        rng = np.random.default_rng([self.seed, number])
        with serial_blas():
            Drawer(self.model, rows, rng, self._distinct, self.request, start).draw(sizes)
        return rows

    def sizes(self, rows: Rows) -> dict[str, int]:
        return {name: rows.sizes[name] for name in self._names(scales=True)}

    def typed(self, number: int, rows: Rows, before: Mapping[str, int]) -> Frames:
        """`before` has the rows of the earlier blocks. The first block also has the shared tables."""
        shared = self._shared[1]
        before = {name: before.get(name, 0) for name in self._names(scales=True)}
        frames = _Typist(self, rows, shared, before, np.random.default_rng([self.seed, number, 1])).frames()
        frames = frames if number else shared | frames
        return {name: self._written(name, frames[name], rows) for name in self.model.shown if name in frames}

    def _written(self, name: str, frame: pl.DataFrame, rows: Rows) -> pl.DataFrame:
        member = self.model.members[name]
        if member.order and member.order in frame and frame[member.order].dtype != pl.String:
            frame = frame[np.lexsort((frame[member.order].rank("min").to_numpy(), rows.values[name][OWNER]))]
        return frame.select(pl.selectors.by_name([column.name for column in member.layout.columns]))

    def batches(self) -> Iterator[Frames]:
        return self.model.obeying(self._drawn(), self.model.definitions)

    def _drawn(self) -> Iterator[Frames]:
        before: dict[str, int] = {}
        for number in range(self.block_count):
            rows = self.block(number)
            yield self.typed(number, rows, before)
            before = added_sizes(before, self.sizes(rows))

    def whole(self) -> Frames:
        return self.concatenated(list(self.batches()))

    def concatenated(self, batches: list[Frames]) -> Frames:
        return {name: pl.concat(batch[name] for batch in batches if name in batch) for name in self.model.shown}


def added_sizes(before: Mapping[str, int], block: Mapping[str, int]) -> dict[str, int]:
    return {name: before.get(name, 0) + size for name, size in block.items()}


class _Typist:
    """Types some tables, and fills the columns that are other tables' values."""

    def __init__(self, sample: RelatedSample, rows: Rows, others: Frames, before: Mapping[str, int], rng: Rng) -> None:
        self._model = sample.model
        self._rows = rows
        self._names = list(before)
        self._columns = {name: frame.to_dict() for name, frame in others.items()}
        for position, name in enumerate(self._model.members):
            if name in before:
                self._columns[name] = self._own(
                    name, before[name], sample.seed * len(self._model.members) + position, rng
                )

    def _own(self, name: str, before: int, seed: int, rng: Rng) -> dict[str, pl.Series]:
        member = self._model.members[name]
        values = self._rows.values[name]
        columns = {}
        if member.model:
            drawn = Drawn(values, values[SEQUENCE].astype(np.int64))
            sequences = Sequences.of(drawn.owners)
            columns = typed_sequences(
                member.model.table,
                drawn,
                traits=member.model.sequences.traits,
                rising=member.model.rising,
                row_places=before + np.arange(len(drawn.owners)),
                owner_places=before + sequences.starts[sequences.owners],
                seed=seed,
                rng=rng,
            ).to_dict()
        if member.counter:
            columns[member.counter[0]] = pl.Series(
                Sequences.of(values[OWNER].astype(np.int64)).positions + member.counter[1]
            )
        return columns

    def take_keys(self, keys: Mapping[str, pl.Series]) -> None:
        for name, own in keys.items():
            self._columns[name][own.name] = with_public_keys(self._columns[name][own.name], own)

    def frames(self) -> Frames:
        frames = {}
        for name in self._names:
            names = [
                *(column.name for column in self._model.members[name].layout.columns),
                *self._model.structure.nodes[name].linked,
            ]
            frames[name] = pl.DataFrame({column: self._column(name, column) for column in names})
        return frames

    def _column(self, name: str, column: str) -> pl.Series:
        if column not in self._columns[name]:
            member = self._model.members[name]
            edges = [edge for edge in self._model.structure.nodes[name].edges if column in edge.link.columns]
            sources = [([edge.name], edge.link.at[edge.link.columns.index(column)]) for edge in edges[:1]]
            sources += [(rule.path, rule.source) for rule in member.copies if rule.column == column]
            empty = member.stored.frame[column]
            self._columns[name][column] = (
                self._gathered(name, *sources[0], like=empty) if sources and member.rows else empty
            )
        return self._columns[name][column]

    def _gathered(self, name: str, path: list[str], source: str, like: pl.Series) -> pl.Series:
        end = self._model.structure.end_of(name, path)
        values = cells_at_rows(self._column(end, source), self._rows.follow(name, path))
        return self._model.cells_like(values.alias(source), (end, name), like)
