"""Drawing related tables in blocks of people. Tables that all people share are drawn once, before the blocks."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from tabtwin.applications.counters import Counter
from tabtwin.arrays import Floats, Rng
from tabtwin.dataset.matching import NONE, parent_rows
from tabtwin.errors import about_table
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.related.decoding import RowDecoder
from tabtwin.linked.related.drawing import Drawer
from tabtwin.linked.related.public_keys import public_keys
from tabtwin.linked.related.sources import EncodedTables
from tabtwin.model.requests import Request
from tabtwin.model.uniqueness import kept_unique
from tabtwin.rules.kinds import Unique
from tabtwin.schema.spec import INVENTED
from tabtwin.tables.table import Table

BLOCK_CELLS = 10_000_000  # a block takes a step for each row of its longest sequence, so blocks are few
SHARED_STREAM = 2**43


@dataclass(frozen=True)
class RelatedBlocks:
    model: FittedModel
    people: int
    seed: int
    request: Request = field(default_factory=Request)  # on the people
    are_independent = True  # where a key could repeat, there is one block
    at_once = 1

    @property
    def expected_rows(self) -> dict[str, float]:
        nodes = self.model.structure.nodes
        share = self.people / self.model.people
        return {name: table.rows * (share if nodes[name].scales else 1) for name, table in self.model.shown.items()}

    @functools.cached_property
    def _distinct(self) -> dict[str, list[Unique]]:
        kept: dict[str, list[Unique]] = {name: [] for name in self.model.tables}
        for name, rows in self.expected_rows.items():
            with about_table(name):
                kept[name] = kept_unique(self.model.tables[name].distinct, round(rows), self.model.tables[name].rows)
        return kept

    @functools.cached_property
    def block_count(self) -> int:
        model = self.model
        scaling = [member for name, member in model.tables.items() if model.structure.nodes[name].scales]
        cells = sum(member.rows * (len(member.layout.columns) + len(member.sources)) for member in scaling)
        if not all(map(self._is_kept_apart, self._names(scales=True))):
            return 1
        return max(min(math.ceil(cells * self.people / model.people / BLOCK_CELLS), self.people), 1)

    def _is_kept_apart(self, name: str) -> bool:
        """Whether the rows of two blocks can never share a key."""
        member = self.model.tables[name]
        nodes = self.model.structure.nodes
        apart = {column for edge in nodes[name].edges if nodes[edge.link.to].scales for column in edge.link.columns}
        if member.generator:
            apart |= {column.name for column in member.generator.table.columns.values() if column.kind in INVENTED}
        counted = {numbering.edge for numbering in member.numberings}
        is_once = any(
            (edge.unique or edge.name in counted) and not nodes[edge.link.to].scales for edge in nodes[name].edges
        )
        return not (is_once or self._distinct[name]) and all(not apart.isdisjoint(names) for names in member.unique)

    def _names(self, *, scales: bool) -> list[str]:
        return [name for name, node in self.model.structure.nodes.items() if not node.public and node.scales == scales]

    def _ownerless(self, name: str) -> float:
        """Of the real table's rows."""
        owner = self.model.structure.nodes[name].owner
        return self.model.tables[name].rows * (owner.empty_share if owner else 1)

    @functools.cached_property
    def _shared(self) -> tuple[EncodedTables, Frames]:
        model = self.model
        rows, frames = public_rows(model)
        keys = public_keys(model, frames)
        parents = frames | {name: own.to_frame() for name, own in keys.items()}
        for name in frames:
            for edge in model.structure.nodes[name].edges:
                child, parent = (Table(parents[one], model.tables[one].layout) for one in (name, edge.link.to))
                rows.parents[edge.name] = np.maximum(parent_rows(child, edge.link.columns, parent, edge.link.at), NONE)
        rng = np.random.default_rng([self.seed, SHARED_STREAM])
        names = self._names(scales=False)
        Drawer(model, rows, rng, self._distinct).draw({name: round(self._ownerless(name)) for name in names})
        decoder = RowDecoder(model, rows, self.seed, rng).decoded(frames, dict.fromkeys(names, 0))
        decoder.take_keys(keys)
        return rows, frames | decoder.frames()

    @property
    def shared_frames(self) -> Frames:
        return self._shared[1]

    def numbers(self) -> Iterable[int]:
        return range(self.block_count)

    def start(self) -> dict[str, int]:
        return dict.fromkeys(self._names(scales=True), 0)

    def outline(self, block: EncodedTables) -> dict[str, int]:
        return block.sizes

    def counted(self, outline: Mapping[str, int], before: Mapping[str, int]) -> dict[str, int]:
        return {name: rows + outline[name] for name, rows in before.items()}

    def is_done(self, counts: Mapping[str, int]) -> bool:
        return False

    def drawn(self, number: int) -> EncodedTables:
        rows = self._shared[0].copy()
        start, end = (self.people * place // self.block_count for place in (number, number + 1))
        sizes = {}
        for name in self._names(scales=True):
            each = self._ownerless(name) / self.model.people
            is_needed = end > start and each > 0 and self.model.structure.nodes[name].owner is None
            sizes[name] = max(round(each * end) - round(each * start), int(is_needed))
        rng = np.random.default_rng([self.seed, number])
        self._drawer(rows, rng, start).draw(sizes)
        return rows

    def _drawer(self, rows: EncodedTables, rng: Rng, start: int) -> Drawer:
        return Drawer(self.model, rows, rng, self._distinct, self.request, start)

    def _decoder(self, rows: EncodedTables, rng: Rng) -> RowDecoder:
        return RowDecoder(self.model, rows, self.seed, rng, growth=self.people / self.model.people)

    def typed(self, number: int, block: EncodedTables, before: Mapping[str, int]) -> Frames:
        """The first block also has the shared tables."""
        shared = [] if number else list(self._shared[1])
        decoder = self._decoded(number, block, before)
        frames = decoder.fill_across([*shared, *before], {} if number else self._later_tallies()).frames(shared)
        return {name: decoder.written(name, frames[name]) for name in self.model.shown if name in frames}

    def _decoded(self, number: int, block: EncodedTables, before: Mapping[str, int]) -> RowDecoder:
        return self._decoder(block, np.random.default_rng([self.seed, number, 1])).decoded(self._shared[1], before)

    def _later_tallies(self) -> dict[tuple[str, str], list[Floats]]:
        """A shared table counts the rows of every block, so the later ones are drawn an extra time."""
        nodes = self.model.structure.nodes
        fills = [(name, fill) for name in self._shared[1] for fill in self.model.tables[name].fills]
        counters = [(name, fill) for name, fill in fills if isinstance(fill, Counter) and nodes[fill.table].scales]
        tallies = defaultdict(list)
        for number in range(1, self.block_count) if counters else ():
            decoder = self._decoded(number, self.drawn(number), self.start()).fill_across(self.start(), {})
            for name, counter in counters:
                tallies[name, counter.column].append(counter.tally(decoder.drawn))
        return tallies


def public_rows(model: FittedModel) -> tuple[EncodedTables, Frames]:
    """The public tables, whose own parents are yet to be found."""
    rows = EncodedTables(model.structure)
    frames = {name: table.stored.frame for name, table in model.tables.items() if model.structure.nodes[name].public}
    for name, frame in frames.items():
        stored = model.tables[name].stored
        rows.sizes[name] = frame.height
        rows.values[name] = {column.name: values for column, values in zip(stored.columns, stored.values, strict=True)}
    return rows, frames
