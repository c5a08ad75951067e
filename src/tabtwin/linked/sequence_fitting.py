"""Fitting the models of a first row and of the rows that follow it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Rng
from tabtwin.columns.column import Values
from tabtwin.columns.grid import Grid
from tabtwin.columns.observed import Observed
from tabtwin.linked.coding_search import CodingSearch, is_acyclic
from tabtwin.linked.codings import Anchored, Coding, Plain, Scaled, Sticky, inputs_of, previous_residuals
from tabtwin.linked.context import ContextColumns, take
from tabtwin.linked.drift_fitting import fit_corrections
from tabtwin.linked.event_planning import event_scales, fit_plans, untrained_events
from tabtwin.linked.events.bars import BarredMoves
from tabtwin.linked.events.fitting import EventFitter
from tabtwin.linked.events.inputs import Input
from tabtwin.linked.events.model import Events
from tabtwin.linked.features import Feature, calendar_features
from tabtwin.linked.names import (
    ELAPSED,
    EVENT,
    GAP,
    NOW,
    PACE,
    POSITION,
    ROOM,
    ROWS_LEFT,
    SINCE_HAD,
    SLACK,
    TIMES_HAD,
    drawn,
    earlier,
    goal,
    last_step,
    latest,
    planned,
    typical,
)
from tabtwin.linked.past import Memory, score, series_names
from tabtwin.linked.real_sequences import MOST_ROWS, ROW, RealSequences
from tabtwin.linked.row_model import RowStages
from tabtwin.linked.sequence_model import SequenceModel
from tabtwin.linked.stage import StageFitter, Variables
from tabtwin.linked.walk import Walk, joined, walk
from tabtwin.methods.chain.method import EFFORTS
from tabtwin.rules.across import change, label_column, names_in, needs_row_before, number_column, previous
from tabtwin.rules.building import needs_of
from tabtwin.rules.kinds import Bound, Fixing, Mostly, RowRule
from tabtwin.rules.selection import RuleSet, buildable
from tabtwin.schema.spec import LABELS

LEAST_EMPTY = 0.01


@dataclass(frozen=True, kw_only=True)
class SequenceFitter(RealSequences):
    within: RuleSet  # the rules within a row
    target: str | None
    draws_first: bool = True  # else the first rows will be given

    def fit(self, rng: Rng) -> SequenceModel:
        real = self.real
        if not len(real.sequences.later):
            first = self._first_rows([], {}, rng)
            return SequenceModel(traits=real.traits, first=first, later=None, memory=Memory(columns=[]), timeline=None)
        events = untrained_events(self)
        labels = events.labels.encode(real.values, self.observed.rows) + 0.0
        labelled = replace(self, real=replace(real, values=real.values | {EVENT: labels}))
        fixed = {rule.column for rule in self.within.built if isinstance(rule, Fixing)}
        scales = {name: own for name, own in event_scales(labelled).items() if name not in fixed}
        scaled = replace(labelled, table=replace(self.table, scales=self.table.scales | scales))
        return replace(scaled.with_events(events, rng), scales=scales)

    def with_events(self, events: Events, rng: Rng) -> SequenceModel:
        plans, of_rows = fit_plans(self, events, self._inputs, rng) if events.drawn_columns else (None, {})
        events = replace(events, plans=plans)
        walked = walk(self, events, of_rows, rng)
        later = self._later_rows(walked, events, rng)
        model = SequenceModel(
            traits=self.real.traits,
            first=self._first_rows(events.drawn_columns, walked.of_labels, rng),
            later=later,
            memory=walked.memory,
            timeline=self.timeline,
            events=self._trained(events, walked, rng),
            distinct=self.across.distinct,
        )
        return replace(model, later=replace(later, corrections=fit_corrections(self.real, model, self.table, rng)))

    def with_remaining(self, model: SequenceModel, rng: Rng) -> SequenceModel:
        """The model, able to tell how many rows follow a row from that row and those before it."""
        sequences = self.real.sequences
        past = model.past(self.table, self.trait_values, sequences.lengths, rng)
        is_used = self.some(np.arange(self.observed.rows), rng, MOST_ROWS // 3)
        own = {name: self.real.values[name] for name in self.table.columns}
        parts = []
        for owners, rows in sequences.by_position():
            past.add(owners, take(own, rows))
            if len(used := np.flatnonzero(is_used[rows])):
                known = past.known(owners[used])
                parts.append(
                    known | {ROWS_LEFT: sequences.lengths[owners[used]] - known[POSITION], ROW: rows[used] + 0.0}
                )
        known = take(joined(parts), rng.permutation(int(is_used.sum())))
        left = (number_column(ROWS_LEFT, Grid(0)), known[ROWS_LEFT])
        remaining = self._fitter(self.observed_as(known)).fit([], [left], self._past_names(model.memory), rng)
        return replace(model, remaining=remaining)

    @property
    def _context(self) -> list[str]:
        """The given columns that networks see. The number of a public row says nothing but what the event does."""
        return [name for name in self.given if name not in self.kinds]

    def _past_names(self, memory: Memory) -> list[str]:
        """What a model is given of the rows so far."""
        names = [*self.real.traits, POSITION, *map(latest, memory.columns), *(one.name for one in memory.summaries)]
        return [*names, ROOM, ELAPSED, previous(GAP)] if self.timeline else names

    def _arranged(self, rules: list[RowRule], drawn_columns: Sequence[str]) -> RuleSet:
        """A rule about a change can be judged only once the row is whole. A bound gives way to the anchors."""
        changes = set(map(change, self.table.columns))
        checked = [rule for rule in rules if changes & set(names_in(rule)) or isinstance(rule, Bound)]
        given = self.real.columns.keys() - set(drawn_columns)
        arranged = buildable([rule for rule in rules if not any(rule is one for one in checked)], given)
        return replace(arranged, checked=[*arranged.checked, *checked])

    def _with_bounds(self, rules: RuleSet, codings: Sequence[Coding]) -> RuleSet:
        """A plain column is brought within its bounds. To draw the row again would skew the columns that set them."""
        inputs = {one.column: set(inputs_of(one, self.table)) for one in codings}
        bounds = [rule for rule in rules.checked if isinstance(rule, Bound) and Plain(rule.column) in codings]
        bounds = [rule for rule in bounds if all(rule.column not in names_in(one) for one in rules.built)]
        for name, needs in needs_of([*rules.built, *bounds]).items():
            inputs[name].update(needs)
        if not is_acyclic(inputs):
            return rules
        checked = [rule for rule in rules.checked if not any(rule is one for one in bounds)]
        return replace(rules, built=[*rules.built, *bounds], checked=checked)

    def _fitter(
        self, known: Observed[Values], features: Sequence[Feature] = (), codings: Sequence[Coding] = ()
    ) -> StageFitter:
        labels = [name for name, column in self.table.columns.items() if column.grid is None]
        names = {EVENT, *labels, *map(latest, labels), *map(earlier, labels), *map(previous, labels)}
        names |= {feature.name for feature in features if feature.is_label}
        codes = {name: column.codes for name, column in self.table.columns.items()}
        context = ContextColumns(known, names, self.learner.marginal_settings, codes=codes)
        copies = {drawn(one.column): one.copies(self.table) for one in codings if isinstance(one, Sticky)}
        return StageFitter(
            copies=copies,
            learner=self.learner,
            known=known,
            context=context,
            target=self.target and drawn(self.target),
        )

    def _variables(self, codings: Sequence[Coding], rules: RuleSet, known: Values, rng: Rng) -> Variables:
        """Differences come last, so that their networks see the plain values."""
        in_order = sorted(codings, key=lambda coding: isinstance(coding, Anchored))
        names = {coding.column for coding in codings}
        usual = [rule for rule in rules.built if isinstance(rule, Mostly) and rule.column in names]
        flags = [(label_column(rule.flag, 2), rule.exceptions(known, self.table.columns) + 0.0) for rule in usual]
        return [*flags, *(variable for coding in in_order for variable in coding.variables(known, self.table, rng))]

    def _inputs(self, known: Observed[Values], names: Sequence[str], features: Sequence[Feature] = ()) -> list[Input]:
        context = self._fitter(known, features).context
        return [Input.of(name, context.marginal(name)) for name in names if not context.marginal(name).is_constant]

    def _trained(self, events: Events, walked: Walk, rng: Rng) -> Events:
        observed = self.observed_as(walked.known | {one.name: one.of(walked.known) for one in events.features})
        memory = walked.memory
        columns = [name for name in memory.columns if name not in events.labels.columns]
        names = [*self._context, *self._past_names(replace(memory, columns=columns)), ROWS_LEFT]
        names += [score(name) for name in memory.series if self.table.columns[name].grid]
        names += [PACE, *(feature.name for feature in events.features)] if self.timeline else []
        names = [NOW if self.timeline and name == latest(self.timeline.column) else name for name in names]
        fitter = EventFitter(
            events=replace(events, inputs=self._inputs(observed, names, events.features)),
            known=observed,
            places=walked.order,
            recalled=walked.recalled,
            classes=walked.classes,
            timeline=self.timeline,
            traits=[*self.real.traits, *self.given],
            least=self.learner.min_count,
            effort=EFFORTS[getattr(self.learner.method_settings, "effort", "normal")].steps,
        )
        return fitter.fit(rng)

    def _first_rows(self, labels: list[str], of_labels: Values, rng: Rng) -> RowStages:
        """If an event's `labels` are drawn, the traits and the time come before them, and the other columns after."""
        real, sequences = self.real, self.real.sequences
        if not self.draws_first:
            return RowStages(stages=[], codings=[], rules=RuleSet())
        names = [name for name in self.table.columns if name not in [*self.given, *labels]]
        opening = [name for name in names if labels and name in [*real.traits, real.time]]
        rows = np.flatnonzero(self.some(sequences.starts, rng))
        own = {name: real.values[name] for name in [*self.table.columns, EVENT] if name in real.values}
        known = take(own | of_labels, rows) | {ROWS_LEFT: sequences.lengths[sequences.owners[rows]] + 0.0}
        observed = self.observed_as(known | {ROW: rows + 0.0})
        across = [rule for rule in self.across.rules if not needs_row_before(rule)]
        rules = self._arranged([*self.within.built, *self.within.checked, *across], names)
        search = CodingSearch(
            observed=observed,
            table=self.table,
            rules=rules,
            known=[*self._context, *labels],
            time=real.time,
            given=self.given,
            has_past=False,
        )
        codings = search.codings(names, opening)
        rules = self._with_bounds(rules, codings)
        fitter = self._fitter(observed)
        stages = []
        given = [ROWS_LEFT, *self._context]
        for group in (opening, [name for name in names if name not in opening]):
            if group:
                variables = self._variables([one for one in codings if one.column in group], rules, known, rng)
                stages.append(fitter.fit(group, variables, given, rng))
            given = [*given, *opening, *labels, *[EVENT] * (len(labels) > 1), *(of_labels if labels else ())]
        return RowStages(
            stages=stages,
            opening=int(bool(opening)) if labels else None,
            codings=[*map(Plain, labels), *codings],
            rules=rules,
        )

    def _later_rows(self, walked: Walk, events: Events, rng: Rng) -> RowStages:
        """After the event come the time of day, the other labels, and then the numbers, which so see plain labels."""
        real, memory = self.real, walked.memory
        time = [self.timeline.column] if self.timeline else []
        names = [name for name in real.changing if name not in [*time, *events.drawn_columns]]
        every = [*self.within.built, *self.within.checked, *self.across.rules]
        rules = self._arranged([rule for rule in every if not set(names_in(rule)) <= set(real.traits)], names)
        features = self._features(memory, [*events.drawn_columns, *names], walked.later)
        known = walked.later | {feature.name: feature.of(walked.later) for feature in features}
        observed = self.observed_as(known)
        search = CodingSearch(
            observed=observed,
            table=self.table,
            rules=rules,
            known=[*real.traits, *time, *self._context, *events.drawn_columns],
            given=self.given,
            time=real.time,
            has_past=True,
            by_label=memory.by_label,
        )
        codings = search.codings(names)
        residuals = previous_residuals(codings, known, self.table)
        fitter = self._fitter(observed.with_values(known | residuals), features, codings)
        given = [*self._given_with_event(memory, events, codings), *residuals]
        given += [feature.name for feature in features if feature.column not in [*names, *time]]
        recalled = self._recalled(memory, codings)
        given = [name for name in given if name not in recalled.get(EVENT, ())]
        clock = self.timeline.variables(known, rng) if self.timeline else []
        stages = [fitter.fit(time, clock, given, rng)] if clock else []
        settled = [*time, EVENT]
        for has_grid in (False, True):
            given += [name for name in settled if name != EVENT]
            given += [feature.name for feature in features if feature.column in settled]
            given += [name for label in settled for name in recalled.get(label, ())]
            group = [one for one in codings if (self.table.columns[one.column].grid is not None) == has_grid]
            if settled := [coding.column for coding in group]:
                stages.append(fitter.fit(settled, self._variables(group, rules, known, rng), given, rng))
        codings = [*map(Plain, events.drawn_columns), *codings]
        return RowStages(
            stages=stages, opening=0, codings=codings, features=features, rules=rules, barred=self._barred(names)
        )

    def _barred(self, names: Sequence[str]) -> dict[str, BarredMoves]:
        values, people, least = self.real.values, self.observed.person_numbers, self.learner.min_count
        labels = [name for name in names if self.table.columns[name].kind in LABELS]
        return {
            name: moves
            for name in labels
            if (moves := BarredMoves.of(values[previous(name)], values[name], people, least))
        }

    def _given_with_event(self, memory: Memory, events: Events, codings: Sequence[Coding]) -> list[str]:
        given = [*self._context, *self._past_names(memory), ROWS_LEFT, *([SLACK, PACE, GAP] if self.timeline else [])]
        given += [
            *events.drawn_columns,
            *map(typical, memory.typical),
            *map(planned, events.plans.levels if events.plans else ()),
        ]
        given += [EVENT] * (events.is_given or len(events.drawn_columns) > 1)
        scored = [one.column for one in codings if isinstance(one, Scaled) and one.column in memory.scored]
        return [*given, *map(score, scored), *_steps_back(codings)]

    def _recalled(self, memory: Memory, codings: Sequence[Coding]) -> dict[str, list[str]]:
        """For each label with a past of its own, what is known of that once the label and the time are."""
        recalled: dict[str, list[str]] = {label: [] for label in memory.series.values()}
        for name, label in memory.series.items():
            recalled[label] += series_names(name) if self.table.columns[name].grid else ()
        if EVENT in recalled:
            recalled[EVENT] += [TIMES_HAD, *[SINCE_HAD] * bool(self.timeline), *map(latest, memory.by_label)]
            recalled[EVENT] += _steps_back([one for one in codings if one.column in memory.by_label])
        return recalled

    def _features(self, memory: Memory, names: Sequence[str], known: Values) -> list[Feature]:
        features = [Feature("changed", name) for name in names if self.table.columns[name].grid is None]
        features += [
            Feature("towards", latest(name), goal(name))
            for name in names
            if goal(name) in self.given and self.table.columns[name].grid
        ]
        for name in memory.columns:
            if np.isnan(known[previous(name)]).mean() >= LEAST_EMPTY:
                features.append(Feature("is_empty", previous(name)))
        if timeline := self.timeline:
            features += [Feature("time_since", timeline.column)] * (
                timeline.points is not None and not timeline.is_label
            )
            features += calendar_features(timeline.column, self.table.columns[timeline.column])
        return features


def _steps_back(codings: Sequence[Coding]) -> list[str]:
    """What the codings need to know of the values before the latest."""
    names = [earlier(one.column) for one in codings if isinstance(one, Sticky | Scaled) and one.returns]
    return [*names, *(last_step(one.column) for one in codings if isinstance(one, Anchored) and one.is_step)]
