"""Spending the budget column by column, each given those before it, while people are simulated to match."""

import functools
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.dataset.declared_families import FamilyPlan
from tabtwin.dp.dataset import lookup_column
from tabtwin.dp.design import FeatureEncoding
from tabtwin.dp.families import POSITION, ROWS_LEFT, FamilyRows, FamilyVariable, Signal, count_of, of_people
from tabtwin.dp.family_queries import FamilyQueries
from tabtwin.linked.private.arrivals import Arrivals, Uses, period_starts
from tabtwin.linked.private.bins import FINEST_SHARE, NoisyBins, encoding_for
from tabtwin.linked.private.encodings import Coding, PublicParent, step_column
from tabtwin.linked.private.stage import LogitFit
from tabtwin.linked.private.tails import with_tails
from tabtwin.methods.marginals.binning import denoised, fine_starts, needs_tree
from tabtwin.methods.marginals.spikes import Spikes, are_worth_seeking
from tabtwin.progress import Progress

SIMULATED_PEOPLE = 10_000
SIMULATED_IN_NOISE = 1_000  # people, however much of the measurements is noise
MOST_SIMULATED_ROWS = 100_000
MOST_SIMULATED_CELLS = 450_000
FEWEST_SIMULATED_PEOPLE = 200
MOST_REAL_ROWS = 500_000
FEWEST_GIVEN = 60  # features; more as the noise falls
MOST_GIVEN = 110
MOST_TRIED = 120  # columns, of which some give no feature or too many
NEARLY_FIXED = 0.85  # of the later rows repeat the row before, and so little is left to depend on anything
CLEAR_SHARE = 25  # noise deviations
REDRAWS = 40

# The relative costs of the measurements. They were tuned by hand; check a change with benchmarks/linked.py.
TREE_COST = 0.7
HISTOGRAM_COST = 0.1  # times the cells to the power 2/3
MOST_COSTLY_CELLS = 40
QUANTITY_COST = 1.5
LABEL_COST = 0.7
ARRIVALS_COST = 0.6
SPIKES_COST = 1.5
MOST_UNSPIKED = 2_000  # points; among fewer, the tree finds the spikes
COUNT_WEIGHT = 2.5
TARGET_WEIGHT = 2.5


@dataclass(frozen=True)
class Known:
    """A column that is drawn already."""

    signal: Signal
    levels: Floats | None  # None for a label
    is_link: bool = False  # to a public row, which bears on much


@dataclass(frozen=True)
class Costs:
    tree: float
    histogram: float
    moments: float
    arrivals: float = 0.0
    spikes: float = 0.0

    @property
    def total(self) -> float:
        return self.tree + self.histogram + self.moments + self.arrivals + self.spikes


class Simulation:
    def __init__(
        self,
        plan: FamilyPlan,
        codings: dict[str, list[Coding]],
        queries: FamilyQueries,
        *,
        people: float,
        simulated: int,
        target: tuple[str, str] | None,
        rng: Rng,
    ) -> None:
        """`people` is a noisy count. So many are `simulated` or, if that is 0, as many as the noise calls for."""
        self._plan = plan
        self._codings = codings
        self._queries = queries
        self._people = people
        self._target = target
        self._rng = rng
        self._known: list[Known] = []
        costs = [self._costs(coding, one) for own in codings.values() for coding in own for one in coding.stages]
        self._cost_left = sum(one.total for one in costs)
        sigma = queries.ledger.sigma(queries.ledger.left / max(self._cost_left, 1))
        self.needed = CLEAR_SHARE * sigma  # people, for a relation to stand clear of the noise
        # With fewer real people than that, fewer simulated ones keep their own error at a quarter of the noise.
        count = np.clip(SIMULATED_PEOPLE * (people / self.needed) ** 2, SIMULATED_IN_NOISE, SIMULATED_PEOPLE)
        everyone = np.arange(simulated or round(count))
        self._families = {plan.root: FamilyRows.of(None, everyone, everyone, {})}

    def run(self, progress: Progress) -> dict[str, FamilyRows]:
        total = sum(map(len, self._codings.values()))
        for number, coding in enumerate(coding for codings in self._codings.values() for coding in codings):
            progress(f"Measuring the columns privately ({number + 1} of {total})")
            self._draw(coding)
            if coding.counted:
                self._thin_counts(coding.whole.table, coding.counted)
                self._add_table(coding.whole.table, coding.counted)
        return self._families

    def _costs(self, coding: Coding, variable: FamilyVariable) -> Costs:
        domain = variable.domain
        if len(domain.levels) + domain.points < 2:
            return Costs(0, 0, 0)
        weight = TARGET_WEIGHT if (variable.table, variable.column) == self._target else 1.0
        weight *= COUNT_WEIGHT if coding.counted and domain.points > 2 else 1.0
        is_fixed = variable.rows == "later" and (coding.same or 0) > NEARLY_FIXED
        is_first = coding is next(iter(one for own in self._codings.values() for one in own))
        cells = min(len(domain.levels) + domain.points, MOST_COSTLY_CELLS)
        is_order = coding.waves or variable.column == self._plan.branches[variable.table].order
        shares_cells = variable.rows == "later" and not variable.is_step
        return Costs(
            tree=weight * TREE_COST * (needs_tree(domain) and not shares_cells),
            histogram=weight * HISTOGRAM_COST * cells ** (2 / 3),
            moments=0 if is_fixed or is_first else weight * (QUANTITY_COST if cells > 4 else LABEL_COST),
            arrivals=ARRIVALS_COST if variable.is_step and (is_order or coding.lookup) else 0,
            spikes=weight * SPIKES_COST * (domain.points > MOST_UNSPIKED),
        )

    def _share(self, cost: float) -> float:
        """What a measurement leaves unspent goes to the later ones."""
        share = self._queries.ledger.left * min(cost / self._cost_left, 1)
        self._cost_left = max(self._cost_left - cost, 1e-9)
        return share

    def _draw(self, coding: Coding) -> None:
        whole = coding.whole
        rows = self._families[whole.table]
        rows.values[whole.column] = whole.domain.values_at(np.zeros(len(rows.owners), np.int64))
        starts = None
        for variable in coding.stages:
            costs = self._costs(coding, variable)
            if costs.histogram and len(variable.selected(self._families)):
                if starts is None or variable.is_step:
                    starts = self._cells(coding, variable, costs.tree)
                self._draw_stage(coding, variable, starts, costs)
            else:
                self._cost_left -= costs.total
        last = coding.stages[-1]
        if last.rows == "first":
            own = last.of(self._families)[rows.sequences.starts][rows.sequences.owners]
            rows.values[whole.column] = whole.domain.snapped(own + last.offsets(last.anchors(self._families), own))
        if coding.lookup:
            self._settle_lookup(coding, coding.lookup)
        if coding.waves:
            last = coding.waves.step
            rows.values[last.column] = coding.waves.values[rows.values[whole.column].astype(np.int64)]
        if last.is_step or last.anchor:
            rows.values[step_column(last)] = last.of(self._families)
            self._queries.derive(whole.table, step_column(last), last)
            self._known.append(Known(Signal(whole.table, step_column(last)), np.zeros(0)))
        self._known.append(
            Known(
                Signal(whole.table, whole.column),
                whole.domain.levels if whole.domain.points else None,
                bool(coding.lookup),
            )
        )

    def _cells(self, coding: Coding, variable: FamilyVariable, cost: float) -> Ints:
        """First and later rows share their cells, unless the later ones are steps."""
        of_all = variable if coding.stages[-1].is_step else variable.within("all")
        share = self._share(cost) if cost else 0.0
        return fine_starts(variable.domain, functools.partial(self._queries.tree_starts, of_all, share, self._rng))

    def _draw_stage(self, coding: Coding, variable: FamilyVariable, starts: Ints, costs: Costs) -> None:
        queries = self._queries
        at = variable.selected(self._families)
        holders = len(np.unique(self._families[variable.table].people[at]))
        people = self._people * holders / len(self._families[self._plan.root].owners)
        share = self._share(costs.histogram)
        sigma = queries.ledger.sigma(share)
        counts = queries.histogram(variable, starts, share)
        weights = denoised(variable.domain, counts, sigma, people)
        cells, weights = with_tails(variable.domain, starts, counts, weights, sigma)
        if costs.spikes:
            cells, weights, _ = self._spikes(variable, cells, weights, costs.spikes).cut(
                variable.domain, cells, weights
            )
        least = float(np.clip(self.needed / people, FINEST_SHARE, 0.3))
        bins = NoisyBins.of(variable.domain, cells, weights, least)
        stage = LogitFit(coding, variable, bins, self._families, least=least, rng=self._rng)
        if costs.moments:
            stage.measure(
                self._given(coding, at, least), queries, share=self._share(costs.moments), people=self._people
            )
        if costs.arrivals and coding.lookup:
            if coding.lookup.group and coding.lookup.groups:
                share = self._share(costs.arrivals)
                used = coding.lookup.used
                counts = queries.histogram(used, np.arange(used.domain.size), share)
                groups = coding.lookup.group.of(self._families, variable.table)
                stage.match_arrivals(Uses(coding.lookup.groups, groups, counts, queries.ledger.sigma(share)))
        elif costs.arrivals:
            share = self._share(costs.arrivals)
            order = coding.whole.within("later")
            counts = queries.histogram(order, period_starts(order.domain), share)
            stage.match_arrivals(Arrivals(order.domain, counts, queries.ledger.sigma(share)))

    def _spikes(self, variable: FamilyVariable, starts: Ints, people: Floats, cost: float) -> Spikes:
        ledger = self._queries.ledger
        if not are_worth_seeking(people.sum(), ledger.sigma(ledger.left * min(cost / self._cost_left, 1))):
            self._cost_left = max(self._cost_left - cost, 1e-9)
            return Spikes()
        share = self._share(cost)
        histogram = functools.partial(self._queries.histogram, variable, share=share)
        return Spikes.measured(variable.domain, starts, people, histogram, ledger.sigma(share))

    def _given(self, coding: Coding, at: Ints, least: float) -> list[tuple[Signal, FeatureEncoding]]:
        """What the variable may depend on. Where that is too much, the nearest columns are kept."""
        table = coding.whole.table
        above = [table, *self._plan.ancestors(table)]
        tables = {*above, *(child for name in above[1:] for child in self._plan.children(name))}
        known = [one for one in reversed(self._known) if one.signal.table in tables]
        known.sort(key=lambda one: not (one.is_link or self._is_important(one.signal, table)))
        signals = [Signal(table, POSITION), Signal(table, ROWS_LEFT), *([coding.ceiling] if coding.ceiling else [])]
        given = []
        width = 0
        most = max(round(MOST_GIVEN * FINEST_SHARE / least), FEWEST_GIVEN)
        for one in [*(Known(signal, np.zeros(0)) for signal in signals), *known[:MOST_TRIED]]:
            weight = TARGET_WEIGHT**0.5 if self._is_important(one.signal, table) else 1.0
            encoding = encoding_for(one.signal.of(self._families, table)[at], one.levels, least, weight)
            if len(encoding.centre) and width + len(encoding.centre) <= most:
                given.append((one.signal, encoding))
                width += len(encoding.centre)
            if width == most:
                break
        return given

    def _is_important(self, signal: Signal, table: str) -> bool:
        return signal.column == count_of(table) or (signal.table, signal.column) == self._target

    def _settle_lookup(self, coding: Coding, lookup: PublicParent) -> None:
        table = coding.whole.table
        rows = self._families[table]
        choices = rows.values[coding.whole.column]
        ceilings = coding.ceiling.of(self._families, table) if coding.ceiling else None
        for _ in range(REDRAWS if lookup.is_unique else 0):
            pairs = rows.owners * (np.nanmax(choices, initial=0) + 1) + choices
            again = np.setdiff1d(np.flatnonzero(~np.isnan(choices)), np.unique(pairs, return_index=True)[1])
            if ceilings is None:
                choices[again] = self._rng.choice(choices, len(again))
            else:
                choices[again] = np.floor(self._rng.random(len(again)) * (np.nan_to_num(ceilings[again]) + 1))
        if lookup.group and lookup.groups:
            rows.values[lookup_column(lookup.link)] = lookup.groups.rows_at(
                lookup.group.of(self._families, table), choices
            )
        self._known += [Known(signal, np.zeros(0) if is_quantity else None) for signal, is_quantity in lookup.columns]

    def _thin_counts(self, above: str, name: str) -> None:
        """Thin the counts to what the cap allows on average, as it does in the real rows.

        Noise can put a mean count past that, and each level of links would multiply the excess of the one above.
        To cut each person at the cap would bias the counts, since those that were measured are cut already.
        """
        rows = self._families[above]
        counts = rows.values[count_of(name)]
        most = len(np.unique(rows.people)) * self._plan.branches[name].max_rows
        if counts.sum() > most:
            rows.values[count_of(name)] = self._rng.binomial(counts.astype(np.int64), most / counts.sum()) + 0.0

    def _add_table(self, above: str, name: str) -> None:
        """Where the rows are many, fewer people are simulated, and fewer real ones are measured."""
        counts = self._families[above].values[count_of(name)]
        people = len(self._families[self._plan.root].owners)
        each = counts.sum() / people
        if self._people * each > MOST_REAL_ROWS:
            self._queries.keep_share(MOST_REAL_ROWS / (self._people * each))
            self._people = MOST_REAL_ROWS / each
        most = min(MOST_SIMULATED_ROWS, MOST_SIMULATED_CELLS / max(len(self._codings[name]), 1))
        if counts.sum() > most:
            self._families = of_people(self._families, np.arange(people) < max(most / each, FEWEST_SIMULATED_PEOPLE))
        rows = self._families[above]
        owners = np.repeat(np.arange(len(rows.owners)), rows.values[count_of(name)].astype(np.int64))
        self._families[name] = FamilyRows.of(above, owners, rows.people[owners], {})
