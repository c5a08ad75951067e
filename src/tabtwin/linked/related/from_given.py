"""Related tables that start from given rows: people of whom some columns are known, or whole pasts to continue."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabtwin.applications.counters import Counter
from tabtwin.applications.fills import AnyFill
from tabtwin.applications.picks import Picked
from tabtwin.applications.trees import Tree
from tabtwin.arrays import Bools, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.dataset.along_links import cells_at_rows, child_counts
from tabtwin.dataset.forests import depths_of
from tabtwin.dataset.matching import NONE, ORPHAN
from tabtwin.dataset.resolving import Dataset, related_like
from tabtwin.dataset.structure import Edge
from tabtwin.errors import TabtwinError, listing
from tabtwin.linked.context import take
from tabtwin.linked.extension import free_places, values_of
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.names import ROWS_LEFT
from tabtwin.linked.related.assignment import any_of_group, repeats_earlier
from tabtwin.linked.related.choices import Choice, groups_of
from tabtwin.linked.related.decoding import RowDecoder
from tabtwin.linked.related.drawing import Drawer
from tabtwin.linked.related.own_rows import flag_name
from tabtwin.linked.related.repeats import edges_with
from tabtwin.linked.related.sampling import RelatedBlocks, public_rows
from tabtwin.linked.related.sources import OWNER, SEQUENCE, WHICH, EncodedTables, count_name, depth_name
from tabtwin.linked.sequence_protocol import SequenceRows
from tabtwin.model.completion import MOST_CANDIDATES, known_values, uncompleted
from tabtwin.model.uniqueness import redraw_repeats
from tabtwin.schema.spec import INVENTED
from tabtwin.tables.table import Table
from tabtwin.tables.table_set import TableSet


def _picked(drawer: Drawer, name: str, fixed: Values, least: Values, size: int | None = None) -> tuple[Values, Bools]:
    """For each row of a table with no owner, one of some weighted candidates; and whether it has any.

    A candidate has the `fixed` values, and at `least` the others. With a `size`, it has parents of its own too.
    """
    generator = drawer.model.tables[name].generator
    assert generator
    total = np.zeros(drawer.rows.sizes[name] if size is None else size)
    picked: Values = {}
    for _ in range(MOST_CANDIDATES):
        own = replace(drawer, rows=drawer.rows.copy())
        if size is not None:
            own.plan_rows(name, size)
            own.choose_parents(name)
        rows = own.rows.values[name][OWNER].astype(np.int64) - 1
        known = own.given(name, generator, own.rows) | {ROWS_LEFT: np.ones(len(rows))}
        values, weights = generator.first_rows(known, own.rng, {}, take(fixed, rows))
        for column, lowest in least.items():
            weights *= values[column] >= lowest[rows]
        total[rows] += weights
        wins = own.rng.random(len(rows)) * total[rows] < weights
        for column, drawn in (own.rows.with_parents(name) | values).items():
            picked.setdefault(column, np.zeros(len(total)))[rows[wins]] = drawn[wins]
    return picked, total > 0


@dataclass(frozen=True)
class _CompletingDrawer(Drawer):
    known: Values = field(default_factory=dict)
    _is_typical = False

    def _draw_rows(self, name: str, size: int) -> None:
        if name != self.model.structure.person or not size:
            super()._draw_rows(name, size)
            return
        values: Values = {}

        def draw(rows: Ints) -> None:
            drawn, is_found = _picked(self, name, take(self.known, rows), {}, len(rows))
            if not is_found.all():
                raise uncompleted(int(rows[is_found.argmin()]))
            for column, own in drawn.items():
                values.setdefault(column, np.zeros(size))[rows] = own

        draw(np.arange(size))
        redraw_repeats(self.distinct[name], values, draw)
        self.rows.set_with_parents(name, values | {OWNER: np.arange(size) + 1.0, SEQUENCE: np.arange(size) + 0.0})

    def _drop_repeats(self, name: str) -> None:
        size = self.rows.sizes[name]
        super()._drop_repeats(name)
        if name == self.model.structure.person and self.rows.sizes[name] < size:
            raise TabtwinError(f"Some of the known rows would repeat a key of {name!r}. Give fewer alike.")


@dataclass(frozen=True, kw_only=True)
class CompletingBlocks(RelatedBlocks):
    """One block, whose people have the `known` columns."""

    known: pl.DataFrame
    block_count = 1

    def _drawer(self, rows: EncodedTables, rng: Rng, start: int) -> Drawer:
        generator = self.model.tables[self.model.structure.person].generator
        assert generator
        return _CompletingDrawer(self.model, rows, rng, self._distinct, known=known_values(generator.table, self.known))

    def _decoder(self, rows: EncodedTables, rng: Rng) -> RowDecoder:
        return RowDecoder(self.model, rows, self.seed, rng, {self.model.structure.person: self.known})


def continued_tables(model: FittedModel, given: Frames, seed: int) -> Frames:
    """The new rows of the tables that have an owner. `given` has every private table, typed as the twin's are.

    A table with no owner is whole as given. Its children go on, and a given child gets no further rows below it.
    """
    rng = np.random.default_rng(seed)
    past, frames = _encoded(model, given)
    nodes = model.structure.nodes
    children = [name for name, node in nodes.items() if node.owner and not node.public]
    rows = past.copy()
    rows.parents = {name: own for name, own in past.parents.items() if past.structure.edges[name].table not in children}
    drawer = _ContinuingDrawer(model, rows, rng, past=past)
    for name, node in nodes.items():
        counts = [count_name(edge.name) for edge in model.structure.into(name) if edge.table in children]
        generator = model.tables[name].generator
        if (
            generator
            and node.owner is None
            and (least := {one: past.values[name][one] for one in counts if one in generator.table.columns})
        ):
            fixed = {one: past.values[name][one] for one in generator.table.columns if one in frames[name]}
            values, is_found = _picked(drawer, name, fixed, least)
            rows.values[name] = past.values[name] = past.values[name] | {
                one: np.where(is_found, values[one], least[one]) for one in least
            }
    drawer.draw(dict.fromkeys(children, 0))
    others = {name: frame for name, frame in frames.items() if name not in children}
    decoder = _ContinuingDecoder(model, rows, seed, rng, past=past, given=frames).decoded(
        others, dict.fromkeys(children, 0)
    )
    public = [name for name, node in nodes.items() if node.public]
    frames = decoder.fill_across([*public, *children], {}).frames(public)
    return {name: decoder.written(name, frame) for name, frame in frames.items()}


def _encoded(model: FittedModel, given: Frames) -> tuple[EncodedTables, Frames]:
    """The given rows, with the public and the hidden tables."""
    structure = model.structure
    past, public = public_rows(model)
    tables = {name: Table(frame, model.tables[name].layout) for name, frame in (given | public).items()}
    dataset = related_like(
        TableSet(tables), Dataset(structure=structure, schemas={}, tables=tables, parents={}, suffixes={})
    )
    past.parents = dict(dataset.parents)
    for edge in structure.edges.values():
        if edge.table not in public and (orphans := (past.parents[edge.name] == ORPHAN).sum()):
            raise TabtwinError(
                f"{orphans:,} given row(s) of {edge.table!r} have a {listing(edge.link.columns)} that no row of "
                f"{edge.link.to!r} has. Give those rows too."
            )
    for name in structure.nodes.keys() - public.keys():
        generator = model.tables[name].generator
        size = past.sizes[name] = dataset.size(name)
        values = values_of(generator.table, dataset.tables[name].frame) if generator else {}
        owners = dataset.people_of(name)
        values |= {
            flag_name(one): (np.bincount(owners, ~np.isnan(own)) > 0)[owners] + 0.0 for one, own in values.items()
        }
        values |= {
            count_name(edge.name): child_counts(past.parents[edge.name], size) + 0.0 for edge in structure.into(name)
        }
        values |= {
            depth_name(edge.name): depths_of(past.parents[edge.name].clip(NONE)) + 0.0
            for edge in structure.into(name)
            if edge.role == "forest"
        }
        lacking = dict.fromkeys(generator.table.columns if generator else (), np.zeros(size))
        past.values[name] = lacking | values | {OWNER: np.arange(size) + 1.0}
        if common := model.tables[name].common:
            past.values[name][WHICH] = common.which_of(dataset.tables[name].frame, model.tables[name].rows)
    return past, {name: table.frame for name, table in dataset.tables.items()}


def _goes_on(past: EncodedTables, name: str, path: list[str]) -> bool:
    """Whether the path leads to a table that is whole as given, so that given and new rows share its rows."""
    return past.structure.nodes[past.structure.end_of(name, path)].owner is None


@dataclass(frozen=True, kw_only=True)
class _ContinuingDrawer(Drawer):
    past: EncodedTables
    _is_typical = False

    def _counts(self, owner: Edge) -> Ints:
        counts = super()._counts(owner)
        if not _goes_on(self.past, owner.table, [owner.name]):
            return counts
        return (counts - child_counts(self.past.parents[owner.name], len(counts))).clip(0)

    def _sequences(self, name: str, choice: Choice | None) -> tuple[Ints, SequenceRows | None]:
        past = self.past
        path = past.structure.sequence_path(name)
        table = self.model.tables[name]
        generator = choice.generator if choice else table.generator
        if not (generator and past.sizes[name] and _goes_on(past, name, path)):
            return super()._sequences(name, choice)
        values = past.values[name] | self.given(name, generator, past)
        if choice:
            values |= choice.parent_order.places(past.structure.edges[choice.edge], past, self.rng)
        owners = past.follow(name, path)
        order = np.lexsort((values.get(table.order.column or OWNER, values[OWNER]), owners))
        return self.rows.follow(name, path), SequenceRows(values, owners).only(order[owners[order] >= 0])

    def _drop_repeats(self, name: str) -> None:
        """A new row may not repeat the key of a given one either, or come before its owner's last."""
        super()._drop_repeats(name)
        table = self.model.tables[name]
        path = self.model.structure.sequence_path(name)
        order = table.generator and table.generator.table.columns.get(table.order.column or "")
        if order and order.grid and _goes_on(self.past, name, path):
            last = np.full(self.rows.sizes[self.model.structure.end_of(name, path)] + 2, -np.inf)
            np.fmax.at(last, self.past.follow(name, path), order.quantities(self.past.values[name][order.name]))
            is_early = order.quantities(self.rows.values[name][order.name]) < last[self.rows.follow(name, path)]
            self.rows.keep(name, np.flatnonzero(~is_early))
        node = self.model.structure.nodes[name]
        drawn = (
            [one for one, column in table.generator.table.columns.items() if column.kind not in INVENTED]
            if table.generator
            else []
        )
        for names in [*table.unique, *(edge.link.columns for edge in node.edges if edge.unique)]:
            edges = edges_with(self.model, name, names)
            own = [column for column in names if column not in node.linked]
            if (
                (edges or own)
                and set(own) <= set(drawn)
                and all(_goes_on(self.past, name, [edge.name]) for edge in edges)
            ):
                both = (self.past, self.rows)
                parts = [np.concatenate([one.parents[edge.name] for one in both]) + 0.0 for edge in edges]
                is_empty = np.any([part < 0 for part in parts], axis=0)
                values = [np.concatenate([one.values[name][column] for one in both]) for column in own]
                is_kept = ~repeats_earlier([*parts, *values]) | is_empty
                self.rows.keep(name, np.flatnonzero(is_kept[self.past.sizes[name] :]))


@dataclass(kw_only=True)
class _ContinuingDecoder(RowDecoder):
    past: EncodedTables
    given: Frames

    def _fills(self, name: str) -> list[AnyFill]:
        """A tree and a count would have to cover the given rows too."""
        return [fill for fill in super()._fills(name) if not isinstance(fill, Tree | Picked | Counter)]

    def _places(self, name: str, before: int, seed: int) -> Ints:
        generator = self.model.tables[name].generator
        assert generator
        return free_places(generator.table, self.rows.sizes[name], self.given[name], seed, self.rng)

    def _own(self, name: str, before: int, seed: int) -> dict[str, pl.Series]:
        """An owner keeps its invented static columns, and its numberings go on."""
        columns = super()._own(name, before, seed)
        table = self.model.tables[name]
        path = self.model.structure.sequence_path(name)
        for numbering in self.model.numberings_of(name):
            if _goes_on(self.past, name, [numbering.edge]):
                start = numbering.first - numbering.step
                highest = np.full(self.rows.sizes[self.model.structure.edges[numbering.edge].link.to] + 2, start)
                given = self.given[name][numbering.column].fill_null(start).to_numpy()
                np.maximum.at(highest, self.past.parents[numbering.edge], given)
                columns[numbering.column] += pl.Series(highest[self.rows.parents[numbering.edge]] - start)
        if not _goes_on(self.past, name, path):
            return columns
        earlier = self.past.follow(name, path)
        owners = self.rows.follow(name, path)
        last = np.full(self.rows.sizes[self.model.structure.end_of(name, path)] + 2, -1)
        last[earlier] = np.arange(len(earlier))
        has_past = pl.Series(last[owners] >= 0, dtype=pl.Boolean)
        generator = table.generator
        for trait in (
            generator.traits if generator and generator.sequences and generator.sequences.has_later_rows else ()
        ):
            if trait in table.invented and trait in self.given[name]:
                columns[trait] = cells_at_rows(self.given[name][trait], last[owners]).zip_with(has_past, columns[trait])
        return columns

    def _column(self, name: str, column: str) -> pl.Series:
        """A new row that is no root by its depth, and has no new row above it, hangs from a given one."""
        cells = super()._column(name, column)
        edges = [edge for edge in self.model.structure.nodes[name].edges if column in edge.link.columns]
        if name not in self._before or not edges or (edge := edges[0]).role != "forest" or cells.is_empty():
            return cells
        if edge.agreement and not _goes_on(self.past, name, edge.agreement.own):
            return cells
        above = any_of_group(
            groups_of(edge, self.rows)[0], groups_of(edge, self.past)[1], np.random.default_rng(self.seed)
        )
        parents = self.rows.parents[edge.name]
        is_top = (parents == NONE) | (parents == np.arange(len(parents)))
        keys = cells_at_rows(self.given[name][edge.link.at[edge.link.columns.index(column)]], above)
        is_hung = is_top & (above != NONE) & (self.rows.values[name][depth_name(edge.name)] > 0)
        return keys.cast(cells.dtype).zip_with(pl.Series(is_hung), cells).alias(column)
