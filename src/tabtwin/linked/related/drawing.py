"""Drawing related tables as numbers, parents first. A link is a row's place, so none can lead nowhere."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.dataset.along_links import (
    at_rows,
)
from tabtwin.dataset.matching import NONE
from tabtwin.dataset.structure import Edge
from tabtwin.errors import about_table
from tabtwin.linked.context import take
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.model import FittedModel
from tabtwin.linked.related.assignment import with_all_chosen, without_clashes
from tabtwin.linked.related.balancing import balance
from tabtwin.linked.related.choices import LAST_PLACE, PLACE, Choice, Places, by_quotas, groups_of
from tabtwin.linked.related.covering import cover, with_parents_in_use
from tabtwin.linked.related.late_links import late_parents
from tabtwin.linked.related.mirrors import mirror, pair_rows
from tabtwin.linked.related.redrawing import (
    rows_by_owner,
    rows_of_owners,
    with_owners_from,
)
from tabtwin.linked.related.repeats import clashes, repeating_rows
from tabtwin.linked.related.requests import people_model, public_choices
from tabtwin.linked.related.sources import OWNER, SEQUENCE, EncodedTables, count_name, parent_name
from tabtwin.linked.related.totals import add_up
from tabtwin.linked.sequence_protocol import SequenceRows
from tabtwin.linked.typed_rows import run_name
from tabtwin.losses import lose
from tabtwin.model.requests import Conditions, Request
from tabtwin.model.sampling import accepted_rows, requested_rows
from tabtwin.model.uniqueness import UniqueRows
from tabtwin.rules.kinds import Unique, derived
from tabtwin.schema.sequences import Sequences

LEAST_GAIN = 0.1  # of the rows that are lacking, for another draw to be worth its time
NEARLY_ALL = 0.9  # of the real rows
FEW_ROWS = 20
START = derived("start")  # of a candidate person's rows, among those of all candidates
LENGTH = derived("length")


@dataclass(frozen=True)
class Drawer:
    model: FittedModel
    rows: EncodedTables
    rng: Rng
    distinct: Mapping[str, list[Unique]] = field(default_factory=dict)  # for each table of independent rows
    request: Request = field(default_factory=Request)  # on the people
    first_person: int = 0  # the place in the whole sample

    def draw(self, sizes: dict[str, int]) -> None:
        """These tables, with so many rows that have no owner."""
        nodes = self.model.structure.nodes
        for name, size in sizes.items():
            self._draw_rows(name, size)
            self._drop_repeats(name)
            self._settle(name)
        for name in sizes:
            for edge in nodes[name].edges:
                if edge.role in ("late", "forest", "root", "peer") and not nodes[name].lookup:
                    self.rows.parents[edge.name] = late_parents(self.model, self.rows, edge, self.rng)
        for name in reversed(sizes):
            add_up(self.model, self.rows, name)

    def _settle(self, name: str) -> None:
        """Give the drawn rows the shape of the real table, before any other table follows them."""
        member = self.model.tables[name]
        if self._is_typical:
            balance(self.model, self.rows, name, self.distinct.get(name, []), self.rng)
        if self._shows_all:
            cover(self.model, self.rows, name, self.distinct.get(name, []), self.rng)
        if member.roles and self._is_typical and self.rows.sizes[name]:
            self.rows.values[name] |= member.roles.held(self.rows.values[name], self.rng, each_once=self._shows_all)
        for column, kind in member.kinds.items():
            values = self.rows.with_parents(name)
            self.rows.values[name][column] = kind.confined(values[column], values, self.rng)
        if member.common:
            member.common.place(self.rows, name, member.rows)
        for edge in self.model.structure.nodes[name].edges:
            if edge.mirrors:
                mirror(self.rows, edge, member.mirrored)

    def _draw_rows(self, name: str, size: int) -> None:
        structure = self.model.structure
        request = self.request if name == structure.people_table else Request()
        size = self.rows.sizes[structure.person] if name != structure.person and request.asks else size
        if size and (self.distinct.get(name) or request.asks):
            self._draw_requested(name, size, request)
        else:
            self._draw_whole(name, size)

    @property
    def _is_typical(self) -> bool:
        """Whether the people are any, so that they have as many children as the real ones."""
        return not self.request.asks

    @property
    def _shows_all(self) -> bool:
        """Whether these people must show all that is in use. The first block does that for the others."""
        return self._is_typical and not self.first_person

    def _draw_whole(self, name: str, size: int) -> None:
        """An owner who lost rows, to a rule or a key, is drawn again while that helps."""
        self.plan_rows(name, size)
        planned = self.rows.with_parents(name)
        self.choose_parents(name)
        # Parents that take one row each, or that pair the rows, are dealt out once.
        edges = self.model.structure.nodes[name].edges
        keeps_parents = any((edge.unique and edge.role == "choice") or edge.mirrors for edge in edges)
        planned = self.rows.with_parents(name) if keeps_parents else planned
        self._draw_columns(name)
        wanted = rows_by_owner(planned, 1)
        for _ in range(self.model.tables[name].redraws):
            self._drop_repeats(name)
            drawn = self.rows.with_parents(name)
            have = rows_by_owner(drawn, len(wanted))
            if (have == wanted).all():
                return
            again = replace(
                self, rows=self.rows.with_table(name, take(planned, rows_of_owners(planned, have < wanted)))
            )
            values = again.drawn_anew(name, keeps_parents=keeps_parents)
            gains = (rows_by_owner(values, len(wanted)) - have).clip(0)
            if gains.any():
                self.rows.set_with_parents(name, with_owners_from(drawn, values, gains > 0))
            if gains.sum() < LEAST_GAIN * (wanted - have).sum() and (have + gains)[wanted > 0].all():
                break
        if self.rows.sizes[name] < min(NEARLY_ALL * wanted.sum(), wanted.sum() - FEW_ROWS):
            lose("rows", f"Table {name!r} is short of rows, since many that were drawn broke its rules.", table=name)

    def drawn_anew(self, name: str, *, keeps_parents: bool) -> Values:
        if not keeps_parents:
            self.choose_parents(name)
        self._draw_columns(name)
        self._drop_repeats(name)
        return self.rows.with_parents(name)

    def draw_table(self, name: str, size: int) -> None:
        self.plan_rows(name, size)
        self.choose_parents(name)
        self._draw_columns(name)

    def choose_parents(self, name: str) -> None:
        choices = {choice.edge: choice for choice in self.model.tables[name].choices}
        common = self.model.tables[name].common
        for edge in self.model.structure.nodes[name].edges:
            if common and edge.name in common.parents and edge.role != "forest":
                self.rows.parents[edge.name] = np.resize(common.parents[edge.name], self.rows.sizes[name])
            elif edge.role == "implied" and edge.agreement:
                self.rows.parents[edge.name] = self.rows.follow(name, edge.agreement.own)
            elif edge.mirrors:
                pair_rows(self.rows, edge, self.rng)
            elif edge.role == "choice":
                self._choose(edge, choices.get(edge.name))

    def _draw_requested(self, name: str, size: int, request: Request) -> None:
        """By rejection, as for a lone table. A row's parents are accepted or turned away with it.

        Where a person has several rows of the table, all of them must meet the conditions.
        """
        generator = self.model.tables[name].generator
        assert generator
        owner = self.model.structure.nodes[name].owner
        chosen = public_choices(self.model) if request.asks else {}
        table = people_model(self.model, ()) if request.asks else generator.table
        pool: list[Values] = []

        def candidates(conditions: Conditions, count: int) -> tuple[Values, Floats]:
            drawer = replace(self, rows=self.rows.copy())
            if owner:
                drawer.draw_table(owner.link.to, count)
            drawer.draw_table(name, 0 if owner else count)
            values = drawer.rows.with_parents(name)
            values |= {own: at_rows(one.codes, drawer.rows.parents[one.edge]) for own, one in chosen.items()}
            fails = [~one.holds(values[own], table.columns[own]) for own, one in conditions.items()]
            is_unmet = np.any([np.zeros(len(values[OWNER]), bool), *fails], axis=0)
            values = take(values, np.flatnonzero(~np.isin(values[OWNER], values[OWNER][is_unmet])))
            people = Sequences.of(values[OWNER].astype(np.int64))
            places = {START: people.starts + float(sum(len(one[OWNER]) for one in pool)), LENGTH: people.lengths + 0.0}
            pool.append(values)
            return take(values, people.starts) | places, np.ones(len(people.lengths))

        def matching(count: int, rng: Rng, conditions: Conditions) -> Values:
            return accepted_rows(functools.partial(candidates, conditions), table, count, rng, conditions)

        unique = UniqueRows(self.distinct[name]) if self.distinct.get(name) else None
        with about_table(name):
            accepted = requested_rows(matching, request, self.first_person + np.arange(size), unique, self.rng)
        people = Sequences(accepted[LENGTH].astype(np.int64))
        rows = accepted[START].astype(np.int64)[people.owners] + people.positions
        values = {column: np.concatenate([one[column] for one in pool])[rows] for column in pool[0]}
        for column in values.keys() & {OWNER, SEQUENCE, *map(run_name, generator.table.columns)}:
            values[column] = np.cumsum((np.diff(values[column], prepend=0) != 0) | (people.positions == 0)) + 0.0
        self.rows.set_with_parents(name, values)
        if owner:
            self.rows.parents[owner.name] = people.owners
            self.rows.values[owner.link.to][count_name(owner.name)] = people.lengths + 0.0

    def plan_rows(self, name: str, ownerless: int) -> None:
        owner = self.model.structure.nodes[name].owner
        parents = np.full(ownerless, NONE)
        if owner:
            counts = self._counts(owner) * (self.model.tables[name].rows > 0)
            parents = np.append(np.repeat(np.arange(len(counts)), counts), parents)
            self.rows.parents[owner.name] = parents
        self.rows.sizes[name] = len(parents)
        if owner:
            parents = self.rows.follow(name, self.model.structure.sequence_path(name))
        self.rows.values[name] = {OWNER: np.cumsum((np.diff(parents, prepend=NONE) != 0) | (parents == NONE)) + 0.0}

    def _counts(self, owner: Edge) -> Ints:
        """The rows to draw for each parent."""
        counts = self.rows.values[owner.link.to][count_name(owner.name)].astype(np.int64)
        return counts.clip(0, 1 if owner.unique else None)

    def given(self, name: str, generator: TableGenerator, rows: EncodedTables) -> Values:
        wanted = {column.name for column in generator.given}
        return {one.name: one.of(name, rows) for one in self.model.tables[name].sources if one.name in wanted}

    def _sequences(self, name: str, choice: Choice | None) -> tuple[Ints, SequenceRows | None]:
        """Each planned row's owner, and the rows that those have had already."""
        return self.rows.values[name][OWNER].astype(np.int64), None

    def _drawn(self, name: str, generator: TableGenerator, extra: Values, choice: Choice | None = None) -> Values:
        """Rows that cannot keep the rules are dropped."""
        owners, past = self._sequences(name, choice)
        drawn, kept = generator.draw(owners, self.given(name, generator, self.rows) | extra, self.rng, past)
        self.rows.keep(name, kept)
        return drawn.values | {SEQUENCE: drawn.owners + 0.0}

    def _choose(self, edge: Edge, choice: Choice | None) -> None:
        name = edge.table
        if choice is None or not self.rows.sizes[name]:
            self.rows.parents[edge.name] = np.full(self.rows.sizes[name], NONE)
            return
        sort_by = choice.parent_order.sort_by
        if choice.parent_order.by_place:
            places = self._drawn(name, choice.generator, {LAST_PLACE: Places(edge, sort_by, self.rows).last}, choice)
            chosen = Places(edge, sort_by, self.rows).rows_at(places[PLACE])
            if choice.uses_all and self._is_typical and len(chosen) >= NEARLY_ALL * self.model.tables[name].rows:
                chosen = with_all_chosen(chosen, *groups_of(edge, self.rows), self.rng)
            if self._shows_all and (wanted := self.model.tables[name].in_use.get(parent_name(edge.name))) is not None:
                chosen = with_parents_in_use(chosen, wanted, self.rng)
        else:
            ranks = self._drawn(name, choice.generator, {}, choice)[PLACE]
            keeps_zeros = count_name(edge.name) in self.model.tables[edge.link.to].counts
            chosen = by_quotas(edge, sort_by, ranks, self.rows, self.rng, keeps_zeros=keeps_zeros)
        chosen, is_wrong = without_clashes(
            chosen, *groups_of(edge, self.rows), lambda own: clashes(self.model, self.rows, edge, own), self.rng
        )
        self.rows.parents[edge.name] = np.where(is_wrong, NONE, chosen)
        if not edge.empty_share:
            self.rows.keep(name, np.flatnonzero(self.rows.parents[edge.name] != NONE))

    def _draw_columns(self, name: str) -> None:
        member = self.model.tables[name]
        if member.generator and self.rows.sizes[name]:
            drawn = self._drawn(name, member.generator, {})
            self.rows.values[name] |= drawn
        else:
            undrawn = member.generator.table.columns if member.generator else map(count_name, self._counted(name))
            self.rows.values[name] |= {column: np.zeros(self.rows.sizes[name]) for column in [*undrawn, SEQUENCE]}

    def _drop_repeats(self, name: str) -> None:
        self.rows.keep(name, np.flatnonzero(~repeating_rows(self.model, self.rows, name)))

    def _counted(self, name: str) -> list[str]:
        return [edge.name for edge in self.model.structure.into(name)]
