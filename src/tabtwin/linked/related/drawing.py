"""Drawing related tables as numbers, parents first. A link is a row's place, so none can lead nowhere."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.column import PresenceCodec, Values
from tabtwin.columns.grid import Grid
from tabtwin.errors import about_table
from tabtwin.linked.related.assignment import any_of_group, dealt, repeats_earlier, without_clashes
from tabtwin.linked.related.choices import LAST_PLACE, PLACE, Choice, Places, by_quotas, groups_of
from tabtwin.linked.related.model import RelatedModel
from tabtwin.linked.related.rows_model import RowsModel
from tabtwin.linked.related.sources import Rows, count_name, depth_name
from tabtwin.linked.typed_rows import run_name
from tabtwin.model.requests import Conditions, Request
from tabtwin.model.sampling import accepted_rows, requested_rows
from tabtwin.model.uniqueness import UniqueRows
from tabtwin.rules.kinds import Formula, Unique, derived
from tabtwin.schema.related.along_links import (
    at_rows,
    child_sums,
)
from tabtwin.schema.related.forests import roots_of
from tabtwin.schema.related.matching import NONE
from tabtwin.schema.related.structure import Edge
from tabtwin.schema.spec import INVENTED

OWNER = derived("owner")  # a number for each row's owner; a row with none has its own
SEQUENCE = derived("sequence")  # rows that share it were drawn together, and share their traits


@dataclass(frozen=True)
class Drawer:
    model: RelatedModel
    rows: Rows
    rng: Rng
    distinct: Mapping[str, list[Unique]] = field(default_factory=dict)  # for each table of independent rows
    request: Request = field(default_factory=Request)  # on the people
    first_person: int = 0  # the place in the whole sample

    def draw(self, sizes: dict[str, int]) -> None:
        """These tables, with so many rows that have no owner."""
        nodes = self.model.structure.nodes
        for name, size in sizes.items():
            request = self.request if name == self.model.structure.person else Request()
            if size and (self.distinct.get(name) or request.conditions or request.balanced):
                self._draw_requested(name, size, request)
            else:
                self.draw_table(name, size)
            self._drop_repeats(name)
        for name in sizes:
            for edge in nodes[name].edges:
                if edge.role in ("late", "forest", "root"):
                    self.rows.parents[edge.name] = self._late(edge) if edge.role == "late" else self._above(edge)
        for name in reversed(sizes):
            self._add_up(name)

    def draw_table(self, name: str, size: int) -> None:
        """Its parents and its own columns."""
        self._plan_rows(name, size)
        choices = {choice.edge: choice for choice in self.model.members[name].choices}
        for edge in self.model.structure.nodes[name].edges:
            if edge.role == "implied" and edge.agreement:
                self.rows.parents[edge.name] = self.rows.follow(name, edge.agreement.own)
            elif edge.role == "choice":
                self._choose(edge, choices.get(edge.name))
        self._draw_columns(name)

    def _draw_requested(self, name: str, size: int, request: Request) -> None:
        """By rejection, as for a lone table. A row's parents are accepted or turned away with it."""
        model = self.model.members[name].model
        assert model
        parents = {derived("parent", edge.name): edge.name for edge in self.model.structure.nodes[name].edges}

        def candidates(count: int) -> tuple[Values, Floats]:
            rows = self.rows.copy()
            replace(self, rows=rows).draw_table(name, count)
            chosen = {column: rows.parents[edge] + 0.0 for column, edge in parents.items() if edge in rows.parents}
            return rows.values[name] | chosen, np.ones(rows.sizes[name])

        def matching(count: int, rng: Rng, conditions: Conditions) -> Values:
            return accepted_rows(candidates, model.table, count, rng, conditions)

        unique = UniqueRows(self.distinct[name]) if self.distinct.get(name) else None
        with about_table(name):
            values = requested_rows(matching, request, self.first_person + np.arange(size), unique, self.rng)
        for column in parents.keys() & values.keys():
            self.rows.parents[parents[column]] = values.pop(column).astype(np.int64)
        self.rows.sizes[name] = size
        self.rows.values[name] = values | {OWNER: np.arange(size) + 1.0, SEQUENCE: np.arange(size) + 0.0}

    def _plan_rows(self, name: str, ownerless: int) -> None:
        owner = self.model.structure.nodes[name].owner
        parents = np.full(ownerless, NONE)
        if owner:
            counts = self.rows.values[owner.link.to][count_name(owner.name)].astype(np.int64)
            counts = counts.clip(0, 1 if owner.unique else None) * self._can_draw(name)
            parents = np.append(np.repeat(np.arange(len(counts)), counts), parents)
            self.rows.parents[owner.name] = parents
        self.rows.sizes[name] = len(parents)
        if owner:
            parents = self.rows.follow(name, self.model.structure.sequence_path(name))
        self.rows.values[name] = {OWNER: np.cumsum((np.diff(parents, prepend=NONE) != 0) | (parents == NONE)) + 0.0}

    def _can_draw(self, name: str) -> bool:
        return self.model.members[name].rows > 0

    def _drawn(self, name: str, model: RowsModel, extra: Values) -> Values:
        """Rows that cannot keep the rules are dropped."""
        wanted = {column.name for column in model.given}
        given = {one.name: one.of(name, self.rows) for one in self.model.members[name].sources if one.name in wanted}
        drawn, kept = model.draw(self.rows.values[name][OWNER].astype(np.int64), given | extra, self.rng)
        self.rows.keep(name, kept)
        return drawn.values | {SEQUENCE: drawn.owners + 0.0}

    def _choose(self, edge: Edge, choice: Choice | None) -> None:
        name = edge.table
        if choice is None or not self.rows.sizes[name]:
            self.rows.parents[edge.name] = np.full(self.rows.sizes[name], NONE)
            return
        if choice.way.by_place:
            places = self._drawn(name, choice.model, {LAST_PLACE: Places(edge, choice.way.sort_by, self.rows).last})[
                PLACE
            ]
            chosen = Places(edge, choice.way.sort_by, self.rows).rows_at(places)
        else:
            chosen = by_quotas(
                edge, choice.way.sort_by, self._drawn(name, choice.model, {})[PLACE], self.rows, self.rng
            )
        chosen, is_wrong = without_clashes(
            chosen, *groups_of(edge, self.rows), lambda own: self._clashes(edge, own), self.rng
        )
        self.rows.parents[edge.name] = np.where(is_wrong, NONE, chosen)
        if not edge.empty_share:
            self.rows.keep(name, np.flatnonzero(self.rows.parents[edge.name] != NONE))

    def _clashes(self, edge: Edge, chosen: Ints) -> Bools:
        parents = self.rows.parents | {edge.name: chosen}
        is_wrong = repeats_earlier([chosen]) if edge.unique else np.zeros(len(chosen), bool)
        for other in edge.differs_from:
            is_wrong |= parents[other] == chosen
        for names in self.model.members[edge.table].unique:
            edges = self._edges_of(edge.table, names)
            is_links = set(names) <= {column for one in edges for column in one.link.columns}
            if is_links and edge in edges and all(one.name in parents for one in edges):
                is_wrong |= repeats_earlier([parents[one.name] for one in edges])
        return np.asarray(is_wrong & (chosen != NONE))

    def _edges_of(self, name: str, columns: list[str]) -> list[Edge]:
        edges = self.model.structure.nodes[name].edges
        return [
            edge
            for edge in edges
            if edge.role in ("owner", "choice", "implied") and not set(edge.link.columns).isdisjoint(columns)
        ]

    def _draw_columns(self, name: str) -> None:
        member = self.model.members[name]
        if member.model and self.rows.sizes[name]:
            drawn = self._drawn(name, member.model, {})
            self.rows.values[name] |= drawn
        else:
            undrawn = member.model.table.columns if member.model else map(count_name, self._counted(name))
            self.rows.values[name] |= {column: np.zeros(self.rows.sizes[name]) for column in [*undrawn, SEQUENCE]}

    def _drop_repeats(self, name: str) -> None:
        for names in self.model.members[name].unique:
            parts = [self.rows.parents[edge.name] + 0.0 for edge in self._edges_of(name, names)]
            own = [
                self._key_values(name, column)
                for column in names
                if column not in self.model.structure.nodes[name].linked
            ]
            if parts or own:
                is_empty = np.isnan(sum(own, np.zeros(self.rows.sizes[name]))) | np.any(
                    [part < 0 for part in parts], axis=0
                )
                self.rows.keep(name, np.flatnonzero(~repeats_earlier([*parts, *own]) | is_empty))

    def _counted(self, name: str) -> list[str]:
        return [edge.name for edge in self.model.structure.into(name)]

    def _key_values(self, name: str, column: str) -> Floats:
        """Numbers that are equal where the column's values will be."""
        model = self.model.members[name].model
        values = self.rows.values[name]
        if model is None or column not in model.table.columns:  # a counter
            return np.arange(self.rows.sizes[name]) + 0.0
        if model.table.columns[column].kind not in INVENTED:
            return values[column]
        if column in model.sequences.traits:
            return values[SEQUENCE]
        return values.get(run_name(column), np.arange(self.rows.sizes[name]) + 0.0)

    def _late(self, edge: Edge) -> Ints:
        groups, parent_groups = groups_of(edge, self.rows)
        chosen = any_of_group(groups, parent_groups, self.rng)
        chosen[self.rng.random(len(chosen)) < edge.empty_share] = NONE
        chosen, is_wrong = without_clashes(
            chosen, groups, parent_groups, lambda own: self._clashes(edge, own), self.rng
        )
        if edge.empty_share:
            return np.where(is_wrong, NONE, chosen)
        # Other rows point at these by now, so one whose group is empty cannot be dropped.
        return np.where(chosen == NONE, any_of_group(0 * groups, 0 * parent_groups, self.rng), chosen)

    def _above(self, edge: Edge) -> Ints:
        """Each row's parent is one level up, so there is no loop."""
        rows = np.arange(self.rows.sizes[edge.table])
        if edge.role == "root" and edge.agreement:
            above = roots_of(self.rows.parents[edge.agreement.own[0]])
            return above if edge.loops else np.where(above == rows, NONE, above)
        values = self.rows.values[edge.table]
        if not len(rows):
            return rows
        levels, level = np.unique(
            np.array([groups_of(edge, self.rows)[0], values[depth_name(edge.name)]]), axis=1, return_inverse=True
        )
        is_top = np.diff(levels[0], prepend=-np.inf) != 0
        above = dealt(level - 1, rows + 0.0, level, rows + 0.0, values[count_name(edge.name)], self.rng)
        return np.where(is_top[level], rows if edge.loops else NONE, above)

    def _add_up(self, name: str) -> None:
        """Totals, and then the formulas that use them."""
        member = self.model.members[name]
        if not (member.totals and member.model):
            return
        values = self.rows.values[name]
        columns = member.model.table.columns
        for rule in member.totals:
            children = self.model.structure.edges[rule.edge].table
            terms = np.prod(
                [np.ones(self.rows.sizes[children]), *(self._numbers(children, one) for one in rule.factors)], axis=0
            )
            values[rule.column] = _rounded(
                child_sums(terms, self.rows.parents[rule.edge], self.rows.sizes[name]), columns[rule.column].grid
            )
        totals = {rule.column for rule in member.totals}
        for formula in member.model.sequences.first.rules.built:
            if isinstance(formula, Formula) and formula.column not in totals and set(formula.inputs) <= columns.keys():
                computed = _rounded(formula.compute(values, columns), columns[formula.column].grid)
                values[formula.column] = np.where(
                    np.isnan(computed + values[formula.column]), values[formula.column], computed
                )

    def _numbers(self, name: str, column: str) -> Floats:
        member = self.model.members[name]
        for rule in member.copies:
            if rule.column == column:
                end = self.model.structure.end_of(name, rule.path)
                return at_rows(self._numbers(end, rule.source), self.rows.follow(name, rule.path))
        if member.model is None or column not in member.model.table.columns:
            return member.stored.frame[column].cast(float).to_numpy()
        codec = member.model.table.columns[column].codec
        assert not isinstance(codec, PresenceCodec)
        return codec.decode(self.rows.values[name][column]).cast(float).to_numpy()


def _rounded(values: Floats, grid: Grid | None) -> Floats:
    return Grid(grid.decimals if grid else None).snap(values)
