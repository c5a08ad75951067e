"""Planning the fits of one private table: one for each link that is a choice, and one for its own columns."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.association import unit_ranks
from tabtwin.columns.column import Column, Values
from tabtwin.columns.grid import Grid
from tabtwin.dataset.along_links import (
    owner_numbers,
)
from tabtwin.dataset.constraints import unique_sets
from tabtwin.dataset.matching import NONE
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.structure import Edge
from tabtwin.dataset.uniqueness import found_unique
from tabtwin.linked.codings import RANK_DECIMALS
from tabtwin.linked.context import take
from tabtwin.linked.related.choices import LAST_PLACE, PLACE, ParentOrder, Places, scores_of
from tabtwin.linked.related.own_rows import OwnRows, owners_flags
from tabtwin.linked.related.public_scales import public_scales
from tabtwin.linked.related.rows_fitting import RealRows, RowsFit, planned_fit
from tabtwin.linked.related.sources import (
    ROW_NUMBER,
    WHICH,
    ColumnSource,
    EncodedTables,
    count_name,
    most_predictive,
    parent_name,
    telling_flags,
)
from tabtwin.linked.related.tastes import comes_back, kinds_of, varies, without_rare_rows
from tabtwin.losses import lose
from tabtwin.model.learner import Learner
from tabtwin.rules.across import label_column, names_in, number_column
from tabtwin.rules.kinds import DERIVED, Columns, Order, Unique
from tabtwin.rules.language import is_total, names_of_unique
from tabtwin.rules.related import is_about, through_copies
from tabtwin.rules.selection import RuleSet, select_rules
from tabtwin.schema.from_database import with_database_rules
from tabtwin.schema.order import found_order, settled_order, sort_keys, sorted_rows
from tabtwin.schema.people import longest_history
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import INVENTED, LABELS, RowOrder, RuleChoices

MOST_LABELLED = 256  # public rows that are chosen among as labels, unless they are events
LEAST_IN_ORDER = 0.5  # the correlation of a parent's column with the order of the rows
LEAST_IN_STEP = 0.75  # of the steps, in which the order of the rows is that of the places too
SEARCHED_ROWS = 3_000
MOST_GIVEN = 18
ROWS_FOR_A_COLUMN = 50


@dataclass(frozen=True, kw_only=True)
class TablePlan:
    order: RowOrder = field(default_factory=RowOrder)
    choices: list[tuple[str, ParentOrder, RowsFit]] = field(default_factory=list)  # for each link by name
    own: RowsFit | None = None
    sources: list[ColumnSource] = field(default_factory=list)  # that only its own columns are given
    unique: list[list[str]] = field(default_factory=list)
    distinct: list[Unique] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class TablePlanner:
    name: str
    train: Dataset
    real: EncodedTables
    own: OwnRows
    sources: list[tuple[ColumnSource, Column]]
    columns: dict[str, Columns]  # of every table
    learner: Learner
    target: str | None

    @property
    def _edges(self) -> list[Edge]:
        return self.train.structure.nodes[self.name].edges

    def planned(self, rng: Rng) -> TablePlan:
        path = self.train.structure.sequence_path(self.name)
        owners = owner_numbers(self.real.follow(self.name, path) if path else np.full(self.real.sizes[self.name], NONE))
        order = self._order(owners) if len(path) < 2 else RowOrder()
        given = {source.name: source.of(self.name, self.real) for source, _ in self.sources}
        is_lookup = self.train.structure.nodes[self.name].lookup  # whose rows keep those parents that are fixed
        edges = [edge for edge in self._edges if edge.role == "choice" and not edge.mirrors]
        edges = [edge for edge in edges if not (is_lookup and self._is_fixed(edge))]
        has_borrowed = order.column and self.own.table.layout.composite_of(order.column)
        rows = sorted_rows(self.own.table if has_borrowed else self.train.tables[self.name], order, owners)
        labels = {source.name: given[source.name] for source, _ in self.sources if source.column == WHICH}
        scales = public_scales(self.own.columns, self.own.observed, labels, self.learner.marginal_settings)
        timing = scales[order.column].source if order.column in scales else None
        leading = next((edge for edge in edges if self._orders_rows(edge, order, timing, owners, rows)), None)
        parent_orders = {
            edge.name: self._parent_order(edge, given, order, orders_rows=edge is leading) for edge in edges
        }
        places = {edge.name: parent_orders[edge.name].places(edge, self.real, rng) for edge in edges}
        if leading:
            rows = np.lexsort((places[leading.name][PLACE], owners))
        rows = rows[Sequences.of(owners[rows]).positions < longest_history(owners, self.learner.min_count)]
        base = RealRows(
            cells=self.own.table.with_rows(self.own.table.frame[rows])
            if self.own.table.frame.width
            else self.own.table,
            observed=self.own.observed.with_values(given).take(rows),
            columns={},
            given=[],
            owners=owners[rows],
            order=RowOrder(),
            within=RuleSet(),
        )
        unique = self._unique(order)
        choices = []
        for edge in edges:
            chosen = self._choice_rows(
                base,
                edge,
                parent_orders[edge.name].sort_by,
                take(places[edge.name], rows),
                rng,
                orders_rows=edge is leading,
            )
            if self._is_fixed(edge) and edge is not leading and _is_among(edge, unique):
                is_distinct = _are_distinct(chosen.observed.values[PLACE], base.owners)
                chosen = replace(chosen, distinct=[Unique.of([PLACE])] * is_distinct)
            choices.append((edge.name, parent_orders[edge.name], planned_fit(chosen, self.learner, rng)))
        plan = TablePlan(order=order, choices=choices, unique=unique)
        if not self.own.columns:
            return plan
        own = self._own_rows(replace(base, order=RowOrder() if leading else order, scales=scales), rows, plan.unique)
        distinct = self._distinct(plan.unique, own.within.unique)
        own, sources = self._with_taste(replace(own, within=replace(own.within, unique=[])), edges, rows)
        fit = planned_fit(own, self.learner, rng)
        rules = [*own.within.built, *own.within.checked, *fit.fitter.across.rules, *fit.fitter.across.occurrences]
        structural = {name for name in [*own.columns, *given] if name.startswith(DERIVED)}
        texts = [rule.text for rule in rules if structural.isdisjoint([rule.column, *rule.inputs])]
        return replace(
            plan, own=fit, sources=sources, distinct=distinct, rules=[*texts, *(rule.text for rule in distinct)]
        )

    def _distinct(self, declared: list[list[str]], found: list[Unique]) -> list[Unique]:
        """The unique rules on drawn columns alone, if a row that repeats can be drawn again."""
        drawn = {name for name in self._drawn_columns if not name.startswith(DERIVED)}
        found = [rule for rule in found if set(rule.columns) <= drawn and set(rule.columns) not in map(set, declared)]
        if self.train.structure.nodes[self.name].has_independent_rows:
            return [*(Unique.of(names) for names in declared if set(names) <= drawn), *found]
        for rule in found:
            text = f"The real rows keep {rule.text}. The twin's are drawn parent by parent, and may break it."
            lose("rules", text, columns=rule.columns)
        return []

    @property
    def _drawn_columns(self) -> set[str]:
        return {name for name, column in self.own.columns.items() if column.kind not in INVENTED}

    def _order(self, owners: Ints) -> RowOrder:
        table = self.train.tables[self.name]
        if declared := self.train.schemas[self.name].own.order:
            return settled_order(table, replace(self.own.schema, order=declared), owners) or RowOrder()
        order = RowOrder()
        if owners.max() + 1 < len(owners) and self.own.table.frame.width:
            order = found_order(self.own.table, self.own.schema, owners)
            order = order if order.column in table.frame.columns else RowOrder()
        if not self._counter:
            return order
        rows = sorted_rows(table, RowOrder(self._counter), owners)
        is_in_step = (
            order.column and (np.diff(sort_keys(table, order.column)[rows])[np.diff(owners[rows]) == 0] >= 0).all()
        )
        return order if is_in_step else RowOrder(self._counter)

    @property
    def _counter(self) -> str | None:
        """The column that numbers each owner's rows."""
        owner = self.train.structure.nodes[self.name].owner
        return next((one.column for one in self.own.numberings if owner and one.edge == owner.name), None)

    def _is_fixed(self, edge: Edge) -> bool:
        return self.train.structure.nodes[edge.link.to].has_fixed_rows

    def _known_before(self, edge: Edge) -> list[Column]:
        earlier = [one.name for one in self._edges[: self._edges.index(edge)]]
        return [column for source, column in self.sources if source.path[0] in earlier and source.summary != "has"]

    def _parent_order(self, edge: Edge, given: Values, order: RowOrder, *, orders_rows: bool) -> ParentOrder:
        """Places are sorted to go with the order of the rows, and ranks to go with what is known."""
        if self.train.structure.nodes[edge.link.to].lookup:  # its quantities are new, and would move the places
            return ParentOrder(sort_by=None, by_place=True)
        if self._is_fixed(edge) or orders_rows:
            times = [sort_keys(self.train.tables[self.name], order.column)] if order.column else []
            return ParentOrder(sort_by=self._most_alike(edge, times, least=LEAST_IN_ORDER), by_place=True)
        known = [given[column.name] for column in self._known_before(edge)]
        least = 3 / min(self.real.sizes[self.name], SEARCHED_ROWS) ** 0.5
        return ParentOrder(sort_by=self._most_alike(edge, known, least=least) or count_name(edge.name), by_place=False)

    def _most_alike(self, edge: Edge, others: list[Floats], *, least: float) -> str | None:
        """The parent's column that goes most with any of these."""
        parents = self.real.parents[edge.name]
        rows = np.flatnonzero(parents != NONE)
        rows = rows[:: len(rows) // SEARCHED_ROWS + 1]
        names = [name for name, column in self.columns[edge.link.to].items() if column.kind not in INVENTED]
        if not (others and names and len(rows)):
            return None
        own = unit_ranks([self.real.values[edge.link.to][name][parents[rows]] for name in names])
        strengths = np.abs(own @ unit_ranks([other[rows] for other in others]).T).max(axis=1)
        return names[int(strengths.argmax())] if strengths.max() > least else None

    def _orders_rows(self, edge: Edge, order: RowOrder, timing: str | None, owners: Ints, rows: Ints) -> bool:
        """Whether an owner's rows go through the parents in turn, as a student's results do through assessments.

        `timing` is the source that sets the scale of their times.
        """
        is_shared = not self.train.structure.nodes[edge.link.to].scales
        if self._counter or not (self._is_fixed(edge) or (is_shared and edge.agreement)):
            return False
        parent_order = self._parent_order(edge, {}, order, orders_rows=True)
        places = Places(edge, parent_order.sort_by, self.real).of(self.real.parents[edge.name])
        steps = np.diff(places[rows])[np.diff(owners[rows]) == 0]
        if not (self._is_fixed(edge) or parent_order.sort_by):  # new rows are in no order of their own
            return False
        if not len(steps) or np.isnan(places).any() or not _are_distinct(places, owners):
            return False
        sets_time = any(source.name == timing and source.path == [edge.name] for source, _ in self.sources)
        return sets_time or bool((steps > 0).mean() >= LEAST_IN_STEP)

    def _choice_rows(
        self, base: RealRows, edge: Edge, sort_by: str | None, values: Values, rng: Rng, *, orders_rows: bool
    ) -> RealRows:
        places = values[PLACE]
        if not edge.empty_share:  # a split by people may have emptied it
            filled = places[~np.isnan(places)]
            places = np.where(np.isnan(places), rng.choice(filled, len(places)) if len(filled) else 0.0, places)
        column = number_column(PLACE, Grid(0 if LAST_PLACE in values else RANK_DECIMALS))
        given = self._known_before(edge)
        within = RuleSet()
        count = self.real.sizes[edge.link.to]
        kinds = {}
        if LAST_PLACE in values and (edge.agreement or orders_rows):
            given = [*given, number_column(LAST_PLACE, Grid(0))]
            within = RuleSet([Order.between(column, given[-1], strict=False)])
        elif self._is_fixed(edge) and (count <= MOST_LABELLED or varies(base.owners, places)):
            column = label_column(PLACE, count)
            kinds[PLACE] = self._kinds(edge)[np.argsort(scores_of(edge, sort_by, self.real), kind="stable")]
            places = without_rare_rows(base.observed.with_values(places), kinds[PLACE], self.learner.min_count, rng)
        return replace(
            base,
            observed=base.observed.with_values(base.observed.values | values | {PLACE: places}),
            columns={PLACE: column},
            given=given,
            order=RowOrder(PLACE if orders_rows else None),
            within=within,
            choices=RuleChoices(discover=False),
            kinds=kinds,
        )

    def _kinds(self, edge: Edge) -> Ints:
        """Only a public table's labels are the same in the twin."""
        parent = edge.link.to
        is_public = self.train.structure.nodes[parent].public
        names = [name for name, column in self.columns[parent].items() if is_public and column.kind in LABELS]
        return kinds_of((self.real.values[parent][name] for name in names), self.real.sizes[parent])

    def _with_taste(self, own: RealRows, edges: list[Edge], rows: Ints) -> tuple[RealRows, list[ColumnSource]]:
        """With the link to the largest public table that people come back to, as the label of the rows' events."""
        edges = [edge for edge in edges if self.train.structure.nodes[edge.link.to].public]
        for edge in sorted(edges, key=lambda edge: -self.real.sizes[edge.link.to]):
            source = ColumnSource(name=parent_name(edge.name) + ROW_NUMBER, path=[edge.name], column=ROW_NUMBER)
            parents = source.of(self.name, self.real)[rows]
            if comes_back(own.owners, parents):
                observed = own.observed.with_values(own.observed.values | {source.name: parents})
                given = [*own.given, number_column(source.name)]
                return replace(own, observed=observed, given=given, kinds={source.name: self._kinds(edge)}), [source]
        return own, []

    def _unique(self, order: RowOrder) -> list[list[str]]:
        structure = self.train.structure
        named = self.own.columns | {name: number_column(name) for name in structure.nodes[self.name].linked}
        declared = [names_of_unique(text, named) for text in self.train.schemas[self.name].own.rules.keep]
        sets = [
            structure.nodes[self.name].primary_key,
            *(edge.link.at for edge in structure.into(self.name)),
            *declared,
        ]
        # The other sets of a database are kept by repairing rows, which loses none.
        known = {
            name for edge in self._edges if edge.role in ("owner", "choice", "implied") for name in edge.link.columns
        }
        sets += [
            names
            for names in unique_sets(self.train.tables[self.name])
            if not known.isdisjoint(names) and set(names) <= {*known, *self.own.columns}
        ]
        choices = self.train.schemas[self.name].own.rules
        if choices.discover:
            frame = self.train.tables[self.name].frame
            # An owner's times are kept apart by their gaps.
            own = [name for name in frame.columns if name in self._drawn_columns - {order.column, *choices.off}]
            off = [set(names_of_unique(text, named)) for text in choices.off if text not in frame]
            for names in found_unique(self.train, self.name, own):
                is_new = set(names) not in off and not any(one and set(one) <= set(names) for one in sets)
                sets += [names] * is_new
        return [list(names) for names in dict.fromkeys(map(tuple, sets)) if names]

    def _own_rows(self, base: RealRows, rows: Ints, unique: list[list[str]]) -> RealRows:
        given = [column for source, column in self.sources if source.summary != "has"]
        values = base.observed.values | take(self.own.observed.values, rows)
        flags = owners_flags(self.own.columns, values, base.owners)
        values |= flags
        own = {name: label_column(name, 2) for name in flags} | self.own.columns
        columns = {column.name: column for column in given} | own
        choices = self._choices(columns)
        names = [column.name for column in given]
        searched = base.observed.with_values(values | take(self.own.with_rare_labels, rows))
        within = select_rules(searched, columns, choices, least=self.learner.min_count, given=names)
        node = self.train.structure.nodes[self.name]
        owned = set(node.owner.link.columns) if node.owner else set()
        rests = [[name for name in names if name not in owned] for names in unique if owned and owned <= set(names)]
        needed = {name for rule in within.all for name in names_in(rule)} | {one.source for one in base.scales.values()}
        return replace(
            base,
            observed=base.observed.with_values(values),
            columns=own,
            given=self._with_labels_had(self._given(values, needed), values, base.owners),
            within=within,
            choices=choices,
            distinct=[Unique.of(rest) for rest in rests if rest and set(rest) <= self._drawn_columns],
            target=self.target if self.target in self.own.columns else None,
        )

    def _given(self, values: Values, needed: set[str]) -> list[Column]:
        """A private table has new rows in the twin, and a few real ones can teach only a few columns' effects."""
        structure = self.train.structure
        by_table: dict[str, list[Column]] = defaultdict(list)
        for source, column in (pair for pair in self.sources if pair[0].summary != "has"):
            by_table[structure.end_of(self.name, source.path)].append(column)
        given = []
        for name, own in by_table.items():
            node = structure.nodes[name]
            most = len(own) if node.public or node.scales else self.real.sizes[name] // ROWS_FOR_A_COLUMN
            kept = [column for column in own if node.lookup and column.grid is None]  # a lookup's are the real ones
            others = [column for column in own if not (node.lookup and column.grid is None)]
            given += [*kept, *most_predictive(others, self.own.columns, values, needed, most)]
        return most_predictive(given, self.own.columns, values, needed, MOST_GIVEN)

    def _with_labels_had(self, given: list[Column], values: Values, owners: Ints) -> list[Column]:
        flags = [column for source, column in self.sources if source.summary == "has"]
        return [*given, *telling_flags(flags, given, self.own.columns, values, owners)]

    def _choices(self, columns: Columns) -> RuleChoices:
        """Without the rules that are kept elsewhere."""
        definition = self.train.tables[self.name].layout.definition
        choices = with_database_rules(self.train.schemas[self.name].own.rules, definition, self.own.schema.columns)

        def is_left(text: str) -> bool:
            is_unique = text.strip().lower().startswith(("unique(", "unique ("))
            return not (is_total(text) or is_unique or is_about(text, self.own.copies))

        off = [
            text
            for text in choices.off
            if is_left(text) and (text in columns or text not in self.train.tables[self.name].frame)
        ]
        keep = [through_copies(text, self.own.copies) for text in choices.keep if is_left(text)]
        return replace(choices, keep=keep, off=off)


def _is_among(edge: Edge, unique: list[list[str]]) -> bool:
    return any(set(edge.link.columns) <= set(names) for names in unique)


def _are_distinct(places: Floats, owners: Ints) -> bool:
    return not Unique.of(["owner", "place"]).broken({"owner": owners + 0.0, "place": places}, {}).any()
