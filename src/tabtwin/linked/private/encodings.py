"""Choosing from noisy counts how each column is best told: once for an owner, by its steps, or from an anchor."""

from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.codecs import LabelCodec, TimeCodec
from tabtwin.columns.grid import Grid
from tabtwin.dataset.reach import reachable
from tabtwin.dp.dataset import PeopleCurator, PrivateDataset, lookup_column
from tabtwin.dp.discrete import DiscreteDomain
from tabtwin.dp.families import FamilyVariable, Signal, count_of
from tabtwin.errors import TabtwinError
from tabtwin.linked.private.lookups import Groups, public_rows
from tabtwin.methods.marginals.binning import needs_tree
from tabtwin.model.private_fitting import MOST_PRIVATE_LEVELS, discrete_domain
from tabtwin.rules.kinds import DERIVED, derived
from tabtwin.schema.spec import Link

SURVEY_SHARE = 0.1  # of what is left of the budget, if every column takes one question
MOST_FOR_A_QUESTION = 0.006
CLEAR = 2.5  # noise deviations
FEWEST_HISTORIES = 6.0  # noise deviations
MOST_AGAINST = 0.2  # steps against a column's direction, for each one in it
LEAST_MOVING = 0.3  # of the steps
LEAST_AGREEING = 0.9
LEAST_GAIN = 0.7  # bits
MOST_ANCHORS = 8
MEDIAN_CELLS = 32


@dataclass(frozen=True, kw_only=True, eq=False)
class PublicParent:
    link: Link
    is_unique: bool  # an owner points at no row twice
    columns: list[tuple[Signal, bool]]  # of the public table, and whether each is a quantity
    used: FamilyVariable  # the public row of each later row
    group: Signal | None = None  # another link, which narrows the choice
    groups: Groups | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Waves:
    """An order with gaps, which is drawn by its place among the values that it has."""

    values: Floats
    step: FamilyVariable  # in the column's own units


@dataclass(frozen=True, kw_only=True, eq=False)
class Coding:
    """How one column is drawn."""

    whole: FamilyVariable  # the column as it is
    stages: list[
        FamilyVariable
    ]  # for all rows; or for first rows, and then for later ones unless those repeat the first
    same: float | None = None  # the share of the later rows that repeat the row before
    direction: int = 0  # 1 if it never falls, and -1 if it never rises
    waves: Waves | None = None
    ceiling: Signal | None = None
    lookup: PublicParent | None = None
    counted: str | None = None  # the table whose rows it counts


@dataclass
class EncodingSelection:
    people: PrivateDataset
    curator: PeopleCurator
    target: tuple[str, str] | None
    codings: dict[str, list[Coding]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        plan = self.people.plan
        self._public = {
            link.to: public_rows(self.people, link.to) for one in plan.branches.values() for link in one.lookups
        }
        for name, rows in self._public.items():
            if rows.size > MOST_PRIVATE_LEVELS:
                raise TabtwinError(
                    f"The public table {name!r} has {rows.size:,} rows; "
                    f"under a budget the limit is {MOST_PRIVATE_LEVELS:,}."
                )
        columns = sum(map(len, self.curator.domains.values()))
        self._share = self.curator.queries.ledger.left * min(SURVEY_SHARE / columns, MOST_FOR_A_QUESTION)
        self._sigma = self.curator.queries.ledger.sigma(self._share)

    def run(self) -> dict[str, list[Coding]]:
        """For each table, its columns in the order in which they are drawn. Tables of single rows come first."""
        plan = self.people.plan
        children = {
            name: sorted(plan.children(name), key=lambda child: not plan.branches[child].is_single)
            for name in plan.branches
        }
        for name in reachable([plan.root], children):
            self.codings[name] = self._of_table(name)
        for name, codings in self.codings.items():
            codings += [self._count(name, child) for child in children[name]]
        return self.codings

    def _of_table(self, name: str) -> list[Coding]:
        branch = self.people.plan.branches[name]
        domains = self.curator.domains.get(name, {})
        names = [column for column in domains if column not in branch.linked]
        names.sort(key=lambda column: (column != branch.order, (name, column) == self.target))
        variables: list[tuple[FamilyVariable, FamilyVariable]] = []
        for column in names:
            whole = FamilyVariable(table=name, column=column, domain=self._domain(name, column))
            variables.append((whole, self._anchored(whole, [one.column for one, _ in variables])))
        codings: list[Coding] = []
        anchor = next((own.anchor for whole, own in variables if whole.column == branch.order), None)
        for link in branch.lookups:
            codings.append(self._of_lookup(name, link, anchor))
        order = None
        for whole, own in variables:
            codings.append(self._over_rows(whole, own, order))
            if whole.column == branch.order and codings[-1].stages[-1].is_step:
                order = codings[-1].waves.step if codings[-1].waves else codings[-1].stages[-1]
        return codings

    def _title(self, table: str, column: str) -> str:
        return column if table.startswith(DERIVED) else f"{table}.{column}"

    def _domain(self, table: str, column: str) -> DiscreteDomain:
        domain = self.curator.domains[table][column]
        title = self._title(table, column)
        if column != self.people.plan.branches[table].order:
            return replace(discrete_domain(domain, None, finds_missing=True), name=title)
        if isinstance(domain.column.codec, LabelCodec):  # the schema lists the labels in their order
            return _whole_numbers(title, len(domain.column.codec.labels) - 1)
        return replace(discrete_domain(replace(domain, nullable=False), None, finds_missing=False), name=title)

    def _count(self, name: str, child: str) -> Coding:
        branch = self.people.plan.branches[child]
        title = "rows of a person" if child.startswith(DERIVED) else f"rows of {child}"
        domain = _whole_numbers(title, 1 if branch.is_single else branch.max_rows, least=name.startswith(DERIVED))
        whole = FamilyVariable(table=name, column=count_of(child), domain=domain)
        sizes = [
            replace(one.group, looked_up=one.groups.sizes)
            for one in (coding.lookup for coding in self.codings[child])
            if one and one.is_unique and one.group and one.groups and one.group.table != child
        ]
        return Coding(whole=whole, stages=[whole], ceiling=next(iter(sizes), None), counted=child)

    def _links_above(self, name: str) -> list[tuple[str, Link]]:
        plan = self.people.plan
        return [(table, link) for table in [name, *plan.ancestors(name)] for link in plan.branches[table].lookups]

    def _of_lookup(self, name: str, link: Link, anchor: Signal | None) -> Coding:
        branch = self.people.plan.branches[name]
        public = self._public[link.to]
        column = lookup_column(link)
        is_unique = bool(branch.key and branch.owner and set(branch.key) <= {*branch.owner.columns, *link.columns})
        columns = [(Signal(name, column, values), one.grid is not None) for one, values in public.columns]
        title = self._title(name, ", ".join(link.columns))
        used = FamilyVariable(table=name, column=column, domain=_whole_numbers(title, public.size - 1), rows="later")
        lookup = PublicParent(link=link, is_unique=is_unique and not branch.is_single, columns=columns, used=used)
        for table, other in self._links_above(name):
            is_earlier = table != name or branch.lookups.index(other) < branch.lookups.index(link)
            for to, rows in public.links:
                group = Signal(table, lookup_column(other))
                if is_earlier and to == other.to and self._agree(name, group, Signal(name, column, rows)):
                    order = anchor.looked_up if anchor and anchor.column == column else None
                    groups = Groups.of(rows, self._public[to].size, order)
                    place = derived("place", column)
                    self.curator.queries.derive(name, place, Signal(name, column, groups.places(public.size)))
                    if lookup.is_unique and order is not None and not self.people.plan.children(name):
                        self.curator.queries.sort(name, place)  # the order then follows from its anchor
                    whole = FamilyVariable(
                        table=name, column=place, domain=_whole_numbers(title, groups.sizes.max(initial=1) - 1)
                    )
                    ceiling = replace(group, looked_up=groups.sizes - 1)
                    coding = self._over_rows(whole, whole, None)
                    return replace(coding, ceiling=ceiling, lookup=replace(lookup, group=group, groups=groups))
        is_filled = any(self.curator.domains[name][one].nullable is False or one in branch.key for one in link.columns)
        levels = np.array([*range(public.size), *([] if is_filled and public.size else [np.nan])], float)
        domain = DiscreteDomain(name=title, levels=levels, doubtful_missing=public.size > 0)
        whole = FamilyVariable(table=name, column=column, domain=domain)
        return replace(self._over_rows(whole, whole, None), lookup=lookup)

    def _agree(self, name: str, first: Signal, second: Signal) -> bool:
        agreeing, differing = self.curator.queries.agreement(name, first, second, self._next_share())
        # Where the noise hides the answer, the likelier one is that two ways to one table agree.
        return bool(differing - CLEAR * self._sigma < (1 - LEAST_AGREEING) * max(agreeing + differing, 0))

    def _next_share(self) -> float:
        """A few columns take several questions, and the budget must last."""
        return min(self._share, self.curator.queries.ledger.left / 20)

    def _anchors(self, whole: FamilyVariable, earlier: list[str]) -> list[tuple[Signal, tuple[float, float]]]:
        """What a quantity may lie close to, with the bounds of each: a public row's quantity, or an earlier time."""
        name = whole.table
        codec = self.curator.domains[name][whole.column].column.codec
        anchors = []
        for table, link in self._links_above(name):
            for column, values in self._public[link.to].columns:
                if type(column.codec) is type(codec) and not np.isnan(values).all():
                    ends = (float(np.nanmin(values)), float(np.nanmax(values)))
                    anchors.append((Signal(table, lookup_column(link), values), ends))
        for table in [name, *self.people.plan.ancestors(name)] if isinstance(codec, TimeCodec) else []:
            for own, domain in self.curator.domains.get(table, {}).items():
                if (
                    isinstance(domain.column.codec, TimeCodec)
                    and domain.column.bounds
                    and (table != name or own in earlier)
                ):
                    anchors.append((Signal(table, own), domain.column.bounds))
        return anchors[:MOST_ANCHORS]

    def _anchored(self, whole: FamilyVariable, earlier: list[str]) -> FamilyVariable:
        domain = whole.domain
        is_label = isinstance(self.curator.domains[whole.table][whole.column].column.codec, LabelCodec)
        if is_label or not _is_plain_quantity(domain) or not (anchors := self._anchors(whole, earlier)):
            return whole
        queries = self.curator.queries
        first = len(domain.levels)
        starts = np.unique(np.append(np.arange(first), first + np.arange(MEDIAN_CELLS) * domain.points // MEDIAN_CELLS))
        counts = queries.histogram(whole, starts, self._next_share() / 2)[first:]
        median = _median(domain.values_at(starts[first:]), domain.end, np.where(counts > 3 * self._sigma, counts, 0))
        others = [
            replace(
                whole,
                anchor=signal,
                fill=median,
                domain=_differences(domain, domain.origin - max(high, median), domain.end - min(low, median)),
            )
            for signal, (low, high) in anchors
        ]
        return self._best(whole, median, others)

    def _best(self, plain: FamilyVariable, centre: float, others: list[FamilyVariable]) -> FamilyVariable:
        people, *gains = self.curator.queries.gains(plain, centre, others, self._next_share())
        noise = 4 * self._sigma * (len(others) + 1) ** 0.5
        return others[int(np.argmax(gains))] if max(gains) > max(LEAST_GAIN * people, CLEAR * noise) else plain

    def _over_rows(self, whole: FamilyVariable, own: FamilyVariable, order: FamilyVariable | None) -> Coding:
        """`own` is the column less its anchor, and `order` the step of the table's order."""
        branch = self.people.plan.branches[whole.table]
        domain = own.domain
        if branch.is_single or branch.max_rows == 1 or domain.is_constant:
            return Coding(whole=whole, stages=[own])
        changes = self.curator.queries.changes(own, self._next_share())
        noise = self._sigma * 2**0.5
        if changes.people < FEWEST_HISTORIES * noise:
            return Coding(whole=whole, stages=[own])
        is_order = whole.column == branch.order and own is whole and _is_plain_quantity(domain)
        first = own.within("first")
        if changes.ever < min(CLEAR * noise, LEAST_MOVING * changes.people) and not is_order:
            return Coding(whole=whole, stages=[first])
        along, against = sorted([changes.up, changes.down], reverse=True)
        is_steady = against < MOST_AGAINST * along and along > max(LEAST_MOVING * changes.people, 2 * CLEAR * noise)
        if not (is_order or (is_steady and own is whole and _is_plain_quantity(domain))):
            same = float(np.clip(changes.same / changes.people, 0, 1 - noise / changes.people / 2))
            return Coding(whole=whole, stages=[first, own.within("later")], same=same)
        direction = 1 if is_order else 0 if against > CLEAR * noise else 1 if changes.up > changes.down else -1
        span = domain.end - domain.origin
        steps = _differences(domain, -span * (direction < 1), span * (direction > -1))
        step = replace(whole, rows="later", is_step=True, domain=steps, fill=domain.origin + span / 2)
        if order and domain.grid == order.domain.grid:  # an age moves as the year does
            ageing = replace(
                step, anchor=Signal(whole.table, step_column(order)), domain=_differences(domain, -span, span)
            )
            step = self._best(step, 0.0, [ageing])
        self.curator.queries.derive(whole.table, step_column(step), step)
        if is_order and changes.same < CLEAR * noise and (waves := self._waves(whole)) is not None:
            return self._by_wave(whole, Waves(values=waves, step=step))
        return Coding(whole=whole, stages=[first, step], direction=direction)

    def _by_wave(self, order: FamilyVariable, waves: Waves) -> Coding:
        column = derived("wave", order.column)
        self.curator.queries.derive(order.table, column, Signal(order.table, order.column, among=waves.values))
        last = len(waves.values) - 1
        whole = FamilyVariable(table=order.table, column=column, domain=_whole_numbers(order.domain.name, last))
        step = replace(whole, rows="later", is_step=True, domain=_whole_numbers(order.domain.name, last, least=1))
        return Coding(whole=whole, stages=[whole.within("first"), step], direction=1, waves=waves)

    def _waves(self, order: FamilyVariable) -> Floats | None:
        """A panel that skips years must skip them in the twin too. A gap is an empty value between well-filled ones."""
        domain = order.domain
        if needs_tree(domain):
            return None
        places = np.arange(domain.points)
        share = 3 * self._next_share()
        counts = self.curator.queries.histogram(order, places, share) / self.curator.queries.ledger.sigma(share)
        is_filled = counts > CLEAR
        if is_filled.sum() < 2:
            return None
        is_between = (places > places[is_filled][0]) & (places < places[is_filled][-1])
        is_gap = is_between & ~is_filled & (np.interp(places, places[is_filled], counts[is_filled]) > CLEAR + 2)
        return domain.values_at(places[~is_gap]) if is_gap.any() else None


def step_column(variable: FamilyVariable) -> str:
    """The column that holds what is left of another after its offset."""
    return derived("less its offset", variable.column)


def _whole_numbers(name: str, most: float, *, least: float = 0) -> DiscreteDomain:
    bounds = (float(least), float(max(most, least)))
    return DiscreteDomain.of_quantity(name, levels=np.zeros(0), grid=Grid(0), bounds=bounds, doubtful_missing=False)


def _is_plain_quantity(domain: DiscreteDomain) -> bool:
    """Codes for missing cannot be subtracted from."""
    return domain.points > 1 and bool(np.isnan(domain.levels).all())


def _differences(domain: DiscreteDomain, low: float, high: float) -> DiscreteDomain:
    grid = Grid(domain.grid.decimals, 1 if domain.grid.calendar else domain.grid.step)
    return DiscreteDomain.of_quantity(
        domain.name, levels=domain.levels, grid=grid, bounds=(low, high), doubtful_missing=domain.doubtful_missing
    )


def _median(starts: Floats, end: float, counts: Floats) -> float:
    below = np.append(0, np.cumsum(counts + 1e-9))
    return float(np.interp(below[-1] / 2, below, np.append(starts, end)))
